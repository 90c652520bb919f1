"""Every node that the run knows of, from Nodes, HostInterfaces, ledgers and this run's discovery."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..engine import changes
from ..engine.brakes import unreachable_nodes
from ..engine.changes import Change
from ..engine.findings import Finding, RunError, failure, some, suggest, warning
from ..engine.objects import Obj, Ref, is_paused, labels_of
from ..engine.role import View
from .host_interfaces import host_interface, remember, stored_nics
from .kinds import HOST_INTERFACE, LEDGER, NODE, ROLE, is_unmanaged
from .matching import host_subject, match_hosts
from .usage import count_pods
from .world import Host, Visit, World, nic_mistake

# Marks a decommissioning that came after the Node was deleted.
NO_NODE = "deleted"


@dataclass
class Roster:
    changes: list[Change] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    refused: set[Ref] = field(default_factory=set)


def fill_roster(world: World, view: View, visits: list[Visit], in_ledgers: set[str]) -> Roster:
    """Sets `world.hosts`."""
    roster = Roster()
    nodes = {ref.name: node for ref, node in view.live[NODE].items()}
    stored = {ref.name: obj for ref, obj in view.live[HOST_INTERFACE].items()}
    written = _hand_written(view, roster)
    names = nodes.keys() | stored.keys() | written.keys() | in_ledgers
    _check_names(world, names)
    matched, mismatches = match_hosts(
        visits, {name: node["addresses"] for name, node in nodes.items()}, names - nodes.keys()
    )
    roster.findings += mismatches + _discovery_failures(world, visits, matched)

    for name in sorted(names):
        node, live = nodes.get(name), stored.get(name)
        host = world.hosts[name] = Host(
            name, exists=node is not None or name in written, has_unmanaged_facts=name in written
        )
        if node:
            host.labels, host.paused = labels_of(node), is_paused(node)
        if name in matched:
            _attach(host, matched[name], world, roster)
        is_ours = live is None or not (is_unmanaged(live) or live["metadata"].get("finalizers"))
        spec = live["spec"] if live and not is_unmanaged(live) else {}
        _set_nics(host, spec, written.get(name, []))
        mark = _decommission(host, node, spec, view, world, roster)
        if host.paused:
            roster.findings.append(warning(host.subject, "Paused: nothing of it is changed."))
        elif is_ours and name not in written and node and (host.facts or mark != spec.get("decommissioned", "")):
            desired = host_interface(name, host.nics, host.rdma, mark)
            roster.changes += changes.apply(ROLE.name, HOST_INTERFACE, desired, live, host.subject)
        elif is_ours and live and mark == NO_NODE:
            desired = host_interface(name, stored_nics(spec), spec.get("rdma", {}), mark)
            roster.changes += changes.apply(ROLE.name, HOST_INTERFACE, desired, live, host.subject)
    return roster


def _hand_written(view: View, roster: Roster) -> dict[str, list[Obj]]:
    """The NICs of unmanaged HostInterfaces. A faulty one gives none, which leaves its node unknown, not gone."""
    written: dict[str, list[Obj]] = {ref.name: [] for ref in view.invalid if ref.kind == HOST_INTERFACE}
    for ref, obj in view.intent.items():
        if ref.kind == HOST_INTERFACE:
            nics = stored_nics(obj["spec"])
            mistake = next(filter(None, map(nic_mistake, nics)), None)
            if obj["spec"]["hostName"] != ref.name:
                mistake = (
                    f"spec.hostName is {obj['spec']['hostName']!r}. It and metadata.name must both be the Node's name."
                )
            written[ref.name] = [] if mistake else nics
            if mistake:
                roster.findings.append(failure(str(ref), view.located(ref, mistake)))
                roster.refused.add(ref)
    return written


def _check_names(world: World, names: set[str]) -> None:
    policy = world.policy
    for name in (*policy.decommission_nodes, *policy.replace_nodes):
        if name not in names and policy.replace_nodes.get(name) not in names:
            raise RunError(f"There is no node {name} to decommission or replace. {suggest(name, names)}")


def _discovery_failures(world: World, visits: list[Visit], matched: dict[str, Visit]) -> list[Finding]:
    released = {matched[node].host for node in world.policy.release_nodes if node in matched}
    unreachable = {
        host_subject(visit): visit.error for visit in visits if visit.unreachable and visit.host not in released
    }
    failed = [visit for visit in visits if not visit.facts and not visit.unreachable]
    return unreachable_nodes(ROLE.name, unreachable, len(visits), world.policy.max_unreachable_percent) + [
        failure(host_subject(visit), f"Discovery failed: {visit.error}") for visit in failed
    ]


def _attach(host: Host, visit: Visit, world: World, roster: Roster) -> None:
    host.inventory_name, facts = visit.host, visit.facts or {}
    clusters = {held.get("claim", {}).get("cluster", world.cluster) for held in facts.get("held", {}).values()}
    if clusters - {world.cluster} and not {host.name, "all"} & set(world.policy.allow_foreign_nodes):
        message = (
            "It holds networks of another cluster, so it is left alone. Check the kubeconfig's context. "
            "If the machine has moved here, name it in multinic_allow_foreign_nodes."
        )
        roster.findings.append(failure(host.subject, message))
        return
    host.facts = facts
    if facts.get("brokenFiles"):
        message = (
            f"Multus fails on any broken file in its confDir, and {some(facts['brokenFiles'])} is one. It is not ours."
        )
        roster.findings.append(warning(host.subject, message))


def _set_nics(host: Host, spec: Obj, written: list[Obj]) -> None:
    remembered = [nic for nic in stored_nics(spec) if not nic_mistake(nic)]
    seen = host.facts.get("interfaces")
    nics = remember(remembered, seen) if seen else remembered
    host.nics = list({nic["interfaceName"]: nic for nic in nics + written}.values())
    host.rdma = host.facts["rdma"] if seen else spec.get("rdma", {})


def _decommission(host: Host, node: Obj | None, spec: Obj, view: View, world: World, roster: Roster) -> str:
    """Returns the mark for the HostInterface. It holds the Node's UID, so a new Node of that name joins afresh."""
    mark, policy = node["metadata"]["uid"] if node else NO_NODE, world.policy
    host.decommissioned = spec.get("decommissioned") == mark or (node is None and "decommissioned" in spec)
    if not host.decommissioned and host.name in (*policy.decommission_nodes, *policy.replace_nodes):
        uses = [use for ref in view.live[LEDGER] for use in world.usage.of(ref.name, host.name)]
        if host.paused or host.has_unmanaged_facts:
            obstacle = "Unpause it" if host.paused else "Delete its unmanaged HostInterface"
            roster.findings.append(failure(host.subject, f"It was not decommissioned. {obstacle} first."))
        elif uses and host.name not in policy.allow_removal_in_use:
            message = f"It was not decommissioned: {count_pods(uses)} on it use our networks. Drain it, or set "
            roster.findings.append(failure(host.subject, f"{message}multinic_allow_removal_in_use={host.name}."))
        else:
            host.decommissioned = True
    return mark if host.decommissioned else ""
