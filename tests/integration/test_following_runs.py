"""Advice that only a real API server can show to work."""

import json
import re
import subprocess
import time
from contextlib import closing

import pytest
import yaml

from ansible_collections.multinic.gitops.plugins.plugin_utils.benchmark.kinds import LEDGER, RERUN
from ansible_collections.multinic.gitops.plugins.plugin_utils.benchmark.offline import render
from ansible_collections.multinic.gitops.plugins.plugin_utils.device_plugins.steps.run import converge
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.api import apply, lease
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.api.client import Client
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.api.credentials import connect
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.sources import shipped_crds
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.steps import verify
from lab.apiserver import CRDS
from tests.support.benchmarks import TEMPLATE, Bench, open_crd, rate, view_of
from tests.support.builders import network
from tests.support.cluster import Cluster, defaults_of, wait_until
from tests.support.devices import daemon_set_path, plugin
from tests.support.kustomize import apply_objects, kubectl
from tests.support.proxy import no_hook

pytestmark = pytest.mark.slow


def test_empty_manifests_name_every_override_that_the_removal_needs(cluster, tmp_path):
    def run(*manifests, **options):
        return cluster.run("device_plugins", converge, *manifests, **options)

    run(plugin("gpu"))
    assert "set device_plugins_allow_empty_manifests=true." in run(str(tmp_path)).failures
    assert run(str(tmp_path), allow_empty_manifests=True).failures == ""

    run(plugin("gpu"), plugin("qat"))
    assert "_allow_empty_manifests=true and device_plugins_max_prune_percent=100." in run(str(tmp_path)).failures
    assert cluster.api.call("GET", daemon_set_path("gpu"))
    result = run(str(tmp_path), allow_empty_manifests=True, max_prune_percent=100)
    assert (result.failures, result.warnings, cluster.api.call("GET", daemon_set_path("gpu"))) == ("", "", None)


def gets_in(options=None):
    client = Client(connect(options or {}), 30)
    return (client.get("/api/v1/namespaces/default")["kind"], client.warnings) == ("Namespace", [])


def set_variables(monkeypatch, api):
    for name, value in {"HOST": api.url, "API_KEY": api.token, "SSL_CA_CERT": api.certificate}.items():
        monkeypatch.setenv(f"K8S_AUTH_{name}", str(value))


@pytest.fixture
def kubeconfig(cluster, tmp_path, monkeypatch):
    """Writes the file that KUBECONFIG names, with another user or other trust."""

    def write(user=None, trust=None):
        config = yaml.safe_load(cluster.api.kubeconfig.read_text())
        if user:
            config["users"][0]["user"] = user
        if trust:
            config["clusters"][0]["cluster"] = {"server": cluster.api.url} | trust
        (tmp_path / "config").write_text(json.dumps(config))

    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    return write


def test_the_variables_that_replace_a_kubeconfig_are_enough(cluster, tmp_path, monkeypatch):
    (tmp_path / "config").write_text("")
    options = {"kubeconfig": str(tmp_path / "config")}
    with pytest.raises(RunError, match="set K8S_AUTH_HOST, K8S_AUTH_API_KEY and K8S_AUTH_SSL_CA_CERT in its place"):
        connect(options)
    set_variables(monkeypatch, cluster.api)
    with pytest.raises(RunError, match="or leave the kubeconfig out"):
        connect(options)
    assert gets_in()


def test_a_kubeconfig_that_was_missing_is_found(kubeconfig):
    with pytest.raises(RunError, match=r"Check the kubeconfig \(KUBECONFIG\)"):
        connect({})
    kubeconfig()
    assert gets_in()


@pytest.mark.parametrize("way", ["a login", "the variables"])
def test_a_credential_plugin_that_fails_is_mended_or_done_without(cluster, kubeconfig, tmp_path, monkeypatch, way):
    def kubectl_works():
        command = ["kubectl", f"--cache-dir={tmp_path}", "get", "nodes"]
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60).returncode == 0

    session, version = tmp_path / "session", "client.authentication.k8s.io/v1"
    kubeconfig({"exec": {"apiVersion": version, "command": "cat", "args": [str(session)], "interactiveMode": "Never"}})
    with pytest.raises(RunError, match=r"`kubectl get nodes` works here without a prompt, or set K8S_AUTH_HOST"):
        connect({})
    if way == "a login":
        assert not kubectl_works()
        answer = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": cluster.api.token}}
        session.write_text(json.dumps(answer))
        assert kubectl_works()
    else:
        set_variables(monkeypatch, cluster.api)
    assert gets_in()


def test_the_ca_ends_the_warning_in_either_place(cluster, kubeconfig, monkeypatch):
    kubeconfig(trust={"insecure-skip-tls-verify": True})
    assert "Give the API server's CA" in connect({}).warnings[0]
    kubeconfig(trust={"certificate-authority": str(cluster.api.certificate)})
    assert gets_in()

    set_variables(monkeypatch, cluster.api)
    monkeypatch.setenv("K8S_AUTH_VERIFY_SSL", "false")
    assert "without insecure-skip-tls-verify or K8S_AUTH_VERIFY_SSL=false" in connect({}).warnings[0]
    monkeypatch.delenv("K8S_AUTH_VERIFY_SSL")
    assert gets_in()


def test_a_run_that_could_not_renew_its_lease_is_made_up_for(cluster, monkeypatch):
    def stall_until_it_has_lapsed(request):
        if "/daemonsets" in request.path:
            time.sleep(1.1)
            cluster.proxy.before = no_hook

    cluster.proxy.before = stall_until_it_has_lapsed
    with monkeypatch.context() as patch:
        patch.setattr(lease, "DURATION", 1)
        with pytest.raises(RunError, match=r"could not be renewed for 1 s, so the run stopped\. Run again"):
            cluster.run("device_plugins", converge, plugin("dsa"))
    assert cluster.run("device_plugins", converge, plugin("dsa")).failures == ""
    assert cluster.api.call("GET", daemon_set_path("dsa"))


def test_kubectl_says_why_a_crd_was_not_established(in_sandbox, monkeypatch):
    with closing(Cluster()) as own:
        own.api.call("POST", CRDS, open_crd("fpga.intel.com", "v2", "FpgaRegion", "rivals"))
        own.api.wait_for("/apis/fpga.intel.com/v2/rivals")
        with monkeypatch.context() as patch:
            patch.setattr(apply, "ESTABLISH_POLLS", 30)
            with pytest.raises(RunError, match=r"fpgaregions\.fpga\.intel\.com was not established") as raised:
                own.run("device_plugins", converge, plugin("gpu"))
        command = re.search("`kubectl (.*?)`", str(raised.value))[1].split()
        assert "is already in use" in kubectl(own.api, *command).stdout
        own.api.call("DELETE", f"{CRDS}/rivals.fpga.intel.com")
        own.api.wait_for("/apis/fpga.intel.com/v2/fpgaregions")
        assert own.run("device_plugins", converge, plugin("gpu")).failures == ""


def test_a_verifications_phases_work_in_the_roles_order(site):
    site.given(network())
    with pytest.raises(RunError, match="Keep the steps in the order that the role has them"):
        verify.pair(site.start(check=True).plan().workspace)
    # This has the survey before the pairs.
    assert site.verify()[0].failures == ""


def test_a_job_that_ran_out_of_time_is_repeated_as_the_report_says(cluster):
    with closing(Bench(cluster)) as bench:
        assert "Raise spec.timeout" in wait_until(lambda: bench.run(bench.benchmark(sizes="1", timeout=1)).failures)
        longer = bench.benchmark(sizes="1", timeout=600)
        assert f"give the annotation {RERUN} a new value" in bench.run(longer).warnings
        longer["metadata"]["annotations"] = {RERUN: "1"}
        last = bench.play(longer, lambda _job: rate(1))[-1]
        assert (bench.state(), last.failures, last.warnings) == ("Completed", "", "")


def test_a_run_starts_in_turn_the_jobs_that_were_rendered_for_reading(cluster):
    with closing(Bench(cluster)) as bench:
        plan = render(view_of(bench.benchmark()), defaults_of("benchmark"))
        assert "Do not apply them: only a run starts them in turn" in plan.findings[0].message
        at_once = []
        runs = bench.play(bench.benchmark(), lambda _job: rate(1), lambda: at_once.append(len(bench.running())))
        assert (bench.created, at_once) == ([change.ref.name for change in plan.stages[0]], [1, 1])
        assert (bench.state(), runs[-1].failures, runs[-1].warnings) == ("Completed", "", "")


def test_a_cluster_id_that_keeps_the_rule_names_a_directory(cluster, tmp_path):
    with closing(Bench(cluster)) as bench:
        for wrong in ("east/1", ".east"):
            with pytest.raises(RunError, match=r"letters, digits and -_\. only, with a letter or digit first"):
                bench.run(cluster_id=wrong)
        bench.play(bench.benchmark(sizes="1"), lambda _job: rate(1), cluster_id="1-e_a.st", log_dir=str(tmp_path))
        assert [path.read_text() for path in tmp_path.glob("speed/1-e_a.st/*/*.log")] == [rate(1)]


def test_slow_links_are_measured_again_as_the_report_says(cluster):
    def log_of(job):
        ends = {job["metadata"]["labels"][end] for end in ("client", "server")}
        return rate(10 if ends & faulty else 100)

    apply_objects(cluster.api, [crd for crd in shipped_crds("multinic") if crd["spec"]["names"]["kind"] == "CIDR"])
    hosts = [{"hostIndex": index, "hostName": name} for index, name in enumerate("abc")]
    hosts = [host | {"hostIP": "", "interfaceName": "eth1", "podCIDR": ""} for host in hosts]
    rail = {"interfaceIndex": 0, "netAddress": "10.0.1.0/24", "vlanCIDR": "10.8.0.0/18", "hosts": hosts}
    config = {"name": "train", "type": "", "cniVersion": "", "subnet": "", "masterNets": []}
    config |= {"hostBlock": 6, "interfaceBlock": 2}
    cluster.api.call("POST", LEDGER.path(), LEDGER.new("train", spec={"config": config, "cidr": [rail]}))
    for name in "abc":
        cluster.api.call("POST", "/api/v1/nodes", {"metadata": {"name": name}})
    template = TEMPLATE.replace("{{ .size }}", "{{ .attachment }},{{ .client }}")
    with closing(Bench(cluster)) as bench:
        sweep = bench.benchmark(sizes="1", sweep={"links": {"network": "train"}}, benchmarkSpec=template)
        faulty = {"b"}
        found = bench.play(sweep, log_of)[-1]
        assert "Check b first" in found.failures
        status = bench.status()
        assert "2 links are slow. See status.slowLinks" in status["conditions"][-1]["message"]
        assert [link["suspect"] for link in status["slowLinks"]] == ["b", "b"]

        faulty.clear()
        for told in (found.warnings, bench.run(sweep).warnings, status["conditions"][-1]["message"]):
            assert f"After a repair, repeat the sweep: give the annotation {RERUN} a new value" in told
        sweep["metadata"]["annotations"] = {RERUN: "1"}
        last = bench.play(sweep, log_of)[-1]
        assert (bench.state(), last.failures, last.warnings) == ("Completed", "", "")
        assert "slowLinks" not in bench.status()
