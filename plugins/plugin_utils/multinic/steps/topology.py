"""The topology playbook's step on the controller."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from ....module_utils import lldp, pod_work
from ....module_utils.lldp_agents import NETWORKD
from ....module_utils.records import read_text, write_atomically
from ...engine.api.client import Client
from ...engine.findings import Finding, RunError, failure, warning
from ...engine.hosts.pod_objects import PodTask, Settings
from ...engine.kube.objects import Obj
from ...engine.report.summary import Effect, as_yaml
from ...engine.role import Outcome
from ...engine.run.driver import Driver
from ...engine.run.workspace import Workspace
from ...engine.transport.pod_runner import NodePods
from ..cabling.labels import kueue_topology
from ..cabling.planner import plan_topology
from ..cabling.views import summary_lines
from ..model.context import RoleVariables, node_subject
from ..model.kinds import NODE_PODS, ROLE
from ..model.option_types import TopologyOptions
from ..plan import planner
from ..transport.ansible import AnsibleTransport

MAX_LISTED = 100


def learn(client: Client, workspace: Workspace, options: TopologyOptions) -> None:
    driver, outcome = Driver(ROLE, client, workspace), Outcome()
    with driver.step(last=True):
        _check(options)
        # Upstream's daemon knows nothing of LLDP, so its users' nodes are asked in a way that they have.
        through_pods = options["transport"] == "pod" or (
            options["transport"] == "daemon" and bool(options["pod_image"])
        )
        answers, findings = _ask_pods(driver, options) if through_pods else ({}, [])
        hosts = [] if through_pods else options["hosts"]
        visits = AnsibleTransport(hosts, options["hosts_left_out"]).discover(driver).visits
        # The main job's plan, which is not carried out, tells which Node each host is and what is on the rails.
        variables = RoleVariables(max_unreachable_percent=100, hosts_left_out=options["hosts_left_out"])
        planned = planner.plan(driver.look(), visits, variables)
        findings += [found for found in planned.findings if found.subject.startswith("Host ")] + planned.stopped_nodes
        for name, host in planned.context.hosts.items():
            answers |= {name: host.facts["neighbors"]} if "neighbors" in host.facts else {}
        topology = plan_topology(planned, answers)
        if not answers and not (through_pods and driver.run.check_mode):
            fix = "Put the nodes in the inventory and reach them, or set multinic_transport=pod and multinic_pod_image."
            fix = "Mend what is said of each." if through_pods else fix
            findings.append(failure("Topology", f"No node has answered. {fix}"))
        driver.write([topology.changes], outcome)
        if options["kueue_file"]:
            findings += _write_kueue_file(driver, Path(options["kueue_file"]).expanduser())
    faults = [fault._asdict() for fault in topology.cabling.faults[:MAX_LISTED]]
    driver.report(findings + topology.findings, outcome, summary_lines(topology.cabling), {"faults": faults})


def _check(options: TopologyOptions) -> None:
    if options["transport"] == "daemon" and not (options["pod_image"] or options["hosts"]):
        raise RunError(
            "Upstream's daemon knows nothing of LLDP, so pods or Ansible have to ask the nodes. Set multinic_pod_image "
            f"to an image with Python, or put the nodes in the inventory group {options['group']}."
        )
    if options["lldp_wait"] > lldp.MAX_SECONDS:
        raise RunError(f"multinic_lldp_wait is {options['lldp_wait']}. Give 0 to {lldp.MAX_SECONDS} seconds.")


def _ask_pods(driver: Driver, options: TopologyOptions) -> tuple[dict[str, Obj], list[Finding]]:
    settings, seconds = Settings.checked(ROLE.name, NODE_PODS, options), options["lldp_wait"]
    if driver.run.check_mode:
        return {}, [warning("Cluster", "Check mode starts no pod, so this rests on what was last heard.")]
    pods = NodePods(driver.client, replace(settings, timeout=settings.timeout + seconds), driver.guard)
    task = PodTask(reads=[str(NETWORKD)], capabilities=["NET_RAW"])
    visits = pods.discover(pod_work.neighbors, task, {"seconds": seconds}, ["neighbors"])
    findings = [
        Finding(node_subject(visit.host), f"It gave no answer: {visit.error}", fails=not visit.unreachable)
        for visit in visits
        if not visit.facts
    ]
    return {visit.host: visit.facts["neighbors"] for visit in visits if visit.facts}, findings


def _write_kueue_file(driver: Driver, path: Path) -> list[Finding]:
    text = f"---\n{as_yaml(kueue_topology())}"
    try:
        existing = read_text(path)
        if existing not in (None, "", text):
            return [failure("multinic_kueue_file", f"{path} holds something else. Choose another file, or delete it.")]
        if existing != text:
            if not driver.run.check_mode:
                write_atomically(path, text)
            driver.log.effects.append(Effect(path.name, "Kueue Topology file"))
    except OSError as error:
        return [failure("multinic_kueue_file", f"Cannot write {path}: {error.strerror}.")]
    return []
