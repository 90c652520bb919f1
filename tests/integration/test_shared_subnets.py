"""Subnets in which somebody else has addresses already."""

from pathlib import Path

import pytest

from ansible_collections.multinic.gitops.plugins.module_utils import arp, link_diff
from tests.support import shapes
from tests.support.builders import network
from tests.support.nics import links, rails

SUBNET = {"subnet": "10.0.9.0/24"}


def storage(**fields):
    return network(subnet=None, hostBlock=4, rails=rails(SUBNET), **fields)


def first_offered(site, node="node-1"):
    return site.files(node)["train-0.conflist"]["plugins"][0]["ipam"]["ranges"][0][0]["rangeStart"]


def test_no_pod_is_offered_a_servers_address(site):
    site.fabric.route("rail0", "10.0.1.20/24", "10.0.1.21/24")

    failures = site.run(network(subnet=None, hostBlock=4)).failures

    assert all(text in failures for text in ("Node node-2", "10.0.1.20 (", "10.0.1.21 ("))
    assert (site.files("node-2"), site.status()["unreadyNodes"]) == ({}, ["node-2"])
    site.converge(network(subnet=None, hostBlock=4, excludeCIDRs=["10.0.1.16/29"]))
    assert first_offered(site, "node-2") == "10.0.1.24"
    # Nor when the exclusion is taken out again.
    assert "10.0.1.20 (" in site.run(network(subnet=None, hostBlock=4)).failures
    assert first_offered(site, "node-2") == "10.0.1.24"


def test_a_bare_nic_asks_once_it_has_carrier_and_for_its_own_address_too(bare_site, monkeypatch):
    monkeypatch.setattr(link_diff, "CARRIER_SECONDS", 0.5)
    site = bare_site.build(shapes.bare)
    site.fabric.route("rail0", "10.0.9.1/24", "10.0.9.15/24")
    site.fabric.set_carrier(site.fabric.nodes["node-1"], "eth1", False)
    assert "so it cannot ask" in site.run(storage()).failures
    site.fabric.set_carrier(site.fabric.nodes["node-1"], "eth1", True)
    site.wait_until(lambda: "state UP" in site.fabric.nodes["node-1"].netns.ip("link show eth1"))

    assert "has 10.0.9.15 already" in site.run(storage()).failures
    assert "10.0.9.1 (" in site.run(storage(excludeCIDRs=["10.0.9.15/32"])).failures

    assert site.files("node-1") == {}
    site.given(storage(excludeCIDRs=["10.0.9.1/32", "10.0.9.15/32"]))
    assert first_offered(site) == "10.0.9.2"
    assert "10.0.9.15/24" not in links(site.fabric.nodes["node-1"])["eth1"][2]


def test_an_ipv6_address_that_a_stranger_has_is_not_taken(bare_site):
    site = bare_site.build(shapes.bare)
    node, own = site.fabric.nodes["node-1"], rails({"subnet": "fd00:1::/64"})
    site.fabric.switches.ip("address add fd00:1::2/64 dev rail0 nodad")
    with node.netns.entered():
        Path("/proc/sys/net/ipv6/conf/eth1/accept_dad").write_text("1")

    assert "has fd00:1::2 already" in site.run(network(rails=own)).failures
    assert links(node)["eth1"] == (False, 1500, [])
    site.given(network(rails=own, excludeCIDRs=["fd00:1::2/128"]))
    assert links(node)["eth1"][2] == ["fd00:1::5/64"]

    # One that comes later shows once the NIC has its address anew, as after a reboot.
    site.fabric.switches.ip("address add fd00:1::5/64 dev rail0 nodad")
    node.netns.ip("address delete fd00:1::5/64 dev eth1", "address add fd00:1::5/64 dev eth1")
    site.wait_until(lambda: "dadfailed" in node.netns.ip("address show eth1"))
    assert "has fd00:1::5. Add it" in site.run(network(rails=own, excludeCIDRs=["fd00:1::2/128"])).warnings
    assert site.status()["unreadyNodes"] == ["node-1"]
    site.given(network(rails=own, excludeCIDRs=["fd00:1::2/128", "fd00:1::5/128"]))
    assert links(node)["eth1"][2] == ["fd00:1::6/64"]


def test_proxy_arp_is_not_taken_for_servers(site, monkeypatch):
    """A stand-in for a router that answers for every address."""
    monkeypatch.setattr(
        arp, "holders", lambda asked, _links: {(asked[0][0], "12:34:56:78:9a:bc"): {text for _name, text in asked}}
    )
    site.given(network(subnet=None, hostBlock=4))
    assert first_offered(site) == "10.0.1.4"


@pytest.mark.parametrize("holder", ["Node control", "pod range"])
def test_the_nics_get_no_subnet_that_would_cut_them_off_from_the_cluster(bare_site, holder):
    site = bare_site.build(shapes.bare)
    wanted = {"rails": rails(SUBNET), "nodeSelector": {"gpu": "yes"}}
    for name in site.fabric.nodes:
        site.api.call("PATCH", f"/api/v1/nodes/{name}", {"metadata": {"labels": {"gpu": "yes"}}})
    if holder == "Node control":
        site.api.register_node("control", "10.0.9.77")
    else:
        site.add_pod("dns", "node-1", "")
        status = {"podIP": "10.0.9.77", "podIPs": [{"ip": "10.0.9.77"}]}
        site.api.call("PATCH", "/api/v1/namespaces/default/pods/dns/status", {"status": status})

    failures = site.run(network(**wanted)).failures

    assert (holder in failures, "would no longer reach" in failures) == (True, True)
    assert links(site.fabric.nodes["node-1"])["eth1"] == (False, 1500, [])
    site.given(network(**wanted, excludeCIDRs=["10.0.9.77/32"]))
