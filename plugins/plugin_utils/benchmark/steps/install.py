"""Install, upgrade and remove what BenchmarkOperators name. It is recorded first, so a killed run leaves no orphan."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from http.client import HTTPException

from ansible.module_utils.urls import open_url

from ...engine.api.client import ApiError
from ...engine.findings import Finding, Refusal, RunError, failure, join_names, warning
from ...engine.intent.documents import MAX_BYTES, flatten, parse, resolve_scalars
from ...engine.kube import changes
from ...engine.kube.changes import Change
from ...engine.kube.kinds import NAMESPACE
from ...engine.kube.objects import CRD, Kind, Obj, Ref
from ...engine.report.summary import Effect
from ...engine.role import Outcome
from ...engine.run.driver import Driver
from ..kinds import BENCHMARK, INSTALLATION, NAME
from ..operators import Installation, Operator, installations
from ..planner import Admitted, operator_ref
from .observe import Discovery

FETCH_TIMEOUT, DISCOVERY_POLLS = 30, 30
# Deleting one of these deletes everything of it or in it, so they stay.
_KEPT = (CRD.name, NAMESPACE.name)
# Takes a namespace, a release and its Operator.helm, or nothing to remove it. Returns whether that changed it.
Helm = Callable[[str, str, Obj], bool]


class Installer:
    def __init__(self, driver: Driver, discovery: Discovery, helm: Helm) -> None:
        self._driver, self._discovery, self._helm = driver, discovery, helm
        self._namespace = driver.run.claim.ref.namespace
        self.records: dict[Ref, Installation] = {}
        self._has_installed = False
        self.problems: dict[Ref, str] = {}
        self.findings: list[Finding] = []
        self._has_written = False

    def install_once(self, plan: Admitted) -> None:
        if self._has_installed:
            return
        self._has_installed, self.records = True, installations(self._driver.view, self._namespace)
        for ref, operator in plan.operators.items():
            if ref not in self._driver.view.paused and (operator.installs or ref in self.records):
                self._attempt(ref, operator)

    def remove_unwanted(self) -> None:
        view = self._driver.view
        for ref in self.records.keys() - view.intent.keys() - view.invalid.keys():
            users = [
                str(user)
                for user, obj in view.intent.items()
                if user.kind == BENCHMARK and operator_ref(obj["spec"]) == ref
            ]
            if users:
                self.findings.append(warning(str(ref), f"It is gone, but stays installed for {join_names(users)}."))
            else:
                self._attempt(ref, Operator())

    def _attempt(self, ref: Ref, operator: Operator) -> None:
        try:
            self._converge(ref, operator)
        except (Refusal, ApiError) as error:
            self.problems[ref] = str(error)
            self.findings.append(failure(str(ref), str(error)))

    def _converge(self, ref: Ref, operator: Operator) -> None:
        documents = [document for url in operator.urls for document in _fetch(url)]
        before = self.records.get(ref) or Installation(ref, operator.job_type, operator.adaptor)
        crds = [document for document in documents if document["kind"] == CRD.name]
        if operator.installs and not self._driver.client.get(NAMESPACE.path(name=operator.namespace)):
            crds.insert(0, NAMESPACE.new(operator.namespace))
        for document in crds:
            self._apply(ref, *self._placed(document, operator))
        # Namespaces come before what is in them.
        others = sorted((one for one in documents if one["kind"] != CRD.name), key=lambda one: one["kind"] not in _KEPT)
        placed = [self._placed(document, operator) for document in others]
        objects = [
            [kind.api_version, kind.name, kind.ref(obj).namespace, obj["metadata"]["name"]] for kind, obj in placed
        ]
        releases = [[operator.namespace, operator.helm["release"]]] if operator.helm else []
        # An object is the same in every version of its group.
        names = {_identity(entry) for entry in objects}
        surplus = [entry for entry in before.objects if _identity(entry) not in names]
        old_releases = [release for release in before.releases if release not in releases]
        after = replace(before, objects=objects, releases=releases)
        if operator.installs:
            after = replace(after, job_type=operator.job_type, adaptor=operator.adaptor)
        after.live = self._record(replace(after, objects=objects + surplus, releases=releases + old_releases))

        for namespace, release in old_releases:
            self._release(ref, namespace, release, {})
        for kind, obj in placed:
            self._apply(ref, kind, obj)
        for namespace, release in releases:
            self._release(ref, namespace, release, operator.helm)
        shared = {_identity(one) for other in self.records.values() if other.operator != ref for one in other.objects}
        for entry in reversed(surplus):
            if entry[1] not in _KEPT and _identity(entry) not in shared:
                self._delete(ref, *entry)
        if operator.installs:
            after.live = self._record(after)
            self.records[ref] = after
        else:
            self._write(changes.delete(NAME, INSTALLATION, after.live, str(ref)) if after.live else [])
            self.records.pop(ref, None)
        if crds:
            self._served(*operator.job_type)

    def _served(self, api_version: str, name: str) -> Kind | None:
        """Discovery lags a moment behind a new CRD."""
        for _poll in range(DISCOVERY_POLLS if self._has_written and not self._driver.run.check_mode else 0):
            if self._discovery.kind(api_version, name):
                break
            self._driver.client.sleep(0.1)
        return self._discovery.kind(api_version, name)

    def _placed(self, document: Obj, operator: Operator) -> tuple[Kind, Obj]:
        api_version, name, metadata = document["apiVersion"], document["kind"], dict(document["metadata"])
        kind = self._served(api_version, name)
        if kind is None and self._driver.run.check_mode:
            # Its CRD may be one that this run would have installed.
            kind = Kind(api_version, name, f"{name.lower()}s", namespaced=True, exact_spec=False)
        if kind is None:
            raise Refusal(
                f"It names a {name} in {api_version}, which this cluster does not serve. Install that kind's CRD "
                "first, or if Kubernetes has dropped it, use newer files."
            )
        namespace = metadata.pop("namespace", None) or operator.namespace
        metadata = {key: value for key, value in metadata.items() if value is not None}
        obj = {key: value for key, value in document.items() if key != "status"}
        if name.endswith("RoleBinding"):
            obj["subjects"] = [
                ({"namespace": operator.namespace} if subject.get("kind") == "ServiceAccount" else {}) | subject
                for subject in obj.get("subjects") or ()
            ]
        placed = obj | {"metadata": metadata | ({"namespace": namespace} if kind.namespaced else {})}
        return CRD if name == CRD.name else kind, placed

    def _apply(self, owner: Ref, kind: Kind, obj: Obj) -> None:
        live = self._driver.client.get(kind.ref(obj).path)
        if live is None or changes.is_ours(NAME, live):
            self._write(changes.apply(NAME, kind, obj, live, str(owner)))
        elif not changes.contains(live, obj):
            self.findings.append(warning(str(owner), f"{kind.ref(obj)} is someone else's, so it is left as it is."))

    def _delete(self, owner: Ref, api_version: str, name: str, namespace: str, object_name: str) -> None:
        kind = self._discovery.kind(api_version, name)
        live = self._driver.client.get(kind.path(namespace, object_name)) if kind else None
        if kind and live:
            self._write(changes.delete(NAME, kind, live, str(owner)))

    def _record(self, record: Installation) -> Obj | None:
        desired = record.as_config_map(self._namespace)
        due = changes.apply(NAME, INSTALLATION, desired, record.live, str(record.operator))
        return self._write(due).written.get(INSTALLATION.ref(desired), record.live)

    def _release(self, owner: Ref, namespace: str, release: str, chart: Obj) -> None:
        self._driver.guard()
        if self._helm(namespace, release, chart):
            verb = "deployed" if chart else "removed"
            self._driver.log.effects.append(Effect(str(owner), "Helm release", verb, (f"{namespace}/{release}",)))

    def _write(self, due: list[Change]) -> Outcome:
        outcome = Outcome()
        self._driver.write([due], outcome)
        if outcome.failed:
            raise Refusal(outcome.findings()[0].message)
        self._has_written |= bool(outcome.done)
        return outcome


def _identity(entry: list[str]) -> tuple[str, ...]:
    return entry[0].rpartition("/")[0], *entry[1:]


def _fetch(url: str) -> list[Obj]:
    try:
        with open_url(url, timeout=FETCH_TIMEOUT, use_netrc=False) as reply:
            data = reply.read(MAX_BYTES + 1)
        # A web page about the file would be taken for YAML with a mistake in it.
        is_page = data.lstrip().startswith(b"<")
        documents = [] if is_page else [resolve_scalars(document) for document in flatten(parse(data, url))]
    except (OSError, HTTPException, ValueError) as error:
        raise Refusal(f"{url} cannot be fetched: {error}. Nothing of it was changed.") from None
    except RunError as error:
        raise Refusal(str(error)) from None
    for document in documents or [{}]:
        metadata = document.get("metadata")
        fields = (document.get("apiVersion"), document.get("kind"), isinstance(metadata, dict) and metadata.get("name"))
        # An empty answer must not pass for the wish to remove what the file held.
        if not all(value and isinstance(value, str) for value in fields):
            raise Refusal(f"{url} holds something other than Kubernetes objects. Name the raw file.")
    return documents
