"""Puts a change of the quarantine into force between runs: the policy, the Nodes' labels, and readiness."""

from __future__ import annotations

from dataclasses import replace

from ...engine.findings import Finding
from ...engine.kube import changes
from ...engine.kube.conditions import condition_in
from ...engine.kube.objects import Obj, Ref
from ...engine.plan.admission import MUTATING_KINDS
from ...engine.role import Cluster, Outcome
from ..admission.reboots import unseen_reboots
from ..model.context import node_subject
from ..model.kinds import KYVERNO_POLICY, NETWORK, REBOOT_POLICY
from ..model.network_plan import NetworkPlan, NetworkState
from ..plan.planner import MultinicPlan
from ..plan.quarantine import add_quarantine, stored_quarantine, without_quarantine
from ..plan.unready import faulty_nodes, nodes_to_avoid
from .node_marks import mark_nodes
from .orders import Orders
from .readiness import mark_recovered, plan_marks
from .release import NodeResults
from .status import UNTIL_REBOOT, network_status, unready_nodes


def is_settled(planned: MultinicPlan, predicted: Outcome) -> bool:
    """Whether the plan's networks are those that the last run served. If not, its policy is the main job's to write."""
    if planned.blockers or any(change.ref.kind == NETWORK for change in predicted.done):
        return False
    for plan in planned.networks:
        live = planned.live.get(plan.ref, {})
        has_edit = live.get("status", {}).get("observedGeneration") != live.get("metadata", {}).get("generation")
        if plan.state is NetworkState.TERMINATING or (plan.state is NetworkState.ACTIVE and has_edit):
            return False
    return True


def enforce(
    cluster: Cluster, planned: MultinicPlan, orders: Orders, changed: dict[Ref, set[str]], outcome: Outcome
) -> list[Finding]:
    """`changed` are, by network, the nodes whose quarantine has just been recorded anew. No other node is touched."""
    context, admission, live = planned.context, planned.admission, cluster.read(NETWORK)
    results = NodeResults(confirmed=set(orders.current))
    for ref, network in live.items():
        results.unverified[ref.name] = set(network.get("status", {}).get("unverifiedNodes", ()))
    changed = {ref: nodes for ref, nodes in changed.items() if ref in live}
    networks = [
        _requarantined(plan, live[plan.ref]["status"], changed[plan.ref], planned, results)
        if plan.ref in changed
        else plan
        for plan in planned.networks
    ]
    policies = [
        change
        for change in admission.changes(networks, Outcome())
        if change.ref.kind in (*MUTATING_KINDS, KYVERNO_POLICY) and change.ref.name != REBOOT_POLICY
    ]
    cluster.write([policies], outcome)

    nodes = {name: planned.nodes[name] for own in changed.values() for name in own if name in planned.nodes}
    marks, _waiting = plan_marks(networks, nodes, context, results, set())
    if admission.has_policies:
        were_avoided = {node for plan in planned.networks for node in plan.avoided}
        mark_recovered(marks, were_avoided.difference(*(plan.avoided for plan in networks)), context)
    mark_nodes(cluster, nodes, marks, outcome, context.usage)

    for plan in (plan for plan in networks if plan.ref in changed):
        status = _readiness(plan, live[plan.ref], changed[plan.ref], planned, results)
        cluster.write([changes.set_status(NETWORK, status, live[plan.ref])], outcome)
    subjects = set(map(node_subject, nodes))
    return [finding for finding in admission.unprotected(networks) if finding.subject in subjects]


def _requarantined(
    plan: NetworkPlan, status: Obj, changed: set[str], planned: MultinicPlan, results: NodeResults
) -> NetworkPlan:
    anew = without_quarantine(plan).copy()
    add_quarantine(anew, stored_quarantine(status))
    due = nodes_to_avoid(anew, results.unverified[plan.name] & planned.context.hosts.keys(), planned.context)
    avoided = {node: rails for node, rails in plan.avoided.items() if node not in changed}
    return replace(anew, avoided=avoided | {node: rails for node, rails in due.items() if node in changed})


def _readiness(plan: NetworkPlan, live: Obj, changed: set[str], planned: MultinicPlan, results: NodeResults) -> Obj:
    earlier, context = live["status"], planned.context
    unready = set(earlier.get("unreadyNodes", ())) - changed | faulty_nodes(plan)
    unready |= unready_nodes(plan, earlier, context, results) & changed
    ready = condition_in(earlier, "Ready")
    was_ready = ready.get("status") == "True"
    caveat = ready.get("message", "") if was_ready else unseen_reboots(plan, context, planned.admission.reboot_cover)
    status = network_status(replace(plan, caveat=caveat), live, unready, results, plan.findings, context, {})
    if ready.get("reason") in ("Ready", UNTIL_REBOOT, "Degraded"):
        return status
    # Only the main job knows whether what held the network back then is over.
    return status | {key: earlier[key] for key in ("conditions", "configStatus", "message") if key in earlier}
