"""What a network must not collide with: other networks, the cluster's own addresses, and names."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import product

from ....module_utils.common import parse_object
from ...engine.findings import Refusal
from ...engine.kube.objects import Snapshot
from ..model.addresses import Range, RangeSet, address_of, is_address, network_of, parse_exclusion
from ..model.capacity import bits_for, size_to_write
from ..model.context import PlanContext, bare_addresses
from ..model.kinds import API_SERVICE, LEDGER, NETWORK, NODE, POD, SERVICE_RANGE
from ..model.ledger import Ledger
from ..model.network import Network
from ..model.usage import has_own_default_network
from .advice import or_exclude, renumbering_caveat
from .ipam_pools import sources_of

SET_ASIDE = "multinic_reserved_ranges"


def reserved_ranges(live: Snapshot, written: Iterable[str]) -> list[tuple[Range, str]]:
    """The ranges that are set aside, each with its purpose."""
    return [
        *((parse_exclusion(text, SET_ASIDE), SET_ASIDE) for text in written),
        *(
            (network_of(text), "the service range")
            for found in live[SERVICE_RANGE].values()
            for text in found["spec"]["cidrs"]
        ),
        *(
            (network_of(text), f"the pod range of {ref}")
            for ref, node in live[NODE].items()
            for text in node["podCIDRs"]
        ),
    ]


def cluster_ranges(live: Snapshot, context: PlanContext, on_nodes: list[tuple[Range, str]]) -> list[tuple[Range, str]]:
    """Those, and each single address that is in use already."""
    return [*context.reserved_ranges, *_addresses_of_the_api(live), *on_nodes, *_addresses_of_pods(live)]


def check_addresses(network: Network, ledger: Ledger | None, in_use: list[tuple[Range, str]]) -> None:
    fields = ("spec.subnet", "spec.ipv6Subnet")
    for field, subnet in zip(fields, network.subnets, strict=False):
        issued = RangeSet(network.excluded.gaps(subnet))
        for found, user in in_use:
            if found.overlaps(subnet) and issued.inside(found):
                shown = found.text(found.first) if found.size == 1 else ", ".join(found.cidrs())
                taken = (part for other, _user in in_use for part in issued.inside(other))
                raise Refusal(
                    f"{field} {subnet.cidr} overlaps {user} ({shown}). "
                    f"Choose another subnet{or_exclude(taken, [subnet], 'spec.ipam.excludeCIDRs')}."
                    f"{renumbering_caveat(ledger)}"
                )


def check_other_networks(ledger: Ledger, others: Iterable[Ledger]) -> None:
    ours = usable(ledger)
    for other in others:
        if not (other.has_blocks or ledger.has_blocks):
            _check_shared_pools(ledger, other)
            continue
        for found in usable(other).ranges:
            shared = ours.inside(found)
            if shared:
                fix = "Choose another subnet."
                if other.removed_at is not None:
                    fix = (
                        "That is being removed. Run again once its nodes are clean, "
                        f"or set multinic_release_networks={other.name}."
                    )
                raise Refusal(
                    f"{'spec.subnet' if ledger.has_blocks else 'spec.ipam'} overlaps network "
                    f"{other.name} in {shared[0].cidrs()[0]}. {fix}"
                )
    ranges = [found for rail in ledger.rails for found in rail.ranges]
    if sum(found.size for found in RangeSet(ranges).ranges) < sum(found.size for found in ranges):
        bits = bits_for(len(ledger.rails))
        room = size_to_write(parse_object(ledger.accepted), "rails", bits)
        raise Refusal(
            "spec.subnet is empty and two rails' networks overlap, so their blocks would. "
            f"Set spec.subnet{f', with {room}' if ledger.config['interfaceBlock'] < bits else ''}."
        )


def check_names(name: str, others: Iterable[str]) -> None:
    for other in others:
        short, long = sorted((name, other), key=len)
        if re.fullmatch(rf"{re.escape(short)}-[0-9]+", long):
            raise Refusal(
                f"metadata.name collides with network {other}: {long} also names a rail of {short}. Rename it."
            )


def _check_shared_pools(ledger: Ledger, other: Ledger) -> None:
    """Two networks may well share one pool of another IPAM."""
    for own, theirs in product(sources_of(ledger), sources_of(other)):
        shared = own.pool.collision(theirs.pool)
        if shared:
            raise Refusal(
                f"{own.field} overlaps network {other.name} in {shared[0].cidrs()[0]}, from a separate pool. Choose "
                f"another range, or share its pool: the same IPAM, range and network_name ({theirs.pool.name!r})."
            )


def usable(ledger: Ledger) -> RangeSet:
    """Returns the addresses that the network's pods may get or still have."""
    if not ledger.has_blocks and ledger.accepted:
        pooled = (found for source in sources_of(ledger) for found in source.pool.ranges)
        return RangeSet([*pooled, *(old.prefix for old in ledger.former)])
    excluded = RangeSet(network_of(text) for text in ledger.config.get("excludeCIDRs") or () if is_address(text))
    return RangeSet(
        [*(gap for found in ledger.ranges() for gap in excluded.gaps(found)), *(old.prefix for old in ledger.former)]
    )


def node_addresses(live: Snapshot, context: PlanContext) -> Iterator[tuple[Range, str]]:
    """Yields every address of every Node and NIC. A machine that answers keeps its own, with or without a Node."""
    yield from _addresses_of_nodes(live)
    for host in context.hosts.values():
        subject = host.subject
        for nic in host.nics if host.exists or host.facts else ():
            for text in bare_addresses(nic):
                yield network_of(text), f"{nic['interfaceName']} of {subject}"


def cluster_addresses(live: Snapshot) -> list[tuple[Range, str]]:
    """Returns the addresses that a node must go on reaching: of the API's Service, the Nodes and the pods."""
    return [*_addresses_of_the_api(live), *_addresses_of_nodes(live), *_addresses_of_pods(live)]


def _addresses_of_nodes(live: Snapshot) -> Iterator[tuple[Range, str]]:
    for ref, node in live[NODE].items():
        yield from ((address_of(text), f"an address of {ref}") for text in node["addresses"] if is_address(text))


def _addresses_of_the_api(live: Snapshot) -> Iterator[tuple[Range, str]]:
    for service in live[API_SERVICE].values():
        yield from (
            (address_of(text), "the service range")
            for text in service["spec"].get("clusterIPs", ())
            if is_address(text)
        )


def _addresses_of_pods(live: Snapshot) -> Iterator[tuple[Range, str]]:
    # Calico and Cilium keep their pod ranges to themselves, but the pods show them.
    ours = {ref.name for kind in (LEDGER, NETWORK) for ref in live[kind]}
    for ref, pod in live[POD].items():
        if not has_own_default_network(pod, ours):
            yield from ((address_of(text), f"the pod range, in which {ref} runs") for text in pod["podIPs"])
