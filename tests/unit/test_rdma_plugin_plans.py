"""What the RDMA shared device plugin is to serve. tests/integration/test_rdma_plugin.py has the real API server."""

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import kinds
from tests.support.builders import nic, unmanaged
from tests.support.paper_lab import PaperLab
from tests.support.rdma import HOME, RAILS, rdma_network, served_by

BOTH = ("rdma/rail0", "rdma/rail1")


@pytest.fixture
def site():
    return PaperLab.two_rails()


def served(site):
    return served_by(
        site.paper.read(kinds.NODE).values(),
        site.paper.read(kinds.RDMA_DAEMON_SET).values(),
        lambda name: site.get(kinds.RDMA_CONFIG, name, HOME),
    )


def offer(site, node, *resources, amount="63"):
    site.patch(kinds.NODE, node, status={"allocatable": dict.fromkeys(resources, amount)})


def started(site, *manifests):
    result = site.given(*manifests)
    for node, names in served(site).items():
        offer(site, node, *names)
    return result


def test_the_config_names_the_ports_under_a_vlan_on_a_bond():
    site, status = PaperLab(), {"addresses": [{"type": "InternalIP", "address": "10.99.0.1"}]}
    site.paper.put(kinds.NODE, kinds.NODE.new("node-1", status=status))
    nics = [
        nic("bond0.30", "10.0.1.1", kind="vlan", parent="bond0"),
        {"interfaceName": "bond0", "kind": "bond", "members": ["ens1f0", "ens1f1"]},
        *({"interfaceName": name, "master": "bond0"} for name in ("ens1f0", "ens1f1")),
    ]
    site.given(rdma_network(rails=RAILS[:1]), unmanaged("node-1", nics))
    assert served(site) == {"node-1": {"rdma/rail0": ["ens1f0", "ens1f1"]}}


def test_a_node_that_does_not_offer_a_resource_is_not_ready(site):
    started(site, rdma_network())
    offer(site, "node-2", "rdma/rail1", amount="0")
    assert "Rail rail1: The Node does not offer rdma/rail1" in site.given(rdma_network()).warnings
    assert site.status()["unreadyNodes"] == ["node-2"]
    offer(site, "node-2", "rdma/rail1")
    site.given(rdma_network())
    assert site.status()["readyNodes"] == "3/3"


def test_networks_share_one_plugin(site):
    storage = {"name": "storage", "subnet": "172.20.0.0/16"}
    rail = {"name": "rail1", "supernet": "10.0.2.0/24"}
    second = rdma_network(**storage, rails=[rail | {"resourceName": "rdma/storage"}], nodeSelector={"role": "io"})
    site.patch(kinds.NODE, "node-1", metadata={"labels": {"role": "io"}})
    started(site, rdma_network(), second)
    before = served(site)
    assert (before["node-1"]["rdma/storage"], tuple(before["node-2"])) == (["eth2"], BOTH)

    clashing = rdma_network(**storage, rails=[rail | {"resourceName": "example.com/rail1"}])
    assert "cannot offer both example.com/rail1 and rdma/rail1" in site.run(rdma_network(), clashing).failures
    second["spec"]["rdmaDevicePlugin"]["image"] = "mirror.invalid/plugin:1"
    assert "image differs between storage, train" in site.run(rdma_network({"image": "other:1"}), second).failures
    assert served(site) == before


def test_a_plugin_that_someone_else_runs_is_left_alone(site):
    offer(site, "node-1", *BOTH)
    assert "Another device plugin offers the rails' resources on node-1" in started(site, rdma_network()).warnings
    assert sorted(served(site)) == ["node-2", "node-3"]
    offer(site, "node-1", *BOTH, amount="0")
    site.given(rdma_network())
    assert sorted(served(site)) == ["node-1", "node-2", "node-3"]
