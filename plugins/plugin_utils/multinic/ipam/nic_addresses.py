"""The NICs' own addresses, from `host.subnet`. A node keeps its address, and no other node gets it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import chain

from ....module_utils.contract import Nic
from ...engine.findings import Refusal, join_names
from ..model.addresses import Range, RangeSet, address_of, is_address, network_of
from ..model.context import Host, PlanContext, nic_addresses
from ..model.ledger import Ledger, Setup
from ..model.network import Network
from ..model.nic_settings import NicSettings, added_addresses, is_restored
from ..model.rails import RailSpec
from .draining import addresses_in_use
from .fabrics import stable_addresses
from .links import Unusable, lacks_carrier


def divide_subnets(network: Network, ledger: Ledger) -> dict[str, Range]:
    """Returns, by rail key, where its NICs get their addresses. A rail keeps its share of the network's subnet."""
    settings = {rail.key: rail.settings for rail in network.rails if rail.settings}
    subnets = {key: found.subnet for key, found in settings.items() if found.subnet}
    heirs = [key for key in subnets if settings[key].is_subnet_shared]
    if not heirs:
        return subnets
    whole, bits = subnets[heirs[0]], max(network.interface_bits, (len(heirs) - 1).bit_length())
    if whole.host_bits - bits < 2:
        raise Refusal(
            f"spec.host.subnet {whole.cidr} is too small to divide among {1 << bits} rails. "
            "Use a larger one, or give each rail its own."
        )
    free = [whole.block(index, bits) for index in range(1 << bits)]
    shares = {rail.key: rail.host_subnet for rail in ledger.rails if rail.key in heirs and rail.host_subnet in free}
    unused = (share for share in free if share not in shares.values())
    return subnets | {key: shares.get(key) or next(unused) for key in heirs}


class NicAddresses:
    def __init__(
        self, network: Network, ledger: Ledger, others: list[Ledger], subnets: dict[str, Range], context: PlanContext
    ) -> None:
        self._network, self._subnets, self._context = network, subnets, context
        configs = [network.config, *(other.config for other in others)]
        pools = (text for config in configs for text in config.get("foreignRanges", ()))
        reserved = (found for found, _purpose in context.reserved_ranges)
        self._barred = RangeSet([*network.excluded.ranges, *reserved, *map(network_of, pools)])
        # By (node, link), and by address the nodes for which it is recorded, and those that are seen to have it.
        self._recorded: dict[tuple[str, str], list[Setup]] = defaultdict(list)
        self._reserved: dict[Range, set[str]] = defaultdict(set)
        self._seen: dict[Range, set[str]] = defaultdict(set)
        self._shared: set[str] = set()
        for found in (ledger, *others):
            for block in (block for rail in found.rails for block in rail.blocks.values()):
                setup = block.port.setup
                if setup and setup.address:
                    self._recorded[block.node, block.port.master].append(setup)
                    self._reserved[address_of(setup.address)].add(block.node)
                    self._shared |= set() if found is ledger else {setup.address}
        for host in context.hosts.values():
            own = (text for nic in host.nics if not nic.get("transient") for text in nic_addresses(nic))
            for text in filter(is_address, (*own, *host.internal_ips)):
                self._seen[address_of(text)].add(host.name)
        self._ledgers = [ledger, *others]
        self._free: dict[str, Iterator[str]] = {}

    def choose(
        self, rail: RailSpec, settings: NicSettings, host: Host, link: Nic, held: Setup | None
    ) -> tuple[str, bool]:
        """Returns the link's address with its length, and whether that is the host's own, which is kept."""
        recorded = list(self._recorded.get((host.name, link["interfaceName"]), ()))
        # The rail's NIC may have been renamed or replaced.
        recorded += [held] if held and held.address and held.address not in self._shared else []
        present = [
            text
            for text in stable_addresses(link)
            if settings.subnet and settings.subnet.covers(address_of(text))
            if text not in link.get("floatingAddresses", ()) and network_of(text).size > 1
        ]
        ours = [setup.address for setup in recorded if not setup.is_kept] + added_addresses(link)
        fitting = [text for text in ours if self._fits(text, rail, settings, host)]
        kept = [setup.address for setup in recorded if setup.is_kept]
        foreign = sorted((text for text in present if text not in ours), key=lambda text: text not in kept)
        if foreign and not set(fitting) & set(present):
            self._check_is_alone(foreign[0], host, link)
            return foreign[0], True
        if (
            kept
            and settings.subnet
            and settings.subnet.covers(address_of(kept[0]))
            and self._returns(kept[0], host, link)
        ):
            return kept[0], True
        fitting += [text for text in kept if self._fits(text, rail, settings, host)]
        address = fitting[0] if fitting else self._fresh(rail, settings)
        self._reserved[address_of(address)].add(host.name)
        _check_no_other_nic_is_there(address, settings, host, link)
        return address, False

    def _returns(self, text: str, host: Host, link: Nic) -> bool:
        """Returns whether an address of the host's own, which the link lacks now, is to come back as such."""
        address = address_of(text)
        is_free = not (self._barred.inside(address) or self._seen.get(address, set()) - {host.name})
        # Without carrier, networkd takes it away.
        return lacks_carrier(link) or (is_free and is_restored(text, host))

    def _fits(self, text: str, rail: RailSpec, settings: NicSettings, host: Host) -> bool:
        subnet, link, address = self._subnets[rail.key], network_of(text), address_of(text)
        is_in_place = subnet.covers(link) and link.size == 2 if settings.is_point_to_point else link == subnet
        if not is_in_place or self._barred.inside(address) or address.first in _gateways(rail, link):
            return False
        # The ledger decides between a node and its clone.
        holders = self._reserved.get(address) or self._seen.get(address) or {host.name}
        return host.name == min(holders)

    def _check_is_alone(self, text: str, host: Host, link: Nic) -> None:
        address = address_of(text)
        holders = self._seen.get(address, set()) | self._reserved.get(address, set())
        rivals = {node for node in holders - {host.name} if not self._context.is_gone(node)}
        if rivals:
            # The node that it is recorded for would only get it back.
            intruders = (rivals | {host.name}) - (self._reserved.get(address) or holders)
            raise Unusable(
                f"{link['interfaceName']} has {text}, and so has Node {join_names(rivals)}. "
                f"Take it off {join_names(intruders) or 'all but one of them'}."
            )

    def _fresh(self, rail: RailSpec, settings: NicSettings) -> str:
        if self._context.allocation_hold:
            raise Unusable(f"Its NIC gets no address yet. {self._context.allocation_hold}")
        if rail.key not in self._free:
            self._free[rail.key] = self._links(rail) if settings.is_point_to_point else self._addresses(rail)
        address = next(self._free[rail.key], None)
        if address is None and not self._network.excluded.gaps(self._subnets[rail.key]):
            raise Unusable(f"spec.ipam.excludeCIDRs has all of {settings.subnet_field}. Narrow it to what others have.")
        if address is None:
            raise Unusable(
                f"{settings.subnet_field} has no address left in {self._subnets[rail.key].cidr}. "
                "Use a larger one while no pod is on the rail. Or release the nodes that have gone "
                "(multinic_release_nodes), and the run after that gives out their addresses."
            )
        return address

    def _links(self, rail: RailSpec) -> Iterator[str]:
        """The switch has a link's lower address, unless its gateway is `last`."""
        subnet = self._subnets[rail.key]
        barred = RangeSet([*self._barred.ranges, *(whole for whole, _size in self._pod_ranges(rail))])
        for gap in barred.gaps(subnet):
            for first in range(gap.first + gap.first % 2, gap.last, 2):
                # The first address of an IPv6 subnet stands for any router on it.
                is_anycast = subnet.version == 6 and first == subnet.first
                ends = [Range(subnet.version, value, value) for value in (first, first + 1)]
                if not (is_anycast or any(map(self._is_taken, ends))):
                    own = first if first + 1 in _gateways(rail, Range(subnet.version, first, first + 1)) else first + 1
                    yield f"{subnet.text(own)}/{ends[0].length - 1}"

    def _addresses(self, rail: RailSpec) -> Iterator[str]:
        subnet = self._subnets[rail.key]
        # Where pods share the subnet, only the first and the last address of a block are never a pod's.
        size = max((size for _whole, size in self._pod_ranges(rail)), default=1)
        is_wide = subnet.size > 2
        usable = Range(subnet.version, subnet.first + is_wide, subnet.last - (is_wide and subnet.version == 4))
        # A router that we know nothing of is most likely at either end, so those go last.
        inner = usable._replace(first=usable.first + 1, last=usable.last - 1)
        ends = (Range(subnet.version, value, value) for value in (usable.first, usable.last))
        for gap in chain(*(self._barred.gaps(part) for part in (inner, *ends) if part.first <= part.last)):
            for start in range(gap.first - gap.first % size, gap.last + 1, size):
                for value in (start, start + size - 1):
                    address = Range(subnet.version, value, value)
                    if gap.covers(address) and not self._is_taken(address) and value not in _gateways(rail, subnet):
                        yield f"{subnet.text(value)}/{subnet.length}"

    def _pod_ranges(self, rail: RailSpec) -> list[tuple[Range, int]]:
        """Returns the ranges that blocks are cut from inside the rail's subnet, each with a block's size."""
        network = self._network
        own = () if network.subnets else network.ranges_of(0, rail.net_address)
        cut = [(whole, network.host_bits) for whole in own]
        # Its own ledger too, which may still have larger blocks.
        for ledger in (ledger for ledger in self._ledgers if not ledger.config.get("subnet")):
            cut += [(whole, ledger.config["hostBlock"]) for found in ledger.rails for whole in found.ranges]
        return [(whole, max(1, whole.size >> bits)) for whole, bits in cut if whole.overlaps(self._subnets[rail.key])]

    def _is_taken(self, address: Range) -> bool:
        is_nodes = address in self._reserved or address in self._seen
        return is_nodes or bool(self._context.fabric_addresses.inside(address) or self._of_pods.inside(address))

    @cached_property
    def _of_pods(self) -> RangeSet:
        """What pods may have from blocks of another size, or from an earlier subnet."""
        formers = (old.prefix for ledger in self._ledgers for old in ledger.former)
        found = [Range(old.version, old.first + 1, old.last - 1) if old.size > 2 else old for old in formers]
        for ledger in self._ledgers:
            for node in ledger.nodes():
                found += addresses_in_use(ledger.name, node, self._context)
        return RangeSet(found)


def _gateways(rail: RailSpec, link: Range) -> set[int]:
    """Returns the addresses on a link that the rail says are its switch's."""
    is_wide = link.size > 2
    ends = {"first": link.first + is_wide, "last": link.last - (is_wide and link.version == 4)}
    return {address_of(text).first for text in rail.gateways} | {ends[key] for key in ends if key == rail.gateway}


def _check_no_other_nic_is_there(address: str, settings: NicSettings, host: Host, link: Nic) -> None:
    """A second route to a network would take traffic from the NIC that is on it."""
    for nic in host.nics:
        if nic["interfaceName"] != link["interfaceName"] and not (nic.get("transient") or nic.get("missing")):
            for text in nic_addresses(nic):
                if text not in added_addresses(nic) and network_of(text).overlaps(network_of(address)):
                    raise Unusable(
                        f"{settings.subnet_field} overlaps {text} of {nic['interfaceName']}, which is not this rail's "
                        f"{link['interfaceName']}. Choose another subnet."
                    )
