"""Real probes and real packets. test_ipvlan.py has those on ipvlan."""

import json
import shutil
from contextlib import closing

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.change_log import read, report_of
from tests.support import shapes
from tests.support.builders import network, plugin
from tests.support.site import OURS, Site


@pytest.fixture
def four(site):
    site.add_node("node-4")
    return site


def faults(results):
    return [(fault["node"], fault["rail"], fault["fault"]) for fault in results["faults"]]


def switch_port(site, node, nic):
    number = site.fabric.nodes[node].netns.ip(f"link show {nic}").split(":")[1].partition("@if")[2]
    return next(
        line.split()[1].partition("@")[0]
        for line in site.fabric.switches.ip("link show").splitlines()
        if line.startswith(f"{number}:")
    )


def assert_passes_and_leaves_nothing_behind(four):
    four.proxy.requests.clear()
    result, results = four.verify(verify_record=False)

    assert (result.failures, results["probes"]) == ("", 16)
    assert {cell["state"] for rail in results["networks"][0]["rails"] for cell in rail["nodes"].values()} == {"ok"}
    assert [request for request in four.proxy.requests if request.is_write] == []
    assert [four.inspect(name)["leases"] for name in four.fabric.nodes] == [{}] * 4


class TestOnEitherDataPlane:
    """These verifications record nothing, so they share a site."""

    @pytest.fixture(scope="class", params=[network(), network(dataPlane="daemon")], ids=["node", "daemon"])
    @classmethod
    def four(cls, request, api):
        with closing(Site(api)) as site:
            site.build(shapes.two_rails).add_node("node-4")
            site.converge(request.param)
            yield site

    @pytest.fixture
    def port(self, four):
        """The switch's end of node-2's second rail. Both ends are put right afterwards."""
        port, switches, node = switch_port(four, "node-2", "ens5f1"), four.fabric.switches, four.fabric.nodes["node-2"]
        # Or a row that wrote no results would be judged by the last row's.
        (four.home / "multinic-verify.json").unlink(missing_ok=True)
        yield port
        switches.ip(f"link set {port} master rail1 mtu 1500 up")
        node.netns.ip("link set ens5f1 mtu 1500 up")
        four.wait_until(lambda: "state UP" in node.netns.ip("link show ens5f1"))
        four.wait_until(lambda: "state UP" in switches.ip(f"link show {port}"))

    def test_a_sound_fabric_passes_and_nothing_is_left_behind(self, four):
        assert_passes_and_leaves_nothing_behind(four)

    @pytest.mark.parametrize(
        ("on_switch", "on_node", "fault"),
        [
            ("link set {port} down", None, "link"),
            ("link set {port} nomaster", None, "link"),
            ("link set {port} mtu 1400", None, "mtu"),
            (None, "link set ens5f1 mtu 1400", "mtu"),
            (None, "link set ens5f1 mtu 9000", "mtu"),
            (None, "link set ens5f1 down", "link"),
        ],
    )
    def test_the_right_node_and_rail_are_blamed(self, four, port, on_switch, on_node, fault):
        if on_switch:
            four.fabric.switches.ip(on_switch.format(port=port))
        else:
            four.fabric.nodes["node-2"].netns.ip(on_node)
        result, results = four.verify(verify_record=False)
        assert faults(results) == [("node-2", "10.0.2.0/24", fault)]
        assert result.failures.startswith("Node node-2: MultiNicNetwork train: Rail 10.0.2.0/24")


def test_a_sound_fabric_passes_with_another_ipam(four):
    four.converge(network(ipam={"type": "whereabouts", "range": "172.31.0.0/18"}))
    assert_passes_and_leaves_nothing_behind(four)


def test_a_missing_file_is_a_fault_and_a_silent_node_is_untested(four):
    four.given(network())
    (four.fabric.nodes["node-1"].conf_dir / "train-0.conflist").unlink()
    result, results = four.verify(unreachable=["node-4"], max_unreachable_percent=25)
    assert faults(results) == [("node-1", "10.0.1.0/24", "attach")]
    assert (
        results["networks"][0]["rails"][1]["nodes"]["node-4"]["state"],
        "Host node-4: Unreachable" in result.warnings,
    ) == ("untested", True)


def test_both_families_are_probed(bare_site):
    site = bare_site.build(shapes.dual_stack)
    site.given(network(ipv6Subnet="fd99::/48"))
    result, results = site.verify()
    assert (result.failures, results["probes"]) == ("", 24)


def test_a_verification_that_probed_nothing_does_not_pass(site):
    site.given(network(plugin=plugin("host-device")))
    result, _results = site.verify()
    assert ("Nothing was probed" in result.failures, "cannot attach with host-device" in result.warnings) == (
        True,
        True,
    )


def test_the_gate_stops_a_rollout_and_keeps_it_stopped(four):
    gated = {"batch_size": "1", "verify_batches": True}
    four.given(network(), **gated)
    # Every node differs, and the third has a bad switch port.
    for node in four.fabric.nodes.values():
        shutil.rmtree(node.conf_dir)
    port = switch_port(four, "node-3", "enp9s0")
    four.fabric.switches.ip(f"link set {port} mtu 1400")

    for _run in range(2):
        assert (
            "Node node-3: MultiNicNetwork train: Rail 10.0.1.0/24: mtu fault" in four.run(network(), **gated).failures
        )
        assert [len(four.files(name)) for name in four.fabric.nodes] == [2, 2, 2, 0]
        assert four.status()["unverifiedNodes"] == ["node-3"]
    four.fabric.switches.ip(f"link set {port} mtu 1500")
    four.converge(network(), **gated)
    assert (four.status()["readyNodes"], "unverifiedNodes" in four.status()) == ("4/4", False)


def test_the_gate_does_not_clear_a_node_that_it_could_not_test(site):
    gated = {"verify_batches": True}
    site.fabric.switches.ip(f"link set {switch_port(site, 'node-3', 'enp9s0')} nomaster")
    site.run(network(), **gated)
    site.run(network(), limit=["node-3"], **gated)
    assert site.status()["unverifiedNodes"] == ["node-3"]


def test_a_nic_below_the_networks_mtu_is_an_mtu_fault(site):
    site.converge(network(plugin=plugin("macvlan", mtu=1500)))
    site.fabric.nodes["node-1"].netns.ip("link set eth1 mtu 1400")
    assert faults(site.verify()[1]) == [("node-1", "10.0.1.0/24", "mtu")]


def test_a_probe_does_not_change_the_driver_of_a_nic_that_pods_use(site):
    site.given(network("idle", subnet="172.20.0.0/16"), network())
    # Only an earlier release would have accepted this.
    accepted = json.loads(site.get("cidrs", "idle")["spec"]["acceptedSpec"]) | {"plugin": plugin("ipvlan")}
    site.api.call("PATCH", f"{OURS}/cidrs/idle", {"spec": {"acceptedSpec": json.dumps(accepted, sort_keys=True)}})
    clashing = site.converge(network("idle", subnet="172.20.0.0/16", plugin=plugin("ipvlan")), network())
    assert "Only one of them works on a node at a time" in clashing.warnings
    for node in site.fabric.nodes:
        site.add_pod(node, node, "train")
    result, results = site.verify()
    states = [
        {cell["state"] for rail in found["rails"] for cell in rail["nodes"].values()} for found in results["networks"]
    ]
    assert (result.failures, states) == ("", [{"untested"}, {"ok"}])


def test_a_gate_that_no_task_has_run_fails_the_run(site):
    run = site.start(network(), verify_batches=True).plan()
    run.options = run.options | {"verify_batches": False}

    assert "multinic_verify_batches: No batch was probed" in run.configure().publish().failures


def test_a_verification_within_a_real_run_hides_no_change_and_no_failure(site):
    site.given(network())
    site.fabric.switches.ip(f"link set {switch_port(site, 'node-3', 'enp9s0')} mtu 1400")
    shutil.rmtree(site.fabric.nodes["node-1"].conf_dir)
    run = site.start(network(), network("wrong", subnet="172.20.0.1/16")).plan().configure()

    run.probe()
    run.publish()
    run.probe()

    report = report_of(run.workspace)
    assert {"Node node-3", "MultiNicNetwork wrong"} <= {found.subject for found in report.findings if found.fails}
    assert [effect.subject for effect in read(run.workspace).effects] == ["Node node-1"]
