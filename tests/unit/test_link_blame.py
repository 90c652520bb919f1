"""RDMA and bandwidth in made-up fleets: who is blamed, and what the page says."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.verify.coverage import untested_findings
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.verify.page import render_page
from tests.support.surveys import simulate

BROKEN = {"error": "ib_write_bw: Completion with error at client"}


def found_device(_rail, _node):
    return None


def odd(results):
    cells = results["networks"][0]["rails"][0]["nodes"]
    return {int(node[4:]): cell["state"] for node, cell in cells.items() if cell["state"] != "ok"}


def headline(results):
    return re.search(r"<h1>(.*)</h1>", render_page(results))[1]


@given(st.integers(3, 30), st.data(), st.sampled_from([(0,), (1,), (0, 1)]), st.sampled_from([40_000, 0, BROKEN]))
def test_one_bad_node_is_named_alone_whichever_way_it_is_bad(count, data, ways, result):
    bad = data.draw(st.integers(0, count - 1))

    def transfer(_rail, *ends):
        return result if any(ends[way] == bad for way in ways) else 100_000

    results = simulate(count, 1, transfer=transfer, rdma=found_device)
    assert odd(results) == {bad: "rdma" if result == BROKEN else "slow"}


@pytest.mark.parametrize(
    ("slow", "expected"),
    [
        ({3, 4}, {3: "slow", 4: "slow"}),
        # It has met only slow peers.
        ({3, 5}, {3: "slow", 4: "untested", 5: "slow"}),
    ],
)
def test_a_healthy_neighbour_of_slow_nodes_is_not_blamed(slow, expected):
    assert odd(simulate(12, 1, transfer=lambda _rail, *ends: 10 if slow & set(ends) else 100)) == expected


def test_a_link_is_compared_with_its_own_rail_and_not_with_a_few_faster_nics():
    def transfer(rail, *ends):
        return 25 if rail else 400 if set(ends) <= {0, 1} else 200

    assert simulate(12, 2, transfer=transfer)["faults"] == []


def test_one_slow_link_between_two_fast_nodes_is_a_path_fault():
    results = simulate(6, 1, transfer=lambda _rail, *ends: 2_000 if ends == (1, 2) else 100_000)
    assert odd(results) == {1: "path", 2: "path"}
    assert "TCP to gpu-0002 reaches 2.0 Gbit/s, and the rail's peers 100.0 Gbit/s." in results["faults"][0]["detail"]


@pytest.mark.parametrize("result", [BROKEN, 0])
def test_a_fabric_that_carries_only_pings_does_not_pass(result):
    results = simulate(40, 1, transfer=lambda *_link: result, rdma=found_device)
    assert odd(results) == dict.fromkeys(range(40), "path")
    assert render_page(results).count("<td>Such as gpu-0000: ") == 1


def test_the_ring_closes_over_nodes_that_cannot_take_part():
    ends = {1: {"untested": "ib_write_bw is missing."}, 3: {"fault": "No RDMA device."}}
    results = simulate(7, 1, lambda _rail, *pair: 5 not in pair[:2], rdma=lambda _rail, node: ends.get(node))
    assert odd(results) == {1: "untested", 3: "rdma", 5: "link"}
    assert [(one.subject, one.message, one.fails) for one in untested_findings(results)] == [
        ("Node gpu-0001", "Pings pass, and RDMA was not tested: ib_write_bw is missing.", True)
    ]


def test_a_node_whose_transfers_were_not_made_is_not_ok():
    results = simulate(5, 1, transfer=lambda _rail, *ends: {"untested": "no answer"} if 2 in ends else 100)
    assert odd(results) == {2: "untested"}
    assert headline(results) == "No fault found, but 1 of 5 nodes was not fully tested"
    lone = simulate(2, 1, rdma=lambda _rail, node: {"untested": "It has no tool."} if node else None)
    assert [(one.subject, one.fails) for one in untested_findings(lone)] == [
        ("Node gpu-0000", False),
        ("Node gpu-0001", True),
    ]


@pytest.mark.parametrize("bad", range(20))
def test_a_node_that_cannot_reach_the_other_leaf_is_blamed_alone(bad):
    """Most nodes meet only one node of the other leaf at first."""

    def passes(_rail, node, peer, _size):
        return bad not in (node, peer) or node // 10 == peer // 10

    assert odd(simulate(20, 1, passes)) == {bad: "path"}


@pytest.mark.parametrize("size", [2, 4, 8, 12])
@pytest.mark.parametrize("lost", [("small", "full"), ("full",)])
def test_of_a_leaf_that_is_cut_off_no_node_outside_is_blamed(size, lost):
    leaf = range(8, 8 + size)
    results = simulate(32, 1, lambda _rail, node, peer, packet: packet not in lost or (node in leaf) == (peer in leaf))
    assert odd(results) == dict.fromkeys(leaf, "path")


def test_leaves_between_which_no_transfer_was_made_do_not_pass():
    def transfer(_rail, sender, receiver):
        return 100 if sender // 4 == receiver // 4 else {"untested": "its probe did not answer"}

    results = simulate(8, 1, transfer=transfer, rdma=found_device)
    assert odd(results) == dict.fromkeys((0, 3, 4, 7), "untested")
    assert [one.fails for one in untested_findings(results)] == [True] * 4


def test_where_no_third_node_can_tell_both_ends_are_at_fault():
    assert odd(simulate(20, 1, lambda _rail, *trip: {*trip[:2]} != {4, 14})) == {4: "path", 14: "path"}


def test_a_page_of_many_nodes_names_each_untested_one_under_its_reason():
    page = render_page(simulate(300, 2, rdma=lambda _rail, node: {"untested": "<b>No tool."} if node > 49 else None))
    section = page.partition("<h2>Not tested</h2>")[2].partition("<h2>")[0]
    assert (section.count("&lt;b&gt;No tool."), len(set(re.findall(r"gpu-\d+", section)))) == (1, 250)


def test_the_page_does_not_call_a_miscabled_fleet_sound():
    results = simulate(4, 1)
    assert headline(results) == "No fault found on 4 nodes"
    fault = {"node": "gpu-0001", "network": "train", "detail": "Swapped rails.", "is_certain": True}
    assert headline(results | {"cabling": {"faults": [fault], "networks": []}}).endswith("a cable is misplaced")


@pytest.mark.parametrize("result", [BROKEN, 10])
def test_of_a_leaf_whose_uplinks_carry_only_pings_no_node_outside_is_blamed(result):
    leaf = range(8, 12)

    def transfer(_rail, sender, receiver):
        return 100 if (sender in leaf) == (receiver in leaf) else result

    assert odd(simulate(20, 1, transfer=transfer, rdma=found_device)) == {8: "path", 11: "path"}


def test_a_bad_node_elsewhere_does_not_decide_between_the_ends_of_a_path():
    results = simulate(20, 1, transfer=lambda _rail, *ends: 10 if 2 in ends or {*ends} == {6, 7} else 100)
    assert odd(results) == {2: "slow", 6: "path", 7: "path"}
