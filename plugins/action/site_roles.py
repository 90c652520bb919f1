from __future__ import annotations

from typing import Any

from ..modules import site_roles
from ..plugin_utils.engine.actions import ClusterStep
from ..plugin_utils.engine.effects.client import Client
from ..plugin_utils.engine.effects.jinja import untagged
from ..plugin_utils.engine.effects.roles import ROLES, has_work, role_named
from ..plugin_utils.engine.effects.workspace import Workspace

NEED_HARDWARE = {"device_plugins", "numa"}


class ActionModule(ClusterStep):
    DOCUMENTATION = site_roles.DOCUMENTATION
    is_journaled = False

    def perform(self, options: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        def variable(role: str, name: str) -> Any:
            return untagged(self._templar.template(task_vars.get(f"{role}_{name}")))

        clients: dict[str, Client] = {}
        manifests, chosen = {}, []
        for role in ROLES:
            own = variable(role, "manifests") or options["manifests"]
            manifests[role] = own if isinstance(own, list) else [own]
            credentials = {name: found for name in ("kubeconfig", "context") if (found := variable(role, name))}
            if role in options["roles"]:
                if repr(credentials) not in clients:
                    clients[repr(credentials)] = self.client(options | credentials)
                namespace = variable(role, "lease_namespace") or "kube-system"
                if has_work(role_named(role), clients[repr(credentials)], manifests[role], namespace):
                    chosen.append(role)
        self._display.display(f"Roles with intent: {', '.join(chosen) or 'none'}")
        return {"changed": False, "roles": chosen, "manifests": manifests} | (
            {"run": Workspace.create(self.workspace_root).run} if NEED_HARDWARE & set(chosen) else {}
        )
