"""Node tuning against a real API server, with a stand-in for the Node Tuning Operator."""

import re
import time
from contextlib import closing

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.benchmark import tuning
from ansible_collections.multinic.gitops.plugins.plugin_utils.benchmark.kinds import RERUN
from tests.support.benchmarks import Bench, rate
from tests.support.kustomize import kubectl

TUNED = "/apis/tuned.openshift.io/v1/namespaces/openshift-cluster-node-tuning-operator"
NODES = {"a": {"pool": "fast", "profile": "mine"}, "b": {"pool": "fast"}, "c": {"pool": "other"}}


def new(kind, name, **body):
    return {"apiVersion": "tuned.openshift.io/v1", "kind": kind, "metadata": {"name": name}, **body}


@pytest.fixture(scope="module")
def tunable(cluster):
    bench, api = Bench(cluster), cluster.api
    refused = bench.run(manifest(bench, "latency"))
    assert ("Install OpenShift's Node Tuning Operator" in refused.failures, refused.writes) == (True, [])
    api.call("POST", "/api/v1/namespaces", {"metadata": {"name": TUNED.rpartition("/")[2]}})
    for kind in ("Tuned", "Profile"):
        bench.install_crd("tuned.openshift.io", "v1", kind, f"{kind.lower()}s")
    rules = [{"match": [{"label": "profile", "value": name}], "profile": f"{name}-1"} for name in ("latency", "bulk")]
    api.call("POST", f"{TUNED}/tuneds", new("Tuned", "ours", spec={"recommend": rules}))
    for name, labels in NODES.items():
        api.call("POST", "/api/v1/nodes", {"metadata": {"name": name, "labels": labels}})
        api.call("POST", f"{TUNED}/profiles", new("Profile", name, spec={"config": {"tunedProfile": ""}}))
    return cluster


@pytest.fixture
def bench(tunable):
    with closing(Bench(tunable)) as made:
        apply_profiles(made.api)
        yield made
    assert_restored(made.api)


def manifest(bench, *values, name="speed", repetition=1, timeout=None, **fields):
    selection = {"location": ".template.spec.nodeSelector", "values": list(values), **fields}
    selection["selector"] = {"matchLabels": {"pool": "fast"}}
    return bench.benchmark(name, "1", sweep={"nodeSelection": selection}, repetition=repetition, timeout=timeout)


def nodes(api):
    return {node["metadata"]["name"]: node["metadata"] for node in api.call("GET", "/api/v1/nodes")["items"]}


def assert_restored(api):
    assert {name: (node["labels"], node.get("annotations")) for name, node in nodes(api).items()} == {
        name: (labels, None) for name, labels in NODES.items()
    }
    assert [tuned["metadata"]["name"] for tuned in api.call("GET", f"{TUNED}/tuneds")["items"]] == ["ours"]


def apply_profiles(api, condition="Applied"):
    """The stand-in: each node's Profile follows its label."""
    specs = [tuned["spec"] for tuned in api.call("GET", f"{TUNED}/tuneds")["items"]]
    rules = {rule["match"][0]["value"]: rule["profile"] for spec in specs for rule in spec["recommend"]}
    for name, node in nodes(api).items():
        chosen = rules.get(node["labels"].get("profile"), "openshift-node")
        data = [one for spec in specs for one in spec.get("profile", ()) if one["name"] == chosen]
        conditions = [{"type": found, "status": "True"} for found in {"Applied", condition}]
        status = {"tunedProfile": chosen, "conditions": conditions}
        spec = {"config": {"tunedProfile": chosen}, "profile": data}
        api.call("PATCH", f"{TUNED}/profiles/{name}", {"spec": spec, "status": status})


def applied(api, node="b"):
    return api.call("GET", f"{TUNED}/profiles/{node}")["spec"]


def test_each_job_starts_only_once_its_profile_is_applied_also_when_runs_are_cut_short(bench):
    seen = []

    def note_then_apply():
        for job in bench.running():
            profiles = [applied(bench.api, node)["config"]["tunedProfile"] for node in NODES]
            seen.append((job["spec"]["template"]["spec"]["nodeSelector"].get("profile"), *profiles))
        # It lags by one run.
        if (labels := [node["labels"] for node in nodes(bench.api).values()]) == earlier[-1]:
            apply_profiles(bench.api)
        earlier.append(labels)

    earlier, sweep = [None], manifest(bench, "latency", "default", "bulk")
    bench.run()
    with bench.killed_after(1):
        bench.play(sweep, lambda job: rate(len(job["metadata"]["labels"]["profile"])), note_then_apply)
    assert bench.run(sweep).failures == ""
    assert seen == [
        ("latency", "latency-1", "latency-1", "openshift-node"),
        (None, *["openshift-node"] * 3),
        ("bulk", "bulk-1", "bulk-1", "openshift-node"),
    ]
    assert_restored(bench.api)


def test_nodes_stay_tuned_for_a_running_job_and_are_restored_when_its_benchmark_is_deleted(bench):
    first, second = manifest(bench, "auto-tuned", searchSpace={"vm.int": "x=0,9"}), manifest(bench, "bulk", name="next")
    bench.run(first)
    apply_profiles(bench.api)
    bench.run(first)
    assert "Waiting for Benchmark" in "".join(bench.run(first, second).report.lines)
    assert "is ignored" in bench.run().warnings, "a run without the manifests does not trust it, nor disturb it"
    assert ([node["labels"].get("profile") for node in nodes(bench.api).values()], len(bench.running())) == (
        ["auto-tuned", "auto-tuned", None],
        1,
    )
    bench.api.call("DELETE", bench.path())
    bench.run()
    assert_restored(bench.api)


def test_a_paused_node_is_waited_for_and_a_label_that_someone_changes_meanwhile_is_kept(bench):
    def mark(**metadata):
        bench.api.call("PATCH", "/api/v1/nodes/b", {"metadata": metadata})

    mark(annotations={"multinic.fms.io/paused": "true"})
    assert "paused nodes: b" in bench.run(manifest(bench, "bulk")).report.lines[0]
    mark(annotations=None)
    bench.run(manifest(bench, "bulk"))
    mark(labels={"profile": "theirs"})
    bench.run(bench.benchmark("plain"))
    assert [node["labels"].get("profile") for node in nodes(bench.api).values()] == ["mine", "theirs", None]
    mark(labels={"profile": None})


def test_a_profile_that_is_degraded_or_that_nothing_recommends_fails_its_job_alone(bench):
    sweep = manifest(bench, "typo", "bulk", "latency", timeout=2)
    for condition in ("Applied", "Degraded"):
        assert "Waiting for profile" in bench.run(sweep).report.lines[0]
        apply_profiles(bench.api, condition)
        time.sleep(4)
        assert "was not applied on a, b" in bench.run(sweep).failures
    bench.run(sweep)
    apply_profiles(bench.api)
    bench.run(sweep)
    assert [job["metadata"]["labels"]["profile"] for job in bench.jobs()] == ["latency"]


@pytest.mark.slow
@pytest.mark.parametrize("value", ["spare", "default"])
def test_a_profile_that_was_not_applied_gets_its_job_as_the_report_says(bench, monkeypatch, value):
    sweep, ours = manifest(bench, value), f"{TUNED}/tuneds/ours"
    bench.api.call("PATCH", f"{TUNED}/profiles/b", {"status": {"conditions": []}})
    with monkeypatch.context() as patch:
        patch.setattr(tuning, "APPLY_TIMEOUT", -1)
        result = bench.run(sweep)
    assert "each node's Profile is Applied and not Degraded" in result.failures
    assert re.findall(r"the label profile=(\w*)", result.failures) == ([] if value == "default" else [value])
    # oc has this command from kubectl.
    command = re.search("`oc (.*?)`", result.failures)[1].split()
    assert len(kubectl(bench.api, *command, "--output=name").stdout.split()) == len(NODES)
    assert RERUN in result.warnings

    rules = bench.api.call("GET", ours)["spec"]["recommend"]
    added = {"match": [{"label": "profile", "value": "spare"}], "profile": "spare-1"}
    bench.api.call("PATCH", ours, {"spec": {"recommend": [*rules, added]}})
    sweep["metadata"]["annotations"] = {RERUN: "1"}
    last = bench.play(sweep, lambda job: rate(1), lambda: apply_profiles(bench.api))[-1]
    assert (bench.state(), last.failures, last.warnings) == ("Completed", "", "")


def test_auto_tuning_of_a_single_job_resumes_from_its_stored_trials(bench, tmp_path):
    (tmp_path / "space").mkdir()
    (tmp_path / "space/sysctl.int").write_text("vm.swappiness=0,100,10\n")
    ran = {}

    def log_of(job):
        value = int(re.search(r"vm.swappiness=(\d+)", applied(bench.api)["profile"][0]["data"])[1])
        ran[job["metadata"]["name"]] = value
        return "crashed" if len(ran) == 2 else rate(1000 - abs(value - 30))

    def apply_unless_a_job_runs():
        if not bench.running():
            apply_profiles(bench.api)

    sweep = manifest(bench, "auto-tuned", trials=7, repetition=2)
    options = {"search_space": str(tmp_path / "space"), "output_dir": str(tmp_path)}
    runs = bench.play(sweep, log_of, apply_unless_a_job_runs, **options)
    assert [run.failures for run in runs if run.failures] == []
    status = bench.status()
    (study,) = status["tuning"]
    stored = [int(trial["sample"]["sysctl/vm.swappiness"]) for trial in study["trials"]]
    winner = min(stored[:1] + stored[2:], key=lambda value: abs(value - 30))
    assert (list(ran.values()), bench.created) == ([*stored, winner, winner], list(ran))
    assert (list(ran)[:7], len(set(stored)) > 1) == ([f"{study['job']}-t{number}" for number in range(7)], True)
    (best,) = status["bestResults"]
    assert f"vm.swappiness={winner}\n" in best["configurations"]["auto-tuned"]
    assert (best["repetitions"], status["jobCompleted"]) == (2, "2/2")
    assert "trial 6" in (tmp_path / "results.html").read_text()
    assert_restored(bench.api)


def test_a_sweep_the_size_of_the_cpe_operators_example_starts_on_the_defaults(bench):
    """Five scenarios of 100 trials and three repetitions, with no search space of its own."""
    sweep = manifest(bench, "auto-tuned", repetition=3)
    sweep["spec"]["iterationSpec"] |= {"iterations": [{"name": "size", "values": list("12345")}], "configurations": []}
    assert bench.run(sweep).failures == ""
    apply_profiles(bench.api)
    assert bench.run(sweep).failures == ""
    assert (len(bench.running()), bench.status()["jobCompleted"]) == (1, "0/15")
    profile = applied(bench.api)["profile"][0]["data"]
    assert re.search(r"\[sysctl\]\nvm.dirty_background_ratio=\d+\nvm.dirty_ratio=\d+\n", profile)


def test_a_study_whose_first_trials_all_fail_ends(bench):
    sweep = manifest(bench, "auto-tuned", searchSpace={"vm.set": "x=a,b"})
    runs = bench.play(sweep, lambda job: "crashed", lambda: apply_profiles(bench.api))
    assert ("No trial gave a figure" in runs[-1].failures, len(bench.created)) == (True, 5)
