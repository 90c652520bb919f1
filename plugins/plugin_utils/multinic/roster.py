"""Every node that the run knows of, from Nodes, HostInterfaces, ledgers and this run's discovery."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...module_utils.common import known
from ..engine import changes
from ..engine.brakes import unreachable_nodes
from ..engine.changes import Change
from ..engine.findings import Finding, failure, some, warning
from ..engine.hosts import Visit, host_subject, match_hosts
from ..engine.objects import Obj, Ref, annotations_of, is_paused, labels_of, pause_notice
from ..engine.role import View
from .host_interfaces import BOOT_ID, host_interface, remember, stored_nics
from .kinds import HOST_INTERFACE, LEDGER, NODE, ROLE, is_unmanaged
from .usage import count_pods
from .world import Host, World, nic_mistake, node_subject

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
    matched, mismatches = match_hosts(
        visits, {name: node["addresses"] for name, node in nodes.items()}, names - nodes.keys()
    )
    roster.findings += mismatches + _discovery_failures(world, visits, matched) + _unknown_names(world, names)
    released = {visit.host for node, visit in matched.items() if node in world.policy.release_nodes}
    world.heard_whole_inventory = not (world.policy.hosts_left_out or world.policy.hosts_unvisited) and all(
        visit.facts or visit.host in released for visit in visits
    )

    for name in sorted(names):
        node, live = nodes.get(name), stored.get(name)
        host = world.hosts[name] = Host(
            name, exists=node is not None or name in written, has_unmanaged_facts=name in written
        )
        if node:
            host.labels, host.paused = labels_of(node), is_paused(node)
        if name in matched:
            _attach(host, matched[name], world, roster)
        is_ours = live is None or not is_unmanaged(live)
        spec = live.get("spec", {}) if live and not is_unmanaged(live) else {}
        _set_nics(host, spec, written.get(name, []))
        mark = _decommission(host, node, spec, view, world, roster)
        if host.decommissioned and node:
            roster.findings.append(
                warning(host.subject, "Decommissioned. To let it back in, delete its HostInterface.")
            )
        if host.paused and node:
            roster.findings.append(warning(host.subject, pause_notice(node)))
        elif is_ours and name not in written and node and (host.facts or mark != spec.get("decommissioned", "")):
            # A new boot is recorded only once the node is in order again.
            boot_id = annotations_of(live).get(BOOT_ID, "") if live else node["bootID"]
            desired = host_interface(name, host.nics, host.rdma, mark, boot_id)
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


def _unknown_names(world: World, names: set[str]) -> list[Finding]:
    message = "No such node is known, so there is nothing to decommission. It is gone already, or misspelt."
    return [
        warning(node_subject(name), message)
        for name in {*world.policy.decommission_nodes, *world.policy.replace_nodes} - names
    ]


def _discovery_failures(world: World, visits: list[Visit], matched: dict[str, Visit]) -> list[Finding]:
    released = {matched[node].host for node in world.policy.release_nodes if node in matched}
    unreachable = {
        host_subject(visit): visit.error for visit in visits if visit.unreachable and visit.host not in released
    }
    failed = [visit for visit in visits if not visit.facts and not visit.unreachable]
    total = len(visits) + world.policy.hosts_unvisited
    return unreachable_nodes(ROLE.name, unreachable, total, world.policy.max_unreachable_percent) + [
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
    if seen and host.via_daemon:
        # The daemon knows six facts of a NIC, and none of the NICs that it leaves out. Keep what other runs found.
        earlier = {nic["interfaceName"]: nic for nic in remembered if "leftOut" not in nic}
        seen = [_same_or_new(earlier.get(nic["interfaceName"], {}), nic) for nic in seen]
        names = {nic["interfaceName"] for nic in seen}
        seen += [nic for nic in remembered if "leftOut" in nic and nic["interfaceName"] not in names]
    elif seen and not any(nic.get("defaultRoute") for nic in seen):
        # A default route that has lapsed does not make its NIC a rail.
        reasons = {
            nic["interfaceName"]: nic["leftOut"] for nic in remembered if "default route" in nic.get("leftOut", "")
        }
        seen = [known({"leftOut": reasons.get(nic["interfaceName"])}) | nic for nic in seen]
    nics = remember(remembered, seen) if seen else remembered
    host.nics = list({nic["interfaceName"]: nic for nic in nics + written}.values())
    host.rdma = host.facts["rdma"] if seen and not host.via_daemon else spec.get("rdma", {})


def _same_or_new(earlier: Obj, seen: Obj) -> Obj:
    return earlier if seen.items() <= earlier.items() and not earlier.get("missing") else seen


def _decommission(host: Host, node: Obj | None, spec: Obj, view: View, world: World, roster: Roster) -> str:
    """Returns the mark for the HostInterface. It holds the Node's UID, so a new Node of that name joins afresh."""
    mark, policy = node["metadata"]["uid"] if node else NO_NODE, world.policy
    host.decommissioned = spec.get("decommissioned") == mark or (node is None and "decommissioned" in spec)
    if not host.decommissioned and host.name in (*policy.decommission_nodes, *policy.replace_nodes):
        uses = [use for ref in view.live[LEDGER] for use in world.usage.of(ref.name, host.name)]
        successor = policy.replace_nodes.get(host.name)
        entries = (entry for ledger in view.live[LEDGER].values() for entry in ledger.get("spec", {}).get("cidr", ()))
        if any(
            block["hostName"] == successor and "retiredAt" not in block for entry in entries for block in entry["hosts"]
        ):
            message = (
                f"It was not replaced: {successor} has blocks of its own already, and keeps them. "
                "Decommission it instead."
            )
            roster.findings.append(failure(host.subject, message))
        elif host.paused or host.has_unmanaged_facts:
            obstacle = "Unpause it" if host.paused else "Delete its unmanaged HostInterface"
            roster.findings.append(failure(host.subject, f"It was not decommissioned. {obstacle} first."))
        elif uses and host.name not in policy.allow_removal_in_use:
            message = f"It was not decommissioned: {count_pods(uses)} on it use our networks. Drain it, or set "
            roster.findings.append(failure(host.subject, f"{message}multinic_allow_removal_in_use={host.name}."))
        else:
            host.decommissioned = True
    return mark if host.decommissioned else ""
