"""Advice about a spec that is wrong whatever the cluster holds."""

import json

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import kinds
from tests.support.builders import L3
from tests.support.paper_steps import (
    DAEMON,
    INLINE,
    NETS,
    NODE_PLANE,
    WHEREABOUTS,
    advice,
    anew,
    both_nics,
    create,
    follow,
    manifest,
    nic,
    pod,
    rails,
    rename,
    succeed,
    using,
)

pytestmark = pytest.mark.slow

SIZED = {"capacity": {"rails": 8, "nodes": 256}, "ipam": None}
HOST_IPAM = {"ipam": {"type": "host-device-ipam"}}
HOST_LOCAL = {"ipam": {"type": "host-local", "subnet": "10.8.0.0/16"}}
OURS = {"ipam": {"type": "multi-nic-ipam", "interfaceBlock": 2, "hostBlock": 6}}
PER_NIC = {f"eth{rail}": {"range": f"10.8.{rail}.0/24"} for rail in (1, 2)}
MULTI_CONFIG = {"ipam": {"type": "multi-config", "ipam_type": "whereabouts", "args": PER_NIC}}
SUPERNETS = rails({"supernet": NETS[0]}, {"supernet": NETS[1]})
VF_RESOURCES = rails({"resourceName": "nvidia.com/rail0"}, {"resourceName": "nvidia.com/rail1"})
NIC_POLICY = create(
    kinds.NIC_POLICY, "policy", spec={"sriovDevicePlugin": {"config": '{"resourceList": [{"resourceName": "vfs"}]}'}}
)


def routes(*listed):
    return {"routes": list(listed)}


def pins(*listed):
    return {"pinnedBlocks": [{"node": "node-1"} | one for one in listed]}


@advice(
    ("Write one such as 10.0.1.1", L3 | rails({"gateways": ["leaf"]}), [rails({"gateways": ["10.0.1.1"]})]),
    ("Write one such as 10.8.0.0/16", {"subnet": "10.8.0.0"}, {"subnet": "10.8.0.0/16"}),
    ("Write 10.8.0.0/16", {"subnet": "10.8.0.1/16"}, {"subnet": "10.8.0.0/16"}),
    (
        "Write a network, an address, or a range",
        {"excludeCIDRs": ["192.168.0.10-19"]},
        {"excludeCIDRs": ["192.168.0.8/29", "192.168.0.20", "10.8.0.10-10.8.0.19"]},
    ),
    ("Add it, or a spec.capacity", {"ipam": None}, OURS, SIZED),
    ("Add one, such as 0.3.1", {"plugin": {"type": "macvlan"}}, using("macvlan")),
    (
        "Remove spec.ipam, or remove spec.capacity and give spec.plugin.cniVersion",
        SIZED | WHEREABOUTS | {"plugin": {"type": "macvlan"}},
        {"ipam": None},
        {"capacity": None} | using("macvlan"),
    ),
    ("Keep one form", SIZED | OURS, {"ipam": None}, {"capacity": None}),
    ("Correct it, or write it as a YAML mapping", {"ipam": "{type"}, {"ipam": json.dumps(OURS["ipam"])}, OURS),
    ("must be a plugin's name, such as multi-nic-ipam", {"ipam": '{"type": 1}'}, OURS),
    ("Give a plugin's name, without a path", {"ipam": {"type": "/opt/cni/bin/dhcp"}}, {"ipam": {"type": "dhcp"}}),
    ("Did you mean multi-nic-ipam?", {"ipam": OURS["ipam"] | {"type": "multinic-ipam"}}, OURS),
    ("the same addresses. Use multi-nic-ipam", HOST_LOCAL, OURS),
    ("the same addresses. Use whereabouts", INLINE | HOST_LOCAL, WHEREABOUTS),
    ("Set spec.plugin.type to host-device", HOST_IPAM, using("host-device")),
    ("Set spec.plugin.type to mellanox", [NIC_POLICY, DAEMON | HOST_IPAM], using("mellanox")),
    ("each rail has its range already. Remove it", rails(ipam={"range": "10.8.0.0/24"}), rails()),
    ("need spec.ipam.type multi-nic-ipam. Remove them", WHEREABOUTS | pins({"hostIndex": 1}), {"pinnedBlocks": None}),
    ("as Multus needs. Rename it", rename("train", "a.b"), rename("a.b", "a-b")),
    ("spec.namespaces lists 'Default'", {"namespaces": ["Default"]}, {"namespaces": ["default"]}),
    (
        "can be called. Correct it",
        {"admission": {"globalNamespace": "A"}},
        {"admission": {"globalNamespace": "default"}},
    ),
    (
        "Ask for less, or use a larger spec.subnet",
        SIZED | {"subnet": "10.8.0.0/22"},
        {"capacity": {"rails": 8, "nodes": 32}},
        {"subnet": "10.8.0.0/16"},
    ),
    ("Use fewer bits or a larger spec.subnet", {"subnet": "10.8.0.0/24"}, {"hostBlock": 4}, {"subnet": "10.8.0.0/22"}),
    ("spec.ipam.hostBlock is 7 bits", {"subnet": None, "hostBlock": 7}, {"hostBlock": 4}, {"subnet": "10.8.0.0/16"}),
    ("Use at most 12", {"subnet": "fd00::/48", "interfaceBlock": 13}, {"interfaceBlock": 12}),
    (
        "For IPv6 alone, use spec.subnet",
        {"subnet": None, "ipv6Subnet": "fd00::/48"},
        {"subnet": "10.8.0.0/16"},
        {"subnet": "fd00::/48", "ipv6Subnet": None},
    ),
    ("Remove the route", routes({"dst": "fd00::/8"}), routes()),
    (
        "Use an address in the subnet, or none",
        routes({"dst": "10.50.0.0/16", "gw": "10.0.1.254"}),
        routes({"dst": "10.50.0.0/16", "gw": "192.168.63.254"}),
        routes({"dst": "10.50.0.0/16"}),
    ),
    ("Give one of them", pins({}), pins({"hostIndex": 5}), pins({"podCIDR": "192.168.5.0/24"})),
    ("Pin another", pins({"hostIndex": 64}), pins({"hostIndex": 63})),
    ("The nearest is 192.168.5.0/24", pins({"podCIDR": "192.168.5.0/25"}), pins({"podCIDR": "192.168.5.0/24"})),
    ("Keep one of the two pins", pins({"hostIndex": 1}, {"hostIndex": 2}), pins({"hostIndex": 2})),
    ("Pin one of its blocks", pins({"podCIDR": "10.8.0.0/24"}), pins({"podCIDR": "192.168.5.0/24"})),
)
def test_addresses(case):
    follow(*case)


@advice(
    (
        "Undo the edit, or remove the network, run, and add it again",
        [INLINE, succeed, NODE_PLANE],
        INLINE,
        anew(),
    ),
    ("spec.rails is beyond upstream's daemon", [DAEMON, succeed, pod("train"), rails()], {"rails": None}, NODE_PLANE),
    (
        "Use mellanox, or spec.dataPlane node",
        [NIC_POLICY, DAEMON | using("host-device")],
        using("mellanox"),
        NODE_PLANE,
    ),
    ("Use IPv4 in spec.subnet", DAEMON | {"subnet": "fd00::/48"}, {"subnet": "10.8.0.0/16"}, NODE_PLANE),
    ("needs spec.plugin.type ipvlan. Or use spec.dataPlane node", DAEMON | MULTI_CONFIG, using("ipvlan"), NODE_PLANE),
    ("Make the network anew with spec.dataPlane daemon", [succeed, using("aws-ipvlan")], anew(**DAEMON)),
    ("Make the network anew with spec.dataPlane node", [INLINE, succeed, OURS], anew(**NODE_PLANE)),
    (
        "Set spec.rails[].resourceName, or make the network anew with spec.dataPlane daemon and no spec.rails",
        [NIC_POLICY, rails(), succeed, using("mellanox")],
        VF_RESOURCES,
        anew(**DAEMON, rails=None),
    ),
    ("Set it to true, or use spec.dataPlane node", DAEMON | {"multiNICIPAM": None}, {"multiNICIPAM": True}, NODE_PLANE),
    ("Remove them, or use spec.dataPlane node", [DAEMON, succeed, {"vlan": 5}], {"vlan": None}, NODE_PLANE),
    ("an inline network must be made anew", [INLINE, succeed, {"host": {}}], {"host": None}, anew(**NODE_PLANE)),
    (
        "Give it a gw, remove it, or use spec.dataPlane node",
        DAEMON | routes({"dst": "10.50.0.0/16"}),
        routes({"dst": "10.50.0.0/16", "gw": "192.168.63.254"}),
        routes(),
        NODE_PLANE,
    ),
    (
        "Move it into each NIC's args",
        DAEMON | using("ipvlan") | {"ipam": MULTI_CONFIG["ipam"] | routes({"dst": "10.50.0.0/16"})},
        {"ipam": MULTI_CONFIG["ipam"] | {"args": {n: a | routes({"dst": "10.50.0.0/16"}) for n, a in PER_NIC.items()}}},
        MULTI_CONFIG,
        NODE_PLANE,
    ),
    (
        "Did you mean costOpt?",
        DAEMON | {"attachPolicy": {"strategy": "cost"}},
        {"attachPolicy": {"strategy": "costOpt"}},
    ),
    ("prefer spec.dataPlane inline for a new network", WHEREABOUTS, anew(**INLINE)),
)
def test_data_planes(case):
    follow(*case)


@advice(
    ("Did you mean macvlan?", using("macvlam"), using("macvlan")),
    (
        "Use one of: 0.3.0, 0.3.1, 0.4.0, 1.0.0, 1.1.0",
        {"plugin": {"type": "macvlan", "cniVersion": "0.2.0"}},
        *({"plugin": {"type": "macvlan", "cniVersion": version}} for version in ("0.3.0", "1.1.0")),
    ),
    ("Use spec.rails[].interfaceName", using("macvlan", master="eth1"), using("macvlan") | rails()),
    ("takes none. Remove it", using("host-device", mtu="9000"), using("host-device")),
    (
        "such as tuning, without a path",
        {"chainedPlugins": [{"type": "/tuning"}]},
        {"chainedPlugins": [{"type": "tuning"}]},
    ),
    ("own blocks. Remove it", {"chainedPlugins": [{"type": "sbr", "ipam": {}}]}, {"chainedPlugins": [{"type": "sbr"}]}),
    ("Set it to l3, or the mode to l2", using("ipvlan", mode="l3"), {"vlanMode": "l3"}, using("ipvlan", mode="l2")),
    (
        "Set the mode to l2, or use multi-nic-ipam with vlanMode l3",
        WHEREABOUTS | using("ipvlan", mode="l3"),
        using("ipvlan", mode="l2"),
        {"ipam": OURS["ipam"] | {"vlanMode": "l3"}},
    ),
    ("or set the mode to l2", {"ipam": {"type": "dhcp"}} | using("ipvlan", mode="l3"), using("ipvlan", mode="l2")),
    (
        "go to a rail. Route only what lies behind the rails, or set spec.sourceRouting",
        routes({"dst": "0.0.0.0/0"}),
        routes({"dst": "10.50.0.0/16"}),
        {"sourceRouting": True},
    ),
    (
        "for the service range to a rail. Route only what lies behind the rails, or set spec.sourceRouting",
        [create(kinds.SERVICE_RANGE, "kubernetes", spec={"cidrs": ["10.96.0.0/12"]}), routes({"dst": "10.0.0.0/8"})],
        routes({"dst": "10.50.0.0/16"}),
        {"sourceRouting": True},
    ),
    (
        "Give each its own in spec.rails[].ipam",
        INLINE | rails(),
        rails({"ipam": PER_NIC["eth1"]}, {"ipam": PER_NIC["eth2"]}),
    ),
)
def test_plugins_and_routes(case):
    follow(*case)


@advice(
    (
        "Keep one; a rail's `supernet`",
        rails() | {"masterNets": NETS},
        {"rails": None},
        SUPERNETS | {"masterNets": None},
    ),
    ("twice. Keep one", {"masterNets": NETS + NETS[:1]}, {"masterNets": NETS}),
    ("Use lower-case letters", rails({"name": "Rail0"}), rails()),
    (
        "Add one of: supernet, interfaceName, pciAddress, match, deviceClass",
        rails({"interfaceName": None}),
        rails(),
        *(
            rails({"interfaceName": None, key: value})
            for key, value in (("supernet", NETS[0]), ("pciAddress", "01:00.0"), ("match", "interfaceName == 'eth1'"))
        ),
        [
            nic("eth1", vendor="15b3"),
            manifest(kinds.DEVICE_CLASS.new("fast", spec={"ids": [{"vendor": "15b3", "products": []}]})),
            rails({"interfaceName": None, "deviceClass": "fast"}),
        ],
    ),
    (
        "has both gateway and gateways. Keep one",
        L3 | rails({"gateway": "last", "gateways": ["10.0.1.254"]}),
        rails({"gateway": "last"}),
        rails({"gateways": ["10.0.1.254"]}),
    ),
    ("such as rdma/rail0", rails({"resourceName": "rail0"}), rails({"resourceName": "rdma/rail0"})),
    ("such as [eth1, ens5f*]", rails({"interfaceName": [""]}), rails({"interfaceName": ["eth1", "ens5f*"]})),
    (
        "Write it like numaNode == `0`",
        [nic("eth1", numaNode=0), rails({"match": "numaNode = 0"})],
        rails({"match": "numaNode == `0`"}),
    ),
    ("cannot be evaluated", rails({"match": "begins(interfaceName)"}), rails({"match": "length(interfaceName)"})),
    ("needs a supernet to cut blocks from", rails() | {"subnet": None, "hostBlock": 4}, SUPERNETS),
    (
        "such as 10.30.0.0/20",
        [both_nics(addresses=[]), rails(host={}) | {"subnet": None}],
        rails({"host": {"subnet": "10.30.0.0/20"}}, {"host": {"subnet": "10.31.0.0/20"}}),
    ),
    (
        "Use route, peer, first or last",
        L3 | rails({"gateway": "block"}),
        [nic("eth1", gateways=["10.0.1.254"]), rails({"gateway": "route"})],
        [nic("eth1", addresses=["10.1.{}.1/31"]), rails({"gateway": "peer"})],
        [nic("eth1", addresses=["10.0.1.1{}/24"]), rails({"gateway": "first"})],
        rails({"gateway": "last"}),
    ),
    (
        "Give the rail a supernet",
        HOST_IPAM | using("host-device") | rails({"gateway": "last"}),
        rails({"gateway": "last", "supernet": NETS[0]}),
    ),
    (
        "Set those, or use `gateway: block`",
        rails({"gateway": "last", "supernet": NETS[0]}),
        L3,
        HOST_IPAM | using("host-device"),
        rails({"gateway": "block"}),
    ),
    ("Set spec.ipam.vlanMode to the mode", using("ipvlan", mode="l3") | rails({"gateway": "last"}), {"vlanMode": "l3"}),
    (
        "Add subnet.",
        [both_nics(addresses=[]), rails({"host": {"pointToPoint": True}})],
        rails({"host": {"pointToPoint": True, "subnet": "10.1.0.0/24"}}),
    ),
    (
        "Add subnet, and list spec.rails",
        {"host": {"pointToPoint": True}},
        rails() | {"host": {"pointToPoint": True, "subnet": "10.1.0.0/24"}},
    ),
    (
        "host.subnet needs 1280. Raise it",
        rails({"host": {"subnet": "fd10::/64", "mtu": 1200}}),
        rails({"host": {"subnet": "fd10::/64", "mtu": 1280}}),
    ),
    ("IPv6 needs 1280. Raise it", {"subnet": "fd00::/48", "host": {"mtu": 1200}}, {"host": {"mtu": 1280}}),
    (
        "no subnet for NICs. Write one such as",
        rails({"host": {"subnet": "127.0.0.0/24"}}),
        rails({"host": {"subnet": NETS[0]}}),
    ),
    ("List spec.rails", [both_nics(addresses=[]), {"host": {"subnet": "10.1.0.0/16"}}], rails()),
    (
        "host.mtu. Change one of them",
        using("macvlan", mtu="9000") | {"host": {"mtu": 4000}},
        using("macvlan", mtu="4000"),
        {"host": {"mtu": 9000}},
    ),
    (
        "Use spec.plugin.type macvlan, ipvlan or sriov",
        using("host-device") | rails() | {"vlan": 5},
        *map(using, ("macvlan", "ipvlan", "sriov")),
    ),
    ("are both set. Keep one.", using("sriov", vlan="5") | rails() | {"vlan": 5}, {"vlan": None}, using("sriov")),
)
def test_rails(case):
    follow(*case)
