from __future__ import annotations

from contextlib import suppress
from typing import Any

from ansible import constants
from ansible.utils.color import stringc

from ..plugin_utils.engine.ansible.imports import before_forking

with before_forking():
    from ..module_utils.common import plural
    from ..modules import run_report
    from ..plugin_utils.engine.ansible.actions import ClusterStep
    from ..plugin_utils.engine.ansible.variables import misspelt_variables, own_role
    from ..plugin_utils.engine.api.lease import lease_of
    from ..plugin_utils.engine.findings import RunError
    from ..plugin_utils.engine.option_types import ReportOptions
    from ..plugin_utils.engine.report.plan_files import Heading
    from ..plugin_utils.engine.report.summary import grouped, printable
    from ..plugin_utils.engine.report.terminal import plan_lines
    from ..plugin_utils.engine.report.workflow_summary import workflow_summary
    from ..plugin_utils.engine.run.change_log import report_of
    from ..plugin_utils.engine.run.driver import Driver
    from ..plugin_utils.engine.run.journal import take_steps
    from ..plugin_utils.engine.run.outputs import deliver, whole_run
    from ..plugin_utils.engine.run.state import ENDED, RUN
    from ..plugin_utils.site.registry import role_named

# AWX drops a task's result past 700 kB. With -v, the text has them all.
MAX_LISTED = 100


class ActionModule(ClusterStep):
    DOCUMENTATION = run_report.DOCUMENTATION
    is_journaled = False

    def is_step_of_run(self) -> bool:
        return False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result: dict[str, Any] = {}
        try:
            result = super().run(tmp, task_vars)
        finally:
            # There are some left only if no report could be made, and nothing else has shown them.
            for error in {step.error for step in take_steps(self.workspace_root) if step.is_deferred}:
                if error not in (result.get("msg"), self.printed_error):
                    self._display.display(f"FAILED: {printable(error)}")
        if name := self._task.args.get("stat"):
            data = {name: result.get("summary", {"succeeded": False})}
            result["ansible_stats"] = {"data": data, "per_host": False, "aggregate": False}
        return result

    def options(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        if not self._task.args.get("run"):
            # They may be why the run never began, and its Events must not go to another cluster.
            try:
                self.check_role_variables(task_vars, ("_kubeconfig", "_context"))
            except RunError:
                # In the words of the run's own error, which names every wrong variable, so that it is said once.
                self.check_role_variables(task_vars)
                raise
        return super().options(task_vars)

    def perform(self, options: ReportOptions, task_vars: dict[str, Any]) -> dict[str, Any]:
        workspace = self.workspace(options) if options.get("run") else None
        run = workspace.require(RUN) if workspace else None
        role = role_named(run.role if run else options["role"])
        if workspace and not workspace.get(ENDED):
            # A task that failed between the steps has left the Lease taken. Without credentials here, it lapses.
            workspace.put(ENDED, True)
            with suppress(RunError):
                if run and run.holds_lease:
                    Driver(role, self.client(options), workspace).end()
        # What a real run has done is no prediction, whichever mode this task is in.
        check_mode = bool(self._task.check_mode) and (run is None or run.check_mode)
        heading = Heading(role.name, check_mode, run.revision if run else "", options["verification"])
        lease = lease_of(role.name, options["lease_namespace"])
        report = whole_run(report_of(workspace) if workspace else None, take_steps(self.workspace_root))
        report.running_pods = role.running_pods
        report.findings += misspelt_variables(role.name, task_vars)
        # What an uninstall would remove is no drift.
        options["fail_on_drift"] &= not (run and run.leaving)
        options["events"] &= not self._task.check_mode
        if options["verification"] and check_mode:
            # It was refused, which says nothing of the fabric.
            options["metrics_dir"] = options["pushgateway"] = ""
        deliver(role, report, heading, options, run.claim.ref if run else lease, lambda: self.client(options))

        # With -v, and in people's own plays, the steps have shown their diffs.
        with_diffs = bool(self._task.diff and own_role(task_vars)) and not self._display.verbosity
        lines = [_coloured(line) for line in plan_lines(report, check_mode, with_diffs)]
        self._display.display("\n".join([*lines, report.text(check_mode, bool(self._display.verbosity))]))
        failures = grouped(report.findings, fails=True, limit=MAX_LISTED)
        result = {
            "changed": False,
            "changes": dict(+report.counts),
            "failures": failures[:MAX_LISTED],
            "notices": grouped(report.findings, fails=False, limit=10)[:MAX_LISTED],
            "summary": workflow_summary(report, heading),
        }
        verdict = (
            {"failed": True, "msg": f"The run has {plural(len(report.failures()), 'failure')}, listed above."}
            if failures
            else {}
        )
        return report.data | result | verdict


def _coloured(line: str) -> str:
    colour = {"+": constants.COLOR_DIFF_ADD, "-": constants.COLOR_DIFF_REMOVE}.get(line[:1])
    return str(stringc(line, colour)) if colour else line
