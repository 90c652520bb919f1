"""The order of a run's writes, which is what keeps pods safe. Runs and `render` both follow it.

No function here changes the plan that it is given. Each returns a new one, with what has come of it.
"""

from __future__ import annotations

from dataclasses import replace

from ...engine.findings import Finding
from ...engine.hosts.matching import Visit
from ...engine.role import Cluster, Outcome, View
from ..admission.planner import SUBJECT
from ..admission.reboots import cover_after, unseen_reboots
from ..daemon import migration
from ..model.context import RoleVariables
from ..model.kinds import POD, POOL
from ..model.network_plan import NetworkPlan, NetworkState
from ..model.usage import Usage
from ..plan import planner
from ..plan.planner import MultinicPlan
from ..plan.unready import nodes_to_avoid
from . import leases
from .nic_orders import judge_nics
from .node_marks import mark_nodes
from .orders import Orders, issue_orders
from .quick import record_visits
from .readiness import mark_recovered, plan_marks
from .release import NodeResults, release_confirmed_blocks


def plan_run(view: View, visits: list[Visit], variables: RoleVariables) -> MultinicPlan:
    """Returns the plan with the stages that come first. The driver checks the brakes on those, and writes them."""
    planned = planner.plan(view, visits, variables)
    writes, networks, admission = planned.writes, planned.networks, planned.admission
    # No new pod may be sent to a NAD that is about to go.
    withdrawn = [change.ref for change in writes.nad_withdrawals]
    policies = admission.changes(networks, Outcome(), withdrawn) if withdrawn else admission.denials(networks)
    stages = [
        writes.nad_adoptions,
        writes.ledgers,
        policies,
        writes.nad_withdrawals,
        writes.adoptions,
        writes.applies,
        writes.pool_repairs,
        writes.daemon_restarts,
        writes.deletes,
        *writes.workloads,
    ]
    return replace(planned, stages=stages)


def before_nodes(cluster: Cluster, planned: MultinicPlan, outcome: Outcome) -> tuple[MultinicPlan, Orders]:
    """Follows the plan's own stages. Returns the nodes' orders."""
    planned = _stop_daemons(cluster, planned, outcome)
    orders = issue_orders(planned, outcome)
    networks = [replace(plan, unserved=plan.unserved | orders.unserved[plan.name]) for plan in planned.networks]
    return replace(planned, networks=networks), orders


def after_nodes(
    cluster: Cluster, planned: MultinicPlan, outcome: Outcome, orders: Orders, results: NodeResults
) -> tuple[MultinicPlan, list[Finding]]:
    """NADs, then ledgers, then policies, and last the Nodes' taints, so that a pod which comes finds all in place."""
    # The answers add faults and free blocks.
    planned = replace(planned, networks=[plan.copy() for plan in planned.networks])
    planned, findings = judge_nics(planned, results.nics, results.confirmed)
    findings += [found for plan in planned.networks for found in leases.audit(plan, planned.context, results.leases)]
    releases, reservations = release_confirmed_blocks(planned, outcome, results)
    cluster.write([[change for plan in planned.networks for change in plan.nads.publish], *releases], outcome)
    cluster.write([record_visits(planned, outcome, orders, results)], outcome)
    findings += reservations
    if planned.all_refused:
        return planned, findings

    were_avoided = {node for plan in planned.networks for node in plan.avoided}
    planned = replace(planned, networks=[_avoiding(plan, planned, outcome, results) for plan in planned.networks])
    networks, context, admission = planned.networks, planned.context, planned.admission
    findings += admission.unprotected(networks) + admission.left_out(networks, outcome)
    cluster.write([admission.changes(networks, outcome)], outcome)
    cluster.write([admission.superseded(outcome)], outcome)
    cover = cover_after(admission.reboot_cover, outcome)
    networks = [replace(plan, caveat=unseen_reboots(plan, context, cover)) for plan in networks]
    planned = replace(planned, networks=networks)

    for plan in networks:
        if plan.leaves_daemon:
            deletes, found = migration.finish(plan, context, outcome, results.confirmed, _latest(cluster))
            cluster.write([deletes], outcome)
            findings += found

    marks, waiting = plan_marks(networks, planned.nodes, context, results, outcome.blocked)
    if admission.has_policies:
        mark_recovered(marks, were_avoided.difference(*(plan.avoided for plan in networks)), context)
    mark_nodes(cluster, planned.nodes, marks, outcome, context.usage)
    return planned, findings + waiting


def _stop_daemons(cluster: Cluster, planned: MultinicPlan, outcome: Outcome) -> MultinicPlan:
    """New pods are turned to the rails first, so that none is sent to a stopped pool."""
    moving = [plan for plan in planned.networks if plan.leaves_daemon and plan.state is NetworkState.ACTIVE]
    if not moving:
        return planned
    cluster.write([[change for plan in moving for change in plan.nads.publish]], outcome)
    cluster.write([planned.admission.changes(planned.networks, outcome)], outcome)
    troubled, latest, moved = outcome.failed_subjects(), _latest(cluster), {}
    for plan in moving:
        if not troubled & {SUBJECT, str(plan.ref)}:
            cluster.write([migration.stops(plan, planned.context, outcome, latest)], outcome)
        published = replace(plan, nads=replace(plan.nads, publish=[]))
        moved[plan.name] = migration.with_seeds(published, planned.context, outcome)
    return replace(planned, networks=[moved.get(plan.name, plan) for plan in planned.networks])


def _avoiding(plan: NetworkPlan, planned: MultinicPlan, outcome: Outcome, results: NodeResults) -> NetworkPlan:
    """Returns the network with the nodes that its new pods must avoid, now that the nodes have answered."""
    if plan.state is not NetworkState.ACTIVE or str(plan.ref) in outcome.blocked:
        return plan
    failed = {node for name, node in results.failed if name == plan.name} | results.unverified.get(plan.name, set())
    return replace(plan, avoided=nodes_to_avoid(plan, failed, planned.context))


def _latest(cluster: Cluster) -> migration.Latest:
    return migration.Latest(Usage(cluster.read(POD).values()), cluster.read(POOL))
