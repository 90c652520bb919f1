"""From what becomes of an end-to-end verification's pods to the results. The pods' statuses are made up."""

import json
from collections import Counter

import pytest

from ansible_collections.multinic.gitops.plugins.filter import multinic as filters
from ansible_collections.multinic.gitops.plugins.module_utils import link_tests, pod_echo
from ansible_collections.multinic.gitops.plugins.plugin_utils.links.pairs import Link
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.context import Host, PlanContext
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.network_plan import NetworkPlan
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.usage import Usage
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.verify.coverage import (
    rdma_without_pods,
    untested_findings,
)
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.verify.link_plan import (
    LinkPlan,
    LinkSettings,
    is_rdma_rail,
)
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.verify.page import render_page
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.verify.pod_plan import (
    PodTest,
    as_real_pod,
    transfers_due,
)
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.verify.pod_results import (
    Blame,
    Obstacle,
    Ring,
    attachments_of,
    merge,
    obstacle_of,
)
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.verify.quarantine import decide
from tests.support.builders import fleet, network, plugin

LABEL = {"ready.multinic.fms.io/train-0": "true"}


def pod_test(count=4, **fields):
    manifest = network(**fields)
    parsed, ledger = filters._read(manifest, filters.cidr_plan(manifest, fleet(count))["ledger"])
    return PodTest(parsed, ledger.rails, "default", "train", list(fleet(count)))


def started(test, number):
    """With the network status that Multus writes: an entry for each NAD, after the cluster's own network."""
    addresses = [f"192.168.{64 * rail + number}.2" for rail in (0, 1)]
    entries = [{"name": f"default/train-{rail}", "ips": [address]} for rail, address in enumerate(addresses)]
    if test.network.data_plane.has_daemon:
        entries = [{"name": "default/train", "ips": addresses[::-1]}]
    status = json.dumps([{"name": "pods", "ips": ["10.244.0.9"], "default": True}, *entries])
    return {"metadata": {"annotations": {"k8s.v1.cni.cncf.io/network-status": status}}}


def judged(test, pods=(), obstacles=(), passes=lambda node, target: True, mtus=(), transfer=None, ends=()):
    """For a network that took no probe, as with SR-IOV. With `transfer`, its NICs can do RDMA."""
    results = {"time": "", "probes": 0, "faults": [], "networks": [], "skipped": {"train": "no probe can attach"}}
    marks = {"rdmaDevice": "mlx5_0"} if transfer else {}
    hosts = {node: Host(node, nics=[nic | marks for nic in fleet(8)[node]]) for node in test.nodes}
    links = transfers_due(test, test.nodes, PlanContext(hosts), LinkPlan(), results)
    ring = Ring(test, test.nodes, dict(obstacles), links=links)
    for number, node in enumerate(test.nodes):
        if node not in ring.obstacles:
            ring.attached[node] = attachments_of(dict(pods).get(node) or started(test, number), test)
    for node, request in ring.requests().items():
        times = [[0.1, 0.1] if passes(node, target) else [None, None] for target in request["targets"]]
        own = dict.fromkeys(request["addresses"], dict(mtus).get(node, 1400))
        devices = dict.fromkeys(request["rdma"], dict(ends).get(node, {"device": "mlx5_2"}))
        ring.take_answer(node, request, {"mtus": own, "times": times, "rdma": devices})
    for node, job in ring.paired_links().jobs().items():
        ring.transfers[node] = {"transfers": [send | (transfer(node, send) or {"mbps": None}) for send in job["sends"]]}
    merge(results, ring, 0)
    assert results["skipped"] == {} and "node-4" in render_page(results)
    return [[cell["state"] for cell in rail["nodes"].values()] for rail in results["networks"][0]["rails"]], results


@pytest.mark.parametrize("data_plane", ["node", "daemon"])
def test_a_pod_that_a_chained_plugin_cuts_off_is_blamed_and_its_peers_are_not(data_plane):
    def passes(node, target):
        assert target["source"].split(".")[2] == str(64 * int(target["rail"][-1]) + int(node[-1]) - 1)
        return target["rail"] == "train-0" or "node-3" not in (node, target["peer"])

    states, results = judged(pod_test(dataPlane=data_plane), passes=passes)
    assert states == [["ok"] * 4, ["ok", "ok", "pod", "ok"]]
    assert (results["probes"], results["pods"]) == (16, {"train": 4})
    assert results["faults"][0]["detail"].startswith("With real pods: It reaches no peer")


def test_a_pod_that_starts_without_multus_is_a_fault():
    states, results = judged(pod_test(), pods={"node-1": {"metadata": {"name": "plain"}}})
    assert states == [["pod", "ok", "ok", "ok"]] * 2
    assert "Check that Multus is the node's first CNI configuration" in results["faults"][0]["detail"]


def test_the_mtu_of_most_pods_counts_whatever_the_spec_says():
    test = pod_test(plugin={"cniVersion": "0.3.1", "type": "macvlan", "args": {"mtu": "9000"}})
    assert judged(test, mtus={"node-2": 1300})[0] == [["ok", "pod", "ok", "ok"]] * 2


@pytest.mark.parametrize(("mtu", "peers", "is_held"), [(1300, [], True), (1400, ["node-1", "node-2"], False)])
def test_under_a_limit_pods_with_one_wrong_mtu_do_not_release_each_other(mtu, peers, is_held):
    test, held = pod_test(6), {(node, rail): {"pod"} for node in ("node-3", "node-4") for rail in (0, 1)}
    test.nodes = [*peers, "node-3", "node-4"]
    rails = judged(test, mtus={"node-3": mtu, "node-4": mtu})[1]["networks"][0]["rails"]
    plan = NetworkPlan("train", network=test.network, published=test.rails)
    assert decide(plan, rails, held, True, (), (), {}).quarantine == (held if is_held else {})


def test_only_the_networks_own_obstacles_are_faults():
    obstacles = {"node-1": Obstacle(Blame.NETWORK, "refused"), "node-2": Obstacle(Blame.OURS, "no image")}
    assert judged(pod_test(), obstacles=obstacles)[0] == [["pod", "untested", "ok", "ok"]] * 2


UNSCHEDULABLE = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}


def waiting(reason):
    return {"initContainerStatuses": [{"name": "node", "state": {"waiting": {"reason": reason}}}]}


@pytest.mark.parametrize(
    ("status", "labels", "is_used", "complaint", "blame"),
    [
        (waiting("PodInitializing"), LABEL, False, "", None),
        (waiting("PodInitializing"), LABEL, True, "no such NAD", Blame.NETWORK),
        (waiting("ImagePullBackOff"), LABEL, False, "an earlier attempt's", Blame.OURS),
        (UNSCHEDULABLE, LABEL, True, "", Blame.BUSY),
        (UNSCHEDULABLE, LABEL, False, "", Blame.NETWORK),
        (UNSCHEDULABLE, {}, True, "", Blame.NETWORK),
        ({"phase": "Failed", "reason": "UnexpectedAdmissionError"}, LABEL, True, "", Blame.BUSY),
    ],
)
def test_what_holds_a_pod_up(status, labels, is_used, complaint, blame):
    marks = {"name": "job", "namespace": "default", "annotations": {"k8s.v1.cni.cncf.io/networks": "train-0"}}
    running = [{"metadata": marks, "nodeName": "node-1", "phase": "Running"}] if is_used else []
    context = PlanContext({"node-1": Host("node-1", labels=labels)}, Usage(running))
    found = obstacle_of({"spec": {"nodeSelector": LABEL}, "status": status}, "node-1", pod_test(), context, complaint)
    assert (found and found.blame) == blame


def test_a_pod_goes_through_the_scheduler_as_one_of_openshifts_users_for_the_namespace():
    work = {"image": "python:3", "resources": {}, "securityContext": {"runAsUser": 1}, "volumeMounts": []}
    plain = {"metadata": {}, "spec": {"nodeName": "node-1", "containers": [work], "volumes": [], "securityContext": {}}}
    project = {"metadata": {"annotations": {"openshift.io/sa.scc.uid-range": "1000640000/10000"}}}
    spec = as_real_pod(plain, pod_test(), project, 60, None)["spec"]
    assert ("nodeName" in spec, "node-1" in str(spec["affinity"])) == (False, True)
    assert {one["securityContext"]["runAsUser"] for one in spec["containers"] + spec["initContainers"]} == {1000640000}


def test_a_large_fleet_is_cut_into_rings_within_the_limit():
    assert list(map(len, pod_test(11).groups(5))) == [4, 4, 3]
    test = pod_test(11)
    test.repeats = {0: [Link("node-2", "node-9")]}
    assert ({"node-2", "node-9"} <= set(test.groups(5)[0]), sum(map(len, test.groups(5)))) == (True, 11)


def test_pods_that_hold_the_devices_test_rdma_and_pings_alone_do_not_pass():
    def transfer(node, send):
        return {"error": "Retry exceeded."} if send["rail"] == "train-1" and "node-2" in (node, send["peer"]) else {}

    test = pod_test(5, plugin=plugin("sriov"))
    states, results = judged(test, transfer=transfer, ends={"node-5": {"untested": "ib_write_bw is missing."}})
    assert states == [["ok"] * 4 + ["untested"], ["ok", "rdma", "ok", "ok", "untested"]]
    assert {(one.subject, one.fails) for one in untested_findings(results)} == {("Node node-5", True)}

    plan = NetworkPlan("train", network=test.network, published=test.rails)
    held = decide(plan, results["networks"][0]["rails"], {}, True, (), (), {}).quarantine
    mended = judged(test, transfer=lambda *_link: {})[1]["networks"][0]["rails"]
    assert (held, decide(plan, mended, held, True, (), (), {}).quarantine) == ({("node-2", 1): {"rdma"}}, {})


@pytest.mark.parametrize(
    ("spec", "has_device", "setting", "expected"),
    [
        # Its pods get no /dev/infiniband.
        (plugin("host-device"), True, "auto", False),
        (plugin("host-device"), True, "always", True),
        (plugin("sriov", isRdma=False), True, "auto", False),
        (plugin("sriov"), True, "auto", True),
        (plugin("sriov"), False, "auto", False),
        # The driver is not loaded, or the facts are those of upstream's daemon.
        (plugin("sriov", isRdma=True), False, "auto", True),
        (plugin("sriov", isRdma=True), True, "never", False),
    ],
)
def test_rdma_is_due_where_pods_are_meant_to_have_it(spec, has_device, setting, expected):
    test, marks = pod_test(plugin=spec), {"rdmaDevice": "mlx5_0"} if has_device else {}
    hosts = {node: Host(node, nics=[nic | marks for nic in nics]) for node, nics in fleet(4).items()}
    assert is_rdma_rail(test.network, test.rails[0], hosts, LinkSettings(setting)) == expected


@pytest.mark.parametrize(("busy", "failures"), [(2, 0), (3, 1), (4, 1)])
def test_an_rdma_rail_fails_if_no_two_pods_get_its_devices(busy, failures):
    test = pod_test(plugin=plugin("sriov", isRdma=True))
    obstacles = dict.fromkeys(test.nodes[:busy], Obstacle(Blame.BUSY, "Insufficient VFs"))
    results = judged(test, obstacles=obstacles, transfer=lambda *_link: {})[1]
    plan = NetworkPlan("train", network=test.network, published=test.rails)
    found = rdma_without_pods(results, [plan], {node: Host(node) for node in test.nodes}, LinkSettings())
    assert [one.fails for one in found] == [True] * failures


@pytest.mark.parametrize("by_admission", [False, True])
def test_a_pod_asks_for_the_devices_of_its_rails(by_admission):
    work = {"image": "python:3", "resources": {}, "securityContext": {}, "volumeMounts": []}
    plain = {"metadata": {}, "spec": {"nodeName": "node-1", "containers": [work], "volumes": [], "securityContext": {}}}
    test = pod_test()
    test.devices, test.admission_adds_devices = Counter(["example.com/vf"] * 2), by_admission
    spec, asked = (
        as_real_pod(plain, test, {"metadata": {}}, 60, pod_echo.transfer)["spec"],
        {"limits": {"example.com/vf": "2"}},
    )
    assert [one["resources"] for one in spec["initContainers"]] == [asked] * 2
    assert spec["containers"][0]["resources"] == ({} if by_admission else asked)


def test_a_whole_nic_that_another_pod_has_is_no_fault():
    marks = {"name": "job", "namespace": "default", "annotations": {"k8s.v1.cni.cncf.io/networks": "train-0"}}
    context = PlanContext({}, Usage([{"metadata": marks, "nodeName": "node-1", "phase": "Running"}]))
    test = pod_test(plugin=plugin("host-device"))
    found = [obstacle_of({"spec": {}}, node, test, context, "Link not found").blame for node in ("node-1", "node-2")]
    assert found == [Blame.BUSY, Blame.NETWORK]


def test_a_pod_that_may_lock_too_little_memory_says_so(monkeypatch):
    monkeypatch.setattr(pod_echo.resource, "getrlimit", lambda _kind: (65536, 65536))
    assert "Raise LimitMEMLOCK" in pod_echo._rdma_end("192.0.2.1", "net1")["untested"]


def test_an_infiniband_port_is_found_by_the_guid_in_its_interfaces_address(tmp_path, monkeypatch):
    files = {
        "net/net1/address": "00:00:10:87:fe:80:00:00:00:00:00:00:0c:42:a1:03:00:16:05:4d",
        "net/eth0/address": "a1:03:00:16:05:4d",
        "infiniband/mlx5_0/ports/1/gids/0": "fe80:0000:0000:0000:0c42:a103:0016:054c",
        "infiniband/mlx5_0/ports/2/gids/0": "fe80:0000:0000:0000:0c42:a103:0016:054d",
    }
    for name, text in files.items():
        (tmp_path / "class" / name).parent.mkdir(parents=True)
        (tmp_path / "class" / name).write_text(f"{text}\n")
    monkeypatch.setattr(link_tests, "SYSFS", tmp_path)
    assert list(map(link_tests._on_infiniband, ("net1", "eth0"))) == [
        {"device": "mlx5_0", "port": 2, "gid_index": 0},
        {},
    ]


def test_a_sandbox_that_fails_quarantines_its_node_and_a_full_node_or_a_quota_does_not():
    test = pod_test(8)
    context = PlanContext({node: Host(node) for node in test.nodes}, Usage([]))
    obstacles = {
        "node-1": obstacle_of({"spec": {}}, "node-1", test, context, "no such NAD"),
        "node-2": obstacle_of({"spec": {}, "status": UNSCHEDULABLE}, "node-2", test, context, ""),
        "node-3": Obstacle(Blame.NETWORK, "The API server refused it: exceeded quota"),
    }
    states, results = judged(test, obstacles=obstacles)
    plan = NetworkPlan("train", network=test.network, published=test.rails)
    held = decide(plan, results["networks"][0]["rails"], {}, True, (), (), {}).quarantine
    assert (states[0].count("pod"), sorted(held)) == (3, [("node-1", 0), ("node-1", 1)])
