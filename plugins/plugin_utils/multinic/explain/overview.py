"""The answers for a node and for a network: rails, blocks, addresses in use, and what is wrong."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ....module_utils.common import plural
from ...engine.findings import join_names
from ...engine.kube.conditions import condition_in
from ...engine.kube.objects import is_paused, labels_of, pause_notice
from ...engine.report.summary import table
from ..model.addresses import Range
from ..model.kinds import NETWORKS_ANNOTATION
from ..model.ledger import Block, FormerBlock, Rail
from .causes import Need
from .cluster import Cluster, NetworkRecord
from .diagnosis import networks_of, stuck_pods
from .nodes import described, on_node

MAX_LISTED = 10
_ALL_WELL = "Nothing is known to be wrong. Of the nodes themselves, that is as of the last run that reached them."


def explain_node(cluster: Cluster, name: str) -> list[str]:
    node, rows = cluster.nodes.get(name), []
    problems: list[str] = []
    for network in cluster.networks.values():
        for rail, block in network.ledger.blocks_of(name) if network.ledger else ():
            use = _use(cluster, network, rail, [block]) if block.is_active else "reserved"
            own = (block.port.setup and block.port.setup.address) or block.port.address
            rows.append([network.name, network.label_of(rail), block.port.master, own, _cidrs(block), use])
        for old in (old for old in (network.ledger.former if network.ledger else ()) if old.node == name):
            use = f"{len(_left_in(cluster, network, old))}, former block"
            rows.append([network.name, str(old.rail_index), "", "", old.prefix.cidr, use])
        problems += [*filter(None, [network.damage]), *_leaks(network, [name])]
        if node and network.resource and network.parsed and network.parsed.selects(labels_of(node)):
            problems += _on_nodes(cluster, network, [name])
    if node is None:
        head = f"Node {name} is not in the cluster."
        release = f"If it will not return, {cluster.run} with multinic_release_nodes={name}."
        problems += [f"Its blocks stay reserved. {release}"] if rows else []
    else:
        head = f"Node {name} is on {join_names({row[0] for row in rows}) or 'no network'}."
        problems += ["Its kubelet is NotReady."] if node["isDown"] else []
        problems += [pause_notice(node)] if is_paused(node) else []
        problems += ["It has a start-up taint, until a run finds it ready."] if node["startupTaints"] else []
    pods = [found for found, pod in cluster.pods.items() if pod["nodeName"] == name]
    header = ("NETWORK", "RAIL", "NIC", "ADDRESS", "BLOCK", "IN USE")
    return [head, *(table(header, rows) if rows else ()), *_verdict(cluster, problems, pods)]


def explain_network(cluster: Cluster, network: NetworkRecord) -> list[str]:
    status, lines = network.status, [_heading(network)]
    if status.get("podAnnotation"):
        lines.append(f"Put on a pod: {NETWORKS_ANNOTATION}: {status['podAnnotation']}")
    if network.rails:
        header = ("RAIL", "RANGE", "NODES", "BLOCKS", "IN USE", "FULLEST NODE")
        lines += table(header, [_rail_row(cluster, network, rail) for rail in network.rails])
    if former := network.ledger.former if network.ledger else []:
        held = sum(len(_left_in(cluster, network, old)) for old in former)
        nodes = join_names({old.node for old in former}, 5)
        blocks = plural(len(former), f"former block of {nodes} is", f"former blocks of {nodes} are")
        lines.append(f"{blocks} reserved, with {plural(held, 'more address', 'more addresses')} in use.")
    named = {*status.get("unreadyNodes", ()), *(block.node for rail in network.rails for block in rail.active())}
    problems = [*_of_the_network(cluster, network), *_on_nodes(cluster, network, sorted(named & cluster.nodes.keys()))]
    ready = condition_in(status, "Ready")
    # Failures that concern no one node are only in the message.
    if ready.get("status") == "False" and (ready["reason"] == "Failed" or not problems):
        problems += [f"The last run said: {line}" for line in ready["message"].splitlines()]
    problems += _leaks(network, network.leaked)
    waiting = ((name, pod) for name, pod in cluster.pods.items() if pod["awaitsSandbox"])
    pods = [name for name, pod in waiting if network.name in networks_of(cluster, pod)]
    return lines + _verdict(cluster, problems, pods)


def _heading(network: NetworkRecord) -> str:
    spec, ready = network.spec, condition_in(network.status, "Ready")
    facts = [
        network.data_plane and f"data plane {network.data_plane}",
        spec.get("plugin", {}).get("type"),
        *(spec.get(key) for key in ("subnet", "ipv6Subnet")),
        spec.get("namespaces") and f"namespaces {join_names(spec['namespaces'], 5)}",
        spec.get("namespaceSelector") and "namespaces that spec.namespaceSelector selects",
    ]
    heading = f"Network {network.name}: {', '.join(filter(None, facts))}."
    if not ready:
        return heading
    state = "Ready" if ready["status"] == "True" else f"not Ready ({ready['reason']})"
    return f"{heading} The last run left it {state}, with {network.status.get('readyNodes', 'no')} nodes ready."


def _rail_row(cluster: Cluster, network: NetworkRecord, rail: Rail) -> list[object]:
    active = rail.active()
    if not rail.ranges:
        held = sum(bool(use.addresses) for use in cluster.usage.of(network.name, rail=rail.index))
        return [network.label_of(rail), "another IPAM's", len(active), "", held, ""]
    room = 1 << (network.ledger.config.get("hostBlock", 0) if network.ledger else 0)
    fullest = max(active, key=lambda block: cluster.in_use(network, block), default=None)
    is_used = fullest and cluster.in_use(network, fullest)
    return [
        network.label_of(rail),
        " ".join(whole.cidr for whole in rail.ranges),
        len(active),
        f"{len(rail.blocks)} of {room}",
        _use(cluster, network, rail, active),
        f"{fullest.node}: {_use(cluster, network, rail, [fullest])}" if fullest and is_used else "",
    ]


def _use(cluster: Cluster, network: NetworkRecord, rail: Rail, blocks: list[Block]) -> str:
    if not rail.ranges:
        uses = (use for block in blocks for use in cluster.usage.of(network.name, block.node, rail.index))
        return str(sum(bool(use.addresses) for use in uses))
    held = sum(cluster.in_use(network, block) for block in blocks)
    return f"{held} of {sum(network.size(rail, block) for block in blocks)}"


def _left_in(cluster: Cluster, network: NetworkRecord, old: FormerBlock) -> set[Range]:
    """Returns the addresses in use in a former block, less those in the part that its node has kept."""
    kept = [prefix for rail in network.rails if old.node in rail.blocks for prefix in rail.blocks[old.node].prefixes]
    return {
        held for held in cluster.holders(network, old.node, old.prefix) if not any(one.covers(held) for one in kept)
    }


def _cidrs(block: Block) -> str:
    return " ".join(prefix.cidr for prefix in block.prefixes)


def _of_the_network(cluster: Cluster, network: NetworkRecord) -> Iterator[str]:
    ledger = network.ledger
    if network.hold() or network.is_lost:
        yield network.hold() or network.damage
    elif not network.resource:
        yield "Its MultiNicNetwork is deleted. The ledger stays until no pod uses it and its nodes are clean."
    elif network.status.get("observedGeneration") != network.resource["metadata"].get("generation", 1):
        yield f"No run has seen its present spec. To serve it, {cluster.run}."
    if ledger and ledger.awaiting:
        yield f"Its ledger was lost, and Node {join_names(ledger.awaiting, 5)} has not been heard since."
    if gone := ledger and ledger.nodes() - cluster.nodes.keys():
        yield f"Blocks are reserved for {join_names(gone, 5)}, whose Node is gone. multinic_release_nodes frees them."


def _leaks(network: NetworkRecord, nodes: Iterable[str]) -> Iterator[str]:
    leaked = {node: addresses for node in nodes if (addresses := network.leaked.get(node))}
    if leaked:
        shown = join_names((address for found in leaked.values() for address in found), 5)
        yield (
            f"Node {join_names(leaked, 5)}, at its last visit, had leases of {network.name} that belong to no pod: "
            f"{shown}. multinic_repair_allocations=true frees them."
        )


def _on_nodes(cluster: Cluster, network: NetworkRecord, nodes: list[str]) -> list[str]:
    usual = {rail.index for rail in network.usual}
    found = []
    for node in nodes:
        needs = [Need(network, rail) for rail in network.rails if rail.index in usual or node in rail.blocks]
        found += on_node(cluster, node, needs)
    return [f"{cause.text} {cause.fix}" for cause in described(found)]


def _verdict(cluster: Cluster, problems: list[str], pods: Iterable[str]) -> list[str]:
    stuck = sorted(finding.message for finding in stuck_pods(cluster, pods, limit=MAX_LISTED))
    lines = []
    for label, found in (("Wrong", problems), ("Stuck", stuck)):
        lines += [f"{label}: {text}" for text in found[:MAX_LISTED]]
        if found[MAX_LISTED:]:
            lines.append(f"And {len(found) - MAX_LISTED} more. Ask about one node or pod to see its own.")
    return lines or [_ALL_WELL]
