"""Bonds of which only some ports are on the switches that their peers' bonds are on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from ..model.neighbors import Leaf

# A node and a rail.
Place = tuple[str, str]


class SplitBond(NamedTuple):
    # The keys of the leaves that it may be meant for.
    expected: list[str]
    # Otherwise a port is on a switch that no other bond is on, which may be a new one.
    is_certain: bool


def split_bonds(leaves: Mapping[Place, Leaf]) -> tuple[dict[Place, SplitBond], list[Place]]:
    """Returns the bonds that share a switch, but not all, with more bonds, and those that do so with as many."""
    split: dict[Place, SplitBond] = {}
    tied: list[Place] = []
    bonds = {place: leaf for place, leaf in leaves.items() if leaf.ports[1:]}
    chassis = {leaf.key: {port.chassis for port in leaf.ports} for leaf in bonds.values()}
    uses = Counter(one for ids in chassis.values() for one in ids)
    widths = Counter(len(chassis[leaf.key]) for leaf in bonds.values())
    for rail in sorted({rail for _node, rail in bonds}):
        keys = {place: leaf.key for place, leaf in bonds.items() if place[1] == rail}
        # Between as many bonds, those that span as many switches as the fleet's do.
        ranks = {key: (count, widths[len(chassis[key])]) for key, count in Counter(keys.values()).items()}
        sound: list[str] = []
        for key in sorted(ranks, key=ranks.__getitem__, reverse=True):
            if not any(ranks[other] > ranks[key] and chassis[other] & chassis[key] for other in sound):
                sound.append(key)
        for place, key in keys.items():
            rivals = sorted(other for other in sound if other != key and chassis[other] & chassis[key])
            if key not in sound:
                split[place] = SplitBond(rivals, all(uses[one] > 1 for one in chassis[key]))
            elif rivals:
                tied.append(place)
    return split, tied
