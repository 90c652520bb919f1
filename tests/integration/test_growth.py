"""More nodes in the same subnet, under running pods. A rail is a /24, whose two blocks become eight of a /27."""

import json
import os
import subprocess

import pytest

from ansible_collections.multinic.gitops.plugins.module_utils import node_diff
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import ledger_shards
from lab.traffic import probe_all
from tests.support import guest, shapes
from tests.support.builders import L3, blocks, sized
from tests.support.growth import assert_no_lease_can_go_out_again, attach, earlier_blocks, start, stop
from tests.support.site import OURS

TWO = ["node-1", "node-2"]
AWAY = {"unreachable": ["node-2"], "max_unreachable_percent": 50}
ROUTED = {"ipam": {"vlanMode": "l3"}}


def room_for(nodes, **fields):
    return sized(2, nodes, subnet="172.28.0.0/23", **fields)


def on_rail_0(site):
    return {node: block.removeprefix("172.28.0") for (rail, node), block in site.blocks().items() if rail == 0}


def assert_safe(site):
    site.assert_no_address_is_out_twice()
    assert_no_lease_can_go_out_again(site)


def assert_all_reach_each_other(pods):
    assert [probe for probe in probe_all(pods) if not probe.reached] == []


def format_of_the_ledger(site):
    return site.get("cidrs")["metadata"]["annotations"]["multinic.fms.io/format"]


def test_a_full_rail_grows_under_running_pods_by_following_its_advice(site):
    site.given(room_for(2), limit=TWO)
    pods = [start(site, "node-1", f"172.28.0.{last}") for last in (5, 70, 71)] + [start(site, "node-2")]
    advice = "spec.capacity.nodes 4 would fit. It splits the blocks in place, and leaves a node room for 62 pods."
    assert advice in site.run(room_for(2)).failures

    predicted, split = site.run(room_for(4), check=True), site.given(room_for(4))

    assert (predicted.changes, predicted.warnings) == (split.changes, split.warnings)
    assert ("no block for node-3 yet" in split.warnings, "would fit" in split.warnings) == (True, False)
    assert (on_rail_0(site), format_of_the_ledger(site)) == ({"node-1": ".64/26", "node-2": ".128/26"}, "1.1")
    site.converge(room_for(4))
    assert (on_rail_0(site)["node-3"], earlier_blocks(site)) == (".192/26", [("node-1", "172.28.0.0/26")])
    assert site.status()["readyNodes"] == "3/3"
    assert_all_reach_each_other(pods + [start(site, name) for name in site.fabric.nodes])

    site.add_node("node-4")
    failures = site.run(room_for(4), release_nodes=["node-1"]).failures
    assert ("node-1 still hold earlier blocks" in failures, "would fit" in failures) == (True, False)
    stop(site, pods[0])
    site.converge(room_for(4))
    assert (on_rail_0(site)["node-4"], earlier_blocks(site), format_of_the_ledger(site)) == (".0/26", [], "1")
    assert_safe(site)


def test_peers_keep_a_route_to_every_part_that_has_a_pod(site):
    site.given(room_for(2, **ROUTED), limit=TWO)
    straggler, *_others = (start(site, "node-1", f"172.28.0.{last}") for last in (100, 5, 6))

    def to_node_1(name):
        return [route.split()[0] for route in site.routes(name) if "via 10.0.1.1 " in route]

    site.given(room_for(8, **ROUTED))
    assert to_node_1("node-2") == ["172.28.0.0/25", "172.28.0.0/27"]
    site.converge(room_for(8, **ROUTED))
    assert to_node_1("node-2") == to_node_1("node-3") == ["172.28.0.0/27", "172.28.0.96/27"]
    assert to_node_1("node-1") == []
    stop(site, straggler)
    site.converge(room_for(8, **ROUTED))
    assert to_node_1("node-2") == ["172.28.0.0/27"]


@pytest.mark.parametrize(
    ("shape", "rails"),
    [("two_rails", None), ("point_to_point", [{"name": "a", "supernet": "10.16.0.0/15", "gateway": "peer"}])],
)
def test_through_ipvlan_l3_an_earlier_pod_reaches_the_newcomer(bare_site, on_guest, shape, rails):
    site, fields = bare_site.build(getattr(shapes, shape)), {"plugin": L3["plugin"], "rails": rails}
    site.given(room_for(2, **fields), limit=TWO)
    earlier = site.files("node-1")["train-0.conflist"]
    # This kernel may have no ipvlan, so the runs know the pods only by their status.
    for last in (5, 6, 100):
        site.add_pod(f"p{last}", "node-1", "train-0", addresses=[f"172.28.0.{last}"], phase="Running")
    for _run in range(2):
        site.given(room_for(4, **fields), export_dir=str(site.home))
    exported = json.loads((site.home / "train.routes.json").read_text())

    reached = on_guest(
        guest.traffic_beside_an_earlier_pod,
        home=site.home,
        shape=shape,
        earlier=earlier,
        address="172.28.0.101",
        switch_routes=[route for route in exported if route["gateway"]],
    )

    assert (on_rail_0(site)["node-1"], reached) == (".0/26", [True] * 12)


def test_with_a_gateway_in_each_block_it_stays_whole_for_the_pods_from_before(bare_site):
    site = bare_site.build(shapes.two_leaves)
    fields = {"rails": [{"name": "rail0", "interfaceName": "eth0", "gateway": "block"}]}

    def switch_ports(**options):
        site.given(room_for(4, **fields), export_dir=str(site.home), **options)
        routes = json.loads((site.home / "train.routes.json").read_text())
        return [
            (route["prefix"], route["gateway"])
            for route in routes
            if (route["node"], route["rail"]) == ("node-1", "rail0")
        ]

    site.given(room_for(2, **fields), limit=TWO)
    earlier = [start(site, "node-1", f"172.28.0.{last}") for last in (5, 70, 71)]
    assert switch_ports() == [("172.28.0.0/25", "172.28.0.1")]
    stop(site, earlier.pop())
    stop(site, earlier.pop())
    later = start(site, "node-1")
    assert switch_ports() == [("172.28.0.0/25", "172.28.0.1")]
    assert_all_reach_each_other([*earlier, later])
    stop(site, earlier.pop())
    assert switch_ports() == [("172.28.0.0/26", "172.28.0.1")]


def test_a_pod_that_starts_during_the_run_keeps_its_part(site):
    site.given(room_for(2), limit=TWO)
    read_before = site.files("node-1")["train-0.conflist"]
    run = site.start(room_for(8)).plan()
    start(site, "node-1", "172.28.0.40")
    # A stand-in for a Multus that has read the file, and is slow to call the plugins.
    with site.fabric.nodes["node-1"].netns.entered():
        multus = subprocess.Popen(["cat"], stdin=subprocess.PIPE, env=os.environ | {"CNI_CONTAINERID": "slow"})
    with multus:
        run.configure().publish()
        site.given(room_for(8))
        assert earlier_blocks(site) == [("node-1", "172.28.0.0/25")]
        attach(site.fabric, "node-1", read_before, "172.28.0.100")

    site.converge(room_for(8))
    assert earlier_blocks(site) == [("node-1", "172.28.0.32/27"), ("node-1", "172.28.0.96/27")]


def test_through_pods_nothing_is_freed_while_an_attachment_could_be_under_way(site, kubelets):
    site.given(room_for(4))
    for _run in range(2):
        assert kubelets.run(room_for(8)).failures == ""
    assert len(earlier_blocks(site)) == 3
    for path in site.fabric.nodes["node-1"].conf_dir.glob("*.conflist"):
        os.utime(path, (0, 0))
    kubelets.run(room_for(8))
    assert [node for node, _block in earlier_blocks(site)] == ["node-2", "node-3"]


def test_an_unreachable_node_keeps_its_whole_block_through_two_splits(site):
    site.given(room_for(2), limit=TWO)
    for nodes in (4, 4, 8, 8):
        site.given(room_for(nodes), **AWAY)
        assert_safe(site)
    assert ("node-2", "172.28.0.128/25") in earlier_blocks(site)
    start(site, "node-2", "172.28.0.170")
    former = site.get("cidrs")["spec"]["formerBlocks"]
    former = [old | {"retiredAt": f"2020-01-01T00:00:0{place}Z"} for place, old in enumerate(former)]
    site.api.call("PATCH", f"{OURS}/cidrs/train", {"spec": {"formerBlocks": former}})

    assert "stale" not in site.given(room_for(8)).warnings
    site.converge(room_for(8))
    assert earlier_blocks(site) == [("node-2", "172.28.0.160/27")]


def test_a_node_that_died_between_its_record_and_its_files_frees_nothing(site, monkeypatch):
    def die(_path, _text):
        raise OSError("power cut")

    site.given(room_for(2), limit=TWO)
    with monkeypatch.context() as patched:
        patched.setattr(node_diff, "write_atomically", die)
        assert "power cut" in site.run(room_for(4)).failures
    site.given(room_for(4))
    assert (len(earlier_blocks(site)), sorted(on_rail_0(site))) == (2, TWO)
    site.converge(room_for(4))
    assert (earlier_blocks(site), len(on_rail_0(site))) == ([], 3)


@pytest.mark.parametrize("mishap", ["lost", "restored"])
@pytest.mark.parametrize("moment", ["recorded", "one node told", "freed"])
def test_a_ledger_that_is_lost_or_restored_at_any_point_is_found_again(site, mishap, moment):
    site.given(room_for(2, **ROUTED), limit=TWO)
    backup, grown = (site.get("cidrs")["spec"], site.status()), room_for(8, **ROUTED)
    for name, last in (("node-1", 5), ("node-1", 70), ("node-1", 71), ("node-2", 129), ("node-2", 250)):
        start(site, name, f"172.28.0.{last}")
    if moment == "recorded":
        site.start(grown).plan()
        site.expire_lease()
    else:
        for _run in range(1 + (moment == "freed")):
            site.given(grown, **(AWAY if moment == "one node told" else {}))

    if mishap == "lost":
        site.api.call("DELETE", f"{OURS}/cidrs/train")
    else:
        site.restore(*backup)
        site.restart_api_servers()
    for _run in range(2):
        site.given(grown)
        assert_safe(site)
        assert {"172.28.0.0/25", "172.28.0.0/27"} & {route.split()[0] for route in site.routes("node-2")}
        assert {"172.28.0.128/25", "172.28.0.224/27"} & {route.split()[0] for route in site.routes("node-1")}

    assert site.run(grown).changes == {}
    assert (on_rail_0(site)["node-1"], on_rail_0(site)["node-2"], len(site.blocks())) == (".64/27", ".128/27", 6)
    assert earlier_blocks(site) == [("node-1", "172.28.0.0/27"), ("node-2", "172.28.0.224/27")]


def test_a_ledger_that_may_be_from_a_backup_is_not_split(site):
    site.given(room_for(4))
    before = site.blocks()
    site.restart_api_servers()
    assert "Its blocks are not split yet. Every API server" in site.run(room_for(8), limit=TWO).failures
    assert (site.blocks(), site.status()["readyNodes"]) == (before, "3/3")


def test_a_sharded_ledger_grows(site, monkeypatch):
    monkeypatch.setattr(ledger_shards, "MAX_BYTES", 500)
    monkeypatch.setattr(ledger_shards, "BLOCKS_PER_SHARD", 2)
    site.given(room_for(2), limit=TWO)
    for last in (129, 130, 200):
        start(site, "node-2", f"172.28.0.{last}")

    site.given(room_for(4))
    site.converge(room_for(4))

    stored = site.api.call("GET", f"{OURS}/cidrs")["items"]
    assert (site.blocks(), format_of_the_ledger(site)) == ({}, "1.1")
    assert [blocks(part)[0, "node-3"] for part in stored if (0, "node-3") in blocks(part)] == ["172.28.0.64/26"]
    assert [old["podCIDR"] for part in stored for old in part["spec"].get("formerBlocks", ())] == ["172.28.0.192/26"]


def test_quick_runs_complete_a_routed_networks_growth(site):
    site.given(room_for(2, **ROUTED), limit=TWO)
    for _run in range(2):
        site.given(room_for(4, **ROUTED), quick=True, quick_visits=0)
    assert (site.status()["readyNodes"], [len(site.routes(name)) for name in site.fabric.nodes]) == ("3/3", [4] * 3)


def test_a_quick_run_keeps_pods_off_a_node_whose_block_has_filled(site):
    site.given(room_for(64))
    for number in range(2):
        site.add_pod(f"p{number}", "node-2", "train-0", addresses=start(site, "node-2").addresses("net1-0"))
    site.given(room_for(64), quick=True, quick_visits=0)
    assert site.status()["avoidedNodes"] == {"node-2": [0]}
