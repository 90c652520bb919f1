"""Probes through pods. No process outlives a pod, so one stays on each node, and others bring it each request."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePosixPath

from ....module_utils import probe_server
from ....module_utils.contract import PROBED_PLUGINS
from ....module_utils.probe import LIFETIME
from ...engine.hosts.pod_objects import PodResult, PodTask, Settings
from ...engine.kube.objects import Obj
from ...engine.run.driver import Driver
from ...engine.transport.pod_runner import NodePods
from ..model.context import Host
from ..plan.planner import MultinicPlan
from . import probing

# To make a network namespace, to put links into it, and to send ICMP.
_CAPABILITIES = ("SYS_ADMIN", "NET_ADMIN", "NET_RAW")


def probe_task(host: Host, places: Obj, has_daemon: bool, devices: list[str]) -> PodTask:
    """Returns what the pod that holds a node's probe is given. The CNI plugins run in it, and write their leases."""
    names = [str(PurePosixPath(places["rt_tables"]).parent)] if has_daemon else []
    return PodTask(
        reads=[places["conf_dir"], places["bin_dir"], *names],
        writes=[places["data_dir"], *host.facts["dataDirs"].values()],
        # RDMA locks its buffers in memory.
        capabilities=(*_CAPABILITIES, "IPC_LOCK") if devices else _CAPABILITIES,
        devices=devices,
    )


def rdma_resources(planned: MultinicPlan, node: str) -> list[str]:
    """Returns the resources that give the probe's pod its RDMA devices. With any other, it would not start."""
    wanted = {
        rail.resource_name
        for plan in planned.networks
        if plan.network and plan.network.plugin_type in PROBED_PLUGINS
        for rail in plan.network.rails
    }
    return sorted(wanted.intersection(planned.nodes[node]["resources"]))


def run_phases(driver: Driver, settings: Settings, places: Obj, task_of: Callable[[str], PodTask]) -> None:
    """Runs every phase of the verification that has been started, and removes the probes."""
    workspace = driver.workspace
    requests = probing.requests_under_way(workspace)
    shared = {"places": places, "id": secrets.token_hex(8)}
    servers = NodePods(driver.client, replace(settings, timeout=LIFETIME), driver.guard)
    messengers = NodePods(driver.client, settings, driver.guard)

    def send(due: dict[str, Obj], patience: int) -> dict[str, Obj]:
        tasks = {node: PodTask(request, writes=[places["data_dir"]]) for node, request in due.items()}
        answers = messengers.run(probe_server.ask, tasks, shared | {"patience": patience}).items()
        return {node: {"msg": answer.error} if answer.value is None else answer.value for node, answer in answers}

    with servers.staying(probe_server.serve, {node: task_of(node) for node in requests}, shared) as not_running:
        nodes, lost = set(requests), _reasons(not_running(settings.timeout))
        # Only the first request has to wait for the probe to listen.
        patience = settings.timeout // 2
        while requests:
            replies = send({node: requests[node] for node in requests if node not in lost}, patience)
            if any("msg" in reply for reply in replies.values()):
                # A pod that has ended meanwhile knows why, and its messenger does not.
                lost = _reasons(not_running(0)) | lost
            for node, reply in (replies | lost).items():
                probing.keep_answer(workspace, node, reply)
            requests, patience = probing.advance(workspace), 0
        send(dict.fromkeys(sorted(nodes - lost.keys()), probing.DETACH), 0)


def _reasons(pods: dict[str, PodResult]) -> dict[str, Obj]:
    return {
        node: {"msg": f"The probe is not running: {pod.error or 'its pod has ended'}."} for node, pod in pods.items()
    }
