"""Give indexes to rails and blocks to nodes."""

from __future__ import annotations

from collections.abc import Iterable

from ...engine.findings import Refusal
from ..model.addresses import Range, RangeSet, Span
from ..model.context import PlanContext
from ..model.ledger import Block, FormerBlock, Ledger, Port, Rail
from ..model.network import MAX_INTERFACE_BITS, Network, check_block_size
from ..model.rails import RailSpec
from .indexes import Indexes, spans_of


def rail_indexes(network: Network, taken: Iterable[int] = ()) -> Indexes:
    bits = network.interface_bits if network.subnets else MAX_INTERFACE_BITS
    excluded = [span for subnet in network.subnets for span in network.excluded.blocks_covered(subnet, bits)]
    return Indexes(bits, excluded + spans_of(taken))


def add_rails(network: Network, ledger: Ledger, wanted: Iterable[RailSpec]) -> list[RailSpec]:
    """Each new rail gets the lowest free index. Returns those that got none."""
    free, left_out = rail_indexes(network, (rail.index for rail in ledger.rails)).starting_at(0), []
    for spec in wanted:
        if not ledger.rail(spec.key):
            index = next(free, None)
            if index is None:
                left_out.append(spec)
            else:
                ledger.rails.append(
                    Rail(index, spec.name, spec.net_address, network.ranges_of(index, spec.net_address))
                )
    ledger.rails.sort(key=lambda rail: rail.index)
    return left_out


def avoided_addresses(network: Network, context: PlanContext) -> RangeSet | None:
    """Returns what may leave a block with no address for a pod, where pods share the nodes' networks."""
    return None if network.subnets else RangeSet(network.excluded.ranges + context.fabric_addresses.ranges)


class BlockAllocator:
    """How one rail is cut into blocks."""

    def __init__(self, network: Network, rail: Rail) -> None:
        if rail.ranges and not network.subnets:
            check_block_size(network, rail.ranges[0])
        self._rail, self._bits = rail, network.host_bits
        self._excluded = self._covered(network.excluded)
        self._allowed = Indexes(self._bits, self._excluded)
        self.pins = self._resolve_pins(network)
        self._pinned_to = {index: node for node, index in self.pins.items()}

    def prefixes(self, index: int) -> tuple[Range, ...]:
        return tuple([found.block(index, self._bits) for found in self._rail.ranges])

    def permits(self, node: str, index: int) -> bool:
        return (
            index in self._allowed and self.pins.get(node, index) == index and self._pinned_to.get(index, node) == node
        )

    def refitted(self, block: Block) -> tuple[Range, ...] | None:
        """Returns the block's prefixes under the spec, or None if it would have to move. Adding IPv6 moves nothing."""
        if not self.permits(block.node, block.index) or bool(block.prefixes) != bool(self._rail.ranges):
            return None
        prefixes = self.prefixes(block.index)
        return prefixes if prefixes == block.prefixes or set(block.prefixes) <= set(prefixes) else None

    def index_of(self, prefix: Range) -> int | None:
        return next((span[0] for span in self.touched(prefix)), None)

    def touched(self, prefix: Range) -> list[Span]:
        """Returns the indexes of the blocks that overlap a prefix."""
        return [span for found in self._rail.ranges if (span := found.blocks_touched(prefix, self._bits))]

    def usable(self, avoided: RangeSet | None) -> Indexes:
        """Returns the blocks that have an address for a pod, whoever holds them."""
        return Indexes(self._bits, self._excluded + (self._covered(avoided) if avoided else []))

    def free(self, former: Iterable[FormerBlock], avoided: RangeSet | None = None) -> Indexes:
        taken = spans_of([*(block.index for block in self._rail.blocks.values()), *self._pinned_to])
        lingering = [span for old in former for span in self.touched(old.prefix)]
        return Indexes(self._bits, self._excluded + taken + lingering + (self._covered(avoided) if avoided else []))

    def allocate(
        self, new_nodes: dict[str, Port], preferred: dict[str, int], former: list[FormerBlock], avoided: RangeSet | None
    ) -> list[str]:
        """Pins and wishes first; then, by name, the next index above the highest. Returns the nodes that got none."""
        if not new_nodes:
            return []
        taken = {block.index for block in self._rail.blocks.values()}
        lingering = [(old, span) for old in former for span in self.touched(old.prefix)]
        for node in sorted(new_nodes):
            index = self.pins.get(node, preferred.get(node))
            if index is not None and index not in taken and self.permits(node, index):
                # host-local on the node itself still knows the leases of its own former block on this rail.
                holders = {(old.node, old.rail_index) for old, (low, high) in lingering if low <= index <= high}
                if holders <= {(node, self._rail.index)}:
                    self._give(node, index, new_nodes[node])
                    taken.add(index)
        free = self.free(former, avoided).starting_at(max(taken, default=-1) + 1)
        for node in sorted(new_nodes.keys() - self._rail.blocks.keys() - self.pins.keys()):
            index = next(free, None)
            if index is not None:
                self._give(node, index, new_nodes[node])
        return sorted(new_nodes.keys() - self._rail.blocks.keys())

    def _give(self, node: str, index: int, port: Port) -> None:
        self._rail.blocks[node] = Block(index, node, port, self.prefixes(index), pending=True)

    def _covered(self, addresses: RangeSet) -> list[Span]:
        return [span for found in self._rail.ranges for span in addresses.blocks_covered(found, self._bits)]

    def _resolve_pins(self, network: Network) -> dict[str, int]:
        pins: dict[str, int] = {}
        for position, pin in enumerate(network.pins):
            field = f"spec.pinnedBlocks[{position}]"
            index = self.index_of(pin.block) if pin.block else pin.host_index
            if index is None:
                continue
            if index not in self._allowed:
                raise Refusal(f"{field} is excluded, or beyond the {1 << self._bits} blocks of a rail. Pin another.")
            if pin.block and pin.block not in self.prefixes(index):
                raise Refusal(
                    f"{field}.podCIDR is not one of the blocks. The nearest is {self.prefixes(index)[0].cidr}."
                )
            if pin.node in pins or index in pins.values():
                raise Refusal(f"{field} repeats a node or a block on rail {self._rail.key}. Keep one of the two pins.")
            pins[pin.node] = index
        return pins
