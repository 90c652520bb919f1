"""What happens to each network in this run: it is served, removed, or held as it is."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from enum import Enum

from ..engine.findings import Finding, Refusal, failure, some, warning
from ..engine.objects import ROLE_LABEL, Obj, Ref, labels_of
from ..engine.role import View
from .assignment import Assignment, assign, release_due
from .conflicts import check_addresses, check_names, check_other_networks, cluster_ranges
from .kinds import LEDGER, NETWORK
from .ledger import Ledger, Rail, parse_ledger
from .nads import NadChanges, Nads
from .network import Network, parse_network
from .recovery import absorb, newest_serial, read_claims, unheard
from .rendering import attachment_name
from .usage import count_pods
from .world import World


class Fate(Enum):
    SERVED = "served"
    REMOVED = "being removed"
    # Neither its NADs nor the nodes are touched.
    HELD = "held"
    PAUSED = "paused"
    # Not even its status is written.
    FOREIGN = "not ours"


@dataclass
class NetworkPlan:
    name: str
    fate: Fate = Fate.HELD
    # The ledger as it was read, and as it is to be.
    before: Ledger | None = None
    ledger: Ledger | None = None
    network: Network | None = None
    published: list[Rail] = field(default_factory=list)
    unserved: set[str] = field(default_factory=set)
    nads: NadChanges = field(default_factory=NadChanges)
    claims: dict[str, Ledger] = field(default_factory=dict)
    # Why the intent, or its removal, is not followed.
    refusal: str = ""
    findings: list[Finding] = field(default_factory=list)

    @property
    def ref(self) -> Ref:
        return Ref(NETWORK, self.name)

    @property
    def ledger_ref(self) -> Ref:
        return Ref(LEDGER, self.name)

    def refuse(self, reason: str) -> None:
        if reason not in self.refusal:
            self.findings.append(failure(str(self.ref), reason))
        self.refusal = self.refusal or reason


def read_ledgers(view: View) -> dict[str, NetworkPlan]:
    plans = {}
    for ref, live in view.live[LEDGER].items():
        plan = plans[ref.name] = NetworkPlan(ref.name)
        try:
            plan.before = plan.ledger = parse_ledger(ref.name, live["spec"])
        except Refusal as refusal:
            plan.refuse(str(refusal))
        if ROLE_LABEL not in labels_of(live) and "serial" not in live["spec"]:
            plan.fate = Fate.FOREIGN
            plan.refuse("Its CIDR was written by the Multi-NIC CNI operator, and this version cannot take that over.")
    return plans


class NetworkPlanner:
    def __init__(self, view: View, world: World, plans: dict[str, NetworkPlan]) -> None:
        self._view, self._world, self._plans = view, world, plans
        self._nads = Nads(view.live, world)
        self._in_use = cluster_ranges(view.live, world)

    def plan_all(self) -> None:
        view, plans = self._view, self._plans
        names = {ref.name for ref in (*view.intent, *view.invalid, *view.live[NETWORK]) if ref.kind == NETWORK}
        names |= {name for host in self._world.hosts.values() for name in host.facts.get("held", ())}
        for name in names | self._nads.by_network.keys():
            plans.setdefault(name, NetworkPlan(name))
        due = []
        for plan in plans.values():
            plan.claims = read_claims(plan.name, self._world)
            if plan.ref in view.paused:
                plan.fate = Fate.PAUSED
                plan.findings.append(warning(str(plan.ref), "Paused: nothing of it is changed."))
            elif not plan.refusal and self._recover(plan):
                due.append(plan)
        # Removals first, since they may free a subnet. Then a network that has addresses wins over a new one.
        for plan in sorted(due, key=lambda plan: (self._is_wanted(plan), plan.ledger is None, plan.name)):
            (self._serve if self._is_wanted(plan) else self._remove)(plan)

    def _is_wanted(self, plan: NetworkPlan) -> bool:
        return plan.ref in self._view.intent or plan.ref in self._view.invalid

    def _recover(self, plan: NetworkPlan) -> bool:
        """Returns whether the ledger can be trusted to know every block that is out."""
        world, ledger = self._world, plan.ledger.copy() if plan.ledger else None
        published = self._view.live[NETWORK].get(plan.ref, {}).get("status", {}).get("ledgerSerial", 0)
        uid = self._view.live[LEDGER].get(plan.ledger_ref, {}).get("metadata", {}).get("uid", "")
        newest = max(published, newest_serial(plan.name, uid, world))
        if ledger:
            is_lost = newest > ledger.serial
        else:
            is_lost = bool(published or plan.name in self._nads.by_network or (plan.claims and self._is_wanted(plan)))
        if not is_lost and not (ledger and ledger.awaiting):
            return True

        silent = [node for node in unheard(world) if is_lost or (ledger and node in ledger.awaiting)]
        if ledger is None and plan.claims:
            ledger = Ledger(plan.name, max(plan.claims.values(), key=lambda claim: claim.serial).config)
        if ledger:
            absorb(ledger, plan.claims)
            ledger.awaiting, ledger.serial = (
                silent,
                max(newest, ledger.serial, *(claim.serial for claim in plan.claims.values())),
            )
            plan.ledger = ledger
        if is_lost and plan.claims:
            message = f"Its ledger was lost or out of date, and is rebuilt from what {len(plan.claims)} node(s) hold."
            plan.findings.append(warning(str(plan.ref), message))
        if silent:
            plan.refuse(
                f"Its ledger was lost, and {len(silent)} node(s) have not said what they hold: {some(silent)}. Nothing "
                "changes until a run reaches them. Name any that are gone for good in multinic_release_nodes."
            )
        return not silent

    def _serve(self, plan: NetworkPlan) -> None:
        if plan.ref in self._view.invalid:
            # The driver reports it.
            plan.refusal = self._view.located(plan.ref, self._view.invalid[plan.ref])
        else:
            try:
                self._accept(plan, self._view.intent[plan.ref]["spec"])
            except Refusal as refusal:
                plan.refuse(self._view.located(plan.ref, str(refusal)))
        if plan.refusal:
            self._serve_accepted_spec(plan)

    def _accept(self, plan: NetworkPlan, spec: Obj) -> None:
        network = parse_network(plan.name, spec)
        others = [other.ledger for other in self._plans.values() if other is not plan and other.ledger]
        others = [other for other in others if other.removed_at is None or other.nodes()]
        check_addresses(network, self._in_use)
        assignment = assign(network, plan.ledger, self._world, plan.claims)
        check_other_networks(assignment.ledger, others)
        nads = self._nads.for_network(network, assignment.published)
        if plan.ledger is None:
            check_names(plan.name, (other.name for other in others))
            self._check_new(plan.name, assignment, nads)
        self._adopt(plan, network, assignment, nads)

    def _check_new(self, name: str, assignment: Assignment, nads: NadChanges) -> None:
        """What costs a running network only the part concerned keeps a new one from starting."""
        if assignment.rails_left_out:
            raise Refusal(assignment.findings[0].message)
        if nads.collisions:
            raise Refusal(f"metadata.name collides with NADs that are not ours: {some(nads.collisions)}. Rename it.")
        for rail in assignment.published:
            for node in rail.blocks:
                file_name = self._world.hosts[node].facts.get("foreignNames", {}).get(attachment_name(name, rail))
                if file_name:
                    raise Refusal(
                        f"metadata.name collides with {file_name} on Node {node}, which is not ours. Rename it."
                    )

    def _serve_accepted_spec(self, plan: NetworkPlan) -> None:
        if plan.ledger and plan.ledger.accepted and plan.ledger.removed_at is None:
            try:
                network = parse_network(plan.name, json.loads(plan.ledger.accepted))
                assignment = assign(network, plan.ledger, self._world, plan.claims)
                if not network.subnets:
                    # A newly discovered rail brings a new range with it.
                    others = (other.ledger for other in self._plans.values() if other is not plan and other.ledger)
                    check_other_networks(assignment.ledger, others)
                self._adopt(plan, network, assignment, self._nads.for_network(network, assignment.published))
            except Refusal as refusal:
                plan.refuse(str(refusal))
            except (ValueError, KeyError, TypeError):
                plan.refuse(f"spec.acceptedSpec of CIDR {plan.name} is damaged. A valid MultiNicNetwork replaces it.")

    def _adopt(self, plan: NetworkPlan, network: Network, assignment: Assignment, nads: NadChanges) -> None:
        plan.fate, plan.network, plan.nads = Fate.SERVED, network, nads
        plan.ledger, plan.published, plan.unserved = assignment.ledger, assignment.published, assignment.unserved
        plan.findings += assignment.findings + nads.findings
        if nads.collisions:
            message = f"These NADs are not ours, and take the place of ours: {some(nads.collisions)}. Delete them."
            plan.findings.append(failure(str(plan.ref), message))

    def _remove(self, plan: NetworkPlan) -> None:
        world, ledger = self._world, plan.ledger.copy() if plan.ledger else None
        # Once the NADs are gone there is nothing left to protect, and a pod that names them must not revive them.
        is_standing = plan.name in self._nads.by_network or bool(ledger and ledger.removed_at is None)
        uses = world.usage.of(plan.name)
        if is_standing and uses and plan.name not in world.policy.allow_removal_in_use:
            plan.refuse(
                f"It is deleted, but {count_pods(uses)} use it, so it is still served. "
                f"Stop them, or set multinic_allow_removal_in_use={plan.name}."
            )
        elif is_standing and world.hold_removals:
            plan.refusal = "It is not removed while the prune brake holds."
        if plan.refusal:
            self._serve_accepted_spec(plan)
            return
        plan.fate, plan.nads, plan.ledger = Fate.REMOVED, self._nads.for_removal(plan.name), ledger
        if ledger:
            ledger.removed_at = ledger.removed_at or world.now
            for rail in ledger.rails:
                sent = (block for block in rail.blocks.values() if not block.pending)
                rail.blocks = {block.node: replace(block, retired_at=block.retired_at or world.now) for block in sent}
            release_due(ledger, world)
