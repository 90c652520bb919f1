"""A network's addresses against those of everyone else who holds some or hands them out.

Addresses that a network is about to take are refused at any overlap. Those that it has already fail it only where one
address can really be on two interfaces, so that an idle or unconnected NAD cannot fail a running network. Nor
can one tenant's NAD fail the network of others.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from ....module_utils.common import parse_object
from ...engine.findings import Finding, Refusal
from ...engine.kube.objects import Obj, Ref, Snapshot
from ..model.addresses import Range, RangeSet, address_of, is_address
from ..model.context import PlanContext
from ..model.data_planes import IPAM_TYPE
from ..model.kinds import NAD, OTHER_POOLS
from ..model.ledger import Ledger
from ..model.network import Network
from ..model.other_ipams import Pool, ipam_configs, nad_ipams, named_pools, pools_of, pools_of_object, routes_of_object
from ..model.tenancy import owners_namespaces
from .advice import exclusions_for, or_exclude, renumbering_caveat
from .conflicts import SET_ASIDE, usable
from .ipam_pools import sources_of

# These plugins put a pod on no NIC of the node.
_UNCONNECTED = ("bridge", "ptp", "dummy", "tap")


class Holder(NamedTuple):
    pool: Pool
    name: str
    # Interfaces that may be on a rail have addresses from it now.
    is_active: bool
    nad: str = ""
    # Of its NAD, if it is one.
    namespace: str = ""


class Holders:
    def __init__(
        self,
        live: Snapshot,
        context: PlanContext,
        foreign_nads: list[Ref],
        in_use: list[tuple[Range, str]],
        on_nodes: set[Range],
    ) -> None:
        self._on_nodes, self._in_use = on_nodes, in_use
        self.on_nodes = RangeSet(on_nodes)
        self._pool_objects = [
            (ref, obj.get("spec", {})) for kind in OTHER_POOLS for ref, obj in live.get(kind, {}).items()
        ]
        self._ipams = [
            *(holder for ref in sorted(foreign_nads, key=str) for holder in _of_nad(ref, live[NAD][ref], context)),
            *(
                Holder(pool, f"{OTHER_POOLS[ref.kind]}'s {ref}", False)
                for ref, spec in self._pool_objects
                for pool in pools_of_object(OTHER_POOLS[ref.kind], spec)
            ),
        ]

    @cached_property
    def _cluster(self) -> list[Holder]:
        return [Holder(_fixed(found), name, found in self._on_nodes) for found, name in self._in_use]

    def routes_of(self, network: Network) -> tuple[Obj, ...]:
        """Returns the routes of the pool objects that the network names."""
        return tuple(route for _ref, spec in self._named_by(network) for route in routes_of_object(spec))

    def check(self, network: Network, ledger: Ledger, before: Ledger | None) -> list[Finding]:
        """Returns what is amiss with the addresses that the network had before. Refuses new ones."""
        for ref, spec in self._named_by(network):
            issued = (found for pool in pools_of_object(OTHER_POOLS[ref.kind], spec) for found in pool.ranges)
            if held := [part for found in issued for part in self.on_nodes.inside(found)]:
                # Neither field takes a prefix.
                is_spiderpool = OTHER_POOLS[ref.kind] == "spiderpool"
                place = "spec.excludeIPs" if is_spiderpool else "spec.exclusions, with startIP and endIP"
                raise Refusal(
                    f"spec.ipam names {ref}, which has a node's address ({_shown(held[0])}). "
                    f"Add {', '.join(map(_shown, exclusions_for(held)))} to its {place}."
                )
        overlaps = list(self._overlaps(network, ledger))
        if not overlaps:
            return []
        had = usable(before) if before and before.removed_at is None else RangeSet()
        allocated = RangeSet(prefix for rail in ledger.rails for block in rail.active() for prefix in block.prefixes)
        findings: dict[tuple[bool, bool], Finding] = {}
        owners = {"", *owners_namespaces(network.spec)}
        fixes = {field: _way_out(field, overlaps, ledger, before) for field in {field for field, *_rest in overlaps}}
        for field, holder, shared in overlaps:
            new = [gap for found in shared for gap in had.gaps(found)]
            message = f"{field} overlaps {holder.name} ({_shown((new or shared)[0])}). {fixes[field]}"
            if new:
                raise Refusal(message)
            is_live = holder.is_active and (not ledger.has_blocks or any(map(allocated.inside, shared)))
            fails = is_live and holder.namespace in owners
            if is_live and not fails:
                message = (
                    f"{field} overlaps {holder.name} ({_shown(shared[0])}), which pods use, so an address can be "
                    "on two interfaces. Have that NAD changed or deleted."
                )
            # One of each kind is enough to act on.
            findings.setdefault((is_live, fails), Finding(network.subject, message, fails))
        return list(findings.values())

    def _named_by(self, network: Network) -> list[tuple[Ref, Obj]]:
        configs = ipam_configs(network.ipam, [rail.ipam for rail in network.rails])
        named = {entry for config in configs for entry in named_pools(config)}
        return [(ref, spec) for ref, spec in self._pool_objects if (ref.kind.name, ref.name) in named]

    def _overlaps(self, network: Network, ledger: Ledger) -> Iterator[tuple[str, Holder, list[Range]]]:
        own_names = {network.name, *(f"{network.name}-{rail.index}" for rail in ledger.rails)}
        # A NAD that has the name of one of the network's files gets its addresses from that file.
        ipams = [holder for holder in self._ipams if holder.nad not in own_names]
        if ledger.has_blocks:
            ours = usable(ledger)
            field = "spec.subnet" if network.subnets else "A rail's network, which the pods share,"
            for holder in ipams:
                if shared := [part for found in holder.pool.ranges for part in ours.inside(found)]:
                    yield field, holder, shared
        for source in sources_of(ledger):
            for holder in (*self._cluster, *ipams):
                # People set a pool's own range aside, to keep other networks out of it.
                is_its_own = holder.name == SET_ASIDE and source.pool.prefix.covers(holder.pool.prefix)
                shared = source.pool.collision(holder.pool)
                if shared and not (is_its_own and all(map(holder.pool.prefix.covers, source.pool.ranges))):
                    yield source.field, holder, shared


def _way_out(field: str, overlaps: list[tuple[str, Holder, list[Range]]], ledger: Ledger, before: Ledger | None) -> str:
    """Returns the advice that ends every overlap of one field."""
    taken = [part for other, _holder, shared in overlaps if other == field for part in shared]
    if ledger.has_blocks:
        exclusion = or_exclude(taken, replace(ledger, former=[]).ranges(), "spec.ipam.excludeCIDRs")
        return f"Choose another subnet{exclusion}.{renumbering_caveat(before)}"
    prefixes = (source.pool.prefix for source in sources_of(ledger) if source.field == field)
    return f"Choose another range{or_exclude(taken, prefixes, 'the exclusions of that IPAM')}."


def _of_nad(ref: Ref, nad: Obj, context: PlanContext) -> list[Holder]:
    ipams = list(nad_ipams(nad))
    uses = [use for use in context.usage.through(ref.name, ref.namespace) if use.rail is None]
    config = parse_object(nad.get("spec", {}).get("config"))
    first = config["plugins"][0] if isinstance(config.get("plugins"), list) and config["plugins"] else config
    is_active = bool(uses) and not (isinstance(first, dict) and first.get("type") in _UNCONNECTED)
    pools = [pool for ipam in ipams for pool in pools_of(ipam)]
    if pools or any(ipam.get("type") == IPAM_TYPE for ipam in ipams):
        return [Holder(pool, str(ref), is_active, namespace=ref.namespace) for pool in pools]
    # With DHCP, a pool elsewhere or a file on the node, only its pods show its addresses.
    return [
        Holder(_fixed(address_of(text)), f"the address of pod {use.pod} on {ref}", is_active, ref.name, ref.namespace)
        for use in uses
        for text in use.addresses
        if is_address(text)
    ]


def _fixed(found: Range) -> Pool:
    return Pool("static", found, (found,))


def _shown(found: Range) -> str:
    return found.text(found.first) if found.size == 1 else f"{found.text(found.first)}-{found.text(found.last)}"
