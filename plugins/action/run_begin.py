from __future__ import annotations

from importlib import import_module
from typing import Any

from ..modules import run_begin
from ..plugin_utils.engine.actions import ClusterStep
from ..plugin_utils.engine.effects.driver import Driver
from ..plugin_utils.engine.effects.workspace import Workspace


class ActionModule(ClusterStep):
    DOCUMENTATION = run_begin.DOCUMENTATION

    def perform(self, options: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        # Only this role's package, so that a run needs none of the other roles' libraries.
        role = import_module(f"..plugin_utils.{options['role']}.kinds", __package__).ROLE
        workspace = Workspace.create(self.workspace_root)
        Driver.begin(role, self.client(options), workspace, options, bool(self._task.check_mode), self.parent)
        return {"changed": False, "run": workspace.run}
