from __future__ import annotations

from collections import Counter
from typing import Any

from ..modules import host_discover
from ..plugin_utils.engine.actions import NodeStep, untagged
from ..plugin_utils.engine.effects.hardware import record_hardware
from ..plugin_utils.engine.hosts import Visit


class ActionModule(NodeStep):
    DOCUMENTATION = host_discover.DOCUMENTATION

    def perform(self, options: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        workspace = self.workspace(options)
        result = self.execute("host_facts", {"sysfs": options["sysfs"]}, task_vars)
        facts = untagged(result.get("ansible_facts", {}).pop("multinic_host", None))
        visit = Visit(
            host=untagged(task_vars["inventory_hostname"]),
            address=untagged(self._templar.template(task_vars.get("ansible_host", "")) or ""),
            node_name=options["node_name"] or "",
            facts=facts,
            error=untagged(result.get("msg", "")),
            unreachable=bool(result.get("unreachable")),
        )
        record_hardware(workspace, visit)
        devices = (device for device in (facts["pciDevices"] if facts else ()) if "physicalFunction" not in device)
        return result | {
            "accelerators": dict(Counter(found["accelerator"] for found in devices if "accelerator" in found))
        }
