"""Rebuild a ledger that was deleted, or restored from an older backup, from what the nodes hold."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from ..engine.findings import Refusal
from .ledger import Ledger, parse_ledger
from .world import World


def read_claims(name: str, world: World) -> dict[str, Ledger]:
    """Node -> its own part of the ledger, as it was last told."""
    claims = {}
    for host in world.hosts.values():
        claim = host.facts.get("held", {}).get(name, {}).get("claim")
        # A record in another node's name came with a cloned disk or a renamed machine.
        if claim and claim.get("node") == host.name:
            with suppress(Refusal):
                claims[host.name] = parse_ledger(name, claim)
                claims[host.name].serial = host.facts["fences"][name]["serial"]
    return claims


def newest_serial(name: str, uid: str, world: World) -> int:
    fences = (host.facts.get("fences", {}).get(name) for host in world.hosts.values())
    return max((fence["serial"] for fence in fences if fence and fence["ledger_uid"] == uid), default=0)


def unheard(world: World) -> list[str]:
    """The nodes that could hold a block, and have not said in this run what they hold."""
    return [
        host.name
        for host in world.hosts.values()
        if not host.facts
        and host.nics
        and host.name not in world.policy.release_nodes
        and (host.inventory_name or not host.has_unmanaged_facts)
    ]


def absorb(ledger: Ledger, claims: dict[str, Ledger]) -> None:
    """Record each claim that fits, newest first. One that does not is stale, and its node gets repaired."""
    holders = {(rail.index, block.index): node for rail in ledger.rails for node, block in rail.blocks.items()}
    absorbed: set[str] = set()
    for node, claim in sorted(claims.items(), key=lambda item: (-item[1].serial, item[0])):
        for claimed, block in claim.blocks_of(node) if _same_geometry(ledger, claim) else ():
            if not any(rail.index == claimed.index or rail.key == claimed.key for rail in ledger.rails):
                ledger.rails.append(replace(claimed, blocks={}))
            rail = next((rail for rail in ledger.rails if rail.index == claimed.index), None)
            holder = holders.get((claimed.index, block.index))
            # A node that has heard from a later ledger knows better than this one.
            is_better = claim.serial > ledger.serial and holder not in absorbed
            if rail and (is_better or (holder is None and node not in rail.blocks)):
                if holder in rail.blocks and rail.blocks[holder].index == block.index:
                    del rail.blocks[holder]
                rail.blocks[node], holders[rail.index, block.index] = block, node
        absorbed.add(node)


def _same_geometry(one: Ledger, other: Ledger) -> bool:
    return all(one.config.get(key) == other.config.get(key) for key in ("subnet", "interfaceBlock", "hostBlock"))
