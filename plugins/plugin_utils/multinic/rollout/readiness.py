"""Which Nodes may take the networks' pods: a label for each rail, and the removal of start-up taints."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from ....module_utils.common import parse_object
from ...engine.findings import Finding, join_names, warning
from ...engine.kube.changes import Change, Write
from ...engine.kube.objects import Obj, labels_of
from ..admission.avoidance import RECOVERED, recoveries_of
from ..model.cni_config import attachment_name
from ..model.context import Host, PlanContext, node_subject
from ..model.kinds import NODE, READY, READY_PREFIX
from ..model.network_plan import NetworkPlan, NetworkState
from ..model.usage import Usage
from ..plan.unready import faulty_nodes
from .release import NodeResults


@dataclass
class Marks:
    """What is to change on one Node."""

    add: set[str] = field(default_factory=set)
    withdraw: set[str] = field(default_factory=set)
    untaint: bool = False
    # The new value of its RECOVERED label, if that is to rise.
    recoveries: int = 0
    # Whether pods keep their labels. None runs on a node that has lost its files, and new ones must stay off it.
    spares_pods: bool = field(default=True, compare=False)


def plan_marks(
    networks: list[NetworkPlan], nodes: dict[str, Obj], context: PlanContext, results: NodeResults, blocked: set[str]
) -> tuple[dict[str, Marks], list[Finding]]:
    """Only for the Nodes that differ. One that this run knows nothing new of keeps what it has."""
    served = [plan for plan in networks if plan.state is NetworkState.ACTIVE and str(plan.ref) not in blocked]
    held = [
        plan
        for plan in networks
        if plan.state in (NetworkState.BLOCKED, NetworkState.PAUSED) or str(plan.ref) in blocked
    ]
    untouched = {plan.name for plan in held}
    faulty = {plan.name: faulty_nodes(plan) for plan in served}
    planned, findings = {}, []
    for name, node in nodes.items():
        host, marks = context.hosts[name], Marks()
        if host.paused:
            continue
        present = {label for label in labels_of(node) if label.startswith(READY_PREFIX)}
        due = dict(label for plan in served for label in _labels(plan, name, context, results))
        wanted = {label for label, is_proven in due.items() if is_proven or label in present}
        marks.add = {label for label in wanted if labels_of(node).get(label) != READY}
        marks.withdraw = {label for label in present - wanted if _network_of(label) not in untouched}
        marks.spares_pods = not host.has_lost_files or host.is_configurable
        marks.withdraw -= in_use(marks.withdraw, name, context.usage) if marks.spares_pods else set()
        if node["startupTaints"]:
            awaited = _awaited(host, served, held, wanted, faulty, results)
            marks.untaint = not awaited
            if awaited:
                message = f"It keeps its start-up taint until it is configured for {join_names(awaited)}."
                findings.append(warning(host.subject, message))
        if marks != Marks():
            planned[name] = marks
    return planned, findings


def mark_recovered(marks: dict[str, Marks], recovered: set[str], context: PlanContext) -> None:
    """Lets pods that were made to avoid these nodes go there. Above every node's, the value is above any pod's."""
    highest = max((recoveries_of(host.labels) for host in context.hosts.values()), default=0) if recovered else 0
    for node in recovered:
        if not (context.is_gone(node) or context.hosts[node].paused):
            marks.setdefault(node, Marks()).recoveries = highest + 1


def in_use(labels: set[str], node: str, usage: Usage) -> set[str]:
    """A restarted kubelet rejects a running pod whose nodeSelector no longer holds."""
    return {label for label in labels if usage.of(_network_of(label), node)}


def node_change(node: Obj, marks: Marks) -> list[Change]:
    """Key by key, because other controllers label and untaint a new Node at the same time."""
    before, taints = labels_of(node), node["startupTaints"]
    after = {key: value for key, value in before.items() if key not in marks.withdraw} | dict.fromkeys(marks.add, READY)
    after |= {RECOVERED: str(marks.recoveries)} if marks.recoveries else {}
    operations: list[Obj] = []
    if after and not before:
        operations += [
            {"op": "test", "path": "/metadata/labels", "value": None},
            {"op": "add", "path": "/metadata/labels", "value": {}},
        ]
    for key in sorted(key for key in before.keys() | after.keys() if before.get(key) != after.get(key)):
        path = f"/metadata/labels/{key.replace('/', '~1')}"
        operations.append(
            {"op": "add", "path": path, "value": after[key]} if key in after else {"op": "remove", "path": path}
        )
    for place, key in reversed(taints) if marks.untaint else ():
        path = f"/spec/taints/{place}"
        operations += [{"op": "test", "path": f"{path}/key", "value": key}, {"op": "remove", "path": path}]
    if not operations:
        return []

    def shown(labels: Obj, keys: list[str]) -> Obj:
        metadata = {key: node["metadata"][key] for key in ("name", "uid")} | {"labels": labels}
        return {"metadata": metadata, "spec": {"taints": [{"key": key} for key in keys]} if keys else {}}

    keys = [key for _place, key in taints]
    same_node = {"op": "test", "path": "/metadata/uid", "value": node["metadata"]["uid"]}
    desired, live = shown(after, [] if marks.untaint else keys), shown(before, keys)
    subject = node_subject(node["metadata"]["name"])
    return [Change(Write.PATCH, NODE.ref(node), desired, live, subject, operations=(same_node, *operations))]


def _labels(plan: NetworkPlan, node: str, context: PlanContext, results: NodeResults) -> Iterator[tuple[str, bool]]:
    """The labels that the Node may have, each with whether this run has proof that it should."""
    if not plan.data_plane.has_cni_files or _has_failed(plan, node, results):
        return
    faults, is_confirmed = plan.faults.get(node, ()), (plan.name, node) in results.confirmed
    # Pods from before a reboot say nothing of the files.
    has_pods = not context.hosts[node].has_lost_files and context.usage.of(plan.name, node)
    for rail in plan.published:
        block = rail.blocks.get(node)
        has_fault = rail.index in faults and (node, rail.index) not in plan.passing_faults
        if block and block.is_active and not block.pending and not has_fault:
            uses = context.usage.of(plan.name, node, rail.index) if has_pods and not is_confirmed else None
            is_shown = bool(uses and any(use.rail is not None and use.addresses for use in uses))
            yield READY_PREFIX + attachment_name(plan.name, rail), is_confirmed or is_shown


def _has_failed(plan: NetworkPlan, node: str, results: NodeResults) -> bool:
    return (plan.name, node) in results.failed or node in plan.unserved or node in results.unverified.get(plan.name, ())


def _awaited(
    host: Host,
    served: list[NetworkPlan],
    held: list[NetworkPlan],
    labels: set[str],
    faulty: dict[str, set[str]],
    results: NodeResults,
) -> set[str]:
    """The networks that keep a Node tainted."""
    waiting, without_nic, is_on_one = set(), set(), False
    for plan in served:
        if not (plan.network and plan.network.selects(host.labels)) or host.decommissioned:
            continue
        is_member = any(host.name in rail.blocks and rail.blocks[host.name].is_active for rail in plan.published)
        is_configured = (
            not plan.network.needs_nodes
            or (plan.name, host.name) in results.confirmed
            or plan.name in map(_network_of, labels)
        )
        if _has_failed(plan, host.name, results) or host.name in faulty[plan.name] or (is_member and not is_configured):
            waiting.add(plan.name)
        elif is_member or (plan.data_plane.has_inline_config and not host.nics):
            is_on_one = True
        else:
            without_nic.add(plan.name)
    for plan in (plan for plan in held if plan.before or not served):
        selector = parse_object(plan.before.accepted if plan.before else "").get("nodeSelector", {})
        if plan.data_plane.has_cni_files:
            is_configured = any(_network_of(key) == plan.name for key in host.labels if key.startswith(READY_PREFIX))
        else:
            is_configured = bool(plan.before and any(plan.before.blocks_of(host.name)))
        if selector.items() <= host.labels.items() and not is_configured:
            waiting.add(plan.name)
    # A Node that is on no network may be undiscovered, or its NICs may still be coming up.
    return waiting if is_on_one and host.nics else waiting | without_nic


def _network_of(label: str) -> str:
    return label.removeprefix(READY_PREFIX).rpartition("-")[0]
