"""Leave each PodENI as Terway's control plane needs it, to take over again."""

from __future__ import annotations

from ..engine.findings import Finding, failure
from ..engine.kube.conditions import seconds_of, timestamp
from ..engine.kube.objects import Obj, is_paused
from ..engine.offline.saved_state import without_annotations
from . import names
from .actions import Action, Save, SetStatus
from .cache import Cache, absent_since, allocations_of, ids_of
from .cloud import Key
from .networks import has_fixed

# Seconds between Terway's own updates of podLastSeen.
_SEEN_EVERY = 60


def next_hand_back(cache: Cache, key: Key) -> Action | None:
    """Returns the next move for a PodENI whose life cycle has none."""
    record = cache.records.get(key)
    if not cache.settings.hand_back or record is None or is_paused(record) or "deletionTimestamp" in record["metadata"]:
        return None
    if has_fixed(allocations_of(record)) and (seen := _newer_sighting(cache, key, record)):
        return SetStatus(record | {"status": record.get("status", {}) | {"podLastSeen": timestamp(seen)}})
    # Terway would not remove it when the pod returns, and a later run would count from it.
    if absent_since(record) is not None:
        return Save(without_annotations(record, names.ABSENT_SINCE))
    # Without its finalizer, Terway deletes a PodENI and leaves the interfaces attached.
    finalizers = record["metadata"].get("finalizers", [])
    if set(finalizers).isdisjoint(names.POD_ENI_FINALIZERS):
        return Save(record | {"metadata": record["metadata"] | {"finalizers": [*finalizers, names.ANY_RELEASE_LIFTS]}})
    return None


def obstacles(cache: Cache) -> list[Finding]:
    """Returns a failure for each PodENI that cannot be handed back."""
    if not cache.settings.hand_back:
        return []
    found = []
    for key, record in cache.records.items():
        if is_paused(record):
            would = "It is paused, so it would not be handed back. Unpause it."
            found.append(failure(f"PodENI {key}", "It is paused, so it was not handed back. Unpause it.", would=would))
        elif len(ids_of(record)) < len(allocations_of(record)):
            message = (
                "It lacks an interface, and Terway's control plane would not start. Delete its pod, and run again."
            )
            found.append(failure(f"PodENI {key}", message))
    return found


def _newer_sighting(cache: Cache, key: Key, record: Obj) -> int | None:
    """Terway counts a TTL from podLastSeen, and takes a missing one for long ago."""
    written = record.get("status", {}).get("podLastSeen")
    seen = cache.now if key in cache.pods else absent_since(record)
    if not written:
        return seen or cache.now
    return seen if seen and seen > seconds_of(written) + _SEEN_EVERY else None
