from __future__ import annotations

from typing import Any, ClassVar

from ..modules import multinic_verify
from ..plugin_utils.engine.ansible.actions import ClusterStep
from ..plugin_utils.engine.findings import RunError
from ..plugin_utils.engine.run.sequence import Place
from ..plugin_utils.multinic.model.option_types import VerifyOptions
from ..plugin_utils.multinic.steps import verify


class ActionModule(ClusterStep):
    DOCUMENTATION = multinic_verify.DOCUMENTATION
    when_stopped: ClassVar[dict[str, Any]] = {"hosts": []}

    def options(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        options = super().options(task_vars)
        if options["phase"] == "begin":
            self.place = Place(("multinic",), before=("multinic_plan",), shares_mode=False)
        else:
            self.place = Place(("multinic",), after=("multinic_plan",), shares_mode=False, needs_lease=False)
        return options

    def perform(self, options: VerifyOptions, task_vars: dict[str, Any]) -> dict[str, Any]:
        workspace = self.workspace(options)
        if self._task.check_mode:
            raise RunError(
                "A verification attaches probes, which check mode does not allow. Run it without --check. "
                "With multinic_verify_record=false it writes nothing to the cluster, unless it starts pods."
            )
        if options["phase"] == "begin":
            verify.begin(self.client(options), workspace, options)
            return {}
        if options["phase"] == "survey":
            return {"hosts": verify.survey(workspace, options["batch"], dict(options))}
        if options["phase"] == "pair":
            return {"hosts": verify.pair(workspace)}
        with verify.connection(lambda: self.client(options), workspace) as connect:
            return verify.judge(connect, workspace, options["batch"], options["report_dir"])
