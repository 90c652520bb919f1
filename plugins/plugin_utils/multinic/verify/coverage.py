"""The selected nodes that got no probe, so that the results have every one and call none ok too soon."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ....module_utils.common import natural_key
from ...engine.kube.objects import Obj
from ..model.context import Host
from ..model.ledger import active_nodes
from ..model.network_plan import NetworkPlan
from ..rollout.status import counted_nodes
from .diagnosis import OK, UNTESTED
from .link_plan import LinkSettings, is_rdma_rail
from .status import rails_of

_ONLY_PINGS = (
    "Pings pass, and RDMA was not tested: that takes a probe, and only a real pod ran there. "
    "Use the benchmark role's rail test, or set multinic_verify_rdma=never."
)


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
                if cell["state"] == UNTESTED and node in hosts:
                    cell["detail"] = _obstacle(hosts[node], plan) or cell.get("detail", "It is on no rail yet.")


def mark_rdma_untested(
    results: Obj, plans: Iterable[NetworkPlan], hosts: Mapping[str, Host], settings: LinkSettings
) -> None:
    """Marks the nodes of RDMA rails that have passed only with a real pod's pings."""
    for plan in plans:
        network = plan.network
        due = {rail.index for rail in plan.published if network and is_rdma_rail(network, rail, hosts, settings)}
        for rail in (rail for rail in rails_of(results, plan.name) if rail["index"] in due):
            senders = {transfer["sender"] for transfer in rail.get("transfers", ())}
            for node, cell in rail["nodes"].items():
                if cell["state"] == OK and node not in senders:
                    cell |= {"state": UNTESTED, "detail": _ONLY_PINGS}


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
