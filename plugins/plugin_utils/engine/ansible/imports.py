"""Imports the steps that every run has, at the least cost to ansible-playbook and to the workers that it forks."""

from __future__ import annotations

import atexit
import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import ansible
from ansible.plugins.loader import action_loader

from ..run.bytecode import PACKAGE, cached_bytecode

# Seconds by which a fork's hooks have returned.
_AFTER_THE_FORK = 0.02


@contextmanager
def before_forking() -> Iterator[None]:
    """For an action plugin's imports, which last as long as the process.

    The garbage collector is kept off them, because after a fork it would fault on every page that it looks at.
    """
    spares_them = gc.isenabled() and _may_skip_collections()
    if spares_them:
        gc.disable()
    try:
        with cached_bytecode():
            yield
    finally:
        if spares_them:
            gc.freeze()
            gc.enable()


def load_during_next_tasks(role: str, *plugins: str) -> None:
    """If the playbook has the role, loads one of these action plugins each time that it waits for a worker."""
    due = list(plugins) if f"{PACKAGE}.roles.{role}" in sys.modules else []

    def load() -> None:
        # Another plugin may fork in a thread, where no signal can be put off.
        if due and threading.current_thread() is threading.main_thread():
            with _interrupt_put_off():
                action_loader.get(f"multinic.gitops.{due.pop(0)}", class_only=True).parse_documentation()

    os.register_at_fork(after_in_parent=load, after_in_child=due.clear)


@contextmanager
def _interrupt_put_off() -> Iterator[None]:
    """Python ignores what a fork's hook raises, so the run would go on after a Ctrl-C."""
    caught: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _frame: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if caught:
            threading.Timer(_AFTER_THE_FORK, os.kill, (os.getpid(), signal.SIGINT)).start()


@atexit.register
def _skip_last_collections() -> None:
    """They would take a fifth of a small run."""
    if _may_skip_collections():
        gc.freeze()
    else:
        gc.unfreeze()


def _may_skip_collections() -> bool:
    """Not beside other people's code, such as a callback, which may leave a file for the collector to flush."""
    modules = sys.modules.copy().items()
    return sys.argv[0].endswith("ansible-playbook") and not any(
        _is_others_plugin(name, module) for name, module in modules
    )


def _is_others_plugin(name: str, module: object) -> bool:
    if not name.startswith(("ansible.plugins.", "ansible_collections.")) or name.startswith(f"{PACKAGE}."):
        return False
    file = str(getattr(module, "__file__", ""))
    return file.endswith(".py") and ".module_utils" not in name and not file.startswith(f"{ansible.__path__[0]}/")
