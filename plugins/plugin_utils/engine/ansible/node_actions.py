"""The action plugins that run our code on a node."""

from __future__ import annotations

import re
import time
from contextlib import nullcontext
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase
from ansible.plugins.action.normal import ActionModule as ModuleAction

from ..findings import Refusal, RunError
from ..hosts.matching import Visit
from ..intent.options import checked_options
from ..report.summary import printable
from ..run import hung_hosts
from ..run.journal import StepRecord, record_step
from ..run.processes import end_children
from ..run.workspace import Workspace
from . import direct
from .actions import Step, argument_spec, task_environment
from .values import to_plain
from .variables import declared_variables

# What it takes to start Python on a node.
_FOR_NODES = re.compile(r"PATH|HOME|LANG|LANGUAGE|LC_\w+|TZ|TMPDIR|LD_LIBRARY_PATH|PYTHON[A-Z0-9]+")
_PER_HOST = (
    "_node_name",
    "_node_timeout",
    "_conf_dir",
    "_data_dir",
    "_bin_dir",
    "_unit_dir",
    "_rt_tables",
    "_sysfs",
    "_verify_batches",
)
_STILL_HUNG = (
    f"no answer in {hung_hosts.SHORT_TIMEOUT} s. It has hung within the last hour, so the others do not wait longer"
)


class NodeStep(Step):
    _requires_connection = True

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # There is a worker for each host, and all inherit these.
        cls.parse_documentation()
        for role in cls.place.roles if cls.place else ():
            declared_variables(role)

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        started, result = time.time(), super().run(tmp, task_vars)
        if not self.is_brief:
            return result
        result.pop("diff", None)
        # A module that has crashed says why only in its output.
        if not (result.get("failed") or result.get("unreachable")) or result.get("module_stderr"):
            return result
        for error in set((result.get("errors") or {}).values()) or [result.get("msg", "")]:
            record = StepRecord(started, error=str(error), is_deferred=True, host=self._host)
            record_step(self.workspace_root, record)
        state = {key: result[key] for key in ("changed", "failed", "unreachable") if key in result}
        return state | {"msg": "The report has the cause."}

    def options(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        self._host = to_plain(task_vars["inventory_hostname"])
        self._run = Workspace(self.workspace_root, str(self._task.args.get("run")))
        try:
            self.check_role_variables(task_vars, _PER_HOST)
            options = super().options(task_vars)
        except RunError as error:
            self.refused(self._run, Visit(self._host, error=str(error)))
            raise
        self._memories = [self._run, *filter(None, [self.shared_workspace(options)])]
        return options

    def refused(self, workspace: Workspace, visit: Visit) -> None:
        """Lets a step of discovery tell the report why the host gave no facts."""

    def execute(self, module: str, arguments: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        keep_credentials_back(self)
        given = {name: value for name, value in arguments.items() if value not in (None, "")}
        has_hung = any(hung_hosts.is_known(workspace, self._host) for workspace in self._memories)
        started = time.monotonic()
        try:
            with hung_hosts.short_timeout() if has_hung else nullcontext():
                result = self._call(module, given, task_vars)
        except Exception:
            raise
        except BaseException as error:
            # Either that alarm or the task's own. Ansible would go on to remove its files there, with no time limit.
            end_children()
            self._connection._shell.tmpdir = None
            self._remember(hangs=True)
            if not isinstance(error, hung_hosts.StillHung):
                raise
            return {"failed": True, "msg": _STILL_HUNG}
        has_failed = result.get("failed") or result.get("unreachable")
        hangs = bool(has_failed) and time.monotonic() - started > hung_hosts.SHORT_TIMEOUT
        if hangs or has_hung:
            self._remember(hangs)
        return result

    def _remember(self, hangs: bool) -> None:
        for workspace in self._memories:
            hung_hosts.record(workspace, self._host, hangs)

    def _call(self, module: str, given: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        try:
            if direct.can_run(self, module):
                return direct.run(self, self._run, module, given, task_vars)
            result: dict[str, Any] = self._execute_module(f"multinic.gitops.{module}", given, task_vars=task_vars)
            self._remove_tmp_path(self._connection._shell.tmpdir)
        except AnsibleConnectionFailure as error:
            return {"unreachable": True, "msg": error.message.strip()}
        except AnsibleError as error:
            return {"failed": True, "msg": error.message.strip()}
        result.pop("invocation", None)
        return result

    def shared_workspace(self, options: dict[str, Any]) -> Workspace | None:
        return Workspace(self.workspace_root, options["shared_run"]) if options.get("shared_run") else None

    def visit(self, result: dict[str, Any], key: str, options: dict[str, Any], task_vars: dict[str, Any]) -> Visit:
        """Takes the facts out of the result. Among Ansible's variables, a thousand nodes' would be slow."""
        return Visit(
            host=to_plain(task_vars["inventory_hostname"]),
            address=to_plain(self._templar.template(task_vars.get("ansible_host", "")) or ""),
            node_name=options["node_name"] or "",
            facts=to_plain(result.get("ansible_facts", {}).pop(key, None)),
            error=to_plain(result.get("msg", "")),
            unreachable=bool(result.get("unreachable")),
        )


class NodeModule(ModuleAction):  # type: ignore[misc]
    """Runs the module of its name as Ansible would, with a step's checks and without the play's credentials."""

    DOCUMENTATION = ""

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        try:
            self._task.args = checked_options(to_plain(self._task.args), argument_spec(self.DOCUMENTATION))
        except Refusal as refusal:
            return {"failed": True, "msg": printable(str(refusal))}
        keep_credentials_back(self)
        return dict(super().run(tmp, task_vars))


def keep_credentials_back(action: ActionBase) -> None:
    """A play's environment may hold a cluster's or a cloud's, which -vvv would print and nodes would receive."""
    environment = task_environment(action)
    action._task.environment = [{name: value for name, value in environment.items() if _FOR_NODES.fullmatch(name)}]
