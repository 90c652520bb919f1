"""Which blocks a node keeps, and what frees them or passes them on, in memory.

test_node_life_cycle.py and test_replacing_nodes.py in tests/integration follow blocks to the nodes' files and routes.
"""

from copy import deepcopy

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import kinds
from tests.support.builders import L3, network
from tests.support.ledger_cases import REPLACE, REPLACED
from tests.support.paper_lab import PaperLab

TRAIN = network(**L3)
SMALL = network(hostBlock=2)


@pytest.fixture
def site():
    return PaperLab.two_rails()


UNKNOWN = {"left out by --limit": ["node-1", "node-3"], "no node visited": [], "HostInterface deleted": ["node-1"]}


@pytest.mark.parametrize(("mishap", "limit"), UNKNOWN.items(), ids=UNKNOWN)
def test_an_unknown_node_keeps_its_blocks_and_its_peers_routes(site, mishap, limit):
    site.given(TRAIN)
    before = site.get(kinds.LEDGER), site.routes("node-1"), site.files("node-2")
    if mishap == "HostInterface deleted":
        site.delete(kinds.HOST_INTERFACE, "node-2")

    assert site.run(TRAIN, limit=limit, release_after=0).failures == ""

    assert (site.get(kinds.LEDGER), site.routes("node-1"), site.files("node-2")) == before
    assert site.status()["readyNodes"] == "3/3"


def test_a_node_that_missed_a_change_is_unready_until_it_is_visited(site):
    site.given(TRAIN)
    site.add_node("node-4")
    site.converge(TRAIN, limit=["node-4"])
    assert (site.status()["unreadyNodes"], site.status()["routeStatus"]) == (
        ["node-1", "node-2", "node-3"],
        "WaitForRoutes",
    )
    site.converge(TRAIN, limit=["node-1"])
    assert site.status()["unreadyNodes"] == ["node-2", "node-3"]
    site.converge(TRAIN)
    assert (site.status()["readyNodes"], "unreadyNodes" in site.status()) == ("4/4", False)


def test_a_node_that_is_not_known_is_named_and_the_run_goes_on(site):
    assert "Node node3: No such node is known" in site.converge(TRAIN, decommission_nodes=["node3"]).warnings


def test_a_lapsed_default_route_makes_no_rail(site):
    site.kernels["node-2"].routes = []
    site.converge(network())
    assert site.status()["rails"] == 2


def test_a_rail_keeps_its_index_after_its_last_node_leaves(site):
    for name in ("node-4", "node-5"):
        site.add_node(name, rails=[3])
    site.converge(network())
    for name in ("node-4", "node-5"):
        site.delete_node(name)
    site.converge(network(), release_after=0, limit=["node-1"])
    for name in ("node-6", "node-7"):
        site.add_node(name, rails=[0])
    site.converge(network(), limit=["node-6", "node-7"])
    entries = site.get(kinds.LEDGER)["spec"]["cidr"]
    assert [(entry["netAddress"], len(entry["hosts"])) for entry in entries][2:] == [
        ("10.0.3.0/24", 0),
        ("10.0.0.0/24", 2),
    ]


def test_a_full_rail_leaves_existing_nodes_untouched(site):
    site.converge(network(hostBlock=1), limit=["node-2", "node-3"])
    ledger = site.get(kinds.LEDGER)
    result = site.run(network(hostBlock=1))
    assert "node-1 got no block. hostBlock 2 would fit" in result.failures
    assert (site.get(kinds.LEDGER), result.batches, site.status()["unreadyNodes"]) == (ledger, [], ["node-1"])


def test_a_full_rail_takes_back_the_block_of_a_node_that_is_clean(site):
    small = network(nodeSelector={"gpu": "yes"}, hostBlock=1)
    for chosen in (("node-1", "node-2"), ("node-2",), ("node-2", "node-3")):
        for node in site.kernels:
            site.patch(kinds.NODE, node, metadata={"labels": {"gpu": "yes" if node in chosen else None}})
        site.converge(small)
    assert (site.blocks()[0, "node-3"], site.blocks(retired=True)) == ("192.168.0.0/19", {})


def test_a_new_exclusion_frees_nothing_that_is_still_held(site):
    site.given(network())
    edits = (
        network(excludeCIDRs=["192.168.2.0/25"]),
        network("other", subnet="192.168.2.0/25", interfaceBlock=1, hostBlock=2),
    )
    for _run in range(2):
        result = site.run(*edits, unreachable=["node-3"], max_unreachable_percent=100)
        assert "overlaps network train in 192.168.2.0/25" in result.failures
    site.run(*edits)
    site.converge(*edits)


@pytest.mark.parametrize(
    ("options", "is_freed"),
    [
        ({}, False),
        ({"release_after": 3600}, False),
        ({"release_after": 0}, True),
        ({"release_nodes": ["node-3"]}, True),
    ],
)
def test_what_frees_a_deleted_nodes_blocks(site, options, is_freed):
    site.given(SMALL)
    site.delete_node("node-3")
    site.converge(SMALL, limit=["node-1"], **options)
    assert (site.blocks(retired=True) == {}, site.get(kinds.HOST_INTERFACE, "node-3") is None) == (is_freed, is_freed)


def test_release_after_counts_from_the_first_run_that_saw_the_node_gone(site):
    site.given(SMALL)
    site.delete_node("node-3")
    site.converge(SMALL, limit=[], release_after=3600)
    spec = deepcopy(site.get(kinds.LEDGER)["spec"])
    spec["cidr"][0]["hosts"][2]["retiredAt"] = "2020-01-01T00:00:00Z"
    for gone_at, reserved in ((spec["goneAt"]["node-3"], 2), ("2020-01-01T00:00:00Z", 0)):
        site.patch(kinds.LEDGER, "train", spec=spec | {"goneAt": {"node-3": gone_at}})
        site.converge(SMALL, limit=[], release_after=3600)
        assert len(site.blocks(retired=True)) == reserved


@pytest.mark.parametrize("release", [{"release_networks": ["train"]}, {"release_after": 0}])
def test_a_released_networks_leftovers_are_cleaned_when_the_machine_returns(site, release):
    site.given(TRAIN)
    site.converge(network("heir"), limit=["node-1"], **release)
    assert site.get(kinds.LEDGER) is None

    result = site.converge(network("heir"))

    assert "node-2, Node node-3: MultiNicNetwork train: It has stale files" in result.warnings
    assert (sorted(site.files("node-2")), site.routes("node-2")) == (["heir-0", "heir-1"], [])


def test_a_dead_machines_blocks_pass_on_at_your_word(site):
    site.given(network())
    site.delete_node("node-1")
    site.given(network(), release_nodes=["node-1"], unreachable=["node-1"], **REPLACE)
    assert (site.blocks(), site.status()["readyNodes"]) == (REPLACED, "2/2")


def test_a_pin_holds_the_blocks_back_until_it_is_removed(site):
    pinned = network(pinnedBlocks=[{"node": "node-3", "hostIndex": 2}])
    site.given(network())
    site.given(pinned, **REPLACE)
    assert "Its blocks wait for node-3. spec.pinnedBlocks" in site.run(pinned).failures
    site.given(network())
    assert site.blocks() == REPLACED


@pytest.mark.parametrize("pairs", [{"node-1": "node-1"}, {"node-1": "node-3", "node-2": "node-3"}], ids=str)
def test_a_successor_that_cannot_have_the_blocks_replaces_nobody(site, pairs):
    site.given(network())
    before = site.blocks()
    assert "It was not replaced" in site.run(network(), replace_nodes=pairs).failures
    assert site.blocks() == before
