"""What the API server refuses, and the advice on it. No controller runs, so the tests do what those would."""

import re
from contextlib import closing

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from ansible_collections.multinic.gitops.plugins.plugin_utils.numa import kinds
from lab import apiserver
from lab.paths import CHECKOUT
from tests.integration.test_hardware_pods import Kubelets
from tests.support.builders import network
from tests.support.cluster import Cluster, wait_until
from tests.support.gpu_servers import gpu_server
from tests.support.kustomize import apply, apply_objects, build
from tests.support.numa import Numa, exporters
from tests.support.permissions import HOME, await_access, granted

pytestmark = pytest.mark.slow
OWN_CLUSTER = True
PODS_HOME = "multinic-gitops-device-plugins-nodes"
RBAC = "/apis/rbac.authorization.k8s.io/v1"


@pytest.fixture(scope="module")
def cluster(in_sandbox):
    """With the admission of service accounts, which the lab's servers go without."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(apiserver, "_ALONE", [flag.replace("ServiceAccount,", "") for flag in apiserver._ALONE])
        made = Cluster()
    with closing(made):
        apply(made.api, CHECKOUT / "deploy/namespace")
        yield made


class Pods(Kubelets):
    """Runs of device_plugins through pods."""

    def _serve(self, request):
        if request.method == "POST" and request.path == "/api/v1/namespaces":
            self.add_account(request.body.decode().partition('"name":"')[2].partition('"')[0], "default")
        elif request.path.endswith("/pods") and self.cluster.api.call("GET", request.path)["items"]:
            super()._serve(request)

    def add_account(self, namespace, name):
        self.cluster.api.service_account_token(namespace, name)

    def refusal(self, **options):
        with pytest.raises(RunError, match="The nodes' pods cannot run in") as raised:
            self.run("device_plugins", **options)
        return str(raised.value)

    def succeed(self, **options):
        result = self.run("device_plugins", **options)
        assert (result.failures, result.warnings, len(self.pods)) == ("", "", 1)


@pytest.fixture
def pods(cluster, tmp_path):
    made = Pods(cluster, gpu_server(tmp_path).facts())
    made.answers = {"devices": {"value": made.facts}}
    cluster.api.register_node("node-1", "10.99.0.1")
    yield made
    cluster.api.call("DELETE", "/api/v1/nodes/node-1")


def grant(api, account, *directories):
    objects = [obj for directory in directories for obj in build(CHECKOUT / directory)]
    apply_objects(api, objects)
    await_access(api, account, granted(objects))


def test_a_service_account_that_is_missing(pods):
    pods.succeed(pod_namespace="accounts")
    said = pods.refusal(pod_namespace="accounts", pod_spec={"serviceAccountName": "raeder"})
    assert said.endswith('"raeder" not found (HTTP 403). Check device_plugins_pod_spec.')
    pods.add_account("accounts", "reader")
    pods.succeed(pod_namespace="accounts", pod_spec={"serviceAccountName": "reader"})


def test_quotas(cluster, pods):
    def set_quota(hard):
        for part, body in (("", {"spec": {"hard": hard}}), ("/status", {"status": {"hard": hard, "used": None}})):
            cluster.api.call("PATCH", f"{quotas}/q{part}", body)
        cluster.api.call("PATCH", f"{quotas}/q/status", {"status": {"used": dict.fromkeys(hard, "0")}})

    def asking(cpu):
        return {"pod_namespace": "quotas", "pod_spec": {"resources": {"limits": {"cpu": cpu}}}}

    quotas = "/api/v1/namespaces/quotas/resourcequotas"
    pods.succeed(pod_namespace="quotas")
    cluster.api.call("POST", quotas, {"metadata": {"name": "q"}})
    set_quota({"limits.cpu": "1", "pods": "9"})
    said = pods.refusal(pod_namespace="quotas")
    assert re.search(r"must specify limits\.cpu.* Give those in device_plugins_pod_spec\.resources\.$", said)
    assert pods.refusal(**asking("2")).endswith("Raise that ResourceQuota, or lower device_plugins_pod_spec.resources.")
    pods.succeed(**asking("1"))

    set_quota({"limits.cpu": "2", "pods": "0"})
    assert pods.refusal(**asking("2")).endswith("Raise that ResourceQuota.")
    set_quota({"limits.cpu": "2", "pods": "1"})
    pods.succeed(**asking("2"))


@pytest.mark.parametrize("may_create", [True, False], ids=["an administrator", "the shipped account"])
def test_a_namespace_that_is_being_deleted(cluster, pods, may_create):
    api, account, path = cluster.api, "multinic-gitops-device-plugins", f"/api/v1/namespaces/{PODS_HOME}"
    options = {} if may_create else {"token": api.service_account_token(HOME, account)}
    grant(api, account, "deploy/runners/device-plugins/account", "deploy/runners/device-plugins/pod")
    api.call("DELETE", path)
    said = pods.refusal(**options)
    assert ("Wait until it has gone" in said, "It must exist" in said) == (True, False)

    for content in (f"{RBAC}/namespaces/{PODS_HOME}/{plural}" for plural in ("rolebindings", "roles")):
        api.call("DELETE", content)
    api.call("PUT", f"{path}/finalize", api.call("GET", path) | {"spec": {}})
    wait_until(lambda: api.call("DELETE", path) is None)
    if not may_create:
        assert "make it with the label pod-security.kubernetes.io/enforce=restricted, and give back the rights" in said
        grant(api, account, "deploy/runners/device-plugins/pod")
        pods.add_account(PODS_HOME, "default")
    pods.succeed(**options)


def test_a_verification_that_may_only_read_does_without_the_record_or_gets_the_rules(site):
    account = "multinic-gitops-multinic"
    site.given(network())
    token, metadata = site.api.service_account_token(HOME, account), {"metadata": {"name": "reader"}}
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]
    site.api.call("POST", f"{RBAC}/clusterroles", metadata | {"rules": rules})
    subjects = [{"kind": "ServiceAccount", "name": account, "namespace": HOME}]
    binding = {"roleRef": {"kind": "ClusterRole", "name": "reader"}, "subjects": subjects}
    site.api.call("POST", f"{RBAC}/clusterrolebindings", metadata | binding)
    await_access(site.api, account, granted([metadata | {"kind": "ClusterRole", "rules": rules}]))

    said = site.verify(token=token)[0].warnings
    (directory,) = re.findall(r"multinic_verify_record: .* set this to false\. If not, .* (deploy/\S+)", said)
    result = site.verify(token=token, verify_record=False)[0]
    assert (result.failures, "verify_record" in result.warnings, "verification" in site.status()) == ("", False, False)

    grant(site.api, account, directory)
    result = site.verify(token=token)[0]
    assert (result.failures, "verify_record" in result.warnings) == ("", False)
    assert site.status()["verification"]["testedNodes"] == "3/3"


@pytest.mark.parametrize("source", ["the cluster", "the manifests"])
def test_a_misnamed_numa_resource_is_made_anew_and_deleted(cluster, source):
    numa, right = Numa(cluster), exporters({"poolName": "worker"})
    # Only the older version's schema takes another name.
    wrong = right | {"apiVersion": kinds.OLD_API_VERSION, "metadata": {"name": "mine"}}
    numa.add_node("w1", "worker")
    numa.run()
    cluster.api.call("POST", f"/apis/{kinds.OLD_API_VERSION}/numaresourcesoperators", wrong)
    advice = "Set metadata.name to numaresourcesoperator. A name cannot be edited, so delete this one from the cluster."
    assert advice in numa.run().failures

    manifests = [right] if source == "the manifests" else []
    if not manifests:
        numa.create(kinds.EXPORTERS, right)
    assert advice in numa.run(*manifests).failures
    cluster.api.call("DELETE", kinds.EXPORTERS.path("", "mine"))
    assert (numa.run(*manifests).failures, numa.names(kinds.DAEMON_SET)) == ("", ["numaresourcesoperator-worker"])
    numa.clear()
