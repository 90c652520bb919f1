"""Untidy hosts: management networks, floating addresses, and links that lead nowhere. The kernels are real.

tests/unit/test_untidy_hosts.py has the hosts that only the planner tells apart.
"""

import json

import pytest

from tests.support.builders import L3, network, nic, unmanaged
from tests.support.nodes import carrier, ip
from tests.support.site import OURS

BOTH = "train-0@net1-0,train-1@net1-1"
RAILS = ["10.0.1.0/24", "10.0.2.0/24"]
SUPERNETS = [{"name": f"r{place}", "supernet": rail} for place, rail in enumerate(RAILS)]
FIRST_NIC = {"node-1": "eth1", "node-2": "ens5f0", "node-3": "enp9s0"}


def rails(site):
    return [entry["netAddress"] for entry in site.get("cidrs")["spec"]["cidr"]]


def ports(site, rail=0):
    hosts = site.get("cidrs")["spec"]["cidr"][rail]["hosts"]
    return {host["hostName"]: (host["interfaceName"], host["hostIP"]) for host in hosts if "retiredAt" not in host}


def everywhere(*commands):
    def change(site):
        for number, (node, first) in enumerate(FIRST_NIC.items(), start=1):
            ip(site, node, *(command.format(n=number, nic=first) for command in commands))

    return change


def on_one(*commands):
    return lambda site: ip(site, "node-1", *commands)


def extra(name, address, nodes=FIRST_NIC, then=()):
    def change(site):
        for number, node in enumerate(nodes, start=1):
            site.fabric.plug(site.fabric.nodes[node], name, name, address.format(n=number))
            if then:
                ip(site, node, *then)

    return change


def first(address):
    return on_one("address flush dev eth1", f"address add {address}", "address add 10.0.1.1/24 dev eth1")


UNTIDY = {
    "equal default routes": everywhere("route prepend default via 10.0.1.254"),
    "a public uplink": extra("wan", "198.51.100.{n}/24", then=["route prepend default via 198.51.100.254"]),
    "an alias first": first("10.0.1.200/24 dev eth1 label eth1:vip"),
    "an unmarked address first": first("10.0.1.200/24 dev eth1"),
    "keepalived's device on a rail": on_one(
        "link add vip0 link eth1 up type macvlan", "address add 10.0.1.200/24 dev vip0"
    ),
    "a spare port that others have up": lambda site: (
        extra("ens9", "10.0.0.7/24")(site),
        [
            (carrier(site, node, "ens9", False), ip(site, node, "address flush dev ens9"))
            for node in ("node-1", "node-2")
        ],
    ),
}


@pytest.mark.parametrize("change", UNTIDY.values(), ids=UNTIDY)
def test_only_the_fabrics_are_rails_and_nodes_have_their_own_addresses(site, change):
    change(site)
    site.converge(network(vlanMode="l3", interfaceBlock=1))
    assert rails(site) == RAILS
    assert ports(site) == {node: (name, f"10.0.1.{node[-1]}") for node, name in FIRST_NIC.items()}
    assert (site.status()["readyNodes"], site.status()["podAnnotation"]) == ("3/3", BOTH)


@pytest.mark.parametrize("change", ["an unmarked address first", "keepalived's device on a rail"])
def test_a_floating_address_that_comes_changes_nothing_of_a_listed_rail(site, change):
    manifest = network(vlanMode="l3", rails=SUPERNETS)
    site.given(manifest)
    before = site.get("cidrs")["spec"]
    UNTIDY[change](site)
    site.given(manifest)
    assert (site.get("cidrs")["spec"], site.status()["readyNodes"]) == (before, "3/3")


@pytest.mark.parametrize("floating", ["fd10::99/64 preferred_lft 0", "fd10::99/64"])
def test_an_ipv6_rail_keeps_its_nodes_own_addresses(bare_site, floating):
    for number in (1, 2):
        bare_site.fabric.plug(bare_site.add_node(f"node-{number}", rails=()), "eth1", "rail", f"fd10::{number}/64")
    address, *marks = floating.split()
    ip(bare_site, "node-1", f"address add {address} dev eth1 {' '.join(marks)}")
    bare_site.converge(network(subnet="fd20::/48", vlanMode="l3"))
    assert (rails(bare_site), ports(bare_site)["node-1"]) == (["fd10::/64"], ("eth1", "fd10::1"))
    assert [route.split()[2] for route in bare_site.routes("node-2")] == ["fd10::1"]


def test_peers_do_not_route_to_a_floating_address_that_is_all_a_nic_has_left(site):
    manifest = network(rails=SUPERNETS, **L3)
    site.given(manifest)
    ip(site, "node-1", "address flush dev eth1", "address add 10.0.1.200/32 dev eth1")
    assert "eth1 has lost 10.0.1.1" in site.run(manifest).warnings
    assert ports(site)["node-1"] == ("eth1", "10.0.1.1")


def test_a_kubelet_that_took_a_rails_address_does_not_cost_the_fleet_that_rail(site):
    status = {"addresses": [{"type": "InternalIP", "address": "10.0.1.1"}]}
    site.api.call("PATCH", "/api/v1/nodes/node-1/status", {"status": status})
    site.converge(network())
    assert (rails(site), len(site.blocks())) == (RAILS, 6)


def two_nodes_with_one_kubelet_on_a_rail(site):
    for name in "ab":
        site.add_node(name)
    status = {"addresses": [{"type": "InternalIP", "address": "10.0.1.1"}]}
    site.api.call("PATCH", "/api/v1/nodes/a/status", {"status": status})


def test_between_two_nodes_the_default_routes_tell_the_management_network(bare_site):
    two_nodes_with_one_kubelet_on_a_rail(bare_site)
    assert (bare_site.converge(network()).warnings, rails(bare_site)) == ("", RAILS)


def test_where_nothing_tells_it_the_run_says_what_to_write(bare_site):
    two_nodes_with_one_kubelet_on_a_rail(bare_site)
    ip(bare_site, "a", "route replace default via 10.0.1.254")
    warnings = bare_site.given(network()).warnings
    assert "Half of the nodes on 10.0.1.0/24, 10.99." in warnings and "spec.masterNets: 10.0.2.0/24, any" in warnings
    assert (bare_site.given(network(masterNets=RAILS)).warnings, len(bare_site.blocks())) == ("", 4)


def test_a_spare_port_of_the_only_node_of_a_first_run_goes_once_no_pod_uses_it(site):
    extra("ens9", "10.0.0.7/24", nodes=["node-3"])(site)
    assert "discovered on one node alone" in site.given(network(), limit=["node-3"]).warnings
    kept = {key: block for key, block in site.blocks().items() if key[0]}
    site.add_pod("early", "node-3", "train-0")
    site.given(network())
    assert (len(site.files("node-3")), site.status()["podAnnotation"]) == (3, "train-1@net1-1,train-2@net1-2")

    site.delete_pod("early")
    assert site.converge(network()).warnings == ""
    assert (rails(site), site.nads(), len(site.files("node-3"))) == (RAILS, ["default/train-1", "default/train-2"], 2)
    assert kept.items() <= site.blocks().items()
    assert "provisional" not in json.dumps(site.get("cidrs")["spec"])


def test_a_rail_of_the_first_node_stays_while_the_second_nodes_link_is_dead(bare_site):
    for name in "ab":
        bare_site.add_node(name)
    bare_site.given(network(), limit=["a"])
    carrier(bare_site, "b", "eth1", False)
    ip(bare_site, "b", "address flush dev eth1")
    bare_site.given(network())
    assert (rails(bare_site), bare_site.status()["unreadyNodes"]) == (RAILS, ["b"])


def test_a_nic_in_a_vrf_serves_its_rail(bare_site):
    """Hand-written facts. test_ipvlan.py has a real VRF."""
    facts = [nic("eth1", "10.0.1.4", master="red"), {"interfaceName": "red", "kind": "vrf"}]
    bare_site.api.register_node("a", "10.99.0.1")
    bare_site.given(network(rails=[{"name": "r0", "interfaceName": "eth1"}]), unmanaged("a", facts))
    assert list(bare_site.blocks()) == [(0, "a")]


def test_a_rail_of_a_minority_keeps_its_blocks_and_its_nad_outside_the_bare_name(site):
    for name in ("node-4", "node-5"):
        site.add_node(name, rails=(0, 1, 2))
    result = site.converge(network())

    assert (
        "Few nodes share rail 10.0.0.0/24 (node-4, node-5), so the network's bare name leaves it out" in result.warnings
    )
    assert (len(site.blocks()), "default/train-0" in site.nads()) == (12, True)
    assert (site.status()["podAnnotation"], site.status()["readyNodes"]) == ("train-1@net1-1,train-2@net1-2", "5/5")
    site.fabric.set_carrier(site.fabric.nodes["node-4"], "eth0", False)
    site.given(network())
    assert (site.status()["readyNodes"], site.status()["avoidedNodes"]) == ("5/5", {"node-4": [0]})

    # As a full block leaves it, which the stored facts do not show.
    path = "/apis/multinic.fms.io/v1/multinicnetworks/train/status"
    site.api.call("PATCH", path, {"status": {"avoidedNodes": {"node-5": [0]}}})
    site.given(network(), limit=["node-1"])
    assert site.status()["avoidedNodes"] == {"node-4": [0], "node-5": [0]}
    site.given(network())
    assert site.status()["avoidedNodes"] == {"node-4": [0]}


def test_a_stored_ledger_with_a_dpus_console_for_a_rail_is_healed(site):
    site.given(network(vlanMode="l3"))
    spec, stray = site.get("cidrs")["spec"], "172.31.100.0/30"
    hosts = [
        {"hostIndex": place, "hostName": node, "interfaceName": "stray", "hostIP": "172.31.100.1"}
        | {"podCIDR": f"192.168.{128 + place}.0/24"}
        for place, node in enumerate(FIRST_NIC)
    ]
    spec["cidr"].append({"netAddress": stray, "interfaceIndex": 2, "vlanCIDR": "192.168.128.0/18", "hosts": hosts})
    site.api.call("PATCH", f"{OURS}/cidrs/train", {"spec": spec})
    extra("stray", "172.31.100.1/30")(site)

    site.given(network(vlanMode="l3"))

    assert (site.status()["podAnnotation"], site.status()["readyNodes"]) == (BOTH, "3/3")
    assert (2, "node-1") in site.blocks()


def test_a_run_fails_if_no_node_has_every_rail_of_the_bare_name(bare_site):
    for number, own in enumerate([(1, 2), (1, 2), (3, 4), (3, 4)]):
        bare_site.add_node(f"node-{number}", rails=own)
    assert "Write spec.rails" in bare_site.run(network()).failures
    assert "True" not in json.dumps([one for one in bare_site.status()["conditions"] if one["type"] == "Ready"])
