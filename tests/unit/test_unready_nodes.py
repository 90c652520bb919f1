"""Which nodes are ready, and what the run says of the others.

Real nodes take the same paths in test_ready.py, test_what_cannot_work.py, test_failures.py and test_fabrics.py.
"""

import shutil

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import kinds
from tests.support import hosts
from tests.support.builders import L3, network, plugin
from tests.support.multus_pods import CONF_DIR
from tests.support.paper_lab import PaperLab

BY_NAME = [{"name": "r0", "interfaceName": "eth1"}, {"name": "r1", "interfaceName": "eth2"}]
READY = ("True", "ReadyUntilReboot")


@pytest.fixture
def site():
    return PaperLab("a", "b", "c")


def ready(site):
    return site.ready()["status"], site.ready()["reason"]


def pull_as_networkd(kernel, nic="eth1"):
    kernel.change(nic, state="lowerlayerdown", addresses=())


MISHAPS = {
    "eth1 has no carrier": (pull_as_networkd, lambda b: b.change("eth1", state="up", addresses=("10.0.1.2/24",))),
    "eth1 is administratively down": (
        lambda b: b.change("eth1", state="down", admin_up=False),
        lambda b: b.change("eth1", state="up", admin_up=True),
    ),
    "eth1 has gone": (lambda b: b.links.pop("eth1"), lambda b: b.plug("eth1", "10.0.1.2/24")),
    "eth1 has come back as ens9": (
        lambda b: b.change("eth1", name="ens9", addresses=()),
        lambda b: b.change("ens9", name="eth1", addresses=("10.0.1.2/24",)),
    ),
}


@pytest.mark.parametrize("cause", MISHAPS)
def test_a_dead_link_costs_its_node_a_discovered_rail_until_it_is_back(site, cause):
    site.given(network())
    blocks, (do, undo) = site.blocks(), MISHAPS[cause]
    do(site.kernels["b"])

    for _run in range(2):
        result = site.given(network())
        assert cause in result.warnings and cause in site.status()["message"]
    assert result.changes == {}
    assert "Node b: This protection is missing: nothing keeps new pods off it" in result.warnings
    assert (ready(site), site.status()["unreadyNodes"], site.blocks()) == (("False", "Degraded"), ["b"], blocks)
    assert site.labels("b") == {"ready.multinic.fms.io/train-1": "true"}
    site.given(network(), limit=["a"])
    assert site.status()["unreadyNodes"] == ["b"]

    undo(site.kernels["b"])
    assert site.due_in_quick_mode() == ["b"]
    site.given(network(), limit=["b"])
    assert (ready(site), site.blocks(), "avoidedNodes" in site.status()) == (READY, blocks, False)
    assert site.labels("b").keys() >= {"ready.multinic.fms.io/train-0", "ready.multinic.fms.io/train-1"}


def test_a_routed_link_that_is_dead_from_the_start_is_named(site):
    pull_as_networkd(site.kernels["b"])
    assert "eth1 has no carrier" in site.converge(network(rails=BY_NAME, **L3)).warnings
    assert site.status()["readyNodes"] == "2/3"


def test_a_nic_that_a_pod_of_the_api_has_on_loan_is_no_fault_and_one_that_has_gone_is(site):
    lending = network(rails=BY_NAME, plugin=plugin("host-device"))
    site.given(lending)
    site.add_pod("job", "b", "train-0")
    for node in "bc":
        del site.kernels[node].links["eth1"]
    site.converge(lending)
    assert site.status()["unreadyNodes"] == ["c"]


def test_the_only_two_nodes_with_one_address_are_refused_on_a_routed_network():
    site = PaperLab("a", "b")
    site.kernels["b"].change("eth1", addresses=("10.0.1.1/24",))
    assert "Nodes a, b both have the address 10.0.1.1" in site.run(network(**L3)).failures


def swap_names(site):
    del site.kernels["b"].links["eth1"]
    site.kernels["b"].change("eth2", name="eth1")


def lose_its_name(site):
    site.kernels["b"].change("eth1", name="eth9", addresses=())
    site.kernels["b"].plug("eth1")


def reinstall(site):
    site.patch(kinds.NODE, "b", status={"nodeInfo": {"machineID": "second"}})
    return {"limit": ["a"]}


OTHER_MISHAPS = {
    "eth1 has MTU 1400": lambda site: site.kernels["b"].change("eth1", mtu=1400, addresses=()),
    "eth1 has gone": swap_names,
    "eth1 has come back as eth9": lose_its_name,
    "Its machineID has changed": reinstall,
}


@pytest.mark.parametrize("cause", OTHER_MISHAPS)
def test_what_would_fail_a_pod_on_a_link_with_carrier_is_named_too(site, cause):
    manifest = network(plugin=plugin("macvlan", mtu=1500))
    site.patch(kinds.NODE, "b", status={"nodeInfo": {"machineID": "first"}})
    site.given(manifest)
    blocks, options = site.blocks(), OTHER_MISHAPS[cause](site) or {}
    for _run in range(2):
        site.run(manifest, **options)
        assert cause in site.status()["message"]
    assert (site.status()["unreadyNodes"], site.blocks()) == (["b"], blocks)


def test_the_dead_links_of_most_newcomers_do_not_take_a_rail_out_of_the_bare_name():
    site = PaperLab("a", "b")
    site.given(network())
    for name in "cde":
        pull_as_networkd(site.add_node(name), "eth2")
    assert "eth2 has no carrier" in site.converge(network()).warnings
    status = site.status()
    assert (status["podAnnotation"], status["unreadyNodes"]) == ("train-0@net1-0,train-1@net1-1", list("cde"))


def test_unreachable_nodes_within_the_stated_share_are_a_warning(site):
    result = site.run(network(), unreachable=["b"], max_unreachable_percent=34)
    assert ("Host b: Unreachable" in result.warnings, result.failures) == (True, "")
    assert "Host b: Unreachable" in site.status()["message"]


def test_a_node_that_shares_its_rdma_devices_is_not_ready_for_the_rdma_plugin(site):
    rails = [{"name": "a", "supernet": "10.0.1.0/24", "resourceName": "example.com/vfs"}]
    site.set_facts("b", rdma={"namespaceMode": "shared"})
    assert (
        "until ib_core's netns_mode is" in site.given(network(rails=rails, chainedPlugins=[{"type": "rdma"}])).warnings
    )
    assert site.status()["unreadyNodes"] == ["b"]


PORT = "class/infiniband/mlx5_bond_0/ports/1"
RDMA = {"name": "rail0", "interfaceName": "vlan1134", "resourceName": "rdma/a"}


def shrink_mtu(host):
    host.links = [link._replace(mtu=1500) for link in host.links]


@pytest.mark.parametrize(
    ("fields", "spoil", "warning"),
    [
        ({}, lambda host: None, "namespace mode is exclusive, so pods see no RDMA device"),
        (
            {"chainedPlugins": [{"type": "rdma"}], "rails": [RDMA | {"resourceName": "nvidia.com/a"}]},
            lambda host: host.write("module/ib_core/parameters/netns_mode", "Y"),
            "and it is shared",
        ),
        ({}, lambda host: host.write(f"{PORT}/state", "1: DOWN"), "The RDMA port of vlan1134 is DOWN"),
        ({}, lambda host: shutil.rmtree(host.root / PORT / "gids"), "vlan1134 has no RoCE v2 GID"),
        ({}, lambda host: shutil.rmtree(host.root / "class/infiniband"), "vlan1134 has no RDMA device"),
        ({}, shrink_mtu, "vlan1134 has MTU 1500 and most peers 9000"),
        ({"rails": None}, lambda host: None, "pods get no /dev/infiniband without spec.rails[].resourceName"),
    ],
)
def test_the_run_warns_of_what_would_break_rdma(site, tmp_path, fields, spoil, warning):
    for name, kernel in site.kernels.items():
        host = hosts.bond_with_vlan(tmp_path / name, kernel.number)
        # It stays the machine that its Node is for.
        host.nic("mgmt0", *kernel.links["mgmt0"].addresses, kind="veth")
        if name == "a":
            spoil(host)
        site.set_facts(name, **host.facts())
    assert warning in site.run(network(**{"rails": [RDMA]} | fields)).warnings


def test_without_mutating_policies_the_status_names_the_reboots_that_lose_routes(site):
    def report_boots(boot_id):
        for node in site.kernels:
            site.patch(kinds.NODE, node, status={"nodeInfo": {"bootID": boot_id}})

    manifest = network(vlanMode="l3")
    site.set_facts(isConfDirInMemory=False)
    site.set_facts("b", restoresRoutes=False)
    report_boots("first")
    site.converge(manifest)
    assert site.ready()["message"].startswith("As of the last run. A reboot of b loses")
    assert (site.ready()["reason"], site.status()["configStatus"]) == ("ReadyUntilReboot", "Success")

    site.add_pod("earlier", "b", "train-0", addresses=["192.168.1.2"])
    report_boots("second")
    assert "It has rebooted" in site.given(manifest, limit=["a"]).warnings
    assert (site.ready()["status"], site.status()["unreadyNodes"]) == ("False", ["b"])
    # A pod that has only lost its routes is running, and needs the labels.
    assert site.labels("b")
    site.given(manifest)
    assert (site.ready()["status"], len(site.labels("b"))) == ("True", 2)


def test_the_status_names_a_node_that_the_policy_cannot_keep_pods_off():
    def caveat(manifest):
        site.given(manifest)
        return site.ready()["message"]

    site = PaperLab("a", "b")
    # This cluster has mutating policies.
    site.paper.missing = ()
    site.set_facts("b", isConfDirInMemory=False)
    for node in "ab":
        site.patch(kinds.NODE, node, status={"nodeInfo": {"bootID": "first"}})
    assert caveat(network()) == ""
    assert "A reboot of a loses" in caveat(network(admission={"requireReadyNode": False}))


def test_a_rail_that_is_dead_on_every_node_fails_the_run(site):
    site.given(network())
    for kernel in site.kernels.values():
        kernel.change("eth2", state="lowerlayerdown")
    assert "No node is ready for all of the rails" in site.run(network()).failures


def test_on_one_layer_2_pods_do_without_the_nodes_own_address(site):
    site.given(network())
    site.kernels["b"].change("eth1", addresses=())
    assert "Its NIC eth1 has no address" in site.converge(network()).warnings
    assert ready(site) == READY


def test_a_limited_run_does_not_forget_a_node_that_was_never_reached(site):
    site.given(network(), unreachable=["c"], max_unreachable_percent=50)
    site.given(network(), limit=["a"])
    assert site.status()["readyNodes"] == "2/3"


def test_a_host_without_a_node_is_named_and_left_alone(site):
    site.delete(kinds.NODE, "b")
    assert site.run(network()).failures.startswith("Host b: It matches no Node")
    assert (site.paper.machines["b"].records, len(site.blocks())) == ({}, 4)


def test_a_multus_daemon_that_cannot_see_our_files_is_reported(site):
    for node, path in (("a", "/host/etc/cni/net.d"), ("b", CONF_DIR)):
        daemon = {
            "name": "multus",
            "command": ["/usr/src/multus-cni/bin/multus-daemon"],
            "volumeMounts": [{"name": "files", "mountPath": path}],
        }
        spec = {"nodeName": node, "containers": [daemon], "volumes": [{"name": "files", "hostPath": {"path": path}}]}
        site.paper.put(kinds.POD, kinds.POD.new(node, "default", spec=spec))
    site.set_facts(confDir=CONF_DIR)
    warnings = site.run(network()).warnings
    assert warnings.startswith("Node a: MultiNicNetwork train: Rail 10.0.1.0/24: Its Multus pod does not mount")
    assert site.status()["unreadyNodes"] == ["a"]
