"""A NUMAResourcesScheduler to the secondary scheduler."""

from __future__ import annotations

import re

from ...module_utils.common import drop_empty, plural
from ..engine.findings import NAME_RULE, Refusal
from ..engine.kube.conditions import condition_in
from ..engine.kube.objects import Obj, Ref, annotations_of, with_metadata
from ..engine.kube.platform import HYPERSHIFT
from ..engine.plan.owned import Wanted
from ..engine.plan.releases import Release
from . import kinds, support
from .architecture import AMD64_ONLY, keeps_to_amd64, other_architectures
from .context import LABEL, Context, Operand, verbosity_flag
from .durations import SECOND, format_duration, parse_duration
from .groups import NODE_ROLE
from .kinds import SCHEDULER_ACCOUNT
from .releases import DEBUG_PLUGIN, IN_ROOT, INFORMER_MODE, INFORMER_VARIABLE, PREEMPTION_MODE, SCHEDULER_BUILDS
from .support import READ, rule
from .tls import tls_flags

PLUGIN, LEASE = "NodeResourceTopologyMatch", "numa-scheduler-leader"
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


def plan_scheduler(context: Context, intent: Obj, operand: Operand) -> None:
    image = intent["spec"]["imageSpec"]
    context.check_image(image, "spec.imageSpec", SCHEDULER_BUILDS.reason)
    release = SCHEDULER_BUILDS.release_of(context, image, "spec.imageSpec", _proven_options(context, image))
    spec = _settled(context, intent["spec"], release)
    config = support.config_map(
        kinds.SCHEDULER_CONFIG, kinds.SCHEDULER_CONFIG_NAME, context.namespace, _config(context, spec, release)
    )
    is_guaranteed = annotations_of(intent).get(QOS_REQUEST) == "guaranteed"
    objects = [
        (kinds.SERVICE_ACCOUNT, kinds.SERVICE_ACCOUNT.new(SCHEDULER_ACCOUNT, context.namespace)),
        *support.granted(context, SCHEDULER_ACCOUNT, kinds.SCHEDULER_ROLE, _RULES, everywhere=True),
        *support.granted(context, SCHEDULER_ACCOUNT, kinds.ELECTION_ROLE, _ELECTION, everywhere=False),
        *support.isolated(context, "scheduler", LABELS),
        (kinds.SCHEDULER_CONFIG, config),
        (kinds.DEPLOYMENT, _deployment(context, spec, release, config, is_guaranteed)),
    ]
    operand.wanted += [Wanted(kind, obj, operand.subject) for kind, obj in objects]
    place = {"namespace": context.namespace, "name": SCHEDULER_ACCOUNT}
    operand.status = {
        "deployment": place,
        "schedulerName": spec["schedulerName"],
        "cacheResyncPeriod": format_duration(spec["resyncSeconds"] * SECOND),
        "relatedObjects": [
            {"group": "", "resource": "namespaces", "name": context.namespace},
            {"group": "apps", "resource": "deployments", **place},
        ],
    }
    operand.conditions["DedicatedInformerActive"] = (spec["schedulerInformer"] == "Dedicated", "")


def _shares_informer(context: Context) -> bool:
    """From OpenShift 4.20 the kubelet reports only active pods, as the scheduler's own informer does."""
    return context.platform.is_openshift and context.platform.at_least(4, 20)


def _proven_options(context: Context, image: str) -> set[str]:
    """Returns what an image that names no release is known to take, from the cluster and the scheduler it runs."""
    # The releases without the key are five or more versions behind such a cluster.
    proven = {INFORMER_MODE} if _shares_informer(context) else set()
    running = context.view.live[kinds.DEPLOYMENT].get(Ref(kinds.DEPLOYMENT, SCHEDULER_ACCOUNT, context.namespace))
    if not running or running["spec"]["template"]["spec"]["containers"][0]["image"] != image:
        return proven
    if condition_in(running.get("status", {}), "Progressing").get("reason") == "ProgressDeadlineExceeded":
        return proven
    place = Ref(kinds.SCHEDULER_CONFIG, kinds.SCHEDULER_CONFIG_NAME, context.namespace)
    config = context.view.live[kinds.SCHEDULER_CONFIG].get(place, {}).get("data", {}).get(support.CONFIG_KEY, "")
    return proven | set(re.findall(r"\w+", config)) & {INFORMER_MODE, PREEMPTION_MODE, DEBUG_PLUGIN}


def _informer(context: Context, written: str | None, release: Release) -> str:
    """Returns the informer that the scheduler will use."""
    if release.version and not release.takes & {INFORMER_MODE, INFORMER_VARIABLE}:
        # Such a release has only the shared one.
        if written == "Dedicated":
            release.require(INFORMER_MODE, "spec.schedulerInformer: Dedicated")
        return "Shared"
    # Dedicated is the default wherever the key exists, so only the other needs it.
    if written == "Shared" and INFORMER_VARIABLE not in release.takes:
        release.require(INFORMER_MODE, "spec.schedulerInformer: Shared")
    return written or ("Shared" if _shares_informer(context) else "Dedicated")


def _settled(context: Context, written: Obj, release: Release) -> Obj:
    """The spec with its defaults."""
    spec = {
        "schedulerName": "topo-aware-scheduler",
        "cacheResyncPeriod": "5s",
        "scoringStrategy": {},
        **drop_empty(written),
        "schedulerInformer": _informer(context, written.get("schedulerInformer"), release),
    }
    if spec.get("preemptionMode") == "Enabled":
        release.require(PREEMPTION_MODE, "spec.preemptionMode: Enabled")
    name = spec["schedulerName"]
    if name == "default-scheduler":
        raise Refusal(
            "spec.schedulerName is default-scheduler, so two schedulers would place each pod. Choose another."
        )
    if len(name) > 253 or not re.fullmatch(rf"{LABEL}(\.{LABEL})*", name):
        raise Refusal(f"spec.schedulerName is {name[:80]!r}. Use {NAME_RULE}.")
    seconds = (parse_duration(spec["cacheResyncPeriod"], "spec.cacheResyncPeriod") + SECOND // 2) // SECOND
    return spec | {"resyncSeconds": seconds, "replicas": _replicas(context, spec.get("replicas"))}


def _replicas(context: Context, written: int | None) -> int:
    role = "worker" if context.platform.name == HYPERSHIFT else "control-plane"
    count, which = sum(NODE_ROLE + role in labels for labels in context.nodes.values()), f"{role} node"
    if not count and not context.platform.is_openshift:
        # A managed control plane has no Nodes.
        count, which = len(context.nodes), "node"
    if context.offline and not context.nodes:
        return 1 if written is None else written
    if written != 0 and not count:
        raise Refusal(f"The cluster has no {which} to run the scheduler. Add one, or set spec.replicas to 0.")
    if written is not None and written > count:
        raise Refusal(
            f"spec.replicas is {written}, and the cluster has {plural(count, which)}. Lower it, or leave it out."
        )
    return (3 if count >= 3 else 1) if written is None else written


def _config(context: Context, spec: Obj, release: Release) -> Obj:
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
            **({INFORMER_MODE: spec["schedulerInformer"]} if INFORMER_MODE in release.takes else {}),
        },
        "scoringStrategy": drop_empty({"type": scoring.get("type", "LeastAllocated"), "resources": weights}),
        PREEMPTION_MODE: "Enabled" if spec.get("preemptionMode") == "Enabled" else None,
    }
    # The plugin only logs, so a build of OpenShift's under another name does without.
    has_debug_plugin = DEBUG_PLUGIN in release.takes and "openshift" in spec["imageSpec"]
    filters = [{"name": name} for name in _FILTERS if name != DEBUG_PLUGIN or has_debug_plugin]
    profile = {
        "schedulerName": spec["schedulerName"],
        "plugins": {
            "multiPoint": {"disabled": [{"name": "DynamicResources"}], "enabled": [{"name": PLUGIN}]},
            "filter": {"disabled": [{"name": "*"}], "enabled": filters},
        },
        "pluginConfig": [{"name": PLUGIN, "args": drop_empty(arguments)}],
    }
    # Named for one replica too: the default is the main scheduler's Lease.
    election = {"leaderElect": spec["replicas"] > 1, "resourceName": LEASE, "resourceNamespace": context.namespace}
    return {
        "apiVersion": _API_VERSION,
        "kind": "KubeSchedulerConfiguration",
        "leaderElection": election,
        "profiles": [profile],
    }


def _deployment(context: Context, spec: Obj, release: Release, config: Obj, is_guaranteed: bool) -> Obj:
    requests = {"cpu": "600m", "memory": "1200Mi"} if is_guaranteed else {"cpu": "150m", "memory": "500Mi"}
    env = [] if spec.get("cacheResyncDebug") == "Disabled" else [support.STATUS_DUMP]
    if INFORMER_VARIABLE in release.may_take and spec["schedulerInformer"] == "Dedicated":
        env.append({"name": INFORMER_VARIABLE, "value": "true"})
    container = {
        "name": SCHEDULER_ACCOUNT,
        "image": spec["imageSpec"],
        "command": [IN_ROOT if IN_ROOT in release.takes else "/bin/kube-scheduler"],
        "args": [f"--config=/etc/kubernetes/{support.CONFIG_KEY}", verbosity_flag(spec), *tls_flags(context, "tls")],
        "env": env,
        "resources": {"requests": requests, **({"limits": requests} if is_guaranteed else {})},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [
            {"name": "etckubernetes", "mountPath": "/etc/kubernetes"},
            {"name": "runpfpstatus", "mountPath": support.STATUS_DUMP["value"]},
        ],
    }
    preferred = {"weight": 1, "preference": {"matchExpressions": [{"key": _CONTROL_PLANE, "operator": "Exists"}]}}
    affinity: Obj = {"preferredDuringSchedulingIgnoredDuringExecution": [preferred]}
    # OpenShift builds its scheduler for amd64 alone.
    if SCHEDULER_BUILDS.publisher_of(spec["imageSpec"]) is SCHEDULER_BUILDS.openshift:
        place = Ref(kinds.DEPLOYMENT, SCHEDULER_ACCOUNT, context.namespace)
        if keeps_to_amd64(context, place, other_architectures(context, context.nodes)):
            terms = [{"matchExpressions": [AMD64_ONLY]}]
            affinity["requiredDuringSchedulingIgnoredDuringExecution"] = {"nodeSelectorTerms": terms}
    spread = {
        "labelSelector": {"matchLabels": LABELS},
        # Each rollout is spread by itself, or it would wait for the old pods to leave.
        "matchLabelKeys": ["pod-template-hash"],
        "maxSkew": 1,
        "topologyKey": support.HOSTNAME,
        "whenUnsatisfiable": "DoNotSchedule",
    }
    # OpenShift assigns a user. Elsewhere, an image that names none would not start.
    user = {} if context.platform.is_openshift else {"runAsUser": 65532}
    pod = {
        "serviceAccountName": SCHEDULER_ACCOUNT,
        "priorityClassName": "system-node-critical",
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}, **user},
        "affinity": {"nodeAffinity": affinity},
        "tolerations": [{"key": key, "effect": "NoSchedule"} for key in (_CONTROL_PLANE, f"{NODE_ROLE}master")],
        "topologySpreadConstraints": [spread],
        "containers": [drop_empty(container)],
        "volumes": [
            {"name": "etckubernetes", "configMap": {"name": kinds.SCHEDULER_CONFIG_NAME}},
            support.memory_volume("runpfpstatus", "64Mi"),
        ],
    }
    managed = {"target.workload.openshift.io/management": '{"effect": "PreferredDuringScheduling"}'}
    annotations = support.config_hash(config) | (managed if context.platform.is_openshift else {})
    body = {
        "replicas": spec["replicas"],
        "selector": {"matchLabels": LABELS},
        "template": {"metadata": {"labels": LABELS, "annotations": annotations}, "spec": pod},
    }
    return with_metadata(kinds.DEPLOYMENT.new(SCHEDULER_ACCOUNT, context.namespace, spec=body), LABELS)
