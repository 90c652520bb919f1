"""Which of a node's NICs serves a rail, and with which addresses and gateway."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from ..engine.findings import Refusal
from ..engine.objects import Obj
from .addresses import Range, address_of, is_link_local, network_of
from .data_planes import HOST_IPAM, MULTI_CONFIG
from .ledger import Ledger, Port
from .network import Network
from .rails import RailSpec
from .world import Host, World, nic_addresses, nic_networks, pci_id


class _Unusable(Exception):
    """One node's NIC cannot serve one rail."""


@dataclass
class Selection:
    """One node's NICs on a network's rails, by rail key."""

    ports: dict[str, Port] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)


class Selector:
    def __init__(self, network: Network, ledger: Ledger, world: World, members: list[Host]) -> None:
        self._network, self._world = network, world
        self._current = {rail.key: rail.blocks for rail in ledger.rails}
        for name in {network.spec.get("deviceClass", ""), *(rail.device_class for rail in network.rails)} - {""}:
            if name not in world.device_classes:
                raise Refusal(
                    f"deviceClass names {name}, and there is no such DeviceClass. Add it, or correct the name."
                )
        self.rails = network.rails or self._discover(ledger, members)

    def select(self, host: Host) -> Selection:
        result = Selection()
        nics = [(nic, nic_networks(nic)) for nic in host.nics if not nic.get("missing")]
        for rail in self.rails:
            held = self._current.get(rail.key, {}).get(host.name)
            candidates = [
                nic
                for nic, networks in nics
                if self._matches(rail, nic, networks)
                # A NIC that is a rail stays one while it is down.
                and (
                    self._network.rails
                    or "leftOut" not in nic
                    or (held and held.port.interface == nic["interfaceName"])
                )
            ]
            try:
                if candidates:
                    result.ports[rail.key] = self._port(rail, _only(candidates))
            except _Unusable as problem:
                result.problems[rail.key] = str(problem)
        chosen = {key: port.interface for key, port in result.ports.items()}
        for key, interface in chosen.items():
            rivals = [other for other in chosen if chosen[other] == interface]
            if len(rivals) > 1:
                del result.ports[key]
                result.problems[key] = f"{interface} is selected by rails {', '.join(rivals)}. Narrow their selectors."
        return result

    def has_left(self, host: Host, rail: RailSpec, port: Port, selection: Selection) -> bool:
        """Whether the recorded NIC is seen to be elsewhere. One that is absent, down or bare is only unknown."""
        if rail.key in selection.ports or rail.key in selection.problems:
            return False
        if any(other.interface == port.interface for other in selection.ports.values()):
            return True
        nic = next((nic for nic in host.nics if nic["interfaceName"] == port.interface), {})
        is_working = not nic.get("missing") and nic.get("state", "up") in ("up", "unknown")
        # A lone virtual address says nothing of where the NIC is.
        versions = {
            address_of(text).version
            for text in nic_addresses(nic)
            if not is_link_local(text) and network_of(text).size > 1
        }
        return is_working and (6 if ":" in port.address else 4) in versions

    def _discover(self, ledger: Ledger, members: list[Host]) -> tuple[RailSpec, ...]:
        has_ipv6 = any(subnet.version == 6 for subnet in self._network.subnets)
        seen = Counter(
            network_of(nic["netAddress"])
            for host in members
            for nic in host.nics
            if nic.get("netAddress") and not ("leftOut" in nic or nic.get("missing")) and self._in_class(nic, "")
        )
        # One node without a default route must not turn everyone's management network into a rail.
        managed = Counter(
            network_of(nic["netAddress"])
            for host in members
            for nic in host.nics
            if nic.get("defaultRoute") and "netAddress" in nic
        )
        networks = {
            found for found, count in seen.items() if count > managed[found] and (found.version == 4 or has_ipv6)
        }
        networks |= {network_of(rail.net_address) for rail in ledger.rails if not rail.name}
        return tuple(RailSpec(network=found) for found in sorted(networks))

    def _matches(self, rail: RailSpec, nic: Obj, networks: list[Range]) -> bool:
        if rail.network and rail.network not in networks:
            return False
        if rail.supernet and not any(rail.supernet.covers(address_of(text)) for text in nic_addresses(nic)):
            return False
        ipam = self._network.ipam
        if (
            ipam["type"] == MULTI_CONFIG
            and self._network.data_plane != "daemon"
            and nic["interfaceName"] not in ipam["args"]
        ):
            return False
        if ipam["type"] == HOST_IPAM and all(map(is_link_local, nic_addresses(nic))):
            # Back from a pod, the NIC is bare. Its recorded addresses stay in force.
            return False
        return self._in_class(nic, rail.device_class) and (not rail.name or rail.describes(nic))

    def _in_class(self, nic: Obj, rails_own: str) -> bool:
        name = rails_own or self._network.spec.get("deviceClass")
        vendor, product = pci_id(nic.get("vendor", "")), pci_id(nic.get("product", ""))
        return not name or bool({(vendor, product), (vendor, "")} & self._world.device_classes[name])

    def _port(self, rail: RailSpec, nic: Obj) -> Port:
        network, name = self._network, nic["interfaceName"]
        _check_link(network, nic)
        own = {version: _own_address(rail, nic, version) for version in (4, 6)}
        if not network.has_blocks:
            lent = [
                text for text in own.values() if text and not is_link_local(text) and network.ipam["type"] == HOST_IPAM
            ]
            return Port(name, own[4].partition("/")[0], lent_addresses=tuple(lent))
        versions = [subnet.version for subnet in network.subnets] or [network_of(rail.net_address).version]
        for version in versions if network.is_routed else ():
            if not own[version]:
                raise _Unusable(
                    f"{name} has no IPv{version} address for peers to route to. Add one, or use vlanMode l2."
                )
        gateways = (_gateway(rail, nic, own[version]) for version in versions if own[version])
        primary = own[4] or ("" if not own[6] or is_link_local(own[6]) else own[6])
        address6 = own[6] if 6 in versions else ""
        return Port(name, primary.partition("/")[0], address6.partition("/")[0], tuple(filter(None, gateways)))


def _only(candidates: list[Obj]) -> Obj:
    # A bond's ports share its PCI address, and cannot carry pods themselves.
    usable = [nic for nic in candidates if "master" not in nic and not nic.get("transient")] or candidates
    if len(usable) > 1:
        listed = ", ".join(f"{nic['interfaceName']} ({nic.get('hostIP', 'no address')})" for nic in usable)
        raise _Unusable(f"{len(usable)} NICs match: {listed}. Select one in spec.rails, such as by interfaceName.")
    return usable[0]


def _check_link(network: Network, nic: Obj) -> None:
    name, is_infiniband = nic["interfaceName"], nic.get("linkType") == "infiniband"
    if network.plugin_type in ("sriov", "mellanox", "host-device"):
        return
    if "linkType" in nic and is_infiniband != (network.plugin_type == "ipoib"):
        wanted = "ipoib" if is_infiniband else "macvlan or ipvlan"
        raise _Unusable(
            f"{name} has link type {nic['linkType']}. Set spec.plugin.type to {wanted}, or select another NIC."
        )
    if "master" in nic:
        raise _Unusable(f"{name} is a port of {nic['master']} and cannot carry pods. Select {nic['master']}.")
    if "mtu" in nic and network.args.get("mtu", 0) > nic["mtu"]:
        raise _Unusable(
            f"{name} has MTU {nic['mtu']}, below spec.plugin.args.mtu ({network.args['mtu']}). Change one of them."
        )


def _own_address(rail: RailSpec, nic: Obj, version: int) -> str:
    """The address on the rail's network, else a global one, else for IPv6 the link-local one."""
    home = rail.network or rail.supernet
    found = [text for text in nic_addresses(nic) if address_of(text).version == version]
    found = [text for text in found if version == 6 or not is_link_local(text)]
    return min(found, key=lambda text: (not (home and home.covers(address_of(text))), is_link_local(text)), default="")


def _gateway(rail: RailSpec, nic: Obj, own: str) -> str:
    link, address = network_of(own), address_of(own)
    if rail.gateways or rail.gateway == "route":
        known = [text for text in rail.gateways or nic.get("gateways", ()) if address_of(text).version == link.version]
        # A /32 has no network for its gateway to be in, and a link-local gateway is in every one.
        found = [text for text in known if link.size == 1 or is_link_local(text) or link.covers(address_of(text))]
    elif rail.gateway in ("", "block"):
        return ""
    else:
        first, last = (link.first, link.last) if link.size <= 2 else (link.first + 1, link.last - (link.version == 4))
        peers = [first, last] if link.size <= 4 else []
        values = {"first": [first], "last": [last], "peer": peers}[rail.gateway]
        found = [link.text(value) for value in values if value != address.first]
    if len(found) != 1:
        how = f"`gateway: {rail.gateway}`" if rail.gateway else "`gateways`"
        raise _Unusable(
            f"{how} gives {nic['interfaceName']} ({own}) no single gateway. List this leaf's in `gateways`."
        )
    return found[0]
