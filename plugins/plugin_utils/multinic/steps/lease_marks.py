"""What a run leaves on its Lease about the nodes, for later runs and explanations."""

from __future__ import annotations

import json
from contextlib import suppress
from operator import itemgetter

from ....module_utils.common import parse_object
from ...engine.findings import Finding
from ...engine.hosts.matching import Visit, host_subject
from ...engine.kube.conditions import seconds_of, timestamp
from ...engine.run.driver import Driver
from ...engine.run.state import STARTED_AT
from ..model.context import Host, PlanContext
from ..model.leaked_leases import LEAKS_ANNOTATION, leaks_annotation, parse_leaks
from ..model.ledger import active_nodes
from ..plan.planner import MultinicPlan
from ..rollout import rotation
from ..rollout.leases import leaked_leases
from ..rollout.quick import FULL_VISIT
from ..rollout.rotation import OldestVisit
from .state import ROTATION

FAILED_NODES = "multinic.fms.io/failed-nodes"
SILENT_NODES = "multinic.fms.io/silent-nodes"
_MAX_NODES = 500


def note_visits(driver: Driver, planned: MultinicPlan, skipped: set[str]) -> OldestVisit | None:
    """Leaves on the Lease which nodes the run has visited. Returns the oldest visit, if it is known."""
    variables, turn = planned.context.variables, driver.workspace.get(ROTATION)
    started_at = driver.workspace.require(STARTED_AT)
    oldest = full_visit = last_full_visit(driver)
    silent = _note_silence(driver, planned, skipped, started_at if full_visit is None else min(full_visit, started_at))
    if not variables.hosts_left_out:
        if variables.hosts_unvisited and turn:
            driver.lease.marks[rotation.ANNOTATION], oldest = turn.annotation, min(turn.oldest_visit, started_at)
        else:
            driver.lease.marks[FULL_VISIT], oldest = timestamp(started_at), started_at
    if oldest is None:
        return None
    return OldestVisit(max(0, driver.client.now() - min([oldest, *silent.values()])), set(silent))


def _note_silence(driver: Driver, planned: MultinicPlan, skipped: set[str], last_answer: int) -> dict[str, int]:
    """Leaves on the Lease the nodes that give no facts, and since when. The inventory may not even list them."""
    context, earlier = planned.context, silent_nodes(driver)
    members = active_nodes(rail for network in planned.networks for rail in network.published)

    def is_silent(host: Host) -> bool:
        if host.inventory_name:
            return not host.facts
        if context.variables.hosts_left_out or host.name in skipped:
            return host.name in earlier
        return host.name in members and not host.has_unmanaged_facts

    silent = {
        name: earlier.get(name, last_answer)
        for name, host in context.hosts.items()
        if is_silent(host) and host.exists and not (host.decommissioned or name in context.variables.release_nodes)
    }
    longest = dict(sorted(silent.items(), key=itemgetter(1))[:_MAX_NODES])
    if longest != earlier:
        driver.lease.marks[SILENT_NODES] = json.dumps(longest)
    return silent


def note_failures(driver: Driver, context: PlanContext, findings: list[Finding]) -> None:
    """Leaves on the Lease the nodes whose last visit failed a run. Without them, the next quick run would succeed."""
    subjects, earlier = {finding.subject for finding in findings if finding.fails}, failed_nodes(driver)
    visited = [host for host in context.hosts.values() if host.inventory_name]
    failed = {host.name for host in visited if subjects & {host.subject, host_subject(Visit(host.inventory_name))}}
    if context.variables.hosts_left_out:
        failed |= earlier - {host.name for host in visited}
    if failed != earlier:
        driver.lease.marks[FAILED_NODES] = ",".join(sorted(failed)[:_MAX_NODES])


def note_leaks(driver: Driver, planned: MultinicPlan) -> None:
    """Has the run's Lease tell later explanations of the leaked leases."""
    earlier = parse_leaks(driver.lease.mark(LEAKS_ANNOTATION))
    leaks = {plan.name: leaked_leases(plan, earlier.get(plan.name, {}), planned.context) for plan in planned.networks}
    if earlier or any(leaks.values()):
        driver.lease.marks[LEAKS_ANNOTATION] = leaks_annotation(leaks)


def failed_nodes(driver: Driver) -> set[str]:
    return set(driver.lease.mark(FAILED_NODES).split(",")) - {""}


def silent_nodes(driver: Driver) -> dict[str, int]:
    marked = parse_object(driver.lease.mark(SILENT_NODES))
    return {node: since for node, since in marked.items() if isinstance(since, int)}


def last_full_visit(driver: Driver) -> int | None:
    with suppress(ValueError):
        return seconds_of(driver.lease.mark(FULL_VISIT))
    return None
