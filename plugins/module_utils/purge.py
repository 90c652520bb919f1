"""What stays on a node after its last network has gone: our fences, and host-local's empty directories."""

from __future__ import annotations

import re
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from . import cni_files, validation
from .boot_unit import default_unit_dir
from .connection import connection_links
from .link_changes import load_changes
from .link_diff import LinkDiff
from .links import SYSFS
from .managers import PROGRAM
from .netlink import Netlink
from .persistence import Persistence
from .records import Records
from .routing import Kernel

_HOST_LOCALS_OWN = re.compile(r"lock|last_reserved_ip\.[0-9]+")


def purge(conf_dir: str, data_dir: str, check_mode: bool) -> dict[str, Any]:
    """Removes nothing while the node holds a network, whose fence must keep older runs out."""
    home = validation.directory("conf_dir", conf_dir)
    records = Records(home)
    loaded = records.load()
    held = sorted({*loaded, *(found.network for found in cni_files.scan(home, loaded).values() if found.network)})
    leftover_files = [] if held else _stop_restoring(home, check_mode)
    if not held and load_changes(records):
        # The record of the network that set the NICs up was lost.
        with closing(Netlink()) as netlink:
            leftovers = LinkDiff({}, connection_links(netlink, netlink.links()), records, netlink, SYSFS)
            if not check_mode:
                leftovers.apply()
    doomed = [] if held else [*_idle_lease_stores(validation.directory("data_dir", data_dir), records), *_tree(records)]
    for path in [] if check_mode else doomed:
        with suppress(FileNotFoundError):
            path.rmdir() if path.is_dir() and not path.is_symlink() else path.unlink()
    removed = [str(path) for path in (*leftover_files, *doomed)]
    return {"changed": bool(removed), "held": held, "removed": removed}


def remove(own: dict[str, Any], shared: dict[str, Any]) -> dict[str, Any]:
    """As a pod runs it."""
    return purge(shared["conf_dir"], shared["data_dir"], check_mode=False)


def _stop_restoring(conf_dir: Path, check_mode: bool) -> list[Path]:
    """Removes the units and the managers' files of a network whose record was lost, and returns them."""
    # Those of another confDir are not this purge's.
    if not (conf_dir / PROGRAM).exists():
        return []
    persistence = Persistence(conf_dir, default_unit_dir())
    changes = persistence.difference({}, Kernel([], [], []))
    if not check_mode:
        persistence.apply(changes)
        persistence.activate()
    return [*changes.units, *changes.for_managers]


def _tree(records: Records) -> list[Path]:
    """From the leaves up."""
    return (
        [*sorted(records.directory.rglob("*"), reverse=True), records.directory] if records.directory.is_dir() else []
    )


def _idle_lease_stores(data_dir: Path, records: Records) -> list[Path]:
    """One with a lease stays, for the pod that is still to give it back."""
    networks, found = records.fences(), []
    for store in sorted(data_dir.glob("*-*")):
        network, _dash, index = store.name.rpartition("-")
        if network in networks and index.isdecimal() and store.is_dir():
            inside = sorted(store.iterdir())
            found += [*inside, store] if all(_HOST_LOCALS_OWN.fullmatch(path.name) for path in inside) else []
    return found
