"""What every step has in common as an Ansible action plugin."""

from __future__ import annotations

import gc
import multiprocessing
import os
import time
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

from ansible import constants
from ansible.plugins.action import ActionBase
from ansible.plugins.loader import fragment_loader
from ansible.template import Templar, trust_as_template

from ..api.client import Client
from ..api.credentials import connect
from ..api.progress import Progress
from ..findings import RunError
from ..intent.documents import parse_own
from ..kube.changes import Change
from ..report.summary import diffs, printable
from ..run import change_log
from ..run.journal import StepRecord, record_step
from ..run.processes import end_with
from ..run.sequence import Place, check_place, record_place
from ..run.state import STOPPED
from ..run.workspace import Workspace
from .values import to_plain, validated
from .variables import check_variables, declared_variables, is_own_playbook, options_from_variables, own_role

GC_THRESHOLD = 200_000
_SPEC_KEYS = ("type", "elements", "default", "required", "choices", "aliases")
# A role's own cluster outranks the one in a play's module_defaults.
_ROLES_CLUSTER = ("kubeconfig", "context")
_DEFAULT_INVENTORY = "/etc/ansible/hosts"


@cache
def _load_jinja() -> None:
    """Builds its lexer, and loads the common filters and tests."""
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
        # Ansible imports a plugin before it forks the workers, which inherit this.
        _load_jinja()

    @classmethod
    def parse_documentation(cls) -> None:
        """Spares the workers that are forked afterwards."""
        argument_spec(cls.DOCUMENTATION)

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


def task_environment(action: ActionBase) -> dict[str, str]:
    environment: dict[str, Any] = {}
    action._compute_environment_string(environment)
    return {str(name): str(value) for name, value in environment.items()}


@cache
def argument_spec(text: str) -> dict[str, Any]:
    """Returns the options of a module's DOCUMENTATION, with those of its fragments."""
    documentation = parse_own(text)[0]
    options = documentation.get("options", {})
    for reference in documentation["extends_documentation_fragment"]:
        options |= _fragment_options(reference)
    return {name: {key: option[key] for key in _SPEC_KEYS if key in option} for name, option in options.items()}


@cache
def _fragment_options(reference: str) -> dict[str, Any]:
    namespace, collection, name, *part = reference.split(".")
    fragment = fragment_loader.get(f"{namespace}.{collection}.{name}")
    text = getattr(fragment, "".join(part).upper() or "DOCUMENTATION")
    return dict(parse_own(text)[0]["options"])
