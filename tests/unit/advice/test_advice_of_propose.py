"""Each edit that a proposal's notes suggest gives a manifest that the planner accepts."""

import ipaddress

import pytest

from ansible_collections.multinic.gitops.plugins.filter.multinic import cidr_plan
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import Refusal
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.tools.proposal import propose
from tests.support.builders import blocks, fleet, network, nic
from tests.support.gpu_servers import fresh_server
from tests.unit.test_proposal import fleet_of, nics_of

UP = {"adminUp": True, "state": "up", "linkType": "ether", "mtu": 1500}
RDMA = {"rdmaDevice": "mlx5_0"}


def servers(address, **facts):
    """Three nodes with one rail. `address` is that of a node's NIC, by the node's number, or None."""
    return {
        f"node-{number}": [(nic("eth1", text) if (text := address(number)) else {"interfaceName": "eth1"}) | UP | facts]
        for number in (1, 2, 3)
    }


def bare(_number):
    return None


def routed(number):
    return f"10.16.{number}.9"


def rail(spec):
    return spec["rails"][0]


def list_gateways(spec):
    del rail(spec)["gateway"]
    rail(spec)["gateways"] = [f"10.16.{number}.254" for number in (1, 2, 3)]


def lend_the_nic(spec):
    del spec["subnet"], spec["capacity"]
    rail(spec)["supernet"] = "10.16.0.0/16"
    spec.update(plugin={"type": "host-device", "cniVersion": "0.3.1"}, ipam={"type": "host-device-ipam"})


CASES = {
    "give each rail `gateway: block`": (servers(bare), lambda spec: rail(spec).update(gateway="block")),
    "Check that nothing else routes": (
        servers(bare),
        lambda spec: spec.update(subnet="10.60.0.0/16", host={"subnet": "10.61.0.0/24"}),
    ),
    "Raise it to 9000": (servers(bare), lambda spec: spec["host"].update(mtu=9000)),
    "Take rdmaDevicePlugin out": (servers(routed, **RDMA), lambda spec: spec.pop("rdmaDevicePlugin")),
    "is a guess: correct it": (servers(routed), lambda spec: rail(spec).update(gateway="last")),
    "or replace `gateway` with a list, `gateways`": (servers(routed), list_gateways),
    "Add host.subnet for their links": (
        servers(lambda number: routed(number) if number < 3 else None),
        lambda spec: rail(spec)["host"].update(subnet="10.16.0.0/16"),
    ),
    "spec.plugin to {type: host-device, cniVersion: 0.3.1} and spec.ipam to {type: host-device-ipam}": (
        servers(routed, driver="ena", **RDMA),
        lend_the_nic,
    ),
}


def assert_serves(manifest, nics):
    plan = cidr_plan(manifest, nics)
    assert (plan["errors"], {node for _rail, node in blocks(plan["ledger"])}) == ([], nics.keys())


@pytest.mark.parametrize("advice", CASES)
def test_the_edit_that_a_note_suggests(advice):
    nics, edit = CASES[advice]
    proposal = propose("train", nics)
    assert advice in "\n".join(proposal.notes)
    edit(proposal.manifest["spec"])
    assert_serves(proposal.manifest, nics)


def test_the_longest_name_that_is_advised():
    with pytest.raises(Refusal, match="Use up to 58 lower-case"):
        propose("Train", fleet(2))
    assert_serves(propose("a-" + "0" * 56, fleet(2)).manifest, fleet(2))


def test_a_subnet_of_ones_own_where_the_private_ranges_are_taken():
    taken = {"eth1": "10.0.0.{}/8", "eth2": "172.16.0.{}/12", "eth3": "100.64.0.{}/10"}
    nics = {
        f"node-{number}": [
            {"interfaceName": name, "hostIP": text.format(number).partition("/")[0], "netAddress": text.format(0)}
            for name, text in taken.items()
        ]
        for number in (1, 2)
    }
    with pytest.raises(Refusal, match=r"Write the manifest yourself, with a spec\.subnet"):
        propose("train", nics)
    assert_serves(network(), nics)


def test_rails_with_match_where_the_nics_share_nothing():
    places = {"node-1": [("a", 0), ("b", 1)], "node-2": [("b", 0), ("c", 1)]}
    nics = {
        node: [{"interfaceName": name, "numaNode": numa, **UP} for name, numa in own] for node, own in places.items()
    }
    with pytest.raises(Refusal, match=r"Write spec\.rails with `match`"):
        propose("train", nics)
    rails = [{"name": f"rail{numa}", "match": f"numaNode == `{numa}`"} for numa in (0, 1)]
    assert_serves(network(rails=rails, host={"subnet": "10.16.0.0/22"}), nics)


@pytest.mark.parametrize("fault", [{"state": "down"}, {"master": "br0"}], ids=["no cable", "a bridge's port"])
def test_nics_that_could_be_no_rail_are_cabled_and_set_free(fault):
    with pytest.raises(Refusal, match="Check that the NICs are cabled, and are not ports of a bridge"):
        propose("train", servers(bare, **fault))
    assert_serves(propose("train", servers(bare)).manifest, servers(bare))


def test_what_storage_servers_have_is_excluded(tmp_path):
    nics, facts = fleet_of(tmp_path, lambda root, number: fresh_server(root, number, storage={}, storage_net="10.7.0"))
    (_compute, storage), notes = propose("train", nics, facts)
    theirs = ipaddress.ip_network("10.7.0.16/28")

    def is_given_out():
        return any(map(theirs.overlaps, map(ipaddress.ip_network, blocks(cidr_plan(storage, nics)["ledger"]).values())))

    assert any("List what servers and DHCP have there in spec.ipam.excludeCIDRs" in note for note in notes)
    assert is_given_out()
    storage["spec"]["ipam"] = {"excludeCIDRs": [str(theirs)]}
    assert_serves(storage, nics)
    assert not is_given_out()


def test_names_that_are_paired_against_the_cables_are_swapped():
    names = {"node-1": ("eth1", "eth2"), "node-2": ("ens8", "ens9")}
    nics = {node: [{"interfaceName": name, **UP} for name in own] for node, own in names.items()}
    (manifest,), notes = propose("train", nics)
    assert any("against the cables, and swap the names in spec.rails" in note for note in notes)
    first, second = (one["interfaceName"] for one in manifest["spec"]["rails"])
    first[0], second[0] = second[0], first[0]
    ledger = cidr_plan(manifest, nics)["ledger"]
    assert [nics_of(ledger, node) for node in names] == [["eth1", "eth2"], ["ens9", "ens8"]]
