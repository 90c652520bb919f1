"""Which CNI plugins a node has, and which versions of the specification they speak."""

from __future__ import annotations

import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import validation
from .common import parse_object
from .contract import MULTUS

# Only these are run. What else lies in the directory is no business of ours.
_ASKED = (
    *("macvlan", "ipvlan", "host-device", "sriov", "ipoib"),
    *("host-local", "static", "whereabouts", "nv-ipam"),
    *("tuning", "sbr", "rdma", "vrf"),
)
# A busy node can take over 10 s to start one. A plugin that is cut short is recorded, and judged, as not asked.
_PATIENCE = 60
_THREADS = 4


def supported_versions(directories: Sequence[str]) -> dict[str, Any]:
    """The `directory` of the plugins, and in `versions` what each says that it supports, if it was asked.

    Empty if none of the directories is seen to be the container runtime's.
    """
    found = programs_in(list(directories))
    for signs in (MULTUS, ("host-local",)):
        for directory, names in found.items():
            if set(signs) & set(names):
                answers = _ask_all([Path(directory, name) for name in names if name in _ASKED])
                # In a pod, a link may lead out of the one directory that is mounted.
                links = [path.name for path in Path(directory).iterdir() if path.is_symlink()]
                return {"directory": directory, "versions": dict.fromkeys((*names, *links), "") | answers}
    return {}


def _ask_all(programs: list[Path]) -> dict[str, str]:
    answers: dict[str, str] = {}

    def ask(share: list[Path]) -> None:
        answers.update({program.name: _versions(program) for program in share})

    # Importing concurrent.futures would take a tenth of a visit.
    threads = [threading.Thread(target=ask, args=(programs[first::_THREADS],)) for first in range(_THREADS)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    # Raises if a thread has, so that its plugins do not pass for not asked.
    return {program.name: answers[program.name] for program in programs}


def _versions(program: Path) -> str:
    try:
        done = subprocess.run(
            [program],
            input='{"cniVersion": "0.3.1"}',
            env={"CNI_COMMAND": "VERSION"},
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_PATIENCE,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    versions = parse_object(done.stdout).get("supportedVersions")
    return " ".join(map(str, versions)) if isinstance(versions, list) else ""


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
