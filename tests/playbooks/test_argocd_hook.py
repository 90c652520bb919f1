"""The example Application's own Jobs, in pods on real kubelets. Only Argo CD itself and Multus are stand-ins."""

import random
import re
import shutil
from contextlib import closing
from functools import partial
from ipaddress import IPv6Address
from urllib.parse import urlsplit

import pytest
import yaml

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.effects.sources import collection_version
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.kinds import STARTUP_TAINTS
from lab import full, images, sandbox
from lab.cloud import account
from lab.cloud.server import CloudStandIn
from lab.paths import CHECKOUT
from tests.support.argo_standin import ArgoStandIn, Stuck, lua_health
from tests.support.kustomize import build
from tests.support.permissions import HOME, refused, requests_of, unused
from tests.support.site import OURS

NAME = "multinic-gitops-multinic"
IMAGE = f"registry.example/multinic-gitops:{collection_version()}"
EXAMPLES = ("device_plugins/accelerators", "numa/workers", "eni/podnetworkings", "benchmark/sysbench")


@pytest.fixture
def lab(in_sandbox):
    if not sandbox.has_real_root():
        pytest.skip("the full lab needs root")
    with full.full_lab(nodes=1, audit=True) as made:
        yield made


@pytest.fixture
def example(tmp_path):
    return shutil.copytree(CHECKOUT / "deploy", tmp_path / "deploy") / "argocd/cluster"


def unscheduled(directory):
    """The tests start the scheduled runs themselves."""
    objects = build(directory)
    (cron_job,) = (obj for obj in objects if obj["kind"] == "CronJob")
    cron_job["spec"]["suspend"] = True
    return objects


def run_hook(lab, finished, job):
    pod, output = finish(lab, job["metadata"]["name"])
    finished.append((pod, output))
    if pod["status"]["phase"] != "Succeeded":
        raise Stuck(output)


def finish(lab, job):
    """The Job's pod, once it has ended, and what it printed."""
    uid = lab.api.call("GET", f"/apis/batch/v1/namespaces/{HOME}/jobs/{job}")["metadata"]["uid"]
    path = f"/api/v1/namespaces/{HOME}/pods?labelSelector=batch.kubernetes.io/controller-uid={uid}"
    (pod,) = lab.wait(f"the pod of {job}", lambda: lab.api.call("GET", path)["items"])
    pod = lab.wait_for_pod(pod["metadata"]["name"], HOME, ("Succeeded", "Failed"))
    return pod, lab.logs(pod["metadata"]["name"], HOME)


def test_the_hook_and_the_cron_job_from_the_first_sync_to_the_applications_deletion(lab, example, tmp_path):
    lab.load(images.runner(IMAGE))
    hooks = []
    argo = ArgoStandIn(lab.api, partial(run_hook, lab, hooks))
    argo.sync(unscheduled(example))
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
        argo.sync(unscheduled(example))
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


def test_one_site_hook_serves_all_five_roles(lab, example):
    lab.load(images.runner(IMAGE, libraries=["alibabacloud-ecs20140526", "alibabacloud-vpc20160428"]))
    for name in EXAMPLES:
        text = (CHECKOUT / f"examples/{name}.yml").read_text()
        (example / f"{name.replace('/', '-')}.yml").write_text(
            re.sub(r"(image(Spec)?:) .*", rf"\1 {full.BUSYBOX}", text)
        )
    overlay = yaml.safe_load((example / "kustomization.yaml").read_text()) | {"components": ["../../runners/site"]}
    overlay["resources"] += [f"{name.replace('/', '-')}.yml" for name in EXAMPLES]
    overlay["resources"] += [f"../../runners/{role}" for role in ("device-plugins", "numa", "eni", "benchmark")]
    (example / "kustomization.yaml").write_text(yaml.safe_dump(overlay))

    hooks = []
    argo = ArgoStandIn(lab.api, partial(run_hook, lab, hooks))
    # Beside the API server, where pods can reach it.
    with lab.fabric.switches.entered():
        cloud = CloudStandIn(account.small_region(), address=urlsplit(lab.api.url).hostname)
    with closing(cloud):
        inventory = yaml.safe_load((example / "hosts.yml").read_text())
        inventory["all"]["vars"] |= {f"eni_{name}": value for name, value in account.variables(cloud.url).items()}
        inventory["all"]["vars"]["benchmark_allowed_namespaces"] = ["default"]
        (example / "hosts.yml").write_text(yaml.safe_dump(inventory))
        argo.sync(unscheduled(example))

    ((_pod, output),) = hooks
    assert "Roles with intent: multinic, device_plugins, numa, eni, benchmark" in output
    health = {obj["kind"]: argo.health(obj) for obj in argo.objects if lua_health(obj)}
    assert len(health) == 9
    assert [kind for kind, found in health.items() if found["message"] == "Waiting for the next run"] == []
    assert (health["MultiNicNetwork"]["status"], health["PodNetworking"]["status"]) == ("Healthy", "Healthy")
    assert (refused(requests_of(lab.api, "multinic-gitops-site")), argo.drift(), argo.extraneous()) == ([], "", [])
