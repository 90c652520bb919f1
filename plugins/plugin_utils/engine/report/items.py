"""The parts of a plan: an item for like changes, its title, and the room that items share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from ....module_utils.common import plural
from ..findings import join_names
from .diff import Diff
from .summary import Entry, counted

# What a diff's headers take.
OVERHEAD = 4
# Of a diff that the run has generated, the lines shown.
MAX_GENERATED = 40
MAX_NAMES, MAX_SINGLE_LINES, MAX_LIST_ITEMS = 5, 12, 20
Thing = TypeVar("Thing")


class Item(NamedTuple):
    """One change, or several like ones with the diff of the first."""

    # Such as "3 Nodes would be configured: node-1, node-2, node-3".
    title: str
    # Whose diff it is.
    name: str = ""
    lines: tuple[str, ...] = ()
    # What else the diff stands for.
    others: str = ""
    # Such as " would be created".
    fate: str = ""


@dataclass
class Room:
    left: int
    whole: Room | None = None

    def part(self, lines: int) -> Room:
        return Room(lines, self)

    def take(self, lines: int) -> bool:
        fits = lines <= self.left and (self.whole is None or self.whole.take(lines))
        self.left -= lines if fits else 0
        return fits


def groups_of(things: Iterable[Thing], key: Callable[[Thing], object]) -> list[list[Thing]]:
    groups = defaultdict(list)
    for thing in things:
        groups[key(thing)].append(thing)
    return list(groups.values())


def verb_of(entry: Entry, check_mode: bool) -> str:
    if not entry.is_ours:
        return entry.verb
    if entry.is_held:
        return f"would not be {entry.verb}" if check_mode else f"not {entry.verb}"
    return f"would be {entry.verb}" if check_mode else entry.verb


def title_of(entries: Sequence[Entry], check_mode: bool) -> str:
    first, verb = entries[0], verb_of(entries[0], check_mode)
    if len(entries) == 1:
        return f"{first} {verb}"
    return f"{counted(len(entries), first.kind)} {verb}: {join_names((one.path for one in entries), MAX_NAMES)}"


def others(diffs: Sequence[Diff], names: str) -> str:
    if len(diffs) == 1:
        return ""
    how = "The same" if len({diff.values for diff in diffs}) == 1 else "The like, with their own values,"
    return f"{how} for {len(diffs) - 1} more: {names}"


def cut(diff: Diff, limit: int) -> tuple[str, ...]:
    rest = [f"... and {plural(diff.length - limit, 'more line')}"] if diff.length > limit else []
    return (*diff.lines[:limit], *rest)
