from __future__ import annotations

from typing import Any

from ..modules import multinic_configure
from ..plugin_utils.engine.actions import NodeStep, untagged
from ..plugin_utils.multinic import steps


class ActionModule(NodeStep):
    DOCUMENTATION = multinic_configure.DOCUMENTATION

    def perform(self, options: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        result: dict[str, Any] = {"skipped": True, "msg": "Nothing to configure, or an earlier batch failed."}

        def send(orders: list[dict[str, Any]]) -> dict[str, Any]:
            nonlocal result
            arguments = {"orders": orders, "conf_dir": options["conf_dir"], "unit_dir": options["unit_dir"]}
            result = self.execute("node_config", arguments, task_vars)
            return dict(untagged(result))

        steps.configure(self.workspace(options), untagged(task_vars["inventory_hostname"]), send)
        return result
