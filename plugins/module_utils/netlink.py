"""The part of rtnetlink that we need, so that nodes need neither iproute2 nor a Python package."""

from __future__ import annotations

import os
import socket
import struct
import time
from collections.abc import Iterator
from typing import NamedTuple

MAIN_TABLE = 254
UNICAST = 1

_ERROR, _DONE = 2, 3
_NEW_LINK, _DELETE_LINK, _GET_LINK = 16, 17, 18
_NEW_ADDRESS, _DELETE_ADDRESS, _GET_ADDRESS = 20, 21, 22
_NEW_ROUTE, _DELETE_ROUTE, _GET_ROUTE = 24, 25, 26
_NEW_RULE, _DELETE_RULE, _GET_RULE = 32, 33, 34
_REQUEST, _ACK, _INTERRUPTED, _REPLACE, _EXCLUSIVE, _CREATE, _DUMP = 0x1, 0x4, 0x10, 0x100, 0x200, 0x400, 0x300
_IFLA_ADDRESS, _IFLA_NAME, _IFLA_MTU, _IFLA_LINK, _IFLA_MASTER, _IFLA_STATE = 1, 3, 4, 5, 10, 16
_IFLA_INFO, _IFLA_LINK_NAMESPACE, _INFO_KIND, _INFO_DATA, _VLAN_ID = 18, 37, 1, 2, 1
_IFA_ADDRESS, _IFA_LOCAL, _IFA_LABEL, _IFA_FLAGS, _IFA_PROTOCOL, _KEEPALIVED = 1, 2, 3, 8, 11, 18
_TEMPORARY, _DAD_FAILED, _DEPRECATED, _TENTATIVE, _PERMANENT, _NO_PREFIX_ROUTE = 0x1, 0x8, 0x20, 0x40, 0x80, 0x200
_UP, _RUNNING, _LOWER_UP = 0x1, 0x40, 0x10000
_RTA_DESTINATION, _RTA_DEVICE, _RTA_GATEWAY, _RTA_METRIC, _RTA_MULTIPATH, _RTA_TABLE = 1, 4, 5, 6, 9, 15
_RTA_SOURCE = 2
_FRA_SOURCE, _FRA_PRIORITY, _FRA_TABLE, _FRA_PROTOCOL = 2, 6, 15, 21
_ONLINK, _CLONED, _ANY_SCOPE, _TO_TABLE = 0x4, 0x200, 255, 1

_HEADER = struct.Struct("=IHHII")
_LINK = struct.Struct("=BxHiII")
_ADDRESS = struct.Struct("=BBBBI")
_ROUTE = struct.Struct("=BBBBBBBBI")
_NEXT_HOP = struct.Struct("=HBBi")
_ATTRIBUTE = struct.Struct("=HH")
_STATES = ("unknown", "notpresent", "down", "lowerlayerdown", "testing", "dormant", "up")
_LINK_TYPES = {1: "ether", 32: "infiniband", 772: "loopback"}
_ANY_ADDRESS: dict[int, str] = {socket.AF_INET: "0.0.0.0", socket.AF_INET6: "::"}
_DUMP_ATTEMPTS = 10
_LINK_WATCH_POLLS, _LINK_WATCH_INTERVAL = 60, 0.02


class Link(NamedTuple):
    number: int
    name: str
    mac: str = ""
    mtu: int = 1500
    state: str = "up"
    admin_up: bool = True
    link_type: str = "ether"
    kind: str = ""
    master: int = 0
    parent: int = 0
    vlan_id: int = 0
    addresses: tuple[str, ...] = ()
    # Those of them that are marked as virtual addresses are, or that do not last.
    floating: tuple[str, ...] = ()
    # Those that a program looks after: leases, and addresses without the kernel's route, as NetworkManager's are.
    managed: tuple[str, ...] = ()


class Hop(NamedTuple):
    link: int
    gateway: str = ""


class Route(NamedTuple):
    destination: str
    hops: tuple[Hop, ...]
    table: int = MAIN_TABLE
    protocol: int = 0
    metric: int = 0
    kind: int = UNICAST


class Rule(NamedTuple):
    source: str
    table: int
    priority: int
    protocol: int


class Netlink:
    def __init__(self) -> None:
        self._socket = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)
        self._socket.settimeout(30)

    def close(self) -> None:
        self._socket.close()

    def links(self) -> list[Link]:
        links = {link.number: link for link in map(_parse_link, self._dump_links())}
        addresses: dict[int, dict[str, bool]] = {number: {} for number in links}
        for message in self._dump(_GET_ADDRESS, _ADDRESS.size):
            family, length, flags, _scope, number = _ADDRESS.unpack_from(message)
            if family in _ANY_ADDRESS and number in links:
                found = _attributes(message[_ADDRESS.size :])
                address = _prefix(family, found.get(_IFA_LOCAL) or found[_IFA_ADDRESS], length)
                addresses[number][address] = _floats(family, flags, found, links[number].name)
                if not flags & _PERMANENT or _number(found, _IFA_FLAGS) & _NO_PREFIX_ROUTE:
                    links[number] = links[number]._replace(managed=(*links[number].managed, address))
        return [
            links[number]._replace(addresses=tuple(own), floating=tuple(address for address in own if own[address]))
            for number, own in addresses.items()
        ]

    def tentative_addresses(self) -> dict[tuple[int, str], bool]:
        """Returns, by link and tentative IPv6 address, whether the kernel has found it to be a duplicate."""
        found = {}
        for message in self._dump(_GET_ADDRESS, _ADDRESS.size):
            family, length, flags, _scope, number = _ADDRESS.unpack_from(message)
            if family == socket.AF_INET6 and flags & (_TENTATIVE | _DAD_FAILED):
                address = _prefix(family, _attributes(message[_ADDRESS.size :])[_IFA_ADDRESS], length)
                found[number, address] = bool(flags & _DAD_FAILED)
        return found

    def routes(self) -> list[Route]:
        routes = []
        for message in self._dump(_GET_ROUTE, _ROUTE.size):
            family, length, _source, _tos, table, protocol, _scope, kind, flags = _ROUTE.unpack_from(message)
            if family in _ANY_ADDRESS and not flags & _CLONED:
                found = _attributes(message[_ROUTE.size :])
                destination = _prefix(family, found.get(_RTA_DESTINATION), length)
                table, metric = _number(found, _RTA_TABLE) or table, _number(found, _RTA_METRIC)
                routes.append(Route(destination, tuple(_hops(family, found)), table, protocol, metric, kind))
        return routes

    def rules(self) -> list[Rule]:
        rules = []
        for message in self._dump(_GET_RULE, _ROUTE.size):
            family, _destination, length, _tos, table = _ROUTE.unpack_from(message)[:5]
            if family in _ANY_ADDRESS:
                found = _attributes(message[_ROUTE.size :])
                source, table = _prefix(family, found.get(_FRA_SOURCE), length), _number(found, _FRA_TABLE) or table
                rules.append(Rule(source, table, _number(found, _FRA_PRIORITY), found.get(_FRA_PROTOCOL, b"\0")[0]))
        return rules

    def link_towards(self, destination: str, source: str) -> int:
        """Returns the number of the link by which a packet between these addresses leaves."""
        family = socket.AF_INET6 if ":" in destination else socket.AF_INET
        to, own = socket.inet_pton(family, destination), socket.inet_pton(family, source)
        header = _ROUTE.pack(family, 8 * len(to), 8 * len(own), 0, 0, 0, 0, 0, 0)
        replies = self._exchange(_GET_ROUTE, _ACK, header + _pack(_RTA_DESTINATION, to) + _pack(_RTA_SOURCE, own))[0]
        return _number(_attributes(replies[0][_ROUTE.size :]), _RTA_DEVICE)

    def set_up(self, link: int, is_up: bool) -> None:
        self._change(_NEW_LINK, 0, _LINK.pack(0, 0, link, _UP if is_up else 0, _UP))

    def set_mtu(self, link: int, mtu: int) -> None:
        self._change(_NEW_LINK, 0, _LINK.pack(0, 0, link, 0, 0) + _pack_number(_IFLA_MTU, mtu))

    def add_vlan(self, name: str, parent: int, vlan_id: int) -> None:
        details = _pack(_INFO_KIND, b"vlan") + _pack(_INFO_DATA, _pack(_VLAN_ID, struct.pack("=H", vlan_id)))
        identity = _pack(_IFLA_NAME, name.encode() + b"\0") + _pack_number(_IFLA_LINK, parent)
        self._change(_NEW_LINK, _CREATE | _EXCLUSIVE, bytes(_LINK.size) + identity + _pack(_IFLA_INFO, details))

    def delete_link(self, link: int) -> None:
        self._change(_DELETE_LINK, 0, _LINK.pack(0, 0, link, 0, 0))

    def add_address(self, link: int, address: str) -> None:
        self._change(_NEW_ADDRESS, _CREATE | _REPLACE, _address_message(link, address))

    def delete_address(self, link: int, address: str) -> None:
        self._change(_DELETE_ADDRESS, 0, _address_message(link, address))

    def replace_route(self, route: Route, onlink: bool) -> None:
        family, hop = _split(route.destination)[0], route.hops[0]
        message = _route_message(route, 0, _ONLINK if onlink else 0) + _pack_number(_RTA_DEVICE, hop.link)
        self._change(
            _NEW_ROUTE, _CREATE | _REPLACE, message + _pack(_RTA_GATEWAY, socket.inet_pton(family, hop.gateway))
        )

    def delete_route(self, route: Route) -> None:
        self._change(_DELETE_ROUTE, 0, _route_message(route, _ANY_SCOPE, 0))

    def add_rule(self, rule: Rule) -> None:
        self._change(_NEW_RULE, _CREATE | _EXCLUSIVE, _rule_message(rule))

    def delete_rule(self, rule: Rule) -> None:
        self._change(_DELETE_RULE, 0, _rule_message(rule))

    def _change(self, operation: int, flags: int, message: bytes) -> None:
        self._exchange(operation, flags | _ACK, message)

    def _dump_links(self) -> list[bytes]:
        # The kernel acts on a new carrier up to a second late. Until then the link lacks its link-local address.
        for _poll in range(_LINK_WATCH_POLLS):
            messages = self._dump(_GET_LINK, _LINK.size)
            if not any(map(_is_coming_up, messages)):
                break
            time.sleep(_LINK_WATCH_INTERVAL)
        return messages

    def _dump(self, operation: int, header_size: int) -> list[bytes]:
        # Pods come and go meanwhile, and an interrupted dump may have skipped entries.
        for _attempt in range(_DUMP_ATTEMPTS):
            messages, interrupted = self._exchange(operation, _DUMP, bytes(header_size))
            if not interrupted:
                return messages
        raise OSError("the kernel's network state kept changing while it was read")

    def _exchange(self, operation: int, flags: int, message: bytes) -> tuple[list[bytes], bool]:
        self._socket.send(_HEADER.pack(_HEADER.size + len(message), operation, flags | _REQUEST, 0, 0) + message)
        messages: list[bytes] = []
        interrupted = False
        while True:
            data, offset = self._socket.recv(1 << 17), 0
            while offset < len(data):
                length, kind, reply_flags = _HEADER.unpack_from(data, offset)[:3]
                body = data[offset + _HEADER.size : offset + length]
                interrupted = interrupted or bool(reply_flags & _INTERRUPTED)
                if kind in (_ERROR, _DONE):
                    code = -struct.unpack_from("=i", body)[0]
                    if code:
                        raise OSError(code, os.strerror(code))
                    return messages, interrupted
                messages.append(body)
                offset += _aligned(length)


def _parse_link(message: bytes) -> Link:
    _family, hardware, number, flags, _change = _LINK.unpack_from(message)
    found = _attributes(message[_LINK.size :])
    details = _attributes(found.get(_IFLA_INFO, b""))
    kind = _text(details.get(_INFO_KIND, b""))
    return Link(
        number=number,
        name=_text(found[_IFLA_NAME]),
        mac=found.get(_IFLA_ADDRESS, b"").hex(":"),
        mtu=_number(found, _IFLA_MTU),
        state=_state(_STATES[found.get(_IFLA_STATE, b"\0")[0]], flags),
        admin_up=bool(flags & _UP),
        link_type=_LINK_TYPES.get(hardware, "other"),
        kind=kind,
        master=_number(found, _IFLA_MASTER),
        # A number in another namespace, as a veth's peer has, means nothing here.
        parent=0 if _IFLA_LINK_NAMESPACE in found or kind == "veth" else _number(found, _IFLA_LINK),
        vlan_id=struct.unpack("=H", _attributes(details[_INFO_DATA])[_VLAN_ID])[0] if kind == "vlan" else 0,
    )


def _is_coming_up(message: bytes) -> bool:
    # The flags rule out nearly every link, and cost less than its attributes.
    is_suspect = _LINK.unpack_from(message)[3] & (_LOWER_UP | _RUNNING) == _LOWER_UP
    return is_suspect and _parse_link(message).state == "up"


def _state(reported: str, flags: int) -> str:
    """The operational state. The kernel's own follows the carrier up to a second late."""
    if flags & _LOWER_UP:
        return "up" if reported in ("down", "lowerlayerdown") else reported
    return "down" if reported in ("up", "unknown") else reported


def _floats(family: int, flags: int, found: dict[int, bytes], link_name: str) -> bool:
    """Whether an address has an alias such as eth0:vip, or keepalived's protocol, or is not to be used for long."""
    # In IPv4, the flag for temporary means secondary, as the node's own address is once a virtual one came first.
    passing = _DEPRECATED | _DAD_FAILED | (_TEMPORARY if family == socket.AF_INET6 else 0)
    has_alias = _IFA_LABEL in found and _text(found[_IFA_LABEL]) != link_name
    return bool(flags & passing) or has_alias or found.get(_IFA_PROTOCOL, b"\0")[0] == _KEEPALIVED


def _hops(family: int, found: dict[int, bytes]) -> Iterator[Hop]:
    def hop(link: int, attributes: dict[int, bytes]) -> Hop:
        return Hop(link, socket.inet_ntop(family, attributes[_RTA_GATEWAY]) if _RTA_GATEWAY in attributes else "")

    if _RTA_DEVICE in found:
        yield hop(_number(found, _RTA_DEVICE), found)
    rest = found.get(_RTA_MULTIPATH, b"")
    while rest:
        length, _flags, _weight, link = _NEXT_HOP.unpack_from(rest)
        yield hop(link, _attributes(rest[_NEXT_HOP.size : length]))
        rest = rest[_aligned(length) :]


def _address_message(link: int, address: str) -> bytes:
    family, packed, length = _split(address)
    return _ADDRESS.pack(family, length, 0, 0, link) + _pack(_IFA_LOCAL, packed) + _pack(_IFA_ADDRESS, packed)


def _route_message(route: Route, scope: int, flags: int) -> bytes:
    family, packed, length = _split(route.destination)
    header = _ROUTE.pack(family, length, 0, 0, 0, route.protocol, scope, route.kind, flags)
    numbers = _pack_number(_RTA_TABLE, route.table) + _pack_number(_RTA_METRIC, route.metric)
    return header + _pack(_RTA_DESTINATION, packed) + numbers


def _rule_message(rule: Rule) -> bytes:
    family, packed, length = _split(rule.source)
    header = _ROUTE.pack(family, 0, length, 0, 0, 0, 0, _TO_TABLE, 0)
    numbers = _pack_number(_FRA_TABLE, rule.table) + _pack_number(_FRA_PRIORITY, rule.priority)
    return header + _pack(_FRA_SOURCE, packed) + numbers + _pack(_FRA_PROTOCOL, bytes([rule.protocol]))


def _attributes(data: bytes) -> dict[int, bytes]:
    found, offset = {}, 0
    while offset + _ATTRIBUTE.size <= len(data):
        length, kind = _ATTRIBUTE.unpack_from(data, offset)
        if length < _ATTRIBUTE.size:
            break
        found[kind & 0x3FFF] = data[offset + _ATTRIBUTE.size : offset + length]
        offset += _aligned(length)
    return found


def _pack(kind: int, value: bytes) -> bytes:
    return _ATTRIBUTE.pack(_ATTRIBUTE.size + len(value), kind) + value.ljust(_aligned(len(value)), b"\0")


def _pack_number(kind: int, value: int) -> bytes:
    return _pack(kind, struct.pack("=I", value))


def _number(found: dict[int, bytes], kind: int) -> int:
    return int(struct.unpack("=I", found[kind])[0]) if kind in found else 0


def _text(value: bytes) -> str:
    return value.rstrip(b"\0").decode(errors="replace")


def _prefix(family: int, packed: bytes | None, length: int) -> str:
    return f"{socket.inet_ntop(family, packed) if packed else _ANY_ADDRESS[family]}/{length}"


def _split(prefix: str) -> tuple[int, bytes, int]:
    address, length = prefix.split("/")
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    return family, socket.inet_pton(family, address), int(length)


def _aligned(length: int) -> int:
    return (length + 3) & ~3
