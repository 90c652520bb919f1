"""A point-to-point link that ends at a router carries pods' packets only if their rail has a gateway."""

from __future__ import annotations

from collections import Counter
from functools import cached_property

from ....module_utils.contract import Nic
from ..model.addresses import POINT_TO_POINT, RangeSet, is_link_local, network_of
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

    def fault(self, rail: Rail, port: Port, nic: Nic) -> str:
        """Returns why pods on the NIC would reach no other node's, with the fix, or nothing."""
        # On a VLAN, pods are not on the link that has the NIC's address.
        if rail.key not in self._without_gateway or port.vlan or len(rail.blocks) < 2:
            return ""
        if nic.get("netAddress") not in self._lone_links:
            return ""
        own = [network_of(text) for text in nic_addresses(nic) if not is_link_local(text)]
        if any(network.size > POINT_TO_POINT for network in own):
            return ""
        gateway = "peer" if self._network.args.get("mode") in ("l3", "l3s") else "block"
        return (
            f"{port.interface} has a point-to-point link that leads to no other node, so pods need a router. "
            f"Give the rail `gateway: {gateway}` in spec.rails, and the switches the routes from multinic_export_dir."
        )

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
