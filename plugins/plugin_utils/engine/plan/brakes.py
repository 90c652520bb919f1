"""Checks that hold for every role."""

from __future__ import annotations

from collections import defaultdict

from ....module_utils.common import plural
from ....module_utils.contract import EXTENDED_FORMAT, FORMAT
from ..findings import Finding, RunError, failure, join_names
from ..kube.changes import Change, Write
from ..kube.objects import FORMAT_ANNOTATION, ROLE_LABEL, Kind, Snapshot, annotations_of, labels_of

# Up to this many objects can go for the sake of one edited or removed resource, whatever their share.
ONE_EDIT = 20


def prune_brake(role: str, planned: list[Change], live: Snapshot, max_percent: int) -> list[Finding]:
    doomed: dict[Kind, list[Change]] = defaultdict(list)
    for change in planned:
        if change.write is Write.DELETE and change.ref.kind.braked:
            doomed[change.ref.kind].append(change)
    tripped = []
    for kind, deletes in doomed.items():
        ours = sum(labels_of(obj).get(ROLE_LABEL) == role for obj in live[kind].values())
        subjects = {change.subject for change in deletes}
        if len(deletes) * 100 > max_percent * ours and (len(subjects) > 1 or len(deletes) > ONE_EDIT):
            cause = (
                f"The run would delete {len(deletes)} of {ours} {kind.name} objects, for {join_names(subjects)}. "
                f"That is over {max_percent}%, so nothing"
            )
            fix = f"If it is meant, set {role}_max_prune_percent=100."
            tripped.append(
                failure("Prune brake", f"{cause} was removed. {fix}", would=f"{cause} would be removed. {fix}")
            )
    return tripped


def refuse_newer_state(live: Snapshot) -> None:
    known = {*map(str, range(1, FORMAT + 1)), EXTENDED_FORMAT}
    for objects in live.values():
        for ref, obj in objects.items():
            # Anyone can annotate a namespaced object, and none holds our state.
            stored = "1" if ref.kind.namespaced else annotations_of(obj).get(FORMAT_ANNOTATION, "1")
            if stored not in known:
                raise RunError(
                    f"{ref} has format {stored}, and this collection knows {FORMAT}. Upgrade the collection."
                )


def unreachable_nodes(role: str, reasons: dict[str, str], total: int, max_percent: int) -> list[Finding]:
    """Warnings up to the tolerated share, and failures past it."""
    tolerated = len(reasons) * 100 <= max_percent * total
    findings = [
        Finding(subject, f"Unreachable: {reason}", fails=not tolerated, is_tolerated_failure=tolerated)
        for subject, reason in reasons.items()
    ]
    if not tolerated:
        message = (
            f"{len(reasons)} of {plural(total, 'host')} {'is' if len(reasons) == 1 else 'are'} unreachable, "
            f"and {role}_max_unreachable_percent is {max_percent}."
        )
        findings.append(failure("Inventory", message))
    return findings
