"""The rails that a network's bare name stands for."""

from __future__ import annotations

from collections.abc import Iterable

from ...engine.kube.objects import Obj
from .addresses import POINT_TO_POINT, network_of
from .ledger import Rail, active_nodes


def is_shared(rail: Rail, nodes: int) -> bool:
    """Whether at least half of a network's nodes, and more than one, are on the rail."""
    # A link to a BMC or a DPU has the same address on every node.
    holders = len({block.port.address or block.node for block in rail.blocks.values() if block.retired_at is None})
    holders += rail.dead_links if holders else 0
    size = network_of(rail.net_address).size if rail.net_address else None
    if size is not None and size <= POINT_TO_POINT:
        # A cable between two nodes is a rail only if they are all that there are.
        return size > 1 and holders >= nodes
    return 2 * holders >= nodes and holders >= min(nodes, 2)


def count_nodes(rails: Iterable[Rail]) -> int:
    return len(active_nodes(rails))


def default_rails(spec: Obj, rails: Iterable[Rail]) -> list[Rail]:
    """The rails that a network's bare name stands for: all that the spec lists, or else the shared ones."""
    every = list(rails)
    if spec.get("rails") or spec.get("masterNets"):
        return every
    nodes = count_nodes(every)
    return [rail for rail in every if is_shared(rail, nodes)] or every
