"""The pod transport: whole runs against real kubelets, and the controller's side of a round on a thousand nodes."""

from __future__ import annotations

import os
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import Any, cast

from ansible_collections.multinic.gitops.plugins.module_utils.contract import Order, record_digest
from ansible_collections.multinic.gitops.plugins.module_utils.pod_entry import ANSWER, pack, unpack
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.kinds import READY_PREFIX
from lab import images, sandbox
from lab.apiserver import ApiServer
from lab.bench.fleet import OURS, RAILS, fresh_server, main_job
from lab.bench.measure import at_most, measure, median
from lab.full import FullLab, full_lab
from lab.paths import LabError

REAL_NODES, MANY_NODES = 4, 1000
PODS = "/api/v1/namespaces/multinic-gitops-nodes/pods"
LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/multinic-gitops-multinic"
QUICK = ["--extra-vars", "multinic_quick=true"]


def run() -> Iterator[str]:
    if sandbox.has_real_root():
        with full_lab(REAL_NODES, audit=True) as lab:
            image = lab.load(images.python())
            yield from _runs(lab.api, image, REAL_NODES, "real kubelets", 3)
            yield at_most("seconds until a node that joins a lingering run takes pods", _joins(lab, image), 10)
    else:
        yield "The rows with real kubelets need root."
    with fresh_server() as api:
        for number in range(MANY_NODES):
            api.register_node(f"node-{number}", f"10.99.{_host(number)}")
        with closing(_Kubelets(api)):
            yield from _runs(api, "python:3", MANY_NODES, "stand-in kubelets", 1)


def _runs(api: ApiServer, image: str, nodes: int, kind: str, runs: int) -> Iterator[str]:
    command = main_job(api, "node", multinic_transport="pod", multinic_pod_image=image)
    for title, count, timed in (
        ("first run", 1, partial(measure, api, command)),
        ("nothing to change", runs, partial(median, api, command, runs)),
        ("quick, nothing to change", runs, partial(median, api, command + QUICK, runs)),
    ):
        mark, busy = api.audit.mark(), api.cpu_seconds()
        figures = timed()
        # Kubelets and controllers send requests too.
        requests = sum(request.agent == "multinic.gitops" for request in api.audit.requests(mark)) // count
        load = f"{requests:6} requests {(api.cpu_seconds() - busy) / count:6.1f} s of the API server's CPU"
        ready = api.call("GET", f"{OURS}/multinicnetworks/train")["status"]["readyNodes"]
        if ready != f"{nodes}/{nodes}":
            raise LabError(f"Only {ready} nodes are ready.")
        yield f"{f'{nodes} {kind}, {title}':52} {figures.seconds:7.2f} s {figures.mebibytes:5} MiB {load}"


def _joins(lab: FullLab, image: str) -> float:
    """Returns the median of three times from a new Node's being ready to its having the label of each rail."""
    command = main_job(lab.api, "node", multinic_transport="pod", multinic_pod_image=image, multinic_linger=600)
    environment, lease = os.environ | {"KUBECONFIG": str(lab.api.kubeconfig)}, lab.api.call("GET", LEASE)
    quiet = subprocess.DEVNULL

    def lingers() -> bool:
        now = lab.api.call("GET", LEASE)
        return bool(now != lease and not now["spec"].get("holderIdentity"))

    def takes_pods(name: str) -> bool:
        labels = lab.api.call("GET", f"/api/v1/nodes/{name}")["metadata"]["labels"]
        return all(f"{READY_PREFIX}train-{rail}" in labels for rail in range(2))

    times = []
    with subprocess.Popen(command, env=environment, stdin=quiet, stdout=quiet, stderr=quiet) as lingering:
        try:
            for name in ("new-1", "new-2", "new-3"):
                lab.wait("the run to linger", lingers)
                lab.add_node(name)
                lab.wait_for_node(name)
                started = time.monotonic()
                lab.wait(f"{name} to take pods", partial(takes_pods, name))
                times.append(time.monotonic() - started)
        finally:
            lingering.terminate()
    return statistics.median(times)


class _Kubelets:
    """A stand-in that starts nothing. It answers each pod at once, as a node that holds what it was last told."""

    def __init__(self, api: ApiServer) -> None:
        self._api = api
        self._held: dict[str, list[dict[str, Any]]] = {}
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def close(self) -> None:
        self._done.set()
        self._thread.join()

    def _serve(self) -> None:
        with ThreadPoolExecutor(4) as pool:
            while not self._done.wait(0.2):
                list(
                    pool.map(self._answer, self._api.call("GET", f"{PODS}?fieldSelector=status.phase=Pending")["items"])
                )

    def _answer(self, pod: dict[str, Any]) -> None:
        node, orders = pod["spec"]["nodeName"], unpack(*pod["spec"]["containers"][0]["args"]).get("orders")
        if orders:
            self._held[node] = orders
        value = {"changed": True, "errors": {}, "leases": {}} if orders else self._facts(node)
        state = {"terminated": {"exitCode": 0, "message": ANSWER + pack({"value": value})}}
        container = {"name": "node", "image": "", "imageID": "", "ready": False, "restartCount": 0, "state": state}
        status = {"status": {"phase": "Succeeded", "containerStatuses": [container]}}
        self._api.call("PATCH", f"{PODS}/{pod['metadata']['name']}/status", status)

    def _facts(self, node: str) -> dict[str, Any]:
        host, orders = _host(int(node.removeprefix("node-"))), self._held.get(node, [])
        return {
            "interfaces": [
                {"interfaceName": f"eth{rail}", "hostIP": f"10.{rail}.{host}", "netAddress": f"10.{rail}.0.0/16"}
                for rail in range(1, RAILS + 1)
            ],
            "held": {
                order["name"]: {
                    "digest": record_digest(cast(Order, order | {"peers": {}})),
                    "claim": order["claim"],
                    "drift": [],
                }
                for order in orders
            },
            "fences": {order["name"]: {key: order[key] for key in ("ledger_uid", "serial")} for order in orders},
            **{name: {} for name in ("rdma", "leases", "foreignNames", "dataDirs")},
            **dict.fromkeys(("hasRoutes", "hasSeeds", "restoresRoutes"), False),
            "confDir": "/etc/cni/multus/net.d",
            "dataDir": "/run/cni/networks",
        }


def _host(number: int) -> str:
    return f"{number // 250}.{number % 250 + 1}"
