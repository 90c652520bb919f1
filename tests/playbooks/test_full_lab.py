"""The pod transport against real kubelets, and real pods on the networks that it makes."""

import ipaddress
import itertools
import json
import os
import random
import shutil
import signal
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from ansible_collections.multinic.gitops.plugins.module_utils import pod_work
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.hosts.pod_objects import PodTask, Settings
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.transport.pod_runner import NodePods
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.kinds import NODE_PODS
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.transport import trials
from lab import images
from lab.full import BUSYBOX
from lab.kubelet import CONF_DIR, DATA_DIR
from tests.support.builders import network
from tests.support.cluster import Cluster
from tests.support.nics import links
from tests.support.node_pods import JOBS, PODS, leftovers, main_job, pods_made, privileges

IMAGE = "lab.invalid/python:1"
TRAIN = network()
BOOT_ID, EARLIER_BOOT = "/proc/sys/kernel/random/boot_id", "11111111-2222-3333-4444-555555555555"
PLACES = {"conf_dir": CONF_DIR, "data_dir": DATA_DIR, "unit_dir": None, "rt_tables": "/etc/iproute2/rt_tables"}


@pytest.fixture(scope="module")
def lab(full_lab):
    full_lab.load(images.python(IMAGE))
    # Pods always see the machine's boot ID, so for a reboot it is the earlier one that must be made up.
    kubelet = full_lab.kubelets["node-1"]
    kubelet.stop()
    (kubelet.node.home / "etc/boot_id").write_text(f"{EARLIER_BOOT}\n")
    kubelet.run("mount", "--bind", "/etc/boot_id", BOOT_ID)
    kubelet.start()
    full_lab.wait("its boot ID", lambda: EARLIER_BOOT in str(full_lab.api.call("GET", "/api/v1/nodes/node-1")))
    full_lab.wait_for_node("node-1")
    return full_lab


@pytest.fixture
def cluster(lab):
    with closing(Cluster(lab.api)) as found:
        yield found


def run(cluster, *manifests, **options):
    return cluster.run("multinic", main_job, *manifests, transport="pod", pod_image=IMAGE, **options)


def visit(cluster, work, task, shared, image=IMAGE):
    client, _workspace, _options = cluster.begin("multinic", check=True)
    pods = NodePods(client, Settings("multinic", image, NODE_PODS))
    return pods.run(work, {"node-1": task}, {"places": PLACES, "bin_dir": "/opt/cni/bin", **shared})["node-1"]


def test_with_no_inventory_and_no_ssh_pods_come_to_reach_each_other_on_every_rail(lab, cluster):
    lab.kubectl("taint", "node", "node-2", "dedicated=gpu:NoExecute")
    try:
        variables = {"multinic_transport": "pod", "multinic_pod_image": IMAGE, "multinic_manifests": [TRAIN]}
        done = cluster.playbook("multinic", **variables)
    finally:
        lab.kubectl("taint", "node", "node-2", "dedicated-")
    assert done.returncode == 0, done.stdout
    status = lab.api.call("GET", "/apis/multinic.fms.io/v1/multinicnetworks/train")["status"]
    assert status["readyNodes"] == "2/2"
    assert leftovers(lab.api) == []

    again = run(cluster, TRAIN)
    assert (again.failures, again.changes) == ("", {})
    assert [privileges(pod) for pod in pods_made(again.writes)] == [([], [])] * 2
    assert [request.path for request in again.writes if "/multinic-gitops-nodes/" not in request.path] == []

    answer_with_the_callers_address = ["nc", "-ll", "-p", "7000", "-e", "netstat", "-tn"]
    for node in lab.kubelets:
        server = {"name": "main", "image": BUSYBOX, "command": answer_with_the_callers_address}
        lab.create_pod(node, node, status["podAnnotation"], containers=[server])
    addresses = {node: lab.addresses(node) for node in lab.kubelets}
    for source, target in itertools.permutations(addresses):
        for interface, rail in (("net1-0", "192.168.0.0/18"), ("net1-1", "192.168.64.0/18")):
            (own,), (theirs,) = addresses[source][interface], addresses[target][interface]
            assert ipaddress.ip_address(theirs) in ipaddress.ip_network(rail)
            assert f"{own}:" in lab.execute(source, "nc", "-w", "30", theirs, "7000")

    lab.kubectl("delete", "pod", *lab.kubelets)
    lab.wait(
        "the leases to be freed",
        lambda: not any(list(node.data_dir.rglob("192.*")) for node in lab.fabric.nodes.values()),
    )


def test_routes_and_the_boot_unit_come_and_go_through_pods(lab, cluster):
    routed, node = network("routed", subnet="172.20.0.0/16", vlanMode="l3"), lab.fabric.nodes["node-1"]
    unit = node.home / "etc/systemd/system/multinic-gitops-routes.service"
    added = run(cluster, TRAIN, routed, unit_dir="/etc/systemd/system")
    assert added.failures == ""
    assert [line.split()[:3] for line in node.netns.ip("route show table all proto 177").splitlines()] == [
        ["172.20.1.0/24", "via", "10.0.1.2"],
        ["172.20.65.0/24", "via", "10.0.2.2"],
    ]
    assert privileges(pods_made(added.writes)[-1]) == (["NET_ADMIN"], [CONF_DIR, "/etc/systemd/system"])

    # After a reboot, the unit's command runs on the node itself, where the image's Python is not.
    node.netns.ip("route flush table all proto 177")
    command = next(line for line in unit.read_text().splitlines() if line.startswith("ExecStart="))
    lab.kubelets["node-1"].run(*command.removeprefix("ExecStart=").split())
    assert len(node.netns.ip("route show table all proto 177").splitlines()) == 2

    assert run(cluster, TRAIN, unit_dir="/etc/systemd/system").failures == ""
    assert node.netns.ip("route show table all proto 177") == ""
    assert not unit.exists()
    assert list(node.conf_dir.glob("routed*")) == []


def test_a_nic_is_set_up_through_pods_and_a_change_that_cuts_the_kubelet_off_is_undone(lab, cluster, monkeypatch):
    node = lab.fabric.nodes["node-2"]
    lab.fabric.plug(node, "spare0", "spare")
    node.netns.ip("link set spare0 down")
    with lab.fabric.switches.entered():
        Path("/proc/sys/net/ipv4/conf/spare/arp_ignore").write_text("1")

    def set_up(subnet):
        own = [{"name": "a", "interfaceName": "spare0", "host": {"mtu": 1400, "subnet": subnet}}]
        selector = {"kubernetes.io/hostname": "node-2"}
        return run(cluster, TRAIN, network("bare", subnet="172.24.0.0/16", rails=own, nodeSelector=selector))

    with monkeypatch.context() as patch:
        patch.setattr(trials, "UNDO_SECONDS", 5)
        # It has the API server's address, and the NIC does not lead there.
        assert "undone that" in set_up("10.98.0.0/16").failures
    assert links(node)["spare0"] == (False, 1500, [])

    result = set_up("10.7.0.0/24")
    assert (result.failures, links(node)["spare0"]) == ("", (True, 1400, ["10.7.0.2/24"]))
    assert privileges(pods_made(result.writes)[-1]) == (["NET_ADMIN", "NET_RAW"], [CONF_DIR])

    assert run(cluster, TRAIN).failures == ""
    assert links(node)["spare0"] == (False, 1500, [])
    node.netns.ip("link delete spare0")


def test_the_kernel_holds_a_pod_to_the_privileges_of_its_task(lab, cluster):
    rail = {"index": 0, "device": "eth1", "addresses": [], "blocks": [], "ranges": [], "gateways": []}
    orders = {"orders": [{"name": "trial", "routing": {"sources": ["172.21.0.0/16"], "rails": [rail]}}]}
    shared = {"peers": {}, "places": PLACES | {"conf_dir": "/etc/trial"}}
    assert "Read-only file system" in visit(cluster, pod_work.configure, PodTask(orders, ["/etc/trial"]), shared).error
    answer = visit(cluster, pod_work.configure, PodTask(orders, writes=["/etc/trial"]), shared)
    assert "Operation not permitted" in answer.value["errors"]["trial"]


def test_values_beyond_a_config_map_an_argument_and_a_pods_status_arrive_whole(lab, cluster):
    dice, leases = random.Random(1), lab.fabric.nodes["node-1"].data_dir / "large-0"
    addresses = {str(ipaddress.IPv6Address(dice.getrandbits(128))) for _number in range(2000)}
    leases.mkdir()
    for address in addresses:
        (leases / address).touch()
    task = PodTask({"padding": dice.randbytes(150_000).hex()}, reads=[DATA_DIR])
    answer = visit(cluster, pod_work.discover, task, {"padding": dice.randbytes(1_100_000).hex()})
    shutil.rmtree(leases)
    assert set(answer.value["leases"]["large"]) == addresses
    assert any("/log?" in request.path for request in cluster.proxy.requests)


def test_an_image_without_python_is_named_as_the_cause(lab, cluster):
    answer = visit(cluster, pod_work.discover, PodTask(), {}, image=BUSYBOX)
    assert answer.unreachable
    assert "did not start" in answer.error
    assert '"python3": executable file not found' in answer.error


def test_kubernetes_clears_up_after_a_killed_run(lab, cluster):
    # The image is on no node, so the pods wait.
    variables = {"multinic_transport": "pod", "multinic_pod_image": "lab.invalid/absent:1"}
    variables["multinic_lease_namespace"] = "default"
    with subprocess.Popen(
        ["ansible-playbook", "multinic.gitops.multinic", "--extra-vars", json.dumps(variables)],
        env=os.environ | {"KUBECONFIG": str(lab.api.kubeconfig), "ANSIBLE_LOCAL_TEMP": str(cluster.home / "local")},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as playbook:
        try:
            lab.wait("the pods", lambda: len(lab.api.call("GET", PODS)["items"]) == 2)
        finally:
            for pid in _stopped_tree(playbook.pid):
                os.kill(pid, signal.SIGKILL)
    assert {entry.split()[0] for entry in leftovers(lab.api)} == {"PodList", "ConfigMapList", "JobList"}

    # As if the time had passed.
    (keeper,) = lab.api.call("GET", JOBS)["items"]
    assert keeper["spec"]["activeDeadlineSeconds"] == 300
    lab.api.call("PATCH", f"{JOBS}/{keeper['metadata']['name']}", {"spec": {"activeDeadlineSeconds": 1}})
    lab.wait("the clean-up", lambda: not leftovers(lab.api))


def _stopped_tree(pid):
    """Ansible's workers have sessions of their own, and would tidy up once they saw their parent gone."""
    os.kill(pid, signal.SIGSTOP)
    children = [child for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()]
    return [pid, *(found for child in children for found in _stopped_tree(int(child)))]


def test_a_kubelets_report_of_a_new_boot_keeps_pods_off_a_node_whose_files_were_in_memory(lab, cluster):
    def is_labelled():
        return "ready.multinic.fms.io/train-0" in lab.api.call("GET", "/api/v1/nodes/node-1")["metadata"]["labels"]

    def is_policy_in_force():
        rebooted = {"status": {"nodeInfo": {"bootID": "another"}}}
        node = lab.api.call("PATCH", "/api/v1/nodes/node-1/status?dryRun=All", rebooted)
        return "ready.multinic.fms.io/train-0" not in node["metadata"]["labels"]

    def is_unschedulable():
        status = lab.api.call("GET", "/api/v1/namespaces/default/pods/late")["status"]
        return any(found.get("reason") == "Unschedulable" for found in status.get("conditions", ()))

    assert run(cluster, TRAIN).failures == ""
    assert is_labelled()
    # The API server takes some seconds to load a new policy, and this kubelet is back sooner than any machine.
    lab.wait("the policy", is_policy_in_force)
    # A stand-in for a reboot: the files go, and the kubelet starts with another boot ID.
    kubelet = lab.kubelets["node-1"]
    kubelet.stop()
    kubelet.run("umount", BOOT_ID)
    kubelet.run("find", CONF_DIR, "-mindepth", "1", "-delete")
    kubelet.start()
    lab.wait("the labels to go", lambda: not is_labelled())

    lab.create_pod("late", networks="train", nodeSelector={"kubernetes.io/hostname": "node-1"})
    lab.wait("the scheduler's verdict", is_unschedulable)
    assert run(cluster, TRAIN).failures == ""
    assert {"net1-0", "net1-1"} <= lab.addresses("late").keys()


def test_a_pod_that_was_created_before_its_network_starts_after_the_first_run(lab, cluster):
    def has_failed_to_start():
        events = lab.api.call("GET", "/api/v1/namespaces/default/events?fieldSelector=involvedObject.name=early")
        return any(event["reason"] == "FailedCreatePodSandBox" for event in events["items"])

    lab.create_pod("early", networks="later")
    lab.wait("Multus to refuse it", has_failed_to_start)
    assert run(cluster, TRAIN, network("later", subnet="172.22.0.0/16")).failures == ""
    assert {"net1-0", "net1-1"} <= lab.addresses("early").keys()
    lab.kubectl("delete", "pod", "early")
    assert run(cluster, TRAIN).failures == ""
