"""The admission policies as networks and namespaces come and go, and in a cluster without mutating ones."""

import json
import subprocess
from contextlib import closing

import pytest

from lab.fabric import two_rails
from lab.light import nads_of
from lab.multus_standin import start_pod
from tests.support.admission import MUTATING, NETWORKS, annotation, pod
from tests.support.builders import network
from tests.support.cluster import wait_until
from tests.support.proxy import Fault, no_hook
from tests.support.site import NADS, OURS, POLICIES, Site

TRAIN = "train-0@net1-0,train-1@net1-1"
GLOBAL = "default/train-0@net1-0,default/train-1@net1-1"
OTHER = network("other", subnet="172.20.0.0/16")
NAD = {"apiVersion": "k8s.cni.cncf.io/v1", "kind": "NetworkAttachmentDefinition"}


@pytest.fixture(scope="module")
def api_with_policies(cluster):
    cluster.api.install_nad_crd()
    return cluster.api


@pytest.fixture
def modern(api_with_policies):
    with closing(Site(api_with_policies).build(two_rails)) as site:
        yield site


def becomes(site, networks, expected, namespace="default"):
    """The API server takes a moment to load a policy."""
    wait_until(lambda: annotation(site.api, networks, namespace) == expected)


def first_write(result, part):
    return next(place for place, request in enumerate(result.writes) if part in request.path)


def test_a_namespace_uses_the_global_nads_until_it_has_its_own(modern):
    modern.add_namespace("team")
    modern.add_namespace("theirs")
    modern.api.call("POST", NADS.format("theirs"), NAD | {"metadata": {"name": "train"}})
    modern.converge(network(namespaces=None))
    becomes(modern, "train", TRAIN, "team")
    assert annotation(modern.api, "train", "theirs") == "train"

    # Another namespace of the same name, which has no NADs.
    modern.api.call("DELETE", NADS.format("team"))
    ending = modern.api.call("DELETE", "/api/v1/namespaces/team")
    modern.api.call("PUT", "/api/v1/namespaces/team/finalize", ending | {"spec": {}})
    modern.api.call("DELETE", "/api/v1/namespaces/team")
    modern.api.call("POST", "/api/v1/namespaces", {"metadata": {"name": "team"}})
    becomes(modern, "train", GLOBAL, "team")
    node, isolated = modern.fabric.nodes["node-1"], {"namespaceIsolation": True}
    assert len(start_pod(modern.fabric, node, GLOBAL, nads_of(modern.api), "team", settings=isolated).results) == 2
    modern.converge(network(namespaces=None))
    becomes(modern, "train", TRAIN, "team")


def test_a_paused_or_refused_network_stays_in_the_policy_and_a_removed_one_leaves_it_first(modern):
    modern.given(network(), OTHER)
    before = modern.api.call("GET", MUTATING)
    assert modern.run(network(subnet="nonsense"), OTHER).failures
    modern.annotate(f"{OURS}/multinicnetworks/train", "multinic.fms.io/paused", "true")
    modern.run(network(), OTHER)
    assert modern.api.call("GET", MUTATING) == before
    modern.annotate(f"{OURS}/multinicnetworks/train", "multinic.fms.io/paused", None)

    result = modern.converge(OTHER)
    assert first_write(result, "mutatingadmissionpolicies") < first_write(result, "network-attachment-definitions")
    becomes(modern, "other,train", "other-0@net1-0,other-1@net1-1,train")
    modern.api.call("DELETE", f"{OURS}/multinicnetworks/other")
    modern.converge()
    assert [modern.api.call("GET", path)["items"] for path in POLICIES] == [[]] * 4


def test_a_policy_or_binding_that_was_narrowed_by_hand_is_repaired(modern):
    modern.given(network())
    nothing = {"matchLabels": {"no": "such"}}
    everything = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]}
    edits = [{"namespaceSelector": nothing}, {"objectSelector": nothing}, {"excludeResourceRules": [everything]}]
    paths = [f"{path}/multinic-gitops-networks" for path in POLICIES]
    specs = [modern.api.call("GET", path)["spec"] for path in paths]
    for edit in edits:
        for path in paths:
            field = "matchResources" if "bindings" in path else "matchConstraints"
            modern.api.call("PATCH", path, {"spec": {field: edit}})
        modern.converge(network())
        assert [modern.api.call("GET", path)["spec"] for path in paths] == specs
    becomes(modern, "train", TRAIN)


def test_the_daemon_is_stopped_only_once_new_pods_get_the_rails(modern):
    modern.given(network(dataPlane="daemon"))
    becomes(modern, "train", "train")
    modern.add_pod("running", "node-1", "train")
    modern.proxy.before = lambda request: Fault(403) if request.is_write and "mutatingadm" in request.path else None
    assert "MutatingAdmissionPolicy" in modern.run(network(dataPlane="node")).failures
    assert (modern.status()["daemonNodes"], modern.files("node-1")) == (["node-1", "node-2", "node-3"], {})

    modern.proxy.before = no_hook
    result = modern.converge(network(dataPlane="node"))
    assert first_write(result, "mutatingadmissionpolicies") < first_write(result, "ippools")
    becomes(modern, "train", TRAIN)


def test_an_external_network_is_left_to_its_own_policy(modern):
    modern.converge(network(admission={"expandedBy": "external"}))
    assert modern.api.call("GET", MUTATING) is None
    wait_until(lambda: "nothing has expanded it" in annotation(modern.api, "train"))


def test_without_the_feature_the_run_says_once_what_to_write_and_so_does_the_api_server(site):
    result = site.converge(network(), OTHER)
    assert sum("no MutatingAdmissionPolicy" in line for line in result.report.lines) == 1
    assert (f"Put on a pod:  {NETWORKS}: {TRAIN}" in result.report.lines, result.warnings) == (True, "")

    command = ["kubectl", f"--kubeconfig={site.api.kubeconfig}", "create", "--dry-run=server", "--filename=-"]

    def hint():
        return subprocess.run(
            command, input=json.dumps(pod("train")), capture_output=True, text=True, check=True
        ).stderr

    wait_until(lambda: f"Write {TRAIN} instead." in hint())
    wait_until(lambda: "entry for each rail (train-0, train-1)" in annotation(site.api, '[{"name": "train"}]'))
    assert annotation(site.api, TRAIN) == TRAIN
    site.add_pod("stuck", "node-1", "train")
    assert "1 pod (default/stuck) cannot start" in site.run(network(), OTHER).warnings
