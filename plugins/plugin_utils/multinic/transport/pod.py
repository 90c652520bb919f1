"""Pods as a transport, for nodes that Ansible cannot reach. They run what nic_facts and node_config run."""

from __future__ import annotations

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import cast

from ....module_utils import pod_work, systemd, validation
from ....module_utils import purge as node_purge
from ....module_utils.boot_unit import UNIT_DIR
from ....module_utils.contract import Order, Reply
from ....module_utils.namespaces import PINNED
from ....module_utils.records import NodeError
from ....module_utils.shared_subnet import shares_a_subnet
from ...engine.api.snapshot import read_cluster
from ...engine.findings import Finding, RunError, failure, warning
from ...engine.hosts.matching import Visit
from ...engine.hosts.pod_objects import PodResult, PodTask, Settings
from ...engine.kube.objects import Obj
from ...engine.kube.platform import PLATFORM_KINDS, detect
from ...engine.plan.batches import batch_limit
from ...engine.plan.batches import batches as cut_into_batches
from ...engine.report.summary import Effect, Report
from ...engine.run.driver import Driver
from ...engine.run.workspace import Workspace
from ...engine.transport.hardware import survey_machines
from ...engine.transport.interface import Discovery
from ...engine.transport.pod_runner import NodePods
from ..model.context import Host, node_subject
from ..model.kinds import DAEMON_SET, NODE_PODS, ROLE
from ..model.option_types import PlanOptions
from ..model.platforms import KUBERNETES_BIN_DIR, cni_bin_dir
from ..plan.planner import MultinicPlan
from ..rollout.orders import Orders
from . import trials
from .delivery import keep_reply
from .interface import Connect, Gate
from .probe_pods import probe_task, rdma_resources, run_phases

# The node code's name for each place, and the role's.
_PLACES = {"conf_dir": "cni_conf_dir", "data_dir": "cni_data_dir", "unit_dir": "unit_dir", "rt_tables": "rt_tables"}
# A container's own /sys is read-only, and a NIC's number of VFs is set below this.
_DEVICES = "/sys/devices"
_FACTS = ("interfaces", "rdma", "held", "leases", "fences", "hasRoutes", "hasSeeds", "dataDirs")


@dataclass(frozen=True)
class PodTransport:
    settings: Settings
    places: Obj
    bin_dir: str
    # Where upstream's daemon is not, the directory of rt_tables may be absent and impossible to make.
    has_daemon: bool
    stops_at_failure: bool

    @classmethod
    def prepare(cls, driver: Driver, options: PlanOptions) -> PodTransport:
        settings = Settings.checked(ROLE.name, NODE_PODS, options)
        places: Obj = {place: options.get(option) or None for place, option in _PLACES.items()}
        for place, option in _PLACES.items():
            try:
                if places[place] or place != "unit_dir":
                    places[place] = str(validation.directory(place, places[place] or "", f"{ROLE.name}_{option}"))
            except NodeError as error:
                raise RunError(str(error)) from None
        if places["rt_tables"].count("/") < 2:
            raise RunError(
                f"{ROLE.name}_rt_tables is {places['rt_tables']}, and a pod cannot mount /. "
                "Move the file into a directory, and give its path there."
            )
        in_batches = bool(batch_limit(ROLE.name, options["batch_size"], 1))
        return cls(settings, places, _bin_dir(driver, options), bool(driver.client.list_all(DAEMON_SET)), in_batches)

    def discover(self, driver: Driver, skip: Collection[str] = ()) -> Discovery:
        """A visit for every Node but those to skip. Check mode makes none, because a pod is a write."""
        pods = NodePods(driver.client, self.settings, driver.guard)
        if not driver.run.holds_lease:
            # A selector that is wrong is refused all the same.
            pods.nodes()
            return Discovery([], left_out=1, has_asked=False)
        # The runtime would have to make a directory that is absent, and cannot on every system. All have /opt.
        plugins = "/opt" if self.bin_dir == KUBERNETES_BIN_DIR else self.bin_dir
        reads = [self.places["data_dir"], plugins, *self._own_directories(self.has_daemon), str(systemd.RUNNING_UNITS)]
        # With the running units, /usr tells whether the node can have the boot unit.
        task = PodTask(reads=reads, inspects={"/usr": ""})
        shared = {"places": self.places, "bin_dir": self.bin_dir}
        return Discovery(pods.discover(pod_work.discover, task, shared, _FACTS, skip))

    def for_tasks(self, batches: list[list[str]]) -> list[list[str]]:
        return []

    def configure(
        self, driver: Driver, planned: MultinicPlan, orders: Orders, batches: list[list[str]], gate: Gate
    ) -> list[Finding]:
        """Batch by batch. Replies are left where an Ansible task's would be."""
        if driver.run.check_mode:
            message = "Check mode starts no pod. The plan rests on the stored facts, and shows no change on the nodes."
            return [warning("Cluster", message)]
        pods = NodePods(driver.client, self.settings, driver.guard)
        for number, batch in enumerate(batches):
            # One that has failed an earlier gate may be there only to be probed.
            differing = (node for node in batch if node in orders.by_node)
            tasks = {node: self._task(orders.by_node[node], planned.context.hosts[node]) for node in differing}
            shared = {"places": self.places, "peers": orders.peers}
            plain = {node: task for node, task in tasks.items() if node not in orders.nics.on_trial}
            replies = _replies(pods.run(pod_work.configure, plain, shared))
            tried = [node for node in tasks if node not in plain]
            # Each of these has two pods at a time.
            for nodes in cut_into_batches([], tried, max(1, self.settings.concurrency // 2)):
                replies |= self._configure_on_trial(driver, {node: tasks[node] for node in nodes}, shared)
            for node, reply in replies.items():
                keep_reply(driver.workspace, node, reply)
            stops = self.stops_at_failure or (orders.nics.changed - orders.stale).issuperset(batch)
            if not gate(number) or (stops and any(reply.get("errors", True) for reply in replies.values())):
                break
        return []

    def probe(self, connect: Connect, planned: MultinicPlan) -> None:
        places = {name: self.places[name] for name in ("conf_dir", "data_dir", "rt_tables")} | {"bin_dir": self.bin_dir}

        def task_of(node: str) -> PodTask:
            return probe_task(planned.context.hosts[node], places, self.has_daemon, rdma_resources(planned, node))

        run_phases(connect(), self.settings, places, task_of)

    def hardware(self, connect: Connect, workspace: Workspace, hosts: list[str]) -> list[Visit]:
        driver = connect()
        pods = NodePods(driver.client, self.settings, driver.guard)
        return survey_machines(pods, pods.nodes().keys() - set(hosts)).visits if hosts else []

    def purge(self, driver: Driver, report: Report) -> bool:
        if driver.run.check_mode:
            return True
        pods = NodePods(driver.client, self.settings, driver.guard)
        places = {name: self.places[name] for name in ("conf_dir", "data_dir")}
        tasks = {node: PodTask(writes=list(places.values())) for node, is_there in pods.nodes().items() if is_there}
        are_clean = True
        for node, answer in pods.run(node_purge.remove, tasks, places).items():
            if answer.value is None or answer.value["held"]:
                are_clean = False
                error = answer.error.removesuffix(".")
                reason = f"{error}. Mend that, and run" if error else "it still holds a network. Run"
                report.findings.append(failure(node_subject(node), f"Not cleaned: {reason} the uninstall again."))
            elif answer.value["changed"]:
                report.note([Effect(node_subject(node), "node", "cleaned")])
        return are_clean

    def _configure_on_trial(self, driver: Driver, tasks: dict[str, PodTask], shared: Obj) -> dict[str, Reply]:
        """One pod changes the NICs and stays to undo that, a second brings its reply, and a third confirms it."""
        # The third pod has to start within the trial, too.
        trial = trials.new_trial(2 * trials.UNDO_SECONDS)
        patient = replace(self.settings, timeout=self.settings.timeout + trial["seconds"])
        pods, watchers = (NodePods(driver.client, settings, driver.guard) for settings in (self.settings, patient))

        def on_trial(node: str, is_confirmed: bool) -> PodTask:
            orders = trials.with_trial(tasks[node].value["orders"], trial, is_confirmed)
            return replace(tasks[node], value=tasks[node].value | {"orders": orders})

        messenger = PodTask({"trial": trial}, writes=[self.places["conf_dir"]])
        with ThreadPoolExecutor(1) as pool:
            watched = pool.submit(
                watchers.run, pod_work.try_links, {node: on_trial(node, False) for node in tasks}, shared
            )
            replies = _replies(pods.run(pod_work.trial_reply, dict.fromkeys(tasks, messenger), {"places": self.places}))
            due = {node: on_trial(node, True) for node, reply in replies.items() if reply.get("on_trial")}
            for node, reply in _replies(pods.run(pod_work.configure, due, shared)).items():
                replies[node] = trials.joined(replies[node], reply)
            watched.result()
        return {node: trials.explained(reply, trial) for node, reply in replies.items()}

    def _task(self, orders: list[Order], host: Host) -> PodTask:
        facts = host.facts
        seeds = facts["hasSeeds"] or any(order.get("replaces_daemon") or order.get("seeds") for order in orders)
        for_daemon = self.has_daemon or any(
            order.get("daemon_port") or order.get("replaces_daemon") for order in orders
        )
        routes = facts["hasRoutes"] or for_daemon or any(order.get("routing") for order in orders)
        leases = {self.places["data_dir"], host.directories.get("dataDir"), *facts["dataDirs"].values()}
        reads, writes = sorted(filter(None, leases)), self._own_directories(for_daemon)
        capabilities = ["NET_ADMIN"] if routes else []
        # NET_RAW asks whether another machine has an address.
        capabilities += ["NET_RAW"] if any(map(shares_a_subnet, orders)) else []
        if any("protected" in order for order in orders):
            capabilities = ["NET_ADMIN", "NET_RAW"]
            has_vfs = any("numVfs" in nic.get("original", ()) for nic in host.nics)
            if has_vfs or any("vfs" in link for order in orders for link in order.get("links", ())):
                writes.append(_DEVICES)
        if host.former_conf_dir:
            writes.append(host.former_conf_dir)
        if seeds:
            writes += reads
        if any("leaked" in order for order in orders):
            # To look into the sandboxes' network namespaces.
            reads, writes, capabilities = [str(PINNED)], writes + reads, [*capabilities, "SYS_ADMIN"]
        value: Obj = {"orders": orders}
        is_to_hold = any(order.get("routing") or order.get("links") for order in orders)
        if facts.get("unitPython") and (is_to_hold or facts["hasBootUnit"]):
            value |= {"python": facts["unitPython"], "unit_dir": self.places["unit_dir"] or UNIT_DIR}
            writes = [*writes, value["unit_dir"], str(systemd.SOCKET)]
        return PodTask(value, reads=reads, writes=writes, capabilities=capabilities)

    def _own_directories(self, table_names: bool) -> list[str]:
        names = str(PurePosixPath(self.places["rt_tables"]).parent) if table_names else None
        return [path for path in (self.places["conf_dir"], self.places["unit_dir"], names) if path]


def _replies(answers: dict[str, PodResult]) -> dict[str, Reply]:
    return {node: cast(Reply, answer.value or {"msg": answer.error}) for node, answer in answers.items()}


def _bin_dir(driver: Driver, options: PlanOptions) -> str:
    if options["cni_bin_dir"]:
        try:
            return str(validation.directory("multinic_cni_bin_dir", options["cni_bin_dir"]))
        except NodeError as error:
            raise RunError(str(error)) from None
    live, _missing = read_cluster(driver.client, PLATFORM_KINDS, [])
    return cni_bin_dir(detect(ROLE.name, live, options["platform"], options["platform_version"]))
