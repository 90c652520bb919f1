from __future__ import annotations

from typing import Any

from ..plugin_utils.engine.ansible.imports import before_forking

with before_forking():
    from ..modules import multinic_publish
    from ..plugin_utils.engine.ansible.actions import ClusterStep
    from ..plugin_utils.engine.run.sequence import Place
    from ..plugin_utils.multinic.model.option_types import PublishOptions
    from ..plugin_utils.multinic.steps import run as steps
    from ..plugin_utils.multinic.steps.linger import linger


class ActionModule(ClusterStep):
    DOCUMENTATION = multinic_publish.DOCUMENTATION
    place = Place(("multinic",), after=("multinic_plan",))

    def perform(self, options: PublishOptions, task_vars: dict[str, Any]) -> dict[str, Any]:
        client, workspace = self.client(options), self.workspace(options)
        steps.publish(client, workspace, options)
        linger(client, workspace, options)
        return {}
