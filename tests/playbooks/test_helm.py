"""docs/how-to/helm.md under the real Helm and Argo CD, on real kubelets. Multus and the image are stand-ins."""

import os
import shutil
import subprocess
from contextlib import closing

import pytest
import yaml

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.kube.conditions import is_true
from lab import full, images, sandbox
from lab.argocd import ArgoCd
from lab.paths import CHECKOUT, CNI_PLUGINS
from tests.support import manual
from tests.support.argocd import GitOps, edit
from tests.support.permissions import HOME, refused, requests_of
from tests.support.site import OURS

NAME = "multinic-gitops-multinic"
PAGE = manual.pages()["docs/how-to/helm.md"]
VALUES, SOURCE = map(yaml.safe_load, manual.blocks(PAGE, "yaml"))
INSTALL, OVERRIDE = manual.blocks(PAGE, "sh")
# The 30th of February: the tests start the scheduled runs themselves.
UNSCHEDULED = {"schedules": {"multinic": "0 0 30 2 *"}}
UPGRADE = "helm upgrade multinic deploy/chart --namespace kube-system --values values.yml"


@pytest.fixture
def lab(in_sandbox):
    if not sandbox.has_real_root():
        pytest.skip("the full lab needs root")
    with full.full_lab(audit=True) as made:
        made.load(images.runner(VALUES["image"]))
        yield made


def write_values(directory, **changes):
    train = VALUES["networks"]["train"] | changes
    (directory / "values.yml").write_text(yaml.safe_dump(VALUES | UNSCHEDULED | {"networks": {"train": train}}))


def report(lab):
    return lab.kubectl("logs", f"--namespace={HOME}", f"job/{NAME}-hook")


def assert_new_pods_reach_each_other(lab, label, prefix):
    for node in lab.kubelets:
        lab.create_pod(f"{label}-{node}", node, "train")
    lab.wait_for_pod(f"{label}-node-1")
    for rail in ("net1-0", "net1-1"):
        (address,) = lab.addresses(f"{label}-node-2")[rail]
        assert address.startswith(prefix)
        assert "1 packets received" in lab.execute(f"{label}-node-1", "ping", "-c1", "-W20", "-I", rail, address)


def test_from_one_install_through_a_brake_and_its_override_to_uninstall(lab, tmp_path):
    (tmp_path / "deploy").symlink_to(CHECKOUT / "deploy")
    environment = os.environ | {"KUBECONFIG": str(lab.api.kubeconfig), "HOME": str(tmp_path)}

    def run(commands, status=0):
        done = subprocess.run(["sh", "-ec", commands], cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stderr + report(lab)

    def blocks():
        return lab.api.call("GET", f"{OURS}/cidrs/train")["spec"]["cidr"]

    write_values(tmp_path)
    run(INSTALL)
    assert lab.api.call("GET", f"{OURS}/multinicnetworks/train")["status"]["readyNodes"] == "2/2"
    assert "[WARNING]" not in report(lab)
    assert_new_pods_reach_each_other(lab, "first", "192.168.")
    lab.kubectl("create", "job", "scheduled", f"--namespace={HOME}", f"--from=cronjob/{NAME}")
    lab.kubectl("wait", f"--namespace={HOME}", "job/scheduled", "--for=condition=Complete", "--timeout=280s")

    before = blocks()
    write_values(tmp_path, subnet="172.20.0.0/16")
    run(UPGRADE, status=1)
    assert ("multinic_allow_renumber" in report(lab), blocks()) == (True, before)
    run("helm rollback multinic --namespace kube-system")
    assert lab.api.call("GET", f"{OURS}/multinicnetworks/train")["spec"]["subnet"] == "192.168.0.0/16"

    lab.kubectl("delete", "pods", "--all")
    run(OVERRIDE)
    kept = lab.kubectl("get", "configmaps,cronjobs", f"--namespace={HOME}", "--output=yaml")
    assert ("allow_renumber" in kept, "multinic.fms.io/accepted-settings: " in kept) == (False, True)
    assert refused(requests_of(lab.api, NAME)) == []

    renumbered = blocks()
    run("helm uninstall multinic --namespace kube-system --wait")
    assert (HOME in lab.kubectl("get", "namespaces,clusterrolebindings"), blocks()) == (False, renumbered)
    assert_new_pods_reach_each_other(lab, "second", "172.20.")

    # The lab's nodes have no /opt/cni/bin, and a pod cannot follow the links that they have.
    plugins = tmp_path / "plugins"
    plugins.mkdir()
    for name in ("macvlan", "host-local"):
        shutil.copy(CNI_PLUGINS / name, plugins)
    verify = {"hook": True, "schedule": UNSCHEDULED["schedules"]["multinic"]}
    settings = {"verify": verify, "variables": {"multinic_cni_bin_dir": str(plugins)}}
    (tmp_path / "verify.yml").write_text(yaml.safe_dump(settings))
    values = "--values values.yml --values verify.yml"
    run(f"helm install again deploy/chart --namespace {HOME} --create-namespace {values} --take-ownership")
    assert blocks() == renumbered
    assert is_true(lab.api.call("GET", f"{OURS}/multinicnetworks/train"), "Verified"), report(lab)


def test_as_an_argo_cd_source_a_refused_edit_is_degraded_and_holds_up_no_revert(lab, tmp_path):
    with closing(ArgoCd(lab.api)) as argo:
        gitops = GitOps(lab, argo, tmp_path)
        application = tmp_path / "deploy/argocd/applications.yml"
        source = SOURCE["source"] | {"repoURL": tmp_path.as_uri()}
        edit(application, spec=yaml.safe_load(application.read_text())["spec"] | {"source": source})
        write_values(tmp_path)
        gitops.commit()
        gitops.follow_manual("Set up")
        gitops.wait_until("Healthy")
        operation = gitops.status()["operationState"]
        assert (operation["phase"], operation.get("retryCount", 0)) == ("Succeeded", 0)
        assert_new_pods_reach_each_other(lab, "first", "192.168.")

        for subnet, health in (("172.20.0.0/16", "Degraded"), ("192.168.0.0/16", "Healthy")):
            write_values(tmp_path, subnet=subnet)
            gitops.sync()
            gitops.wait_until(health)

        lab.kubectl("delete", "--namespace=argocd", "applications.argoproj.io", "multinic")
        lab.wait("the namespaces to go", lambda: HOME not in lab.kubectl("get", "namespaces"))
        assert_new_pods_reach_each_other(lab, "second", "192.168.")
