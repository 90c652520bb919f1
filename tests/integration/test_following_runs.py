"""Advice that only a real API server can show to work."""

from contextlib import closing

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.benchmark.kinds import RERUN
from ansible_collections.multinic.gitops.plugins.plugin_utils.device_plugins.steps.run import converge
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.api.client import Client
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.api.credentials import connect
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from tests.support.benchmarks import Bench, rate
from tests.support.cluster import wait_until
from tests.support.devices import daemon_set_path, plugin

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


def test_the_variables_that_replace_a_kubeconfig_are_enough(cluster, tmp_path, monkeypatch):
    (tmp_path / "config").write_text("")
    options = {"kubeconfig": str(tmp_path / "config")}
    with pytest.raises(RunError, match="set K8S_AUTH_HOST, K8S_AUTH_API_KEY and K8S_AUTH_SSL_CA_CERT"):
        connect(options)
    api = cluster.api
    for name, value in {"HOST": api.url, "API_KEY": api.token, "SSL_CA_CERT": api.certificate}.items():
        monkeypatch.setenv(f"K8S_AUTH_{name}", str(value))
    client = Client(connect(options), 30)
    assert (client.get("/api/v1/namespaces/default")["kind"], client.warnings) == ("Namespace", [])


def test_a_job_that_ran_out_of_time_is_repeated_as_the_report_says(cluster):
    with closing(Bench(cluster)) as bench:
        assert "Raise spec.timeout" in wait_until(lambda: bench.run(bench.benchmark(sizes="1", timeout=1)).failures)
        longer = bench.benchmark(sizes="1", timeout=600)
        assert f"give the annotation {RERUN} a new value" in bench.run(longer).warnings
        longer["metadata"]["annotations"] = {RERUN: "1"}
        last = bench.play(longer, lambda _job: rate(1))[-1]
        assert (bench.state(), last.failures, last.warnings) == ("Completed", "", "")
