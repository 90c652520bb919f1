"""Warnings about a served network: things that are allowed, and will not work as hoped."""

from __future__ import annotations

from collections.abc import Iterator

from ..engine.findings import Finding, some, warning
from .network import Network
from .network_plan import NetworkPlan
from .rdma import rdma_warnings
from .world import Host, World

MULTUS_CONF_DIR = "/etc/cni/multus/net.d"


def advise(plan: NetworkPlan, network: Network, world: World) -> Iterator[Finding]:
    subject = str(plan.ref)
    yield from (warning(subject, message) for message in _about_the_spec(plan, network))
    nodes = {block.node for rail in plan.published for block in rail.active()}
    for host in (world.hosts[node] for node in nodes):
        yield from (warning(host.subject, message, subject) for message in _about_a_node(plan, network, host, world))
    yield from rdma_warnings(network, plan.published, world)


def _about_the_spec(plan: NetworkPlan, network: Network) -> Iterator[str]:
    if not plan.published:
        yield "No rail was found. Check that the inventory has the group multinic_nodes, and see what was left out."
    idle = [rail.key for rail in plan.published if not rail.active()]
    if idle:
        yield f"No node is on rail {some(idle)}, so the pod annotation leaves it out."
    if network.plugin.get("mode") in ("l3", "l3s") and not network.is_routed:
        yield (
            "ipvlan l3 needs routes between the nodes, and spec.ipam.vlanMode is l2, which installs none. Set it to l3."
        )
    if network.spec.get("attachPolicy", {}).get("strategy", "none") != "none":
        yield "spec.attachPolicy has no effect in the node data plane: pods get the rails that they name."


def _about_a_node(plan: NetworkPlan, network: Network, host: Host, world: World) -> Iterator[str]:
    if not host.facts:
        if not host.inventory_name and any(
            rail.blocks[host.name].pending for rail in plan.published if host.name in rail.blocks
        ):
            yield "It has blocks, but this run's inventory does not reach it, so it stays unready."
        return
    if network.is_routed and not host.facts["restoresRoutes"]:
        yield "It runs no systemd, so after a reboot its routes return only with the next run."
    mounts = world.multus_mounts.get(host.name)
    if mounts and host.facts["confDir"] == MULTUS_CONF_DIR and not any(map(MULTUS_CONF_DIR.startswith, mounts)):
        yield (
            f"Its Multus pod does not mount {MULTUS_CONF_DIR}, so it cannot see our files. "
            "Add that hostPath to the DaemonSet."
        )
    uses = world.usage.of(network.name, host.name)
    # A pod that is still starting has a lease, and no status that names it.
    if {use.pod for use in uses} == {use.pod for use in uses if use.addresses}:
        orphans = set(host.facts["leases"].get(network.name, ())) - {found for use in uses for found in use.addresses}
        if orphans:
            yield (
                f"{len(orphans)} host-local lease(s) belong to no pod: {some(orphans, 5)}. "
                f"If later runs say so too, delete those files under {host.facts['dataDir']}."
            )
