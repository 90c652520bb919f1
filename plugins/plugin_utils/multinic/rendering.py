"""The `node` data plane as objects and files: a NAD without a spec per rail, and a CNI file per node and rail."""

from __future__ import annotations

from collections.abc import Iterable

from ...module_utils.contract import FILE_MARKER
from ..engine.objects import Obj, marked
from .addresses import Range, RangeSet, address_of, network_of
from .kinds import NAD
from .ledger import Block, Rail
from .network import Network

NETWORK_LABEL = "multinic.fms.io/network"
RESOURCE_ANNOTATION = "k8s.v1.cni.cncf.io/resourceName"


def attachment_name(network: str, rail: Rail) -> str:
    return f"{network}-{rail.index}"


def pod_annotation(network: str, rails: Iterable[Rail]) -> str:
    return ",".join(f"{attachment_name(network, rail)}@net1-{rail.index}" for rail in rails if rail.active())


def render_nad(network: Network, rail: Rail, namespace: str) -> Obj:
    """With no spec, Multus loads the file of the same CNI name from the pod's own node."""
    resource = network.rail(rail.key).resource_name
    return marked(
        NAD.new(attachment_name(network.name, rail), namespace),
        {NETWORK_LABEL: network.name, "multi-nic-cni-generated": "true"},
        {RESOURCE_ANNOTATION: resource} if resource else None,
    )


def withheld_addresses(network: Network, fabric_addresses: RangeSet) -> RangeSet:
    """What no pod may get. The fabric's own addresses matter only where pods share its networks."""
    routers = [address_of(route["gw"]) for route in network.routes if "gw" in route]
    return RangeSet(network.excluded.ranges + routers + ([] if network.subnets else fabric_addresses.ranges))


def render_cni_file(network: Network, rail: Rail, block: Block, withheld: RangeSet, data_dir: str) -> Obj | None:
    """None where the block has no address left for a pod."""
    own_subnet = network.rail(rail.key).gateway == "block"
    range_sets, routes = [], []
    for whole, prefix in zip(rail.ranges, block.prefixes, strict=True):
        on_link = prefix if own_subnet else whole
        usable = withheld.gaps(Range(prefix.version, prefix.first + 1 + own_subnet, prefix.last - 1))
        if not usable:
            return None
        common = {"subnet": on_link.cidr, "gateway": block_gateway(prefix) if own_subnet else _no_gateway(whole)}
        range_sets.append(
            [common | {"rangeStart": gap.text(gap.first), "rangeEnd": gap.text(gap.last)} for gap in usable]
        )
        routes += [{"dst": whole.cidr}] if own_subnet else []
        routes += [
            route
            for route in network.routes
            if network_of(route["dst"]).version == whole.version
            and ("gw" not in route or on_link.covers(address_of(route["gw"])))
        ]
    ipam = {"type": "host-local", "ranges": range_sets, "dataDir": data_dir, **({"routes": routes} if routes else {})}
    return {
        "cniVersion": network.spec["plugin"]["cniVersion"],
        "name": attachment_name(network.name, rail),
        FILE_MARKER: network.name,
        "plugins": [network.plugin | {"master": block.port.interface, "ipam": ipam}, *network.chain],
    }


def block_gateway(prefix: Range) -> str:
    return prefix.text(prefix.first + 1)


def _no_gateway(whole: Range) -> str:
    # Left unset, host-local would take the rail's first address for a router. 0.0.0.0 makes routes on-link instead.
    # IPv6 has no such value, so it gets the address that any router on the link answers to.
    return "0.0.0.0" if whole.version == 4 else whole.text(whole.first)
