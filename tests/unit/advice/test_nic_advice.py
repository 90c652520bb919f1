"""Advice about which NIC is on which rail, its link, and its settings."""

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import kinds
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.tools.proposal import propose
from tests.support.builders import L3, blocks
from tests.support.paper_site import PaperSite
from tests.support.paper_steps import (
    ALLOW_REMOVAL,
    DAEMON,
    INLINE,
    NETS,
    NODE_PLANE,
    NODES,
    WHEREABOUTS,
    advice,
    anew,
    both_nics,
    create,
    follow,
    join,
    label,
    manifest,
    nic,
    offer,
    other,
    patch,
    pod,
    rails,
    rename_nic,
    run,
    scrap,
    setting,
    stop_pods,
    succeed,
    take,
    using,
    variables,
)

BARE = both_nics(addresses=[])
FAST = kinds.DEVICE_CLASS.new("fast", spec={"ids": [{"vendor": "15b3", "products": []}]})
SUPERNETS = rails({"supernet": NETS[0]}, {"supernet": NETS[1]}, interfaceName=None)
LENT = using("host-device") | {"ipam": {"type": "host-device-ipam"}}
SECOND_ON_RAIL = nic("eth3", "node-1", addresses=["10.0.1.101/24"], pciAddress="0000:03:00.0")
BOND = [
    nic("bond0", addresses=["10.0.1.{}/24"], kind="bond", members=["eth1"]),
    nic("eth1", addresses=[], master="bond0"),
]
ISOLATED = [nic(f"eth{rail}", addresses=[f"10.{rail}.{{}}.1/24"]) for rail in (1, 2)]
# Two nodes of each kind, with one rail that the others lack.
TWO_KINDS = [
    join(4),
    [rename_nic("eth2", None, f"node-{number}") for number in (1, 2, 3, 4)],
    nic("eth1", "node-3", "node-4", addresses=["10.0.2.{}/24"]),
    [label(f"node-{number}", model="ab"[number // 3]) for number in (1, 2, 3, 4)],
]
ONE_RAIL = {"rails": rails()["rails"][:1]}


def subnets(first, second="10.2.0.0/24", **both):
    return rails({"host": {"subnet": first}}, {"host": {"subnet": second}}, **both)


def internal_ip(node, address):
    return patch(kinds.NODE, node, status={"addresses": [{"type": "InternalIP", "address": address}]})


def use_the_proposed_selectors(site):
    fleet = {name: machine.discovered()["interfaces"] for name, machine in site.machines.items()}
    (proposed,) = propose("train", fleet).manifests
    take(site, {"rails": [{key: rail[key] for key in ("name", "interfaceName")} for rail in proposed["spec"]["rails"]]})


@advice(
    (
        "Add it, or correct the name",
        [both_nics(vendor="15b3"), manifest(FAST), {"deviceClass": "quick"}],
        manifest(FAST | {"metadata": {"name": "quick"}}),
        {"deviceClass": "fast"},
    ),
    (
        "Put it back.",
        [both_nics(vendor="15b3"), manifest(FAST), {"deviceClass": "fast"}, succeed, manifest(FAST, is_there=False)],
        manifest(FAST),
    ),
    ("Narrow their selectors", rails(interfaceName="eth1"), rails()),
    ("Select one in spec.rails, such as by interfaceName", SECOND_ON_RAIL, rails()),
    ("by interfaceName. spec.rails needs spec.dataPlane node", [SECOND_ON_RAIL, DAEMON, run], rails() | NODE_PLANE),
    (
        "spec.rails takes the place of spec.masterNets",
        [SECOND_ON_RAIL, {"masterNets": NETS}],
        rails() | {"masterNets": None},
    ),
    (
        "Set spec.plugin.type to ipoib, or select another NIC",
        [nic("eth1", linkType="infiniband"), ONE_RAIL],
        using("ipoib"),
        {"rails": rails()["rails"][1:]},
    ),
    ("Set spec.plugin.type to macvlan or ipvlan", using("ipoib"), using("macvlan"), using("ipvlan")),
    ("Select bond0", [BOND, rails()], rails({"interfaceName": "bond0"})),
    ("(9000). Change one of them", using("macvlan", mtu="9000"), using("macvlan", mtu="1500"), both_nics(mtu=9000)),
    ("Raise the NICs' first", [succeed, pod(), using("macvlan", mtu="9000")], both_nics(mtu=9000)),
    (
        "Add one, as with host.subnet, or use l2 for both vlanMode and the plugin's mode",
        [BARE, L3 | rails()],
        subnets("10.1.0.0/24"),
        {"vlanMode": "l2"} | using("ipvlan", mode="l2"),
    ),
    (
        "to which peers route. Give each its own",
        [L3, nic("eth1", "node-2", addresses=["10.0.1.1/24"])],
        nic("eth1", "node-2", addresses=["10.0.1.2/24"]),
    ),
    (
        "Give each its own, or if that is no fabric, list the rails in spec.masterNets",
        [L3, scrap("node-3"), nic("eth2", addresses=["10.0.2.1/24"])],
        nic("eth2", addresses=["10.0.2.{}/24"]),
        {"masterNets": NETS[:1]},
    ),
    (
        "Give it an address in the gateway's subnet",
        [nic("eth1", addresses=["10.0.1.{}/32"]), LENT | rails({"supernet": NETS[0], "gateways": ["10.0.1.254"]})],
        nic("eth1", addresses=["10.0.1.{}/24"]),
    ),
    (
        "List this leaf's in `gateways`",
        L3 | rails({"gateways": ["10.0.9.1"]}),
        rails({"gateways": ["10.0.9.1", "10.0.1.254"]}),
    ),
    (
        "List this leaf's in `gateways`, in place of `gateway`",
        L3 | rails({"gateway": "route"}),
        rails({"gateways": ["10.0.1.254"]}),
    ),
    (
        "Correct the NICs or spec.rails, or leave it out with spec.nodeSelector",
        [rails(), rename_nic("eth1", "ib1", "node-3"), rename_nic("eth2", "ib2", "node-3")],
        [rename_nic("ib1", "eth1", "node-3"), rename_nic("ib2", "eth2", "node-3")],
        SUPERNETS,
        [label("node-1", gpu="yes"), label("node-2", gpu="yes"), {"nodeSelector": {"gpu": "yes"}}],
    ),
    (
        "No NIC of any node is on a rail. Write spec.rails",
        ISOLATED,
        rails(),
        use_the_proposed_selectors,
    ),
    (
        "Or give each kind of node a network of its own",
        TWO_KINDS,
        ONE_RAIL,
        use_the_proposed_selectors,
        [{"nodeSelector": {"model": "a"}}, other(nodeSelector={"model": "b"})],
    ),
    (
        "Correct that entry or the NICs, or take it out",
        rails(None, {"interfaceName": "eth3"}),
        rails(),
        [rename_nic("eth2", "eth3", node) for node in NODES],
        ONE_RAIL,
    ),
    (
        "List the rails in spec.masterNets: 10.0.2.0/24, any of these that is one",
        [scrap("node-3"), nic("mgmt0", defaultRoute=None), internal_ip("node-2", "10.0.1.2")],
        {"masterNets": NETS},
    ),
    (
        "To be sure now, list them in spec.masterNets",
        setting(left_out={"node-2", "node-3"}),
        [{"masterNets": NETS}, succeed, setting(left_out=set())],
    ),
)
def test_selection(case):
    follow(*case)


def test_the_network_of_the_internal_ips_is_a_rail_once_it_is_listed():
    site = PaperSite()
    take(site, [[internal_ip(node, f"10.0.1.{node[-1]}") for node in NODES], succeed])
    assert "if it is a rail too, list it in spec.masterNets" in site.said()
    take(site, [{"masterNets": NETS}, succeed])
    assert (site.unready(), len(blocks(site.get(kinds.LEDGER, "train")))) == ({}, 6)


def test_a_rail_that_few_nodes_share_serves_a_pod_that_names_it():
    site = PaperSite()
    take(site, [join(4, 5), nic("eth3", "node-1", "node-2", addresses=["10.0.3.{}/24"]), succeed])
    assert "To use it, name train-2 on the pod" in site.said()
    assert site.get(kinds.NAD, "train-2", "default")
    assert "train-2" in site.machines["node-1"].records["train"]["files"]
    assert site.get(kinds.NODE, "node-1")["metadata"]["labels"][f"{kinds.READY_PREFIX}train-2"] == "true"


def broken(words, *before, **faults):
    """eth1 of node-1 gets these facts, and is put right again."""
    sound = {"addresses": ["10.0.1.1/24"], "state": "up", "adminUp": True, "rdmaPortState": "ACTIVE"}
    return (
        words,
        [*before, nic("eth1", "node-1", **faults)],
        nic("eth1", "node-1", **{key: sound[key] for key in faults}),
    )


@advice(
    broken("Set it up", succeed, adminUp=False),
    broken("Check its cable and its switch port", succeed, state="down"),
    broken("is dormant. Check its switch port", succeed, state="dormant"),
    broken("Check its cable and the subnet manager", LENT, nic("eth1", linkLayer="InfiniBand"), rdmaPortState="INIT"),
    broken("so it is on no rail. Give it one", addresses=[]),
    broken("to which its peers route. Put it back", L3, succeed, addresses=[]),
    broken("Make it match again", SUPERNETS, succeed, {"vlan": 5}, addresses=[]),
    (*broken("Put it back, or drain the node", SUPERNETS, succeed, pod(), addresses=["10.7.0.1/24"]), stop_pods),
    (
        "Rename it, or make the rail select it",
        [rails(), succeed, rename_nic("eth1", "ens1", "node-1")],
        rename_nic("ens1", "eth1", "node-1"),
        rails({"interfaceName": ["eth1", "ens1"]}),
    ),
    (
        "Check the card and its driver",
        [succeed, rename_nic("eth1", None, "node-1")],
        nic("eth1", "node-1", addresses=["10.0.1.1/24"]),
    ),
    (
        "has fd10::2. Add it to spec.ipam.excludeCIDRs",
        [BARE, subnets("fd10::/64"), succeed, nic("eth1", "node-1", floatingAddresses=["fd10::2/64"])],
        {"excludeCIDRs": ["fd10::2"]},
    ),
    (
        "or with another IPAM to multinic_reserved_ranges",
        [BARE, WHEREABOUTS | subnets("fd10::/64"), succeed, nic("eth1", "node-1", floatingAddresses=["fd10::2/64"])],
        variables(reserved_ranges=["fd10::2"]),
    ),
    (
        "Rename the NIC, or make the network anew with spec.dataPlane node",
        [INLINE, succeed, join(4), rename_nic("eth1", "ens1", "node-4")],
        rename_nic("ens1", "eth1", "node-4"),
        anew(**NODE_PLANE),
    ),
)
def test_links(case):
    follow(*case)


@advice(
    (
        "Use a larger one, or give each rail its own",
        [BARE, rails() | {"host": {"subnet": "10.1.0.0/29"}}],
        {"host": {"subnet": "10.1.0.0/24"}},
        subnets("10.1.0.0/29"),
    ),
    (
        "Take it off all but one of them",
        [subnets(*NETS), nic("eth1", "node-2", addresses=["10.0.1.1/24"])],
        nic("eth1", "node-1", addresses=[]),
        nic("eth1", "node-2", addresses=[]),
    ),
    (
        "Take it off node-4",
        [subnets(*NETS), succeed, join(4), nic("eth1", "node-4", addresses=["10.0.1.1/24"])],
        nic("eth1", "node-4", addresses=[]),
    ),
    (
        "Narrow it to what others have.",
        [BARE, subnets("10.1.0.0/24") | {"excludeCIDRs": ["10.1.0.0/24"]}],
        {"excludeCIDRs": ["10.1.0.0/25"]},
    ),
    (
        "Use a larger one while no pod is on the rail. Or release the nodes that have gone",
        [
            join(4, 5, 6),
            BARE,
            subnets("10.1.0.0/29"),
            succeed,
            scrap("node-2"),
            join(7),
            both_nics("node-7", addresses=[]),
        ],
        subnets("10.1.0.0/28"),
        [variables(release_nodes=["node-2"]), run],
    ),
    (
        "which is not this rail's eth1. Choose another subnet",
        [nic("eth1", addresses=[]), rails({"host": {"subnet": NETS[1]}})],
        rails({"host": {"subnet": NETS[0]}}),
    ),
    ("overlap. Give each rail its own", [BARE, subnets("10.2.0.0/16")], subnets("10.1.0.0/16")),
    (
        "overlaps spec.subnet of network train. Choose another",
        [BARE, subnets("192.168.9.0/24")],
        subnets("10.1.0.0/24"),
    ),
    (
        "overlaps host.subnet 10.1.0.0/24 of network other. Choose another",
        [BARE, other(**subnets("10.1.0.0/24")), rails() | {"subnet": "10.1.0.0/16"}],
        {"subnet": "10.20.0.0/16"},
    ),
    (
        "If that address is on this rail, add it to spec.ipam.excludeCIDRs",
        [BARE, create(kinds.NODE, "head"), internal_ip("head", "10.1.0.9"), subnets("10.1.0.0/24")],
        subnets("10.3.0.0/24"),
        {"excludeCIDRs": ["10.1.0.9"]},
    ),
    (
        "would no longer reach. Choose another.\n",
        [BARE, create(kinds.NODE, "head"), internal_ip("head", "10.1.0.9"), WHEREABOUTS | subnets("10.1.0.0/24")],
        subnets("10.3.0.0/24"),
    ),
    (
        "Give each its own subnet",
        [BARE, other(**subnets("10.1.0.0/24")), subnets("10.1.0.0/24", vlan=5)],
        subnets("10.3.0.0/24", "10.4.0.0/24", vlan=5),
    ),
    (
        "Give both the same, set it in one of them only, or select other NICs",
        [other(host={"mtu": 9000}, **ONE_RAIL), succeed, {"host": {"mtu": 4000}}],
        {"host": {"mtu": 9000}},
        {"host": None},
        other(host=None),
        {"masterNets": NETS[1:]},
    ),
    (
        "Select another NIC, or take them out and set this one up yourself",
        rails({"interfaceName": "mgmt0"}) | {"host": {"mtu": 9000}},
        rails(),
        {"host": None},
    ),
    (
        "Enable it in the NIC's firmware and the BIOS",
        {"host": {"vfs": 4}},
        both_nics(sriovRole="pf", totalVfs=8),
    ),
    (
        "Select the NIC below it",
        [
            BOND,
            both_nics(sriovRole="pf", totalVfs=8),
            using("sriov") | rails({"interfaceName": "bond0"}) | {"host": {"vfs": 4}},
        ],
        [rails(), offer("openshift.io/train_0", "openshift.io/train_1")],
    ),
    (
        "Ask for fewer, or change its firmware",
        [both_nics(sriovRole="pf", totalVfs=2), {"host": {"vfs": 4}}],
        {"host": {"vfs": 2}},
        both_nics(totalVfs=4),
    ),
    (
        "Use another vlan",
        [
            nic("br0", kind="bridge"),
            nic("v5", kind="vlan", parent="eth1", vlanId=5, master="br0"),
            rails() | {"vlan": 5},
        ],
        {"vlan": 6},
    ),
    (
        "is not VLAN 5 of eth1. Rename it",
        [nic("eth1.5", "node-1", kind="dummy"), rails() | {"vlan": 5}],
        rename_nic("eth1.5", "dummy5", "node-1"),
    ),
    (
        "Stop them, or set multinic_allow_removal_in_use=train",
        [{"host": {"mtu": 9000}}, succeed, pod(), {"host": {"mtu": 4000}}],
        stop_pods,
        ALLOW_REMOVAL,
    ),
)
def test_settings(case):
    follow(*case)
