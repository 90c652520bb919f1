from __future__ import annotations

from typing import Any

from ..modules import multinic_publish
from ..plugin_utils.engine.actions import ClusterStep
from ..plugin_utils.multinic.steps import run as steps
from ..plugin_utils.multinic.steps.export import EXPORTED


class ActionModule(ClusterStep):
    DOCUMENTATION = multinic_publish.DOCUMENTATION

    def perform(self, options: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        done, report = steps.publish(self.client(options), self.workspace(options), options)
        return self.changed(done, elsewhere=bool(report.counts[EXPORTED]))
