from __future__ import annotations

from functools import cache
from typing import Any

from ..plugin_utils.engine.ansible.imports import before_forking

with before_forking():
    from ..modules import site_roles
    from ..plugin_utils.engine.ansible.actions import ClusterStep
    from ..plugin_utils.engine.ansible.values import validated
    from ..plugin_utils.engine.ansible.variables import declared_variables, misspelt_variables, value_of
    from ..plugin_utils.engine.api.client import Client
    from ..plugin_utils.engine.report.summary import grouped
    from ..plugin_utils.engine.run.sources import read_documents
    from ..plugin_utils.engine.run.workspace import Workspace
    from ..plugin_utils.site.registry import ROLES, is_in_cluster, is_in_manifests, role_named

NEED_HARDWARE = {"device_plugins", "numa"}


class ActionModule(ClusterStep):
    DOCUMENTATION = site_roles.DOCUMENTATION
    is_journaled = False

    def options(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        self.check_role_variables(task_vars)
        return super().options(task_vars)

    def perform(self, options: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        def variable(role: str, name: str) -> Any:
            key = f"{role}_{name}"
            value = value_of(key, task_vars, self._templar.template)
            if value is None or value == "":
                return None
            is_one_object = name == "manifests" and isinstance(value, dict)
            return validated({key: [value] if is_one_object else value}, {key: declared_variables(role)[key]})[key]

        # Parsed once, so that a large directory costs a role with no intent nothing.
        shared = cache(lambda: read_documents(options["manifests"], "site_manifests"))
        clients: dict[str, Client] = {}

        def has_work(role: str, own: list[Any]) -> bool:
            if is_in_manifests(role_named(role), own, shared):
                return True
            credentials = {name: found for name in ("kubeconfig", "context") if (found := variable(role, name))}
            if repr(credentials) not in clients:
                clients[repr(credentials)] = self.client(options | credentials)
            namespace = variable(role, "lease_namespace") or "kube-system"
            return is_in_cluster(role_named(role), clients[repr(credentials)], namespace)

        manifests, chosen = {}, []
        for role in ROLES:
            own = variable(role, "manifests") or []
            manifests[role] = own or options["manifests"]
            if role in options["roles"] and has_work(role, own):
                chosen.append(role)
        self._display.display(f"Roles with intent: {', '.join(chosen) or 'none'}")
        # A typo may be why a role has no intent. Those that run report their own.
        for role in ("site", *(role for role in ROLES if role not in chosen)):
            for line in grouped(misspelt_variables(role, task_vars), fails=False):
                self._display.display(f"Warning: {line}")
        return {"changed": False, "roles": chosen, "manifests": manifests} | (
            {"run": Workspace.create(self.workspace_root).run} if NEED_HARDWARE & set(chosen) else {}
        )
