"""The role's planner: the cluster, the intent and the nodes' facts in; a plan out."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ....module_utils.contract import EXTENDED_FORMAT, FORMAT
from ...engine.findings import Finding, failure
from ...engine.hosts.matching import Visit
from ...engine.kube import changes
from ...engine.kube.changes import Change
from ...engine.kube.objects import Obj, Ref
from ...engine.kube.platform import detect
from ...engine.role import Plan, View
from ..admission.in_force import DenialInForce
from ..admission.planner import Admission
from ..admission.templates import templates_at_stake
from ..daemon import migration, takeover
from ..daemon.allocations import audit
from ..daemon.nics import restarts
from ..daemon.pools import PoolChanges, plan_pools
from ..daemon.workload import CONFIG_REF, config_spec, plan_workload
from ..ipam.conflicts import reserved_ranges
from ..model.cni_config import withheld_in
from ..model.context import PlanContext, RoleVariables, parse_device_class
from ..model.kinds import DEVICE_CLASS, HOST_INTERFACE, LEDGER, NAD, NAMESPACE, NETWORK, NODE, POD, ROLE, is_unmanaged
from ..model.ledger_spec import ledger_spec
from ..model.multus import daemons_by_node
from ..model.network_plan import NetworkPlan, NetworkState
from ..model.shared_devices import shared_resources
from ..model.usage import Usage
from .networks import NetworkPlanner, read_ledgers
from .nodes import resolve_nodes
from .quarantine import add_quarantine, stored_quarantine
from .rdma_plugin import plan_plugin
from .unready import (
    carry_faults_over,
    missing_rails,
    no_ready_node,
    report_lost_routes,
    report_paused_nodes,
    report_rdma_mode,
)
from .unseen_files import report_unseen_files
from .warnings import advise


@dataclass
class Writes:
    """What is to be written before the nodes are. rollout/sequence.py gives the order."""

    ledgers: list[Change] = field(default_factory=list)
    # Those that take the operator's finalizers and owners off what we adopt: its NADs, and the rest.
    nad_adoptions: list[Change] = field(default_factory=list)
    adoptions: list[Change] = field(default_factory=list)
    nad_withdrawals: list[Change] = field(default_factory=list)
    # HostInterfaces, IPPools and other projects' objects.
    applies: list[Change] = field(default_factory=list)
    pool_repairs: list[Change] = field(default_factory=list)
    daemon_restarts: list[Change] = field(default_factory=list)
    deletes: list[Change] = field(default_factory=list)
    # The daemon and the RDMA device plugin, each in stages of its own.
    workloads: list[list[Change]] = field(default_factory=list)


@dataclass
class MultinicPlan(Plan):
    context: PlanContext = field(default_factory=lambda: PlanContext({}))
    networks: list[NetworkPlan] = field(default_factory=list)
    # The role's own objects as they were read, which the last step needs again.
    live: dict[Ref, Obj] = field(default_factory=dict)
    nodes: dict[str, Obj] = field(default_factory=dict)
    # Why nodes that answered are left alone. These are among the findings too.
    stopped_nodes: list[Finding] = field(default_factory=list)
    # The nodes on which this run starts the RDMA device plugin.
    new_plugins: set[str] = field(default_factory=set)
    writes: Writes = field(default_factory=Writes)
    admission: Admission = field(kw_only=True)


def plan(view: View, visits: list[Visit], variables: RoleVariables) -> MultinicPlan:
    context, by_name = _context(view, variables), read_ledgers(view)
    ledgers = [network.ledger for network in by_name.values() if network.ledger]
    context.recorded_addresses = [text for ledger in ledgers for text in ledger.node_addresses()]
    node_plan = resolve_nodes(context, view, visits, ledgers)
    planner = NetworkPlanner(view, context, by_name)
    planner.plan_all()
    networks = [by_name[name] for name in sorted(by_name)]
    planned = (network.ledger for network in networks if network.ledger)
    context.add_recorded_addresses([address for ledger in planned for _node, address in ledger.nic_addresses()])
    platform = detect(ROLE.name, view.live, variables.platform, variables.platform_version)
    workload = plan_workload(view, any(map(_uses_the_daemon, networks)), variables.daemon_namespace, platform)
    rdma = plan_plugin(view, networks, context, platform)
    for change in (change for stage in workload.stages + rdma.stages for change in stage):
        if change.ref.kind == NAMESPACE:
            planner.expect_namespace(change.ref.name)

    live = {ref: obj for kind in (NETWORK, LEDGER, HOST_INTERFACE) for ref, obj in view.live[kind].items()}
    # No later step writes an unmanaged one.
    live = {ref: obj for ref, obj in live.items() if not (ref.kind == HOST_INTERFACE and is_unmanaged(obj))}
    admission = Admission.of(view, context)
    result = MultinicPlan(
        context=context, networks=networks, live=live, untouched=node_plan.refused, admission=admission
    )
    result.nodes = {ref.name: node for ref, node in view.live[NODE].items()}
    result.findings = node_plan.findings + node_plan.stopped + workload.findings + rdma.findings
    result.stopped_nodes, result.new_plugins = node_plan.stopped, rdma.starting
    result.needed_overrides = context.needed_overrides
    result.blockers = takeover.blockers(view) + ([NAD.how_to_install] if NAD in view.missing else [])
    result.blockers += admission.blockers(networks)
    result.untouched |= {CONFIG_REF} if workload.keeps_config else set()
    writes = result.writes
    for network in networks:
        if network.refusal:
            result.untouched.add(network.ref)
        if network.state is not NetworkState.PAUSED:
            writes.ledgers += record_ledger(network, live.get(network.ledger_ref), context)
        if network.network:
            report_unseen_files(network, context)
            report_lost_routes(network, context)
            report_paused_nodes(network, network.network, context)
            report_rdma_mode(network, network.network, context)
            status = live.get(network.ref, {}).get("status", {})
            add_quarantine(network, stored_quarantine(status))
            carry_faults_over(network, status, context)
            network.findings += no_ready_node(network) + missing_rails(network)
            network.findings += [*advise(network, network.network, context), *admission.advise(network)]
        if network.state in (NetworkState.ACTIVE, NetworkState.TERMINATING):
            pools = _plan_pools(network, context)
            writes.applies += pools.writes + network.side_writes
            writes.nad_withdrawals += network.nads.withdraw
            writes.deletes += pools.deletes + network.side_deletes
            if not network.leaves_daemon:
                writes.pool_repairs += _audit_pools(network, {change.ref for change in pools.deletes}, context)
            network.findings += pools.findings
        result.findings += network.findings
    _keep_device_classes_in_use(result, view)
    result.all_refused = bool(networks) and all(network.refusal and not network.ledger for network in networks)

    paused = {str(ref) for ref in view.paused} | {host.subject for host in context.hosts.values() if host.paused}
    rewritten = {change.ref for change in writes.ledgers + writes.applies + writes.nad_withdrawals}
    writes.nad_adoptions, writes.adoptions = takeover.releases(view.live, paused, rewritten)
    writes.applies += node_plan.changes
    writes.daemon_restarts = restarts(networks, view.live, context)
    writes.workloads = workload.stages + rdma.stages
    return result


def record_ledger(network: NetworkPlan, live: Obj | None, context: PlanContext) -> list[Change]:
    """Raises the ledger's serial if it differs from the stored one."""
    ledger = network.ledger
    if ledger is None or (live and ledger is network.before):
        return []
    spec = ledger_spec(ledger)
    # A ledger that may be from the past must not catch up with the serials that would show it. It gives out nothing.
    is_frozen = context.allocation_hold and ledger.data_plane.has_cni_files
    if live is None or (spec != live["spec"] and not is_frozen):
        spec["serial"] = ledger.serial = ledger.serial + 1
    sets_up_nics = ledger.nodes_with_setups() or (network.network and network.network.sets_up_nics)
    form = EXTENDED_FORMAT if sets_up_nics or any(old.is_draining for old in ledger.former) else str(FORMAT)
    recorded = changes.record(ROLE.name, LEDGER, LEDGER.new(network.name, spec=spec), live, str(network.ref), form)
    return [replace(change, desired=takeover.released(change.desired or {})) for change in recorded]


def _context(view: View, variables: RoleVariables) -> PlanContext:
    pods, in_force = view.live[POD].values(), DenialInForce(view.live)
    return PlanContext(
        hosts={},
        usage=Usage(pods, in_force.is_possible),
        templates=templates_at_stake(view, in_force),
        device_classes={
            ref.name: parse_device_class(obj["spec"]) for ref, obj in view.intent.items() if ref.kind == DEVICE_CLASS
        },
        variables=variables,
        now=view.now,
        cluster=view.live[NAMESPACE].get(Ref(NAMESPACE, "kube-system"), {}).get("metadata", {}).get("uid", ""),
        hold_removals=view.hold_removals,
        reserved_ranges=reserved_ranges(view.live, variables.reserved_ranges),
        daemon_config=config_spec(view),
        shared_resources=shared_resources(view),
        multus_daemons=daemons_by_node(list(pods), view.live),
    )


def _uses_the_daemon(network: NetworkPlan) -> bool:
    return network.state is not NetworkState.TERMINATING and (network.data_plane.has_daemon or network.leaves_daemon)


def _plan_pools(network: NetworkPlan, context: PlanContext) -> PoolChanges:
    if network.leaves_daemon and network.state is NetworkState.ACTIVE:
        return PoolChanges(deletes=migration.idle_pools(network, context))
    ledger = network.ledger if _uses_the_daemon(network) else None
    withheld = withheld_in(network.network, context) if ledger and network.network else None
    return plan_pools(network.name, ledger, network.pools, context, withheld)


def _audit_pools(network: NetworkPlan, doomed: set[Ref], context: PlanContext) -> list[Change]:
    repairs = []
    for ref, pool in network.pools.items():
        if ref not in doomed:
            repair, findings = audit(pool, context)
            repairs += repair
            network.findings += findings
    return repairs


def _keep_device_classes_in_use(result: MultinicPlan, view: View) -> None:
    specs = [obj["spec"] for ref, obj in view.intent.items() if ref.kind == NETWORK]
    for name in {
        part["deviceClass"] for spec in specs for part in (spec, *spec.get("rails", ())) if "deviceClass" in part
    }:
        ref = Ref(DEVICE_CLASS, name)
        if ref in view.live[DEVICE_CLASS] and ref not in view.intent and ref not in view.invalid:
            result.untouched.add(ref)
            result.findings.append(
                failure(str(ref), "It is gone from the manifests, but a network names it. Put it back.")
            )
