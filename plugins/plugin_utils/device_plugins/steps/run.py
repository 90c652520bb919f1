"""The role's one cluster step, without Ansible."""

from __future__ import annotations

from ...engine.api.client import Client
from ...engine.findings import warning
from ...engine.kube.kinds import DAEMON_SET
from ...engine.kube.objects import Obj, Ref
from ...engine.report.metrics import Metric
from ...engine.run.driver import Driver
from ...engine.run.sources import collection_version
from ...engine.run.wait import Wait
from ...engine.run.workspace import Workspace
from ...engine.transport.hardware import hardware_transport, survey_devices
from .. import planner
from ..kinds import DEVICE_OF, NODE_PODS, ROLE
from ..option_types import ConvergeOptions
from ..status import ROLLING_OUT, reason_of, statuses

DESIRED = Metric("device_plugin_desired_pods", "Nodes that should run a device plugin.")
READY = Metric("device_plugin_ready_pods", "Nodes that have a ready pod of a device plugin.")
_NO_HOSTS = (
    "No node was visited, so device_plugins_label_nodes labels none. Check the inventory and device_plugins_group, "
    "or set device_plugins_transport=pod and device_plugins_pod_image. For that, the account from deploy/ needs "
    "deploy/runners/device-plugins/pod, and either way deploy/runners/device-plugins/label-nodes."
)


def converge(client: Client, workspace: Workspace, options: ConvergeOptions) -> None:
    driver = Driver(ROLE, client, workspace)
    with driver.step(last=True):
        settings = planner.Settings.of(options)
        discovery = hardware_transport(ROLE.name, options, NODE_PODS, survey_devices).discover(driver)
        visits, notices = discovery.visits, list(discovery.findings)
        is_leaving = bool(driver.run.leaving)
        if settings.label_nodes and discovery.has_asked and not (visits or is_leaving):
            notices.append(warning("Inventory", _NO_HOSTS))
        marks = {"collectionVersion": collection_version(), "revision": driver.run.revision}
        wait = Wait(driver, options["wait"], (DAEMON_SET,))
        for _round in wait:
            plan, outcome = driver.plan(lambda view: planner.plan(view, visits, settings, is_leaving), options)
            found = statuses(plan, driver.view, outcome, marks)
            driver.write_statuses(found, outcome)
            pending = (ref for ref, status in found.items() if reason_of(status, "Ready") == ROLLING_OUT)
            wait.end_round({ref: f"{plan.daemon_sets[ref]} lacks ready pods" for ref in pending})

    plugins = [_describe(ref, status) for ref, status in found.items() if ref.kind in DEVICE_OF]
    lines = [
        "{kind} {name}: {ready}/{desired} pods ready ({state}), hardware: {hardware}".format(**plugin)
        for plugin in plugins
    ]
    report = driver.report(plan.findings + notices + wait.findings(), outcome, lines, {"plugins": plugins})
    for metric, key in ((DESIRED, "desired"), (READY, "ready")):
        report.samples += [metric.at(plugin[key], kind=plugin["kind"], name=plugin["name"]) for plugin in plugins]
    driver.keep(report)


def _describe(ref: Ref, status: Obj) -> Obj:
    return {
        "kind": ref.kind.name,
        "name": ref.name,
        "ready": status["numberReady"],
        "desired": status["desiredNumberScheduled"],
        "state": reason_of(status, "Ready"),
        "hardware": reason_of(status, "HardwareFound") or "NotChecked",
    }
