"""Proposals for made-up servers, each of which the planner must accept."""

import json

import pytest

from ansible_collections.multinic.gitops.plugins.filter.multinic import cidr_plan
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import Refusal
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.tools.proposal import propose
from tests.support.builders import blocks
from tests.support.gpu_servers import fresh_server


def with_subnet(manifest):
    """As its user completes it, where it asks for that."""
    return json.loads(json.dumps(manifest).replace('"subnet": ""', '"subnet": "10.30.0.0/20"'))


def fleet_of(root, server, count=3):
    facts = {f"node-{number}": server(root / str(number), number).facts() for number in range(1, count + 1)}
    return {host: found["interfaces"] for host, found in facts.items()}, facts


def proposed(root, server):
    fleet, facts = fleet_of(root, server)
    proposal = propose("train", fleet, facts)
    plans = [cidr_plan(with_subnet(manifest), fleet) for manifest in proposal.manifests]
    assert [plan["errors"] for plan in plans] == [[]] * len(plans)
    return proposal, [plan["ledger"] for plan in plans]


def nics_of(ledger, node="node-1"):
    hosts = (host for entry in ledger["spec"]["cidr"] for host in entry["hosts"])
    return [host["interfaceName"] for host in hosts if host["hostName"] == node]


@pytest.mark.parametrize(
    "how",
    [
        pytest.param({}, id="place"),
        pytest.param({"gpus": False, "rail": {"speed": 400_000}, "storage": {"speed": 100_000}}, id="speed"),
        pytest.param({"gpus": False, "storage_driver": "ice"}, id="driver"),
        pytest.param({"storage": {"speed": 400_000}, "storage_net": "10.7.0"}, id="place, against a link that is up"),
    ],
)
def test_rails_are_told_from_a_storage_nic_by(tmp_path, how):
    proposal, (compute, storage) = proposed(tmp_path, lambda root, number: fresh_server(root, number, **how))

    assert (nics_of(compute), nics_of(storage)) == (["gpu0", "gpu1"], ["store"])
    assert [manifest["metadata"]["name"] for manifest in proposal.manifests] == ["train", "train-storage"]
    assert proposal.manifest["spec"]["host"].keys() == {"mtu", "subnet"}
    assert "spare or management ports: eno2." in proposal.notes[-1]


def test_storage_pods_get_addresses_of_the_nics_own_subnet(tmp_path):
    proposal, ledgers = proposed(tmp_path, lambda root, n: fresh_server(root, n, storage={}, storage_net="10.7.0"))
    assert blocks(ledgers[1])[0, "node-2"] == "10.7.0.16/28"
    assert "host" not in str(proposal.manifests[1])
    assert any("10.7.0.0/24" in note and "excludeCIDRs" in note for note in proposal.notes)


def test_a_storage_subnet_on_which_nodes_cannot_ask_gives_no_address_until_it_is_narrowed(tmp_path):
    servers = {n: fresh_server(tmp_path / str(n), n, storage={}, storage_net="10.7.0").facts() for n in (1, 2)}
    facts = {f"node-{number}": found for number, found in servers.items()}
    fleet = {host: found["interfaces"] for host, found in facts.items()}
    for nic in (nic for nics in fleet.values() for nic in nics if nic["interfaceName"] == "store"):
        nic["linkType"] = "infiniband"

    (_compute, storage), notes = propose("train", fleet, facts)

    assert any("no pod gets one. Narrow spec.ipam.excludeCIDRs" in note for note in notes)
    assert "excludeCIDRs" in str(cidr_plan(storage, fleet)["errors"])
    storage["spec"]["ipam"] = storage["spec"]["ipam"].replace("10.7.0.0/24", "10.7.0.192/26")
    assert cidr_plan(storage, fleet)["errors"] == []


@pytest.mark.parametrize("link_type", ["ether", "infiniband"])
def test_no_subnet_is_made_up_for_a_bare_storage_nic(tmp_path, link_type):
    fleet, facts = fleet_of(tmp_path, fresh_server)
    for nic in (nic for nics in fleet.values() for nic in nics if nic["interfaceName"] == "store"):
        nic["linkType"] = link_type

    storage = propose("train", fleet, facts).manifests[1]

    with pytest.raises(Refusal, match=r"spec.rails\[storage0\].host.subnet is empty"):
        cidr_plan(storage, fleet)
    if link_type == "infiniband":
        assert "excludeCIDRs" in str(cidr_plan(with_subnet(storage), fleet)["errors"])
        storage["spec"]["ipam"] = '{"excludeCIDRs": ["10.30.0.0/26"]}'
    assert cidr_plan(with_subnet(storage), fleet)["errors"] == []


def test_a_host_without_gpus_shows_a_bare_storage_nics_subnet(tmp_path):
    def server(root, number):
        return fresh_server(
            root, number, **({"gpus": False, "storage": {}, "storage_net": "10.7.0"} if number == 3 else {})
        )

    assert proposed(tmp_path, server)[0].manifests[1]["spec"]["rails"][0]["host"]["subnet"] == "10.7.0.0/24"


def test_a_subnet_on_the_same_switch_is_named_and_not_taken(tmp_path):
    fleet, facts = fleet_of(tmp_path, fresh_server)
    fleet["filer"] = [{"interfaceName": "data0", "hostIP": "10.7.0.9", "netAddress": "10.7.0.0/24"}]
    heard = {host: {nic: {"chassis": "leaf-9", "port": host} for nic in ("store", "data0")} for host in fleet}

    proposal = propose("train", fleet, facts, heard)

    assert proposal.manifests[1]["spec"]["rails"][0]["host"]["subnet"] == ""
    assert any("on its switches are in 10.7.0.0/24" in note for note in proposal.notes)


def test_a_storage_subnet_with_no_room_for_pods_gets_them_their_own(tmp_path):
    proposal, _ledgers = proposed(
        tmp_path, lambda root, n: fresh_server(root, n, storage={}, storage_net="10.7.0", storage_length=29)
    )
    assert len({manifest["spec"]["subnet"] for manifest in proposal.manifests}) == 2


def test_one_hosts_slow_link_or_lost_gpus_change_nothing(tmp_path):
    def server(root, number):
        return fresh_server(root, number, gpus=number != 2, rail={"speed": 25_000 if number == 3 else 400_000})

    _proposal, (compute, _storage) = proposed(tmp_path, server)
    assert len(blocks(compute)) == 6


def test_server_models_with_other_names_get_a_list(tmp_path):
    def server(root, number):
        return fresh_server(root, number, **({"names": ("ens9", "ens10"), "domain": "0001"} if number == 3 else {}))

    proposal, (compute, _storage) = proposed(tmp_path, server)
    assert proposal.manifest["spec"]["rails"][1]["interfaceName"] == ["ens10", "gpu1"]
    assert nics_of(compute, "node-3") == ["ens9", "ens10"]


def test_a_fresh_server_beside_working_ones_joins_their_subnets(tmp_path):
    def server(root, number):
        addressed = {"rail": {"mtu": 9000}, "rail_address": lambda rail: f"10.8.{rail}.{number}/24"}
        return fresh_server(root, number, **(addressed if number < 3 else {}))

    proposal, _ledgers = proposed(tmp_path, server)
    assert proposal.manifest["spec"]["rails"][1]["host"] == {"subnet": "10.8.1.0/24", "mtu": 9000}


def test_a_routed_roce_fabric_gets_a_shape_that_carries_rdma(tmp_path):
    def server(root, number):
        return fresh_server(root, number, rail={}, rail_address=lambda rail: f"10.{16 + 2 * rail}.0.{2 * number}/31")

    spec = proposed(tmp_path, server)[0].manifest["spec"]
    assert (spec["plugin"], "host" in spec) == ({"type": "macvlan"}, False)
    assert spec["rails"][0].items() >= {"gateway": "block", "resourceName": "rdma/rail0"}.items()
    assert spec["rdmaDevicePlugin"] == {"enabled": True}


@pytest.mark.parametrize(("host", "guess"), [(1, "last"), (7, "first")])
def test_the_gateway_that_is_guessed_is_no_nics_own_address(host, guess):
    def nic(leaf, rail):
        prefix = f"10.{rail}.{leaf}"
        return {"interfaceName": f"eth{rail}", "hostIP": f"{prefix}.{host}", "netAddress": f"{prefix}.0/24"}

    fleet = {f"node-{leaf}": [nic(leaf, 1), nic(leaf, 2)] for leaf in (1, 2, 3)}
    (manifest,) = propose("train", fleet, {node: {"interfaces": nics} for node, nics in fleet.items()}).manifests

    assert {rail["gateway"] for rail in manifest["spec"]["rails"]} == {guess}
    assert cidr_plan(manifest, fleet)["errors"] == []
