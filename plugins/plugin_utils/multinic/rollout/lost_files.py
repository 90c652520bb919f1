"""What a quick run does about a reboot before it visits anyone, as a visit may take minutes to fail."""

from __future__ import annotations

from collections.abc import Callable

from ...engine.kube.changes import Change
from ...engine.kube.objects import Kind, Obj, Ref, annotations_of, is_paused, labels_of
from ..model.host_interfaces import BOOT_ID, EMPTIED_IN_BOOT
from ..model.kinds import HOST_INTERFACE, NODE, READY_PREFIX
from .readiness import Marks, node_change


def withdrawals(read: Callable[[Kind], dict[Ref, Obj]]) -> list[Change]:
    """Returns the writes that take the ready labels off each Node whose reboot has emptied its confDir."""
    volatile = {
        ref.name: annotations_of(live)
        for ref, live in read(HOST_INTERFACE).items()
        if live.get("spec", {}).get("volatileConfDir") and annotations_of(live).get(BOOT_ID)
    }
    changes = []
    for ref, node in read(NODE).items() if volatile else ():
        marks = volatile.get(ref.name)
        # Once a visit has seen this boot, the labels are on that visit's word.
        if marks and node["bootID"] not in ("", marks[BOOT_ID], marks.get(EMPTIED_IN_BOOT)) and not is_paused(node):
            changes += node_change(
                node, Marks(withdraw={key for key in labels_of(node) if key.startswith(READY_PREFIX)})
            )
    return changes
