"""The eni playbook with its default limits, against a real API server and the stand-in for the cloud."""

from __future__ import annotations

import json
import os
import signal
import statistics
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from lab.apiserver import ApiServer
from lab.cloud import account
from lab.cloud.server import CloudStandIn
from lab.paths import CHECKOUT, RUNTIME, LabError

PODS, NODES, ARRIVALS, ARRIVAL_GAP = 500, 10, 10, 0.37
CLOUD_DELAY = 1.0
# The role's defaults.
WRITE_RATE, WRITE_BURST = 13, 30
# The calls a minute that Terway allows itself. The stand-in throttles beyond them.
CLOUD_LIMITS = {
    "CreateNetworkInterface": 500,
    "AttachNetworkInterface": 500,
    "DetachNetworkInterface": 400,
    "DeleteNetworkInterface": 500,
    "DescribeNetworkInterfaces": 800,
}
POD_PATH = "/api/v1/namespaces/default/pods"
RECORDS = "/apis/network.alibabacloud.com/v1beta1/namespaces/default/podenis"


def run() -> list[str]:
    region = account.small_region()
    region.delay = CLOUD_DELAY
    with closing(ApiServer(RUNTIME / "bench-eni")) as api, closing(CloudStandIn(region)) as cloud:
        cloud.limits = CLOUD_LIMITS
        for number in range(NODES):
            api.call("POST", "/api/v1/nodes", account.add_node(region, f"n{number}", "vsw-a1"))
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda number: _add_pod(api, f"bulk-{number}", f"n{number % NODES}"), range(PODS)))
        return [
            f"Stand-in cloud, {CLOUD_DELAY:g} s for each change of state; {NODES} nodes; {os.cpu_count()} cores, "
            f"load {os.getloadavg()[0]:.1f}",
            *_backlog(api, cloud),
            *_lingering(api, cloud),
        ]


def _backlog(api: ApiServer, cloud: CloudStandIn) -> list[str]:
    started = time.monotonic()
    if _playbook(api, cloud).wait(900):
        raise LabError(f"The playbook failed:\n{(api.home / 'playbook.out').read_text()[-2000:]}")
    took, floor = time.monotonic() - started, (2 * PODS - WRITE_BURST) / WRITE_RATE
    bound = sum(record["status"]["phase"] == "Bind" for record in api.call("GET", RECORDS)["items"])
    refused = Counter(call.code for call in cloud.calls if call.code)
    return [
        f"{bound} of {PODS} waiting pods bound by one playbook run in {took:.1f} s, from start to exit",
        f"  {WRITE_RATE} writes/s with a burst of {WRITE_BURST} allow {floor:.1f} s: {took / floor:.2f}x (target 1.5x)",
        f"  {len(cloud.region.created)} interfaces created, {len(cloud.writes())} writes, "
        f"{len(cloud.calls) - len(cloud.writes())} reads, refused: {dict(refused) or 'none'}",
    ]


def _lingering(api: ApiServer, cloud: CloudStandIn) -> list[str]:
    playbook = _playbook(api, cloud, linger=300)
    try:
        # Not counted: it waits for the playbook to start.
        _arrivals(api, "first", 1)
        quiet = _arrivals(api, "quiet", ARRIVALS)
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda at: api.call("DELETE", f"{POD_PATH}/bulk-{at}?gracePeriodSeconds=0"), range(PODS)))
        busy = _arrivals(api, "busy", ARRIVALS)
    finally:
        os.killpg(playbook.pid, signal.SIGKILL)
        playbook.wait()
    return [
        f"Lingering, from scheduled to Bind less the cloud's {CLOUD_DELAY:g} s, {ARRIVALS} pods each (target 3 s)",
        *(
            f"  {what}: median {statistics.median(waits):.2f} s, worst {max(waits):.2f} s"
            for what, waits in ((f"beside {PODS} bound pods", quiet), (f"while those {PODS} are released", busy))
        ),
    ]


def _arrivals(api: ApiServer, batch: str, count: int) -> list[float]:
    def wait_of(number: int) -> float:
        name = f"{batch}-{number}"
        _add_pod(api, name, "")
        time.sleep(number * ARRIVAL_GAP)
        scheduled = time.monotonic()
        binding = {"metadata": {"name": name}, "target": {"kind": "Node", "name": f"n{number % NODES}"}}
        api.call("POST", f"{POD_PATH}/{name}/binding", binding)
        for _poll in range(2400):
            if (api.call("GET", f"{RECORDS}/{name}") or {}).get("status", {}).get("phase") == "Bind":
                return time.monotonic() - scheduled - CLOUD_DELAY
            time.sleep(0.05)
        raise LabError(f"The pod {name} was never bound.")

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(wait_of, range(count)))


def _add_pod(api: ApiServer, name: str, node: str) -> None:
    annotations = {"k8s.aliyun.com/pod-eni": "true", "k8s.aliyun.com/pod-networking": "web"}
    metadata = {"name": name, "annotations": annotations, "labels": {"app": "web"}}
    spec = {"nodeName": node, "containers": [{"name": "main", "image": "none"}]}
    api.call("POST", POD_PATH, {"metadata": metadata, "spec": spec})


def _playbook(api: ApiServer, cloud: CloudStandIn, **more: object) -> subprocess.Popen[bytes]:
    given = account.variables(cloud.url) | {"manifests": [str(CHECKOUT / "examples/eni")]} | more
    variables = json.dumps({f"eni_{name}": value for name, value in given.items()})
    with (api.home / "playbook.out").open("wb") as output:
        return subprocess.Popen(
            ["ansible-playbook", "multinic.gitops.eni", "--extra-vars", variables],
            env=os.environ | {"KUBECONFIG": str(api.kubeconfig), "ALIBABA_CLOUD_ECS_METADATA_DISABLED": "true"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
