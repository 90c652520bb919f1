from __future__ import annotations

from typing import Any

from ..plugin_utils.engine.ansible.imports import before_forking

with before_forking():
    from ..modules import device_plugins_converge
    from ..plugin_utils.device_plugins.option_types import ConvergeOptions
    from ..plugin_utils.device_plugins.steps.run import converge
    from ..plugin_utils.engine.ansible.actions import ClusterStep
    from ..plugin_utils.engine.run.sequence import Place


class ActionModule(ClusterStep):
    DOCUMENTATION = device_plugins_converge.DOCUMENTATION
    place = Place(("device_plugins",))

    def perform(self, options: ConvergeOptions, task_vars: dict[str, Any]) -> dict[str, Any]:
        converge(self.client(options), self.workspace(options), options)
        return {}
