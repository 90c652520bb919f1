"""Interfaces of this cluster that nothing refers to."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ..engine.findings import Finding, failure, join_names
from ..engine.kube.objects import Obj
from . import names
from .actions import Action
from .cache import DELETING, Cache, allocations_of, ids_of, phase_of
from .cloud import Interface, Key
from .lifecycle import remove
from .networks import has_fixed


def find_leaks(cache: Cache, node_records: Iterable[Obj]) -> tuple[list[Interface], list[Finding]]:
    """From complete lists. A list that fails has ended the run before this."""

    def is_old(found: Interface) -> bool:
        return found.created is not None and cache.now - found.created >= cache.settings.leak_min_age

    return _collect(cache, node_records, is_old)


def left_by(cache: Cache, node_records: Iterable[Obj], vanished: list[Obj]) -> tuple[list[Interface], list[Finding]]:
    """The interfaces of PodENIs that this run has seen go, whatever their age. Never those of a fixed address."""
    elastic = {Key.of(record).tag: record for record in vanished if not has_fixed(allocations_of(record))}

    def was_theirs(found: Interface) -> bool:
        record = elastic.get(found.owner)
        return record is not None and (
            found.id in ids_of(record) or found.tags.get(names.CLAIM_TAG) == record["metadata"]["uid"]
        )

    return _collect(cache, node_records, was_theirs)


def is_spared(note: Obj) -> bool:
    """Whether Terway's NetworkInterface says that its interface is cached, or not Terway's to release."""
    return any(note.get("spec", {}).get("managePolicy", {}).values())


def _collect(
    cache: Cache, node_records: Iterable[Obj], is_due: Callable[[Interface], bool]
) -> tuple[list[Interface], list[Finding]]:
    settings = cache.settings
    ours = [found for found in cache.interfaces.values() if found.belongs_to(settings.cluster_id)]
    pooled = {name for record in node_records for name in record.get("status", {}).get("networkInterfaces") or ()}
    spared = pooled | {name for name, note in cache.notes.items() if is_spared(note)}
    unfilled = {
        record["metadata"]["uid"]
        for record in cache.records.values()
        if len(ids_of(record)) < len(allocations_of(record))
    }
    # A pod whose PodENI was lost takes its interfaces up again.
    recordless = {key.tag for key in cache.pods.keys() - cache.records.keys()}
    unknown = [
        found
        for found in ours
        if not cache.referrers[found.id]
        and found.id not in spared
        and found.tags.get(names.CLAIM_TAG) not in unfilled
        and found.owner not in recordless
    ]
    leaks = _unused(cache, [found for found in unknown if is_due(found)])
    # Those that are spared count too: seen from the wrong cluster, most are young or on nodes that it lacks.
    if leaks and len(unknown) > 1 and len(unknown) * 100 > settings.max_leak_percent * len(ours):
        cause = (
            f"{len(unknown)} of this cluster's {len(ours)} interfaces look leaked: "
            f"{join_names(found.id for found in unknown)}. That is over {settings.max_leak_percent}%, so none"
        )
        fix = "Check eni_cluster_id and the kubeconfig. If it is meant, set eni_max_leak_percent=100."
        return [], [failure("Leak brake", f"{cause} was removed. {fix}", would=f"{cause} would be removed. {fix}")]
    return leaks, []


def _unused(cache: Cache, interfaces: list[Interface]) -> list[Interface]:
    """An attached one must be on a node of this cluster, and surely not carry a pod's traffic."""
    instances = {host.instance for host in cache.hosts.values()}
    addresses = {pod["status"]["podIP"] for pod in cache.pods.values()} - {""}
    busy: set[tuple[str, str]] = set()
    for key, pod in cache.pods.items():
        if host := cache.hosts.get(pod["spec"].get("nodeName", "")):
            busy.add((host.instance, key.tag))
            # Terway's own interfaces do not say whose they are.
            if key not in cache.records and cache.needs_interfaces(pod):
                busy.add((host.instance, ""))

    def is_released(found: Interface) -> bool:
        """Terway's control plane was stopped halfway through releasing it."""
        note = cache.notes.get(found.id)
        return note is not None and ("deletionTimestamp" in note["metadata"] or phase_of(note) == DELETING)

    def is_idle(found: Interface) -> bool:
        is_free = (found.instance, found.owner) not in busy and addresses.isdisjoint((found.ipv4, found.ipv6))
        return is_free and found.instance in instances and bool(found.owner or found.trunk or is_released(found))

    return [found for found in interfaces if not found.instance or is_idle(found)]


def next_collection(cache: Cache, name: str) -> Action | None:
    return remove(cache, [cache.interfaces[name]]) if name in cache.interfaces and not cache.referrers[name] else None
