"""What a terminal shows before the summary: the edit, what it means for pods, and with --diff what follows from it."""

from __future__ import annotations

from collections.abc import Iterator

from .edits import changes_of, edit_lines
from .items import Item
from .review import review
from .summary import Report, printable, shortened


def plan_lines(report: Report, check_mode: bool, with_diffs: bool) -> list[str]:
    if not with_diffs:
        changes = changes_of(report, check_mode)
        edits = [f"Edit: {line}" for line in edit_lines(changes.edits, check_mode)]
        lines = [*edits, *(f"Pods: {line}" for line in changes.pods)]
        return [*map(printable, lines), ""] if lines else []
    found = review(report, check_mode, with_node_files=True)
    sections = {
        "Edits": list(_lines(found.edits)),
        "Pods": found.pods,
        "In the cluster": list(_lines(found.objects)),
        "Outside the cluster": list(_lines(found.outside)),
    }
    lines = [line for title, body in sections.items() if body for line in (f"== {title}", *body, "")]
    footer = ["With -v, each step shows its diffs in full.", ""] if found.objects or found.outside else []
    return [printable(shortened(line)) for line in lines + footer]


def _lines(items: list[Item]) -> Iterator[str]:
    for item in items:
        yield from (f"--- before: {item.name}", f"+++ after: {item.name}{item.fate}") if item.name else (item.title,)
        yield from item.lines
        yield from filter(None, [item.others])
