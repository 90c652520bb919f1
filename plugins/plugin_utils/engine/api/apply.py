"""Write changes to the cluster: concurrently within a stage, and each failure by itself."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from ..findings import RunError
from ..kube.changes import Change, Write, is_patched, is_recorded, surplus
from ..kube.conditions import is_true, with_foreign_conditions
from ..kube.objects import CRD, FIELD_MANAGER, SOURCE, Obj, Ref, annotations_of, without_managers
from ..plan import shards
from ..role import FailedWrite, Outcome
from .client import ApiError, Client
from .credentials import CONNECTIONS

ESTABLISH_POLLS, ESTABLISH_INTERVAL = 300, 0.1
STATUS_ATTEMPTS = 5


class Applier:
    def __init__(
        self, client: Client, guard: Callable[[], None], check_mode: bool, record: Callable[[list[Change]], None]
    ) -> None:
        """`record` is given every write that has changed something, also in a stage that an error cuts short."""
        self._client = client
        self._guard = guard
        self._check_mode = check_mode
        self._record_changes = record

    def write(self, stages: Iterable[list[Change]], outcome: Outcome) -> None:
        for stage in stages:
            due = [
                change
                for change in stage
                if not {change.subject, change.scope} & outcome.blocked or change.write is Write.STATUS
            ]
            due = [_after_own_write(change, outcome) for change in due]
            for change, result in self._attempt_all(due):
                if isinstance(result, ApiError):
                    outcome.failed.append(FailedWrite(change, str(result), result.status))
                    if _is_foundation(change):
                        outcome.blocked.add(change.subject)
                else:
                    outcome.done.append(change)
                    if change.write not in (Write.STATUS, Write.DELETE):
                        outcome.written[change.ref] = result

    def _attempt_all(self, due: list[Change]) -> list[tuple[Change, Obj | ApiError]]:
        """In the stage's order, whichever write ends first."""
        results: dict[int, Obj | ApiError] = {}
        verb = "Would write" if self._check_mode else "Wrote"

        def attempt(index: int) -> None:
            results[index] = self._attempt(due[index])

        try:
            with ThreadPoolExecutor(CONNECTIONS) as pool:
                for count, _ended in enumerate(pool.map(attempt, range(len(due))), 1):
                    self._client.progress(f"{verb} {count} of {len(due)} objects")
        finally:
            answered = [(due[index], results[index]) for index in sorted(results)]
            self._record_changes([change for change, result in answered if self._took_effect(change, result)])
        return answered

    def _took_effect(self, change: Change, result: Obj | ApiError) -> bool:
        """The server rewrites some fields, such as a Secret's stringData. Only it knows whether anything changed."""
        if isinstance(result, ApiError):
            return False
        return self._check_mode or _version(result) != _version(change.live or {})

    def _attempt(self, change: Change) -> Obj | ApiError:
        desired, live = change.desired or {}, change.live or {}
        if self._check_mode:
            return live | desired | {"metadata": live.get("metadata", {}) | desired.get("metadata", {})}
        writers = {
            Write.APPLY: self._apply,
            Write.RECORD: self._record,
            Write.PATCH: self._patch,
            Write.STATUS: self._status,
            Write.DELETE: self._delete,
        }
        try:
            return writers[change.write](change, desired, live)
        except ApiError as error:
            return error

    def _apply(self, change: Change, desired: Obj, live: Obj) -> Obj:
        # Forced, to repair hand edits. The planner has already left alone what others own.
        query = {"fieldManager": FIELD_MANAGER, "force": "true", "fieldValidation": "Strict"}
        apply = partial(self._send, "PATCH", change.ref.path, desired, query, "application/apply-patch+yaml")
        merge = partial(self._send, "PATCH", change.ref.path, content_type="application/merge-patch+json")
        try:
            result = apply()
        except ApiError as error:
            # Server-side apply makes null of a mapping that loses its last field, and then refuses that.
            if error.status != 422 or '"null"' not in str(error) or not surplus(live, desired):
                raise
            merge(surplus(live, desired))
            result = apply()
        if change.ref.kind == CRD:
            self._wait_until_established(change)
        patch = surplus(result, desired) if change.ref.kind.exact_spec else None
        return merge(patch) if patch else result

    def _record(self, change: Change, desired: Obj, live: Obj) -> Obj:
        kind = change.ref.kind
        if not kind.sharding:
            return self._store(change.ref, desired, exists=bool(live))
        head, new = shards.split(kind, kind.sharding, desired, live, lambda: secrets.token_hex(5))
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            list(pool.map(lambda shard: self._store(kind.ref(shard), shard, exists=False), new))
        stored = self._store(change.ref, head, exists=bool(live))
        self._drop_shards(change, keep=head["spec"].get("shards", []))
        return shards.as_whole(stored, desired["spec"]) if "shards" in head["spec"] else stored

    def _drop_shards(self, change: Change, keep: list[Obj]) -> None:
        for entry in shards.shards_in(change.live or {}):
            if entry not in keep:
                # A later run sweeps up what stays.
                with suppress(ApiError):
                    self._send("DELETE", change.ref.kind.path(change.ref.namespace, entry["name"]), None)

    def _store(self, ref: Ref, desired: Obj, exists: bool) -> Obj:
        method, path = ("PUT", ref.path) if exists else ("POST", ref.kind.path(ref.namespace))
        try:
            # Strict, or an outdated CRD would drop fields of the state without a word.
            query = {"fieldManager": FIELD_MANAGER, "fieldValidation": "Strict"}
            return without_managers(self._send(method, path, desired, query))
        except ApiError as error:
            # A retry conflicts with our own first attempt when only the answer to that was lost.
            stored = look_up(self._client, ref) if error.status == 409 else None
            if stored is None or not is_recorded(stored, desired, ref.kind.exact_spec):
                raise
            return stored

    def _patch(self, change: Change, desired: Obj, _live: Obj) -> Obj:
        query = {"fieldManager": FIELD_MANAGER}
        try:
            return self._send("PATCH", change.ref.path, change.operations, query, "application/json-patch+json")
        except ApiError as error:
            # As with a record, the tests fail when our own first attempt went through.
            stored = look_up(self._client, change.ref) if error.status in (404, 422) else desired
            if stored is None:
                return desired
            if stored is desired or not is_patched(stored, change):
                raise
            return stored

    def _status(self, change: Change, desired: Obj, live: Obj) -> Obj:
        query = {"fieldManager": FIELD_MANAGER}
        send = partial(
            self._send, "PATCH", f"{change.ref.path}/status", query=query, content_type="application/json-patch+json"
        )
        if change.operations:
            return send(list(change.operations))
        status, own = desired["status"], change.own_conditions
        same_object = {"op": "test", "path": "/metadata/uid", "value": live["metadata"]["uid"]}
        if not own:
            return send([same_object, {"op": "add", "path": "/status", "value": status}])
        ours = status | {"conditions": [found for found in status.get("conditions", ()) if found.get("type") in own]}
        attempt = 0
        while True:
            attempt += 1
            same_version = {"op": "test", "path": "/metadata/resourceVersion", "value": _version(live)}
            try:
                return send([same_object, same_version, {"op": "add", "path": "/status", "value": status}])
            except ApiError as error:
                # Another tool may have set a condition since the object was listed, which can be minutes ago.
                stored = look_up(self._client, change.ref) if error.status == 422 else None
                if stored is None or _version(stored) == _version(live) or attempt == STATUS_ATTEMPTS:
                    raise
                live, status = stored, with_foreign_conditions(ours, stored.get("status") or {}, own)

    def _delete(self, change: Change, _desired: Obj, live: Obj) -> Obj:
        preconditions = {key: live["metadata"][key] for key in ("uid", "resourceVersion")}
        try:
            self._send("DELETE", change.ref.path, {"preconditions": preconditions, "propagationPolicy": "Background"})
        except ApiError as error:
            if error.status != 404:
                raise
        self._drop_shards(change, keep=[])
        return {}

    def _send(
        self, method: str, path: str, body: Any, query: Obj | None = None, content_type: str = "application/json"
    ) -> Obj:
        return self._client.request(method, path, body, query, content_type, self._guard)

    def _wait_until_established(self, change: Change) -> None:
        for _poll in range(ESTABLISH_POLLS):
            if is_true(self._client.get(change.ref.path) or {}, "Established"):
                return
            self._client.sleep(ESTABLISH_INTERVAL)
        raise RunError(f"{change.ref} was not established. See `kubectl describe crd {change.ref.name}`.")


def look_up(client: Client, ref: Ref) -> Obj | None:
    """By a list: a role may list whatever it writes, and so needs no right to get it."""
    query = {"fieldSelector": f"metadata.name={ref.name}"}
    try:
        listed = client.request("GET", ref.kind.path(ref.namespace), query=query)
    except ApiError as error:
        if error.status == 404:
            return None
        raise
    return next((ref.kind.new(ref.name) | obj for obj in listed.get("items") or ()), None)


def _version(obj: Obj) -> str:
    return str(obj.get("metadata", {}).get("resourceVersion", ""))


def _after_own_write(change: Change, outcome: Outcome) -> Change:
    """A delete is for the version that this run itself has just made, as long as that has the spec that was read."""
    written = outcome.written.get(change.ref)
    is_same = (
        change.write is Write.DELETE and written and change.live and written.get("spec") == change.live.get("spec")
    )
    return replace(change, live=written) if is_same else change


def _is_foundation(change: Change) -> bool:
    """State and intent, on which the subject's later changes rest."""
    obj = change.desired or change.live
    return change.write in (Write.RECORD, Write.PATCH) or (
        change.write is not Write.STATUS and bool(obj and SOURCE in annotations_of(obj))
    )
