"""The role's metrics: how full each network is."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from ...engine.kube.objects import Obj
from ...engine.report.metrics import Metric, Sample
from ..model.addresses import address_of, is_address
from ..model.context import PlanContext
from ..model.network import Network
from ..model.network_plan import NetworkPlan

OLDEST_VISIT = Metric("oldest_visit_age_seconds", "How long before the run's end every node had answered a visit.")
NODES = Metric("network_nodes", "Nodes that are on a network.")
READY_NODES = Metric("network_ready_nodes", "Those of them that can start its pods.")
BLOCKS = Metric("rail_blocks", "A rail's blocks, by state: used, reserved or free.")
ADDRESSES = Metric("rail_addresses", "Addresses for pods in the blocks that a rail's nodes have.")
ADDRESSES_USED = Metric("rail_addresses_used", "Those of them that are handed out.")
FULLEST_BLOCK = Metric("rail_fullest_block_ratio", "The share that is handed out, of the block with the least left.")


def network_samples(
    plans: list[NetworkPlan], described: list[Obj], context: PlanContext, latest: dict[str, Obj]
) -> Iterator[Sample]:
    """`described` is the same networks as the summary has them. `latest` are the leases after the nodes' orders."""
    for plan, summary in zip(plans, described, strict=True):
        if not (plan.network and plan.published):
            continue
        yield NODES.at(summary["nodes"], network=plan.name)
        yield READY_NODES.at(summary["ready_nodes"], network=plan.name)
        for rail, counted in zip(plan.published, summary["rails"], strict=True):
            # Another IPAM keeps its own books.
            if rail.ranges:
                labels = {"network": plan.name, "rail": rail.index}
                for state in ("used", "reserved", "free"):
                    yield BLOCKS.at(counted[f"blocks_{state}"], state=state, **labels)
        yield from _address_samples(plan, plan.network, _handed_out(plan, context, latest))


def _address_samples(
    plan: NetworkPlan, network: Network, handed_out: dict[str, list[tuple[int, int]]]
) -> Iterator[Sample]:
    """Of the first address family, which in dual stack runs out first."""
    for rail in (rail for rail in plan.published if rail.ranges):
        filled, blocks = [], rail.active()
        # A rail's blocks are all of one size.
        whole = network.pod_range(rail.key, blocks[0].prefixes[0]).size if blocks else 0
        for block in blocks:
            own, used, size = handed_out.get(block.node, []), 0, 0
            if not (own or network.excluded.ranges):
                filled.append((0, max(whole, 0)))
                continue
            for gap in network.excluded.gaps(network.pod_range(rail.key, block.prefixes[0])):
                used += bisect_right(own, (gap.version, gap.last)) - bisect_left(own, gap[:2])
                size += gap.size
            filled.append((used, size))
        labels = {"network": plan.name, "rail": rail.index}
        yield ADDRESSES.at(sum(size for _used, size in filled), **labels)
        yield ADDRESSES_USED.at(sum(used for used, _size in filled), **labels)
        yield FULLEST_BLOCK.at(round(max((used / size for used, size in filled if size), default=0), 4), **labels)


def _handed_out(plan: NetworkPlan, context: PlanContext, latest: dict[str, Obj]) -> dict[str, list[tuple[int, int]]]:
    """By node, in order. A lease or an allocation that has no pod is no more free than one that has."""
    leases = {name: host.facts.get("leases", {}) for name, host in context.hosts.items()} | latest
    texts = {name: set(found.get(plan.name, ())) for name, found in leases.items()}
    for use in context.usage.of(plan.name):
        texts.setdefault(use.node, set()).update(use.addresses)
    for spec in (pool["spec"] for pool in plan.pools.values()):
        texts.setdefault(spec["hostName"], set()).update(entry["address"] for entry in spec["allocations"])
    return {node: sorted({address_of(text)[:2] for text in found if is_address(text)}) for node, found in texts.items()}
