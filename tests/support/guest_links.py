"""What runs on the guest kernel to show how it treats VRFs, macvlan, ipvlan and other virtual devices."""

import json
import subprocess
import time

from ansible_collections.multinic.gitops.plugins.module_utils.node import Node
from lab.fabric import Fabric
from lab.multus_standin import start_pod
from lab.paths import LabError
from lab.traffic import probe_all, reaches

PORTS = ("eth1", "eth2", "eth3", "eth4", "eth5")
ON_PORTS = ("ipvlan0", "macvlan0", "vlan0", "bond0")


def rail_in_a_vrf(home):
    """Two nodes whose rail NIC is in a VRF: what discovery and the kernel say, and whether macvlan pods connect."""
    fabric, nodes = _one_rail(home, 2)
    for node in nodes:
        node.netns.ip("link add blue up type vrf table 10", "link set eth1 master blue")
    pods = [_pod(fabric, node, "macvlan", "bridge") for node in nodes]
    return {
        "discovered": _discover(nodes[0]),
        "links": _links(nodes[0].netns),
        "routes": json.loads(_run(nodes[0].netns, "ip", "-json", "route", "show", "table", "all")),
        "reached": [probe.reached for probe in probe_all(pods)],
    }


def second_plugin(home, first, second):
    """The error of a second pod's plugin on one NIC while the first pod runs, and after its interface has gone."""
    fabric, (node,) = _one_rail(home, 1)
    pod = _pod(fabric, node, *first)
    beside = _error_of(fabric, node, *second)
    pod.netns.ip("link delete net1")
    return {"beside": beside, "after": _error_of(fabric, node, *second)}


def hidden_holder(home, theirs, ours, command):
    """Someone else's pod holds the NIC. What discovery and the command show, and our error before and after."""
    fabric, (node,) = _one_rail(home, 1)
    alone = _discover(node)
    pod = _pod(fabric, node, *theirs)
    with pod.netns.entered():
        process = subprocess.Popen(["sleep", "600"])
    found = {"is_discovered": _discover(node) != alone, "before": _error_of(fabric, node, *ours)}
    sections = _run(node.netns, *command.split()).split("netns: ")[1:]
    named = [section.split()[0] for section in sections if "link/ether" in section]
    found["is_found"] = [_run(node.netns, "ip", "netns", "pids", name).split() for name in named] == [
        [str(process.pid)]
    ]
    # As the runtime stops a pod.
    process.kill()
    process.wait()
    pod.netns.ip("link delete net1")
    return found | {"after": _error_of(fabric, node, *ours)}


def second_ipvlan_mode(home):
    """An l2 pod's mode and whether another node's pod reaches it: alone, beside an l3 pod, and after that has gone."""
    fabric, nodes = _one_rail(home, 2)
    pod, peer = (_pod(fabric, node, "ipvlan", "l2") for node in nodes)

    def look():
        for each in (pod, peer):
            each.netns.ip("neighbour flush all")
        link = _links(pod.netns)["net1"]
        return {
            "mode": link["linkinfo"]["info_data"]["mode"],
            "arp": "NOARP" not in link["flags"],
            "reached": reaches(peer, pod, "net1", timeout=2),
        }

    alone = look()
    second = _pod(fabric, nodes[0], "ipvlan", "l3")
    beside = look()
    second.netns.ip("link delete net1")
    return {"alone": alone, "beside": beside, "after": look()}


def virtual_devices(home):
    """One device of each kind, as netlink, sysfs and discovery show it, with its cable in and pulled."""
    fabric = Fabric(home)
    node = fabric.add_node("node-1")
    for port in PORTS:
        fabric.plug(node, port, port)
    node.netns.ip(
        "link add ipvlan0 link eth1 up type ipvlan mode l2",
        "link add macvlan0 link eth2 up type macvlan mode bridge",
        "link add vlan0 link eth3 up type vlan id 7",
        "link add bond0 up type bond mode active-backup miimon 100",
        "link set eth4 down",
        "link set eth4 master bond0",
        "link add vrf0 up type vrf table 10",
        "link set eth5 master vrf0",
        "link add dummy0 up type dummy",
    )
    plugged = _states(node, "up")
    ports = [name for name, link in _links(fabric.switches).items() if link.get("master") in PORTS]
    fabric.switches.ip(*(f"link set {port} down" for port in ports))
    return {"plugged": plugged, "pulled": _states(node, "down")}


def _states(node, awaited):
    """Each device's facts, once all that depend on a cable are `awaited`, or after a minute."""
    # The kernel passes a change of carrier on from a work queue, about once a second.
    for _attempt in range(120):
        links = _links(node.netns)
        is_up = {links[name]["operstate"] in ("UP", "UNKNOWN") for name in (*PORTS, *ON_PORTS)}
        if is_up == {awaited == "up"}:
            break
        time.sleep(0.5)
    discovered = _discover(node)
    files = [f"/sys/class/net/{name}/{file}" for name in links for file in ("operstate", "carrier")]
    values = iter(_run(node.netns, "cat", *files).split())
    return {
        name: {"netlink": link, "sysfs": (next(values), next(values)), "discovered": discovered.get(name)}
        for name, link in links.items()
    }


def _one_rail(home, count):
    fabric = Fabric(home)
    nodes = [fabric.add_node(f"node-{number}") for number in range(1, count + 1)]
    for number, node in enumerate(nodes, start=1):
        fabric.plug(node, "eth1", "rail", f"10.0.1.{number}/24")
    return fabric, nodes


def _pod(fabric, node, plugin, mode):
    # All nodes share one store of leases, so their pods' addresses differ.
    ipam = {"type": "host-local", "subnet": "192.168.0.0/24", "dataDir": str(fabric.home / "leases")}
    config = {"cniVersion": "1.0.0", "type": plugin, "mode": mode, "master": "eth1", "ipam": ipam}
    return start_pod(fabric, node, "rail", lambda _namespace, _name: {"spec": {"config": json.dumps(config)}})


def _error_of(fabric, node, plugin, mode):
    try:
        _pod(fabric, node, plugin, mode)
    except LabError as error:
        return str(error)
    return None


def _discover(node):
    with node.netns.entered():
        facts = Node(str(node.conf_dir), str(node.data_dir), None, str(node.home / "rt_tables")).inspect(
            node.home / "sys"
        )
    return {nic["interfaceName"]: nic for nic in facts["interfaces"]}


def _links(netns):
    return {link["ifname"]: link for link in json.loads(_run(netns, "ip", "-json", "-details", "link", "show"))}


def _run(netns, *command):
    """The output of a command that sees the namespace's own sysfs."""
    return subprocess.check_output(["ip", "netns", "exec", netns.name, *command], text=True)
