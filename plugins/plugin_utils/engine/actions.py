"""What every step has in common as an Ansible action plugin."""

from __future__ import annotations

import gc
import multiprocessing
import os
import time
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase
from ansible.plugins.loader import fragment_loader

from .changes import Change
from .documents import parse, plain
from .effects.client import Client
from .effects.credentials import connect
from .effects.jinja import untagged
from .effects.journal import StepRecord, record_step
from .effects.progress import Progress
from .effects.workspace import Workspace
from .findings import RunError
from .hosts import Visit
from .report import diffs, printable

GC_THRESHOLD = 200_000
_SPEC_KEYS = ("type", "elements", "default", "required", "choices", "aliases")


class Step(ActionBase):  # type: ignore[misc]
    # The module of the same name holds the documentation, and the options are checked against that.
    DOCUMENTATION = ""
    _requires_connection = False

    def perform(self, options: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result: dict[str, Any] = super().run(tmp, task_vars)
        options = self.validate_argument_spec(self._argument_spec())[1]
        try:
            return result | self.perform(untagged(options), task_vars or {})
        except RunError as error:
            return result | {"failed": True, "msg": printable(str(error))}

    @property
    def workspace_root(self) -> Path:
        return Path(constants.DEFAULT_LOCAL_TMP)

    def workspace(self, options: dict[str, Any]) -> Workspace:
        return Workspace(self.workspace_root, options["run"])

    def task_environment(self) -> dict[str, str]:
        environment: dict[str, Any] = {}
        self._compute_environment_string(environment)
        return {str(name): str(value) for name, value in environment.items()}

    def _argument_spec(self) -> dict[str, Any]:
        documentation = plain(parse(self.DOCUMENTATION.encode(), "DOCUMENTATION")[0])
        options = documentation["options"]
        for reference in documentation["extends_documentation_fragment"]:
            namespace, collection, fragment, *part = reference.split(".")
            text = getattr(
                fragment_loader.get(f"{namespace}.{collection}.{fragment}"), "".join(part).upper() or "DOCUMENTATION"
            )
            options |= plain(parse(text.encode(), reference)[0])["options"]
        return {name: {key: option[key] for key in _SPEC_KEYS if key in option} for name, option in options.items()}


class ClusterStep(Step):
    """Runs on the controller, whichever host the task is for."""

    # The report reads the journal, and must leave nothing in it for the next role's.
    is_journaled = True

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        # A large plan is millions of small objects that all stay alive. Looking for cycles among them is wasted.
        gc.set_threshold(GC_THRESHOLD)
        self._clients: list[Client] = []
        started, result = time.time(), super().run(tmp, task_vars)
        if self.is_journaled:
            latencies = [seconds for client in self._clients for seconds in client.latencies]
            error = result.get("msg", "") if result.get("failed") else ""
            record_step(self.workspace_root, StepRecord(started, latencies, error))
        return result

    @property
    def parent(self) -> int | None:
        process = multiprocessing.parent_process()
        return process.pid if process else None

    def client(self, options: dict[str, Any]) -> Client:
        # Ansible applies `environment:` only to modules. This worker ends with the task, and the change with it.
        os.environ.update(self.task_environment())
        self._clients.append(
            Client(connect(options), options["request_timeout"], progress=Progress(self._display.display))
        )
        return self._clients[-1]

    def hosts_in_play(self, group: str, task_vars: dict[str, Any]) -> list[str]:
        members = set(task_vars["groups"].get(group, ()))
        return [host for host in untagged(task_vars["ansible_play_batch"]) if host in members]

    def changed(self, done: list[Change], elsewhere: bool = False) -> dict[str, Any]:
        """`elsewhere` tells of effects that are not among the changes, as on files or in a cloud."""
        return {"changed": bool(done) or elsewhere, **({"diff": diffs(done)} if self._task.diff and done else {})}


class NodeStep(Step):
    _requires_connection = True

    def execute(self, module: str, arguments: dict[str, Any], task_vars: dict[str, Any]) -> dict[str, Any]:
        # A play's environment may hold the cluster's credentials, which -vvv would print and nodes would receive.
        environment = self.task_environment()
        self._task.environment = [
            {name: value for name, value in environment.items() if not name.startswith("K8S_AUTH_")}
        ]
        given = {name: value for name, value in arguments.items() if value not in (None, "")}
        try:
            result: dict[str, Any] = self._execute_module(f"multinic.gitops.{module}", given, task_vars=task_vars)
            self._remove_tmp_path(self._connection._shell.tmpdir)
        except AnsibleConnectionFailure as error:
            return {"unreachable": True, "msg": error.message.strip()}
        except AnsibleError as error:
            return {"failed": True, "msg": error.message.strip()}
        result.pop("invocation", None)
        return result

    def shared_workspace(self, options: dict[str, Any]) -> Workspace | None:
        return Workspace(self.workspace_root, options["shared_run"]) if options["shared_run"] else None

    def visit(self, result: dict[str, Any], key: str, options: dict[str, Any], task_vars: dict[str, Any]) -> Visit:
        """Takes the facts out of the result. Among Ansible's variables, a thousand nodes' would be slow."""
        return Visit(
            host=untagged(task_vars["inventory_hostname"]),
            address=untagged(self._templar.template(task_vars.get("ansible_host", "")) or ""),
            node_name=options["node_name"] or "",
            facts=untagged(result.get("ansible_facts", {}).pop(key, None)),
            error=untagged(result.get("msg", "")),
            unreachable=bool(result.get("unreachable")),
        )
