"""What `host` and `vlan` make of one node's NIC, so that a bare NIC is planned for as it will be."""

from __future__ import annotations

from typing import cast

from ....module_utils.common import drop_empty
from ....module_utils.contract import Nic, digest
from ....module_utils.nic_kinds import is_stacked, with_lower_links
from ..model.addresses import address_of, is_link_local, network_of
from ..model.context import Host, PlanContext, nic_addresses
from ..model.ledger import Block, Ledger, Setup
from ..model.network import Network
from ..model.nic_settings import NicSettings, added_addresses, is_made_vlan
from ..model.rails import RailSpec
from .links import Unusable
from .nic_addresses import NicAddresses, divide_subnets

_LONGEST_NAME = 15


class NicSetup:
    def __init__(self, network: Network, ledger: Ledger, others: list[Ledger], context: PlanContext) -> None:
        self._network, self._others = network, others
        self.subnets = divide_subnets(network, ledger)
        self._addresses = NicAddresses(network, ledger, others, self.subnets, context) if self.subnets else None

    def prepare(self, rail: RailSpec, host: Host, nic: Nic, held: Block | None) -> tuple[Nic, Setup | None]:
        """Returns the facts, as they will be, of the link that pods are on: the NIC, or its VLAN interface.

        Raises Unusable where the NIC cannot have the rail's settings.
        """
        settings, before = rail.settings, held.port.setup if held else None
        if settings is None:
            return self._without_our_address(nic, host, before), None
        _check_vfs(settings, nic)
        has_interface = bool(settings.vlan) and self._network.plugin_type != "sriov"
        link = _vlan_interface(settings, host, nic) if has_interface else nic
        setup = Setup(settings.mtu, settings.vfs, settings.vlan, link["interfaceName"] if has_interface else "")
        # What it has had all along changes nothing, and the node refuses any repair.
        if not (before and before._replace(address="", is_kept=False) == setup and "original" in nic):
            _check_is_free(host, nic)
        if self._addresses and settings.subnet:
            address, is_kept = self._addresses.choose(rail, settings, host, link, before)
            setup = setup._replace(address=address, is_kept=is_kept)
            others = [text for text in nic_addresses(link) if address_of(text).version != settings.subnet.version]
            link = _with_addresses(link, [address, *others])
        else:
            link = self._without_our_address(link, host, before)
        if not self._network.is_routed:
            # It gets one only once it is up, which must not change the ledger.
            link = _with_addresses(link, [text for text in nic_addresses(link) if not is_link_local(text)])
        return link | cast(Nic, drop_empty({"mtu": settings.mtu})), setup

    def _without_our_address(self, link: Nic, host: Host, before: Setup | None) -> Nic:
        if not (before and before.address in added_addresses(link)):
            return link
        ports = (block.port for other in self._others for _rail, block in other.blocks_of(host.name) if block.is_active)
        if any(port.setup and port.setup.address == before.address for port in ports):
            return link
        return _with_addresses(link, [text for text in nic_addresses(link) if text != before.address])


def protected_nics(host: Host) -> set[str]:
    """Returns the links that carry the Node's addresses or the run's connection."""
    own = {address_of(text) for text in host.internal_ips | host.external_ips}
    names = {nic["interfaceName"] for nic in host.nics if not own.isdisjoint(map(address_of, nic_addresses(nic)))}
    # The address is on the loopback device, as with BGP.
    names = names or {nic["interfaceName"] for nic in host.nics if nic.get("defaultRoute")}
    return with_lower_links(names | set(host.facts.get("connectionLinks", ())), host.nics)


def narrowed(candidates: list[Nic], rail: RailSpec, host: Host) -> list[Nic]:
    """Returns those of the matching NICs that the rail can be meant for. A NIC's VLANs and VFs often match with it."""
    # Another network's VLAN is no rail, unless it is asked for by name.
    candidates = [nic for nic in candidates if not is_made_vlan(nic) or nic["interfaceName"] in rail.interface_names]
    if len(candidates) < 2:
        return candidates
    settings = rail.settings
    makes_vfs = settings is not None and settings.vfs is not None
    functions = {nic.get("pciAddress") for nic in candidates if makes_vfs or "numVfs" in nic.get("original", ())}
    unfit = {nic["interfaceName"] for nic in candidates if nic.get("physicalFunction", "") in functions}
    if settings:
        unfit |= protected_nics(host)
        unfit |= {nic["interfaceName"] for nic in candidates if settings.vlan and "vlanId" in nic}
    return [nic for nic in candidates if nic["interfaceName"] not in unfit] or candidates


def _check_is_free(host: Host, nic: Nic) -> None:
    if nic["interfaceName"] in protected_nics(host):
        raise Unusable(
            f"{nic['interfaceName']} carries the Node's address or this run's connection, so host and vlan are not "
            "applied to it. Select another NIC, or take them out and set this one up yourself."
        )


def _check_vfs(settings: NicSettings, nic: Nic) -> None:
    name, wanted = nic["interfaceName"], settings.vfs or 0
    if wanted and is_stacked(nic):
        raise Unusable(f"host.vfs is {wanted}, and {name} has no SR-IOV of its own. Select the NIC below it.")
    if wanted and nic.get("sriovRole") != "pf":
        raise Unusable(f"host.vfs is {wanted}, and {name} has no SR-IOV. Enable it in the NIC's firmware and the BIOS.")
    if wanted > nic.get("totalVfs", wanted):
        raise Unusable(
            f"host.vfs is {wanted}, and {name} can have {nic['totalVfs']}. Ask for fewer, or change its firmware."
        )


def _vlan_interface(settings: NicSettings, host: Host, nic: Nic) -> Nic:
    """Returns the facts of the one that is there, under whatever name, or else of the one to be made."""
    parent, present = nic["interfaceName"], [other for other in host.nics if not other.get("missing")]
    for other in present:
        if (other.get("parent"), other.get("vlanId")) == (parent, settings.vlan):
            if "master" in other and "original" not in other:
                raise Unusable(f"{other['interfaceName']} is a port of {other['master']}. Use another vlan.")
            _check_is_free(host, other)
            return other
    name = f"{parent}.{settings.vlan}"
    if len(name) > _LONGEST_NAME:
        name = f"v{digest(parent)[:8]}.{settings.vlan}"
    if any(other["interfaceName"] == name for other in present):
        raise Unusable(f"{name} is there already, and is not VLAN {settings.vlan} of {parent}. Rename it.")
    inherited = cast(Nic, {key: nic.get(key) for key in ("mtu", "linkType") if key in nic})
    return {"interfaceName": name, "addresses": [], **inherited}


def _with_addresses(link: Nic, addresses: list[str]) -> Nic:
    rest = {key: value for key, value in link.items() if key not in ("hostIP", "netAddress")}
    routable = [text for text in addresses if not is_link_local(text)]
    own = min(routable, key=lambda text: text.partition("/")[0] != link.get("hostIP"), default=None)
    first = {"hostIP": own.partition("/")[0], "netAddress": network_of(own).cidr} if own else {}
    return cast(Nic, rest | first | {"addresses": addresses})
