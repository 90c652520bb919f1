"""RDMA on the rails: what would break it, and the shared device plugin's configuration."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from ....module_utils.contract import Nic
from ...engine.findings import Finding, Refusal, warning
from ...engine.kube.objects import Obj
from ..ipam.links import awaits_setup
from ..model.context import Host, PlanContext
from ..model.ledger import Rail, active_nodes
from ..model.network import Network
from ..model.rdma_plugin import DEFAULT_SHARES, check_resources, config_of

# These attach the one device that Multus names by its PCI address, so no shared device can serve them.
WHOLE_DEVICE_PLUGINS = ("host-device", "mellanox", "sriov")


def moves_device(network: Network) -> bool:
    """Returns whether rdma-cni is chained, which moves the RDMA device at a PCI address into the pod."""
    return any(plugin["type"] == "rdma" for plugin in network.chain)


def needs_pci_address(network: Network) -> str:
    """Returns the setting for which no shared device can serve the network, or nothing."""
    if network.plugin_type in WHOLE_DEVICE_PLUGINS:
        return f"spec.plugin.type {network.plugin_type}"
    return "rdma in spec.chainedPlugins" if moves_device(network) else ""


def can_do_rdma(rail: Rail, hosts: Mapping[str, Host]) -> bool:
    """Returns whether any of the rail's NICs is known to have an RDMA device."""
    return any(
        nic["interfaceName"] == block.port.interface and "rdmaDevice" in nic
        for block in rail.active()
        for nic in hosts[block.node].nics
    )


def rdma_warnings(network: Network, rails: list[Rail], context: PlanContext) -> Iterator[Finding]:
    subject = network.subject
    # Hand-written facts say nothing of RDMA either way.
    known = {
        (node, nic["interfaceName"]): nic
        for node in active_nodes(rails)
        for nic in context.hosts[node].nics
        if "mtu" in nic and not nic.get("missing")
    }
    for rail in rails if known else ():
        nics = list(_nics_on(rail, known, context))
        usual_mtu = next((mtu for mtu, _count in Counter(nic["mtu"] for _host, nic in nics).most_common(1)), 0)
        for host, nic in nics:
            messages = list(_about_a_nic(network, host, nic)) if network.rail(rail.key).resource_name else []
            if nic["mtu"] != usual_mtu and not network.args.get("mtu"):
                messages.append(
                    f"{nic['interfaceName']} has MTU {nic['mtu']} and most peers {usual_mtu}, "
                    "so large packets are lost."
                )
            yield from (warning(host.subject, message, subject) for message in messages)
        is_shared = not network.data_plane.has_daemon and network.plugin_type in ("macvlan", "ipvlan", "ipoib")
        if is_shared and not network.rail(rail.key).resource_name and any("rdmaDevice" in nic for _host, nic in nics):
            mode = network.args.get("mode")
            carrier = f" That needs macvlan or ipvlan l2, in place of {mode}." if network.is_routed_by_node else ""
            message = "Its NICs can do RDMA, but pods get no /dev/infiniband without spec.rails[].resourceName."
            yield warning(subject, message + carrier + network.rails_caveat)


def _nics_on(rail: Rail, known: dict[tuple[str, str], Nic], context: PlanContext) -> Iterator[tuple[Host, Nic]]:
    """Yields the rail's NICs, with the MTU that they are to have. `known` is by node and name."""
    for block in rail.active():
        host, nic, setup = context.hosts[block.node], known.get((block.node, block.port.interface)), block.port.setup
        # What a NIC was before this run set it up says nothing.
        if nic and not (setup and awaits_setup(block.port, host.nics)):
            yield host, nic | {"mtu": setup.mtu} if setup and setup.mtu else nic


def check_shareable(network: Network) -> None:
    """Refuse a network whose resources the shared device plugin cannot offer."""
    if culprit := needs_pci_address(network):
        raise Refusal(
            f"{culprit} needs a device's PCI address, which the shared device plugin "
            "does not give. Offer its resources with the SR-IOV device plugin instead."
        )
    check_resources(rail.resource_name for rail in network.rails if rail.resource_name)


def device_plugin_config(network: Network, rails: list[Rail], shares: int = DEFAULT_SHARES) -> Obj:
    """The config.json of k8s-rdma-shared-dev-plugin, which selects NICs by name and is the same on every node."""
    check_shareable(network)
    names: dict[str, set[str]] = defaultdict(set)
    owners: dict[str, tuple[str, str]] = {}
    for rail in rails:
        resource = network.rail(rail.key).resource_name
        for block in rail.active() if resource else ():
            other, node = owners.setdefault(block.port.interface, (resource, block.node))
            if other != resource:
                raise Refusal(
                    f"{block.port.interface} serves {other} on {node} and {resource} on {block.node}, "
                    "and the device plugin cannot tell them apart. "
                    "Rename the NICs alike, give those rails one resourceName, or set spec.rdmaDevicePlugin.enabled."
                )
            names[resource].add(block.port.interface)
    return config_of(names, dict.fromkeys(names, shares))


def _about_a_nic(network: Network, host: Host, nic: Nic) -> Iterator[str]:
    name = nic["interfaceName"]
    if "rdmaDevice" not in nic:
        yield f"{name} has no RDMA device. Load the driver's RDMA module, or drop the rail's resourceName."
        return
    if nic.get("rdmaPortState", "ACTIVE") != "ACTIVE":
        yield (
            f"The RDMA port of {name} is {nic['rdmaPortState']}. Check the cable, "
            "and for InfiniBand the subnet manager."
        )
    if nic.get("linkLayer") == "Ethernet" and not nic.get("roceV2Gids"):
        yield f"{name} has no RoCE v2 GID. Enable RoCE on the NIC and bring it up."
    mode = host.rdma.get("namespaceMode")
    if mode == "exclusive" and not moves_device(network):
        yield "The RDMA namespace mode is exclusive, so pods see no RDMA device. Set ib_core's netns_mode to 1."
    if mode == "shared" and moves_device(network):
        yield "The chained rdma plugin needs the RDMA namespace mode exclusive, and it is shared."
