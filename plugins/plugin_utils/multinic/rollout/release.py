"""After the nodes: free the blocks whose clean-up is confirmed, and prune what nothing needs any more."""

from __future__ import annotations

from dataclasses import dataclass, field

from ....module_utils.contract import NodeFacts, Reply
from ...engine.findings import Finding, failure, join_names, warning
from ...engine.kube import changes
from ...engine.kube.changes import Change
from ...engine.kube.objects import Obj, Ref
from ...engine.role import Outcome
from ..daemon.routes import needs_flush
from ..model.addresses import Range, RangeSet, address_of, is_address
from ..model.context import PlanContext, node_subject
from ..model.kinds import HOST_INTERFACE, LEDGER, NETWORK, POOL, ROLE, is_unmanaged
from ..model.ledger import Ledger, active_nodes, pool_name
from ..model.network_plan import NetworkPlan, NetworkState
from ..plan.planner import MultinicPlan, record_ledger
from .orders import Orders


@dataclass
class NodeResults:
    # (network, node) where the node is known to hold just what the ledger says.
    confirmed: set[tuple[str, str]] = field(default_factory=set)
    failed: set[tuple[str, str]] = field(default_factory=set)
    # As each node had them after its files were changed, when no new one can appear.
    leases: dict[str, Obj] = field(default_factory=dict)
    # For each network, the nodes that have failed the gate of a rollout.
    unverified: dict[str, set[str]] = field(default_factory=dict)
    changed: set[str] = field(default_factory=set)
    # The NICs of those that set any up, as they were afterwards.
    nics: dict[str, NodeFacts] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)


def read_results(orders: Orders, replies: dict[str, Reply | None]) -> NodeResults:
    """A node with orders and no reply was in a batch that never started."""
    results = NodeResults(confirmed=set(orders.current))
    for node, sent in orders.by_node.items():
        reply, subject = replies.get(node), node_subject(node)
        if reply is None:
            if any((order["name"], node) not in orders.current for order in sent):
                message = "Not configured: the rollout stopped before its batch."
                would = "It would not be configured: the rollout would stop before its batch."
                results.findings.append(failure(subject, message, would=would))
            continue
        if "leases" in reply:
            results.leases[node] = reply["leases"]
        if "nics" in reply:
            results.nics[node] = reply["nics"]
        if reply.get("changed"):
            results.changed.add(node)
        for name in (order["name"] for order in sent):
            error = reply["errors"].get(name) if "errors" in reply else reply.get("msg", "no reply")
            if not error:
                results.confirmed.add((name, node))
            elif (name, node) in orders.current:
                # It was only to be told who has blocks.
                would = f"Its record would not be updated: {error}"
                results.findings.append(
                    warning(subject, f"Its record is not updated: {error}", str(Ref(NETWORK, name)), would)
                )
            else:
                results.failed.add((name, node))
                would = f"It would not be configured: {error}"
                results.findings.append(failure(subject, f"Not configured: {error}", str(Ref(NETWORK, name)), would))
    return results


def release_confirmed_blocks(
    plan: MultinicPlan, outcome: Outcome, results: NodeResults
) -> tuple[list[list[Change]], list[Finding]]:
    ledgers: list[Change] = []
    findings: list[Finding] = []
    deleted = outcome.deleted()
    for network in plan.networks:
        subject, ledger = str(network.ref), network.ledger
        if (
            ledger
            and network.state in (NetworkState.ACTIVE, NetworkState.TERMINATING)
            and subject not in outcome.blocked
        ):
            live = outcome.written.get(network.ledger_ref) or plan.live[network.ledger_ref]
            recorded = ledger.copy()
            _release_confirmed(network, ledger, plan.context, results, deleted)
            has_failed = any(subject in (failed.change.subject, failed.change.scope) for failed in outcome.failed)
            if network.state is NetworkState.TERMINATING and not ledger.nodes() and not has_failed:
                ledgers += changes.delete(ROLE.name, LEDGER, live, subject)
            else:
                ledgers += record_ledger(network, live, plan.context) if ledger != recorded else []
                findings += _reservations(network, ledger, plan.context)
    return [ledgers, _forgotten_hosts(plan, outcome)], findings


def _release_confirmed(
    network: NetworkPlan, ledger: Ledger, context: PlanContext, results: NodeResults, deleted: set[Ref]
) -> None:
    removed, pools = (
        network.state is NetworkState.TERMINATING,
        {ref: pool for ref, pool in network.pools.items() if ref not in deleted},
    )

    def is_clean(node: str, prefixes: tuple[Range, ...]) -> bool:
        host, is_confirmed = context.hosts.get(node), (network.name, node) in results.confirmed
        has_pool = bool(prefixes) and Ref(POOL, pool_name(ledger.name, prefixes[0].cidr)) in pools
        if ledger.data_plane.has_daemon:
            # Without its pool, a node cannot issue an address. Its routes matter only once the subnet is given up.
            is_due = (
                (is_confirmed or not ledger.has_routes)
                if removed
                else bool(host and (host.exists or host.decommissioned))
            )
            is_confirmed = is_due and not has_pool
            held = [
                entry["address"]
                for pool in pools.values()
                if pool["spec"]["hostName"] == node
                for entry in pool["spec"]["allocations"]
            ]
        else:
            # On a node that has not moved off the daemon, the pool still issues addresses.
            is_confirmed = is_confirmed and not has_pool
            held = results.leases.get(node, {}).get(network.name, [])
        if not is_confirmed or (removed and not context.usage.of(network.name, node)):
            return is_confirmed
        excluded = network.network.excluded if network.network else RangeSet()
        kept = [
            gap
            for _rail, block in ledger.blocks_of(node)
            if block.is_active
            for prefix in block.prefixes
            for gap in excluded.gaps(prefix)
        ]
        addresses = [*held, *(found for use in context.usage.of(network.name, node) for found in use.sure_addresses)]
        lingering = [
            found
            for found in map(address_of, filter(is_address, addresses))
            if not any(gap.covers(found) for gap in kept)
        ]
        return not any(prefix.covers(found) for found in lingering for prefix in prefixes)

    spared = set()
    for rail in network.published:
        for node, block in rail.blocks.items():
            if not block.is_active and context.may_return(node) and (block.cleaned or is_clean(node, block.prefixes)):
                rail.blocks[node] = block._replace(cleaned=True)
                spared.add((node, block.prefixes))
    ledger.release(lambda node, prefixes: (node, prefixes) not in spared and is_clean(node, prefixes), context.now)
    if ledger.stale_routes and _routes_are_exact(network, ledger, context, results):
        ledger.stale_routes = []
    if not removed:
        ledger.rails = [rail for rail in ledger.rails if rail.blocks or any(rail is kept for kept in network.published)]


def _routes_are_exact(network: NetworkPlan, ledger: Ledger, context: PlanContext, results: NodeResults) -> bool:
    nodes = active_nodes(ledger.rails)
    was_flushed = network.name in context.variables.allow_route_flush and needs_flush(ledger)
    return all(
        (network.name, node) in results.confirmed and (was_flushed or context.hosts[node].is_configurable)
        for node in nodes
    )


def _reservations(network: NetworkPlan, ledger: Ledger, context: PlanContext) -> list[Finding]:
    subject = str(network.ref)
    if network.state is NetworkState.TERMINATING:
        message = f"Its subnet stays reserved until these nodes are cleaned: {join_names(ledger.nodes())}."
        return [warning(subject, f"{message} To skip that, set multinic_release_networks={network.name}.")]
    retired = {
        node for rail in ledger.rails for node, block in rail.blocks.items() if not (block.is_active or block.cleaned)
    }
    retired |= ledger.nodes_with_reservations()
    asked = {*context.variables.decommission_nodes, *context.variables.replace_nodes}
    leaving = (
        "It keeps reserved blocks, because its clean-up is not confirmed or pods there still hold leases. "
        "They are freed once a run reaches the machine and those pods have ended. "
        "If it is gone for good, name it in multinic_release_nodes."
    )
    staying = (
        "Its earlier blocks stay reserved until a run reaches it and finds no lease in them. "
        "Restart the pods there that have addresses from before the change."
    )
    messages = {node: staying if context.may_return(node) and node not in asked else leaving for node in retired}
    return [Finding(node_subject(node), text, fails=node in asked, scope=subject) for node, text in messages.items()]


def _forgotten_hosts(plan: MultinicPlan, outcome: Outcome) -> list[Change]:
    """A deleted Node's HostInterface stays as long as a ledger may name the node."""
    if any(network.is_unaccounted for network in plan.networks):
        return []
    ledgers = [network.before if str(network.ref) in outcome.blocked else network.ledger for network in plan.networks]
    needed = {node for ledger in ledgers if ledger for node in ledger.nodes()}
    pruned = []
    for name in plan.context.hosts.keys() - needed:
        ref = Ref(HOST_INTERFACE, name)
        live = outcome.written.get(ref) or plan.live.get(ref)
        if live and plan.context.is_gone(name) and not is_unmanaged(live):
            pruned += changes.delete(ROLE.name, HOST_INTERFACE, live, node_subject(name))
    return pruned
