"""The linters that need the collection under its own name."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from lab.import_rules import violations
from lab.paths import CHECKOUT, COLLECTIONS, tool_environment

PACKAGE = "ansible_collections.multinic.gitops"
SHIPPED = ("galaxy.yml", "README.md", "COPYING", "changelogs", "meta", "playbooks", "plugins", "roles")


def lint() -> int:
    broken = violations(CHECKOUT / "plugins")
    print("\n".join(broken) or "import rules: ok", flush=True)
    mypy = ["mypy", "--package", f"{PACKAGE}.plugins", "--package", "lab"]
    failures = [bool(broken), _fails(mypy, CHECKOUT), _fails(["ansible-lint", "--offline"], CHECKOUT), _sanity_fails()]
    return int(any(failures))


def _sanity_fails() -> bool:
    # ansible-test follows no links, and would see nothing in a directory that git ignores.
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, *PACKAGE.split("."))
        (copy / "tests").mkdir(parents=True)
        for part in (*SHIPPED, "tests/config.yml"):
            if (CHECKOUT / part).is_dir():
                shutil.copytree(CHECKOUT / part, copy / part, ignore=shutil.ignore_patterns("__pycache__"))
            else:
                shutil.copy(CHECKOUT / part, copy / part)
        shutil.copytree(COLLECTIONS / "ansible_collections/kubernetes", copy.parent.parent / "kubernetes")
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        return _fails(["ansible-test", "sanity", "--python", version, "--color", "no"], copy)


def _fails(command: list[str], directory: Path) -> bool:
    print(" ".join(command), flush=True)
    # ansible-test installs its own tools, so it keeps the caller's proxy settings.
    environment = os.environ | tool_environment()
    return subprocess.call(command, cwd=directory, env=environment, stdin=subprocess.DEVNULL) != 0
