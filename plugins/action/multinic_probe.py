from __future__ import annotations

from typing import Any

from ..modules import multinic_probe
from ..plugin_utils.engine.ansible.node_actions import NodeStep
from ..plugin_utils.engine.ansible.values import to_plain
from ..plugin_utils.engine.run.sequence import Place
from ..plugin_utils.multinic.model.platforms import cni_bin_dir
from ..plugin_utils.multinic.steps import verify
from ..plugin_utils.multinic.steps.state import PLATFORM

# The rest is for multinic_verify, and would be slow among Ansible's variables.
_SHOWN = ("changed", "failed", "unreachable", "msg", "exception")


class ActionModule(NodeStep):
    DOCUMENTATION = multinic_probe.DOCUMENTATION
    place = Place(("multinic",), after=("multinic_plan",), shares_mode=False, needs_lease=False)
    _supports_check_mode = False

    def is_needed_after_error(self) -> bool:
        return bool(self._task.args.get("phase") == "detach")

    def perform(self, options: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        places = {name: options[name] for name in ("conf_dir", "data_dir", "bin_dir", "rt_tables")}
        places["bin_dir"] = places["bin_dir"] or cni_bin_dir(self.workspace(options).require(PLATFORM))

        def execute(arguments: dict[str, Any]) -> dict[str, Any]:
            return dict(to_plain(self.execute("node_probe", arguments | places, task_vars)))

        reply = verify.probe(
            self.workspace(options), to_plain(task_vars["inventory_hostname"]), options["phase"], execute
        )
        return {key: value for key, value in reply.items() if key in _SHOWN}
