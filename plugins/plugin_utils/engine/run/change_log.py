"""What a run has changed. A task's `changed` and diff, the report and the plan files are all made from it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ..kube.changes import Change
from ..report.summary import Effect, Report
from .state import HELD, REPORT, RUN
from .workspace import Key, Workspace


@dataclass
class ChangeLog:
    # In the cluster, and outside it. In check mode, what would be.
    changes: list[Change] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)


_LOG: Key[ChangeLog] = Key("changes")
_CHECKS: Key[dict[str, Report]] = Key("checks")


def record(workspace: Workspace, log: ChangeLog) -> None:
    if log.changes or log.effects:
        workspace.add(_LOG, log)


def position(workspace: Workspace) -> int:
    """Returns a number that rises whenever something is recorded."""
    return workspace.count(_LOG)


def read(workspace: Workspace, since: int = 0) -> ChangeLog:
    whole = ChangeLog()
    for log in workspace.added(_LOG, skip=since):
        whole.changes += log.changes
        whole.effects += log.effects
    return whole


def discard(workspace: Workspace) -> None:
    """For a playbook that plans in check mode only to look at the plan. A real run's changes stay."""
    if workspace.require(RUN).check_mode:
        workspace.clear(_LOG)
        workspace.put(HELD, [])


def keep_check(workspace: Workspace, name: str, report: Report) -> None:
    """Leaves the report of a step that examines the plan. In a real run it is added to the run's own."""
    if workspace.require(RUN).check_mode:
        workspace.put(REPORT, report)
    else:
        workspace.put(_CHECKS, (workspace.get(_CHECKS) or {}) | {name: report})


def report_of(workspace: Workspace) -> Report:
    """Returns the role's report with the run's changes. A run that an error has ended has the changes alone."""
    report, log = workspace.get(REPORT) or Report(is_complete=False), read(workspace)
    for check in (workspace.get(_CHECKS) or {}).values():
        report.lines += check.lines
        report.findings += check.findings
        report.data = check.data | report.data
    report.count(log.changes)
    report.note(log.effects)
    report.hold(workspace.get(HELD) or ())
    if (run := workspace.get(RUN)) and run.check_mode:
        report.findings = [finding.as_prediction() for finding in report.findings]
    return report


def mark_incomplete(workspace: Workspace) -> None:
    """A report that was left before an error knows nothing of it, and would pass for a success."""
    workspace.put(REPORT, replace(workspace.get(REPORT) or Report(), is_complete=False))
