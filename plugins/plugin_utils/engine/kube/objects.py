"""Kubernetes objects as plain JSON, and the marks that we put on them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple

Obj = dict[str, Any]

FIELD_MANAGER = "multinic.gitops"
ROLE_LABEL = "multinic.fms.io/role"
SOURCE = "multinic.fms.io/source"
APPLIED = "multinic.fms.io/applied"
FORMAT_ANNOTATION = "multinic.fms.io/format"
VERSION_ANNOTATION = "multinic.fms.io/collection-version"
PAUSED = "multinic.fms.io/paused"
ARGO_TRACKING = "argocd.argoproj.io/tracking-id"


class Sharding(NamedTuple):
    # A spec as its head and its shards, which are all valid specs of the kind. A small spec has no shards.
    split: Callable[[Obj], tuple[Obj, list[Obj]]]
    join: Callable[[Obj, list[Obj]], Obj]


@dataclass(frozen=True)
class Kind:
    api_version: str
    name: str
    plural: str
    namespaced: bool = False
    # Older clusters do not serve it, and the run does without.
    optional: bool = False
    # Who installs it, where that is neither Kubernetes nor we.
    provider: str = ""
    # The server adds no defaults to its spec, so any field that we did not ask for is a hand edit.
    exact_spec: bool = True
    # Its deletions count towards the prune brake.
    braked: bool = True
    field_selector: str = ""
    label_selector: str = ""
    # Other API versions that a manifest may have. The role's `normalize` converts them.
    older_versions: tuple[str, ...] = ()
    # Counts as absent, unasked, unless this kind, which is read earlier, has objects.
    only_with: Kind | None = field(default=None, compare=False)
    # For state that can outgrow one object.
    sharding: Sharding | None = field(default=None, compare=False)
    # Cuts each listed object down to what the planner reads.
    transform: Callable[[Obj], Obj] | None = field(default=None, compare=False)
    # Objects to a page, if not the client's usual number. The server may have to read later pages from etcd.
    page_size: int = field(default=0, compare=False)
    # Masks the credentials in an object that a diff or a plan file shows.
    redact: Callable[[Obj], Obj] | None = field(default=None, compare=False)
    # It records what a run has seen, so a plan counts its changes and shows no diff.
    is_observed: bool = field(default=False, compare=False)
    # Fields of its spec that follow from the intent, and that a plan does not repeat.
    restated: tuple[str, ...] = field(default=(), compare=False)

    def __hash__(self) -> int:
        # Every Ref's hash asks for this, and the generated one would go through all of the fields.
        return hash(self.plural)

    def __eq__(self, other: object) -> bool:
        # As would this, for each object of a fleet.
        return self is other or (isinstance(other, Kind) and self._compared == other._compared)

    @cached_property
    def _compared(self) -> list[object]:
        return [getattr(self, found.name) for found in fields(self) if found.compare]

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def selectors(self) -> Obj:
        both = {"fieldSelector": self.field_selector, "labelSelector": self.label_selector}
        return {name: selector for name, selector in both.items() if selector}

    @property
    def how_to_install(self) -> str:
        return f"The cluster has no {self.name} CRD. Install {self.provider} first."

    def path(self, namespace: str = "", name: str = "") -> str:
        root = f"/apis/{self.api_version}" if self.group else f"/api/{self.api_version}"
        return "/".join(filter(None, (root, namespace and f"namespaces/{namespace}", self.plural, name)))

    def new(self, name: str, namespace: str = "", **body: Any) -> Obj:
        metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
        return {"apiVersion": self.api_version, "kind": self.name, "metadata": metadata, **body}

    def ref(self, obj: Obj) -> Ref:
        return Ref(self, obj["metadata"]["name"], obj["metadata"].get("namespace", "") if self.namespaced else "")


class Ref(NamedTuple):
    kind: Kind
    name: str
    namespace: str = ""

    def __str__(self) -> str:
        return f"{self.kind.name} {self.namespace}/{self.name}" if self.namespace else f"{self.kind.name} {self.name}"

    @property
    def path(self) -> str:
        return self.kind.path(self.namespace, self.name)


Snapshot = dict[Kind, dict[Ref, Obj]]

CRD = Kind(
    "apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", exact_spec=False, braked=False
)


def labels_of(obj: Obj) -> dict[str, str]:
    return obj["metadata"].get("labels") or {}


def annotations_of(obj: Obj) -> dict[str, str]:
    return obj["metadata"].get("annotations") or {}


def with_metadata(
    obj: Obj, add_labels: dict[str, str] | None = None, add_annotations: dict[str, str] | None = None
) -> Obj:
    marks = {
        "labels": labels_of(obj) | (add_labels or {}),
        "annotations": annotations_of(obj) | (add_annotations or {}),
    }
    return obj | {"metadata": obj["metadata"] | {section: found for section, found in marks.items() if found}}


def is_paused(obj: Obj) -> bool:
    """Any value but "false" pauses, so that people can write their reason there."""
    return annotations_of(obj).get(PAUSED, "false").lower() != "false"


def pause_notice(obj: Obj) -> str:
    reason = annotations_of(obj)[PAUSED]
    return f"Paused{'' if reason in ('', 'true') else f' ({reason})'}: nothing of it is changed."


def belongs_to_argo(obj: Obj) -> bool:
    managers = (entry.get("manager", "") for entry in obj["metadata"].get("managedFields", ()))
    return ARGO_TRACKING in annotations_of(obj) or any(manager.startswith("argocd") for manager in managers)


def applied_fields(obj: Obj) -> Obj:
    """The fields that the server records as applied by us, in its managedFields notation."""
    for entry in obj["metadata"].get("managedFields", ()):
        if (entry.get("manager"), entry.get("operation")) == (FIELD_MANAGER, "Apply"):
            return dict(entry.get("fieldsV1", {}))
    return {}


def without_managers(obj: Obj) -> Obj:
    """For state, where nobody asks who wrote which field. The answer is half of a small object."""
    return obj | {"metadata": {key: value for key, value in obj["metadata"].items() if key != "managedFields"}}
