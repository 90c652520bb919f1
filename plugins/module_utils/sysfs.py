"""What sysfs knows of a NIC's hardware, and of RDMA devices."""

from __future__ import annotations

import ipaddress
import re
from pathlib import Path
from typing import Any

from .common import known, natural

_PCI_ADDRESS = re.compile(r"[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")


def hardware(root: Path, name: str) -> dict[str, Any]:
    """Empty for a NIC with no device behind it."""
    device = root / "class/net" / name / "device"
    if not device.exists():
        return {}
    facts = {"driver": _link_name(device / "driver"), **_pci(device)}
    if (device / "physfn").exists():
        facts.update(sriovRole="vf", physicalFunction=_link_name(device / "physfn"))
    elif _integer(device / "sriov_totalvfs"):
        facts.update(sriovRole="pf", numVfs=_integer(device / "sriov_numvfs"))
    return known(facts)


def speed(root: Path, name: str) -> int | None:
    return _integer(root / "class/net" / name / "speed")


def port_number(root: Path, name: str) -> int:
    """The RDMA port of a NIC whose PCI function has several."""
    return (_integer(root / "class/net" / name / "dev_port") or 0) + 1


def rdma(root: Path) -> dict[str, Any]:
    """Every RDMA device, with or without a NIC: EFA has none."""
    devices = [
        known({"name": device.name, **_pci(device / "device"), "ports": list(map(_port, _children(device / "ports")))})
        for device in _children(root / "class/infiniband")
    ]
    mode = {"Y": "shared", "N": "exclusive"}.get(_read(root / "module/ib_core/parameters/netns_mode"))
    return known({"namespaceMode": mode, "devices": devices})


def _port(port: Path) -> dict[str, Any]:
    gids = []
    for entry in _children(port / "gids"):
        # The kernel refuses to read the type of an unused entry.
        if _read(port / "gid_attrs/types" / entry.name) == "RoCE v2" and _read(entry):
            gid = ipaddress.IPv6Address(_read(entry))
            interface = _read(port / "gid_attrs/ndevs" / entry.name)
            gids.append({"index": int(entry.name), "address": str(gid.ipv4_mapped or gid), "interfaceName": interface})
    state = _read(port / "state").rpartition(" ")[2]
    return known({"port": int(port.name), "state": state, "linkLayer": _read(port / "link_layer"), "roceV2Gids": gids})


def _pci(link: Path) -> dict[str, Any]:
    device = link.resolve()
    if device.name.startswith("virtio"):
        device = device.parent
    if not _PCI_ADDRESS.fullmatch(device.name):
        return {}
    return {
        "pciAddress": device.name,
        "vendor": _read(device / "vendor").removeprefix("0x"),
        "product": _read(device / "device").removeprefix("0x"),
        "numaNode": _integer(device / "numa_node"),
    }


def _children(directory: Path) -> list[Path]:
    return sorted(directory.glob("*"), key=lambda path: natural(path.name))


def _link_name(link: Path) -> str:
    return link.resolve().name if link.exists() else ""


def _integer(path: Path) -> int | None:
    """None where the kernel says -1 or nothing."""
    text = _read(path)
    return int(text) if text.isdigit() else None


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        # Many attributes exist but cannot be read while a link is down.
        return ""
