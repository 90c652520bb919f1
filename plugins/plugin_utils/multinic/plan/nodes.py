"""Every node that the run knows of, from Nodes, HostInterfaces, ledgers and this run's discovery."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import cast

from ....module_utils.contract import Nic, NodeFacts
from ...engine.findings import Finding, failure, join_names, warning
from ...engine.hosts.matching import Visit, host_subject, match_hosts
from ...engine.kube import changes
from ...engine.kube.changes import Change
from ...engine.kube.conditions import seconds_of
from ...engine.kube.objects import Obj, Ref, annotations_of, is_paused, labels_of, pause_notice
from ...engine.plan.brakes import unreachable_nodes
from ...engine.role import View
from ..daemon.pools import pools_by_network
from ..ipam.fabrics import classify
from ..ipam.succession import unfit_successor
from ..model.context import Host, PlanContext, nic_mistake, node_subject
from ..model.host_interfaces import BOOT_ID, host_interface, note_reboot, remember, stored_nics
from ..model.kinds import CONTROL_PLANE, HOST_INTERFACE, LEDGER, NETWORK, NODE, ROLE, is_unmanaged
from ..model.ledger import Ledger
from ..model.neighbors import stored_neighbors
from ..model.usage import count_pods
from .directories import configured_nodes, directories_in, unknown_directory, wrong_directory
from .identity import Identities

# Marks a decommissioning that came after the Node was deleted.
NO_NODE = "deleted"


@dataclass
class NodePlan:
    changes: list[Change] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # Of the nodes whose facts are set aside.
    stopped: list[Finding] = field(default_factory=list)
    refused: set[Ref] = field(default_factory=set)


def resolve_nodes(context: PlanContext, view: View, visits: list[Visit], ledgers: list[Ledger]) -> NodePlan:
    """Fills in `context.hosts`, notes which nodes were not heard, and plans the HostInterfaces."""
    node_plan, in_ledgers = NodePlan(), _nics_by_node(ledgers)
    nodes = {ref.name: node for ref, node in view.live[NODE].items()}
    stored = {ref.name: obj for ref, obj in view.live[HOST_INTERFACE].items()}
    written = _hand_written(view, node_plan)
    names = nodes.keys() | stored.keys() | written.keys() | in_ledgers.keys()
    # After a restore of etcd, a machine's own record may be all that knows of its Node.
    visits = [replace(visit, recorded_name=_recorded_name(visit, context)) for visit in visits]
    deleted = (names | {visit.recorded_name for visit in visits if visit.recorded_name}) - nodes.keys()
    matched, mismatches = match_hosts(visits, {name: node["addresses"] for name, node in nodes.items()}, deleted)
    names |= matched.keys()
    node_plan.findings += mismatches + _discovery_failures(context, visits, matched) + _unknown_names(context, names)
    found = {name: cast(NodeFacts, visit.facts or {}) for name, visit in matched.items()}
    seen = {name: facts for name, facts in found.items() if "identity" in facts}
    identities = Identities(nodes, stored, seen)
    configured = configured_nodes(ledgers, pools_by_network(view.live)) - set(context.variables.release_nodes)

    for name in sorted(names):
        node, live = nodes.get(name), stored.get(name)
        host = context.hosts[name] = Host(
            name, exists=node is not None or name in written, has_unmanaged_facts=name in written
        )
        if node:
            host.labels, host.paused, host.is_cordoned = labels_of(node), is_paused(node), node["unschedulable"]
            host.internal_ips, host.external_ips = frozenset(node["internalIPs"]), frozenset(node["externalIPs"])
        spec, host.neighbors = _own_spec(live), stored_neighbors(live)
        if name in matched:
            host.inventory_name, facts = matched[name].host, found[name]
            obstacle = _foreign_cluster(name, facts, context)
            if name in seen and not obstacle:
                obstacle = _wrong_machine(host, identities, context) or _wrong_directory(host, facts, view, context)
                obstacle = obstacle or (unknown_directory(facts, spec) if name in configured else "")
            if obstacle:
                node_plan.stopped.append(failure(host.subject, obstacle))
            elif not _has_rebooted_since(facts, live, node):
                host.facts = facts
        _set_nics(host, spec, written.get(name, []), in_ledgers.get(name, set()))
        _set_installation(host, spec, name in in_ledgers)
        host.machine_id = node["machineID"] if node and host.facts else spec.get("machineID", "")
        host.is_reinstalled = bool(node and node["machineID"] and host.machine_id not in ("", node["machineID"]))
        if node:
            note_reboot(host, live or {}, node)
    classify(list(context.hosts.values()))
    for name, host in context.hosts.items():
        _record(host, nodes.get(name), stored.get(name), view, context, node_plan)
    _note_the_unheard(context, visits, matched, ledgers, _outsiders(context, nodes))
    return node_plan


def _has_rebooted_since(facts: NodeFacts, live: Obj | None, node: Obj | None) -> bool:
    """Returns whether the visit saw the recorded boot, and the kubelet has reported another since."""
    seen = facts["identity"].get("bootID") if "identity" in facts else ""
    if not (seen and live and node):
        return False
    return seen == annotations_of(live).get(BOOT_ID) and node["bootID"] not in ("", seen)


def with_new_nics(context: PlanContext, seen: dict[str, NodeFacts], ledgers: list[Ledger]) -> PlanContext:
    """Returns the context with the NICs and RDMA devices of the nodes that have described them again."""
    hosts, in_ledgers = {name: replace(host) for name, host in context.hosts.items()}, _nics_by_node(ledgers)
    for name, facts in seen.items():
        host = hosts[name]
        if not host.has_unmanaged_facts:
            host.facts = host.facts | facts
            _set_nics(host, {"interfaces": host.nics}, [], in_ledgers.get(name, set()))
    classify(list(hosts.values()))
    return replace(context, hosts=hosts)


def _nics_by_node(ledgers: list[Ledger]) -> dict[str, set[str]]:
    nics: dict[str, set[str]] = {node: set() for ledger in ledgers for node in ledger.nodes()}
    for rail in (rail for ledger in ledgers for rail in ledger.rails):
        for node, block in rail.blocks.items():
            nics[node].add(block.port.interface)
    return nics


def _own_spec(live: Obj | None) -> Obj:
    return live.get("spec", {}) if live and not is_unmanaged(live) else {}


def _record(
    host: Host, node: Obj | None, live: Obj | None, view: View, context: PlanContext, node_plan: NodePlan
) -> None:
    """Plans its HostInterface."""
    is_ours, spec = live is None or not is_unmanaged(live), _own_spec(live)
    mark = _decommission(host, node, spec, view, context, node_plan)
    if host.decommissioned and node:
        message = "Decommissioned. To let it back in, delete its HostInterface."
        would = "" if mark == spec.get("decommissioned") else "It would be decommissioned."
        node_plan.findings.append(warning(host.subject, message, would=would))
    if host.paused and node:
        node_plan.findings.append(warning(host.subject, pause_notice(node)))
    elif is_ours and not host.has_unmanaged_facts and node and (host.facts or mark != spec.get("decommissioned", "")):
        # A new boot is recorded only once the node is in order again.
        boot_id = annotations_of(live).get(BOOT_ID, "") if live else node["bootID"]
        node_plan.changes += changes.apply(
            ROLE.name, HOST_INTERFACE, host_interface(host, mark, boot_id), live, host.subject
        )
    elif is_ours and live and mark == NO_NODE:
        as_stored = replace(host, nics=stored_nics(spec), rdma=spec.get("rdma", {}))
        node_plan.changes += changes.apply(
            ROLE.name, HOST_INTERFACE, host_interface(as_stored, mark), live, host.subject
        )


def _outsiders(context: PlanContext, nodes: dict[str, Obj]) -> set[str]:
    """Returns the Nodes outside the inventory that may have been in it since a backup was taken."""
    since, found = context.variables.nodes_listed_at, set()
    for name, node in nodes.items():
        host = context.hosts[name]
        # A restore forgets a Node, so its kubelet registers it anew.
        is_new = 0 < since < seconds_of(node["created"]) and CONTROL_PLANE.isdisjoint(host.labels)
        if (is_new or host.nics) and not (host.inventory_name or host.has_unmanaged_facts or host.decommissioned):
            found.add(name)
    return found - set(context.variables.release_nodes)


def _note_the_unheard(
    context: PlanContext, visits: list[Visit], matched: dict[str, Visit], ledgers: list[Ledger], outsiders: set[str]
) -> None:
    variables, node_of = context.variables, {visit.host: node for node, visit in matched.items()}
    silent = {
        node_of.get(visit.host, visit.host)
        for visit in visits
        if not (context.hosts[node_of[visit.host]].facts if visit.host in node_of else visit.facts)
    } - set(variables.release_nodes)
    is_partial = bool(variables.hosts_left_out or variables.hosts_unvisited)
    context.heard_whole_inventory = not (is_partial or silent)
    # One that has a block on every rail keeps it there. Any other may have got one after the backup was taken.
    rails = [
        rail for ledger in ledgers if ledger.data_plane.has_cni_files and ledger.has_blocks for rail in ledger.rails
    ]
    unheard = silent if is_partial else silent | outsiders
    strangers = {node for node in unheard if not rails or any(node not in rail.blocks for rail in rails)}
    if variables.may_be_restored and (is_partial or strangers):
        reach = f" Reach {join_names(strangers)}, or name those that hold nothing in multinic_release_nodes."
        fix = (" Run once without --limit." if is_partial else "") + (reach if strangers else "")
        context.allocation_hold = (
            "Every API server has restarted, as after a restore of etcd, so hosts that this run has not heard may hold "
            f"blocks that the ledger lacks.{fix}"
        )


def _recorded_name(visit: Visit, context: PlanContext) -> str:
    claims = (held.get("claim", {}) for held in (visit.facts or {}).get("held", {}).values())
    return next((claim["node"] for claim in claims if claim.get("cluster") == context.cluster and "node" in claim), "")


def _hand_written(view: View, node_plan: NodePlan) -> dict[str, list[Nic]]:
    """The NICs of unmanaged HostInterfaces. A faulty one gives none, which leaves its node unknown, not gone."""
    written: dict[str, list[Nic]] = {ref.name: [] for ref in view.invalid if ref.kind == HOST_INTERFACE}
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
                node_plan.findings.append(failure(str(ref), view.located(ref, mistake)))
                node_plan.refused.add(ref)
    return written


def _unknown_names(context: PlanContext, names: set[str]) -> list[Finding]:
    message = "No such node is known, so there is nothing to decommission. It is gone already, or misspelt."
    return [
        warning(node_subject(name), message)
        for name in {*context.variables.decommission_nodes, *context.variables.replace_nodes} - names
    ]


def _discovery_failures(context: PlanContext, visits: list[Visit], matched: dict[str, Visit]) -> list[Finding]:
    released = {matched[node].host for node in context.variables.release_nodes if node in matched}
    unreachable = {
        host_subject(visit): visit.error for visit in visits if visit.unreachable and visit.host not in released
    }
    failed = [visit for visit in visits if not visit.facts and not visit.unreachable]
    total = len(visits) + context.variables.hosts_unvisited
    return unreachable_nodes(ROLE.name, unreachable, total, context.variables.max_unreachable_percent) + [
        failure(host_subject(visit), f"Discovery failed: {visit.error}") for visit in failed
    ]


def _foreign_cluster(name: str, facts: NodeFacts, context: PlanContext) -> str:
    clusters = {held.get("claim", {}).get("cluster", context.cluster) for held in facts.get("held", {}).values()}
    if clusters - {context.cluster} and not context.allows("allow_foreign_nodes", name, "all"):
        return (
            "It holds networks of another cluster, so it is left alone. Check the kubeconfig's context. "
            "If the machine has moved here, name it in multinic_allow_foreign_nodes."
        )
    return ""


def _wrong_machine(host: Host, identities: Identities, context: PlanContext) -> str:
    # A pod runs on its Node's machine, whatever it sees there.
    sign = identities.disagreement(host.name) if context.variables.transport == "ansible" else ""
    return sign and (
        f"The inventory's host {host.inventory_name} leads to another machine: {sign}. It is left alone. "
        "Correct the host's address or multinic_node_name. If the machine is new, start its kubelet first."
    )


def _wrong_directory(host: Host, facts: NodeFacts, view: View, context: PlanContext) -> str:
    if facts["held"]:
        return ""
    live, node = (
        view.live[HOST_INTERFACE].get(Ref(HOST_INTERFACE, host.name)),
        view.live[NODE].get(Ref(NODE, host.name)),
    )
    networks = (
        ref.name for ref, found in view.live[LEDGER].items() if found.get("spec", {}).get("dataPlane") == "node"
    )
    uses = [use for name in networks for use in context.usage.of(name, host.name) if use.rail is not None]
    has_rebooted = not (live and node) or annotations_of(live).get(BOOT_ID, "") != node["bootID"]
    return wrong_directory(facts, directories_in(_own_spec(live)), uses, has_rebooted)


def _set_nics(host: Host, spec: Obj, written: list[Nic], on_rails: set[str]) -> None:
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
        uplinks = {nic["interfaceName"] for nic in remembered if nic.get("defaultRoute")}
        seen = [nic | {"defaultRoute": True} if nic["interfaceName"] in uplinks else nic for nic in seen]
    nics = remember(remembered, seen, on_rails, host.facts.get("lentMacs", ())) if seen else remembered
    host.nics = list({nic["interfaceName"]: nic for nic in nics + written}.values())
    host.rdma = host.facts["rdma"] if seen and not host.via_daemon else spec.get("rdma", {})


def _set_installation(host: Host, spec: Obj, is_in_a_ledger: bool) -> None:
    host.cni_plugins = (host.facts if "cniPlugins" in host.facts else spec).get("cniPlugins", {})
    # Where its files have to move first, the new places are recorded afterwards.
    stored = directories_in(spec)
    host.directories = stored if stored and is_in_a_ledger else directories_in(host.facts) or stored


def _same_or_new(earlier: Nic, seen: Nic) -> Nic:
    # The daemon does not tell of a link's state, so an old fault would stay for good.
    is_sound = not earlier.get("missing") and earlier.get("state", "up") in ("up", "unknown")
    return earlier if seen.items() <= earlier.items() and is_sound else seen


def _decommission(
    host: Host, node: Obj | None, spec: Obj, view: View, context: PlanContext, node_plan: NodePlan
) -> str:
    """Returns the mark for the HostInterface. It holds the Node's UID, so a new Node of that name joins afresh."""
    mark, variables = node["metadata"]["uid"] if node else NO_NODE, context.variables
    host.decommissioned = spec.get("decommissioned") == mark or (node is None and "decommissioned" in spec)
    if not host.decommissioned and host.name in (*variables.decommission_nodes, *variables.replace_nodes):
        # A network whose ledger is lost still has its pods.
        networks = sorted({ref.name for kind in (LEDGER, NETWORK) for ref in view.live[kind]})
        uses = [use for name in networks for use in context.usage.of(name, host.name)]
        if mistake := unfit_successor(host.name, variables):
            node_plan.findings.append(_left_undone(host, f"replaced: {mistake}"))
        elif host.paused or host.has_unmanaged_facts:
            obstacle = "Unpause it" if host.paused else "Delete its unmanaged HostInterface, and any manifest of it,"
            node_plan.findings.append(_left_undone(host, f"decommissioned. {obstacle} first."))
        elif is_unmanaged(view.live[HOST_INTERFACE].get(Ref(HOST_INTERFACE, host.name), {})):
            # The mark would have no place, so the next run would let the node back in.
            message = "decommissioned, because its unmanaged HostInterface goes only in this run. Run again."
            node_plan.findings.append(_left_undone(host, message))
        elif uses and not context.allows("allow_removal_in_use", host.name):
            message = f"decommissioned: {count_pods(uses, 'on it uses', 'on it use')} our networks. Drain it, or set "
            node_plan.findings.append(_left_undone(host, f"{message}multinic_allow_removal_in_use={host.name}."))
        else:
            host.decommissioned = True
    return mark if host.decommissioned else ""


def _left_undone(host: Host, what: str) -> Finding:
    return failure(host.subject, f"It was not {what}", would=f"It would not be {what}")
