"""Which of a node's NICs serves a rail, and with which addresses and gateway."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from ....module_utils.contract import Nic
from ....module_utils.nic_kinds import is_floating_device, is_port, is_virtual, unfit_for_rail
from ...engine.findings import Refusal, join_names
from ..model.addresses import Range, address_of, is_link_local, network_of
from ..model.context import Host, PlanContext, nic_addresses, pci_id
from ..model.data_planes import HOST_IPAM, MULTI_CONFIG
from ..model.default_rails import count_nodes, is_shared
from ..model.ledger import Block, Ledger, Port
from ..model.network import Network
from ..model.nic_settings import is_made_vlan
from ..model.rails import RailSpec
from .fabrics import ending, stable_addresses
from .links import Unusable, link_fault
from .nic_setup import NicSetup, narrowed
from .provisional import spare_ports


@dataclass
class Selection:
    """One node's NICs on a network's rails, by rail key."""

    ports: dict[str, Port] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    # Where a NIC matches, and cannot serve for now because of its link.
    dead_links: dict[str, str] = field(default_factory=dict)
    # The rails that it is on only because it was before.
    kept: set[str] = field(default_factory=set)


class Selector:
    def __init__(
        self, network: Network, ledger: Ledger, context: PlanContext, members: list[Host], setup: NicSetup
    ) -> None:
        self._network, self._context, self._setup = network, context, setup
        self._versions = [subnet.version for subnet in network.subnets]
        self._current = {rail.key: rail.blocks for rail in ledger.rails}
        for name in {network.spec.get("deviceClass", ""), *(rail.device_class for rail in network.rails)} - {""}:
            if name not in context.device_classes:
                raise Refusal(
                    f"deviceClass names {name}, and there is no such DeviceClass. Add it, or correct the name."
                )
        nodes = count_nodes(ledger.rails)
        # The discovered rails that the nodes share. They stay, whatever else their NICs come to be used for.
        self._established = {
            network_of(rail.net_address) for rail in ledger.rails if not rail.name and nodes and is_shared(rail, nodes)
        }
        self.rails = network.rails or self._discover(ledger, members)

    def rail(self, key: str) -> RailSpec:
        return next(rail for rail in self.rails if rail.key == key)

    def is_established(self, key: str) -> bool:
        """Whether it is a discovered rail that the nodes shared before this run."""
        return self.rail(key).network in self._established

    def select_all(self, members: list[Host]) -> dict[str, Selection]:
        selections = {host.name: self._select(host) for host in members}
        for rail in self.rails if self._network.is_routed else ():
            _refuse_shared_addresses(rail.key, selections)
        return selections

    def _select(self, host: Host) -> Selection:
        result = Selection()
        by_name = {nic["interfaceName"]: nic for nic in host.nics}
        # A rail that has no exact network may have any of them.
        on_network: dict[Range | None, list[Nic]] = {None: [nic for nic in host.nics if not nic.get("missing")]}
        for nic in on_network[None]:
            for network in set(self._networks_of(nic)):
                on_network.setdefault(network, []).append(nic)
        for rail in self.rails:
            held = self._current.get(rail.key, {}).get(host.name)
            candidates = [
                nic
                for nic in on_network.get(rail.network, ())
                if self._matches(rail, nic) and self._may_serve(rail, nic, by_name, held)
            ]
            candidates = narrowed(candidates, rail, host)
            if not candidates:
                continue
            try:
                nic = _only(candidates, by_name, self._network)
                link, setup = self._setup.prepare(rail, host, nic, held)
                _check_link(self._network, nic | Nic(mtu=link["mtu"]) if "mtu" in link else nic, by_name)
                port = self._port(rail, link, host, held)
                result.ports[rail.key] = port._replace(interface=nic["interfaceName"], setup=setup) if setup else port
            except Unusable as problem:
                # A dead link takes its addresses and routes with it.
                cause = link_fault(candidates[0], self._network.plugin_type) if len(candidates) == 1 else ""
                cause = "" if rail.settings and not candidates[0].get("adminUp", True) else cause
                (result.dead_links if cause else result.problems)[rail.key] = cause or str(problem)
            else:
                if "leftOut" in nic and not self._network.rails:
                    result.kept.add(rail.key)
        chosen = {key: port.master for key, port in result.ports.items()}
        for key, interface in chosen.items() if len(set(chosen.values())) < len(chosen) else ():
            rivals = [other for other in chosen if chosen[other] == interface]
            if len(rivals) > 1:
                del result.ports[key]
                result.problems[key] = f"{interface} is selected by rails {', '.join(rivals)}. Narrow their selectors."
        return result

    def obstacle(self, host: Host, nic: Nic) -> str:
        """What keeps a NIC that no selector matches for now from carrying the network's pods."""
        try:
            _check_link(self._network, nic, {other["interfaceName"]: other for other in host.nics})
        except Unusable as problem:
            return str(problem)
        return ""

    def has_left(self, host: Host, rail: RailSpec, port: Port, selection: Selection) -> bool:
        """Whether the recorded NIC is seen to be elsewhere. One that is absent, down or bare is only unknown."""
        if rail.key in selection.ports or rail.key in selection.problems or rail.key in selection.dead_links:
            return False
        nic = next((nic for nic in host.nics if nic["interfaceName"] == port.interface), Nic())
        for key, other in selection.ports.items():
            if other.interface == port.interface:
                # Unless that rail's own NIC has only taken the name, as when a card before it has died.
                return not ("formerName" in nic and host.name in self._current.get(key, {}))
        is_working = not nic.get("missing") and nic.get("state", "up") in ("up", "unknown")
        # A lone virtual address says nothing of where the NIC is.
        versions = {
            address_of(text).version
            for text in nic_addresses(nic)
            if not is_link_local(text) and network_of(text).size > 1
        }
        return is_working and (6 if ":" in port.address else 4) in versions

    def _discover(self, ledger: Ledger, members: list[Host]) -> tuple[RailSpec, ...]:
        has_ipv6 = 6 in self._versions
        seen = Counter(
            network
            for host in members
            for nic in host.nics
            if not ("leftOut" in nic or nic.get("missing")) and self._in_class(nic, "")
            if not is_made_vlan(nic)
            for network in self._networks_of(nic)
        )
        # One node without a default route must not turn everyone's management network into a rail. Nor does a
        # running network take up the one that most nodes' default routes use.
        managed = Counter(
            network_of(nic["netAddress"])
            for host in members
            for nic in host.nics
            if nic.get("defaultRoute") and "netAddress" in nic and ("leftOut" in nic or ledger.rails)
        )
        networks = {
            found for found, count in seen.items() if count > managed[found] and (found.version == 4 or has_ipv6)
        }
        if self._network.data_plane.has_daemon and ledger.rails:
            # As under the operator, it keeps the rails that it began with. A new one would change its NAD.
            networks = set()
        networks |= {network_of(rail.net_address) for rail in ledger.rails if not rail.name}
        networks -= spare_ports(ledger, members, self._context)
        return tuple(RailSpec(network=found, settings=self._network.settings) for found in sorted(networks))

    def _networks_of(self, nic: Nic) -> list[Range]:
        """Where rails are discovered, a NIC is on one network alone."""
        own = [network_of(nic["netAddress"])] if nic.get("netAddress") else []
        if not self._network.rails and (len(nic.get("addresses", ())) < 2 or self._established.issuperset(own)):
            return own
        every = own + [network_of(text) for text in stable_addresses(nic)]
        return every if self._network.rails else [found for found in every if found in self._established][:1] or own

    def _may_serve(self, rail: RailSpec, nic: Nic, by_name: dict[str, Nic], held: Block | None) -> bool:
        if is_floating_device(nic, by_name) and nic["interfaceName"] not in rail.interface_names:
            # Unless pods are on it already, and it is the NIC that a listed rail has always had.
            return bool(self._network.rails and held and held.port.interface == nic["interfaceName"])
        if self._network.rails or "leftOut" not in nic:
            return True
        # A NIC that is a rail stays one while it is down.
        is_held = bool(held and held.port.interface == nic["interfaceName"])
        return is_held or (rail.network in self._established and not unfit_for_rail(nic, by_name))

    def _matches(self, rail: RailSpec, nic: Nic) -> bool:
        """The selectors other than the rail's exact network."""
        supernet = rail.supernet and (None if rail.takes_bare_nics else rail.supernet)
        if supernet and not any(supernet.covers(address_of(text)) for text in stable_addresses(nic)):
            return False
        ipam = self._network.ipam
        if (
            ipam["type"] == MULTI_CONFIG
            and not self._network.data_plane.has_daemon
            and nic["interfaceName"] not in ipam["args"]
        ):
            return False
        gets_address = rail.settings and rail.settings.subnet
        if ipam["type"] == HOST_IPAM and not gets_address and all(map(is_link_local, nic_addresses(nic))):
            # Back from a pod, the NIC is bare. Its recorded addresses stay in force.
            return False
        return self._in_class(nic, rail.device_class) and (not rail.name or rail.describes(nic))

    def _in_class(self, nic: Nic, rails_own: str) -> bool:
        name = rails_own or self._network.spec.get("deviceClass")
        if not name:
            return True
        vendor, product = pci_id(nic.get("vendor", "")), pci_id(nic.get("product", ""))
        return bool({(vendor, product), (vendor, "")} & self._context.device_classes[name])

    def _port(self, rail: RailSpec, nic: Nic, host: Host, held: Block | None) -> Port:
        network, name = self._network, nic["interfaceName"]
        own = _own_addresses(rail, nic, host, held)
        if not network.has_blocks:
            lent = [
                text for text in own.values() if text and not is_link_local(text) and network.ipam["type"] == HOST_IPAM
            ]
            return Port(name, own[4].partition("/")[0], "", _pods_gateways(rail, nic, lent), tuple(lent))
        versions = self._versions or [network_of(rail.net_address).version]
        for version in versions if network.is_routed else ():
            if not own[version]:
                raise Unusable(
                    f"{name} has no IPv{version} address for peers to route to. Add one, as with host.subnet, "
                    "or use l2 for both vlanMode and the plugin's mode."
                )
        gateways: tuple[str, ...] = ()
        if rail.gateways or rail.gateway not in ("", "block"):
            gateways = tuple(filter(None, (_gateway(rail, nic, own[version]) for version in versions if own[version])))
        global6 = "" if not own[6] or is_link_local(own[6]) else own[6]
        # On an IPv6 rail, a single IPv4 address is a floating one.
        is_floating = (
            own[4].endswith("/32")
            and global6
            and ":" in nic.get("hostIP", "")
            and not (network.is_routed and 4 in versions)
        )
        primary = global6 if is_floating else own[4] or global6
        address6 = own[6] if 6 in versions else ""
        return Port(name, primary.partition("/")[0], address6.partition("/")[0], gateways)


def _refuse_shared_addresses(key: str, selections: dict[str, Selection]) -> None:
    """Peers route to a node's block by its address, so two nodes with one would get each other's packets."""
    nodes: dict[str, list[str]] = defaultdict(list)
    for node, selection in selections.items():
        port = selection.ports.get(key)
        if port and key not in selection.kept:
            for address in {port.address, port.address6} - {""}:
                # Behind a gateway, each link has its own link-local addresses.
                nodes[address] += [] if port.gateways and is_link_local(address) else [node]
    for address, sharing in nodes.items():
        for node in sharing if len(sharing) > 1 else ():
            selections[node].ports.pop(key, None)
            selections[node].problems[key] = (
                f"Nodes {join_names(sharing)} all have the address {address}, to which peers route. Give each its own."
            )


def _only(candidates: list[Nic], by_name: dict[str, Nic], network: Network) -> Nic:
    if len(candidates) == 1:
        return candidates[0]
    # A bond's ports share its PCI address, and cannot carry pods themselves.
    usable = [nic for nic in candidates if not is_port(nic, by_name) and not nic.get("transient")] or candidates
    if len(usable) > 1:
        # Such as the dummy on which kube-vip or keepalived holds an address.
        usable = [nic for nic in usable if not (is_virtual(nic) or is_floating_device(nic, by_name))] or usable
    if len(usable) > 1:
        listed = ", ".join(f"{nic['interfaceName']} ({nic.get('hostIP', 'no address')})" for nic in usable)
        raise Unusable(
            f"{len(usable)} NICs match: {listed}. Select one in spec.rails, "
            f"such as by interfaceName.{network.rails_caveat}"
        )
    return usable[0]


def _check_link(network: Network, nic: Nic, by_name: dict[str, Nic]) -> None:
    name, is_infiniband = nic["interfaceName"], nic.get("linkType") == "infiniband"
    if network.plugin_type in ("sriov", "mellanox", "host-device"):
        return
    if "linkType" in nic and is_infiniband != (network.plugin_type == "ipoib"):
        wanted = "ipoib" if is_infiniband else "macvlan or ipvlan"
        raise Unusable(
            f"{name} has link type {nic['linkType']}. Set spec.plugin.type to {wanted}, or select another NIC."
        )
    if is_port(nic, by_name):
        raise Unusable(f"{name} is a port of {nic['master']} and cannot carry pods. Select {nic['master']}.")
    if "mtu" in nic and network.args.get("mtu", 0) > nic["mtu"]:
        raise Unusable(
            f"{name} has MTU {nic['mtu']}, below spec.plugin.args.mtu ({network.args['mtu']}). Change one of them."
        )


def _own_addresses(rail: RailSpec, nic: Nic, host: Host, held: Block | None) -> dict[int, str]:
    """By IP version, the NIC's stable address, or nothing. Only for IPv6 may it be link-local."""
    own = {4: "", 6: ""}
    for text in stable_addresses(nic):
        version = 6 if ":" in text else 4
        if version == 6 or not is_link_local(text):
            rival = own[version]
            own[version] = _better_address(rival, text, rail, nic, host, held) if rival else text
    return own


def _better_address(first: str, later: str, rail: RailSpec, nic: Nic, host: Host, held: Block | None) -> str:
    """Returns the one on the rail's network, else a global one."""
    home = rail.network or rail.supernet
    recorded = (held.port.address, held.port.address6) if held else ()
    endings = {ending(text) for text in (nic.get("hostIP", ""), *host.internal_ips)}

    def rank(text: str) -> tuple[bool, ...]:
        address = text.partition("/")[0]
        return (
            not (home and home.covers(address_of(text))),
            is_link_local(text),
            text in nic.get("floatingAddresses", ()),
            address not in recorded,
            address != nic.get("hostIP"),
            ending(address) not in endings,
        )

    # The kernel lists IPv6 addresses from the newest.
    return min((later, first) if ":" in first else (first, later), key=rank)


def _pods_gateways(rail: RailSpec, nic: Nic, lent: list[str]) -> tuple[str, ...]:
    """Returns the gateway of a pod that takes the NIC with these addresses, if the rail has one."""
    for own in (text for text in lent if rail.nic_range and rail.nic_range.covers(address_of(text))):
        if gateway := _gateway(rail, nic, own):
            if not (is_link_local(gateway) or network_of(own).covers(address_of(gateway))):
                raise Unusable(
                    f"{nic['interfaceName']} has {own}, from which a pod cannot reach the gateway {gateway}. "
                    "Give it an address in the gateway's subnet."
                )
            return (gateway,)
    return ()


def _gateway(rail: RailSpec, nic: Nic, own: str) -> str:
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
        raise Unusable(
            f"{how} gives {nic['interfaceName']} ({own}) no single gateway. "
            f"List this leaf's in `gateways`{', in place of `gateway`' if rail.gateway else ''}."
        )
    return found[0]
