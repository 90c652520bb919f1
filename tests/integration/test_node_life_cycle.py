"""Unknown is not gone, and gone is not clean.

The planner's own cases are in tests/unit: test_keeping_blocks.py.
"""

import shutil

import pytest

from tests.support.builders import L3, network

TRAIN = network(**L3)
SMALL = network(hostBlock=2)
OTHER = network("other", subnet="172.20.0.0/16")


def lend(site, *nics):
    pod = site.fabric.namespace("pod")
    site.fabric.nodes["node-2"].netns.ip(*(f"link set {nic} netns {pod.name}" for nic in nics))


UNKNOWN = {
    "unreachable": lambda site: {"unreachable": ["node-2"], "max_unreachable_percent": 34},
    "reports no NICs": lambda site: lend(site, "mgmt0", "ens5f0", "ens5f1"),
    "NIC lent to a pod": lambda site: lend(site, "ens5f0"),
    "NIC down": lambda site: site.fabric.nodes["node-2"].netns.ip("link set ens5f0 down") and None,
    "NIC without its address": lambda site: site.fabric.nodes["node-2"].netns.ip("address flush dev ens5f0") and None,
}


@pytest.mark.parametrize("mishap", UNKNOWN)
def test_an_unknown_node_keeps_its_blocks_and_its_peers_routes(site, mishap):
    site.given(TRAIN)
    ledger, routes, files = site.get("cidrs"), site.routes("node-1"), site.files("node-2")

    result = site.run(TRAIN, release_after=0, **(UNKNOWN[mishap](site) or {}))

    assert result.failures == ""
    assert (site.get("cidrs"), site.routes("node-1"), site.files("node-2")) == (ledger, routes, files)
    assert site.status()["readyNodes"] == ("2/3" if mishap.startswith("NIC") else "3/3")


def test_a_deleted_nodes_blocks_are_reserved_and_it_gets_them_again(site):
    site.given(TRAIN)
    before, files = site.blocks(), site.files("node-3")
    site.delete_node("node-3")
    site.add_node("node-4")

    result = site.converge(TRAIN)

    assert "Node node-3: MultiNicNetwork train: It keeps reserved blocks" in result.warnings
    assert site.blocks(retired=True) == {key: block for key, block in before.items() if key[1] == "node-3"}
    assert (site.blocks()[0, "node-4"], site.files("node-3")) == ("192.168.3.0/24", files)
    assert not any("10.0.1.3" in route for route in site.routes("node-1"))
    site.register("node-3")
    site.converge(TRAIN)
    assert before.items() <= site.blocks().items()


def test_what_frees_a_deleted_nodes_blocks(site):
    site.given(SMALL)
    site.delete_node("node-3")
    site.converge(SMALL, limit=["node-1"], release_after=0)
    assert (site.blocks(retired=True), site.get("hostinterfaces", "node-3")) == ({}, None)


def test_a_machine_that_returns_with_stale_files_is_repaired_first_and_reported(site):
    site.given(SMALL)
    site.delete_node("node-3")
    site.add_node("node-4")
    site.converge(SMALL, limit=["node-4"], release_after=0)
    assert site.blocks()[0, "node-4"] == "192.168.32.0/20"
    site.register("node-3")

    result = site.converge(SMALL, OTHER)

    assert result.batches == [["node-3"], ["node-1", "node-2", "node-4"]]
    assert "Node node-3: MultiNicNetwork train: It has stale files" in result.warnings
    site.assert_no_address_is_out_twice()


def test_decommissioning_cleans_the_node_and_keeps_it_out_until_its_node_is_new(site):
    site.given(TRAIN)
    site.add_pod("job", "node-3", "train-0")
    assert "1 pod (default/job) on it uses our networks" in site.run(TRAIN, decommission_nodes=["node-3"]).failures
    assert len(site.blocks()) == 6
    site.delete_pod("job")

    site.converge(TRAIN, decommission_nodes=["node-3"])

    assert site.run(TRAIN).changes == {}
    assert (site.files("node-3"), site.routes("node-3"), site.rules("node-3"), site.blocks(retired=True)) == (
        {},
        [],
        [],
        {},
    )
    assert (len(site.blocks()), len(site.routes("node-1"))) == (4, 2)
    site.delete_node("node-3")
    site.register("node-3")
    site.converge(TRAIN)
    assert len(site.blocks()) == 6


def test_decommissioning_is_not_confirmed_while_the_machine_is_silent_or_has_leases(site):
    site.given(network())
    site.attach(nodes=["node-3"])
    site.delete_node("node-3")
    for options in ({"unreachable": ["node-3"], "max_unreachable_percent": 50}, {}):
        assert "It keeps reserved blocks" in site.run(network(), decommission_nodes=["node-3"], **options).failures
        assert len(site.blocks(retired=True)) == 2
    shutil.rmtree(site.fabric.nodes["node-3"].data_dir)
    assert site.run(network()).failures == ""
    assert (site.blocks(retired=True), site.get("hostinterfaces", "node-3")) == ({}, None)


def test_a_successor_inherits_the_blocks(site):
    site.given(TRAIN)
    before = site.blocks()
    site.add_node("node-9")
    site.run(TRAIN, replace_nodes={"node-1": "node-9"})
    site.converge(TRAIN, replace_nodes={"node-1": "node-9"})
    assert site.blocks() == {(rail, node.replace("-1", "-9")): block for (rail, node), block in before.items()}
    assert "192.168.0.0/24 via 10.0.1.4 dev ens5f0" in site.routes("node-2")
    site.assert_no_address_is_out_twice()


def test_a_removed_networks_subnet_stays_reserved_until_its_nodes_are_clean(site):
    site.given(network())
    heir, away = network("heir"), {"unreachable": ["node-2"], "max_unreachable_percent": 50}

    result = site.run(heir, **away)

    assert "overlaps network train" in result.failures
    assert "multinic_release_networks=train" in result.failures
    assert "reserved until these nodes are cleaned: node-2" in result.warnings
    assert (site.nads(), list(site.blocks(retired=True))) == ([], [(0, "node-2"), (1, "node-2")])
    site.run(heir)
    site.converge(heir)
    assert site.get("cidrs") is None
    site.assert_no_address_is_out_twice()


def test_a_released_networks_leftovers_are_cleaned_when_the_machine_returns(site):
    site.given(TRAIN)
    site.converge(network("heir"), limit=["node-1"], release_networks=["train"])
    assert site.get("cidrs") is None

    result = site.converge(network("heir"))

    assert "node-2, Node node-3: MultiNicNetwork train: It has stale files" in result.warnings
    assert (sorted(site.files("node-2")), site.routes("node-2")) == (["heir-0.conflist", "heir-1.conflist"], [])


def test_a_deselected_node_keeps_its_blocks_while_its_pods_run(site):
    site.given(network())
    for name in ("node-1", "node-2"):
        site.api.call("PATCH", f"/api/v1/nodes/{name}", {"metadata": {"labels": {"gpu": "yes"}}})
    site.add_pod("job", "node-3", "train")
    chosen = network(nodeSelector={"gpu": "yes"})
    assert "no longer selected, but keeps its blocks" in site.converge(chosen).warnings
    assert len(site.files("node-3")) == 2
    site.delete_pod("job")
    site.converge(chosen)
    assert (site.files("node-3"), len(site.blocks()), len(site.blocks(retired=True))) == ({}, 4, 2)


def test_a_nic_that_moves_to_another_fabric_leaves_its_rail(site):
    site.given(network())
    site.fabric.nodes["node-1"].netns.ip("address flush dev eth2", "address add 10.0.7.1/24 dev eth2")
    site.fabric.plug(site.fabric.nodes["node-2"], "ens7", "rail6", "10.0.7.2/24")
    site.converge(network())
    assert sorted(site.files("node-1")) == ["train-0.conflist", "train-2.conflist"]
