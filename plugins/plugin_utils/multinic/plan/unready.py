"""From a network's faults to the nodes that count as unready, and to those that new pods must avoid."""

from __future__ import annotations

from ...engine.findings import Finding, failure, join_names
from ...engine.kube.objects import Obj
from ..admission.expansion import has_label_gate
from ..model.cni_config import attachment_name
from ..model.context import PlanContext
from ..model.default_rails import default_rails
from ..model.kinds import READY_PREFIX
from ..model.ledger import active_nodes
from ..model.network import Network
from ..model.network_plan import NetworkPlan
from .rdma import moves_device
from .unworkable import is_shared_resource

_UNREACHED = "It was not ready at its last visit, and this run has not reached it."


def carry_faults_over(plan: NetworkPlan, status: Obj, context: PlanContext) -> None:
    """What only a visit shows, such as a full block, still holds for a node that this run does not visit."""
    for node in status.get("unreadyNodes", ()) if context.variables.hosts_left_out and plan.network else ():
        host = context.hosts.get(node)
        if host and plan.network and host.exists and not host.nics and plan.network.selects(host.labels):
            plan.undiscovered.add(node)
    # Also those that count as ready, because the rail is outside the bare name.
    for node in plan.avoided:
        host = context.hosts.get(node)
        if host and not (host.facts or host.has_unmanaged_facts):
            for rail in plan.published:
                block = rail.blocks.get(node)
                if block and block.is_active and rail.index in plan.avoided[node]:
                    plan.add_fault(node, rail, _last_cause(status, node, rail.index), is_passing=True)


def _last_cause(status: Obj, node: str, rail: int) -> str:
    faults = (one for one in status.get("nodeFaults", ()) if rail in one.get("rails", [rail]) and node in one["nodes"])
    known = next((one["message"].removesuffix(_UNREACHED).strip() for one in faults), "")
    return f"{known} {_UNREACHED}".strip()


def report_lost_routes(plan: NetworkPlan, context: PlanContext) -> None:
    """Adds a fault for each node that has rebooted with nothing to restore its routes, unless this run reaches it."""
    for rail in plan.published if plan.network and plan.network.needs_restoring else ():
        for host in (context.hosts[block.node] for block in rail.active()):
            if host.has_rebooted and (host.loses_routes or host.is_volatile) and not host.facts:
                lost = "routes" if plan.network and plan.network.is_routed else "NIC settings"
                cause = (
                    f"It has rebooted, which loses its {lost}, and no run has configured it since. Let one reach it."
                )
                plan.add_fault(host.name, rail, cause)


def report_paused_nodes(plan: NetworkPlan, network: Network, context: PlanContext) -> None:
    """Adds a fault for each paused node whose visit shows files or routes that a run would have to repair."""
    cause = "Its CNI files or routes are lost or edited, and no run repairs a paused node. Lift the pause."
    paused = [host for host in context.hosts.values() if host.paused and host.facts and not host.via_daemon]
    for rail in plan.published if network.needs_nodes and not plan.leaves_daemon else ():
        for host in paused:
            if (block := rail.blocks.get(host.name)) and block.is_active and not block.pending:
                held = host.facts["held"].get(plan.name, {})
                # Upstream's daemon makes routes without leaving a record.
                if held.get("isDamaged") or ("digest" not in held and plan.data_plane.has_cni_files):
                    plan.add_fault(host.name, rail, cause)


def report_rdma_mode(plan: NetworkPlan, network: Network, context: PlanContext) -> None:
    """Adds a fault for each node whose RDMA namespace mode keeps pods from the devices that the network gives them."""
    for rail in plan.published:
        if moves_device(network):
            wrong, cause = "shared", "The chained rdma plugin fails until ib_core's netns_mode is 0."
        elif is_shared_resource(network.rail(rail.key).resource_name, context.shared_resources):
            wrong, cause = "exclusive", "Pods cannot use a shared RDMA device until ib_core's netns_mode is 1."
        else:
            continue
        for block in rail.active():
            if context.hosts[block.node].rdma.get("namespaceMode") == wrong:
                plan.add_fault(block.node, rail, cause)


def no_ready_node(plan: NetworkPlan) -> list[Finding]:
    """A failure if every node that has the rails of the bare name has a lasting fault on one."""
    if not (plan.network and plan.faults):
        return []
    rails = [rail for rail in default_rails(plan.network.spec, plan.published) if not rail.is_idle]
    if not rails:
        return []
    complete = set.intersection(*(rail.active_nodes() for rail in rails))
    lasting = {(node, index) for node, causes in plan.faults.items() for index in causes} - plan.passing_faults
    if not complete or any(all((node, rail.index) not in lasting for rail in rails) for node in complete):
        return []
    keys = join_names(rail.key for rail in rails)
    message = f"No node is ready for all of the rails {keys}, so no pod that names the network can start."
    return [failure(str(plan.ref), message)]


def missing_rails(plan: NetworkPlan) -> list[Finding]:
    """Returns a failure if the nodes have only some of the rails that the spec lists."""
    # The daemon gives a pod the rails that its node has, so its list may have those of other sites too.
    if not (plan.network and plan.network.rails) or plan.data_plane.has_daemon:
        return []
    idle = [rail.key for rail in plan.published if rail.is_idle]
    if len(idle) in (0, len(plan.published)):
        return []
    field = "spec.rails" if plan.network.spec.get("rails") else "spec.masterNets"
    message = (
        f"No node is on rail {join_names(idle)}, so no pod can have every rail of {field}. "
        "Correct that entry or the NICs, or take it out."
    )
    return [failure(str(plan.ref), message)]


def faulty_nodes(plan: NetworkPlan) -> set[str]:
    """Those on which a pod with the network's bare name would not work."""
    if not (plan.faults and plan.network):
        return set()
    indexes = {rail.index for rail in default_rails(plan.network.spec, plan.published)}
    return {node for node, causes in plan.faults.items() if indexes & causes.keys()}


def nodes_to_avoid(plan: NetworkPlan, failed: set[str], context: PlanContext) -> dict[str, list[int]]:
    """Node -> the rails that would not work there. `failed` are the nodes that this run could not put in order."""
    if plan.network is None:
        return {}
    is_gated = has_label_gate(plan.network.spec, plan.data_plane)
    known = active_nodes(plan.published)
    known |= plan.without_rails
    avoided: dict[str, list[int]] = {}
    for rail in plan.published:
        nodes = {node for node, causes in plan.faults.items() if rail.index in causes}
        for node in failed | plan.unserved:
            # Without its label, it gets no pod anyway.
            if not is_gated or READY_PREFIX + attachment_name(plan.name, rail) in context.hosts[node].labels:
                nodes.add(node)
        # Upstream's daemon gives a pod the rails that its node has.
        if not is_gated and not plan.data_plane.has_daemon:
            nodes |= known - rail.active_nodes()
        for node in nodes:
            avoided.setdefault(node, []).append(rail.index)
    return dict(sorted(avoided.items()))
