"""The example Application's own Jobs, in pods on real kubelets. Only Argo CD itself and Multus are stand-ins."""

import random
import shutil
from ipaddress import IPv6Address

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.kinds import STARTUP_TAINTS
from lab import full, images, sandbox
from lab.paths import CHECKOUT
from tests.support.argo_standin import ArgoStandIn, Stuck
from tests.support.kustomize import build
from tests.support.permissions import HOME, refused, requests_of, unused
from tests.support.site import OURS

NAME = "multinic-gitops-multinic"
IMAGE = "registry.example/multinic-gitops:0.1.0"


@pytest.fixture
def lab(in_sandbox):
    if not sandbox.has_real_root():
        pytest.skip("the full lab needs root")
    with full.full_lab(nodes=1, audit=True) as made:
        made.load(images.runner(IMAGE))
        yield made


def finish(lab, job):
    """The Job's pod, once it has ended, and what it printed."""
    uid = lab.api.call("GET", f"/apis/batch/v1/namespaces/{HOME}/jobs/{job}")["metadata"]["uid"]
    path = f"/api/v1/namespaces/{HOME}/pods?labelSelector=batch.kubernetes.io/controller-uid={uid}"
    (pod,) = lab.wait(f"the pod of {job}", lambda: lab.api.call("GET", path)["items"])
    pod = lab.wait_for_pod(pod["metadata"]["name"], HOME, ("Succeeded", "Failed"))
    return pod, lab.logs(pod["metadata"]["name"], HOME)


def test_the_hook_and_the_cron_job_from_the_first_sync_to_the_applications_deletion(lab, tmp_path):
    example = shutil.copytree(CHECKOUT / "deploy", tmp_path / "deploy") / "argocd/cluster"
    hooks = []

    def run_hook(job):
        hooks.append(finish(lab, job["metadata"]["name"]))
        if hooks[-1][0]["status"]["phase"] != "Succeeded":
            raise Stuck(hooks[-1][1])

    def sync():
        objects = build(example)
        # The test starts its runs itself.
        next(obj for obj in objects if obj["kind"] == "CronJob")["spec"]["suspend"] = True
        argo.sync(objects)

    argo = ArgoStandIn(lab.api, run_hook)
    sync()
    (train,) = (obj for obj in argo.objects if obj["kind"] == "MultiNicNetwork")
    pod, output = hooks[0]
    assert (pod["spec"]["serviceAccountName"], "[WARNING]" in output) == (NAME, False), output
    # The kubelet holds the pod to both.
    assert pod["spec"]["securityContext"]["runAsNonRoot"]
    assert pod["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"]
    assert argo.health(train) == {"status": "Healthy", "message": ""}

    # A new node starts no sync.
    lab.add_node("node-2", [f"--register-with-taints={STARTUP_TAINTS[0]}:NoSchedule"])
    lab.wait_for_node("node-2")
    # With so many addresses, its facts do not fit in a pod's status, and the run reads them from the log.
    draw = random.Random(0).getrandbits
    addresses = (IPv6Address(0xFD << 120 | draw(120)) for _number in range(300))
    lab.fabric.nodes["node-2"].netns.ip(*(f"address add {address}/128 dev mgmt0" for address in addresses))
    lab.kubectl("create", "job", "scheduled", f"--namespace={HOME}", f"--from=cronjob/{NAME}")
    pod, output = finish(lab, "scheduled")
    assert pod["status"]["phase"] == "Succeeded", output
    for node in lab.kubelets:
        lab.create_pod(node, node, "train")
    lab.wait_for_pod("node-1")
    peer = lab.addresses("node-2")
    for rail in ("net1-0", "net1-1"):
        assert "1 packets received" in lab.execute("node-1", "ping", "-c1", "-W20", "-I", rail, peer[rail][0])
    assert (argo.drift(), argo.extraneous()) == ("", [])

    # An edit that would move blocks reaches the hook, which fails the sync.
    manifest = example / "networks/train.yml"
    manifest.write_text(manifest.read_text().replace("192.168.0.0/16", "172.20.0.0/16"))
    with pytest.raises(Stuck, match="multinic_allow_renumber"):
        sync()
    assert argo.health(train)["status"] == "Degraded"
    assert "RunFailed" in lab.kubectl("describe", "multinicnetwork", "train")

    requests = requests_of(lab.api, NAME)
    assert (refused(requests), unused(build(tmp_path / "deploy/runners/multinic/pod"), requests)) == ([], [])

    kept = ("/apis/k8s.cni.cncf.io/v1/namespaces/default/network-attachment-definitions/train-0", f"{OURS}/cidrs/train")
    before = [lab.api.call("GET", path) for path in kept]
    argo.delete()
    lab.wait("the namespace to go", lambda: lab.api.call("GET", f"/api/v1/namespaces/{HOME}") is None)
    assert [lab.api.call("GET", path) for path in kept] == before
    assert lab.api.call("GET", f"{OURS}/multinicnetworks/train")
    assert "1 packets received" in lab.execute("node-1", "ping", "-c1", "-W20", peer["net1-0"][0])
