"""Imports the steps that every run has, at the least cost to ansible-playbook and to the workers that it forks."""

from __future__ import annotations

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import starmap
from pathlib import Path

import ansible
from ansible.plugins.loader import action_loader

from ..run.bytecode import PACKAGE, cached_bytecode


@contextmanager
def before_forking() -> Iterator[None]:
    """For an action plugin's imports, which last as long as the process. The garbage collector leaves them alone.

    After a fork it would fault on every page that it looks at.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        with cached_bytecode():
            yield
    finally:
        gc.freeze()
        if was_enabled:
            gc.enable()


def load_during_next_task(role: str, *plugins: str) -> None:
    """If the playbook has the role, loads these action plugins while ansible-playbook waits for its next worker."""
    due = list(plugins) if f"{PACKAGE}.roles.{role}" in sys.modules else []

    def load() -> None:
        while due:
            action_loader.get(f"multinic.gitops.{due.pop(0)}", class_only=True)

    os.register_at_fork(after_in_parent=load, after_in_child=due.clear)


@atexit.register
def _collect_only_for_others() -> None:
    """Spares ansible-playbook Python's last garbage collections, which take a fifth of a small run.

    Other people's code gets them, because it may leave a file for them to flush.
    """
    files = {name: str(getattr(module, "__file__", "")) for name, module in sys.modules.copy().items()}
    if Path(sys.argv[0]).name == "ansible-playbook" and not any(starmap(_is_others_plugin, files.items())):
        gc.freeze()
    else:
        gc.unfreeze()


def _is_others_plugin(name: str, file: str) -> bool:
    is_plugin = name.startswith(("ansible.plugins.", "ansible_collections.")) and ".module_utils" not in name
    is_known = name.startswith(f"{PACKAGE}.") or file.startswith(f"{ansible.__path__[0]}/")
    return is_plugin and file.endswith(".py") and not is_known
