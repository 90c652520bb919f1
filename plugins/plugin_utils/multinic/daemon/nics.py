"""Which NICs upstream's daemon gives to pods: those that it lists, under the names that it has cached.

It skips any other rail in silence, so a pod starts with only some of its rails.
"""

from __future__ import annotations

from dataclasses import replace

from ....module_utils.contract import Nic
from ...engine.findings import Refusal
from ...engine.kube import changes
from ...engine.kube.changes import Change
from ...engine.kube.objects import Obj, Snapshot
from ..model.addresses import network_of
from ..model.context import Host, PlanContext, nic_addresses, node_subject
from ..model.default_rails import default_rails
from ..model.kinds import DAEMON, POD, ROLE
from ..model.ledger import Block, Rail
from ..model.network import Network
from ..model.network_plan import NetworkPlan
from .homes import daemon_sets
from .takeover import as_ours

# With these, pods get the devices that the kubelet has allocated, whatever the daemon lists.
_BY_RESOURCE = ("sriov", "mellanox")
_VLAN_PARENT = "tenant-bond"
# Labs and emulators have veths in the place of PCI NICs.
_PHYSICAL_KINDS = ("", "ipoib", "veth")
_POD = replace(POD, braked=False)


def check_rails_are_listed(network: Network, rails: list[Rail], is_new: bool, context: PlanContext) -> None:
    """Refuses a rail that the daemon lists on no node."""
    if not network.data_plane.has_daemon or network.plugin_type in _BY_RESOURCE:
        return
    fix = "List only the other rails in spec.masterNets, or use spec.dataPlane node."
    if context.variables.transport == "daemon":
        fix += " That one needs multinic_transport ansible, or pod with multinic_pod_image."
    for rail in default_rails(network.spec, rails):
        reasons = [_why_unlisted(rail, block, context.hosts[block.node]) for block in rail.active()]
        if reasons and all(reasons):
            raise Refusal(f"Upstream's daemon gives no pod rail {rail.key}: {reasons[0]}. {fix}")
    heard = [host for host in context.hosts.values() if host.via_daemon and network.selects(host.labels)]
    for rail in rails if is_new and heard else ():
        if rail.is_idle:
            raise Refusal(
                f"No daemon lists a NIC on rail {rail.key}. It lists only PCI NICs and VLANs on {_VLAN_PARENT}, and "
                f"none on the default route's network. {fix}"
            )


def note_faults(plan: NetworkPlan, network: Network, live: Snapshot, context: PlanContext) -> None:
    """Before the ledger is recorded, so that a restart which is due outlasts this run."""
    if plan.ledger is None:
        return
    if not network.data_plane.has_daemon:
        plan.ledger.stale_daemons = {}
        return
    uids = {node: pod["metadata"]["uid"] for node, pod in _daemon_pods(live).items()}
    stale = {node: uid for node, uid in plan.ledger.stale_daemons.items() if uids.get(node) == uid}
    for rail in plan.published:
        earlier = next((old.blocks for old in plan.before.rails if old.index == rail.index), {}) if plan.before else {}
        for block in rail.active():
            was = earlier.get(block.node, block).port.interface
            if was != block.port.interface and block.node in uids:
                stale[block.node] = uids[block.node]
    plan.ledger.stale_daemons = stale
    for rail in plan.published:
        for block in rail.active():
            reason = (
                "" if network.plugin_type in _BY_RESOURCE else _why_unlisted(rail, block, context.hosts[block.node])
            )
            if reason:
                plan.add_fault(block.node, rail, f"Upstream's daemon leaves it out: {reason}.")
            elif block.node in stale:
                cause = "The daemon has a NIC's old name cached, so a run deletes its pod. The next run finds it ready."
                plan.add_fault(block.node, rail, cause)


def restarts(networks: list[NetworkPlan], live: Snapshot, context: PlanContext) -> list[Change]:
    """The daemon never drops a name from its cache. Running pods do not need it, and new ones wait for it."""
    served = (plan.ledger for plan in networks if plan.network and plan.ledger)
    stale = {uid for ledger in served for uid in ledger.stale_daemons.values()}
    return [
        change
        for node, pod in _daemon_pods(live).items()
        if pod["metadata"]["uid"] in stale and not context.hosts[node].paused
        for change in changes.delete(ROLE.name, _POD, as_ours(_with_version(pod)), node_subject(node))
    ]


def _with_version(pod: Obj) -> Obj:
    return pod | {"metadata": pod["metadata"] | {"resourceVersion": pod["resourceVersion"]}}


def _daemon_pods(live: Snapshot) -> dict[str, Obj]:
    """Returns each node's, of those that the DaemonSet would make anew."""
    homes = {ref.namespace for ref in daemon_sets(live)}
    return {pod["nodeName"]: pod for ref, pod in live[POD].items() if pod["app"] == DAEMON and ref.namespace in homes}


def _why_unlisted(rail: Rail, block: Block, host: Host) -> str:
    name = block.port.interface
    nic = next((nic for nic in host.nics if nic["interfaceName"] == name and not nic.get("missing")), None)
    # The daemon adds the NICs of a hand-written HostInterface to its list.
    if nic is None or host.has_unmanaged_facts or host.via_daemon:
        return ""
    kind, network = nic.get("kind", ""), _first_network(nic)
    if kind == "vlan" and nic.get("parent") != _VLAN_PARENT:
        return f"{name} is a VLAN, and it lists those only on {_VLAN_PARENT}"
    if kind not in (*_PHYSICAL_KINDS, "vlan") or (not kind and "mac" in nic and "pciAddress" not in nic):
        return f"{name} is no PCI NIC"
    if name.startswith("net1"):
        return f"{name} starts with net1, which it takes for a pod's interface"
    if network and any(other.get("defaultRoute") and _first_network(other) == network for other in host.nics):
        return f"{name} is on the default route's network"
    if network and network != rail.net_address:
        return f"it goes by the first IPv4 address of {name}, which is in {network}"
    return ""


def _first_network(nic: Nic) -> str:
    return next((network_of(text).cidr for text in nic_addresses(nic) if ":" not in text), "")
