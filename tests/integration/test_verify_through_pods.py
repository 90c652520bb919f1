"""Real probes and real packets, with a stand-in for the kubelets. test_verify_in_full_lab.py has real ones."""

import shutil
from contextlib import closing

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.transport import pod_runner
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.verify.probe_plan import ProbePlan
from lab.kubelet import DATA_DIR
from tests.integration.test_verify import faults, switch_port
from tests.support.builders import network
from tests.support.node_pods import NAMESPACE, leftovers, pods_made, privileges
from tests.support.probe_pods import ProbeKubelets
from tests.support.site import LEASE

pytestmark = pytest.mark.slow


@pytest.fixture
def kubelets(site, monkeypatch):
    monkeypatch.setattr(pod_runner, "POLL_SECONDS", 0.02)
    site.add_node("node-4")
    with closing(ProbeKubelets(site)) as made:
        yield made
    if site.api.call("GET", f"/api/v1/namespaces/{NAMESPACE}"):
        site._namespaces.append(NAMESPACE)
    assert leftovers(site.api) == []


def leases(site):
    return [site.inspect(name)["leases"] for name in site.fabric.nodes]


def test_the_right_node_is_blamed_with_no_inventory_and_only_the_probes_pod_is_privileged(site, kubelets):
    site.given(network())
    site.fabric.switches.ip(f"link set {switch_port(site, 'node-2', 'ens5f1')} mtu 1400")
    result, results = kubelets.verify()

    assert (faults(results), results["probes"]) == ([("node-2", "10.0.2.0/24", "mtu")], 16)
    assert "Node node-2: MultiNicNetwork train: Rail 10.0.2.0/24: mtu fault" in result.failures
    assert [server.wait(60) for server in kubelets.servers.values()] == [0] * 4
    assert leases(site) == [{}] * 4
    assert site.api.call("GET", LEASE)["spec"]["holderIdentity"] == ""
    made = {pod["spec"]["containers"][0]["command"][-1]: privileges(pod) for pod in pods_made(site.proxy.writes())}
    assert made["probe_server.ask"] == ([], [DATA_DIR])
    assert made["probe_server.serve"][0] == ["SYS_ADMIN", "NET_ADMIN", "NET_RAW"]


def test_a_probe_whose_pod_does_not_start_or_ends_fails_its_node_with_the_reason(site, kubelets, monkeypatch):
    targets = ProbePlan.targets

    def kill_the_first(*arguments):
        name, server = next(iter(kubelets.servers.items()))
        server.terminate()
        server.wait(60)
        kubelets.report(name, {"terminated": {"exitCode": 137, "reason": "OOMKilled"}})
        return targets(*arguments)

    site.given(network())
    rejected = {"phase": "Failed", "reason": "UnexpectedAdmissionError", "message": "no healthy devices present"}
    kubelets.without_server["node-3"] = {"status": rejected}
    result, results = kubelets.verify()
    assert {node for node, _rail, _fault in faults(results)} == {"node-3"}
    assert "its pod did not start (UnexpectedAdmissionError: no healthy devices present)" in result.failures

    assert [server.wait(60) for server in kubelets.servers.values()] == [0] * 3
    kubelets.servers.clear()
    # Which is first needed once the probes are attached.
    monkeypatch.setattr(ProbePlan, "targets", kill_the_first)
    assert "The probe is not running: its pod ended with status 137: OOMKilled" in kubelets.verify()[0].failures


def test_a_probe_whose_pod_is_stopped_frees_its_leases(site, kubelets, monkeypatch):
    def cut_off(*_arguments):
        raise RunError("killed")

    site.given(network())
    # Which is first needed once the probes are attached.
    monkeypatch.setattr(ProbePlan, "targets", cut_off)
    with pytest.raises(RunError, match="killed"):
        kubelets.verify()
    assert [len(found["train"]) for found in leases(site)] == [2] * 4
    for server in kubelets.servers.values():
        server.terminate()
        server.wait(60)
    assert leases(site) == [{}] * 4


def test_the_gate_stops_a_rollout_through_pods_and_keeps_it_stopped(site, kubelets):
    gated = {"batch_size": "2", "verify_batches": True}
    site.given(network())
    for name in ("node-2", "node-3", "node-4"):
        shutil.rmtree(site.fabric.nodes[name].conf_dir)
    port = switch_port(site, "node-3", "enp9s0")
    site.fabric.switches.ip(f"link set {port} mtu 1400")

    for _run in range(2):
        assert "Node node-3: MultiNicNetwork train: Rail 10.0.1.0/24: mtu" in kubelets.run(network(), **gated).failures
        assert [len(site.files(name)) for name in site.fabric.nodes] == [2, 2, 2, 0]
        assert site.status()["unverifiedNodes"] == ["node-3"]
    site.fabric.switches.ip(f"link set {port} mtu 1500")
    assert (kubelets.run(network(), **gated).failures, site.status()["readyNodes"]) == ("", "4/4")
