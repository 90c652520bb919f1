"""What keeps a pod from being attached to a rail on a node."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from ....module_utils.common import plural
from ....module_utils.contract import DEFAULT_CONF_DIR
from ...engine.findings import join_names
from ...engine.kube.objects import PAUSED, is_paused, labels_of
from ..model.addresses import address_of, is_address
from ..model.kinds import DAEMON, READY, READY_PREFIX
from ..model.ledger import Block, Rail
from .annotation import Request
from .causes import Cause, Need
from .cluster import Cluster, NetworkRecord


def obstacle(cluster: Cluster, node: str, need: Need, pod: str = "") -> Cause | None:
    """Returns the cause without the node's name. The addresses that `pod` holds are no obstacle to it."""
    network, rail = need.network, need.rail
    block = rail.blocks.get(node)
    block = block if block and block.is_active else None
    cause = (
        _unseen(cluster, network, node)
        or (block and _full(cluster, network, rail, block, pod))
        or _recorded(cluster, network, rail, node)
        or _off_the_rail(cluster, network, block, node)
        or _unconfigured(cluster, network, rail, block, node)
    )
    if cause and is_paused(cluster.nodes[node]):
        return cause._replace(fix=f"It is paused, so first remove its annotation {PAUSED}. {cause.fix}")
    return cause


def described(found: Iterable[tuple[str, str, Cause]]) -> list[Cause]:
    """Returns one cause for all the nodes and NADs that share it. Each item is a node, a NAD's name and a cause."""
    nodes, nads = defaultdict(set), defaultdict(set)
    for node, nad, cause in found:
        nodes[cause].add(node)
        nads[cause].add(nad)
    return [
        cause._replace(text=f"Node {join_names(names, 5)}, for {join_names(nads[cause], 8)}: {cause.text}")
        for cause, names in nodes.items()
    ]


def on_node(cluster: Cluster, node: str, needs: list[Need], pod: str = "") -> list[tuple[str, str, Cause]]:
    found = ((need, obstacle(cluster, node, need, pod)) for need in needs)
    return [(node, need.network.nad_of(need.rail), cause) for need, cause in found if cause]


def wrong_addresses(cluster: Cluster, node: str, requests: list[Request], pod: str) -> Iterator[Cause]:
    """Yields a cause for each address in the annotation's `ips` that host-local cannot give out on the node."""
    for request in (request for request in requests if request.addresses):
        network, index = cluster.resolve(request.namespace, request.name)
        rail = next((rail for rail in network.rails if rail.index == index), None) if network else None
        if not (network and rail and node in rail.blocks and rail.blocks[node].prefixes):
            continue
        prefixes = rail.blocks[node].prefixes
        usable = [gap for prefix in prefixes for gap in network.usable(rail, prefix)]
        holders = {held: by for prefix in prefixes for held, by in cluster.holders(network, node, prefix).items()}
        fix = f"Ask for a free address of {join_names(prefix.cidr for prefix in prefixes)}, or take `ips` out."
        for text in request.addresses:
            if not (is_address(text) and any(gap.covers(address_of(text)) for gap in usable)):
                yield Cause(f"The pod asks for {text}, which Node {node} does not give out on {request.name}.", fix)
            elif holders.get(address_of(text), pod) != pod:
                yield Cause(f"The pod asks for {text}, which pod {holders[address_of(text)]} has.", fix)


def _unseen(cluster: Cluster, network: NetworkRecord, node: str) -> Cause | None:
    """The thick plugin's settings are in the cluster, so they may be newer than the last run."""
    ours = cluster.hosts.get(node, {}).get("confDir") or DEFAULT_CONF_DIR
    obstacles = [daemon.obstacle(ours) if daemon.is_read else "" for daemon in cluster.multus.get(node, ())]
    is_unseen = network.data_plane.has_cni_files and obstacles and all(obstacles)
    return Cause(obstacles[0], f"Then {cluster.run}.") if is_unseen else None


def _full(cluster: Cluster, network: NetworkRecord, rail: Rail, block: Block, pod: str) -> Cause | None:
    for prefix in block.prefixes:
        usable, holders = network.usable(rail, prefix), cluster.holders(network, block.node, prefix)
        others = [by for held, by in holders.items() if by != pod and any(gap.covers(held) for gap in usable)]
        if not usable or len(others) < sum(gap.size for gap in usable):
            continue
        text = f"Its block is full: all {len(others)} addresses are in use."
        if ended := set(others) - cluster.pods.keys():
            kept = plural(len(ended), "pod has ended and kept its address", "pods have ended and kept theirs")
            fix = f"{kept}: {cluster.run} with multinic_repair_allocations=true."
        elif block.node in network.status.get("avoidedNodes", ()):
            fix = f"Stop one of the network's pods there, and {cluster.run}. Or use another node."
        else:
            fix = "Stop one of the network's pods there, or use another node."
        return Cause(text, fix)
    return None


def _recorded(cluster: Cluster, network: NetworkRecord, rail: Rail, node: str) -> Cause | None:
    faults = [one["message"] for one in network.faults.get(node, ()) if rail.index in one.get("rails", [rail.index])]
    return Cause(f"The last run found: {' '.join(faults)}", f"Once that is mended, {cluster.run}.") if faults else None


def _off_the_rail(cluster: Cluster, network: NetworkRecord, block: Block | None, node: str) -> Cause | None:
    if block:
        return None
    selector = (network.resource.get("spec") or network.spec).get("nodeSelector", {})
    if not selector.items() <= labels_of(cluster.nodes[node]).items():
        labels = join_names(f"{key}={value}" for key, value in selector.items())
        text = f"spec.nodeSelector of {network.name} leaves it out."
        return Cause(text, f"Use another node, or label it {labels} and {cluster.run}.")
    if cluster.hosts.get(node, {}).get("decommissioned"):
        return Cause("It is decommissioned.", "Use another node.")
    if node not in cluster.hosts:
        # An inline NAD is the same on every node.
        fix = f"See that it is in the inventory group multinic_nodes, and {cluster.run}."
        return (
            None if network.data_plane.has_inline_config else Cause("No run has reached it, so it has no block.", fix)
        )
    # Upstream's daemon gives a pod the rails that its node has.
    if network.data_plane.has_daemon and any(
        node in rail.blocks and rail.blocks[node].is_active for rail in network.rails
    ):
        return None
    return Cause(
        "No run has put a NIC of it on the rail.",
        f"If it has such a NIC, make spec.rails select it, and {cluster.run}. If not, use another node.",
    )


def _unconfigured(cluster: Cluster, network: NetworkRecord, rail: Rail, block: Block | None, node: str) -> Cause | None:
    if network.data_plane.has_daemon and node not in cluster.daemon_nodes:
        return Cause(f"No pod of the daemon {DAEMON} runs there.", f"Look at the DaemonSet {DAEMON} and its pods.")
    is_avoided = rail.index in network.status.get("avoidedNodes", {}).get(node, ())
    needs_files = block and network.data_plane.has_cni_files
    fix = f"See that the node can be reached, and {cluster.run}."
    if is_avoided or (needs_files and block and block.pending):
        return Cause("No run has finished configuring it.", fix)
    # A block is recorded before its node is visited. Only the label says that the node has answered.
    if needs_files and labels_of(cluster.nodes[node]).get(READY_PREFIX + network.nad_of(rail)) != READY:
        return Cause("It has a block but no ready label, so it may lack its CNI files.", fix)
    return None
