"""The accounts of numa and device_plugins can do their work and use every permission, by the API server's audit log."""

from contextlib import closing

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.device_plugins import kinds as device_kinds
from ansible_collections.multinic.gitops.plugins.plugin_utils.device_plugins.steps.run import converge as devices_step
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.api.lease import LEASE
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.hosts.matching import Visit
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.kube.objects import Ref
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.report.plan_files import Heading
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.hardware import record_hardware
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.outputs import deliver, whole_run
from ansible_collections.multinic.gitops.plugins.plugin_utils.numa import kinds
from ansible_collections.multinic.gitops.plugins.plugin_utils.numa.steps.run import converge as numa_step
from lab.deploy.files import home_of
from lab.paths import CHECKOUT
from tests.support.cluster import Cluster, wait_until
from tests.support.devices import NAMES, mapping, plugin, with_hardware
from tests.support.gpu_servers import gpu_server
from tests.support.kustomize import apply, apply_objects, build, kubectl
from tests.support.machines import SyntheticMachine
from tests.support.numa import CUSTOM_POLICY, NAMESPACE, Numa, exporters, machine_pool, scheduler
from tests.support.permissions import (
    Account,
    await_access,
    granted,
    refused,
    unused,
)
from tests.support.proxy import no_hook

pytestmark = pytest.mark.slow
WORKER = {"poolName": "worker"}
STEPS = {"numa": numa_step, "device_plugins": devices_step}


@pytest.fixture(scope="module")
def audited(in_sandbox):
    with closing(Cluster(audit=True)) as cluster:
        homes = (home_of(role) / "account" for role in (kinds.ROLE, device_kinds.ROLE))
        apply(cluster.api, CHECKOUT / "deploy/namespace", *homes)
        numa = Numa(cluster)
        numa.install_openshift_kinds()
        numa.become_openshift()
        numa.create(kinds.POOL, machine_pool("worker"))
        numa.add_node("master-1", "control-plane")
        yield cluster


class Runner(Account):
    def __init__(self, cluster, role):
        super().__init__(cluster.api, role, cluster.proxy)
        self.cluster, self.own = cluster, build(home_of(role) / "account")
        await_access(self.api, self.name, granted(self.own))

    def attempt(self, *manifests, step=None, **options):
        self._losing.reset()
        options |= {"token": self.token, "max_prune_percent": 100}
        return self.cluster.run(self.role.name, step or STEPS[self.role.name], *manifests, **options)

    def run(self, *manifests, **options):
        assert (self.attempt(*manifests, **options).failures, refused(self.requests())) == ("", [])

    def wait_and_fail(self, *workloads):
        """No controller runs, so a wait runs out. That watches the workloads, and the failure becomes an Event."""
        result = self.attempt(wait=1)
        assert "Not ready after" in result.failures
        # A watch is in the log once it has begun.
        wait_until(lambda: {found.resource for found in self.requests() if found.verb == "watch"} == set(workloads))
        client, _workspace, options = self.cluster.begin(self.role.name, check=True, token=self.token)
        lease = Ref(LEASE, self.name, "kube-system")
        deliver(
            self.role, whole_run(result.report, []), Heading(self.role.name, False, ""), options, lease, lambda: client
        )

    def create(self, *resources):
        kubectl(self.api, "apply", objects=list(resources))

    def clear(self):
        for kind in self.role.intent:
            self.api.call("DELETE", kind.path("default" if kind.namespaced else ""))

    def close(self):
        self.cluster.proxy.before = no_hook
        self.clear()
        if self.added:
            kubectl(self.api, "delete", objects=self.added)


@pytest.fixture
def numa(audited):
    with closing(Runner(audited, kinds.ROLE)) as runner:
        yield runner


@pytest.fixture
def devices(audited):
    with closing(Runner(audited, device_kinds.ROLE)) as runner:
        yield runner


def alignment_of(runner, directory):
    """The report on a node whose ib0 has half its lanes."""
    facts = gpu_server(directory, links={"nic0": {"width": (8, 16)}}).facts()

    def step(client, workspace, options):
        record_hardware(workspace, Visit("master-1", facts=facts))
        return numa_step(client, workspace, options | {"hosts": ["master-1"]})

    result = runner.attempt(step=step)
    assert result.failures == ""
    return result.report.text(False)


def test_numas_account_itself(numa, tmp_path):
    assert "Cannot list" not in alignment_of(numa, tmp_path)
    numa.create(exporters(WORKER), scheduler())
    numa.run()
    numa.wait_and_fail("daemonsets", "deployments")
    numa.create(exporters(WORKER, logLevel="Debug"), scheduler(logLevel="Debug"))
    numa.run()
    numa.clear()
    numa.run()
    assert (refused(numa.requests()), unused(numa.own, numa.requests())) == ([], [])


def test_numas_report_does_without_the_lists_of_networks(numa, tmp_path, request):
    lesser = build(home_of(kinds.ROLE) / "account")
    for obj in (obj for obj in lesser if "rules" in obj):
        obj["rules"] = [rule for rule in obj["rules"] if "cidrs" not in rule["resources"]]
    request.addfinalizer(lambda: apply_objects(numa.api, numa.own))
    apply_objects(numa.api, lesser)
    text = alignment_of(numa, tmp_path)
    assert ("Cannot list cidrs" in text, "The link of ib0" in text, "not checked" in text) == (True, False, True)

    assert "Let the account list them" in text
    apply_objects(numa.api, numa.own)
    await_access(numa.api, numa.name, [one for one in granted(numa.own) if one.resource == "cidrs"])
    text = alignment_of(numa, tmp_path / "allowed")
    assert "Cannot list" not in text


def test_numas_manifests(numa):
    objects = numa.add("manifests")
    numa.run(exporters(WORKER))
    numa.run(scheduler())
    numa.run(exporters(WORKER))
    assert unused(objects, numa.requests()) == []


def test_numas_reboots(numa):
    objects = numa.add("reboot")
    for group in (WORKER | {"annotations": CUSTOM_POLICY}, WORKER):
        numa.create(exporters(group))
        numa.run(allow_reboot=["worker"])
    assert unused(objects, numa.requests()) == []


@pytest.mark.parametrize("resource", ["clusterroles", "roles"])
@pytest.mark.parametrize(("verb", "suffix"), [("escalate", ""), ("bind", "Binding")])
def test_the_exporters_and_the_schedulers_rbac_cannot_be_made_without(numa, resource, verb, suffix, request):
    """The server asks for these two itself, so the log does not show them."""
    numa.run()
    lesser = build(home_of(kinds.ROLE) / "account")
    for rule in (rule for obj in lesser for rule in obj.get("rules", ()) if resource in rule["resources"]):
        rule["verbs"] = [found for found in rule["verbs"] if found != verb]
    request.addfinalizer(lambda: apply_objects(numa.api, numa.own))
    apply_objects(numa.api, lesser)
    numa.create(exporters(WORKER), scheduler())
    failures = numa.attempt().failures
    if resource == "clusterroles":
        names = (f"ClusterRole{suffix} {name}" for name in ("rte", "topology-aware-scheduler"))
    else:
        names = (f"Role{suffix} {NAMESPACE}/{name}" for name in ("rte", "topology-aware-scheduler-leader-elect"))
    assert [name for name in names if f"{name} could not be created" not in failures] == []
    assert "not currently held" in failures


def every_device_resource():
    plugins = [plugin(name, **({"initImage": "intel-fpga-initcontainer"} if name == "fpga" else {})) for name in NAMES]
    function = mapping("function", interfaceId="0123abcd", afuId="4567abcd", mode="region")
    return [*plugins, function, mapping("region", interfaceId="89abcdef")]


def test_device_plugins_account_itself(devices):
    devices.create(*every_device_resource())
    devices.run()
    devices.wait_and_fail("daemonsets")
    devices.clear()
    devices.run()
    assert (refused(devices.requests()), unused(devices.own, devices.requests())) == ([], [])


def test_device_plugins_manifests(devices):
    objects = devices.add("manifests")
    devices.run(*every_device_resource())
    devices.run(plugin("gpu", "two"))
    assert unused(objects, devices.requests()) == []


def test_device_plugins_labels(devices, tmp_path):
    objects = devices.add("label-nodes")
    devices.api.call("POST", "/api/v1/nodes", {"metadata": {"name": "a"}, "status": {"capacity": {"cpu": "8"}}})
    machine = SyntheticMachine(tmp_path)
    machine.sgx(1 << 30)
    devices.run(step=with_hardware(Visit("a", facts=machine.facts())), label_nodes=True)
    assert unused(objects, devices.requests()) == []
