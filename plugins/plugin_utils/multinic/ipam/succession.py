"""A replaced node's blocks go to its successor, also where that has blocks of its own by then."""

from __future__ import annotations

from ...engine.findings import Finding, failure
from ..model.context import PlanContext, RoleVariables, node_subject
from ..model.ledger import Block, Ledger, Rail
from ..model.network import Network
from ..model.usage import count_pods
from .allocator import BlockAllocator
from .draining import drain


def unfit_successor(node: str, variables: RoleVariables) -> str:
    """Returns why the node's successor cannot have its blocks, if it has one that cannot."""
    successor = variables.replace_nodes.get(node)
    if successor in (*variables.replace_nodes, *variables.decommission_nodes):
        return f"its successor {successor} is to leave as well. Correct multinic_replace_nodes."
    if list(variables.replace_nodes.values()).count(successor or "") > 1:
        return f"{successor} is the successor of another node too. Correct multinic_replace_nodes."
    return ""


def name_successors(ledger: Ledger, context: PlanContext) -> None:
    """Records each successor, since the clean-up may be confirmed only by a later run, which is not told of it."""
    for node, successor in context.variables.replace_nodes.items():
        if node in context.hosts and context.hosts[node].decommissioned:
            for rail, block in ledger.blocks_of(node):
                if not block.is_active:
                    rail.blocks[node] = block._replace(successor=successor)


def exchange_blocks(network: Network, ledger: Ledger, context: PlanContext) -> list[Finding]:
    """Gives each cleaned block to a successor that is on the rail already. The successor's own block drains."""
    findings = []
    for rail in ledger.rails:
        for block in [block for block in rail.blocks.values() if block.cleaned and rail.awaits_exchange(block)]:
            if obstacle := _obstacle(network, rail, block, context):
                message = f"Its blocks wait for {block.successor}. {obstacle}"
                findings.append(failure(node_subject(block.node), message, network.subject))
                continue
            own = rail.blocks[block.successor]
            drain(ledger, rail, own, context)
            del rail.blocks[block.node]
            rail.blocks[own.node] = own._replace(index=block.index, prefixes=block.prefixes)
    return findings


def _obstacle(network: Network, rail: Rail, block: Block, context: PlanContext) -> str:
    uses = context.usage.of(network.name, block.successor)
    if uses and network.data_plane.has_daemon:
        return f"Upstream's daemon cannot change a block under {count_pods(uses)}. Drain that node."
    if not BlockAllocator(network, rail).permits(block.successor, block.index):
        return "spec.pinnedBlocks ties one of the two to its block. Remove that pin."
    return context.allocation_hold
