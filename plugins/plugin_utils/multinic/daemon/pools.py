"""IPPools: one per block. The daemon owns their `allocations`, so nothing here writes that field after creation."""

from __future__ import annotations

import json
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ....module_utils.common import drop_empty, parse_object
from ...engine.findings import Finding, Refusal, failure, join_names, warning
from ...engine.kube import changes
from ...engine.kube.changes import Change
from ...engine.kube.objects import Obj, Ref, Snapshot, annotations_of, with_metadata
from ..model.addresses import RangeSet, address_of, network_of
from ..model.context import PlanContext, node_subject
from ..model.kinds import NETWORK, POOL, ROLE
from ..model.ledger import Block, Ledger, Rail, pool_name
from ..model.ledger_spec import parse_ledger
from ..model.network_plan import Pools
from .allocations import living, unrecorded
from .takeover import as_ours, released

# What a pool does not say of its rail, and a lost ledger needs.
RAIL_ANNOTATION = "multinic.fms.io/rail"


@dataclass
class PoolChanges:
    writes: list[Change] = field(default_factory=list)
    deletes: list[Change] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def pools_by_network(live: Snapshot) -> dict[str, Pools]:
    found: dict[str, Pools] = defaultdict(dict)
    for ref, pool in live[POOL].items():
        if "spec" in pool:
            found[pool["spec"]["netAttachDef"]][ref] = pool
    return dict(found)


def plan_pools(
    name: str, ledger: Ledger | None, pools: Pools, context: PlanContext, withheld: RangeSet | None = None
) -> PoolChanges:
    """Without a ledger, or with a removed one, every pool goes. `withheld` is what no pod may get."""
    result, scope, unwanted = PoolChanges(), str(Ref(NETWORK, name)), dict(pools)
    is_served = ledger is not None and ledger.removed_at is None
    for rail in ledger.rails if ledger and is_served else ():
        for block in (block for block in rail.blocks.values() if block.prefixes):
            ref, host = Ref(POOL, pool_name(name, block.prefixes[0].cidr)), context.hosts.get(block.node)
            live = unwanted.pop(ref, None)
            if host and host.paused:
                continue
            if block.is_active and ledger:
                _serve(_pool(ledger, rail, block, withheld or RangeSet()), live, context, result, scope)
            elif live and host and (host.exists or host.decommissioned) and not live["spec"]["allocations"]:
                unwanted[ref] = live
    for ref, pool in unwanted.items():
        subject, holders = node_subject(pool["spec"]["hostName"]), living(pool, context) if is_served else []
        if holders:
            result.findings.append(
                warning(subject, f"{ref} is in no ledger, but stays for {join_names(holders, 5)}.", scope)
            )
        else:
            result.deletes += changes.delete(ROLE.name, POOL, as_ours(pool), subject, scope)
    return result


def claims_from_pools(name: str, pools: Pools) -> dict[str, Ledger]:
    """Node -> its blocks. Pools are in the cluster, so no node needs to be asked."""
    claims: dict[str, Ledger] = {}
    for pool in pools.values():
        spec, rail = pool["spec"], parse_object(annotations_of(pool).get(RAIL_ANNOTATION))
        with suppress(Refusal, KeyError, ValueError):
            whole, block = network_of(spec["vlanCIDR"]), network_of(spec["podCIDR"])
            host = spec | {"hostIndex": (block.first - whole.first) // block.size, "hostIP": ""}
            config = {
                "name": name,
                "type": "",
                "subnet": rail["subnet"],
                "masterNets": [],
                "interfaceBlock": rail["interfaceBlock"],
                "hostBlock": whole.host_bits - block.host_bits,
            }
            entry = rail | {"vlanCIDR": spec["vlanCIDR"], "hosts": [host]}
            claim = parse_ledger(name, {"config": config, "cidr": [entry], "tableName": rail.get("tableName", "")})
            claims.setdefault(spec["hostName"], replace(claim, rails=[])).rails += claim.rails
    return claims


def _pool(ledger: Ledger, rail: Rail, block: Block, withheld: RangeSet) -> Obj:
    prefix, config = block.prefixes[0], ledger.config
    # The daemon counts from the address as it is written, so host bits would shift what it skips.
    written = (network_of(text).cidr if "/" in text else text for text in config.get("excludeCIDRs", ()))
    inside = [text for text in written if prefix.covers(network_of(text))]
    # The daemon's search for a free address goes wrong on one that is listed twice, or on the block's first.
    listed, issued = RangeSet(map(network_of, inside)), prefix._replace(first=prefix.first + 1, last=prefix.last - 1)
    inside += [cidr for found in withheld.inside(issued) for gap in listed.gaps(found) for cidr in gap.cidrs()]
    spec = {
        "podCIDR": prefix.cidr,
        "vlanCIDR": rail.ranges[0].cidr,
        "netAttachDef": ledger.name,
        "hostName": block.node,
        "interfaceName": block.port.interface,
        "excludes": sorted(inside, key=address_of),
    }
    about = {
        "interfaceIndex": rail.index,
        "netAddress": rail.net_address,
        **{key: config[key] for key in ("subnet", "interfaceBlock")},
        **drop_empty({"tableName": ledger.table_name}),
    }
    # The daemon finds its pools by these two labels alone.
    pool = POOL.new(pool_name(ledger.name, prefix.cidr), spec=spec)
    return with_metadata(pool, {"hostname": block.node, "netname": ledger.name}, {RAIL_ANNOTATION: json.dumps(about)})


def _serve(wanted: Obj, live: Obj | None, context: PlanContext, result: PoolChanges, scope: str) -> None:
    subject, metadata = node_subject(wanted["spec"]["hostName"]), wanted["metadata"]
    holders = unrecorded(wanted["spec"] | {"allocations": []}, context) if live is None else set()
    if holders:
        message = (
            f"{POOL.ref(wanted)} is gone, and a new one would issue {join_names(holders)} again. "
            "It is made once those pods end."
        )
        result.findings.append(failure(subject, message, scope))
    elif live is None:
        empty = wanted | {"spec": wanted["spec"] | {"allocations": []}}
        result.writes += [
            replace(change, scope=scope) for change in changes.record(ROLE.name, POOL, empty, None, subject)
        ]
    elif "deletionTimestamp" in live["metadata"]:
        message = f"{POOL.ref(live)} is Terminating. It is made anew once it has no allocations and has gone."
        result.findings.append(failure(subject, message, scope))
    else:
        desired = with_metadata(as_ours(released(live)), metadata["labels"], metadata["annotations"])
        result.writes += changes.patch(POOL, desired | {"spec": live["spec"] | wanted["spec"]}, live, subject, scope)
