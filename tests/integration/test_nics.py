"""Bare NICs, set up through `host` and `vlan`."""

import json
import shutil
import socket

import pytest

from ansible_collections.multinic.gitops.plugins.module_utils import link_diff
from ansible_collections.multinic.gitops.plugins.module_utils.purge import purge
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.hosts.matching import Visit
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.transport import trials
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.transport.ansible import record_visit
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.transport.delivery import deliver
from lab.light import nads_of
from lab.paths import CHECKOUT
from lab.traffic import probe_all
from tests.support import nics, shapes
from tests.support.builders import L3, network, plugin
from tests.support.hosts import SyntheticHost
from tests.support.nics import links, rails, train
from tests.support.rdma import offer
from tests.support.site import OURS, Run

BARE = (False, 1500, [])
READY = "ready.multinic.fms.io/train-0"


@pytest.fixture
def site(bare_site):
    return bare_site.build(shapes.bare)


def of(site, node="node-1"):
    return links(site.fabric.nodes[node])


def first_rail(site):
    return [next(iter(of(site, node).values())) for node in site.fabric.nodes]


def is_ready(site, name="train"):
    return {found["type"]: found["status"] for found in site.status(name)["conditions"]}["Ready"] == "True"


def other(**fields):
    return network("other", **{"subnet": "172.20.0.0/16"} | fields)


def test_bare_nics_come_to_carry_pods_in_one_run_and_are_put_back_with_their_network(site):
    dry = site.run(train(), check=True)
    assert (dry.failures, of(site)) == ("", {"eth1": BARE, "eth2": BARE})

    result = site.converge(train())

    assert (result.warnings, result.batches) == ("", [["node-1"], ["node-2", "node-3"]])
    assert of(site) == {"eth1": (True, 9000, ["10.0.1.2/24"]), "eth2": (True, 9000, ["10.0.2.2/24"])}
    assert of(site, "node-3")["enp129s0f1np1"] == (True, 9000, ["10.0.2.4/24"])
    assert site.get("cidrs")["spec"]["cidr"][0]["hosts"][1]["host"] == {"mtu": 9000, "address": "10.0.1.3/24"}
    assert is_ready(site)
    assert [probe.reached for probe in probe_all(site.attach())] == [True] * 12

    site.api.call("DELETE", f"{OURS}/multinicnetworks/train")
    site.converge(max_prune_percent=100)
    assert first_rail(site) == [BARE] * 3


def test_the_example_sets_up_two_models_of_server(site):
    site.converge(str(CHECKOUT / "examples/networks/bare.yml"))
    assert first_rail(site) == [(True, 9000, [f"10.20.0.{number}/22"]) for number in (2, 3, 4)]
    assert site.get("cidrs", "bare")["metadata"]["annotations"]["multinic.fms.io/format"] == "1.1"


def test_a_refused_edit_leaves_the_accepted_settings_in_force_for_new_nodes_too(site):
    own = rails({"subnet": "fd00:1::/64", "mtu": 4000})
    site.given(network(rails=own), limit=["node-1"])
    assert "no subnet for NICs" in site.run(network(rails=rails({"subnet": "fe80::/64"}))).failures
    assert first_rail(site) == [(True, 4000, [f"fd00:1::{number}/64"]) for number in (2, 3, 4)]


def test_removing_host_puts_back_what_was_changed_and_nothing_else(site):
    node = site.fabric.nodes["node-1"]
    node.netns.ip("link set eth2 up mtu 4000", "address add 10.0.2.77/24 dev eth2")
    site.given(train())
    assert of(site)["eth2"] == (True, 9000, ["10.0.2.77/24"])
    node.netns.ip("link set eth2 down", "address add 10.0.1.99/24 dev eth1")
    assert "Drift: set eth2 up" in site.converge(train()).warnings
    site.fabric.nodes["node-2"].netns.ip("link set eth2 mtu 2000")

    site.run(network(rails=rails(None, None)))

    assert of(site) == {"eth1": (False, 1500, ["10.0.1.99/24"]), "eth2": (True, 4000, ["10.0.2.77/24"])}
    assert of(site, "node-2") == {"eth1": BARE, "eth2": (False, 2000, [])}
    assert not is_ready(site)
    assert not (node.conf_dir / ".multinic-gitops/links").exists()


def test_a_purge_puts_back_the_nics_of_a_network_whose_record_was_lost(site):
    site.given(train(), limit=["node-1"])
    node = site.fabric.nodes["node-1"]
    for path in (*node.conf_dir.glob("*.conflist"), *node.conf_dir.glob("*/*.record")):
        path.unlink()
    with node.netns.entered():
        purge(str(node.conf_dir), str(node.data_dir), check_mode=False)
    assert of(site) == {"eth1": BARE, "eth2": BARE}


def test_a_nic_without_carrier_is_set_up_and_is_not_ready_until_it_has_one(site, monkeypatch):
    monkeypatch.setattr(link_diff, "CARRIER_SECONDS", 0.5)
    site.fabric.set_carrier(site.fabric.nodes["node-2"], "eth1", False)

    result = site.given(train())

    assert "eth1 has no carrier" in result.warnings
    assert (site.status()["unreadyNodes"], of(site, "node-2")["eth1"]) == (["node-2"], (True, 9000, []))
    labels = [site.api.call("GET", f"/api/v1/nodes/{name}")["metadata"]["labels"] for name in ("node-1", "node-2")]
    assert [READY in found for found in labels] == [True, False]
    site.fabric.set_carrier(site.fabric.nodes["node-2"], "eth1", True)
    site.converge(train())
    assert (is_ready(site), of(site, "node-2")["eth1"][2]) == (True, ["10.0.1.3/24"])


def test_a_pulled_cable_shows_where_the_nic_has_a_larger_mtu_than_the_network_asks(site):
    site.given(train(), other(rails=rails({"mtu": 9000})))
    site.add_pod("job", "node-1", "other-0")
    # The second edit is braked, so the NICs keep the larger MTU.
    edits = (other(rails=rails({"mtu": 4000})), train(mtu=4000))
    assert "would interrupt pods" in site.run(*edits).failures
    site.fabric.set_carrier(site.fabric.nodes["node-2"], "eth1", False)

    site.run(*edits)

    assert (of(site)["eth1"][1], site.status("other")["unreadyNodes"]) == (9000, ["node-2"])


def test_an_address_stays_with_its_node_whatever_is_lost_cloned_or_deleted(site):
    wanted = network(rails=rails({"subnet": "10.0.1.0/24"}))
    site.given(wanted, limit=["node-2", "node-3"])
    # node-1 comes up from a copy of node-2's disk, which has given it node-2's address.
    nodes = site.fabric.nodes
    shutil.copytree(nodes["node-2"].conf_dir, nodes["node-1"].conf_dir)
    nodes["node-1"].netns.ip("link set eth1 up", "address add 10.0.1.2/24 dev eth1")
    site.given(wanted)
    addresses = [["10.0.1.4/24"], ["10.0.1.2/24"], ["10.0.1.3/24"]]
    assert [link[2] for link in first_rail(site)] == addresses

    site.api.call("DELETE", f"{OURS}/cidrs/train")
    nodes["node-2"].netns.ip("address flush dev eth1", "link set eth1 down")
    site.given(wanted)
    assert [link[2] for link in first_rail(site)] == addresses

    site.delete_node("node-2")
    site.api.call("DELETE", f"{OURS}/hostinterfaces/node-2")
    site.fabric.plug(site.fabric.add_node("node-4"), "eth1", "rail0")
    site.register("node-4")
    site.given(wanted, limit=["node-1", "node-3", "node-4"])
    assert of(site, "node-4")["eth1"][2] == ["10.0.1.5/24"]


def test_an_address_that_a_stranger_answers_for_is_not_taken(site):
    site.fabric.route("rail0", "10.0.1.2/24")
    result = site.run(train())
    assert "has 10.0.1.2 already" in result.failures
    assert "the rollout stopped before its batch" in result.failures
    assert first_rail(site) == [BARE] * 3

    site.converge(train(excludeCIDRs=["10.0.1.2/32"]))
    assert of(site)["eth1"][2] == ["10.0.1.5/24"]


def test_each_link_gets_a_31_which_the_export_gives_the_switches(site):
    wanted = network(host={"subnet": "10.16.0.0/22"}, rails=rails(None, None, gateway="peer"), **L3)
    site.converge(wanted, export_dir=str(site.home))

    assert of(site, "node-2") == {"eth1": (True, 1500, ["10.16.0.3/31"]), "eth2": (True, 1500, ["10.16.1.3/31"])}
    assert "192.168.0.0/18 via 10.16.0.2 dev eth1" in site.routes("node-2")
    ports = json.loads((site.home / "train.links.json").read_text())
    ends = {"address": "10.16.0.3/31", "link": "10.16.0.2/31", "switch_address": "10.16.0.2/31"}
    assert (len(ports), ports[1]) == (6, {"rail": "rail0", "node": "node-2", "interface": "eth1"} | ends)
    route = json.loads((site.home / "train.routes.json").read_text())[1]
    assert (route["next_hop"], route["link"]) == ("10.16.0.3", "10.16.0.2/31")


def test_a_storage_networks_pods_reach_a_server_on_the_nics_own_subnet(site):
    site.fabric.route("rail0", "10.0.9.200/24")
    own = rails({"subnet": "10.0.9.0/24"})
    site.converge(network(subnet=None, hostBlock=4, rails=own, excludeCIDRs=["10.0.9.192/26"]))

    # The ends of blocks, which no pod gets.
    assert [link[2] for link in first_rail(site)] == [["10.0.9.15/24"], ["10.0.9.16/24"], ["10.0.9.31/24"]]
    with site.fabric.switches.entered():
        server = socket.create_server(("10.0.9.200", 0))
    with server:
        for pod in site.attach():
            with pod.netns.entered(), socket.create_connection(server.getsockname(), timeout=20) as client:
                assert client.getsockname()[0] == pod.addresses("net1-0")[0]


def test_a_nic_gets_no_address_that_a_pod_has_from_before_its_block_was_split(site):
    own = rails({"subnet": "10.0.9.0/24"})
    site.given(network(subnet=None, hostBlock=3, rails=own), limit=["node-1"])
    # The last address of a block of 16, and inside one of 32.
    site.add_pod("job", "node-1", "train-0", addresses=["10.0.9.15"], phase="Running")

    site.given(network(subnet=None, hostBlock=4, rails=own), limit=["node-1", "node-2"])
    site.given(network(subnet=None, hostBlock=4, rails=own))

    assert [link[2] for link in first_rail(site)] == [["10.0.9.31/24"], ["10.0.9.32/24"], ["10.0.9.47/24"]]


@pytest.mark.parametrize("fields", [{"host": {"mtu": 1400}}, {"vlan": 7}], ids=["host", "vlan"])
def test_the_nic_with_the_nodes_address_is_never_touched(site, fields):
    node = site.fabric.nodes["node-1"]
    # Its address is on a bridge, which the NIC is a port of.
    node.netns.ip("link add br0 up type bridge", "address flush dev mgmt0", "link set mgmt0 master br0")
    node.netns.ip(f"address add {node.address}/24 dev br0")
    before = [found.netns.ip("link show mgmt0").split()[4] for found in site.fabric.nodes.values()]

    result = site.run(network(rails=[{"name": "a", "interfaceName": "mgmt0"}], **fields))

    assert "mgmt0 carries the Node's address" in result.failures
    assert all(name in result.failures for name in site.fabric.nodes)
    assert [found.netns.ip("link show mgmt0").split()[4] for found in site.fabric.nodes.values()] == before


def test_a_node_undoes_a_change_that_is_not_confirmed_and_refuses_a_late_confirmation(site, monkeypatch):
    monkeypatch.setattr(trials, "UNDO_SECONDS", 1)
    send = Run._send

    def late(run, name, orders):
        if orders[0]["trial"]["confirmed"]:
            site.wait_until(lambda: of(site, name) == {"eth1": BARE, "eth2": BARE})
            return send(run, name, orders)
        reply = send(run, name, orders)
        assert "set the MTU of eth1 from 1500 to 9000" in reply["changes"]["train"]
        return reply

    with monkeypatch.context() as patch:
        patch.setattr(Run, "_send", late)
        result = site.run(train())

    assert "so it has undone that" in result.failures
    assert (first_rail(site), site.files("node-1"), is_ready(site)) == ([BARE] * 3, {}, False)
    monkeypatch.undo()
    site.converge(train())


def test_a_setting_that_the_kernel_refuses_leaves_the_nics_as_they_were(site):
    node = site.fabric.nodes["node-1"]
    # A macvlan cannot have a larger MTU than its parent.
    node.netns.ip("link set eth2 name lower", "link add eth2 link lower type macvlan")
    result = site.run(train())
    assert "Cannot set the MTU of eth2 from 1500 to 9000" in result.failures
    assert of(site) == {"eth1": BARE, "lower": BARE, "eth2": BARE}


def test_an_edit_that_would_interrupt_pods_is_braked_for_all_nodes(site):
    site.given(train())
    site.add_pod("job", "node-2", "train-0")
    before = first_rail(site)

    result = site.run(train(mtu=4000))

    assert "on node-2 it would lower the MTU of eth1 from 9000 to 4000" in result.failures
    assert first_rail(site) == before


def test_the_brake_lets_a_larger_mtu_pass_and_has_an_override(site):
    site.given(train(mtu=4000))
    site.add_pod("job", "node-2", "train-0")
    site.given(train(plugin=plugin("macvlan", mtu="9000")))
    assert of(site, "node-2")["eth1"][1] == 9000
    site.given(train(mtu=2000), allow_removal_in_use=["train"])
    assert of(site, "node-2")["eth1"][1] == 2000


def test_a_removed_network_leaves_a_nic_set_up_under_another_networks_pods(site):
    site.given(train())
    rider = other(rails=rails(None))
    site.given(train(), rider)
    site.add_pod("job", "node-2", "other-0")

    result = site.run(rider, max_prune_percent=100)

    assert "Node node-2: MultiNicNetwork train: Not configured: that would set eth1 down" in result.failures
    assert [link[0] for link in first_rail(site)] == [False, True, False]
    assert site.status("other")["unreadyNodes"] == ["node-1", "node-3"]


def on_rail(index, name, **host):
    rail = {"name": "a", "interfaceName": nics.NAMES[index], "host": {"subnet": f"10.0.{index + 1}.0/24", **host}}
    return network(name, subnet=f"172.2{index}.0.0/16", rails=[rail])


def test_a_setting_that_a_nic_refuses_fails_only_the_network_that_asks_for_it(site):
    node = site.fabric.nodes["node-1"]
    # A macvlan stands in for a driver with a limit, which is its parent's MTU.
    node.netns.ip("link set eth2 name lower up", "link add eth2 link lower type macvlan")
    site.given(on_rail(0, "train"), on_rail(1, "other"))
    (node.conf_dir / "train-0.conflist").unlink()

    result = site.run(on_rail(0, "train"), on_rail(1, "other", mtu=9000))

    assert "Node node-1: MultiNicNetwork other: Not configured: Cannot set the MTU of eth2" in result.failures
    assert ("train" in result.failures, is_ready(site), "train-0.conflist" in site.files("node-1")) == (
        False,
        True,
        True,
    )


def test_a_network_whose_own_nic_is_not_repaired_fails_with_the_other(site):
    node = site.fabric.nodes["node-1"]
    node.netns.ip("link set eth2 name lower up", "link add eth2 link lower type macvlan")
    site.given(on_rail(0, "train", mtu=9000), on_rail(1, "other"))
    node.netns.ip("link set eth1 mtu 1500")

    site.run(on_rail(0, "train", mtu=9000), on_rail(1, "other", mtu=9000))

    assert (of(site)["eth1"][1], site.status()["unreadyNodes"]) == (1500, ["node-1"])


def test_a_removal_that_is_held_back_holds_no_network_on_another_nic(site):
    kept = [on_rail(1, "train"), other(rails=rails(None), subnet="172.30.0.0/16")]
    site.given(on_rail(0, "old"))
    site.given(on_rail(0, "old"), *kept)
    site.add_pod("job", "node-2", "other-0")
    (site.fabric.nodes["node-2"].conf_dir / "train-0.conflist").unlink()

    result = site.run(*kept, max_prune_percent=100)

    assert "Node node-2: MultiNicNetwork old: Not configured: that would set eth1 down" in result.failures
    assert ("train" in result.failures, is_ready(site), "train-0.conflist" in site.files("node-2")) == (
        False,
        True,
        True,
    )
    assert of(site, "node-2")["eth1"][0]


def beside_a_held_removal(site, *more):
    """Returns the networks that stay, with `train` edited. On node-2, `other` has a pod on the NIC of `old`."""
    kept = [on_rail(1, "train"), other(rails=rails(None), subnet="172.30.0.0/16"), *more]
    site.given(on_rail(0, "old", mtu=9000))
    site.given(on_rail(0, "old", mtu=9000), *kept)
    site.add_pod("job", "node-2", "other-0")
    kept[0]["spec"]["plugin"] = plugin("macvlan", mtu="1400")
    return kept


def calls_to(node, monkeypatch):
    """Returns a list that gets each call's orders."""
    calls, send = [], Run._send

    def noted(run, name, orders):
        calls.extend([orders] if name == node else [])
        return send(run, name, orders)

    monkeypatch.setattr(Run, "_send", noted)
    return calls


def test_the_nic_of_a_network_that_is_held_back_is_repaired_only_on_trial(site, monkeypatch):
    kept = beside_a_held_removal(site)
    site.fabric.nodes["node-2"].netns.ip("link set eth1 mtu 1500")
    calls = calls_to("node-2", monkeypatch)

    result = site.run(*kept, max_prune_percent=100)

    assert "Node node-2: MultiNicNetwork old: Not configured" in result.failures
    assert of(site, "node-2")["eth1"][1] == 9000
    assert [orders[0].get("trial", {}).get("confirmed") for orders in calls] == [False, True]


def test_a_network_that_is_held_back_and_has_lost_its_record_keeps_its_nic(site):
    node = site.fabric.nodes["node-2"]
    site.fabric.plug(node, "eth3", "rail2")
    rail = {"name": "a", "interfaceName": "eth3", "host": {"subnet": "10.0.3.0/24"}}
    kept = beside_a_held_removal(site, network("third", subnet="172.25.0.0/16", rails=[rail]))
    before = of(site, "node-2")
    (record,) = node.conf_dir.glob("*/third.record")
    record.unlink()

    result = site.run(*kept, max_prune_percent=100)

    assert "Node node-2: MultiNicNetwork old: Not configured" in result.failures
    assert of(site, "node-2") == before


def test_a_paused_network_that_has_lost_its_record_keeps_its_nic(site):
    site.given(on_rail(0, "old"), on_rail(1, "train"))
    before = of(site, "node-2")
    (record,) = site.fabric.nodes["node-2"].conf_dir.glob("*/old.record")
    record.unlink()
    site.annotate(f"{OURS}/multinicnetworks/old", "multinic.fms.io/paused", "true")
    train = on_rail(1, "train")
    train["spec"]["plugin"] = plugin("macvlan", mtu="1400")

    result = site.run(on_rail(0, "old"), train)

    assert of(site, "node-2") == before
    assert "MultiNicNetwork train: Not configured: that would undo the NIC settings of network old" in result.failures
    site.annotate(f"{OURS}/multinicnetworks/old", "multinic.fms.io/paused", None)
    site.given(on_rail(0, "old"), train)
    assert (of(site, "node-2"), is_ready(site), is_ready(site, "old")) == (before, True, True)


def test_the_nic_of_a_removed_network_that_has_lost_its_record_is_put_back_only_on_trial(site, monkeypatch):
    site.given(on_rail(0, "old"), on_rail(1, "train"))
    (record,) = site.fabric.nodes["node-2"].conf_dir.glob("*/old.record")
    record.unlink()
    train = on_rail(1, "train")
    train["spec"]["plugin"] = plugin("macvlan", mtu="1400")
    calls = calls_to("node-2", monkeypatch)

    site.given(train, max_prune_percent=100)

    assert of(site, "node-2")["eth1"] == BARE
    assert [orders[0].get("trial", {}).get("confirmed") for orders in calls] == [False, True]


def test_networks_share_a_nic_where_they_agree_and_are_refused_where_they_do_not(site):
    def second(mtu=9000, subnet="10.0.1.0/24"):
        return other(rails=rails({"mtu": mtu, "subnet": subnet}))

    site.converge(train(), second())
    assert of(site)["eth1"] == (True, 9000, ["10.0.1.2/24"])
    for edit, complaint in (
        (second(mtu=1500), "host.mtu gives eth1 of Node node-1 1500, and network train has 9000"),
        (second(subnet="10.0.5.0/24"), "host.subnet gives eth1 of Node node-1 10.0.5.2/24, and network train has"),
    ):
        failures = site.run(train(), edit).failures
        assert (complaint in failures, "MultiNicNetwork train" in failures) == (True, False)

    site.given(train(mtu=4000), second(mtu=4000))
    site.given(second(mtu=4000), max_prune_percent=100)
    assert of(site) == {"eth1": (True, 4000, ["10.0.1.2/24"]), "eth2": BARE}


def test_a_rail_hands_each_pod_one_of_the_vfs_that_host_makes(site, monkeypatch):
    """On a synthetic sysfs, in which the number of VFs is a plain file."""
    monkeypatch.setattr("ansible_collections.multinic.gitops.plugins.module_utils.links.VF_SECONDS", 0)
    trees = [SyntheticHost(node.home / "sys") for node in site.fabric.nodes.values()]
    for tree, name in zip(trees, ("eth1", "eth1", "enp129s0f0np0"), strict=True):
        tree.nic(name, device=tree.pci("0000:3b:00.0", "15b3", "101d", "mlx5_core", sriov_totalvfs=8, sriov_numvfs=0))

    def counts():
        return [int((tree.root / "devices/0000:3b:00.0/sriov_numvfs").read_text()) for tree in trees]

    def wanted(count):
        return network(plugin=plugin("sriov"), vlan=30, rails=rails({"vfs": count}, resourceName="example.com/rail0"))

    assert "host.vfs is 9, and eth1 can have 8" in site.run(wanted(9)).failures
    warnings = site.converge(wanted(4), export_dir=str(site.home)).warnings
    assert ("Run the SR-IOV device plugin with train.sriov-devices.json" in warnings, is_ready(site)) == (True, False)
    for node in site.fabric.nodes:
        offer(site, node, "example.com/rail0", amount="4")
    assert (counts(), list(of(site))) == ([4] * 3, ["eth1", "eth2"])
    config = site.files("node-1")["train-0.conflist"]["plugins"][0]
    assert (config["type"], config["vlan"]) == ("sriov", 30)
    (resource,) = json.loads((site.home / "train.sriov-devices.json").read_text())["resourceList"]
    assert resource["selectors"] == {"pfNames": ["enp129s0f0np0", "eth1"]}
    trees[0].rdma("mlx5_0", "0000:3b:00.0", "Ethernet")
    site.given(wanted(4), export_dir=str(site.home))
    assert json.loads((site.home / "train.sriov-devices.json").read_text())["resourceList"][0]["selectors"]["isRdma"]
    assert is_ready(site)

    # The kernel shows an empty directory for a VF whose interface is in another namespace.
    in_a_pod = trees[1].root / "devices/0000:3b:00.0/virtfn0/net"
    in_a_pod.mkdir(parents=True)
    for count in (2, 8):
        assert f"replace the 4 VFs of eth1 with {count}" in site.run(wanted(count)).failures
    assert counts() == [4] * 3
    in_a_pod.rmdir()
    site.api.call("DELETE", f"{OURS}/multinicnetworks/train")
    site.given(max_prune_percent=100)
    assert counts() == [0] * 3


def test_pods_are_on_a_tagged_interface_that_comes_and_goes_with_the_network(site, on_guest):
    theirs = {"interfaceName": "theirs", "kind": "vlan", "parent": "eth1", "vlanId": 100, "adminUp": False, "mtu": 1500}
    facts = {name: site.inspect(name) for name in site.fabric.nodes}
    facts["node-2"]["interfaces"].append(theirs)
    own = [
        rail | {"interfaceName": [f"{name}*" for name in rail["interfaceName"]]} for rail in train()["spec"]["rails"]
    ]
    wanted = train(vlan=100, rails=[own[0], own[1] | {"vlan": 0}])

    def plan(facts):
        """Returns the orders for nodes with these facts. This kernel may have no VLANs to carry them out with."""
        run, orders = site.start(wanted), {}
        for name, found in facts.items():
            record_visit(run.workspace, Visit(name, facts=found))
        run.plan()
        for name in facts:
            deliver(run.workspace, name, lambda sent, name=name: orders.update({name: sent}) or {"errors": {}})
        run.publish()
        return {name: [order | {"macs": [], "trial": None} for order in sent] for name, sent in orders.items()}

    result = on_guest(
        nics.with_vlans,
        home=site.home,
        orders=plan(facts),
        annotation="train-0@net1-0,train-1@net1-1",
        nads={name: nads_of(site.api)("default", name) for name in ("train-0", "train-1")},
    )

    assert (result["errors"], result["reached"], result["is_put_back"]) == ([], [True] * 12, True)
    during = json.loads(json.dumps(result["during"]))
    assert during["node-1"]["eth1"] == [True, 9000, []]
    assert during["node-1"]["eth1.100"] == [True, 9000, ["10.0.1.2/24"]]
    assert during["node-2"].keys() == {"eth1", "eth2", "theirs"}
    assert [len(during["node-3"]), during["node-1"]["eth2"][2]] == [3, ["10.0.2.2/24"]]
    ledger = site.get("cidrs")["spec"]
    for name, found in result["facts"].items():
        found |= {key: facts[name][key] for key in ("identity", "confDir", "dataDir")}
    assert (plan(result["facts"]), site.get("cidrs")["spec"], is_ready(site)) == ({}, ledger, True)


def test_the_vfs_that_udev_renames_and_pods_take_rewrite_nothing(site, monkeypatch):
    """On a synthetic sysfs, with a veth for the VF."""
    monkeypatch.setattr("ansible_collections.multinic.gitops.plugins.module_utils.links.VF_SECONDS", 0)
    node = site.fabric.nodes["node-1"]
    tree = SyntheticHost(node.home / "sys")
    tree.nic("eth1", device=tree.pci("0000:3b:00.0", "8086", "10c9", "igb", sriov_totalvfs=7, sriov_numvfs=0))
    tree.symlink(f"devices/{tree.pci('0000:3b:10.0', '8086', '10ca', 'igbvf')}/physfn", "devices/0000:3b:00.0")
    for name in ("eth0", "enp59s0v0"):
        tree.nic(name, device="0000:3b:10.0")
    wanted = network(rails=rails({"vfs": 1}))
    site.fabric.plug(node, "eth0", "rail0")
    node.netns.ip("link set eth0 down")
    site.given(wanted, limit=["node-1"])

    for event in ("link set eth0 name enp59s0v0 address 02:00:00:00:00:07", "link delete enp59s0v0"):
        node.netns.ip(event)
        assert site.given(wanted, limit=["node-1"]).writes == []
    tree.rdma("rxe-of-a-pod", "virtual", "Ethernet")
    assert site.given(wanted, limit=["node-1"]).writes == []
