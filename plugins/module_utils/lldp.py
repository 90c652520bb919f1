"""Each NIC's switch and port: from the node's LLDP agent, and else by listening. Nothing is sent."""

from __future__ import annotations

import os
import selectors
import socket
import struct
import time
from collections import Counter
from contextlib import ExitStack, suppress

from .contract import Nic
from .lldp_agents import from_lldpd, from_networkd
from .lldp_frames import ETHERTYPE, NEAREST_BRIDGE, Neighbor, parse_frame
from .nic_kinds import cabled_ports, is_stacked, is_virtual, with_lower_links
from .records import NodeError

MAX_SECONDS = 240
_SOL_PACKET, _ADD_MEMBERSHIP, _MULTICAST = 263, 1, 0
_LARGEST_FRAME = 65536


class _Heard:
    def __init__(self, nics: list[Nic]) -> None:
        self.by_nic: dict[str, set[Neighbor]] = {}
        self._own = {nic.get("mac") for nic in nics}

    def add(self, name: str, neighbor: Neighbor | None) -> None:
        # A NIC's firmware may have an agent of its own, which the host hears too.
        if neighbor and self._own.isdisjoint((neighbor.chassis, neighbor.port)):
            known = self.by_nic.setdefault(name, set())
            # Two are enough to know that neither can be taken for the switch.
            if len(known) < 2 and all(neighbor[:2] != other[:2] for other in known):
                known.add(neighbor)


def neighbors(nics: list[Nic], seconds: int, only_bare: bool = False) -> dict[str, dict[str, str]]:
    """Returns the `chassis`, `port` and `name` of the switch of each NIC that has exactly one neighbour.

    `only_bare` listens only if a NIC without an address has carrier, and goes without where it is not root.
    """
    if not 0 <= seconds <= MAX_SECONDS:
        raise NodeError(f"Cannot listen for LLDP for {seconds} s. Give multinic_lldp_wait 0 to {MAX_SECONDS}.")
    real = {nic["interfaceName"]: nic for nic in nics if nic.get("linkType") == "ether" and not is_virtual(nic)}
    live = {name for name, nic in real.items() if nic.get("state") in ("up", "unknown") and not is_stacked(nic)}
    ports = {name for name in live if cabled_ports(name, nics) == [name]}
    heard = _Heard(nics)
    for name, neighbor in (*from_lldpd(), *from_networkd(dict(socket.if_nameindex()))):
        if name in ports:
            heard.add(name, neighbor)
    uplinks = with_lower_links({nic["interfaceName"] for nic in nics if nic.get("defaultRoute")}, nics)
    if only_bare:
        bare = ports - with_lower_links({nic["interfaceName"] for nic in nics if "hostIP" in nic}, nics)
        awaited = bare | (uplinks & ports) if bare and os.geteuid() == 0 else set()
    else:
        awaited = ports - uplinks or ports
    if seconds and awaited - heard.by_nic.keys():
        _listen(ports - heard.by_nic.keys(), awaited, heard, time.monotonic() + seconds)
    return {name: found.pop()._asdict() for name, found in sorted(heard.by_nic.items()) if len(found) == 1}


def _listen(names: set[str], awaited: set[str], heard: _Heard, deadline: float) -> None:
    with ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        for name in names:
            channel = stack.enter_context(_packet_socket(names))
            # A pod may have taken the NIC meanwhile.
            with suppress(OSError):
                channel.bind((name, ETHERTYPE))
                # A NIC drops multicast that nobody has asked for. The membership ends with the socket.
                request = struct.pack("iHH8s", socket.if_nametoindex(name), _MULTICAST, 6, NEAREST_BRIDGE)
                channel.setsockopt(_SOL_PACKET, _ADD_MEMBERSHIP, request)
                selector.register(channel, selectors.EVENT_READ, (name, channel))
        # An uplink may be a rail too. It is waited for until a switch repeats itself, by when all have had a turn.
        frames: Counter[str] = Counter()
        while (left := deadline - time.monotonic()) > 0:
            has_repeated = max(frames.values(), default=0) > 1
            if (awaited if has_repeated else names) <= heard.by_nic.keys():
                return
            for key, _events in selector.select(left):
                name, channel = key.data
                # A link that goes down says so once.
                with suppress(OSError):
                    neighbor = parse_frame(channel.recv(_LARGEST_FRAME))
                    heard.add(name, neighbor)
                    frames[name] += neighbor in heard.by_nic.get(name, ())


def _packet_socket(unheard: set[str]) -> socket.socket:
    try:
        return socket.socket(socket.AF_PACKET, socket.SOCK_RAW | socket.SOCK_NONBLOCK)
    except PermissionError:
        raise NodeError(
            f"Neither lldpd nor systemd-networkd tells this user the switch of {', '.join(sorted(unheard))}, and "
            "listening for LLDP needs root. Use `become`. Or set multinic_lldp_wait=0, if no rail is among those NICs."
        ) from None
