"""A verification's results as one document, from which the JSON, the page and the report are made."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from ....module_utils.common import drop_empty, natural_key
from ...engine.findings import Finding
from ...engine.kube.conditions import timestamp
from ...engine.kube.objects import Obj, Ref
from ..model.context import node_subject
from ..model.kinds import NETWORK
from ..model.ledger import Block
from ..model.network_plan import NetworkPlan
from .diagnosis import FAULTS, NO_NIC, UNTESTED, Verdict, diagnose
from .link_diagnosis import LinkResults
from .probe_plan import ProbePlan


def assemble(
    survey: ProbePlan,
    attached: dict[str, Obj],
    echoes: dict[str, list[Obj]],
    now: int,
    links: dict[str, LinkResults] | None = None,
    silent: Collection[str] = (),
) -> Obj:
    """A `silent` node's probe has sent nothing. It does not pass by answering others, whose pairs are not its own."""
    networks: dict[str, Obj] = {}
    faults = []
    for surveyed in survey.rails:
        network, rail, verdicts = surveyed.network, surveyed.rail, diagnose(surveyed, attached, echoes)
        transfers = (links or {}).get(surveyed.name, LinkResults())
        verdicts |= {node: found._replace(rtt_ms=verdicts[node].rtt_ms) for node, found in transfers.verdicts.items()}
        blocks, cells = {block.node: block for block in rail.active()}, {}
        for node in sorted(blocks.keys() | surveyed.faults.keys() | surveyed.without_nic, key=natural_key):
            verdict = verdicts.get(node, Verdict(UNTESTED, "No probe was attached there."))
            if node in surveyed.without_nic:
                verdict = Verdict(NO_NIC, "No NIC matches the rail.")
            elif node in surveyed.faults and verdict.state not in FAULTS:
                verdict = Verdict("attach", surveyed.faults[node])
            elif node in silent and node in surveyed.members and verdict.state not in FAULTS:
                verdict = Verdict(UNTESTED, "Its probe sent nothing.", is_incomplete=True)
            cells[node] = drop_empty(verdict._asdict() | (_place(blocks[node]) if node in blocks else {}))
            cells[node] |= {"mbps": transfers.rates[node]} if node in transfers.rates else {}
            if verdict.state in FAULTS:
                faults.append(
                    {
                        "network": network.name,
                        "node": node,
                        "rail": rail.key,
                        "fault": verdict.state,
                        "detail": verdict.detail,
                    }
                )
        networks.setdefault(network.name, {"name": network.name, "rails": []})["rails"].append(
            {
                "index": rail.index,
                "rail": rail.key,
                "ranges": [whole.cidr for whole in rail.ranges],
                "blocks_used": len(rail.blocks) if rail.ranges else 0,
                "blocks_total": 1 << network.host_bits if rail.ranges else 0,
                "mtu": surveyed.expected_mtu(attached),
                "nodes": cells,
                **transfers.summary,
            }
        )
    probes = sum(map(len, echoes.values()))
    return {
        "time": timestamp(now),
        "probes": probes,
        "faults": faults,
        "skipped": survey.skipped,
        "networks": list(networks.values()),
    }


def fault_findings(results: Obj, plans: Iterable[NetworkPlan]) -> list[Finding]:
    """Returns a failure for each fault. A node's faults that differ only in the NIC get one text, with all the NICs."""
    devices = {
        (plan.name, rail.key, block.node): block.port.master
        for plan in plans
        for rail in plan.published
        for block in rail.active()
    }
    # By network, node and the text around the NIC's name: each rail's NIC.
    alike: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for fault in results["faults"]:
        device = devices.get((fault["network"], fault["rail"], fault["node"]), "")
        parts = re.split(rf"(?<= o[fn] ){re.escape(device)}(?= )", f"{fault['fault']} fault: {fault['detail']}")
        alike[(fault["network"], fault["node"], *parts)][fault["rail"]] = device
    findings = []
    for (network, node, *parts), rails in alike.items():
        cause, scope = ", ".join(dict.fromkeys(rails.values())).join(parts), str(Ref(NETWORK, network))
        findings += [Finding(node_subject(node), f"Rail {rail}: {cause}", True, scope, rail=rail) for rail in rails]
    return findings


def cells_of(results: Obj) -> Iterator[tuple[str, str, Obj]]:
    """Yields each cell of each rail, after its network's name and its node."""
    for network in results["networks"]:
        for rail in network["rails"]:
            yield from ((network["name"], node, cell) for node, cell in rail["nodes"].items())


def _place(block: Block) -> Obj:
    return {"interface": block.port.interface, "blocks": [prefix.cidr for prefix in block.prefixes]}
