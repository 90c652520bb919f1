"""The end-to-end verification: real pods that name each network, started, asked to send packets, and deleted."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ....module_utils import pod_echo, pod_entry
from ....module_utils.contract import PINGS, TRANSFERS
from ....module_utils.link_tests import STALL_SECONDS
from ...engine.api.apply import look_up
from ...engine.api.client import ApiError
from ...engine.api.credentials import CONNECTIONS
from ...engine.findings import Finding, Refusal, RunError, failure, warning
from ...engine.hosts.pod_objects import CONTAINER, ROUND_LABEL, PodBatch, PodNamespace, PodResult, PodTask, Settings
from ...engine.kube.kinds import EVENT, NAMESPACE, POD
from ...engine.kube.objects import Kind, Obj, Ref
from ...engine.run.driver import Driver
from ...engine.transport import pod_runner
from ...engine.transport.pod_runner import NodePods
from ..explain.cluster import SANDBOX_FAILED
from ..explain.sandbox_errors import quote
from ..model.context import PlanContext, node_subject
from ..model.kinds import NODE_PODS, ROLE
from ..model.network_plan import NetworkState
from ..model.option_types import PlanOptions
from ..plan.planner import MultinicPlan
from ..verify.link_plan import LinkPlan
from ..verify.pod_plan import REQUEST_PREFIX, as_real_pod, plan_pods, transfers_due
from ..verify.pod_results import Blame, Obstacle, Ring, attachments_of, has_started, merge, obstacle_of, work_state

# For how long a pod may be in trouble. The kubelet tries a failed sandbox again within about 15 seconds.
GRACE_SECONDS = 30
# For a node's four transfers on a rail, and its waits for busy peers.
_SECONDS_PER_RAIL = 60
# Of multinic_pod_spec. Its account is another namespace's, and its priority could preempt the tenants' pods.
_INHERITED = ("imagePullSecrets", "resources")
_COMPLAINTS = replace(EVENT, field_selector=f"involvedObject.kind=Pod,reason={SANDBOX_FAILED}")


class _Forbidden(RunError):
    """It concerns one network's namespace, so the verification goes on."""


def settings_of(options: PlanOptions) -> Settings:
    settings = Settings.checked(ROLE.name, NODE_PODS, options)
    return replace(settings, spec={key: settings.spec[key] for key in _INHERITED if key in settings.spec})


def verify_with_pods(
    driver: Driver, planned: MultinicPlan, settings: Settings, namespace: str, probed: LinkPlan, results: Obj
) -> list[Finding]:
    """Adds what real pods find to the results. One network's pods have gone before the next one's start."""
    findings = []
    running = {node for node, is_there in NodePods(driver.client, settings).nodes().items() if is_there}
    for plan in planned.networks:
        at_fault = {fault["node"] for fault in results["faults"] if fault["network"] == plan.name}
        try:
            test = plan_pods(plan, planned, namespace, running - at_fault)
            for nodes in test.groups(settings.concurrency):
                ring = Ring(test, nodes, links=transfers_due(test, nodes, planned.context, probed, results))
                _RealPods(driver, settings, ring, planned.context).try_ring()
                merge(results, ring, planned.context.now)
                findings += _unproven(ring, str(plan.ref))
        except _Forbidden as error:
            findings.append(failure(str(plan.ref), str(error)))
        except Refusal as refusal:
            fails = plan.state is NetworkState.ACTIVE
            findings.append(Finding(str(plan.ref), f"No pod was tried: {refusal}.", fails))
    return findings


def _unproven(ring: Ring, network: str) -> list[Finding]:
    findings = []
    for node, (blame, text, _is_on_node) in ring.obstacles.items():
        if blame is Blame.BUSY:
            findings.append(warning(node_subject(node), f"It has no room for a pod of the test. {text}", network))
        elif blame is Blame.OURS:
            message = f"The test's pod could not do its work ({text}). Check multinic_pod_image."
            findings.append(failure(node_subject(node), message, network))
    return findings


class _RealPods(NodePods):
    """They belong to a Job as the nodes' pods do, so Kubernetes deletes them after a killed run."""

    def __init__(self, driver: Driver, settings: Settings, ring: Ring, context: PlanContext) -> None:
        self._ring, self._test, self._context, self._timeout = ring, ring.test, context, settings.timeout
        rails = len(ring.links.rails)
        self._transfer_seconds = STALL_SECONDS + rails * _SECONDS_PER_RAIL if rails else 0
        # To start, to ping, and then to start and make the transfers.
        seconds = 2 * settings.timeout + (settings.timeout + self._transfer_seconds if rails else 0)
        lasting = replace(settings, namespace=PodNamespace(ring.test.namespace, "restricted"), timeout=seconds)
        super().__init__(driver.client, lasting, driver.guard)

    def try_ring(self) -> None:
        """Leaves in the ring what its pods find."""
        ring, nodes = self._ring, self._ring.nodes
        # Without it there is no NAD either, and a round would make it anew.
        namespace = look_up(self._client, Ref(NAMESPACE, self._namespace))
        if namespace is None:
            raise Refusal(f"there is no namespace {self._namespace}")
        self.clear()
        with self.prepared(pod_echo.verify, {}, len(nodes)) as this, ThreadPoolExecutor(CONNECTIONS) as pool:
            names = {node: this.pod_name(number) for number, node in enumerate(nodes)}
            refusals = pool.map(lambda number: self._admit(this, number, nodes[number], namespace), range(len(nodes)))
            ring.obstacles = {node: found for node, found in zip(nodes, refusals, strict=True) if found}
            self._await_start(this, {node: names[node] for node in nodes if node not in ring.obstacles}, ring)
            requests = ring.requests()
            list(pool.map(partial(self._ask, PINGS), [names[node] for node in requests], requests.values()))
            for node, answer in self._answers(this, CONTAINER, names, requests, self._timeout).items():
                if answer.value is None:
                    ring.obstacles[node] = Obstacle(Blame.OURS, answer.error)
                else:
                    ring.take_answer(node, requests[node], answer.value)
            self._transfer(this, names, pool)
            # In good order, so that their addresses are free by the time that they have gone.
            list(pool.map(self._end, names.values()))
            self._watch(this, lambda live: not live, GRACE_SECONDS)

    def _transfer(self, this: PodBatch, names: dict[str, str], pool: ThreadPoolExecutor) -> None:
        jobs = self._ring.paired_links().jobs()
        requests = [{"job": job, "seconds": self._transfer_seconds} for job in jobs.values()]
        list(pool.map(partial(self._ask, TRANSFERS), [names[node] for node in jobs], requests))
        answers = self._answers(this, TRANSFERS, names, jobs, self._timeout + self._transfer_seconds)
        self._ring.transfers = {node: answer.value or {"msg": answer.error} for node, answer in answers.items()}

    def _admit(self, this: PodBatch, number: int, node: str, namespace: Obj) -> Obstacle | None:
        plain = this.pod(number, node, PodTask(host_network=False, as_root=False), pod_entry.pack({}))
        transfer = pod_echo.transfer if self._ring.links.rails else None
        pod = as_real_pod(plain, self._test, namespace, self._settings.timeout, transfer)
        try:
            self._client.request("POST", POD.path(self._namespace), pod, guard=self._guard)
        except ApiError as error:
            # The name is this round's own, so an attempt whose answer was lost has made it.
            if error.status != 409:
                reason = str(error).replace(pod["metadata"]["name"], "…")
                return Obstacle(Blame.NETWORK, f"The API server refused it in {self._namespace}: {reason}")
        return None

    def _await_start(self, this: PodBatch, waiting: dict[str, str], ring: Ring) -> None:
        since: dict[str, float] = {}

        def look(live: dict[str, Obj]) -> bool:
            complaints = self._complaints()
            for node, name in list(waiting.items()):
                pod = live.get(name)
                if pod is None:
                    ring.obstacles[node] = Obstacle(Blame.NETWORK, "Something deleted it before it had started.")
                    del waiting[node]
                elif has_started(pod):
                    ring.attached[node] = attachments_of(pod, self._test)
                    ring.obstacles.pop(node, None)
                    del waiting[node]
                elif found := obstacle_of(pod, node, self._test, self._context, complaints.get(name, "")):
                    ring.obstacles[node] = found
                    since.setdefault(node, time.monotonic())
            return all(time.monotonic() - since.get(node, float("inf")) > GRACE_SECONDS for node in waiting)

        self._watch(this, look, self._timeout)
        late = Obstacle(Blame.NETWORK, f"It did not start within {self._timeout} s, and the kubelet gave no reason.")
        ring.obstacles |= {node: late for node in waiting if node not in ring.obstacles}

    def _answers(
        self, this: PodBatch, container: str, names: dict[str, str], nodes: Collection[str], seconds: int
    ) -> dict[str, PodResult]:
        """Returns what that container of each node's pod has answered."""
        answers: dict[str, PodResult] = {}

        def look(live: dict[str, Obj]) -> bool:
            for node in set(nodes) - answers.keys():
                pod = live.get(names[node])
                if ended := work_state(pod, container).get("terminated") if pod else {"message": "it was deleted"}:
                    answers[node] = pod_runner.read_answer(ended.get("message", ""))
            return len(answers) == len(nodes)

        self._watch(this, look, seconds)
        return {node: answers.get(node, PodResult(error=f"no answer within {seconds} s")) for node in nodes}

    def _watch(self, this: PodBatch, is_over: Callable[[dict[str, Obj]], bool], seconds: int) -> None:
        deadline, kind = time.monotonic() + seconds, replace(POD, label_selector=f"{ROUND_LABEL}={this.name}")
        while True:
            self._guard()
            asked = time.monotonic()
            live = {pod["metadata"]["name"]: pod for pod in self._client.list_all(kind, self._namespace)}
            if is_over(live) or asked > deadline:
                return
            self._client.progress(f"Waiting for the pods of {self._test.network.name}")
            time.sleep(max(2 * pod_runner.POLL_SECONDS, 3 * (time.monotonic() - asked)))

    def _complaints(self) -> dict[str, str]:
        """Returns the kubelet's last sandbox error for each pod, without the names that differ from pod to pod."""
        events = sorted(
            self._client.list_all(_COMPLAINTS, self._namespace), key=lambda one: one.get("lastTimestamp") or ""
        )
        complaints = {}
        for event in events:
            pod = event["involvedObject"]
            complaints[pod["name"]] = quote(event).replace(pod["name"], "…").replace(pod.get("uid") or "…", "…")
        return complaints

    def _ask(self, subject: str, name: str, request: Obj) -> None:
        patch = {"metadata": {"annotations": {REQUEST_PREFIX + subject: pod_entry.pack(request)}}}
        try:
            path = POD.path(self._namespace, name)
            self._client.request("PATCH", path, patch, content_type="application/merge-patch+json", guard=self._guard)
        except ApiError as error:
            if error.status != 404:
                raise self._refused(POD, error) from None

    def _end(self, name: str) -> None:
        with suppress(ApiError):
            self._client.request("DELETE", POD.path(self._namespace, name))

    def _refused(self, kind: Kind, error: ApiError) -> RunError:
        return _Forbidden(
            f"The pods of multinic_verify_pods cannot run in {self._namespace}: {error}. Lift that, or name another "
            "of the network's namespaces in multinic_verify_namespace. If a right is missing, the collection's "
            "deploy/runners/multinic/verify-pods has the rules, for the namespace default."
        )
