"""What a node refuses, and what a run says of its leases and routes. Each test does what the message says."""

import errno
import subprocess
import sys
from pathlib import Path

import pytest

from ansible_collections.multinic.gitops.plugins.module_utils import connection, links, pod_entry, purge, systemd
from ansible_collections.multinic.gitops.plugins.module_utils.netlink import Netlink
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.report.summary import Report
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.workspace import Workspace
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.kinds import ROLE
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.transport import trials
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.transport.delivery import reply_of
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.transport.pod import PodTransport
from ansible_collections.multinic.gitops.plugins.plugin_utils.site.uninstall import sweep
from lab.fabric import Node
from lab.light import nads_of
from lab.multus_standin import Multus, run_plugins
from lab.paths import COLLECTIONS
from tests.support.builders import L3, network, plugin
from tests.support.cluster import Result
from tests.support.daemons import THROUGH_DAEMONS, config, table
from tests.support.hosts import SyntheticHost
from tests.support.kubelet_standin import ended
from tests.support.managed import SOCKET, UNIT, managed
from tests.support.multinic_run import Run
from tests.support.nics import rails, train
from tests.support.nodes import ip

pytestmark = pytest.mark.slow
TRAIN = network()


@pytest.fixture
def one(bare_site):
    """One node, with an address on each of its two rails."""
    bare_site.add_node("node-1")
    return bare_site


@pytest.fixture
def bare(bare_site):
    """One node, whose rails' NICs are down and have no address."""
    node = bare_site.add_node("node-1", rails=())
    for rail in (0, 1):
        bare_site.fabric.plug(node, f"eth{rail + 1}", f"rail{rail}")
        node.netns.ip(f"link set eth{rail + 1} down")
    return bare_site


def assert_is_ready(site, *manifests, **options):
    result = site.given(*manifests, **options)
    assert site.status()["configStatus"] == "Success"
    return result


def remove_sandbox(site, pod, conf_dir=None):
    """What the runtime does for a pod that is deleted or evicted, and for `crictl rmp --force`."""
    multus = Multus({"confDir": conf_dir or pod.node.conf_dir}, nads_of(site.api), {})
    for attachment in multus.networks(site.status()["podAnnotation"], "default"):
        with pod.node.netns.entered():
            run_plugins("DEL", attachment, pod.netns.name, str(pod.netns.path))


def move(monkeypatch, place):
    monkeypatch.setattr(Node, place, property(lambda node: node.home / "elsewhere"))


@pytest.mark.parametrize(
    ("subnet", "taken"), [("10.0.1.0/24", "10.0.1.2/24"), ("fd00:1::/64", "fd00:1::2/64 nodad")], ids=["ARP", "DAD"]
)
def test_an_address_that_another_machine_has_is_reserved(bare, subnet, taken):
    """test_shared_subnets.py excludes it."""
    manifest, address = network(rails=rails({"subnet": subnet})), taken.partition("/")[0]
    bare.fabric.switches.ip(f"address add {taken} dev rail0")
    with bare.fabric.nodes["node-1"].netns.entered():
        Path("/proc/sys/net/ipv6/conf/eth1/accept_dad").write_text("1")
    assert f"has {address} already. The NICs are as they were. Add the address to" in bare.run(manifest).failures
    assert_is_ready(bare, manifest, reserved_ranges=[address])


@pytest.mark.parametrize("way", ["another NIC", "another connection"])
def test_a_nic_that_has_come_to_carry_the_connection_is_not_repaired(one, monkeypatch, way):
    def rail(nic):
        return network(rails=[{"name": "a", "interfaceName": nic, "host": {"mtu": 1400}}])

    one.given(rail("eth1"))
    ip(one, "node-1", "link set eth1 mtu 1300")
    monkeypatch.setattr(connection, "_ssh_connection", lambda: "10.0.1.200 50000 10.0.1.1 22")
    assert "Select another NIC. If it carries only this connection" in one.run(rail("eth1")).failures
    if way == "another connection":
        monkeypatch.setattr(connection, "_ssh_connection", lambda: "10.99.0.254 50000 10.99.0.1 22")
    assert_is_ready(one, rail("eth2" if way == "another NIC" else "eth1"))


@pytest.mark.parametrize("way", ["spec", "driver"])
def test_an_mtu_that_the_nic_refuses(bare, way):
    # A macvlan stands in for a driver with a limit, which is its parent's MTU.
    ip(bare, "node-1", "link set eth2 name lower up", "link add eth2 link lower type macvlan")
    assert "Correct spec.host or spec.vlan, or the NIC's driver" in bare.run(train()).failures
    if way == "driver":
        ip(bare, "node-1", "link set lower mtu 9000")
    assert_is_ready(bare, train(mtu=9000 if way == "driver" else 1500))


def test_a_kernel_without_vlans(bare, monkeypatch):
    def refuse(*_arguments):
        """A stand-in for rtnl_newlink's answer to a kind of link that the kernel lacks."""
        raise OSError(errno.EOPNOTSUPP, "Operation not supported")

    monkeypatch.setattr(Netlink, "add_vlan", refuse)
    assert "a kernel with the module 8021q and a NIC that can tag, or remove" in bare.run(train(vlan=110)).failures
    assert_is_ready(bare, train())


def test_vfs_are_made_where_sysfs_can_be_written(bare, monkeypatch):
    """On a synthetic sysfs, mounted as a pod has it, and then as root has it on the node."""
    monkeypatch.setattr(links, "VF_SECONDS", 0)
    tree = SyntheticHost(bare.fabric.nodes["node-1"].home / "sys")
    tree.nic("eth1", device=tree.pci("0000:3b:00.0", "15b3", "101d", "mlx5_core", sriov_totalvfs=8, sriov_numvfs=0))
    manifest = network(plugin=plugin("sriov"), rails=rails({"vfs": 4}, resourceName="example.com/rail0"))
    devices = tree.root / "devices"
    subprocess.run(["mount", "--bind", "-o", "ro", devices, devices], check=True)
    try:
        assert "Reach it as root, with multinic_transport=ansible" in bare.run(manifest).failures
    finally:
        subprocess.run(["umount", devices], check=True)
    bare.given(manifest)
    assert (devices / "0000:3b:00.0/sriov_numvfs").read_text() == "4"


def test_a_subnet_that_cuts_the_node_off_from_the_controller_is_changed(bare, monkeypatch):
    monkeypatch.setattr(trials, "UNDO_SECONDS", 2)
    send, node = Run._send, bare.fabric.nodes["node-1"]

    def from_afar(run, name, orders):
        bare.wait_until(lambda: "dev mgmt0" in node.netns.ip("route get 10.0.1.200"))
        return send(run, name, orders)

    monkeypatch.setattr(Run, "_send", from_afar)
    failures = bare.run(network(rails=rails({"subnet": "10.0.1.0/24"}))).failures
    assert "so it has undone that. Check spec.host against the node's own routes" in failures
    monkeypatch.setattr(trials, "UNDO_SECONDS", 60)
    assert_is_ready(bare, network(rails=rails({"subnet": "10.0.7.0/24"})))


@pytest.mark.parametrize("way", ["drain", "override"])
def test_a_removal_that_would_set_a_nic_down_under_pods(bare, way):
    rider = network("other", subnet="172.20.0.0/16", rails=rails(None))
    bare.given(train())
    # So that the rider has a node left.
    other = bare.add_node("node-2", rails=())
    for rail in (0, 1):
        bare.fabric.plug(other, f"eth{rail + 1}", f"rail{rail}")
    bare.given(train(), rider)
    bare.add_pod("job", "node-1", "other-0")
    said = bare.run(rider, max_prune_percent=100).failures
    assert "Drain the node, or set multinic_allow_removal_in_use=train" in said
    if way == "drain":
        bare.delete_pod("job")
    bare.given(rider, max_prune_percent=100, allow_removal_in_use=["train"] if way == "override" else [])
    assert list(bare.inspect("node-1")["held"]) == ["other"]


def test_a_strangers_file_with_our_name_is_removed(one):
    theirs = one.fabric.nodes["node-1"].conf_dir / "00-copy.conflist"
    # One that is there earlier stops the plan.
    run = one.start(TRAIN).plan()
    theirs.parent.mkdir()
    theirs.write_text('{"name": "train-0"}')
    assert f"{theirs} is not ours and takes the name train-0. Remove it." in run.configure().publish().failures
    theirs.unlink()
    assert_is_ready(one, TRAIN)


@pytest.mark.parametrize(
    ("place", "advice"),
    [("conf_dir", "Set it back, or drain the node first."), ("data_dir", "Set it back, or drain the node.")],
)
def test_a_directory_with_leases_is_set_back_or_moves_after_a_drain(one, monkeypatch, place, advice):
    one.given(TRAIN)
    (pod,), conf_dir = one.attach(), one.fabric.nodes["node-1"].conf_dir
    with monkeypatch.context() as mistake:
        move(mistake, place)
        said = one.run(TRAIN).failures
    assert ("Pods hold leases" in said, advice in said) == (True, True)
    assert_is_ready(one, TRAIN)
    remove_sandbox(one, pod, conf_dir)
    move(monkeypatch, place)
    assert_is_ready(one, TRAIN)


def test_a_pod_that_starts_while_the_leases_move_is_drained(one, monkeypatch):
    one.given(TRAIN)
    move(monkeypatch, "data_dir")
    run = one.start(TRAIN).plan()
    (pod,) = one.attach()
    assert "elsewhere. Drain the node first." in run.configure().publish().failures
    remove_sandbox(one, pod)
    assert_is_ready(one, TRAIN)
    assert one.inspect("node-1")["dataDirs"]["train"].endswith("elsewhere")


@pytest.mark.parametrize("words", ["this node has seen", "a newer ledger"])
def test_a_run_that_another_has_overtaken_is_run_again(one, words):
    edited = network(subnet="172.20.0.0/16")
    one.given(TRAIN)
    stalled = one.start(edited, allow_renumber=["train"]).plan()
    one.expire_lease()
    if words == "a newer ledger":
        one.given(network("other", subnet="172.21.0.0/16"), max_prune_percent=100)
    one.given(TRAIN, allow_renumber=["train"], max_prune_percent=100)
    said = reply_of(stalled.configure().workspace, "node-1")["errors"]["train"]
    assert (words in said, said.endswith("Run again.")) == (True, True)
    assert_is_ready(one, edited, allow_renumber=["train"])


def test_a_pod_with_a_new_nodes_address_is_deleted(site):
    shared = network(subnet=None, hostBlock=2)
    site.given(shared)
    (pod,) = site.attach(nodes=["node-1"])
    site.add_node("node-4")
    assert "A pod has 10.0.1.4, 10.0.2.4, which a node or a router has too. Delete" in site.run(shared).failures
    remove_sandbox(site, pod)
    assert site.attach(nodes=["node-1"])[0].addresses("net1-0") == ["10.0.1.5"]
    assert_is_ready(site, shared)


def test_a_sandbox_whose_pod_has_gone_is_removed(one):
    manifest = network(subnet="172.29.9.0/25", hostBlock=2)
    one.given(manifest)
    (pod,) = one.attach()
    assert "remove it with `crictl rmp --force`" in one.given(manifest, repair_allocations=True).warnings
    remove_sandbox(one, pod)
    assert "lease" not in assert_is_ready(one, manifest, repair_allocations=True).warnings


def test_one_run_through_ansible_spares_the_daemon_a_flush(site, daemons):
    """test_daemon.py allows the flush."""
    manifests = network(dataPlane="daemon", **L3), config()
    daemons()
    site.given(*manifests, **THROUGH_DAEMONS)
    ip(site, "node-1", "address flush dev eth1", "address add 10.0.1.99/24 dev eth1")
    assert "Run once with multinic_transport=ansible" in site.run(*manifests, **THROUGH_DAEMONS).failures
    site.given(*manifests)
    site.given(*manifests, **THROUGH_DAEMONS)
    assert "192.168.0.0/24 via 10.0.1.99 dev ens5f0" in table(site, "node-2")


def test_pods_take_rt_tables_from_a_directory(site, kubelets):
    with pytest.raises(RunError, match="Move the file into a directory"):
        kubelets.run(TRAIN, rt_tables="/rt_tables")
    assert kubelets.run(TRAIN, rt_tables="/etc/rt_tables").failures == ""


@pytest.mark.parametrize(
    "advice", ["Error. Mend that, and run the uninstall again", "network. Run the uninstall again"]
)
def test_an_uninstall_that_could_not_clean_a_node_is_repeated(site, kubelets, advice):
    options = {"transport": "pod", "pod_image": "python:3", "limit": [], "max_prune_percent": 100}
    node = site.fabric.nodes["node-2"]

    def uninstall(mishap):
        run, report = Run(site, **options), Report()
        run.options["leaving"] = ["MultiNicNetwork"]
        assert run.begin().plan().configure().publish().failures == ""
        mishap()
        for name, own in site.fabric.nodes.items():
            if (name, "remove") not in kubelets.states:
                value = purge.remove({}, {"conf_dir": str(own.conf_dir), "data_dir": str(own.data_dir)})
                kubelets.states[name, "remove"] = ended(pod_entry.ANSWER + pod_entry.pack({"value": value}))

        def clean(driver):
            return PodTransport.prepare(driver, run.options).purge(driver, report)

        begin = run.options | {"check_mode": False, "parent": None, "leaving": []}
        sweep(run.client, Workspace.create(site.home), ROLE, begin, report, clean)
        kubelets.states.clear()
        return Result(report, [], []).failures

    def mishap():
        if "Mend" in advice:
            kubelets.states["node-2", "remove"] = ended("MemoryError", 1)
            return
        # As from a backup of its disk.
        for path, text in files.items():
            path.write_text(text)

    site.remove_crds()
    site.given(TRAIN)
    files = {path: path.read_text() for path in node.conf_dir.rglob("train*")}
    assert advice in uninstall(mishap)
    assert (uninstall(lambda: None), list(node.conf_dir.iterdir())) == ("", [])


# After the imports, which another user may have no right to read.
_RELOAD = f"""
import os, subprocess, sys
sys.path.append({str(COLLECTIONS)!r})
from {systemd.__name__} import NodeError, Systemd
os.seteuid(int(sys.argv[1]))
try:
    manager = Systemd()
    manager.connect()
    if sys.argv[2:]:
        subprocess.run(sys.argv[2:], check=True)
    manager.reload()
except NodeError as error:
    print(error)
"""


def test_the_real_systemd_takes_root_and_a_second_try(one):
    routed, drop_in = network(vlanMode="l3"), f"systemd/system/{UNIT}.d/upgrade.conf"
    with managed(one, "none") as machine:

        def reload(user, *meanwhile):
            return machine.run(sys.executable, "-c", _RELOAD, user, *meanwhile).strip()

        assert reload("65534").endswith("Run as root.")
        assert reload("0", "systemctl", "daemon-reexec") == "systemd has closed the connection. Run again."
        assert reload("0") == ""

        # As when its package is upgraded during a run.
        machine.write(drop_in, "[Service]\nExecStartPre=systemctl daemon-reexec\n")
        assert "systemd has closed the connection. Run again." in one.run(routed).failures
        (machine.etc / drop_in).unlink()
        assert_is_ready(one, routed)
        assert machine.unit(SOCKET, "ActiveState") == "active"
