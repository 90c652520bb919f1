"""Run a function of module_utils on many nodes at once, each in a pod. The caller holds its role's Lease."""

from __future__ import annotations

import math
import re
import secrets
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from ....module_utils import pod_entry
from ..api.client import ApiError, Client
from ..api.credentials import CONNECTIONS
from ..findings import RunError
from ..hosts import pod_objects
from ..hosts.matching import Visit
from ..hosts.pod_objects import KINDS, OWNER_LABEL, ROUND_LABEL, PodBatch, PodResult, PodTask, Settings, Work
from ..kube.kinds import CONFIG_MAP, JOB, NAMESPACE, NODE, POD
from ..kube.objects import Kind, Obj

# A ConfigMap holds 1 MiB.
FILE_SIZE = 900_000
POLL_SECONDS = 0.25
# What a round may take beyond its pods' deadlines, before Kubernetes clears it away.
KEEPER_MARGIN, MARGIN_PER_POD = 120, 0.2
_ACCOUNT_ATTEMPTS = 40
# How admission's refusal speaks of the object that a field of the pod names.
_NAMED = {
    "priorityClassName": "PriorityClass",
    "runtimeClassName": "RuntimeClass",
    "serviceAccountName": "looking up service account",
}


class NodePods:
    """How any role runs code on nodes that Ansible cannot reach: `discover` for every Node, `run` for some."""

    def __init__(self, client: Client, settings: Settings, guard: Callable[[], None] = lambda: None) -> None:
        """`guard` raises once the run may no longer write."""
        self._client, self._settings, self._guard = client, settings, guard
        self._namespace = settings.namespace.name
        self._is_namespace_new = False

    def nodes(self) -> dict[str, bool]:
        """The Nodes that are meant to get a pod, and whether each one's kubelet is there to run it."""
        selector, variable = self._settings.node_selector, self._settings.variable("node_selector")
        kind = replace(NODE, label_selector=selector, transform=_slim_node)
        try:
            found = self._client.list_all(kind)
        except ApiError as error:
            if error.status == 400:
                raise RunError(f"{variable} is not a label selector, such as gpu=true: {error}") from None
            raise
        if selector and not found:
            raise RunError(f"{variable} is {selector!r}, and no Node has such labels. Correct it.")
        return {node["name"]: not node["silent"] for node in found if node["linux"]}

    def discover(
        self, work: Work, task: PodTask, shared: Obj, expected: Collection[str], skip: Collection[str] = ()
    ) -> list[Visit]:
        """A Visit for each Node not in `skip`, whose facts have the `expected` keys. Clears up after killed runs."""
        nodes = {name: is_there for name, is_there in self.nodes().items() if name not in skip}
        self.clear()
        answers = self.run(work, {name: task for name, is_there in nodes.items() if is_there}, shared)
        visits = []
        for name in nodes:
            answer = answers.get(name, PodResult(error="its kubelet has stopped reporting", unreachable=True))
            if answer.value is not None and not answer.value.keys() >= set(expected):
                answer = PodResult(error="its pod's answer lacks the facts")
            visits.append(
                Visit(name, node_name=name, facts=answer.value, error=answer.error, unreachable=answer.unreachable)
            )
        return visits

    def clear(self) -> None:
        """Deletes what killed runs have left in the namespace."""
        self._delete_all(f"{OWNER_LABEL}={self._settings.role}", self._guard)

    def run(self, work: Work, tasks: dict[str, PodTask], shared: Obj) -> dict[str, PodResult]:
        """Call `work` on each node, with its task's value and `shared`. Every node gets a result."""
        if not tasks:
            return {}
        waves = math.ceil(len(tasks) / self._settings.concurrency)
        with self.prepared(work, shared, len(tasks), waves) as this:
            nodes = {this.pod_name(number): (number, node) for number, node in enumerate(tasks)}

            def start(pod_name: str) -> None:
                number, node = nodes[pod_name]
                self._start(this, number, node, tasks[node])

            return {nodes[pod][1]: answer for pod, answer in self._collect(this, list(nodes), start).items()}

    @contextmanager
    def staying(
        self, work: Work, tasks: dict[str, PodTask], shared: Obj
    ) -> Iterator[Callable[[int], dict[str, PodResult]]]:
        """Starts `work` on all the nodes at once, and deletes the pods when the block ends.

        Yields a function that waits up to so many seconds for them to start, and returns why any is not running.
        """
        with self.prepared(work, shared, len(tasks)) as this:
            with ThreadPoolExecutor(CONNECTIONS) as pool:
                list(pool.map(partial(self._start, this), range(len(tasks)), tasks, tasks.values()))
            yield partial(self._not_running, this, list(tasks))

    @contextmanager
    def prepared(self, work: Work, shared: Obj, pod_count: int, waves: int = 1) -> Iterator[PodBatch]:
        """Yields a round whose Job and files exist. Those and its pods are deleted when the block ends."""
        name = f"{self._settings.role}-{work.__name__}-{secrets.token_hex(4)}".replace("_", "-")
        parts = pod_objects.pieces(pod_entry.pack(shared), FILE_SIZE)
        files = [_node_code(), *({f"{pod_entry.SHARED}{index:04}": part} for index, part in enumerate(parts))]
        this = PodBatch(self._settings, name, work, len(files))
        try:
            seconds = waves * self._settings.timeout + KEEPER_MARGIN + int(pod_count * MARGIN_PER_POD)
            this = replace(this, owner=self._create_keeper(this.owner_job(seconds))["metadata"]["uid"])
            for number, data in enumerate(files):
                self._create(CONFIG_MAP, this.files(number, data))
            yield this
        finally:
            # What cannot be deleted now goes with the Job that owns it.
            with suppress(ApiError, RunError):
                self._delete_all(f"{ROUND_LABEL}={name}", None)

    def _start(self, this: PodBatch, number: int, node: str, task: PodTask) -> None:
        self._create(POD, this.pod(number, node, task, pod_entry.pack(task.value)))

    def _not_running(self, this: PodBatch, nodes: list[str], seconds: int) -> dict[str, PodResult]:
        deadline = time.monotonic() + seconds
        while True:
            self._guard()
            asked = time.monotonic()
            live = {pod["metadata"]["name"]: pod for pod in self._list(POD, f"{ROUND_LABEL}={this.name}")}
            pods = {node: live.get(this.pod_name(number)) for number, node in enumerate(nodes)}
            idle = {node: pod for node, pod in pods.items() if "running" not in pod_objects.container_state(pod or {})}
            late = {node: pod for node, pod in idle.items() if pod and not pod_objects.has_ended(pod)}
            if not late or asked > deadline:
                ended = {node: self._finish(pod) for node, pod in idle.items() if node not in late}
                return ended | {node: pod_objects.without_answer(pod, seconds) for node, pod in late.items()}
            time.sleep(max(POLL_SECONDS, 3 * (time.monotonic() - asked)))

    def _collect(self, this: PodBatch, names: list[str], start: Callable[[str], None]) -> dict[str, PodResult]:
        answers: dict[str, PodResult] = {}
        deadlines: dict[str, float] = {}
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            while len(answers) < len(names):
                begun = len(answers) + len(deadlines)
                due = names[begun : begun + self._settings.concurrency - len(deadlines)]
                for name, _none in zip(due, pool.map(start, due), strict=True):
                    deadlines[name] = time.monotonic() + self._settings.timeout
                self._guard()
                asked = time.monotonic()
                live = {pod["metadata"]["name"]: pod for pod in self._list(POD, f"{ROUND_LABEL}={this.name}")}
                # A long list is asked for less often.
                pause = max(POLL_SECONDS, 3 * (time.monotonic() - asked))
                over = [
                    name
                    for name, deadline in deadlines.items()
                    if name not in live or pod_objects.has_ended(live[name]) or asked > deadline
                ]
                for name, answer in zip(over, pool.map(self._finish, map(live.get, over)), strict=True):
                    answers[name] = answer
                    del deadlines[name]
                self._client.progress(f"{len(answers)} of {len(names)} nodes have answered through pods")
                if deadlines:
                    time.sleep(pause)
        return answers

    def _finish(self, pod: Obj | None) -> PodResult:
        if pod is None:
            return PodResult(error="its pod was deleted before it answered", unreachable=True)
        answer = self._read(pod)
        with suppress(ApiError):
            self._delete(POD, pod, None)
        return answer

    def _read(self, pod: Obj) -> PodResult:
        text = pod_objects.container_state(pod).get("terminated", {}).get("message", "")
        if text == pod_entry.IN_THE_LOG:
            try:
                text = self._client.text(f"{POD.ref(pod).path}/log", {"container": pod_objects.CONTAINER})
            except (ApiError, RunError) as error:
                return PodResult(error=f"its pod's log cannot be read: {error}", unreachable=True)
        elif not text.startswith(pod_entry.ANSWER):
            return pod_objects.without_answer(pod, self._settings.timeout)
        return read_answer(text)

    def _create_keeper(self, job: Obj) -> Obj:
        settings, path = self._settings, JOB.path(self._namespace)
        try:
            return self._client.request("POST", path, job, guard=self._guard)
        except ApiError as error:
            if error.status == 404:
                self._create(NAMESPACE, pod_objects.namespace(settings))
                self._is_namespace_new = True
            elif error.status != 409:
                raise self._refused(JOB, error) from None
        self._create(JOB, job)
        return self._list(JOB, f"{ROUND_LABEL}={job['metadata']['name']}")[0]

    def _create(self, kind: Kind, obj: Obj) -> None:
        for attempt in range(1, _ACCOUNT_ATTEMPTS + 1):
            try:
                self._client.request("POST", kind.path(obj["metadata"].get("namespace", "")), obj, guard=self._guard)
                return
            except ApiError as error:
                # The name is this round's own, so an attempt whose answer was lost has made it.
                if error.status == 409:
                    return
                # A new namespace gets its service account a moment later.
                may_pass = kind == POD and error.status == 403 and self._is_namespace_new
                if not may_pass or attempt == _ACCOUNT_ATTEMPTS:
                    raise self._refused(kind, error) from None
            time.sleep(POLL_SECONDS)

    def _refused(self, kind: Kind, error: ApiError) -> RunError:
        place = f"{self._settings.variable('namespace')} {self._namespace}"
        return RunError(f"The nodes' pods cannot run in {place}: {error}. {_fix(self._settings, kind, error)}")

    def _list(self, kind: Kind, selector: str) -> list[Obj]:
        try:
            return self._client.list_all(replace(kind, label_selector=selector, transform=_slim), self._namespace)
        except ApiError as error:
            raise self._refused(kind, error) from None

    def _delete_all(self, selector: str, guard: Callable[[], None] | None) -> None:
        # The Job goes last, so that nothing is ever left without it.
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            for kind in KINDS:
                for done in [pool.submit(self._delete, kind, obj, guard) for obj in self._list(kind, selector)]:
                    done.result()

    def _delete(self, kind: Kind, obj: Obj, guard: Callable[[], None] | None) -> None:
        # With a grace period, the pod of a dead node would stay for ever.
        options = {
            "gracePeriodSeconds": 0,
            "propagationPolicy": "Background",
            "preconditions": {"uid": obj["metadata"]["uid"]},
        }
        try:
            self._client.request("DELETE", kind.ref(obj).path, options, guard=guard)
        except ApiError as error:
            if error.status not in (404, 409):
                raise


def read_answer(text: str) -> PodResult:
    """Returns the answer in a pod's termination message or log. Of any other text, the last line is the error."""
    if pod_entry.ANSWER not in text:
        return PodResult(error=(text.strip().splitlines() or ["its pod gave no answer"])[-1])
    try:
        answer = pod_entry.unpack(text.partition(pod_entry.ANSWER)[2].partition("\n")[0])
    except ValueError as error:
        return PodResult(error=f"its pod's answer is damaged: {error}")
    return PodResult(answer.get("value"), answer.get("error", ""))


def _fix(settings: Settings, kind: Kind, error: ApiError) -> str:
    """Admission refuses with the same status as RBAC, so only its words tell them apart."""
    said, spec = str(error), settings.variable("spec")
    label = f"the label pod-security.kubernetes.io/enforce={settings.namespace.level}"
    rights = "The run needs to create, list and delete Pods, ConfigMaps and Jobs there, and to read pods' logs."
    if kind == NAMESPACE:
        return f"It must exist, with {label}."
    if "because it is being terminated" in said:
        return (
            "Wait until it has gone. A run that may create namespaces then makes it anew. "
            f"For any other, make it with {label}, and give back the rights that went with it."
        )
    if "failed quota" in said and "must specify" in said:
        return f"Give those in {spec}.resources."
    if "exceeded quota" in said:
        is_about_resources = "resources" in settings.spec and re.search(r"requested: \S*(cpu|memory|storage)=", said)
        return "Raise that ResourceQuota" + (f", or lower {spec}.resources." if is_about_resources else ".")
    if error.status in (400, 422) or any(field in settings.spec and words in said for field, words in _NAMED.items()):
        return f"Check {spec}."
    # Pod Security and LimitRanges judge these.
    may_be_the_spec = kind == POD and settings.spec.keys() & {"securityContext", "resources"}
    return f"It must exist, with {label}. {rights}" + (f" If all that holds, check {spec}." if may_be_the_spec else "")


def _slim_node(node: Obj) -> Obj:
    return {
        "name": node["metadata"]["name"],
        "linux": pod_objects.runs_linux(node),
        "silent": pod_objects.is_silent(node),
    }


def _slim(obj: Obj) -> Obj:
    metadata = {key: obj["metadata"][key] for key in ("name", "namespace", "uid")}
    return {"metadata": metadata, "status": obj.get("status", {})}


def _node_code() -> dict[str, str]:
    """The code travels with the run, so an image can never be of another version than the controller."""
    return {path.name: path.read_text() for path in sorted(Path(pod_entry.__file__).parent.glob("*.py"))}
