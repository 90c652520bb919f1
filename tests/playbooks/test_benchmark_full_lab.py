"""The shipped benchmarks, with real Jobs on real kubelets, across a run that is killed."""

import csv
import json
import os
import shutil
import signal
import subprocess
from contextlib import closing

from lab import images
from lab.install import debian_command
from lab.paths import CHECKOUT
from tests.support.cluster import Cluster
from tests.support.node_pods import main_job

BENCHMARKS = "/apis/cpe.cogadvisor.io/v1/namespaces/default/benchmarks"
LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/multinic-gitops-benchmark"
# Mbit/s out of each NIC. The last is node-2's on rail 1.
RATES = {("node-1", "eth1"): 60, ("node-1", "eth2"): 60, ("node-2", "ens5f0"): 60, ("node-2", "ens5f1"): 6}


def shortened_examples(directory, image):
    changes = {"severalnines/sysbench": image, "networkstatic/iperf3": image, "--time=10": "--time=1"}
    # The machine that runs this test is busy.
    changes |= {"slowPercent: 70": "slowPercent: 30", 'values: ["1", "2"]': 'values: ["1"]'}
    directory.mkdir()
    for path in (CHECKOUT / "examples/benchmark").iterdir():
        text = path.read_text()
        for old, new in changes.items():
            text = text.replace(old, new)
        (directory / path.name).write_text(text)


def test_a_sysbench_sweep_and_the_rail_benchmark_reach_their_best_results_across_a_kill(full_lab, tmp_path):
    lab = full_lab
    shortened_examples(tmp_path / "git", lab.load(images.with_programs("lab.invalid/tools:1", "sysbench", "iperf3")))
    tc = ["tc"] if shutil.which("tc") else debian_command("sbin/tc")
    for (node, nic), rate in RATES.items():
        with lab.fabric.nodes[node].netns.entered():
            shape = f"qdisc add dev {nic} root tbf rate {rate}mbit burst 64kb latency 50ms"
            subprocess.run([*tc, *shape.split()], check=True)
    variables = {"benchmark_manifests": [str(tmp_path / "git")], "benchmark_linger": 280}
    variables |= {"benchmark_log_dir": str(tmp_path / "logs"), "benchmark_output_dir": str(tmp_path / "out")}

    def status(name):
        return (lab.api.call("GET", f"{BENCHMARKS}/{name}") or {}).get("status", {})

    def jobs():
        return lab.api.call("GET", "/apis/batch/v1/namespaces/default/jobs")["items"]

    with closing(Cluster(lab.api)) as cluster:
        options = {"transport": "pod", "pod_image": lab.load(images.python())}
        assert (
            cluster.run("multinic", main_job, str(CHECKOUT / "examples/networks/train.yml"), **options).failures == ""
        )

        command = ["ansible-playbook", "multinic.gitops.benchmark", "-e", json.dumps(variables)]
        environment = os.environ | {
            "KUBECONFIG": str(lab.api.kubeconfig),
            "ANSIBLE_LOCAL_TEMP": str(tmp_path / "local"),
        }
        with subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, start_new_session=True) as first:
            try:
                lab.wait("a result of each", lambda: status("memory").get("results") and status("rails").get("results"))
            finally:
                first.send_signal(signal.SIGKILL)
        # The jobs that it started end with nobody watching.
        lab.wait("the started jobs to end", lambda: all(job["status"].get("completionTime") for job in jobs()))
        before = {name: status(name) for name in ("memory", "rails")}
        started = {job["metadata"]["uid"] for job in jobs()}
        assert before["rails"]["jobCompleted"] != "4/4"
        # It would lapse by itself in 40 s.
        lab.api.call("DELETE", LEASE)
        second = cluster.playbook("benchmark", **variables)

    assert (second.returncode, second.stdout.count("FAILED: ")) == (2, 1), second.stdout
    assert "Slow link on rail 1 from node-2 to node-1" in second.stdout
    memory, rails = status("memory"), status("rails")
    assert (memory["jobCompleted"], rails["jobCompleted"], len(jobs())) == ("4/4", "4/4", 8)
    assert started <= {job["metadata"]["uid"] for job in jobs()}
    for name, earlier in before.items():
        assert earlier["results"][0]["repetitions"][0] == status(name)["results"][0]["repetitions"][0]

    (best,) = memory["bestResults"]
    assert (best["configurations"], best["repetitions"]) == ({"block": "64K"}, 2)
    assert [(link["rail"], link["client"]) for link in rails["slowLinks"]] == [("1", "node-2")]
    for link in rails["bestResults"]:
        limit = 6 if link["scenarioID"] == "client=node-2;rail=1;server=node-1" else 60
        assert limit / 4 < float(link["performanceValue"]) < limit * 1.2
    rows = list(csv.DictReader((tmp_path / "out/results.csv").read_text().splitlines()))
    logs = [tmp_path / f"logs/{row['benchmark']}/default/{row['job']}/{row['pod']}.log" for row in rows]
    assert [("sysbench" in log.read_text(), "iperf Done" in log.read_text()) for log in logs] == (
        [(True, False)] * 4 + [(False, True)] * 4
    )
    lab.wait("the pods to go", lambda: not lab.api.call("GET", "/api/v1/namespaces/default/pods")["items"])
