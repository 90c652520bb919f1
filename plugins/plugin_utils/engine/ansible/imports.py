"""Imports the steps that every run has, at the least cost to ansible-playbook and to the workers that it forks."""

from __future__ import annotations

import atexit
import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from itertools import starmap
from pathlib import Path

import ansible

_PLUGINS = "ansible_collections.multinic.gitops.plugins."


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, _target: object = None) -> ModuleSpec | None:
        """Gives our modules Python's own loader, and leaves packages and other collections to Ansible."""
        if not (path and name.startswith(_PLUGINS)):
            return None
        source = Path(path[0], f"{name.rpartition('.')[2]}.py")
        return spec_from_file_location(name, source) if source.is_file() else None


@contextmanager
def cached_bytecode() -> Iterator[None]:
    """For the imports of a main job, whose code Ansible's loader would compile again in every run."""
    finder = _Finder()
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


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
    is_known = name.startswith(_PLUGINS) or file.startswith(f"{ansible.__path__[0]}/")
    return is_plugin and file.endswith(".py") and not is_known
