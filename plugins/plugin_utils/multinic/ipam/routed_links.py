"""A point-to-point link that ends at a router carries pods' packets only if their rail has a gateway."""

from __future__ import annotations

from collections import Counter
from functools import cached_property

from ....module_utils.contract import Nic
from ..model.addresses import POINT_TO_POINT, Range, RangeSet, is_link_local, network_of
from ..model.context import Host, nic_addresses
from ..model.ledger import Port, Rail
from ..model.network import Network


class RoutedLinks:
    def __init__(self, network: Network, hosts: dict[str, Host]) -> None:
        self._network, self._hosts = network, hosts
        has_router = any("gw" in route for route in network.routes)
        is_stacked = network.plugin_type in ("macvlan", "ipvlan") and network.has_blocks
        self._without_gateway = {
            rail.key for rail in network.rails if is_stacked and not (has_router or rail.gateway or rail.gateways)
        }
        self._on_rail: dict[str, tuple[int, set[Range]]] = {}

    def fault(self, rail: Rail, port: Port, nic: Nic) -> str:
        """Returns why pods on the NIC would reach no other node's, with the fix, or nothing."""
        # On a VLAN, pods are not on the link that has the NIC's address.
        if rail.key not in self._without_gateway or port.vlan:
            return ""
        if nic.get("netAddress") not in self._lone_links:
            return ""
        addressed, shared = self._survey(rail)
        # A NIC without an address may be this link's other end, or on a switch with it.
        if addressed < 2 or shared & _networks(nic):
            return ""
        gateway = "peer" if self._network.is_routed_by_node else "block"
        return (
            f"{port.interface} has a point-to-point link that leads to no other node, so pods need a router. "
            f"Give the rail `gateway: {gateway}` in spec.rails, and the switches the routes from multinic_export_dir."
        )

    def _survey(self, rail: Rail) -> tuple[int, set[Range]]:
        """Returns how many of the rail's NICs have an address, and the networks that several of them are on."""
        if rail.key not in self._on_rail:
            found = [
                _networks(nic)
                for block in rail.active()
                for nic in self._hosts[block.node].nics
                if nic["interfaceName"] == block.port.interface
            ]
            nics_on = Counter(network for networks in found for network in networks)
            self._on_rail[rail.key] = sum(map(bool, found)), {network for network in nics_on if nics_on[network] > 1}
        return self._on_rail[rail.key]

    @cached_property
    def _lone_links(self) -> set[str]:
        """The point-to-point networks that only one NIC of the fleet is on. A /32 says nothing of its link."""
        nics_on = Counter(
            nic["netAddress"] for host in self._hosts.values() for nic in host.nics if nic.get("netAddress")
        )
        networks = {text: network_of(text) for text in nics_on}
        # Within the subnet of other nodes, it is only a wrong prefix length.
        subnets = RangeSet(network for network in networks.values() if network.size > POINT_TO_POINT)
        return {
            text
            for text, network in networks.items()
            if nics_on[text] == 1 and network.size > 1 and not subnets.inside(network)
        }


def _networks(nic: Nic) -> set[Range]:
    """A /32 may be on every node, as a virtual address is."""
    networks = (network_of(text) for text in nic_addresses(nic) if not is_link_local(text))
    return {network for network in networks if network.size > 1}
