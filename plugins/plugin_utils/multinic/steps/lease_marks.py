"""What a run leaves on its Lease about the nodes, for later runs and explanations."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import suppress
from operator import itemgetter

from ....module_utils.common import parse_object
from ...engine.findings import Finding
from ...engine.hosts.matching import Visit, host_subject
from ...engine.kube.conditions import seconds_of, timestamp
from ...engine.run.driver import Driver
from ..model.context import PlanContext
from ..model.leaked_leases import LEAKS_ANNOTATION, leaks_annotation, parse_leaks
from ..plan.planner import MultinicPlan
from ..rollout import rotation
from ..rollout.leases import leaked_leases
from ..rollout.quick import FULL_VISIT
from .state import ROTATION

FAILED_NODES = "multinic.fms.io/failed-nodes"
SILENT_NODES = "multinic.fms.io/silent-nodes"
_MAX_NODES = 500


def note_visits(driver: Driver, context: PlanContext) -> int | None:
    """Leaves on the Lease which nodes the run has visited. Returns the oldest visit's age, if it is known."""
    variables, now, turn = context.variables, driver.client.now(), driver.workspace.get(ROTATION)
    oldest = full_visit = last_full_visit(driver)
    silent_since = _note_silence(driver, context, now if full_visit is None else min(full_visit, now))
    if not variables.hosts_left_out:
        if variables.hosts_unvisited and turn:
            driver.lease.marks[rotation.ANNOTATION], oldest = turn.annotation, turn.oldest_visit
        else:
            driver.lease.marks[FULL_VISIT], oldest = timestamp(now), now
    return None if oldest is None else max(0, now - min([oldest, *silent_since]))


def _note_silence(driver: Driver, context: PlanContext, last_answer: int) -> Iterable[int]:
    """Leaves on the Lease the nodes that gave no facts when last asked. Returns since when each has given none."""
    earlier, is_partial = silent_nodes(driver), context.variables.hosts_left_out or context.variables.hosts_unvisited
    silent = {
        name: earlier.get(name, last_answer)
        for name, host in context.hosts.items()
        if (not host.facts if host.inventory_name else is_partial and name in earlier)
        if host.exists and not (host.decommissioned or name in context.variables.release_nodes)
    }
    if silent != earlier:
        longest = sorted(silent.items(), key=itemgetter(1))[:_MAX_NODES]
        driver.lease.marks[SILENT_NODES] = json.dumps(dict(longest))
    return silent.values()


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
