"""One network's next ledger: who stays, who leaves, and who joins."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ....module_utils.common import parse_object
from ...engine.findings import Finding, Refusal, failure, join_names, warning
from ..model.addresses import Range
from ..model.capacity import bits_for, size_as_written, size_to_write
from ..model.context import PlanContext, node_subject
from ..model.ledger import Block, Ledger, Port, Rail
from ..model.network import SMALLEST_BLOCK_BITS, Network
from ..model.rails import RailSpec
from ..model.usage import count_pods
from .advice import renumbering_caveat
from .allocator import BlockAllocator, add_rails, avoided_addresses, rail_indexes
from .draining import draining_notices, free_drained
from .health import Health, HealthCheck
from .nic_selection import Selector
from .nic_setup import NicSetup
from .renumbering import refit
from .room import Room
from .succession import exchange_blocks, name_successors


@dataclass
class Assignment:
    ledger: Ledger
    # The rails that get NADs. The ledger may have more, whose blocks are not released yet.
    published: list[Rail] = field(default_factory=list)
    # Nodes that should be on a rail and are not.
    unserved: set[str] = field(default_factory=set)
    health: Health = field(default_factory=Health)
    # The complaint, where interfaceBlock has no room for some rails.
    too_many_rails: str = ""
    findings: list[Finding] = field(default_factory=list)


def assign(
    network: Network,
    previous: Ledger | None,
    context: PlanContext,
    claims: dict[str, Ledger],
    others: Iterable[Ledger] = (),
) -> Assignment:
    """`claims` is what each node says that it holds. It gets that again where the block is free.

    `others` are the other networks' ledgers, whose NICs' addresses are not given out again.
    """
    ledger = previous.copy() if previous else Ledger(network.name, network.config)
    return _Assigner(network, ledger, context, claims, NicSetup(network, ledger, list(others), context)).run()


def held_back(node: str, network: str, context: PlanContext) -> Finding:
    return failure(node_subject(node), f"It gets no block yet. {context.allocation_hold}", network)


def release_due(ledger: Ledger, context: PlanContext) -> None:
    """Free what a person has released, and what has waited out multinic_release_after."""
    variables, removed = context.variables, ledger.removed_at is not None
    ledger.gone_at = {node: ledger.gone_at.get(node, context.now) for node in ledger.nodes() if context.is_gone(node)}
    blocks = (block for rail in ledger.rails for block in rail.blocks.values())
    cleaned = {(block.node, block.prefixes) for block in blocks if block.cleaned}
    addressed = {node for node, _address in ledger.nic_addresses()}

    def is_free(node: str, prefixes: tuple[Range, ...]) -> bool:
        # Without a block or an address for its NIC, there is nothing to hand out twice.
        released = not (prefixes or node in addressed) or node in variables.release_nodes
        released = released or (removed and ledger.name in variables.release_networks)
        released = released or ((node, prefixes) in cleaned and (removed or not context.may_return(node)))
        since = ledger.removed_at or ledger.gone_at.get(node, -1)
        return released or (since >= 0 and context.has_expired(since))

    ledger.release(is_free, context.now)


class _Assigner:
    def __init__(
        self, network: Network, ledger: Ledger, context: PlanContext, claims: dict[str, Ledger], setup: NicSetup
    ) -> None:
        self._network, self._ledger, self._context, self._claims = network, ledger, context, claims
        self._result = Assignment(ledger)
        self._subject = network.subject
        members = [
            host
            for _name, host in sorted(context.hosts.items())
            if host.exists and not (host.decommissioned or host.paused) and network.selects(host.labels)
        ]
        self._selector = Selector(network, ledger, context, members, setup)
        self._host_subnets = setup.subnets
        self._selections = self._selector.select_all(members)
        self._wanted = {rail.key: rail for rail in self._selector.rails}
        self._configurable = {name for name, host in context.hosts.items() if host.is_configurable}
        # Nodes whose earlier blocks the next run may free.
        self._too_early: set[str] = set()
        # Of the rails on which every node has its block.
        self._rooms: list[Room] = []

    def run(self) -> Assignment:
        network, ledger = self._network, self._ledger
        self._check_routes_may_go()
        self._follow_renamed_rails()
        displaced = refit(network, ledger, self._context)
        ledger.config, ledger.removed_at, ledger.data_plane = network.config, None, network.data_plane
        ledger.accepted = json.dumps(network.spec, sort_keys=True)
        for rail in ledger.rails:
            (self._review_blocks if rail.key in self._wanted else self._retire_rail)(rail)
        name_successors(ledger, self._context)
        release_due(ledger, self._context)
        self._result.findings += exchange_blocks(network, ledger, self._context)
        self._too_early = free_drained(network, ledger, self._context, self._claims)
        ledger.rails = [rail for rail in ledger.rails if rail.blocks or rail.key in self._wanted]
        self._report_rails_left_out(add_rails(network, ledger, self._cuttable_rails()))
        self._result.published = [rail for rail in ledger.rails if rail.key in self._wanted]
        for rail in self._result.published:
            rail.host_subnet = self._host_subnets.get(rail.key)
            self._allocate(rail, {block.node: block for old, block in displaced if old.key == rail.key})
        self._check_pins()
        self._result.findings += draining_notices(network, ledger)
        if self._rooms:
            self._result.findings += max(self._rooms, key=lambda room: room.taken / max(room.total, 1)).early_warning()
        check = HealthCheck(network, self._result.published, self._selector, self._selections, self._context)
        self._result.health = check.run()
        self._result.findings += self._result.health.findings
        return self._result

    def _check_routes_may_go(self) -> None:
        network, ledger, uses = self._network, self._ledger, self._context.usage.of(self._network.name)
        # The operator kept to the vlanMode that the network began with.
        is_adopted = ledger.data_plane.has_daemon and not ledger.accepted
        drops_routes = ledger.has_routes and network.config.get("vlanMode", "l2") == "l2"
        if drops_routes and (uses or is_adopted) and not self._context.allows("allow_removal_in_use", network.name):
            mode = network.args.get("mode", "l2")
            earlier = parse_object(ledger.accepted).get("plugin", {}).get("args", {}).get("mode", mode)
            mode_back = f" and spec.plugin.args.mode to {earlier}" if earlier != mode else ""
            mode_too = "spec.plugin.args.mode to l2 and " if network.is_routed_by_node else ""
            raise Refusal(
                "spec.ipam.vlanMode is l2, which would take away the routes that the network has, "
                f"with {count_pods(uses)} on it. "
                f"Set it to {ledger.config['vlanMode']}{mode_back}, "
                f"or set {mode_too}multinic_allow_removal_in_use={network.name}."
            )

    def _follow_renamed_rails(self) -> None:
        """A rail keeps its index and blocks when the spec comes to select the same NICs another way."""
        pairs = [
            (self._likeness(rail, spec), rail, spec)
            for spec in self._wanted.values()
            if not self._ledger.rail(spec.key)
            for rail in self._ledger.rails
            if rail.key not in self._wanted
        ]
        for likeness, rail, spec in sorted(pairs, key=lambda pair: pair[0], reverse=True):
            if any(likeness) and rail.key not in self._wanted and not self._ledger.rail(spec.key):
                rail.name, rail.net_address = spec.name, spec.net_address
        for rail in self._ledger.rails:
            if rail.key in self._wanted:
                rail.name, rail.net_address = self._wanted[rail.key].name, self._wanted[rail.key].net_address

    def _likeness(self, rail: Rail, spec: RailSpec) -> tuple[int, int, bool]:
        """The surest sign first: an upgrade that renames NICs, or swaps their names, is a reason to edit the spec."""
        ports = [(block.port, port) for node, block in rail.blocks.items() if (port := self._port(node, spec.key))]
        return (
            sum(new.address == old.address != "" for old, new in ports),
            sum(new.interface == old.interface for old, new in ports),
            not ports and spec.net_address == rail.net_address != "",
        )

    def _cuttable_rails(self) -> Iterator[RailSpec]:
        """Without a subnet, one node's odd NIC must not spoil a running network's address plan."""
        network, taken = self._network, [whole for rail in self._ledger.rails for whole in rail.ranges]
        for spec in self._wanted.values():
            found = (
                spec.network
                if taken and not (network.subnets or network.rails or self._ledger.rail(spec.key))
                else None
            )
            if found and (found.host_bits - SMALLEST_BLOCK_BITS < network.host_bits or any(map(found.overlaps, taken))):
                for node in (node for node in self._selections if self._port(node, spec.key)):
                    self._warn(
                        node, f"Its network {spec.key} is too small for blocks, or overlaps a rail, so it is not one."
                    )
            else:
                taken += [found] if found else []
                yield spec

    def _review_blocks(self, rail: Rail) -> None:
        key = rail.key
        for node, block in rail.blocks.items():
            port = self._port(node, key)
            if port == block.port and block.is_active and not (block.cleaned or block.successor):
                continue
            if node in self._context.hosts and self._context.hosts[node].paused:
                continue
            if port:
                rail.blocks[node] = block._replace(
                    port=port,
                    retired_at=None,
                    cleaned=False,
                    pending=block.pending or block.cleaned,
                    successor="",
                )
            elif self._must_leave(rail, block):
                rail.blocks[node] = self._retired(block)
            elif not (block.pending or block.cleaned):
                # A NIC that does not match for now keeps its settings, as long as the rail has any.
                setup = block.port.setup if self._wanted[rail.key].settings else None
                rail.blocks[node] = block._replace(port=block.port._replace(setup=setup), retired_at=None, successor="")

    def _must_leave(self, rail: Rail, block: Block) -> bool:
        node, context = block.node, self._context
        if context.is_gone(node) or context.hosts[node].decommissioned:
            return True
        host, selection = context.hosts[node], self._selections.get(node)
        if selection and not self._selector.has_left(host, self._wanted[rail.key], block.port, selection):
            return False
        uses = context.usage.of(self._network.name, node, rail.index)
        if uses and block.is_active:
            self._warn(node, f"It is no longer selected, but keeps its blocks for {count_pods(uses)}.")
        return not (uses and block.is_active)

    def _retire_rail(self, rail: Rail) -> None:
        name, context = self._network.name, self._context
        uses = context.usage.of(name, rail=rail.index)
        if not rail.is_idle and uses and not context.allows("allow_removal_in_use", name):
            raise Refusal(
                f"Rail {rail.key} is no longer in spec.rails or spec.masterNets, "
                f"but {count_pods(uses, 'uses', 'use')} it. "
                f"Stop them, or set multinic_allow_removal_in_use={name}."
            )
        if not rail.is_idle and context.hold_removals:
            raise Refusal(f"Rail {rail.key} is not removed while the prune brake holds.")
        rail.blocks = {node: self._retired(block) for node, block in rail.blocks.items() if not block.cleaned}

    def _allocate(self, rail: Rail, displaced: dict[str, Block]) -> None:
        network, context, allocator = self._network, self._context, BlockAllocator(self._network, rail)
        ports = {node: block.port for node, block in displaced.items() if not context.is_gone(node)}
        ports = {node: port for node, port in ports.items() if node in self._selections or context.hosts[node].paused}
        ports |= {
            node: port for node in self._selections if node not in rail.blocks and (port := self._port(node, rail.key))
        }
        replacements = {new for old, new in context.variables.replace_nodes.items() if old in rail.blocks}
        new_nodes = {node: port for node, port in ports.items() if node not in rail.blocks and node not in replacements}

        if new_nodes and context.allocation_hold and network.data_plane.has_cni_files and network.has_blocks:
            self._result.unserved.update(new_nodes)
            self._result.findings += [held_back(node, self._subject, context) for node in new_nodes]
            new_nodes = {}
        preferred = {}
        for node in new_nodes:
            claimed = self._claims[node].rail(rail.key) if node in self._claims else None
            earlier = displaced.get(node) or (claimed.blocks.get(node) if claimed else None)
            if earlier:
                inside = allocator.index_of(earlier.prefixes[0]) if earlier.prefixes else None
                preferred[node] = earlier.index if inside is None else inside
        avoided = avoided_addresses(network, context)
        left_out = allocator.allocate(new_nodes, preferred, self._ledger.former, avoided)
        for spare in [block.node for block in rail.blocks.values() if block.cleaned] if left_out else ():
            del rail.blocks[spare]
            left_out = allocator.allocate(
                {node: new_nodes[node] for node in left_out}, preferred, self._ledger.former, avoided
            )
            if not left_out:
                break
        room = Room.of(network, rail, allocator, avoided)
        if left_out:
            self._report_full(room, allocator, left_out)
        elif rail.ranges:
            self._rooms.append(room)
        self._clear_pending(rail)

    def _clear_pending(self, rail: Rail) -> None:
        """Done before the nodes are told, so that the ledger never thinks less of a node than it holds."""
        to_be_told = self._configurable if self._network.data_plane.has_cni_files else rail.blocks.keys()
        for node in rail.blocks.keys() & to_be_told:
            if (block := rail.blocks[node]).pending and block.is_active:
                rail.blocks[node] = block._replace(pending=False)

    def _report_full(self, room: Room, allocator: BlockAllocator, left_out: list[str]) -> None:
        self._result.unserved.update(left_out)
        pinned, others = (
            [node for node in left_out if node in allocator.pins],
            [node for node in left_out if node not in allocator.pins],
        )
        if pinned:
            message = (
                f"The blocks pinned to {join_names(pinned)} on rail {room.rail.key} are still reserved for other nodes."
            )
            self._result.findings.append(failure(self._subject, f"{message} Run again once those are released."))
        if others:
            self._result.findings.append(room.shortage(others, self._ledger.former, self._too_early))

    def _report_rails_left_out(self, left_out: list[RailSpec]) -> None:
        if left_out:
            network, needed = self._network, len(self._ledger.rails) + len(left_out)
            lost = (1 << network.interface_bits) - rail_indexes(network).count
            fix = (
                "Exclude less, or raise it" if lost else f"Use {size_to_write(network.spec, 'rails', bits_for(needed))}"
            )
            bits = max(bits_for(needed), network.interface_bits + 1) + network.host_bits + SMALLEST_BLOCK_BITS
            fix += " with a larger spec.subnet" if any(bits > subnet.host_bits for subnet in network.subnets) else ""
            present = size_as_written(network.spec, "rails", network.interface_bits)
            message = (
                f"There are {needed} rails, and {present} has room for "
                f"{rail_indexes(network).count}, which leaves out {join_names(rail.key for rail in left_out)}. "
                f"{fix}, or select fewer in spec.masterNets or spec.rails.{renumbering_caveat(self._ledger)}"
            )
            if network.rails:
                raise Refusal(message)
            self._result.too_many_rails = message
            self._result.findings.append(failure(self._subject, message))

    def _check_pins(self) -> None:
        ranges = [found for rail in self._result.published for found in rail.ranges]
        for position, pin in enumerate(self._network.pins):
            if pin.block and not any(found.overlaps(pin.block) for found in (*ranges, *self._network.subnets)):
                raise Refusal(f"spec.pinnedBlocks[{position}].podCIDR is outside the network. Pin one of its blocks.")

    def _port(self, node: str, key: str) -> Port | None:
        return self._selections[node].ports.get(key) if node in self._selections else None

    def _retired(self, block: Block) -> Block:
        return block._replace(retired_at=self._context.now) if block.is_active else block

    def _warn(self, node: str, message: str) -> None:
        self._result.findings.append(warning(node_subject(node), message, self._subject))
