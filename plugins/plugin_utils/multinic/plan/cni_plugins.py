"""Whether a node's CNI plugins can run a network's configuration."""

from __future__ import annotations

from ....module_utils.common import parse_object
from ....module_utils.contract import MULTUS
from ...engine.findings import Refusal, join_names
from ..model.addresses import RangeSet
from ..model.cni_config import main_plugin, render_cni_file
from ..model.context import Host, PlanContext
from ..model.data_planes import HOST_IPAM, IPAM_TYPE, MULTI_CONFIG
from ..model.ledger import Port, Rail, active_nodes
from ..model.network import Network
from ..model.network_plan import NetworkPlan
from ..model.plugin_spec import CNI_VERSIONS

# Upstream's daemon installs these itself.
_THE_DAEMONS = {"aws-ipvlan", IPAM_TYPE}
_ELSEWHERE = "If the runtime's plugins are elsewhere, set multinic_cni_bin_dir."


def needed_programs(network: Network, rails: list[Rail]) -> set[str]:
    if network.data_plane.has_daemon:
        ipam = network.ipam["ipam_type" if network.ipam["type"] == MULTI_CONFIG else "type"]
        own = "static" if ipam in (IPAM_TYPE, HOST_IPAM) else ipam
        return {main_plugin(network, Port(""))["type"], own} - _THE_DAEMONS
    # From the very configuration that Multus is given.
    configs = (render_cni_file(network, rail, block, RangeSet(), "") for rail in rails for block in rail.active()[:1])
    plugins = [plugin for config in configs if config for plugin in config["plugins"]]
    return {found for plugin in plugins for found in (plugin["type"], plugin.get("ipam", {}).get("type")) if found}


def check_version(plan: NetworkPlan, network: Network, rails: list[Rail], context: PlanContext) -> None:
    """Refuses a cniVersion that would stop any node that works now, or that works on none."""
    accepted = parse_object(plan.before.accepted if plan.before else "").get("plugin", {}).get("cniVersion")
    if accepted == network.spec["plugin"]["cniVersion"]:
        return
    needed = needed_programs(network, rails)
    hosts = [context.hosts[node] for node in _nodes(rails) if context.hosts[node].cni_plugins]
    refusing = _refusals(network, needed, hosts)
    if refusing and (accepted or len(refusing) == len(hosts)):
        raise Refusal(f"On Node {join_names(refusing, 3)}: {refusing[min(refusing)]}")


def report_plugins(plan: NetworkPlan, network: Network, context: PlanContext) -> None:
    """Adds a fault for each rail of a node whose plugins refuse the network, or are not all there."""
    needed = needed_programs(network, plan.published)
    hosts = [context.hosts[node] for node in _nodes(plan.published)]
    refusals = _refusals(network, needed, hosts)
    for host in hosts:
        node, refusal = host.name, refusals.get(host.name, "")
        cause = refusal or _missing(needed, host)
        for rail in plan.published if cause else ():
            if node in rail.blocks and rail.blocks[node].is_active:
                plan.add_fault(node, rail, cause, fails=bool(refusal))


def _refusals(network: Network, needed: set[str], hosts: list[Host]) -> dict[str, str]:
    """Returns, by node, the complaint about a plugin that refuses the network's cniVersion."""
    wanted, common = network.spec["plugin"]["cniVersion"], set(CNI_VERSIONS)
    refusing: dict[str, str] = {}
    for host in hosts:
        for name in sorted(needed):
            if supported := host.cni_plugins.get("versions", {}).get(name, "").split():
                common.intersection_update(supported)
                if wanted not in supported:
                    refusing.setdefault(host.name, f"{name} in {host.cni_plugins['directory']}")
    fix = f"Use {max(common, key=CNI_VERSIONS.index)}, or upgrade the plugins." if common else "Upgrade the plugins."
    return {
        node: f"{plugin} refuses spec.plugin.cniVersion {wanted}. {fix} {_ELSEWHERE}"
        for node, plugin in refusing.items()
    }


def _missing(needed: set[str], host: Host) -> str:
    present = host.cni_plugins.get("versions", {})
    # Only beside Multus is a directory sure to be the one that counts.
    if present.keys().isdisjoint(MULTUS) or needed <= present.keys():
        return ""
    return f"{host.cni_plugins['directory']} lacks the CNI plugin {join_names(needed - present.keys())}. Install it."


def _nodes(rails: list[Rail]) -> list[str]:
    return sorted(active_nodes(rails))
