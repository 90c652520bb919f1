"""A ledger as it is stored: the spec of a CIDR object."""

from __future__ import annotations

from operator import attrgetter

from ....module_utils.common import drop_empty
from ....module_utils.contract import TABLE_PREFIX
from ...engine.findings import Refusal, join_names
from ...engine.kube.conditions import seconds_of, timestamp
from ...engine.kube.objects import Obj
from .accepted_spec import parse_accepted
from .addresses import Range, network_of
from .data_planes import DataPlane
from .ledger import Block, FormerBlock, Ledger, Port, Rail, Setup, pool_name

_SETUP_FIELDS = ("mtu", "vfs", "vlan", "vlanInterface", "address", "kept")
_UPSTREAMS_FIELDS = {"hostIndex", "hostName", "interfaceName", "hostIP", "podCIDR", "ippool"}


def ledger_spec(ledger: Ledger) -> Obj:
    former = [former_entry(old) for old in sorted(ledger.former)]
    nodes = ledger.nodes()
    ours = {
        "serial": ledger.serial,
        "dataPlane": ledger.data_plane.value,
        "staleRoutes": ledger.stale_routes,
        "staleDaemons": ledger.stale_daemons,
        "tableName": ledger.table_name,
        "acceptedSpec": ledger.accepted,
        "formerBlocks": former,
        "awaiting": sorted(ledger.awaiting),
        "trustedSerial": ledger.trusted_serial if ledger.awaiting else None,
        "goneAt": {node: timestamp(since) for node, since in ledger.gone_at.items() if node in nodes},
        "removedAt": _time_text(ledger.removed_at),
    }
    entries = [
        rail_entry(ledger, rail, sorted(rail.blocks.values(), key=attrgetter("index")))
        | drop_empty({"deadLinks": rail.dead_links or None, "provisional": rail.is_provisional or None})
        for rail in sorted(ledger.rails, key=lambda rail: rail.index)
    ]
    return {"config": ledger.config, "cidr": entries, **drop_empty(ours)}


def rail_entry(ledger: Ledger, rail: Rail, blocks: list[Block]) -> Obj:
    upstream = {"netAddress": rail.net_address, "interfaceIndex": rail.index, "vlanCIDR": _first(rail.ranges)}
    ours = {"name": rail.name, "vlanCIDR6": _second(rail.ranges)}
    ours |= {"hostSubnet": rail.host_subnet.cidr} if rail.host_subnet else {}
    return upstream | drop_empty(ours) | {"hosts": [_host_entry(ledger, block) for block in blocks]}


def _host_entry(ledger: Ledger, block: Block) -> Obj:
    port, cidr = block.port, _first(block.prefixes)
    entry: Obj = {
        "hostIndex": block.index,
        "hostName": block.node,
        "interfaceName": port.interface,
        "hostIP": port.address,
        "podCIDR": cidr,
    }
    if cidr:
        entry["ippool"] = pool_name(ledger.name, cidr)
    if port.lent_addresses:
        entry["lentAddresses"] = list(port.lent_addresses)
    if len(block.prefixes) > 1:
        entry["podCIDR6"] = block.prefixes[1].cidr
    if port.address6:
        entry["hostIP6"] = port.address6
    if port.gateways:
        entry["gateways"] = list(port.gateways)
    if block.pending:
        entry["pending"] = True
    if block.cleaned:
        entry["cleaned"] = True
    if block.retired_at is not None:
        entry["retiredAt"] = timestamp(block.retired_at)
    if block.successor:
        entry["successor"] = block.successor
    if port.setup:
        entry["host"] = _setup_entry(port.setup)
    return entry


def former_entry(old: FormerBlock) -> Obj:
    place = {"hostName": old.node, "interfaceIndex": old.rail_index, "podCIDR": old.prefix.cidr}
    return place | {"retiredAt": timestamp(old.retired_at)} | ({"draining": True} if old.is_draining else {})


def _setup_entry(setup: Setup) -> Obj:
    return {key: value for key, value, unset in zip(_SETUP_FIELDS, setup, Setup(), strict=True) if value != unset}


def _parse_setup(entry: Obj) -> Setup:
    setup = Setup._make(entry.get(key, unset) for key, unset in zip(_SETUP_FIELDS, Setup(), strict=True))
    if setup.address:
        network_of(setup.address)
    return setup


def parse_ledger(name: str, spec: Obj) -> Ledger:
    names: dict[str, str] = {}
    try:
        if "damagedShards" in spec:
            raise ValueError(f"its shard {join_names(spec['damagedShards'])} is missing or was edited")
        if spec.get("shards"):
            raise ValueError("it was read without its shards")
        ledger = Ledger(
            name=name,
            config=dict(spec["config"]),
            rails=[_parse_rail(entry, names) for entry in spec["cidr"]],
            serial=int(spec.get("serial", 0)),
            accepted=spec.get("acceptedSpec", ""),
            former=[_parse_former(old) for old in spec.get("formerBlocks", ())],
            awaiting=list(spec.get("awaiting", ())),
            trusted_serial=int(spec.get("trustedSerial", 0)),
            gone_at={node: seconds_of(since) for node, since in spec.get("goneAt", {}).items()},
            removed_at=_time(spec.get("removedAt")),
            # The operator's ledgers have no such field.
            data_plane=DataPlane(spec.get("dataPlane", "daemon")),
            stale_routes=list(spec.get("staleRoutes", ())),
            stale_daemons=dict(spec.get("staleDaemons", {})),
            table_name=spec.get("tableName", ""),
        )
        ledger.ranges()
        parse_accepted(ledger.accepted)
        if ledger.table_name not in ("", TABLE_PREFIX + name):
            raise ValueError("tableName is not this network's")
        list(map(network_of, ledger.config.get("excludeCIDRs") or ()))
        if (
            not len({rail.index for rail in ledger.rails})
            == len({rail.key for rail in ledger.rails})
            == len(ledger.rails)
        ):
            raise ValueError("a rail or an interfaceIndex is listed twice")
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        fix = "Undo the edit, or delete it, and a run rebuilds it." if "serial" in spec else "Correct it by hand."
        raise Refusal(f"CIDR {name} is damaged: {error}. {fix}") from None
    return ledger


def _parse_former(entry: Obj) -> FormerBlock:
    prefix, since = network_of(entry["podCIDR"]), seconds_of(entry["retiredAt"])
    return FormerBlock(entry["hostName"], entry["interfaceIndex"], prefix, since, entry.get("draining", False))


def _parse_rail(entry: Obj, names: dict[str, str]) -> Rail:
    """Through `names` the rails share one copy of each node's name, which every pass over a fleet compares."""
    ranges = _prefixes(entry, "vlanCIDR", "vlanCIDR6")
    rail = Rail(int(entry["interfaceIndex"]), entry.get("name", ""), entry["netAddress"], ranges)
    rail.dead_links, hosts = int(entry.get("deadLinks", 0)), entry.get("hosts") or ()
    rail.host_subnet = network_of(entry["hostSubnet"]) if "hostSubnet" in entry else None
    rail.is_provisional = entry.get("provisional", False)
    for host in hosts:
        node = names.setdefault(host["hostName"], host["hostName"])
        rail.blocks[node] = _parse_block(node, host)
    if len({block.index for block in rail.blocks.values()}) < len(hosts):
        raise ValueError(f"rail {rail.index} lists a node or a hostIndex twice")
    if not rail.name:
        network_of(rail.net_address)
    return rail


def _parse_block(node: str, host: Obj) -> Block:
    # Most of a large fleet's entries.
    if host.keys() == _UPSTREAMS_FIELDS and host["podCIDR"]:
        prefixes = (network_of(host["podCIDR"]),)
        return Block(int(host["hostIndex"]), node, Port(host["interfaceName"], host["hostIP"]), prefixes)
    port = Port(
        host["interfaceName"],
        host["hostIP"],
        host.get("hostIP6", ""),
        tuple(host.get("gateways", ())),
        tuple(host.get("lentAddresses", ())),
        _parse_setup(host["host"]) if "host" in host else None,
    )
    return Block(
        int(host["hostIndex"]),
        node,
        port,
        _prefixes(host, "podCIDR", "podCIDR6"),
        host.get("pending", False),
        _time(host.get("retiredAt")),
        host.get("cleaned", False),
        host.get("successor", ""),
    )


def _prefixes(entry: Obj, key: str, key6: str) -> tuple[Range, ...]:
    first, second = entry[key], entry.get(key6)
    return ((network_of(first),) if first else ()) + ((network_of(second),) if second else ())


def _first(prefixes: tuple[Range, ...]) -> str:
    return prefixes[0].cidr if prefixes else ""


def _second(prefixes: tuple[Range, ...]) -> str:
    return prefixes[1].cidr if prefixes[1:] else ""


def _time(text: str | None) -> int | None:
    return seconds_of(text) if text else None


def _time_text(seconds: int | None) -> str | None:
    return None if seconds is None else timestamp(seconds)
