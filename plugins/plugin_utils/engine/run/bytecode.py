"""Imports the collection's code from its bytecode. Ansible's loader would compile all of it again in every run."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path

PACKAGE = "ansible_collections.multinic.gitops"


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, _target: object = None) -> ModuleSpec | None:
        """Gives our modules Python's own loader, and leaves packages and other collections to Ansible."""
        if not (path and name.startswith(f"{PACKAGE}.plugins.")):
            return None
        source = Path(path[0], f"{name.rpartition('.')[2]}.py")
        return spec_from_file_location(name, source) if source.is_file() else None


@contextmanager
def cached_bytecode() -> Iterator[None]:
    """For the imports of a role's main job."""
    finder = _Finder()
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
