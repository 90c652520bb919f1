from __future__ import annotations

from typing import Any

from ..plugin_utils.engine.ansible.imports import before_forking

with before_forking():
    from ..modules import multinic_choose
    from ..plugin_utils.engine.ansible.actions import ClusterStep
    from ..plugin_utils.engine.ansible.values import to_plain
    from ..plugin_utils.engine.hosts.matching import Visit
    from ..plugin_utils.engine.run.sequence import Place
    from ..plugin_utils.multinic.model.option_types import ChooseOptions
    from ..plugin_utils.multinic.steps.quick import choose


class ActionModule(ClusterStep):
    DOCUMENTATION = multinic_choose.DOCUMENTATION
    place = Place(("multinic",), before=("multinic_discover", "multinic_plan"))

    def perform(self, options: ChooseOptions, task_vars: dict[str, Any]) -> dict[str, Any]:
        def candidate(host: str) -> Visit:
            variables = task_vars["hostvars"][host]
            address, node = (to_plain(variables.get(name) or "") for name in ("ansible_host", "multinic_node_name"))
            return Visit(host, str(address), str(node))

        def inventory() -> list[Visit]:
            return [candidate(host) for host in options["hosts"]]

        return choose(self.client(options), self.workspace(options), options, inventory)
