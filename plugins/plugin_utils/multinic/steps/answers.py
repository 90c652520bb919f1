"""What the nodes have answered in this run: to their orders, and to the probes of their batch."""

from __future__ import annotations

from ...engine.findings import Finding
from ...engine.run.workspace import Key, Workspace
from ..rollout.orders import Orders
from ..rollout.release import NodeResults, read_results
from ..transport.delivery import reply_of

Gate = tuple[dict[str, set[str]], dict[str, set[str]], list[Finding]]
GATE: Key[Gate] = Key("gate")


def gate_results(workspace: Workspace) -> Gate:
    """For each network the nodes that passed and those that failed, and the findings."""
    return workspace.get(GATE) or ({}, {}, [])


def has_judged_a_batch(workspace: Workspace) -> bool:
    return workspace.get(GATE) is not None


def node_results(workspace: Workspace, orders: Orders) -> NodeResults:
    return read_results(orders, {node: reply_of(workspace, node) for node in orders.by_node})
