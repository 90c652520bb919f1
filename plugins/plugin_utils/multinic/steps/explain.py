"""Read the cluster for an explanation, or for a run's stuck pods. Neither sends anything but GET."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils.contract import DNS_LABEL
from ...engine.api.client import ApiError, Client
from ...engine.findings import Finding, RunError, warning
from ...engine.kube.kinds import named
from ...engine.kube.objects import Kind, Obj, Snapshot
from ...engine.plan.brakes import refuse_newer_state
from ...engine.plan.shards import join_all
from ...engine.role import Outcome
from ..explain.cluster import Cluster
from ..explain.diagnosis import stuck_pods
from ..explain.kinds import POD, READS, RUN_LEASE, WARNING
from ..explain.question import answer, checked
from ..model.kinds import NETWORKS_ANNOTATION
from ..model.multus_pods import MULTUS_CONFIG
from ..model.usage import nearest_network
from ..plan.planner import MultinicPlan
from .multus_config import read_multus_config

# Past this, one list of all Events is quicker than one for each namespace.
MAX_NAMESPACES = 10


def explain(client: Client, subject: str) -> list[str]:
    subject = checked(subject)
    live = _read(client) | {RUN_LEASE: {RUN_LEASE.ref(lease): lease for lease in _list(client, RUN_LEASE)}}
    refuse_newer_state(live)
    namespace, _slash, name = subject.partition("/")
    pods = [pod for ref, pod in live[POD].items() if (ref.namespace, ref.name) == (namespace, name)]
    cluster = Cluster(live, _warnings(client, pods if name else _with_networks(live)))
    ended = None
    if not pods and all(map(DNS_LABEL.fullmatch, (namespace, *name.split(".")))):
        ended = next(iter(_list(client, named(POD, name), namespace)), None)
    return answer(cluster, subject, ended)


def report_stuck_pods(
    client: Client, planned: MultinicPlan, outcome: Outcome, changed_nodes: set[str], check_mode: bool
) -> list[Finding]:
    """Reads the cluster again, as the run has left it, if a pod of one of its networks was waiting."""
    networks = [plan.name for plan in planned.networks]
    if not any(nearest_network(name, networks) for name in planned.context.usage.awaited):
        return []
    # A fix must not name the playbook that is running now.
    again = "run without --check" if check_mode else "run again"
    try:
        live = _read(client)
        cluster = Cluster(live, _warnings(client, _with_networks(live)), again)
    except RunError as error:
        return [warning("Pods", f"Some are waiting, and the run could not look for the cause. {error}")]
    # The move off the daemon reports its own.
    moving = (plan.name for plan in planned.networks if plan.leaves_daemon)
    reported = {use.pod for name in moving for use in cluster.usage.by_bare_name(name)}
    changed_pods = {f"{change.ref.namespace}/{change.ref.name}" for change in outcome.done if change.ref.kind == POD}
    return stuck_pods(cluster, cluster.pods.keys() - reported, changed_nodes | changed_pods)


def _read(client: Client) -> Snapshot:
    live: Snapshot = {}
    for kind in READS:
        live[kind] = {kind.ref(obj): obj for obj in _list(client, kind)}
        if kind.sharding:
            live |= join_all(kind, kind.sharding, live[kind])
    return live | {MULTUS_CONFIG: read_multus_config(client, live[POD].values())}


def _list(client: Client, kind: Kind, namespace: str = "") -> list[Obj]:
    try:
        return client.list_all(kind, namespace)
    except ApiError as error:
        if kind.optional and error.status in (403, 404):
            return []
        fixes = {
            403: "The collection's deploy/runners/explain has the rules.",
            404: kind.how_to_install if kind.provider else "Check the context: no run has served this cluster.",
        }
        raise RunError(f"Cannot list {kind.plural}: {error}. {fixes.get(error.status, '')}".strip()) from None


def _with_networks(live: Snapshot) -> list[Obj]:
    return [pod for pod in live[POD].values() if NETWORKS_ANNOTATION in pod["metadata"]["annotations"]]


def _warnings(client: Client, pods: list[Obj]) -> list[Obj] | None:
    """Returns the Events of the namespaces in which one of the pods waits on a node, or None if that is forbidden."""
    namespaces = {pod["metadata"]["namespace"] for pod in pods if pod["awaitsSandbox"] and pod["nodeName"]}
    slim = replace(WARNING, transform=lambda event: event | {"metadata": {}})
    try:
        places = sorted(namespaces) if len(namespaces) <= MAX_NAMESPACES else [""]
        return [event for namespace in places for event in client.list_all(slim, namespace)]
    except ApiError as error:
        if error.status == 403:
            return None
        raise RunError(f"Cannot list events: {error}.") from None
