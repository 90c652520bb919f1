"""A verification's results as a network's status, and as metrics."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ....module_utils.common import drop_empty, plural
from ...engine.findings import join_names
from ...engine.kube.conditions import condition
from ...engine.kube.objects import Obj
from ...engine.report.metrics import Metric, Sample
from ..model.network_plan import NetworkPlan
from ..plan.quarantine import STATUS_FIELD, active_places, as_status
from ..rollout.status import VERIFIED, members
from .diagnosis import FAULTS, NO_NIC, OK, UNTESTED
from .quarantine import Decision

MAX_FAULTS, MAX_DETAIL = 100, 600
NODES = Metric("verify_nodes", "A rail's nodes at the last verification, by state: ok, untested, no-nic or a fault.")
QUARANTINED = Metric("verify_quarantined_nodes", "Nodes that stay unready for a rail until a verification passes.")


def rails_of(results: Obj, network: str) -> list[Obj]:
    return [rail for found in results["networks"] if found["name"] == network for rail in found["rails"]]


def verified_status(plan: NetworkPlan, live: Obj, results: Obj, decision: Decision, with_pods: bool, now: int) -> Obj:
    """Returns the network's status with the results in it. Of the conditions, it has only ours."""
    faults = [fault for fault in results["faults"] if fault["network"] == plan.name]
    rails, places = rails_of(results, plan.name), active_places(plan)
    cells = [cell for rail in rails for cell in rail["nodes"].items()]
    seen = {node for node, cell in cells if cell["state"] != NO_NIC}
    untested = {node for node, cell in cells if cell["state"] == UNTESTED} | (members(plan) - seen)
    tried = {rail["index"] for rail in rails}
    untested |= {node for node, index in places if index not in tried}
    if with_pods:
        untested |= seen - {node for node, cell in cells if "pod" in cell or cell["state"] in FAULTS}
    every = seen | untested
    listed = [
        {key: fault[key] for key in ("node", "rail", "fault")} | {"detail": fault["detail"][:MAX_DETAIL]}
        for fault in faults[:MAX_FAULTS]
    ]
    verification = {
        "time": results["time"],
        "testedNodes": f"{len(every - untested)}/{len(every)}",
        "pods": results.get("pods", {}).get(plan.name),
        "faults": listed,
    }
    held = {node for node, _rail in places & decision.quarantine.keys()}
    obstacle = results["skipped"].get(plan.name, "no real pod has passed" if with_pods else "")
    holds, reason, message = _verdict(faults, every, untested, held, obstacle)
    if holds and live["status"].get("observedGeneration") != live["metadata"].get("generation"):
        holds, reason, message = None, "Outdated", "No fault was found, but an edit is waiting for the main playbook."
    kept = {key: value for key, value in live["status"].items() if key != STATUS_FIELD}
    ours = {"verification": drop_empty(verification), STATUS_FIELD: as_status(decision.quarantine, decision.peers)}
    return kept | drop_empty(ours) | {"conditions": [condition(live, VERIFIED, holds, reason, message, now)]}


def node_samples(results: Obj) -> Iterator[Sample]:
    """Every state has a series, or a Pushgateway would keep a mended fault's count while another lasts."""
    for network in results["networks"]:
        for rail in network["rails"]:
            counts = Counter(cell["state"] for cell in rail["nodes"].values())
            for state in (OK, UNTESTED, NO_NIC, *FAULTS):
                yield NODES.at(counts[state], network=network["name"], rail=rail["index"], state=state)


def _verdict(
    faults: list[Obj], every: set[str], untested: set[str], held: set[str], obstacle: str
) -> tuple[bool | None, str, str]:
    if faults:
        nodes = join_names({fault["node"] for fault in faults})
        return False, "Failed", f"{plural(len(faults), 'fault')} on {nodes}. See status.verification."
    if held:
        message = f"The test that {join_names(held)} failed has not been repeated there, with enough of the peers."
        return False, "Quarantined", message
    if every == untested:
        return None, "NotTested", f"Not verified: {obstacle or 'it takes two configured nodes that can be reached'}."
    if untested:
        return None, "PartlyTested", f"No fault was found. Not tested: {join_names(untested)}."
    return True, "Passed", f"No fault was found on {plural(len(every), 'node')}."
