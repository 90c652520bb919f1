"""Room for more nodes without moving a pod: each node keeps a part of its block, and the rest drains."""

from __future__ import annotations

from collections import Counter
from itertools import chain, takewhile

from ...engine.findings import Refusal
from ..model.context import PlanContext
from ..model.ledger import Block, Ledger, Rail
from ..model.network import Network
from .allocator import BlockAllocator, avoided_addresses
from .draining import addresses_in_use, drain


def can_split(network: Network, ledger: Ledger) -> bool:
    """Whether the spec has smaller blocks than the ledger.

    Upstream's daemon cannot follow a split: it writes a pool's records back whole and with no precondition, by their
    offset in the pool, and it takes either of two pools for one NIC.
    """
    is_ours = (
        network.data_plane.has_cni_files
        and ledger.data_plane.has_cni_files
        and network.has_blocks
        and ledger.has_blocks
    )
    return is_ours and network.host_bits > ledger.config.get("hostBlock", 0)


def split_blocks(network: Network, ledger: Ledger, rail: Rail, context: PlanContext) -> None:
    """Shrinks each of the rail's blocks to one of its parts. A block with no part that the spec allows is left."""
    if rail.blocks and context.allocation_hold:
        raise Refusal(f"Its blocks are not split yet. {context.allocation_hold}")
    allocator = BlockAllocator(network, rail)
    usable = allocator.usable(avoided_addresses(network, context))

    def part_to_keep(block: Block) -> int | None:
        first, last = allocator.touched(block.prefixes[0])[0]
        if network.rail(rail.key).gateway == "block":
            # The switch has the block's first address, and running pods route through it.
            last = first
        in_use = Counter(map(allocator.index_of, addresses_in_use(ledger.name, block.node, context)))
        busiest = sorted((index for index in in_use if index is not None), key=lambda index: (-in_use[index], index))
        others = takewhile(lambda index: first <= index <= last, usable.starting_at(first))
        wishes = [allocator.pins[block.node]] if block.node in allocator.pins else chain(busiest, others)
        return next(
            (index for index in wishes if first <= index <= last and allocator.permits(block.node, index)), None
        )

    for node, block in rail.blocks.items():
        index = part_to_keep(block) if block.prefixes else None
        if index is not None:
            drain(ledger, rail, block, context)
            rail.blocks[node] = block._replace(index=index, prefixes=allocator.prefixes(index)[: len(block.prefixes)])
