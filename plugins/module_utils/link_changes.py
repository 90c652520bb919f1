"""The record of what we have changed on a node's links, and how to take steps back."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from . import links
from .common import parse_object
from .contract import Nic
from .links import Step
from .netlink import Netlink
from .records import Records, read_text, write_atomically


def load_changes(records: Records) -> list[Step]:
    """Returns a step for each setting that is ours, from the value that was found to the one that was set."""
    return [Step(*step) for step in parse_object(read_text(records.link_changes)).get("steps", ())]


def save_changes(records: Records, steps: list[Step]) -> None:
    if steps:
        write_atomically(records.link_changes, json.dumps({"steps": steps}))
    else:
        records.link_changes.unlink(missing_ok=True)


def with_originals(nics: list[Nic], records: Records) -> list[Nic]:
    """Returns the NICs' facts, with `original` on those that we have set up: what removal would put back."""
    originals: dict[str, dict[str, Any]] = {}
    for step in load_changes(records):
        original = originals.setdefault(step.link, {})
        if step.setting == "address":
            original.setdefault("addedAddresses", []).append(step.after)
        elif step.setting == "vlan":
            original["absent"] = True
        else:
            original[{"up": "adminUp", "mtu": "mtu", "vfs": "numVfs"}[step.setting]] = step.before
    return [
        {**nic, "original": originals[nic["interfaceName"]]} if nic["interfaceName"] in originals else nic
        for nic in nics
    ]


def undo(steps: list[Step], earlier: list[Step], records: Records, netlink: Netlink, sys_root: Path) -> None:
    """Takes back as many of the steps as were done. `earlier` is the list of changes from before them."""
    is_complete = True
    for step in reversed(steps):
        present = netlink.links()
        is_possible = step.setting == "vlan" or any(link.name == step.link for link in present)
        if is_possible and not links.holds(step.inverse(), present, sys_root):
            try:
                links.perform(netlink, step.inverse(), sys_root)
            except OSError:
                is_complete = False
    if is_complete:
        save_changes(records, earlier)
