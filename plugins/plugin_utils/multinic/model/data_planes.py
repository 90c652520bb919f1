"""Which data plane a network uses, and what each can do."""

from __future__ import annotations

from enum import StrEnum

from ....module_utils.contract import PLUGIN_NAME
from ...engine.findings import Refusal
from ...engine.intent.schema import ANY_MAPPING, TEXT, validate
from ...engine.kube.objects import Obj

IPAM_TYPE, MULTI_CONFIG, HOST_IPAM = "multi-nic-ipam", "multi-config", "host-device-ipam"

_NOT_FOR_THE_DAEMON = ("rails", "ipv6Subnet", "chainedPlugins", "sourceRouting", "deviceClass")
# Each node would hand out the same addresses.
_NODE_LOCAL_IPAMS = ("host-local", "static")
_MULTI_CONFIG = ANY_MAPPING | {
    "properties": {"ipam_type": TEXT, "args": {"type": "object", "additionalProperties": ANY_MAPPING}},
    "required": ["ipam_type", "args"],
}


class DataPlane(StrEnum):
    """How pods get their interfaces. The stages of a run ask what a plane has, and not which one it is."""

    NODE = "node"
    INLINE = "inline"
    DAEMON = "daemon"
    # Of a network that nothing has recorded yet. It has nothing.
    UNDECIDED = ""

    @property
    def has_cni_files(self) -> bool:
        """Each node has a file for each rail, which names its NIC and its block, and keeps the leases itself."""
        return self is DataPlane.NODE

    @property
    def has_inline_config(self) -> bool:
        """A NAD holds the whole configuration, so a node needs neither a visit nor an order."""
        return self is DataPlane.INLINE

    @property
    def has_daemon(self) -> bool:
        """Upstream's daemon chooses the NICs and gives out the addresses, from IPPools, behind one NAD."""
        return self is DataPlane.DAEMON

    @property
    def has_rail_nads(self) -> bool:
        """Each rail has a NAD of its own, to which admission expands the network's name."""
        return self.has_cni_files or self.has_inline_config


def plane_in_status(status: Obj) -> DataPlane:
    """Returns the plane that a network's status names. Anyone may have edited it, so nonsense counts as none."""
    return next((plane for plane in DataPlane if plane == status.get("dataPlane")), DataPlane.UNDECIDED)


def choose_data_plane(spec: Obj, recorded: DataPlane) -> DataPlane:
    if recorded and spec.get("dataPlane", recorded) != recorded:
        raise Refusal(
            f"spec.dataPlane is {spec['dataPlane']}, but the network runs on {recorded}, and only daemon can "
            "change, to node. Undo the edit, or remove the network, run, and add it again."
        )
    kind = spec["plugin"]["type"]
    # Only upstream's binaries can serve these as they are written.
    needs_daemon = kind == "aws-ipvlan" or (not spec.get("rails") and (kind == "mellanox" or _names_one_resource(spec)))
    return recorded or DataPlane(spec.get("dataPlane") or ("daemon" if needs_daemon else "node"))


def check_support(plane: DataPlane, spec: Obj, ipam: Obj) -> None:
    kind, ipam_type = spec["plugin"]["type"], ipam["type"]
    if ipam_type == MULTI_CONFIG:
        validate(ipam, _MULTI_CONFIG, "spec.ipam")
    overrides = [rail["ipam"] for rail in spec.get("rails", ()) if rail.get("ipam")]
    programs = [
        ipam.get("ipam_type") if ipam_type == MULTI_CONFIG else ipam_type,
        *(found.get("type") for found in overrides),
    ]
    for program in (str(program) for program in programs if program is not None):
        if not PLUGIN_NAME.fullmatch(program):
            raise Refusal(f"spec.ipam names the plugin {program!r}. Give a plugin's name, without a path.")
        if program != IPAM_TYPE and program.lower().replace("_", "").replace("-", "") == "multinicipam":
            raise Refusal(f"spec.ipam.type is {program!r}. Did you mean {IPAM_TYPE}?")
        if program in _NODE_LOCAL_IPAMS and not plane.has_daemon:
            better = "whereabouts" if plane.has_inline_config else IPAM_TYPE
            raise Refusal(f"spec.ipam uses {program}, which would give every node the same addresses. Use {better}.")
    if ipam_type == HOST_IPAM and kind not in ("host-device", "mellanox"):
        lender = "mellanox" if plane.has_daemon else "host-device"
        raise Refusal(f"spec.ipam.type {HOST_IPAM} takes the NIC's own address. Set spec.plugin.type to {lender}.")
    if ipam_type == IPAM_TYPE and overrides:
        raise Refusal(
            f"spec.rails[].ipam is for other IPAMs. With {IPAM_TYPE}, each rail has its range already. Remove it."
        )
    if ipam_type != IPAM_TYPE and (spec.get("pinnedBlocks") or spec.get("ipv6Subnet")):
        raise Refusal(f"spec.pinnedBlocks and spec.ipv6Subnet need spec.ipam.type {IPAM_TYPE}. Remove them.")
    (_check_daemon if plane.has_daemon else _check_per_rail)(plane, spec, ipam_type)


def _check_daemon(_plane: DataPlane, spec: Obj, ipam_type: str) -> None:
    kind = spec["plugin"]["type"]
    for field in _NOT_FOR_THE_DAEMON:
        if spec.get(field):
            raise Refusal(f"spec.{field} is beyond upstream's daemon. Remove it, or use spec.dataPlane node.")
    if kind in ("host-device", "ipoib"):
        raise Refusal(f"spec.plugin.type {kind} is beyond upstream's daemon. Use mellanox, or spec.dataPlane node.")
    if ":" in spec.get("subnet", "") + "".join(spec.get("masterNets", ())):
        raise Refusal(
            "Upstream's daemon knows no IPv6. Use IPv4 in spec.subnet and masterNets, or spec.dataPlane node."
        )
    if ipam_type == MULTI_CONFIG and kind != "ipvlan":
        raise Refusal(
            f"With upstream's daemon, {MULTI_CONFIG} needs spec.plugin.type ipvlan. Or use spec.dataPlane node."
        )


def _check_per_rail(plane: DataPlane, spec: Obj, ipam_type: str) -> None:
    kind = spec["plugin"]["type"]
    if kind == "aws-ipvlan":
        raise Refusal(
            "spec.plugin.type aws-ipvlan is upstream's own binary. Make the network anew with spec.dataPlane daemon."
        )
    if plane.has_inline_config and ipam_type in (IPAM_TYPE, HOST_IPAM):
        raise Refusal(
            f"spec.ipam.type {ipam_type} differs from node to node, and an inline NAD cannot. "
            "Make the network anew with spec.dataPlane node."
        )
    rails = spec.get("rails") or [{}]
    if (kind == "mellanox" or _names_one_resource(spec)) and not all(rail.get("resourceName") for rail in rails):
        raise Refusal(
            f"In the {plane} data plane, each rail of this {kind} network needs a device resource of its own. "
            "Set spec.rails[].resourceName, or make the network anew with spec.dataPlane daemon and no spec.rails."
        )


def _names_one_resource(spec: Obj) -> bool:
    return spec["plugin"]["type"] == "sriov" and "resourceName" in spec["plugin"].get("args", {})
