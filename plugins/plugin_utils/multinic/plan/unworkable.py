"""Specs that are well formed, and with which pods cannot work on any node."""

from __future__ import annotations

import re
from collections.abc import Container

from ...engine.findings import Refusal
from ..model.cni_config import sriov_prefix
from ..model.data_planes import IPAM_TYPE
from ..model.network import Network
from ..model.other_ipams import WHEREABOUTS, ipam_configs
from ..model.rdma_plugin import plugin_spec
from .pod_routes import dropped_routes
from .rdma import WHOLE_DEVICE_PLUGINS, check_shareable, moves_device, needs_pci_address

# The shared RDMA device plugin's default prefix, and the names in its own and the Network Operator's manuals.
_SHARED_RESOURCE = re.compile(r"rdma/.*|.*/(rdma|hca)_shared_.*")


def check_can_work(network: Network, is_new: bool, shared_resources: Container[str] = ()) -> None:
    """A running network that this refuses is still served, with its last accepted spec."""
    if network.data_plane.has_daemon and network.has_blocks and not network.spec.get("multiNICIPAM"):
        raise Refusal(
            f"spec.multiNICIPAM is not true, and without it upstream's CNI binary gets no address from {IPAM_TYPE}. "
            "Set it to true, or use spec.dataPlane node."
        )
    dropped = dropped_routes(network) if is_new else ""
    if dropped:
        raise Refusal(dropped)
    has_resources = bool(network.rails) and all(rail.resource_name for rail in network.rails)
    if moves_device(network) and network.plugin_type in ("macvlan", "ipvlan") and not has_resources:
        raise Refusal(
            "spec.chainedPlugins has rdma, which needs the PCI address of a device that is the pod's alone, and "
            f"{network.plugin_type} gives it none. Take rdma out, and share the NICs through spec.rails[].resourceName."
        )
    # First, because it makes any resource a shared one, whatever its name.
    if plugin_spec(network.spec):
        _check_device_plugin(network)
    for position, rail in enumerate(network.rails):
        if rail.resource_name:
            field = f"spec.rails[{position}].resourceName"
            _check_resource(network, field, rail.resource_name, network.makes_vfs(rail.key), shared_resources)
    if network.plugin_type == "sriov" and "resourceName" in network.args:
        resource = f"{sriov_prefix(network)}/{network.args['resourceName']}"
        _check_resource(network, "spec.plugin.args.resourceName", resource, False, shared_resources)


def _check_device_plugin(network: Network) -> None:
    try:
        check_shareable(network)
    except Refusal as refusal:
        turn_off = " Take spec.rdmaDevicePlugin out." if needs_pci_address(network) else ""
        raise Refusal(f"spec.rdmaDevicePlugin is enabled. {refusal}{turn_off}") from None
    if not any(rail.resource_name for rail in network.rails):
        raise Refusal(
            "spec.rdmaDevicePlugin is enabled, and has no resource to offer. "
            f"Give each of spec.rails a resourceName, such as rdma/rail0.{network.rails_caveat}"
        )


def is_shared_resource(resource: str, configured: Container[str]) -> bool:
    """Returns whether the shared RDMA device plugin is configured to offer it, or it is named as that plugin's are."""
    return resource in configured or bool(_SHARED_RESOURCE.fullmatch(resource))


def lacks_routes(network: Network) -> bool:
    """Returns whether it is ipvlan l3 or l3s, which answers no ARP, and its nodes get no routes to their peers."""
    return network.plugin_type == "ipvlan" and network.is_routed_by_node and not network.is_routed


def check_nodes_can_route(network: Network) -> None:
    """Refuses a network whose pods could reach only those of their own node."""
    if not lacks_routes(network):
        return
    mode = network.args["mode"]
    start = f"spec.plugin.args.mode is {mode}, in which pods on two nodes need routes between the nodes"
    if network.has_blocks:
        raise Refusal(f"{start}, and spec.ipam.vlanMode is not set for that. Set it to {mode}, or the mode to l2.")
    configs = ipam_configs(network.ipam, [rail.ipam for rail in network.rails])
    if any(config.get("type") == WHEREABOUTS and "node_slice_size" not in config for config in configs):
        raise Refusal(
            f"{start}, and whereabouts gives a node no block to route to. "
            f"Set the mode to l2, or use {IPAM_TYPE} with vlanMode {mode}."
        )


def _check_resource(
    network: Network, field: str, resource: str, makes_vfs: bool, shared_resources: Container[str]
) -> None:
    kind, mode = network.plugin_type, network.args.get("mode")
    is_shared = is_shared_resource(resource, shared_resources)
    if kind == "ipvlan" and mode in ("l3", "l3s"):
        raise Refusal(
            f"{field} is {resource}, but ipvlan {mode} resolves no neighbours, so it carries no RDMA between nodes. "
            "Use macvlan or ipvlan l2, on a routed fabric with `gateway: block`, or remove the resourceName."
        )
    # Multus hands the plugin the device's ID as a PCI address, and a shared device's ID is a counter.
    if kind == "host-device" and not makes_vfs:
        raise Refusal(
            f"{field} is {resource}, but host-device takes the rail's own NIC, and fails on the ID of a shared "
            "device. Remove it, or set spec.plugin.type to mellanox with a resource of the SR-IOV device plugin."
        )
    if kind in WHOLE_DEVICE_PLUGINS and is_shared:
        raise Refusal(
            f"{field} is {resource}, a name of the shared RDMA device plugin, which gives {kind} no PCI address. "
            "Use a resource of the SR-IOV device plugin, such as nvidia.com/rail0, or spec.plugin.type macvlan."
        )
    if moves_device(network) and is_shared:
        raise Refusal(
            f"{field} is {resource}, a name of the shared RDMA device plugin, which gives the chained rdma plugin "
            "no PCI address. Take rdma out of spec.chainedPlugins: a shared device needs no moving."
        )
