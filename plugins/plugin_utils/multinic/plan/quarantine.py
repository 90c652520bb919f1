"""Nodes and rails that have failed a verification, and stay unready until one passes."""

from __future__ import annotations

from ....module_utils.common import drop_empty
from ...engine.kube.objects import Obj
from ...links.pairs import Link
from ..model.cni_config import rail_resource
from ..model.ledger import Rail
from ..model.network_plan import NetworkPlan, fault_finding
from ..model.probes import probe_obstacle

STATUS_FIELD = "quarantinedNodes"
# (node, rail index) -> the kinds of fault that were found there. Each has to pass its own test.
Quarantine = dict[tuple[str, int], set[str]]
# (node, rail index) -> the other ends of the paths that have failed. A release has to repeat the test with them.
Peers = dict[tuple[str, int], set[str]]


def stored_quarantine(status: Obj) -> Quarantine:
    quarantine: Quarantine = {}
    for node, own in status.get(STATUS_FIELD, {}).items():
        for one in own:
            quarantine.setdefault((node, one["rail"]), set()).add(one["fault"])
    return quarantine


def stored_peers(status: Obj) -> Peers:
    return {
        (node, one["rail"]): set(one["peers"])
        for node, own in status.get(STATUS_FIELD, {}).items()
        for one in own
        if one.get("peers")
    }


def failed_pairs(status: Obj, rail: int) -> list[Link]:
    places = stored_peers(status).items()
    return sorted({Link(*sorted((node, peer))) for (node, index), own in places if index == rail for peer in own})


def active_places(plan: NetworkPlan) -> set[tuple[str, int]]:
    """Returns each node and rail index that the network serves. Only there does a quarantine have any effect."""
    return {(block.node, rail.index) for rail in plan.published for block in rail.active()}


def as_status(quarantine: Quarantine, peers: Peers) -> Obj:
    nodes: dict[str, list[Obj]] = {}
    for (node, rail), faults in sorted(quarantine.items()):
        others = drop_empty({"peers": sorted(peers.get((node, rail), ()))})
        nodes.setdefault(node, []).extend({"rail": rail, "fault": fault} | others for fault in sorted(faults))
    return nodes


def add_quarantine(plan: NetworkPlan, quarantine: Quarantine) -> None:
    """Adds a lasting fault for each node and rail of the quarantine. A cause that the plan has found itself stands."""
    rails = {rail.index: rail for rail in plan.published}
    for (node, index), faults in quarantine.items():
        block = rails[index].blocks.get(node) if index in rails else None
        if not (block and block.is_active):
            continue
        if index not in plan.faults.get(node, ()):
            fault = " and ".join(sorted(faults))
            needed = " and ".join(_settings_to_repeat(faults, plan, rails[index]))
            fix = f"Mend that, and run multinic.gitops.verify{f' with {needed}' if needed else ''}."
            cause = f"It is quarantined for a verification's {fault} fault. {fix}"
            plan.add_fault(node, rails[index], cause)
            plan.quarantined.add((node, index))
        plan.passing_faults.discard((node, index))


def _settings_to_repeat(faults: set[str], plan: NetworkPlan, rail: Rail) -> list[str]:
    """Returns those without which a verification would leave the failed test out, and release nothing."""
    if plan.network is None:
        return []
    needs = {
        "multinic_verify_pods=true": "pod" in faults or bool(probe_obstacle(plan.network)),
        "multinic_verify_bandwidth=true": "slow" in faults,
        "multinic_verify_rdma=always": "rdma" in faults and not rail_resource(plan.network, rail),
    }
    return [setting for setting, is_needed in needs.items() if is_needed]


def without_quarantine(plan: NetworkPlan) -> NetworkPlan:
    """Returns the plan without the faults that rest on an earlier verification alone."""
    if not plan.quarantined:
        return plan
    freed, rails, dropped = plan.copy(), {rail.index: rail for rail in plan.published}, set()
    for node, index in plan.quarantined:
        dropped.add(fault_finding(node, rails[index], freed.faults[node].pop(index), str(plan.ref)))
    freed.faults = {node: causes for node, causes in freed.faults.items() if causes}
    freed.findings = [finding for finding in freed.findings if finding not in dropped]
    freed.quarantined = set()
    return freed
