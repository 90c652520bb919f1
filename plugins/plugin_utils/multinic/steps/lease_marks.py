"""What a run leaves on its Lease about the nodes, for later runs and explanations."""

from __future__ import annotations

from contextlib import suppress

from ...engine.findings import Finding
from ...engine.hosts.matching import Visit, host_subject
from ...engine.kube.conditions import seconds_of, timestamp
from ...engine.run.driver import Driver
from ..model.context import PlanContext, RoleVariables
from ..model.leaked_leases import LEAKS_ANNOTATION, leaks_annotation, parse_leaks
from ..plan.planner import MultinicPlan
from ..rollout import rotation
from ..rollout.leases import leaked_leases
from ..rollout.quick import FULL_VISIT
from .state import ROTATION

FAILED_NODES = "multinic.fms.io/failed-nodes"
_MAX_FAILED_NODES = 500


def note_visits(driver: Driver, variables: RoleVariables) -> int | None:
    """Leaves on the Lease which nodes the run has visited. Returns the oldest visit's age, if it is known."""
    now, turn = driver.client.now(), driver.workspace.get(ROTATION)
    if variables.hosts_left_out:
        full_visit = last_full_visit(driver)
        return None if full_visit is None else max(0, now - full_visit)
    if variables.hosts_unvisited and turn:
        driver.lease.marks[rotation.ANNOTATION] = turn.annotation
        return now - turn.oldest_visit
    driver.lease.marks[FULL_VISIT] = timestamp(now)
    return 0


def note_failures(driver: Driver, context: PlanContext, findings: list[Finding]) -> None:
    """Leaves on the Lease the nodes whose last visit failed a run. Without them, the next quick run would succeed."""
    subjects, earlier = {finding.subject for finding in findings if finding.fails}, failed_nodes(driver)
    visited = [host for host in context.hosts.values() if host.inventory_name]
    failed = {host.name for host in visited if subjects & {host.subject, host_subject(Visit(host.inventory_name))}}
    if context.variables.hosts_left_out:
        failed |= earlier - {host.name for host in visited}
    if failed != earlier:
        driver.lease.marks[FAILED_NODES] = ",".join(sorted(failed)[:_MAX_FAILED_NODES])


def note_leaks(driver: Driver, planned: MultinicPlan) -> None:
    """Has the run's Lease tell later explanations of the leaked leases."""
    earlier = parse_leaks(driver.lease.mark(LEAKS_ANNOTATION))
    leaks = {plan.name: leaked_leases(plan, earlier.get(plan.name, {}), planned.context) for plan in planned.networks}
    if earlier or any(leaks.values()):
        driver.lease.marks[LEAKS_ANNOTATION] = leaks_annotation(leaks)


def failed_nodes(driver: Driver) -> set[str]:
    return set(driver.lease.mark(FAILED_NODES).split(",")) - {""}


def last_full_visit(driver: Driver) -> int | None:
    with suppress(ValueError):
        return seconds_of(driver.lease.mark(FULL_VISIT))
    return None
