"""The role's planner: the exporters and the scheduler, and the order in which they are written."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from ..engine.findings import Refusal, failure, join_names, warning
from ..engine.kube import changes
from ..engine.kube.changes import Change
from ..engine.kube.kinds import NAMESPACE
from ..engine.kube.objects import Kind, Obj, Ref, annotations_of, labels_of, with_metadata
from ..engine.plan import workloads
from ..engine.plan.owned import sync
from ..engine.role import Plan, View
from .context import Context, Degraded, Operand, Options
from .exporters import plan_exporters
from .kinds import EXPORTERS, NAME, OPERATOR_DEPLOYMENT, SCHEDULER, SUPPORT, WORKLOADS
from .machine_configs import owned_policies, retire_policies
from .node_policies import policy_findings
from .scheduler import plan_scheduler
from .topology_api import plan_topology_api

PAUSE = "config.numa-operator.openshift.io/pause-reconciliation"
TOPOLOGY_API = "config.numa-operator.openshift.io/nrt-api-definition"
_POD_SECURITY = "pod-security.kubernetes.io/"
_PLANNERS: dict[Kind, Callable[[Context, Obj, Operand], None]] = {EXPORTERS: plan_exporters, SCHEDULER: plan_scheduler}


@dataclass
class NumaPlan(Plan):
    platform: str = ""
    # Each resource that is followed or refused. Paused ones are left out.
    operands: list[Operand] = field(default_factory=list)


def plan(view: View, options: Options, offline: bool = False, facts: dict[str, Obj] | None = None) -> NumaPlan:
    """`facts` has those of each node that was discovered."""
    context = Context.of(view, options, offline)
    result = NumaPlan(platform=str(context.platform), needed_overrides=context.needed_overrides)
    paused = _paused(view, result)
    result.operands = [
        _operand(context, ref) for ref in sorted((view.intent.keys() | view.invalid.keys()) - paused, key=str)
    ]
    followed = [operand for operand in result.operands if not operand.is_refused]
    refused = {operand.ref for operand in result.operands if operand.is_refused}
    result.untouched |= refused | (paused - view.intent.keys())
    result.all_refused = bool(refused) and not followed and not any(view.live[kind] for kind in _PLANNERS)
    remains = _remains(context, result, paused)

    held = {str(ref) for ref in result.untouched | paused}
    wanted = [item for operand in followed for item in operand.wanted]
    kept = {ref for operand in followed for ref in operand.kept}
    support, stale_support = sync(NAME, view, SUPPORT, [item for item in wanted if item.kind in SUPPORT], held)
    running, stale_running = sync(
        NAME, view, WORKLOADS, [item for item in wanted if item.kind in WORKLOADS], held, apply=workloads.converge
    )
    result.stages = [
        _foundations(context, result, followed),
        support,
        running,
        [change for change in stale_running if change.ref not in kept],
        [change for change in stale_support if change.ref not in kept],
        # After the exporters have let go of a policy that is removed. A patch precedes the delete of its object.
        *_in_two([change for operand in (*followed, remains) for change in operand.machine_changes]),
    ]
    result.findings += [finding for operand in (*result.operands, remains) for finding in operand.findings]
    if followed:
        _check_operator(context, result, kept | {item.kind.ref(item.obj) for item in wanted})
    if followed and not context.platform.is_openshift:
        members = {node for operand in followed for node in operand.nodes}
        result.findings += policy_findings(context, members, facts or {})
    return result


def _paused(view: View, result: NumaPlan) -> set[Ref]:
    stored = [(ref, obj) for kind in _PLANNERS for ref, obj in view.live[kind].items()]
    paused = {ref for ref, obj in (*stored, *view.intent.items()) if annotations_of(obj).get(PAUSE) == "enabled"}
    result.findings += view.pause_notices()
    result.findings += [warning(str(ref), f"Paused by {PAUSE}: nothing that it has made is changed.") for ref in paused]
    return paused | view.paused


def _operand(context: Context, ref: Ref) -> Operand:
    if ref in context.view.invalid:
        # The driver reports it.
        return Operand(ref, degraded=[("InvalidSpec", context.view.invalid[ref])], is_refused=True)
    operand = Operand(ref)
    try:
        if ref.name != ref.kind.name.lower():
            message = f"A cluster has one {ref.kind.name}. Set metadata.name to {ref.kind.name.lower()}."
            if ref in context.view.live[ref.kind]:
                message += " A name cannot be edited, so delete this one from the cluster."
            raise Degraded(f"Incorrect{ref.kind.name}ResourceName", message)
        _PLANNERS[ref.kind](context, context.view.intent[ref], operand)
    except Refusal as refusal:
        operand = Operand(ref, is_refused=True)
        reason = refusal.reason if isinstance(refusal, Degraded) else "InvalidSpec"
        operand.fail(reason, context.view.located(ref, str(refusal)))
    return operand


def _remains(context: Context, result: NumaPlan, paused: set[Ref]) -> Operand:
    """The MachineConfigs of a NUMAResourcesOperator that is gone, or about to be pruned."""
    remains = Operand(Ref(EXPORTERS, EXPORTERS.name.lower()))
    if remains.ref not in {*context.view.intent, *context.view.invalid, *paused}:
        retire_policies(context, set(), remains)
        if remains.ref in context.view.live[EXPORTERS] and (owned := owned_policies(context)):
            result.untouched.add(remains.ref)
            remains.warn(
                f"Deleting it would delete {join_names(map(str, owned))} and reboot nodes. The next run prunes it."
            )
    return remains


def _foundations(context: Context, result: NumaPlan, followed: list[Operand]) -> list[Change]:
    if not followed:
        return []
    planned = _namespace(context, result)
    resources = [*context.view.intent.values()]
    if not any(annotations_of(resource).get(TOPOLOGY_API) == "cluster" for resource in resources):
        try:
            planned += plan_topology_api(context.view)
        except Refusal as refusal:
            for operand in followed:
                operand.fail("InternalError", str(refusal))
    return planned


def _namespace(context: Context, result: NumaPlan) -> list[Change]:
    """One that someone else made is left as it is, and none is ever deleted."""
    ref = Ref(NAMESPACE, context.namespace)
    live = context.view.live[NAMESPACE].get(ref)
    if live is None or changes.is_ours(NAME, live):
        labels = {_POD_SECURITY + mode: "privileged" for mode in ("enforce", "audit", "warn")}
        return changes.apply(NAME, NAMESPACE, with_metadata(NAMESPACE.new(ref.name), labels), live, str(ref))
    level = labels_of(live).get(f"{_POD_SECURITY}enforce", "privileged")
    if level != "privileged" and any(ref.kind == EXPORTERS for ref in context.view.intent):
        message = f"Its pod security level is {level}, which refuses the exporter's host mounts."
        result.findings.append(failure(str(ref), f"{message} Label it {_POD_SECURITY}enforce=privileged."))
    return []


def _in_two(planned: list[Change]) -> list[list[Change]]:
    return [[change for change in planned if (change.desired is None) == deletes] for deletes in (False, True)]


def _check_operator(context: Context, result: NumaPlan, accounted_for: set[Ref]) -> None:
    for ref, operator in context.view.live[OPERATOR_DEPLOYMENT].items():
        if operator["spec"].get("replicas", 1):
            result.blockers.append(f"The operator ({ref}) would undo every change. Uninstall it, or scale it to 0.")
    followed = {operand.ref.kind.name for operand in result.operands if not operand.is_refused}
    for kind in WORKLOADS:
        for ref, workload in context.view.live[kind].items():
            if workloads.controller_of(workload).get("kind") not in followed or ref in accounted_for:
                continue
            if ref.namespace != context.namespace:
                result.blockers.append(f"The operator's {ref} would run twice. Set numa_namespace={ref.namespace}.")
            else:
                result.findings.append(
                    warning(str(ref), "The operator left it, and no group has that pool. Delete it.")
                )
