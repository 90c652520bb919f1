"""Which namespaces get NADs and are denied, and what the nodes are told.

test_main_job.py, test_tenants.py and test_network_kinds.py in tests/integration write the same kinds for real.
"""

import json

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.plan.admission import (
    MUTATING_KINDS,
    VALIDATING_KINDS,
)
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import kinds
from tests.support.builders import network
from tests.support.paper_lab import PaperLab

FOR_A = network(namespaces=["team-a"])
WHEREABOUTS = {"type": "whereabouts", "range": "172.31.0.0/18"}


@pytest.fixture
def site():
    site = PaperLab.two_rails()
    for name in ("kube-node-lease", "kube-public"):
        add_namespace(site, name)
    return site


def add_namespace(site, name, **labels):
    site.paper.put(kinds.NAMESPACE, kinds.NAMESPACE.new(name))
    site.patch(kinds.NAMESPACE, name, metadata={"labels": labels})


def denial(site):
    return site.get(VALIDATING_KINDS[0], kinds.TENANTS_POLICY)


def test_nads_go_to_every_namespace_or_to_the_listed_ones(site):
    site.given(network(namespaces=None))
    add_namespace(site, "team")
    site.converge(network(namespaces=None))
    namespaces = {nad.partition("/")[0] for nad in site.nads()}
    assert namespaces == {"default", "kube-node-lease", "kube-public", "kube-system", "team"}

    result = site.converge(network(namespaces=["team", "later"]))
    ordered = [node for node in site.kernels if node in result.changes]
    assert (site.nads(), ordered) == (["team/train-0", "team/train-1"], [])
    assert "lists later, which is not there yet" in result.warnings


def test_a_namespace_gets_no_empty_nad_until_ovn_has_made_its_primary_network(site):
    def tenants():
        return [name for name in site.nads() if name.startswith("tenant/")]

    add_namespace(site, "tenant")
    site.given(network(namespaces=None))
    site.patch(kinds.NAMESPACE, "tenant", metadata={"labels": {"k8s.ovn.org/primary-user-defined-network": ""}})
    site.converge(network(namespaces=None))
    assert (tenants(), "default/train-0" in site.nads()) == ([], True)

    listing = network(namespaces=["default", "tenant"])
    assert "keep OVN-Kubernetes from making the primary network" in site.given(listing).warnings
    assert tenants() == ["tenant/train-0", "tenant/train-1"]

    config = json.dumps({"type": "ovn-k8s-cni-overlay", "role": "primary", "topology": "layer2"})
    site.paper.put(kinds.NAD, kinds.NAD.new("primary", "tenant", spec={"config": config}))
    assert site.given(network(namespaces=None)).warnings == ""
    assert tenants() == ["tenant/primary", "tenant/train-0", "tenant/train-1"]


def test_the_daemons_networks_are_not_denied(site):
    add_namespace(site, "team-a")
    add_namespace(site, "team-b", fabric="train")
    site.given(
        network(dataPlane="daemon", namespaces=["team-a"], namespaceSelector={"matchLabels": {"fabric": "train"}})
    )
    assert (site.nads(), denial(site)) == (["team-a/train", "team-b/train"], None)


def test_a_paused_or_refused_network_stays_denied(site):
    add_namespace(site, "team-a")
    site.given(FOR_A)
    before = denial(site)
    assert "team-a" in json.dumps(before["spec"])
    assert site.run(network(subnet="nonsense", namespaces=None)).failures
    site.patch(kinds.NETWORK, "train", metadata={"annotations": {"multinic.fms.io/paused": "true"}})
    site.run(network(namespaces=None))
    assert denial(site) == before


def test_a_nad_with_our_labels_makes_no_network(site):
    # This cluster has mutating policies.
    site.paper.missing = ()
    for name in ("team-a", "team-z"):
        add_namespace(site, name)
    site.paper.put(kinds.NAD, kinds.NAD.new("ghost-0", "team-z"))
    marks = {"multinic.fms.io/network": "ghost", "multinic.fms.io/role": "multinic"}
    site.patch(kinds.NAD, "ghost-0", namespace="team-z", metadata={"labels": marks})
    metadata = {"name": "haunted", "namespace": "team-z", "annotations": {kinds.NETWORKS_ANNOTATION: "ghost-0"}}
    site.paper.put(kinds.POD, {"metadata": metadata, "spec": {"nodeName": "node-1", "containers": []}})

    result = site.given(FOR_A, limit=["node-1"])

    assert "There is no such network, but NADs have its labels. They stay for 1 pod" in result.warnings
    assert "ghost" not in json.dumps(site.get(MUTATING_KINDS[0], "multinic-gitops-networks")["spec"])


def test_multi_config_gives_each_nic_its_own_ipam(site):
    ranges = {"eth1": {"range": "172.31.0.0/18"}, "ens5f0": {"range": "172.31.0.0/18", "network_name": "eth1"}}
    site.converge(network(ipam={"type": "multi-config", "ipam_type": "whereabouts", "args": ranges}))
    orders = [machine.records.get("train", {}) for machine in site.paper.machines.values()]
    ipams = [[config["plugins"][0]["ipam"] for config in order.get("files", {}).values()] for order in orders]
    assert ipams == [[WHEREABOUTS | {"network_name": "eth1"}]] * 2 + [[]]


def test_inline_needs_no_node_when_the_rails_spell_out_their_nics():
    site = PaperLab()
    site.converge(network(dataPlane="inline", ipam=WHEREABOUTS, rails=[{"name": "a", "interfaceName": "eth1"}]))
    assert site.status().items() >= {"podAnnotation": "train-0@net1-0", "configStatus": "Success"}.items()
