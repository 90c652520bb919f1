"""What an explanation reads. The read-only ClusterRole is derived from this."""

from __future__ import annotations

from dataclasses import replace

from ...engine.kube import kinds
from ...engine.kube.conditions import condition_in
from ...engine.kube.objects import Obj, annotations_of
from ...engine.plan.admission import MUTATING_KINDS, VALIDATING_KINDS
from ...engine.role import Grant, lease_name
from ..admission.expansion import RAILS_ANNOTATION, RAILS_PREFIX
from ..model import kinds as model
from ..model.multus_pods import MULTUS_CONFIG, MULTUS_CONFIG_NAME

NAME = "multinic-gitops-explain"


def _node(node: Obj) -> Obj:
    spec, status = node.get("spec", {}), node.get("status", {})
    return model.slim_node(node) | {
        "taints": spec.get("taints") or [],
        "isDown": condition_in(status, "Ready").get("status") in ("False", "Unknown"),
        "resources": [name for name, amount in status.get("allocatable", {}).items() if amount != "0"],
    }


def _pod(pod: Obj) -> Obj:
    """Adds what keeps a pod from starting. Most pods run, and are cut down as for a run."""
    slim, spec, status = model.slim_pod(pod), pod["spec"], pod.get("status", {})
    if slim["phase"] == "Running" and not slim["awaitsSandbox"]:
        return slim
    slim["metadata"]["annotations"] |= {
        key: value for key, value in annotations_of(pod).items() if key.startswith((RAILS_ANNOTATION, RAILS_PREFIX))
    }
    affinity = spec.get("affinity", {}).get("nodeAffinity", {})
    containers = (*spec.get("initContainers", ()), *spec["containers"])
    states = (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ()))
    return slim | {
        "nodeSelector": spec.get("nodeSelector", {}),
        "terms": affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {}).get("nodeSelectorTerms", []),
        "tolerations": spec.get("tolerations", []),
        "limits": sorted({name for one in containers for name in one.get("resources", {}).get("limits", ())}),
        "message": status.get("message") or condition_in(status, "PodScheduled").get("message", ""),
        "waiting": [one["state"]["waiting"] for one in states if "waiting" in one.get("state", {})],
    }


NODE = replace(model.NODE, transform=_node)
POD = replace(model.POD, transform=_pod)
WARNING = replace(kinds.EVENT, field_selector="type=Warning,involvedObject.kind=Pod")
RUN_LEASE = replace(kinds.named(kinds.LEASE, lease_name(model.ROLE.name)), optional=True)
# As in a run, pools come before pods, so that a pod which a pool names and the list lacks has ended.
READS = (
    *(model.NETWORK, model.LEDGER, model.HOST_INTERFACE, model.NAD, model.NAMESPACE, NODE),
    *(*MUTATING_KINDS, *VALIDATING_KINDS, model.POOL, POD),
)
GRANTS = (
    *(Grant(kind, ("list",)) for kind in (*READS, WARNING)),
    Grant(RUN_LEASE, ("list",), names=(lease_name(model.ROLE.name),)),
    Grant(MULTUS_CONFIG, ("get",), names=(MULTUS_CONFIG_NAME,)),
)
