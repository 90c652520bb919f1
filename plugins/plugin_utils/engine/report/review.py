"""A run's changes in the order that a person reviews them: the edit, what it means for pods, and what follows from it.

Each object is listed once, like changes are shown once, and the whole stays short however large the cluster is.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ..findings import join_names
from ..kube.objects import FORMAT_ANNOTATION
from .diff import MAX_LINES
from .edits import changes_of
from .effects import effect_items
from .items import (
    MAX_GENERATED,
    MAX_NAMES,
    MAX_SINGLE_LINES,
    OVERHEAD,
    Item,
    Room,
    cut,
    groups_of,
    others,
    title_of,
    verb_of,
)
from .object_diffs import changed_fields, with_diffs
from .summary import Detail, Entry, Report

# Lines of diffs: in all, and of those at most for the manifests and for the nodes' files.
ROOM, ROOM_FOR_EDITS, ROOM_FOR_NODES = 190, 130, 80
# How many different diffs of one kind are shown, of those that the run has generated.
MAX_VARIANTS = 3


@dataclass
class Review:
    edits: list[Item]
    pods: list[str]
    objects: list[Item]
    outside: list[Item]
    # How many things the run changes.
    count: int


def review(report: Report, check_mode: bool, with_node_files: bool) -> Review:
    changes, room = changes_of(report, check_mode), Room(ROOM)
    edits = _items(changes.edits, check_mode, room.part(ROOM_FOR_EDITS))
    outside = list(effect_items(report.effects, check_mode, room.part(ROOM_FOR_NODES) if with_node_files else None))
    objects = _items(changes.generated, check_mode, room)
    return Review(edits, changes.pods, objects, outside, changes.written + len(report.effects))


def _items(entries: list[Entry], check_mode: bool, room: Room) -> list[Item]:
    """Deletions come first, then edits, then new objects."""
    by_risk = sorted(entries, key=lambda one: (one.after is not None, one.before is None, str(one)))
    kinds = groups_of(by_risk, lambda entry: (entry.verb, entry.is_held, entry.kind, entry.detail))
    return [item for same in kinds for item in _of_one_kind(same, check_mode, room)]


def _of_one_kind(entries: list[Entry], check_mode: bool, room: Room) -> Iterator[Item]:
    first, unshown = entries[0], []
    is_intent = first.detail is Detail.INTENT
    if first.detail is Detail.LINE and len(entries) <= MAX_SINGLE_LINES:
        yield from (Item(title_of([entry], check_mode)) for entry in entries)
        return
    if not (is_intent or (first.detail is Detail.DIFF and first.after is not None)):
        yield Item(title_of(entries, check_mode))
        return
    if not is_intent and len(entries) <= MAX_SINGLE_LINES:
        in_words = [(entry, _repeated_change(entry)) for entry in entries]
        yield from (Item(f"{title_of([entry], check_mode)}: {words}") for entry, words in in_words if words)
        entries = [entry for entry, words in in_words if not words]
    # Every value that a person wrote is shown.
    groups = groups_of(with_diffs(entries), lambda pair: pair[1].values if is_intent else pair[1].fields)
    for position, group in enumerate(groups):
        alike, diffs = [entry for entry, _diff in group], [diff for _entry, diff in group]
        lines = cut(diffs[0], MAX_LINES if is_intent else MAX_GENERATED)
        # The first lines of a long new object say little.
        is_useful = is_intent or (position < MAX_VARIANTS and (first.before or diffs[0].length <= MAX_GENERATED))
        rest = join_names((one.path for one in alike[1:]), MAX_NAMES)
        if lines and is_useful and room.take(len(lines) + OVERHEAD):
            yield Item(
                title_of(alike, check_mode), str(alike[0]), lines, others(diffs, rest), f" {verb_of(first, check_mode)}"
            )
        else:
            unshown += alike
    if unshown:
        yield Item(title_of(unshown, check_mode))


def _repeated_change(entry: Entry) -> str:
    """Returns the change in words if whole lists change alike, as a ledger's hosts do with the MTU. Or else nothing."""
    fields = changed_fields(entry)
    # The first use of a newer field also raises the object's format.
    own = [field for field in fields if field.path[-1:] != (FORMAT_ANNOTATION,)]
    is_repeated = own and all(field.is_in_every_item and field.has_values for field in own)
    return join_names(map(str, fields), MAX_NAMES) if is_repeated and len(fields) <= MAX_NAMES else ""
