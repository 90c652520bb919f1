"""Leaves a verification's results in the cluster: each network's status, and the quarantine."""

from __future__ import annotations

from collections.abc import Collection

from ....module_utils.common import plural
from ...engine.api.client import ApiError
from ...engine.findings import Finding, failure, join_names, warning
from ...engine.kube import changes
from ...engine.kube.conditions import is_true
from ...engine.kube.kinds import EVENT
from ...engine.kube.objects import Obj, Ref
from ...engine.report.events import run_event
from ...engine.report.summary import Report
from ...engine.role import Outcome
from ...engine.run.driver import Driver
from ..model.kinds import NETWORK, ROLE
from ..model.network_plan import NetworkPlan, NetworkState
from ..plan.quarantine import Quarantine, active_places, stored_peers, stored_quarantine
from ..rollout.quarantine import enforce, is_settled
from ..rollout.status import VERIFIED
from ..verify.quarantine import decide
from ..verify.status import QUARANTINED, rails_of, verified_status
from .state import Rollout


def record(
    driver: Driver, rollout: Rollout, results: Obj, options: Obj, silent: Collection[str], report: Report
) -> None:
    """Adds to the report what it has done. The status comes first, from which the main job would complete the rest."""
    planned, writer, outcome = rollout.plan, driver.writer(), Outcome()
    before = writer.read(NETWORK)
    served = [plan for plan in planned.networks if plan.state is NetworkState.ACTIVE]
    served = [plan for plan in served if before.get(plan.ref, {}).get("status")]
    for plan in served:
        live, earlier = before[plan.ref], stored_quarantine(before[plan.ref]["status"])
        rails, peers = rails_of(results, plan.name), stored_peers(live["status"])
        decision = decide(plan, rails, earlier, options["verify_quarantine"], silent, planned.nodes, peers)
        report.findings += _spared(plan, decision.spared)
        status = verified_status(plan, live, results, decision, options["verify_pods"], driver.client.now())
        writer.write([changes.set_status(NETWORK, status, live)], outcome)
    # A verification's own result is no change.
    writer.log.changes.clear()

    after, changed = writer.read(NETWORK), {}
    refusals = {failed.change.ref: failed.reason for failed in outcome.failed}
    for plan in (plan for plan in served if plan.ref in after):
        old, new = before[plan.ref], after[plan.ref]
        if plan.ref in refusals or "verification" not in new["status"]:
            reason = refusals.get(plan.ref, "its CRD is an earlier release's. Run the main playbook, and verify again")
            message = f"The result is not in its status: {reason}."
            report.findings.append(Finding(str(plan.ref), message, fails=options["verify_quarantine"]))
            continue
        was, now = stored_quarantine(old["status"]), stored_quarantine(new["status"])
        report.lines += _quarantine_lines(plan, was, now)
        held = {node for node, _rail in now.keys() & active_places(plan)}
        report.samples.append(QUARANTINED.at(len(held), network=plan.name))
        if nodes := {node for node, _rail in was.keys() ^ now.keys()}:
            changed[plan.ref] = nodes
        if options["events"] and is_true(new, VERIFIED) and not is_true(old, VERIFIED):
            report.findings += _announce_pass(driver, plan.ref, new)
    if changed:
        report.findings += _enforce(writer, rollout, changed)


def _enforce(writer: Driver, rollout: Rollout, changed: dict[Ref, set[str]]) -> list[Finding]:
    if not is_settled(rollout.plan, rollout.outcome):
        message = "Its quarantine takes effect with the main playbook's next run, because an edit is waiting for that."
        return [warning(str(ref), message) for ref in changed]
    outcome = Outcome()
    return enforce(writer, rollout.plan, rollout.orders, changed, outcome) + outcome.findings()


def _spared(plan: NetworkPlan, nodes: set[str]) -> list[Finding]:
    message = (
        f"The faults of {plural(len(nodes), 'node')} ({join_names(nodes)}) are not acted on, because that would "
        "quarantine most of the fleet. Look for a common cause, such as a switch or the network's spec."
    )
    return [failure(str(plan.ref), message)] if nodes else []


def _quarantine_lines(plan: NetworkPlan, was: Quarantine, now: Quarantine) -> list[str]:
    parts = {"Quarantined": now.keys() & active_places(plan), "Released": was.keys() - now.keys()}
    return [
        f"{title}: {join_names(f'{node} on {plan.name}-{rail}' for node, rail in places)}"
        for title, places in parts.items()
        if places
    ]


def _announce_pass(driver: Driver, ref: Ref, network: Obj) -> list[Finding]:
    """Only the first pass after anything else gets an Event. run_report makes those of failures."""
    message = f"No fault was found. Nodes tested: {network['status']['verification']['testedNodes']}."
    event = run_event(
        ROLE.name, ref, network["metadata"]["uid"], message, driver.client.now(), "VerificationPassed", "Normal"
    )
    try:
        driver.client.request("POST", EVENT.path(event["metadata"]["namespace"]), event)
    except ApiError as error:
        return [warning("multinic_events", f"The result got no Event: {error}")]
    return []
