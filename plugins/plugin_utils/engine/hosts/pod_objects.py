"""One short-lived pod per node, for nodes that Ansible cannot reach: the objects, and what their status means."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ....module_utils.common import drop_empty
from ....module_utils.contract import DNS_LABEL, NODE_ROOT
from ..findings import RunError, suggest
from ..kube.conditions import condition_in
from ..kube.kinds import CONFIG_MAP, JOB, NAMESPACE, POD
from ..kube.objects import Kind, Obj, labels_of
from ..option_types import PodOptions
from ..role import Grant

# The value of `<role>_transport`, and the feature whose grants it needs.
TRANSPORT = "pod"
OWNER_LABEL, ROUND_LABEL = "multinic.fms.io/node-pods", "multinic.fms.io/round"
CONTAINER = "node"
KINDS = (POD, CONFIG_MAP, JOB)

# A function of module_utils. It is given its task's value and the value that all nodes share.
Work = Callable[[Obj, Obj], Obj]

_HOME, _PACKAGE = "/multinic-gitops", "node_code"
# Linux takes 128 KiB in one argument.
_ARGUMENT_SIZE = 100_000
_HOPELESS = ("InvalidImageName", "ErrImageNeverPull")
_EXTRA_FIELDS = {
    "imagePullSecrets": (list, "a list"),
    **dict.fromkeys(("resources", "securityContext"), (dict, "a mapping")),
    **dict.fromkeys(("priorityClassName", "runtimeClassName", "serviceAccountName"), (str, "a name")),
}
# Not 65532 or 65534: images run as those, and a user can look into its own processes in the node's /proc.
_UNPRIVILEGED_USER = 64177


@dataclass(frozen=True)
class PodNamespace:
    """Where a role's pods run by default, and the Pod Security level that they need. `NODE_PODS` in its kinds.py."""

    name: str
    level: str

    def labels(self) -> dict[str, str]:
        return {f"pod-security.kubernetes.io/{mode}": self.level for mode in ("enforce", "audit", "warn")}

    def grants(self) -> tuple[Grant, ...]:
        return (
            *(Grant(kind, ("create", "list", "delete"), namespace=self.name, feature=TRANSPORT) for kind in KINDS),
            Grant(POD, ("get",), "log", namespace=self.name, feature=TRANSPORT),
        )


@dataclass(frozen=True)
class Settings:
    """The role's variables `<role>_pod_*`."""

    role: str
    image: str
    namespace: PodNamespace
    timeout: int = 180
    concurrency: int = 500
    node_selector: str = ""
    spec: Obj = field(default_factory=dict)

    @classmethod
    def checked(cls, role: str, default: PodNamespace, options: PodOptions) -> Settings:
        settings = cls(
            role,
            image=options["pod_image"],
            namespace=PodNamespace(options["pod_namespace"], default.level),
            timeout=options["pod_timeout"],
            concurrency=options["pod_concurrency"],
            node_selector=options["pod_node_selector"],
            spec=options["pod_spec"],
        )
        settings.check()
        return settings

    def variable(self, name: str) -> str:
        return f"{self.role}_pod_{name}"

    def check(self) -> None:
        if not self.image or self.image.split() != [self.image]:
            raise RunError(
                f"{self.variable('image')} is {self.image!r}. Name an image that has python3, 3.9 or later, "
                "such as the one that the Containerfile builds."
            )
        if not DNS_LABEL.fullmatch(self.namespace.name):
            raise RunError(f"{self.variable('namespace')} is {self.namespace.name!r}. Give the name of a namespace.")
        for name, number in (("timeout", self.timeout), ("concurrency", self.concurrency)):
            if number < 1:
                raise RunError(f"{self.variable(name)} is {number}. Give 1 or more.")
        for name, value in self.spec.items():
            if name not in _EXTRA_FIELDS:
                raise RunError(f"{self.variable('spec')} cannot set {name}. {suggest(name, _EXTRA_FIELDS)}")
            kind, wording = _EXTRA_FIELDS[name]
            if not isinstance(value, kind):
                raise RunError(f"{self.variable('spec')}.{name} is {value!r}. Give {wording}, as in a Pod.")


@dataclass(frozen=True)
class PodTask:
    """What one node's pod is given. It has nothing of the node but what is asked for here."""

    value: Obj = field(default_factory=dict)
    # Directories, which the container runtime makes if they are missing. The pod has them at the same paths.
    reads: Sequence[str] = ()
    writes: Sequence[str] = ()
    capabilities: Sequence[str] = ()
    # Paths that must exist, each a "File", a "Directory" or "" for unchecked. The pod can read them below NODE_ROOT.
    inspects: Mapping[str, str] = field(default_factory=dict)
    host_network: bool = True
    as_root: bool = True
    # Resources of device plugins, of which it gets one each.
    devices: Sequence[str] = ()


@dataclass(frozen=True)
class PodResult:
    value: Obj | None = None
    error: str = ""
    # The code was not seen to run, so nothing is known of the node.
    unreachable: bool = False


@dataclass(frozen=True)
class PodBatch:
    """The objects of one visit to many nodes."""

    settings: Settings
    name: str
    work: Work
    # How many ConfigMaps hold the code and the shared value.
    file_count: int
    # The UID of the Job, once that exists.
    owner: str = ""

    def owner_job(self, seconds: int) -> Obj:
        """A Job that starts no pod and owns all the rest. Kubernetes deletes it in time, should the run be killed."""
        # Pod Security judges the template too.
        idle = PodTask(as_root=False)
        container = {"name": CONTAINER, "image": self.settings.image, "securityContext": _container_security(idle)}
        never_started = {"restartPolicy": "Never", "securityContext": _pod_security(idle), "containers": [container]}
        spec = {"parallelism": 0, "activeDeadlineSeconds": seconds, "ttlSecondsAfterFinished": 0}
        return self._new(JOB, self.name, spec=spec | {"template": {"spec": never_started}})

    def files(self, number: int, data: dict[str, str]) -> Obj:
        return self._new(CONFIG_MAP, f"{self.name}-{number}", data=data, immutable=True)

    def pod(self, number: int, node: str, task: PodTask, packed: str) -> Obj:
        mounts, volumes = _host_paths(task)
        sources = [{"configMap": {"name": f"{self.name}-{index}"}} for index in range(self.file_count)]
        extra = dict(self.settings.spec)
        resources = dict(extra.pop("resources", {}))
        if task.devices:
            resources["limits"] = dict.fromkeys(task.devices, "1") | resources.get("limits", {})
        container = {
            "name": CONTAINER,
            "image": self.settings.image,
            "workingDir": _HOME,
            "command": command_of(self.work),
            "args": pieces(packed, _ARGUMENT_SIZE),
            "resources": resources,
            "volumeMounts": [*mounts, {"name": "code", "mountPath": f"{_HOME}/{_PACKAGE}", "readOnly": True}],
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "securityContext": _container_security(task),
        }
        spec = {
            # Past the scheduler, so that a cordoned or full node is served too.
            "nodeName": node,
            "hostNetwork": task.host_network,
            "dnsPolicy": "Default",
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "restartPolicy": "Never",
            "activeDeadlineSeconds": self.settings.timeout,
            "terminationGracePeriodSeconds": 1,
            "tolerations": [{"operator": "Exists"}],
            "securityContext": _pod_security(task) | extra.pop("securityContext", {}),
            "containers": [container],
            "volumes": [*volumes, {"name": "code", "projected": {"sources": sources}}],
        }
        return self._new(POD, self.pod_name(number), spec=extra | spec)

    def pod_name(self, number: int) -> str:
        return f"{self.name}-{number}"

    def _new(self, kind: Kind, name: str, **body: object) -> Obj:
        obj = kind.new(name, self.settings.namespace.name, **body)
        obj["metadata"]["labels"] = {OWNER_LABEL: self.settings.role, ROUND_LABEL: self.name}
        if self.owner:
            owner = {"apiVersion": JOB.api_version, "kind": JOB.name, "name": self.name}
            obj["metadata"]["ownerReferences"] = [owner | {"uid": self.owner}]
        return obj


def command_of(work: Work) -> list[str]:
    return ["python3", "-BES", "-m", f"{_PACKAGE}.pod_entry", f"{work.__module__.rpartition('.')[2]}.{work.__name__}"]


def _host_paths(task: PodTask) -> tuple[list[Obj], list[Obj]]:
    """The container's mounts, and their volumes."""
    # With no type: DirectoryOrCreate is the kubelet's work, and on Talos the kubelet cannot write to /etc/cni.
    sources = {path: {"path": path} for path in sorted({*task.reads, *task.writes})}
    sources |= {NODE_ROOT + path: drop_empty({"path": path, "type": kind}) for path, kind in task.inspects.items()}
    mounts: list[Obj] = []
    volumes: list[Obj] = []
    for index, (path, source) in enumerate(sources.items()):
        mounts.append({"name": f"node-{index}", "mountPath": path, "readOnly": path not in task.writes})
        volumes.append({"name": f"node-{index}", "hostPath": source})
    return mounts, volumes


def _pod_security(task: PodTask) -> Obj:
    security: Obj = {"seccompProfile": {"type": "RuntimeDefault"}}
    if task.reads or task.writes or task.inspects:
        # Without this type, SELinux keeps a container from the node's files.
        security["seLinuxOptions"] = {"type": "spc_t"}
    if any(path.startswith("/sys/") for path in task.writes):
        # The runtimes' default profile denies every write there.
        security["appArmorProfile"] = {"type": "Unconfined"}
    return security


def _container_security(task: PodTask) -> Obj:
    unprivileged = {"runAsUser": _UNPRIVILEGED_USER, "runAsGroup": _UNPRIVILEGED_USER, "runAsNonRoot": True}
    return {
        # Root owns the files. Without capabilities it is no more than their owner.
        **({"runAsUser": 0} if task.as_root else unprivileged),
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"], "add": list(task.capabilities)},
    }


def namespace(settings: Settings) -> Obj:
    obj = NAMESPACE.new(settings.namespace.name)
    obj["metadata"]["labels"] = settings.namespace.labels() | {OWNER_LABEL: settings.role}
    return obj


def pieces(text: str, size: int) -> list[str]:
    return [text[start : start + size] for start in range(0, len(text), size)]


def runs_linux(node: Obj) -> bool:
    labels = labels_of(node)
    return labels.get("kubernetes.io/os", "linux") == "linux" and labels.get("type") != "virtual-kubelet"


def is_silent(node: Obj) -> bool:
    """Its kubelet has stopped reporting, so a pod would only wait for its deadline."""
    return condition_in(node.get("status", {}), "Ready").get("status") == "Unknown"


def container_state(pod: Obj) -> Obj:
    statuses = pod.get("status", {}).get("containerStatuses") or ()
    return next((dict(found.get("state", {})) for found in statuses if found["name"] == CONTAINER), {})


def has_ended(pod: Obj) -> bool:
    state = container_state(pod)
    is_over = pod.get("status", {}).get("phase") in ("Succeeded", "Failed")
    return is_over or "terminated" in state or state.get("waiting", {}).get("reason") in _HOPELESS


def without_answer(pod: Obj, timeout: int) -> PodResult:
    """Why a pod that has ended, or whose time is up, gave none."""
    state, status = container_state(pod), pod.get("status", {})
    ended = state.get("terminated")
    if ended and ended.get("reason") not in ("StartError", "ContainerCannotRun", "ContainerStatusUnknown"):
        last_line = (ended.get("message", "").strip().splitlines() or [ended.get("reason", "")])[-1]
        return PodResult(error=f"its pod ended with status {ended['exitCode']}: {status.get('reason') or last_line}")
    if "running" in state:
        return PodResult(error=f"its pod did not finish within {timeout} s", unreachable=True)
    cause = status if status.get("reason") else ended or state.get("waiting") or {"reason": "no word from the kubelet"}
    why = ": ".join(filter(None, (cause.get("reason"), cause.get("message"))))
    when = "" if has_ended(pod) else f" within {timeout} s"
    return PodResult(error=f"its pod did not start{when} ({why})", unreachable=True)
