"""One network in one run: what was found of it, and what is to become of it."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum

from ....module_utils.contract import Order
from ...engine.findings import Finding, failure
from ...engine.kube.changes import Change
from ...engine.kube.objects import Obj, Ref
from .context import node_subject
from .copies import with_own_containers
from .data_planes import DataPlane
from .kinds import LEDGER, NETWORK
from .ledger import Ledger, Rail
from .network import Network

Pools = dict[Ref, Obj]


@dataclass
class NadChanges:
    wanted: set[Ref] = field(default_factory=set)
    kept: set[Ref] = field(default_factory=set)
    publish: list[Change] = field(default_factory=list)
    withdraw: list[Change] = field(default_factory=list)
    # The device resource of each NAD, by its name.
    resources: dict[str, str] = field(default_factory=dict)
    # NADs of other people's that have the names we need, where that is more than one tenant's loss.
    collisions: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def fault_finding(node: str, rail: Rail, cause: str, network: str, fails: bool = False) -> Finding:
    """It goes into the status too. Unless it `fails`, the run goes on as it does past an unreachable node."""
    return Finding(node_subject(node), f"Rail {rail.key}: {cause}", fails, network, not fails, rail.key)


class NetworkState(Enum):
    ACTIVE = "served"
    TERMINATING = "being removed"
    # Neither its NADs nor the nodes are touched.
    BLOCKED = "held"
    PAUSED = "paused"


@dataclass
class NetworkPlan:
    name: str
    state: NetworkState = NetworkState.BLOCKED
    # The ledger as it was read, and as it is to be.
    before: Ledger | None = None
    ledger: Ledger | None = None
    network: Network | None = None
    published: list[Rail] = field(default_factory=list)
    unserved: set[str] = field(default_factory=set)
    # Node -> rail index -> why a pod would not work there. `add_fault` adds one.
    faults: dict[str, dict[int, str]] = field(default_factory=dict)
    # The (node, rail index) of those that last only as long as other pods do, and so cost the node no label.
    passing_faults: set[tuple[str, int]] = field(default_factory=set)
    # And those whose only cause is an earlier verification.
    quarantined: set[tuple[str, int]] = field(default_factory=set)
    # Selected nodes on which no NIC matches, and those that no run has discovered yet.
    without_rails: set[str] = field(default_factory=set)
    undiscovered: set[str] = field(default_factory=set)
    # Node -> the rails whose new pods are kept off it.
    avoided: dict[str, list[int]] = field(default_factory=dict)
    # Node -> the leases that belong to no pod.
    leaked: dict[str, set[str]] = field(default_factory=dict)
    nads: NadChanges = field(default_factory=NadChanges)
    claims: dict[str, Ledger] = field(default_factory=dict)
    pools: Pools = field(default_factory=dict)
    # Its NADs as they were read: those of the rails, and the daemon's.
    rail_nads: dict[Ref, Obj] = field(default_factory=dict)
    daemon_nads: dict[Ref, Obj] = field(default_factory=dict)
    # Namespaces in which someone else's NAD has its name.
    name_taken_in: set[str] = field(default_factory=set)
    # While it leaves the daemon: the nodes whose pools are not stopped, and node -> CNI name -> address -> pod.
    with_daemon: set[str] = field(default_factory=set)
    seeds: dict[str, Obj] = field(default_factory=dict)
    # Other projects' objects.
    side_writes: list[Change] = field(default_factory=list)
    side_deletes: list[Change] = field(default_factory=list)
    # What the ledger says, or else what the operator or a lost ledger has left.
    recorded_plane: DataPlane = DataPlane.UNDECIDED
    # It has had a ledger, whether or not it still has one.
    had_ledger: bool = False
    # Why the intent, or its removal, is not followed.
    refusal: str = ""
    # The spec that the planner has refused.
    refused_spec: Obj = field(default_factory=dict)
    # Why new pods do not get their rails yet, where nothing has failed so far.
    awaited_policy: str = ""
    # What the condition Ready cannot vouch for.
    caveat: str = ""
    findings: list[Finding] = field(default_factory=list)

    @property
    def ref(self) -> Ref:
        return Ref(NETWORK, self.name)

    @property
    def ledger_ref(self) -> Ref:
        return Ref(LEDGER, self.name)

    @property
    def data_plane(self) -> DataPlane:
        return self.ledger.data_plane if self.ledger else self.recorded_plane

    @property
    def leaves_daemon(self) -> bool:
        return self.data_plane.has_cni_files and bool(self.pools or self.daemon_nads)

    @property
    def is_unaccounted(self) -> bool:
        """Blocks may be out that no readable ledger lists."""
        return (
            bool(self.ledger.awaiting)
            if self.ledger
            else self.had_ledger and self.state is not NetworkState.TERMINATING
        )

    def copy(self) -> NetworkPlan:
        """Returns a plan that can take further faults and changes of its ledger. Its blocks are shared."""
        other = with_own_containers(self)
        other.faults = {node: dict(causes) for node, causes in self.faults.items()}
        other.network, other.before = self.network, self.before
        if self.ledger:
            other.ledger = self.ledger.copy()
            copies = dict(zip(map(id, self.ledger.rails), other.ledger.rails, strict=True))
            other.published = [copies.get(id(rail)) or with_own_containers(rail) for rail in self.published]
            other.before = other.ledger if self.before is self.ledger else self.before
        return other

    def handover_of(self, node: str) -> Order:
        """What a node's order needs while the network leaves the daemon."""
        if not self.leaves_daemon:
            return {}
        had_routes = bool(self.before and self.before.has_routes)
        return {"replaces_daemon": True, "had_routes": had_routes, "seeds": self.seeds.get(node, {})}

    def has_pending_block(self, node: str) -> bool:
        return any(rail.blocks[node].pending for rail in self.published if node in rail.blocks)

    def add_fault(self, node: str, rail: Rail, cause: str, fails: bool = False, is_passing: bool = False) -> None:
        """Makes the node unready for the rail, and reports the cause. The first cause of each stands."""
        if rail.index not in self.faults.setdefault(node, {}):
            self.faults[node][rail.index] = cause
            self.passing_faults |= {(node, rail.index)} if is_passing else set()
            self.findings.append(fault_finding(node, rail, cause, str(self.ref), fails))

    def refuse(self, reason: str) -> None:
        if reason not in self.refusal:
            self.findings.append(failure(str(self.ref), reason))
        self.refusal = self.refusal or reason
