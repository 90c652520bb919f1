"""Edits and removals that a running network is spared, in memory.

tests/integration/test_brakes.py takes the brakes through the API server and the nodes.
"""

import json

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import kinds
from tests.support.builders import network, plugin
from tests.support.paper_lab import PaperLab

TRAIN = network()
OTHER = network("other", subnet="172.20.0.0/16")


@pytest.fixture
def site():
    return PaperLab.two_rails()


@pytest.mark.parametrize(
    "annotation", ["train", "other-0, default/train-1@net1", '[{"name": "train-0", "namespace": "default"}]']
)
@pytest.mark.parametrize("how", ["from the manifests", "with kubectl", "with its ledger"])
def test_a_network_that_pods_use_is_not_removed(site, how, annotation):
    site.given(TRAIN, OTHER)
    before = site.blocks(), site.nads(), site.files("node-1")
    site.add_pod("job", "node-1", annotation)
    for kind in {"with kubectl": [kinds.NETWORK], "with its ledger": [kinds.NETWORK, kinds.LEDGER]}.get(how, []):
        site.delete(kind, "train")

    assert "1 pod (default/job) uses it" in site.run(OTHER).failures
    assert (site.blocks(), site.nads(), site.files("node-1")) == before
    assert bool(site.get(kinds.NETWORK)) == (how == "from the manifests")
    site.converge(OTHER, allow_removal_in_use=["train"])
    assert (site.get(kinds.LEDGER), len(site.nads())) == (None, 2)


STATUS = "k8s.v1.cni.cncf.io/network-status"
PRIMARY = json.dumps([{"name": "kube-system/train-0", "ips": ["192.168.0.1"], "default": True}])
WAYS = {
    "as its default network, in JSON": {"v1.multus-cni.io/default-network": '[{"name": "train-0"}]'},
    "as the cluster's default network": {STATUS: PRIMARY},
    "in JSON with capitals": {"k8s.v1.cni.cncf.io/networks": '[{"Name": "train-0"}]'},
}


@pytest.mark.parametrize("marks", WAYS.values(), ids=WAYS)
def test_every_way_to_use_a_network_counts(site, marks):
    site.given(TRAIN)
    metadata, status = {"name": "job", "namespace": "default", "annotations": marks}, {"phase": "Pending"}
    if STATUS in marks:
        status["podIPs"] = [{"ip": "192.168.0.1"}]
        site.set_facts("node-1", leases={"train": ["192.168.0.1"]})
    site.paper.put(
        kinds.POD, {"metadata": metadata, "spec": {"nodeName": "node-1", "containers": []}, "status": status}
    )
    assert "192.168.0.1" not in site.given(TRAIN).warnings
    assert "1 pod (default/job) uses it" in site.run(OTHER).failures


def test_a_range_does_not_change_pools_under_running_pods(site):
    ipam = {"type": "whereabouts", "range": "172.28.0.0/24"}
    site.given(network(ipam=ipam))
    site.add_pod("job", "node-1", "train-0")
    assert "does not know the addresses of 1 pod" in site.run(network(ipam=ipam | {"network_name": "new"})).failures
    site.converge(network(ipam=ipam | {"range": "172.28.0.0/16"}))


def test_an_mtu_that_the_nics_cannot_carry_reaches_no_node(site):
    site.given(TRAIN)
    result = site.run(network(plugin=plugin("macvlan", mtu=9000)))
    assert ("eth1 of Node node-1 has 1500" in result.failures, result.batches) == (True, [])


def test_with_upstreams_daemon_a_split_is_braked(site):
    site.given(network(dataPlane="daemon"))
    assert "multinic_allow_renumber" in site.run(network(dataPlane="daemon", hostBlock=7)).failures


def test_a_route_that_the_daemon_drops_stops_only_a_new_network(site):
    routed = network(dataPlane="daemon", routes=[{"dst": "10.50.0.0/16"}])
    assert "upstream's CNI binary drops" in site.run(routed).failures
    site.given(network(dataPlane="daemon"))
    assert "upstream's CNI binary drops" in site.given(routed).warnings
