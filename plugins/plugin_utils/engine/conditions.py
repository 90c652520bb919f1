"""Standard status conditions, and times as Kubernetes writes them."""

from __future__ import annotations

from datetime import UTC, datetime

from .objects import Obj


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def seconds_of(text: str) -> int:
    return int(datetime.fromisoformat(text).timestamp())


def condition_in(status: Obj, name: str) -> Obj:
    """Empty if the status has none of that type."""
    return next((found for found in status.get("conditions") or () if found["type"] == name), {})


def is_true(obj: Obj, name: str) -> bool:
    return condition_in(obj.get("status", {}), name).get("status") == "True"


def condition(live: Obj, name: str, holds: bool | None, reason: str, message: str, now: int) -> Obj:
    status = "Unknown" if holds is None else str(holds)
    earlier = condition_in(live.get("status", {}), name)
    since = earlier["lastTransitionTime"] if earlier.get("status") == status else timestamp(now)
    return {
        "type": name,
        "status": status,
        "reason": reason,
        "message": message,
        "observedGeneration": live["metadata"].get("generation", 1),
        "lastTransitionTime": since,
    }
