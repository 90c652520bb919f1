"""Which nodes and rails a verification's results put into quarantine, and which they release."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from ...engine.kube.objects import Obj
from ..model.network_plan import NetworkPlan
from ..plan.quarantine import Peers, Quarantine, active_places
from ..rollout.status import members
from .diagnosis import FAULTS, OK


class Decision(NamedTuple):
    quarantine: Quarantine
    # Nodes at fault that are left in service, because they are most of the fleet.
    spared: set[str]
    peers: Peers


def decide(
    plan: NetworkPlan,
    rails: list[Obj],
    earlier: Quarantine,
    may_add: bool,
    silent: Collection[str],
    existing: Collection[str],
    peers: Peers,
) -> Decision:
    """Returns the quarantine after a verification. `rails` are the network's, from the results.

    A `silent` node's probe gave no answer, which proves nothing. One of the `existing` Nodes that has left a rail
    keeps its quarantine for its return.
    """
    cells = {(node, rail["index"]): cell for rail in rails for node, cell in rail["nodes"].items()}
    present = active_places(plan)
    evidence = {rail["index"]: _Evidence(rail, earlier, _on(present, rail["index"])) for rail in rails}
    kept: Quarantine = {}
    for (node, index), faults in earlier.items():
        others = {peer for peer in peers.get((node, index), ()) if (peer, index) in present}
        # Only one end of a repeated pair sends, and its neighbours' pings would pass it.
        is_unproven = index not in evidence or (bool(others) and any(end in silent for end in (node, *others)))
        left = {fault for fault in faults if is_unproven or not evidence[index].clears(node, fault, others)}
        if left and (node in existing or (node, index) in present):
            kept[node, index] = left
    found = {
        (node, index): faults
        for node, index in cells.keys() & present
        # A full block ends with its pods, and the main job follows that by itself.
        if may_add and node not in silent and (node, index) not in plan.passing_faults
        if (faults := evidence[index].faults_of(node))
    }
    kept = {place: faults | found.get(place, set()) for place, faults in kept.items()}
    new = found.keys() - kept.keys()
    tested = {place for place, cell in cells.items() if _is_tested(cell)}
    faulty = {place for place in tested if cells[place]["state"] in FAULTS}
    # One rail's switch may be down for all, while a node has a fault of its own on another.
    widespread = {rail["index"] for rail in rails if _is_most(_on(faulty, rail["index"]), _on(tested, rail["index"]))}
    added = {place for place in new if place[1] not in widespread}
    if _is_most(_nodes(added), _nodes(tested)) or _is_most(_nodes(present & kept.keys() | added), members(plan)):
        added = set()
    held = kept | {place: found[place] for place in added}
    ends = {place: cells[place].get("peers", ()) for place in found}
    return Decision(held, _nodes(new - added), {place: {*ends.get(place, ()), *peers.get(place, ())} for place in held})


class _Evidence:
    """What one rail's results prove. A verification of some nodes, or with fewer tests, proves less."""

    def __init__(self, rail: Obj, earlier: Quarantine, present: set[str]) -> None:
        self._cells: dict[str, Obj] = rail["nodes"]
        self._is_rdma = rail.get("test") == "RDMA"
        self._is_timed = rail.get("test") == "TCP" or "usual_mbps" in rail

        def held_for(fault: str) -> set[str]:
            return {node for node in present if fault in earlier.get((node, rail["index"]), ())}

        # MTUs and rates are judged beside those of the peers, so nodes with the same fault would pass each other.
        tested = {node for node, cell in self._cells.items() if _is_tested(cell)}
        rated = {node for node, cell in self._cells.items() if "mbps" in cell}
        links = [{one["sender"], one["receiver"]} for one in rail.get("transfers", ()) if "mbps" in one]
        sound_links = list(filter(held_for("slow").isdisjoint, links))
        self._is_conclusive = {
            # A real pod's wrong MTU is a pod fault.
            **{one: present <= tested or not _is_most(held_for(one) & tested, tested) for one in ("mtu", "pod")},
            # The usual rate is the upper quartile.
            "slow": present <= rated or 4 * len(sound_links) > len(links),
        }

    def clears(self, node: str, fault: str, peers: set[str]) -> bool:
        """Returns whether the test that found the fault has run again, there and on the peers, and found none.

        A peer that now has the blame for the pair need not pass.
        """
        unblamed = (peer for peer in peers if node not in self._cells.get(peer, {}).get("peers", ()))
        return all(self._passes(one, fault) for one in (node, *unblamed))

    def _passes(self, node: str, fault: str) -> bool:
        cell = self._cells.get(node, {})
        if cell.get("state") in FAULTS or not self._is_conclusive.get(fault, True):
            return False
        if fault == "rdma":
            return cell.get("state") == OK and self._is_rdma
        if fault == "slow":
            return cell.get("state") == OK and "mbps" in cell
        # A cell whose pings pass is still untested if its transfers could not be made.
        return ("pod" if fault == "pod" else "rtt_ms") in cell

    def faults_of(self, node: str) -> set[str]:
        """Returns the faults to quarantine the node for."""
        cell = self._cells[node]
        state = cell["state"]
        if state not in FAULTS or cell.get("is_inconclusive") or (state == "mtu" and not self._is_conclusive["mtu"]):
            return set()
        if state in ("link", "path") and "rtt_ms" in cell:
            # Its pings have passed, so they cannot release it.
            return {state} | ({"rdma"} if self._is_rdma else set()) | ({"slow"} if self._is_timed else set())
        return {state}


def _is_tested(cell: Obj) -> bool:
    return cell["state"] in FAULTS or "rtt_ms" in cell


def _is_most(some: Collection[str], every: Collection[str]) -> bool:
    return 2 * len(some) > len(every)


def _nodes(places: Collection[tuple[str, int]]) -> set[str]:
    return {node for node, _index in places}


def _on(places: Collection[tuple[str, int]], rail: int) -> set[str]:
    return {node for node, index in places if index == rail}
