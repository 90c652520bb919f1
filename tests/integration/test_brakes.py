"""Refusals before any write, brakes, and ledgers that are lost.

The planner's own cases are in tests/unit: test_address_conflicts.py, test_braked_edits.py and test_lost_ledgers.py.
"""

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from lab.traffic import probe_all
from tests.support.builders import L3, network
from tests.support.growth import assert_no_lease_can_go_out_again
from tests.support.ledger_cases import in_unusual_order
from tests.support.site import OURS

OTHER = network("other", subnet="172.20.0.0/16")


def foreign_file(site):
    site.fabric.nodes["node-2"].conf_dir.mkdir()
    (site.fabric.nodes["node-2"].conf_dir / "10-theirs.conf").write_text('{"name": "train-1"}')


REFUSALS = {
    "spec.subnet 10.0.0.0/16 overlaps eth1 of Node node-1 (10.0.1.1)": ({"subnet": "10.0.0.0/16"}, None),
    "overlaps the service range (10.96.0.0/16)": ({"subnet": "10.96.128.0/17"}, None),
    "collides with 10-theirs.conf on Node node-2": ({}, foreign_file),
    "In multinic_manifests[0]: spec.subnett is not a known field": ({"subnett": "x"}, None),
}


@pytest.mark.parametrize(("complaint", "case"), REFUSALS.items(), ids=REFUSALS)
def test_refused_before_any_write(site, complaint, case):
    fields, prepare = case
    if prepare:
        prepare(site)
    result = site.run(network(**fields))
    assert result.failures.startswith("MultiNicNetwork train: ")
    assert complaint in result.failures
    assert (result.writes, result.batches) == ([], [])


def test_a_newcomer_yields_to_a_running_network(site):
    site.given(network())
    result = site.run(network(), network("a", subnet="192.168.128.0/17"))
    assert "spec.subnet overlaps network train" in result.failures
    assert result.writes == []


def test_two_networks_cannot_share_the_rails_own_addresses(site):
    result = site.run(network(subnet=None, hostBlock=4), network("zeta", subnet=None, hostBlock=4))
    assert result.failures.startswith(
        "MultiNicNetwork zeta: In multinic_manifests[1]: spec.subnet overlaps network train"
    )


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"subnet": "172.20.0.0/16"}, "spec.subnet from '192.168.0.0/16' to '172.20.0.0/16' would move 6 blocks"),
        ({"hostBlock": 5}, "spec.ipam.hostBlock from 6 to 5 would move 6 blocks"),
        ({"interfaceBlock": 3}, "spec.ipam.interfaceBlock from 2 to 3 would move 6 blocks"),
        ({"excludeCIDRs": ["192.168.1.0/24"]}, "would move 1 block of node-2"),
        ({"pinnedBlocks": [{"node": "node-1", "hostIndex": 9}]}, "would move 2 blocks of node-1"),
    ],
)
def test_renumbering_needs_its_override(site, edit, cause):
    site.given(network())
    before = site.blocks()
    site.add_node("node-4")

    braked = site.run(network(**edit), limit=["node-1", "node-2", "node-3"])

    assert cause in braked.failures
    assert "multinic_allow_renumber=train" in braked.failures
    assert (site.blocks(), site.get("multinicnetworks")["metadata"]["generation"]) == (before, 1)
    assert site.status()["conditions"][0].items() >= {"type": "Accepted", "status": "False"}.items()
    site.converge(network(**edit), allow_renumber=["train"])
    assert not before.items() <= site.blocks().items()
    assert "formerBlocks" not in site.get("cidrs")["spec"]
    assert all(probe.reached for probe in probe_all(site.attach()))


@pytest.mark.parametrize(
    "edit", [{"subnet": "172.20.0.0/16"}, {"nodeSelector": {"kubernetes.io/hostname": "node-2"}}], ids=str
)
def test_a_healthy_node_whose_pods_hold_earlier_blocks_is_not_to_be_decommissioned(site, edit):
    site.given(network())
    site.attach(nodes=["node-1"])

    warnings = site.run(network(**edit), allow_renumber=["train"], max_prune_percent=100).warnings

    (line,) = (line for line in warnings.splitlines() if "reserved" in line)
    assert ("node-1" in line, "Restart the pods" in line, "decommission" in warnings) == (True, True, False)


def test_a_refused_edit_does_not_keep_new_nodes_from_joining(site):
    site.given(network())
    site.api.call("PATCH", f"{OURS}/multinicnetworks/train", {"spec": {"subnet": "172.20.0.0/16"}})
    site.add_node("node-4")
    assert "multinic_allow_renumber" in site.run().failures
    assert site.blocks()[0, "node-4"] == "192.168.3.0/24"


def test_renumbering_gives_nobody_the_addresses_of_a_silent_node_or_a_running_pod(site):
    site.given(network(hostBlock=2))
    site.attach(nodes=["node-1"])
    site.add_node("node-4")

    site.run(network(interfaceBlock=3), allow_renumber=["train"], unreachable=["node-2"])

    site.assert_no_address_is_out_twice()
    assert_no_lease_can_go_out_again(site)
    former = [(old["hostName"], old["podCIDR"]) for old in site.get("cidrs")["spec"]["formerBlocks"]]
    assert former == [("node-1", "192.168.64.0/20"), ("node-2", "192.168.16.0/20"), ("node-2", "192.168.80.0/20")]


def test_a_split_gives_nobody_the_addresses_of_a_silent_node_or_a_running_pod(site):
    site.converge(network(hostBlock=2))
    site.attach(nodes=["node-1"])
    (site.fabric.nodes["node-1"].data_dir / "train-0/192.168.9.9").write_text("pod")
    for name in ("node-4", "node-5"):
        site.add_node(name)

    site.run(network(hostBlock=6), unreachable=["node-2"])
    site.run(network(hostBlock=6), unreachable=["node-2"])

    site.assert_no_address_is_out_twice()
    assert [site.blocks()[0, f"node-{number}"] for number in (1, 2, 3, 4)] == [
        f"192.168.{third}.0/24" for third in (0, 16, 32, 48)
    ]
    former = [(old["hostName"], old["podCIDR"]) for old in site.get("cidrs")["spec"]["formerBlocks"]]
    assert former == [("node-1", "192.168.9.0/24"), ("node-2", "192.168.16.0/20"), ("node-2", "192.168.80.0/20")]


@pytest.mark.parametrize(
    ("how", "annotation"), [("from the manifests", "train"), ("with its ledger", "other-0, default/train-1@net1")]
)
def test_a_network_that_pods_use_is_not_removed(site, how, annotation):
    site.given(network(), OTHER)
    before = site.blocks(), site.nads(), site.files("node-1")
    site.add_pod("job", "node-1", annotation)
    for plural in ["multinicnetworks", "cidrs"] if how == "with its ledger" else []:
        site.api.call("DELETE", f"{OURS}/{plural}/train")

    assert "1 pod (default/job) uses it" in site.run(OTHER).failures
    assert (site.blocks(), site.nads(), site.files("node-1")) == before
    assert bool(site.get("multinicnetworks")) == (how == "from the manifests")
    site.converge(OTHER, allow_removal_in_use=["train"])
    assert (site.get("cidrs"), len(site.nads())) == (None, 2)


def test_a_finished_pod_holds_nothing(site):
    site.given(network(), OTHER)
    site.add_pod("job", "node-1", "train-0")
    site.api.call("PATCH", "/api/v1/namespaces/default/pods/job/status", {"status": {"phase": "Succeeded"}})
    site.converge(OTHER)
    assert site.get("cidrs") is None


def test_a_rail_or_a_namespace_that_pods_use_is_not_removed(site):
    site.given(network())
    site.add_pod("job", "node-1", "train-1")
    one_rail = network(masterNets=["10.0.1.0/24"])
    assert "Rail 10.0.2.0/24 is no longer in spec.rails or spec.masterNets, but 1 pod" in site.run(one_rail).failures
    assert "keeps its NADs for 1 pod" in site.converge(network(namespaces=["kube-public"])).warnings
    assert site.nads() == ["default/train-0", "default/train-1", "kube-public/train-0", "kube-public/train-1"]
    site.delete_pod("job")
    site.converge(one_rail)
    assert (site.nads(), list(site.files("node-1")), len(site.get("cidrs")["spec"]["cidr"])) == (
        ["default/train-0"],
        ["train-0.conflist"],
        1,
    )


def test_pruning_an_unusual_share_is_braked_while_the_rest_goes_on(site):
    site.converge(network(), OTHER, network("third", subnet="172.21.0.0/16"))
    site.add_node("node-4")

    result = site.run(network())

    assert "would delete 2 of 3 MultiNicNetwork objects" in result.failures
    assert "would delete 4 of 6 NetworkAttachmentDefinition objects" in result.failures
    assert [request for request in result.writes if request.method == "DELETE"] == []
    assert len(site.files("node-4")) == 6
    site.converge(network(), max_prune_percent=100)
    assert len(site.nads()) == 2


def test_networks_deleted_with_kubectl_meet_the_prune_brake_too(site):
    site.given(network(), OTHER)
    site.api.call("DELETE", f"{OURS}/multinicnetworks")
    assert "4 of 4" in site.run().failures
    assert (len(site.nads()), len(site.files("node-1"))) == (4, 4)


@pytest.mark.parametrize("content", [None, "", "kind: ConfigMap\napiVersion: v1\n"])
def test_an_empty_manifests_path_never_reads_as_delete_everything(site, content):
    site.given(network())
    empty = site.home / "empty"
    empty.mkdir()
    if content is not None:
        (empty / "train.yml").write_text(content)

    assert "1 resource was not pruned" in site.run(str(empty)).failures
    with pytest.raises(RunError, match="No such file"):
        site.run(str(empty / "absent"))
    assert len(site.nads()) == 2
    site.converge(str(empty), allow_empty_manifests=True)
    assert site.nads() == []


def test_a_misspelt_manifest_is_not_taken_for_a_removed_one(site):
    site.given(network(), OTHER)
    assert "subnett" in site.run(network(subnett="x"), OTHER).failures
    assert (len(site.nads()), "subnett" in site.status()["message"], site.status("other")["message"]) == (4, True, "")


def test_a_deleted_ledger_is_rebuilt_from_the_nodes(site):
    before = in_unusual_order(site)
    site.api.call("DELETE", f"{OURS}/cidrs/train")
    site.add_node("a-newcomer")
    assert "rebuilt from what 3 nodes hold" in site.converge(network(**L3)).warnings
    assert before.items() <= site.blocks().items()
    site.assert_no_address_is_out_twice()


def test_a_rebuild_deals_nothing_until_every_node_has_been_heard(site):
    before, routes = in_unusual_order(site), site.routes("node-1")
    site.api.call("DELETE", f"{OURS}/cidrs/train")
    site.add_node("node-4")

    assert "not said what" in site.run(network(**L3), limit=["node-1", "node-4"]).failures

    assert (site.files("node-4"), site.routes("node-1"), len(site.nads())) == ({}, routes, 2)
    site.converge(network(**L3))
    assert before.items() <= site.blocks().items()


def test_a_damaged_ledger_is_left_alone(site):
    site.given(network())
    spec = site.get("cidrs")["spec"]
    spec["cidr"][0]["hosts"][1]["hostIndex"] = 0
    site.api.call("PATCH", f"{OURS}/cidrs/train", {"spec": spec})
    result = site.run(network())
    assert "CIDR train is damaged" in result.failures
    assert [request.path.partition("?")[0] for request in result.writes] == [f"{OURS}/multinicnetworks/train/status"]


def test_nodes_of_another_cluster_are_left_alone(site):
    site.given(network())
    record = site.fabric.nodes["node-1"].conf_dir / ".multinic-gitops/train.record"
    record.write_text(record.read_text().replace('"cluster":"', '"cluster":"other-'))
    result = site.run(network())
    assert ("Node node-1: It holds networks of another cluster" in result.failures, result.batches) == (True, [])
    assert site.converge(network(), allow_foreign_nodes=["node-1"]).batches == [["node-1"]]
