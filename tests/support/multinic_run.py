"""A run of the multinic role in this process, against a Site."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from ansible_collections.multinic.gitops.plugins.module_utils.probe import Probe
from ansible_collections.multinic.gitops.plugins.module_utils.records import NodeError
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.api.client import Client
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.hosts.matching import Visit
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.change_log import report_of
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.driver import Driver
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.workspace import Workspace
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.kinds import ROLE
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.steps import run as steps
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.steps import verify
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.steps.linger import linger
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.steps.quick import choose, unvisited
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.transport.ansible import record_visit
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.transport.delivery import deliver
from lab.paths import CNI_PLUGINS
from tests.support.cluster import Result, hurried, options_of


class Run:
    """The role's task list, step by step, with each node's code running inside its namespace."""

    def __init__(self, site, manifests=(), limit=None, unreachable=(), check=False, token=None, **options):
        self.site, self.unreachable, self.check = site, unreachable, check
        hosts = list(site.fabric.nodes) if limit is None else limit
        self.options = options_of("multinic", manifests, options) | {"hosts": hosts, "publish": False}
        self.options["hosts_left_out"] = sum(
            site.api.call("GET", f"/api/v1/nodes/{name}") is not None for name in site.fabric.nodes.keys() - set(hosts)
        )
        self.client = Client(site.proxy.endpoint(token or site.api.token), timeout=30, sleep=hurried)
        self.workspace = Workspace.create(site.home)
        self._first_request = len(site.proxy.requests)

    def begin(self):
        Driver.begin(ROLE, self.client, self.workspace, self.options, self.check, parent=None)
        if self.options["quick"]:
            choose(self.client, self.workspace, self.options, lambda: [Visit(name) for name in self.options["hosts"]])
        self.visited = [name for name in self.options["hosts"] if name not in unvisited(self.workspace)]
        for name in self.visited:
            record_visit(self.workspace, self._visit(name))
        return self

    def plan(self):
        self.batches = steps.plan(self.client, self.workspace, self.options)
        return self

    def configure(self):
        for number, batch in enumerate(self.batches):
            for name in batch:
                deliver(self.workspace, name, partial(self._send, name))
            if self.options["verify_batches"]:
                self.probe(number)
        return self

    def probe(self, batch=None):
        def on_hosts(hosts, phase):
            with ThreadPoolExecutor(8) as pool:
                list(
                    pool.map(lambda name: verify.probe(self.workspace, name, phase, partial(self._probe, name)), hosts)
                )

        hosts = verify.survey(self.workspace, batch, self.options)
        on_hosts(hosts, "attach")
        while hosts and (due := verify.pair(self.workspace)):
            on_hosts(due, "send")
        on_hosts(hosts, "detach")
        with verify.connection(lambda: self.client, self.workspace) as connect:
            verify.judge(connect, self.workspace, batch, str(self.site.home))

    def finish(self):
        """The rest, as the role does it."""
        self.options["publish"] = True
        return self.configure().publish() if self.plan().batches else self._linger()

    def publish(self):
        steps.publish(self.client, self.workspace, self.options)
        return self._linger()

    def _linger(self):
        linger(self.client, self.workspace, self.options)
        report = report_of(self.workspace)
        requests = self.site.proxy.requests[self._first_request :]
        return Result(report, self.batches, [found for found in requests if found.is_write and not found.is_lease])

    def _visit(self, name):
        if name in self.unreachable:
            return Visit(name, error="no route to host", unreachable=True)
        try:
            return Visit(name, facts=self.site.inspect(name))
        except NodeError as error:
            return Visit(name, error=str(error))

    def _send(self, name, orders):
        node = self.site.fabric.nodes[name]
        with node.netns.entered():
            return self.site.agent(name).configure(json.loads(json.dumps(orders)), self.check, node.home / "sys")

    def _probe(self, name, arguments):
        node = self.site.fabric.nodes[name]
        with node.netns.entered():
            return Probe(
                str(node.conf_dir), str(node.data_dir), str(CNI_PLUGINS), str(node.home / "rt_tables")
            ).perform(arguments)
