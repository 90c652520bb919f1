"""A NUMAResourcesScheduler to the secondary scheduler."""

from __future__ import annotations

import re

from ...module_utils.common import known
from ..engine.findings import Refusal
from ..engine.objects import Obj, annotations_of, marked
from ..engine.owned import Wanted
from ..engine.platform import HYPERSHIFT
from . import kinds, support
from .durations import SECOND, format_duration, parse_duration
from .groups import NODE_ROLE
from .kinds import SCHEDULER_ACCOUNT
from .site import LABEL, Operand, Site, verbosity_flag
from .support import READ, rule
from .tls import tls_flags

PLUGIN, DEBUG_PLUGIN, LEASE = "NodeResourceTopologyMatch", "KNIDebug", "numa-scheduler-leader"
QOS_REQUEST = "config.numa-operator.openshift.io/scheduler-qos-request"
LABELS = {"app": SCHEDULER_ACCOUNT}
_API_VERSION = "kubescheduler.config.k8s.io/v1"
_CONTROL_PLANE = f"{NODE_ROLE}control-plane"
# Listed in full, to put the plugin beside NodeResourcesFit. By default it would come last.
_FILTERS = (
    *("NodeUnschedulable", "NodeName", "TaintToleration", "NodeAffinity", "NodePorts", DEBUG_PLUGIN),
    *("NodeResourcesFit", PLUGIN, "VolumeRestrictions", "NodeVolumeLimits", "VolumeBinding", "VolumeZone"),
    *("PodTopologySpread", "InterPodAffinity"),
)
_RULES = [
    *(rule(group, "events", "create patch update") for group in ("", "events.k8s.io")),
    rule("", "namespaces nodes persistentvolumeclaims persistentvolumes replicationcontrollers services", READ),
    rule("", "pods", f"{READ} delete"),
    rule("", "bindings pods/binding", "create"),
    rule("", "pods/status", "patch update"),
    # A claim that waits for its first consumer is bound by the scheduler.
    rule("", "persistentvolumeclaims persistentvolumes", "patch update"),
    rule("apps", "replicasets statefulsets", READ),
    rule("policy", "poddisruptionbudgets", READ),
    rule("storage.k8s.io", "csidrivers csinodes csistoragecapacities storageclasses volumeattachments", READ),
    rule("resource.k8s.io", "deviceclasses resourceclaims resourceslices", READ),
    rule("authentication.k8s.io", "tokenreviews", "create"),
    rule("authorization.k8s.io", "subjectaccessreviews", "create"),
    rule(kinds.TOPOLOGY_GROUP, "noderesourcetopologies", READ),
]
_ELECTION = [
    rule("coordination.k8s.io", "leases", "create"),
    rule("coordination.k8s.io", "leases", "get update", LEASE),
]


def plan_scheduler(site: Site, intent: Obj, operand: Operand) -> None:
    site.check_image(intent["spec"]["imageSpec"], "spec.imageSpec", "InvalidSchedulerImage")
    spec = _settled(site, intent["spec"])
    config = support.config_map(
        kinds.SCHEDULER_CONFIG, kinds.SCHEDULER_CONFIG_NAME, site.namespace, _config(site, spec)
    )
    is_guaranteed = annotations_of(intent).get(QOS_REQUEST) == "guaranteed"
    objects = [
        (kinds.SERVICE_ACCOUNT, kinds.SERVICE_ACCOUNT.new(SCHEDULER_ACCOUNT, site.namespace)),
        *support.granted(site, SCHEDULER_ACCOUNT, kinds.SCHEDULER_ROLE, _RULES, everywhere=True),
        *support.granted(site, SCHEDULER_ACCOUNT, kinds.ELECTION_ROLE, _ELECTION, everywhere=False),
        *support.isolated(site, "scheduler", LABELS),
        (kinds.SCHEDULER_CONFIG, config),
        (kinds.DEPLOYMENT, _deployment(site, spec, config, is_guaranteed)),
    ]
    operand.wanted += [Wanted(kind, obj, operand.subject) for kind, obj in objects]
    place = {"namespace": site.namespace, "name": SCHEDULER_ACCOUNT}
    operand.status = {
        "deployment": place,
        "schedulerName": spec["schedulerName"],
        "cacheResyncPeriod": format_duration(spec["resyncSeconds"] * SECOND),
        "relatedObjects": [
            {"group": "", "resource": "namespaces", "name": site.namespace},
            {"group": "apps", "resource": "deployments", **place},
        ],
    }
    operand.conditions["DedicatedInformerActive"] = (spec["schedulerInformer"] == "Dedicated", "")


def _settled(site: Site, written: Obj) -> Obj:
    """The spec with its defaults."""
    # From 4.20 the kubelet reports only active pods, as the scheduler's own informer does.
    shares = site.platform.is_openshift and site.platform.at_least(4, 20)
    spec = {
        "schedulerName": "topo-aware-scheduler",
        "schedulerInformer": "Shared" if shares else "Dedicated",
        "cacheResyncPeriod": "5s",
        "scoringStrategy": {},
        **known(written),
    }
    name = spec["schedulerName"]
    if name == "default-scheduler":
        raise Refusal(
            "spec.schedulerName is default-scheduler, so two schedulers would place each pod. Choose another."
        )
    if len(name) > 253 or not re.fullmatch(rf"{LABEL}(\.{LABEL})*", name):
        raise Refusal(f"spec.schedulerName is {name[:80]!r}. Use lower-case letters, digits and '-'.")
    seconds = (parse_duration(spec["cacheResyncPeriod"], "spec.cacheResyncPeriod") + SECOND // 2) // SECOND
    return spec | {"resyncSeconds": seconds, "replicas": _replicas(site, spec.get("replicas"))}


def _replicas(site: Site, written: int | None) -> int:
    role = "worker" if site.platform.name == HYPERSHIFT else "control-plane"
    count, which = sum(NODE_ROLE + role in labels for labels in site.nodes.values()), f"{role} node(s)"
    if not count and not site.platform.is_openshift:
        # A managed control plane has no Nodes.
        count, which = len(site.nodes), "node(s)"
    if site.offline and not site.nodes:
        return 1 if written is None else written
    if written is None and not count:
        raise Refusal(f"The cluster has no {which} to run the scheduler. Add one, or set spec.replicas to 0.")
    if written is not None and written > count:
        raise Refusal(f"spec.replicas is {written}, and the cluster has {count} {which}. Lower it, or leave it out.")
    return (3 if count >= 3 else 1) if written is None else written


def _config(site: Site, spec: Obj) -> Obj:
    scoring = spec["scoringStrategy"]
    weights = [{"name": found["name"], "weight": found.get("weight") or 1} for found in scoring.get("resources", ())]
    arguments = {
        "apiVersion": _API_VERSION,
        "kind": f"{PLUGIN}Args",
        "cacheResyncPeriodSeconds": spec["resyncSeconds"] or None,
        "cache": {
            "resyncMethod": "Autodetect",
            "foreignPodsDetect": "All"
            if spec.get("cacheResyncDetection") == "Aggressive"
            else "OnlyExclusiveResources",
            "informerMode": spec["schedulerInformer"],
        },
        "scoringStrategy": known({"type": scoring.get("type", "LeastAllocated"), "resources": weights}),
        # Older images do not know the key.
        "preemptionMode": "Enabled" if spec.get("preemptionMode") == "Enabled" else None,
    }
    # Only OpenShift's builds have the plugin, and a scheduler does not start with one that it lacks.
    has_debug_plugin = "openshift" in spec["imageSpec"]
    filters = [{"name": name} for name in _FILTERS if name != DEBUG_PLUGIN or has_debug_plugin]
    profile = {
        "schedulerName": spec["schedulerName"],
        "plugins": {
            "multiPoint": {"disabled": [{"name": "DynamicResources"}], "enabled": [{"name": PLUGIN}]},
            "filter": {"disabled": [{"name": "*"}], "enabled": filters},
        },
        "pluginConfig": [{"name": PLUGIN, "args": known(arguments)}],
    }
    # Named for one replica too: the default is the main scheduler's Lease.
    election = {"leaderElect": spec["replicas"] > 1, "resourceName": LEASE, "resourceNamespace": site.namespace}
    return {
        "apiVersion": _API_VERSION,
        "kind": "KubeSchedulerConfiguration",
        "leaderElection": election,
        "profiles": [profile],
    }


def _deployment(site: Site, spec: Obj, config: Obj, is_guaranteed: bool) -> Obj:
    requests = {"cpu": "600m", "memory": "1200Mi"} if is_guaranteed else {"cpu": "150m", "memory": "500Mi"}
    container = {
        "name": SCHEDULER_ACCOUNT,
        "image": spec["imageSpec"],
        "command": ["/bin/kube-scheduler"],
        "args": [f"--config=/etc/kubernetes/{support.CONFIG_KEY}", verbosity_flag(spec), *tls_flags(site, "tls")],
        "env": [] if spec.get("cacheResyncDebug") == "Disabled" else [support.STATUS_DUMP],
        "resources": {"requests": requests, **({"limits": requests} if is_guaranteed else {})},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [
            {"name": "etckubernetes", "mountPath": "/etc/kubernetes"},
            {"name": "runpfpstatus", "mountPath": support.STATUS_DUMP["value"]},
        ],
    }
    preferred = {"weight": 1, "preference": {"matchExpressions": [{"key": _CONTROL_PLANE, "operator": "Exists"}]}}
    spread = {
        "labelSelector": {"matchLabels": LABELS},
        # Each rollout is spread by itself, or it would wait for the old pods to leave.
        "matchLabelKeys": ["pod-template-hash"],
        "maxSkew": 1,
        "topologyKey": support.HOSTNAME,
        "whenUnsatisfiable": "DoNotSchedule",
    }
    # OpenShift assigns a user. Elsewhere, an image that names none would not start.
    user = {} if site.platform.is_openshift else {"runAsUser": 65532}
    pod = {
        "serviceAccountName": SCHEDULER_ACCOUNT,
        "priorityClassName": "system-node-critical",
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}, **user},
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [preferred]}},
        "tolerations": [{"key": key, "effect": "NoSchedule"} for key in (_CONTROL_PLANE, f"{NODE_ROLE}master")],
        "topologySpreadConstraints": [spread],
        "containers": [known(container)],
        "volumes": [
            {"name": "etckubernetes", "configMap": {"name": kinds.SCHEDULER_CONFIG_NAME}},
            support.memory_volume("runpfpstatus", "64Mi"),
        ],
    }
    managed = {"target.workload.openshift.io/management": '{"effect": "PreferredDuringScheduling"}'}
    annotations = support.config_hash(config) | (managed if site.platform.is_openshift else {})
    body = {
        "replicas": spec["replicas"],
        "selector": {"matchLabels": LABELS},
        "template": {"metadata": {"labels": LABELS, "annotations": annotations}, "spec": pod},
    }
    return marked(kinds.DEPLOYMENT.new(SCHEDULER_ACCOUNT, site.namespace, spec=body), LABELS)
