"""Ready means that a pod which starts now would attach and carry traffic.

tests/unit/test_unready_nodes.py has the cases that only the planner tells apart.
"""

import json
import os
import shutil
import subprocess

import pytest

from lab.light import nads_of
from lab.multus_standin import start_pod
from lab.paths import CNI_PLUGINS
from tests.support.builders import L3, network, plugin
from tests.support.nodes import carrier, ip, labels
from tests.support.site import NADS

BY_NAME = [{"name": "r0", "interfaceName": "eth1"}, {"name": "r1", "interfaceName": "eth2"}]

# The lab's nodes have their files in memory, and this API server has no mutating policies.
READY = ("True", "ReadyUntilReboot")


@pytest.fixture
def site(bare_site):
    for name in "abc":
        bare_site.add_node(name)
    return bare_site


def ready(site, name="train"):
    return next((one["status"], one["reason"]) for one in site.status(name)["conditions"] if one["type"] == "Ready")


def pull_as_networkd(site):
    carrier(site, "b", "eth1", False)
    ip(site, "b", "address flush dev eth1")


def plug_as_networkd(site):
    carrier(site, "b", "eth1", True)
    ip(site, "b", "address add 10.0.1.2/24 dev eth1")


MISHAPS = {
    "eth1 has no carrier": (pull_as_networkd, plug_as_networkd),
    "eth1 is administratively down": (
        lambda site: ip(site, "b", "link set eth1 down"),
        lambda site: ip(site, "b", "link set eth1 up"),
    ),
    "eth1 has gone": (
        lambda site: ip(site, "b", "link delete eth1"),
        lambda site: site.fabric.plug(site.fabric.nodes["b"], "eth1", "rail0", "10.0.1.2/24"),
    ),
    "eth1 has come back as ens9": (
        lambda site: ip(site, "b", "link set eth1 down", "address flush dev eth1", "link set eth1 name ens9 up"),
        lambda site: ip(site, "b", "link set ens9 down", "link set ens9 name eth1 up", "a add 10.0.1.2/24 dev eth1"),
    ),
}


@pytest.mark.parametrize("cause", MISHAPS)
def test_a_dead_link_costs_its_node_that_rail_until_it_is_back(site, cause):
    manifest = network(rails=BY_NAME, **L3)
    site.given(manifest)
    blocks, (do, undo) = site.blocks(), MISHAPS[cause]
    do(site)

    for _run in range(2):
        result = site.given(manifest)
        assert cause in result.warnings and cause in site.status()["message"]
    assert result.changes == {}
    assert "Node b: This protection is missing: nothing keeps new pods off it" in result.warnings
    assert (ready(site), site.status()["unreadyNodes"], site.blocks()) == (("False", "Degraded"), ["b"], blocks)
    assert labels(site, "b") == {"ready.multinic.fms.io/train-1": "true"}
    site.given(manifest, limit=["a"])
    assert site.status()["unreadyNodes"] == ["b"]

    undo(site)
    site.given(manifest, quick=True, quick_visits=0)
    assert (ready(site), site.blocks(), "avoidedNodes" in site.status()) == (READY, blocks, False)
    assert labels(site, "b").keys() >= {"ready.multinic.fms.io/train-0", "ready.multinic.fms.io/train-1"}


def test_a_link_that_is_dead_from_the_start_is_named(site):
    pull_as_networkd(site)
    assert "eth1 has no carrier" in site.converge(network()).warnings
    assert site.status()["readyNodes"] == "2/3"


def test_a_nic_on_loan_is_no_fault_and_one_that_has_gone_is(site):
    lending = network(rails=BY_NAME, plugin=plugin("host-device"))
    site.given(lending)
    start_pod(site.fabric, site.fabric.nodes["b"], "train-0", nads_of(site.api), "default")
    ip(site, "c", "link delete eth1")
    site.converge(lending)
    assert site.status()["unreadyNodes"] == ["c"]


def test_every_selected_node_is_counted_but_those_that_no_run_visits(site):
    site.api.register_node("not-in-the-inventory", "10.99.0.100")
    site.fabric.plug(site.add_node("control-plane", rails=()), "eth1", "nowhere")
    carrier(site, "control-plane", "eth1", False)
    marks = {"node-role.kubernetes.io/control-plane": ""}
    site.api.call("PATCH", "/api/v1/nodes/control-plane", {"metadata": {"labels": marks}})
    site.converge(network())
    assert (ready(site), site.status()["readyNodes"]) == (READY, "3/3")

    site.add_node("no-nic", rails=())
    site.add_node("silent")
    result = site.converge(network(), unreachable=["silent"], max_unreachable_percent=50)

    assert "Node no-nic: MultiNicNetwork train: No NIC matches any rail" in result.warnings
    assert "3/5 (1 on no rail)" in result.report.lines[1]
    assert (ready(site)[0], site.status()["nodesWithoutRails"]) == ("False", ["no-nic"])
    verified, results = site.verify(unreachable=["silent"], max_unreachable_percent=50)
    assert "Node no-nic: MultiNicNetwork train: No NIC matches any rail" in verified.warnings
    assert {rail["nodes"]["no-nic"]["state"] for rail in results["networks"][0]["rails"]} == {"no-nic"}


def test_verify_fails_on_a_dead_link_that_has_no_block(site):
    pull_as_networkd(site)
    site.given(network())
    assert "eth1 has no carrier" in site.verify()[0].failures


@pytest.mark.parametrize("manifest", [network(**L3), network(rails=BY_NAME, **L3)], ids=["discovered", "by name"])
def test_two_nodes_with_one_address_are_refused_on_a_routed_network(site, manifest):
    site.given(manifest)
    routes = site.routes("c")
    ip(site, "b", "address flush dev eth1", "address add 10.0.1.1/24 dev eth1")
    assert "Nodes a, b all have the address 10.0.1.1, to which peers route" in site.run(manifest).failures
    assert (site.routes("c"), site.status()["unreadyNodes"]) == (routes, ["a", "b"])


L2 = plugin("ipvlan")


def other(**fields):
    return network("other", subnet="172.20.0.0/16", **fields)


def test_a_nic_takes_one_driver(site):
    site.given(network())
    failures = site.run(network(), other(plugin=L2, vlanMode="l2")).failures
    assert failures.startswith("MultiNicNetwork other:") and "on eth1 of Node a. A NIC takes one of them" in failures
    assert (site.get("cidrs", "other"), ready(site)) == (None, READY)
    site.converge(network(rails=BY_NAME[:1]), other(plugin=L2, vlanMode="l2", rails=BY_NAME[1:]), max_prune_percent=100)


def test_a_nic_that_something_else_holds_with_another_driver_is_not_ready(site):
    config = {"cniVersion": "0.3.1", "plugins": [{"type": "macvlan", "master": "eth2"}]}
    theirs = {"apiVersion": "k8s.cni.cncf.io/v1", "kind": "NetworkAttachmentDefinition", "metadata": {"name": "theirs"}}
    site.api.call("POST", NADS.format("default"), theirs | {"spec": {"config": json.dumps(config)}})
    site.add_pod("job", "a", "theirs", addresses=["172.24.0.5"])
    ip(site, "b", "link add vrrp.51 link eth1 type macvlan")
    assert "eth1 cannot take ipvlan l2. The node's own vrrp.51 holds it" in site.converge(network(plugin=L2)).warnings
    assert site.status()["avoidedNodes"] == {"a": [1], "b": [0]}


def install_plugins(site, node, *names):
    directory = site.fabric.nodes[node].home / "bin"
    directory.mkdir(exist_ok=True)
    for name in names:
        (directory / name).symlink_to(CNI_PLUGINS / ("loopback" if name == "multus" else name))


def with_version(version):
    return network(plugin={"cniVersion": version, "type": "macvlan"})


def test_a_version_that_the_real_plugins_refuse_is_refused(site):
    asked = subprocess.run(
        [CNI_PLUGINS / "macvlan"],
        input="{}",
        env=os.environ | {"CNI_COMMAND": "VERSION"},
        capture_output=True,
        text=True,
    )
    assert "1.1.0" not in json.loads(asked.stdout)["supportedVersions"]
    for node in "abc":
        install_plugins(site, node, "macvlan", "host-local")
    assert "refuses spec.plugin.cniVersion 1.1.0. Use 1.0.0" in site.run(with_version("1.1.0")).failures
    site.given(with_version("1.0.0"))
    assert "refuses spec.plugin.cniVersion 1.1.0" in site.run(with_version("1.1.0"), limit=[]).failures
    assert site.files("a")["train-0.conflist"]["cniVersion"] == "1.0.0"


def test_one_plugins_odd_answer_does_not_hide_what_the_others_say(site):
    for node in "abc":
        install_plugins(site, node, "macvlan", "host-local", "ipvlan", "static")
        # The first of five, so that it shares a thread with the last.
        odd = site.fabric.nodes[node].home / "bin/host-device"
        odd.write_text("""#!/bin/sh\necho '{"supportedVersions": 1}'\n""")
        odd.chmod(0o755)

    versions = site.inspect("a")["cniPlugins"]["versions"]

    assert {name for name, answer in versions.items() if "1.0.0" not in answer} == {"host-device"}
    assert "refuses spec.plugin.cniVersion 1.1.0" in site.run(with_version("1.1.0")).failures


def test_a_node_whose_plugins_are_too_old_or_missing_is_not_ready(site):
    site.given(with_version("1.1.0"))
    install_plugins(site, "a", "macvlan", "host-local")
    install_plugins(site, "b", "multus", "ipvlan")
    result = site.run(with_version("1.1.0"))
    assert result.failures.startswith("Node a:") and "lacks the CNI plugin host-local, macvlan" in result.warnings
    assert (site.status()["unreadyNodes"], labels(site, "a")) == (["a", "b"], {})


def leases(site, node):
    return sorted(path.name for path in (site.fabric.nodes[node].data_dir / "train-0").glob("172.*"))


def test_leaked_leases_are_reported_beside_a_stuck_pod_and_the_dead_ones_are_freed(site):
    # A subnet of its own, because every test's namespaces are on this one machine.
    small = network(subnet="172.29.7.0/25", hostBlock=2, rails=BY_NAME[:1])
    site.given(small)
    pods = [start_pod(site.fabric, site.fabric.nodes["a"], "train-0", nads_of(site.api), "default") for _ in range(6)]
    site.add_pod("running", "a", "train-0", addresses=["172.29.7.1"])
    site.add_pod("stuck", "a", "train-0")
    for dead in pods[2:]:
        dead.netns.ip("link delete net1")

    result = site.converge(small)
    assert "5 host-local leases belong to no pod" in result.warnings
    assert "172.29.7.0/29 has no free address" in result.warnings
    (advice,) = (line for line in result.warnings.splitlines() if "(default/stuck) cannot start" in line)
    assert "multinic_repair_allocations=true" in advice
    assert (site.status()["avoidedNodes"], len(leases(site, "a"))) == ({"a": [0]}, 6)
    site.run(small, repair_allocations=True, check=True)
    assert len(leases(site, "a")) == 6

    site.converge(small, repair_allocations=True)
    # The second has no Pod any more, as after a forced deletion, and still has its address.
    assert (leases(site, "a"), ready(site)) == (["172.29.7.1", "172.29.7.2"], READY)


def test_a_lease_is_not_freed_while_its_plugin_runs(site):
    manifest = network(subnet="172.29.8.0/25", hostBlock=2, rails=BY_NAME[:1])
    site.given(manifest)
    store = site.fabric.nodes["a"].data_dir / "train-0"
    store.mkdir(parents=True)
    (store / "172.29.8.1").write_text("attaching\r\nnet1")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env=os.environ | {"CNI_CONTAINERID": "attaching"}):
        assert "are not freed" in site.given(manifest, repair_allocations=True).warnings
    site.given(manifest, repair_allocations=True)
    assert leases(site, "a") == []


def write(name, text):
    return lambda site: (site.fabric.nodes["b"].conf_dir / name).write_text(text)


def on_b(*commands):
    return lambda site: ip(site, "b", *commands)


OTHER_MISHAPS = {
    "eth1 is a port of br1": on_b("link add br1 up type bridge", "address flush dev eth1", "link set eth1 master br1"),
    "00-other.conflist is one": write("00-other.conflist", ""),
    "00-copy.conflist is not ours and takes the name train-0": write("00-copy.conflist", '{"name": "train-0"}'),
}


@pytest.mark.parametrize("cause", OTHER_MISHAPS)
def test_what_would_fail_a_pod_on_a_link_with_carrier_is_named_too(site, cause):
    manifest = network(plugin=plugin("macvlan", mtu=1500))
    site.given(manifest)
    blocks = site.blocks()
    OTHER_MISHAPS[cause](site)
    for _run in range(2):
        site.run(manifest)
        assert cause in site.status()["message"]
    assert (site.status()["unreadyNodes"], site.blocks()) == (["b"], blocks)


def test_one_dead_link_of_two_does_not_take_a_rail_out_of_the_bare_name(bare_site):
    for name in "ab":
        bare_site.add_node(name)
    carrier(bare_site, "b", "eth2", False)
    ip(bare_site, "b", "address flush dev eth2")
    assert "eth2 has no carrier" in bare_site.converge(network()).warnings
    status = bare_site.status()
    assert (status["podAnnotation"], status["unreadyNodes"]) == ("train-0@net1-0,train-1@net1-1", ["b"])


def test_a_running_pods_lost_lease_is_written_again_until_it_ends(site):
    site.given(network())
    (running,) = site.attach(nodes=["b"])
    site.add_pod("job", "b", "train-0", addresses=running.addresses("net1-0"), phase="Running")
    shutil.rmtree(site.fabric.nodes["b"].data_dir)
    site.converge(network())
    assert site.attach(nodes=["b"])[0].addresses("net1-0") == ["192.168.1.2"]
    site.delete_pod("job")
    site.converge(network())
    assert not (site.fabric.nodes["b"].data_dir / "train-0/192.168.1.1").exists()


def test_without_a_subnet_no_pod_gets_a_nodes_address(site):
    bare = network(subnet=None, hostBlock=2)
    site.given(bare)
    pull_as_networkd(site)
    site.given(bare)
    assert site.attach(nodes=["a"])[0].addresses("net1-0") == ["10.0.1.4"]
    site.add_node("d")
    assert "A pod has 10.0.1.4, 10.0.2.4, which a node or a router has too" in site.run(bare).failures
