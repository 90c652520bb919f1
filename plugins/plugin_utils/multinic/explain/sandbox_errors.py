"""Advice for an error of the kubelet's that the cluster's state does not explain, as after a change on the node.

Only the advice rests on the wording, which is that of Multus, its NAD client, libcni and the plugins. An error that
is not known here still makes the pod stuck, and is quoted.
"""

from __future__ import annotations

import re

from ...engine.kube.objects import Obj
from .causes import Cause

MAX_QUOTE = 700
_NAME, _PATH = r"([\w.-]{1,63})", r"(/[\w./-]{0,200}[\w/])"
# The runtime and Multus each wrap the error, in text that may be escaped once more.
_KNOWN = (
    (
        rf'failed to find plugin \\*"{_NAME}\\*" in path \[([\w./ -]{{1,400}})',
        "The CNI plugin {0} is not in any of {1}.",
        "Install it beside Multus.",
    ),
    (
        rf"(?:No networks found in|no network available in the name \S+ in cni dir) {_PATH}",
        "Multus finds no CNI file for the rail in its confDir, {0}.",
        "If that is not multinic_cni_conf_dir, correct Multus's confDir. If it is, {run}, which writes the file.",
    ),
    (
        rf"Error loading CNI (?:conflist|config) file {_PATH}",
        "Multus fails on any broken file in its confDir, and {0} is one.",
        "Remove it, and {run}.",
    ),
    (
        rf"namespace isolation enabled.* refers to target namespace {_NAME}",
        "Multus isolates namespaces, and the pod names a NAD in {0}.",
        "Add {0} to Multus's globalNamespaces. Or let the network serve the pod's namespace, and take `{0}/` out.",
    ),
    (
        "no IP addresses available in range set",
        "host-local had no free address, though pods hold fewer than the block has.",
        "If that lasts, leases have leaked: {run} with multinic_repair_allocations=true.",
    ),
    (
        "Could not allocate IP in range",
        "whereabouts has no free address in the rail's range.",
        "Delete a pod of the network. Or widen the range in spec.ipam and {run}, and then recreate the earlier pods, "
        "which have no route beyond the old range.",
    ),
    (
        "Link not found",
        "The rail's NIC has gone, or has another name.",
        "Bring it back, or {run}, which follows a NIC that was renamed.",
    ),
    *(
        (
            f"failed to create {ours}: device or resource busy",
            f"The rail's NIC is held by another driver, such as {theirs} or a bridge.",
            # A run sees the node's own links, and pods of the NADs that name the NIC.
            f"To name what holds it, {{run}}. If that names nothing, `ip -all netns exec ip link show type {theirs}` "
            "on the node finds the namespace of the pod that does, and `ip netns pids` its processes. Stop that pod.",
        )
        for ours, theirs in (("macvlan", "ipvlan"), ("ipvlan", "macvlan"))
    ),
    (
        r"invalid MTU (\d+), must be \[0, master MTU\((\d+)\)",
        "The network's MTU is {0}, and the NIC's is {1}.",
        "Raise the NIC's.",
    ),
    (
        "incompatible CNI versions",
        "A CNI plugin refuses the network's cniVersion.",
        "Upgrade the plugins, or lower spec.plugin.cniVersion and {run}.",
    ),
)
_UNKNOWN = Cause(
    "The pod's sandbox fails, for a reason that the cluster's state does not show.",
    "Read the kubelet's error, which multinic.gitops.explain and `kubectl describe pod` show.",
)


def read_error(event: Obj, node: str, run: str) -> Cause:
    cause = _UNKNOWN
    for pattern, text, fix in _KNOWN:
        if match := re.search(pattern, event.get("message", "")):
            cause = Cause(text.format(*match.groups()), fix.format(*match.groups(), run=run))
            break
    return cause._replace(text=f"Node {node}, at the kubelet's last attempt: {cause.text}")


def quote(event: Obj) -> str:
    """Returns the message without the runtime's preamble, and without the configuration that thick Multus appends."""
    error = event.get("message", "").split(" failed (add): ", 1)[-1].partition(": StdinData: ")[0]
    text = " ".join(error.split())
    return text if len(text) <= MAX_QUOTE else f"… {text[-MAX_QUOTE:]}"
