"""The Molecule scenarios, each in a light lab of its own."""

import os
import sys

import pytest

from lab.paths import CHECKOUT
from tests.support.cluster import run_playbook


@pytest.mark.parametrize("scenario", sorted(path.parent.name for path in CHECKOUT.glob("molecule/*/molecule.yml")))
def test_it_converges_is_idempotent_and_verifies(in_sandbox, scenario):
    command = [sys.executable, "-m", "lab", "shell", "--", "molecule", "test", "--scenario-name", scenario]
    done = run_playbook(command, os.environ, CHECKOUT)
    assert done.returncode == 0, done.stdout
