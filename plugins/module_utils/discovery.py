"""A node's NICs, described as HostInterface entries, and why some of them are not rails."""

from __future__ import annotations

import ipaddress
import re
from pathlib import Path
from typing import Any, cast

from . import sysfs
from .common import drop_empty, natural_key
from .contract import Nic
from .netlink import MAIN_TABLE, UNICAST, Link, Route
from .nic_kinds import unfit_for_rail

_POD_PORT_NAMES = re.compile(r"cali|lxc|azv|gke|eni")
_MAX_ROUTERS = 4


def describe(links: list[Link], routes: list[Route], root: Path = Path("/sys")) -> dict[str, Any]:
    rdma = sysfs.rdma(root)
    by_number = {link.number: link for link in links}
    default_links = _default_links(routes)
    metrics = _default_metrics(routes)
    gateways = _gateways(routes)
    nics = []
    for link in sorted(links, key=lambda link: natural_key(link.name)):
        if link.link_type == "loopback":
            continue
        physical = _physical(link, by_number)
        nic = {
            **_basics(link, by_number),
            **sysfs.hardware(root, physical.name),
            "speed": sysfs.speed(root, link.name),
            "defaultRoute": link.number in default_links or None,
            "defaultRouteMetric": metrics.get(link.number),
            "gateways": gateways.get(link.number),
            "transient": _is_transient(link, by_number) or None,
        }
        nic.update(_rdma_port(nic, sysfs.port_number(root, physical.name), rdma))
        nics.append(drop_empty(nic))
    by_name = {nic["interfaceName"]: nic for nic in nics}
    default_networks = {nic.get("netAddress"): nic["interfaceName"] for nic in nics if nic.get("defaultRoute")}
    for nic in nics:
        nic.update(drop_empty({"leftOut": _reason_to_leave_out(nic, by_name, default_networks)}))
    return {"interfaces": nics, "rdma": rdma}


def _basics(link: Link, by_number: dict[int, Link]) -> dict[str, Any]:
    usable = _usable_addresses(link)
    return {
        "interfaceName": link.name,
        "hostIP": str(usable[0].ip) if usable else None,
        "netAddress": str(usable[0].network) if usable else None,
        "addresses": list(link.addresses),
        "floatingAddresses": list(link.floating),
        "mac": link.mac,
        "mtu": link.mtu,
        "state": link.state,
        "adminUp": link.admin_up,
        "linkType": link.link_type,
        "kind": link.kind,
        "master": by_number[link.master].name if link.master in by_number else None,
        "parent": by_number[link.parent].name if link.parent in by_number else None,
        "vlanId": link.vlan_id or None,
        "members": [member.name for member in _members(link, by_number)],
    }


def _usable_addresses(link: Link) -> list[ipaddress.IPv4Interface | ipaddress.IPv6Interface]:
    """The likeliest to be the node's own comes first."""
    parsed = {text: ipaddress.ip_interface(text) for text in link.addresses}

    def rank(text: str) -> tuple[bool, bool, int, int]:
        found, place = parsed[text], link.addresses.index(text)
        # The kernel lists IPv4 addresses from the oldest, and IPv6 ones from the newest.
        age = place if found.version == 4 else -place
        return found.network.num_addresses == 1, text in link.floating, found.version, age

    return [parsed[text] for text in sorted(link.addresses, key=rank) if not parsed[text].ip.is_link_local]


def _members(link: Link, by_number: dict[int, Link]) -> list[Link]:
    if link.kind not in ("bond", "team"):
        return []
    members = (other for other in by_number.values() if other.master == link.number)
    return sorted(members, key=lambda member: natural_key(member.name))


def _physical(link: Link, by_number: dict[int, Link]) -> Link:
    """The port that gives a VLAN or a bond its PCI identity."""
    if link.parent != link.number and link.parent in by_number:
        return _physical(by_number[link.parent], by_number)
    members = _members(link, by_number)
    return _physical(members[0], by_number) if members else link


def _default_routes(routes: list[Route]) -> list[Route]:
    """Those of the main table. IPv6 counts only where IPv4 has none: router advertisements give rails theirs."""
    for destination in ("0.0.0.0/0", "::/0"):
        defaults = [
            route
            for route in routes
            if (route.destination, route.table, route.kind) == (destination, MAIN_TABLE, UNICAST)
        ]
        if defaults:
            return sorted(defaults, key=lambda route: route.metric)
    return []


def _default_links(routes: list[Route]) -> set[int]:
    """The links of the best default route. Clouds give rails worse ones."""
    return {hop.link for route in _default_routes(routes)[:1] for hop in route.hops}


def _default_metrics(routes: list[Route]) -> dict[int, int]:
    return {hop.link: route.metric for route in reversed(_default_routes(routes)) for hop in route.hops}


def _gateways(routes: list[Route]) -> dict[int, list[str]]:
    """Each link's routers. Where a CNI routes to every other node as well, only those of default routes."""
    every: dict[int, set[str]] = {}
    default: dict[int, set[str]] = {}
    # Other tables hold routes to pods, ours among them.
    for route in (route for route in routes if route.table == MAIN_TABLE or route.destination.endswith("/0")):
        for hop in route.hops:
            if hop.gateway:
                every.setdefault(hop.link, set()).add(hop.gateway)
                if route.destination.endswith("/0"):
                    default.setdefault(hop.link, set()).add(hop.gateway)
    return {
        link: sorted(found if len(found) <= _MAX_ROUTERS else default.get(link, ())) for link, found in every.items()
    }


def _is_transient(link: Link, by_number: dict[int, Link]) -> bool:
    """Whether the device, or its list of addresses, changes as pods and Services come and go."""
    if link.kind not in ("veth", "netkit"):
        return link.name == "kube-ipvs0"
    if link.master in by_number:
        return by_number[link.master].kind in ("bridge", "openvswitch")
    on_a_network = any(found.network.num_addresses > 1 for found in _usable_addresses(link))
    return not on_a_network and (link.name.startswith("veth") or bool(_POD_PORT_NAMES.match(link.name)))


def _rdma_port(nic: dict[str, Any], number: int, rdma: dict[str, Any]) -> dict[str, Any]:
    for device in rdma.get("devices", ()):
        for port in device.get("ports", ()):
            gids = [gid for gid in port.get("roceV2Gids", ()) if gid["interfaceName"] == nic["interfaceName"]]
            same_port = "pciAddress" in nic and (device.get("pciAddress"), port["port"]) == (nic["pciAddress"], number)
            if gids or same_port:
                return {
                    "rdmaDevice": device["name"],
                    "rdmaPortState": port.get("state"),
                    "linkLayer": port.get("linkLayer"),
                    "roceV2Gids": [{"index": gid["index"], "address": gid["address"]} for gid in gids],
                }
    return {}


def _reason_to_leave_out(
    nic: dict[str, Any], by_name: dict[str, dict[str, Any]], default_networks: dict[str | None, str]
) -> str | None:
    """As far as one node can tell. A run weighs this against the Node's InternalIP and the other nodes."""
    if nic.get("defaultRoute"):
        return "has the default route"
    reason = unfit_for_rail(cast(Nic, nic), cast("dict[str, Nic]", by_name))
    if not reason and nic["netAddress"] in default_networks:
        return f"on the network of the default route ({default_networks[nic['netAddress']]})"
    return reason
