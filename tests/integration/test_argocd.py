"""The example Application against the real API server. A stand-in syncs it, and the hook's run is in this process."""

import shutil

import pytest
import yaml

from lab.paths import CHECKOUT
from tests.support.argo_standin import INSTANCE, ArgoStandIn, Stuck, health_checks
from tests.support.kustomize import apply_objects, build, kubectl
from tests.support.site import OURS

WORKLOAD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "trainer", "namespace": "default", "annotations": {"k8s.v1.cni.cncf.io/networks": "train-0"}},
    "spec": {"containers": [{"name": "main", "image": "none"}]},
}


@pytest.fixture(scope="module")
def api(cluster):
    """In place of the shared one, which must not get Argo CD's marks on its CRDs."""
    cluster.api.install_nad_crd()
    return cluster.api


@pytest.fixture
def example(tmp_path):
    return shutil.copytree(CHECKOUT / "deploy", tmp_path / "deploy") / "argocd/cluster"


@pytest.fixture
def argo(site):
    def run_hook(_job):
        if failures := site.run(max_prune_percent=100).failures:
            raise Stuck(failures)

    return ArgoStandIn(site.api, run_hook, is_running=lambda _pod: "default/train-0" in site.nads())


def edit(path, **fields):
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | fields))


def test_a_workload_in_the_same_application_needs_the_early_hook(site, argo, example):
    (example / "workload.yml").write_text(yaml.safe_dump(WORKLOAD))
    edit(example / "kustomization.yaml", resources=["../../base", "networks", "workload.yml"])
    with pytest.raises(Stuck, match="Pod trainer is not running"):
        argo.sync(build(example))

    edit(example / "kustomization.yaml", components=["../hook-before-workloads"])
    argo.sync(build(example))
    assert site.status()["readyNodes"] == "3/3"

    # The two things that we must never do, which other tests trust the stand-in to notice.
    site.api.call("PATCH", f"{OURS}/cidrs/train", {"metadata": {"labels": {INSTANCE: argo.name}}})
    site.api.call("PATCH", f"{OURS}/multinicnetworks/train", {"spec": {"subnet": "172.20.0.0/16"}})
    assert (argo.extraneous(), "172.20.0.0/16" in argo.drift()) == ([("CIDR", "train")], True)


def test_the_fix_of_a_degraded_network_reaches_the_hook_and_a_pruned_network_is_removed(site, argo, example):
    manifest = example / "networks/train.yml"
    good = manifest.read_text()
    manifest.write_text(good.replace("192.168.0.0/16", "10.0.0.0/16"))
    with pytest.raises(Stuck, match="overlaps"):
        argo.sync(build(example))
    (train,) = (obj for obj in argo.objects if obj["kind"] == "MultiNicNetwork")
    assert (argo.health(train)["status"], "overlaps" in argo.health(train)["message"]) == ("Degraded", True)

    manifest.write_text(good)
    argo.sync(build(example))
    assert argo.health(train) == {"status": "Healthy", "message": ""}

    site.annotate(f"{OURS}/multinicnetworks/train", "multinic.fms.io/paused", "incident")
    assert (argo.health(train)["message"], argo.drift()) == ("Paused: incident", "")

    site.annotate(f"{OURS}/multinicnetworks/train", "multinic.fms.io/paused", None)
    edit(example / "kustomization.yaml", resources=["../../base"])
    argo.sync(build(example))
    assert (site.nads(), site.files("node-1")) == ([], {})


def test_an_edit_of_the_settings_changes_a_tracked_object_and_so_starts_a_sync(in_sandbox, example):
    def settings():
        jobs = [obj["spec"] for obj in build(example) if obj["kind"] in ("Job", "CronJob")]
        return [job.get("jobTemplate", {"spec": job})["spec"]["template"]["spec"]["volumes"][0] for job in jobs]

    before = settings()
    (example / "hosts.yml").write_text("all: {vars: {multinic_batch_size: 1}}")
    after = settings()
    assert before[0] == before[1] != after[0] == after[1]


def test_argo_cds_own_crd_takes_the_applications_and_the_patches_keep_its_settings(api, conformance):
    crd = yaml.load((conformance / "third-party-crds/argocd-application.yaml").read_text(), yaml.CSafeLoader)
    apply_objects(api, [crd], "--server-side")
    api.call("POST", "/api/v1/namespaces", {"metadata": {"name": "argocd"}})
    applications = list(yaml.safe_load_all((CHECKOUT / "deploy/argocd/applications.yml").read_text()))
    apply_objects(api, applications)
    assert (CHECKOUT / applications[0]["spec"]["source"]["path"] / "kustomization.yaml").is_file()

    maps = "/api/v1/namespaces/argocd/configmaps"
    api.call("POST", maps, {"metadata": {"name": "argocd-cm"}, "data": {"url": "kept"}})
    for patch in CHECKOUT.glob("deploy/runners/*/argocd-health.yml"):
        kubectl(api, "--namespace=argocd", "patch", "configmap", "argocd-cm", f"--patch-file={patch}")
    assert api.call("GET", f"{maps}/argocd-cm")["data"] == {"url": "kept", **health_checks()}
