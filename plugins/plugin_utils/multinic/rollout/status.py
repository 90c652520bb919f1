"""The status of a MultiNicNetwork: upstream's fields, and standard conditions."""

from __future__ import annotations

from ....module_utils.common import drop_empty, parse_object
from ...engine.findings import Finding, join_names, warning
from ...engine.kube.conditions import condition, condition_in, timestamp, with_foreign_conditions
from ...engine.kube.objects import Obj
from ...engine.report.summary import grouped
from ..model.cni_config import attachment_name, pod_annotation
from ..model.context import Host, PlanContext
from ..model.kinds import NETWORK, READY, READY_PREFIX
from ..model.ledger import Ledger, active_nodes
from ..model.network_plan import NetworkPlan, NetworkState
from ..plan.persistence import non_persistent_nodes
from ..plan.quarantine import active_places
from ..plan.unready import faulty_nodes
from .node_faults import node_faults
from .orders import peer_table
from .release import NodeResults

MAX_MESSAGE = 8000
VERIFIED = "Verified"
# The reason of Ready where nothing would show a reboot, or keep pods off the node after it.
UNTIL_REBOOT = "ReadyUntilReboot"
_WAITING = dict.fromkeys(("WaitingForNodes", "WaitingForKyverno"), "WaitForConfig")
_LISTS_OF_NODES = (
    "unreadyNodes",
    "nodesWithoutRails",
    "avoidedNodes",
    "unverifiedNodes",
    "daemonNodes",
    "nodeFaults",
    "nonPersistentNodes",
)


def members(plan: NetworkPlan) -> set[str]:
    return active_nodes(plan.published) | plan.unserved


def counted_nodes(plan: NetworkPlan) -> set[str]:
    """Every node that the network selects, but for those that no run visits."""
    return members(plan) | plan.faults.keys() | plan.without_rails | plan.undiscovered


def unready_nodes(plan: NetworkPlan, earlier: Obj, context: PlanContext, results: NodeResults) -> set[str]:
    """A node that this run did not reach is as ready as it was, unless it has missed a change."""
    before, ledger = plan.before, plan.ledger
    certain = plan.unserved | faulty_nodes(plan) | plan.without_rails | plan.undiscovered
    certain |= results.unverified.get(plan.name, set())
    if plan.network and not plan.network.needs_nodes:
        return certain
    unready = {node for node in members(plan) if (plan.name, node) not in results.confirmed}
    if (
        before
        and ledger
        and earlier.get("ledgerSerial") == before.serial
        and not _concerns_every_node(plan, before, ledger)
    ):
        unready -= {
            node
            for node in unready - set(earlier.get("unreadyNodes", ()))
            if (not context.hosts[node].facts or context.hosts[node].paused)
            and _holds_its_share(before, ledger, node)
            and _is_labelled(plan, context.hosts[node])
        }
    return unready | certain


def left_behind(plan: NetworkPlan, unready: set[str], context: PlanContext) -> list[Finding]:
    """Warns of the nodes that a run on a part of the inventory leaves unready, as when they lack routes to its own."""
    if not (context.variables.hosts_left_out and context.variables.transport == "ansible"):
        return []
    # `advise` has named the nodes of a daemon network, and those that are yet to get their blocks.
    due = set() if plan.data_plane.has_daemon else unready & members(plan)
    hosts = (context.hosts[node] for node in due if not plan.has_pending_block(node))
    nodes = {host.name for host in hosts if not (host.inventory_name or host.paused)}
    message = f"Not ready, and left out of this run: {join_names(nodes)}. Run once without --limit or `serial`."
    return [warning(str(plan.ref), message)] if nodes else []


def network_status(
    plan: NetworkPlan,
    live: Obj,
    unready: set[str],
    results: NodeResults,
    findings: list[Finding],
    context: PlanContext,
    marks: Obj,
) -> Obj:
    """`marks` are the collection's version and the Git revision."""
    earlier = live.get("status", {})
    others = [finding for finding in findings if _concerns(plan, finding)]
    failures = grouped(others, fails=True, limit=50)
    lines = failures + grouped((finding for finding in others if finding.is_tolerated_failure), False, 50)
    lines += [f"Not ready: {join_names(unready)}."] if unready else []
    lines += [plan.awaited_policy] if plan.awaited_policy else []
    on_it = members(plan)
    has_nodes = bool(on_it or (plan.network and plan.network.data_plane.has_inline_config and plan.nads.wanted))
    is_ready = plan.state is NetworkState.ACTIVE and has_nodes and not unready and not _own_failures(plan, findings)
    is_ready = is_ready and not plan.awaited_policy
    reason = (UNTIL_REBOOT if plan.caveat else "Ready") if is_ready else _reason(plan, bool(failures))
    message = "\n".join(lines or ([] if has_nodes else ["No node is on any rail."]))[:MAX_MESSAGE]

    status: Obj = earlier | _upstream_defaults(earlier) | _served(plan, unready, results, context) | drop_empty(marks)
    if plan.state is NetworkState.ACTIVE:
        status["nodeFaults"] = node_faults(plan, unready, others)
    if plan.network and plan.state is NetworkState.ACTIVE:
        known = earlier.get("nonPersistentNodes", ())
        status["nonPersistentNodes"] = non_persistent_nodes(plan.network, on_it, known, context)
    status = {key: value for key, value in status.items() if value or key not in _LISTS_OF_NODES}
    status |= {
        "configStatus": "Success" if is_ready else _WAITING.get(reason, "Failed"),
        "message": message,
        "observedGeneration": live["metadata"].get("generation", 1),
        "conditions": [
            condition(
                live, "Accepted", not plan.refusal, "Refused" if plan.refusal else "Accepted", plan.refusal, context.now
            ),
            condition(live, "Ready", is_ready, reason, plan.caveat if is_ready else message, context.now),
            *_outdated_verification(plan, live, context.now),
        ],
    }
    return (
        status
        if with_foreign_conditions(status, earlier) == earlier
        else status | {"lastSyncTime": timestamp(context.now)}
    )


def _outdated_verification(plan: NetworkPlan, live: Obj, now: int) -> list[Obj]:
    """Returns the condition that replaces a pass, once the network is no longer the one that passed."""
    passed = condition_in(live.get("status", {}), VERIFIED)
    if passed.get("status") != "True":
        return []
    rails = plan.before.rails if plan.before else plan.published
    gained = active_places(plan) - {(block.node, rail.index) for rail in rails for block in rail.active()}
    if passed.get("observedGeneration") != live["metadata"].get("generation", 1):
        change = "The network has been edited"
    elif gained:
        change = f"A rail has gained {join_names({node for node, _index in gained})}"
    else:
        return []
    return [condition(live, VERIFIED, None, "Outdated", f"{change} since the last verification.", now)]


def _reason(plan: NetworkPlan, has_failures: bool) -> str:
    if plan.refusal:
        return "Refused"
    if has_failures:
        return "Failed"
    if faulty_nodes(plan) or plan.without_rails:
        return "Degraded"
    return "WaitingForKyverno" if plan.awaited_policy else "WaitingForNodes"


def _upstream_defaults(earlier: Obj) -> Obj:
    """Upstream's schema requires these, also of a network that has never been served."""
    nothing = {"existDaemon": 0, "infoAvailable": 0, "cidrProcessed": 0}
    return {} if earlier else {"computeResults": [], "discovery": nothing, "routeStatus": "Unknown"}


def _served(plan: NetworkPlan, unready: set[str], results: NodeResults, context: PlanContext) -> Obj:
    if not (plan.network and plan.ledger and plan.state is NetworkState.ACTIVE):
        return {}
    counts: list[Obj] = [
        {"netAddress": rail.net_address or rail.name, "numOfHosts": len(rail.active_nodes())} for rail in plan.published
    ]
    hosts = [host for host in context.hosts.values() if host.exists and host.nics]
    has_failed = any(name == plan.name for name, _node in results.failed)
    on_it, counted = members(plan), counted_nodes(plan)
    routes = "Failed" if has_failed else "WaitForRoutes" if unready & on_it else "Success"
    return {
        "computeResults": counts,
        "discovery": {
            "existDaemon": len(hosts),
            "infoAvailable": len(
                {host.name for host in hosts if any("leftOut" not in nic for nic in host.nics)} | on_it
            ),
            "cidrProcessed": max((count["numOfHosts"] for count in counts), default=0),
        },
        "routeStatus": routes if plan.network.is_routed else "N/A",
        "dataPlane": plan.network.data_plane.value,
        "rails": len(plan.published),
        "readyNodes": f"{len(counted - unready)}/{len(counted)}",
        "unreadyNodes": sorted(unready),
        "nodesWithoutRails": sorted(plan.without_rails),
        "avoidedNodes": plan.avoided,
        "unverifiedNodes": sorted(results.unverified.get(plan.name, ())),
        "daemonNodes": sorted(plan.with_daemon),
        "podAnnotation": pod_annotation(plan.network, plan.published),
        "ledgerSerial": plan.ledger.serial,
    }


def _concerns(plan: NetworkPlan, finding: Finding) -> bool:
    """Its own findings, and those that belong to no one network."""
    about = finding.scope or finding.subject
    return about == str(plan.ref) or not about.startswith(NETWORK.name)


def _own_failures(plan: NetworkPlan, findings: list[Finding]) -> bool:
    return any(finding.fails and finding.subject == str(plan.ref) for finding in findings)


def _concerns_every_node(plan: NetworkPlan, before: Ledger, ledger: Ledger) -> bool:
    if plan.network is None or _for_nodes(before.accepted) != _for_nodes(ledger.accepted):
        return True
    earlier = [rail for rail in before.rails if any(rail.index == kept.index for kept in plan.published)]
    return peer_table(plan.network, earlier) != peer_table(plan.network, plan.published)


def _for_nodes(accepted: str) -> Obj:
    spec = parse_object(accepted)
    others = (
        "namespaces",
        "namespaceSelector",
        "nodeSelector",
        "pinnedBlocks",
        "admission",
        "capacity",
        "rdmaDevicePlugin",
    )
    return {key: value for key, value in spec.items() if key not in others}


def _is_labelled(plan: NetworkPlan, host: Host) -> bool:
    """A Node that has registered anew has no labels of ours, and may be another machine."""
    rails = (rail for rail in plan.published if host.name in rail.blocks and rail.blocks[host.name].is_active)
    return not plan.data_plane.has_cni_files or all(
        host.labels.get(READY_PREFIX + attachment_name(plan.name, rail)) == READY for rail in rails
    )


def _holds_its_share(before: Ledger, ledger: Ledger, node: str) -> bool:
    old, new = (
        {rail.index: block for rail, block in one.blocks_of(node) if block.is_active} for one in (before, ledger)
    )
    return old == new and not any(block.pending for block in new.values())
