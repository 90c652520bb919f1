"""The kinds that the role reads and writes."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import replace

from ...engine.hosts import pod_objects
from ...engine.hosts.matching import addresses_of
from ...engine.intent.documents import parse_json, resolve_scalars
from ...engine.intent.schema import as_text
from ...engine.kube import kinds
from ...engine.kube.conditions import condition_in, is_true
from ...engine.kube.objects import PAUSED, ROLE_LABEL, Kind, Obj, annotations_of, labels_of, without_managers
from ...engine.kube.platform import PLATFORM_KINDS
from ...engine.plan.admission import MUTATING_GRANTS, MUTATING_KINDS, VALIDATING_GRANTS, VALIDATING_KINDS
from ...engine.role import Grant, Role
from .ledger_shards import SHARDING
from .multus_pods import MULTUS_CONFIG, MULTUS_CONFIG_NAME, describe_daemon
from .tenancy import GLOBAL_NAMESPACE

API_VERSION = "multinic.fms.io/v1"
UNMANAGED = "multi-nic-unmanaged"
NETWORKS_ANNOTATION = "k8s.v1.cni.cncf.io/networks"
# Names the NAD that takes the place of the cluster's own network.
DEFAULT_NETWORK_ANNOTATION = "v1.multus-cni.io/default-network"
# Multus 3 wrote both; Multus 4 writes the first.
STATUS_ANNOTATIONS = ("k8s.v1.cni.cncf.io/network-status", "k8s.v1.cni.cncf.io/networks-status")
# Followed by a rail's NAD name, it is the label of the Nodes that are configured for that rail.
READY_PREFIX, READY = "ready.multinic.fms.io/", "true"
# Nodes under the same leaf switches share its value.
LEAF_GROUP = "topology.multinic.fms.io/leaf-group"
# A Node registers with one, and a run removes it. Cluster Autoscaler knows the second's prefix for a passing taint.
STARTUP_TAINTS = ("multinic.fms.io/not-ready", "startup-taint.cluster-autoscaler.kubernetes.io/multinic")
CONTROL_PLANE = frozenset({"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"})
NODE_PODS = pod_objects.PodNamespace("multinic-gitops-nodes", "privileged")
RDMA_PODS = pod_objects.PodNamespace("multinic-gitops-rdma", "privileged")


def _metadata(obj: Obj, *wanted: str) -> Obj:
    kept = {key: value for key, value in obj["metadata"].items() if key in ("name", "namespace", "uid")}
    return kept | {"annotations": {key: value for key, value in annotations_of(obj).items() if key in wanted}}


def slim_node(node: Obj) -> Obj:
    info = node.get("status", {}).get("nodeInfo", {})
    return {
        "metadata": _metadata(node, PAUSED) | {"labels": node["metadata"].get("labels")},
        "created": node["metadata"].get("creationTimestamp", ""),
        "addresses": addresses_of(node),
        "internalIPs": addresses_of(node, "InternalIP"),
        "externalIPs": addresses_of(node, "ExternalIP"),
        "resources": [name for name, amount in node.get("status", {}).get("allocatable", {}).items() if amount != "0"],
        "podCIDRs": node.get("spec", {}).get("podCIDRs") or [],
        "unschedulable": node.get("spec", {}).get("unschedulable", False),
        **{key: info.get(key, "") for key in ("bootID", "machineID", "systemUUID")},
        "startupTaints": [
            (place, taint["key"])
            for place, taint in enumerate(node.get("spec", {}).get("taints") or ())
            if taint["key"] in STARTUP_TAINTS
        ],
    }


def slim_pod(pod: Obj) -> Obj:
    variables = (variable for container in pod["spec"]["containers"] for variable in container.get("env", ()))
    return {
        "multus": describe_daemon(pod),
        "rdmaConfig": _rdma_config(pod),
        "sriovPrefix": next((found.get("value") for found in variables if found["name"] == "RESOURCE_PREFIX"), None),
        "metadata": _metadata(pod, NETWORKS_ANNOTATION, DEFAULT_NETWORK_ANNOTATION, *STATUS_ANNOTATIONS),
        "resourceVersion": pod["metadata"].get("resourceVersion", ""),
        "nodeName": pod["spec"].get("nodeName", ""),
        "hostNetwork": pod["spec"].get("hostNetwork", False),
        "phase": pod.get("status", {}).get("phase", "Pending"),
        "awaitsSandbox": _awaits_sandbox(pod),
        "account": pod["spec"].get("serviceAccountName", ""),
        "app": labels_of(pod).get("app") or labels_of(pod).get("control-plane", ""),
        "cniBin": next(
            (
                found["hostPath"]["path"]
                for found in pod["spec"].get("volumes", ())
                if found["name"] == "cnibin" and "hostPath" in found
            ),
            "",
        ),
        "podIPs": [entry["ip"] for entry in pod.get("status", {}).get("podIPs") or ()],
    }


def _awaits_sandbox(pod: Obj) -> bool:
    """Whether the pod has yet to get its interfaces."""
    status = pod.get("status", {})
    has_sandbox = condition_in(status, "PodReadyToStartContainers").get("status")
    if "deletionTimestamp" in pod["metadata"] or has_sandbox == "True":
        return False
    if status.get("phase") == "Running":
        # As after its node's reboot. Its network status is still the old sandbox's.
        return has_sandbox == "False"
    # The condition lags while images are pulled, and Multus's annotation does not.
    return not status.get("podIPs") and annotations_of(pod).keys().isdisjoint(STATUS_ANNOTATIONS)


def _rdma_config(pod: Obj) -> str:
    """Returns the ConfigMap of a pod of the shared RDMA device plugin, and nothing for any other pod."""
    volumes = pod["spec"].get("volumes", ())
    # The plugin needs the node's files. A tenant's pod, which may have none, must not pass for it.
    if not any("hostPath" in volume for volume in volumes):
        return ""
    mounts = (mount for container in pod["spec"]["containers"] for mount in container.get("volumeMounts", ()))
    names = {mount["name"] for mount in mounts if mount["mountPath"].startswith("/k8s-rdma-shared-dev-plugin")}
    return next((volume.get("configMap", {}).get("name", "") for volume in volumes if volume["name"] in names), "")


def _slim_workload(workload: Obj) -> Obj:
    template = workload["spec"].get("jobTemplate", workload)["spec"]["template"]
    has_ended = is_true(workload, "Complete") or is_true(workload, "Failed")
    # A Deployment keeps its old templates in ReplicaSets, and is listed itself.
    is_superseded = any(owner["kind"] == "Deployment" for owner in workload["metadata"].get("ownerReferences", ()))
    marks = {} if has_ended or is_superseded else template.get("metadata", {}).get("annotations") or {}
    annotated = {"metadata": workload["metadata"] | {"annotations": marks}}
    return {
        "metadata": _metadata(annotated, NETWORKS_ANNOTATION, DEFAULT_NETWORK_ANNOTATION),
        "hostNetwork": template.get("spec", {}).get("hostNetwork", False),
    }


NETWORK = Kind(API_VERSION, "MultiNicNetwork", "multinicnetworks")
DEVICE_CLASS = Kind(API_VERSION, "DeviceClass", "deviceclasses")
# These two go only once their blocks are released, which has rules of its own.
HOST_INTERFACE = Kind(API_VERSION, "HostInterface", "hostinterfaces", braked=False, is_observed=True, page_size=10_000)
LEDGER = Kind(
    API_VERSION, "CIDR", "cidrs", braked=False, sharding=SHARDING, restated=("acceptedSpec", "config", "serial")
)
NAD = Kind(
    "k8s.cni.cncf.io/v1",
    "NetworkAttachmentDefinition",
    "network-attachment-definitions",
    namespaced=True,
    provider="Multus",
)
NAMESPACE = kinds.NAMESPACE
# Exact, so that a patch which removes a label or a taint counts as written only if that is gone.
NODE = replace(kinds.NODE, exact_spec=True, transform=slim_node)
POD = replace(kinds.POD, field_selector="status.phase!=Succeeded,status.phase!=Failed", transform=slim_pod)
SERVICE_RANGE = Kind("networking.k8s.io/v1", "ServiceCIDR", "servicecidrs", optional=True)
# Before Kubernetes 1.33, this Service's address is all that the API tells of the service range.
API_SERVICE = replace(kinds.SERVICE, field_selector="metadata.name=kubernetes,metadata.namespace=default")

POLICY_KINDS = (*MUTATING_KINDS, *VALIDATING_KINDS)
# Listed apart from the role's other kinds, because the right to do so is optional.
KYVERNO_POLICY = Kind(
    "policies.kyverno.io/v1",
    "MutatingPolicy",
    "mutatingpolicies",
    optional=True,
    exact_spec=False,
    braked=False,
    label_selector=ROLE_LABEL,
)
KYVERNO_POLICY_NAME = "multinic-gitops-pods"
# Kyverno's settings, in whichever namespace it runs.
KYVERNO_CONFIG = replace(kinds.CONFIG_MAP, field_selector="metadata.name=kyverno")
# Listed only when a network is to leave the daemon, or to be denied to a namespace. Each has its pod template's
# annotations in place of its own.
WORKLOAD_KINDS = tuple(
    Kind(f"{group}/v1", name, f"{name.lower()}s", namespaced=True, transform=_slim_workload)
    for group, names in (
        ("apps", ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet")),
        ("batch", ("Job", "CronJob")),
    )
    for name in names
)

# The RDMA device plugin's. They are listed apart too, in RDMA_PODS.
RDMA_KINDS = RDMA_DAEMON_SET, RDMA_CONFIG, RDMA_BINDING = tuple(
    replace(kinds.ours(kind, "multinic"), braked=False)
    for kind in (kinds.DAEMON_SET, kinds.CONFIG_MAP, kinds.ROLE_BINDING)
)
SCC_ROLE = "system:openshift:scc:privileged"

# The daemon data plane.
DAEMON = "multi-nicd"
OPERATOR = "multi-nic-cni-operator-controller-manager"


def _named(kind: Kind, name: str) -> Kind:
    return replace(kinds.named(kind, name), braked=False)


CONFIG = Kind(API_VERSION, "Config", "configs")
POOL = Kind(API_VERSION, "IPPool", "ippools", braked=False, transform=without_managers)
DAEMON_SET = _named(kinds.DAEMON_SET, DAEMON)
DAEMON_ACCOUNT = _named(kinds.SERVICE_ACCOUNT, DAEMON)
DAEMON_ROLE = _named(kinds.CLUSTER_ROLE, DAEMON)
DAEMON_BINDING = _named(kinds.CLUSTER_ROLE_BINDING, DAEMON)
OPERATOR_ACCOUNT = _named(kinds.SERVICE_ACCOUNT, OPERATOR)
OPERATOR_DEPLOYMENT = _named(kinds.DEPLOYMENT, OPERATOR)
OPERATOR_LEASE = _named(kinds.LEASE, "5aaf67fd.fms.io")
DAEMON_KINDS = (DAEMON_SET, DAEMON_ACCOUNT, DAEMON_ROLE, DAEMON_BINDING, OPERATOR_ACCOUNT)


def _sriov(kind: str, plural: str) -> Kind:
    # Its operator fills in defaults.
    return Kind(
        "sriovnetwork.openshift.io/v1", kind, plural, True, provider="the SR-IOV Network Operator", exact_spec=False
    )


SRIOV_NETWORK = _sriov("SriovNetwork", "sriovnetworks")
SRIOV_POLICY = _sriov("SriovNetworkNodePolicy", "sriovnetworknodepolicies")
SRIOV_STATE = _sriov("SriovNetworkNodeState", "sriovnetworknodestates")
NIC_POLICY = Kind(
    "mellanox.com/v1alpha1", "NicClusterPolicy", "nicclusterpolicies", provider="NVIDIA's Network Operator"
)
# Each with its IPAM's type. Listed only where a NAD or a network has that.
OTHER_POOLS = {
    Kind("nv-ipam.nvidia.com/v1alpha1", "IPPool", "ippools", True, optional=True): "nv-ipam",
    Kind("nv-ipam.nvidia.com/v1alpha1", "CIDRPool", "cidrpools", True, optional=True): "nv-ipam",
    Kind("spiderpool.spidernet.io/v2beta1", "SpiderIPPool", "spiderippools", optional=True): "spiderpool",
}


def is_unmanaged(host_interface: Obj) -> bool:
    metadata = host_interface.get("metadata")
    marks = metadata.get("labels") if isinstance(metadata, dict) else None
    return isinstance(marks, dict) and as_text(marks.get(UNMANAGED)) == "true"


def _normalize(document: Obj) -> Obj | None:
    if document["kind"] == HOST_INTERFACE.name:
        return document if is_unmanaged(document) else None
    spec = document.get("spec")
    if document["kind"] == NETWORK.name and isinstance(spec, dict) and isinstance(spec.get("ipam"), dict | str):
        # One spelling, so that rewriting a string as a mapping changes nothing. Bad JSON is the planner's to name.
        with suppress(ValueError, RecursionError):
            ipam = parse_json(spec["ipam"]) if isinstance(spec["ipam"], str) else resolve_scalars(spec["ipam"])
            return document | {"spec": spec | {"ipam": json.dumps(ipam, sort_keys=True, default=str)}}
    return document


# What the role writes. `make deploy` derives its RBAC from these, and a test finds any that is not used.
_APPLY = ("create", "patch", "delete")
_POLICY = "multinic-gitops-networks"
REBOOT_POLICY = "multinic-gitops-reboots"
TENANTS_POLICY = "multinic-gitops-tenants"
STATUS_POLICY = "multinic-gitops-network-status"
_GRANTS = (
    Grant(NETWORK, ("patch",), "status"),
    Grant(LEDGER, ("create", "update", "delete")),
    Grant(HOST_INTERFACE, _APPLY),
    Grant(NAD, _APPLY),
    Grant(NODE, ("patch",)),
    # To expand the annotation of a pod that was created too early. Through its status, its spec cannot be changed.
    Grant(POD, ("patch",), "status"),
    # The second is the shared RDMA device plugin's, in its own manifests and the Network Operator's.
    Grant(MULTUS_CONFIG, ("get",), names=(MULTUS_CONFIG_NAME, "rdma-devices")),
    # The API servers' own, which show that they have restarted.
    Grant(kinds.LEASE, ("list",), namespace="kube-system"),
    *(replace(grant, names=(_POLICY, REBOOT_POLICY)) for grant in MUTATING_GRANTS),
    *(replace(grant, names=(_POLICY, f"{_POLICY}-hint", TENANTS_POLICY, STATUS_POLICY)) for grant in VALIDATING_GRANTS),
    *NODE_PODS.grants(),
    # The kubelet's errors, while a pod is stuck.
    Grant(kinds.EVENT, ("list",)),
    *(Grant(kind, ("list",)) for kind in (*OTHER_POOLS, *WORKLOAD_KINDS)),
)
_DAEMON_GRANTS = (
    Grant(POOL, _APPLY),
    Grant(CONFIG, ("create",)),
    # To restart a node's daemon. Its namespace may not exist yet, so no Role could be put there.
    Grant(POD, ("delete",)),
    Grant(NAMESPACE, ("create", "patch"), names=("multi-nic-cni-operator",)),
    Grant(DAEMON_SET, ("create",)),
    Grant(DAEMON_SET, ("patch", "delete"), names=(DAEMON,)),
    *(Grant(kind, _APPLY, names=(DAEMON,)) for kind in (DAEMON_ACCOUNT, DAEMON_ROLE, DAEMON_BINDING)),
    # The daemon gets rights that the runner lacks.
    Grant(DAEMON_ROLE, ("escalate", "bind"), names=(DAEMON,)),
)
_TAKEOVER_GRANTS = (
    *(Grant(kind, ("patch",)) for kind in (NAD, NETWORK, LEDGER, HOST_INTERFACE, CONFIG)),
    Grant(OPERATOR_ACCOUNT, ("create", "patch"), names=(OPERATOR,)),
)
# In any namespace: vendors install the operator in different ones, and it acts only on those of its own.
_SRIOV_GRANTS = tuple(Grant(kind, _APPLY) for kind in (SRIOV_NETWORK, SRIOV_POLICY))
_KYVERNO_GRANTS = (
    Grant(KYVERNO_POLICY, ("list",)),
    Grant(KYVERNO_POLICY, _APPLY, names=(KYVERNO_POLICY_NAME, REBOOT_POLICY)),
    Grant(KYVERNO_CONFIG, ("list",), names=("kyverno",)),
)
_RDMA_GRANTS = (
    *(Grant(kind, ("list", *_APPLY), namespace=RDMA_PODS.name) for kind in RDMA_KINDS),
    Grant(kinds.CLUSTER_ROLE, ("bind",), names=(SCC_ROLE,), namespace=RDMA_PODS.name),
)
# The end-to-end verification's pods, in the namespace that it prefers.
_VERIFY_GRANTS = (
    *(Grant(kind, ("create", "list", "delete"), namespace=GLOBAL_NAMESPACE) for kind in pod_objects.KINDS),
    Grant(POD, ("patch",), namespace=GLOBAL_NAMESPACE),
)
_FEATURES = {
    "verify-pods": _VERIFY_GRANTS,
    "kyverno": _KYVERNO_GRANTS,
    "daemon": _DAEMON_GRANTS,
    "takeover": _TAKEOVER_GRANTS,
    "sriov": _SRIOV_GRANTS,
    "rdma": _RDMA_GRANTS,
}

# What wakes a lingering run.
WATCHED = (NODE, NAMESPACE, NETWORK, DEVICE_CLASS, CONFIG)

_IN_ANY_ORDER = (
    *(DEVICE_CLASS, HOST_INTERFACE, CONFIG, NAD, NAMESPACE, NODE, SERVICE_RANGE, API_SERVICE),
    *(*DAEMON_KINDS, OPERATOR_DEPLOYMENT, OPERATOR_LEASE, SRIOV_NETWORK, SRIOV_POLICY, SRIOV_STATE, NIC_POLICY),
    *(*POLICY_KINDS, *PLATFORM_KINDS),
)

ROLE = Role(
    name="multinic",
    intent=(NETWORK, DEVICE_CLASS, HOST_INTERFACE, CONFIG),
    # A ledger that is older than its network's status would pass for a restored one.
    # Pods come last. The brakes see them as late as can be, and every pod that a pool names was made before.
    reads=(NETWORK, LEDGER, *_IN_ANY_ORDER, POOL, POD),
    reads_in_any_order=_IN_ANY_ORDER,
    other_kinds=("CIDR", "IPPool"),
    normalize=_normalize,
    node_labels=(LEAF_GROUP,),
    grants=(
        *_GRANTS,
        *(Grant(kind, ("watch",)) for kind in WATCHED),
        *(replace(grant, feature=name) for name, grants in _FEATURES.items() for grant in grants),
    ),
)
