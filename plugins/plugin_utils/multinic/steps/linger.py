"""After a run, serves new Nodes, namespaces and edits as they come, each time with a quick run of its own.

Between those it holds no Lease. Once another run has taken that, it ends: its manifests may be out of date by then.
"""

from __future__ import annotations

import gc
import time
from collections import deque
from collections.abc import Iterator

from ...engine.api.client import Client
from ...engine.api.lease import Lease, check_parent
from ...engine.findings import Finding
from ...engine.hosts.matching import Visit, host_subject
from ...engine.kube.conditions import is_true
from ...engine.kube.objects import Obj
from ...engine.run import change_log
from ...engine.run.driver import Driver
from ...engine.run.state import RELEASED, REPORT, RUN, STARTED_AT
from ...engine.run.wait import watching
from ...engine.run.workspace import Workspace
from ..model.context import node_subject
from ..model.kinds import ROLE, WATCHED
from ..model.option_types import ChooseOptions, PlanOptions, PublishOptions
from . import run as steps
from .lease_marks import silent_nodes
from .quick import choose, unvisited
from .state import OPTIONS

# A run that waits for the Lease asks once a second, and so gets its turn within this pause.
PAUSE = 1.5
# Seconds after which it plans without an event, in case a watch has failed.
RESYNC = 60
_NEVER = 1 << 30


def linger(client: Client, workspace: Workspace, publish_options: PublishOptions) -> None:
    run, options = workspace.require(RUN), workspace.require(OPTIONS)
    if run.check_mode or run.leaving or not options["linger"]:
        return
    # multinic_plan turns the collector off for its own plan, and the turns are many.
    gc.enable()
    # A kubelet may be back before the watch starts.
    news = _News(not_ready=set(silent_nodes(Driver(ROLE, client, workspace))))
    for _turn in _turns(client, workspace, options["linger"], news):
        with workspace.nested() as inner:
            inner.put(RUN, run)
            inner.put(STARTED_AT, client.now())
            try:
                _serve(client, inner, options, publish_options, news.take_returned())
            finally:
                change_log.record(workspace, change_log.read(inner))
                workspace.put(RELEASED, inner.get(RELEASED) or "")
                if report := inner.get(REPORT):
                    kept = _of_unvisited(workspace.require(REPORT).findings, unvisited(inner))
                    report.findings = list(dict.fromkeys(report.findings + kept))
                    workspace.put(REPORT, report)


def _of_unvisited(findings: list[Finding], nodes: dict[str, str]) -> list[Finding]:
    """Returns the warnings about the nodes, by inventory host, that a turn has left out. Some only a visit shows."""
    subjects = {subject for host, node in nodes.items() for subject in (host_subject(Visit(host)), node_subject(node))}
    return [finding for finding in findings if finding.subject in subjects and not finding.fails]


def _turns(client: Client, workspace: Workspace, seconds: int, news: _News) -> Iterator[None]:
    """Yields with the Lease taken whenever something has happened, until the time is up or another run has come."""
    deadline, planned_at = time.monotonic() + seconds, time.monotonic()
    claim = workspace.require(RUN).claim
    with watching(client, dict.fromkeys(WATCHED, ""), news.is_new) as woken:
        while time.monotonic() < deadline:
            woken.wait(min(PAUSE, deadline - time.monotonic()))
            check_parent(claim.parent)
            lease, released = Lease(client, claim), workspace.require(RELEASED)
            if not lease.is_still(released):
                return
            if woken.is_set() or time.monotonic() - planned_at > RESYNC:
                woken.clear()
                if not lease.retake(released):
                    return
                yield
                planned_at = time.monotonic()
                time.sleep(max(0, min(PAUSE, deadline - planned_at)))


def _serve(
    client: Client, workspace: Workspace, options: PlanOptions, publish_options: PublishOptions, returned: list[str]
) -> None:
    only_those_in_need = ChooseOptions(
        full_visit_after=_NEVER,
        quick_visits=0,
        group=options["group"],
        hosts=[],
        hosts_left_out=options["hosts_left_out"],
        pod_node_selector=options["pod_node_selector"],
        transport=options["transport"],
    )
    choose(client, workspace, only_those_in_need, list, returned)
    # A resource that arrives starts another turn.
    at_once = options | {"publish": True, "export_dir": publish_options["export_dir"], "device_plugin_wait": 0}
    steps.plan(client, workspace, at_once)


class _News:
    """Tells a change that a plan depends on from a heartbeat or a new status."""

    def __init__(self, not_ready: set[str]) -> None:
        self._known: dict[str, object] = {}
        self._not_ready = not_ready
        # The watches' threads add to it.
        self._returned: deque[str] = deque()

    def take_returned(self) -> list[str]:
        """Returns the Nodes that have become Ready since the last call. No pod could visit them before."""
        return [self._returned.popleft() for _node in range(len(self._returned))]

    def is_new(self, event: Obj) -> bool:
        obj, metadata = event["object"], event["object"]["metadata"]
        known = self._known.pop(metadata["uid"], None)
        if event["type"] == "DELETED":
            return True
        if obj["kind"] == "Node":
            self._note_readiness(metadata["name"], is_true(obj, "Ready"))
        self._known[metadata["uid"]] = current = (
            obj.get("spec"),
            *(metadata.get(key) for key in ("labels", "annotations", "deletionTimestamp")),
            (obj.get("status", {}).get("nodeInfo", {}).get("bootID"), is_true(obj, "Ready"))
            if obj["kind"] == "Node"
            else None,
            obj.get("status", {}).get("allocatable"),
        )
        return current != known

    def _note_readiness(self, node: str, is_ready: bool) -> None:
        if not is_ready:
            self._not_ready.add(node)
        elif node in self._not_ready:
            self._not_ready.remove(node)
            self._returned.append(node)
