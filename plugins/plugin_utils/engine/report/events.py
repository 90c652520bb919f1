"""Kubernetes Events for a run's failures."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from ..findings import Finding, in_order, join_names
from ..kube.conditions import timestamp
from ..kube.kinds import EVENT
from ..kube.objects import FIELD_MANAGER, Obj, Ref
from ..role import Grant, Role
from .summary import printable

# Every role needs this, in the namespace `default` and in those of its objects.
EVENT_GRANT = Grant(EVENT, ("create",))
MAX_EVENTS, MAX_MESSAGE = 20, 1024
# A failure that more objects share is one Event about the run.
MAX_ALIKE = 5


def failure_notices(role: Role, findings: Iterable[Finding]) -> list[tuple[Ref | None, str]]:
    """Each with the object that it is about, or None for the run as a whole."""
    subjects = defaultdict(set)
    for finding in in_order(findings):
        if finding.fails:
            subjects[finding.scope, finding.message].add(finding.subject)
    notices: list[tuple[Ref | None, str]] = []
    for (scope, message), names in subjects.items():
        for subject in sorted(names) if len(names) <= MAX_ALIKE else [join_names(names, MAX_ALIKE)]:
            about = (_named(role, subject) if subject in names else None) or _named(role, scope)
            notices.append((about, ": ".join(filter(None, (subject, scope, message)))))
    if len(notices) > MAX_EVENTS:
        notices[MAX_EVENTS - 1 :] = [(None, f"{len(notices) - MAX_EVENTS + 1} more failures are in the run's log.")]
    return notices


def run_event(role: str, about: Ref, uid: str, message: str, now: int, reason: str, kind: str = "Warning") -> Obj:
    involved = {"apiVersion": about.kind.api_version, "kind": about.kind.name, "name": about.name}
    return {
        "apiVersion": EVENT.api_version,
        "kind": EVENT.name,
        "metadata": {
            "generateName": f"multinic-gitops-{role.replace('_', '-')}-",
            # The API server takes Events about cluster-scoped objects nowhere else.
            "namespace": about.namespace or "default",
        },
        "involvedObject": involved | {"namespace": about.namespace, "uid": uid},
        "type": kind,
        "reason": reason,
        "message": printable(message)[:MAX_MESSAGE],
        "source": {"component": FIELD_MANAGER},
        "reportingComponent": f"{FIELD_MANAGER}/{role}",
        "firstTimestamp": timestamp(now),
        "lastTimestamp": timestamp(now),
        "count": 1,
    }


def _named(role: Role, subject: str) -> Ref | None:
    """The reverse of str(Ref)."""
    kind_name, _space, path = subject.partition(" ")
    namespace, _slash, name = path.rpartition("/")
    kind = next((kind for kind in (*role.intent, *role.reads) if kind.name == kind_name), None)
    is_name = name and not set(path) & set(" ,=\\")
    return Ref(kind, name, namespace) if kind and is_name and kind.namespaced == bool(namespace) else None
