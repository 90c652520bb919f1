"""host-local's leases against the pods that exist. Leases are read before pods, so a missing pod has been deleted."""

from __future__ import annotations

from collections import defaultdict

from ....module_utils.common import plural
from ....module_utils.contract import Order
from ...engine.findings import Finding, failure, join_names, warning
from ...engine.kube.objects import Obj
from ..ipam.draining import MIN_AGE_THROUGH_PODS
from ..model.addresses import Range, RangeSet, address_of, is_address
from ..model.cni_config import attachment_name, withheld_in
from ..model.context import Host, PlanContext
from ..model.ledger import Block, Draining, Rail
from ..model.network import Network
from ..model.network_plan import NetworkPlan, NetworkState
from ..model.usage import Use


def unaccounted(plan: NetworkPlan, host: Host, context: PlanContext) -> set[str]:
    """The leases that no pod's network status names. A pod that is starting may hold one of them."""
    leases = host.facts.get("leases", {}).get(plan.name)
    if not leases or plan.leaves_daemon or not plan.data_plane.has_cni_files:
        return set()
    # The node's order frees the seeds that have outlasted the move.
    seeded = host.facts["held"].get(plan.name, {}).get("seeded", ())
    return set(leases) - {*seeded, *_in_use(plan, host, context)}


def repair_order(plan: NetworkPlan, host: Host, context: PlanContext) -> Order:
    """What an order needs to have the node free those that it finds dead. Empty if there is nothing to do."""
    suspects = unaccounted(plan, host, context) if context.variables.repair_allocations else set()
    if not suspects:
        return {}
    min_age = MIN_AGE_THROUGH_PODS if context.variables.transport == "pod" else 0
    return {"leaked": {"addresses": sorted(suspects), "in_use": _in_use(plan, host, context), "min_age": min_age}}


def lost_leases(plan: NetworkPlan, host: Host, context: PlanContext, draining: Draining) -> Order:
    """What an order needs to keep host-local from giving out the addresses of pods whose leases have gone."""
    if not plan.data_plane.has_cni_files or plan.leaves_daemon:
        return {}
    leased = set(host.facts["leases"].get(plan.name, ())) - set(host.facts["held"].get(plan.name, {}).get("seeded", ()))
    by_pod = defaultdict(list)
    for use in context.usage.of(plan.name, host.name):
        by_pod[use.pod].append(use)
    seeds: dict[str, dict[str, str]] = {}
    for pod, uses in by_pod.items():
        for rail in plan.published:
            block = rail.blocks.get(host.name)
            if block and block.is_active:
                for address in sorted(_held_on(rail, block, uses, draining) - leased):
                    seeds.setdefault(attachment_name(plan.name, rail), {}).setdefault(address, pod)
    return {"seeds": seeds} if seeds else {}


def _held_on(rail: Rail, block: Block, uses: list[Use], draining: Draining) -> set[str]:
    """Returns one pod's addresses on a rail, or none if it claims more than host-local gives its interfaces."""
    prefixes = rail.reachable(block, draining)
    named = {address_of(text) for use in uses for text in use.sure_addresses if is_address(text)}
    inside = {address.text(address.first) for address in named if any(prefix.covers(address) for prefix in prefixes)}
    interfaces = max([1, *(use.times_asked for use in uses if use.rail == rail.index)])
    return inside if len(inside) <= interfaces * len(block.prefixes) else set()


def audit(plan: NetworkPlan, context: PlanContext, latest: dict[str, Obj]) -> list[Finding]:
    """Reports leaked leases, and adds a fault for each full block. `latest` are the leases after the nodes' orders."""
    network = plan.network
    if not (network and network.has_blocks and plan.state is NetworkState.ACTIVE and plan.data_plane.has_cni_files):
        return []
    earlier = len(plan.findings)
    withheld = withheld_in(network, context)
    for host in context.hosts.values():
        leases = (latest[host.name] if host.name in latest else host.facts.get("leases", {})).get(plan.name)
        if not leases:
            continue
        suspects = unaccounted(plan, host, context) & set(leases)
        taken = [] if network.subnets else [one for one in leases if context.fabric_addresses.inside(address_of(one))]
        if taken:
            # A container's restart keeps the sandbox, and the address with it.
            fix = "Delete that pod. A new one gets another address."
            message = f"A pod has {join_names(taken, 5)}, which a node or a router has too. {fix}"
            plan.findings.append(failure(host.subject, message, network.subject))
        for rail in plan.published:
            block = rail.blocks.get(host.name)
            for prefix in block.prefixes if block and block.is_active else ():
                inside = {lease for lease in leases if prefix.covers(address_of(lease))}
                starting = sum(not use.addresses for use in context.usage.of(plan.name, host.name, rail.index))
                if _is_full(network, rail, prefix, inside, withheld):
                    cause = f"Its block {prefix.cidr} has no free address: all {len(inside)} are leased."
                    plan.add_fault(host.name, rail, cause, is_passing=True)
                elif len(suspects & inside) <= starting:
                    suspects -= inside
        if suspects:
            plan.leaked[host.name] = suspects
            plan.findings.append(warning(host.subject, _complaint(suspects, context), network.subject))
    return plan.findings[earlier:]


def leaked_leases(plan: NetworkPlan, earlier: Obj, context: PlanContext) -> dict[str, list[str]]:
    """Returns them by node. A node that this run did not reach keeps its `earlier` entry."""
    hosts = (context.hosts[node] for node in earlier if not context.is_gone(node))
    found = {host.name: earlier[host.name] for host in hosts if not host.facts} | plan.leaked
    return {node: sorted(found[node], key=address_of) for node in sorted(found)}


def crowded_nodes(plan: NetworkPlan, context: PlanContext) -> set[str]:
    """Returns the nodes with enough pods to fill a block. Only a visit can tell, since pods write their own status."""
    network = plan.network
    if not (network and network.has_blocks and plan.data_plane.has_cni_files):
        return set()
    withheld, crowded = withheld_in(network, context), set()
    for rail in plan.published:
        for block in rail.active():
            pods = len(context.usage.of(plan.name, block.node, rail.index))
            for prefix in block.prefixes if pods else ():
                if pods >= sum(gap.size for gap in withheld.gaps(network.pod_range(rail.key, prefix))):
                    crowded.add(block.node)
    return crowded


def _complaint(leaked: set[str], context: PlanContext) -> str:
    found = (
        f"{plural(len(leaked), 'host-local lease belongs', 'host-local leases belong')} to no pod: "
        f"{join_names(leaked, 5)}."
    )
    if not context.variables.repair_allocations:
        return f"{found} multinic_repair_allocations=true frees those that nothing on the node holds."
    return (
        f"{found} They are not freed while a sandbox on the node may hold them. "
        "Look with `crictl pods` for one whose pod has gone, and remove it with `crictl rmp --force`."
    )


def _is_full(network: Network, rail: Rail, prefix: Range, leases: set[str], withheld: RangeSet) -> bool:
    usable = withheld.gaps(network.pod_range(rail.key, prefix))
    leased = sum(gap.covers(address_of(lease)) for gap in usable for lease in leases)
    return bool(usable) and leased == sum(gap.size for gap in usable)


def _in_use(plan: NetworkPlan, host: Host, context: PlanContext) -> list[str]:
    named = (found for use in context.usage.of(plan.name, host.name) for found in use.addresses if is_address(found))
    return sorted({address.text(address.first) for address in map(address_of, named)})
