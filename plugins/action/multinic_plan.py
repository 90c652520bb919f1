from __future__ import annotations

import gc
from typing import Any, ClassVar

from ..plugin_utils.engine.ansible.imports import before_forking

with before_forking():
    from ..modules import multinic_plan
    from ..plugin_utils.engine.ansible.actions import ClusterStep
    from ..plugin_utils.engine.run.sequence import Place
    from ..plugin_utils.multinic.model.option_types import PlanOptions
    from ..plugin_utils.multinic.steps import run as steps
    from ..plugin_utils.multinic.steps.linger import linger
    from ..plugin_utils.multinic.steps.state import OPTIONS


class ActionModule(ClusterStep):
    DOCUMENTATION = multinic_plan.DOCUMENTATION
    when_stopped: ClassVar[dict[str, Any]] = {"batches": [], "verify_batches": False}
    place = Place(("multinic",), before=("multinic_plan",))

    def perform(self, options: PlanOptions, task_vars: dict[str, Any]) -> dict[str, Any]:
        # Nearly all of a plan is still alive when this worker ends.
        gc.disable()
        client, workspace = self.client(options), self.workspace(options)
        batches = steps.plan(client, workspace, options)
        if options["publish"] and not batches:
            linger(client, workspace, options)
        return {"batches": batches, "verify_batches": workspace.require(OPTIONS)["verify_batches"]}
