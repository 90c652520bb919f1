"""What every step has in common as an Ansible action plugin."""

from __future__ import annotations

import gc
import multiprocessing
import os
import re
import time
from collections.abc import Mapping
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase
from ansible.plugins.action.normal import ActionModule as ModuleAction
from ansible.plugins.loader import fragment_loader
from ansible.template import Templar, trust_as_template

from ..api.client import Client
from ..api.credentials import connect
from ..api.progress import Progress
from ..findings import Refusal, RunError
from ..hosts.matching import Visit
from ..intent.documents import parse_own
from ..intent.options import checked_options
from ..kube.changes import Change
from ..report.summary import diffs, printable
from ..run import change_log, hung_hosts
from ..run.journal import StepRecord, record_step
from ..run.processes import end_children, end_with
from ..run.sequence import Place, check_place, record_place
from ..run.state import STOPPED
from ..run.workspace import Workspace
from . import direct
from .values import to_plain, validated
from .variables import check_variables, declared_variables, is_own_playbook, options_from_variables, own_role

GC_THRESHOLD = 200_000
_SPEC_KEYS = ("type", "elements", "default", "required", "choices", "aliases")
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
# A role's own cluster outranks the one in a play's module_defaults.
_ROLES_CLUSTER = ("kubeconfig", "context")
_DEFAULT_INVENTORY = "/etc/ansible/hosts"
_STILL_HUNG = (
    f"no answer in {hung_hosts.SHORT_TIMEOUT} s. It has hung within the last hour, so the others do not wait longer"
)


@cache
def _load_jinja() -> None:
    """Ansible imports a plugin before it forks the workers, so they inherit the lexer and the filters."""
    Templar().evaluate_conditional(trust_as_template("nothing | default(true) and true is defined"))


def _check_inventory_exists(sources: list[str]) -> None:
    """Ansible only warns of a path that is not there, and the run would go on without its nodes."""
    for source in sources:
        if source != _DEFAULT_INVENTORY and "," not in source and not Path(source).exists():
            raise RunError(f"The inventory {source} does not exist. Correct its path, or leave it out.")


class Step(ActionBase):  # type: ignore[misc]
    # The module of the same name holds the documentation, and the options are checked against that.
    DOCUMENTATION = ""
    _requires_connection = False
    # For a step that is given a `run`.
    place: Place | None = None
    # Seconds in which it can stop in good order once ansible-playbook has been killed.
    grace = 0.0
    # In our roles, what it returns in place of its own result once an error has stopped the run.
    when_stopped: ClassVar[dict[str, Any]] = {}
    printed_error = ""

    def __init_subclass__(cls) -> None:
        _load_jinja()

    def perform(self, options: Any, task_vars: dict[str, Any]) -> dict[str, Any]:
        """`options` are checked against the module's documentation, so a step may annotate them with its own type."""
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result: dict[str, Any] = super().run(tmp, task_vars)
        if self.parent:
            end_with(self.parent, self.grace)
        # In our roles the report speaks for the steps, so that nothing is said twice or once for each node.
        self.has_report = self.is_step_of_run() and bool(own_role(task_vars or {}))
        if self.has_report and self._is_stopped():
            return result | self._passed()
        try:
            options = self.options(task_vars or {})
            module = type(self).__module__.rpartition(".")[2]
            if self.place:
                check_place(self.workspace(options), module, self.place, bool(self._task.check_mode))
            result |= self._perform_and_report(options, task_vars or {})
            if self.place:
                record_place(self.workspace(options), module)
        except RunError as error:
            return result | {"failed": True, "msg": self._said_once(printable(str(error)), task_vars or {})}
        return result

    def _said_once(self, error: str, task_vars: dict[str, Any]) -> str:
        """Returns the task's message. Ansible prints that twice, so a task of ours with no report prints its error."""
        if self.has_report or not (own_role(task_vars) or is_own_playbook(str(self._task.get_path()))):
            return error
        self.printed_error = error
        self._display.display(f"FAILED: {error}")
        return "The run has 1 failure, listed above."

    def is_step_of_run(self) -> bool:
        return "run" in self._task.args

    def is_needed_after_error(self) -> bool:
        """Whether it cleans up or diagnoses, and so runs although an error has stopped its run."""
        return False

    @property
    def is_brief(self) -> bool:
        """Whether its diff and a node's error are left to the report."""
        return self.has_report and not self._display.verbosity

    def _is_stopped(self) -> bool:
        run = self._task.args.get("run")
        if not run:
            return run is not None
        return bool(self.workspace(self._task.args).get(STOPPED)) and not self.is_needed_after_error()

    def _passed(self) -> dict[str, Any]:
        return {
            "changed": False,
            "skipped": True,
            "stopped": True,
            "msg": "An error has stopped the run.",
            **self.when_stopped,
        }

    def _perform_and_report(self, options: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        return self.perform(options, task_vars)

    def options(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        """Returns the task's options. In one of our roles, those that it leaves out come from the role's variables."""
        spec, given, role = argument_spec(self.DOCUMENTATION), dict(self._task.args), own_role(task_vars)
        if role:
            unset = {name: option for name, option in spec.items() if name not in given or name in _ROLES_CLUSTER}
            given |= options_from_variables(role, unset, task_vars, self._templar.template)
        try:
            return validated(given, spec)
        except RunError:
            # The user wrote a variable, not the option that it fills.
            self.check_role_variables(task_vars)
            raise

    def check_role_variables(self, task_vars: dict[str, Any], ending: tuple[str, ...] = ("",)) -> None:
        """In a task of one of our roles, raises if a variable whose name has such an ending is of the wrong type."""
        if role := own_role(task_vars):
            spec = {name: option for name, option in declared_variables(role).items() if name.endswith(ending)}
            check_variables(spec, task_vars, self._templar.template)

    @property
    def parent(self) -> int | None:
        process = multiprocessing.parent_process()
        return process.pid if process else None

    @property
    def workspace_root(self) -> Path:
        return Path(constants.DEFAULT_LOCAL_TMP)

    def workspace(self, options: Mapping[str, Any]) -> Workspace:
        return Workspace(self.workspace_root, options["run"])


class ClusterStep(Step):
    """Runs on the controller, whichever host the task is for."""

    # The report reads the journal, and must leave nothing in it for the next role's.
    is_journaled = True
    grace = 10.0

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        # A large plan is millions of small objects that all stay alive. Looking for cycles among them is wasted.
        gc.set_threshold(GC_THRESHOLD)
        self._clients: list[Client] = []
        started, result = time.time(), super().run(tmp, task_vars)
        if not self.is_journaled:
            return result
        latencies = [seconds for client in self._clients for seconds in client.latencies]
        error = result.get("msg", "") if result.get("failed") else ""
        is_deferred = self.has_report and bool(error)
        record_step(self.workspace_root, StepRecord(started, latencies, error, is_deferred))
        return self._deferred() if is_deferred else result

    def _deferred(self) -> dict[str, Any]:
        """Stops the run without failing the task, which Ansible would charge to the play's first host."""
        if self._task.args.get("run"):
            self.workspace(self._task.args).put(STOPPED, True)
        self._display.display("An error has stopped the run. The report has it.", color=constants.COLOR_ERROR)
        return self._passed()

    def client(self, options: Mapping[str, Any]) -> Client:
        # Ansible applies `environment:` only to modules. This worker ends with the task, and the change with it.
        os.environ.update(task_environment(self))
        self._clients.append(
            Client(connect(dict(options)), options["request_timeout"], progress=Progress(self._display.display))
        )
        return self._clients[-1]

    def hosts_in_play(self, group: str, task_vars: dict[str, Any]) -> list[str]:
        members = set(task_vars["groups"].get(group, ()))
        return [host for host in to_plain(task_vars["ansible_play_batch"]) if host in members]

    def options(self, task_vars: dict[str, Any]) -> dict[str, Any]:
        """A step with a `group` is also told which of its hosts are in the play, and how many are not."""
        options = super().options(task_vars)
        if "group" in options:
            if not task_vars["groups"].get(options["group"]):
                _check_inventory_exists(to_plain(task_vars.get("ansible_inventory_sources", [])))
            options["hosts"] = self.hosts_in_play(options["group"], task_vars)
            options["hosts_left_out"] = len(task_vars["groups"].get(options["group"], ())) - len(options["hosts"])
        return options

    def diff_of(self, changes: list[Change]) -> dict[str, Any]:
        return {"diff": diffs(changes)} if self._task.diff and changes else {}

    def _perform_and_report(self, options: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        """In a run, `changed` and the diff are what the step has added to the change log."""
        if not self.place:
            return self.perform(options, task_vars)
        workspace = self.workspace(options)
        before = change_log.position(workspace)
        result = self.perform(options, task_vars)
        changes = change_log.read(workspace, before).changes if self._task.diff and not self.is_brief else []
        return result | {"changed": change_log.position(workspace) > before} | self.diff_of(changes)


class NodeStep(Step):
    _requires_connection = True

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # There is a worker for each host, and all inherit these.
        argument_spec(cls.DOCUMENTATION)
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


def task_environment(action: ActionBase) -> dict[str, str]:
    environment: dict[str, Any] = {}
    action._compute_environment_string(environment)
    return {str(name): str(value) for name, value in environment.items()}


def keep_credentials_back(action: ActionBase) -> None:
    """A play's environment may hold a cluster's or a cloud's, which -vvv would print and nodes would receive."""
    environment = task_environment(action)
    action._task.environment = [{name: value for name, value in environment.items() if _FOR_NODES.fullmatch(name)}]


@cache
def argument_spec(text: str) -> dict[str, Any]:
    """Returns the options of a module's DOCUMENTATION, with those of its fragments."""
    documentation = parse_own(text)[0]
    options = documentation.get("options", {})
    for reference in documentation["extends_documentation_fragment"]:
        namespace, collection, fragment, *part = reference.split(".")
        text = getattr(
            fragment_loader.get(f"{namespace}.{collection}.{fragment}"), "".join(part).upper() or "DOCUMENTATION"
        )
        options |= parse_own(text)[0]["options"]
    return {name: {key: option[key] for key in _SPEC_KEYS if key in option} for name, option in options.items()}
