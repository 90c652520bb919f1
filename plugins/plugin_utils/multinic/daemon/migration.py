"""Move a network from the daemon to the `node` data plane, under running pods.

Each node moves by itself: its pools are stopped, then host-local gets a lease for each address that a pod holds, then
the node gets its files. A pod that the daemon started never returns its address to host-local, so runs take its lease
away once it has ended. The stopped pools are the record of those pods, and go after them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ...engine.findings import Finding, Refusal, failure, join_names, warning
from ...engine.kube import changes
from ...engine.kube.changes import Change
from ...engine.kube.objects import Obj, Ref, labels_of
from ...engine.role import Outcome
from ..admission.expansion import is_external
from ..ipam.renumbering import GEOMETRY
from ..model.addresses import address_of, is_address, network_of
from ..model.cni_config import attachment_name
from ..model.context import PlanContext, node_subject
from ..model.kinds import NAD, POOL, ROLE
from ..model.ledger import Ledger, active_nodes, pool_name
from ..model.network_plan import NetworkPlan, NetworkState
from ..model.usage import Usage, Use, count_pods
from .pools import claims_from_pools
from .takeover import as_ours

# The daemon finds its pools by this label.
_FINDER = "netname"


class Latest(NamedTuple):
    """Read anew, once the policy has turned new pods to the rails. Pods go on being made during a run."""

    usage: Usage
    pools: dict[Ref, Obj]


def is_stopped(pool: Obj) -> bool:
    return bool(pool["spec"].get("stopped")) and _FINDER not in labels_of(pool)


def check_start(plan: NetworkPlan, spec: Obj, context: PlanContext, templates: list[Use], has_policies: bool) -> None:
    """`templates` are the workloads that would make pods with the network's bare name."""
    uses = [use for use in (*context.usage.by_bare_name(plan.name), *templates) if _is_daemons(plan, use)]
    in_json = {use.pod for use in uses if use.in_json}
    unexpandable = f"the whole network is named in JSON by {join_names(in_json, 5)}, which nothing expands"
    if uses and not has_policies and not is_external(spec):
        also = f" Either also needs the comma-separated form, as {unexpandable}." if in_json else ""
        raise Refusal(
            "spec.dataPlane is node, "
            f"but the bare name {plan.name} is used by {join_names({use.pod for use in uses}, 5)}, and "
            "the cluster has no MutatingAdmissionPolicy to expand it. Delete them, and make them anew with the rails' "
            f"names after the move. Or turn that feature on, or install Kyverno and set multinic_kyverno=true.{also}"
        )
    if in_json:
        raise Refusal(
            f"spec.dataPlane is node, but {unexpandable}. Change them to the comma-separated form, or delete them."
        )
    running = [use for use in context.usage.by_bare_name(plan.name) if _is_daemons(plan, use)]
    if running and spec["plugin"]["type"] in ("sriov", "mellanox"):
        raise Refusal(
            f"spec.dataPlane is node, which offers the devices of {count_pods(running)} under new resource names, "
            "so that other pods could be given them. Stop those pods first."
        )
    members = active_nodes(plan.ledger.rails) if plan.ledger else set()
    if members and not any(context.hosts[node].is_configurable for node in members):
        raise Refusal(
            "spec.dataPlane is node, but this run can write files on none of the network's nodes, so new pods would "
            "have nowhere to go. Set multinic_transport to ansible with the nodes in the inventory, or to pod with "
            "multinic_pod_image."
        )


def check_blocks_stay(plan: NetworkPlan, ledger: Ledger) -> None:
    """The daemon goes on allocating on the nodes that have not moved, whatever the ledger says."""
    before = plan.ledger
    if not (before and plan.pools):
        return
    edited = {key for key in GEOMETRY if before.config.get(key) != ledger.config.get(key)} - {"ipv6Subnet"}
    given_up = set(ledger.former) - set(before.former)
    is_split = edited <= {"hostBlock"} and all(old.is_draining for old in given_up)
    if (edited or given_up) and not is_split:
        raise Refusal(
            "It still has the daemon's pools, so spec.subnet, spec.pinnedBlocks and spec.ipam's block sizes and "
            "exclusions cannot take addresses from a node. Undo that edit until the move has ended."
        )
    with_daemon = {pool["spec"]["hostName"] for pool in plan.pools.values() if not is_stopped(pool)}
    if (edited or given_up) and with_daemon:
        raise Refusal(
            f"Its blocks cannot be split while the daemon gives out addresses on {join_names(with_daemon, 5)}. "
            "Undo that edit until a run has moved those nodes. No pod needs a restart."
        )


def claims(plan: NetworkPlan, from_nodes: dict[str, Ledger]) -> dict[str, Ledger]:
    """Returns what each node holds. Its pools know that best, unless they are stopped and its block was split since."""
    stopped = {pool["spec"]["hostName"] for pool in plan.pools.values() if is_stopped(pool)}

    def is_from_before_a_split(node: str, claim: Ledger) -> bool:
        later = filter(None, (plan.ledger, from_nodes.get(node)))
        return node in stopped and any(one.config.get("hostBlock", 0) > claim.config["hostBlock"] for one in later)

    from_pools = claims_from_pools(plan.name, plan.pools)
    return from_nodes | {node: claim for node, claim in from_pools.items() if not is_from_before_a_split(node, claim)}


def idle_pools(plan: NetworkPlan, context: PlanContext) -> list[Change]:
    """Those whose block is not in service need no move."""
    in_service = _in_service(plan)
    return [
        change
        for ref, pool in plan.pools.items()
        if ref not in in_service and not _is_paused(pool, context) and not _holders(plan, pool, context)
        for change in _delete(plan, pool)
    ]


def stops(plan: NetworkPlan, context: PlanContext, outcome: Outcome, latest: Latest) -> list[Change]:
    """On the nodes that this run can configure. Our CRD refuses a stopped pool any allocation, even one under way.

    A node waits for a pod that has yet to get its addresses from them.
    """
    planned, awaited = [], {use.node for use in _without_addresses(plan, latest)}
    begun = {pool["spec"]["hostName"] for pool in plan.pools.values() if is_stopped(pool)}
    for ref in _in_service(plan):
        pool = outcome.written.get(ref) or plan.pools[ref]
        if context.hosts[pool["spec"]["hostName"]].is_configurable and pool["spec"]["hostName"] not in awaited - begun:
            kept = {key: value for key, value in labels_of(as_ours(pool)).items() if key != _FINDER}
            stopped = pool | {"metadata": pool["metadata"] | {"labels": kept}, "spec": pool["spec"] | {"stopped": True}}
            planned += changes.patch(POOL, stopped, pool, node_subject(pool["spec"]["hostName"]), str(plan.ref))
    return planned


def with_seeds(plan: NetworkPlan, context: PlanContext, outcome: Outcome) -> NetworkPlan:
    """Returns the plan with the addresses that pods hold. The stops' answers have each pool's last allocation."""
    with_daemon, seeds = set(), dict[str, Obj]()
    held: dict[str, dict[str, str]] = defaultdict(dict)
    for ref in _in_service(plan):
        listed = plan.pools[ref]
        pool = outcome.written.get(ref) or listed
        node = pool["spec"]["hostName"]
        if not is_stopped(pool):
            with_daemon.add(node)
        held[node] |= _holders(plan, listed, context)
        # The pod of a record that came after the listing may be too new to have been listed itself.
        late = (entry for entry in pool["spec"]["allocations"] if entry not in listed["spec"]["allocations"])
        held[node] |= {entry["address"]: _pod(entry) for entry in late}
    # The daemon's allocator loses records.
    for use in context.usage.by_bare_name(plan.name):
        held[use.node] |= dict.fromkeys(use.addresses, use.pod)
    draining = plan.ledger.draining() if plan.ledger else {}
    for node, addresses in held.items():
        for rail in plan.published:
            prefixes = rail.reachable(rail.blocks[node], draining) if node in rail.blocks else []
            inside = {
                address: pod
                for address, pod in addresses.items()
                if is_address(address) and any(prefix.covers(address_of(address)) for prefix in prefixes)
            }
            if inside:
                seeds.setdefault(node, {})[attachment_name(plan.name, rail)] = inside
    return replace(plan, with_daemon=with_daemon, seeds=seeds)


def finish(
    plan: NetworkPlan, context: PlanContext, outcome: Outcome, confirmed: set[tuple[str, str]], latest: Latest
) -> tuple[list[Change], list[Finding]]:
    """After the nodes: delete the pools that no pod needs, and then the daemon's NADs."""
    if not plan.leaves_daemon or plan.state is not NetworkState.ACTIVE or str(plan.ref) in outcome.blocked:
        return [], []
    subject, deleted, in_service = str(plan.ref), outcome.deleted(), _in_service(plan)
    deletes, standing = [], {ref: outcome.written.get(ref) or plan.pools[ref] for ref in plan.pools.keys() - deleted}
    for ref, pool in standing.items():
        node = pool["spec"]["hostName"]
        if ref in in_service and is_stopped(pool) and (plan.name, node) in confirmed and node not in plan.seeds:
            deletes += _delete(plan, pool)
    uses = [use for use in latest.usage.by_bare_name(plan.name) if _is_daemons(plan, use)]
    if len(deletes) == len(standing) and not uses and not context.hold_removals:
        for ref, nad in plan.daemon_nads.items():
            deletes += changes.delete(ROLE.name, NAD, as_ours(outcome.written.get(ref) or nad), subject)
    return deletes, list(_left_behind(plan, uses, _without_addresses(plan, latest)))


def _left_behind(plan: NetworkPlan, uses: list[Use], unstarted: list[Use]) -> Iterator[Finding]:
    subject = str(plan.ref)
    for node in plan.with_daemon:
        awaited = [use for use in unstarted if use.node == node]
        message = "It has not moved off the daemon, and takes no new pods of the network until a run moves it."
        yield warning(node_subject(node), message, subject)
        if awaited:
            yield warning(
                node_subject(node), f"It waits for {count_pods(awaited)} to get the daemon's addresses.", subject
            )
    stuck = [use for use in unstarted if use.node not in plan.with_daemon]
    if stuck:
        pods = join_names({use.pod for use in stuck}, 50)
        yield failure(
            subject,
            f"These pods were made for the daemon, and can get no address on a node that has moved: {pods}. "
            "Delete them. Their replacements get the rails.",
        )
    started = [use for use in uses if use not in unstarted]
    if started:
        yield warning(
            subject,
            f"The daemon stays for {count_pods(started)} from before the move. They keep the addresses that they "
            "have, but can get no new ones, so recreate any whose node reboots.",
        )


def _without_addresses(plan: NetworkPlan, latest: Latest) -> list[Use]:
    """Returns the pods that have yet to get addresses from the daemon's pools. Another IPAM has no such pools."""
    if not (plan.ledger and plan.ledger.has_blocks):
        return []
    pools = (latest.pools[ref] for ref in plan.pools.keys() & latest.pools.keys())
    allocated = {_pod(entry) for pool in pools for entry in pool["spec"]["allocations"]}
    return [
        use
        for use in latest.usage.by_bare_name(plan.name)
        if _is_daemons(plan, use)
        and latest.usage.phases[use.pod] == "Pending"
        and not (use.addresses or use.pod in allocated)
    ]


def _in_service(plan: NetworkPlan) -> set[Ref]:
    blocks = (block for rail in plan.published for block in rail.active() if block.prefixes)
    owners = {Ref(POOL, pool_name(plan.name, block.prefixes[0].cidr)): block.node for block in blocks}
    own = {ref for ref, pool in plan.pools.items() if owners.get(ref) == pool["spec"]["hostName"]}
    draining = plan.ledger.draining() if plan.ledger else {}

    def was_split(pool: Obj) -> bool:
        """Whether the pool is stopped, and its node still has a part of it."""
        node, text = pool["spec"]["hostName"], pool["spec"]["podCIDR"]
        rails = (rail for rail in plan.published if node in rail.blocks and rail.blocks[node].is_active)
        parts = (prefix for rail in rails for prefix in rail.reachable(rail.blocks[node], draining))
        return is_stopped(pool) and is_address(text) and any(map(network_of(text).overlaps, parts))

    return own | {ref for ref, pool in plan.pools.items() if ref not in own and was_split(pool)}


def _holders(plan: NetworkPlan, pool: Obj, context: PlanContext) -> dict[str, str]:
    """Address -> pod. A StatefulSet's next pod has the same name, but names the rails."""
    return {
        entry["address"]: _pod(entry)
        for entry in pool["spec"]["allocations"]
        if any(use.rail is None for use in context.usage.of_pod(plan.name, _pod(entry)))
    }


def _is_daemons(plan: NetworkPlan, use: Use) -> bool:
    return use.namespace not in plan.name_taken_in


def _is_paused(pool: Obj, context: PlanContext) -> bool:
    return pool["spec"]["hostName"] in context.hosts and context.hosts[pool["spec"]["hostName"]].paused


def _delete(plan: NetworkPlan, pool: Obj) -> list[Change]:
    return changes.delete(ROLE.name, POOL, as_ours(pool), node_subject(pool["spec"]["hostName"]), str(plan.ref))


def _pod(entry: Obj) -> str:
    return f"{entry['namespace']}/{entry['pod']}"
