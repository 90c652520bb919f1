"""Shortens the start of a run, of which importing this package is the largest part."""

from __future__ import annotations

import gc
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path

_OURS = (f"{__name__}.", f"{__name__.rpartition('.')[0]}.module_utils.")


class _SourceFinder:
    """Has Python's own loader read the collection's private code. Ansible's would compile it anew in every run."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, _target: object = None, /) -> ModuleSpec | None:
        if not (path and name.startswith(_OURS)):
            return None
        source = Path(path[0], f"{name.rpartition('.')[2]}.py")
        return spec_from_file_location(name, source) if source.is_file() else None


sys.meta_path.insert(0, _SourceFinder)
# What Ansible has loaded by now stays to the end. Each collection would go through it, and copy it into a worker.
gc.freeze()
