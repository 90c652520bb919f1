"""The switch and port that each rail NIC last heard, which its node's HostInterface keeps."""

from __future__ import annotations

import json
from typing import NamedTuple

from ....module_utils.common import parse_object
from ....module_utils.contract import Nic
from ....module_utils.lldp_frames import Neighbor, plain
from ....module_utils.nic_kinds import cabled_ports
from ...engine.kube.objects import Obj, annotations_of

# It is patched in and no part of what the main job applies, so that job leaves it alone.
NEIGHBORS = "multinic.fms.io/lldp"
Neighbors = dict[str, Neighbor]


class Leaf(NamedTuple):
    """Where a rail's NIC is plugged in. A bond has several ports."""

    ports: tuple[Neighbor, ...]

    @property
    def key(self) -> str:
        return "\n".join(sorted({port.chassis for port in self.ports}))

    @property
    def switch(self) -> str:
        return ", ".join(dict.fromkeys(port.name or port.chassis for port in self.ports))

    @property
    def port(self) -> str:
        return ", ".join(port.port for port in self.ports)


def leaf_of(interface: str, nics: list[Nic], neighbors: Neighbors) -> Leaf | None:
    """Returns None unless every cable below the interface is known."""
    names = cabled_ports(interface, nics) if neighbors else []
    return Leaf(tuple(neighbors[name] for name in names)) if names and neighbors.keys() >= set(names) else None


def read_neighbors(found: Obj) -> Neighbors:
    """Returns the well-formed entries of a node's answer or an annotation."""
    neighbors = {}
    for name, entry in found.items():
        fields = [entry.get(field, "") for field in Neighbor._fields] if isinstance(entry, dict) else [""]
        if fields[0] and all(isinstance(field, str) for field in fields):
            neighbors[name] = Neighbor(*map(plain, fields))
    return neighbors


def stored_neighbors(host_interface: Obj | None) -> Neighbors:
    text = annotations_of(host_interface).get(NEIGHBORS) if host_interface else None
    return read_neighbors(parse_object(text)) if text else {}


def as_annotation(neighbors: Neighbors) -> str:
    return json.dumps({name: found._asdict() for name, found in neighbors.items()}, sort_keys=True)
