"""Which NICs are rails. tests/integration/test_which_nics_are_rails.py has the rows that need a real kernel."""

import json

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import kinds
from tests.support.builders import L3, network, nic, unmanaged
from tests.support.paper_lab import TWO_RAILS, PaperLab

BOTH = "train-0@net1-0,train-1@net1-1"
RAILS = ["10.0.1.0/24", "10.0.2.0/24"]
SUPERNETS = [{"name": f"r{place}", "supernet": rail} for place, rail in enumerate(RAILS)]


@pytest.fixture
def site():
    return PaperLab.two_rails()


def rails(site):
    return [entry["netAddress"] for entry in site.get(kinds.LEDGER)["spec"]["cidr"]]


def ports(site):
    hosts = site.get(kinds.LEDGER)["spec"]["cidr"][0]["hosts"]
    return {host["hostName"]: (host["interfaceName"], host["hostIP"]) for host in hosts if "retiredAt" not in host}


def without_default_routes(site):
    for kernel in site.kernels.values():
        kernel.routes = []


def extra(name, address, nodes=TWO_RAILS, default_via=None, **fields):
    def change(site):
        for kernel in map(site.kernels.get, nodes):
            kernel.plug(name, address.format(n=kernel.number), **fields)
            if default_via is not None:
                kernel.default_route(name, default_via)

    return change


def addresses(name, *listed):
    return lambda site: site.kernels["node-1"].change(name, addresses=listed)


def first(address):
    return addresses("eth1", address, "10.0.1.1/24")


def keepalived_on_the_management_nic(site):
    kernel = site.kernels["node-1"]
    kernel.plug("vrrp.51", "10.99.0.200/32", kind="macvlan", parent=kernel.links["mgmt0"].number)


FLOATING = {
    "a single address first": first("10.0.1.200/32"),
    "another network's address first": first("172.30.0.200/24"),
    "a management address first": first("10.99.0.200/32"),
    "a rail's address on the management NIC": addresses("mgmt0", "10.99.0.1/24", "10.0.1.200/32"),
    "keepalived's device on the management NIC": keepalived_on_the_management_nic,
    "a virtual address on a dummy": extra("vips", "10.0.1.200/32", nodes=["node-1"], kind="dummy", state="unknown"),
}
UNTIDY = FLOATING | {
    "no default route": without_default_routes,
    "a default route to nowhere": extra("sink", "203.0.113.{n}/24", default_via="", kind="dummy", state="unknown"),
    "one node's only default route is on a rail": lambda site: site.kernels["node-1"].default_route(
        "eth1", "10.0.1.254"
    ),
    "a private uplink": extra("wan", "10.50.0.{n}/24", default_via="10.50.0.254"),
    "a second NIC on the management network": lambda site: (
        extra("mgmt1", "10.99.0.1{n}/24")(site),
        without_default_routes(site),
    ),
    "a spare port": extra("ens9", "10.0.0.7/24", nodes=["node-3"]),
    "a DPU's console": extra("tmfifo_net0", "172.31.100.1/30"),
    "a BMC's link": extra("bmc", "172.31.7.2/24"),
    "a point-to-point link each": extra("p2p", "172.31.{n}.0/31"),
}


@pytest.mark.parametrize("change", UNTIDY.values(), ids=UNTIDY)
def test_only_the_fabrics_are_rails_and_nodes_have_their_own_addresses(site, change):
    change(site)
    site.converge(network(vlanMode="l3", interfaceBlock=1))
    assert rails(site) == RAILS
    assert ports(site) == {node: (nics[0], f"10.0.1.{node[-1]}") for node, nics in TWO_RAILS.items()}
    assert (site.status()["readyNodes"], site.status()["podAnnotation"]) == ("3/3", BOTH)


@pytest.mark.parametrize("change", FLOATING.values(), ids=FLOATING)
def test_a_floating_address_that_comes_changes_nothing_of_a_listed_rail(site, change):
    manifest = network(vlanMode="l3", rails=SUPERNETS)
    site.given(manifest)
    before = site.get(kinds.LEDGER)["spec"]
    change(site)
    site.given(manifest)
    assert (site.get(kinds.LEDGER)["spec"], site.status()["readyNodes"]) == (before, "3/3")


@pytest.mark.parametrize("floating", ["fd10::99/128", "172.30.0.9/32"])
def test_an_ipv6_rail_keeps_its_nodes_own_addresses(floating):
    site = PaperLab()
    site.add_node("node-1", rails=()).plug("eth1", floating, "fd10::1/64")
    site.add_node("node-2", rails=()).plug("eth1", "fd10::2/64")
    site.converge(network(subnet="fd20::/48", vlanMode="l3"))
    assert (rails(site), ports(site)["node-1"]) == (["fd10::/64"], ("eth1", "fd10::1"))
    # A node skips its own block.
    assert [gateway for _block, gateway in site.order("node-2")["peers"]["0"]] == ["fd10::1", "fd10::2"]


def test_a_spare_port_of_the_only_node_that_a_first_run_reaches_goes_once_no_pod_uses_it(site):
    UNTIDY["a spare port"](site)
    reach = {"unreachable": ["node-1", "node-2"], "max_unreachable_percent": 100}
    assert "discovered on one node alone" in site.given(network(), **reach).warnings
    kept = {key: block for key, block in site.blocks().items() if key[0]}
    site.add_pod("early", "node-3", "train-0")
    site.given(network())
    assert (len(site.order("node-3")["files"]), site.status()["podAnnotation"]) == (3, "train-1@net1-1,train-2@net1-2")

    site.delete(kinds.POD, "early", "default")
    assert site.converge(network()).warnings == ""
    assert (rails(site), site.nads()) == (RAILS, ["default/train-1", "default/train-2"])
    assert len(site.order("node-3")["files"]) == 2
    assert kept.items() <= site.blocks().items()
    assert "provisional" not in json.dumps(site.get(kinds.LEDGER)["spec"])


def test_a_stored_ledger_with_a_virtual_address_for_a_rail_is_healed(site):
    site.given(network(vlanMode="l3"))
    host = {"hostIndex": 0, "hostName": "node-1", "interfaceName": "stray", "hostIP": "10.99.0.200"}
    stray = {"netAddress": "10.99.0.200/32", "interfaceIndex": 2, "vlanCIDR": "192.168.128.0/18"}
    stray["hosts"] = [host | {"podCIDR": "192.168.128.0/24"}]
    site.patch(kinds.LEDGER, "train", spec={"cidr": [*site.get(kinds.LEDGER)["spec"]["cidr"], stray]})

    site.given(network(vlanMode="l3"))

    assert (site.status()["podAnnotation"], site.status()["readyNodes"]) == (BOTH, "3/3")
    assert (2, "node-1") in site.blocks()


def test_a_run_fails_if_each_node_is_alone_on_its_rail():
    site = PaperLab()
    for number in range(3):
        site.add_node(f"node-{number}", rails=[number + 1])
    assert "Write spec.rails" in site.run(network()).failures
    assert "True" not in json.dumps([one for one in site.status()["conditions"] if one["type"] == "Ready"])


def test_peers_do_not_route_to_a_floating_address_that_is_all_a_nic_has_left(site):
    manifest = network(rails=SUPERNETS, **L3)
    site.given(manifest)
    site.kernels["node-1"].change("eth1", addresses=("10.0.1.200/32",))
    assert "eth1 has lost 10.0.1.1" in site.run(manifest).warnings
    assert ports(site)["node-1"] == ("eth1", "10.0.1.1")


def put_kubelet_on_a_rail(site, node):
    site.patch(kinds.NODE, node, status={"addresses": [{"type": "InternalIP", "address": "10.0.1.1"}]})


def test_a_kubelet_that_took_a_rails_address_does_not_cost_the_fleet_that_rail(site):
    put_kubelet_on_a_rail(site, "node-1")
    site.converge(network())
    assert (rails(site), len(site.blocks())) == (RAILS, 6)


def test_between_two_nodes_the_default_routes_tell_the_management_network():
    site = PaperLab("a", "b")
    put_kubelet_on_a_rail(site, "a")
    assert (site.converge(network()).warnings, rails(site)) == ("", RAILS)


def test_where_nothing_tells_it_the_run_says_what_to_write():
    site = PaperLab("a", "b")
    put_kubelet_on_a_rail(site, "a")
    site.kernels["a"].default_route("eth1", "10.0.1.254")
    warnings = site.given(network()).warnings
    assert "Half of the nodes on 10.0.1.0/24, 10.99." in warnings and "spec.masterNets: 10.0.2.0/24, any" in warnings
    assert (site.given(network(masterNets=RAILS)).warnings, len(site.blocks())) == ("", 4)


def test_master_nets_can_select_the_default_routes_nic(site):
    site.converge(network(masterNets=["10.0.2.0/24", "10.99.0.0/24"]))
    files = sorted(site.order("node-1")["files"].items())
    assert [config["plugins"][0]["master"] for _name, config in files] == ["eth2", "mgmt0"]


def test_nics_in_one_subnet_are_ambiguous_without_rails():
    site = PaperLab()
    for number in (1, 2, 3):
        kernel = site.add_node(f"node-{number}", rails=())
        kernel.plug("ens65", f"10.1.0.{number}/19")
        kernel.plug("ens129", f"10.1.1.{number}/19")
    assert "2 NICs match: ens65 (10.1.0.1), ens129 (10.1.1.1). Select one in spec.rails" in site.run(network()).failures


def test_a_rail_of_the_first_node_stays_while_the_second_nodes_link_is_dead():
    site = PaperLab("a", "b")
    site.given(network(), limit=["a"])
    site.kernels["b"].change("eth1", state="lowerlayerdown", addresses=())
    site.given(network())
    assert (rails(site), site.status()["unreadyNodes"]) == (RAILS, ["b"])


def test_a_nic_in_a_vrf_serves_its_rail():
    """Hand-written facts. tests/integration/test_ipvlan.py has a real VRF."""
    site, facts = PaperLab(), [nic("eth1", "10.0.1.4", master="red"), {"interfaceName": "red", "kind": "vrf"}]
    status = {"addresses": [{"type": "InternalIP", "address": "10.99.0.1"}]}
    site.paper.put(kinds.NODE, kinds.NODE.new("a", status=status))
    site.given(network(rails=[{"name": "r0", "interfaceName": "eth1"}]), unmanaged("a", facts))
    assert list(site.blocks()) == [(0, "a")]


def test_a_rail_of_a_minority_keeps_its_blocks_and_its_nad_outside_the_bare_name(site):
    for name in ("node-4", "node-5"):
        site.add_node(name, rails=(0, 1, 2))
    result = site.converge(network())

    assert (
        "Few nodes share rail 10.0.0.0/24 (node-4, node-5), so the network's bare name leaves it out" in result.warnings
    )
    assert (len(site.blocks()), "default/train-0" in site.nads()) == (12, True)
    assert (site.status()["podAnnotation"], site.status()["readyNodes"]) == ("train-1@net1-1,train-2@net1-2", "5/5")
    site.kernels["node-4"].change("eth0", state="lowerlayerdown")
    site.given(network())
    assert (site.status()["readyNodes"], site.status()["avoidedNodes"]) == ("5/5", {"node-4": [0]})

    # As a full block leaves it, which the stored facts do not show.
    site.patch(kinds.NETWORK, "train", status={"avoidedNodes": {"node-5": [0]}})
    site.given(network(), limit=["node-1"])
    assert site.status()["avoidedNodes"] == {"node-4": [0], "node-5": [0]}
    site.given(network())
    assert site.status()["avoidedNodes"] == {"node-4": [0]}
