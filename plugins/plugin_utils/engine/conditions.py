"""Standard status conditions, and times as Kubernetes writes them."""

from __future__ import annotations

from datetime import UTC, datetime

from .objects import Obj


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def seconds_of(text: str) -> int:
    return int(datetime.fromisoformat(text).timestamp())


def condition(live: Obj, name: str, holds: bool | None, reason: str, message: str, now: int) -> Obj:
    status = "Unknown" if holds is None else str(holds)
    earlier = (found for found in live.get("status", {}).get("conditions", ()) if found["type"] == name)
    since = next((found["lastTransitionTime"] for found in earlier if found["status"] == status), timestamp(now))
    return {
        "type": name,
        "status": status,
        "reason": reason,
        "message": message,
        "observedGeneration": live["metadata"].get("generation", 1),
        "lastTransitionTime": since,
    }
