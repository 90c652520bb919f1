"""The steps of a run are imported from bytecode, under Ansible's own loader of collections."""

import json
import os
import subprocess
import sys

import pytest

from lab.paths import COLLECTIONS

MAIN_JOB = ("run_begin", *(f"multinic_{step}" for step in ("choose", "discover", "plan", "configure", "publish")))
LOAD = """
import json, sys
from ansible.plugins.loader import action_loader, init_plugin_loader
init_plugin_loader()
finders = list(sys.meta_path)
assert all(action_loader.get(f"multinic.gitops.{name}", class_only=True) for name in sys.argv[1:])
assert sys.meta_path[0] is finders[0]
prefix = "ansible_collections.multinic.gitops.plugins."
ours = {name: found for name, found in sys.modules.items() if name.startswith(prefix) and "__path__" not in vars(found)}
print(json.dumps({name.removeprefix(prefix): type(found.__loader__).__name__ for name, found in ours.items()}))
"""


@pytest.mark.parametrize("steps", [(*MAIN_JOB, "run_report"), ("site_roles", "eni_converge", "numa_converge")])
def test_ansible_compiles_only_the_action_plugins_and_gets_its_loader_back(steps):
    environment = os.environ | {"ANSIBLE_COLLECTIONS_PATH": str(COLLECTIONS)}
    command = [sys.executable, "-c", LOAD, *steps]
    loaders = json.loads(subprocess.check_output(command, env=environment, stdin=subprocess.DEVNULL))

    compiled = {name for name, loader in loaders.items() if loader != "SourceFileLoader"}
    assert {name for name in compiled if not name.startswith(("action.", "doc_fragments."))} == {
        "plugin_utils.engine.ansible.imports"
    }
    assert len(loaders) > 100
