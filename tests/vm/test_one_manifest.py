"""From bare NICs to RDMA between pods with one manifest. Rail 0 is one layer 2, and rail 1 is routed.

Real: the playbook over SSH, systemd, networkd, udev, igb and its VFs, the CNI plugins, soft-RoCE and ib_write_bw.
Stand-ins: a bridge and the kernel's forwarding for the switches, network namespaces for pods, the lab's Multus,
`vfs_of` for the SR-IOV device plugin, and `offer` for what kubelets report of both device plugins.
"""

import difflib
import json
import re
from contextlib import ExitStack

import pytest
import yaml

from lab.light import nads_of
from lab.paths import LabError
from lab.vm.guest import RAILS, Guest
from lab.vm.pods import GuestPod
from tests.support.builders import API
from tests.support.rdma import offer
from tests.support.servers import INTERFACES, assert_rdma
from tests.support.site import OURS

HOST = {"mtu": 9000, "vfs": 2}
SHARED = [f"rdma/rail{rail}" for rail in RAILS]


def manifest(servers, name, subnet, plugin, prefix, **spec):
    rails = [{"name": f"rail{n}", "interfaceName": servers.nic_names(n), "resourceName": f"{prefix}{n}"} for n in RAILS]
    rails[0]["host"] = {"subnet": "10.0.1.0/24"}
    rails[1]["gateway"] = "block"
    spec |= {"subnet": subnet, "capacity": {"rails": 2, "nodes": 16}, "plugin": {"type": plugin}}
    return {
        "apiVersion": API,
        "kind": "MultiNicNetwork",
        "metadata": {"name": name},
        "spec": spec | {"host": HOST, "rails": rails},
    }


def manifests(servers):
    return (
        manifest(servers, "shared", "172.21.0.0/20", "macvlan", "rdma/rail", rdmaDevicePlugin={"enabled": True}),
        manifest(servers, "own", "172.22.0.0/20", "host-device", "example.com/vf"),
    )


@pytest.fixture(scope="module")
def fleet(servers):
    yield from served(servers, manifests(servers))


def served(servers, networks):
    servers.clear_switches()
    servers.switch(0)
    servers.run(*networks)
    for route in servers.exported("shared.routes") + servers.exported("own.routes"):
        if route["rail"] == "rail1":
            servers.route(1, route["node"], f"{route['gateway']}/{route['prefix'].partition('/')[2]}")
    yield servers
    for guest in servers.guests:
        offer(servers, guest.name, *SHARED, *(f"example.com/vf{rail}" for rail in RAILS), amount=None)


def vfs_of(fleet, guest):
    """Resource -> its VFs' PCI addresses, by the config that the run exported for the SR-IOV device plugin."""
    return {
        f"{entry['resourcePrefix']}/{entry['resourceName']}": guest.run(
            f"for vf in /sys/class/net/{name}/device/virtfn*; do basename $(readlink $vf); done"
        ).split()
        for entry in fleet.exported("own.sriov-devices")["resourceList"]
        for name in set(entry["selectors"]["pfNames"]) & set(guest.nics)
    }


def start_pods(fleet, network):
    return fleet.start_pods(network, lambda guest: vfs_of(fleet, guest) if network == "own" else {})


def assert_a_run_changes_nothing(fleet):
    def facts():
        listed = fleet.api.call("GET", f"{OURS}/hostinterfaces")["items"]
        return yaml.safe_dump([found["spec"] for found in listed]).splitlines()

    before, output = facts(), fleet.run(*manifests(fleet))
    assert not (rewritten := "\n".join(difflib.unified_diff(before, facts(), n=12))), rewritten
    assert re.findall(r"\bchanged=(\d+)", output) == ["0"] * 3, output
    return output


def link(pod, interface):
    return json.loads(pod.run(f"ip -json -details link show {interface}"))[0]


def wait_for_carrier(fleet, guest, is_on):
    fleet.wait(guest, " && ".join(f"grep -x {int(is_on)} /sys/class/net/{nic}/carrier" for nic in guest.nics))


def test_a_second_run_changes_nothing(fleet):
    assert re.findall(r"Left out: (\S+)", assert_a_run_changes_nothing(fleet)) == ["enp0s2"]


def test_the_pcie_tree_is_known(fleet):
    for guest in fleet.guests:
        found = fleet.api.call("GET", f"{OURS}/hostinterfaces/{guest.name}")["spec"]
        nics = {nic["interfaceName"]: nic for nic in found["interfaces"] + found["otherInterfaces"]}
        facts = [tuple(nics[name][key] for key in ("driver", "sriovRole", "numaNode")) for name in guest.nics]
        assert facts == [("igb", "pf", 0), ("igb", "pf", 1)]


def test_the_networks_are_ready_only_once_the_nodes_offer_their_devices(fleet):
    assert [fleet.status(name)["readyNodes"] for name in ("shared", "own")] == ["0/2", "0/2"]
    assert "Run the SR-IOV device plugin" in fleet.status("own")["message"]
    for guest in fleet.guests:
        offer(fleet, guest.name, *SHARED)
        for resource, vfs in vfs_of(fleet, guest).items():
            offer(fleet, guest.name, resource, amount=str(len(vfs)))
    fleet.run(*manifests(fleet))
    assert [fleet.status(name)["readyNodes"] for name in ("shared", "own")] == ["2/2", "2/2"]


def test_each_pod_of_a_node_gets_a_vf_of_its_own_and_gives_it_back(fleet):
    guest, other = fleet.guests
    annotation, vfs = fleet.status("own")["podAnnotation"], vfs_of(fleet, guest)

    def on_the_node():
        return len(guest.run("ls -d /sys/class/net/*/device/physfn || true").split())

    with ExitStack() as stack:

        def start(where, name, devices):
            pod = GuestPod(where, name).start(annotation, nads_of(fleet.api), devices)
            stack.callback(pod.stop)
            return pod

        peer = start(other, "peer", vfs_of(fleet, other))
        for turn in range(HOST["vfs"]):
            pod = start(guest, f"pod{turn}", {resource: [found[turn]] for resource, found in vfs.items()})
            assert [link(pod, name)["parentdev"] for name in INTERFACES] == [found[turn] for found in vfs.values()]
            assert_rdma((pod, peer))
        assert (on_the_node(), set(guest.nics) - set(guest.run("ls /sys/class/net").split())) == (0, set())
        assert_a_run_changes_nothing(fleet)
    assert on_the_node() == HOST["vfs"] * len(RAILS)


@pytest.mark.parametrize(("network", "driver"), [("shared", "macvlan"), ("own", "pci")])
def test_rdma_on_both_fabrics(fleet, network, driver):
    client, server = pods = start_pods(fleet, network)
    try:
        links = [link(client, interface) for interface in INTERFACES]
        kinds = [(one.get("linkinfo", {}).get("info_kind") or one["parentbus"], one["mtu"]) for one in links]
        assert kinds == [(driver, 9000)] * 2
        routes = [client.run(f"ip route get {server.addresses[interface]}") for interface in INTERFACES]
        assert [" via " in route for route in routes] == [False, True]
        assert_rdma(pods)
    finally:
        fleet.stop(pods)


def test_rdma_after_a_reboot_and_a_pulled_cable_with_no_run_in_between(fleet):
    def boot_ids():
        return set(fleet.each(lambda guest: guest.run("cat /proc/sys/kernel/random/boot_id")))

    def addresses():
        return fleet.each(lambda guest: guest.run(f"ip -4 -brief address show {guest.nics[0]}").split()[2:])

    earlier_boots, earlier_addresses = boot_ids(), addresses()
    fleet.each(Guest.cut_power)
    fleet.each(Guest.wait_for_boot)
    fleet.each(lambda guest: guest.run("systemctl is-system-running --wait"))
    fleet.each(lambda guest: wait_for_carrier(fleet, guest, True))
    assert boot_ids().isdisjoint(earlier_boots)
    assert addresses() == earlier_addresses == [["10.0.1.2/24"], ["10.0.1.3/24"]]

    pairs = [start_pods(fleet, network) for network in ("shared", "own")]
    try:
        for pods in pairs:
            assert_rdma(pods)

        guest = fleet.guests[0]
        for is_on in (False, True):
            for rail in RAILS:
                guest.set_carrier(rail, is_on)
            wait_for_carrier(fleet, guest, is_on)
            for client, server in pairs:
                for address in server.addresses.values():
                    if is_on:
                        fleet.wait(guest, f"ip netns exec {client.name} ping -c1 -W2 {address}")
                    else:
                        with pytest.raises(LabError, match=r"100% packet loss|unreachable"):
                            client.run(f"ping -c1 -W1 {address}")
        for pods in pairs:
            assert_rdma(pods)
        assert addresses() == earlier_addresses
    finally:
        for pods in pairs:
            fleet.stop(pods)
