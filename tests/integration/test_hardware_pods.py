"""What the pods of device_plugins and numa may do, and runs whose pods fail. A stand-in answers for the kubelets."""

import json
import re
from contextlib import closing, suppress

import pytest

from ansible_collections.multinic.gitops.plugins.module_utils import pod_entry
from ansible_collections.multinic.gitops.plugins.plugin_utils.device_plugins.steps import run as device_plugins
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.hosts.matching import Visit
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.report.summary import Report
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.permissions import needed_permissions
from ansible_collections.multinic.gitops.plugins.plugin_utils.numa.steps import run as numa
from ansible_collections.multinic.gitops.plugins.plugin_utils.site.registry import role_named
from ansible_collections.multinic.gitops.plugins.plugin_utils.site.uninstall import sweep
from lab.paths import CHECKOUT
from tests.support.cluster import Cluster, defaults_of
from tests.support.devices import FEATURE, with_hardware
from tests.support.gpu_servers import ALIGNED, gpu_server
from tests.support.kustomize import apply, apply_objects, build
from tests.support.permissions import HOME, await_access, granted
from tests.support.proxy import Fault, no_hook

pytestmark = pytest.mark.slow
STEPS = {"device_plugins": device_plugins.converge, "numa": numa.converge}
FLAGS = {"config": "/var/lib/kubelet/config.yaml", "config-dir": "/etc/kubelet.d"}


class Kubelets:
    def __init__(self, cluster, facts):
        self.cluster, self.facts, self.pods = cluster, facts, []
        self.answers = {}
        cluster.proxy.after = self._serve

    def run(self, role, **options):
        self.pods = []
        return self.cluster.run(role, STEPS[role], **{"transport": "pod", "pod_image": "python:3"} | options)

    def _serve(self, request):
        if request.method == "POST" and request.path.endswith("/pods"):
            pod = json.loads(request.body)
            self.pods.append(pod["spec"])
            answer = self.answers[pod["spec"]["containers"][0]["command"][-1].partition(".")[2]]
            state = {"terminated": {"exitCode": 0, "message": pod_entry.ANSWER + pod_entry.pack(answer)}}
            status = {"name": "node", "image": "", "imageID": "", "ready": False, "restartCount": 0, "state": state}
            path = f"{request.path}/{pod['metadata']['name']}/status"
            self.cluster.api.call("PATCH", path, {"status": {"containerStatuses": [status]}})


@pytest.fixture(scope="module")
def cluster(in_sandbox):
    with closing(Cluster()) as made:
        made.api.register_node("node-1", "10.99.0.1")
        yield made


@pytest.fixture
def kubelets(cluster, tmp_path):
    machine = gpu_server(tmp_path)
    machine.sgx(4096)
    made = Kubelets(cluster, machine.facts())
    made.answers = {
        "devices": {"value": made.facts},
        "machine": {"value": made.facts | {"kubeletFlags": FLAGS}},
        "kubelet_settings": {"value": ALIGNED},
    }
    return made


def reach(pod):
    """Whether it is root, whether it has the node's network, and which of the node's paths it has."""
    (container,) = pod["containers"]
    assert all(mount["readOnly"] for mount in container["volumeMounts"])
    assert container["securityContext"]["capabilities"] == {"drop": ["ALL"], "add": []}
    assert not any(map(pod.get, ("automountServiceAccountToken", "hostPID", "hostIPC")))
    paths = {found["hostPath"]["path"]: found["hostPath"]["type"] for found in pod["volumes"] if "hostPath" in found}
    return container["securityContext"]["runAsUser"] == 0, pod["hostNetwork"], paths


def test_device_pods_pass_the_restricted_level_and_a_failed_one_costs_no_label(cluster, kubelets):
    result = kubelets.run("device_plugins", label_nodes=True)
    assert (result.failures, result.warnings) == ("", "")
    assert list(map(reach, kubelets.pods)) == [(False, False, {})]
    namespace = cluster.api.call("GET", "/api/v1/namespaces/multinic-gitops-device-plugins-nodes")
    assert namespace["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] == "restricted"
    for answer in ({"error": "/sys is not a sysfs"}, {"value": {"pciDevices": []}}):
        kubelets.answers["devices"] = answer
        assert "node-1: Discovery failed" in kubelets.run("device_plugins", label_nodes=True).failures
        assert cluster.api.call("GET", "/api/v1/nodes/node-1")["metadata"]["labels"][f"{FEATURE}sgx"] == "true"


def test_only_the_pod_that_reads_the_kubelets_files_is_root(kubelets):
    result = kubelets.run("numa")
    assert "node-1: topology manager single-numa-node per pod, CPU manager static" in result.report.lines
    assert list(map(reach, kubelets.pods)) == [
        (False, True, {"/proc": "Directory"}),
        (True, True, {"/var/lib/kubelet/config.yaml": "File", "/etc/kubelet.d": "Directory"}),
    ]


@pytest.mark.parametrize("flags", [None, {"config": "kubelet.yaml"}, {"config": "/etc/../kubelet.yaml"}, FLAGS])
def test_policies_that_cannot_be_read_are_not_guessed(kubelets, flags):
    kubelets.answers["machine"] = {"value": kubelets.facts | {"kubeletFlags": flags}}
    kubelets.answers["kubelet_settings"] = {"error": "Permission denied"}
    result = kubelets.run("numa")
    assert (result.failures, len(kubelets.pods)) == ("", 2 if flags == FLAGS else 1)
    assert "node-1: the kubelet's policies could not be read" in result.report.lines
    assert ("Permission denied" in result.warnings) == (flags == FLAGS)


@pytest.mark.parametrize("role", STEPS)
def test_check_mode_and_a_bad_variable_write_nothing(cluster, kubelets, role):
    before = len(cluster.proxy.writes())
    assert "Check mode starts no pod" in kubelets.run(role, check=True).warnings
    for option, value in (("pod_image", ""), ("pod_node_selector", "gpu=ture")):
        with pytest.raises(RunError, match=f"{role}_{option}"):
            kubelets.run(role, **{option: value})
    assert cluster.proxy.writes()[before:] == []


@pytest.mark.parametrize("role", STEPS)
def test_preflight_asks_for_the_pods_grants_in_their_namespace(role):
    def asked(**options):
        needed = needed_permissions(role_named(role), defaults_of(role) | options)
        return {one.namespace for permissions in needed.values() for one in permissions if one.resource == "jobs"}

    assert (asked(), asked(transport="pod", pod_namespace="mine")) == (set(), {"mine"})


def test_a_corrected_selector_finds_its_node(cluster, kubelets):
    cluster.api.call("PATCH", "/api/v1/nodes/node-1", {"metadata": {"labels": {"gpu": "true"}}})
    with pytest.raises(RunError, match=r"no Node has such labels\. Correct it"):
        kubelets.run("device_plugins", pod_node_selector="gpu=ture")
    result = kubelets.run("device_plugins", pod_node_selector="gpu=true")
    assert (result.failures, result.warnings, len(kubelets.pods)) == ("", "", 1)


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ({"resources": {"limits": {"cpu": "lots"}}}, {"resources": {"limits": {"cpu": "1"}}}),
        ({"priorityClassName": "critical"}, {"priorityClassName": "system-node-critical"}),
        ({"runtimeClassName": "absent"}, {}),
        ({"securityContext": {"runAsUser": 0}}, {"securityContext": {"runAsUser": 1000}}),
    ],
    ids=lambda spec: "".join(spec),
)
def test_a_pod_that_is_refused_for_its_spec_names_the_variable(cluster, kubelets, wrong, right):
    # In a new namespace, a refusal is tried again for a while.
    kubelets.run("device_plugins")
    # The stand-in has no pod to answer for.
    serve, cluster.proxy.after = cluster.proxy.after, no_hook
    with pytest.raises(RunError, match=r"[Cc]heck device_plugins_pod_spec\."):
        kubelets.run("device_plugins", pod_spec=wrong)
    cluster.proxy.after = serve
    result = kubelets.run("device_plugins", pod_spec=right)
    assert (result.failures, result.warnings, len(kubelets.pods)) == ("", "", 1)


@pytest.fixture
def apart(kubelets):
    """The same on a server of its own, for a test that applies deploy/."""
    with closing(Cluster()) as own:
        own.api.register_node("node-1", "10.99.0.1")
        made = Kubelets(own, kubelets.facts)
        made.answers = kubelets.answers
        yield made


def test_the_directories_that_are_named_let_an_account_label_nodes_through_pods(apart):
    kubelets, cluster = apart, apart.cluster

    def apply_what_is_named(message):
        for directory in re.findall(r"deploy/runners/[-\w/]+", message):
            objects = build(CHECKOUT / directory)
            apply_objects(cluster.api, objects)
            await_access(cluster.api, name, granted(objects))

    name, node = "multinic-gitops-device-plugins", "/api/v1/nodes/node-1"
    apply(cluster.api, CHECKOUT / "deploy/namespace")
    options = {"token": cluster.api.service_account_token(HOME, name), "label_nodes": True}
    with pytest.raises(RunError, match="If a permission is missing") as refused:
        kubelets.run("device_plugins", transport="ansible", **options)
    apply_what_is_named(str(refused.value))

    result = kubelets.run("device_plugins", transport="ansible", **options)
    assert (result.failures, "or set device_plugins_transport=pod" in result.warnings) == ("", True)
    apply_what_is_named(result.warnings)
    result = kubelets.run("device_plugins", **options)
    assert (result.failures, result.warnings) == ("", "")
    assert cluster.api.call("GET", node)["metadata"]["labels"][f"{FEATURE}sgx"] == "true"

    # The other way: a host in the inventory.
    visited = with_hardware(Visit("node-1", facts=kubelets.facts))
    result = cluster.run("device_plugins", visited, **options)
    assert (result.failures, result.warnings) == ("", "")


# Last, because nothing here finishes the deletion of a namespace.
@pytest.mark.parametrize("role", STEPS)
def test_an_uninstall_removes_the_namespace_with_what_a_killed_run_left(cluster, kubelets, role):
    name = f"left-by-{role.replace('_', '-')}"
    cluster.proxy.before = lambda request: Fault(403) if request.method == "DELETE" else None
    with suppress(RunError):
        kubelets.run(role, pod_namespace=name)
    cluster.proxy.before = no_hook
    jobs = f"/apis/batch/v1/namespaces/{name}/jobs"
    assert cluster.api.call("GET", jobs)["items"]

    client, workspace, options = cluster.begin(role, check=True)
    report = Report()
    sweep(
        client,
        workspace,
        role_named(role),
        options | {"check_mode": False, "parent": None},
        report,
        lambda _driver: True,
    )
    assert (report.findings, cluster.api.call("GET", jobs)["items"]) == ([], [])
    assert cluster.api.call("GET", f"/api/v1/namespaces/{name}")["status"]["phase"] == "Terminating"
