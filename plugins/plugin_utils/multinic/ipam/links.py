"""What keeps a NIC from carrying a network's pods."""

from __future__ import annotations

from ....module_utils.contract import Nic
from ..model.ledger import Port
from ..model.nic_settings import added_addresses

# These move the NIC into the pod, and set it up there.
LENDING_PLUGINS = ("host-device", "mellanox")
_WORKING = ("up", "unknown")


class Unusable(Exception):
    """One node's NIC cannot serve one rail."""


def present_by_name(nics: list[Nic]) -> dict[str, Nic]:
    return {nic["interfaceName"]: nic for nic in nics if not nic.get("missing")}


def port_fault(port: Port, by_name: dict[str, Nic], plugin_type: str) -> str:
    """Returns what is wrong with a NIC that is there, or with its VLAN interface."""
    if port.interface not in by_name:
        return ""
    # Its VFs are lent, and it stays.
    cause = link_fault(by_name[port.interface], "sriov" if port.setup and port.setup.vfs else plugin_type)
    if not port.setup:
        return cause
    cause = cause or _duplicate_address(port, by_name.get(port.master, Nic()))
    if cause or port.master == port.interface:
        return cause
    return (
        link_fault(by_name[port.master], plugin_type) if port.master in by_name else f"{port.master} is not made yet."
    )


def _duplicate_address(port: Port, link: Nic) -> str:
    """An IPv6 address that a run has added is listed as floating only if its duplicate address detection failed."""
    address = port.setup.address if port.setup and not port.setup.is_kept else ""
    if ":" not in address or address not in link.get("floatingAddresses", ()):
        return ""
    return (
        f"Another machine on the link of {port.master} has {address.partition('/')[0]}. "
        "Add it to spec.ipam.excludeCIDRs, or with another IPAM to multinic_reserved_ranges."
    )


def unasked_address(port: Port, nics: list[Nic]) -> str:
    """Returns the fault of a link that got its carrier only after the node had carried out its order."""
    address = port.setup.address if port.setup and not port.setup.is_kept else ""
    link = next((nic for nic in nics if nic["interfaceName"] == port.master and not nic.get("missing")), None)
    if not (address and link) or address in (*added_addresses(link), *link.get("addresses", ())):
        return ""
    return f"{port.master} has had no carrier to ask whether another machine has {address}. Run again."


def awaits_setup(port: Port, nics: list[Nic]) -> bool:
    """Returns whether the facts are of a link that is yet to be made or brought up."""
    by_name = present_by_name(nics) if port.setup else {}
    if port.interface not in by_name:
        return False
    return any(name not in by_name or not by_name[name].get("adminUp", True) for name in (port.interface, port.master))


def lacks_carrier(nic: Nic) -> bool:
    return bool(nic.get("adminUp", True)) and nic.get("state", "up").lower() in ("down", "lowerlayerdown")


def link_fault(nic: Nic, plugin_type: str) -> str:
    """The cause, with its fix. Empty if the link works, or if nothing is known against it."""
    name, is_up = nic["interfaceName"], nic.get("adminUp", True)
    lends = plugin_type in LENDING_PLUGINS
    if nic.get("linkLayer") == "InfiniBand" and (lends or plugin_type == "sriov" or not is_up):
        # The port works without its IPoIB interface, which many hosts leave down.
        state = nic.get("rdmaPortState", "ACTIVE")
        problem = f"The InfiniBand port of {name} is {state}. Check its cable and the subnet manager."
        return "" if state == "ACTIVE" else problem
    if not is_up:
        return "" if lends else f"{name} is administratively down. Set it up."
    state = nic.get("state", "up").lower()
    if state in _WORKING:
        return ""
    if lacks_carrier(nic):
        return f"{name} has no carrier. Check its cable and its switch port."
    return f"{name} is {state}. Check its switch port."
