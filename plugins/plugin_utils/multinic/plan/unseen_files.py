"""The nodes on which Multus would not use a network's CNI files: it looks elsewhere, or they are lost or hidden."""

from __future__ import annotations

from ....module_utils.contract import DEFAULT_CONF_DIR
from ...engine.findings import join_names
from ..model.cni_config import attachment_name
from ..model.context import Host, PlanContext
from ..model.ledger import active_nodes
from ..model.network_plan import NetworkPlan


def report_unseen_files(plan: NetworkPlan, context: PlanContext) -> None:
    """Adds a fault for each rail of such a node."""
    if not plan.data_plane.has_cni_files:
        return
    nodes = active_nodes(plan.published)
    hosts = [context.hosts[node] for node in nodes]
    causes = {host.name: unseen_conf_dir(host, context) or _lost(host) or _broken(host) for host in hosts}
    if not any(causes.values()) and not any(host.facts.get("foreignNames") for host in hosts):
        return
    for rail in plan.published:
        name = attachment_name(plan.name, rail)
        for block in rail.active():
            if rival := context.hosts[block.node].facts.get("foreignNames", {}).get(name):
                cause = f"{rival} is not ours and takes the name {name}, so pods may get its addresses. Remove it."
                plan.add_fault(block.node, rail, cause, fails=True)
            elif causes[block.node]:
                plan.add_fault(block.node, rail, causes[block.node])


def unseen_conf_dir(host: Host, context: PlanContext) -> str:
    """Returns why the node's Multus is known not to see our directory, or nothing."""
    ours, daemons = _conf_dir(host), context.multus_daemons.get(host.name)
    if daemons:
        # During a rollout there may be two.
        obstacles = [daemon.obstacle(ours) if daemon.is_read else "" for daemon in daemons]
        return obstacles[0] if all(obstacles) else ""
    thin = host.facts.get("otherMultusConfDir")
    if not thin:
        return ""
    return (
        f"Multus has the confDir {thin['confDir']}, so it cannot see our files in {ours}. "
        f"Set confDir to that in {thin['file']}, or in what writes that file."
    )


def doubts_about_multus(host: Host, context: PlanContext) -> list[str]:
    """Returns what could not be checked, with what would be wrong under Multus's default."""
    return [
        f"{daemon.doubt()} {'' if daemon.is_read else daemon.obstacle(_conf_dir(host))}".strip()
        for daemon in context.multus_daemons.get(host.name, ())
        if daemon.doubt()
    ]


def _conf_dir(host: Host) -> str:
    return str(host.facts.get("confDir") or host.directories.get("confDir") or DEFAULT_CONF_DIR)


def _lost(host: Host) -> str:
    # A run that reaches the node writes them again.
    if host.is_reinstalled:
        return "Its machineID has changed, as on a reinstall, and no run has configured it since. Let one reach it."
    if not host.has_lost_files or host.is_configurable:
        return ""
    return "It has rebooted, which empties its confDir, and no run has configured it since. Let one reach it."


def _broken(host: Host) -> str:
    if not host.facts.get("brokenFiles"):
        return ""
    return (
        f"Multus fails on any broken file in its confDir, and {join_names(host.facts['brokenFiles'])} is one. "
        "It is not ours."
    )
