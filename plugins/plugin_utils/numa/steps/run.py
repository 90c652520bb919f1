"""The role's one step in the cluster."""

from __future__ import annotations

from ...engine.alignment.report import align, alignment_findings, alignment_lines
from ...engine.alignment.section import render_alignment_page
from ...engine.changes import Change
from ...engine.effects.client import Client
from ...engine.effects.driver import Driver
from ...engine.effects.hardware import recorded_hardware
from ...engine.effects.linger import rounds
from ...engine.effects.pages import write_page
from ...engine.effects.workspace import Workspace
from ...engine.findings import failure
from ...engine.hosts import facts_by_node
from ...engine.objects import ROLE_LABEL, Obj, labels_of
from ...engine.report import Report
from ..kinds import NAME, NODE, ROLE, WORKLOADS
from ..planner import plan
from ..status import PROGRESSING, assess, summary


def converge(client: Client, workspace: Workspace, options: Obj) -> list[Change]:
    driver, done = Driver(ROLE, client, workspace), list[Change]()
    with driver.step(last=True):
        options = options | {"server_version": client.request("GET", "/version").get("gitVersion", "")}
        for _round in rounds(driver, options["wait"], WORKLOADS, matters=_is_ours):
            planned, outcome = driver.plan(lambda view: plan(view, options), options)
            standings = assess(planned, driver.view, outcome, driver.run.revision)
            driver.write_statuses({standing.ref: standing.status for standing in standings}, outcome)
            done += outcome.done
            pending = [standing for standing in standings if standing.state == PROGRESSING]
            if not pending:
                break
        if options["wait"] and not driver.run.check_mode:
            late = f"Not available after numa_wait, {options['wait']} s"
            planned.findings += [failure(str(standing.ref), f"{late}: {standing.message}.") for standing in pending]
        outcome.done = done
        report = driver.report(planned.findings, outcome, *summary(planned, standings))
        _add_alignment(driver, workspace, options, report)
        driver.keep(report)
    return done


def _is_ours(workload: Obj) -> bool:
    return labels_of(workload).get(ROLE_LABEL) == NAME


def _add_alignment(driver: Driver, workspace: Workspace, options: Obj, report: Report) -> None:
    nodes = {ref.name: node for ref, node in driver.view.live[NODE].items()}
    visits = recorded_hardware(workspace, options.get("hosts", []))
    facts, findings = facts_by_node(visits, {name: node["addresses"] for name, node in nodes.items()})
    report.findings += findings
    if facts:
        alignment = align(facts, {name: labels_of(node) for name, node in nodes.items()})
        report.findings += alignment_findings(alignment)
        report.lines += ["", *alignment_lines(alignment)]
        report.data["odd_nodes"] = sorted({oddity["node"] for oddity in alignment["oddities"]})
        if options["report_dir"] and not driver.run.check_mode:
            page = render_alignment_page(alignment)
            write_page(report, options["report_dir"], "numa-alignment", page, alignment, "numa_report_dir")
