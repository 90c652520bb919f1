"""The label that nodes under the same leaves share, and Kueue's Topology for it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from ....module_utils.contract import digest
from ...engine.kube.objects import Obj
from ..model.kinds import LEAF_GROUP

Leaves = frozenset[str]


def label_values(
    groups: dict[str, Leaves], present: dict[str, str], may_be_one: Callable[[Leaves, Leaves], bool] | None = None
) -> dict[str, str]:
    """Returns each node's value. A group keeps the one that its nodes have, so a replaced switch changes none.

    Nodes that have one value go on sharing it while their leaves `may_be_one` group's, heard at different times.
    """
    claims = Counter((leaves, present[node]) for node, leaves in groups.items() if present.get(node))
    values: dict[Leaves, str] = {}

    def precedence(claim: tuple[Leaves, str]) -> tuple[int, bool, str, list[str]]:
        leaves, value = claim
        return -claims[claim], value != _new_value(leaves, set()), value, sorted(leaves)

    for leaves, value in sorted(claims, key=precedence):
        if leaves not in values and value not in values.values():
            values[leaves] = value
    holders = {value: leaves for leaves, value in values.items()}
    for leaves, value in sorted(claims, key=precedence):
        if leaves not in values and may_be_one and may_be_one(leaves, holders[value]):
            values[leaves] = value
    for leaves in sorted(set(groups.values()) - values.keys(), key=sorted):
        values[leaves] = _new_value(leaves, set(values.values()))
    return {node: values[leaves] for node, leaves in groups.items()}


def _new_value(leaves: Leaves, taken: set[str]) -> str:
    candidates = (f"leaves-{digest([attempt, *sorted(leaves)])[:10]}" for attempt in range(len(taken) + 1))
    return next(value for value in candidates if value not in taken)


def kueue_topology() -> Obj:
    levels = [{"nodeLabel": label} for label in (LEAF_GROUP, "kubernetes.io/hostname")]
    return {
        "apiVersion": "kueue.x-k8s.io/v1beta2",
        "kind": "Topology",
        "metadata": {"name": "multinic"},
        "spec": {"levels": levels},
    }
