"""docs/how-to/argo-cd.md under the real Argo CD, on real kubelets. Multus and the cloud are stand-ins."""

import json
import random
import re
import shutil
from contextlib import closing
from ipaddress import IPv6Address
from urllib.parse import urlsplit

import pytest
import yaml

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.kube.conditions import is_true
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.schedule import ACCEPTED_SETTINGS
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.sources import collection_version
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.kinds import STARTUP_TAINTS
from lab import full, images, sandbox
from lab.argocd import RESOURCES, ArgoCd
from lab.cloud import account
from lab.cloud.server import CloudStandIn
from lab.paths import CHECKOUT, CNI_PLUGINS
from tests.support.argocd import APPLICATION, JOBS, GitOps, edit, extend, replace
from tests.support.kustomize import build
from tests.support.permissions import HOME, refused, requests_of, unused
from tests.support.site import OURS

NAME = "multinic-gitops-multinic"
JOB = f"{NAME}-hook"
IMAGE = f"registry.example/multinic-gitops:{collection_version()}"
VERIFY = "multinic-gitops-verify"
CRON_JOBS = f"/apis/batch/v1/namespaces/{HOME}/cronjobs"
TRAIN = f"{OURS}/multinicnetworks/train"
RAILS = ("net1-0", "net1-1")
OTHER_ROLES = ("device-plugins", "numa", "eni", "benchmark")
EXAMPLES = ("device_plugins/accelerators", "numa/workers", "eni/podnetworkings", "benchmark/sysbench")
# The tests start the scheduled runs themselves.
SUSPEND = {"target": {"kind": "CronJob"}, "patch": '[{"op": "add", "path": "/spec/suspend", "value": true}]'}
ON_LEAP_DAYS = {
    "target": {"kind": "CronJob", "name": VERIFY},
    "patch": "kind: any\nmetadata: {name: any}\n"
    "spec: {suspend: false, schedule: 0 0 29 2 *, startingDeadlineSeconds: null}",
}


def workload(name, network):
    labels = {"app": name}
    template = {
        "metadata": {"labels": labels, "annotations": {"k8s.v1.cni.cncf.io/networks": network}},
        "spec": {"containers": [{"name": "main", "image": full.BUSYBOX}], "terminationGracePeriodSeconds": 0},
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"replicas": 2, "selector": {"matchLabels": labels}, "template": template},
    }


def assert_on_every_rail(lab, name):
    def pods():
        found = lab.api.call("GET", f"/api/v1/namespaces/default/pods?labelSelector=app={name}")["items"]
        return [pod["metadata"]["name"] for pod in found] if len(found) == 2 else None

    assert_connected(lab, *lab.wait(f"the pods of {name}", pods))


def assert_connected(lab, pod, peer):
    lab.wait_for_pod(pod)
    for rail in RAILS:
        assert "1 packets received" in lab.execute(pod, "ping", "-c1", "-W20", "-I", rail, lab.addresses(peer)[rail][0])


def add_network(gitops, name, subnet, **spec):
    network = yaml.safe_load((CHECKOUT / "deploy/argocd/cluster/networks/train.yml").read_text())
    network |= {"metadata": {"name": name}, "spec": network["spec"] | {"subnet": subnet} | spec}
    (gitops.overlay / f"networks/{name}.yml").write_text(yaml.safe_dump(network))
    extend(gitops.overlay / "networks/kustomization.yaml", resources=[f"{name}.yml"])


@pytest.fixture(scope="module")
def installed(in_sandbox, tmp_path_factory):
    """An empty cluster after the manual's set-up, with the first commit and the operation that synced it."""
    if not sandbox.has_real_root():
        pytest.skip("the full lab needs root")
    with full.full_lab(audit=True) as lab, closing(ArgoCd(lab.api)) as argo:
        lab.load(images.runner(IMAGE, libraries=["alibabacloud-ecs20140526", "alibabacloud-vpc20160428"]))
        gitops = GitOps(lab, argo, tmp_path_factory.mktemp("repository"))
        extend(gitops.kustomization, patches=[SUSPEND])
        (gitops.root / "workloads").mkdir()
        (gitops.root / "workloads/trainer.yml").write_text(yaml.safe_dump(workload("trainer", "train")))
        first = gitops.commit()
        gitops.follow_manual("Set up")
        yield gitops, first, gitops.status()["operationState"]


@pytest.fixture
def gitops(installed):
    """The repository with its files as in the first commit. The test's own first commit undoes the last test's."""
    gitops, first, _operation = installed
    gitops.restore(first)
    gitops.set_variables(**{f"{role}_max_prune_percent": 100 for role in ("multinic", "device_plugins", "numa")})
    if gitops.argo.application(APPLICATION) is None:
        gitops.commit()
        gitops.follow_manual("Set up")
    return gitops


def test_the_set_up_ends_with_pods_on_every_rail_and_no_failed_attempt(installed, gitops):
    lab, operation = gitops.lab, installed[2]
    assert_on_every_rail(lab, "trainer")
    gitops.wait_until("Healthy")
    for ended in (operation, gitops.argo.application("workloads")["status"]["operationState"]):
        assert (ended["phase"], ended.get("retryCount", 0)) == ("Succeeded", 0)
    pod, output = gitops.finish(JOB)
    assert (pod["spec"]["serviceAccountName"], "[WARNING]" in output) == (NAME, False), output
    # The kubelet holds the pod to both.
    assert pod["spec"]["securityContext"]["runAsNonRoot"]
    assert pod["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"]


def test_networks_that_wait_or_have_a_dead_link_show_it_and_hold_up_no_commit(gitops):
    node = gitops.lab.fabric.nodes["node-2"].netns
    add_network(gitops, "idle", "172.21.0.0/16", nodeSelector={"pool": "none"})
    node.ip("link set ens5f1 down")
    try:
        gitops.sync()
        gitops.finish(JOB)
        gitops.wait_until("Degraded")
        train = gitops.health("MultiNicNetwork", "train")
        assert (train["status"], "node-2" in train["message"]) == ("Degraded", True)
        assert gitops.health("MultiNicNetwork", "idle")["status"] == "Progressing"
    finally:
        node.ip("link set ens5f1 up")

    # A label leaves the generation, and so the health, as it is.
    edit(gitops.overlay / "networks/kustomization.yaml", labels=[{"pairs": {"team": "a"}}])
    gitops.set_variables(multinic_batch_size=2)
    gitops.sync()
    gitops.finish(JOB)
    gitops.wait_until("Progressing")
    assert gitops.health("MultiNicNetwork", "train") == {"status": "Healthy"}


def test_a_refused_edit_is_degraded_and_its_revert_waits_for_no_retry(gitops):
    train = gitops.overlay / "networks/train.yml"
    replace(train, "192.168.0.0/16", "172.20.0.0/16")
    gitops.sync()
    assert "multinic_allow_renumber" in gitops.finish(JOB, "Failed")[1]
    gitops.wait_until("Degraded")
    assert gitops.health("MultiNicNetwork", "train")["status"] == "Degraded"
    assert "RunFailed" in gitops.lab.kubectl("describe", "multinicnetwork", "train")

    replace(train, "172.20.0.0/16", "192.168.0.0/16")
    gitops.sync()
    gitops.finish(JOB)
    gitops.wait_until("Healthy")


def test_a_commit_that_cannot_be_applied_or_run_holds_up_neither_the_next_nor_the_schedules(gitops, tmp_path):
    def template(name):
        return lab.api.call("GET", f"{CRON_JOBS}/{name}")["spec"]["jobTemplate"]["spec"]["template"]

    def image(name):
        return template(name)["spec"]["containers"][0]["image"]

    def accepted(name):
        return template(name)["metadata"].get("annotations", {}).get(ACCEPTED_SETTINGS)

    def scheduled():
        settings = template(NAME)["spec"]["volumes"][0]["configMap"]["name"]
        assert lab.api.call("GET", f"/api/v1/namespaces/{HOME}/configmaps/{settings}")
        return lab.api.call("GET", f"{CRON_JOBS}/{NAME}")["spec"]["schedule"], image(NAME), accepted(NAME)

    def set_schedule(text):
        patch = json.dumps([{"op": "add", "path": "/spec/schedule", "value": text}])
        edit(gitops.kustomization, patches=[*patches, {"target": {"kind": "CronJob", "name": NAME}, "patch": patch}])

    lab, train, hosts = gitops.lab, gitops.overlay / "networks/train.yml", gitops.overlay / "hosts.yml"
    extend(gitops.kustomization, resources=["../../runners/multinic/verify-schedule"], patches=[ON_LEAP_DAYS])
    patches, settings = yaml.safe_load(gitops.kustomization.read_text())["patches"], hosts.read_text()
    before = scheduled()
    replace(train, "nodes: 64", "nodes: many")
    replace(gitops.kustomization, "registry.example/multinic-gitops", "lab.invalid/mistyped")
    hosts.write_text("all: {vars: [")
    set_schedule("every five minutes")
    assert gitops.push()["phase"] == "Failed"
    assert scheduled() == before

    # The rest of the CronJobs follows Git, though the sync's Job cannot start.
    lab.kubectl("set", "image", f"--namespace={HOME}", f"cronjob/{VERIFY}", "playbook=lab.invalid/first")
    replace(train, "nodes: many", "nodes: 64")
    set_schedule("*/7 * * * *")
    gitops.sync()
    assert (scheduled(), image(VERIFY)) == (("*/7 * * * *", *before[1:]), "lab.invalid/first")
    assert "No sync's Job has succeeded with /settings/hosts.yml" in gitops.finish(gitops.start_scheduled_run(NAME))[1]

    # As after a first sync with a wrong image, when there was no CronJob to keep.
    lab.kubectl("set", "image", f"--namespace={HOME}", f"cronjob/{NAME}", "playbook=lab.invalid/first")
    stuck = [gitops.start_scheduled_run(name) for name in (NAME, VERIFY)]
    replace(gitops.kustomization, "lab.invalid/mistyped", "registry.example/multinic-gitops")
    edit(gitops.kustomization, patches=patches)
    hosts.write_text(settings)
    gitops.set_variables(multinic_reserved_ranges=["everything"])
    gitops.sync()
    assert "multinic_reserved_ranges is 'everything'" in gitops.finish(JOB, "Failed")[1]
    assert (scheduled(), image(VERIFY)) == (before, IMAGE)
    assert [lab.api.call("GET", f"{JOBS}/{name}") for name in stuck] == [None, None]

    # The lab's nodes have no /opt/cni/bin, and a pod cannot follow the links that they have.
    for name in ("macvlan", "host-local"):
        shutil.copy(CNI_PLUGINS / name, tmp_path)
    hosts.write_text(settings)
    gitops.set_variables(multinic_cni_bin_dir=str(tmp_path))
    extend(gitops.kustomization, components=["../../runners/multinic/verify-hook"])
    gitops.sync()
    output = gitops.finish(JOB)[1]
    assert is_true(lab.api.call("GET", TRAIN), "Verified"), output
    assert [accepted(NAME), accepted(VERIFY)] == [hosts.read_text()] * 2

    # The controller makes up for the last leap day.
    lab.api.call("PATCH", f"{TRAIN}/status", {"status": {"verification": None}})
    lab.api.call("PATCH", f"{CRON_JOBS}/{VERIFY}/status", {"status": {"lastScheduleTime": "2020-03-01T00:00:00Z"}})
    (fired,) = gitops.wait("the schedule", lambda: lab.api.call("GET", f"{CRON_JOBS}/{VERIFY}")["status"].get("active"))
    output = gitops.finish(fired["name"])[1]
    assert ("verification" in lab.api.call("GET", TRAIN)["status"], "[WARNING]" in output) == (True, False), output
    assert refused(requests_of(lab.api, NAME)) == []
    gitops.wait_until("Healthy")


def test_the_removal_of_a_network_in_use_is_degraded_until_its_pods_have_gone(gitops):
    lab = gitops.lab
    add_network(gitops, "spare", "172.22.0.0/16")
    gitops.sync()
    gitops.finish(JOB)
    lab.create_pod("user", networks="spare")
    lab.wait_for_pod("user")

    edit(gitops.overlay / "networks/kustomization.yaml", resources=["train.yml"])
    gitops.sync()
    assert "multinic_allow_removal_in_use=spare" in gitops.finish(JOB, "Failed")[1]
    gitops.wait_until("Degraded")

    lab.kubectl("delete", "pod", "user")
    # Only its success makes the sync's Job run again, which may then delete it.
    gitops.start_scheduled_run(NAME)
    gitops.wait_until("Healthy")
    assert "spare" not in lab.kubectl("get", "net-attach-def", "--all-namespaces")


def test_the_schedule_serves_a_new_node_and_leaves_a_job_that_succeeded(gitops):
    lab = gitops.lab
    gitops.finish(JOB)
    job = lab.api.call("GET", f"{JOBS}/{JOB}")["metadata"]["uid"]
    lab.add_node("node-3", [f"--register-with-taints={STARTUP_TAINTS[0]}:NoSchedule"])
    lab.wait_for_node("node-3")
    # With so many addresses, its facts do not fit in a pod's status, and the run reads them from the log.
    draw = random.Random(0).getrandbits
    addresses = (IPv6Address(0xFD << 120 | draw(120)) for _number in range(300))
    lab.fabric.nodes["node-3"].netns.ip(*(f"address add {address}/128 dev mgmt0" for address in addresses))

    gitops.finish(gitops.start_scheduled_run(NAME))

    for node in ("node-1", "node-3"):
        lab.create_pod(node, node, "train")
    assert_connected(lab, "node-1", "node-3")
    assert lab.api.call("GET", f"{JOBS}/{JOB}")["metadata"]["uid"] == job
    requests = requests_of(lab.api, NAME)
    assert (refused(requests), unused(build(CHECKOUT / "deploy/runners/multinic/pod"), requests)) == ([], [])


def test_the_early_hook_lets_one_commit_bring_a_network_and_its_workload(gitops):
    def set_application(spec):
        gitops.lab.api.call("PATCH", f"{RESOURCES}/applications/{APPLICATION}", {"spec": spec})

    shipped = gitops.argo.application(APPLICATION)["spec"]
    add_network(gitops, "early", "172.23.0.0/16")
    (gitops.overlay / "workload.yml").write_text(yaml.safe_dump(workload("early", "early")))
    extend(gitops.kustomization, resources=["workload.yml"], components=["../hook-before-workloads"])
    set_application({"ignoreDifferences": None, "syncPolicy": {"syncOptions": ["ApplyOutOfSyncOnly=true"]}})
    try:
        gitops.sync()
        assert_on_every_rail(gitops.lab, "early")
        gitops.wait_until("Healthy")

        # A wrong image reaches neither the schedule nor a run, and the next commit waits only for the check's deadline.
        replace(gitops.kustomization, "registry.example/multinic-gitops", "lab.invalid/mistyped")
        gitops.commit()
        check = f"{JOBS}/image-check"
        gitops.wait("the check", lambda: "mistyped" in str(gitops.lab.api.call("GET", check)))
        assert "mistyped" not in gitops.lab.kubectl("get", "cronjobs", "--all-namespaces", "--output=json")
        replace(gitops.kustomization, "lab.invalid/mistyped", "registry.example/multinic-gitops")
        gitops.commit()
        # As if the time had passed.
        gitops.lab.api.call("PATCH", check, {"spec": {"activeDeadlineSeconds": 1}})
        gitops.wait("the retry", lambda: gitops.status()["operationState"]["phase"] == "Succeeded")

        edit(gitops.overlay / "workload.yml", spec=workload("early", "early")["spec"] | {"replicas": 0})
        gitops.sync()
    finally:
        set_application(shipped)


@pytest.fixture
def cloud(gitops):
    # Beside the API server, where pods can reach it.
    with gitops.lab.fabric.switches.entered():
        made = CloudStandIn(account.small_region(), address=urlsplit(gitops.lab.api.url).hostname)
    with closing(made):
        yield made


def test_five_roles_in_their_own_jobs_then_in_one_and_the_applications_deletion(gitops, cloud):
    lab, intent = gitops.lab, []
    image = lab.load(images.with_programs("lab.invalid/sysbench:1", "sysbench"))
    for name in EXAMPLES:
        text = re.sub(r"(image(Spec)?:) .*", rf"\1 {image}", (CHECKOUT / f"examples/{name}.yml").read_text())
        (gitops.overlay / f"{name.replace('/', '-')}.yml").write_text(text)
        extend(gitops.kustomization, resources=[f"{name.replace('/', '-')}.yml"])
        intent += yaml.safe_load_all(text)
    for role in OTHER_ROLES:
        extend(gitops.kustomization, resources=[f"../../runners/{role}"])
        checks = gitops.root / f"deploy/runners/{role}/argocd-health.yml"
        lab.kubectl("--namespace=argocd", "patch", "configmap", "argocd-cm", f"--patch-file={checks}")
    variables = {f"eni_{name}": value for name, value in account.variables(cloud.url).items()}
    gitops.set_variables(benchmark_allowed_namespaces=["default"], **variables)
    gitops.sync(has_many_new_crds=True)

    for role in ("multinic", *OTHER_ROLES):
        gitops.finish(f"multinic-gitops-{role}-hook")
        assert refused(requests_of(lab.api, f"multinic-gitops-{role}")) == []
    gitops.argo.refresh(APPLICATION)
    gitops.wait_until("Progressing")
    health = {obj["kind"]: found for obj in intent if (found := gitops.health(obj["kind"], obj["metadata"]["name"]))}
    assert (len(health), health["PodNetworking"]["status"]) == (8, "Healthy")
    assert [kind for kind, found in health.items() if found.get("message") == "Waiting for the next run"] == []

    # New labels on resources that are still Progressing, too.
    label = "{kind: any, metadata: {name: any, labels: {team: a}}}"
    patch = {"target": {"kind": "|".join(health)}, "patch": label}
    extend(gitops.kustomization, components=["../../runners/site"], patches=[patch])
    gitops.sync()
    _pod, output = gitops.finish("multinic-gitops-site-hook")
    assert "Roles with intent: multinic, device_plugins, numa, eni, benchmark" in output
    assert refused(requests_of(lab.api, "multinic-gitops-site")) == []
    gitops.wait_until("Progressing")

    kept = ("/apis/k8s.cni.cncf.io/v1/namespaces/default/network-attachment-definitions/train-0", f"{OURS}/cidrs/train")
    before = [lab.api.call("GET", path) for path in kept]
    gitops.follow_manual("Ownership and deletion")
    left = lab.kubectl("get", "namespaces,clusterroles,clusterrolebindings,cronjobs", "-A", "--output=name").split()
    ours = {f"{obj['kind']}/{obj['metadata']['name']}".lower() for obj in build(gitops.overlay)}
    assert {re.sub(r"\..*?/", "/", name) for name in left} & ours == set()
    assert [lab.api.call("GET", path) for path in kept] == before
    assert lab.api.call("GET", f"{OURS}/multinicnetworks/train")
    lab.kubectl("get", "--filename=-", stdin=yaml.safe_dump_all(intent))
    for name in ("later", "peer"):
        lab.create_pod(name, networks="train")
    assert_connected(lab, "later", "peer")
