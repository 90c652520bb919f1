"""What `host` and `vlan` ask of a rail's NICs."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils.contract import Nic
from ...engine.findings import Refusal
from ...engine.kube.objects import Obj
from .addresses import Range, network_of, parse_prefix
from .context import Host, nic_addresses

# Below this, the kernel turns IPv6 off on a link.
IPV6_MTU = 1280
# Loopback, link-local and multicast addresses, and those that stand for none.
_NOT_FOR_NICS = ("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3", "::/8", "fe80::/10", "ff00::/8")


@dataclass(frozen=True)
class NicSettings:
    """The NIC is brought up, and gets whichever of these are set."""

    mtu: int | None = None
    vfs: int | None = None
    # 0 is untagged.
    vlan: int = 0
    subnet: Range | None = None
    # Where the subnet is written, for messages.
    subnet_field: str = ""
    # It is the network's, and several rails divide it among them.
    is_subnet_shared: bool = False
    is_point_to_point: bool = False

    @property
    def own_subnet(self) -> Range | None:
        """The subnet, where all of it is this rail's and is one layer 2."""
        return None if self.is_subnet_shared or self.is_point_to_point else self.subnet


def parse_settings(spec: Obj, rail: Obj | None = None, path: str = "spec") -> NicSettings | None:
    """Returns a rail's settings, laid over the network's. None where neither has `host` or a VLAN."""
    rail = rail or {}
    host, vlan = spec.get("host", {}) | rail.get("host", {}), rail.get("vlan", spec.get("vlan", 0))
    if not ("host" in spec or "host" in rail or vlan):
        return None
    is_inherited = "subnet" not in rail.get("host", {})
    field = f"{'spec' if is_inherited else path}.host.subnet"
    subnet = _parse_subnet(host["subnet"], field) if host.get("subnet") else None
    if host.get("pointToPoint") and not subnet and (rail or not spec.get("rails")):
        fix = "Add subnet." if rail else "Add subnet, and list spec.rails."
        raise Refusal(f"{path}.host has pointToPoint and no subnet to cut links from. {fix}")
    if subnet and subnet.version == 6 and host.get("mtu", IPV6_MTU) < IPV6_MTU:
        raise Refusal(f"{path}.host.mtu is {host['mtu']}, and the IPv6 of {field} needs {IPV6_MTU}. Raise it.")
    heirs = [other for other in spec.get("rails", ()) if "subnet" not in other.get("host", {})]
    return NicSettings(
        mtu=host.get("mtu"),
        vfs=host.get("vfs"),
        vlan=vlan or 0,
        subnet=subnet,
        subnet_field=field,
        is_subnet_shared=bool(subnet) and is_inherited and len(heirs) > 1,
        is_point_to_point=bool(subnet) and host.get("pointToPoint", rail.get("gateway") == "peer"),
    )


def added_addresses(nic: Nic) -> list[str]:
    """Returns the addresses that a run has given the NIC."""
    return list(nic.get("original", {}).get("addedAddresses", ()))


def is_restored(address: str, host: Host) -> bool:
    """Returns whether the node is to put back an address of the host's own. One that a program looks after is not."""
    if any(address in nic_addresses(nic) for nic in host.nics if not nic.get("missing")):
        return address not in host.facts.get("managedAddresses", ())
    held = (settings for found in host.facts.get("held", {}).values() for settings in found.get("links", ()))
    return any(address in settings.get("kept", ()) for settings in held)


def is_made_vlan(nic: Nic) -> bool:
    """Returns whether it is a VLAN interface that a run has made."""
    return "original" in nic and bool(nic["original"].get("absent"))


def _parse_subnet(text: str, field: str) -> Range:
    subnet = parse_prefix(text, field)
    if subnet.size < 2 or any(subnet.overlaps(network_of(special)) for special in _NOT_FOR_NICS):
        raise Refusal(f"{field} is {text}, which is no subnet for NICs. Write one such as 10.0.1.0/24.")
    return subnet
