"""A verification's advice. Each test does what the message says, and the next verification passes."""

import os
import re
import shutil
import subprocess
import sys
from copy import deepcopy
from pathlib import Path

import pytest

from ansible_collections.multinic.gitops.plugins.module_utils import link_tests, probe_server
from ansible_collections.multinic.gitops.plugins.module_utils.records import NodeError
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.transport import pod_runner
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.steps import verify, verify_pods
from lab.apiserver import CRDS
from lab.paths import CNI_PLUGINS, COLLECTIONS
from tests.integration.test_verify import faults
from tests.integration.test_verify_links import RAILS
from tests.integration.test_verify_through_pods import kubelets  # noqa: F401
from tests.support import multinic_run, shapes
from tests.support.builders import network, plugin
from tests.support.daemons import THROUGH_DAEMONS, config
from tests.support.rdma import offer
from tests.support.real_pods import IMAGE, WITH_PODS, RealPods
from tests.support.site import OURS

pytestmark = pytest.mark.slow
ONE_RAIL = network(rails=RAILS[:1])


def details(results):
    cells = (cell for found in results["networks"] for rail in found["rails"] for cell in rail["nodes"].values())
    return "\n".join(cell.get("detail", "") for cell in cells)


def assert_passes(site, **options):
    result, results = site.verify(**options)
    assert (result.failures, details(results).strip(), results["skipped"]) == ("", "", {})
    return results


@pytest.fixture
def pods(site, monkeypatch):
    monkeypatch.setattr(pod_runner, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(verify_pods, "GRACE_SECONDS", 0)
    return RealPods(site)


def test_a_namespace_whose_quota_refuses_the_test(site, pods):
    site.add_namespace("tenant")
    site.given(network(rails=RAILS[:1], namespaces=["default", "tenant"]))
    quotas, hard = "/api/v1/namespaces/tenant/resourcequotas", {"count/jobs.batch": "0"}
    site.api.call("POST", quotas, {"metadata": {"name": "q"}, "spec": {"hard": hard}})
    site.api.call("PATCH", f"{quotas}/q/status", {"status": {"hard": hard, "used": hard}})
    said = site.verify(**WITH_PODS, verify_namespace="tenant")[0].failures
    site.api.call("DELETE", quotas)
    assert re.search(r"exceeded quota.* Lift that, or name another .* in multinic_verify_namespace", said)
    assert_passes(site, **WITH_PODS, verify_namespace="default")


def test_each_fault_of_pings_ends_with_the_part_that_it_names(site):
    site.add_node("node-4")
    site.given(ONE_RAIL)
    fabric, node = site.fabric, site.fabric.nodes["node-1"]
    own, peers = (f"link set {fabric.port_of(fabric.nodes[name], 'eth1')}" for name in ("node-1", "node-4"))
    apart = [f"{port} type bridge_slave isolated {{}}" for port in (own, peers)]
    for advice, place, commands, wrong, right in (
        ("Check the NIC, its cable and the switch port", node.netns, ["link set eth1 {}"], "down", "up"),
        ("Check the NIC, its cable and the switch port", fabric.switches, [f"{own} {{}}"], "down", "up"),
        ("Check its cable, its switch port, and", fabric.switches, [f"{own} master {{}}"], "rail1", "rail0"),
        ("Check the MTU of its switch port", fabric.switches, [f"{own} mtu {{}}"], 1400, 1500),
        ("lost between it and node-4. Check the fabric between", fabric.switches, apart, "on", "off"),
    ):
        place.ip(*(command.format(wrong) for command in commands))
        assert advice in site.verify()[0].failures
        place.ip(*(command.format(right) for command in commands))
        site.wait_until(lambda: "state UP" in node.netns.ip("link show eth1"))
        assert_passes(site)


def test_a_node_that_reaches_no_peer_gets_its_gateway_on_the_switch(bare_site):
    """The address gives the switch its route to the block too."""
    site = bare_site.build(shapes.point_to_point)
    site.given(network(rails=[{"name": "rail0", "supernet": "10.16.0.0/16", "gateway": "block"}]))

    def add_gateway(number):
        site.fabric.route(f"link0-{number}", site.blocks()[0, f"node-{number}"].replace(".0/", ".1/"))

    add_gateway(2)
    add_gateway(3)
    result, results = site.verify()
    assert ("route or gateway for its block" in result.failures, faults(results)) == (
        True,
        [("node-1", "rail0", "link")],
    )
    add_gateway(1)
    assert_passes(site)


def test_the_plugins_directory_is_corrected(site, monkeypatch):
    site.given(ONE_RAIL)
    monkeypatch.setattr(multinic_run, "CNI_PLUGINS", site.home)
    assert "macvlan: No such file or directory. Check multinic_cni_bin_dir." in site.verify()[0].failures
    monkeypatch.setattr(multinic_run, "CNI_PLUGINS", CNI_PLUGINS)
    assert_passes(site)


def test_a_node_that_was_left_out_or_is_not_configured_is_tested_in_the_end(site):
    site.given(ONE_RAIL)
    site.add_node("node-4")
    said = details(site.verify(limit=["node-1", "node-2", "node-4"])[1])
    assert ("Check the inventory, --limit" in said, "not configured yet. Run the main playbook" in said) == (True, True)
    site.given(ONE_RAIL)
    assert_passes(site)


def test_either_transport_probes_the_daemons_nodes(site, kubelets, daemons):  # noqa: F811
    daemons()
    site.given(network(dataPlane="daemon"), config(), **THROUGH_DAEMONS)
    assert "Set multinic_transport to ansible, or to pod" in details(site.verify(**THROUGH_DAEMONS)[1])
    assert_passes(site, transport="ansible")
    assert_passes(site, transport="pod", pod_image="python:3", limit=[])


def test_a_probes_pod_answers_once_it_runs(tmp_path):
    places = dict.fromkeys(("conf_dir", "data_dir", "bin_dir", "rt_tables"), str(tmp_path))
    shared = {"places": places, "id": "1", "patience": 0}
    with pytest.raises(NodeError, match="See the Events in multinic_pod_namespace"):
        probe_server.ask({"phase": "detach"}, shared)
    serve = f"from {probe_server.__name__} import serve; serve({{}}, {shared})"
    with subprocess.Popen([sys.executable, "-c", serve], cwd=COLLECTIONS):
        assert probe_server.ask({"phase": "detach"}, shared | {"patience": 60}) == {}


@pytest.mark.parametrize("option", ["verify_quarantine", "verify_pods"])
def test_an_option_that_needs_the_lease_is_given_to_the_phase_begin_too(site, pods, option):
    site.given(ONE_RAIL)
    run = site.start(check=True, pod_image=IMAGE, **{option: True})
    verify.begin(run.client, run.workspace, run.options | {option: False, "verify_record": False})
    with pytest.raises(RunError, match="Give them to the phase begin too"):
        run.plan().probe()
    assert_passes(site, pod_image=IMAGE, **{option: True})


def test_the_main_playbook_gives_an_earlier_crd_the_place_for_the_result(site):
    def keeps_the_result():
        patch = {"status": {"verification": {"testedNodes": "0/0"}}}
        path = f"{OURS}/multinicnetworks/train/status?dryRun=All"
        return "verification" in site.api.call("PATCH", path, patch)["status"]

    site.given(ONE_RAIL)
    path = f"{CRDS}/multinicnetworks.multinic.fms.io"
    versions = deepcopy(site.api.call("GET", path)["spec"]["versions"])
    del versions[0]["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"]["verification"]
    site.api.call("PATCH", path, {"spec": {"versions": versions}})
    site.wait_until(lambda: not keeps_the_result())
    try:
        assert "an earlier release's. Run the main playbook, and verify again" in site.verify()[0].warnings
    finally:
        site.given(ONE_RAIL)
    site.wait_until(keeps_the_result)
    assert_passes(site)
    assert site.status()["verification"]["testedNodes"] == "3/3"


@pytest.fixture
def rdma(site, tmp_path, monkeypatch):
    """Stand-ins for what RDMA takes on a node. Returns a function that sets which of the parts are there."""
    tool, devices, inspect = tmp_path / "bin/ib_write_bw", tmp_path / "sys/class/infiniband", site.inspect
    source = (Path(__file__).parents[1] / "support/perftest_standin.py").read_text()
    # What perftest says when libibverbs lists no such device.
    blind = "raise SystemExit(' Unable to find the Infiniband/RoCE device')"
    tool.parent.mkdir()
    monkeypatch.setenv("PATH", f"{tool.parent}:{os.environ['PATH']}")
    monkeypatch.setattr(link_tests, "SYSFS", tmp_path / "sys")
    monkeypatch.setattr(link_tests, "GID_SECONDS", 0)

    def with_devices(name):
        facts = inspect(name)
        return facts | {"interfaces": [nic | {"rdmaDevice": "mlx5_0"} for nic in facts["interfaces"]]}

    def provide(perftest=True, driver=True, verbs=True):
        tool.write_text(f"#!{sys.executable} -IS\n{source if verbs else blind}")
        tool.chmod(0o755 if perftest else 0o644)
        shutil.rmtree(devices, ignore_errors=True)
        for name, node in site.fabric.nodes.items() if driver else ():
            # So that the probe gets the block's first address again.
            shutil.rmtree(node.data_dir, ignore_errors=True)
            first = site.files(name)["train-0.conflist"]["plugins"][0]["ipam"]["ranges"][0][0]["rangeStart"]
            entries = {"gids": f"::ffff:{first}", "gid_attrs/types": "RoCE v2", "gid_attrs/ndevs": "probe0"}
            for directory, text in entries.items():
                (devices / name / "ports/1" / directory).mkdir(parents=True)
                (devices / name / "ports/1" / directory / "3").write_text(text)

    monkeypatch.setattr(site, "inspect", with_devices)
    return provide


def test_rdma_passes_once_each_part_that_is_asked_for_is_there(site, rdma):
    if shutil.which("ib_write_bw"):
        pytest.skip("this machine has perftest")
    site.given(ONE_RAIL)
    for advice, present in (
        ("Install the package perftest", {"perftest": False, "driver": False, "verbs": False}),
        ("Check the NIC's RDMA driver", {"driver": False, "verbs": False}),
        ("Install ibverbs-providers", {"verbs": False}),
    ):
        rdma(**present)
        assert advice in site.verify(verify_rdma="always")[0].failures
    assert_passes(site, verify_rdma="never")
    rdma()
    assert assert_passes(site, verify_rdma="always")["networks"][0]["rails"][0]["test"] == "RDMA"


def test_rdma_of_whole_devices_is_tested_in_pods_that_can_start(site, pods, rdma):
    for name in site.fabric.nodes:
        offer(site, name, "example.com/vf")
    site.given(network(rails=[RAILS[0] | {"resourceName": "example.com/vf"}], plugin=plugin("mellanox")))
    assert re.search("Set multinic_verify_pods=true, .* and multinic_pod_image to", site.verify()[0].failures)
    mistyped = WITH_PODS | {"pod_image": "pertfest:1"}
    assert "(ImagePullBackOff: ). Check multinic_pod_image" in site.verify(**mistyped)[0].failures

    pods.full = {"node-1", "node-2"}
    for name in pods.full:
        site.add_pod(name, name, "train-0")
    assert "Verify when two nodes have free devices" in site.verify(**WITH_PODS)[0].failures
    assert "RDMA" not in site.verify(**WITH_PODS, verify_rdma="never")[0].failures
    pods.full.remove("node-2")
    site.delete_pod("node-2")
    result, results = site.verify(**WITH_PODS)
    assert (result.failures, len(results["networks"][0]["rails"][0]["transfers"])) == ("", 2)


@pytest.mark.parametrize(
    ("fault", "kind", "settings"),
    [
        ("pod", "macvlan", {"verify_pods": "true"}),
        ("rdma", "macvlan", {"verify_rdma": "always"}),
        ("slow", "host-device", {"verify_pods": "true", "verify_bandwidth": "true"}),
    ],
)
def test_a_quarantine_names_the_settings_that_can_end_it(site, pods, rdma, fault, kind, settings):
    manifest = network(rails=RAILS[:1], plugin=plugin(kind))
    site.given(manifest)
    held = {"quarantinedNodes": {"node-2": [{"rail": 0, "fault": fault}]}}
    site.api.call("PATCH", f"{OURS}/multinicnetworks/train/status", {"status": held})
    (advice,) = (line for line in site.given(manifest).warnings.splitlines() if "Mend that, and run" in line)
    assert dict(re.findall(r"multinic_(\w+)=(\w+)", advice)) == settings
    site.verify()
    assert site.status()["unreadyNodes"] == ["node-2"]

    rdma()
    assert_passes(site, pod_image=IMAGE, **{name: value == "true" or value for name, value in settings.items()})
    assert site.status()["readyNodes"] == "3/3"
