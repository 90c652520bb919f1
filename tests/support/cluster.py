"""An API server with no nodes behind it, and the steps of any role against it, in this process or as a playbook."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from copy import copy
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import yaml

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.api.client import Client
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.report.summary import grouped
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.change_log import report_of
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.driver import Driver
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.workspace import Workspace
from ansible_collections.multinic.gitops.plugins.plugin_utils.site.registry import role_named
from lab.paths import CHECKOUT, RUNTIME
from tests.support.proxy import Proxy, QuickServer


@cache
def _written_defaults(role):
    return yaml.load((CHECKOUT / "roles" / role / "defaults/main.yml").read_text(), yaml.CSafeLoader)


def defaults_of(role):
    return {name.removeprefix(f"{role}_"): copy(value) for name, value in _written_defaults(role).items()}


def options_of(role, manifests, given):
    defaults = defaults_of(role)
    assert given.keys() <= defaults.keys()
    return defaults | {"manifests": list(manifests), "lease_wait": 0} | given


def hurried(seconds):
    """Polls keep their pace. Backoffs and the wait for a Lease are cut short."""
    time.sleep(seconds if seconds <= 0.1 else 0.002)


def wait_until(condition, seconds=60):
    for _attempt in range(seconds * 20):
        if found := condition():
            return found
        time.sleep(0.05)
    raise AssertionError("it never happened")


def run_playbook(command, environment, directory, timeout=300):
    return subprocess.run(
        command,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        cwd=directory,
        timeout=timeout,
    )


@dataclass
class Result:
    report: object
    batches: list
    writes: list

    @property
    def failures(self):
        return "\n".join(grouped(self.report.findings, fails=True))

    @property
    def warnings(self):
        return "\n".join(grouped(self.report.findings, fails=False))

    @property
    def changes(self):
        return dict(+self.report.counts)


class Cluster:
    def __init__(self, api=None, **server_options):
        """With `api`, such as the full lab's, it starts no server of its own."""
        self.home = Path(tempfile.mkdtemp(dir=RUNTIME, prefix="cluster"))
        self._own_api = None if api else QuickServer(self.home / "api", **server_options)
        self.api = api or self._own_api
        self.proxy = Proxy(self.api)

    def begin(self, role, manifests=(), check=False, token=None, **options):
        """What `run_begin` does. Returns the client, the workspace and the options, for the role's own steps."""
        options = options_of(role, manifests, options)
        client = Client(self.proxy.endpoint(token or self.api.token), 30, hurried)
        workspace = Workspace.create(self.home)
        Driver.begin(role_named(role), client, workspace, options, check, parent=None)
        return client, workspace, options

    def run(self, role, step, *manifests, **options):
        """`step(client, workspace, options)` is the rest of the run, and leaves a report in the workspace."""
        first = len(self.proxy.writes())
        client, workspace, options = self.begin(role, manifests, **options)
        step(client, workspace, options)
        return Result(report_of(workspace), [], self.proxy.writes()[first:])

    def converge(self, role, step, *manifests, **options):
        """A run that must succeed, and leave nothing for the next."""
        result = self.run(role, step, *manifests, **options)
        assert result.failures == ""
        assert self.run(role, step, *manifests, **options).writes == []
        return result

    def playbook(self, name, *arguments, hosts=None, timeout=300, **variables):
        inventory = self.home / "inventory.json"
        inventory.write_text(json.dumps({"all": {"vars": variables}, "multinic_nodes": {"hosts": hosts or {}}}))
        environment = os.environ | {
            "ANSIBLE_LOCAL_TEMP": str(self.home / "local"),
            "KUBECONFIG": str(self.api.kubeconfig),
        }
        command = ["ansible-playbook", f"multinic.gitops.{name}", "-i", str(inventory), *arguments]
        return run_playbook(command, environment, self.home, timeout)

    def close(self):
        self.proxy.close()
        if self._own_api:
            self._own_api.close()
        shutil.rmtree(self.home)
