"""What the cluster and the nodes lack before a pod can use the networks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ....module_utils.contract import MULTUS
from ...engine.findings import Finding, failure, warning
from ...engine.kube.platform import Platform
from ..admission.reboots import HOW_TO_KEEP_FILES
from ..model.context import Host
from ..model.network_plan import NetworkPlan
from ..plan.cni_plugins import needed_programs
from ..plan.planner import MultinicPlan
from ..plan.unseen_files import doubts_about_multus, unseen_conf_dir
from ..rollout.status import members

_REFERENCE_PLUGINS = {
    *("bandwidth", "bridge", "dhcp", "firewall", "host-device", "host-local", "ipvlan", "macvlan", "portmap"),
    *("ptp", "sbr", "static", "tuning", "vlan", "vrf"),
}


class Programs(NamedTuple):
    directory: str
    names: frozenset[str] = frozenset()
    error: str = ""


def check(planned: MultinicPlan, platform: Platform, programs: dict[str, Programs]) -> list[Finding]:
    """`programs` has the nodes that were looked at."""
    findings = [finding for finding in planned.findings if finding.fails or finding.is_tolerated_failure]
    findings += [failure("Cluster", blocker) for blocker in planned.blockers]
    networks_of = defaultdict(list)
    for plan in planned.networks:
        for node in members(plan):
            networks_of[node].append(plan)
    needs = {plan.name: needed_programs(plan.network, plan.published) for plan in planned.networks if plan.network}
    # With no network yet, every node is checked for what any network would need.
    for node in sorted(networks_of or programs):
        host = planned.context.hosts[node]
        uses_files = any(plan.data_plane.has_cni_files for plan in networks_of[node]) or not networks_of[node]
        if uses_files:
            findings += _about_files(host, planned)
        findings += _about_programs(host, programs.get(node), networks_of[node], needs, platform)
    return findings


def features(planned: MultinicPlan) -> set[str]:
    """Those that need permissions of their own."""
    networks = [plan.network for plan in planned.networks if plan.network]
    return {"daemon" for network in networks if network.data_plane.has_daemon} | {
        "sriov" for network in networks if network.plugin_type == "sriov"
    }


def _about_files(host: Host, planned: MultinicPlan) -> Iterator[Finding]:
    if obstacle := unseen_conf_dir(host, planned.context):
        yield failure(host.subject, obstacle)
    yield from (warning(host.subject, doubt) for doubt in doubts_about_multus(host, planned.context))
    cover = planned.admission.reboot_cover
    if host.is_volatile and not cover.is_possible:
        message = (
            "A reboot empties its confDir, and without MutatingAdmissionPolicy nothing keeps pods off it until the "
            f"next run. Cordon it for a reboot. {HOW_TO_KEEP_FILES}"
        )
        yield warning(host.subject, f"{message} {cover.advice}".rstrip())


def _about_programs(
    host: Host, found: Programs | None, plans: list[NetworkPlan], needs: dict[str, set[str]], platform: Platform
) -> Iterator[Finding]:
    if found is None:
        yield warning(host.subject, "It was not reached, so Multus and the CNI plugins are not checked there.")
        return
    if found.error:
        yield failure(host.subject, f"Cannot list the CNI plugins: {found.error}")
        return
    elsewhere = "If they are elsewhere, set multinic_cni_bin_dir."
    if found.names.isdisjoint(MULTUS):
        fix = (
            "See that a pod of the DaemonSet openshift-multus/multus runs on this node. A cluster that was installed "
            "with disableMultiNetwork has none, and its network operator refuses a change of that."
            if platform.is_openshift
            else "Apply its DaemonSet, and see that a pod of it runs on this node."
        )
        yield failure(host.subject, f"Multus is not among the CNI plugins in {found.directory}. {fix} {elsewhere}")
    for plan in plans:
        for name in sorted(needs[plan.name] - found.names):
            fix = (
                "Unpack a release of containernetworking/plugins there."
                if name in _REFERENCE_PLUGINS
                else "Install it, as by its project's DaemonSet or operator."
            )
            message = f"{name} is not among the CNI plugins in {found.directory}. {fix} {elsewhere}"
            yield failure(host.subject, message, str(plan.ref))
