"""Nodes and switches. A node is a network namespace, a NIC is a veth, and a switch is a bridge."""

from __future__ import annotations

import itertools
import sys
from dataclasses import dataclass
from pathlib import Path

from lab.netns import Netns

MANAGEMENT = "10.99.0"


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

    def add_node(self, name: str) -> Node:
        """A node with only a management NIC, which has its default route."""
        node = Node(name, f"{MANAGEMENT}.{len(self.nodes) + 1}", self.namespace(name), self.home / "nodes" / name)
        self.nodes[name] = node
        node.unit_dir.mkdir(parents=True, exist_ok=True)
        node.python.write_text(f'#!/bin/sh\nexec ip netns exec {node.netns.name} {sys.executable} "$@"\n')
        node.python.chmod(0o755)
        self.plug(node, "mgmt0", "management", f"{node.address}/24")
        node.netns.ip(f"route add default via {MANAGEMENT}.254")
        return node

    def plug(self, node: Node, nic: str, switch: str, *addresses: str) -> None:
        port = self._ports[node.name, nic] = f"port{next(self._serial)}"
        self.switches.ip(
            *self._ensure(switch),
            f"link add {port} type veth peer name {nic} netns {node.netns.name}",
            f"link set {port} master {switch} up",
        )
        additions = (f"address add {address} dev {nic}" for address in addresses)
        # Asking for the link makes the kernel act on its carrier at once.
        node.netns.ip(*additions, f"link set {nic} up", f"link show {nic}")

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
        for namespace in self._namespaces:
            namespace.delete()

    def _ensure(self, switch: str) -> list[str]:
        if switch in self._bridges:
            return []
        self._bridges.add(switch)
        return [f"link add {switch} up type bridge mcast_snooping 0"]


def two_rails(fabric: Fabric) -> None:
    """Three nodes on two rails. No two call their NICs the same, and the last has them in reverse order."""
    for number, nics in enumerate([("eth1", "eth2"), ("ens5f0", "ens5f1"), ("enp9s0", "enp3s0")], start=1):
        node = fabric.add_node(f"node-{number}")
        for rail, nic in enumerate(nics):
            fabric.plug(node, nic, f"rail{rail}", f"10.0.{rail + 1}.{number}/24")
