from __future__ import annotations

from typing import Any

from ..module_utils.node import ARGUMENT_SPEC
from ..modules import multinic_discover
from ..plugin_utils.engine.actions import NodeStep, untagged
from ..plugin_utils.multinic.steps import run as steps
from ..plugin_utils.multinic.world import Visit


class ActionModule(NodeStep):
    DOCUMENTATION = multinic_discover.DOCUMENTATION

    def perform(self, options: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        workspace = self.workspace(options)
        result = self.execute("nic_facts", {name: options[name] for name in ARGUMENT_SPEC}, task_vars)
        # The facts stay out of Ansible's variables, where a thousand nodes' would be slow.
        facts = untagged(result.get("ansible_facts", {}).pop("multinic_node", None))
        visit = Visit(
            host=untagged(task_vars["inventory_hostname"]),
            address=untagged(self._templar.template(task_vars.get("ansible_host", "")) or ""),
            node_name=options["node_name"] or "",
            facts=facts,
            error=untagged(result.get("msg", "")),
            unreachable=bool(result.get("unreachable")),
        )
        steps.record_visit(workspace, visit)
        return result | {
            "nics": [nic["interfaceName"] for nic in facts["interfaces"] if "leftOut" not in nic] if facts else []
        }
