"""On plain Kubernetes, the nodes whose topology manager policy leaves the scheduler with nothing to check."""

from __future__ import annotations

from ..engine.findings import Finding, warning
from ..engine.kube.objects import Obj
from .context import POLICY, SCOPE, Context
from .kinds import TOPOLOGY
from .kubelet_settings import CHECKED_POLICY

_UNCHECKED = "so the scheduler does not check that a pod fits a NUMA node there."
_TELL_EXPORTER = (
    "An exporter reads numa_kubelet_config once, when it starts, and sees no flag or drop-in file. "
    "Restart it, or set numa_topology_manager_policy and numa_topology_manager_scope to the kubelet's."
)
# Where the variables are set the exporter reads no file, so a restart changes nothing.
_SET_VARIABLES = "Set numa_topology_manager_policy and numa_topology_manager_scope to the kubelet's."
# What the scheduler assumes where an exporter publishes nothing.
_DEFAULTS = {POLICY: "none", SCOPE: "container"}


def policy_findings(context: Context, members: set[str], facts: dict[str, Obj]) -> list[Finding]:
    """Returns a warning for each such node. `members` are the pools' nodes, and `facts` those of discovery."""
    published = {
        ref.name: _settings(found) for ref, found in context.view.live[TOPOLOGY].items() if ref.name in context.nodes
    }
    findings = []
    for node in sorted(members | published.keys()):
        # The variables are what the exporter will publish once it has started.
        told = context.topology_manager if node in members else {}
        tell = _SET_VARIABLES if told else _TELL_EXPORTER
        if message := _fault(told or published.get(node, {}), facts.get(node, {}).get("kubelet", {}), tell):
            findings.append(warning(f"Node {node}", message))
    return findings


def _settings(topology: Obj) -> dict[str, str]:
    attributes = {found["name"]: found["value"] for found in topology.get("attributes") or ()}
    return {key: attributes.get(key) or default for key, default in _DEFAULTS.items()}


def _fault(published: dict[str, str], kubelet: dict[str, str], tell: str) -> str:
    """Either is empty where it is not known. `tell` says how the exporter learns of the kubelet's settings."""
    if kubelet and published and CHECKED_POLICY in (kubelet[POLICY], published[POLICY]):
        first = "" if kubelet[POLICY] == CHECKED_POLICY else f"Give the kubelet {CHECKED_POLICY}. "
        for key in (POLICY, SCOPE):
            if kubelet[key] != published[key]:
                return (
                    f"Its kubelet has {key} {kubelet[key]} and its exporter publishes {published[key]}, so the "
                    f"scheduler does not check what the kubelet will. {first}{tell}"
                )
    if kubelet and kubelet[POLICY] != CHECKED_POLICY:
        then = f" {tell}" if published else ""
        return f"Its kubelet has {POLICY} {kubelet[POLICY]}, {_UNCHECKED} Set {CHECKED_POLICY}.{then}"
    if published and published[POLICY] != CHECKED_POLICY:
        return (
            f"Its exporter publishes {POLICY} {published[POLICY]}, {_UNCHECKED} Give the kubelet {CHECKED_POLICY}. "
            f"{tell}"
        )
    return ""
