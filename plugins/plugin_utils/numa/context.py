"""What both resources' planners know of the role's variables and of the cluster."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from ..engine.findings import NAME_RULE, Finding, Refusal, RunError, failure, suggest, warning
from ..engine.kube.changes import Change
from ..engine.kube.objects import Obj, Ref, labels_of
from ..engine.kube.platform import Platform, detect
from ..engine.overrides import Override
from ..engine.plan.owned import Wanted
from ..engine.role import View
from .kinds import API_ENDPOINTS, NAME, NODE
from .option_types import ConvergeOptions

LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
POLICY, SCOPE = "topologyManagerPolicy", "topologyManagerScope"
_CHOICES = {
    "topology_manager_policy": ("none", "best-effort", "restricted", "single-numa-node"),
    "topology_manager_scope": ("container", "pod"),
}
_IMAGE = r"[A-Za-z0-9][-\w.:/]*(@sha256:[0-9a-f]{64})?"
_VERBOSITY = {"Debug": 4, "Trace": 6, "TraceAll": 8}


class Degraded(Refusal):
    """A refusal, with the reason that goes into the status."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Options(ConvergeOptions, total=False):
    # A run reads it from the API server.
    server_version: str


@dataclass(frozen=True)
class Context:
    view: View
    # The role's variables, without the prefix.
    options: Options
    platform: Platform
    # Node -> its labels.
    nodes: dict[str, dict[str, str]]
    # There is no cluster, so what is absent says nothing.
    offline: bool
    needed_overrides: set[Override] = field(default_factory=set)

    @classmethod
    def of(cls, view: View, options: Options, offline: bool) -> Context:
        _check_options(options)
        version, server_version = str(options["platform_version"]), options.get("server_version", "")
        platform = detect(NAME, view.live, options["platform"], version, server_version)
        return cls(
            view, options, platform, {ref.name: labels_of(node) for ref, node in view.live[NODE].items()}, offline
        )

    @property
    def namespace(self) -> str:
        return self.options["namespace"]

    @property
    def api_ports(self) -> list[int]:
        """A network policy sees the Service's port or the API server's own, depending on the CNI."""
        slices = self.view.live[API_ENDPOINTS].values()
        return sorted({443, 6443} | {port["port"] for found in slices for port in found.get("ports") or ()})

    @property
    def topology_manager(self) -> dict[str, str]:
        """The kubelets' settings as the variables give them, or nothing."""
        policy, scope = self.options["topology_manager_policy"], self.options["topology_manager_scope"]
        return {POLICY: policy, SCOPE: scope or "container"} if policy else {}

    def check_image(self, image: str, path: str, reason: str) -> None:
        if not re.fullmatch(_IMAGE, image, re.ASCII):
            raise Degraded(reason, f"{path} is {image[:200]!r}. Write NAME:TAG, or NAME@sha256: and 64 hex digits.")
        trusted = self.options["trusted_digests"]
        if trusted and image.partition("@")[2] not in trusted:
            other = "add its digest there" if "@" in image else "to a digest that you add there"
            raise Degraded(reason, f"{path} is {image}. Pin it to one of numa_trusted_digests, or {other}.")


@dataclass
class Operand:
    """What one resource comes to."""

    ref: Ref
    wanted: list[Wanted] = field(default_factory=list)
    # Objects to leave exactly as they are.
    kept: set[Ref] = field(default_factory=set)
    # The nodes of its pools.
    nodes: set[str] = field(default_factory=set)
    machine_changes: list[Change] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # Its own part of the status, and its conditions beyond the common four as type -> (holds, message).
    status: Obj = field(default_factory=dict)
    conditions: dict[str, tuple[bool, str]] = field(default_factory=dict)
    # Each is (reason, message).
    degraded: list[tuple[str, str]] = field(default_factory=list)
    waiting: list[tuple[str, str]] = field(default_factory=list)
    # Nothing of it was planned, so its status keeps what it said of the objects.
    is_refused: bool = False

    @property
    def subject(self) -> str:
        return str(self.ref)

    def fail(self, reason: str, message: str) -> None:
        self.degraded.append((reason, message))
        self.findings.append(failure(self.subject, message))

    def warn(self, message: str) -> None:
        self.findings.append(warning(self.subject, message))


def verbosity_flag(spec: Obj) -> str:
    return f"-v={_VERBOSITY.get(spec.get('logLevel', ''), 2)}"


def _check_options(options: Options) -> None:
    if not re.fullmatch(LABEL, options["namespace"]):
        raise RunError(f"numa_namespace is {options['namespace']!r}. Use {NAME_RULE}.")
    for name in ("kubelet_dir", "kubelet_config"):
        if not options[name].startswith("/") or ".." in options[name].split("/"):
            raise RunError(f"numa_{name} is {options[name]!r}. Give an absolute path on the nodes, without '..'.")
    for name, choices in _CHOICES.items():
        value = str(options.get(name))
        if value and value not in choices:
            raise RunError(f"numa_{name} cannot be {value!r}. {suggest(value, choices)}")
    if options["topology_manager_scope"] and not options["topology_manager_policy"]:
        raise RunError("numa_topology_manager_scope counts only with numa_topology_manager_policy. Set both.")
    for digest in options["trusted_digests"]:
        if not re.fullmatch(r"sha256:[0-9a-f]{64}", digest):
            raise RunError(f"numa_trusted_digests has {digest!r}. Write sha256: and 64 hex digits.")
