"""Why a pod that awaits its sandbox does not start. `explain` and a run's report both ask here."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from ....module_utils.common import plural
from ...engine.findings import Finding, Refusal, join_names, warning
from ...engine.kube.objects import Obj, Ref
from ..model.kinds import NETWORK
from ..model.usage import nearest_network, requested_names
from . import annotation
from .annotation import Request
from .causes import Cause, Need
from .cluster import SANDBOX_FAILED, Cluster, time_of
from .nodes import described, on_node, wrong_addresses
from .sandbox_errors import read_error
from .scheduling import Placement, placement


class Diagnosis(NamedTuple):
    # Each of these stops the pod.
    causes: list[Cause]
    # For a pod that is not scheduled although some nodes are open to it: why others are not.
    closed_nodes: list[Cause]


class Diagnoser:
    def __init__(self, cluster: Cluster, mended: Collection[str] = ()) -> None:
        """`mended` are the nodes and the pods that a run has just changed, whose errors are from before."""
        self._cluster, self._mended = cluster, mended
        # A job's pods are alike, and each would be held against every node.
        self._placements: dict[str, Placement] = {}

    def diagnose(self, name: str, pod: Obj) -> Diagnosis:
        cluster, node = self._cluster, pod["nodeName"]
        try:
            requests = annotation.parse_requests(pod)
        except Refusal as refusal:
            return Diagnosis([annotation.unreadable(refusal)], [])
        needs, closed = annotation.needs_of(cluster, requests), []
        causes = [*annotation.missing_nads(cluster, pod, requests), *annotation.missing_devices(pod, requests, cluster)]
        if node and (node not in cluster.nodes or cluster.nodes[node]["isDown"]):
            causes.append(Cause(f"Node {node} is gone or NotReady.", "Bring its kubelet back, or use another node."))
        elif node:
            causes += described(on_node(cluster, node, needs, name))
            causes += wrong_addresses(cluster, node, requests, name)
        elif needs:
            found = self._placement(pod, needs)
            closed = found.causes if found.open_nodes else []
            causes += [] if found.open_nodes else found.causes
        denials = list(annotation.denials(cluster, pod, requests))
        causes += annotation.unexpanded(cluster, pod, requests, is_only_cause=not (causes or denials))
        # Alone, a denial does not stop a pod that is there already. It stops the fixes of other causes.
        causes = denials + causes if causes else []
        if not causes and name not in self._mended and self._has_failed(pod, requests):
            causes.append(read_error(cluster.last_warning(pod), node, cluster.run))
        return Diagnosis(list(dict.fromkeys(causes)), closed)

    def _placement(self, pod: Obj, needs: list[Need]) -> Placement:
        rails = [(need.network.name, need.rail.index, need.resource) for need in needs]
        key = json.dumps([rails, *(pod[field] for field in ("nodeSelector", "terms", "tolerations", "limits"))])
        if key not in self._placements:
            self._placements[key] = placement(self._cluster, pod, needs)
        return self._placements[key]

    def _has_failed(self, pod: Obj, requests: list[Request]) -> bool:
        """Whether the kubelet's last attempt failed, and nothing that the pod needs has been made since."""
        event = self._cluster.last_warning(pod)
        if event.get("reason") != SANDBOX_FAILED or pod["nodeName"] in self._mended:
            return False
        nads = (self._cluster.nad(request.namespace, request.name) for request in requests)
        return all(nad["metadata"].get("creationTimestamp", "") <= time_of(event) for nad in nads if nad)


def networks_of(cluster: Cluster, pod: Obj) -> set[str]:
    """Returns the networks that the pod names, or misspells."""
    found = set()
    for namespace, name in requested_names(pod):
        network, _index = cluster.resolve(namespace, name)
        if network or not cluster.nad(namespace, name):
            found.add(network.name if network else nearest_network(name, cluster.networks))
    return found - {""}


def stuck_pods(cluster: Cluster, pods: Iterable[str], mended: Collection[str] = (), limit: int = 0) -> list[Finding]:
    """Returns a warning for each cause, which names all of its pods unless there is a `limit`.

    Pods that are only on other people's networks are left out.
    """
    diagnoser = Diagnoser(cluster, mended)
    stuck: dict[Cause, set[str]] = defaultdict(set)
    networks: dict[Cause, set[str]] = defaultdict(set)
    for name in pods:
        pod = cluster.pods[name]
        if pod["awaitsSandbox"] and (named := networks_of(cluster, pod)):
            for cause in diagnoser.diagnose(name, pod).causes:
                stuck[cause].add(name)
                networks[cause] |= named
    return [
        warning(
            str(Ref(NETWORK, join_names(networks[cause]))),
            f"{plural(len(names), 'pod')} ({join_names(names, limit or len(names))}) cannot start. "
            f"{cause.text} {cause.fix}",
        )
        for cause, names in stuck.items()
    ]
