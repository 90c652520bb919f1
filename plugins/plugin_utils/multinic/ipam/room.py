"""What a run says of a rail that is full, or will be soon."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils.common import plural
from ...engine.findings import Finding, failure, join_names, warning
from ..model.addresses import RangeSet
from ..model.capacity import bits_for, size_as_written, size_to_write
from ..model.ledger import FormerBlock, Rail
from ..model.network import SMALLEST_BLOCK_BITS, Network
from .allocator import BlockAllocator

NEARLY_FULL = 0.75


@dataclass(frozen=True)
class Room:
    """How many blocks a rail has. Earlier blocks do not count as taken, since they are on their way to being free."""

    network: Network
    rail: Rail
    taken: int
    total: int

    @classmethod
    def of(cls, network: Network, rail: Rail, allocator: BlockAllocator, avoided: RangeSet | None) -> Room:
        spare = sum(block.cleaned for block in rail.blocks.values())
        given = len(rail.blocks.keys() | allocator.pins.keys())
        return cls(network, rail, given - spare, given + allocator.free([], avoided).count)

    def shortage(self, nodes: list[str], former: list[FormerBlock], too_early: set[str]) -> Finding:
        """Says why `nodes` got no block. `too_early` are the nodes whose earlier blocks the next run may free."""
        network, rail, names = self.network, self.rail, join_names(nodes, 50)
        if self.taken + len(nodes) > self.total:
            # One that is confirmed clean is counted as room already.
            reserved = sum(not (block.is_active or block.cleaned) for block in rail.blocks.values())
            release = ""
            if self.taken + len(nodes) - reserved <= self.total:
                release = f" Or release {plural(reserved, 'reserved block')}, with multinic_release_nodes."
            advice = self._advice(self.taken + len(nodes))
            full, fix = f"Rail {rail.key} is full at {self._size}, so {names}", f"{advice}{release}"
            return failure(network.subject, f"{full} got no block. {fix}", would=f"{full} would get no block. {fix}")
        holders = {old.node for old in former if any(old.prefix.overlaps(whole) for whole in rail.ranges)}
        message = f"Rail {rail.key} has no block for {names} yet: {join_names(holders)} still hold earlier blocks."
        if holders & too_early:
            return Finding(
                network.subject,
                f"{message} The next run frees what no pod uses.",
                fails=False,
                is_tolerated_failure=True,
            )
        return failure(network.subject, f"{message} A run that reaches those nodes frees them as their pods there end.")

    def _advice(self, needed: int) -> str:
        network = self.network
        if self.rail.ranges and not network.excluded.gaps(self.rail.ranges[0]):
            return f"spec.ipam.excludeCIDRs has all of {self.rail.ranges[0].cidr}. Narrow it to what others have there."
        bits = network.host_bits + max(1, bits_for(-(-needed // max(self.total, 1))))
        setting = size_to_write(network.spec, "nodes", bits)
        if any(bits > whole.host_bits - SMALLEST_BLOCK_BITS for whole in self.rail.ranges):
            return (
                f"A larger spec.subnet is needed, with {setting}. "
                f"That renumbers the network, which needs multinic_allow_renumber={network.name}."
            )
        pods = min(network.pod_range(self.rail.key, whole.block(0, bits)).size for whole in self.rail.ranges)
        effect = "It splits the blocks in place"
        if network.data_plane.has_daemon:
            effect = "After a run with spec.dataPlane node, it splits the blocks in place"
        return f"{setting} would fit. {effect}, and leaves a node room for {plural(pods, 'pod')}."

    @property
    def _size(self) -> str:
        return size_as_written(self.network.spec, "nodes", self.network.host_bits)

    def early_warning(self) -> list[Finding]:
        if not self.taken or self.taken < NEARLY_FULL * self.total:
            return []
        state = f"Rail {self.rail.key} has given out {self.taken} of its {self.total} blocks at {self._size}."
        return [warning(self.network.subject, f"{state} For more nodes: {self._advice(self.total + 1)}")]
