"""Fit a ledger to a changed spec. Nothing that a node holds moves without the brake's override."""

from __future__ import annotations

from ....module_utils.common import plural
from ...engine.findings import Refusal, join_names
from ..model.addresses import RangeSet, network_of
from ..model.context import PlanContext
from ..model.ledger import Block, FormerBlock, Ledger, Rail
from ..model.network import Network
from ..model.usage import count_pods
from .allocator import BlockAllocator, rail_indexes
from .splitting import can_split, split_blocks

GEOMETRY = {
    "subnet": "spec.subnet",
    "ipv6Subnet": "spec.ipv6Subnet",
    "interfaceBlock": "spec.ipam.interfaceBlock",
    "hostBlock": "spec.ipam.hostBlock",
}
_COUNTED = {"interfaceBlock": "rails", "hostBlock": "nodes"}


def refit(network: Network, ledger: Ledger, context: PlanContext) -> list[tuple[Rail, Block]]:
    """Take out the blocks that the spec no longer allows, keep them reserved, and return those that were in use."""
    allowed, displaced = rail_indexes(network), []
    was_excluded = RangeSet(map(network_of, ledger.config.get("excludeCIDRs") or ()))
    for rail in list(ledger.rails):
        allocator = None
        if rail.index in allowed and (network.subnets or rail.net_address or not network.has_blocks):
            earlier, rail.ranges = rail.ranges, network.ranges_of(rail.index, rail.net_address)
            allocator = BlockAllocator(network, rail)
            if can_split(network, ledger) and earlier and earlier == rail.ranges[: len(earlier)]:
                split_blocks(network, ledger, rail, context)
        else:
            ledger.rails.remove(rail)
        for block in list(rail.blocks.values()):
            prefixes = allocator.refitted(block) if allocator else None
            if prefixes is None:
                displaced.append((rail, rail.blocks.pop(block.node)))
                continue
            if network.excluded.ranges:
                ledger.former += _newly_excluded(network, was_excluded, rail, block, context.now)
            if prefixes != block.prefixes:
                rail.blocks[block.node] = block._replace(prefixes=prefixes)
    in_use = [(rail, block) for rail, block in displaced if block.is_active]
    uses = context.usage.of(network.name)
    advice = _split_advice(network, ledger)
    if in_use and uses and (advice or network.data_plane.has_daemon):
        # The daemon would go on allocating from the old pools, which the running pods need.
        fix = advice or f"Stop them and set multinic_allow_renumber={network.name}, or undo the edit."
        raise Refusal(f"{_cause(network, ledger)} would move blocks under {count_pods(uses)}. {fix}")
    if in_use and not context.allows("allow_renumber", network.name):
        raise Refusal(
            f"{_cause(network, ledger)} would move {plural(len(in_use), 'block')} of "
            f"{join_names({block.node for _rail, block in in_use})}, "
            f"and {plural(len({use.pod for use in uses}), 'pod uses', 'pods use')} the network. "
            f"{advice and advice + ' '}{_pin_advice(network, ledger, in_use)}{_way_back(network, ledger)}, "
            f"or set multinic_allow_renumber={network.name}."
        )
    for rail, block in displaced:
        since = context.now if block.retired_at is None else block.retired_at
        ledger.former += [
            FormerBlock(block.node, rail.index, prefix, since)
            for prefix in block.prefixes
            if not (block.pending or block.cleaned)
        ]
    return in_use


def _newly_excluded(network: Network, was_excluded: RangeSet, rail: Rail, block: Block, now: int) -> list[FormerBlock]:
    """An exclusion frees addresses for others only once the node and its pods have let go of them."""
    sent = () if block.pending or block.cleaned else block.prefixes
    parts = (part for prefix in sent for hole in network.excluded.inside(prefix) for part in was_excluded.gaps(hole))
    return [FormerBlock(block.node, rail.index, network_of(cidr), now) for part in parts for cidr in part.cidrs()]


def _split_advice(network: Network, ledger: Ledger) -> str:
    """Returns how to grow in place, for an edit that only the daemon data plane keeps from being a split."""
    edited = {key for key in GEOMETRY if ledger.config.get(key) != network.config.get(key)}
    if (
        not ledger.data_plane.has_daemon
        or edited != {"hostBlock"}
        or network.host_bits < ledger.config.get("hostBlock", 0)
    ):
        return ""
    return (
        "The daemon cannot split a block. To grow with no restart of a pod, first run with the earlier size and "
        "spec.dataPlane node, and then make this edit."
    )


def _pin_advice(network: Network, ledger: Ledger, displaced: list[tuple[Rail, Block]]) -> str:
    """A split changes which block a hostIndex stands for."""
    pinned = {pin.node for pin in network.pins if pin.host_index is not None}
    more_bits = network.host_bits - ledger.config.get("hostBlock", 0)
    for _rail, block in displaced if can_split(network, ledger) else ():
        if block.node in pinned:
            return (
                f"In spec.pinnedBlocks, the block of {block.node} now starts at hostIndex {block.index << more_bits}. "
            )
    return ""


def _way_back(network: Network, ledger: Ledger) -> str:
    """A capacity that has replaced the bits has no earlier value to go back to, so this names one."""
    sizes = {counted: ledger.config.get(key, 0) for key, counted in _COUNTED.items()}
    edited = {key for key in GEOMETRY if ledger.config.get(key) != network.config.get(key)}
    # With a new subnet as well, the earlier capacity would not keep the blocks.
    if "capacity" in network.spec and ledger.has_blocks and edited and edited <= _COUNTED.keys():
        return f"Keep spec.capacity at {{rails: {1 << sizes['rails']}, nodes: {1 << sizes['nodes']}}}"
    return "Undo the edit"


def _edit(network: Network, ledger: Ledger, key: str) -> str:
    before, after = ledger.config.get(key, ""), network.config.get(key, "")
    if key in _COUNTED and "capacity" in network.spec:
        return f"spec.capacity.{_COUNTED[key]} from room for {1 << (before or 0)} to room for {1 << after}"
    return f"{GEOMETRY[key]} from {before!r} to {after!r}"


def _cause(network: Network, ledger: Ledger) -> str:
    if network.has_blocks != ledger.has_blocks:
        return "Changing spec.ipam.type"
    edits = [_edit(network, ledger, key) for key in GEOMETRY if ledger.config.get(key) != network.config.get(key)]
    return (
        f"Changing {' and '.join(edits)}" if edits else "spec.ipam.excludeCIDRs, spec.pinnedBlocks or a rail's supernet"
    )
