"""After the nodes: free the blocks whose clean-up is confirmed, and prune what nothing needs any more."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..engine import changes
from ..engine.changes import Change
from ..engine.findings import Finding, failure, some, warning
from ..engine.objects import Obj, Ref
from ..engine.role import Outcome
from .addresses import Range, address_of
from .kinds import HOST_INTERFACE, LEDGER, NETWORK, ROLE, is_unmanaged
from .ledger import Ledger
from .network_plan import Fate, NetworkPlan
from .orders import Orders
from .planner import MultinicPlan, record_ledger
from .world import World, node_subject


@dataclass
class NodeResults:
    # (network, node) where the node is known to hold just what the ledger says.
    confirmed: set[tuple[str, str]] = field(default_factory=set)
    failed: set[tuple[str, str]] = field(default_factory=set)
    changed: set[str] = field(default_factory=set)
    findings: list[Finding] = field(default_factory=list)


def read_results(orders: Orders, replies: dict[str, Obj | None]) -> NodeResults:
    """A node with orders and no reply was in a batch that never started."""
    results = NodeResults(confirmed=set(orders.current))
    for node, sent in orders.by_node.items():
        reply, subject = replies.get(node), node_subject(node)
        if reply is None:
            results.findings.append(failure(subject, "Not configured: the rollout stopped before its batch."))
            continue
        if reply.get("changed"):
            results.changed.add(node)
        for name in (order["name"] for order in sent):
            error = reply["errors"].get(name) if "errors" in reply else reply.get("msg", "no reply")
            (results.failed if error else results.confirmed).add((name, node))
            if error:
                results.findings.append(failure(subject, f"Not configured: {error}", str(Ref(NETWORK, name))))
    return results


def settle(plan: MultinicPlan, outcome: Outcome, results: NodeResults) -> tuple[list[list[Change]], list[Finding]]:
    ledgers: list[Change] = []
    findings: list[Finding] = []
    for network in plan.networks:
        subject, ledger = str(network.ref), network.ledger
        if ledger and network.fate in (Fate.SERVED, Fate.REMOVED) and subject not in outcome.blocked:
            live = outcome.written.get(network.ledger_ref) or plan.live[network.ledger_ref]
            _release_confirmed(network, ledger, plan.world, results)
            has_failed = any(change.subject == subject for change, _reason in outcome.failed)
            if network.fate is Fate.REMOVED and not ledger.nodes() and not has_failed:
                ledgers += changes.delete(ROLE.name, LEDGER, live, subject)
            else:
                ledgers += record_ledger(network, live)
                findings += _reservations(network, ledger, plan.world)
    return [ledgers, _forgotten_hosts(plan, outcome)], findings


def _release_confirmed(network: NetworkPlan, ledger: Ledger, world: World, results: NodeResults) -> None:
    removed = network.fate is Fate.REMOVED

    def is_free(node: str, prefixes: tuple[Range, ...], _since: int) -> bool:
        if (network.name, node) not in results.confirmed:
            return False
        kept = [prefix for _rail, block in ledger.blocks_of(node) if block.is_active for prefix in block.prefixes]
        leases = map(address_of, world.hosts[node].facts["leases"].get(network.name, ()))
        lingering = (lease for lease in leases if not any(prefix.covers(lease) for prefix in kept))
        return removed or not any(prefix.covers(lease) for lease in lingering for prefix in prefixes)

    ledger.release(is_free, {} if removed else world.policy.replace_nodes, world.now)
    if not removed:
        ledger.rails = [rail for rail in ledger.rails if rail.blocks or any(rail is kept for kept in network.published)]


def _reservations(network: NetworkPlan, ledger: Ledger, world: World) -> list[Finding]:
    subject = str(network.ref)
    if network.fate is Fate.REMOVED:
        message = f"Its subnet stays reserved until these nodes are cleaned: {some(ledger.nodes())}."
        return [warning(subject, f"{message} To skip that, set multinic_release_networks={network.name}.")]
    retired = {node for rail in ledger.rails for node, block in rail.blocks.items() if not block.is_active}
    retired |= {old.node for old in ledger.former}
    asked = {*world.policy.decommission_nodes, *world.policy.replace_nodes}
    message = (
        "It keeps reserved blocks, because its clean-up is not confirmed or pods there still hold leases. "
        "Run multinic.gitops.decommission, or name it in multinic_release_nodes."
    )
    return [Finding(node_subject(node), message, fails=node in asked, scope=subject) for node in retired]


def _forgotten_hosts(plan: MultinicPlan, outcome: Outcome) -> list[Change]:
    """A deleted Node's HostInterface stays as long as a ledger may name the node."""
    if any(
        network.fate is Fate.HELD and network.refusal and (network.before or network.claims)
        for network in plan.networks
    ):
        return []
    ledgers = [network.before if str(network.ref) in outcome.blocked else network.ledger for network in plan.networks]
    needed = {node for ledger in ledgers if ledger for node in ledger.nodes()}
    pruned = []
    for name in plan.world.hosts.keys() - needed:
        ref = Ref(HOST_INTERFACE, name)
        live = outcome.written.get(ref) or plan.live.get(ref)
        if live and plan.world.is_gone(name) and not is_unmanaged(live):
            pruned += changes.delete(ROLE.name, HOST_INTERFACE, live, node_subject(name))
    return pruned
