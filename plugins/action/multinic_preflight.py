from __future__ import annotations

from typing import Any, cast

from ..modules import multinic_preflight
from ..plugin_utils.engine.ansible.values import to_plain
from ..plugin_utils.engine.api.client import ApiError
from ..plugin_utils.engine.findings import RunError
from ..plugin_utils.engine.run import change_log
from ..plugin_utils.engine.run.permissions import missing_permissions, needed_permissions
from ..plugin_utils.engine.run.sequence import Place
from ..plugin_utils.multinic.model.option_types import PlanOptions
from ..plugin_utils.multinic.steps import preflight
from ..plugin_utils.site.actions import MultiRoleAction
from ..plugin_utils.site.registry import ROLES, role_named


class ActionModule(MultiRoleAction):
    DOCUMENTATION = multinic_preflight.DOCUMENTATION
    place = Place(("multinic",), shares_mode=False, needs_lease=False)
    is_journaled = True

    def is_needed_after_error(self) -> bool:
        return True

    def perform(self, options: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        workspace, own = self.workspace(options), self.role_options("multinic", task_vars)
        hosts = self.hosts_in_play(own["group"], task_vars)
        seen = {host: to_plain(task_vars["hostvars"][host].get(options["registered"], {})) for host in hosts}
        try:
            report = preflight.check(
                self.client(options), workspace, cast(PlanOptions, own), seen, not self._task.check_mode
            )
            for name in (name for name in ROLES if name != "multinic"):
                if other := self.options_if_given_manifests(name, task_vars):
                    needed = needed_permissions(role_named(name), other)
                    report.findings += missing_permissions(self.client_of(other, options), name, needed)
        except ApiError as error:
            raise RunError(f"The API server refused: {error}. Check the credentials.") from None
        change_log.discard(workspace)
        change_log.keep_check(workspace, "preflight", report)
        return {}
