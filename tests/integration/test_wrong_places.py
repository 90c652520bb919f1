"""A run that reaches the wrong machine, looks in the wrong directory, or finds a ledger from the past.

The planner's own cases are in tests/unit: test_lost_ledgers.py and test_braked_edits.py.
"""

import json
import shutil

import pytest

from lab.fabric import Node
from tests.support.builders import network
from tests.support.ledger_cases import restore_behind_a_late_node
from tests.support.nodes import ip
from tests.support.site import LEASE, OURS

TRAIN = network()
TOLERANT = {"max_unreachable_percent": 100}


def lead(site, **machines):
    """Each inventory host comes to lead to the other's machine."""
    site.fabric.nodes |= {host.replace("_", "-"): site.fabric.nodes[machine] for host, machine in machines.items()}


def set_status(site, node, **status):
    site.api.call("PATCH", f"/api/v1/nodes/{node}/status", {"status": status})


def state(site):
    return site.blocks(), {path: path.read_text() for path in site.home.glob("nodes/*/net.d/*.conflist")}


@pytest.mark.parametrize("has_addresses", [True, False], ids=["by InternalIP", "by the NICs"])
@pytest.mark.parametrize(
    ("lines", "stopped"),
    [({"node_2": "node-1"}, ["node-2"]), ({"node_1": "node-2", "node_2": "node-1"}, ["node-1", "node-2"])],
    ids=["copied", "swapped"],
)
def test_a_host_that_leads_to_another_nodes_machine_is_left_alone(site, lines, stopped, has_addresses):
    for node in () if has_addresses else site.fabric.nodes:
        set_status(site, node, addresses=None)
    site.given(TRAIN)
    before, interfaces = state(site), site.api.call("GET", f"{OURS}/hostinterfaces")["items"]
    lead(site, **lines)

    result = site.run(TRAIN)

    assert [line.partition(":")[0] for line in result.failures.splitlines()] == [f"Node {node}" for node in stopped]
    assert "leads to another machine" in result.failures and "leads to another machine" in site.verify()[0].failures
    assert (state(site), site.api.call("GET", f"{OURS}/hostinterfaces")["items"]) == (before, interfaces)


def test_two_hosts_that_lead_to_one_machine_are_stopped_in_the_first_run_too(site):
    for node in site.fabric.nodes:
        set_status(site, node, addresses=None)
    lead(site, node_2="node-1")
    assert "the hosts of Nodes node-1, node-2 all lead to it" in site.run(TRAIN).failures
    assert site.files("node-1") == {}


def test_a_machine_with_another_uuid_is_not_the_nodes_even_at_its_address(site):
    uuid = site.fabric.nodes["node-1"].home / "sys/class/dmi/id/product_uuid"
    uuid.parent.mkdir(parents=True)
    uuid.write_text("4c4c4544-0042-3510-8052-b4c04f4d3232\n")
    set_status(site, "node-1", nodeInfo={"systemUUID": "00000000-0042-3510-8052-b4c04f4d3232"})
    assert "its systemUUID is 4c4c4544" in site.run(TRAIN).failures
    set_status(site, "node-1", nodeInfo={"systemUUID": "4C4C4544-0042-3510-8052-B4C04F4D3232"})
    # The same machine, whose kubelet has not yet told of its new address.
    ip(site, "node-1", "address flush dev mgmt0", "address add 10.99.0.77/24 dev mgmt0")
    site.given(TRAIN)


def test_an_internal_ip_on_the_loopback_counts(site):
    set_status(site, "node-1", addresses=[{"type": "InternalIP", "address": "10.77.0.1"}])
    assert "it does not have the Node's InternalIP, 10.77.0.1" in site.run(TRAIN).failures
    ip(site, "node-1", "address add 10.77.0.1/32 dev lo")
    site.given(TRAIN)


def test_another_machine_cannot_confirm_a_deleted_nodes_clean_up(site):
    site.given(TRAIN)
    site.delete_node("node-3")
    site.fabric.add_node("spare")
    lead(site, node_3="spare")
    del site.fabric.nodes["spare"]
    assert "none of the NICs that the deleted Node had" in site.run(TRAIN, decommission_nodes=["node-3"]).failures
    assert len(site.blocks(retired=True)) == 2


def test_an_order_that_arrives_at_another_machine_is_refused(site):
    run, machines = site.start(TRAIN).plan(), dict(site.fabric.nodes)
    lead(site, node_2="node-1")
    assert "was discovered. Give the host one fixed address" in run.configure().publish().failures
    assert site.files("node-1")["train-0.conflist"]["plugins"][0]["master"] == "eth1"
    site.fabric.nodes |= machines
    site.given(TRAIN)
    assert site.status()["readyNodes"] == "3/3"


def test_a_cloned_disk_is_given_its_own_blocks(site):
    site.given(TRAIN)
    clone = site.add_node("node-4")
    shutil.copytree(site.fabric.nodes["node-1"].conf_dir, clone.conf_dir)
    assert "It has stale files" in site.converge(TRAIN).warnings
    site.assert_no_address_is_out_twice()


def move(monkeypatch, *places):
    for place in places:
        monkeypatch.setattr(Node, place, property(lambda node, place=place: node.home / f"other-{place}"))


@pytest.mark.parametrize("places", [["conf_dir"], ["conf_dir", "data_dir"]], ids=" and ".join)
@pytest.mark.parametrize("sign", ["a Pod", "a lease", "a Pod, and a HostInterface of an earlier release"])
def test_no_directory_moves_under_a_pod(site, monkeypatch, places, sign):
    site.given(TRAIN)
    old = site.fabric.nodes["node-1"].conf_dir
    (running,) = site.attach(nodes=["node-1"])
    if "Pod" in sign:
        site.add_pod("job", "node-1", "train-0", addresses=running.addresses("net1-0"), phase="Running")
    if "earlier" in sign:
        site.api.call("PATCH", f"{OURS}/hostinterfaces/node-1", {"spec": {"confDir": None, "dataDir": None}})
    move(monkeypatch, *places)
    # With its leases in sight and no place on record, only the missing files show that something has moved.
    advice = "Set multinic_cni_conf_dir as it was" if "earlier" in sign and places == ["conf_dir"] else "drain the node"

    for _run in range(2):
        failures = site.run(TRAIN).failures
        assert failures.startswith("Node node-1:") and advice in failures and "\n" not in failures
    assert (site.files("node-1"), len(list(old.glob("*.conflist")))) == ({}, 2)


def test_an_idle_nodes_files_move_and_leave_nothing_behind(site, monkeypatch):
    site.given(TRAIN)
    old, blocks = site.fabric.nodes["node-1"].conf_dir, site.blocks()
    move(monkeypatch, "conf_dir", "data_dir")
    site.converge(TRAIN)
    assert (list(old.iterdir()), len(site.files("node-1")), site.blocks()) == ([], 2, blocks)
    assert site.get("hostinterfaces", "node-1")["spec"]["confDir"].endswith("other-conf_dir")


@pytest.mark.parametrize("place", ["conf_dir", "data_dir"])
def test_a_forgotten_directory_frees_no_block_that_has_leases(site, monkeypatch, place):
    site.given(TRAIN)
    site.attach(nodes=["node-3"])
    site.delete_node("node-3")
    move(monkeypatch, place)
    for _run in range(2):
        site.run(TRAIN, decommission_nodes=["node-3"])
    assert len(site.blocks(retired=True)) == 2


@pytest.mark.parametrize("options", [{}, {"decommission_nodes": ["node-1"]}], ids=["a run", "a decommissioning"])
def test_an_upgrade_with_a_forgotten_conf_dir_leaves_an_idle_node_alone(site, monkeypatch, options):
    site.given(TRAIN)
    site.api.call("PATCH", f"{OURS}/hostinterfaces/node-1", {"spec": {"confDir": None, "dataDir": None}})
    with monkeypatch.context() as forgotten:
        move(forgotten, "conf_dir")
        for _run in range(2):
            assert "Set multinic_cni_conf_dir as it was" in site.run(TRAIN, limit=["node-1"], **options).failures
        assert (site.files("node-1"), len(site.blocks() | site.blocks(retired=True))) == ({}, 6)
    site.given(TRAIN, **options)
    assert len(site.files("node-1")) == (0 if options else 2)


def test_a_node_that_lost_its_files_before_an_upgrade_gets_them_once_that_is_confirmed(site):
    site.given(TRAIN)
    before = state(site)
    site.api.call("PATCH", f"{OURS}/hostinterfaces/node-1", {"spec": {"confDir": None, "dataDir": None}})
    shutil.rmtree(site.fabric.nodes["node-1"].conf_dir)
    site.given(TRAIN, release_nodes=["node-1"])
    assert state(site) == before


def backup_of(site):
    return site.get("cidrs")["spec"], site.status()


@pytest.mark.parametrize(
    ("late_node", "quick"),
    [
        ("answers", True),
        ("is unreachable", True),
        ("is not in the inventory", True),
        ("is not in the inventory", False),
    ],
)
def test_a_restored_ledger_gives_out_no_block_that_went_out_since(site, late_node, quick):
    restore_behind_a_late_node(site, backup_of, late_node, quick=quick, quick_visits=0)


def test_after_a_restart_no_block_goes_out_while_a_stranger_is_unheard(site):
    site.given(TRAIN)
    backup = backup_of(site)
    site.add_node("late")
    # No other node learns of this.
    site.given(TRAIN, limit=["late"])
    site.restore(*backup, "late")
    site.restart_api_servers()
    site.add_node("next")

    edited = network(routes=[{"dst": "10.9.0.0/16"}])
    assert "Run once without --limit" in site.run(edited, limit=["next"]).failures
    assert (
        "Reach late, or name those"
        in site.run(TRAIN, unreachable=["late"], quick=True, quick_visits=0, **TOLERANT).failures
    )
    assert site.files("next") == {}
    site.given(TRAIN)
    assert (site.blocks(retired=True)[0, "late"], site.blocks()[0, "next"]) == ("192.168.3.0/24", "192.168.4.0/24")


def test_after_a_restart_a_known_node_that_lacks_a_rail_is_waited_for_too(site):
    late = site.add_node("late", rails=(1,))
    site.given(TRAIN)
    backup, facts = backup_of(site), site.get("hostinterfaces", "late")["spec"]
    site.fabric.plug(late, "eth2", "rail1", "10.0.2.4/24")
    site.given(TRAIN, limit=["late"])
    site.restore(*backup)
    site.api.call("PATCH", f"{OURS}/hostinterfaces/late", {"spec": facts})
    site.restart_api_servers()
    site.add_node("next")
    assert "Reach late" in site.run(TRAIN, unreachable=["late"], **TOLERANT).failures
    site.assert_no_address_is_out_twice()


def lone_latecomer(site):
    """Returns a backup from before a run that reached only the new node `late`."""
    site.given(TRAIN)
    backup = backup_of(site)
    site.add_node("late")
    site.given(TRAIN, limit=["late"])
    return backup


def run_without(site, node):
    """A run on the whole inventory, which the node has left."""
    machine = site.fabric.nodes.pop(node)
    try:
        return site.run(TRAIN)
    finally:
        site.fabric.nodes[node] = machine


@pytest.mark.parametrize("evidence", ["its labels", "its new registration"])
def test_a_node_that_has_left_the_inventory_shows_a_restore_by_its_node_object(site, evidence):
    backup = lone_latecomer(site)
    if evidence == "its labels":
        site.restore(*backup)
        site.api.call("DELETE", f"{OURS}/hostinterfaces/late")
    else:
        site.restore(*backup, "late")
        site.restart_api_servers()
        site.annotate(LEASE, "multinic.fms.io/nodes-listed", "2020-01-01T00:00:00Z")
        site.register("late")
    site.add_node("next")
    for _run in range(2):
        assert "late" in run_without(site, "late").failures
        assert site.files("next") == {}
    site.given(TRAIN)
    assert (site.blocks()[0, "late"], site.blocks()[0, "next"]) == ("192.168.3.0/24", "192.168.4.0/24")


def test_nodes_that_were_never_in_the_inventory_hold_nothing_up_after_a_restart(site):
    site.api.register_node("worker", "10.99.0.101")
    site.given(TRAIN)
    site.restart_api_servers()
    site.add_node("next")
    site.given(TRAIN)

    # A newer one could be a node that a restore has forgotten, until someone says that it holds nothing.
    site.api.register_node("control-plane", "10.99.0.100")
    role = {"node-role.kubernetes.io/control-plane": ""}
    site.api.call("PATCH", "/api/v1/nodes/control-plane", {"metadata": {"labels": role}})
    site.annotate(LEASE, "multinic.fms.io/nodes-listed", "2020-01-01T00:00:00Z")
    site.restart_api_servers()
    site.add_node("last")
    assert "Reach worker, or name" in site.run(TRAIN).failures
    site.given(TRAIN, release_nodes=["worker"])


def test_a_restart_alone_holds_nothing_up(site):
    site.given(TRAIN)
    site.restart_api_servers()
    site.add_node("next")
    site.given(TRAIN, unreachable=["node-3"], **TOLERANT)
    site.add_node("last")
    site.given(TRAIN, limit=["last"])


def test_every_way_to_use_a_network_counts(site):
    primary = json.dumps([{"name": "kube-system/train-0", "ips": ["192.168.0.1"], "default": True}])
    marks = {"v1.multus-cni.io/default-network": "train-0", "k8s.v1.cni.cncf.io/network-status": primary}
    site.given(TRAIN)
    spec = {"nodeName": "node-1", "containers": [{"name": "main", "image": "none"}], "terminationGracePeriodSeconds": 0}
    site.api.call(
        "POST", "/api/v1/namespaces/default/pods", {"metadata": {"name": "job", "annotations": marks}, "spec": spec}
    )
    site.attach(nodes=["node-1"])
    status = {"podIP": "192.168.0.1", "podIPs": [{"ip": "192.168.0.1"}]}
    site.api.call("PATCH", "/api/v1/namespaces/default/pods/job/status", {"status": status})
    assert "192.168.0.1" not in site.given(TRAIN).warnings
    assert "1 pod (default/job) uses it" in site.run(network("other", subnet="172.20.0.0/16")).failures
