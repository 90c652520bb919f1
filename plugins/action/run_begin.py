from __future__ import annotations

from typing import Any, ClassVar

from ..plugin_utils.engine.ansible.imports import before_forking, load_during_next_tasks

with before_forking():
    from ..modules import run_begin
    from ..plugin_utils.engine.ansible.actions import ClusterStep
    from ..plugin_utils.engine.findings import RunError
    from ..plugin_utils.engine.option_types import BeginOptions
    from ..plugin_utils.engine.run.driver import Driver
    from ..plugin_utils.engine.run.workspace import Workspace
    from ..plugin_utils.site.registry import role_named

# Each is loaded while the step before it runs.
load_during_next_tasks("multinic", "multinic_choose", "multinic_discover", "multinic_plan", "run_report")


class ActionModule(ClusterStep):
    DOCUMENTATION = run_begin.DOCUMENTATION
    when_stopped: ClassVar[dict[str, Any]] = {"run": ""}

    def is_step_of_run(self) -> bool:
        return True

    def options(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        # All of them now, and by the names that people wrote: some are first used after the run has written.
        self.check_role_variables(task_vars)
        return super().options(task_vars)

    def perform(self, options: BeginOptions, task_vars: dict[str, Any]) -> dict[str, Any]:
        self._refuse_free_hosts(task_vars)
        role = role_named(options["role"])
        workspace = Workspace.create(self.workspace_root)
        driver = Driver.begin(role, self.client(options), workspace, options, bool(self._task.check_mode), self.parent)
        driver.keep_lease()
        return {"changed": False, "run": workspace.run}

    def _refuse_free_hosts(self, task_vars: dict[str, Any]) -> None:
        """A run would plan before the other hosts had been visited, and take its rails from the first."""
        strategy = str(self._task.get_play().strategy)
        if strategy.rpartition(".")[2].endswith(("free", "host_pinned")) and len(task_vars["ansible_play_batch"]) > 1:
            raise RunError(
                f"The strategy {strategy} ignores `run_once`, so each host would begin a run of its own. "
                "Give the play `strategy: linear`."
            )
