"""The answer for an address: where it lies, and who has it or why nobody does."""

from __future__ import annotations

from collections.abc import Iterator

from ...engine.findings import join_names
from ...engine.kube.conditions import timestamp
from ...engine.kube.objects import Obj
from ..model.addresses import Range, address_of, is_address, network_of
from ..model.context import nic_addresses
from ..model.host_interfaces import stored_nics
from ..model.ledger import Block, Ledger, Rail
from .cluster import Cluster, NetworkRecord
from .pods import interfaces_of

_FREE = "It is free: no pod has it."
_NO_LEASE_SEEN = (
    "It is free as far as the cluster shows: no pod has it, and no run has recorded a lease for it. "
    "Only the node knows of a lease that is newer than its last visit."
)
_OTHER_IPAM = "No pod has it. Only that IPAM knows whether it is free."
_LEAKED = (
    "It is not free: the last run that reached the node found a lease for it that belongs to no pod. "
    "multinic_repair_allocations=true frees it."
)
_EDGE = "It is reserved: no new pod gets a block's first or last address."
_UNASSIGNED = "No run has given it to a NIC."
_GONE = "the Node is gone, and may return. If it will not, name it in multinic_release_nodes."
_TWICE = "Wrong: it is in use twice. Restart the pod that is newer, or that shares it with a node."
_TWICE_ELSEWHERE = "That is a conflict only if their networks are connected."
# These say nothing of an address that something has.
_VACANT = (_FREE, _NO_LEASE_SEEN, _OTHER_IPAM, _LEAKED, _EDGE, _UNASSIGNED)


def explain_address(cluster: Cluster, text: str) -> list[str]:
    address = address_of(text)
    pods = _pods_with(cluster, address)
    lenders = _lenders(cluster, address) & {cluster.pods[name]["nodeName"] for name in pods}
    nodes = list(_nodes_with(cluster, address, lenders))
    holders, lines = [*pods.values(), *nodes], []
    for network in cluster.networks.values():
        for place, state in _places(cluster, network, address):
            lines += [
                f"{text} is in network {network.name}{place}.",
                *([] if holders and state in _VACANT else [state]),
            ]
    damage = [network.damage for network in cluster.networks.values() if network.damage]
    if len(pods) > 1 or (pods and nodes):
        # Other people's networks can be apart, as a bridge on each node is.
        holders.append(_TWICE if lines else _TWICE_ELSEWHERE)
    if not lines:
        lines = [f"{text} is in no network{' whose ledger can be read' if damage else ''}.", *damage]
    return lines + holders


def _is(text: str, address: Range) -> bool:
    return is_address(text) and address_of(text) == address


def _pods_with(cluster: Cluster, address: Range) -> dict[str, str]:
    found = {}
    for name, pod in cluster.pods.items():
        if not pod["hostNetwork"] and any(_is(text, address) for text in pod["podIPs"]):
            found[name] = f"Pod {name} on {pod['nodeName']} has it as its podIP."
        for entry in interfaces_of(pod):
            if any(_is(text, address) for text in entry["ips"]) and _is_believed(cluster, name, entry):
                found[name] = f"Pod {name} on {pod['nodeName']} has it on {entry.get('interface') or 'an interface'}."
    return found


def _is_believed(cluster: Cluster, pod: str, entry: Obj) -> bool:
    """Whether runs count this entry of a pod's network status. They judge only those of our networks."""
    namespace, _slash, name = str(entry.get("name")).rpartition("/")
    network, _index = cluster.resolve(namespace, name) if namespace else (None, None)
    return network is None or any(use.addresses for use in cluster.usage.of_pod(network.name, pod))


def _lenders(cluster: Cluster, address: Range) -> set[str]:
    """Returns the nodes on which the address goes into a pod with its NIC."""
    blocks = (block for network in cluster.networks.values() for rail in network.rails for block in rail.active())
    return {block.node for block in blocks if any(_is(text, address) for text in block.port.lent_addresses)}


def _nodes_with(cluster: Cluster, address: Range, lenders: set[str]) -> Iterator[str]:
    owners = {
        name: f"It is an address of Node {name}."
        for name, node in cluster.nodes.items()
        if any(_is(text, address) for text in node["addresses"])
    }
    routed = set()
    for name, host in cluster.hosts.items():
        # A NIC that is missing may be on loan to a pod, with its address.
        for nic in (nic for nic in stored_nics(host) if not nic.get("missing")):
            if name not in lenders and any(_is(text, address) for text in nic_addresses(nic)):
                owners[name] = f"Node {name} has it on its NIC {nic['interfaceName']}."
            routed |= {name} if any(_is(text, address) for text in nic.get("gateways", ())) else set()
    yield from list(owners.values())[:5]
    yield from [f"It is a router of Node {join_names(routed, 5)}."] if routed else ()


def _places(cluster: Cluster, network: NetworkRecord, address: Range) -> Iterator[tuple[str, str]]:
    """Yields where in the network the address lies, and what that means for it."""
    ledger = network.ledger
    if ledger is None:
        subnets = filter(is_address, (network.spec.get(key, "") for key in ("subnet", "ipv6Subnet")))
        if any(network_of(subnet).covers(address) for subnet in subnets):
            yield "", network.hold() or network.damage or "No run has served that network yet."
        return
    yield from (
        list(_on_a_nic(cluster, network, address))
        or list(_in_blocks(cluster, network, ledger, address))
        or list(_in_former_blocks(cluster, network, ledger, address))
        or list(_in_host_subnet(network, address))
        or _outside_blocks(network, ledger, address)
    )


def _in_blocks(cluster: Cluster, network: NetworkRecord, ledger: Ledger, address: Range) -> Iterator[tuple[str, str]]:
    for rail in ledger.rails:
        for block in rail.blocks.values():
            for prefix in (prefix for prefix in block.prefixes if prefix.covers(address)):
                place = f", rail {network.label_of(rail)}, block {prefix.cidr} of Node {block.node}"
                yield f"{place}, NIC {block.port.master}", _in_block(cluster, network, rail, block, prefix, address)


def _in_former_blocks(
    cluster: Cluster, network: NetworkRecord, ledger: Ledger, address: Range
) -> Iterator[tuple[str, str]]:
    """After a split, a former block covers the part that its node keeps, which is why that is looked at first."""
    for old in (old for old in ledger.former if old.prefix.covers(address)):
        until = "no new pod gets it, and a run frees the block once the node's pods in it have ended."
        state = f"It is reserved since {timestamp(old.retired_at)}: {until if old.node in cluster.nodes else _GONE}"
        place = f"former block {old.prefix.cidr} of Node {old.node}"
        if old in ledger.draining().get(old.node, ()):
            (rail,) = (rail for rail in ledger.rails if rail.index == old.rail_index)
            yield f", rail {network.label_of(rail)}, {place}, NIC {rail.blocks[old.node].port.master}", state
        else:
            # A recovered lease has no rail.
            yield f", rail {old.rail_index}, {place}" if old.rail_index >= 0 else f", {place}", state


def _retired(cluster: Cluster, block: Block) -> str:
    """Returns why a block and its NIC's address are reserved, or nothing while they are in service."""
    if block.retired_at is None:
        return ""
    since = f"It is reserved since {timestamp(block.retired_at)}"
    if block.node not in cluster.nodes:
        return f"{since}: {_GONE}"
    if block.cleaned:
        return f"{since}: the node has left the rail, and the block is kept for its return until the rail is full."
    return f"{since}: the node has left the rail, and no run has confirmed that it no longer uses the block."


def _in_block(cluster: Cluster, network: NetworkRecord, rail: Rail, block: Block, prefix: Range, address: Range) -> str:
    if not block.is_active:
        return _retired(cluster, block)
    if not any(gap.covers(address) for gap in network.usable(rail, prefix)):
        return _withheld(network, address) or _at_the_edge(network, rail, prefix, address)
    holder = cluster.holders(network, block.node, prefix).get(address)
    if holder and holder not in cluster.pods:
        return f"Its IPPool keeps it for pod {holder}, which has ended. multinic_repair_allocations=true frees it."
    if holder and not any(use.addresses for use in cluster.usage.of_pod(network.name, holder)):
        return f"Its IPPool has given it to pod {holder}, which is starting."
    if any(_is(text, address) for text in network.leaked.get(block.node, ())):
        return _LEAKED
    return _NO_LEASE_SEEN if network.data_plane.has_cni_files else _FREE


def _withheld(network: NetworkRecord, address: Range) -> str:
    if network.parsed and network.parsed.excluded.inside(address):
        return "It is reserved: spec.ipam.excludeCIDRs has it."
    return "It is reserved: a node or a router has it." if network.withheld.inside(address) else ""


def _at_the_edge(network: NetworkRecord, rail: Rail, prefix: Range, address: Range) -> str:
    if address.first in (prefix.first, prefix.last):
        return _EDGE
    if network.has_gateway(rail) and address.first == prefix.first + 1:
        return "It is reserved for the block's gateway."
    return "It is reserved: the daemon does not give out a block's last address but one."


def _outside_blocks(network: NetworkRecord, ledger: Ledger, address: Range) -> Iterator[tuple[str, str]]:
    if not any(found.covers(address) for found in ledger.ranges()):
        return
    rail = next((rail for rail in ledger.rails if any(whole.covers(address) for whole in rail.ranges)), None)
    if not ledger.has_blocks:
        yield ", whose addresses another IPAM gives out", _OTHER_IPAM
    elif ledger.awaiting:
        yield "", f"It may be in a block of Node {join_names(ledger.awaiting, 5)}, unheard since the ledger was lost."
    elif rail:
        yield f", rail {network.label_of(rail)}, and in no node's block", _withheld(network, address) or _FREE
    else:
        yield ", and in no rail's range", _withheld(network, address) or _FREE


def _on_a_nic(cluster: Cluster, network: NetworkRecord, address: Range) -> Iterator[tuple[str, str]]:
    for rail in network.rails:
        for block in rail.blocks.values():
            port = block.port
            place = f", rail {network.label_of(rail)}, on NIC {port.master} of Node {block.node}"
            if port.setup and _is(port.setup.address, address):
                origin = "which the host has set itself" if port.setup.is_kept else "from host.subnet"
                yield place, _retired(cluster, block) or f"It is the NIC's own address, {origin}."
            elif block.is_active and any(_is(text, address) for text in (port.address, port.address6)):
                yield place, "It is the NIC's own address."


def _in_host_subnet(network: NetworkRecord, address: Range) -> Iterator[tuple[str, str]]:
    for rail in network.rails:
        if rail.host_subnet and rail.host_subnet.covers(address):
            place = f", rail {network.label_of(rail)}, among the NICs' addresses ({rail.host_subnet.cidr})"
            yield place, _withheld(network, address) or _UNASSIGNED
