"""Answers from a cluster in memory. In 192.168.0.0/16, rail 1 starts at .64.0, and each node has a /24."""

import json

import pytest

from ansible_collections.multinic.gitops.plugins.filter import multinic as filters
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.plan.admission import MUTATING_KINDS
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.explain.cluster import Cluster
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.explain.diagnosis import stuck_pods
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.explain.kinds import NODE, POD, READS
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.explain.question import answer, checked
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import kinds
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.multus_pods import MULTUS_CONFIG
from tests.support.admission import NETWORKS
from tests.support.builders import fleet, network, plugin, unmanaged
from tests.support.multus_pods import CONF_DIR, daemon_config, daemon_pod

STATUS = "k8s.v1.cni.cncf.io/network-status"
RAILS = "train-0@net1-0,train-1@net1-1"
READY = {f"ready.multinic.fms.io/train-{rail}": "true" for rail in (0, 1)}
THEN, LATER = "2026-01-01T00:00:00Z", "2026-01-01T00:05:00Z"
NO_CARRIER = {"message": "eth1 has no carrier.", "nodes": ["node-2"], "rails": [0]}


class World:
    """Two nodes on two rails, as a run leaves them."""

    def __init__(self, **fields):
        self.live, self.events = {kind: {} for kind in (*READS, MULTUS_CONFIG)}, []
        manifest = network(**fields)
        self.ledger = filters.FilterModule().filters()["cidr_plan"](manifest, fleet(2))["ledger"]["spec"]
        self.add(kinds.LEDGER, {"metadata": {"name": "train"}, "spec": self.ledger})
        manifest["spec"]["ipam"] = json.dumps(manifest["spec"]["ipam"])
        self.status = {"observedGeneration": 1, "podAnnotation": RAILS}
        self.network = self.add(kinds.NETWORK, manifest | {"status": self.status})
        for name, nics in fleet(2).items():
            self.add(kinds.HOST_INTERFACE, unmanaged(name, nics))
            self.node(name, READY)
        for name in ("default", "team"):
            self.add(kinds.NAMESPACE, {"metadata": {"name": name}})
        self.nads("default")

    def add(self, kind, obj):
        self.live[kind][kind.ref(obj)] = kind.transform(obj) if kind.transform else obj
        return obj

    def nads(self, namespace, created=THEN, **marks):
        for name in ("train-0", "train-1"):
            metadata = {"name": name, "namespace": namespace, "creationTimestamp": created, "annotations": marks}
            self.add(kinds.NAD, {"metadata": metadata | {"labels": {"multinic.fms.io/network": "train"}}})

    def node(self, name, labels, status=None, **spec):
        metadata = {"name": name, "labels": labels | {"kubernetes.io/hostname": name}}
        self.add(NODE, {"metadata": metadata, "spec": spec, "status": status or {}})

    def pod(self, networks, node="node-1", name="default/p", holds=(), status=None, marks=None, **spec):
        namespace, _slash, short = name.partition("/")
        marks = {NETWORKS: networks} | (marks or {})
        if holds:
            entries = [
                {"name": f"default/train-{n}", "interface": f"net1-{n}", "ips": [a]} for n, a in enumerate(holds)
            ]
            marks[STATUS] = json.dumps(entries)
        metadata = {"name": short, "namespace": namespace, "uid": name, "annotations": marks}
        spec = {"nodeName": node, "containers": [{"name": "main"}]} | spec
        status = status or {"phase": "Running" if holds else "Pending"}
        self.add(POD, {"metadata": metadata, "spec": spec, "status": status})

    def policy(self):
        for kind in MUTATING_KINDS[:2]:
            self.add(kind, {"metadata": {"name": "multinic-gitops-networks"}})

    def error(self, message, uid="default/p", reason="FailedCreatePodSandBox", at=LATER):
        self.events.append({"involvedObject": {"uid": uid}, "reason": reason, "message": message, "lastTimestamp": at})

    def ask(self, subject="default/p"):
        return "\n".join(" ".join(line.split()) for line in answer(Cluster(self.live, self.events), subject))

    def stuck(self, mended=()):
        cluster = Cluster(self.live, self.events)
        return sorted(finding.message for finding in stuck_pods(cluster, cluster.pods, mended))


@pytest.fixture
def world():
    return World(excludeCIDRs=["192.168.0.16/28"])


@pytest.mark.parametrize(
    ("address", "said"),
    [
        (
            "192.168.65.7",
            "rail 1 (10.0.2.0/24), block 192.168.65.0/24 of Node node-2, NIC eth2.\n"
            "Pod default/p on node-2 has it on net1-1.",
        ),
        ("192.168.65.7/18", "Pod default/p on node-2 has it"),
        ("192.168.65.8", "Node node-2, NIC eth2.\nIt is free"),
        ("192.168.1.0", "first or last address"),
        ("192.168.1.255", "first or last address"),
        ("192.168.0.17", "reserved: spec.ipam.excludeCIDRs"),
        ("192.168.9.1", "rail 0 (10.0.1.0/24), and in no node's block.\nIt is free"),
        ("192.168.200.1", "in no rail's range.\nIt is free"),
        ("10.0.2.1", "rail 1 (10.0.2.0/24), on NIC eth2 of Node node-1"),
        ("203.0.113.9", "is in no network."),
        ("fd00::1", "is in no network."),
    ],
)
def test_an_address(world, address, said):
    world.pod(RAILS, "node-2", holds=["192.168.1.7", "192.168.65.7"])
    found = world.ask(address)
    assert said in found
    assert ("is free" in found) == ("is free" in said)


def test_an_ipv6_address_is_found_in_any_spelling():
    world = World(ipv6Subnet="fd00:8::/48")
    world.pod(RAILS, holds=["fd00:8::5"])
    assert "of Node node-1, NIC eth1.\nPod default/p" in world.ask("FD00:0008:0:0::05")


def test_an_address_in_two_pods_is_named(world):
    for name in ("default/a", "default/b"):
        world.pod(RAILS, name=name, holds=["192.168.0.5"])
    assert all(words in world.ask("192.168.0.5") for words in ("default/a", "default/b", "in use twice"))


def test_an_address_that_went_into_a_pod_with_its_nic_is_in_use_once(world):
    world.pod(RAILS, holds=["10.0.1.1"])
    assert "in use twice" in world.ask("10.0.1.1")
    world.ledger["cidr"][0]["hosts"][0]["lentAddresses"] = ["10.0.1.1/24"]
    assert world.ask("10.0.1.1").endswith("It is the NIC's own address.\nPod default/p on node-1 has it on net1-0.")
    world.pod(RAILS, "node-2", holds=["10.0.1.1"])
    assert "in use twice" in world.ask("10.0.1.1")


def test_an_address_on_each_nodes_own_bridge_is_not_called_wrong(world):
    status = json.dumps([{"name": "default/bridge", "interface": "net1", "ips": ["10.88.0.2"]}])
    for node in ("node-1", "node-2"):
        world.pod("bridge", node, f"default/on-{node}", marks={STATUS: status}, status={"phase": "Running"})
    said = world.ask("10.88.0.2")
    assert ("on-node-1" in said, "on-node-2" in said, "Wrong" in said) == (True, True, False)


def test_an_address_in_a_former_block_names_what_is_known_of_its_rail(world):
    old = {"hostName": "node-1", "retiredAt": THEN}
    world.ledger["formerBlocks"] = [
        old | {"interfaceIndex": 1, "podCIDR": "192.168.70.0/24", "draining": True},
        old | {"interfaceIndex": -1, "podCIDR": "172.16.0.4/32"},
    ]
    assert "rail 1 (10.0.2.0/24), former block 192.168.70.0/24 of Node node-1, NIC eth2." in world.ask("192.168.70.4")
    assert "network train, former block 172.16.0.4/32" in world.ask("172.16.0.4")


def test_an_address_that_may_be_held_is_never_called_free(world):
    world.ledger["cidr"][0]["hosts"][1]["retiredAt"] = THEN
    assert f"reserved since {THEN}: the node has left the rail" in world.ask("192.168.1.9")
    world.live[NODE] = {ref: node for ref, node in world.live[NODE].items() if ref.name != "node-2"}
    assert "multinic_release_nodes" in world.ask("192.168.1.9")
    assert "Node node-2 is not in the cluster" in world.ask("node-2")

    old = {"hostName": "node-1", "interfaceIndex": 0, "podCIDR": "172.16.0.0/24", "retiredAt": THEN}
    world.ledger |= {"formerBlocks": [old], "awaiting": ["node-9"]}
    assert "former block 172.16.0.0/24 of Node node-1.\nIt is reserved" in world.ask("172.16.0.4")
    assert "may be in a block of Node node-9" in world.ask("192.168.9.1")
    world.ledger["damagedShards"] = ["train-shard-x"]
    assert "train-shard-x is missing" in world.ask("192.168.0.9")


def test_a_running_pod_shows_its_interfaces_and_a_dead_link_under_them(world):
    world.pod(RAILS, "node-2", holds=["192.168.1.7", "192.168.65.7"])
    assert world.ask().splitlines() == [
        "Pod default/p is Running on node-2.",
        "INTERFACE ADDRESS NETWORK RAIL NIC",
        "net1-0 192.168.1.7 train 0 (10.0.1.0/24) eth1",
        "net1-1 192.168.65.7 train 1 (10.0.2.0/24) eth2",
    ]
    world.status["nodeFaults"] = [NO_CARRIER]
    assert ("eth1 has no carrier" in world.ask(), world.stuck()) == (True, [])


@pytest.mark.parametrize(
    ("asked", "cause", "fix"),
    [
        ("train", "Nothing expanded", f"Write {NETWORKS}: {RAILS} instead"),
        ("train@fab", "Nothing expanded", "train-0@fab-0,train-1@fab-1"),
        ('[{"name": "train"}]', "Nothing expanded", "an entry for each rail (train-0, train-1)"),
        ("trian", "has no NAD trian", f"If you meant train, write {RAILS}"),
        ("train-7", "has no rail 7", "train-0, train-1"),
        ("team/train-0", "in the namespace team, which does not have it", "Take `team/` out"),
        ("nowhere/train", "in the namespace nowhere", f"{NETWORKS}: {RAILS} instead"),
        ("train-0@a,train-1@a", "two interfaces the name a", "Correct the annotation"),
        ("train-0,", "'' is not [namespace/]name", "Correct the annotation"),
        ("train-0@sixteen-letters-x", "more than 15 characters", "Correct the annotation"),
        ('[{"name": "train-0", "ips": ["192.168.1.9"]}]', "node-1 does not give out", "192.168.0.0/24"),
        ('[{"name": "train-0", "ips": ["192.168.0.5"]}]', "pod default/first has", "192.168.0.0/24"),
    ],
)
def test_a_mistake_in_the_annotation(world, asked, cause, fix):
    world.pod(RAILS, name="default/first", holds=["192.168.0.5"])
    world.pod(asked)
    for text in (world.ask(), "".join(world.stuck())):
        assert (cause in text, fix in text, "Recreate" in text) == (True, True, False), text


@pytest.mark.parametrize(
    "asked", ['{"name": "train-0"}', "[1]", "[" * 100_000, '[{"name": "train-0", "ips": 1}]'], ids=len
)
def test_json_that_multus_cannot_read(world, asked):
    world.pod(asked)
    assert "it is not a JSON list" in world.ask()


def test_a_pod_is_recreated_only_if_its_replacement_would_start(world):
    world.policy()
    world.node("node-3", {})
    world.pod("train", name="default/early")
    world.pod("train", name="team/outside")
    world.pod("train", "node-3", name="default/pinned")
    world.pod('[{"name": "train"}]', name="default/json")
    (advised,) = (message for message in world.stuck() if "Recreate" in message)
    assert advised.startswith("1 pod (default/early)")
    assert "Namespace team is not in spec.namespaces" in world.ask("team/outside")
    assert "No run has reached it" in world.ask("default/pinned")


def test_a_choice_of_rails_and_devices_are_in_the_advice():
    world = World()
    world.nads("default", **{"k8s.v1.cni.cncf.io/resourceName": "rdma/shared"})
    world.pod("train", marks={"multinic.fms.io/rails": "1"})
    assert f"{NETWORKS}: train-0@net1-0 and the limit rdma/shared: 1 in the pod's manifest" in world.ask()
    world.pod(RAILS, "", containers=[{"name": "main", "resources": {"limits": {"rdma/shared": "2"}}}])
    assert "Cause: Node node-1, node-2, for train: It offers no rdma/shared" in world.ask()


def test_an_sriov_pod_without_a_device():
    world = World(plugin=plugin("sriov"))
    world.nads("default", **{"k8s.v1.cni.cncf.io/resourceName": "example.org/vf"})
    world.pod(RAILS)
    assert "Write the limit example.org/vf: 2" in world.ask()


def test_a_new_namespace_needs_a_run_and_a_paused_network_its_annotation_removed():
    world = World(namespaces=None)
    world.pod("train-0", name="team/p")
    assert "lacks the NADs of train: it is new, or they were deleted.\nFix: To make them" in world.ask("team/p")
    world.network["metadata"]["annotations"] = {"multinic.fms.io/paused": "true"}
    assert "Fix: MultiNicNetwork train is paused" in world.ask("team/p")


def test_a_network_that_is_not_served(world):
    world.live |= {kinds.LEDGER: {}, kinds.NAD: {}}
    world.pod("train")
    assert "No run has served MultiNicNetwork train" in world.ask()
    world.status["conditions"] = [{"type": "Accepted", "status": "False", "message": "spec.subnet overlaps."}]
    assert "is refused: spec.subnet overlaps." in world.ask()


def test_a_full_block_counts_only_what_pods_can_get():
    world = World(subnet="172.28.0.0/24", hostBlock=3, excludeCIDRs=["172.28.0.4/30"])
    world.pod("train-0")
    for number in (1, 2, 3):
        assert world.stuck() == []
        world.pod("train-0", name=f"default/holder-{number}", holds=[f"172.28.0.{number}"])
    assert "Its block is full: all 3 addresses" in world.ask()
    assert "train 0 (10.0.1.0/24) eth1 10.0.1.1 172.28.0.0/29 3 of 3" in world.ask("node-1")
    assert "0 (10.0.1.0/24) 172.28.0.0/26 2 2 of 8 3 of 9 node-1: 3 of 3" in world.ask("train")


def test_a_node_whose_run_was_killed_after_it_had_recorded_the_blocks(world):
    world.node("node-2", {})
    world.pod(RAILS, "node-2")
    for subject in ("default/p", "node-2", "train"):
        assert "Node node-2, for train-0, train-1: It has a block but no ready label" in world.ask(subject)
    world.node("node-2", READY)
    assert "Nothing is known against its networks" in world.ask()


def test_a_fault_concerns_only_its_rail(world):
    world.status["nodeFaults"] = [NO_CARRIER]
    world.pod("train-1", "node-2", name="default/other-rail")
    world.pod(RAILS, "node-2")
    (message,) = world.stuck()
    assert "(default/p) cannot start. Node node-2, for train-0: The last run found: eth1 has no carrier." in message


def test_a_node_that_the_network_leaves_out_or_whose_kubelet_is_down(world):
    world.network["spec"]["nodeSelector"] = {"gpu": "yes"}
    world.node("node-3", {})
    world.pod(RAILS, "node-3")
    assert "label it gpu=yes" in world.ask()
    world.node("node-3", {}, {"conditions": [{"type": "Ready", "status": "Unknown"}]})
    assert "Node node-3 is gone or NotReady" in world.ask()


def test_the_thick_plugins_conf_dir_is_read_from_the_cluster(world):
    world.pod(RAILS)
    world.add(POD, daemon_pod("node-1", {CONF_DIR: CONF_DIR}) | {"status": {"phase": "Running"}})
    for settings, is_stuck in (({}, False), ({"confDir": "/host/etc/cni/net.d"}, True)):
        config = daemon_config(**settings)
        world.add(MULTUS_CONFIG, config | {"metadata": config["metadata"] | {"namespace": "default"}})
        assert ("Multus has the confDir /host/etc/cni/net.d" in world.ask()) is is_stuck


def unscheduled(message="0/2 nodes are available"):
    return {"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False", "message": message}]}


def test_a_pending_pod_is_the_networks_only_if_no_node_is_open_to_it(world):
    world.node("node-2", {})
    world.status["nodeFaults"] = [NO_CARRIER]
    world.pod(RAILS, "", status=unscheduled("1 Insufficient nvidia.com/gpu"), nodeSelector=READY)
    assert world.stuck() == []
    assert all(words in world.ask() for words in ("Closed to it: Node node-2", "Insufficient nvidia.com/gpu"))

    for spec in ({"unschedulable": True}, {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}):
        world.node("node-1", READY, **spec)
        assert "Cause: Node node-2, for train-0: The last run found: eth1 has no carrier." in world.ask()
    world.pod(RAILS, "", nodeSelector=READY, tolerations=[{"key": "gpu", "operator": "Exists"}])
    assert world.stuck() == []
    world.pod(RAILS, "", nodeSelector=READY | {"zone": "none"})
    assert (world.stuck(), "rule out no node" in world.ask()) == ([], True)


def test_a_pending_pod_and_an_avoided_or_tainted_node(world):
    own = [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["node-2"]}]
    terms = [
        {"matchExpressions": own, "matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["node-2"]}]},
        {"matchExpressions": [*own, {"key": "multinic.fms.io/recovered", "operator": "Gt", "values": ["0"]}]},
    ]
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
    world.pod(RAILS, "", affinity=affinity)
    world.status["nodeFaults"] = [NO_CARRIER]
    assert ("no carrier" in world.ask(), "Recreate" in world.ask()) == (True, False)
    del world.status["nodeFaults"]
    assert "still avoids it.\nFix: Recreate" in world.ask()
    recovered = READY | {"multinic.fms.io/recovered": "1"}
    world.node("node-2", recovered)
    assert world.stuck() == []
    world.node("node-2", recovered, taints=[{"key": "multinic.fms.io/not-ready", "effect": "NoSchedule"}])
    assert "start-up taint" in world.ask()


# The errors are those of Multus 4.3, its NAD client, libcni, the reference plugins and whereabouts.
@pytest.mark.parametrize(
    ("error", "said"),
    [
        (
            r"plugin type=\"macvlan\" failed (add): failed to find plugin \"macvlan\" in path [/opt/cni/bin /x]",
            "macvlan is not in any of /opt/cni/bin /x.",
        ),
        ("err in GetCNIConfigFromFile: No networks found in /host/etc/cni/net.d", "its confDir, /host/etc/cni/net.d."),
        (
            "no network available in the name train-0 in cni dir /etc/cni/multus/net.d",
            "its confDir, /etc/cni/multus/net.d.",
        ),
        ("Error loading CNI conflist file /etc/cni/multus/net.d/x.conflist: error parsing", "net.d/x.conflist is one"),
        (
            "namespace isolation enabled, annotation violates permission, "
            "pod is in namespace a but refers to target namespace b",
            "Add b to Multus's globalNamespaces",
        ),
        (
            "failed to allocate for range 0: no IP addresses available in range set: 192.168.0.1-192.168.0.254",
            "multinic_repair_allocations=true",
        ),
        ("Could not allocate IP in range: ip: 10.1.0.1 / - 10.1.0.2", "whereabouts has no free address"),
        ('failed to lookup master "eth1": Link not found', "NIC has gone"),
        ("failed to create ipvlan: device or resource busy", "held by another driver"),
        ("invalid MTU 9000, must be [0, master MTU(1500)]", "MTU is 9000, and the NIC's is 1500"),
        ("something {0} new\x1b[2J': StdinData: {long}", "state does not show"),
    ],
)
def test_an_error_that_the_state_does_not_explain(world, error, said):
    world.pod(RAILS)
    world.error(f"Failed to create pod sandbox: {error}")
    found = world.ask()
    assert (said in found, error.partition("\x1b")[0][-12:] in found, "\x1b" in found, "StdinData" in found) == (
        True,
        True,
        False,
        False,
    )
    assert said in world.stuck()[0]


def test_the_state_outranks_an_error_and_an_old_error_counts_for_nothing(world):
    world.pod(RAILS)
    world.error("Link not found", uid="an earlier pod of that name")
    assert (world.stuck(), "reported no error" in world.ask()) == ([], True)
    world.error("Link not found")
    world.error("no ClusterDNS", reason="MissingClusterDNS", at="2026-01-01T00:05:01Z")
    assert (len(world.stuck()), world.stuck(mended=["node-1"])) == (1, [])
    assert world.stuck(mended=["default/p"]) == []
    world.nads("default", created="2026-01-01T00:06:00Z")
    assert world.stuck() == []
    world.status["nodeFaults"] = [NO_CARRIER | {"nodes": ["node-1"]}]
    assert ("no carrier" in world.ask(), "NIC has gone" in world.ask()) == (True, False)


def test_pods_that_do_not_wait_for_a_network_of_ours(world):
    pulling = {"phase": "Pending", "containerStatuses": [{"state": {"waiting": {"reason": "ImagePullBackOff"}}}]}
    world.pod(RAILS, holds=["192.168.0.1", "192.168.64.1"], status=pulling)
    world.pod("train", name="default/host", hostNetwork=True)
    world.pod("storage", name="default/theirs")
    world.pod(RAILS, name="default/volume")
    world.error("secret not found", "default/volume", "FailedMount")
    world.add(kinds.NAD, {"metadata": {"name": "train", "namespace": "team"}})
    world.pod("train", name="team/own-nad")
    assert world.stuck() == []
    assert "not for a network: ImagePullBackOff" in world.ask()
    assert "has no NAD storage" in world.ask("default/theirs")
    assert "secret not found" in world.ask("default/volume")


def test_a_running_pod_that_has_lost_its_sandbox_is_stuck(world):
    lost = {"phase": "Running", "conditions": [{"type": "PodReadyToStartContainers", "status": "False"}]}
    world.pod(RAILS, holds=["192.168.0.1"], status=lost)
    world.error("No networks found in /etc/cni/multus/net.d")
    assert "finds no CNI file" in world.stuck()[0]


def test_one_cause_is_one_message_with_all_of_its_pods(world):
    names = [f"team/worker-{number}" for number in range(40)]
    for name in names:
        world.pod(RAILS, name=name)
    (message,) = world.stuck()
    assert message.startswith(f"40 pods ({', '.join(sorted(names))}) cannot start.")
    assert "and 30 more) cannot start" in world.ask("train")


def test_a_node_and_a_network_say_what_is_wrong(world):
    assert all("Nothing is known to be wrong" in world.ask(subject) for subject in ("node-1", "train", "train-1"))
    world.status["nodeFaults"] = [NO_CARRIER]
    world.pod(RAILS, "node-2")
    for subject in ("node-2", "train"):
        assert all(words in world.ask(subject) for words in ("Wrong: Node node-2", "Stuck: 1 pod (default/p)"))
    assert "Nothing is known to be wrong" in world.ask("node-1")
    world.network["metadata"]["generation"] = 2
    assert "No run has seen its present spec" in world.ask("train")


@pytest.mark.parametrize(
    ("subject", "said"),
    [
        ("p", "Did you mean default/p?"),
        ("team/p", "Did you mean default/p?"),
        ("nodee-1", "Did you mean node-1?"),
        ("192.168.0.256", "is no address"),
        ("192.168", "is no address"),
        ("", "Set multinic_explain"),
        ("x" * 1000, "Set multinic_explain"),
    ],
    ids=lambda text: text[:20],
)
def test_a_subject_that_is_not_there(world, subject, said):
    world.pod(RAILS)
    with pytest.raises(RunError) as error:
        world.ask(checked(subject))
    assert said in str(error.value)


def test_a_namespace_outside_the_selector_gets_no_advice_that_admission_would_deny():
    """The global namespace has the NADs, whether or not it is selected."""
    world = World(namespaces=None, namespaceSelector={"matchLabels": {"gpu": "yes"}})
    world.policy()
    world.pod(RAILS, name="default/let-in-before")
    assert world.stuck() == []
    for name, asked in (("default/p", "train"), ("team/p", "train-0"), ("team/typo", "trian")):
        world.pod(asked, name=name)
        said = world.ask(name)
        assert (said.count("outside spec.namespaceSelector"), '{"gpu": "yes"}' in said) == (1, True)
        assert "Recreate" not in said
    world.add(kinds.NAMESPACE, {"metadata": {"name": "team", "labels": {"gpu": "yes"}}})
    assert ("lacks the NADs" in world.ask("team/p"), "outside" in world.ask("team/p")) == (True, False)
