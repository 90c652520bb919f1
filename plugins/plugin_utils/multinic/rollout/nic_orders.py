"""Orders that change a node's NICs: which are held back, in which batches the rest go, and what came of them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ....module_utils.contract import LinkSettings, NodeFacts, Order, merge_links
from ...engine.findings import Finding, failure
from ...engine.overrides import Override
from ...engine.plan.batches import batches
from ..ipam.links import awaits_setup, port_fault, present_by_name, unasked_address
from ..ipam.nic_setup import protected_nics
from ..model.context import Host, PlanContext
from ..model.ledger import Ledger
from ..plan.nic_changes import interruptions, links_of
from ..plan.nodes import with_new_nics
from ..plan.planner import MultinicPlan
from ..plan.unready import no_ready_node

# Without multinic_batch_size: after one node, this share of the fleet at a time, or at least so many nodes.
BATCH_PERCENT, SMALLEST_BATCH = 10, 10
# By network, the settings that a node has recorded for its links.
HeldLinks = dict[str, list[LinkSettings]]


@dataclass
class NicOrders:
    # The nodes that get other settings, and with them those whose links may need a repair.
    changed: set[str] = field(default_factory=set)
    on_trial: set[str] = field(default_factory=set)
    # (network, node) where a network that is served had its order held back.
    unserved: set[tuple[str, str]] = field(default_factory=set)
    needed_overrides: set[Override] = field(default_factory=set)
    findings: list[Finding] = field(default_factory=list)


def review_nic_orders(plan: MultinicPlan, by_node: dict[str, list[Order]]) -> NicOrders:
    """Takes the orders that would interrupt pods out of `by_node`, and tells the others which NICs to leave alone."""
    result = NicOrders()
    context = replace(plan.context, needed_overrides=result.needed_overrides)
    networks = {network.name: network for network in plan.networks}
    ledgers = [ledger for network in plan.networks if (ledger := network.before or network.ledger)]
    for node, sent in list(by_node.items()):
        host = context.hosts[node]
        if not host.is_configurable:
            continue
        held = {name: found.get("links", []) for name, found in host.facts["held"].items()}
        concerned = [order for order in sent if order.get("links") or held.get(order["name"])]
        # A record that is lost leaves only the NICs to tell.
        has_leftovers = not any(held.values()) and any("original" in nic for nic in host.nics)
        concerned = concerned or (sent if has_leftovers else [])
        if not concerned:
            continue
        held_back = _interrupting(host, concerned, held, ledgers, context)
        # The node would take such a network's settings for leftovers, with any one order for its links.
        if lost := _without_record(host, [order for order in sent if order["name"] not in held_back], ledgers):
            harm = (
                f"undo the NIC settings of network {lost}, whose record on the node is lost. "
                f"Resume {lost}, or mend what holds it back."
            )
            held_back = {order["name"]: harm for order in concerned} | held_back
        for name, harm in held_back.items():
            result.findings.append(failure(host.subject, f"Not configured: that would {harm}", str(networks[name].ref)))
            result.unserved |= {(name, node)} if networks[name].network else set()
        by_node[node] = [order for order in sent if order["name"] not in held_back]
        concerned = [order for order in concerned if order["name"] not in held_back]
        if not by_node[node]:
            del by_node[node]
        if not concerned:
            continue
        for order in concerned:
            order["protected"] = sorted(protected_nics(host))
        if _wanted(held, concerned) != _wanted(held, []):
            result.changed.add(node)
        if node in result.changed or has_leftovers or _may_need_repair(host, held):
            result.on_trial.add(node)
    return result


def _wanted(held: HeldLinks, orders: list[Order]) -> dict[str, LinkSettings]:
    return merge_links((held | {order["name"]: order.get("links", []) for order in orders}).values())


def _interrupting(
    host: Host, orders: list[Order], held: HeldLinks, ledgers: list[Ledger], context: PlanContext
) -> dict[str, str]:
    """Returns the networks whose orders must wait for pods to end, each with what it would do and the way out."""
    obstacle = next(interruptions(host, _wanted(held, orders), ledgers, context), "")
    if not obstacle or context.allows("allow_removal_in_use", *(order["name"] for order in orders)):
        return {}
    # A node repairs all of its links with any one order for them.
    is_repair = any(interruptions(host, _wanted(held, []), ledgers, context))
    return {
        order["name"]: f"{obstacle}. Drain the node, or set multinic_allow_removal_in_use={order['name']}."
        for order in orders
        if is_repair or order.get("links", []) != held.get(order["name"], [])
    }


def _without_record(host: Host, orders: list[Order], ledgers: list[Ledger]) -> str:
    """Returns a network that has set up NICs, and has neither a record on the node nor an order to write one."""
    lost = {name for name, found in host.facts["held"].items() if "digest" not in found}
    lost -= {order["name"] for order in orders}
    set_up = {nic["interfaceName"] for nic in host.nics if "original" in nic}
    asked = (
        (ledger.name, link["name"]) for ledger in ledgers if ledger.name in lost for link in links_of(ledger, host)
    )
    return next((name for name, link in asked if link in set_up), "")


def _may_need_repair(host: Host, held: HeldLinks) -> bool:
    """Networks without an order count too, since a node sets all of its links at once."""
    # Only a link that a record has named has its state noted.
    set_up = {nic["interfaceName"] for nic in host.nics if "adminUp" in nic.get("original", ())}
    has_drift = any(host.facts["held"][name].get("drift") for name, links in held.items() if links)
    return has_drift or not set_up <= _wanted(held, []).keys()


def cautious_batches(hosts: list[str], fleet_size: int) -> list[list[str]]:
    """Returns the batches for changes to NICs where the user has chosen none."""
    return batches(hosts[:1], hosts[1:], max(SMALLEST_BATCH, fleet_size * BATCH_PERCENT // 100))


def judge_nics(
    plan: MultinicPlan, seen: dict[str, NodeFacts], confirmed: set[tuple[str, str]]
) -> tuple[MultinicPlan, list[Finding]]:
    """Returns the plan with the NICs as the nodes have `seen` them after their orders, and what is wrong with those.

    Its networks get the faults.
    """
    if seen:
        ledgers = [ledger for network in plan.networks if (ledger := network.ledger)]
        plan = replace(plan, context=with_new_nics(plan.context, seen, ledgers))
    findings = []
    for network in plan.networks:
        known, was_hopeless = len(network.findings), bool(no_ready_node(network))
        for rail in network.published:
            for block in (block for block in rail.active() if block.port.setup or block.node in seen):
                host, cause = plan.context.hosts[block.node], ""
                if (network.name, block.node) not in confirmed and awaits_setup(block.port, host.nics):
                    cause = f"{block.port.master} is not set up yet."
                elif network.network and block.node in seen:
                    cause = port_fault(block.port, present_by_name(host.nics), network.network.plugin_type)
                    if not cause and (network.name, block.node) in confirmed:
                        cause = unasked_address(block.port, host.nics)
                if cause:
                    network.add_fault(block.node, rail, cause)
        findings += network.findings[known:] + ([] if was_hopeless else no_ready_node(network))
    return plan, findings
