"""The `node` and `inline` data planes: a NAD per rail, and its CNI configuration, in a file per node or in the NAD."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable

from ....module_utils.common import drop_empty
from ....module_utils.contract import FILE_MARKER
from ...engine.kube.objects import Obj, with_metadata
from .addresses import Range, RangeSet, address_of, network_of
from .context import PlanContext
from .data_planes import HOST_IPAM, MULTI_CONFIG, DataPlane
from .default_rails import default_rails
from .kinds import NAD
from .ledger import Block, Port, Rail
from .network import Network
from .other_ipams import nic_config

NETWORK_LABEL = "multinic.fms.io/network"
GENERATED_LABEL = "multi-nic-cni-generated"
SRIOV_PREFIX = "openshift.io"
RESOURCE_ANNOTATION = "k8s.v1.cni.cncf.io/resourceName"


def attachment_name(network: str, rail: Rail) -> str:
    return f"{network}-{rail.index}"


def nad_for_rail(network: str, rail: Rail, data_plane: DataPlane) -> str:
    """Returns the NAD through which a pod gets the rail."""
    return network if data_plane.has_daemon else attachment_name(network, rail)


def pod_annotation(network: Network, rails: Iterable[Rail]) -> str:
    if network.data_plane.has_daemon:
        return network.name
    served = (
        rail
        for rail in default_rails(network.spec, rails)
        if not rail.is_idle or (network.data_plane.has_inline_config and inline_port(network, rail))
    )
    return ",".join(f"{attachment_name(network.name, rail)}@net1-{rail.index}" for rail in served)


def new_nad(network: str, name: str, namespace: str, resource: str, config: str = "") -> Obj:
    return with_metadata(
        NAD.new(name, namespace, **({"spec": {"config": config}} if config else {})),
        {NETWORK_LABEL: network, GENERATED_LABEL: "true"},
        {RESOURCE_ANNOTATION: resource} if resource else None,
    )


def render_nads(network: Network, rails: list[Rail], namespace: str) -> list[Obj]:
    """With no spec, Multus loads the file of the same CNI name from the pod's own node."""
    nads = []
    for rail in rails:
        if network.ipam["type"] == MULTI_CONFIG and not (rail.name or rail.blocks):
            # None of its NICs is listed.
            continue
        port = inline_port(network, rail) if network.data_plane.has_inline_config else None
        if port or network.data_plane.has_cni_files:
            config = json.dumps(_config_list(network, rail, port, _foreign_ipam(network, rail, port))) if port else ""
            name = attachment_name(network.name, rail)
            nads.append(new_nad(network.name, name, namespace, rail_resource(network, rail), config))
    return nads


def rail_resource(network: Network, rail: Rail) -> str:
    named = network.rail(rail.key).resource_name
    if named or network.plugin_type != "sriov":
        return named
    return f"{sriov_prefix(network)}/{sriov_resource(network)}_{rail.index}"


def sriov_prefix(network: Network) -> str:
    return str(network.args.get("resourcePrefix") or network.sriov_prefix or SRIOV_PREFIX)


def sriov_resource(network: Network) -> str:
    return str(network.args.get("resourceName") or network.name.replace("-", ""))


def inline_port(network: Network, rail: Rail) -> Port | None:
    """One NAD serves every node, so it names the NIC that most have, or else the one that the rail spells out."""
    names = Counter(block.port.interface for block in rail.active())
    written, *others = network.rail(rail.key).interface_names
    if names:
        return Port(names.most_common(1)[0][0])
    return None if others or set(written) & set("*?[") else Port(written)


def withheld_addresses(network: Network, fabric_addresses: RangeSet) -> RangeSet:
    """What no pod may get. Routers and reserved ranges matter only where pods share its networks."""
    routers = [address_of(route["gw"]) for route in network.routes if "gw" in route]
    fabric = [] if network.subnets else fabric_addresses.ranges
    return RangeSet(network.excluded.ranges + network.taken.ranges + routers + fabric)


def withheld_in(network: Network, context: PlanContext) -> RangeSet:
    """The same in a run, which gathers the fleet's addresses only if they matter."""
    return withheld_addresses(network, RangeSet() if network.subnets else context.fabric_addresses)


def render_cni_file(network: Network, rail: Rail, block: Block, withheld: RangeSet, data_dir: str) -> Obj | None:
    """None where the block has no address left for a pod."""
    if not network.has_blocks:
        return _config_list(network, rail, block.port, _foreign_ipam(network, rail, block.port))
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
    return _config_list(network, rail, block.port, ipam)


def main_plugin(network: Network, port: Port) -> Obj:
    kind, args = network.plugin_type, network.args
    if kind == "sriov":
        # Multus adds the VF that the device plugin gave the pod.
        rates = {"min_tx_rate": args.get("minTxRate"), "max_tx_rate": args.get("maxTxRate")}
        flags: Obj = {name: "on" if args[name] else "off" for name in ("spoofchk", "trust") if name in args}
        own = drop_empty(
            {"type": kind, "vlan": port.vlan or args.get("vlan"), "vlanQoS": args.get("vlanQoS"), **rates, **flags}
        )
    elif kind == "mellanox" or (kind == "host-device" and port.setup and port.setup.vfs):
        own = {"type": "host-device"}
    elif kind == "host-device":
        own = {"type": kind, "device": port.interface}
    else:
        own = {"type": kind, "master": port.master, **args}
    return own | drop_empty({key: network.spec["plugin"].get(key) for key in ("capabilities", "dns")})


def _config_list(network: Network, rail: Rail, port: Port, ipam: Obj) -> Obj:
    return {
        "cniVersion": network.spec["plugin"]["cniVersion"],
        "name": attachment_name(network.name, rail),
        FILE_MARKER: network.name,
        "plugins": [main_plugin(network, port) | {"ipam": ipam}, *network.chain],
    }


def _foreign_ipam(network: Network, rail: Rail, port: Port) -> Obj:
    ipam = network.ipam
    if ipam["type"] == HOST_IPAM:
        ipam = _nics_own_addresses(network, rail, port)
    elif ipam["type"] == MULTI_CONFIG:
        ipam = nic_config(ipam, port.interface, {})
    return ipam | network.rail(rail.key).ipam


def _nics_own_addresses(network: Network, rail: Rail, port: Port) -> Obj:
    """Returns the static IPAM of a pod that takes the NIC. On a routed fabric, the rail lies behind its gateway."""
    whole = network.rail(rail.key).supernet or rail.host_subnet
    addresses, routes = [], network.ipam.get("routes") or []
    for address in port.lent_addresses:
        addresses.append({"address": address})
        if whole and port.gateways and whole.covers(address_of(address)):
            addresses[-1]["gateway"] = port.gateways[0]
            routes = routes if network_of(address).covers(whole) else [{"dst": whole.cidr}, *routes]
    return {"type": "static", "addresses": addresses, **drop_empty({"routes": routes})}


def block_gateway(prefix: Range) -> str:
    return prefix.text(prefix.first + 1)


def _no_gateway(whole: Range) -> str:
    # Left unset, host-local would take the rail's first address for a router. 0.0.0.0 makes routes on-link instead.
    # IPv6 has no such value, so it gets the address that any router on the link answers to.
    return "0.0.0.0" if whole.version == 4 else whole.text(whole.first)
