"""Which Nodes have the labels that pods require. tests/integration/test_new_nodes.py has the writes and the taints."""

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import kinds
from tests.support.builders import L3, network
from tests.support.paper_lab import PaperLab

LABELS = ["ready.multinic.fms.io/train-0", "ready.multinic.fms.io/train-1"]
PAUSED = {"annotations": {"multinic.fms.io/paused": "true"}}


@pytest.fixture
def site():
    return PaperLab.two_rails()


def labels(site, name):
    return sorted(key for key in site.labels(name) if key.startswith("ready."))


def written_nodes(result):
    return sorted(ref.name for ref in result.writes if ref.kind == kinds.NODE)


def test_a_node_has_the_labels_of_the_rails_that_it_has(site):
    site.add_node("node-4", rails=(2,))
    site.converge(network())
    assert (labels(site, "node-1"), labels(site, "node-4")) == (LABELS, LABELS[1:])


def test_nodes_that_a_run_leaves_out_keep_their_labels_and_one_that_registers_anew_gets_none(site):
    site.given(network(**L3))
    anew = kinds.NODE.new("node-3", status=site.get(kinds.NODE, "node-3")["status"])
    site.delete(kinds.NODE, "node-3")
    site.paper.put(kinds.NODE, anew)
    assert written_nodes(site.run(network(**L3), limit=["node-1"])) == []
    assert site.status()["unreadyNodes"] == ["node-3"]
    site.add_node("node-4")
    assert written_nodes(site.run(network(**L3), limit=["node-4"])) == ["node-4"]
    assert [labels(site, f"node-{number}") for number in (1, 2, 3, 4)] == [LABELS, LABELS, [], LABELS]


def test_labels_outlast_even_the_network_while_a_pod_uses_it(site):
    site.given(network())
    site.add_pod("worker", "node-1", "train-0")
    site.converge(network("other", subnet="172.20.0.0/16"), allow_removal_in_use=["train"])
    assert [set(LABELS) & set(labels(site, name)) for name in ("node-1", "node-2")] == [set(LABELS), set()]
    site.delete(kinds.POD, "worker", "default")
    site.converge(network("other", subnet="172.20.0.0/16"))
    assert not set(LABELS) & set(labels(site, "node-1"))


def test_a_paused_node_or_network_keeps_its_marks(site):
    site.given(network())
    site.patch(kinds.NODE, "node-1", metadata=PAUSED | {"labels": {LABELS[0]: None}})
    assert written_nodes(site.run(network())) == []
    site.patch(kinds.NETWORK, "train", metadata=PAUSED)
    site.add_node("node-4")
    site.patch(kinds.NODE, "node-4", spec={"taints": [{"key": "multinic.fms.io/not-ready", "effect": "NoSchedule"}]})
    assert written_nodes(site.run(network())) == []
