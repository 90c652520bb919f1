"""status.nodeFaults: why nodes are not ready, in a form that can be read without a visit."""

from __future__ import annotations

from collections import defaultdict

from ...engine.findings import Finding, in_order
from ...engine.kube.objects import Obj
from ..model.context import node_subject
from ..model.network_plan import NetworkPlan

MAX_ENTRIES, MAX_MESSAGE = 200, 600


def node_faults(plan: NetworkPlan, unready: set[str], findings: list[Finding]) -> list[Obj]:
    """Returns an entry for each message and set of rails. `findings` are those that concern the network."""
    about = defaultdict(list)
    for finding in in_order(findings):
        about[finding.subject].append(finding)
    nodes: dict[tuple[int, str, tuple[int, ...]], list[str]] = defaultdict(list)
    for node in sorted(unready | plan.faults.keys()):
        faults, rails = plan.faults.get(node, {}), defaultdict(list)
        for index, cause in sorted(faults.items()):
            rails[0, cause].append(index)
        passing = [index for index in sorted(faults) if (node, index) in plan.passing_faults]
        for finding in about.get(node_subject(node), ()):
            is_failure = finding.fails or finding.is_tolerated_failure
            if is_failure and not faults:
                rails[1, finding.message] = []
            elif passing and finding.scope and not is_failure:
                # Such a warning may have the fix, as that of leaked leases has for a full block.
                rails[1, finding.message] = passing
        for (rank, message), indexes in rails.items():
            nodes[rank, message[:MAX_MESSAGE], tuple(indexes)].append(node)
    return [
        {"message": message, "nodes": names} | ({"rails": list(indexes)} if indexes else {})
        for (_rank, message, indexes), names in sorted(nodes.items())[:MAX_ENTRIES]
    ]
