"""Which CNI plugins a node has."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from . import validation


def programs_in(directories: list[str]) -> dict[str, list[str]]:
    """For each directory, what can be run. One that does not exist has nothing."""
    found = {}
    for text in directories:
        directory = validation.directory("bin_dirs", text)
        paths = sorted(directory.iterdir()) if directory.is_dir() else []
        found[text] = [path.name for path in paths if _is_program(path)]
    return found


def list_programs(own: dict[str, Any], shared: dict[str, Any]) -> dict[str, Any]:
    """As a pod runs it, where a link may lead out of the one directory that is mounted."""
    directory = Path(shared["bin_dir"])
    links = [path.name for path in directory.iterdir() if path.is_symlink()]
    return {"programs": sorted({*programs_in([str(directory)])[str(directory)], *links})}


def _is_program(path: Path) -> bool:
    # By its mode: the container runtime is root, and we need not be.
    return path.is_file() and bool(path.stat().st_mode & 0o111)
