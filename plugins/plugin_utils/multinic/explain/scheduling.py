"""Whether it is a network that keeps a pod from being scheduled."""

from __future__ import annotations

from typing import NamedTuple

from ...engine.findings import join_names
from ...engine.kube.objects import Obj, labels_of
from ...engine.kube.selectors import selects
from ..admission.avoidance import RECOVERED
from ..model.kinds import READY_PREFIX, STARTUP_TAINTS
from .causes import Cause, Need
from .cluster import Cluster
from .nodes import described, on_node


class Placement(NamedTuple):
    # Why nodes that suit the pod's own selectors and tolerations are closed to it.
    causes: list[Cause]
    # How many such nodes are open.
    open_nodes: int


def placement(cluster: Cluster, pod: Obj, needs: list[Need]) -> Placement:
    closed, open_nodes = [], 0
    names = " and ".join(sorted({need.network.name for need in needs}))
    required = _required_rails(cluster, pod)
    for name, node in cluster.nodes.items():
        if not _suits(pod, node):
            continue
        if barrier := _barrier(pod, node, needs, cluster.run):
            closed += on_node(cluster, name, needs) or on_node(cluster, name, required) or [(name, names, barrier)]
        else:
            open_nodes += 1
    return Placement(described(closed), open_nodes)


def _required_rails(cluster: Cluster, pod: Obj) -> list[Need]:
    """Returns the rails whose ready labels the pod requires. Its nodeSelector outlasts a change to its annotation."""
    return [
        Need(network, rail)
        for network in cluster.networks.values()
        if network.data_plane.has_cni_files
        for rail in network.served
        if READY_PREFIX + network.nad_of(rail) in pod["nodeSelector"]
    ]


def _suits(pod: Obj, node: Obj) -> bool:
    """Whether the pod could go there without what the admission policy and the start-up taints add."""
    selector = {key: value for key, value in pod["nodeSelector"].items() if not key.startswith(READY_PREFIX)}
    # The policy gives each of the pod's own terms twice, and once with this requirement.
    own = [
        term | {"matchExpressions": [one for one in term["matchExpressions"] if one["key"] != RECOVERED]}
        for term in pod["terms"]
        if any(one["key"] == RECOVERED for one in term.get("matchExpressions", ()))
    ]
    cordon = [{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}] if node["unschedulable"] else []
    return (
        selector.items() <= labels_of(node).items()
        and _matches(own or pod["terms"], node)
        and all(_tolerates(pod, taint) for taint in node["taints"] + cordon if taint["key"] not in STARTUP_TAINTS)
    )


def _barrier(pod: Obj, node: Obj, needs: list[Need], run: str) -> Cause | None:
    """Returns what of ours keeps the pod off a node that suits it."""
    if lacking := pod["nodeSelector"].items() - labels_of(node).items():
        # For a served rail's label, the node has a cause of its own, which outranks this.
        labels = join_names(f"{key}={value}" for key, value in lacking)
        return Cause(f"The pod requires {labels}, which no run gives.", "Make a new pod without that nodeSelector.")
    if not all(_tolerates(pod, taint) for taint in node["taints"]):
        return Cause("It still has its start-up taint.", f"To remove that, {run} with it in the inventory.")
    if not _matches(pod["terms"], node):
        return Cause("It was not ready when the pod was made, and the pod still avoids it.", "Recreate the pod.")
    for need in needs:
        if need.resource in pod["limits"] and need.resource not in node["resources"]:
            return Cause(f"It offers no {need.resource}.", "Start the device plugin for that resource there.")
    return None


def _matches(terms: list[Obj], node: Obj) -> bool:
    fields = {"metadata.name": node["metadata"]["name"]}
    return not terms or any(
        all(_holds(one, labels_of(node)) for one in term.get("matchExpressions", ()))
        and all(_holds(one, fields) for one in term.get("matchFields", ()))
        for term in terms
    )


def _holds(requirement: Obj, labels: dict[str, str]) -> bool:
    if requirement["operator"] not in ("Gt", "Lt"):
        return selects({"matchExpressions": [requirement]}, labels)
    try:
        difference = int(labels[requirement["key"]]) - int(requirement["values"][0])
    except (KeyError, ValueError):
        return False
    return difference > 0 if requirement["operator"] == "Gt" else difference < 0


def _tolerates(pod: Obj, taint: Obj) -> bool:
    return taint["effect"] == "PreferNoSchedule" or any(
        one.get("effect", taint["effect"]) == taint["effect"]
        and one.get("key", taint["key"]) == taint["key"]
        and (one.get("operator") == "Exists" or one.get("value", "") == taint.get("value", ""))
        for one in pod["tolerations"]
    )
