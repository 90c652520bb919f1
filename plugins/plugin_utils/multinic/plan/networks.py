"""What happens to each network in this run: it is served, removed, or held as it is."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace

from ....module_utils.common import parse_object
from ...engine.findings import Refusal, failure, join_names, warning
from ...engine.kube.objects import ROLE_LABEL, Obj, Ref, is_paused, labels_of, pause_notice
from ...engine.role import View
from ..admission.planner import mutating_kinds
from ..admission.templates import template_usage
from ..daemon import migration
from ..daemon.homes import has_operators_finalizer
from ..daemon.nad import master_nets
from ..daemon.nics import check_rails_are_listed, note_faults
from ..daemon.pools import pools_by_network
from ..daemon.routes import note_stale_routes
from ..daemon.tables import check_table_is_free, check_table_name, table_name
from ..daemon.workload import settings_of
from ..ipam.assignment import Assignment, assign, release_due
from ..ipam.conflicts import (
    check_addresses,
    check_names,
    check_other_networks,
    cluster_addresses,
    cluster_ranges,
    node_addresses,
)
from ..ipam.ipam_pools import check_pools, name_pools, with_pool_names
from ..ipam.overlaps import Holders
from ..ipam.provisional import mark_provisional
from ..ipam.recovery import read_claims, recover
from ..model.addresses import is_address
from ..model.cni_config import attachment_name, inline_port
from ..model.context import PlanContext, node_subject
from ..model.data_planes import DataPlane, plane_in_status
from ..model.kinds import LEDGER, NAD, NETWORK, READY_PREFIX
from ..model.ledger import Ledger, Rail
from ..model.ledger_spec import parse_ledger
from ..model.network import Network, parse_network
from ..model.network_plan import NadChanges, NetworkPlan, NetworkState
from ..model.usage import count_pods
from .cni_plugins import check_version, report_plugins
from .drivers import check_driver, report_clashes
from .nads import Nads
from .nic_changes import check_interruptions
from .nic_conflicts import (
    check_agreement,
    check_cluster_stays_reachable,
    check_one_nic_a_subnet,
    check_settings,
    check_subnets,
)
from .sriov import plan_sriov
from .unseen_files import unseen_conf_dir
from .unworkable import check_can_work, check_nodes_can_route


def read_ledgers(view: View) -> dict[str, NetworkPlan]:
    plans = {}
    for ref, live in view.live[LEDGER].items():
        plan = plans[ref.name] = NetworkPlan(ref.name)
        try:
            plan.before = plan.ledger = parse_ledger(ref.name, live.get("spec", {}))
        except Refusal as refusal:
            plan.refuse(str(refusal))
    return plans


def asks_to_leave_daemon(view: View) -> bool:
    for ref, obj in view.intent.items():
        if ref.kind == NETWORK and obj["spec"].get("dataPlane") == "node":
            ledger = view.live[LEDGER].get(Ref(LEDGER, ref.name))
            if ledger and ledger.get("spec", {}).get("dataPlane", "daemon") == "daemon":
                return True
            # The operator made no ledger for a network of another IPAM.
            if not ledger and any(found.name == ref.name for found in view.live[NAD]):
                return True
    return False


class NetworkPlanner:
    def __init__(self, view: View, context: PlanContext, plans: dict[str, NetworkPlan]) -> None:
        self._view, self._context, self._plans = view, context, plans
        self._nads = Nads(view, context, settings_of(context.daemon_config))
        self._pools = pools_by_network(view.live)
        on_nodes = list(node_addresses(view.live, context))
        self._in_use = cluster_ranges(view.live, context, on_nodes)
        foreign = [Ref(NAD, name, namespace) for name, found in self._nads.foreign.items() for namespace in found]
        self._holders = Holders(view.live, context, foreign, self._in_use, {found for found, _nic in on_nodes})

    def plan_all(self) -> None:
        view, plans = self._view, self._plans
        names = {ref.name for ref in (*view.intent, *view.invalid, *view.live[NETWORK]) if ref.kind == NETWORK}
        names |= {name for host in self._context.hosts.values() for name in host.facts.get("held", ())}
        for name in names | self._nads.by_network.keys() | self._pools.keys():
            plans.setdefault(name, NetworkPlan(name))
        due = []
        for plan in plans.values():
            plan.pools, plan.name_taken_in = self._pools.get(plan.name, {}), self._nads.foreign.get(plan.name, set())
            for ref, nad in self._nads.by_network.get(plan.name, {}).items():
                (plan.daemon_nads if ref.name == plan.name else plan.rail_nads)[ref] = nad
            plan.recorded_plane = self._recorded_plane(plan)
            plan.claims = migration.claims(plan, read_claims(plan.name, self._context))
            live = view.live[NETWORK].get(plan.ref, {})
            plan.avoided = live.get("status", {}).get("avoidedNodes", {})
            published = live.get("status", {}).get("ledgerSerial", 0)
            stored = view.live[LEDGER].get(plan.ledger_ref)
            # NADs alone show nothing, since a tenant can put our labels on its own.
            has_nads = plan.name in self._nads.by_network and (plan.name in names or self._labels_nodes(plan.name))
            in_cluster = stored or published or plan.pools or has_nads
            plan.had_ledger = bool(in_cluster or (plan.claims and self._is_wanted(plan)))
            if plan.ref in view.paused:
                plan.state = NetworkState.PAUSED
                plan.findings.append(
                    warning(str(plan.ref), pause_notice(live if live and is_paused(live) else view.intent[plan.ref]))
                )
            elif not plan.refusal and recover(
                plan, self._context, stored["metadata"]["uid"] if stored else "", published
            ):
                due.append(plan)
        # Removals first, since they may free a subnet. Then a network that has addresses wins over a new one.
        for plan in sorted(due, key=lambda plan: (self._is_wanted(plan), plan.ledger is None, plan.name)):
            (self._serve if self._is_wanted(plan) else self._remove)(plan)
        foreign = {
            ref: nad for ref, nad in view.live[NAD].items() if ref.namespace in self._nads.foreign.get(ref.name, ())
        }
        report_clashes(list(plans.values()), foreign, self._context)

    def expect_namespace(self, namespace: str) -> None:
        """This run makes it, so it gets its NADs in this run too."""
        self._context.new_namespaces.add(namespace)
        for plan in self._plans.values():
            if plan.network:
                plan.nads = self._nads.for_network(plan.network, plan.published)

    def _recorded_plane(self, plan: NetworkPlan) -> DataPlane:
        live = self._view.live[NETWORK].get(plan.ref)
        if any(map(migration.is_stopped, plan.pools.values())):
            # A move has begun, whatever a ledger from a backup says.
            return DataPlane.NODE
        if plan.ledger and plan.ledger.removed_at is None:
            return plan.ledger.data_plane
        if plan.pools or plan.daemon_nads or (live and has_operators_finalizer(live)):
            return DataPlane.NODE if plan.daemon_nads and plan.rail_nads else DataPlane.DAEMON
        return plane_in_status((live or {}).get("status", {}))

    def _parse(self, plan: NetworkPlan, spec: Obj, data_plane: DataPlane) -> Network:
        nads = self._nads.of_the_daemon(plan.name)
        # Until it has a ledger, an adopted network's rails stand only in its NADs.
        inherited = next(
            (master_nets(nad) for nad in nads if plan.before is None or ROLE_LABEL not in labels_of(nad)), []
        )
        recorded = plan.ledger.config.get("masterNets", []) if plan.ledger else []
        network = parse_network(plan.name, spec, data_plane, list(dict.fromkeys(recorded + inherited)))
        check_table_name(network)
        return network

    def _labels_nodes(self, name: str) -> bool:
        labels = (label for host in self._context.hosts.values() for label in host.labels)
        return any(label.rpartition("-")[0] == READY_PREFIX + name for label in labels)

    def _is_wanted(self, plan: NetworkPlan) -> bool:
        return plan.ref in self._view.intent or plan.ref in self._view.invalid

    def _other_ledgers(self, plan: NetworkPlan) -> Iterator[Ledger]:
        """What the other networks hold. A planned ledger may fail to be recorded, so the stored one counts too."""
        for other in self._plans.values():
            if other is plan or (
                other.state is NetworkState.TERMINATING and not (other.ledger and other.ledger.nodes())
            ):
                continue
            yield from filter(None, (other.ledger, other.before))
            if other.is_unaccounted:
                yield from other.claims.values()
                stored = self._view.live[LEDGER].get(other.ledger_ref, {}).get("spec", {}).get("config", {})
                for source in (stored, self._view.live[NETWORK].get(other.ref, {}).get("spec", {})):
                    yield Ledger(
                        other.name,
                        {key: source[key] for key in ("subnet", "ipv6Subnet") if is_address(source.get(key, ""))},
                    )

    def _others_with_intent(self, plan: NetworkPlan) -> Iterator[tuple[NetworkPlan, Obj]]:
        for other in self._plans.values():
            if other is not plan and other.ledger:
                intent = (
                    {} if other.refusal or other.state is NetworkState.PAUSED else self._view.intent.get(other.ref, {})
                )
                yield other, intent.get("spec", {})

    def _serve(self, plan: NetworkPlan) -> None:
        if plan.ref in self._view.invalid:
            # The driver reports it.
            plan.refusal = self._view.located(plan.ref, self._view.invalid[plan.ref])
        else:
            try:
                self._accept(plan, self._view.intent[plan.ref]["spec"])
            except Refusal as refusal:
                plan.refuse(self._view.located(plan.ref, str(refusal)))
                plan.refused_spec = self._view.intent[plan.ref]["spec"]
        if plan.refusal:
            self._serve_accepted_spec(plan)

    def _accept(self, plan: NetworkPlan, spec: Obj) -> None:
        starts_move = plan.recorded_plane.has_daemon and spec.get("dataPlane") == DataPlane.NODE
        network = self._parse(plan, spec, DataPlane.NODE if starts_move else plan.recorded_plane)
        check_settings(network)
        check_can_work(network, not plan.recorded_plane, self._context.shared_resources)
        if starts_move:
            self._check_move(plan, spec)
        others = list(self._other_ledgers(plan))
        check_addresses(network, plan.ledger, self._in_use)
        assignment = assign(network, plan.ledger, self._context, plan.claims, others)
        check_nodes_can_route(network)
        network, before = self._with_addresses(plan, network, assignment.ledger)
        check_pools(assignment.ledger, before, self._context)
        check_other_networks(assignment.ledger, others)
        assignment.findings += self._holders.check(network, assignment.ledger, before)
        if network.data_plane.has_cni_files:
            migration.check_blocks_stay(plan, assignment.ledger)
        self._check_mtu(plan, network)
        self._check_nics(plan, network, assignment.ledger, others)
        check_rails_are_listed(network, assignment.published, not plan.recorded_plane, self._context)
        check_version(plan, network, assignment.published, self._context)
        check_driver(plan, network, assignment.ledger, self._others_with_intent(plan), self._context)
        nads = self._nads.for_network(network, assignment.published)
        if starts_move or (plan.ledger is None and not plan.recorded_plane):
            check_names(plan.name, (other.name for other in others))
            self._check_new(network, assignment, nads)
        self._adopt(plan, network, assignment, nads)

    def _with_addresses(self, plan: NetworkPlan, network: Network, ledger: Ledger) -> tuple[Network, Ledger | None]:
        """Returns the network as it is to be rendered, and the ledger by which its pods have had their addresses."""
        # Under the operator, or before a loss of the ledger, the spec is taken to have been the same.
        before = plan.ledger or (ledger if plan.recorded_plane else None)
        before = before and replace(before, accepted=before.accepted or ledger.accepted)
        name_pools(ledger, before, self._context)
        network = replace(network, taken=self._holders.on_nodes, pool_routes=self._holders.routes_of(network))
        return with_pool_names(network, ledger), before

    def _check_move(self, plan: NetworkPlan, spec: Obj) -> None:
        for node in sorted(plan.ledger.nodes() if plan.ledger else ()):
            if obstacle := unseen_conf_dir(self._context.hosts[node], self._context):
                raise Refusal(f"spec.dataPlane cannot become node yet. On Node {node}: {obstacle}")
        templates = template_usage(self._view.live).by_bare_name(plan.name)
        migration.check_start(plan, spec, self._context, templates, bool(mutating_kinds(self._view, self._context)))

    def _check_nics(self, plan: NetworkPlan, network: Network, ledger: Ledger, others: list[Ledger]) -> None:
        check_subnets(network, ledger, others, self._context)
        if any(rail.host_subnet for rail in ledger.rails):
            before = plan.ledger or (ledger if plan.recorded_plane else None)
            check_cluster_stays_reachable(network, ledger, before, cluster_addresses(self._view.live))
        check_agreement(network, ledger, self._others_with_intent(plan))
        planned = [other.ledger for other in self._plans.values() if other is not plan and other.ledger]
        check_one_nic_a_subnet(ledger, planned)
        check_interruptions(ledger, plan.ledger, planned, self._context)

    def _check_mtu(self, plan: NetworkPlan, network: Network) -> None:
        """A NIC that has shrunk fails its node. An edit that the NICs cannot follow would fail every new pod."""
        accepted = parse_object(plan.ledger.accepted if plan.ledger else "").get("plugin", {})
        mtu: int = network.args.get("mtu", 0) if network.plugin_type != "sriov" else 0
        if (
            plan.ledger
            and accepted
            and accepted.get("args", {}).get("mtu") != network.spec["plugin"].get("args", {}).get("mtu")
        ):
            # Where host.mtu is set, the NICs follow.
            rails = (rail for rail in plan.ledger.rails if not ((found := network.settings_of(rail.key)) and found.mtu))
            for block in (block for rail in rails for block in rail.active()):
                for nic in self._context.hosts[block.node].nics:
                    if nic["interfaceName"] == block.port.interface and nic.get("mtu", mtu) < mtu:
                        raise Refusal(
                            f"spec.plugin.args.mtu is {mtu}, and {block.port.interface} of Node "
                            f"{block.node} has {nic['mtu']}. "
                            "Raise the NICs' first."
                        )

    def _check_new(self, network: Network, assignment: Assignment, nads: NadChanges) -> None:
        """What costs a running network only the part concerned keeps a new one from starting."""
        check_table_is_free(network, self._context)
        if assignment.too_many_rails:
            raise Refusal(assignment.too_many_rails)
        for node, complaint in _inline_misfits(network, assignment.published):
            raise Refusal(f"On Node {node}: {complaint}")
        if nads.collisions:
            raise Refusal(
                f"metadata.name collides with NADs that are not ours: {join_names(nads.collisions)}. Rename it."
            )
        for rail in assignment.published:
            for node in rail.blocks:
                file_name = (
                    self._context.hosts[node].facts.get("foreignNames", {}).get(attachment_name(network.name, rail))
                )
                if file_name:
                    raise Refusal(
                        f"metadata.name collides with {file_name} on Node {node}, which is not ours. Rename it."
                    )

    def _serve_accepted_spec(self, plan: NetworkPlan) -> None:
        accepted = plan.ledger.accepted if plan.ledger else ""
        if plan.ledger and not accepted and plan.recorded_plane.has_daemon and plan.ref in self._view.live[NETWORK]:
            # The operator was serving this.
            accepted = json.dumps(self._view.live[NETWORK][plan.ref].get("spec", {}) | {"dataPlane": "daemon"})
        if plan.ledger and accepted and plan.ledger.removed_at is None:
            try:
                network = self._parse(plan, json.loads(accepted), plan.recorded_plane)
                assignment = assign(network, plan.ledger, self._context, plan.claims, self._other_ledgers(plan))
                network, _before = self._with_addresses(plan, network, assignment.ledger)
                if network.has_blocks and not network.subnets:
                    # A newly discovered rail brings a new range with it.
                    check_other_networks(assignment.ledger, self._other_ledgers(plan))
                self._adopt(plan, network, assignment, self._nads.for_network(network, assignment.published))
            except Refusal as refusal:
                plan.refuse(str(refusal))
            except (AttributeError, ValueError, KeyError, TypeError):
                plan.refuse(f"spec.acceptedSpec of CIDR {plan.name} is damaged. A valid MultiNicNetwork replaces it.")

    def _adopt(self, plan: NetworkPlan, network: Network, assignment: Assignment, nads: NadChanges) -> None:
        plan.side_writes, plan.side_deletes = plan_sriov(
            plan.name, network, assignment.published, self._view, self._context
        )
        for node, complaint in _inline_misfits(network, assignment.published):
            assignment.unserved.add(node)
            plan.findings.append(failure(node_subject(node), complaint, network.subject))
        if network.data_plane.has_daemon and not assignment.ledger.table_name:
            is_new = plan.ledger is None and not plan.recorded_plane
            assignment.ledger.table_name = table_name(plan.name, is_new, plan.claims, self._context)
        if network.data_plane.has_daemon and network.is_routed:
            note_stale_routes(plan.before, assignment.ledger)
        plan.findings += mark_provisional(network, assignment.published, plan.ledger, self._context)
        plan.state, plan.network, plan.nads = NetworkState.ACTIVE, network, nads
        plan.ledger, plan.published, plan.unserved = assignment.ledger, assignment.published, assignment.unserved
        health = assignment.health
        plan.faults, plan.without_rails, plan.undiscovered = health.faults, health.without_rails, health.undiscovered
        plan.findings += assignment.findings + nads.findings
        report_plugins(plan, network, self._context)
        note_faults(plan, network, self._view.live, self._context)
        if nads.collisions:
            message = (
                f"These NADs are not ours, and take the place of ours: {join_names(nads.collisions)}. Delete them."
            )
            plan.findings.append(failure(str(plan.ref), message))

    def _remove(self, plan: NetworkPlan) -> None:
        context, ledger = self._context, plan.ledger.copy() if plan.ledger else None
        # Once the NADs are gone there is nothing left to protect, and a pod that names them must not revive them.
        is_standing = plan.name in self._nads.by_network or bool(ledger and ledger.removed_at is None)
        uses = context.usage.of(plan.name)
        is_in_use = is_standing and uses and not context.allows("allow_removal_in_use", plan.name)
        if is_in_use and not plan.had_ledger:
            plan.state = NetworkState.TERMINATING
            message = f"There is no such network, but NADs have its labels. They stay for {count_pods(uses)}."
            plan.findings.append(warning(str(plan.ref), message))
            return
        if is_in_use:
            plan.refuse(
                f"It is deleted, but {count_pods(uses, 'uses', 'use')} it, so it is still served. "
                f"Stop them, or set multinic_allow_removal_in_use={plan.name}."
            )
        elif is_standing and context.hold_removals:
            plan.refusal = "It is not removed while the prune brake holds."
        if plan.refusal:
            self._serve_accepted_spec(plan)
            return
        plan.state, plan.nads, plan.ledger = NetworkState.TERMINATING, self._nads.for_removal(plan.name), ledger
        plan.side_writes, plan.side_deletes = plan_sriov(plan.name, None, [], self._view, context)
        if ledger:
            ledger.removed_at = ledger.removed_at or context.now
            for rail in ledger.rails:
                sent = (block for block in rail.blocks.values() if not block.pending)
                rail.blocks = {block.node: block._replace(retired_at=block.retired_at or context.now) for block in sent}
            release_due(ledger, context)


def _inline_misfits(network: Network, rails: list[Rail]) -> Iterator[tuple[str, str]]:
    """Nodes whose NIC is not the one that a rail's NAD names. With a device resource, the NAD names none."""
    if not network.data_plane.has_inline_config or network.plugin_type in ("sriov", "mellanox"):
        return
    for rail in rails:
        usual = inline_port(network, rail)
        for block in rail.active():
            if usual and block.port.interface != usual.interface:
                yield (
                    block.node,
                    (
                        f"Rail {rail.key} is {block.port.interface} here and {usual.interface} "
                        "elsewhere, and an inline NAD "
                        "has one name for all. Rename the NIC, or make the network anew with spec.dataPlane node."
                    ),
                )
