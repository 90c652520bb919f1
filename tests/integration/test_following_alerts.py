"""The real promtool judges real runs' metrics. Each test looks where the alert says, mends that, and sees it end."""

import re
import subprocess
import time

import pytest
import yaml

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.api.lease import lease_of
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.report.plan_files import Heading
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.outputs import deliver, whole_run
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.kinds import ROLE
from lab.paths import CHECKOUT
from tests.integration.test_monitoring import gateway  # noqa: F401
from tests.integration.test_verify import switch_port
from tests.support.builders import network
from tests.support.explaining import ask
from tests.support.operating import PROMTOOL
from tests.support.site import DEFAULTS, Run

pytestmark = pytest.mark.slow
RULES = CHECKOUT / "deploy/monitoring/alerts.yml"
ADVICE = {
    rule["alert"].removeprefix("MultinicGitops"): rule["annotations"]["description"]
    for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]
}
HOURS = 3


class Monitored:
    """A site whose runs report to a Pushgateway."""

    def __init__(self, site, url, scrape):
        self.site, self.url, self.scrape = site, url, scrape

    def run(self, manifest, outputs=None, **options):
        return self._log(self.site.run(manifest, **options), False, outputs)

    def verify(self, **options):
        return self._log(self.site.verify(**options)[0], True, None)

    def events(self, reason):
        found = self.site.api.call("GET", f"/api/v1/events?fieldSelector=reason={reason}")["items"]
        return "\n".join(event["message"] for event in found)

    def assert_firing(self, *alerts, has_stopped=False):
        """Once the metrics have been as they are for some hours. If runs have stopped, the last was before those."""
        start = time.time() - (0 if has_stopped else HOURS * 3600)
        series = [
            {"series": name, "values": f"{float(value) - (start if '_timestamp_' in name else 0):f}x{HOURS * 12}"}
            for name, value in re.findall(r"^(multinic_gitops_.*) (\S+)$", self.scrape(), re.MULTILINE)
        ]
        check = {
            "expr": 'group by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": f"{HOURS}h",
            "exp_samples": [{"labels": f'{{alertname="MultinicGitops{alert}"}}', "value": 1} for alert in alerts],
        }
        test = {"interval": "5m", "input_series": series, "promql_expr_test": [check]}
        path = self.site.home / "alerts.yml"
        path.write_text(yaml.safe_dump({"rule_files": [str(RULES)], "evaluation_interval": "5m", "tests": [test]}))
        subprocess.run([PROMTOOL, "test", "rules", path], check=True)

    def _log(self, result, is_verification, outputs):
        report, heading = whole_run(result.report, []), Heading("multinic", False, is_verification=is_verification)
        options = DEFAULTS | ({"pushgateway": self.url} if outputs is None else outputs)
        deliver(ROLE, report, heading, options, lease_of("multinic", "kube-system"), lambda: Run(self.site).client)
        return report.text(check_mode=False)


@pytest.fixture
def monitored(site, gateway):  # noqa: F811
    def clear_events():
        for namespace in ("default", "kube-system"):
            site.api.call("DELETE", f"/api/v1/namespaces/{namespace}/events")

    clear_events()
    yield Monitored(site, *gateway)
    clear_events()


def says(alert, *words):
    return all(one in ADVICE[alert] for one in words)


def test_runs_that_do_not_report(monitored):
    assert says("Silent", "multinic_pushgateway or multinic_metrics_dir", "log says")
    mistyped = {"pushgateway": f"{monitored.url}/wrong"}
    assert "multinic_pushgateway: The metrics were not pushed" in monitored.run(network(), mistyped)
    monitored.assert_firing("Silent")
    monitored.run(network())
    monitored.assert_firing()

    # The Pushgateway keeps what it has, so from now on silence raises the other alert, with no failure to find.
    assert says("NoRecentSuccess", "If that job succeeded, check the schedule", "metrics that were not pushed")
    log = monitored.run(network(), mistyped)
    assert ("FAILED" in log, monitored.events("RunFailed"), "metrics were not pushed" in log) == (False, "", True)
    monitored.assert_firing("NoRecentSuccess", has_stopped=True)


def test_runs_that_fail(monitored):
    assert says("NoRecentSuccess", "the last job's log, or the RunFailed Events")
    log = monitored.run(network(subnet="10.8.0.1/16"))
    monitored.assert_firing("NoRecentSuccess")
    (subnet,) = {re.search(r"Write (\S+)\.", place)[1] for place in (log, monitored.events("RunFailed"))}
    monitored.run(network(subnet=subnet))
    monitored.assert_firing()


def test_a_node_that_is_unreachable(monitored):
    assert says("NodesFailing", "log names them")
    monitored.run(network())
    log = monitored.run(network(), unreachable=["node-2"])
    monitored.assert_firing("NodesFailing")
    assert re.findall(r"(node-\d).*no route to host", log) == ["node-2"]
    monitored.run(network())
    monitored.assert_firing()


def test_a_block_that_is_full_of_leaks_and_then_of_pods(monitored):
    assert says("BlockNearlyFull", "warnings name leases", "multinic.gitops.explain", "move pods off the fullest node")
    # A subnet of its own, because the repair looks into every namespace of this machine.
    site, tiny = monitored.site, network(subnet="172.18.78.0/26", interfaceBlock=1, hostBlock=3)

    def start(name, node):
        (pod,) = site.attach(nodes=[node])
        for rail in (0, 1):
            site.add_pod(
                f"{name}{rail}", node, f"train-{rail}", addresses=pod.addresses(f"net1-{rail}"), phase="Running"
            )
        return pod

    def stop(name, pod):
        pod.netns.ip("link delete net1-0", "link delete net1-1")
        for rail in (0, 1):
            site.delete_pod(f"{name}{rail}")

    site.given(tiny)
    start("a", "node-2")
    stop("lost", start("lost", "node-2"))
    assert re.search(r"node-2.* belong to no pod: .* multinic_repair_allocations=true", monitored.run(tiny))
    # A node with no address left counts as failing too.
    monitored.assert_firing("BlockNearlyFull", "NodesFailing")
    monitored.run(tiny, repair_allocations=True)
    monitored.assert_firing()

    second = start("b", "node-2")
    assert "to no pod" not in monitored.run(tiny)
    monitored.assert_firing("BlockNearlyFull", "NodesFailing")
    assert re.findall(r"(node-\d): 2 of 2", ask(site, "train")) == ["node-2"] * 2
    # What the plugins do for a pod that is stopped.
    for address in second.addresses("net1-0") + second.addresses("net1-1"):
        next(site.fabric.nodes["node-2"].data_dir.glob(f"*/{address}")).unlink()
    stop("b", second)
    start("b", "node-3")
    monitored.run(tiny)
    monitored.assert_firing()


def test_a_verification_that_fails(monitored):
    assert says("VerificationFailing", "Events say why", "status.verification names", "multinic.gitops.verify ends")
    site = monitored.site
    site.given(network())
    # No node is at fault, so only the Events tell.
    monitored.verify(limit=["node-1"])
    assert "Nothing was probed" in monitored.events("VerificationFailed")
    assert "faults" not in site.status()["verification"]

    port = f"link set {switch_port(site, 'node-1', 'eth2')} mtu"
    site.fabric.switches.ip(f"{port} 1400")
    monitored.verify()
    (fault,) = site.status()["verification"]["faults"]
    assert (fault["node"], fault["rail"]) == ("node-1", "10.0.2.0/24")
    assert re.search(r"node-1.*10\.0\.2\.0/24.*MTU of its switch port", monitored.events("VerificationFailed"))

    site.fabric.switches.ip(f"{port} 1500")
    monitored.run(network())
    monitored.assert_firing("VerificationFailing")
    monitored.verify()
    monitored.assert_firing()
