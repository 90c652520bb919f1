"""From lost packets to the node and rail at fault."""

from __future__ import annotations

from collections import defaultdict
from itertools import cycle
from typing import NamedTuple

from ...engine.findings import join_names
from ...engine.kube.objects import Obj
from ...links.comparison import connected_majority, suspects
from ...links.pairs import Link
from .probe_plan import RailProbes

OK, UNTESTED, NO_NIC = "ok", "untested", "no-nic"
FAULTS = ("link", "mtu", "route", "attach", "rdma", "slow", "path", "pod")


class Verdict(NamedTuple):
    state: str
    detail: str = ""
    rtt_ms: float | None = None
    # Of a path fault, the other ends.
    peers: list[str] | None = None
    # A test that was due could not be made there, as without perftest.
    is_incomplete: bool | None = None


class Trip(NamedTuple):
    peer: str
    small: float | None
    full: float | None


def diagnose(rail: RailProbes, attached: dict[str, Obj], echoes: dict[str, list[Obj]]) -> dict[str, Verdict]:
    """What a node knows of itself comes first. Of the rest, a node is at fault when it fails with every peer.

    A lost pair is a path fault of the one end that is cut off from most nodes or also fails with a third node, or else
    of both.
    """
    mtu = rail.expected_mtu(attached)
    verdicts = {
        node: fault
        for node, own in rail.members.items()
        if (fault := _own_fault(attached.get(node, {}), rail.name, own["device"], mtu))
    }
    trips: dict[str, list[Trip]] = defaultdict(list)
    for node, results in echoes.items():
        for result in (result for result in results if result["rail"] == rail.name):
            trips[node].append(Trip(result["peer"], result["small"], result["full"]))
            trips[result["peer"]].append(Trip(node, result["small"], result["full"]))

    def with_sound_peers(node: str) -> list[Trip]:
        return [trip for trip in trips[node] if trip.peer not in verdicts]

    verdicts |= {
        node: fault
        for node in rail.members.keys() - verdicts.keys()
        if (fault := _fails_with_all(with_sound_peers(node), mtu))
    }
    rest = {node: with_sound_peers(node) for node in rail.members.keys() - verdicts.keys()}
    lost = {Link(node, trip.peer) for node, own in rest.items() for trip in own if trip.full is None}
    most = connected_majority(
        {node: {trip.peer for trip in own if trip.full is not None} for node, own in rest.items()}
    )
    blamed = {link: end for link in lost if not most.isdisjoint(link) for end in link if end not in most}
    blamed |= suspects(lost - blamed.keys())
    return verdicts | {
        node: _remainder([trip for trip in own if blamed.get(Link(node, trip.peer)) != trip.peer], mtu)
        for node, own in rest.items()
    }


def cross_checks(rail: RailProbes, attached: dict[str, Obj], echoes: dict[str, list[Obj]]) -> list[Link]:
    """Returns the pairs that may tell the two ends of a lost pair apart: each end, with the other's neighbours.

    A node at fault that has met only others at fault gets a sound peer too.
    """
    verdicts, tried = diagnose(rail, attached, echoes), set(map(frozenset, rail.pairs(attached)))
    ring = [node for node in rail.ring(attached) if verdicts[node].state in (OK, "path")]
    neighbours = {node: (ring[place - 1], ring[(place + 1) % len(ring)]) for place, node in enumerate(ring)}
    sound, working = [node for node in ring if verdicts[node].state == OK], set(ring)
    witnessed = {node for pair in tried if not working.isdisjoint(pair) for node in pair}
    surrounded = [node for node in rail.ring(attached) if node not in witnessed]
    return list(map(Link, surrounded, cycle(sound))) + [
        Link(node, third)
        for node in ring
        for peer in verdicts[node].peers or ()
        if verdicts[node].peers == [peer] and verdicts[peer].peers == [node]
        for third in neighbours[peer]
        if third != node and frozenset((node, third)) not in tried
    ]


def _own_fault(answer: Obj, name: str, device: str, mtu: int) -> Verdict | None:
    own = answer.get(name) or {"error": answer.get("msg", "The node did not answer.")}
    if own.get("state", "up") not in ("up", "unknown"):
        return Verdict("link", f"The link of {device} is {own['state']}. Check the NIC, its cable and the switch port.")
    if own.get("device_mtu", mtu) < mtu:
        return Verdict("mtu", f"The MTU of {device} is {own['device_mtu']}, and the rail needs {mtu}.")
    if "error" in own:
        return Verdict("attach", f"A pod could not attach: {own['error']}")
    if own["missing_routes"]:
        return Verdict(
            "route",
            f"It lacks routes or rules for {join_names(own['missing_routes'])}. "
            "The main playbook's next run puts them back.",
        )
    if own["mtu"] != mtu:
        return Verdict("mtu", f"Pods on {device} get MTU {own['mtu']}, and those on its peers {mtu}.")
    return None


def _fails_with_all(trips: list[Trip], mtu: int) -> Verdict | None:
    # With one peer, either end could be at fault.
    if len({trip.peer for trip in trips}) < 2 or any(trip.full is not None for trip in trips):
        return None
    if all(trip.small is None for trip in trips):
        return Verdict(
            "link",
            "It reaches no peer. Check its cable, its switch port, and the switch's route or gateway for its block.",
        )
    if all(trip.small is not None for trip in trips):
        return Verdict("mtu", f"Small packets pass, and those of {mtu} bytes do not. Check the MTU of its switch port.")
    return None


def _remainder(trips: list[Trip], mtu: int) -> Verdict:
    lost = [trip for trip in trips if trip.full is None]
    if lost:
        what = "Packets" if any(trip.small is None for trip in lost) else f"Packets of {mtu} bytes"
        peers = sorted({trip.peer for trip in lost})
        return Verdict(
            "path", f"{what} are lost between it and {join_names(peers)}. Check the fabric between.", peers=peers
        )
    times = [trip.small for trip in trips if trip.small is not None]
    return Verdict(OK, rtt_ms=min(times)) if times else Verdict(UNTESTED, "It has no sound peer to probe.")
