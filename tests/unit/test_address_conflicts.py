"""A network's addresses and names against those of nodes, other networks and other people's NADs, in memory.

test_brakes.py and test_overlaps.py in tests/integration take such conflicts through the API server and the kernels.
"""

import json

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import kinds
from tests.support.builders import network
from tests.support.paper_lab import PaperLab


@pytest.fixture
def site():
    return PaperLab.two_rails()


def whereabouts(**fields):
    return {"type": "whereabouts", **fields}


def add_nad(site, ipam, name="theirs"):
    config = {"cniVersion": "0.3.1", "plugins": [{"type": "macvlan", "ipam": ipam}]}
    site.paper.put(kinds.NAD, kinds.NAD.new(name, "default", spec={"config": json.dumps(config)}))


def pod_range(site):
    site.patch(kinds.NODE, "node-1", spec={"podCIDRs": ["192.168.9.0/24"]})


def pod_in_the_subnet(site):
    status = {"phase": "Pending", "podIPs": [{"ip": "192.168.7.7"}]}
    site.paper.put(
        kinds.POD, kinds.POD.new("web", "default", spec={"nodeName": "node-1", "containers": []}, status=status)
    )


def foreign_nad(site):
    site.paper.put(kinds.NAD, kinds.NAD.new("train-0", "default"))


REFUSALS = {
    "overlaps an address of Node node-1": ({"subnet": "10.99.0.0/16"}, None),
    "overlaps the pod range of Node node-1": ({}, pod_range),
    "overlaps the pod range, in which Pod default/web runs": ({}, pod_in_the_subnet),
    "overlaps multinic_reserved_ranges": ({"subnet": "172.31.0.0/16"}, None),
    "192.168.0.0/24 has room for 6": ({"subnet": "192.168.0.0/24"}, None),
    "There are 2 rails, and spec.ipam.interfaceBlock 0 has room for 1": ({"interfaceBlock": 0}, None),
    "collides with NADs that are not ours: default/train-0": ({}, foreign_nad),
}


@pytest.mark.parametrize(("complaint", "case"), REFUSALS.items(), ids=REFUSALS)
def test_refused_before_any_write(site, complaint, case):
    fields, prepare = case
    if prepare:
        prepare(site)
    result = site.run(network(**fields), reserved_ranges=["172.31.5.0/24"])
    assert result.failures.startswith("MultiNicNetwork train: ")
    assert complaint in result.failures
    assert result.changes == {}


def test_an_excluded_overlap_is_allowed(site):
    site.converge(network(subnet="10.0.0.0/16", excludeCIDRs=["10.0.0.0/22"]))
    assert site.blocks()[0, "node-1"] == "10.0.4.0/24"


def test_a_newcomer_yields_to_a_running_network(site):
    site.given(network())
    result = site.run(network(), network("train-1", subnet="172.20.0.0/16"))
    assert "train-1 also names a rail of train" in result.failures
    assert result.changes == {}


def test_networks_overlap_only_in_a_pool_that_they_share(site):
    first = network("first", ipam=whereabouts(ipRanges=[{"range": "172.28.0.0/24"}, {"range": "fd00:9::/64"}]))
    site.converge(first, network("sharer", ipam=whereabouts(range="172.28.0.0/24")))
    failures = site.run(
        first,
        network("sharer", ipam=whereabouts(range="172.28.0.0/24")),
        network("blocks", ipv6Subnet="fd00:9::/48"),
        network("named", ipam=whereabouts(range="172.28.0.0/24", network_name="own")),
    ).failures
    assert "MultiNicNetwork blocks: " in failures
    assert "overlaps network first in fd00:9::/64" in failures
    assert "spec.ipam overlaps network first in 172.28.0.0/24, from a separate pool" in failures
    assert (site.get(kinds.LEDGER, "blocks"), site.get(kinds.LEDGER, "named")) == (None, None)


def test_a_new_network_keeps_clear_of_other_peoples_nads(site):
    add_nad(site, whereabouts(range="192.168.200.16-192.168.200.31/24"))
    add_nad(site, {"type": "dhcp"}, "leased")
    site.add_pod("visitor", "node-1", "leased", addresses=["172.20.0.9"])
    result = site.run(
        network(),
        network("second", subnet="172.20.0.0/16"),
        network("third", ipam=whereabouts(range="192.168.200.0/24", network_name="own")),
    )
    assert "spec.subnet overlaps NetworkAttachmentDefinition default/theirs (192.168.200.16-" in result.failures
    assert "overlaps the address of pod default/visitor" in result.failures
    assert "spec.ipam overlaps NetworkAttachmentDefinition default/theirs" in result.failures
    assert result.writes == []
    site.converge(
        network(excludeCIDRs=["192.168.200.0/24"]), network("third", ipam=whereabouts(range="192.168.200.0/24"))
    )


def test_another_ipams_range_keeps_clear_of_the_nodes(site):
    assert "(10.0.1.1)" in site.run(network(ipam=whereabouts(range="10.0.1.0/24"))).failures
    upper = network(ipam=whereabouts(range="10.0.1.0/24", range_start="10.0.1.100"))
    site.converge(upper, reserved_ranges=["10.0.1.0/24"])
    site.kernels["node-2"].plug("vip0", "10.0.1.200/32", kind="bridge")
    assert "spec.ipam overlaps vip0 of Node node-2 (10.0.1.200)" in site.run(upper).failures


def test_the_daemon_is_kept_off_the_nodes_addresses_on_a_shared_network(site):
    site.converge(network(dataPlane="daemon", subnet=None, hostBlock=2, interfaceBlock=1))
    pools = site.paper.read(kinds.POOL).values()
    assert len(pools) == 6
    for pool in pools:
        first = pool["spec"]["podCIDR"].endswith(".0/26")
        prefix = pool["spec"]["podCIDR"].rpartition(".")[0]
        assert pool["spec"]["excludes"] == ([f"{prefix}.1/32", f"{prefix}.2/31"] if first else [])


def test_without_a_subnet_reserved_ranges_are_not_dealt(site):
    site.converge(network(subnet=None, hostBlock=3), reserved_ranges=["10.0.1.32/27"])
    assert site.blocks()[0, "node-2"] == "10.0.1.64/27"


@pytest.mark.parametrize("address", ["172.30.0.{}/30", "10.0.9.{}/16"])
def test_without_a_subnet_one_odd_nic_stops_nobody(site, address):
    bare = network(subnet=None, hostBlock=3)
    site.converge(bare)
    for number in (1, 2):
        site.kernels[f"node-{number}"].plug("usb0", address.format(number))
    site.add_node("node-4")
    assert "Node node-2: MultiNicNetwork train: Its network" in site.converge(bare).warnings
    assert len(site.files("node-4")) == 2


def test_a_route_over_a_nodes_pod_range_is_named(site):
    site.patch(kinds.NODE, "node-1", spec={"podCIDRs": ["10.244.1.0/24"]})
    warnings = site.given(network(routes=[{"dst": "10.128.0.0/9"}])).warnings
    assert "send a pod's traffic for the pod range of Node node-1 to a rail" in warnings
