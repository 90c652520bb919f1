"""A plan's items for what changes outside the cluster: on nodes, in files and at a cloud provider."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator

from ....module_utils.common import plural
from ..findings import join_names
from .diff import Diff, without_numbers
from .items import (
    MAX_GENERATED,
    MAX_LIST_ITEMS,
    MAX_NAMES,
    MAX_SINGLE_LINES,
    OVERHEAD,
    Item,
    Room,
    cut,
    groups_of,
    others,
)
from .summary import Effect


def effect_items(effects: list[Effect], check_mode: bool, room: Room | None) -> Iterator[Item]:
    """With `room`, the diffs of files stand for the details that they show."""
    shown = [effect for effect in sorted(effects) if room and effect.diffs]
    rest = [effect for effect in sorted(effects) if not (room and effect.diffs)]
    kinds = groups_of(rest, lambda one: (one.noun, one.verb, *map(without_numbers, one.details)))
    for same in sorted(kinds, key=len, reverse=True)[:MAX_SINGLE_LINES]:
        first = same[0]
        names = {one.subject.removeprefix(f"{first.noun.title()} ") for one in same}
        verb = f"{'would be ' if check_mode else ''}{first.verb or 'written'}"
        title = f"{plural(len(same), first.noun)} {verb}: {join_names(names, MAX_NAMES)}"
        is_alike = first.details and any(one.details != first.details for one in same)
        details = ["  " + line for line in first.details[:MAX_LIST_ITEMS]]
        more = [f"  ... and {len(first.details) - MAX_LIST_ITEMS} more"] if first.details[MAX_LIST_ITEMS:] else []
        note = [f"  That is for {first.subject}. The others have their own values."] if is_alike else []
        yield Item(title, lines=(*details, *more, *note))
    if left_out := [one.subject for same in sorted(kinds, key=len, reverse=True)[MAX_SINGLE_LINES:] for one in same]:
        yield Item(f"And other changes for {join_names(set(left_out), MAX_NAMES)}")
    if room:
        yield from _node_files(shown, check_mode, room)


def _node_files(effects: list[Effect], check_mode: bool, room: Room) -> Iterator[Item]:
    files = [(effect.subject, diff) for effect in effects for diff in effect.diffs]
    unshown = []
    for group in groups_of(files, lambda pair: (without_numbers(posixpath.basename(pair[1].name)), pair[1].fields)):
        (subject, first), diffs = group[0], [diff for _subject, diff in group]
        lines = cut(first, MAX_GENERATED)
        if room.take(len(lines) + OVERHEAD):
            name = f"{first.name} on {subject}"
            yield Item(name, name, lines, others(diffs, _files_on_nodes(group[1:])))
        else:
            unshown += group
    if unshown:
        yield Item(f"{len(unshown)} more {'would change' if check_mode else 'changed'}: {_files_on_nodes(unshown)}")


def _files_on_nodes(files: list[tuple[str, Diff]]) -> str:
    names = {posixpath.basename(diff.name) for _subject, diff in files}
    nodes = {subject.removeprefix("Node ") for subject, _diff in files}
    return f"{join_names(names, MAX_NAMES)} on {join_names(nodes, MAX_NAMES)}"
