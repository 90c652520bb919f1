"""Which nodes are cabled unlike their peers. The fleet is its own plan: what more nodes do is right."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import combinations

# A node's (rail, leaf) pairs, without the rails on which it has heard nothing.
Pattern = frozenset[tuple[str, str]]


@dataclass
class Verdict:
    # What the node is meant to have. Several, where the fleet cannot tell which of its cables is the wrong one.
    expected: list[Pattern] = field(default_factory=list)
    is_miscabled: bool = False
    # What its peers have, if it differs from them only by a leaf that is its alone. That may be a new leaf.
    peers: Pattern | None = None
    # As many nodes have the same leaves on other rails.
    is_disputed: bool = False
    # Its cables to the leaves of a group that it has too little of to belong to, so that no peer tells their place.
    strays: Pattern = frozenset()
    # That group has one of these leaves on another rail. Otherwise the leaf may be meant to serve both.
    is_crossed: bool = False
    # It is alone on its leaves, and spreads its rails over them unlike the fleet.
    is_odd: bool = False


def leaves_of(pattern: Pattern) -> frozenset[str]:
    return frozenset(leaf for _rail, leaf in pattern)


def differing_rails(found: Pattern, expected: Pattern) -> list[str]:
    wanted = dict(expected)
    return sorted(rail for rail, leaf in found if wanted.get(rail, leaf) != leaf)


def judge(patterns: Iterable[Pattern]) -> dict[Pattern, Verdict]:
    """Returns a verdict on each pattern. Give one pattern for each node."""
    fleet = _Fleet(Counter(filter(None, patterns)))
    verdicts: dict[Pattern, Verdict] = {}
    for pattern in sorted(fleet.counts, key=lambda one: (fleet.ranks[one], sorted(one)), reverse=True):
        sound = [other for other in fleet.related[pattern] if other in verdicts and not verdicts[other].is_miscabled]
        verdicts[pattern] = fleet.verdict(pattern, sound)
    # A node with silent rails is sound if it is a part of a sound pattern.
    for pattern in sorted(verdicts, key=len, reverse=True):
        wholes = [other for other in fleet.related[pattern] if pattern < other and verdicts[other].expected == [other]]
        if wholes:
            verdicts[pattern] = Verdict(sorted(wholes, key=sorted))
    for verdict in (verdict for verdict in verdicts.values() if verdict.is_miscabled):
        verdict.expected.sort(key=sorted)
    return verdicts


def overlaps(patterns: Iterable[Pattern]) -> list[Pattern]:
    """Returns the pairs of leaves that have nodes in common, while each also has nodes that are on a third.

    In a sound fabric, one leaf's nodes are all of another's, a part of them, or none of them.
    """
    pairs = {pair for pattern in set(patterns) for pair in combinations(sorted(pattern), 2)}
    partners: Counter[tuple[tuple[str, str], str]] = Counter()
    for one, other in pairs:
        partners.update([(one, other[0]), (other, one[0])])
    return [
        frozenset((one, other))
        for one, other in sorted(pairs)
        if partners[one, other[0]] > 1 and partners[other, one[0]] > 1
    ]


def crossings(patterns: Iterable[Pattern]) -> set[str]:
    """Returns the leaves that one node has on a rail on which another of their nodes has a different leaf."""
    fleet = _Fleet(Counter(patterns))
    return {
        leaf
        for one, related in fleet.related.items()
        for other in related
        if fleet.ranks[one] == fleet.ranks[other]
        for _rail, leaf in _crossed(one, other)
    }


def _crossed(pattern: Pattern, other: Pattern) -> Pattern:
    """Returns the cables that go to a leaf which the other has for a different rail."""
    rails, leaves = differing_rails(pattern, other), leaves_of(other)
    return frozenset((rail, leaf) for rail, leaf in pattern if rail in rails and leaf in leaves)


def _sharing(pattern: Pattern) -> list[tuple[str, str, bool]]:
    """Returns each two rails, and whether they are on one leaf."""
    return [(one[0], other[0], one[1] == other[1]) for one, other in combinations(sorted(pattern), 2)]


class _Fleet:
    def __init__(self, counts: Counter[Pattern]) -> None:
        self.counts = counts
        self._users: dict[str, set[Pattern]] = defaultdict(set)
        for pattern in counts:
            for leaf in leaves_of(pattern):
                self._users[leaf].add(pattern)
        self.related = {one: {other for leaf in leaves_of(one) for other in self._users[leaf]} for one in counts}
        sharing: Counter[tuple[str, str, bool]] = Counter()
        for pattern, count in counts.items():
            sharing.update(dict.fromkeys(_sharing(pattern), count))

        self._oddities = {
            one: sum(sharing[a, b, same] < sharing[a, b, not same] for a, b, same in _sharing(one)) for one in counts
        }
        # Between patterns of as many nodes, the one that has fewer of larger groups' leaves, and then the one whose
        # rails share leaves as the fleet's do.
        self.ranks = {one: (count, -self._borrowed(one), -self._oddities[one]) for one, count in counts.items()}

    def _borrowed(self, pattern: Pattern) -> int:
        # Nodes that differ only by silent rails are no other group.
        larger = [one for one in self.related[pattern] if self.counts[one] > self.counts[pattern]]
        taken = {leaf for one in larger if differing_rails(pattern, one) for leaf in leaves_of(one)}
        return sum(leaf in taken for _rail, leaf in pattern)

    def verdict(self, pattern: Pattern, sound: list[Pattern]) -> Verdict:
        rivals = {other for other in self.related[pattern] if differing_rails(pattern, other)}
        above = [other for other in sound if other in rivals and self.ranks[other] > self.ranks[pattern]]
        taken = {leaf for other in above for leaf in leaves_of(other)}
        likeness = {other: _likeness(pattern, other) for other in above}
        best = max(likeness.values(), default=(0, 0))
        nearest = [other for other in above if likeness[other] == best and 2 * best[0] >= len(pattern)]
        own = dict(pattern)
        if wrong := [one for one in nearest if any(own[rail] in taken for rail in differing_rails(pattern, one))]:
            return Verdict(wrong, is_miscabled=True)
        is_disputed = any(
            self.ranks[other] == self.ranks[pattern] and _likeness(pattern, other)[0] == len(pattern)
            for other in rivals
        )
        is_alone = self.counts[pattern] == 1 and len(nearest) == 1
        verdict = Verdict([pattern], peers=nearest[0] if is_alone else None, is_disputed=is_disputed)
        if crossed := frozenset(cable for other in above for cable in _crossed(pattern, other)):
            verdict.strays, verdict.is_crossed = crossed, True
        elif self.counts[pattern] == 1 and not nearest:
            verdict.strays = frozenset(cable for one in above for cable in pattern & one if self._is_private(cable[0]))
            verdict.is_odd = self._oddities[pattern] > 0 and len(leaves_of(pattern)) > 1
        return verdict

    def _is_private(self, rail: str) -> bool:
        """Whether there are several groups, each with a leaf of its own on this rail."""
        groups = [one for one, count in self.counts.items() if count > 1]
        leaves = Counter(leaf for one in groups for own, leaf in one if own == rail)
        return len(leaves) > 1 and max(leaves.values()) == 1


def _likeness(one: Pattern, other: Pattern) -> tuple[int, int]:
    """Returns how many cables go to the same leaves, and how many of those are on the same rails too."""
    shared = Counter(leaf for _rail, leaf in one) & Counter(leaf for _rail, leaf in other)
    return shared.total(), len(one & other)
