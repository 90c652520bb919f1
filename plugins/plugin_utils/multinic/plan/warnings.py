"""Warnings about a served network: things with which pods work, though not as hoped."""

from __future__ import annotations

from collections.abc import Iterator

from ...engine.findings import Finding, join_names, suggest, warning
from ..ipam.conflicts import SET_ASIDE
from ..ipam.fabrics import disputed_networks
from ..model.context import Host, PlanContext
from ..model.data_planes import HOST_IPAM, IPAM_TYPE, MULTI_CONFIG
from ..model.ledger import active_nodes
from ..model.network import Network
from ..model.network_plan import NetworkPlan
from .persistence import is_non_persistent
from .pod_routes import route_warnings
from .rdma import rdma_warnings
from .unready import missing_rails
from .unseen_files import doubts_about_multus
from .unworkable import lacks_routes

ATTACH_POLICIES = ("none", "costOpt", "perfOpt", "devClass", "topology")


def advise(plan: NetworkPlan, network: Network, context: PlanContext) -> Iterator[Finding]:
    subject = str(plan.ref)
    yield from (warning(subject, message) for message in _about_the_spec(plan, network, context))
    nodes = active_nodes(plan.published)
    for host in (context.hosts[node] for node in nodes):
        yield from (warning(host.subject, message, subject) for message in _about_a_node(plan, network, host, context))
    yield from rdma_warnings(network, plan.published, context)


def about_an_empty_inventory(context: PlanContext) -> list[Finding]:
    """With a mistyped group or path, the stored facts would make all look well."""
    if not any(host.exists and host.nics and not host.has_unmanaged_facts for host in context.hosts.values()):
        return []
    message = (
        "No node was visited, so the plan rests on their stored facts. Check the inventory's path and its group "
        "multinic_nodes, or set multinic_transport=pod and multinic_pod_image."
    )
    return [warning("Inventory", message)]


def _about_the_spec(plan: NetworkPlan, network: Network, context: PlanContext) -> Iterator[str]:
    if network.spec.get("nodeSelector") and not any(network.selects(host.labels) for host in context.hosts.values()):
        yield "spec.nodeSelector matches no Node."
    elif not plan.published:
        is_by_inventory = context.variables.transport == "ansible"
        check = "the inventory has the group multinic_nodes" if is_by_inventory else "the nodes were reached"
        yield f"No rail was found. Check that {check}, and see what was left out."
    idle = [rail.key for rail in plan.published if rail.is_idle]
    if idle and not missing_rails(plan):
        yield f"No node is on rail {join_names(idle)}, so the pod annotation leaves it out."
    if lacks_routes(network) and not (network.has_blocks or plan.refusal):
        yield (
            f"ipvlan {network.args['mode']} needs routes between the nodes, and with {network.ipam['type']} runs "
            "install none. Route each node's addresses to it yourself, or set the mode to l2."
        )
    if not network.rails:
        yield from _about_internal_ips(plan, network, context)
    yield from (f"{lapse} The NAD gets what the operator would make of it." for lapse in network.ignored_errors)
    of_the_cluster = [(found, use) for found, use in context.reserved_ranges if use != SET_ASIDE]
    yield from route_warnings(network, of_the_cluster)
    strategy = network.spec.get("attachPolicy", {}).get("strategy") or "none"
    if network.data_plane.has_daemon:
        if strategy not in ATTACH_POLICIES:
            yield (
                f"The daemon takes spec.attachPolicy.strategy {strategy!r} for none. "
                f"{suggest(strategy, ATTACH_POLICIES)}"
            )
        if network.spec["plugin"].get("dns") or network.spec["plugin"].get("capabilities"):
            yield "spec.plugin.dns and capabilities have no effect in the daemon data plane."
    elif strategy != "none":
        yield "spec.attachPolicy has effect only in the daemon data plane. Here, pods get the rails that they name."
    ipams = [network.ipam | network.rail(rail.key).ipam for rail in plan.published]
    if network.data_plane.has_cni_files and any("whereabouts" in (one["type"], one.get("ipam_type")) for one in ipams):
        yield (
            "whereabouts' controller cannot read a NAD without a config, so an address that a deleted pod leaves "
            "behind waits for its periodic clean-up. Where the NICs' names are equal, "
            "prefer spec.dataPlane inline for a new network."
        )
    shares_ipam = sum(not network.rail(rail.key).ipam for rail in plan.published) > 1
    if (
        shares_ipam
        and not network.data_plane.has_daemon
        and network.ipam["type"] not in (IPAM_TYPE, MULTI_CONFIG, HOST_IPAM)
    ):
        yield (
            "Its rails share one range, so a pod's routes cannot tell them apart. "
            "Give each its own in spec.rails[].ipam."
        )


def _about_internal_ips(plan: NetworkPlan, network: Network, context: PlanContext) -> Iterator[str]:
    rails = [rail.net_address for rail in plan.published]
    doubtful = disputed_networks(host for host in context.hosts.values() if network.selects(host.labels)) - set(rails)
    if doubtful:
        yield (
            f"Half of the nodes on {join_names(doubtful)} have their InternalIP there, which is taken for a sign of a "
            f"management network. List the rails in spec.masterNets: "
            f"{', '.join([*rails, 'any of these that is one'])}."
        )


def _about_a_node(plan: NetworkPlan, network: Network, host: Host, context: PlanContext) -> Iterator[str]:
    if not network.needs_nodes or host.via_daemon:
        return
    through_pods = context.variables.transport == "pod"
    if not host.facts:
        if through_pods:
            return
        if not host.inventory_name and network.data_plane.has_daemon:
            yield (
                "This run does not reach it, so its routes are not kept. List it in the inventory, "
                "or set multinic_transport to daemon, or to pod with multinic_pod_image."
            )
        elif not host.inventory_name and plan.has_pending_block(host.name):
            yield "It has blocks, but the inventory or --limit leaves it out, so it stays unready."
        return
    if is_non_persistent(network, host):
        cause = "It lacks systemd, or Python 3.9 or later in /usr" if through_pods else "It runs no systemd"
        yield (
            f"{cause}, so after a reboot or a link's bounce its routes and NIC settings return only with the next run."
        )
    if network.data_plane.has_cni_files:
        yield from doubts_about_multus(host, context)
