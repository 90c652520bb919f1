"""BenchmarkOperators against a real API server and real Helm. The operators that they install are stand-ins."""

import base64
import json
import os
import subprocess
import threading
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from tests.support.benchmarks import Bench, open_crd, operator, rate
from tests.support.cluster import run_playbook

pytestmark = pytest.mark.slow
RBAC = "rbac.authorization.k8s.io"
MPI = ("kubeflow.org/v2beta1", "MPIJob")


@pytest.fixture
def bench(cluster):
    with closing(Bench(cluster)) as made:
        yield made


class Files(SimpleHTTPRequestHandler):
    def do_GET(self):
        if (
            self.path.startswith("/private")
            and self.headers["Authorization"] != f"Basic {base64.b64encode(b'me:hunter2').decode()}"
        ):
            self.send_error(401)
        else:
            super().do_GET()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def host(in_sandbox, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def core(kind, name, **body):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **body}


def by_yaml(bench, host, tmp_path, *objects):
    (tmp_path / "crd.yml").write_text(yaml.safe_dump(open_crd("kubeflow.org", "v2beta1", "MPIJob", "mpijobs")))
    (tmp_path / "all.yml").write_text(yaml.safe_dump_all(objects))
    deploy = {"namespace": f"{bench.namespace}-home", "yaml": {"host": host, "paths": ["/all.yml"]}}
    crd = {"host": host, "paths": ["/crd.yml"]}
    return operator("mpi", *MPI, bench.namespace, adaptor="mpi", crd=crd, deploySpec=deploy)


def using(bench, name):
    return bench.benchmark(
        sizes="12",
        benchmarkOperator={"name": name, "namespace": bench.namespace},
        benchmarkSpec="workload: {name: tool, size: {{ .size }} }",
    )


def test_yaml_is_installed_in_its_namespace_then_upgraded_and_removed(bench, host, tmp_path):
    binding = core("RoleBinding", "runner", subjects=[{"kind": "ServiceAccount", "name": "runner"}])
    binding |= {"apiVersion": f"{RBAC}/v1", "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "view"}}
    secret, home = core("Secret", "key", stringData={"key": "hunter2"}), f"namespaces/{bench.namespace}-home"
    theirs = core("ConfigMap", "theirs", data={"a": "ours"})
    theirs["metadata"]["namespace"] = bench.namespace
    their_path = f"/api/v1/namespaces/{bench.namespace}/configmaps"
    bench.api.call("POST", their_path, theirs | {"data": {"a": "theirs"}})
    installer = by_yaml(bench, host, tmp_path, core("ConfigMap", "old"), binding, secret, theirs)

    checked = bench.run(installer, using(bench, "mpi"), check=True)
    assert (checked.failures, checked.writes, checked.changes["RoleBinding created"]) == ("", [], 1)
    first = bench.run(installer, using(bench, "mpi"))
    assert (first.failures, first.changes["MPIJob created"], bench.state("mpi", "benchmarkoperators")) == (
        "",
        1,
        "Installed",
    )
    assert "hunter2" not in repr(first.report)
    subject = bench.api.call("GET", f"/apis/{RBAC}/v1/{home}/rolebindings/runner")["subjects"][0]
    assert subject["namespace"] == f"{bench.namespace}-home"
    assert bench.run(installer, using(bench, "mpi")).changes == {}

    by_yaml(bench, host, tmp_path, core("ConfigMap", "new", data={"a": "2"}), binding, theirs)
    bench.run(installer, using(bench, "mpi"))

    def installed():
        paths = (f"/api/v1/{home}/configmaps", f"/api/v1/{home}/secrets", f"/apis/{RBAC}/v1/{home}/rolebindings")
        return [obj["metadata"]["name"] for path in paths for obj in bench.api.call("GET", path)["items"]]

    assert installed() == ["new", "runner"]
    for broken, reason in (
        (lambda path: path.write_text(""), "other than Kubernetes"),
        (lambda path: path.unlink(), "404"),
    ):
        broken(tmp_path / "all.yml")
        assert reason in bench.run(installer, using(bench, "mpi")).failures
    assert "stays installed for" in bench.run(using(bench, "mpi")).warnings
    assert installed() == ["new", "runner"]

    assert bench.run(bench.benchmark("plain")).failures == ""
    assert (installed(), bench.api.call("GET", "/apis/kubeflow.org/v2beta1/mpijobs")["items"]) == ([], [])
    assert bench.api.call("GET", f"{their_path}/theirs")["data"] == {"a": "theirs"}
    assert bench.api.call("GET", "/api/v1/configmaps?labelSelector=multinic.fms.io/role")["items"] == []


def test_an_install_that_is_cut_short_can_still_be_removed(bench, host, tmp_path):
    installer = by_yaml(bench, host, tmp_path, core("ConfigMap", "first"), core("ConfigMap", "second"))
    path = f"/api/v1/namespaces/{bench.namespace}-home/configmaps"
    bench.run()
    with bench.killed_after(1):
        for _run in range(6):
            if not bench.api.call("GET", f"{path}/first"):
                bench.run(installer)
    assert len(bench.api.call("GET", path)["items"]) == 1
    bench.api.call("DELETE", bench.path("mpi", "benchmarkoperators"))
    bench.run()
    assert bench.api.call("GET", path)["items"] == []


def test_one_that_is_only_in_the_cluster_counts_only_in_an_allowed_namespace(bench, host, tmp_path):
    installer = by_yaml(bench, host, tmp_path, core("ConfigMap", "made"))
    made = f"/api/v1/namespaces/{bench.namespace}-home/configmaps/made"
    bench.run()
    installer["metadata"]["annotations"] = {"multinic.fms.io/source": "elsewhere"}
    bench.api.call("POST", bench.path("", "benchmarkoperators"), installer)
    bench.api.call("POST", bench.path(""), using(bench, "mpi"))
    namesake = operator("mpi", *MPI, bench.namespace)
    for result in (bench.run(), bench.run(namesake)):
        assert (f"add {bench.namespace} to benchmark_allowed_namespaces" in result.warnings, result.writes) == (
            True,
            [],
        )
    assert bench.run(allowed_namespaces=[bench.namespace]).changes["MPIJob created"] == 1
    assert bench.run().writes == []
    assert bench.api.call("GET", made)


def condition(name, reason):
    return {"conditions": [{"type": "Created", "status": "True"}, {"type": name, "status": "True", "reason": reason}]}


@pytest.mark.parametrize(
    ("adaptor", "success", "failure", "pod", "decoy"),
    [
        (
            "mpi",
            condition("Succeeded", "MPIJobSucceeded"),
            condition("Failed", "MPIJobFailed"),
            "{}-launcher-x",
            "a{}-launcher",
        ),
        ("kubeflow", condition("Done", "TFJobSucceeded"), condition("Failed", "TFJobFailed"), "master-0", "{}-other"),
        ("ripsaw", {"state": "Complete", "suuid": "ab12"}, {"state": "Failed"}, "tool-client-ab12", "tool-client-cd34"),
    ],
)
def test_adaptors_on_a_kind_whose_plural_cannot_be_guessed(bench, adaptor, success, failure, pod, decoy):
    bench.install_crd("example.com", "v1", "Study", "studies")
    manifests = (operator("it", "example.com/v1", "Study", bench.namespace, adaptor=adaptor), using(bench, "it"))
    manifests += (operator("newer", "example.com/v9", "Study", bench.namespace),)
    path = f"/apis/example.com/v1/namespaces/{bench.namespace}/studies"
    bench.run(*manifests)
    (name,) = [job["metadata"]["name"] for job in bench.api.call("GET", path)["items"]]
    bench.add_pod(rate(5), name=pod.format(name), labels={"job-name": name} if adaptor == "kubeflow" else {})
    bench.add_pod(rate(99), name=decoy.format(name))
    assert bench.run(*manifests).writes == []
    bench.api.call("PATCH", f"{path}/{name}", {"status": success})
    bench.run(*manifests)
    (second,) = {job["metadata"]["name"] for job in bench.api.call("GET", path)["items"]} - {name}
    bench.api.call("PATCH", f"{path}/{second}", {"status": failure})
    assert f"{second} size=2: Failed" in bench.run(*manifests).failures
    assert [best["performanceValue"] for best in bench.status()["bestResults"]] == ["5.000000"]


def test_a_runner_without_the_right_is_told_the_resource(bench):
    bench.install_crd("kubeflow.org", "v2beta1", "MPIJob", "mpijobs")
    bench.run()
    groups = ["", "batch", "coordination.k8s.io", "apiextensions.k8s.io", "cpe.cogadvisor.io", "multinic.fms.io"]
    rules = [{"apiGroups": [*groups, "tuned.openshift.io", "build.openshift.io"], "resources": ["*"], "verbs": ["*"]}]
    token, metadata = bench.api.service_account_token(bench.namespace, "runner"), {"name": bench.namespace}
    bench.api.call("POST", f"/apis/{RBAC}/v1/clusterroles", {"metadata": metadata, "rules": rules})
    binding = {"metadata": metadata, "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", **metadata}}
    binding["subjects"] = [{"kind": "ServiceAccount", "name": "runner", "namespace": bench.namespace}]
    bench.api.call("POST", f"/apis/{RBAC}/v1/clusterrolebindings", binding)
    manifests = (operator("mpi", *MPI, bench.namespace), using(bench, "mpi"), bench.benchmark("plain"))
    assert 'cannot list resource "mpijobs" in API group "kubeflow.org"' in bench.run(*manifests, token=token).failures
    assert len(bench.running()) == 1


def test_helm_installs_upgrades_and_removes_and_jinja_leaves_templates_alone(bench, host, tmp_path):
    chart, repository = tmp_path / "tool", tmp_path / "private"
    (chart / "templates").mkdir(parents=True)
    data = {"greeting": "{{ .Values.greeting }}", "version": "{{ .Chart.Version }}"}
    (chart / "templates/map.yaml").write_text(json.dumps(core("ConfigMap", "from-chart", data=data)))
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: tool, version: 0.0.0}")
    for version, where in (("1.0.0", repository), ("2.0.0", repository), ("2.0.0", tmp_path / "public")):
        subprocess.run(["helm", "package", chart, "--version", version, "-d", where], check=True, capture_output=True)
        subprocess.run(["helm", "repo", "index", where], check=True)
    path = f"/api/v1/namespaces/{bench.namespace}-home/configmaps/from-chart"

    def run(*arguments, **helm):
        deploy = {"namespace": f"{bench.namespace}-home", "helm": {"entity": "tool", "repoName": "ours"} | helm}
        installers = [operator("tool", "batch/v1", "Job", bench.namespace, deploySpec=deploy)] if helm else []
        (tmp_path / "intent.yml").write_text(yaml.safe_dump_all([*installers, bench.benchmark()]))
        variables = {"benchmark_manifests": [str(tmp_path / "intent.yml")], "benchmark_linger": 0}
        done = bench.cluster.playbook("benchmark", *arguments, **variables)
        assert (done.returncode, "hunter2" in done.stdout) == (0, False), done.stdout
        return (bench.api.call("GET", path) or {}).get("data"), "changed=0" not in done.stdout

    login = {"url": f"{host}/private", "user": "me", "password": "hunter2", "version": "1.0.0"}
    assert run("--diff", **login, valuesYaml="greeting: '{{ 1 + 1 }}'") == (
        {"greeting": "{{ 1 + 1 }}", "version": "1.0.0"},
        True,
    )
    assert bench.running()[0]["spec"]["template"]["spec"]["containers"][0]["args"] == ["--size=1"]
    upgrade = {"url": f"{host}/public", "valuesYaml": "greeting: hello"}
    assert run(**upgrade) == ({"greeting": "hello", "version": "2.0.0"}, True)
    assert run(**upgrade)[1] is False
    assert run() == (None, True)


def is_installed(bench, result):
    return (result.failures, result.warnings, bench.state("mpi", "benchmarkoperators")) == ("", "", "Installed")


def test_a_kind_that_is_not_served_needs_newer_files_or_its_crd(bench, host, tmp_path):
    def run(api_version, kind):
        return bench.run(by_yaml(bench, host, tmp_path, core(kind, "a", spec={}) | {"apiVersion": api_version}))

    assert "use newer files" in run("policy/v1beta1", "PodDisruptionBudget").failures
    assert is_installed(bench, run("policy/v1", "PodDisruptionBudget"))
    assert "Install that kind's CRD" in run("monitoring.coreos.com/v1", "ServiceMonitor").failures
    bench.install_crd("monitoring.coreos.com", "v1", "ServiceMonitor", "servicemonitors")
    assert is_installed(bench, run("monitoring.coreos.com/v1", "ServiceMonitor"))


def test_the_raw_file_replaces_a_page_about_it(bench, host, tmp_path):
    installer = by_yaml(bench, host, tmp_path, core("ConfigMap", "a"))
    (tmp_path / "page").write_text("\n<!DOCTYPE html>\n<style>\n  :root { tab-size: 4; }\n</style>\n")
    source = installer["spec"]["deploySpec"]["yaml"]
    source["paths"] = ["/page"]
    assert "Name the raw file" in bench.run(installer).failures
    source["paths"] = ["/all.yml"]
    assert is_installed(bench, bench.run(installer))


@pytest.mark.parametrize("field", ["apiVersion", "kind", "crd"])
def test_a_kind_of_job_is_found_once_the_operator_is_corrected(bench, host, tmp_path, field):
    group = f"{field.lower()}.example.com"
    (tmp_path / "crd.yml").write_text(yaml.safe_dump(open_crd(group, "v1", "Trial", "trials")))
    right = operator("it", f"{group}/v1", "Trial", bench.namespace, crd={"host": host, "paths": ["/crd.yml"]})
    spec = right["spec"] | {field: {"apiVersion": f"{group}/v2", "kind": "Trail"}.get(field)}
    wrong = right | {"spec": {key: value for key, value in spec.items() if value is not None}}
    assert "Check the BenchmarkOperator's apiVersion, kind and crd" in bench.run(wrong, using(bench, "it")).failures
    result = bench.run(right, using(bench, "it"))
    assert (result.failures, result.changes["Trial created"], bench.state()) == ("", 1, "Running")


def test_helm_runs_once_its_task_is_on_the_controller(bench, host, tmp_path):
    (tmp_path / "tool/templates").mkdir(parents=True)
    (tmp_path / "tool/templates/map.yaml").write_text(json.dumps(core("ConfigMap", "from-chart")))
    (tmp_path / "tool/Chart.yaml").write_text("{apiVersion: v2, name: tool, version: 1.0.0}")
    subprocess.run("helm package tool && helm repo index .", shell=True, cwd=tmp_path, check=True, capture_output=True)
    deploy = {"namespace": bench.namespace, "helm": {"entity": "tool", "repoName": "ours", "url": host}}
    intent = [operator("tool", "batch/v1", "Job", bench.namespace, deploySpec=deploy)]

    def attempt(**keywords):
        begin = {"role": "benchmark", "manifests": intent, "source": bench.namespace}
        return [
            {"multinic.gitops.run_begin": begin, "register": "begun"},
            {"multinic.gitops.benchmark_converge": {"run": "{{ begun.run }}", "linger": 0}, **keywords},
            {"multinic.gitops.run_report": {"run": "{{ begun.run }}"}, "ignore_errors": True},
            {"ansible.builtin.debug": {"msg": "end of attempt"}},
        ]

    local = {"ansible.builtin.add_host": {"name": "localhost", "ansible_connection": "local"}}
    tasks = [*attempt(), *attempt(delegate_to="localhost"), local, *attempt(delegate_to="localhost")]
    # Both are listed, and so would be reached by ssh. Nothing may be.
    play = {"hosts": "node", "gather_facts": False, "tasks": tasks}
    (tmp_path / "own.yml").write_text(json.dumps([play]))
    environment = os.environ | {"KUBECONFIG": str(bench.api.kubeconfig), "ANSIBLE_SSH_EXECUTABLE": "false"}
    environment["ANSIBLE_LOCAL_TEMP"] = str(tmp_path / "local")
    done = run_playbook(["ansible-playbook", "-i", "node,localhost", "own.yml"], environment, tmp_path)
    told = ["Give the task `delegate_to: localhost`" in part for part in done.stdout.split("end of attempt")[:-1]]
    assert (done.returncode, told) == (0, [True, True, False]), done.stdout
    assert bench.state("tool", "benchmarkoperators") == "Installed"
    assert bench.api.call("GET", f"/api/v1/namespaces/{bench.namespace}/configmaps/from-chart")
    # Only a playbook could remove the release.
    bench.api.call("DELETE", "/api/v1/namespaces/kube-system/configmaps?labelSelector=multinic.fms.io/role")
