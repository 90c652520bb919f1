"""A BenchmarkOperator: the kind of job that it runs, and what it installs."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field

from ...module_utils.contract import DNS_LABEL, digest
from ..engine.findings import Refusal, RunError, suggest
from ..engine.intent.documents import parse, resolve_scalars
from ..engine.kube.objects import Obj, Ref
from ..engine.role import View
from .adaptors import ADAPTORS
from .kinds import INSTALLATION, JOB, OPERATOR

BUILT_IN = "none"
_WORD = r"\w[-\w.+]*"


@dataclass(frozen=True)
class Operator:
    api_version: str = JOB.api_version
    kind: str = JOB.name
    adaptor: str = "default"
    namespace: str = ""
    # Where its CRDs and other objects are, in the order of applying.
    urls: tuple[str, ...] = ()
    helm: Obj = field(default_factory=dict, repr=False)

    @property
    def job_type(self) -> tuple[str, str]:
        return self.api_version, self.kind

    @property
    def installs(self) -> bool:
        return bool(self.urls or self.helm)


@dataclass
class Installation:
    """What was installed, kept in a ConfigMap so that it can be removed when the BenchmarkOperator is gone."""

    operator: Ref
    job_type: tuple[str, str]
    adaptor: str
    # Each as apiVersion, kind, namespace and name.
    objects: list[list[str]] = field(default_factory=list)
    # Each as namespace and name.
    releases: list[list[str]] = field(default_factory=list)
    live: Obj | None = None

    def as_config_map(self, namespace: str) -> Obj:
        owner = [self.operator.namespace, self.operator.name]
        record = {"operator": owner, "jobType": self.job_type, "adaptor": self.adaptor}
        data = {"installation": json.dumps(record | {"objects": self.objects, "releases": self.releases})}
        return INSTALLATION.new(f"benchmark-operator-{digest(owner)[:12]}", namespace, data=data)


def installations(view: View, state_namespace: str) -> dict[Ref, Installation]:
    found = {}
    # Anywhere else, someone without the runner's rights could list objects for it to delete.
    for live in (live for ref, live in view.live[INSTALLATION].items() if ref.namespace == state_namespace):
        with suppress(KeyError, ValueError, TypeError):
            record = json.loads(live["data"]["installation"])
            ref = Ref(OPERATOR, record["operator"][1], record["operator"][0])
            job_type = (record["jobType"][0], record["jobType"][1])
            found[ref] = Installation(ref, job_type, record["adaptor"], record["objects"], record["releases"], live)
    return found


def read_operator(ref: Ref, spec: Obj) -> Operator:
    deploy, adaptor = spec["deploySpec"], spec.get("adaptor") or "default"
    if adaptor not in ADAPTORS:
        raise Refusal(f"spec.adaptor cannot be {adaptor!r}. {suggest(adaptor, ADAPTORS)}")
    namespace = deploy.get("namespace") or ref.namespace
    _require("spec.apiVersion", spec["apiVersion"], r"([a-z0-9][-a-z0-9.]*/)?v[a-z0-9]+", "like batch/v1")
    _require("spec.deploySpec.namespace", namespace, DNS_LABEL.pattern, "as a namespace's name")
    if "helm" in deploy and deploy.get("yaml", {}).get("paths"):
        raise Refusal("spec.deploySpec has both helm and yaml. Keep one.")
    urls = _urls("spec.crd", spec.get("crd", {})) + _urls("spec.deploySpec.yaml", deploy.get("yaml", {}))
    helm = _helm(deploy["helm"]) if "helm" in deploy else {}
    return Operator(spec["apiVersion"], spec["kind"], adaptor, namespace, urls, helm)


def _urls(where: str, source: Obj) -> tuple[str, ...]:
    if source.get("paths"):
        _require(f"{where}.host", source["host"], r"https?://[^\s@]+", "as an http or https URL without a password")
    return tuple(source["host"] + path for path in source.get("paths", ()))


def _helm(spec: Obj) -> Obj:
    helm = spec | {"release": spec.get("release") or f"{spec['entity']}-release"}
    # kubernetes.core joins these into one command line.
    for name in ("entity", "release", "repoName", *(["version"] if helm.get("version") else [])):
        advice = "with letters, digits and -_.+ only, and a letter or digit first"
        _require(f"spec.deploySpec.helm.{name}", helm[name], _WORD, advice)
    _require("spec.deploySpec.helm.url", helm["url"], r"(https?|oci)://[^\s'\"@]+", "as a URL without a password")
    try:
        values = resolve_scalars(
            next(iter(parse(spec.get("valuesYaml", "").encode(), "spec.deploySpec.helm.valuesYaml")), None)
        )
    except RunError as error:
        raise Refusal(str(error)) from None
    if not isinstance(values, dict | None):
        raise Refusal("spec.deploySpec.helm.valuesYaml is not a mapping. Write the chart's values there.")
    return helm | {"values": values or {}}


def _require(where: str, value: str, pattern: str, advice: str) -> None:
    if not re.fullmatch(pattern, value):
        raise Refusal(f"{where} is not valid. Write it {advice}.")
