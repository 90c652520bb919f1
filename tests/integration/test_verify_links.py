"""A verification's transfers between real probes. RDMA has stand-ins here: the tool, and the devices in sysfs."""

import ipaddress
import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from ansible_collections.multinic.gitops.plugins.module_utils import link_agent, link_tests
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from lab.install import debian_command
from tests.integration.test_verify import faults
from tests.integration.test_verify_through_pods import kubelets  # noqa: F401
from tests.support.builders import network, plugin
from tests.support.cluster import wait_until
from tests.support.node_pods import pods_made
from tests.support.rdma import offer

RAILS = [{"name": f"rail{n}", "supernet": f"10.0.{n + 1}.0/24"} for n in range(2)]
WITH_RDMA = network(rails=[RAILS[0], RAILS[1] | {"resourceName": "rdma/rail1"}])


def throttle(netns, nic, megabits):
    tc = ["tc"] if shutil.which("tc") else debian_command("sbin/tc")
    with netns.entered():
        shape = f"qdisc replace dev {nic} root tbf rate {megabits}mbit burst 32kb latency 100ms"
        subprocess.run([*tc, *shape.split()], check=True)


def states(results, rail):
    return [cell["state"] for cell in results["networks"][0]["rails"][rail]["nodes"].values()]


def agents(site):
    """The processes that were started from a directory of the site's nodes."""
    commands = map(command_of, Path("/proc").glob("[0-9]*/cmdline"))
    return [command for command in commands if b".multinic-links" in command and bytes(site.home) in command]


def command_of(path):
    try:
        return path.read_bytes()
    except OSError:
        return b""


@pytest.fixture
def devices(site, tmp_path, monkeypatch):
    """Gives the nodes' probes RDMA devices on rail 1, by the devices' names in the order of the nodes."""
    tool = tmp_path / "bin/ib_write_bw"
    tool.parent.mkdir()
    source = (Path(__file__).parents[1] / "support/perftest_standin.py").read_text()
    tool.write_text(f"#!{sys.executable} -IS\n{source}")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tool.parent}:{os.environ['PATH']}")
    monkeypatch.setattr(link_tests, "SYSFS", tmp_path / "sys")
    monkeypatch.setattr(link_tests, "GID_SECONDS", 0)

    def give(*names):
        for node, name in zip(site.fabric.nodes.values(), names, strict=True):
            config = json.loads((node.conf_dir / "train-1.conflist").read_text())
            first = ipaddress.ip_address(config["plugins"][0]["ipam"]["ranges"][0][0]["rangeStart"])
            port = tmp_path / f"sys/class/infiniband/{name}/ports/1"
            entries = {"gids": f"::ffff:{first}", "gid_attrs/types": "RoCE v2", "gid_attrs/ndevs": "probe1"}
            for directory, text in entries.items() if name else ():
                (port / directory).mkdir(parents=True)
                (port / directory / "3").write_text(text)

    return give


@pytest.mark.slow
def test_a_throttled_link_is_slow_beside_its_rails_peers_through_pods(site, kubelets):  # noqa: F811
    site.given(network(rails=RAILS[:1]))
    for node, nic in zip(site.fabric.nodes.values(), ("eth1", "ens5f0", "enp9s0", "eth1"), strict=True):
        throttle(node.netns, nic, 2 if node.name == "node-2" else 40)
    # The machine that runs this test is busy.
    result, results = kubelets.verify(verify_bandwidth=True, verify_slow_percent=15)

    assert states(results, 0) == ["ok", "slow", "ok", "ok"]
    assert "Node node-2: MultiNicNetwork train: Rail rail0: slow fault: TCP to node-1, node-3 " in result.failures
    transfers = results["networks"][0]["rails"][0]["transfers"]
    assert [0 < one["mbps"] < (4 if one["sender"] == "node-2" else 80) for one in transfers] == [True] * 8
    wait_until(lambda: not agents(site))
    wait_until(lambda: not any(list(node.data_dir.glob(".multinic*")) for node in site.fabric.nodes.values()))


def test_rdma_is_tested_where_pods_get_it_and_the_node_that_cannot_write_is_named(site, devices):
    site.add_node("node-4")
    site.given(WITH_RDMA)
    devices("mlx5_1", "broken", "", "mlx5_4")
    site.add_node("node-5")
    result, results = site.verify()
    assert (states(results, 0)[:4], "transfers" in results["networks"][0]["rails"][0]) == (["ok"] * 4, False)
    assert states(results, 1) == ["ok", "rdma", "rdma", "ok", "untested"]
    assert "RDMA fails to node-1, node-4 (ib_write_bw: Completion with error at client Failed" in result.failures
    assert "No RDMA device has a RoCE v2 GID" in result.failures


def test_a_node_is_in_one_timed_transfer_at_a_time_and_is_asked_until_it_is_through(site, devices, monkeypatch):
    site.given(WITH_RDMA)
    devices("mlx5_1", "mlx5_2", "mlx5_3")
    monkeypatch.setattr(link_tests, "WAIT_SECONDS", 1.5)
    # Which spares the test the TCP transfers of rail 0.
    for node, nic in zip(site.fabric.nodes.values(), ("eth1", "ens5f0", "enp9s0"), strict=True):
        site.fabric.set_carrier(node, nic, False)
    results = site.verify(verify_bandwidth=True)[1]
    # 381,470 messages of 64 KiB in 2 s.
    assert [round(one.get("mbps", 0)) for one in results["networks"][0]["rails"][1]["transfers"]] == [100_000] * 6
    assert "100.0 Gbit/s" in (site.home / "multinic-verify.html").read_text()


def test_without_the_tool_the_verification_fails_and_tells_the_fix(site, kubelets):  # noqa: F811
    if shutil.which("ib_write_bw"):
        pytest.skip("this machine has perftest")
    site.given(WITH_RDMA)
    site.api.call("PATCH", "/api/v1/nodes/node-1/status", {"status": {"allocatable": {"rdma/rail1": "63"}}})
    result, results = kubelets.verify()
    assert (states(results, 0), states(results, 1), faults(results)) == (["ok"] * 4, ["untested"] * 4, [])
    assert "RDMA was not tested: ib_write_bw is missing. Install the package perftest" in result.failures
    assert "4 of 4 nodes were not fully tested" in (site.home / "multinic-verify.html").read_text()
    # Only a node that offers the resource is asked for it.
    limits = {
        pod["spec"]["nodeName"]: container["resources"].get("limits")
        for pod in pods_made(site.proxy.writes())
        for container in pod["spec"]["containers"]
        if container["command"][-1] == "probe_server.serve"
    }
    assert limits == {"node-1": {"rdma/rail1": "1"}, "node-2": None, "node-3": None, "node-4": None}
    assert states(site.verify(verify_rdma="never")[1], 1) == ["ok"] * 4
    with pytest.raises(RunError, match="multinic_verify_slow_percent is 170"):
        site.verify(verify_slow_percent=170)


def test_without_the_tool_the_gate_holds_the_rollout_until_it_is_told_to_skip_rdma(site, monkeypatch):
    monkeypatch.setattr(link_tests.transfers, "PERFTEST", "not-installed")
    gated = {"batch_size": "2", "verify_batches": True}
    for name in site.fabric.nodes:
        offer(site, name, "rdma/rail1")
    for _run in range(2):
        assert "not-installed is missing" in site.run(WITH_RDMA, **gated).failures
        assert [len(site.files(name)) for name in site.fabric.nodes] == [2, 2, 0]
    site.given(WITH_RDMA, verify_rdma="never", **gated)
    assert site.status()["readyNodes"] == "3/3"


def test_an_rdma_network_that_takes_no_probe_does_not_pass_beside_one_that_does(site, monkeypatch):
    inspect = site.inspect

    def with_rdma(name):
        facts = inspect(name)
        return facts | {"interfaces": [nic | {"rdmaDevice": "mlx5_0"} for nic in facts["interfaces"]]}

    monkeypatch.setattr(site, "inspect", with_rdma)
    own = network("own", subnet="172.20.0.0/16", rails=RAILS[1:], plugin=plugin("host-device"))
    site.given(network(rails=RAILS[:1]), own)
    assert site.verify()[0].failures == ""
    failures = site.verify(verify_rdma="always")[0].failures
    assert failures.startswith("MultiNicNetwork own: RDMA was not tested, because a probe cannot attach")
    assert ("Set multinic_verify_pods=true" in failures, site.verify(verify_rdma="never")[0].failures) == (True, "")


def test_an_agent_serves_no_stranger_and_gives_up_on_a_peer_that_never_starts(bare_site, tmp_path, monkeypatch):
    node, tests = bare_site.add_node("node-1"), link_tests.LinkTests(tmp_path / "agent")
    send = {"rail": "train-0", "peer": "node-2", "address": "127.0.0.2"}
    job = {"token": "secret", "is_timed": True, "ends": {"train-0": {"address": "127.0.0.1"}}, "sends": [send]}
    monkeypatch.setattr(link_tests, "WAIT_SECONDS", 0)
    with node.netns.entered():
        tests.start(job | {"receives": 1}, 120)
        try:
            for request in (b'{"token": "guess"}\n', b"[]\n", b"\xff\n", '{"token": "\u00e9"}\n'.encode()):
                with socket.create_connection(("127.0.0.1", link_agent.PORT)) as stranger:
                    stranger.sendall(request)
                    assert stranger.recv(100) == b""
            wait_until(lambda: "refused" in tests.collect()["transfers"][0]["untested"])
            assert not tests.collect()["is_over"]
            monkeypatch.setattr(link_tests, "STALL_SECONDS", 0)
            assert tests.collect()["is_over"]
        finally:
            tests.stop()


def test_every_selected_node_is_in_the_results_with_why_it_was_not_probed(site):
    selector = {"nodeSelector": {"gpu": "yes"}}
    site.api.register_node("node-9", "10.99.0.9")
    try:
        for name in (*site.fabric.nodes, "node-9"):
            site.api.call("PATCH", f"/api/v1/nodes/{name}", {"metadata": {"labels": selector["nodeSelector"]}})
        site.given(
            network(rails=RAILS[:1], **selector),
            network("own", subnet="172.20.0.0/16", rails=RAILS[1:], plugin=plugin("host-device")),
        )
        results = site.verify(limit=["node-1", "node-2"])[1]
    finally:
        site.delete_node("node-9")
    cells = results["networks"][0]["rails"][0]["nodes"]
    assert [(node, cell.get("detail", "")[:26]) for node, cell in cells.items() if cell["state"] == "untested"] == [
        ("node-3", "This run did not reach it."),
        ("node-9", "This run did not reach it."),
    ]
    assert (faults(results), results["skipped_nodes"]) == ([], {"own": ["node-1", "node-2", "node-3"]})
    assert "own was not verified: a probe cannot attach" in (site.home / "multinic-verify.html").read_text()
