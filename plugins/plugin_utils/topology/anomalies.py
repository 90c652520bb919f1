"""What is wrong with a node: by itself, or beside the nodes of its make."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ...module_utils.common import plural
from ..engine.kube.objects import Obj
from .machine import Device, Machine

# An idle GPU drops to the speed of PCIe 1.
_IDLE_SPEED = 2.5


class Anomaly(NamedTuple):
    node: str
    kind: str
    detail: str


def by_itself(machine: Machine) -> Iterator[Anomaly]:
    details = {"link": _slow_links(machine), "policy": _policies(machine), "numa": _unplaced(machine)}
    return (Anomaly(machine.name, kind, detail) for kind, found in details.items() for detail in found)


def among_peers(peers: list[Machine]) -> Iterator[Anomaly]:
    yield from _missing_devices(peers)
    usual = _majority([len(machine.cpu_nodes) for machine in peers])
    by_count = defaultdict(list)
    for machine in peers:
        by_count[len(machine.cpu_nodes)].append(machine)
        if usual is not None and len(machine.cpu_nodes) != usual:
            detail = f"It has {plural(len(machine.cpu_nodes), 'NUMA node')}, and its peers have {usual}."
            yield Anomaly(machine.name, "numa", f"{detail} Compare the firmware's NUMA settings.")
    # With another number of NUMA nodes, their ids mean something else.
    for alike in by_count.values():
        yield from _misplaced_rails(alike)


def _majority(values: list[int]) -> int | None:
    value, count = Counter(values).most_common(1)[0]
    return value if count * 2 > len(values) else None


def _missing_devices(peers: list[Machine]) -> Iterator[Anomaly]:
    # A NIC counts wherever a peer's pods use that slot, so one that has only lost its address is not missing.
    in_use = {(device.address, device.model) for machine in peers for device in machine.pod_devices}
    devices = {
        machine.name: [device for device in machine.devices if (device.address, device.model) in in_use]
        for machine in peers
    }
    counts = {name: Counter(device.kind for device in found) for name, found in devices.items()}
    for kind in sorted({kind for found in counts.values() for kind in found}):
        frequency = Counter(found[kind] for found in counts.values())
        # Devices drop off the bus and none appears, so in a tie the larger number is right.
        usual = max(frequency, key=lambda number: (frequency[number], number))
        whole = [machine for machine in peers if counts[machine.name][kind] == usual]
        slots = set.intersection(
            *({found.address for found in devices[one.name] if found.kind == kind} for one in whole)
        )
        for machine in peers:
            if (count := counts[machine.name][kind]) < usual:
                empty = sorted(slots - machine.pci.keys())
                where = f"Nothing answers at {', '.join(empty)}. " if len(empty) == usual - count else ""
                detail = (
                    f"It has {plural(count, kind + ' device')}, and its peers have {usual}. "
                    f"{where}Check the kernel's log."
                )
                yield Anomaly(machine.name, "missing", detail)


def _misplaced_rails(peers: list[Machine]) -> Iterator[Anomaly]:
    places: dict[str, list[tuple[Machine, Device, int]]] = defaultdict(list)
    for machine in peers:
        for nic in machine.nics:
            for rail in nic.rails if nic.numa_node is not None else ():
                places[rail].append((machine, nic, nic.numa_node or 0))
    for rail, found in places.items():
        # Where a node has several NICs on one subnet, they are meant to be spread.
        if len({machine.name for machine, _nic, _place in found}) < len(found):
            continue
        usual = _majority([place for _machine, _nic, place in found])
        beside_gpu = _majority([_is_beside_gpu(machine, nic) for machine, nic, _place in found])
        for machine, nic, place in found:
            here = f"Rail {rail} ({nic.name}) is on NUMA node {place}"
            if usual is None:
                yield Anomaly(machine.name, "rail", f"{here}, and its peers do not agree on one. Check the cabling.")
            elif place != usual:
                yield Anomaly(
                    machine.name, "rail", f"{here}, and on {usual} on its peers. Check the cable and the slot."
                )
            elif beside_gpu and not _is_beside_gpu(machine, nic):
                detail = f"Rail {rail} ({nic.name}) shares no PCIe switch with a GPU, as it does on its peers."
                yield Anomaly(machine.name, "rail", f"{detail} Check the slot, and that no GPU is missing.")


def _is_beside_gpu(machine: Machine, nic: Device) -> bool:
    return any(device.kind == "gpu" and nic.nearness(device) > 1 for device in machine.accelerators)


def _slow_links(machine: Machine) -> Iterator[str]:
    gpus = [device for device in machine.devices if device.kind == "gpu"]
    all_idle = all(gpu.link.get("speed") == _IDLE_SPEED for gpu in gpus)
    # The functions of a card share its link.
    cards = {device.address.rpartition(".")[0]: device for device in reversed(machine.pod_devices)}
    for _card, device in sorted(cards.items()):
        may_be_idle = device.kind == "gpu" and device.link.get("speed") == _IDLE_SPEED
        for measure, detail in _shortfalls(machine, device.address, device.name):
            if measure == "width" or not may_be_idle:
                yield detail
            elif not all_idle:
                yield f"{detail} An idle GPU does that too, so look again under load."
    # A slow uplink holds back all that is below it, though each device's own link looks right.
    for uplink in sorted({bridge for device in machine.pod_devices for bridge in device.bridges[1:-1:2]}):
        below = [device for device in machine.pod_devices if uplink in device.bridges]
        is_part_of_gpu = all(device.kind == "gpu" for device in below)
        for measure, detail in _shortfalls(machine, uplink, f"the switch above {', '.join(one.name for one in below)}"):
            if measure == "width" or not (is_part_of_gpu and machine.pci[uplink]["link"]["speed"] == _IDLE_SPEED):
                yield detail


def _shortfalls(machine: Machine, address: str, name: str) -> Iterator[tuple[str, str]]:
    found = machine.pci.get(address, {})
    link = found.get("link", {})
    slot: Obj = machine.pci.get("".join(found.get("bridges", ())[-1:]), {}).get("link", {})
    for measure, most, shown in (("width", "maxWidth", "x{:g}"), ("speed", "maxSpeed", "{:g} GT/s")):
        if measure in link and link[measure] < link.get(most, 0):
            is_slots_limit = link[measure] == slot.get(most)
            fix = "That is all its slot has." if is_slots_limit else "Reseat it, or check the riser."
            yield (
                measure,
                f"The link of {name} runs at {shown.format(link[measure])} of {shown.format(link[most])}. {fix}",
            )


def _policies(machine: Machine) -> Iterator[str]:
    kubelet = machine.facts.get("kubelet")
    if not kubelet or len(machine.cpu_nodes) < 2:
        return
    policy = kubelet["topologyManagerPolicy"]
    if policy in ("none", "best-effort"):
        effect = "does not align a pod's CPUs and devices" if policy == "none" else "admits pods that it cannot align"
        yield f"With topologyManagerPolicy {policy} the kubelet {effect}. Set single-numa-node."
    if kubelet["cpuManagerPolicy"] == "none":
        # Without either step the kubelet does not start.
        yield (
            "With cpuManagerPolicy none no pod's CPUs are pinned, so they are not aligned. Set static, and reserve "
            "a CPU with reservedSystemCPUs. Before the kubelet restarts, drain the node and delete the kubelet's "
            "file cpu_manager_state."
        )
    railed = {nic.numa_node for nic in machine.nics if nic.rails}
    with_gpu = {device.numa_node for device in machine.accelerators if device.kind == "gpu"}
    if policy in ("single-numa-node", "restricted") and railed and None not in railed | with_gpu:
        for place in sorted(map(str, with_gpu - railed)):
            yield (
                f"NUMA node {place} has a GPU and no rail, so with topologyManagerPolicy {policy} no pod gets that GPU "
                "together with a NIC device. Move a NIC there."
            )


def _unplaced(machine: Machine) -> Iterator[str]:
    if (names := [device.name for device in machine.pod_devices if device.numa_node is None]) and machine.cpu_nodes[1:]:
        yield f"The firmware gives no NUMA node for {', '.join(names)}, so no pod is aligned to that. Update it."
