from __future__ import annotations

import sys
from functools import partial
from typing import Any

from ..plugin_utils.engine.ansible.imports import before_forking

with before_forking():
    from ..modules import benchmark_converge
    from ..plugin_utils.benchmark.option_types import ConvergeOptions
    from ..plugin_utils.benchmark.steps.helm import converge_release
    from ..plugin_utils.benchmark.steps.run import converge
    from ..plugin_utils.engine.ansible.actions import ClusterStep
    from ..plugin_utils.engine.ansible.values import to_plain
    from ..plugin_utils.engine.run.sequence import Place


class ActionModule(ClusterStep):
    DOCUMENTATION = benchmark_converge.DOCUMENTATION
    place = Place(("benchmark",))

    def perform(self, options: ConvergeOptions, task_vars: dict[str, Any]) -> dict[str, Any]:
        helm = partial(converge_release, partial(self._execute, task_vars), options)
        converge(self.client(options), self.workspace(options), options, helm)
        return {}

    def _execute(
        self, task_vars: dict[str, Any], module: str, arguments: dict[str, Any], environment: dict[str, str]
    ) -> dict[str, Any]:
        if self._connection.transport != "local":
            fix = "Give the task `delegate_to: localhost`, and localhost `ansible_connection: local` if you list it."
            return {"failed": True, "msg": f"it runs on the controller. {fix}"}
        # What the task's own environment holds is in this process's already, and -vvv must not print it.
        self._task.environment = [environment]
        # The module needs PyYAML, which the controller's Python has.
        python = {"ansible_python_interpreter": sys.executable}
        delegated = {host: found | python for host, found in task_vars.get("ansible_delegated_vars", {}).items()}
        variables = task_vars | python | {"ansible_delegated_vars": delegated}
        # Check mode adds no repository, and so could not look a chart up in it. This one is a temporary file.
        check_mode = self._task.check_mode
        self._task.check_mode = check_mode and not module.endswith("helm_repository")
        try:
            return dict(to_plain(self._execute_module(module, arguments, task_vars=variables)))
        finally:
            self._task.check_mode = check_mode
            self._remove_tmp_path(self._connection._shell.tmpdir)
