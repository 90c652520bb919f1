"""Where pods get addresses of a NIC's own subnet, other machines may have some. The node asks before it offers any."""

from __future__ import annotations

from collections.abc import Iterator
from ipaddress import IPv4Address, ip_interface, ip_network
from itertools import islice
from typing import Any

from . import arp
from .contract import Order
from .leases import read_leases
from .netlink import Link
from .records import NodeError, data_dir_of

# Of one block. Asking for so many takes 5 s.
MOST_ASKED = 4096
_MOST_SHOWN = 32


def shares_a_subnet(order: Order) -> bool:
    """Returns whether the order's blocks are cut from the NICs' own subnets."""
    config = order.get("claim", {}).get("config", {})
    return bool(order.get("files")) and config.get("subnet") == "" and "foreignRanges" not in config


def check_new_addresses(order: Order, record: Order | None, links: list[Link]) -> None:
    """Raises if another machine has an address that the order offers to pods, and the record does not."""
    if not shares_a_subnet(order):
        return
    data_dir = data_dir_of(order)
    of_pods = set(read_leases([data_dir] if data_dir else []).get(order["name"], ()))
    of_pods.update(address for pods in order.get("seeds", {}).values() for address in pods)
    earlier = record["files"] if record and shares_a_subnet(record) else {}
    added = {text.partition("/")[0] for settings in order["links"] for text in settings.get("addresses", ())}
    for name, config in order["files"].items():
        plugin = config["plugins"][0]
        known = {*of_pods, *(_offered(earlier[name]["plugins"][0]) if name in earlier else ())}
        new = [address for address in _offered(plugin) if address not in known]
        link = _link_of(plugin, links) if new else None
        if link and link.link_type == "ether":
            _ask(link, new, added, links)


def _offered(plugin: dict[str, Any]) -> Iterator[str]:
    """Yields the IPv4 addresses that host-local may hand out."""
    parts = (part for parts in plugin["ipam"]["ranges"] for part in parts if ":" not in part["subnet"])
    spans = (range(int(IPv4Address(part["rangeStart"])), int(IPv4Address(part["rangeEnd"])) + 1) for part in parts)
    return islice((str(IPv4Address(value)) for span in spans for value in span), MOST_ASKED)


def _link_of(plugin: dict[str, Any], links: list[Link]) -> Link | None:
    """Returns the link that pods are on. For a NIC or VF that pods take away, it is one that stays in their subnet."""
    if "master" in plugin:
        return next((link for link in links if link.name == plugin["master"]), None)
    subnet = ip_network(plugin["ipam"]["ranges"][0][0]["subnet"])
    return next((link for link in links if any(ip_interface(text).ip in subnet for text in link.addresses)), None)


def _ask(link: Link, new: list[str], added: set[str], links: list[Link]) -> None:
    """`added` are the addresses that the order gives NICs, which no other machine may have either."""
    if not arp.has_carrier(link):
        raise NodeError(
            f"{link.name} has no carrier, so it cannot ask whether other machines have its pods' addresses. "
            "Check its cable and its switch port, and run again."
        )
    own = {text.partition("/")[0] for text in link.addresses}
    taken: dict[str, str] = {}
    for (_name, mac), found in arp.holders([(link.name, address) for address in (*new, *own)], links).items():
        # Proxy ARP, as in a cloud, answers for everything, even the node's own address.
        is_proxy = bool(found & own) and 2 * len(found - own) > len(new)
        if not is_proxy:
            taken.update(dict.fromkeys(found - (own - added), mac))
    if taken:
        shown = ", ".join(f"{address} ({taken[address]})" for address in sorted(taken, key=IPv4Address)[:_MOST_SHOWN])
        raise NodeError(
            f"Other machines on the link of {link.name} have {len(taken)} of this node's addresses: {shown}. "
            "Add all that servers and DHCP have in that subnet to spec.ipam.excludeCIDRs. "
            "If that covers a node's whole block, also name the network in multinic_allow_renumber."
        )
