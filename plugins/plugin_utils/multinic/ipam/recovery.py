"""Rebuild a ledger that was deleted, or restored from an older backup, from what the nodes hold."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from ....module_utils.common import plural
from ....module_utils.contract import Fence
from ...engine.findings import Refusal, join_names, warning
from ..model.addresses import address_of
from ..model.context import Host, PlanContext
from ..model.data_planes import DataPlane
from ..model.kinds import READY_PREFIX
from ..model.ledger import Block, FormerBlock, Ledger, Rail
from ..model.ledger_spec import parse_ledger
from ..model.network_plan import NetworkPlan


def read_claims(name: str, context: PlanContext) -> dict[str, Ledger]:
    """Node -> its own part of the ledger, as it was last told."""
    claims = {}
    for host in context.hosts.values():
        claim = host.facts.get("held", {}).get(name, {}).get("claim")
        # A record in another node's name came with a cloned disk or a renamed machine.
        if claim and claim.get("node") == host.name:
            with suppress(Refusal):
                claims[host.name] = parse_ledger(name, claim)
                claims[host.name].serial = host.facts["fences"][name]["serial"]
    return claims


def recover(plan: NetworkPlan, context: PlanContext, uid: str, published_serial: int) -> bool:
    """Returns whether the ledger can be trusted to know every block that is out, after rebuilding it if need be."""
    ledger = plan.ledger.copy() if plan.ledger else None
    fences = _fences(plan.name, context)
    serials = [fence["serial"] for fence in fences.values() if fence["ledger_uid"] == uid]
    newest = max([published_serial, *serials])
    if ledger is None:
        is_lost = plan.had_ledger
    else:
        is_lost = newest > ledger.serial
        is_lost |= not serials and _claims_to_have_told(ledger, plan.claims.keys() & fences.keys())
        is_lost |= context.variables.may_be_restored and _lacks_a_claim(ledger, plan)
        is_lost |= bool(_labelled_strangers(plan, ledger, context) - set(ledger.awaiting))
    is_being_rebuilt = bool(ledger and ledger.awaiting)
    if not is_lost and not is_being_rebuilt:
        return True
    if ledger is None and plan.pools and not plan.claims:
        plan.refuse(
            "The operator's CIDR is gone, and its pools do not say enough to rebuild it. Restore it from a backup."
        )
        return False

    silent = []
    # Only in the node data plane do the nodes alone know which blocks are out.
    if plan.recorded_plane in (DataPlane.NODE, DataPlane.UNDECIDED):
        silent = _silent_holders(plan, ledger, is_lost, published_serial, context)
    plan.ledger = ledger = _starting_point(plan, ledger)
    if ledger:
        if not ledger.awaiting:
            ledger.trusted_serial = ledger.serial
        _absorb(ledger, plan.claims, context)
        ledger.awaiting = silent
        ledger.serial = max(newest, ledger.serial, *(claim.serial for claim in plan.claims.values()))
    if is_lost and plan.claims:
        lost = "Its ledger was lost or out of date, and"
        rebuilt = f"rebuilt from what {plural(len(plan.claims), 'node holds', 'nodes hold')}."
        plan.findings.append(warning(str(plan.ref), f"{lost} is {rebuilt}", would=f"{lost} would be {rebuilt}"))
    if silent:
        plan.refuse(
            "Its ledger was lost, and "
            f"{plural(len(silent), 'node has not said what it holds', 'nodes have not said what they hold')}: "
            f"{join_names(silent)}. "
            "Nothing changes until a run reaches them. Name any that hold nothing in multinic_release_nodes."
        )
    return not silent


def _fences(name: str, context: PlanContext) -> dict[str, Fence]:
    """Node -> the UID and serial of the newest ledger that it has seen."""
    return {
        host.name: host.facts["fences"][name] for host in context.hosts.values() if name in host.facts.get("fences", {})
    }


def _claims_to_have_told(ledger: Ledger, nodes: set[str]) -> bool:
    """Of nodes that have never seen its UID, that shows a copy made from a backup."""
    return any(not block.pending for node in nodes for _rail, block in ledger.blocks_of(node))


def _lacks_a_claim(ledger: Ledger, plan: NetworkPlan) -> bool:
    """Whether a node holds a block that the ledger has given to nobody."""
    recorded = {prefix for rail in ledger.rails for block in rail.blocks.values() for prefix in block.prefixes}
    recorded |= {old.prefix for old in ledger.former}
    claimed = (block for node, claim in plan.claims.items() for _rail, block in claim.blocks_of(node))
    return any(recorded.isdisjoint(block.prefixes) for block in claimed if block.prefixes)


def _labelled_strangers(plan: NetworkPlan, ledger: Ledger | None, context: PlanContext) -> set[str]:
    """Returns the unheard Nodes that a run has labelled as ready for the network, and that the ledger does not know."""
    if ledger and (not ledger.data_plane.has_cni_files or not ledger.has_blocks or ledger.removed_at is not None):
        return set()
    # Until it is heard, a node that the ledger awaits is known by name only.
    known = ledger.nodes() - set(ledger.awaiting) if ledger else set()
    return {
        host.name
        for host in context.hosts.values()
        if not (host.name in known or host.decommissioned or host.name in context.variables.release_nodes)
        and any(label.rpartition("-")[0] == READY_PREFIX + plan.name for label in host.labels)
        and not _is_heard(host.name, plan, context)
    }


def _silent_holders(
    plan: NetworkPlan, ledger: Ledger | None, is_lost: bool, published_serial: int, context: PlanContext
) -> list[str]:
    """The nodes that could hold a block that the ledger lacks, and have not said in this run what they hold."""
    awaited = set(ledger.awaiting) if ledger else set()
    possible = _labelled_strangers(plan, ledger, context)
    for host in context.hosts.values():
        if (is_lost or host.name in awaited) and _could_hold_a_block(host, awaited, context):
            possible.add(host.name)

    known_up_to = published_serial
    if ledger:
        known_up_to = ledger.trusted_serial if awaited else ledger.serial
    listed = _listed_since(known_up_to, plan.name, context)
    if ledger and not is_lost:
        # While the ledger is being rebuilt, a node that has been heard is in it.
        listed -= ledger.nodes() - awaited
    unreleased = (possible | listed) - set(context.variables.release_nodes)
    return sorted(node for node in unreleased if not _is_heard(node, plan, context))


def _could_hold_a_block(host: Host, awaited: set[str], context: PlanContext) -> bool:
    if host.inventory_name:
        return True
    if host.has_unmanaged_facts:
        return False
    if host.nics or (host.name in awaited and not host.exists):
        return True
    # Its HostInterface may be lost as well. Only a whole inventory shows that a Node is none of ours.
    return not context.heard_whole_inventory


def _listed_since(serial: int, name: str, context: PlanContext) -> set[str]:
    """The nodes that had blocks by the newest list that any node keeps, if that is from a later ledger."""
    lists = (host.facts.get("held", {}).get(name, {}).get("holders") for host in context.hosts.values())
    latest = max(filter(None, lists), key=lambda holders: holders["serial"], default=None)
    return set(latest["nodes"]) if latest and latest["serial"] > serial else set()


def _is_heard(node: str, plan: NetworkPlan, context: PlanContext) -> bool:
    host = context.hosts.get(node)
    # One that was asked in the wrong directory has said nothing.
    return bool(host and host.facts and not host.via_daemon and (node in plan.claims or not host.former_conf_dir))


def _starting_point(plan: NetworkPlan, ledger: Ledger | None) -> Ledger | None:
    """The stored ledger, unless the nodes have been renumbered since."""
    latest = max(plan.claims.values(), key=lambda claim: claim.serial, default=None)
    if latest is None or (ledger and (latest.serial <= ledger.serial or _same_geometry(ledger, latest))):
        return ledger
    return Ledger(plan.name, latest.config, data_plane=plan.recorded_plane or DataPlane.NODE)


def _absorb(ledger: Ledger, claims: dict[str, Ledger], context: PlanContext) -> None:
    """Record each claim that fits, newest first. One that does not is stale, and its node gets repaired."""
    if ledger.data_plane.has_cni_files:
        _mark_unsent(ledger, claims, context)
    holders = {(rail.index, block.index): node for rail in ledger.rails for node, block in rail.blocks.items()}
    unsettled = set(claims)
    for node, claim in sorted(claims.items(), key=lambda item: (-item[1].serial, item[0])):
        for claimed, block in claim.blocks_of(node):
            rail = _rail_for(claimed, claim, ledger)
            if rail is None:
                drains = _was_split_since(claim, ledger)
                _reserve(ledger, [FormerBlock(node, claimed.index, one, context.now, drains) for one in block.prefixes])
                continue
            rival = rail.blocks.get(holders.get((rail.index, block.index), ""))
            if rival and rival.index != block.index:
                rival = None
            is_newer = claim.serial > ledger.trusted_serial
            if rival is None:
                wins = is_newer or node not in rail.blocks
            else:
                wins = is_newer and _yields(rival, ledger, claims, unsettled)
            if wins:
                rail.blocks.pop(rival.node if rival else node, None)
                rail.blocks[node] = block
                holders[rail.index, block.index] = node
        unsettled.discard(node)
        _reserve(ledger, claim.former)
        _reserve_leases(ledger, node, context)


def _mark_unsent(ledger: Ledger, claims: dict[str, Ledger], context: PlanContext) -> None:
    """A node that answers and claims nothing does not have its blocks, whatever the ledger says."""
    for rail in ledger.rails:
        for node, block in rail.blocks.items():
            if node in context.hosts and context.hosts[node].is_configurable and node not in claims:
                rail.blocks[node] = block._replace(pending=True)


def _rail_for(claimed: Rail, claim: Ledger, ledger: Ledger) -> Rail | None:
    """The ledger's rail for a claimed one, added if there is room. None where the claim is from another layout."""
    if not _same_geometry(ledger, claim):
        return None
    if not any(claimed.index == rail.index or claimed.key == rail.key for rail in ledger.rails):
        ledger.rails.append(replace(claimed, blocks={}))
    return next((rail for rail in ledger.rails if rail.index == claimed.index), None)


def _yields(rival: Block, ledger: Ledger, claims: dict[str, Ledger], unsettled: set[str]) -> bool:
    """A node that has heard from a later ledger knows better than the backup, but not than a later node."""
    if rival.pending or rival.node in unsettled or rival.node in ledger.awaiting:
        return True
    return not ledger.awaiting and rival.node not in claims


def _reserve_leases(ledger: Ledger, node: str, context: PlanContext) -> None:
    """Reserves the addresses outside a node's blocks that its pods have from before a renumbering."""
    if node not in context.hosts:
        return
    own = [prefix for _rail, block in ledger.blocks_of(node) for prefix in block.prefixes]
    leases = map(address_of, context.hosts[node].facts.get("leases", {}).get(ledger.name, ()))
    outside = (lease for lease in leases if not any(prefix.covers(lease) for prefix in own))
    _reserve(ledger, [FormerBlock(node, -1, lease, context.now) for lease in outside])


def _reserve(ledger: Ledger, blocks: list[FormerBlock]) -> None:
    ledger.former += [
        new
        for new in blocks
        if not any(old.node == new.node and old.prefix.covers(new.prefix) for old in ledger.former)
    ]


def _was_split_since(claim: Ledger, ledger: Ledger) -> bool:
    has_same_rails = all(claim.config.get(key) == ledger.config.get(key) for key in ("subnet", "interfaceBlock"))
    is_coarser = claim.config.get("hostBlock", 0) < ledger.config.get("hostBlock", 0)
    return has_same_rails and is_coarser and ledger.data_plane.has_cni_files


def _same_geometry(one: Ledger, other: Ledger) -> bool:
    return all(one.config.get(key) == other.config.get(key) for key in ("subnet", "interfaceBlock", "hostBlock"))
