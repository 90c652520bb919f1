"""A run's changes for review: as Markdown for a pull request, and as JSON. Neither holds a time or a run's name."""

from __future__ import annotations

import html
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ....module_utils.common import plural
from .causes import by_cause
from .items import Item
from .review import review
from .summary import Report, grouped, printable, shortened

PLAN_FORMAT = 1
# GitHub takes comments of up to 65,536 characters.
MAX_CHARACTERS = 60_000
MAX_LIST_ITEMS = 20
_OBJECT_KEYS = ("verb", "kind", "namespace", "name", "before", "after")


@dataclass(frozen=True)
class Heading:
    role: str
    check_mode: bool
    revision: str = ""
    is_verification: bool = False

    @property
    def mode(self) -> str:
        if self.is_verification:
            return "verify"
        return "check" if self.check_mode else "apply"


def plan_json(report: Report, heading: Heading) -> str:
    plan = {
        "format": PLAN_FORMAT,
        "role": heading.role,
        "mode": heading.mode,
        "revision": heading.revision,
        "complete": report.is_complete,
        "drift": report.drift,
        "counts": dict(+report.counts),
        "objects": [{key: getattr(entry, key) for key in _OBJECT_KEYS} for entry in sorted(report.entries, key=str)],
        "effects": [
            {"subject": effect.subject, "what": effect.counted_as, "details": effect.details}
            for effect in sorted(report.effects)
        ],
        "failures": grouped(report.findings, fails=True),
        "warnings": grouped(report.findings, fails=False),
        "result": report.data,
    }
    return json.dumps(plan, indent=1, sort_keys=True, default=str) + "\n"


def plan_markdown(report: Report, heading: Heading) -> str:
    """Returns the edit and what it means for pods, then what went wrong, then the rest as far as it fits."""
    found = review(report, heading.check_mode, with_node_files=False)
    at = f" at {_code(heading.revision[:12])}" if heading.revision else ""
    count = found.count
    verdict = "ended early" if not report.is_complete else plural(count, "change") if count else "no changes"
    title = f"## {'Plan' if heading.check_mode else 'Run'} of `{heading.role}`{at}: {verdict}"
    title += ", with failures" if report.has_failed else ""
    pods = _section("Pods", found.pods)
    findings = _section("Failures", by_cause(report.findings, fails=True, limit=10))
    findings += _section("Warnings", by_cause(report.findings, fails=False, limit=10))
    result = _section("After a real run" if heading.check_mode else "Result", report.lines, MAX_LIST_ITEMS * 2)

    room = MAX_CHARACTERS - sum(map(len, (*pods, *findings, *result)))
    sections = {"Edits": found.edits, "In the cluster": found.objects, "Outside the cluster": found.outside}
    listed: list[list[str]] = []
    for name, items in sections.items():
        listed.append([])
        for part in _parts(name, items):
            room -= len(part) + 2
            listed[-1] += [part] if room >= 0 else []
    edits, objects, outside = listed
    footer = [f"`{heading.role}.json` has every change in full."] if count else []
    return "\n\n".join([title, *edits, *pods, *findings, *objects, *outside, *result, *footer]) + "\n"


def _parts(title: str, items: list[Item]) -> Iterator[str]:
    """The edits' diffs are open, and the others are folded."""
    if items:
        yield f"### {title}"
    if plain := [line for item in items if not item.name for line in (item.title, *item.lines)]:
        yield _fenced(_cut(plain, MAX_LIST_ITEMS * 4))
    for item in (item for item in items if item.name):
        body = _fenced(map(shortened, item.lines), "diff")
        summary = item.title + (". The first is shown" if item.others else "")
        state = " open" if title == "Edits" else ""
        yield f"<details{state}><summary>{html.escape(printable(summary))}</summary>\n\n{body}\n\n</details>"


def _section(title: str, lines: list[str], limit: int = MAX_LIST_ITEMS) -> list[str]:
    """In a fence, where text from a node or a manifest can be neither markup nor a mention."""
    return [f"### {title}", _fenced(_cut(lines, limit))] if lines else []


def _cut(lines: list[str], limit: int) -> Iterator[str]:
    yield from map(shortened, lines[:limit])
    if len(lines) > limit:
        yield "... and more, which the JSON has"


def _fenced(lines: Iterable[str], language: str = "text") -> str:
    text = "\n".join(map(printable, lines))
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"


def _code(text: str) -> str:
    return f"`{printable(text).replace('`', '')}`"
