"""Overlay the cluster's resources with the manifests, respecting who owns what."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from ....module_utils.common import plural
from ..findings import Finding, Refusal, failure, join_names, warning
from ..kube import changes
from ..kube.changes import Change
from ..kube.objects import (
    PAUSED,
    ROLE_LABEL,
    SOURCE,
    Obj,
    Ref,
    Snapshot,
    annotations_of,
    applied_fields,
    belongs_to_argo,
    is_paused,
    labels_of,
    with_metadata,
)
from ..role import Role
from .manifests import Manifests, Schemas, clean

# As a kind to uninstall.
EVERY_KIND = "all"


@dataclass
class Overlay:
    intent: dict[Ref, Obj] = field(default_factory=dict)
    invalid: dict[Ref, str] = field(default_factory=dict)
    paused: set[Ref] = field(default_factory=set)
    applies: list[Change] = field(default_factory=list)
    prunes: list[Change] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def overlay(role: Role, schemas: Schemas, manifests: Manifests, live: Snapshot, source: str, prune: bool) -> Overlay:
    result = Overlay(invalid=dict(manifests.invalid))
    in_cluster = {ref: obj for kind in role.intent for ref, obj in live[kind].items()}
    for ref in sorted(in_cluster.keys() | manifests.objects.keys(), key=str):
        current, wanted = in_cluster.get(ref), manifests.objects.get(ref)
        owner = _other_owner(current, source) if current else None
        frozen = current is not None and _is_paused_by_hand(current)
        if wanted and not owner and not frozen:
            result.intent[ref] = wanted
            result.applies += changes.apply(
                role.name, ref.kind, with_metadata(wanted, None, {SOURCE: source}), current, str(ref)
            )
        elif current and "deletionTimestamp" not in current["metadata"]:
            dropped = prune and ref not in manifests.origins and not owner and not is_paused(current)
            if (
                dropped
                and annotations_of(current).get(SOURCE) == source
                and labels_of(current).get(ROLE_LABEL) == role.name
            ):
                result.prunes += changes.delete(role.name, ref.kind, current, str(ref))
            else:
                _follow(result, role, schemas, ref, current)
        if frozen or (ref in result.intent and is_paused(result.intent[ref])):
            result.paused.add(ref)
        if current and wanted and owner and result.intent.get(ref, {}).get("spec") != wanted["spec"]:
            message = f"It belongs to {owner}, so the different spec in {manifests.origins[ref]} is not applied."
            result.findings.append(failure(str(ref), f"{message} Change it there, or drop it from these manifests."))
    return result


def empty_manifests(role: Role, manifests: Manifests, prunes: list[Change], trips_brake: bool = False) -> list[Finding]:
    """`trips_brake` says that the prune brake would hold these removals back too."""
    subject = f"{role.name}_manifests"
    if not prunes:
        return (
            [warning(subject, f"Nothing to apply was found in {join_names(manifests.empty)}.")]
            if manifests.empty
            else []
        )
    also = f" and {role.name}_max_prune_percent=100" if trips_brake else ""
    cause = f"Nothing to apply was found in {join_names(manifests.empty_files or manifests.empty)}"
    rest = (
        f"pruned: {join_names(str(change.ref) for change in prunes)}. If that is meant, "
        f"set {role.name}_allow_empty_manifests=true{also}."
    )
    message = f"{cause}, so {plural(len(prunes), 'resource was', 'resources were')} not {rest}"
    return [failure(subject, message, would=f"{cause}, so {plural(len(prunes), 'resource')} would not be {rest}")]


def _follow(result: Overlay, role: Role, schemas: Schemas, ref: Ref, current: Obj) -> None:
    normalized = role.normalize(current)
    if normalized:
        try:
            result.intent[ref] = clean(normalized, schemas[ref.kind.name], ref.namespace)
        except Refusal as refusal:
            result.invalid.setdefault(ref, f"{refusal} If a newer collection has that field, upgrade this one.")


def _other_owner(live: Obj, source: str) -> str | None:
    if belongs_to_argo(live):
        return "Argo CD"
    other = annotations_of(live).get(SOURCE, source)
    return f"source {other}" if other != source else None


def _is_paused_by_hand(live: Obj) -> bool:
    """A pause that came from a manifest can be lifted by one."""
    return is_paused(live) and f"f:{PAUSED}" not in applied_fields(live).get("f:metadata", {}).get("f:annotations", {})


def without_intent(found: Overlay, kinds: Collection[str]) -> Overlay:
    """The overlay with no intent of these kinds. A pause holds against an uninstall too."""

    def stays(ref: Ref) -> bool:
        return ref in found.paused or not {ref.kind.name, EVERY_KIND} & set(kinds)

    return replace(
        found,
        intent={ref: obj for ref, obj in found.intent.items() if stays(ref)},
        invalid={ref: reason for ref, reason in found.invalid.items() if stays(ref)},
    )
