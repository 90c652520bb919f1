from __future__ import annotations

from typing import Any, cast

from ..plugin_utils.engine.ansible.imports import before_forking

with before_forking():
    from ..module_utils.contract import ARGUMENT_SPEC, Order, Reply
    from ..modules import multinic_configure
    from ..plugin_utils.engine.ansible.node_actions import NodeStep
    from ..plugin_utils.engine.ansible.values import to_plain
    from ..plugin_utils.engine.run.sequence import Place
    from ..plugin_utils.multinic.transport.delivery import deliver


class ActionModule(NodeStep):
    DOCUMENTATION = multinic_configure.DOCUMENTATION
    place = Place(("multinic",), after=("multinic_plan",))

    def perform(self, options: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        result: dict[str, Any] = {"skipped": True, "msg": "Nothing to configure, or an earlier batch failed."}

        def send(orders: list[Order]) -> Reply:
            nonlocal result
            arguments = {"orders": orders, **{name: options[name] for name in ARGUMENT_SPEC}}
            result = self.execute("node_config", arguments, task_vars)
            return cast(Reply, to_plain(result))

        host = to_plain(task_vars["inventory_hostname"])
        reply = deliver(self.workspace(options), host, send, int(self._task.timeout or 0))
        # A change to NICs takes two calls.
        return result | {key: reply[key] for key in ("changed", "changes", "diff") if key in reply}
