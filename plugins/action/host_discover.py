from __future__ import annotations

from collections import Counter
from typing import Any

from ..modules import host_discover
from ..plugin_utils.engine.ansible.node_actions import NodeStep
from ..plugin_utils.engine.hosts.matching import Visit
from ..plugin_utils.engine.run.hardware import record_hardware, recorded_hardware
from ..plugin_utils.engine.run.sequence import Place
from ..plugin_utils.engine.run.workspace import Workspace


class ActionModule(NodeStep):
    DOCUMENTATION = host_discover.DOCUMENTATION
    place = Place(("device_plugins", "numa", "multinic"), shares_mode=False, needs_lease=False)

    def perform(self, options: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        workspace = self.workspace(options)
        shared = self.shared_workspace(options)
        earlier = recorded_hardware(shared, [task_vars["inventory_hostname"]]) if shared else []
        result = {"changed": False} if earlier else self.execute("host_facts", {"sysfs": options["sysfs"]}, task_vars)
        visit = earlier[0] if earlier else self.visit(result, "multinic_host", options, task_vars)
        for place in filter(None, (workspace, shared)):
            record_hardware(place, visit)
        facts = visit.facts
        devices = (device for device in (facts["pciDevices"] if facts else ()) if "physicalFunction" not in device)
        return result | {
            "accelerators": dict(Counter(found["accelerator"] for found in devices if "accelerator" in found))
        }

    def refused(self, workspace: Workspace, visit: Visit) -> None:
        record_hardware(workspace, visit)
