from __future__ import annotations

from typing import Any

from ..plugin_utils.engine.ansible.imports import before_forking

with before_forking():
    from ..modules import eni_converge
    from ..plugin_utils.engine.ansible.actions import ClusterStep
    from ..plugin_utils.engine.run.sequence import Place
    from ..plugin_utils.eni.option_types import ConvergeOptions
    from ..plugin_utils.eni.steps.run import converge


class ActionModule(ClusterStep):
    DOCUMENTATION = eni_converge.DOCUMENTATION
    place = Place(("eni",))

    def perform(self, options: ConvergeOptions, task_vars: dict[str, Any]) -> dict[str, Any]:
        converge(self.client(options), self.workspace(options), options)
        return {}
