"""Who sends to whom, in a test of a rail's links."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Link(NamedTuple):
    sender: str
    receiver: str


def ring(nodes: Sequence[str]) -> list[Link]:
    """Returns a link from each node to the next, so that each sends once and receives once."""
    if len(nodes) < 2:
        return []
    return [Link(node, nodes[(place + 1) % len(nodes)]) for place, node in enumerate(nodes)]


def both_ways(nodes: Sequence[str]) -> list[Link]:
    """Returns the ring in both directions. That tells a node that sends badly from one that receives badly."""
    return list(dict.fromkeys(ring(nodes) + ring(nodes[::-1])))


def among(links: Iterable[Link], nodes: Iterable[str]) -> list[Link]:
    """Returns the links whose two ends are among the nodes."""
    return list(filter(set(nodes).issuperset, links))
