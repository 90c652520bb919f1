"""Rarer ways in which an address could go out twice, or a block move. Pods here come from the real CNI plugins.

The planner's own cases are in tests/unit: test_keeping_blocks.py, test_lost_ledgers.py and test_address_conflicts.py.
"""

import json

from lab.fabric import Node
from tests.support.builders import API, L3, network
from tests.support.proxy import Fault
from tests.support.site import NADS, OURS

TRAIN = network()
SELECTIVE = network(nodeSelector={"gpu": "yes"})
TOLERANT = {"max_unreachable_percent": 100}


def addresses(pods):
    return {address for pod in pods for interface in pod.results for address in pod.addresses(interface)}


def label(site, value, *nodes):
    for node in nodes or site.fabric.nodes:
        site.api.call("PATCH", f"/api/v1/nodes/{node}", {"metadata": {"labels": {"gpu": value}}})


def restore(site, backup):
    site.api.call("PUT", f"{OURS}/cidrs/train", site.get("cidrs") | {"spec": backup["spec"]})


def running(site, node):
    pods = site.attach(nodes=[node])
    site.add_pod("job", node, "train-0,train-1")
    return pods


def test_a_pod_that_starts_during_the_run_keeps_its_block_reserved(site):
    site.given(TRAIN)
    run = site.start(TRAIN, decommission_nodes=["node-3"]).plan()
    old = running(site, "node-3")
    run.configure().publish()
    site.add_node("node-4")
    site.run(TRAIN)
    assert not addresses(old) & addresses(site.attach(nodes=["node-4"]))


def test_a_new_exclusion_frees_nothing_that_is_still_held(site):
    site.given(TRAIN)
    edits = (
        network(excludeCIDRs=["192.168.2.0/25"]),
        network("other", subnet="192.168.2.0/25", interfaceBlock=1, hostBlock=2),
    )
    lease = site.fabric.nodes["node-3"].data_dir / "train-0/192.168.2.1"
    site.attach(nodes=["node-3"])
    for _run in range(2):
        result = site.run(*edits)
        assert "overlaps network train in 192.168.2.0/25" in result.failures
    lease.unlink()
    site.run(*edits)
    site.converge(*edits)


def test_a_network_removed_under_its_pods_keeps_its_subnet_until_they_end(site):
    site.given(TRAIN)
    running(site, "node-1")
    site.run(network("next"), allow_removal_in_use=["train"])
    assert "overlaps network train" in site.run(network("next")).failures
    site.delete_pod("job")
    site.run(network("next"))
    site.converge(network("next"))


def test_the_lease_directory_cannot_move_under_running_pods(site, monkeypatch):
    site.given(TRAIN)
    old = running(site, "node-1")
    monkeypatch.setattr(Node, "data_dir", property(lambda node: node.home / "elsewhere"))
    assert site.run(TRAIN).failures.startswith("Node node-1: MultiNicNetwork train: Pods hold leases in")
    assert not addresses(old) & addresses(site.attach(nodes=["node-1"]))


def test_a_reachable_machine_is_cleaned_as_its_blocks_are_released(site):
    site.given(TRAIN)
    site.delete_node("node-3")
    site.add_node("node-4")
    site.run(TRAIN, release_after=0)
    assert (site.files("node-3"), site.blocks()[0, "node-4"]) == ({}, "192.168.2.0/24")


def test_a_stalled_run_cannot_hand_out_blocks_that_were_freed_meanwhile(site):
    site.given(TRAIN)
    before = site.files("node-1")
    stalled = site.start(network(subnet="172.20.0.0/16"), allow_renumber=["train"]).plan()
    site.expire_lease()
    site.converge(TRAIN, allow_renumber=["train"])
    stalled.configure()
    assert site.files("node-1") == before


def test_a_ledger_that_fails_to_be_recorded_lets_no_other_network_in(site):
    site.given(TRAIN)
    site.proxy.before = lambda request: (
        Fault(500) if request.method == "PUT" and "/cidrs/train" in request.path else None
    )
    site.run(network(subnet="172.20.0.0/16"), network("other"), allow_renumber=["train"])
    assert site.get("cidrs", "other") is None


def test_an_unreadable_ledger_still_protects_its_subnet(site):
    site.given(TRAIN)
    site.annotate(f"{OURS}/multinicnetworks/train", "multinic.fms.io/paused", "true")
    site.api.call("DELETE", f"{OURS}/cidrs/train")
    assert "overlaps network train" in site.run(TRAIN, network("other"), limit=[]).failures


def test_a_rebuild_waits_for_a_silent_node_whose_host_interface_is_lost_too(site):
    site.given(TRAIN)
    for plural in ("cidrs", "hostinterfaces"):
        site.api.call("DELETE", f"{OURS}/{plural}")
    site.add_node("node-4")
    for options in ({"unreachable": ["node-3"]}, {"limit": ["node-1", "node-2", "node-4"]}):
        assert "holds: node-3" in site.run(TRAIN, **options, **TOLERANT).failures
    site.assert_no_address_is_out_twice()


def test_a_rebuild_finds_the_leases_from_before_a_renumbering(site):
    site.given(TRAIN)
    old, moved = running(site, "node-3"), network(pinnedBlocks=[{"node": "node-3", "hostIndex": 63}])
    site.run(moved, allow_renumber=["train"])
    site.api.call("DELETE", f"{OURS}/cidrs/train")
    site.add_node("node-4")
    site.run(moved)
    assert not addresses(old) & addresses(site.attach(nodes=["node-4"]))


def test_a_node_that_is_heard_late_wins_over_the_backup(site):
    site.given(TRAIN)
    backup = site.get("cidrs")
    site.converge(TRAIN, decommission_nodes=["node-3"])
    site.add_node("node-4")
    site.given(TRAIN)
    before = site.blocks()
    restore(site, backup)
    site.run(TRAIN, unreachable=["node-4"])
    site.converge(TRAIN)
    assert site.blocks() == before


def test_a_node_whose_labels_come_back_gets_its_blocks_again(site):
    label(site, "yes")
    site.converge(SELECTIVE)
    before = site.blocks()
    label(site, None, "node-1")
    assert site.converge(SELECTIVE).warnings == ""
    label(site, "yes")
    site.converge(SELECTIVE)
    assert (site.blocks(), len(site.files("node-1"))) == (before, 2)


def test_a_nic_that_has_only_a_virtual_address_left_stays_on_its_rail(site):
    node = site.fabric.nodes["node-1"]
    node.netns.ip("address add 172.30.0.5/32 dev eth1")
    listed = network(masterNets=["10.0.1.0/24", "10.0.2.0/24"])
    site.converge(listed)
    node.netns.ip("address delete 10.0.1.1/24 dev eth1")
    assert site.run(listed).batches == []


def test_a_lapsed_default_route_makes_no_rail(site):
    site.given(TRAIN)
    for name in site.fabric.nodes:
        site.fabric.nodes[name].netns.ip("route delete default")
    site.converge(TRAIN)
    assert site.status()["rails"] == 2


def test_without_a_subnet_one_odd_nic_stops_nobody(site):
    bare = network(subnet=None, hostBlock=3)
    site.converge(bare)
    for number in (1, 2):
        site.fabric.plug(site.fabric.nodes[f"node-{number}"], "usb0", "bmc", f"10.0.9.{number}/16")
    site.add_node("node-4")
    assert "Node node-2: MultiNicNetwork train: Its network" in site.converge(bare).warnings
    assert len(site.files("node-4")) == 2


def test_an_emptied_file_does_not_remove_its_network(site):
    (site.home / "networks").mkdir()
    for name, subnet in (("train", "192.168.0.0/16"), ("other", "172.20.0.0/16")):
        (site.home / f"networks/{name}.json").write_text(json.dumps(network(name, subnet=subnet)))
    site.converge(str(site.home / "networks"))
    (site.home / "networks/train.json").write_text("")
    assert "train.json, so 1 resource was not pruned" in site.run(str(site.home / "networks")).failures


def test_a_copy_of_our_file_is_its_makers(site):
    site.given(TRAIN)
    copy = site.fabric.nodes["node-1"].conf_dir / "debug.conflist"
    copy.write_text(json.dumps(site.files("node-1")["train-0.conflist"] | {"name": "debug"}))
    assert (site.run(TRAIN).batches, copy.exists()) == ([], True)


def test_odd_objects_do_not_end_the_run(site):
    site.given(TRAIN)
    site.add_pod("odd", "node-1", "x-" + "1" * 5000)
    for kind in ("HostInterface", "CIDR", "IPPool", "MultiNicNetwork", "DeviceClass", "Config"):
        plural = f"{kind.lower()}{'es' if kind.endswith('s') else 's'}"
        site.api.call("POST", f"{OURS}/{plural}", {"apiVersion": API, "kind": kind, "metadata": {"name": "bare"}})
    theirs = {"name": "mine", "annotations": {"multinic.fms.io/format": "v1"}}
    site.api.call(
        "POST",
        NADS.format("default"),
        {"apiVersion": "k8s.cni.cncf.io/v1", "kind": "NetworkAttachmentDefinition", "metadata": theirs},
    )
    site.api.call("PATCH", f"{OURS}/cidrs/train", {"spec": {"acceptedSpec": "{oops"}})
    record = site.fabric.nodes["node-2"].conf_dir / ".multinic-gitops/train.record"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"claim": None}))
    site.add_node("node-4")

    assert "CIDR bare is damaged" in site.run(TRAIN).failures
    assert site.status()["readyNodes"] == "4/4"


def test_check_mode_agrees_with_the_real_run_through_a_networks_life(site):
    renumbered = network(hostBlock=5, **L3)
    for manifest, options in (
        (network(**L3), {}),
        (renumbered, {"allow_renumber": ["train"]}),
        (renumbered, {"decommission_nodes": ["node-2"]}),
        (network("other", subnet="172.20.0.0/16"), {}),
    ):
        predicted, real = site.run(manifest, check=True, **options), site.run(manifest, **options)
        as_if_done = predicted.warnings.replace(
            "It would be decommissioned.", "Decommissioned. To let it back in, delete its HostInterface."
        )
        assert (predicted.changes, predicted.failures, as_if_done) == (real.changes, real.failures, real.warnings)
