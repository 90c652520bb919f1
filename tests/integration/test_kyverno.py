"""The life of the policy that runs keep for Kyverno. test_one_annotation.py has the table of cases."""

from contextlib import closing

import pytest
import yaml

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.admission import avoidance
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.admission import kyverno as kyverno_policy
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.admission.planner import Admission
from lab.fabric import two_rails
from tests.integration.test_uninstall import uninstall
from tests.support.admission import MUTATING, NETWORKS, admit, annotation, await_validating_policies, pod
from tests.support.builders import fleet, network, unmanaged
from tests.support.cluster import wait_until
from tests.support.kyverno import (
    KEPT,
    KYVERNO_POLICIES,
    SEES_KUBELETS,
    configure_kyverno,
    install_kyverno_crd,
    mutate,
    mutate_as_kept,
)
from tests.support.nodes import carrier, labels
from tests.support.operating import render
from tests.support.proxy import Fault, no_hook
from tests.support.site import OURS, Site

pytestmark = pytest.mark.slow
TRAIN = "train-0@net1-0,train-1@net1-1"
GLOBAL = "default/train-0@net1-0,default/train-1@net1-1"
OTHER = network("other", subnet="172.20.0.0/16")
RECOVERED = "multinic.fms.io/recovered"


@pytest.fixture
def site(site):
    """The API server enforces the last test's deleted policy for another second, and would refuse this one's pods."""
    await_validating_policies(site.api)
    return site


@pytest.fixture
def modern(cluster):
    """With Kyverno, in a cluster that has MutatingAdmissionPolicy too."""
    cluster.api.install_nad_crd()
    with closing(Site(cluster.api).build(two_rails)) as site:
        install_kyverno_crd(site)
        yield site


def asked(answers):
    return [answer["metadata"]["annotations"][NETWORKS] for answer in answers]


def terms(answer):
    affinity = answer["spec"].get("affinity", {}).get("nodeAffinity", {})
    found = affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {}).get("nodeSelectorTerms", [])
    return [{key: value for key, value in term.items() if value} for term in found]


def first_write(result, part):
    return next(place for place, request in enumerate(result.writes) if part in request.path)


def test_runs_create_update_repair_and_prune_it(site):
    install_kyverno_crd(site)
    predicted = site.run(network(), kyverno=True, check=True)
    assert (predicted.changes["MutatingPolicy created"], predicted.writes) == (1, [])
    result = site.converge(network(), kyverno=True)
    assert f"Put on a pod:  {NETWORKS}: train  (it becomes {TRAIN})" in result.report.lines
    assert ("no MutatingAdmissionPolicy" in "".join(result.report.lines), result.warnings) == (False, "")
    # Where Kyverno is down, the pod could never start.
    wait_until(lambda: "nothing has expanded it" in annotation(site.api, "train"))

    assert site.given(network(), OTHER, kyverno=True).changes["MutatingPolicy configured"] == 1
    spec = site.api.call("GET", KEPT)["spec"]
    for edit in (
        {"variables": []},
        {"matchConstraints": {"namespaceSelector": {"matchLabels": {"no": "such"}}}},
        {"evaluation": {"admission": {"enabled": False}}},
        {"autogen": {"podControllers": {"controllers": ["jobs"]}}},
    ):
        site.api.call("PATCH", KEPT, {"spec": edit})
        assert site.given(network(), OTHER, kyverno=True).changes == {"MutatingPolicy configured": 1}
        assert site.api.call("GET", KEPT)["spec"] == spec
    site.api.call("DELETE", KEPT)
    assert site.given(network(), OTHER, kyverno=True).changes == {"MutatingPolicy created": 1}

    result = site.converge(OTHER, kyverno=True)
    assert first_write(result, "mutatingpolicies") < first_write(result, "network-attachment-definitions")
    assert asked(mutate_as_kept(site.api, [pod("other,train")])) == ["other-0@net1-0,other-1@net1-1,train"]

    condition = {"type": "WebhookConfigured", "status": "False", "reason": "Failed", "message": ""}
    status = {"conditionStatus": {"conditions": [condition | {"lastTransitionTime": "2026-01-01T00:00:00Z"}]}}
    site.api.call("PATCH", f"{KEPT}/status", {"status": status})
    assert "Kyverno has not put it in its webhook" in site.run(OTHER, kyverno=True).failures

    site.api.call("DELETE", f"{OURS}/multinicnetworks/other")
    assert site.converge(kyverno=True).changes["MutatingPolicy deleted"] == 1


def readiness(site):
    return next((one["status"], one["reason"]) for one in site.status()["conditions"] if one["type"] == "Ready")


def put_in_webhook(site, policy=KEPT):
    """As Kyverno's status controller does."""
    condition = {"type": "WebhookConfigured", "status": "True", "reason": "Succeeded", "message": ""}
    status = {"conditionStatus": {"conditions": [condition | {"lastTransitionTime": "2026-01-01T00:00:00Z"}]}}
    site.api.call("PATCH", f"{policy}/status", {"status": status})


def test_a_network_is_not_ready_until_kyverno_has_its_policy_in_force(site, monkeypatch):
    install_kyverno_crd(site)
    site.given(network(), kyverno=True)
    assert readiness(site) == ("False", "WaitingForKyverno")
    monkeypatch.setattr(kyverno_policy, "STATUS_WITHIN", -1)
    assert "Kyverno has never given it a status" in site.run(network(), kyverno=True).failures
    assert readiness(site) == ("False", "Failed")
    assert (site.given(network(), kyverno=False).warnings, readiness(site)) == ("", ("True", "ReadyUntilReboot"))

    assert "admission controller, or set multinic_kyverno=false" in site.run(network(), kyverno=True).failures
    put_in_webhook(site)
    assert (site.given(network(), kyverno=True).warnings, readiness(site)) == ("", ("True", "ReadyUntilReboot"))


def test_kyverno_keeps_pods_off_a_rebooted_node_once_its_settings_let_it(site, request):
    """The lab's nodes have their files in memory."""

    def caveat(*manifests):
        site.given(*manifests, kyverno=True)
        return next(one["message"] for one in site.status()["conditions"] if one["type"] == "Ready")

    path = f"{KYVERNO_POLICIES}/multinic-gitops-reboots"
    request.addfinalizer(lambda: site.api.call("DELETE", "/api/v1/namespaces/default/configmaps/kyverno"))
    install_kyverno_crd(site)
    configure_kyverno(site.api)
    site.given(network(), kyverno=True)
    put_in_webhook(site)
    assert ("set config.excludeGroups to []" in caveat(network()), site.api.call("GET", path)) == (True, None)

    configure_kyverno(site.api, **SEES_KUBELETS)
    assert caveat(network()).endswith("multinic_cni_conf_dir to a disk, after a drain.")
    put_in_webhook(site, path)
    assert caveat(network()) == ""

    # The CLI knows only creations. test_lost_files.py has the same rule and condition in an API server.
    policy = site.api.call("GET", path)
    (rule,) = policy["spec"]["matchConstraints"]["resourceRules"]
    assert (rule["resources"], rule["operations"]) == (["nodes/status"], ["UPDATE"])
    rule |= {"resources": ["nodes"], "operations": ["CREATE"]}
    del policy["spec"]["matchConditions"]
    (names,) = policy["spec"]["variables"]
    names["expression"] = names["expression"].replace("node-1", "case-0")
    marks = labels(site, "node-1") | {"zone": "east"}
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "any", "labels": marks}}
    assert [one["metadata"]["labels"] for one in mutate(policy, [node, node])] == [{"zone": "east"}, marks]
    assert len(marks) == 3

    site.given(network())
    assert site.api.call("GET", KYVERNO_POLICIES)["items"] == []


def test_the_run_that_makes_the_policy_waits_for_kyverno(site):
    install_kyverno_crd(site)
    run = site.start(network(), kyverno=True).plan().configure()
    run.client.sleep = lambda _seconds: put_in_webhook(site)
    assert (run.publish().failures, readiness(site)) == ("", ("True", "ReadyUntilReboot"))


def test_a_policy_that_cannot_be_written_leaves_no_network_ready(site):
    install_kyverno_crd(site)
    site.proxy.before = lambda request: Fault(403) if request.is_write and "kyverno" in request.path else None
    assert "is not in force" in site.run(network(), kyverno=True).failures
    assert readiness(site) == ("False", "Failed")


def test_a_pod_from_before_the_policy_gets_its_rails_unless_it_needs_devices(site):
    install_kyverno_crd(site)
    rails = [{"name": "a", "supernet": "10.0.1.0/24", "resourceName": "example.com/a"}]
    manifests = (network(), network("other", subnet="172.20.0.0/16", rails=rails))
    site.add_pod("early", "node-1", "train@fab")
    site.add_pod("needy", "node-1", "other")
    site.run(*manifests, kyverno=True, check=True)
    warnings = site.converge(*manifests, kyverno=True).warnings
    pods = site.api.call("GET", "/api/v1/namespaces/default/pods")["items"]
    assert asked(pods) == ["train-0@fab-0,train-1@fab-1", "other"]
    assert ("default/needy" in warnings, "default/early" in warnings) == (True, False)


def test_one_kind_of_policy_goes_only_once_the_other_is_there(modern):
    modern.given(network())
    assert modern.api.call("GET", KYVERNO_POLICIES)["items"] == []
    modern.proxy.before = lambda request: Fault(403) if request.is_write and "kyverno" in request.path else None
    assert "MutatingPolicy multinic-gitops-pods could not be created" in modern.run(network(), kyverno=True).failures
    assert modern.api.call("GET", MUTATING)

    modern.proxy.before = no_hook
    modern.converge(network(), kyverno=True)
    assert (modern.api.call("GET", MUTATING), bool(modern.api.call("GET", KEPT))) == (None, True)
    result = modern.converge(network())
    assert first_write(result, "mutatingadmissionpolicybindings") < first_write(result, "mutatingpolicies")
    assert modern.api.call("GET", KEPT) is None


@pytest.mark.parametrize("is_opted_in", [True, False])
def test_the_uninstall_removes_it_and_leaves_a_users_own(site, is_opted_in):
    install_kyverno_crd(site)
    site.given(network(), kyverno=True)
    own = site.api.call("GET", KEPT) | {"metadata": {"name": "multinic-gitops-networks"}}
    site.api.call("POST", KYVERNO_POLICIES, own)
    assert uninstall(site, kyverno=is_opted_in).failures == ""
    assert [found["metadata"]["name"] for found in site.api.call("GET", KYVERNO_POLICIES)["items"]] == [
        "multinic-gitops-networks"
    ]


@pytest.mark.parametrize("kyverno", ["absent", "too old"])
def test_without_a_kyverno_that_serves_it_nothing_is_written(site, kyverno):
    if kyverno == "too old":
        install_kyverno_crd(site, without_version="v1")
    complaint = "Install Kyverno 1.17 or later, or upgrade to it, or set multinic_kyverno=false."
    with pytest.raises(RunError, match=complaint):
        site.run(network(), kyverno=True)
    assert [request for request in site.proxy.writes() if not request.is_lease] == []
    assert complaint in site.run(network(), kyverno=True, check=True).warnings
    site.given(network())
    assert uninstall(site, kyverno=True).failures == ""


def test_new_pods_avoid_a_busy_node_whose_link_is_dead(bare_site, monkeypatch):
    site = bare_site
    for name in ("node-1", "node-2", "node-3"):
        site.add_node(name)
    install_kyverno_crd(site)
    site.given(network(), kyverno=True)
    site.add_pod("running", "node-2", "train-0,train-1")
    carrier(site, "node-2", "eth1", False)
    assert "This protection is missing" in site.run(network(), check=True).warnings
    assert "This protection is missing" not in site.converge(network(), kyverno=True).warnings

    zone, gpu = {"key": "zone", "operator": "In", "values": ["east"]}, {"key": "gpu", "operator": "Exists"}
    own = {"nodeSelectorTerms": [{"matchExpressions": [zone]}, {"matchExpressions": [gpu]}]}
    choosy = pod("train", affinity={"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": own}})
    affected = [pod(text) for text in ("train", "train-0", "default/train-0@x,other", '[{"name": "train-0"}]')]
    affected.append(pod(None, marks={"v1.multus-cni.io/default-network": "default/train-0"}))
    unaffected = [pod("train-1"), pod("train", nodeName="node-2"), pod("other"), pod(None)]
    answers = mutate_as_kept(site.api, [*affected, *unaffected, choosy])
    assert mutate_as_kept(site.api, answers) == answers

    elsewhere = [{"key": "metadata.name", "operator": "NotIn", "values": ["node-2"]}]
    risen = {"key": RECOVERED, "operator": "Gt", "values": ["0"]}
    expected = [[{"matchFields": elsewhere}, {"matchExpressions": [risen]}]] * len(affected) + [[]] * len(unaffected)
    expected.append(
        [{"matchExpressions": [one], "matchFields": elsewhere} for one in (zone, gpu)]
        + [{"matchExpressions": [one, risen]} for one in (zone, gpu)]
    )
    assert [terms(admit(site.api, answer)) for answer in answers] == expected

    carrier(site, "node-2", "eth1", True)
    site.given(network(), kyverno=True)
    assert labels(site, "node-2")[RECOVERED] == "1"
    assert terms(*mutate_as_kept(site.api, [pod("train")])) == []

    names = [f"gpu-{number:04}" for number in range(avoidance.MAX_CHARACTERS // 9)]
    full = avoidance.avoidance({name: {"train-0"} for name in names}, {name: {} for name in names}, set(names))
    monkeypatch.setattr(Admission, "_avoidance", lambda *_given: full)
    site.given(network(), kyverno=True)
    avoided = terms(*mutate_as_kept(site.api, [pod("train")]))[0]["matchFields"]
    assert [name for one in avoided for name in one["values"]] == names


def test_a_namespace_that_was_made_again_uses_the_global_nads_and_workloads_are_left_alone(site):
    install_kyverno_crd(site)
    site.add_namespace("team")
    site.given(network(namespaces=None), kyverno=True)
    template = {key: pod("train")[key] for key in ("metadata", "spec")}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": template["metadata"], "spec": {"template": template}}
    first, unchanged = mutate_as_kept(site.api, [pod("train", "team"), job])
    assert (asked([first]), unchanged) == ([TRAIN], job)
    # Kyverno may not have heard of it yet.
    for known in ([{"metadata": {"name": "team", "uid": "another"}}], []):
        assert asked(mutate(site.api.call("GET", KEPT), [pod("train", "team")], known)) == [GLOBAL]


def test_a_network_can_leave_the_daemon_under_pods_with_the_bare_name(site):
    install_kyverno_crd(site)
    site.given(network(dataPlane="daemon"))
    site.add_pod("running", "node-1", "train")
    assert "set multinic_kyverno=true" in site.run(network(dataPlane="node")).failures
    result = site.given(network(dataPlane="node"), kyverno=True)
    assert first_write(result, "mutatingpolicies") < first_write(result, "ippools")


def test_render_gives_a_policy_that_works(in_sandbox):
    files, complaints = render(network(), *(unmanaged(*host) for host in fleet(2).items()), kyverno=True)[:2]
    assert ([path for path in files if "mutatingadmission" in path], complaints) == ([], "")
    policy = yaml.safe_load(files["multinic/global/mutatingpolicy.multinic-gitops-pods.yaml"])
    assert asked(mutate(policy, [pod("train")])) == [TRAIN]
