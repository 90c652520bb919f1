"""A run's results as text and as diffs."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

from .changes import Change, Write
from .findings import Finding, some
from .objects import APPLIED, CRD, Obj, annotations_of, labels_of

MAX_DIFFS = 200
_Dumper: Any = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


@dataclass
class Report:
    # The role's own part: its table and notes as text, and the same as data.
    lines: list[str] = field(default_factory=list)
    data: Obj = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    findings: list[Finding] = field(default_factory=list)

    def count(self, done: Iterable[Change]) -> None:
        self.counts.update(f"{change.ref.kind.name} {change.verb}" for change in done)

    def text(self, check_mode: bool) -> str:
        counted = ", ".join(f"{count} {what}" for what, count in sorted(self.counts.items()) if count) or "nothing"
        lines = [*self.lines, f"{'Would change' if check_mode else 'Changed'}: {counted}"]
        lines += [f"Warning: {line}" for line in grouped(self.findings, fails=False, limit=10)]
        lines += [f"FAILED: {line}" for line in grouped(self.findings, fails=True)]
        return "\n".join(map(printable, lines))


def grouped(findings: Iterable[Finding], fails: bool, limit: int = 10_000) -> list[str]:
    subjects = defaultdict(set)
    for finding in sorted(findings):
        if finding.fails == fails:
            subjects[": ".join(filter(None, (finding.scope, finding.message)))].add(finding.subject)
    return [printable(f"{some(names, limit)}: {message}") for message, names in subjects.items()]


def printable(text: str) -> str:
    """Text from a node or a manifest must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def diffs(done: Sequence[Change]) -> list[dict[str, str]]:
    """In the form that Ansible's --diff prints."""
    shown = [
        {
            "before_header": str(change.ref),
            "after_header": str(change.ref),
            "before": _as_yaml(change, change.live),
            "after": _as_yaml(change, change.desired),
        }
        for change in done[:MAX_DIFFS]
    ]
    rest = [f"{change.ref} {change.verb}\n" for change in done[MAX_DIFFS:]]
    return [*shown, {"prepared": "".join(rest)}] if rest else shown


def _as_yaml(change: Change, obj: Obj | None) -> str:
    if obj is None:
        return ""
    if change.write is Write.STATUS:
        shown = {"status": obj.get("status", {})}
    else:
        # Other people's labels and annotations stay, so they must not show as removed.
        wanted = change.desired or obj
        marks = {
            section: {key: value for key, value in read(obj).items() if key in read(wanted) and key != APPLIED}
            for section, read in (("labels", labels_of), ("annotations", annotations_of))
        }
        shown = {"metadata": {section: found for section, found in marks.items() if found}}
        if change.write is not Write.APPLY:
            shown["metadata"] |= {
                key: obj["metadata"][key] for key in ("finalizers", "ownerReferences") if key in obj["metadata"]
            }
        # A new CRD is hundreds of lines that nobody chose.
        if not (change.ref.kind == CRD and change.live is None):
            shown |= {
                key: value for key, value in obj.items() if key not in ("apiVersion", "kind", "metadata", "status")
            }
    return str(yaml.dump(shown, Dumper=_Dumper, allow_unicode=True))
