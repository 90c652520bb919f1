import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.verify.page import render_page
from tests.support.surveys import simulate


def faults(results):
    return {(int(fault["node"][4:]), fault["fault"]) for fault in results["faults"]}


@pytest.mark.parametrize("count", [10, 100, 1000])
def test_probes_grow_linearly_with_the_nodes(count):
    assert simulate(count, 2, lambda *_packet: True)["probes"] == 3 * 2 * count


@given(st.integers(3, 40), st.data(), st.sampled_from(["link", "mtu"]))
def test_only_the_bad_nodes_are_blamed(count, data, fault):
    bad = data.draw(st.sets(st.integers(0, count - 1), min_size=1, max_size=1 if count < 8 else 2))
    results = simulate(
        count, 1, lambda _rail, node, peer, size: not {node, peer} & bad or (fault, size) == ("mtu", "small")
    )
    assert faults(results) == {(node, fault) for node in bad}


def test_with_two_nodes_neither_is_singled_out():
    assert faults(simulate(2, 1, lambda *_packet: False)) == {(0, "path"), (1, "path")}


def test_a_split_fabric_is_not_blamed_on_any_nodes_link():
    assert {
        fault for _node, fault in faults(simulate(20, 1, lambda _rail, node, peer, _size: node // 10 == peer // 10))
    } == {"path"}


@pytest.mark.parametrize("count", [4, 1000])
def test_the_page_is_self_contained_and_has_a_cell_for_each_node_and_rail(count):
    page = render_page(
        simulate(count, 2, lambda rail, node, peer, _size: rail == 0 or 2 not in (node, peer), interface="<script>")
    )
    assert len(re.findall(r'class="ok" title=', page)) == 2 * count - 1
    assert re.findall(r'class="link" title="([^.]*)', page) == ["gpu-0002, rail 1"]
    assert "172.18.0.128/26" in page
    assert not re.search(r"<script|src=|href=|url\(", page)


@pytest.mark.parametrize("fault", ["link", "mtu"])
def test_a_sound_node_whose_every_peer_is_bad_is_not_blamed(fault):
    bad = {3, 4, 6, 7, 15}
    results = simulate(
        20, 1, lambda _rail, node, peer, size: not {node, peer} & bad or (fault, size) == ("mtu", "small")
    )
    assert faults(results) == {(node, fault) for node in bad}
