"""What a topology run stores, labels and reports, from what the nodes have heard."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from ....module_utils.nic_kinds import cabled_ports
from ...engine.findings import Finding, failure, warning
from ...engine.kube import changes
from ...engine.kube.changes import Change
from ...engine.kube.objects import Obj, Ref
from ..model.context import node_subject
from ..model.kinds import HOST_INTERFACE, LEAF_GROUP, NETWORK, NODE, is_unmanaged
from ..model.neighbors import NEIGHBORS, Neighbors, as_annotation, read_neighbors
from ..plan.planner import MultinicPlan
from .survey import Cabling, survey

_FIX = "Turn LLDP on at the switches, and off in the NICs' firmware, or raise multinic_lldp_wait."


@dataclass
class TopologyPlan:
    cabling: Cabling
    changes: list[Change]
    findings: list[Finding]


def plan_topology(planned: MultinicPlan, answers: dict[str, Obj]) -> TopologyPlan:
    """`answers` has the neighbours of each node that was asked. A NIC that is not among them keeps its last."""
    hosts = planned.context.hosts
    heard = {node: read_neighbors(answer) for node, answer in answers.items()}
    known = {name: host.neighbors | heard.get(name, {}) for name, host in hosts.items()}
    chassis = {found.chassis for own in heard.values() for found in own.values()}
    cabling = survey(planned.networks, hosts, known, chassis)
    if not cabling.networks:
        return TopologyPlan(
            cabling, [], [failure("Topology", "No node is on a rail yet. Run multinic.gitops.multinic first.")]
        )

    on_rails: dict[str, set[str]] = defaultdict(set)
    silent: dict[str, set[str]] = defaultdict(set)
    for network in cabling.networks:
        for node, cables in network.cables.items():
            for cable in cables.values():
                ports = set(cabled_ports(cable.interface, hosts[node].nics))
                on_rails[node] |= ports
                silent[node] |= set() if ports <= heard.get(node, {}).keys() else {cable.interface}
    due = []
    for name, live in planned.nodes.items():
        if not hosts[name].paused:
            kept = {port: found for port, found in known[name].items() if port in on_rails.get(name, ())}
            due += _store(planned.live.get(Ref(HOST_INTERFACE, name)), kept) if name in heard else []
            if name in cabling.groups or name not in on_rails:
                due += changes.set_mark(NODE, live, "labels", LEAF_GROUP, cabling.groups.get(name))
    findings = list(_fault_findings(cabling, silent))
    if heard and not any(known[name].keys() & ports for name, ports in on_rails.items()):
        findings.append(failure("Topology", f"No rail's switch is known, so nothing was checked or labelled. {_FIX}"))
    for name in heard.keys() & silent.keys():
        if silent[name]:
            message = f"No single switch was heard on {', '.join(sorted(silent[name]))}. What was known stays. {_FIX}"
            findings.append(warning(node_subject(name), message))
    unasked = "It was not asked. What was known of its switches stays."
    findings += [warning(node_subject(name), unasked) for name in on_rails.keys() - heard.keys()]
    return TopologyPlan(cabling, due, findings)


def _store(live: Obj | None, neighbors: Neighbors) -> list[Change]:
    if live is None or is_unmanaged(live) or not neighbors:
        return []
    return changes.set_mark(HOST_INTERFACE, live, "annotations", NEIGHBORS, as_annotation(neighbors))


def _fault_findings(cabling: Cabling, silent: dict[str, set[str]]) -> Iterator[Finding]:
    cables = {network.name: network.cables for network in cabling.networks}
    for fault in cabling.faults:
        if not fault.node:
            yield Finding(str(Ref(NETWORK, fault.network)), fault.detail, fault.is_certain)
            continue
        # The cable may have been moved since, to a switch that is silent.
        is_old = any(cables[fault.network][fault.node][rail].interface in silent[fault.node] for rail in fault.rails)
        message = f"{fault.detail} That is as last heard." if is_old else fault.detail
        yield Finding(
            node_subject(fault.node), message, fault.is_certain and not is_old, str(Ref(NETWORK, fault.network))
        )
