"""The steps of a verification: by itself, or as the gate after a batch of a rollout."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ....module_utils.common import plural
from ...engine.api.client import ApiError, Client
from ...engine.findings import Finding, RunError, failure, join_names, warning
from ...engine.kube.objects import Obj, Ref
from ...engine.report.summary import Report, table
from ...engine.run import change_log
from ...engine.run.driver import Driver
from ...engine.run.html_output import write_page
from ...engine.run.state import RUN
from ...engine.run.workspace import Key, Workspace
from ...topology.report import align, alignment_findings
from ..cabling.views import stored_cabling
from ..ipam.health import idle_finding
from ..model.context import node_subject
from ..model.kinds import NETWORK, ROLE
from ..model.option_types import VerifyOptions
from ..plan.planner import MultinicPlan
from ..plan.quarantine import failed_pairs, without_quarantine
from ..transport import probing
from ..transport.delivery import FAILED_BATCH
from ..transport.interface import Connect
from ..verify.coverage import add_unprobed, rdma_left_out, rdma_without_pods, untested_findings
from ..verify.diagnosis import FAULTS, NO_NIC, OK, UNTESTED
from ..verify.link_diagnosis import diagnose_links
from ..verify.link_plan import LinkSettings, plan_links
from ..verify.page import render_page
from ..verify.phases import Probing
from ..verify.probe_plan import plan_probes
from ..verify.results import assemble, cells_of, fault_findings
from ..verify.status import node_samples
from .answers import GATE, gate_results, node_results
from .state import OPTIONS, ROLLOUT, Rollout
from .verify_pods import settings_of, verify_with_pods
from .verify_record import record

# Configured nodes that join a batch's probes, so that even a batch of one has peers.
REFERENCE_NODES = 2
_COLUMNS = {"NODES OK": [OK], "FAULTY": FAULTS, "UNTESTED": [UNTESTED], "NO NIC": [NO_NIC]}
_UNRECORDED: Key[list[Finding]] = Key("unrecorded")


def begin(client: Client, workspace: Workspace, options: VerifyOptions) -> None:
    """Takes the Lease, if the verification will write. Credentials that may only read just lose the record."""
    if options["verify_quarantine"] and not options["verify_record"]:
        raise RunError("multinic_verify_quarantine is kept in the status, so it needs multinic_verify_record=true.")
    needs = {
        "multinic_transport=pod": options["transport"] == "pod",
        "multinic_verify_pods": options["verify_pods"],
        "multinic_verify_quarantine": options["verify_quarantine"],
    }
    writers = [name for name, is_set in needs.items() if is_set]
    if not (writers or options["verify_record"]):
        return
    driver = Driver(ROLE, client, workspace)
    try:
        driver.take_lease(options["lease_wait"])
    except ApiError as error:
        problem = f"{driver.run.claim.ref} cannot be taken: {error}."
        rules = "collection's deploy/runners/multinic/account has the rules."
        if writers:
            raise RunError(
                f"With {join_names(writers)}, a verification writes to the cluster, and {problem} The {rules}"
            ) from None
        message = (
            f"The result is not in the networks' status, because {problem} "
            f"If that is meant, set this to false. If not, the {rules}"
        )
        workspace.put(_UNRECORDED, [warning("multinic_verify_record", message)])
        return
    driver.keep_lease()


@contextmanager
def connection(client: Callable[[], Client], workspace: Workspace) -> Iterator[Connect]:
    """Yields a way to the cluster. Where the verification holds the Lease, that is renewed until the block ends."""
    if not workspace.require(RUN).is_exclusive:
        yield lambda: Driver(ROLE, client(), workspace)
        return
    driver = Driver(ROLE, client(), workspace)
    with driver.step(last=True):
        yield lambda: driver


def survey(workspace: Workspace, batch: int | None, options: Obj | None = None) -> list[str]:
    """Starts a verification. Returns the inventory hosts whose probes are left to multinic_probe."""
    rollout = workspace.require(ROLLOUT)
    planned = rollout.plan
    if batch is None:
        change_log.discard(workspace)
        _check(workspace, options or {})
        # What is recorded, not what a run would add.
        eligible: dict[str, set[str]] = {
            plan.name: plan.before.nodes() if plan.before else set() for plan in planned.networks
        }
    else:
        eligible = _batch_and_reference_nodes(workspace, rollout, batch)
    chosen = plan_probes(list(map(without_quarantine, planned.networks)), planned.context, eligible)
    for rail in chosen.rails:
        if batch is None:
            status = planned.live.get(Ref(NETWORK, rail.network.name), {}).get("status", {})
            rail.repeats = failed_pairs(status, rail.rail.index)
        else:
            # A gate judges its batch alone.
            rail.faults, rail.without_nic = {}, set()
    hosts = {node: planned.context.hosts[node].inventory_name for node in chosen.nodes()}
    settings = LinkSettings.of(workspace.require(OPTIONS), is_gate=batch is not None)
    links = plan_links(chosen, planned.context.hosts, settings, secrets.token_hex(16))
    probing.start(workspace, Probing(chosen, hosts, options if options and batch is None else {}, links=links))
    return [host for left in rollout.transport.for_tasks([sorted(hosts.values())]) for host in left]


def probe(workspace: Workspace, host: str, phase: str, execute: Callable[[Obj], Obj]) -> Obj:
    return execute(probing.DETACH) if phase == "detach" else probing.ask(workspace, host, execute)


def pair(workspace: Workspace) -> list[str]:
    """Plans the next phase from the replies so far. Returns its inventory hosts, which are none after the last."""
    return sorted(probing.advance(workspace))


def judge(connect: Connect, workspace: Workspace, batch: int | None, report_dir: str | None) -> Obj:
    rollout = workspace.require(ROLLOUT)
    planned = rollout.plan
    if workspace.require(probing.PROBING).hosts:
        rollout.transport.probe(connect, planned)
    probed = probing.collect(workspace)
    silent = probed.silent()
    links = diagnose_links(probed.paired_links(), probed.replies)
    results = assemble(probed.plan, probed.attached(), probed.echoes(), planned.context.now, links, silent)
    findings = []
    if probed.options.get("verify_pods"):
        settings, namespace = settings_of(workspace.require(OPTIONS)), probed.options["verify_namespace"]
        findings += verify_with_pods(connect(), planned, settings, namespace, probed.links, results)
        findings += rdma_without_pods(results, planned.networks, planned.context.hosts, probed.links.settings)
    elif batch is None:
        findings += rdma_left_out(results["skipped"], planned.networks, planned.context.hosts, probed.links.settings)
    failed = {finding.subject for finding in findings if finding.fails}
    findings += fault_findings(results, planned.networks)
    findings += [failure(node_subject(node), f"Its probe sent nothing: {reason}") for node, reason in silent.items()]
    findings += [
        warning(subject, f"Not verified: {reason}.")
        for name, reason in results["skipped"].items()
        if (subject := str(Ref(NETWORK, name))) not in failed
    ]
    findings += untested_findings(results)
    if batch is None:
        add_unprobed(results, planned.networks, planned.context.hosts)
        findings += _add_alignment(connect, workspace, rollout, results)
        results |= stored_cabling(planned.networks, planned.context.hosts)
        report = _report(planned, results, findings + (workspace.get(_UNRECORDED) or []), report_dir)
        change_log.keep_check(workspace, "verification", report)
        if probed.options.get("verify_record") and workspace.require(RUN).is_exclusive:
            unheard = {node for node, answer in probed.attached().items() if "msg" in answer}
            record(connect(), rollout, results, probed.options, silent.keys() | unheard, report)
            change_log.keep_check(workspace, "verification", report)
    else:
        _gate(workspace, batch, results, findings)
    return {"faults": results["faults"][:100], "probes": results["probes"]}


def _check(workspace: Workspace, options: Obj) -> None:
    if (options.get("verify_pods") or options.get("verify_quarantine")) and not workspace.require(RUN).is_exclusive:
        raise RunError("verify_pods and verify_quarantine need the Lease. Give them to the phase begin too.")
    if options.get("verify_pods"):
        # Refused before any probe is attached.
        settings_of(workspace.require(OPTIONS))


def _batch_and_reference_nodes(workspace: Workspace, rollout: Rollout, batch: int) -> dict[str, set[str]]:
    planned, failed_batch = rollout.plan, workspace.get(FAILED_BATCH)
    hosts = planned.context.hosts
    in_batch = set(rollout.batches[batch]) if failed_batch is None or failed_batch >= batch else set()
    confirmed, eligible = node_results(workspace, rollout.orders).confirmed, {}
    for plan in planned.networks:
        ready = {node for name, node in confirmed if name == plan.name}
        due = {node for node in ready if hosts[node].inventory_name in in_batch}
        # Beside nodes that are known to be at fault, a sound batch would fail.
        doubtful = plan.faults.keys() | {node for node, _rail in plan.quarantined}
        others = sorted(ready - due, key=lambda node: (node in doubtful, node))
        eligible[plan.name] = set(due)
        # Not every node is on every rail.
        for on_rail in (rail.active_nodes() for rail in plan.published):
            if due & on_rail:
                eligible[plan.name].update([node for node in others if node in on_rail][:REFERENCE_NODES])
    return eligible


def _gate(workspace: Workspace, batch: int, results: Obj, findings: list[Finding]) -> None:
    passed, failed, earlier = gate_results(workspace)
    for network in results["networks"]:
        cells = [cell for rail in network["rails"] for cell in rail["nodes"].items()]
        doubtful = {node for node, cell in cells if cell["state"] != OK}
        passed.setdefault(network["name"], set()).update({node for node, _cell in cells} - doubtful)
    for fault in results["faults"]:
        failed.setdefault(fault["network"], set()).add(fault["node"])
    rollout = workspace.require(ROLLOUT)
    hosts, in_batch = rollout.plan.context.hosts, set(rollout.batches[batch])
    # Or the next run would go on to the next batch, with this one still untested.
    incomplete = {network for network, _node, cell in cells_of(results) if "is_incomplete" in cell}
    for network, node, cell in cells_of(results):
        # It may be the reference nodes that cannot take part.
        lacks_transfers = network in incomplete and cell["state"] == UNTESTED and "rtt_ms" in cell
        if (lacks_transfers or "is_incomplete" in cell) and hosts[node].inventory_name in in_batch:
            failed.setdefault(network, set()).add(node)
    workspace.put(GATE, (passed, failed, earlier + findings))
    if any(finding.fails for finding in findings) and workspace.get(FAILED_BATCH) is None:
        workspace.put(FAILED_BATCH, batch)


def _add_alignment(connect: Connect, workspace: Workspace, rollout: Rollout, results: Obj) -> list[Finding]:
    planned, hosts = rollout.plan, rollout.plan.context.hosts
    nodes = {host.inventory_name: name for name, host in hosts.items() if host.inventory_name}
    visits = rollout.transport.hardware(connect, workspace, list(nodes))
    # A host that is unreachable has been reported already.
    findings = [
        warning(node_subject(nodes[visit.host]), f"Its alignment is unknown: {visit.error}")
        for visit in visits
        if not visit.facts and not visit.unreachable
    ]
    rails: dict[str, dict[str, str]] = {}
    for rail in (rail for plan in planned.networks if plan.before for rail in plan.before.rails):
        for block in rail.active():
            rails.setdefault(block.node, {})[block.port.interface] = rail.key
    if facts := {nodes[visit.host]: visit.facts for visit in visits if visit.facts}:
        results["alignment"] = align(facts, {name: hosts[name].labels for name in facts}, rails)
        findings += alignment_findings(results["alignment"])
    return findings


def _report(planned: MultinicPlan, results: Obj, findings: list[Finding], report_dir: str | None) -> Report:
    findings += [finding for finding in planned.findings if finding.subject.startswith(("Host ", "Inventory"))]
    findings += [idle_finding(node, str(plan.ref)) for plan in planned.networks for node in plan.without_rails]
    findings += planned.stopped_nodes
    if not results["probes"] and not results["faults"]:
        findings.append(
            failure(
                "Verification", "Nothing was probed. It takes two configured nodes of a network that can be reached."
            )
        )
    rows = [
        [
            network["name"],
            rail["rail"],
            rail["mtu"] or "-",
            *(sum(cell["state"] in states for cell in rail["nodes"].values()) for states in _COLUMNS.values()),
        ]
        for network in results["networks"]
        for rail in network["rails"]
    ]
    lines = table(("NETWORK", "RAIL", "MTU", *_COLUMNS), rows)
    lines += [f"Started {plural(count, 'real pod')} of {name}." for name, count in results.get("pods", {}).items()]
    report = Report(lines, {"faults": results["faults"][:100]}, findings=findings, samples=list(node_samples(results)))
    if report_dir:
        write_page(report, report_dir, "multinic-verify", render_page(results), results, "multinic_verify_dir")
    return report
