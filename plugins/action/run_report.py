from __future__ import annotations

from typing import Any

from ..modules import run_report
from ..plugin_utils.engine.actions import Step
from ..plugin_utils.engine.report import Report, grouped


class ActionModule(Step):
    DOCUMENTATION = run_report.DOCUMENTATION

    def perform(self, options: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        report: Report = self.workspace(options).require("report")
        self._display.display(report.text(bool(self._task.check_mode)))
        failures = grouped(report.findings, fails=True)
        result = {
            "changed": False,
            "changes": dict(+report.counts),
            "failures": failures,
            "notices": grouped(report.findings, fails=False, limit=10),
        }
        verdict = {"failed": True, "msg": f"The run has {len(failures)} failure(s), listed above."} if failures else {}
        return report.data | result | verdict
