"""The steps of a run, without Ansible: each hands a planner's result to the engine or to a node."""

from __future__ import annotations

from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from ...engine.api.client import Client
from ...engine.findings import Refusal, RunError, failure
from ...engine.kube import changes
from ...engine.kube.objects import Obj
from ...engine.kube.platform import detect
from ...engine.plan.batches import batch_limit, batches
from ...engine.report.summary import Report
from ...engine.role import Outcome, View
from ...engine.run.bytecode import cached_bytecode
from ...engine.run.driver import Driver
from ...engine.run.sources import collection_version
from ...engine.run.workspace import Workspace
from ..model.addresses import parse_exclusion
from ..model.context import RoleVariables
from ..model.kinds import NETWORK, ROLE
from ..model.network_plan import NetworkPlan, NetworkState
from ..model.option_types import PlanOptions, PublishOptions
from ..plan.planner import MultinicPlan
from ..plan.warnings import about_an_empty_inventory
from ..report.metrics import OLDEST_VISIT, network_samples
from ..report.pods import edits_in_cluster, pod_lines
from ..report.summary import describe_network, summary_lines, visit_lines
from ..rollout import sequence
from ..rollout.nic_orders import cautious_batches
from ..rollout.orders import Orders
from ..rollout.release import NodeResults
from ..rollout.status import left_behind, members, network_status, unready_nodes
from ..transport.delivery import FAILED_BATCH, keep_orders
from ..transport.registry import transport_of
from . import control_plane
from .answers import gate_results, has_judged_a_batch, node_results
from .explain import report_stuck_pods
from .export import export
from .lease_marks import note_failures, note_leaks, note_visits
from .lookups import with_kyverno, with_workloads
from .multus_config import with_multus_config
from .new_pods import check_policy, expand_early_pods
from .other_pools import with_other_pools
from .quick import unvisited
from .rdma_plugin import with_rdma_plugin
from .resources import judge_resources
from .state import GATED, OPTIONS, PLATFORM, ROLLOUT, Rollout


def plan(client: Client, workspace: Workspace, options: PlanOptions) -> list[list[str]]:
    """Returns the inventory hosts that differ, in batches. If there are none, `publish` has it end the run."""
    driver = Driver(ROLE, client, workspace)
    with driver.step():
        # The options are those of the play's first host, which need not be among those that ask for the gate.
        if workspace.get(GATED):
            options = options.copy()
            options["verify_batches"] = True
        skipped = unvisited(workspace)
        servers = control_plane.api_servers(driver)
        is_restarted = control_plane.have_all_restarted(driver, servers)
        variables = _variables(options)
        # A batch size that is wrong is refused before any node is asked.
        batch_limit(ROLE.name, options["batch_size"], 1)
        workspace.put(OPTIONS, options)
        transport = transport_of(driver, options)
        discovery = transport.discover(driver, skip=skipped)
        variables = replace(
            variables,
            hosts_left_out=discovery.left_out,
            hosts_unvisited=len(skipped),
            may_be_restored=is_restarted and discovery.has_asked,
            nodes_listed_at=control_plane.nodes_listed_at(driver),
        )

        def observe(view: View) -> View:
            view = with_kyverno(client, view, variables.kyverno)
            view = with_multus_config(client, view)
            view = with_rdma_plugin(client, view)
            view = with_workloads(client, view)
            return with_other_pools(client, view)

        planned, outcome = driver.plan(
            lambda view: sequence.plan_run(view, discovery.visits, variables), options, observe
        )
        planned, orders = sequence.before_nodes(driver, planned, outcome)
        findings = [*planned.findings, *discovery.findings, *driver.unneeded_overrides(orders.needed_overrides)]
        if variables.transport == "ansible" and not (options["hosts"] or discovery.left_out):
            findings += about_an_empty_inventory(planned.context)
        planned = replace(planned, findings=findings)

        fleet_size = len(discovery.visits) + len(skipped)
        limit = batch_limit(ROLE.name, options["batch_size"], fleet_size)
        differing = _hand_out(workspace, planned, orders, limit, fleet_size)
        rollout = Rollout(planned, outcome, orders, differing, servers, transport)
        # The gate reads it from there too.
        if differing or not options["publish"]:
            workspace.put(ROLLOUT, rollout)
        workspace.put(PLATFORM, detect(ROLE.name, driver.view.live, variables.platform, variables.platform_version))
    for_tasks = transport.for_tasks(differing)
    if options["publish"] and not for_tasks:
        publish(client, workspace, options, rollout)
    return for_tasks


def publish(client: Client, workspace: Workspace, options: PublishOptions, rollout: Rollout | None = None) -> None:
    """`rollout` is by default the one that `plan` has left in the workspace."""
    driver, report = Driver(ROLE, client, workspace), Report()
    with driver.step(last=True):
        rollout = rollout or workspace.require(ROLLOUT)
        outcome, orders, context = rollout.outcome, rollout.orders, rollout.plan.context
        report.findings += rollout.transport.configure(
            driver, rollout.plan, orders, rollout.batches, partial(_passes_gate, driver)
        )
        results = node_results(workspace, orders)
        _add_gate_results(workspace, rollout.plan, results)
        needs_probes = context.variables.verify_batches and any(rollout.transport.for_tasks(rollout.batches))
        if needs_probes and not (driver.run.check_mode or has_judged_a_batch(workspace)):
            message = "No batch was probed. After each, run the tasks of the role's probe.yml with its `batch`."
            report.findings.append(failure("multinic_verify_batches", message))
        planned, findings = sequence.after_nodes(driver, rollout.plan, outcome, orders, results)
        expand_early_pods(driver, planned, outcome)
        planned, unexpanded = check_policy(driver, planned, outcome)
        findings += unexpanded
        if options["export_dir"]:
            report.findings += export(driver, planned, outcome, Path(options["export_dir"]))
        report.findings += planned.findings + orders.findings + results.findings + findings
        planned = replace(planned, networks=[_as_recorded(network, outcome) for network in planned.networks])
        planned, lacking = judge_resources(driver, planned, options["device_plugin_wait"])
        report.findings += lacking
        networks = _write_statuses(driver, planned, outcome, results, report)
        report.findings += report_stuck_pods(client, planned, outcome, results.changed, driver.run.check_mode)
        note_failures(driver, context, report.findings)
        note_leaks(driver, planned)
        oldest_visit = note_visits(driver, planned, set(unvisited(workspace).values()))
        if not context.allocation_hold:
            control_plane.note_api_servers(driver, rollout.api_servers, context)

    report.findings += outcome.findings()
    report.samples += network_samples(planned.networks, networks, context, results.leases)
    report.lines = summary_lines(networks, planned.networks, context, planned.admission.has_policies)
    report.data = {"networks": networks}
    report.edits_in_cluster = edits_in_cluster(planned.networks)
    report.pods = pod_lines(planned.networks, context, driver.run.check_mode)
    if oldest_visit is not None:
        report.samples.append(OLDEST_VISIT.at(oldest_visit.age))
    report.lines += visit_lines(context.variables, oldest_visit)
    driver.keep(report)


def _hand_out(
    workspace: Workspace, planned: MultinicPlan, orders: Orders, limit: int, fleet_size: int
) -> list[list[str]]:
    """Leave each host its orders, and return the hosts in batches."""
    names = {node: planned.context.hosts[node].inventory_name for node in sorted(orders.by_node)}
    # A node that failed the gate holds up the rollout again, or each run would let one more batch through.
    unverified = _unverified(planned) if planned.context.variables.verify_batches else set()
    urgent = [planned.context.hosts[node].inventory_name for node in sorted(orders.stale | unverified)]
    cautious = [] if limit else [names[node] for node in sorted(orders.nics.changed - orders.stale - unverified)]
    apart = {*urgent, *cautious}
    usual = batches(urgent, [host for host in names.values() if host not in apart], limit)
    rollout = usual + cautious_batches(cautious, fleet_size)
    keep_orders(workspace, orders, names, rollout, stops_from=0 if limit else len(usual))
    return rollout


def _passes_gate(driver: Driver, batch: int) -> bool:
    """Verifies a batch that no task has configured, if the user wants that."""
    workspace = driver.workspace
    if workspace.require(OPTIONS)["verify_batches"]:
        with cached_bytecode():
            from . import verify
        verify.survey(workspace, batch)
        verify.judge(lambda: driver, workspace, batch, None)
    return workspace.get(FAILED_BATCH) is None


def _failed_earlier_gate(planned: MultinicPlan, network: NetworkPlan) -> set[str]:
    return members(network) & set(planned.live.get(network.ref, {}).get("status", {}).get("unverifiedNodes", ()))


def _unverified(planned: MultinicPlan) -> set[str]:
    named = {node for plan in planned.networks for node in _failed_earlier_gate(planned, plan)}
    return {node for node in named if planned.context.hosts[node].is_configurable}


def _add_gate_results(workspace: Workspace, planned: MultinicPlan, results: NodeResults) -> None:
    passed, failed, findings = gate_results(workspace)
    results.findings += findings
    for plan in planned.networks if planned.context.variables.verify_batches else ():
        earlier = _failed_earlier_gate(planned, plan)
        results.unverified[plan.name] = (earlier - passed.get(plan.name, set())) | failed.get(plan.name, set())


def _as_recorded(network: NetworkPlan, outcome: Outcome) -> NetworkPlan:
    """Returns the network as held if its ledger could not be written."""
    is_blocked = str(network.ref) in outcome.blocked
    return replace(network, state=NetworkState.BLOCKED, published=[]) if is_blocked else network


def _write_statuses(
    driver: Driver, planned: MultinicPlan, outcome: Outcome, results: NodeResults, report: Report
) -> list[Obj]:
    marks = {"collectionVersion": collection_version(), "revision": driver.run.revision}
    findings = report.findings + outcome.findings()
    deleted = outcome.deleted()
    statuses, described = [], []
    for network in planned.networks:
        live = outcome.written.get(network.ref) or planned.live.get(network.ref)
        unready = unready_nodes(network, (live or {}).get("status", {}), planned.context, results)
        report.findings += left_behind(network, unready, planned.context)
        described.append(describe_network(network, unready))
        if live and network.ref not in deleted and network.state in (NetworkState.ACTIVE, NetworkState.BLOCKED):
            status = network_status(network, live, unready, results, findings, planned.context, marks)
            statuses += changes.set_status(NETWORK, status, live)
    driver.write([statuses], outcome)
    return described


def _variables(options: PlanOptions) -> RoleVariables:
    values: dict[str, Any] = {
        field.name: options.get(field.name) for field in fields(RoleVariables) if field.name in options
    }
    variables = RoleVariables(**values)
    if variables.verify_batches and variables.transport == "daemon":
        raise RunError(
            "multinic_verify_batches runs probes on the nodes. "
            "Set multinic_transport to ansible, or to pod with multinic_pod_image."
        )
    if options["linger"] and variables.transport == "ansible" and options["hosts"]:
        raise RunError(
            "multinic_linger serves nodes that no inventory lists yet. "
            "Set multinic_transport=pod and multinic_pod_image."
        )
    if variables.release_after is not None and variables.release_after < 0:
        raise RunError(
            f"multinic_release_after is {variables.release_after}. Give seconds, or leave it unset for never."
        )
    try:
        for text in variables.reserved_ranges:
            parse_exclusion(text, "multinic_reserved_ranges")
    except Refusal as refusal:
        raise RunError(str(refusal)) from None
    return variables
