"""What the steps of a `multinic` run keep in its workspace, in the order in which they put it there."""

from __future__ import annotations

from dataclasses import dataclass

from ...engine.kube.platform import Platform
from ...engine.role import Outcome
from ...engine.run.workspace import Key
from ..model.option_types import PlanOptions
from ..plan.planner import MultinicPlan
from ..rollout.orders import Orders
from ..rollout.rotation import Rotation
from ..transport.interface import NodeTransport


@dataclass(frozen=True)
class Rollout:
    """What multinic_plan hands to the later cluster steps."""

    plan: MultinicPlan
    outcome: Outcome
    orders: Orders
    # The inventory hosts that differ.
    batches: list[list[str]]
    api_servers: set[str]
    transport: NodeTransport


# In quick mode: the inventory hosts that need no visit, and their Nodes.
UNVISITED: Key[dict[str, str]] = Key("unvisited hosts")
ROTATION: Key[Rotation] = Key("rotation")
# Set if a host's discovery has asked for the gate.
GATED: Key[bool] = Key("gated")
ROLLOUT: Key[Rollout] = Key("plan")
OPTIONS: Key[PlanOptions] = Key("options")
PLATFORM: Key[Platform] = Key("platform")
