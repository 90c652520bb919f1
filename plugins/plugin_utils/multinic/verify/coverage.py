"""What a verification has left untested, so that the results have every selected node and none passes too soon."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ....module_utils.common import natural_key
from ...engine.findings import Finding, failure, join_names
from ...engine.kube.objects import Obj, Ref
from ..model.context import Host, node_subject
from ..model.default_rails import default_rails
from ..model.kinds import NETWORK
from ..model.ledger import active_nodes
from ..model.network_plan import NetworkPlan, NetworkState
from ..rollout.status import counted_nodes
from .diagnosis import FAULTS, UNTESTED
from .link_plan import LinkSettings, is_rdma_rail
from .results import cells_of
from .status import rails_of


def add_unprobed(results: Obj, plans: Iterable[NetworkPlan], hosts: Mapping[str, Host]) -> None:
    """Gives each such node its cells and the reason, or lists it under `skipped_nodes` if its network has none."""
    networks = {network["name"]: network for network in results["networks"]}
    results["skipped_nodes"] = {}
    for plan in plans:
        selected = _selected(plan, hosts)
        rails = networks.get(plan.name, {}).get("rails", ())
        if plan.name in results["skipped"] or not rails:
            results["skipped"].setdefault(plan.name, "it has no rail yet")
            results["skipped_nodes"][plan.name] = sorted(selected, key=natural_key)
        unseen = selected - {node for rail in rails for node in rail["nodes"]}
        for rail in rails:
            rail["nodes"] |= {node: {"state": UNTESTED} for node in sorted(unseen, key=natural_key)}
            for node, cell in rail["nodes"].items():
                if cell["state"] == UNTESTED and "rtt_ms" not in cell and node in hosts:
                    cell["detail"] = _obstacle(hosts[node], plan) or cell.get("detail", "It is on no rail yet.")


def untested_findings(results: Obj) -> list[Finding]:
    """Returns a finding for each node that has passed the pings, and whose transfers were not made.

    It fails, unless the node only lacked a peer.
    """
    return [
        Finding(node_subject(node), cell["detail"], "is_incomplete" in cell, str(Ref(NETWORK, network)))
        for network, node, cell in cells_of(results)
        if cell["state"] == UNTESTED and "rtt_ms" in cell
    ]


def rdma_left_out(
    skipped: Mapping[str, str], plans: Iterable[NetworkPlan], hosts: Mapping[str, Host], settings: LinkSettings
) -> list[Finding]:
    """Returns a failure for each network that takes no probe, and has an RDMA rail between nodes that were reached."""
    message = (
        "RDMA was not tested, because {}. Set multinic_verify_pods=true, which tests it in pods that hold the devices, "
        "and multinic_pod_image to an image with Python and perftest. Or set multinic_verify_rdma=never."
    )
    return [
        failure(str(plan.ref), message.format(skipped[plan.name]))
        for plan in plans
        if plan.name in skipped and plan.network and plan.state is NetworkState.ACTIVE
        if any(
            is_rdma_rail(plan.network, rail, hosts, settings)
            and sum(bool(hosts[block.node].facts) for block in rail.active()) > 1
            for rail in plan.published
        )
    ]


def rdma_without_pods(
    results: Obj, plans: Iterable[NetworkPlan], hosts: Mapping[str, Host], settings: LinkSettings
) -> list[Finding]:
    """Returns a failure for each network with an RDMA rail on which its real pods made no transfer, for no fault."""
    message = (
        "RDMA was not tested on {}, because fewer than two pods of the test ran there. "
        "Verify when two nodes have free devices, or set multinic_verify_rdma=never."
    )
    findings = []
    for plan in plans:
        if not plan.network or plan.name not in results.get("pods", {}):
            continue
        tried = {
            rail["index"]
            for rail in rails_of(results, plan.name)
            if rail.get("transfers")
            or any(cell["state"] in FAULTS or "is_incomplete" in cell for cell in rail["nodes"].values())
        }
        if left := [
            rail.key
            for rail in default_rails(plan.network.spec, plan.published)
            if rail.index not in tried and len(rail.active_nodes()) > 1
            if is_rdma_rail(plan.network, rail, hosts, settings)
        ]:
            findings.append(failure(str(plan.ref), message.format(join_names(left))))
    return findings


def _selected(plan: NetworkPlan, hosts: Mapping[str, Host]) -> set[str]:
    nodes = counted_nodes(plan)
    if not plan.published and plan.before:
        nodes |= active_nodes(plan.before.rails)
    # Without a selector, a Node that no run visits may be anything, such as one of the control plane.
    if plan.network and plan.network.spec.get("nodeSelector"):
        nodes |= {
            name
            for name, host in hosts.items()
            if host.exists and not host.decommissioned and plan.network.selects(host.labels)
        }
    return nodes


def _obstacle(host: Host, plan: NetworkPlan) -> str:
    if host.paused:
        return "It is paused."
    if host.via_daemon:
        return (
            "Upstream's daemon cannot run a probe. "
            "Set multinic_transport to ansible, or to pod with multinic_pod_image."
        )
    if not host.facts:
        return "This run did not reach it. Check the inventory, --limit, and what the run says of the node."
    if not plan.before or host.name not in plan.before.nodes():
        return "It is not configured yet. Run the main playbook."
    return ""
