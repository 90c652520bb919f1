"""Which NICs are rails. tests/integration/test_which_nics_are_rails.py has the rows that need a real kernel."""

import json

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import kinds
from tests.support.builders import network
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


def addresses(nic, *listed):
    return lambda site: site.kernels["node-1"].change(nic, addresses=listed)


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
