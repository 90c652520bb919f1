"""Real packets between pods."""

from __future__ import annotations

import itertools
import socket
from dataclasses import dataclass

from lab.multus_standin import Pod


@dataclass(frozen=True)
class Probe:
    interface: str
    source: str
    target: str
    address: str
    reached: bool


def reaches(source: Pod, target: Pod, interface: str, slot: int = 0, bind: bool = False, timeout: float = 5) -> bool:
    """Whether a TCP connection opens, and comes from the source's own address on that interface.

    `slot` picks among the interface's addresses. Without `bind`, the pod's routes alone choose the interface.
    """
    own, address = source.addresses(interface)[slot], target.addresses(interface)[slot]
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with target.netns.entered():
        server = socket.create_server((address, 0), family=family)
    with source.netns.entered():
        client = socket.socket(family)
    with server, client:
        client.settimeout(timeout)
        server.settimeout(timeout)
        try:
            if bind:
                client.bind((own, 0))
            client.connect(server.getsockname())
            connection, peer = server.accept()
        except OSError:
            return False
        connection.close()
        return bool(peer[0] == own)


def probe_all(pods: list[Pod], bind: bool = False, timeout: float = 5) -> list[Probe]:
    """Every pod to every other, on every interface and address family."""
    return [
        Probe(
            interface,
            source.node.name,
            target.node.name,
            address,
            reaches(source, target, interface, slot, bind, timeout),
        )
        for interface in pods[0].results
        for source, target in itertools.permutations(pods, 2)
        for slot, address in enumerate(target.addresses(interface))
    ]
