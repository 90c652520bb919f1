"""The parts that messages about addresses share, so that following one leads to no other refusal."""

from __future__ import annotations

from collections.abc import Iterable

from ..model.addresses import Range, RangeSet, network_of
from ..model.ledger import Ledger

MAX_LISTED = 10


def renumbering_caveat(ledger: Ledger | None) -> str:
    """Returns the sentence that follows advice which may move a running network's blocks, or nothing."""
    if ledger and ledger.has_blocks and any(rail.active() for rail in ledger.rails):
        return f" A change that moves blocks also needs multinic_allow_renumber={ledger.name}."
    return ""


def exclusions_for(taken: Iterable[Range]) -> list[Range]:
    """Returns the prefixes that make up these ranges, or where those are many, one of each family that holds them."""
    merged, prefixes = RangeSet(taken).ranges, []
    for version in sorted({found.version for found in merged}):
        own = [found for found in merged if found.version == version]
        exact = [network_of(cidr) for found in own[: MAX_LISTED + 1] for cidr in found.cidrs()]
        mask = (1 << (own[0].first ^ own[-1].last).bit_length()) - 1
        around = Range(version, own[0].first & ~mask, own[0].first | mask)
        prefixes += exact if len(exact) <= MAX_LISTED else [around]
    return prefixes


def or_exclude(taken: Iterable[Range], wholes: Iterable[Range], place: str) -> str:
    """Returns the clause that advises excluding all that is taken, unless that is over half of one of the `wholes`."""
    prefixes = exclusions_for(taken)
    excluded = RangeSet(prefixes)
    if any(2 * sum(part.size for part in excluded.inside(whole)) > whole.size for whole in wholes):
        return ""
    return f", or add {', '.join(prefix.cidr for prefix in prefixes)} to {place}"
