"""Moving what a node holds to another confDir."""

from __future__ import annotations

from pathlib import Path

from . import cni_files
from .leases import read_leases
from .records import NodeError, Records, read_text, write_atomically


def relocate(former: Path, conf_dir: Path, check_mode: bool) -> list[str]:
    """Returns what was done. Files left in the former place would go on giving out blocks after their release."""
    records = Records(former)
    files = [name for name, found in cni_files.scan(former, records.load()).items() if found.network]
    if not (files or records.directory.is_dir()) or (conf_dir.exists() and former.samefile(conf_dir)):
        return []
    # Someone may have copied the files already, and then their leases stay in force.
    here = Records(conf_dir).data_dirs()
    if any(here.get(name) != place and name in read_leases([place]) for name, place in records.data_dirs().items()):
        raise NodeError(
            f"Pods hold leases from the files in {former}, and multinic_cni_conf_dir is now {conf_dir}. "
            "Set it back, or drain the node first."
        )
    if not check_mode:
        # Copied whole before anything is removed, so that the next run completes a move that is cut short.
        for path in (*records.files(), *(former / name for name in files)):
            copy = conf_dir / path.relative_to(former)
            if not copy.exists():
                write_atomically(copy, read_text(path) or "")
        for name in files:
            (former / name).unlink()
        import shutil  # Most visits do without it.

        shutil.rmtree(records.directory, ignore_errors=True)
    return [f"move from {former}"]
