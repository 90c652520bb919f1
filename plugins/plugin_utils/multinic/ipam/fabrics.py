"""Which NICs lead to a fabric, judged by what the whole fleet shows. One node alone can only guess."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import cast

from ....module_utils.common import drop_empty
from ....module_utils.contract import Nic
from ....module_utils.nic_kinds import unfit_for_rail
from ..model.addresses import POINT_TO_POINT, Range, RangeSet, address_of, is_link_local, network_of
from ..model.context import Host, bare_addresses, nic_addresses
from .links import lacks_carrier

# What a BMC's interface to its host uses.
_USB_DRIVERS = ("cdc_ether", "cdc_ncm", "cdc_eem", "rndis_host")
_PRIVATE = ("10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7")


def classify(hosts: list[Host]) -> None:
    """Gives each discovered NIC its stable address, and its reason to be left out or none."""
    discovered = [host for host in hosts if host.nics and not host.has_unmanaged_facts]
    if not discovered:
        return
    _choose_addresses(hosts)
    fleet = _Fleet(hosts)
    for host in discovered:
        host.nics = [nic if nic.get("missing") else _with(nic, leftOut=why) for nic, why in fleet.reasons(host)]


def stable_addresses(nic: Nic) -> list[str]:
    """Without the /32 and /128 that keepalived and kube-vip put beside a NIC's own address."""
    addresses = nic_addresses(nic)
    singles = (
        [text for text in addresses if network_of(text).size == 1]
        if addresses[1:] or "floatingAddresses" in nic
        else []
    )
    if not singles:
        return addresses
    wide = {address_of(text).version for text in addresses if text not in singles and not is_link_local(text)}
    marked = nic.get("floatingAddresses", ())
    return [
        text for text in addresses if text not in singles or not (address_of(text).version in wide or text in marked)
    ]


def ending(address: str) -> str:
    """The last group of an address. Fleets tend to give a node the same on all of its networks."""
    return address.partition("/")[0].replace(":", ".").rpartition(".")[2]


def twins(hosts: Iterable[Host]) -> Iterator[tuple[str, list[str]]]:
    """Each address that the only two nodes of a network both have. That may be a mistake, or no fabric at all."""
    fleet = _Fleet(list(hosts))
    for network, holders in fleet.holders.items():
        is_suspect = len(holders) == 2 and network_of(network).size > POINT_TO_POINT
        if is_suspect and len(set(holders.values())) == 1 and network not in fleet.set_aside:
            yield min(holders.values()), sorted(holders)


def disputed_networks(hosts: Iterable[Host]) -> set[str]:
    """Returns the networks that are set aside although just as many of their nodes have the InternalIP elsewhere."""
    members = list(hosts)
    if not any(_management_nics(host) for host in members):
        return set()
    fleet = _Fleet(members)
    return {network for network in fleet.set_aside if fleet.is_disputed(network)}


class _Fleet:
    def __init__(self, hosts: list[Host]) -> None:
        # Network -> node -> its address there. A deleted Node's addresses may be another's by now.
        self.holders: dict[str, dict[str, str]] = defaultdict(dict)
        self._internal, self._known, self._uplink, self._plain = (Counter[str]() for _tally in range(4))
        # The networks that have some node's default route.
        self._ways_out: set[str] = set()
        for host in hosts:
            if host.exists:
                self._count(host)
        self._has_routed_management = any(self._internal[network] for network in self._ways_out)
        # Management networks and uplinks.
        self.set_aside = {
            network
            for network in self.holders
            if self._is_management(network) or self._uplink[network] > self._plain[network]
        }
        candidates = {
            node for network, holders in self.holders.items() if network not in self.set_aside for node in holders
        }
        self._candidates = [host for host in hosts if host.name in candidates]

    def reasons(self, host: Host) -> Iterator[tuple[Nic, str | None]]:
        by_name = {nic["interfaceName"]: nic for nic in host.nics}
        uplinks = {
            nic.get("netAddress"): nic["interfaceName"]
            for nic in host.nics
            if nic.get("defaultRoute") and not self._is_fabric_despite_route(nic, host)
        }
        for nic in host.nics:
            network = nic.get("netAddress")
            if nic.get("defaultRoute") and network in uplinks:
                yield nic, "has the default route"
            elif unfit := unfit_for_rail(nic, by_name):
                yield nic, unfit
            elif network in uplinks:
                yield nic, f"on the network of the default route ({uplinks[network]})"
            elif self._is_management(nic["netAddress"]):
                yield nic, "on the network of the Nodes' InternalIPs (if it is a rail too, list it in spec.masterNets)"
            else:
                yield nic, self._isolation(nic, host)

    def _count(self, host: Host) -> None:
        by_name = {nic["interfaceName"]: nic for nic in host.nics}
        management = _management_nics(host)
        has_own_route = any(nic.get("defaultRoute") or "defaultRouteMetric" in nic for nic in management)
        has_route = any(nic.get("defaultRoute") for nic in host.nics)
        internal = {nic.get("netAddress") for nic in management}
        for nic in host.nics:
            network = nic.get("netAddress")
            # A NIC that is down, or lent to a pod, still shows that the network has another node.
            if not network or unfit_for_rail(nic | {"adminUp": True}, by_name) or host.name in self.holders[network]:
                continue
            self.holders[network][host.name] = nic.get("hostIP") or host.name
            self._known[network] += bool(management)
            self._internal[network] += network in internal
            if nic.get("defaultRoute"):
                self._ways_out.add(network)
            if nic.get("defaultRoute") and not has_own_route:
                self._uplink[network] += 1
            elif has_route:
                self._plain[network] += 1

    def _is_management(self, network: str) -> bool:
        """By most of its nodes, because a kubelet takes the address of a rail that has the default route."""
        if self._is_tied(network):
            # As with two nodes, of which one is wrong. Then the default routes decide, where they can.
            return network in self._ways_out or not self._has_routed_management
        return 2 * self._internal[network] > self._known[network]

    def _is_tied(self, network: str) -> bool:
        return 0 < 2 * self._internal[network] == self._known[network]

    def is_disputed(self, network: str) -> bool:
        """Whether neither the InternalIPs nor the default routes tell it from another network."""
        rivals = [other for other in self.set_aside if self._is_tied(other)]
        return network in rivals and len(rivals) > 1

    def _is_fabric_despite_route(self, nic: Nic, host: Host) -> bool:
        """Whether the InternalIPs are elsewhere, and the nodes do not need this NIC for their way out."""
        network = nic.get("netAddress")
        if not network or not self._known[network] or self._is_management(network):
            return False
        is_private = any(network_of(prefix).covers(network_of(network)) for prefix in _PRIVATE)
        is_public = not is_private or nic.get("hostIP") in host.external_ips
        return not is_public and self._plain[network] >= self._uplink[network]

    def _isolation(self, nic: Nic, host: Host) -> str | None:
        """Why the NIC leads to no other node, if it does not."""
        holders = self.holders.get(nic["netAddress"], {})
        others = {address for node, address in holders.items() if node != host.name}
        if nic.get("driver") in _USB_DRIVERS:
            return "USB link, as to a BMC"
        if network_of(nic["netAddress"]).size == 1:
            return f"{nic['netAddress']} is a single address"
        if others == {nic.get("hostIP")}:
            return f"every node on its network has the address {nic['hostIP']}"
        if others or len(self._candidates) < 2:
            return None
        name = nic["interfaceName"]
        cut_off = self._without_carrier.get(name, set()) - {host.name}
        # Of two nodes, one is as likely to have a dead link as the other a spare port.
        if cut_off and len(self._candidates) == 2:
            return None
        return "no other node is on its network" + (f", and {name} has no carrier on others" if cut_off else "")

    @cached_property
    def _without_carrier(self) -> dict[str, set[str]]:
        """NIC name -> the nodes on which it has neither carrier nor an address."""
        found = defaultdict(set)
        for host in self._candidates:
            for nic in host.nics:
                if lacks_carrier(nic) and "netAddress" not in nic:
                    found[nic["interfaceName"]].add(host.name)
        return found


def _choose_addresses(hosts: list[Host]) -> None:
    """Sets hostIP and netAddress where a NIC has several addresses, or nothing but a single one."""
    doubtful = [
        (host, place)
        for host in hosts
        for place, nic in enumerate(host.nics)
        if not host.has_unmanaged_facts and not nic.get("transient") and _is_doubtful(nic)
    ]
    if not doubtful:
        return
    networks = {host.name: {network_of(text) for nic in host.nics for text in _routable(nic)} for host in hosts}
    nodes_on = Counter(network for own in networks.values() for network in own)
    subnets = RangeSet(network for network in nodes_on if network.size > POINT_TO_POINT)
    for host, place in doubtful:
        nic = host.nics[place]
        if len(_routable(nic)) == 1:
            # What is left of a NIC that has lost its own address, as without carrier, in its peers' subnet.
            single = network_of(nic["netAddress"])
            is_elsewhere = any(own.size > 1 and own.covers(single) for own in networks[host.name])
            if subnets.inside(single) and not is_elsewhere:
                host.nics[place] = _with(nic, hostIP=None, netAddress=None, floatingAddresses=_routable(nic))
        else:
            best = _likeliest_own(nic, host, nodes_on)
            host.nics[place] = _with(nic, hostIP=best.partition("/")[0], netAddress=network_of(best).cidr)


def _likeliest_own(nic: Nic, host: Host, nodes_on: Counter[Range]) -> str:
    endings = {ending(address) for address in host.internal_ips}

    def rank(text: str) -> tuple[int, ...]:
        network, address = network_of(text), text.partition("/")[0]
        return (
            network.size == 1,
            text in nic.get("floatingAddresses", ()),
            nodes_on[network] == 1,
            network.version,
            address not in host.internal_ips,
            -nodes_on[network],
            ending(address) not in endings,
            address != nic.get("hostIP"),
        )

    return min(_routable(nic), key=rank)


def _is_doubtful(nic: Nic) -> bool:
    return "netAddress" in nic and (len(_routable(nic)) > 1 or network_of(nic["netAddress"]).size == 1)


def _routable(nic: Nic) -> list[str]:
    return [text for text in nic_addresses(nic) if not text.startswith(("fe80:", "169.254."))]


def _management_nics(host: Host) -> list[Nic]:
    return [nic for nic in host.nics for text in bare_addresses(nic) if text in host.internal_ips]


def _with(nic: Nic, **facts: object) -> Nic:
    """The NIC with these facts. None takes one out."""
    if all(nic.get(key) == value for key, value in facts.items()):
        return nic
    return cast(Nic, {key: value for key, value in nic.items() if key not in facts} | drop_empty(facts))
