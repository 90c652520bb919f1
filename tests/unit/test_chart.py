"""The chart through the real `helm template`, against what kustomize makes of deploy/."""

import json
import shutil
import subprocess

import pytest
import yaml

from lab.deploy import chart
from lab.deploy.files import RUNNERS, generate, home_of, roles
from lab.paths import CHECKOUT
from tests.support.cluster import run_playbook
from tests.support.kustomize import build

IMAGE = "registry.example/multinic-gitops@sha256:" + "0" * 64
NAME = "multinic-gitops-multinic"
AWKWARD = [
    *("{{ .Release.Name }}", "{{ 6 * 7 }}", "{% raw %}", "<no value>", "a\n---\nkind: Secret\n", "\"'\\ # $(HOME) %s"),
    *("yes", "1:30", "007", "1e3", "2026-01-01", "null", "", " é😀 "),
]


@pytest.fixture
def template(in_sandbox, tmp_path):
    def run(**values):
        (tmp_path / "values.yml").write_text(json.dumps({"image": IMAGE} | values, ensure_ascii=False))
        command = ["helm", "template", "multinic", chart.CHART, "--values", tmp_path / "values.yml"]
        return subprocess.run(command, capture_output=True, text=True)

    return run


@pytest.fixture
def render(template):
    def objects(**values):
        done = template(**values)
        assert done.returncode == 0, done.stderr
        return by_name(yaml.load_all(done.stdout, yaml.CSafeLoader))

    return objects


def by_name(objects):
    return {(obj["kind"], obj["metadata"]["name"], obj["metadata"].get("namespace")): obj for obj in objects}


def settings(objects):
    return objects["ConfigMap", "multinic-gitops-settings", "multinic-gitops"]["data"]


def pod_templates(objects):
    specs = (obj["spec"] for obj in objects.values() if obj["kind"] in ("Job", "CronJob"))
    return [spec.get("jobTemplate", {"spec": spec})["spec"]["template"] for spec in specs]


def test_the_generated_files_are_current():
    expected = chart.generate(generate())
    committed = {path: path.read_text() for path in (*expected, *chart.GENERATED.rglob("*")) if path.is_file()}
    assert sorted({str(path) for path, _text in committed.items() ^ expected.items()}) == [], "run `make deploy`"


def test_helm_lint_passes(in_sandbox):
    done = subprocess.run(["helm", "lint", "--strict", chart.CHART, f"--set=image={IMAGE}"], capture_output=True)
    assert done.returncode == 0, done.stdout


def test_every_role_and_feature_gives_the_objects_that_kustomize_does(render):
    schema = json.loads((chart.CHART / "values.schema.json").read_text())["properties"]
    found = render(image="multinic-gitops", **{name: schema[name]["items"]["enum"] for name in ("roles", "features")})
    directories = [CHECKOUT / "deploy/namespace", CHECKOUT / "deploy/openshift", *map(home_of, roles())]
    directories += [path.parent for path in RUNNERS.glob("*/*/rbac.yml") if path.parent.name != "account"]

    del found["ConfigMap", "multinic-gitops-settings", "multinic-gitops"]
    for pod in pod_templates(found):
        assert list(pod.pop("metadata")["annotations"]) == ["checksum/settings"]
    for obj in found.values():
        if obj["kind"] == "CustomResourceDefinition":
            assert obj["metadata"]["annotations"].pop("helm.sh/resource-policy") == "keep"
    assert found == by_name(obj for directory in directories for obj in build(directory))


def test_the_account_gets_only_the_features_in_use(render):
    def bindings(**values):
        return {name.removeprefix(NAME) for kind, name, _namespace in render(**values) if kind.endswith("Binding")}

    usual = bindings()
    assert {"", "-manifests", "-pod"} <= usual
    assert bindings(features=["multinic/daemon"], variables={"multinic_transport": "daemon"}) ^ usual == {
        "-daemon",
        "-pod",
    }


@pytest.mark.parametrize("role", ["device_plugins", "numa"])
def test_another_roles_pods_get_their_grant_and_the_pull_secrets(render, role):
    secrets = [{"name": "registry"}]
    found = render(roles=[role], variables={f"{role}_transport": "pod"}, imagePullSecrets=secrets)
    assert found.keys() == render(roles=[role], features=[f"{role}/pod"]).keys() > render(roles=[role]).keys()
    variables = yaml.safe_load(settings(found)["hosts.yml"].replace("!unsafe", ""))["all"]["vars"]
    assert variables[f"{role}_pod_spec"] == {"imagePullSecrets": secrets}


def test_values_reach_ansible_as_they_were_written(render, tmp_path):
    given = {"texts": AWKWARD, "nested": {text: text for text in AWKWARD}, "others": [10_000_000, 0, 0.5, False, []]}
    files = settings(render(variables=given | {"multinic_source": ""}, networks={"train": given}))
    (network,) = yaml.safe_load_all(files["multinic.yml"])
    assert (network["metadata"], network["spec"]) == ({"name": "train"}, given)

    (tmp_path / "hosts.yml").write_text(files["hosts.yml"])
    content = "{{ [texts, nested, others, multinic_source, multinic_pod_image] | to_json }}"
    task = {"ansible.builtin.copy": {"content": content, "dest": str(tmp_path / "seen")}}
    (tmp_path / "play.yml").write_text(yaml.safe_dump([{"hosts": "localhost", "gather_facts": False, "tasks": [task]}]))
    done = run_playbook(["ansible-playbook", "-i", "hosts.yml", "play.yml"], None, tmp_path)
    assert done.returncode == 0, done.stdout
    assert json.loads((tmp_path / "seen").read_text()) == [*given.values(), "", IMAGE]


def test_each_role_gets_its_own_manifests_and_an_edit_changes_the_jobs(render):
    workers = list(yaml.safe_load_all((CHECKOUT / "examples/numa/workers.yml").read_text()))
    before, after = (render(roles=["multinic", "numa"], manifests=given, networks=None) for given in ([], workers))
    assert (settings(after)["multinic.yml"], list(yaml.safe_load_all(settings(after)["numa.yml"]))) == ("", workers)
    assert [old == new for old, new in zip(pod_templates(before), pod_templates(after), strict=True)] == [False] * 4


def test_the_pods_settings_are_added_to_the_defaults(render):
    toleration, secrets = {"key": "infra", "operator": "Exists"}, [{"name": "registry"}]
    found = render(
        imagePullSecrets=secrets,
        nodeSelector={"infra": "true"},
        tolerations=[toleration],
        resources={"limits": {"memory": "8Gi"}},
        schedules={"multinic": "*/2 * * * *"},
        variables={"multinic_pod_spec": {"priorityClassName": "high"}},
    )
    for pod, usual in zip(pod_templates(found), pod_templates(render()), strict=True):
        usual["spec"]["containers"][0]["resources"]["limits"]["memory"] = "8Gi"
        usual["spec"]["tolerations"].append(toleration)
        assert pod["spec"] == usual["spec"] | {"imagePullSecrets": secrets, "nodeSelector": {"infra": "true"}}
    assert found["CronJob", NAME, "multinic-gitops"]["spec"]["schedule"] == "*/2 * * * *"
    variables = yaml.safe_load(settings(found)["hosts.yml"].replace("!unsafe", ""))["all"]["vars"]
    assert variables["multinic_pod_spec"] == {"imagePullSecrets": secrets, "priorityClassName": "high"}


def test_the_verification_is_what_kustomize_makes_of_it_also_under_one_account(render, tmp_path):
    def built(*components):
        parts = ("", "/pod", "/manifests", "/verify-schedule", "/verify-pods")
        overlay = {"resources": [f"runners/multinic{part}" for part in parts], "components": list(components)}
        (tmp_path / "kustomization.yaml").write_text(json.dumps(overlay))
        return by_name(build(tmp_path))

    def pod_of(job):
        return pod_templates({"one": job})[0]["spec"]

    shutil.copytree(RUNNERS, tmp_path / "runners")
    scheduled, hook = (
        ("CronJob", "multinic-gitops-verify", "multinic-gitops"),
        ("Job", f"{NAME}-hook", "multinic-gitops"),
    )
    asked = {"verify": {"hook": True, "schedule": "7 3 * * *"}, "variables": {"multinic_verify_pods": True}}
    found, expected = render(image="multinic-gitops", **asked), built("runners/multinic/verify-hook")
    assert found.keys() - render().keys() == expected.keys() - render().keys() >= {scheduled}
    assert [pod_of(found[job]) for job in (scheduled, hook)] == [pod_of(expected[job]) for job in (scheduled, hook)]
    assert found[scheduled]["spec"]["schedule"] == "7 3 * * *"
    assert pod_of(found[hook])["containers"][0]["command"][-4:-1] == [
        "multinic.gitops.multinic",
        "multinic.gitops.accept_settings",
        "multinic.gitops.verify",
    ]
    assert "multinic.gitops.verify" not in str(render()[hook])

    site = built("runners/site", "runners/multinic/verify-hook")
    assert pod_of(site[scheduled])["serviceAccountName"] == "multinic-gitops-site"
    command = pod_of(site["Job", "multinic-gitops-site-hook", "multinic-gitops"])["containers"][0]["command"]
    assert command[-4:-1] == ["multinic.gitops.site", "multinic.gitops.accept_settings", "multinic.gitops.verify"]


def manifest(api_version, kind):
    return [{"apiVersion": api_version, "kind": kind, "metadata": {"name": "one"}}]


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"image": {"repository": "a"}}, "image"),
        ({"network": {}}, "network"),
        ({"networks": {"train": None}}, "train"),
        ({"networks": [{"name": "train"}]}, "networks"),
        ({"roles": []}, "roles"),
        ({"features": ["multinic/srivo"]}, "multinic/sriov"),
        ({"verify": {"schedules": "* * * * *"}}, "schedules"),
        ({"schedules": {"main": "* * * * *"}}, "main"),
    ],
)
def test_wrong_values_are_refused_by_name(template, values, said):
    done = template(**values)
    assert (done.returncode, done.stdout, said in done.stderr) == (1, "", True), done.stderr


NETWORK, NO_MANIFESTS = {"networks": {"a": {}}}, {"variables": {"multinic_manifests": []}}
ADVICE = {
    "Set `image`": ({"image": ""}, {"image": IMAGE}),
    "numa/reboot needs the role numa. Add that": ({"features": ["numa/reboot"]}, {"roles": ["multinic", "numa"]}),
    "`verify` needs the role multinic. Add that": (
        {"verify": {"hook": True}, "roles": ["numa"]},
        {"roles": ["numa", "multinic"]},
    ),
    "no role takes MultiNicNetwrok one of multinic.fms.io/v1. Check its apiVersion and kind": (
        {"manifests": manifest("multinic.fms.io/v1", "MultiNicNetwrok")},
        {"manifests": manifest("multinic.fms.io/v1", "MultiNicNetwork")},
    ),
    "Benchmark one needs the role benchmark. Add that": (
        {"manifests": manifest("cpe.cogadvisor.io/v1", "Benchmark")},
        {"roles": ["multinic", "benchmark"]},
    ),
    "would leave out MultiNicNetwork a. Remove one of them": (
        NETWORK | NO_MANIFESTS,
        {"networks": {}},
        {"variables": {}},
    ),
}


@pytest.mark.parametrize("said", ADVICE)
def test_the_edit_that_a_refusal_asks_for_is_enough(template, said):
    values, *edits = ADVICE[said]
    done = template(**values)
    assert (done.returncode, done.stdout, said in done.stderr) == (1, "", True), done.stderr
    assert [template(**values | edit).returncode for edit in edits] == [0] * len(edits)
