"""A real run's plan files, metrics and Events, with the real Pushgateway and promtool."""

import json
import socket
import subprocess
import urllib.request
from contextlib import suppress

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.api.lease import lease_of
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.report.plan_files import Heading
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.report.summary import Report
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.journal import StepRecord
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.outputs import deliver, whole_run
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.kinds import ROLE
from tests.support.builders import network
from tests.support.cluster import Result, wait_until
from tests.support.operating import PROMTOOL, PUSHGATEWAY, values
from tests.support.site import DEFAULTS, Run


def conclude(site, report, steps=(), check=False, token=None, **options):
    report = whole_run(report, list(steps))
    heading, lease = Heading("multinic", check), lease_of("multinic", "kube-system")
    deliver(ROLE, report, heading, DEFAULTS | options, lease, lambda: Run(site, token=token).client)
    return Result(report, [], [])


def run(site, *manifests, outputs, **options):
    return conclude(site, site.run(*manifests, **options).report, check=options.get("check", False), **outputs)


@pytest.fixture
def events(api):
    def listed():
        found = api.call("GET", "/api/v1/events?fieldSelector=reason%3DRunFailed")["items"]
        return {event["involvedObject"]["kind"]: event for event in found}

    for namespace in ("default", "kube-system"):
        api.call("DELETE", f"/api/v1/namespaces/{namespace}/events")
    return listed


@pytest.fixture
def gateway(in_sandbox):
    """Its URL, and a function that scrapes it."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"

    def scrape():
        with suppress(OSError), urllib.request.urlopen(f"http://{address}/metrics", timeout=30) as reply:
            return reply.read().decode()

    command = [PUSHGATEWAY, f"--web.listen-address={address}", "--persistence.file=", "--log.level=error"]
    with subprocess.Popen(command) as process:
        try:
            wait_until(scrape)
            yield f"http://{address}", scrape
        finally:
            process.kill()


@pytest.fixture
def powerless_token(api):
    yield api.service_account_token("default", "nobody")
    api.call("DELETE", "/api/v1/namespaces/default/serviceaccounts/nobody")


def test_a_check_run_writes_the_plan_and_fails_on_drift_on_a_node_alone(site, events):
    site.given(network(), revision="one")
    outputs = {"plan_dir": str(site.home), "fail_on_drift": True, "metrics_dir": str(site.home)}
    assert run(site, network(), check=True, revision="two", outputs=outputs).failures == ""
    assert "no changes" in (site.home / "multinic.md").read_text()

    (site.fabric.nodes["node-2"].conf_dir / "train-1.conflist").unlink()
    assert "Drift: A real run would make 1 change," in run(site, network(), check=True, outputs=outputs).failures
    (effect,) = json.loads((site.home / "multinic.json").read_text())["effects"]
    assert (effect["subject"], effect["details"]) == ("Node node-2", ["train: write train-1.conflist"])
    text = (site.home / "multinic_gitops_multinic_check.prom").read_text()
    assert (values(text, "drift_found"), values(text, "last_run_success", mode="check"), events()) == ([1], [1], {})

    run(site, network(namespaces=["kube-public"]), check=True, outputs=outputs)
    markdown = (site.home / "multinic.md").read_text()
    assert "2 NetworkAttachmentDefinitions would be deleted: default/train-0, default/train-1" in markdown
    assert "-  - default\n+  - kube-public\n" in markdown
    assert run(site, network(), outputs=outputs).failures == ""


def test_metrics_count_real_blocks_and_addresses_and_keep_the_last_success(site, gateway, events):
    url, scrape = gateway
    outputs = {"metrics_dir": str(site.home), "pushgateway": f"{url}/metrics/job/net/cluster/east"}
    path, train = site.home / "multinic_gitops_multinic_apply.prom", network(excludeCIDRs=["192.168.0.0/25"])
    site.converge(train, network("other", subnet="172.20.0.0/16"))
    site.attach(nodes=["node-1", "node-1", "node-3"])
    run(site, outputs=outputs)
    assert values(scrape(), "network_nodes", network="other") == [3]
    run(site, train, max_prune_percent=100, outputs=outputs)

    subprocess.run([PROMTOOL, "check", "metrics"], input=path.read_bytes(), check=True)
    for text in (path.read_text(), scrape()):
        assert [values(text, "rail_blocks", rail=1, state=state) for state in ("used", "free")] == [[3], [61]]
        # Rail 0 has lost 1 to 127 of its first block.
        assert values(text, "rail_addresses") == [3 * 254 - 127, 3 * 254]
        assert values(text, "rail_addresses_used") == [3, 3]
        assert values(text, "rail_fullest_block_ratio", rail=0) == [round(2 / 127, 4)]
        assert values(text, "network_nodes", network="other") == []
    assert (values(scrape(), "last_run_success", job="net", cluster="east"), events()) == ([1], {})

    earlier = [values(text, "last_success_timestamp_seconds") for text in (path.read_text(), scrape())]
    run(site, train, unreachable=["node-1", "node-2"], outputs=outputs)
    assert values(scrape(), "nodes_failing") == values(path.read_text(), "nodes_failing") == [2]
    conclude(site, None, [StepRecord(0, [0.25, 0.5], "Cannot list pods.")], **outputs)
    for text, success in zip((path.read_text(), scrape()), earlier, strict=True):
        assert values(text, "last_success_timestamp_seconds") == success != []
        assert (values(text, "last_run_success"), values(text, "api_latency_seconds", stat="max")) == ([0], [0.5])
    assert values(path.read_text(), "drift_found") == []


def test_failures_become_events_that_kubectl_describe_shows(site, events):
    site.given(network())
    run(site, network(subnet="172.20.0.0/16"), outputs={"events": False})
    assert events() == {}

    run(site, network(subnet="172.20.0.0/16"), network("new", subnet="wrong"), outputs={})
    command = ["kubectl", "--kubeconfig", site.api.kubeconfig, "--cache-dir", site.home, "describe", "multinicnetwork"]
    assert "RunFailed" in subprocess.check_output([*command, "train"], text=True).partition("\nEvents:")[2]
    assert "multinic_allow_renumber" in events()["MultiNicNetwork"]["message"]
    assert events()["Lease"]["message"].startswith("MultiNicNetwork new: ")


def test_an_output_that_fails_is_named_and_does_not_stop_the_others(bare_site, gateway, powerless_token):
    url, scrape = gateway
    (bare_site.home / "file").touch()
    nowhere = str(bare_site.home / "file/below")
    result = conclude(bare_site, None, token=powerless_token, plan_dir=nowhere, metrics_dir=nowhere, pushgateway=url)
    assert ["_plan_dir: Cannot write" in result.failures, "_metrics_dir: Cannot write" in result.failures] == [True] * 2
    assert "multinic_events: The failures got no Events: events is forbidden" in result.warnings
    assert values(scrape(), "last_run_success", job="multinic-gitops") == [0]

    refused = conclude(bare_site, None, events=False, pushgateway=f"{url.replace('//', '//me:hunter2@')}/wrong")
    assert refused.warnings == "multinic_pushgateway: The metrics were not pushed: HTTP Error 404: Not Found."
    assert "It is not a URL" in conclude(bare_site, None, events=False, pushgateway=url[7:]).failures
    pushed = conclude(bare_site, Report(), events=False, pushgateway=url)
    assert (pushed.report.findings, values(scrape(), "last_run_success", job="multinic-gitops")) == ([], [1])
