"""spec.capacity: the address plan in rails and nodes, in place of interfaceBlock and hostBlock."""

from __future__ import annotations

from ...engine.findings import Refusal
from ...engine.kube.objects import Obj
from .data_planes import IPAM_TYPE

# Never change it: every network that leaves the field out would follow.
DEFAULT_CNI_VERSION = "0.3.1"
_BITS_FIELDS = {"rails": "interfaceBlock", "nodes": "hostBlock"}


def with_defaults(spec: Obj) -> Obj:
    """Returns the spec with the fields that a capacity makes optional. Without one, refuses their absence."""
    if "capacity" in spec:
        plugin = {"cniVersion": DEFAULT_CNI_VERSION} | spec["plugin"]
        return {"ipam": "{}", "multiNICIPAM": True} | spec | {"plugin": plugin}
    if "ipam" not in spec:
        raise Refusal("spec.ipam is missing. Add it, or a spec.capacity such as {rails: 8, nodes: 256}.")
    if "cniVersion" not in spec["plugin"]:
        raise Refusal(f"spec.plugin.cniVersion is missing. Add one, such as {DEFAULT_CNI_VERSION}.")
    return spec


def ipam_with_capacity(spec: Obj, ipam: Obj) -> Obj:
    """Returns the IPAM's settings, with the bits that the capacity needs."""
    if ipam.get("type", IPAM_TYPE) != IPAM_TYPE:
        raise Refusal(
            f"spec.capacity sizes the blocks of {IPAM_TYPE}, and spec.ipam.type is another. "
            "Remove spec.ipam, or remove spec.capacity and give spec.plugin.cniVersion."
        )
    for counted, field in _BITS_FIELDS.items():
        if field in ipam:
            raise Refusal(f"spec.capacity.{counted} and spec.ipam.{field} are both set. Keep one form.")
    bits = {field: bits_for(spec["capacity"][counted]) for counted, field in _BITS_FIELDS.items()}
    mode = spec["plugin"].get("args", {}).get("mode")
    routing = {"vlanMode": mode} if mode in ("l3", "l3s") else {}
    return {"type": IPAM_TYPE} | routing | bits | ipam


def bits_for(count: int) -> int:
    """Returns how many bits it takes to number `count` things."""
    return (count - 1).bit_length()


def size_field(spec: Obj, counted: str) -> str:
    """Returns the field in which this spec gives its room for "rails" or for "nodes"."""
    return f"spec.capacity.{counted}" if "capacity" in spec else f"spec.ipam.{_BITS_FIELDS[counted]}"


def size_as_written(spec: Obj, counted: str, bits: int) -> str:
    """Returns that field with its present value. `bits` is what the value comes to."""
    return f"{size_field(spec, counted)} {spec['capacity'][counted] if 'capacity' in spec else bits}"


def size_to_write(spec: Obj, counted: str, bits: int) -> str:
    """Returns the setting that gives "rails" or "nodes" that many bits, in the form that this spec uses."""
    return f"spec.capacity.{counted} {1 << bits}" if "capacity" in spec else f"{_BITS_FIELDS[counted]} {bits}"
