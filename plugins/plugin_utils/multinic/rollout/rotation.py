"""Which of the up-to-date hosts a quick run visits all the same: those whose last visit is longest ago.

They are visited in the order of their names, so a few ranges of names record the last visit of a whole fleet.
"""

from __future__ import annotations

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

ANNOTATION = "multinic.fms.io/quick-visits"
_MAX_RANGES = 100


class _Range(NamedTuple):
    first: str
    last: str
    visited_at: int

    def covers(self, host: str) -> bool:
        if self.first <= self.last:
            return self.first <= host <= self.last
        return host >= self.first or host <= self.last


@dataclass(frozen=True)
class Rotation:
    hosts: list[str]
    # The annotation for the next run, and the time of the oldest visit, once these hosts have had theirs.
    annotation: str
    oldest_visit: int


class OldestVisit(NamedTuple):
    age: int
    silent_nodes: set[str]


def default_budget(transport: str) -> int:
    # A pod for each node costs the API server writes, which a connection does not.
    return 20 if transport == "pod" else 200


def rotate(hosts: Collection[str], budget: int, annotation: str, full_visit: int, now: int) -> Rotation:
    """Returns the hosts that are next. `full_visit` is when a run last visited all."""
    ranges = [found for found in _parse(annotation) if found.visited_at <= now]
    last = ranges[-1].last if ranges else ""
    in_order = sorted(hosts, key=lambda host: (host <= last, host))
    due, others = in_order[:budget], in_order[budget:]
    if due:
        ranges.append(_Range(due[0], due[-1], now))
    visits = (max([full_visit, *(found.visited_at for found in ranges if found.covers(host))]) for host in others)
    oldest = min(visits, default=now)
    kept = [found for found in ranges if found.visited_at >= oldest] or ranges[-1:]
    return Rotation(due, json.dumps(kept[-_MAX_RANGES:]), oldest)


def _parse(annotation: str) -> list[_Range]:
    try:
        return [_Range(str(first), str(last), int(seconds)) for first, last, seconds in json.loads(annotation)]
    except (ValueError, TypeError):
        return []
