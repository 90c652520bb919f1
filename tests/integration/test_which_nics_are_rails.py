"""Untidy hosts: management networks, floating addresses, and links that lead nowhere. The kernels are real.

tests/unit/test_untidy_hosts.py has the hosts that only the planner tells apart.
"""

import json

import pytest

from tests.support.builders import network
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
