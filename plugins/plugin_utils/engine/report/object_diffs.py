"""How one object has changed, for people: as a diff, or as a list of its fields."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from ....module_utils.common import parse_object
from ..kube.objects import FORMAT_ANNOTATION, ROLE_LABEL, SOURCE, Obj
from .diff import Diff, compare
from .items import MAX_LIST_ITEMS
from .summary import Detail, Dumper, Entry

LONG_LIST, LONG_VALUE = 64, 64
_OUR_MARKS = (ROLE_LABEL, SOURCE, FORMAT_ANNOTATION, "multinic.fms.io/subject")


class FieldChange(NamedTuple):
    # Keys, and the places in lists: "[2]", or "[*]" for a change that every item has.
    path: tuple[str, ...]
    before: Any
    after: Any
    # Whether every item of the nearest list around it has this change. None outside any list.
    is_in_every_item: bool | None = None

    @property
    def has_values(self) -> bool:
        """Whether its values are short enough for a line."""
        return not any(isinstance(one, dict | list) or len(str(one)) > LONG_VALUE for one in (self.before, self.after))

    def __str__(self) -> str:
        name = ".".join(self.path).replace(".[", "[")
        if not self.has_values:
            return name
        if self.after is None:
            return f"{name} removed"
        return f"{name} {'set' if self.before is None else f'from {self.before}'} to {self.after}"


def changed_fields(entry: Entry) -> list[FieldChange]:
    """Returns none for an object that is made or deleted."""
    return _fields(*_readable(entry)) if entry.before and entry.after else []


def with_diffs(entries: list[Entry]) -> Iterator[tuple[Entry, Diff]]:
    # A thousand namespaces' NADs are the same text.
    known: dict[str, Diff] = {}
    for entry in entries:
        key = json.dumps([entry.before, entry.after], default=str)
        if key not in known:
            before, after = _readable(entry)
            short = _shortened(before, after), _shortened(after, before)
            texts = [_as_text(obj, is_dense=entry.detail is not Detail.INTENT) for obj in short]
            if short != (before, after):
                texts[1] += f"# Of a long list, only the first {MAX_LIST_ITEMS} items that differ are shown.\n"
            known[key] = compare(str(entry), *texts)
        yield entry, known[key]


def _readable(entry: Entry) -> tuple[Obj, Obj]:
    """Returns the object before and after, without what the plan says elsewhere or what every object of ours has."""
    unshown = () if entry.before and entry.after else _OUR_MARKS

    def trimmed(obj: Obj) -> Obj:
        marks = {
            section: {key: text for key, text in found.items() if key not in unshown}
            for section, found in obj.get("metadata", {}).items()
            if isinstance(found, dict)
        }
        metadata = {key: value for key, value in (obj.get("metadata", {}) | marks).items() if value}
        spec = {key: _unpacked(value) for key, value in obj.get("spec", {}).items() if key not in entry.restated}
        return {key: value for key, value in (obj | {"metadata": metadata, "spec": spec}).items() if value != {}}

    return trimmed(entry.before or {}), trimmed(entry.after or {})


def _unpacked(value: Any) -> Any:
    """A network's `ipam` and a NAD's `config` are JSON in a string, in which no diff could point at a field."""
    return parse_object(value) or value if isinstance(value, str) and value.startswith("{") else value


def _fields(before: Any, after: Any) -> list[FieldChange]:
    if before == after:
        return []
    if all(isinstance(value, dict | None) for value in (before, after)):
        old, new = before or {}, after or {}
        return [
            change._replace(path=(key, *change.path))
            for key in sorted({*old, *new})
            for change in _fields(old.get(key), new.get(key))
        ]
    are_lists = isinstance(before, list) and isinstance(after, list) and len(before) == len(after)
    if not (are_lists and all(isinstance(item, dict) for item in (*before, *after))):
        return [FieldChange((), before, after)]
    each = list(map(_fields, before, after))
    if len(each) > 1 and all(changes == each[0] for changes in each):
        return [_in_list("*", change) for change in each[0]]
    return [_in_list(str(place), change) for place, changes in enumerate(each) for change in changes]


def _in_list(place: str, change: FieldChange) -> FieldChange:
    is_in_every_item = place == "*" if change.is_in_every_item is None else change.is_in_every_item
    return change._replace(path=(f"[{place}]", *change.path), is_in_every_item=is_in_every_item)


def _shortened(value: Any, other: Any) -> Any:
    """A ledger has tens of thousands of lines, and difflib's time grows with their square."""
    if isinstance(value, dict):
        others = other if isinstance(other, dict) else {}
        return {key: _shortened(item, others.get(key)) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    counterparts = other if isinstance(other, list) else []
    if max(len(value), len(counterparts)) <= LONG_LIST:
        return list(map(_shortened, value, [*counterparts, *[None] * len(value)]))
    shared = {json.dumps(item, sort_keys=True) for item in counterparts}
    return [item for item in value if json.dumps(item, sort_keys=True) not in shared][:MAX_LIST_ITEMS]


class _ReadableDumper(Dumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> Any:
        """Gives each line of a text its own, so that a diff can point at one."""
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


class _DenseDumper(_ReadableDumper):
    def represent_sequence(self, tag: str, sequence: Any, flow_style: bool | None = None) -> Any:
        """Puts each item that holds only values on one line, as a ledger's hosts do."""
        node = super().represent_sequence(tag, sequence, flow_style)
        for item in node.value:
            if isinstance(item, yaml.MappingNode):
                item.flow_style = all(isinstance(value, yaml.ScalarNode) for _key, value in item.value)
        return node


def _as_text(obj: Obj, is_dense: bool) -> str:
    dumper = _DenseDumper if is_dense else _ReadableDumper
    return str(yaml.dump(obj, Dumper=dumper, allow_unicode=True, width=1 << 20)) if obj else ""
