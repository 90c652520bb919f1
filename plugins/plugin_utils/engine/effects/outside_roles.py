"""A step that serves several roles, and so runs outside them, where Ansible does not give it their defaults."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ..actions import ClusterStep, untagged
from ..documents import parse, plain
from ..findings import RunError
from ..objects import Obj
from ..report import Report, grouped
from .client import Client
from .roles import role_named
from .sources import COLLECTION, load_manifests


class StepOfManyRoles(ClusterStep):
    is_journaled = False

    def role_options(self, role: str, task_vars: Mapping[str, Any]) -> Obj:
        return role_options(role, task_vars, lambda value: untagged(self._templar.template(value)))

    def with_site_manifests(self, role: str, task_vars: Mapping[str, Any]) -> Obj:
        """The role's options as `site` would run it."""
        own, shared = self.role_options(role, task_vars), self.role_options("site", task_vars)["manifests"]
        has_intent = shared and load_manifests(role_named(role), shared).origins
        return own | {"manifests": own["manifests"] or (shared if has_intent else [])}

    def client_of(self, own: Obj, options: Obj) -> Client:
        """`own` are a role's options, which may name its cluster."""
        return self.client(options | {key: own[key] for key in ("kubeconfig", "context") if own.get(key)})

    def conclude(self, report: Report) -> Obj:
        self._display.display(report.text(bool(self._task.check_mode)))
        failures = grouped(report.findings, fails=True)
        verdict = {"failed": True, "msg": f"There are {len(failures)} failure(s), listed above."} if failures else {}
        return {"changed": bool(+report.counts), "changes": dict(+report.counts), **verdict}


def role_options(role: str, variables: Mapping[str, Any], resolve: Callable[[Any], Any] = lambda value: value) -> Obj:
    """Without the prefix, with the defaults, and of the types that the role declares."""
    spec = _argument_spec(role)
    given = {name: resolve(variables[name]) for name in spec if name in variables}
    result = ArgumentSpecValidator(spec).validate({name: value for name, value in given.items() if value is not None})
    if result.error_messages:
        raise RunError(f"A variable of {role} is wrong: {'; '.join(result.error_messages)}")
    return {name.removeprefix(f"{role}_"): value for name, value in result.validated_parameters.items()}


@cache
def _argument_spec(role: str) -> Obj:
    path = COLLECTION / "roles" / role / "meta/argument_specs.yml"
    return dict(plain(parse(path.read_bytes(), str(path))[0])["argument_specs"]["main"]["options"])
