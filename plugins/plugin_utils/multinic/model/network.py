"""A MultiNicNetwork, checked as far as it can be without looking at the cluster."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ....module_utils.common import plural
from ....module_utils.contract import DNS_LABEL
from ...engine.findings import Refusal
from ...engine.intent.documents import parse_json
from ...engine.intent.schema import ANY_MAPPING, COUNT, TEXT, validate
from ...engine.kube.objects import Obj, Ref
from ...engine.kube.selectors import check_selector
from .addresses import Range, RangeSet, address_of, network_of, parse_address, parse_exclusion, parse_prefix
from .capacity import ipam_with_capacity, with_defaults
from .data_planes import HOST_IPAM, IPAM_TYPE, DataPlane, check_support, choose_data_plane
from .kinds import NETWORK
from .nic_settings import NicSettings, parse_settings
from .other_ipams import as_cidrs, ipam_configs, pools_of
from .plugin_spec import chained_plugins, plugin_args
from .rails import RailSpec, parse_rails

# Without blocks, a node's index only orders the members.
MEMBER_BITS = 24
# A NAD is named <network>-<index>, and must be a DNS label too.
MAX_NAME = 58
MAX_INTERFACE_BITS = 12
# Two addresses for pods, between the block's first and last.
SMALLEST_BLOCK_BITS = 2

_ROUTE = {"dst": TEXT, "gw": TEXT, **dict.fromkeys(("mtu", "advmss", "priority", "table", "scope"), COUNT)}
_IPAM = {
    "type": TEXT,
    "hostBlock": COUNT,
    "interfaceBlock": COUNT,
    "excludeCIDRs": {"type": "array", "items": TEXT},
    "vlanMode": {"type": "string", "enum": ["l2", "l3", "l3s"]},
    "routes": {"type": "array", "items": {"type": "object", "properties": _ROUTE, "required": ["dst"]}},
    "daemonPort": COUNT,
}


@dataclass(frozen=True)
class Pin:
    node: str
    host_index: int | None
    block: Range | None


_DISCOVERED = RailSpec()


@dataclass(frozen=True)
class Network:
    name: str
    spec: Obj
    data_plane: DataPlane
    # As written, and with what spec.capacity stands for.
    ipam: Obj
    # Empty where pods take addresses from each rail's own network. A second one is IPv6, for dual stack.
    subnets: tuple[Range, ...]
    interface_bits: int
    host_bits: int
    excluded: RangeSet
    is_routed: bool
    routes: tuple[Obj, ...]
    rails: tuple[RailSpec, ...]
    pins: tuple[Pin, ...]
    plugin_type: str
    args: Obj
    chain: tuple[Obj, ...]
    # Mistakes that the daemon data plane lets pass, as upstream does.
    ignored_errors: tuple[str, ...]
    # As the ledger records it.
    config: Obj
    # A run fills these in: the addresses that nodes hold, and the routes of the pool objects that `ipam` names.
    taken: RangeSet = field(default_factory=RangeSet)
    pool_routes: tuple[Obj, ...] = ()
    # And the SR-IOV operator's resource prefix, where it is known.
    sriov_prefix: str = ""

    @property
    def settings(self) -> NicSettings | None:
        """For the NICs of discovered rails."""
        return parse_settings(self.spec)

    @property
    def sets_up_nics(self) -> bool:
        return any(rail.settings for rail in self.rails) if self.rails else self.settings is not None

    @property
    def subject(self) -> str:
        return str(Ref(NETWORK, self.name))

    @cached_property
    def has_blocks(self) -> bool:
        """With another IPAM, the ledger records only which NIC of which node is on which rail."""
        return bool(self.ipam["type"] == IPAM_TYPE)

    @property
    def is_routed_by_node(self) -> bool:
        """Whether the plugin's mode, ipvlan's l3 or l3s, sends pods' packets by their node's routes."""
        return self.args.get("mode") in ("l3", "l3s")

    @property
    def needs_nodes(self) -> bool:
        """Whether a node must be reached before pods can use it."""
        return self.data_plane.has_cni_files or self.is_routed

    @property
    def needs_restoring(self) -> bool:
        """Whether it gives a node routes or NIC settings, which a reboot takes away."""
        return bool(self.is_routed or self.settings or any(rail.settings for rail in self.rails))

    @property
    def rails_caveat(self) -> str:
        """What else must change before spec.rails can be written. It follows a message that advises that."""
        plane = " spec.rails needs spec.dataPlane node." if self.data_plane.has_daemon else ""
        return plane + (" spec.rails takes the place of spec.masterNets." if self.spec.get("masterNets") else "")

    def rail(self, key: str) -> RailSpec:
        return self._rails_by_key.get(key, _DISCOVERED)

    @cached_property
    def _rails_by_key(self) -> dict[str, RailSpec]:
        return {rail.key: rail for rail in self.rails}

    def settings_of(self, rail_key: str) -> NicSettings | None:
        return self.rail(rail_key).settings if self.rails else self.settings

    def makes_vfs(self, rail_key: str) -> bool:
        settings = self.settings_of(rail_key)
        return bool(settings and settings.vfs)

    def selects(self, node_labels: dict[str, str]) -> bool:
        return bool(self.spec.get("nodeSelector", {}).items() <= node_labels.items())

    def pod_range(self, rail_key: str, block: Range) -> Range:
        """Returns the addresses of a block that pods can get, before any exclusion."""
        has_gateway = self.rail(rail_key).gateway == "block"
        # Upstream's daemon stops one address short.
        return Range(block.version, block.first + 1 + has_gateway, block.last - 1 - self.data_plane.has_daemon)

    def ranges_of(self, index: int, net_address: str) -> tuple[Range, ...]:
        """The ranges that a rail's blocks are cut from."""
        if not self.subnets:
            return (network_of(net_address),) if self.has_blocks else ()
        return tuple(subnet.block(index, self.interface_bits) for subnet in self.subnets)


def parse_network(
    name: str, spec: Obj, recorded_plane: DataPlane = DataPlane.UNDECIDED, recorded_nets: Sequence[str] = ()
) -> Network:
    """`spec` has passed the CRD's schema. The other two come from the ledger, or from what the operator left."""
    if not DNS_LABEL.fullmatch(name) or len(name) > MAX_NAME:
        raise Refusal(f"metadata.name must have no dots and at most {MAX_NAME} characters, as Multus needs. Rename it.")
    for namespace in spec.get("namespaces", ()):
        if not DNS_LABEL.fullmatch(namespace):
            raise Refusal(f"spec.namespaces lists {namespace!r}, which no namespace can be called. Correct it.")
    check_selector(spec.get("namespaceSelector", {}), "spec.namespaceSelector")
    shared = spec.get("admission", {}).get("globalNamespace")
    if shared and not DNS_LABEL.fullmatch(shared):
        raise Refusal(f"spec.admission.globalNamespace is {shared!r}, which no namespace can be called. Correct it.")
    spec = with_defaults(spec)
    plane, written_ipam = choose_data_plane(spec, recorded_plane), _parse_ipam(spec)
    args, ignored_errors = plugin_args(spec["plugin"], for_daemon=plane.has_daemon)
    check_support(plane, spec, written_ipam)
    has_blocks = written_ipam["type"] == IPAM_TYPE
    ipam = validate(written_ipam, {"type": "object", "properties": _IPAM}, "spec.ipam") if has_blocks else {}
    written = ipam.get("excludeCIDRs", [])
    exclusions = [parse_exclusion(text, f"spec.ipam.excludeCIDRs[{place}]") for place, text in enumerate(written)]
    subnets = _parse_subnets(spec) if has_blocks else ()
    # As under the operator, a daemon network keeps the rails that it was given. A new one would change its NAD.
    inherited = {"masterNets": list(recorded_nets)} if plane.has_daemon and not spec.get("masterNets") else {}
    rails = parse_rails(spec | inherited)
    config = {
        "name": name,
        "type": spec["plugin"]["type"],
        "subnet": subnets[0].cidr if subnets else "",
        "ipv6Subnet": subnets[1].cidr if subnets[1:] else None,
        "masterNets": [rail.net_address for rail in rails if rail.network],
        "hostBlock": ipam.get("hostBlock", 0),
        "interfaceBlock": ipam.get("interfaceBlock", 0),
        "vlanMode": ipam.get("vlanMode"),
        "excludeCIDRs": [
            cidr
            for text, found in zip(written, exclusions, strict=True)
            for cidr in (found.cidrs() if "-" in text else [text])
        ]
        or None,
        "foreignRanges": None if has_blocks else _foreign_ranges(written_ipam, rails),
    }
    network = Network(
        name=name,
        spec=spec,
        data_plane=plane,
        ipam=written_ipam,
        subnets=subnets,
        interface_bits=ipam.get("interfaceBlock", 0),
        host_bits=ipam.get("hostBlock", 0) if has_blocks else MEMBER_BITS,
        excluded=RangeSet(exclusions),
        is_routed=ipam.get("vlanMode", "l2") != "l2" and (not plane.has_daemon or spec.get("multiNICIPAM", False)),
        # Upstream's CNI binary has rules of its own for routes.
        routes=tuple(
            _parse_route(route, subnets, place)
            for place, route in enumerate(ipam.get("routes", ()))
            if not plane.has_daemon
        ),
        rails=rails,
        pins=_parse_pins(spec),
        plugin_type=spec["plugin"]["type"],
        args=args,
        chain=chained_plugins(spec),
        ignored_errors=tuple(ignored_errors),
        config={key: value for key, value in config.items() if value is not None},
    )
    _check_sizes(network)
    _check_gateways(network)
    return network


def check_block_size(network: Network, base: Range) -> None:
    """`base` is a subnet, or a rail's own network where there is none."""
    rail_bits = network.interface_bits if network.subnets else 0
    room = base.host_bits - SMALLEST_BLOCK_BITS
    if rail_bits + network.host_bits > room and "capacity" in network.spec:
        rails = f"{plural(1 << rail_bits, 'rail')} of " if network.subnets else ""
        raise Refusal(
            f"spec.capacity comes to {rails}{plural(1 << network.host_bits, 'node')}, but {base.cidr} has room for "
            f"{plural(1 << room if room >= 0 else 0, 'block')} of two pods. Ask for less, or use a larger spec.subnet."
        )
    if rail_bits + network.host_bits > room:
        fields = "spec.ipam.interfaceBlock + hostBlock" if network.subnets else "spec.ipam.hostBlock"
        raise Refusal(
            f"{fields} is {rail_bits + network.host_bits} bits, but {base.cidr} has room for {max(room, 0)}. "
            "Use fewer bits or a larger spec.subnet."
        )


def _parse_ipam(spec: Obj) -> Obj:
    try:
        ipam = parse_json(spec["ipam"])
    except (ValueError, RecursionError) as error:
        raise Refusal(f"spec.ipam is not valid JSON: {error}. Correct it, or write it as a YAML mapping.") from None
    if isinstance(ipam, dict) and isinstance(ipam.get("type"), int | float):
        raise Refusal(f"spec.ipam.type must be a plugin's name, such as {IPAM_TYPE}.")
    if isinstance(ipam, dict) and "capacity" in spec:
        ipam = ipam_with_capacity(spec, ipam)
    loose = ANY_MAPPING | {"properties": {"type": TEXT}, "required": ["type"]}
    return dict(validate(ipam, loose, "spec.ipam"))


def _foreign_ranges(ipam: Obj, rails: tuple[RailSpec, ...]) -> list[str]:
    """Returns what the other IPAM is known to hand out."""
    return as_cidrs(pool for config in ipam_configs(ipam, [rail.ipam for rail in rails]) for pool in pools_of(config))


def _parse_subnets(spec: Obj) -> tuple[Range, ...]:
    subnets = tuple(parse_prefix(spec[key], f"spec.{key}") for key in ("subnet", "ipv6Subnet") if spec.get(key))
    if spec.get("ipv6Subnet") and [subnet.version for subnet in subnets] != [4, 6]:
        raise Refusal("spec.ipv6Subnet must be IPv6, beside an IPv4 spec.subnet. For IPv6 alone, use spec.subnet.")
    return subnets


def _parse_route(route: Obj, subnets: tuple[Range, ...], position: int) -> Obj:
    path = f"spec.ipam.routes[{position}]"
    destination = parse_prefix(route["dst"], f"{path}.dst")
    if subnets and destination.version not in (subnet.version for subnet in subnets):
        raise Refusal(f"{path}.dst is IPv{destination.version}, and the pods have no such address. Remove the route.")
    if "gw" in route:
        gateway = address_of(parse_address(route["gw"], f"{path}.gw"))
        if gateway.version != destination.version or (subnets and not any(found.covers(gateway) for found in subnets)):
            raise Refusal(f"{path}.gw is {route['gw']}, which no pod can reach. Use an address in the subnet, or none.")
    return route


def _parse_pins(spec: Obj) -> tuple[Pin, ...]:
    pins = []
    for position, pin in enumerate(spec.get("pinnedBlocks", ())):
        path = f"spec.pinnedBlocks[{position}]"
        if ("hostIndex" in pin) == ("podCIDR" in pin):
            raise Refusal(f"{path} needs either hostIndex, for every rail, or podCIDR, for one. Give one of them.")
        block = parse_prefix(pin["podCIDR"], f"{path}.podCIDR") if "podCIDR" in pin else None
        pins.append(Pin(pin["node"], pin.get("hostIndex"), block))
    return tuple(pins)


def _check_sizes(network: Network) -> None:
    if network.interface_bits > MAX_INTERFACE_BITS:
        raise Refusal(f"spec.ipam.interfaceBlock is {network.interface_bits}. Use at most {MAX_INTERFACE_BITS}.")
    for subnet in network.subnets:
        check_block_size(network, subnet)
    for rail in network.rails:
        if network.has_blocks and not network.subnets and not rail.net_address:
            if rail.settings and not rail.settings.subnet:
                raise Refusal(
                    f"spec.rails[{rail.name}].host.subnet is empty, and without spec.subnet pods get their addresses "
                    "from it. Write the subnet of the servers that this NIC leads to, such as 10.30.0.0/20."
                )
            raise Refusal(f"spec.subnet is empty, so spec.rails[{rail.name}] needs a supernet to cut blocks from.")


def _check_gateways(network: Network) -> None:
    through_host = network.is_routed_by_node
    for rail in network.rails:
        path = f"spec.rails[{rail.name}].{'gateways' if rail.gateways else 'gateway'}"
        if rail.gateway == "block" and through_host:
            raise Refusal(
                f"{path} is block, but with ipvlan l3 the node does the routing. Use route, peer, first or last."
            )
        if not (rail.gateways or rail.gateway not in ("", "block")):
            continue
        if network.ipam["type"] == HOST_IPAM:
            if not rail.nic_range:
                raise Refusal(f"{path} is set, and nothing says what lies behind it. Give the rail a supernet.")
        elif not (through_host and network.is_routed):
            fix = "Set spec.ipam.vlanMode to the mode." if through_host else "Set those, or use `gateway: block`."
            raise Refusal(
                f"{path} is a gateway for the node, which only ipvlan with mode and vlanMode l3 or l3s uses, "
                f"or a pod that takes the NIC with {HOST_IPAM}. {fix}"
            )
