"""The signs that Terway's control plane still runs, or still changes pods."""

from __future__ import annotations

from collections.abc import Iterator

from ..engine.kube.conditions import seconds_of
from ..engine.kube.kinds import LEASE
from ..engine.kube.objects import Kind, Obj, Ref
from ..engine.role import View
from .cache import has_ended
from .ctrl_config import ControlPlane
from .kinds import POD, WEBHOOK_CONFIGURATIONS, control_plane_kinds

_STOP = "Remove its container from the Deployment first, as docs/roles/eni.md shows."
_WAIT = "Then wait for the Lease to lapse."


def kinds_of(plane: ControlPlane) -> tuple[Kind, ...]:
    """Under the chart's names too, in case the config file is out of date."""
    chart = ControlPlane()
    both = control_plane_kinds(chart.name, chart.namespace) + control_plane_kinds(plane.name, plane.namespace)
    return tuple(dict.fromkeys(both))


def blockers(view: View, plane: ControlPlane) -> list[str]:
    """Returns a reason to stop for each sign."""
    found = []
    for ref, obj in _listed(view, plane):
        if ref.kind.name == LEASE.name and _is_held(obj, view.now):
            found.append(f"Terway's control plane holds {ref}, and both would create interfaces. {_STOP} {_WAIT}")
        elif ref.kind.name in WEBHOOK_CONFIGURATIONS:
            found.append(f"Terway's {ref} still exists, and the role's policies replace it. Delete it first.")
    # Without leader election it holds no Lease. Anyone could run a look-alike in a namespace of their own.
    for ref, pod in view.live[POD].items():
        if ref.namespace in ("kube-system", plane.namespace) and pod["spec"].get("containers") and not has_ended(pod):
            found.append(f"Terway's control plane runs in {ref}, and both would create interfaces. {_STOP}")
    return found


def _listed(view: View, plane: ControlPlane) -> Iterator[tuple[Ref, Obj]]:
    for kind in kinds_of(plane):
        yield from view.live.get(kind, {}).items()


def _is_held(lease: Obj, now: int) -> bool:
    spec = lease.get("spec", {})
    if not (spec.get("holderIdentity") and spec.get("renewTime")):
        return False
    return bool(now <= seconds_of(spec["renewTime"]) + spec.get("leaseDurationSeconds", 0))
