"""The benchmark account can do its work, and uses every permission that it has, by the API server's audit log."""

import threading
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from ansible_collections.multinic.gitops.plugins.plugin_utils.benchmark.kinds import ROLE, TUNED_NAMESPACE
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.api.lease import lease_of
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.kube.kinds import SERVICE_ACCOUNT
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.kube.objects import Ref
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.plan.rbac import Permission, access_objects
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.report.plan_files import Heading
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.outputs import deliver, whole_run
from lab.apiserver import CRDS
from lab.deploy.files import home_of
from lab.paths import CHECKOUT
from tests.support.benchmarks import Bench, operator, rate
from tests.support.cluster import Cluster, wait_until
from tests.support.kustomize import apply, build, kubectl
from tests.support.permissions import HOME, Account, await_access, granted, refused, unused
from tests.support.proxy import no_hook

pytestmark = pytest.mark.slow
ACCOUNT = "multinic-gitops-benchmark"


class Runner(Account):
    """Runs on the resources that are in the cluster."""

    def __init__(self, bench):
        super().__init__(bench.api, ROLE)
        self.bench, self.options = bench, {"token": self.token, "allowed_namespaces": [bench.namespace]}

    def create(self, obj):
        self.api.call("POST", self.bench.path("", f"{obj['kind'].lower()}s"), obj)

    def run(self, *manifests, **options):
        assert self.bench.run(*manifests, **self.options | options).failures == ""

    def assert_all_used(self, objects):
        requests = self.requests()
        assert (refused(requests), unused(objects, requests)) == ([], [])


@pytest.fixture(scope="module")
def audited(in_sandbox):
    with closing(Cluster(audit=True)) as cluster:
        apply(cluster.api, CHECKOUT / "deploy/namespace", home_of(ROLE) / "account")
        await_access(cluster.api, ACCOUNT, granted(feature("account")))
        yield cluster


@pytest.fixture
def runner(audited):
    with closing(Bench(audited)) as bench:
        made = Runner(bench)
        yield made
        if made.added:
            kubectl(audited.api, "delete", objects=made.added)


def feature(name):
    return build(home_of(ROLE) / name)


def test_every_optional_grant_has_a_test():
    directories = {path.name for path in home_of(ROLE).iterdir() if path.is_dir()}
    assert directories == {"account", "manifests", "operators", "tuning"}


def test_the_account_itself(runner):
    bench, api = runner.bench, runner.api
    runner.create(operator("plain", "batch/v1", "Job", bench.namespace))
    runner.create(bench.benchmark(sizes="1", serverSpec="spec: {containers: [{name: main, image: tool}]}"))
    runner.run()
    (server,) = bench.pods()
    ready = {"phase": "Running", "podIP": "10.0.0.1", "conditions": [{"type": "Ready", "status": "True"}]}
    api.call("PATCH", f"/api/v1/namespaces/{bench.namespace}/pods/{server}/status", {"status": ready})
    runner.run(linger=2)
    (job,) = bench.running()
    # The request for the log must reach the API server, which has an empty one for a pod on no node.
    bench.finish(job, rate(1))
    stand_in, bench.cluster.proxy.before = bench.cluster.proxy.before, no_hook
    assert "NoFigure" in bench.run(**runner.options).failures
    bench.cluster.proxy.before = stand_in
    api.call("DELETE", bench.path())
    runner.run()
    assert bench.jobs() == []

    client, _workspace, options = bench.cluster.begin("benchmark", check=True, token=runner.options["token"])
    lease = lease_of(ROLE.name, "kube-system")
    deliver(ROLE, whole_run(None, []), Heading(ROLE.name, False, ""), options, lease, lambda: client)
    runner.assert_all_used(feature("account"))


def test_manifests(runner):
    bench, objects = runner.bench, runner.grant(feature("manifests"))
    kept = bench.benchmark("kept", sizes="1")
    runner.run(kept, bench.benchmark(sizes="1"), operator("plain", "batch/v1", "Job", bench.namespace))
    runner.run(kept)
    runner.assert_all_used(objects)


def test_operators(runner, tmp_path):
    bench, objects = runner.bench, runner.grant(feature("operators"))
    # What an administrator adds for this operator's own files.
    rights = {Permission(bench.namespace, "", "services", "", verb) for verb in ("get", "create", "patch", "delete")}
    rights.add(Permission("", "", "namespaces", bench.namespace, "get"))
    runner.grant(access_objects("installer", rights, Ref(SERVICE_ACCOUNT, ACCOUNT, HOME)))
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "tool"}, "spec": {"clusterIP": "None"}}
    (tmp_path / "all.yml").write_text(yaml.safe_dump(service))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        files = {"host": f"http://127.0.0.1:{server.server_port}", "paths": ["/all.yml"]}
        deploy = {"namespace": bench.namespace, "yaml": files}
        runner.create(operator("tool", "batch/v1", "Job", bench.namespace, deploySpec=deploy))
        try:
            runner.run()
        finally:
            server.shutdown()
    installed = f"/api/v1/namespaces/{bench.namespace}/services/tool"
    assert runner.api.call("GET", installed)
    runner.api.call("DELETE", bench.path("tool", "benchmarkoperators"))
    runner.run()
    assert runner.api.call("GET", installed) is None
    runner.assert_all_used(objects)


def test_tuning(runner):
    bench, api = runner.bench, runner.api
    api.call("POST", "/api/v1/namespaces", {"metadata": {"name": TUNED_NAMESPACE}})
    api.register_node("node-1", "10.99.0.1")
    for kind in ("Tuned", "Profile"):
        bench.install_crd("tuned.openshift.io", "v1", kind, f"{kind.lower()}s")
    objects = runner.grant(feature("tuning"))
    selection = {"location": ".template.spec.nodeSelector", "values": ["auto-tuned"]}
    runner.create(bench.benchmark(sizes="1", sweep={"nodeSelection": selection}))
    runner.run()
    api.call("DELETE", bench.path())
    runner.run()
    for plural in ("tuneds", "profiles"):
        api.call("DELETE", f"{CRDS}/{plural}.tuned.openshift.io")
        wait_until(lambda plural=plural: api.call("GET", f"{CRDS}/{plural}.tuned.openshift.io") is None)
    runner.assert_all_used(objects)
