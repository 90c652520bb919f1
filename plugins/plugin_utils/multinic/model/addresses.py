"""Address arithmetic, on netaddr. Nothing here enumerates a range."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from operator import itemgetter
from socket import AF_INET, AF_INET6, inet_ntop, inet_pton
from typing import NamedTuple

from ...engine.findings import Refusal, missing_library

try:
    import netaddr
except ImportError:
    HAS_NETADDR = False
else:
    HAS_NETADDR = True

Span = tuple[int, int]
# The size of a /30, which like anything smaller joins no more than two ends.
POINT_TO_POINT = 4
_VERSION, _FIRST = itemgetter(0), itemgetter(1)
# Enough for the blocks and NICs of 5,000 nodes on 8 rails.
_CACHED = 1 << 18
# By IP version: the address family, and the size of a prefix by what follows its address.
_FAMILIES = {
    version: (family, {"": 1} | {f"/{length}": 1 << bits - length for length in range(bits + 1)})
    for version, family, bits in ((4, AF_INET, 32), (6, AF_INET6, 128))
}


class Range(NamedTuple):
    version: int
    first: int
    last: int

    @property
    def size(self) -> int:
        return self.last - self.first + 1

    @property
    def host_bits(self) -> int:
        return (self.size - 1).bit_length()

    @property
    def length(self) -> int:
        return (32 if self.version == 4 else 128) - self.host_bits

    @property
    def cidr(self) -> str:
        """Only for a range that is a prefix."""
        version, first, last = self
        return f"{self.text(first)}/{(32 if version == 4 else 128) - (last - first).bit_length()}"

    def text(self, value: int) -> str:
        return inet_ntop(AF_INET, value.to_bytes(4)) if self.version == 4 else str(netaddr.IPAddress(value, 6))

    def cidrs(self) -> list[str]:
        return [str(found) for found in netaddr.iprange_to_cidrs(self.text(self.first), self.text(self.last))]

    def covers(self, other: Range) -> bool:
        return self.version == other.version and self.first <= other.first and other.last <= self.last

    def overlaps(self, other: Range) -> bool:
        return self.version == other.version and self.first <= other.last and other.first <= self.last

    def block(self, index: int, bits: int) -> Range:
        """The index-th of the prefixes that are `bits` longer."""
        version, first, last = self
        size = last - first + 1 >> bits
        if not size or not 0 <= index < 1 << bits:
            raise Refusal(f"{self.cidr} has no block {index} of {bits} bits.")
        return _range((version, first + index * size, first + (index + 1) * size - 1))

    def blocks_touched(self, other: Range, bits: int) -> Span | None:
        if not self.overlaps(other):
            return None
        size = self.size >> bits
        return (max(other.first, self.first) - self.first) // size, (min(other.last, self.last) - self.first) // size


# Twice as fast as the constructor, for what is made once for each block or NIC.
_range: Callable[[tuple[int, int, int]], Range] = partial(tuple.__new__, Range)


class RangeSet:
    def __init__(self, ranges: Iterable[Range] = ()) -> None:
        merged: list[list[int]] = []
        # Numbers are sorted several times as fast as named tuples.
        for version, first, last in sorted(sorted(ranges, key=_FIRST), key=_VERSION):
            if not merged or merged[-1][0] != version or merged[-1][2] + 1 < first:
                merged.append([version, first, last])
            elif merged[-1][2] < last:
                merged[-1][2] = last
        self.ranges = [Range(*found) for found in merged]

    def inside(self, outer: Range) -> list[Range]:
        if not self.ranges:
            return []
        start = bisect_left(self.ranges, (outer.version, outer.first), key=lambda found: (found.version, found.last))
        end = bisect_left(self.ranges, (outer.version, outer.last + 1), key=lambda found: (found.version, found.first))
        return [
            Range(outer.version, max(found.first, outer.first), min(found.last, outer.last))
            for found in self.ranges[start:end]
        ]

    def gaps(self, outer: Range) -> list[Range]:
        if not self.ranges:
            return [outer] if outer.first <= outer.last else []
        found, first = [], outer.first
        for hole in [*self.inside(outer), Range(outer.version, outer.last + 1, outer.last + 1)]:
            if first < hole.first:
                found.append(Range(outer.version, first, hole.first - 1))
            first = hole.last + 1
        return found

    def blocks_covered(self, base: Range, bits: int) -> list[Span]:
        """The blocks left with no address for a pod. A block's first and last address never are one."""
        size = base.size >> bits
        spans = [
            (max(0, -((base.first - found.first + 1) // size)), (found.last + 2 - base.first) // size - 1)
            for found in self.inside(base)
        ]
        return [(low, high) for low, high in spans if low <= high]


@lru_cache(maxsize=_CACHED)
def network_of(text: str) -> Range:
    """The prefix that an address, or an address with a length, lies in. Raises ValueError."""
    if not HAS_NETADDR:
        raise missing_library("netaddr")
    try:
        # A fleet has 100,000 of these, and netaddr takes six times as long over each.
        address, slash, length = text.partition("/")
        version = 6 if ":" in address else 4
        family, sizes = _FAMILIES[version]
        value, size = int.from_bytes(inet_pton(family, address)), sizes[slash + length]
    except (AttributeError, KeyError, OSError, ValueError):
        return _with_a_netmask(text)
    return _range((version, value & -size, value | size - 1))


def _with_a_netmask(text: str) -> Range:
    try:
        found = netaddr.IPNetwork(text)
    except (netaddr.AddrFormatError, TypeError) as error:
        raise ValueError(text) from error
    return Range(found.version, found.first, found.last)


def address_of(text: str) -> Range:
    return network_of(text.partition("/")[0])


def is_link_local(text: str) -> bool:
    return network_of("fe80::/10").covers(address_of(text)) if ":" in text else text.startswith("169.254.")


def is_address(text: str) -> bool:
    """With or without a prefix length."""
    try:
        network_of(text)
    except ValueError:
        return False
    return True


def parse_address(text: str, field: str) -> str:
    if "/" in text or not is_address(text):
        raise Refusal(f"{field} is {text!r}, which is not an IP address. Write one such as 10.0.1.1.")
    return network_of(text).cidr.partition("/")[0]


def parse_prefix(text: str, field: str) -> Range:
    if "/" not in text or not is_address(text):
        raise Refusal(
            f"{field} is {text!r}, which is not a network with a prefix length. Write one such as 10.8.0.0/16."
        )
    prefix = network_of(text)
    if address_of(text).first != prefix.first:
        raise Refusal(f"{field} is {text}, which has host bits set. Write {prefix.cidr}.")
    return prefix


def parse_exclusion(text: str, field: str) -> Range:
    ends = [end.strip() for end in text.split("-")]
    if len(ends) <= 2 and all(map(is_address, ends)) and not (len(ends) == 2 and "/" in text):
        first, last = network_of(ends[0]), network_of(ends[-1])
        if first.version == last.version and first.first <= last.last:
            return Range(first.version, first.first, last.last)
    raise Refusal(f"{field} is {text!r}. Write a network, an address, or a range such as 10.8.0.10-10.8.0.19.")
