"""Advice about RDMA, SR-IOV and their device plugins."""

import json

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import kinds
from tests.support.builders import L3
from tests.support.paper_steps import (
    NETS,
    NODES,
    advice,
    both_nics,
    create,
    facts,
    follow,
    nic,
    offer,
    other,
    patch,
    rails,
    rename,
    setting,
    succeed,
    take,
    using,
)

ENABLED, DISABLED = {"rdmaDevicePlugin": {"enabled": True}}, {"rdmaDevicePlugin": None}
RDMA_NICS = both_nics(rdmaDevice="mlx5_0", linkLayer="Ethernet", roceV2Gids=[{"index": 3, "address": "::1"}])
MOVED, NOT_MOVED = {"chainedPlugins": [{"type": "rdma"}]}, {"chainedPlugins": None}
WITH_VFS = [both_nics(sriovRole="pf", totalVfs=8), using("host-device") | {"host": {"vfs": 4}}]
# node-3 has its cards in each other's slots, or their names the other way round.
SWAPPED = [nic("eth1", "node-3", addresses=["10.0.2.3/24"]), nic("eth2", "node-3", addresses=["10.0.1.3/24"])]
OFFERED = offer("rdma/rail0", "rdma/rail1")


def resources(first, second, **both):
    return rails({"resourceName": first}, {"resourceName": second}, **both)


def by_address(first=None, second=None):
    own = [{"supernet": net, "resourceName": name} for net, name in zip(NETS, (first, second), strict=True)]
    return rails(*own, interfaceName=None)


def netns_mode(mode):
    return facts(rdma={"namespaceMode": mode})


def image(name):
    return {"rdmaDevicePlugin": {"enabled": True, "image": name}}


def runs_the_plugin(site):
    """Its pods start, and register."""
    succeed(site)
    assert any(ref.kind == kinds.RDMA_DAEMON_SET and ref.namespace == "multinic-gitops-rdma" for ref in site.objects)
    take(site, OFFERED)


def offers_the_export(site):
    config = json.loads(site.exported["train.sriov-devices.json"])
    take(site, offer(*("{resourcePrefix}/{resourceName}".format_map(one) for one in config["resourceList"])))


SHARED, VFS = resources("rdma/rail0", "rdma/rail1"), resources("nvidia.com/rail0", "nvidia.com/rail1")


@advice(
    ("without spec.rails[].resourceName", RDMA_NICS, SHARED),
    (
        "That needs macvlan or ipvlan l2, in place of l3",
        [RDMA_NICS, L3],
        SHARED | using("macvlan"),
        SHARED | using("ipvlan"),
    ),
    ("Load the driver's RDMA module, or drop the rail's resourceName", SHARED, RDMA_NICS, rails()),
    (
        "Check the cable, and for InfiniBand",
        [RDMA_NICS, SHARED, nic("eth1", rdmaPortState="DOWN")],
        nic("eth1", rdmaPortState="ACTIVE"),
    ),
    ("Enable RoCE on the NIC", [RDMA_NICS, SHARED, nic("eth1", roceV2Gids=[])], RDMA_NICS),
    ("Set ib_core's netns_mode to 1", [RDMA_NICS, SHARED, netns_mode("exclusive")], netns_mode("shared")),
    ("until ib_core's netns_mode is 1", [SHARED, netns_mode("exclusive")], netns_mode("shared")),
    ("until ib_core's netns_mode is 0", [using("sriov") | MOVED, netns_mode("shared")], netns_mode("exclusive")),
    ("Take rdma out, and share the NICs through", MOVED, NOT_MOVED | SHARED),
    ("Take rdma out of spec.chainedPlugins", MOVED | SHARED, NOT_MOVED),
    (
        "Use macvlan or ipvlan l2, on a routed fabric with `gateway: block`, or remove the resourceName",
        L3 | SHARED,
        using("macvlan"),
        using("ipvlan", mode="l2") | resources("rdma/rail0", "rdma/rail1", gateway="block"),
        rails(),
    ),
    ("Remove it, or set spec.plugin.type to mellanox", using("host-device") | SHARED, rails(), using("mellanox") | VFS),
    ("such as nvidia.com/rail0, or spec.plugin.type macvlan", using("mellanox") | SHARED, VFS, using("macvlan")),
    ("Give each of spec.rails a resourceName", ENABLED, [SHARED, runs_the_plugin]),
    (
        "Offer its resources with the SR-IOV device plugin instead. Take spec.rdmaDevicePlugin out",
        using("mellanox") | VFS | ENABLED,
        [DISABLED, offer("nvidia.com/rail0", "nvidia.com/rail1")],
    ),
    ("Use only letters, digits and _", resources("rdma/rail-0", "rdma/rail1") | ENABLED, [SHARED, runs_the_plugin]),
    ("Make them differ after the slash", resources("a.io/rail", "b.io/rail") | ENABLED, [SHARED, runs_the_plugin]),
    (
        "Make it the same",
        [SHARED | image("a"), other(**SHARED, **image("b"))],
        [image("b"), runs_the_plugin],
    ),
    (
        "Remove that one to have runs keep it",
        [OFFERED, SHARED | ENABLED],
        [patch(kinds.NODE, node, status={"allocatable": None}) for node in NODES] + [runs_the_plugin],
    ),
    (
        "Rename the NICs alike, give those rails one resourceName, or set spec.rdmaDevicePlugin.enabled",
        [SWAPPED, by_address("rdma/rail0", "rdma/rail1")],
        [nic(f"eth{rail}", addresses=[f"10.0.{rail}.{{}}/24"]) for rail in (1, 2)],
        by_address("rdma/rails", "rdma/rails"),
        [ENABLED, runs_the_plugin],
    ),
    ("See the RDMA device plugin's pod, which runs keep in multinic-gitops-rdma", SHARED | ENABLED, runs_the_plugin),
    (
        "Check the device plugin and its config, or set spec.rdmaDevicePlugin.enabled",
        [SHARED, offer()],
        OFFERED,
        [ENABLED, runs_the_plugin],
    ),
)
def test_rdma(case):
    follow(*case)


@advice(
    (
        "such as example.com/rail0",
        [WITH_VFS, rails()],
        [resources("example.com/rail0", "example.com/rail1"), succeed, offers_the_export],
    ),
    ("Run the SR-IOV device plugin with train.sriov-devices.json", [WITH_VFS, VFS], offers_the_export),
    (
        "Check the SR-IOV device plugin and its config",
        [using("mellanox") | VFS, offer()],
        offer("nvidia.com/rail0", "nvidia.com/rail1"),
    ),
    (
        "Install the SR-IOV Network Operator first",
        [using("sriov"), setting(missing=(kinds.SRIOV_NETWORK,))],
        setting(missing=()),
    ),
    (
        "Install NVIDIA's Network Operator first",
        [using("mellanox"), setting(missing=(kinds.NIC_POLICY,))],
        [
            setting(missing=()),
            create(
                kinds.NIC_POLICY,
                "a",
                spec={"sriovDevicePlugin": {"config": '{"resourceList": [{"resourceName": "a"}]}'}},
            ),
        ],
    ),
    (
        "Rename the network",
        [using("sriov"), create(kinds.SRIOV_POLICY, "train-0", "openshift-sriov-network-operator", spec={})],
        rename("train", "fast"),
    ),
    (
        "Write your own policies, and set spec.rails[].resourceName",
        [SWAPPED, using("sriov") | by_address()],
        by_address("example.com/rail0", "example.com/rail1"),
    ),
)
def test_sriov(case):
    follow(*case)
