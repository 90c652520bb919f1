"""Advice about nodes, their Multus and their plugins."""

from dataclasses import replace

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import kinds
from tests.support.builders import L3, fleet, unmanaged
from tests.support.multus_pods import CONF_DIR, NAME, daemon_config, daemon_pod
from tests.support.paper_steps import (
    DAEMON,
    NETS,
    NODES,
    advice,
    create,
    delete,
    facts,
    follow,
    join,
    manifest,
    patch,
    pod,
    rename,
    run,
    setting,
    stop_pods,
    succeed,
    variables,
    wipe,
)

REACH, MISS = setting(left_out=set()), setting(left_out={"node-1"})
DECOMMISSION = variables(decommission_nodes=["node-1"])
BY_HAND = unmanaged("node-1", fleet(1)["node-1"])
MOUNTED = {CONF_DIR: CONF_DIR}


def replacing(**successors):
    return variables(replace_nodes={f"node-{old[-1]}": f"node-{new}" for old, new in successors.items()})


def pause(value):
    return patch(kinds.NODE, "node-1", metadata={"annotations": {"multinic.fms.io/paused": value}})


def node_info(**info):
    return patch(kinds.NODE, "node-1", status={"nodeInfo": info})


def swap_hosts(site):
    site.machines |= {"node-1": site.machines["node-2"], "node-2": site.machines["node-1"]}


def other_directory(**places):
    """A run that looks in another directory finds no record."""
    return facts("node-1", held={}, fences={}, **places)


def usual_directories(site):
    site.machines["node-1"] = replace(site.machines["node-1"], facts={})


def is_decommissioned(site):
    assert site.get(kinds.HOST_INTERFACE, "node-1")["spec"]["decommissioned"]


LEAVES = [succeed, is_decommissioned]
LOST_FOR_ONE_RUN = [
    usual_directories,
    wipe("node-1"),
    variables(release_nodes=["node-1"]),
    succeed,
    variables(release_nodes=[]),
]


@pytest.mark.slow
@advice(
    (
        "To let it back in, delete its HostInterface",
        [succeed, DECOMMISSION, LEAVES, variables(decommission_nodes=[])],
        delete(kinds.HOST_INTERFACE, "node-1"),
    ),
    ("Unpause it first", [succeed, pause("true"), DECOMMISSION], [pause(None), LEAVES]),
    (
        "Delete its unmanaged HostInterface, and any manifest of it, first",
        [manifest(BY_HAND), succeed, DECOMMISSION],
        [manifest(BY_HAND, is_there=False), variables(decommission_nodes=[]), succeed, DECOMMISSION, LEAVES],
    ),
    (
        "goes only in this run. Run again",
        [manifest(BY_HAND), succeed, manifest(BY_HAND, is_there=False), DECOMMISSION],
        LEAVES,
    ),
    (
        "Drain it, or set multinic_allow_removal_in_use=node-1",
        [succeed, pod(), DECOMMISSION],
        [stop_pods, LEAVES],
        # The blocks stay reserved, and the run says so, until the pod has ended.
        [variables(allow_removal_in_use=["node-1"]), run, is_decommissioned, stop_pods],
    ),
    ("is to leave as well. Correct multinic_replace_nodes", [succeed, join(4), replacing(n1=1)], replacing(n1=4)),
    (
        "another node too. Correct multinic_replace_nodes",
        [succeed, join(4, 5), replacing(n1=4, n2=4)],
        replacing(n1=4, n2=5),
    ),
    ("Drain that node", [DAEMON, succeed, pod("train", "node-2"), replacing(n1=2), run], stop_pods),
    (
        "Remove that pin",
        [{"pinnedBlocks": [{"node": "node-2", "hostIndex": 9}]}, succeed, replacing(n1=2), run],
        {"pinnedBlocks": None},
    ),
    (
        "Write it like 10.0.1.7",
        manifest(unmanaged("node-1", [{"interfaceName": "eth1", "hostIP": "10.0.1.1/24", "netAddress": NETS[0]}])),
        manifest(BY_HAND),
    ),
    (
        "Write it like 10.0.1.0/24",
        manifest(unmanaged("node-1", [{"interfaceName": "eth1", "hostIP": "10.0.1.1", "netAddress": "fd00:1::/64"}])),
        manifest(BY_HAND),
    ),
    (
        "must both be the Node's name",
        manifest(BY_HAND | {"spec": BY_HAND["spec"] | {"hostName": "a"}}),
        manifest(BY_HAND),
    ),
    (
        "If the machine has moved here, name it in multinic_allow_foreign_nodes",
        [succeed, patch(kinds.NAMESPACE, "kube-system", metadata={"uid": "another"})],
        [variables(allow_foreign_nodes=NODES), succeed, variables(allow_foreign_nodes=[])],
    ),
    (
        "Correct the host's address or multinic_node_name",
        [succeed, swap_hosts],
        swap_hosts,
        setting(node_names={"node-1": "node-2", "node-2": "node-1"}),
    ),
    (
        "If the machine is new, start its kubelet first",
        [
            node_info(systemUUID="old"),
            succeed,
            wipe("node-1"),
            facts("node-1", identity={"loopback": [], "systemUUID": "new"}),
        ],
        node_info(systemUUID="new"),
    ),
    (
        "Set it back, or drain the node first",
        [succeed, pod(), other_directory(confDir="/etc/other")],
        usual_directories,
        stop_pods,
    ),
    (
        "as they were. If the files are lost, drain the node, and name it in multinic_release_nodes for one run",
        [
            [succeed, pod(), other_directory(confDir="/etc/other")],
            patch(kinds.HOST_INTERFACE, "node-1", spec={"confDir": None, "dataDir": None}),
        ],
        usual_directories,
        [stop_pods, LOST_FOR_ONE_RUN],
    ),
    (
        "Set multinic_cni_conf_dir as it was then. If the files are lost, as after a reinstall, name the node in",
        [succeed, patch(kinds.HOST_INTERFACE, "node-1", spec={"confDir": None}), other_directory()],
        usual_directories,
        LOST_FOR_ONE_RUN,
    ),
    ("Lift the pause", [succeed, pause("true"), wipe("node-1")], pause(None)),
    (
        "loses its routes, and no run has configured it since. Let one reach it",
        [L3, facts(restoresRoutes=False), succeed, node_info(bootID="next"), MISS],
        REACH,
    ),
    (
        "empties its confDir, and no run has configured it since. Let one reach it",
        [facts(isConfDirInMemory=True), succeed, node_info(bootID="next"), wipe("node-1"), MISS],
        REACH,
    ),
    (
        "as on a reinstall, and no run has configured it since. Let one reach it",
        [node_info(machineID="old"), succeed, node_info(machineID="new"), wipe("node-1"), MISS],
        REACH,
    ),
    ("Check the inventory's path and its group", [succeed, setting(left_out=set(NODES))], REACH),
    ("Check that the inventory has the group multinic_nodes", setting(left_out=set(NODES)), REACH),
    ("Check that the nodes were reached", [variables(transport="pod"), setting(left_out=set(NODES))], REACH),
    ("so its routes are not kept. List it in the inventory", [DAEMON | L3, succeed, MISS], REACH),
)
def test_nodes(case):
    follow(*case)


def multus(mounts, started="2026-01-02T00:00:00Z"):
    state = {"containerStatuses": [{"name": "kube-multus", "state": {"running": {"startedAt": started}}}]}
    return lambda site: site.put(kinds.POD, daemon_pod("node-1", mounts) | {"status": state})


def multus_config(**settings):
    return create(kinds.MULTUS_CONFIG, NAME, "default", data=daemon_config(**settings)["data"])


def plugins(*nodes, directory="/opt/cni/bin", **versions):
    usual = dict.fromkeys(("multus", "macvlan", "host-local"), "0.3.0 0.3.1 0.4.0")
    found = {name: text for name, text in (usual | versions).items() if text}
    return facts(*nodes, cniPlugins={"directory": directory, "versions": found})


def version(text):
    return {"plugin": {"type": "macvlan", "cniVersion": text}}


EDITED = {"managedFields": [{"time": "2026-01-03T00:00:00Z", "fieldsV1": {"f:data": {}}}]}
NEWER = {"macvlan": "0.4.0 1.0.0", "host-local": "0.4.0 1.0.0"}


@advice(
    ("Add that hostPath to the DaemonSet", [multus_config(), multus({})], multus(MOUNTED)),
    (
        f"Take confDir out of ConfigMap default/{NAME}, and restart its pods",
        [multus_config(confDir="/host/etc/cni/net.d"), multus(MOUNTED)],
        multus_config(),
    ),
    (
        f"mount the hostPath {CONF_DIR} at {CONF_DIR}, and restart its pods",
        [multus_config(confDir="/host/etc/cni/net.d"), multus({})],
        [multus_config(), multus(MOUNTED)],
    ),
    (
        "may have another confDir. Restart it",
        [multus_config(), multus(MOUNTED), patch(kinds.MULTUS_CONFIG, NAME, "default", metadata=EDITED)],
        multus(MOUNTED, started="2026-01-04T00:00:00Z"),
    ),
    (
        "Set confDir to that in 00-multus.conf",
        facts("node-1", otherMultusConfDir={"confDir": "/etc/other", "file": "00-multus.conf"}),
        facts(otherMultusConfDir=None),
    ),
    (
        "its addresses. Remove it",
        [succeed, facts("node-1", foreignNames={"train-0": "a.conf"})],
        facts(foreignNames={}),
    ),
    (
        "on Node node-1, which is not ours. Rename it",
        facts(foreignNames={"train-0": "a.conf"}),
        rename("train", "fast"),
    ),
    (
        "Use 0.4.0, or upgrade the plugins. If the runtime's plugins are elsewhere, set multinic_cni_bin_dir",
        [plugins(), version("1.0.0")],
        version("0.4.0"),
        plugins(**NEWER),
        plugins(directory="/var/lib/cni/bin", **NEWER),
    ),
    (
        "cniVersion 1.1.0. Upgrade the plugins",
        [plugins(macvlan="0.2.0"), version("1.1.0")],
        plugins(**dict.fromkeys(NEWER, "1.1.0")),
    ),
    ("1.1.0. Use 0.4.0, or upgrade", [plugins(), plugins("node-1", **NEWER), version("1.1.0")], version("0.4.0")),
    ("lacks the CNI plugin macvlan. Install it", plugins(macvlan=None), plugins()),
)
def test_multus_and_plugins(case):
    follow(*case)
