"""Install or upgrade a role's CRDs without losing a field."""

from __future__ import annotations

import json
import re

from ....module_utils.contract import FORMAT
from ..findings import RunError, join_names
from ..kube import changes
from ..kube.changes import Change
from ..kube.objects import (
    CRD,
    FORMAT_ANNOTATION,
    VERSION_ANNOTATION,
    Obj,
    Ref,
    annotations_of,
    belongs_to_argo,
    with_metadata,
)


def plan_crds(role: str, shipped: list[Obj], live: dict[Ref, Obj], version: str) -> list[Change]:
    planned = []
    for crd in shipped:
        ref = CRD.ref(crd)
        current = live.get(ref)
        if current and belongs_to_argo(current):
            lacking = _merge_versions(_copy(current), crd)
            if lacking:
                raise RunError(
                    f"{ref} belongs to Argo CD and lacks {join_names(lacking)}. Sync this collection's CRDs first."
                )
        elif not current or _order(annotations_of(current).get(VERSION_ANNOTATION, "")) <= _order(version):
            desired = with_metadata(_copy(crd), None, {FORMAT_ANNOTATION: str(FORMAT), VERSION_ANNOTATION: version})
            if current:
                # Stored objects may use any field of the installed CRD.
                _merge_versions(desired, current)
            planned += changes.apply(role, CRD, desired, current, str(ref))
    return planned


def _copy(crd: Obj) -> Obj:
    """Several times as fast as deepcopy."""
    return dict(json.loads(json.dumps(crd)))


def _merge_versions(into: Obj, other: Obj) -> list[str]:
    """Add the versions and fields that only the other CRD has, and return their names."""
    versions = {version["name"]: version for version in into["spec"]["versions"]}
    added = []
    for version in other["spec"]["versions"]:
        if version["name"] in versions:
            ours = versions[version["name"]]["schema"]["openAPIV3Schema"]
            added += _merge_schema(ours, version["schema"]["openAPIV3Schema"], version["name"])
        else:
            into["spec"]["versions"].append(version | {"storage": False})
            added.append(version["name"])
    return added


def _merge_schema(into: Obj, other: Obj, path: str) -> list[str]:
    added = []
    if into.get("type") != other.get("type") or "additionalProperties" in into:
        return []
    if other.get("x-kubernetes-preserve-unknown-fields"):
        into["x-kubernetes-preserve-unknown-fields"] = True
    if "items" in into and "items" in other:
        added += _merge_schema(into["items"], other["items"], f"{path}[]")
    for name, schema in other.get("properties", {}).items():
        if name in into.setdefault("properties", {}):
            added += _merge_schema(into["properties"][name], schema, f"{path}.{name}")
        else:
            into["properties"][name] = schema
            added.append(f"{path}.{name}")
    return added


def _order(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]+", version)[:3]]
