"""The role's one cluster step, without Ansible."""

from __future__ import annotations

from ...engine.changes import Change
from ...engine.effects.client import Client
from ...engine.effects.driver import Driver
from ...engine.effects.hardware import recorded_hardware
from ...engine.effects.linger import rounds
from ...engine.effects.sources import collection_version
from ...engine.effects.workspace import Workspace
from ...engine.findings import failure
from ...engine.kinds import DAEMON_SET
from ...engine.metrics import Metric
from ...engine.objects import Obj, Ref
from ...engine.role import Outcome
from .. import planner
from ..kinds import DEVICE_OF, ROLE
from ..status import ROLLING_OUT, reason_of, statuses

DESIRED = Metric("device_plugin_desired_pods", "Nodes that should run a device plugin.")
READY = Metric("device_plugin_ready_pods", "Nodes that have a ready pod of a device plugin.")


def converge(client: Client, workspace: Workspace, options: Obj) -> list[Change]:
    driver, done = Driver(ROLE, client, workspace), list[Change]()
    with driver.step(last=True):
        visits, settings = recorded_hardware(workspace, options.get("hosts", [])), planner.Settings.of(options)
        is_leaving = bool(driver.run.leaving)
        marks = {"collectionVersion": collection_version(), "revision": driver.run.revision}
        for _round in rounds(driver, options["wait"], wake_on=(DAEMON_SET,)):
            plan, outcome = driver.plan(lambda view: planner.plan(view, visits, settings, is_leaving), options)
            found = statuses(plan, driver.view, outcome, marks)
            driver.write_statuses(found, outcome)
            done += outcome.done
            waiting = [ref for ref, status in found.items() if reason_of(status, "Ready") == ROLLING_OUT]
            if outcome.failed or not waiting:
                break
        else:
            if options["wait"] > 0 and not driver.run.check_mode:
                message = f"Its pods were not all ready after {options['wait']} s. See `kubectl describe daemonset`."
                plan.findings += [failure(str(ref), message) for ref in waiting]

    plugins = [_describe(ref, status) for ref, status in found.items() if ref.kind in DEVICE_OF]
    lines = [
        "{kind} {name}: {ready}/{desired} pods ready ({state}), hardware: {hardware}".format(**plugin)
        for plugin in plugins
    ]
    report = driver.report(plan.findings, Outcome(done, outcome.failed), lines, {"plugins": plugins})
    for metric, key in ((DESIRED, "desired"), (READY, "ready")):
        report.samples += [metric.at(plugin[key], kind=plugin["kind"], name=plugin["name"]) for plugin in plugins]
    driver.keep(report)
    return done


def _describe(ref: Ref, status: Obj) -> Obj:
    return {
        "kind": ref.kind.name,
        "name": ref.name,
        "ready": status["numberReady"],
        "desired": status["desiredNumberScheduled"],
        "state": reason_of(status, "Ready"),
        "hardware": reason_of(status, "HardwareFound") or "NotChecked",
    }
