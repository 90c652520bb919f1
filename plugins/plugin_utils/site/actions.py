"""A step that serves several roles, and so runs outside them, where Ansible does not give it their defaults."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ...module_utils.common import plural
from ..engine.ansible.actions import ClusterStep
from ..engine.ansible.values import plain_input, validated
from ..engine.ansible.variables import declared_variables, value_of
from ..engine.api.client import Client
from ..engine.kube.objects import Obj
from ..engine.report.summary import Report
from ..engine.run.sources import load_manifests
from .registry import role_named

_CREDENTIAL = re.compile(r"_(kubeconfig|context|pushgateway|access_key_\w+|security_token|log_s3)$")


class MultiRoleAction(ClusterStep):
    is_journaled = False
    # Without, the variables for them are not looked at. They may be in a vault that this job cannot open.
    has_credentials = True

    def role_options(self, role: str, task_vars: Mapping[str, Any]) -> Obj:
        given = (name for name in declared_variables(role) if name in task_vars)
        readable = (name for name in given if self.has_credentials or not _CREDENTIAL.search(name))
        return role_options(role, {name: self._value(name, task_vars) for name in readable})

    def options_if_given_manifests(self, role: str, task_vars: Mapping[str, Any]) -> Obj | None:
        """As `site` would run the role. The variables of a role that is not in use are not looked at."""
        if self._value(f"{role}_manifests", task_vars) not in (None, "", []):
            return self.role_options(role, task_vars)
        shared = self.role_options("site", task_vars)["manifests"]
        has_intent = shared and load_manifests(role_named(role), shared).origins
        return self.role_options(role, task_vars) | {"manifests": shared} if has_intent else None

    def client_of(self, own: Obj, options: Obj) -> Client:
        """`own` are a role's options, which may name its cluster."""
        return self.client(options | {key: own[key] for key in ("kubeconfig", "context") if own.get(key)})

    def conclude(self, report: Report) -> Obj:
        self._display.display(report.text(bool(self._task.check_mode), bool(self._display.verbosity)))
        failures = report.failures()
        verdict = (
            {"failed": True, "msg": f"The run has {plural(len(failures), 'failure')}, listed above."}
            if failures
            else {}
        )
        return {"changed": bool(+report.counts), "changes": dict(+report.counts), **verdict}

    def _value(self, name: str, task_vars: Mapping[str, Any]) -> Any:
        return plain_input(name, value_of(name, task_vars, self._templar.template))


def role_options(role: str, variables: Mapping[str, Any]) -> Obj:
    """Without the prefix, with the defaults, and of the types that the role declares."""
    options = validated(variables, declared_variables(role))
    return {name.removeprefix(f"{role}_"): value for name, value in options.items()}
