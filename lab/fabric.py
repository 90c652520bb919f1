"""Nodes and switches. A node is a network namespace, a NIC is a veth, and a switch is a bridge."""

from __future__ import annotations

import itertools
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from lab.netns import Netns, delete

MANAGEMENT = "10.99.0"


class Cable(NamedTuple):
    nic: str
    switch: str
    addresses: tuple[str, ...]


@dataclass
class Node:
    name: str
    address: str
    netns: Netns
    home: Path

    @property
    def conf_dir(self) -> Path:
        return self.home / "net.d"

    @property
    def data_dir(self) -> Path:
        return self.home / "leases"

    @property
    def unit_dir(self) -> Path:
        return self.home / "units"

    @property
    def python(self) -> Path:
        """An interpreter that runs inside the node, which is how Ansible's local connection gets there."""
        return self.home / "python"


class Fabric:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.nodes: dict[str, Node] = {}
        self._namespaces: list[Netns] = []
        self._bridges: set[str] = set()
        self._ports: dict[tuple[str, str], str] = {}
        self._serial = itertools.count()
        self.switches = self.namespace("switches")
        self.route("management", f"{MANAGEMENT}.254/24")

    def namespace(self, label: str) -> Netns:
        self._namespaces.append(Netns(f"{self.home.name}-{label}-{next(self._serial)}"))
        return self._namespaces[-1]

    def add_node(self, name: str, *cables: Cable) -> Node:
        """A node with a management NIC, which has its default route, and a NIC for each of the cables."""
        node = Node(name, f"{MANAGEMENT}.{len(self.nodes) + 1}", self.namespace(name), self.home / "nodes" / name)
        self.nodes[name] = node
        node.unit_dir.mkdir(parents=True, exist_ok=True)
        node.python.write_text(f'#!/bin/sh\nexec ip netns exec {node.netns.name} {sys.executable} "$@"\n')
        node.python.chmod(0o755)
        management = Cable("mgmt0", "management", (f"{node.address}/24",))
        self._plug(node, (management, *cables), f"route add default via {MANAGEMENT}.254")
        return node

    def plug(self, node: Node, nic: str, switch: str, *addresses: str) -> None:
        self._plug(node, (Cable(nic, switch, addresses),))

    def _plug(self, node: Node, cables: tuple[Cable, ...], *afterwards: str) -> None:
        """Starting `ip` costs more than its commands, so it is started once on each side."""
        on_switches, on_node = [], []
        for nic, switch, addresses in cables:
            port = self._ports[node.name, nic] = f"port{next(self._serial)}"
            on_switches += self._ensure(switch)
            on_switches.append(f"link add {port} type veth peer name {nic} netns {node.netns.name}")
            on_switches.append(f"link set {port} master {switch} up")
            on_node += [f"address add {address} dev {nic}" for address in addresses]
            # Asking for the link makes the kernel act on its carrier at once.
            on_node += [f"link set {nic} up", f"link show {nic}"]
        self.switches.ip(*on_switches)
        node.netns.ip(*on_node, *afterwards)

    def port_of(self, node: Node, nic: str) -> str:
        """The other end of a NIC's cable."""
        return self._ports[node.name, nic]

    def set_carrier(self, node: Node, nic: str, is_on: bool) -> None:
        """Plug a NIC's cable in, or pull it."""
        self.switches.ip(f"link set {self._ports[node.name, nic]} {'up' if is_on else 'down'}")

    def route(self, switch: str, *addresses: str) -> None:
        """Give a switch addresses, which makes it a router port."""
        self.switches.ip(*self._ensure(switch), *(f"address add {address} dev {switch}" for address in addresses))

    def enable_forwarding(self) -> None:
        with self.switches.entered():
            Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
            Path("/proc/sys/net/ipv6/conf/all/forwarding").write_text("1")

    def close(self) -> None:
        delete(*self._namespaces)

    def _ensure(self, switch: str) -> list[str]:
        if switch in self._bridges:
            return []
        self._bridges.add(switch)
        return [f"link add {switch} up type bridge mcast_snooping 0"]


def two_rails(fabric: Fabric) -> None:
    """Three nodes on two rails. No two call their NICs the same, and the last has them in reverse order."""
    for number, nics in enumerate([("eth1", "eth2"), ("ens5f0", "ens5f1"), ("enp9s0", "enp3s0")], start=1):
        cables = (Cable(nic, f"rail{rail}", (f"10.0.{rail + 1}.{number}/24",)) for rail, nic in enumerate(nics))
        fabric.add_node(f"node-{number}", *cables)
