"""Documents to intent: pick out a role's resources and check them against their schemas."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from ..findings import LABEL_RULE, NAME_RULE, Finding, Refusal, RunError, suggest, warning
from ..kube.objects import APPLIED, ARGO_TRACKING, ROLE_LABEL, SOURCE, Kind, Obj, Ref
from ..role import Role
from .documents import flatten
from .portability import unportable_forms
from .schema import TEXT, TEXTS, as_text, validate

Schemas = dict[str, Obj]

_METADATA = {"type": "object", "properties": {"name": TEXT, "labels": TEXTS, "annotations": TEXTS}}
# What `kubectl get -o yaml` adds. The namespace is taken from the resource's identity, where its kind has one.
_SERVER_METADATA = frozenset(
    [
        "namespace",
        "uid",
        "resourceVersion",
        "generation",
        "creationTimestamp",
        "deletionTimestamp",
        "deletionGracePeriodSeconds",
        "managedFields",
        "selfLink",
        "finalizers",
        "ownerReferences",
        "generateName",
    ]
)
_UNPORTABLE = "kubectl and Argo CD would not take this as the playbook does"
_RUNNERS_MARKS = {ROLE_LABEL, SOURCE, APPLIED, ARGO_TRACKING, "kubectl.kubernetes.io/last-applied-configuration"}
_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?")
_KEY = re.compile(rf"([-A-Za-z0-9.]+/)?(?=.){_LABEL_VALUE.pattern}")
_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")


@dataclass
class Manifests:
    # False when the run was given none, which prunes no intent.
    given: bool = False
    objects: dict[Ref, Obj] = field(default_factory=dict)
    invalid: dict[Ref, str] = field(default_factory=dict)
    origins: dict[Ref, str] = field(default_factory=dict)
    # Files with no document, which may be a failed `render > file`.
    empty_files: list[str] = field(default_factory=list)
    # Paths that gave nothing, which may be a failed checkout.
    empty: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def add(self, role: Role, schemas: Schemas, documents: list[Any], origin: str, is_file: bool = False) -> None:
        """Takes the role's intent from the documents. Only a file can also be given to kubectl or Argo CD."""
        known = len(self.origins)
        for document in flatten(documents):
            kind = _identify(role, document, origin)
            normalized = role.normalize(document) if kind else None
            if kind and normalized:
                ref = self._add(kind, normalized, schemas[kind.name], origin)
                if ref in self.objects:
                    self._warn(ref, document, schemas[kind.name], is_file)
            elif kind or _group(document) in {known.group for known in role.intent}:
                self.findings.append(warning(origin, f"This {document['kind']} is not intent, so it is skipped."))
        if is_file and len(self.origins) > known and any(isinstance(document, list) for document in documents):
            self.findings.append(warning(origin, f"{_UNPORTABLE}: make each item a document, after `---`."))

    def _warn(self, ref: Ref, document: Obj, schema: Obj, is_file: bool) -> None:
        forms = unportable_forms(document, _with_metadata(schema)) if is_file else []
        if forms:
            self.findings.append(warning(str(ref), f"In {self.origins[ref]}: {_UNPORTABLE}: {'; '.join(forms[:10])}."))
        for name, value in (document.get("spec") or {}).items():
            if value is None:
                self.findings.append(warning(str(ref), f"spec.{name} has no value, so it counts as left out."))

    def _add(self, kind: Kind, document: Obj, schema: Obj, origin: str) -> Ref:
        ref = Ref(kind, _name(kind, document, origin), _namespace(kind, document, origin))
        try:
            obj = clean(document, schema, ref.namespace)
            if ref in self.origins and self.objects.get(ref) != obj:
                raise Refusal(f"It is also defined, differently, in {self.origins[ref]}. Keep one.")
            self.objects[ref] = obj
        except Refusal as refusal:
            self.invalid[ref] = str(refusal)
            self.objects.pop(ref, None)
        self.origins[ref] = origin
        return ref


def concerns(role: Role, documents: list[Any]) -> bool:
    """Whether any is the role's intent, or so near a miss that the role has to report it."""
    try:
        return any(_identify(role, document, "") and role.normalize(document) for document in flatten(documents))
    except RunError:
        return True


def schemas_of(crds: list[Obj]) -> Schemas:
    return {
        crd["spec"]["names"]["kind"]: version["schema"]["openAPIV3Schema"]
        for crd in crds
        for version in crd["spec"]["versions"]
        if version["storage"]
    }


def clean(document: Obj, schema: Obj, namespace: str = "") -> Obj:
    """The resource as we would apply it: typed, and without what servers and other runners add."""
    body = {key: value for key, value in document.items() if key != "status"}
    if isinstance(body.get("metadata"), dict):
        body["metadata"] = {key: value for key, value in body["metadata"].items() if key not in _SERVER_METADATA}
    obj: Obj = validate(body, _with_metadata(schema), "")
    obj["metadata"] |= {"namespace": namespace} if namespace else {}
    for section in ("labels", "annotations"):
        marks = {key: value for key, value in obj["metadata"].pop(section, {}).items() if key not in _RUNNERS_MARKS}
        for key, value in marks.items():
            if not _KEY.fullmatch(key) or (section == "labels" and not _LABEL_VALUE.fullmatch(value)):
                raise Refusal(
                    f"metadata.{section} has {key!r}: {value[:80]!r}. In keys and label values, use {LABEL_RULE}."
                )
        if marks:
            obj["metadata"][section] = marks
    return obj


def _with_metadata(schema: Obj) -> Obj:
    return schema | {"properties": schema["properties"] | {"metadata": _METADATA}, "required": ["metadata", "spec"]}


def _identify(role: Role, document: Obj, origin: str) -> Kind | None:
    """A near miss is an error, because skipping it would prune the resource that it was meant to be."""
    ours = [kind.api_version for kind in role.intent]
    if "kind" not in document and any(value in ours for value in document.values() if isinstance(value, str)):
        raise RunError(f"{origin}: a document has no `kind`, or misspells that key. Add it.")
    written, version = str(document.get("kind", "")), str(document.get("apiVersion", ""))
    for kind in role.intent:
        if written == kind.name and version in (kind.api_version, *kind.older_versions):
            return kind
    for kind in role.intent:
        # Kubernetes has a DeviceClass of its own.
        if written == kind.name and not _group(document).endswith(".k8s.io"):
            raise RunError(f"{origin}: a {written} has apiVersion {version!r}. Write {kind.api_version}.")
    if _group(document) in {kind.group for kind in role.intent} and written not in role.other_kinds:
        raise RunError(
            f"{origin}: kind {written!r} is unknown. {suggest(written, [kind.name for kind in role.intent])}"
        )
    return None


def _group(document: Obj) -> str:
    return str(document.get("apiVersion", "")).rpartition("/")[0]


def _name(kind: Kind, document: Obj, origin: str) -> str:
    metadata = document.get("metadata")
    written = metadata.get("name") if isinstance(metadata, dict) else None
    name = "" if written is None else as_text(written) or ""
    if not name:
        raise RunError(f"{origin}: a {kind.name} has no metadata.name. Add it.")
    if len(name) > 253 or not _NAME.fullmatch(name):
        raise RunError(f"{origin}: a {kind.name} has metadata.name {name!r}. Give it a name of {NAME_RULE}.")
    return name


def _namespace(kind: Kind, document: Obj, origin: str) -> str:
    if not kind.namespaced:
        return ""
    written = document["metadata"].get("namespace")
    namespace = "default" if written is None else as_text(written) or ""
    if len(namespace) > 63 or "." in namespace or not _NAME.fullmatch(namespace):
        raise RunError(f"{origin}: a {kind.name} has metadata.namespace {namespace!r}. Use {NAME_RULE}.")
    return namespace
