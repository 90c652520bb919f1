from __future__ import annotations

from typing import Any

from ..modules import multinic_begin
from ..plugin_utils.engine.actions import ClusterStep
from ..plugin_utils.engine.effects.workspace import Workspace
from ..plugin_utils.multinic.steps import run as steps


class ActionModule(ClusterStep):
    DOCUMENTATION = multinic_begin.DOCUMENTATION

    def perform(self, options: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        workspace = Workspace.create(self.workspace_root)
        steps.begin(self.client(options), workspace, options, bool(self._task.check_mode), self.parent)
        return {"changed": False, "run": workspace.run}
