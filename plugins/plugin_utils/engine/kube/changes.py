"""Compare what should be with what is."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

from ....module_utils.contract import FORMAT, digest
from .conditions import with_foreign_conditions
from .objects import (
    APPLIED,
    FORMAT_ANNOTATION,
    ROLE_LABEL,
    Kind,
    Obj,
    Ref,
    annotations_of,
    applied_fields,
    labels_of,
    with_metadata,
)


class Write(Enum):
    APPLY = "server-side apply"
    RECORD = "create, or replace only the version that was read"
    PATCH = "change single fields, only if they are as they were read"
    STATUS = "replace the status"
    DELETE = "delete only the object that was read"


@dataclass(frozen=True)
class Change:
    write: Write
    ref: Ref
    desired: Obj | None
    live: Obj | None
    # The piece of intent, or the node, that it serves. Failures are reported under this name.
    subject: str
    # For a change about a node, the piece of intent that it rests on.
    scope: str = ""
    operations: tuple[Obj, ...] = ()
    # For a status: the types of condition that are ours to write.
    own_conditions: frozenset[str] = frozenset()

    @property
    def verb(self) -> str:
        if self.write is Write.STATUS:
            return "status updated"
        return "deleted" if self.desired is None else "created" if self.live is None else "configured"


def apply(role: str, kind: Kind, desired: Obj, live: Obj | None, subject: str) -> list[Change]:
    """No change, or one."""
    # The digest shows that a field has been dropped from what we ask for. The comparison shows a hand edit.
    desired = with_metadata(desired, {ROLE_LABEL: role}, {APPLIED: digest(desired)})
    if live is not None and contains(live, desired) and not (kind.exact_spec and surplus(live, desired)):
        return []
    return [Change(Write.APPLY, kind.ref(desired), desired, live, subject)]


def record(
    role: str, kind: Kind, desired: Obj, live: Obj | None, subject: str, form: str = str(FORMAT)
) -> list[Change]:
    """For state, which must not be written over a version that the planner has not seen. `form` is its format."""
    if live is not None:
        desired = {key: value for key, value in live.items() if key != "status"} | {"spec": desired["spec"]}
    desired = with_metadata(desired, {ROLE_LABEL: role}, {FORMAT_ANNOTATION: form})
    if live is not None and is_recorded(live, desired):
        return []
    return [Change(Write.RECORD, kind.ref(desired), desired, live, subject)]


def patch(kind: Kind, desired: Obj, live: Obj, subject: str, scope: str = "") -> list[Change]:
    """For objects that others write too. `desired` is `live` with some fields of its spec or metadata changed."""
    operations = [{"op": "test", "path": "/metadata/uid", "value": live["metadata"]["uid"]}]
    for section in ("metadata", "spec"):
        old, new = live.get(section, {}), desired.get(section, {})
        for key in sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key)):
            path = f"/{section}/{key}"
            operations += [{"op": "test", "path": path, "value": old[key]}] if key in old else []
            operations.append(
                {"op": "add", "path": path, "value": new[key]} if key in new else {"op": "remove", "path": path}
            )
    return (
        [Change(Write.PATCH, kind.ref(live), desired, live, subject, scope, tuple(operations))]
        if operations[1:]
        else []
    )


def set_mark(kind: Kind, live: Obj, section: str, key: str, value: str | None) -> list[Change]:
    """Sets one of the "labels" or "annotations", or with None removes it, whatever others do to the rest meanwhile."""
    before = live["metadata"].get(section) or {}
    if before.get(key) == value:
        return []
    after = {name: text for name, text in (before | {key: value}).items() if text is not None}
    identity = {name: live["metadata"][name] for name in ("name", "uid")}
    old, new = ({"metadata": identity | {section: marks}} for marks in (before or None, after))
    (change,) = patch(kind, new, old, str(kind.ref(live)))
    path = f"/metadata/{section}/{key.replace('/', '~1')}"
    operation = {"op": "remove", "path": path} if value is None else {"op": "add", "path": path, "value": value}
    return [replace(change, operations=(change.operations[0], operation)) if before else change]


def delete(role: str, kind: Kind, live: Obj, subject: str, scope: str = "") -> list[Change]:
    if labels_of(live).get(ROLE_LABEL) != role or "deletionTimestamp" in live["metadata"]:
        return []
    return [Change(Write.DELETE, kind.ref(live), None, live, subject, scope)]


def set_status(kind: Kind, status: Obj, live: Obj, occasional: tuple[str, ...] = ()) -> list[Change]:
    """Returns the write of a status that differs. Other tools' conditions stay; `occasional` types are ours too."""
    own = frozenset([*occasional, *(found.get("type") for found in status.get("conditions") or ())])
    status, ref = with_foreign_conditions(status, live.get("status") or {}, own), kind.ref(live)
    if live.get("status") == status:
        return []
    return [Change(Write.STATUS, ref, {"status": status}, live, str(ref), own_conditions=own)]


def is_ours(role: str, live: Obj) -> bool:
    """Also after someone has taken our label off."""
    return labels_of(live).get(ROLE_LABEL) == role or APPLIED in annotations_of(live) or bool(applied_fields(live))


def is_recorded(live: Obj, desired: Obj, exact_spec: bool = True) -> bool:
    marks = contains(labels_of(live), labels_of(desired)) and contains(annotations_of(live), annotations_of(desired))
    return marks and (
        live.get("spec") == desired["spec"] if exact_spec else contains(live.get("spec"), desired["spec"])
    )


def is_patched(stored: Obj, change: Change) -> bool:
    """Servers add defaults, and count a DaemonSet's generations in an annotation. Only our changes must be there."""

    def has(section: str, key: str) -> bool:
        found, wanted, old = ((obj or {}).get(section, {}).get(key) for obj in (stored, change.desired, change.live))
        if change.ref.kind.exact_spec:
            return bool(found == wanted)
        if isinstance(wanted, dict) and isinstance(old, dict):
            if (old.keys() - wanted.keys()) & set(found or ()):
                return False
            wanted = {name: value for name, value in wanted.items() if old.get(name) != value}
        return contains(found, wanted)

    return all(has(*found["path"].split("/")[1:3]) for found in change.operations if found["op"] != "test")


def contains(live: Any, desired: Any) -> bool:
    if live == desired:
        return True
    if isinstance(desired, dict):
        return isinstance(live, dict) and all(key in live and contains(live[key], desired[key]) for key in desired)
    if isinstance(desired, list):
        return isinstance(live, list) and len(live) == len(desired) and all(map(contains, live, desired))
    return False


def surplus(live: Obj, desired: Obj) -> Obj:
    """A merge patch that takes out of the spec what others have added. Server-side apply would leave it in."""

    def removals(found: Obj, wanted: Obj) -> Obj:
        result: Obj = {}
        for key, value in found.items():
            if key not in wanted:
                result[key] = None
            elif value != wanted[key]:
                both_mappings = isinstance(value, dict) and isinstance(wanted[key], dict)
                result[key] = removals(value, wanted[key]) if both_mappings else wanted[key]
        return result

    return removals({"spec": live["spec"]} if "spec" in live else {}, desired)
