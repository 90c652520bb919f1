from __future__ import annotations

from typing import Any

from ..plugin_utils.engine.ansible.imports import before_forking

with before_forking():
    from ..module_utils.contract import ARGUMENT_SPEC
    from ..modules import multinic_discover
    from ..plugin_utils.engine.ansible.node_actions import NodeStep
    from ..plugin_utils.engine.hosts.matching import Visit
    from ..plugin_utils.engine.run.hardware import record_hardware
    from ..plugin_utils.engine.run.sequence import Place
    from ..plugin_utils.engine.run.workspace import Workspace
    from ..plugin_utils.multinic.steps.quick import unvisited
    from ..plugin_utils.multinic.steps.state import GATED
    from ..plugin_utils.multinic.transport.ansible import record_visit


class ActionModule(NodeStep):
    DOCUMENTATION = multinic_discover.DOCUMENTATION
    place = Place(("multinic",), before=("multinic_plan",), shares_mode=False)

    def perform(self, options: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        workspace = self.workspace(options)
        if options["verify_batches"]:
            workspace.put(GATED, True)
        if task_vars["inventory_hostname"] in unvisited(workspace):
            return {"changed": False, "skipped": True, "msg": "It is up to date, and the run is quick."}
        shared = self.shared_workspace(options)
        arguments = {
            name: options[name] for name in (*ARGUMENT_SPEC, "bin_dir", "lldp_seconds", *(["sysfs"] if shared else []))
        }
        result = self.execute("nic_facts", arguments, task_vars)
        hardware = self.visit(result, "multinic_host", options, task_vars)
        if shared and (hardware.facts or hardware.unreachable):
            record_hardware(shared, hardware)
        visit = self.visit(result, "multinic_node", options, task_vars)
        facts = visit.facts
        record_visit(workspace, visit)
        return result | {
            "nics": [nic["interfaceName"] for nic in facts["interfaces"] if "leftOut" not in nic] if facts else []
        }

    def refused(self, workspace: Workspace, visit: Visit) -> None:
        record_visit(workspace, visit)
