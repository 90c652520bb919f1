"""Which links are slow beside their peers, and which node is the likely cause."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Mapping

from .pairs import Link

SLOW_PERCENT = 70


def percent_of(value: float, reference: float, minimize: bool = False) -> float:
    """Returns how good a figure is beside the reference. With `minimize`, a lower figure is better."""
    lesser, greater = (reference, value) if minimize else (value, reference)
    return 100 * lesser / greater if greater else 100


def usual_rate(rates: Collection[float]) -> float:
    """Returns the upper quartile, which neither a few faster NICs nor a bad node among three can move."""
    return sorted(rates)[math.ceil(0.75 * len(rates)) - 1]


def connected_majority(peers: Mapping[str, Collection[str]]) -> set[str]:
    """Returns the nodes that are joined, directly or through others, if they are more than half."""
    unseen = set(peers)
    while unseen:
        group = [unseen.pop()]
        for node in group:
            reached = unseen.intersection(peers[node])
            unseen -= reached
            group += reached
        if 2 * len(group) > len(peers):
            return set(group)
    return set()


def suspects(bad: Collection[Link]) -> dict[Link, str]:
    """Returns, for the bad links of one rail, the end that is bad with another peer too while the other end is not."""
    peers: dict[str, set[str]] = defaultdict(set)
    for link in bad:
        peers[link.sender].add(link.receiver)
        peers[link.receiver].add(link.sender)
    found = {}
    for link in bad:
        ends = [node for node in link if len(peers[node]) > 1]
        if len(ends) == 1:
            found[link] = ends[0]
    return found
