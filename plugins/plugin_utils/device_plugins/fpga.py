"""Translate the names of a namespace's FPGA mappings into the resources that the plugin advertises."""

from __future__ import annotations

import base64
from collections import Counter
from typing import NamedTuple

from ..engine.findings import Refusal
from ..engine.kube.objects import Obj
from .containers import SECTIONS, amounts, set_amount

PREFIX = "fpga.intel.com/"
PROGRAMMED = "region"
# The start of each variable's name, and the field of a mapping that is its value.
VARIABLES = {"FPGA_AFU": "function", "FPGA_REGION": "interface"}
# The CEL of Kubernetes 1.34 has no ranges, so the policy counts along a list of this length.
MAX_REGIONS = 64

UNKNOWN = (
    "Container {container} asks for {resource}, which has no mapping in the pod's namespace. "
    "Add an AcceleratorFunction or an FpgaRegion there, and run the device_plugins playbook."
)
# The filter reads no cluster.
_NOT_GIVEN = f"{UNKNOWN} Give it to this filter too, in mappings."
MIXED = "Container {container} asks for FPGAs in more than one mode, and a node has only one. Keep one mode."
TOO_MANY = f"Container {{container}} asks for more than {MAX_REGIONS} regions to be programmed. Ask for fewer."


class Mapping(NamedTuple):
    target: str
    # The mode of the plugin that advertises the target.
    mode: str
    interface: str
    function: str = ""


# By the resource name that pods use.
Table = dict[str, Mapping]


def read_mapping(spec: Obj) -> Mapping:
    interface, function, mode = spec["interfaceId"], spec.get("afuId", ""), spec.get("mode", "regiondevel")
    if mode != "af":
        return Mapping(f"{PREFIX}region-{interface}", mode, interface, function)
    if len(interface + function) % 2:
        raise Refusal("spec.interfaceId and spec.afuId have an odd number of digits between them. Write whole bytes.")
    packed = base64.urlsafe_b64encode(bytes.fromhex(interface + function)).decode().rstrip("=")
    return Mapping(f"{PREFIX}af-{interface[:3]}.{function[:3]}.{packed}", mode, interface, function)


def mutate(pod: Obj, table: Table) -> None:
    asked = [(container, amounts(container, PREFIX)) for container in pod["spec"]["containers"]]
    _check([(container.get("name"), limits) for container, limits in asked], table)
    for container, limits in asked:
        aliases = sorted(limits.keys() & table.keys())
        if aliases:
            _rename(container, limits, table)
        regions = [table[name] for name in aliases if table[name].mode == PROGRAMMED for _unit in range(limits[name])]
        if regions:
            own = [entry for entry in container.get("env") or () if not entry["name"].startswith(tuple(VARIABLES))]
            # Ours go first and SGX's last, so the order in which the two policies run does not matter.
            container["env"] = [
                {"name": f"{variable}_{number}", "value": getattr(mapping, field)}
                for variable, field in VARIABLES.items()
                for number, mapping in enumerate(regions, 1)
            ] + own


def _check(asked: list[tuple[str, dict[str, int]]], table: Table) -> None:
    """In the order of the validating policy, so that both name the same mistake."""
    known = table.keys() | {mapping.target for mapping in table.values()}
    for container, limits in asked:
        if limits.keys() - known:
            raise Refusal(_NOT_GIVEN.format(container=container, resource=min(limits.keys() - known)))
    for container, limits in asked:
        if len({table[name].mode for name in limits if name in table}) > 1:
            raise Refusal(MIXED.format(container=container))
    for container, limits in asked:
        if sum(limits[name] for name in limits if name in table and table[name].mode == PROGRAMMED) > MAX_REGIONS:
            raise Refusal(TOO_MANY.format(container=container))


def _rename(container: Obj, limits: dict[str, int], table: Table) -> None:
    totals: Counter[str] = Counter()
    for name, amount in limits.items():
        totals[table[name].target if name in table else name] += amount
    for section in SECTIONS:
        written = container["resources"].get(section) or {}
        container["resources"][section] = {name: value for name, value in written.items() if name not in table}
    for name, amount in totals.items():
        set_amount(container, name, amount)
