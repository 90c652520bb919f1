"""The Config, and the DaemonSet, account and RBAC that follow from it."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from ....module_utils.contract import digest
from ...engine.findings import Finding, RunError, failure, warning
from ...engine.kube import changes
from ...engine.kube.changes import Change, Write
from ...engine.kube.objects import APPLIED, ROLE_LABEL, Obj, Ref, Snapshot, annotations_of, labels_of, with_metadata
from ...engine.kube.platform import OPENSHIFT, Platform
from ...engine.role import View
from ..model.data_planes import IPAM_TYPE
from ..model.kinds import (
    CONFIG,
    DAEMON,
    DAEMON_ACCOUNT,
    DAEMON_BINDING,
    DAEMON_ROLE,
    DAEMON_SET,
    NAMESPACE,
    OPERATOR,
    OPERATOR_ACCOUNT,
    POD,
    ROLE,
)
from ..model.platforms import OPENSHIFT_BIN_DIR, cni_bin_dir, scc_rules
from .homes import daemon_sets
from .nad import DEFAULT_SETTINGS, Settings

CONFIG_REF = Ref(CONFIG, DAEMON)
_REPOSITORY = "ghcr.io/foundation-model-stack/multi-nic-cni-daemon"
# Upstream's last release. It overwrites the next tag from its main branch.
IMAGE = f"{_REPOSITORY}:v1.3.1"
_RULES = [
    {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]},
    {"apiGroups": ["k8s.cni.cncf.io"], "resources": ["network-attachment-definitions"], "verbs": ["get"]},
    {
        "apiGroups": ["multinic.fms.io"],
        "resources": ["multinicnetworks", "hostinterfaces", "deviceclasses"],
        "verbs": ["get"],
    },
    {"apiGroups": ["multinic.fms.io"], "resources": ["ippools"], "verbs": ["list", "patch"]},
]


@dataclass
class Workload:
    stages: list[list[Change]] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    keeps_config: bool = False


def config_spec(view: View) -> Obj:
    """The Config, but with the port of a daemon that does not follow it."""
    spec, current = _written_spec(view), next(iter(daemon_sets(view.live).values()), None)
    if current is None or _follows(current, view):
        return spec
    ports = current["spec"]["template"]["spec"]["containers"][0].get("ports", ())
    return spec | {
        "daemon": spec["daemon"] | {"port": next((port["containerPort"] for port in ports), spec["daemon"]["port"])}
    }


def settings_of(spec: Obj) -> Settings:
    return Settings(spec["cniType"], spec["daemon"]["port"])


def plan_workload(view: View, is_needed: bool, default_namespace: str, platform: Platform) -> Workload:
    """`is_needed` while a network uses the daemon data plane. A Config alone also asks for the daemon."""
    live, result = view.live, Workload()
    result.findings = [
        warning(str(ref), f"Only the Config named {DAEMON} is followed.")
        for ref in view.intent
        if ref.kind == CONFIG and ref != CONFIG_REF
    ]
    if CONFIG_REF in view.paused or CONFIG_REF in view.invalid:
        return result
    current = next(iter(daemon_sets(live).values()), None)
    if CONFIG_REF not in view.intent and not is_needed:
        kinds = () if view.hold_removals else (DAEMON_SET, DAEMON_BINDING, DAEMON_ROLE, DAEMON_ACCOUNT)
        result.stages = [
            [change for obj in live[kind].values() for change in changes.delete(ROLE.name, kind, obj, str(CONFIG_REF))]
            for kind in kinds
        ]
        return result

    if current and not _follows(current, view):
        has_config = CONFIG_REF in view.intent or CONFIG_REF in live[CONFIG]
        result.findings.append(
            warning(
                str(DAEMON_SET.ref(current)),
                f"It differs from {CONFIG_REF}, so adopting it would restart it. "
                "Make the Config match, or delete the DaemonSet, which a run then makes from the Config.",
            )
            if has_config
            else failure(
                str(CONFIG_REF), "It is gone, and the default one would change the running daemon. Put it back."
            )
        )
        result.stages = [credentials(live, current["metadata"]["namespace"], _account_of(current), platform)]
        return result

    spec, first = _written_spec(view) if current else _written_spec(view, cni_bin_dir(platform)), []
    namespace = current["metadata"]["namespace"] if current else default_namespace
    if CONFIG_REF not in view.intent and CONFIG_REF in live[CONFIG]:
        result.keeps_config = True
        result.findings.append(
            failure(str(CONFIG_REF), "It is being removed, but networks use the daemon. Put it back.")
        )
    elif CONFIG_REF not in view.intent:
        first += changes.record(ROLE.name, CONFIG, CONFIG.new(DAEMON, spec=spec), None, str(CONFIG_REF))
    if Ref(NAMESPACE, namespace) not in live[NAMESPACE]:
        home = with_metadata(NAMESPACE.new(namespace), {"pod-security.kubernetes.io/enforce": "privileged"})
        first += changes.apply(ROLE.name, NAMESPACE, home, None, str(CONFIG_REF))

    # A new account would restart the pods.
    account = _account_of(current) if current else DAEMON
    if current and account == OPERATOR and Ref(OPERATOR_ACCOUNT, account, namespace) not in live[OPERATOR_ACCOUNT]:
        message = (
            f"Its account {account} was gone and is made anew. Restart its pods, whose tokens were for the old one."
        )
        would = f"Its account {account} is gone and would be made anew. Its pods would then need a restart."
        result.findings.append(warning(str(DAEMON_SET.ref(current)), message, would=would))
    daemons = _daemon_set_change(_pod_template(spec["daemon"], account), namespace, current)
    result.stages = [first, credentials(live, namespace, account, platform), daemons]
    return result


def credentials(live: Snapshot, namespace: str, account: str, platform: Platform) -> list[Change]:
    subjects = [{"kind": "ServiceAccount", "name": account, "namespace": namespace}]
    role = {"apiGroup": DAEMON_ROLE.group, "kind": DAEMON_ROLE.name, "name": DAEMON}
    wanted = [
        (DAEMON_ROLE, DAEMON_ROLE.new(DAEMON, rules=_RULES + scc_rules(platform))),
        (DAEMON_BINDING, DAEMON_BINDING.new(DAEMON, roleRef=role, subjects=subjects)),
    ]
    kind = {DAEMON: DAEMON_ACCOUNT, OPERATOR: OPERATOR_ACCOUNT}.get(account)
    if kind and Ref(kind, account, namespace) not in live[kind]:
        wanted.append((kind, kind.new(account, namespace)))
    return [
        change
        for kind, obj in wanted
        for change in changes.apply(ROLE.name, kind, obj, live[kind].get(kind.ref(obj)), str(CONFIG_REF))
    ]


def own_credentials(live: Snapshot) -> list[list[Change]]:
    """Give a running daemon an account that OLM does not own. Its pods restart, one node at a time."""
    current = next(iter(daemon_sets(live).values()), None)
    if current is None:
        raise RunError(f"There is no DaemonSet {DAEMON}, so there is no daemon to give credentials to.")
    desired = deepcopy(current)
    desired["spec"]["template"]["spec"] |= {"serviceAccountName": DAEMON, "serviceAccount": DAEMON}
    return [
        # OLM mostly means OpenShift. Elsewhere the SCC's rule does nothing, and the next run takes it out.
        credentials(live, current["metadata"]["namespace"], DAEMON, Platform(OPENSHIFT)),
        changes.patch(DAEMON_SET, desired, current, str(CONFIG_REF)),
    ]


def _written_spec(view: View, bin_dir: str = OPENSHIFT_BIN_DIR) -> Obj:
    """The intent's, else the cluster's, else the default, in which upstream assumes OpenShift's paths."""
    found = view.intent.get(CONFIG_REF) or view.live[CONFIG].get(CONFIG_REF) or {}
    return found.get("spec") or _default_spec(view.live, bin_dir)


def _follows(current: Obj, view: View) -> bool:
    """Whether the DaemonSet may be made to match the Config: it is ours and there is one, or it matches."""
    is_ours = labels_of(current).get(ROLE_LABEL) == ROLE.name
    has_config = CONFIG_REF in view.intent or CONFIG_REF in view.live[CONFIG]
    template = _pod_template(_written_spec(view)["daemon"], _account_of(current))
    if is_ours:
        return has_config or annotations_of(current).get(APPLIED) == digest(template)
    return _agrees(current, template)


def _agrees(current: Obj, template: Obj) -> bool:
    # The server respells quantities, so only the digest can tell that those have changed.
    comparable = deepcopy(template)
    comparable["spec"]["containers"][0].pop("resources", None)
    return changes.contains(current["spec"]["template"], comparable)


def _account_of(current: Obj) -> str:
    return str(current["spec"]["template"]["spec"].get("serviceAccountName", "default"))


def _daemon_set_change(template: Obj, namespace: str, current: Obj | None) -> list[Change]:
    marks = {ROLE_LABEL: ROLE.name}, {APPLIED: digest(template)}
    if current is None:
        spec = {"selector": {"matchLabels": {"app": DAEMON}}, "template": template}
        desired = with_metadata(DAEMON_SET.new(DAEMON, namespace, spec=spec), *marks)
        return [Change(Write.RECORD, DAEMON_SET.ref(desired), desired, None, str(CONFIG_REF))]
    is_ours = labels_of(current).get(ROLE_LABEL) == ROLE.name
    desired = with_metadata(current, *marks)
    if is_ours and not (_agrees(current, template) and annotations_of(current).get(APPLIED) == digest(template)):
        # Replaced whole, since applying would leave the operator's fields in. Restarts leave annotations here.
        metadata = template["metadata"] | _without_empties({"annotations": annotations_of(current["spec"]["template"])})
        desired["spec"] = current["spec"] | {"template": template | {"metadata": metadata}}
    return changes.patch(DAEMON_SET, desired, current, str(CONFIG_REF))


def _pod_template(daemon: Obj, account: str) -> Obj:
    mounts = daemon.get("mounts", [])
    container = {
        "name": DAEMON,
        "ports": [{"containerPort": daemon["port"]}],
        "env": [
            *daemon.get("env", ()),
            {"name": "K8S_NODENAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
        ],
        "volumeMounts": [{"name": mount["name"], "mountPath": mount["podpath"]} for mount in mounts],
        **{key: daemon.get(key) for key in ("image", "imagePullPolicy", "envFrom", "resources", "securityContext")},
    }
    spec = {
        "hostNetwork": True,
        "priorityClassName": "system-cluster-critical",
        "serviceAccountName": account,
        "containers": [container],
        "volumes": [{"name": mount["name"], "hostPath": {"path": mount["hostpath"]}} for mount in mounts],
        "imagePullSecrets": [{"name": daemon["imagePullSecretName"]}] if daemon.get("imagePullSecretName") else [],
        "tolerations": daemon.get("tolerations"),
    }
    selector = {"nodeSelector": daemon["nodeSelector"]} if daemon.get("nodeSelector") else {}
    return {"metadata": {"labels": {"app": DAEMON}}, "spec": _without_empties(spec) | selector}


def _without_empties(value: Any) -> Any:
    """As the server stores it."""
    if isinstance(value, dict):
        return {key: _without_empties(item) for key, item in value.items() if item not in (None, "", [], {})}
    return [_without_empties(item) for item in value] if isinstance(value, list) else value


def _default_spec(live: Snapshot, bin_dir: str) -> Obj:
    cni_bin = next((pod["cniBin"] for pod in live[POD].values() if pod["app"] == "multus" and pod["cniBin"]), bin_dir)
    # The operator mounts the file. On a node that lacks it, the container runtime then makes a directory in its place.
    pods = [found["spec"]["template"]["spec"] for found in daemon_sets(live).values()]
    mounted = {volume.get("hostPath", {}).get("path") for pod in pods for volume in pod.get("volumes", ())}
    mounts_file = "/etc/iproute2/rt_tables" in mounted
    rt_tables = "/opt/rt_tables" if mounts_file else "/opt/iproute2/rt_tables"
    mounts = [
        ("cnibin", cni_bin, "/host/opt/cni/bin"),
        ("device-plugin", "/var/lib/kubelet/device-plugins", "/var/lib/kubelet/device-plugins"),
        ("rt-tables", *(("/etc/iproute2/rt_tables", rt_tables) if mounts_file else ("/etc/iproute2", "/opt/iproute2"))),
        ("hwdata", "/usr/share/hwdata", "/usr/share/hwdata"),
    ]
    running = (pod["containers"][0]["image"] for pod in pods)
    daemon = {
        # Another tag would restart the daemons.
        "image": next((image for image in running if image.startswith(f"{_REPOSITORY}:")), IMAGE),
        "port": DEFAULT_SETTINGS.port,
        "env": [
            {"name": "DAEMON_PORT", "value": str(DEFAULT_SETTINGS.port)},
            {"name": "RT_TABLE_PATH", "value": rt_tables},
        ],
        "mounts": [{"name": name, "hostpath": host, "podpath": pod} for name, host, pod in mounts],
        "resources": {"requests": {"cpu": "100m", "memory": "50Mi"}},
        "securityContext": {"privileged": True},
    }
    paths = {
        "joinPath": "/join",
        "getInterfacePath": "/interface",
        "addRoutePath": "/addl3",
        "deleteRoutePath": "/deletel3",
    }
    return {"cniType": DEFAULT_SETTINGS.cni_type, "ipamType": IPAM_TYPE, **paths, "daemon": daemon}
