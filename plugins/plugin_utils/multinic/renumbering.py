"""Fit a ledger to a changed spec. Nothing that a node holds moves without the brake's override."""

from __future__ import annotations

from dataclasses import replace

from ..engine.findings import Refusal, some
from .dealing import RailLayout, rail_indexes
from .ledger import Block, FormerBlock, Ledger, Rail
from .network import Network
from .world import World

_GEOMETRY = {
    "subnet": "spec.subnet",
    "ipv6Subnet": "spec.ipv6Subnet",
    "interfaceBlock": "spec.ipam.interfaceBlock",
    "hostBlock": "spec.ipam.hostBlock",
}


def refit(network: Network, ledger: Ledger, world: World) -> list[tuple[Rail, Block]]:
    """Take out the blocks that the spec no longer allows, keep them reserved, and return those that were in use."""
    allowed, displaced = rail_indexes(network), []
    for rail in list(ledger.rails):
        layout = None
        if rail.index in allowed and (network.subnets or rail.net_address):
            rail.ranges = network.ranges_of(rail.index, rail.net_address)
            layout = RailLayout(network, rail)
        else:
            ledger.rails.remove(rail)
        for block in list(rail.blocks.values()):
            if layout and layout.fits(block):
                # Adding IPv6 moves nothing.
                rail.blocks[block.node] = replace(block, prefixes=layout.prefixes(block.index))
            else:
                displaced.append((rail, rail.blocks.pop(block.node)))
    in_use = [(rail, block) for rail, block in displaced if block.is_active]
    if in_use and network.name not in world.policy.allow_renumber:
        raise Refusal(
            f"{_cause(network, ledger)} would move {len(in_use)} block(s) of "
            f"{some({block.node for _rail, block in in_use})}, "
            f"and {len({use.pod for use in world.usage.of(network.name)})} pod(s) use the network. "
            f"Undo the edit, or set multinic_allow_renumber={network.name}."
        )
    for rail, block in displaced:
        since = world.now if block.retired_at is None else block.retired_at
        ledger.former += [
            FormerBlock(block.node, rail.index, prefix, since) for prefix in block.prefixes if not block.pending
        ]
    return in_use


def _cause(network: Network, ledger: Ledger) -> str:
    edits = [
        f"{field} from {ledger.config.get(key, '')!r} to {network.config.get(key, '')!r}"
        for key, field in _GEOMETRY.items()
        if ledger.config.get(key) != network.config.get(key)
    ]
    return (
        f"Changing {' and '.join(edits)}" if edits else "spec.ipam.excludeCIDRs, spec.pinnedBlocks or a rail's supernet"
    )
