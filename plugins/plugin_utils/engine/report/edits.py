"""What a plan starts with: what people have changed, and what that means for pods."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from ..findings import join_names
from .items import MAX_NAMES, MAX_SINGLE_LINES, groups_of, title_of
from .object_diffs import changed_fields
from .summary import Detail, Entry, Report, once_each


class Changes(NamedTuple):
    """A run's changes in the cluster, with each object once."""

    # In the manifests or in the cluster, and also those that the run holds back.
    edits: list[Entry]
    pods: list[str]
    # What follows from the edits, or from anything else.
    generated: list[Entry]
    # How many objects the run writes.
    written: int


def changes_of(report: Report, check_mode: bool) -> Changes:
    entries = once_each(report.entries)
    edits: dict[str, Entry] = {}
    for entry in (*entries, *report.held, *report.edits_in_cluster):
        if entry.detail is Detail.INTENT:
            edits.setdefault(str(entry), entry)
    pods = list(report.pods)
    if report.running_pods and any(entry.before and not entry.is_held for entry in edits.values()):
        pods.append(report.running_pods)
    generated = [entry for entry in entries if entry.detail is not Detail.INTENT]
    return Changes(list(edits.values()), pods + _own_pods(entries, check_mode), generated, len(entries))


def edit_lines(edits: list[Entry], check_mode: bool) -> list[str]:
    """Returns the edits without diffs, each with the fields that it changes."""
    lines = []
    for same in groups_of(edits, lambda entry: (entry.verb, entry.is_held, entry.kind)):
        if len(same) > MAX_SINGLE_LINES:
            lines.append(title_of(same, check_mode))
            continue
        for entry in same:
            fields = join_names(map(str, changed_fields(entry)), MAX_NAMES)
            lines.append(": ".join(filter(None, (title_of([entry], check_mode), fields))))
    return lines


def _own_pods(entries: list[Entry], check_mode: bool) -> list[str]:
    """Returns what becomes of the pods of the workloads that the role keeps, and of those on rebooted nodes."""
    fates = defaultdict(list)
    for entry in entries:
        before, after = ((obj or {}).get("spec", {}).get("template") for obj in (entry.before, entry.after))
        if entry.kind in ("DaemonSet", "Deployment") and before and before != after:
            fates["replaced" if after else "stopped"].append(str(entry))
    be = "would be" if check_mode else "are"
    lines = [f"The pods of {join_names(names, MAX_NAMES)} {be} {fate}." for fate, names in fates.items()]
    if configs := [str(entry) for entry in entries if entry.kind == "MachineConfig"]:
        lines.append(f"For {join_names(configs, MAX_NAMES)}, the pool's nodes {be} drained and rebooted.")
    return lines
