"""The CIDR object: which node holds which block. It is state, and is never recomputed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

from ...engine.kube.objects import Obj
from .addresses import Range, is_address, network_of
from .copies import with_own_containers
from .data_planes import DataPlane


class Setup(NamedTuple):
    """What `host` and `vlan` give a node's NIC, which is brought up too."""

    mtu: int | None = None
    vfs: int | None = None
    vlan: int = 0
    # Empty where the VFs tag instead.
    vlan_interface: str = ""
    # With its length, on the link that pods are on.
    address: str = ""
    # The link had it already, so it is the host's to set.
    is_kept: bool = False


class Port(NamedTuple):
    """A node's NIC on a rail."""

    interface: str
    address: str = ""
    address6: str = ""
    gateways: tuple[str, ...] = ()
    # With host-device-ipam, the addresses that go into the pod with the NIC.
    lent_addresses: tuple[str, ...] = ()
    setup: Setup | None = None

    @property
    def master(self) -> str:
        """The link that pods are on."""
        return self.setup.vlan_interface or self.interface if self.setup else self.interface

    @property
    def vlan(self) -> int:
        return self.setup.vlan if self.setup else 0

    def next_hop(self, version: int) -> str:
        return self.address6 if version == 6 else self.address if ":" not in self.address else ""


class Block(NamedTuple):
    index: int  # type: ignore[assignment]
    node: str
    port: Port
    prefixes: tuple[Range, ...]
    # No run has yet sent it to the node.
    pending: bool = False
    # The node no longer uses it, but may still have files that name it.
    retired_at: int | None = None
    # Retired, and confirmed clean. It is kept for the node's return, unless the rail runs out.
    cleaned: bool = False
    # Retired, and to go to this node once it is free.
    successor: str = ""

    @property
    def is_active(self) -> bool:
        return self.retired_at is None

    def __reduce__(self) -> tuple[Callable[..., Block], tuple[Any, ...]]:
        # Each step hands the next a fleet's blocks, and plain tuples are pickled faster than named ones.
        state = self.pending, self.retired_at, self.cleaned, self.successor
        return _unpickled, (self.index, self.node, tuple(self.port), [*map(tuple, self.prefixes)], *state)


def _unpickled(index: int, node: str, port: tuple[Any, ...], prefixes: list[tuple[int, ...]], *state: Any) -> Block:
    return Block(index, node, Port._make(port), tuple(map(Range._make, prefixes)), *state)


class FormerBlock(NamedTuple):
    """A block from before a renumbering, a split or a replacement, which the node or its running pods may still use."""

    node: str
    rail_index: int
    prefix: Range
    retired_at: int
    # Its pods are to keep their peers: see `Ledger.draining`.
    is_draining: bool = False


# By node.
Draining = dict[str, list[FormerBlock]]


@dataclass
class Rail:
    index: int
    name: str
    net_address: str
    ranges: tuple[Range, ...]
    blocks: dict[str, Block] = field(default_factory=dict)
    # How many nodes would be on it but for a dead link.
    dead_links: int = 0
    # Where its NICs get their own addresses.
    host_subnet: Range | None = None
    # It was discovered on one node alone, and may turn out to be a spare port.
    is_provisional: bool = False

    @property
    def key(self) -> str:
        return self.name or self.net_address

    def active(self) -> list[Block]:
        return sorted([block for block in self.blocks.values() if block.retired_at is None], key=attrgetter("index"))

    def active_nodes(self) -> set[str]:
        return {node for node, block in self.blocks.items() if block.retired_at is None}

    @property
    def is_idle(self) -> bool:
        return not any(block.is_active for block in self.blocks.values())

    def awaits_exchange(self, block: Block) -> bool:
        """Whether a block is to go to a successor that has one of its own."""
        own = self.blocks.get(block.successor)
        return bool(block.prefixes and own and own.is_active)

    def reachable(self, block: Block, draining: Draining) -> list[Range]:
        """Returns what must be routed to a block's node: its draining blocks on this rail, and then the block."""
        earlier = (old.prefix for old in draining.get(block.node, ()) if old.rail_index == self.index)
        return [*earlier, *block.prefixes]


@dataclass
class Ledger:
    name: str
    config: Obj
    rails: list[Rail] = field(default_factory=list)
    serial: int = 0
    # The last spec that passed every check, as JSON. It is served while the intent is refused or gone.
    accepted: str = ""
    former: list[FormerBlock] = field(default_factory=list)
    # After a loss of the ledger: nodes that may hold blocks that it does not know of.
    awaiting: list[str] = field(default_factory=list)
    # Meanwhile, the serial up to which the ledger knew what the nodes were told.
    trusted_serial: int = 0
    # When each deleted Node that still has a reservation was first seen gone.
    gone_at: dict[str, int] = field(default_factory=dict)
    removed_at: int | None = None
    data_plane: DataPlane = DataPlane.NODE
    # "<destination> <next hop>" of routes that nodes may still have, where only the daemon could take them out.
    stale_routes: list[str] = field(default_factory=list)
    # Of the daemon's routing table, where that is not the network's.
    table_name: str = ""
    # Node -> the UID of its daemon's pod, while that has a NIC's old name cached.
    stale_daemons: dict[str, str] = field(default_factory=dict)

    @property
    def has_blocks(self) -> bool:
        return "foreignRanges" not in self.config

    @property
    def has_routes(self) -> bool:
        return bool(self.config.get("vlanMode", "l2") != "l2")

    def copy(self) -> Ledger:
        """Returns a ledger that can be changed without changing this one. Blocks are immutable, and so are shared."""
        other = with_own_containers(self)
        other.rails = [with_own_containers(rail) for rail in self.rails]
        return other

    def rail(self, key: str) -> Rail | None:
        return next((rail for rail in self.rails if rail.key == key), None)

    def blocks_of(self, node: str) -> Iterator[tuple[Rail, Block]]:
        return ((rail, rail.blocks[node]) for rail in self.rails if node in rail.blocks)

    def nodes(self) -> set[str]:
        """Every node that holds, or may hold, something."""
        return {old.node for old in self.former}.union(self.awaiting, *(rail.blocks for rail in self.rails))

    def nodes_with_setups(self) -> set[str]:
        return {node for rail in self.rails for node, block in rail.blocks.items() if block.port.setup}

    def nic_addresses(self) -> Iterator[tuple[str, str]]:
        """Yields each (node, address) that is out of host.subnet, or reserved there."""
        blocks = (block for rail in self.rails for block in rail.blocks.values())
        return (
            (block.node, block.port.setup.address) for block in blocks if block.port.setup and block.port.setup.address
        )

    def node_addresses(self) -> Iterator[str]:
        """Where pods share the nodes' networks: what the nodes and their routers had when last seen."""
        for rail in () if self.config.get("subnet") else self.rails:
            for block in rail.active():
                yield from filter(is_address, (block.port.address, block.port.address6, *block.port.gateways))

    def ranges(self) -> list[Range]:
        """What no other network may use."""
        written = [self.config.get("subnet"), self.config.get("ipv6Subnet"), *self.config.get("foreignRanges", ())]
        subnets = [network_of(text) for text in written if text]
        return (subnets or [found for rail in self.rails for found in rail.ranges]) + [
            old.prefix for old in self.former
        ]

    def draining(self) -> Draining:
        """Returns the earlier blocks that are routed like a node's own, and that only the node's word frees.

        Once the node has left the rail, or the rail has moved, they are reserved like any other former block.
        """
        rails = {rail.index: rail for rail in self.rails}
        found: Draining = {}
        for old in sorted(old for old in self.former if old.is_draining and old.rail_index in rails):
            rail = rails[old.rail_index]
            block = rail.blocks.get(old.node)
            if block and block.is_active and any(whole.covers(old.prefix) for whole in rail.ranges):
                found.setdefault(old.node, []).append(old)
        return found

    def nodes_with_reservations(self) -> set[str]:
        """Returns the nodes that have a former block which is not draining."""
        draining = self.draining()
        return {old.node for old in self.former if old not in draining.get(old.node, ())}

    def release(self, is_free: Callable[[str, tuple[Range, ...]], bool], now: int) -> None:
        """Drop the reserved blocks for which `is_free(node, prefixes)` holds, or pass them to their successors."""
        draining = {old for formers in self.draining().values() for old in formers}
        self.former = [old for old in self.former if old in draining or not is_free(old.node, (old.prefix,))]
        for rail in self.rails:
            for node, block in list(rail.blocks.items()):
                if block.is_active or not is_free(node, block.prefixes):
                    continue
                if rail.awaits_exchange(block):
                    rail.blocks[node] = block._replace(cleaned=True)
                    continue
                del rail.blocks[node]
                if block.successor and block.successor not in rail.blocks and self.removed_at is None:
                    rail.blocks[block.successor] = block._replace(
                        node=block.successor, pending=True, cleaned=False, retired_at=now, successor=""
                    )


def active_nodes(rails: Iterable[Rail]) -> set[str]:
    """Returns the nodes that are on any of the rails."""
    found: set[str] = set()
    for rail in rails:
        # Most nodes are on every rail, so the later rails have few blocks to look at.
        found.update([node for node in rail.blocks.keys() - found if rail.blocks[node].retired_at is None])
    return found


def pool_name(network: str, cidr: str) -> str:
    return f"{network}-{cidr.replace('/', '-').replace(':', '-')}"
