"""The policy that takes the ready labels off a Node whose reboot has lost its files.

It acts on the kubelet's own report of the new boot, so it needs no run. No pod is running there at that time.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ...engine.findings import join_names
from ...engine.hosts.pod_objects import pieces
from ...engine.kube.cel import literal
from ...engine.kube.changes import Change
from ...engine.kube.objects import Obj, Ref
from ...engine.plan import admission, owned
from ...engine.role import Outcome, View
from ..model.context import PlanContext
from ..model.kinds import KYVERNO_CONFIG, KYVERNO_POLICY, READY_PREFIX, REBOOT_POLICY, ROLE
from ..model.ledger import active_nodes
from ..model.network_plan import NetworkPlan, NetworkState
from . import kyverno
from .expansion import has_label_gate
from .kyverno_config import HOW_TO_LET_IT, sees_kubelets

# An expression has at most 100,000 characters.
_PIECE = 90_000
# A run refuses another directory under running pods, and Multus reads only one.
HOW_TO_KEEP_FILES = "To keep the files, move Multus's confDir and multinic_cni_conf_dir to a disk, after a drain."


class Cover(NamedTuple):
    """What the cluster can do about a reboot between runs."""

    is_possible: bool
    is_in_force: bool
    # What would make it possible, other than MutatingAdmissionPolicy.
    advice: str = ""


def reboot_cover(view: View, context: PlanContext) -> Cover:
    """The API server's own policy comes first, as it needs no webhook to be up."""
    if admission.mutating_kinds(view):
        return Cover(True, True)
    if not (context.variables.kyverno and view.serves(KYVERNO_POLICY)):
        return Cover(False, False)
    volatile = [name for name, host in context.hosts.items() if host.is_volatile]
    if not sees_kubelets(view.live[KYVERNO_CONFIG].values(), volatile):
        return Cover(False, False, HOW_TO_LET_IT)
    return Cover(True, kyverno.is_in_webhook(view.live[KYVERNO_POLICY].get(Ref(KYVERNO_POLICY, REBOOT_POLICY), {})))


def cover_after(cover: Cover, outcome: Outcome) -> Cover:
    """Returns the cover once the run has written. A policy or a binding that could not be written gives none."""
    has_failed = any(failed.change.ref.name == REBOOT_POLICY for failed in outcome.failed)
    return cover._replace(is_in_force=False) if has_failed else cover


def reboot_changes(view: View, networks: Iterable[NetworkPlan], context: PlanContext, subject: str) -> list[Change]:
    """Returns the writes that keep the policy current. There is no policy where every node keeps its files."""
    ledgers = (
        plan.ledger for plan in networks if plan.data_plane.has_cni_files and plan.state is not NetworkState.TERMINATING
    )
    holders = {node for ledger in ledgers if ledger for node in ledger.nodes()}
    nodes = sorted(node for node in holders if not context.is_gone(node) and context.hosts[node].is_volatile)
    wanted = admission.mutation(view, REBOOT_POLICY, reboot_spec(nodes), subject) if nodes else []
    if nodes and not wanted and reboot_cover(view, context).is_possible:
        wanted = [owned.Wanted(KYVERNO_POLICY, kyverno.policy(reboot_spec(nodes), REBOOT_POLICY), subject)]
    kinds = (*admission.mutating_kinds(view), KYVERNO_POLICY)
    applies, prunes = owned.sync(ROLE.name, view, kinds, wanted, apply=admission.apply)
    return applies + [change for change in prunes if change.ref.name == REBOOT_POLICY]


def unseen_reboots(plan: NetworkPlan, context: PlanContext, cover: Cover) -> str:
    """Returns what the condition Ready cannot vouch for between runs."""
    if not plan.network:
        return ""
    is_covered = cover.is_in_force and has_label_gate(plan.network.spec, plan.data_plane)
    exposed = set()
    for host in (context.hosts[node] for node in active_nodes(plan.published)):
        loses_files = host.is_volatile and plan.data_plane.has_cni_files
        loses_routes = (host.loses_routes or host.is_volatile) and plan.network.needs_restoring
        if (loses_files or loses_routes) and not (loses_files and is_covered):
            exposed.add(host.name)
    if not exposed:
        return ""
    has_files = plan.data_plane.has_cni_files and any(context.hosts[node].is_volatile for node in exposed)
    remedy = f" {HOW_TO_KEEP_FILES} {cover.advice}" if has_files else ""
    return (
        f"As of the last run. A reboot of {join_names(exposed)} loses its CNI files or routes, and until the next run "
        f"nothing shows that or keeps pods off it. Cordon it for a reboot.{remedy}"
    ).rstrip()


def reboot_spec(nodes: list[str]) -> Obj:
    listed = {f"nodes{index}": text for index, text in enumerate(pieces(f",{','.join(nodes)},", _PIECE))}
    names = " + ".join(f"variables.{name}" for name in listed)
    old, new = (f"{which}.?status.?nodeInfo.?bootID.orValue('')" for which in ("oldObject", "object"))
    removals = (
        f"has(object.metadata.labels) && ({names}).contains(',' + object.metadata.name + ',') "
        f"? object.metadata.labels.filter(key, key.startsWith({literal(READY_PREFIX)}))"
        ".map(key, JSONPatch{op: 'remove', path: '/metadata/labels/' + jsonpatch.escapeKey(key)}) : []"
    )
    return {
        "matchConstraints": {"resourceRules": [admission.resource_rule("", "nodes/status", "UPDATE")]},
        "matchConditions": [{"name": "rebooted", "expression": f"{old} != '' && {new} != '' && {old} != {new}"}],
        "variables": [{"name": name, "expression": literal(text)} for name, text in listed.items()],
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": removals}}],
        # An error must never keep a kubelet from reporting.
        "failurePolicy": "Ignore",
        "reinvocationPolicy": "Never",
    }
