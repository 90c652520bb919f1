"""The table that ends a run."""

from __future__ import annotations

from collections import defaultdict
from datetime import timedelta

from ....module_utils.common import plural
from ...engine.findings import join_names
from ...engine.kube.objects import Obj
from ...engine.report.summary import table
from ..admission.expansion import is_external
from ..ipam.allocator import BlockAllocator
from ..model.cni_config import nad_for_rail, pod_annotation
from ..model.context import PlanContext, RoleVariables
from ..model.kinds import NETWORKS_ANNOTATION
from ..model.network_plan import NetworkPlan, NetworkState
from ..rollout.rotation import OldestVisit
from ..rollout.status import counted_nodes

MAX_LEFT_OUT_LINES = 12
NO_POLICIES = (
    "The cluster has no MutatingAdmissionPolicy, so a network's bare name is not expanded. Write the rails as above, "
    "or use the filter multinic.gitops.expand_networks. Nor does anything keep new pods off a busy node whose link "
    "has died. With Kyverno, multinic_kyverno=true does both."
)


def describe_network(plan: NetworkPlan, unready: set[str]) -> Obj:
    rails = [
        {
            "index": rail.index,
            "rail": rail.key,
            "nad": nad_for_rail(plan.name, rail, plan.ledger.data_plane),
            "ranges": [whole.cidr for whole in rail.ranges],
            "block_length": rail.ranges[0].length + plan.network.host_bits if rail.ranges else None,
            "blocks_used": active if rail.ranges else 0,
            "blocks_reserved": len(rail.blocks) - active,
            "blocks_free": BlockAllocator(plan.network, rail).free(plan.ledger.former).count if rail.ranges else 0,
        }
        for rail, active in ((rail, len(rail.active_nodes())) for rail in plan.published)
        if plan.network and plan.ledger
    ]
    counted = counted_nodes(plan)
    is_gone = plan.state is NetworkState.TERMINATING and not (plan.ledger and plan.ledger.nodes())
    return {
        "name": plan.name,
        "state": "removed" if is_gone else "refused" if plan.refusal and not plan.ledger else plan.state.value,
        "nodes": len(counted),
        "ready_nodes": len(counted - unready),
        "nodes_without_rails": len(plan.without_rails),
        "pod_annotation": pod_annotation(plan.network, plan.published) if plan.network and plan.published else "",
        "pods_per_node": _pods_per_node(plan),
        "rails": rails,
    }


def _pods_per_node(plan: NetworkPlan) -> int | None:
    """Returns what the smallest block has room for, before exclusions. None where another IPAM gives the addresses."""
    network = plan.network
    if network is None:
        return None
    blocks = ((rail, whole.block(0, network.host_bits)) for rail in plan.published for whole in rail.ranges)
    return min((network.pod_range(rail.key, block).size for rail, block in blocks), default=None)


def summary_lines(
    networks: list[Obj], plans: list[NetworkPlan], context: PlanContext, has_policies: bool = False
) -> list[str]:
    rows: list[list[object]] = []
    for network in networks:
        ready = f"{network['ready_nodes']}/{network['nodes']}"
        ready += f" ({network['nodes_without_rails']} on no rail)" if network["nodes_without_rails"] else ""
        rows += [
            [
                network["name"],
                ready,
                rail["nad"],
                rail["rail"],
                " ".join(rail["ranges"]) or "(other IPAM)",
                f"/{rail['block_length']}" if rail["ranges"] else "-",
            ]
            + [rail[f"blocks_{state}"] for state in ("used", "reserved", "free")]
            for rail in network["rails"]
        ] or [
            [network["name"], ready if network["state"] == NetworkState.ACTIVE.value else network["state"], *"-------"]
        ]
    header = ("NETWORK", "NODES READY", "NAD", "RAIL", "POD RANGE", "BLOCK", "USED", "RESERVED", "FREE")
    lines = table(header, rows) if rows else ["There is no MultiNicNetwork, in the cluster or in multinic_manifests."]
    return lines + _room(networks, plans) + _annotations(networks, plans, has_policies) + _left_out(plans, context)


def _room(networks: list[Obj], plans: list[NetworkPlan]) -> list[str]:
    lines = []
    for described, plan in zip(networks, plans, strict=True):
        if plan.network and described["pods_per_node"]:
            network = plan.network
            rails = f"{plural(1 << network.interface_bits, 'rail')} of " if network.subnets else ""
            less = ", less what is excluded" if network.excluded.ranges or not network.subnets else ""
            lines.append(
                f"Room in {plan.name}: {rails}{plural(1 << network.host_bits, 'node')}, "
                f"and {plural(described['pods_per_node'], 'pod')} on each node{less}"
            )
    return lines


def _annotations(networks: list[Obj], plans: list[NetworkPlan], has_policies: bool) -> list[str]:
    external = {plan.name for plan in plans if plan.network and is_external(plan.network.spec)}
    lines, is_one_unexpanded = [], False
    for name, written in ((network["name"], network["pod_annotation"]) for network in networks):
        if written not in ("", name) and (has_policies or name in external):
            lines.append(f"Put on a pod:  {NETWORKS_ANNOTATION}: {name}  (it becomes {written})")
        elif written:
            lines.append(f"Put on a pod:  {NETWORKS_ANNOTATION}: {written}")
            is_one_unexpanded |= written != name
    return lines + ([NO_POLICIES] if is_one_unexpanded else [])


def _left_out(plans: list[NetworkPlan], context: PlanContext) -> list[str]:
    visited = [host for host in context.hosts.values() if host.facts and not host.decommissioned]
    blocks = (rail.blocks.get(host.name) for plan in plans for rail in plan.published for host in visited)
    in_use = {(block.node, block.port.interface) for block in blocks if block and block.is_active}
    # A running network that is held or paused has not been planned, and may select any NIC.
    has_unplanned = any(plan.had_ledger and plan.state in (NetworkState.BLOCKED, NetworkState.PAUSED) for plan in plans)
    nodes: dict[tuple[str, str], set[str]] = defaultdict(set)
    for host in visited:
        with_our_vfs = {
            nic["pciAddress"] for nic in host.nics if "pciAddress" in nic and "numVfs" in nic.get("original", ())
        }
        for nic in host.nics:
            is_in_use = (host.name, nic["interfaceName"]) in in_use or nic.get("physicalFunction") in with_our_vfs
            if not (is_in_use or nic.get("missing") or (has_unplanned and "leftOut" not in nic)):
                name = "pods' devices" if nic.get("transient") else nic["interfaceName"]
                nodes[name, nic.get("leftOut", "no network selects it")].add(host.name)
    lines = [f"Left out: {name} on {join_names(names, 3)}: {reason}" for (name, reason), names in sorted(nodes.items())]
    if len(lines) > MAX_LEFT_OUT_LINES:
        lines[MAX_LEFT_OUT_LINES:] = ["Left out: more, each with its reason in `kubectl get hostinterfaces -o yaml`"]
    return lines


def visit_lines(variables: RoleVariables, oldest: OldestVisit | None) -> list[str]:
    """Says how old the facts are of the hosts that a quick run has left out, or that have not answered."""
    if oldest is None or not (variables.hosts_unvisited or (oldest.silent_nodes and not variables.hosts_left_out)):
        return []
    left_out = f"Hosts not visited: {variables.hosts_unvisited}. " if variables.hosts_unvisited else ""
    silent = f" Unreachable or left out: {join_names(oldest.silent_nodes)}." if oldest.silent_nodes else ""
    return [f"{left_out}The oldest visit was {timedelta(seconds=oldest.age)} ago.{silent}"]
