"""Read the cluster: all of it, or nothing."""

from __future__ import annotations

from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor

from ..findings import StoppedBeforeWrite
from ..kube.objects import CRD, Kind, Obj, Ref, Snapshot
from ..plan.shards import join_all
from .client import ApiError, Client

# More would only queue for the interpreter.
_READERS = 3


def read_cluster(
    client: Client, kinds: tuple[Kind, ...], shipped_crds: list[Obj], in_any_order: Collection[Kind] = ()
) -> tuple[Snapshot, list[Kind]]:
    """Also returns the optional kinds, and those of other projects, that the cluster lacks.

    The kinds `in_any_order` are listed side by side. Any other is listed once all before it have been.
    """
    pool = ThreadPoolExecutor(_READERS)
    try:
        refs = [CRD.ref(shipped) for shipped in shipped_crds]
        installed = zip(refs, pool.map(client.get, [ref.path for ref in refs]), strict=True)
        begun = {kind: pool.submit(_list, client, kind, shipped_crds) for kind in in_any_order if not kind.only_with}
        live: Snapshot = {CRD: {ref: crd for ref, crd in installed if crd}}
        return live, _read_kinds(client, kinds, shipped_crds, begun, live)
    finally:
        pool.shutdown(cancel_futures=True)


def read_kind(client: Client, kind: Kind, shipped_crds: list[Obj]) -> dict[Ref, Obj]:
    """Returns the objects of one kind, with no look at the CRDs unless it is not served."""
    live: Snapshot = {}
    _read_kinds(client, (kind,), shipped_crds, {}, live)
    return live[kind]


def _read_kinds(
    client: Client,
    kinds: tuple[Kind, ...],
    shipped_crds: list[Obj],
    begun: dict[Kind, Future[list[Obj] | None]],
    live: Snapshot,
) -> list[Kind]:
    """Adds the kinds to `live`, and returns those that the cluster lacks."""
    missing = []
    for kind in kinds:
        if kind.only_with and not live[kind.only_with]:
            live[kind] = {}
            missing += [kind] if kind.provider or kind.optional else []
            continue
        objects = begun.pop(kind).result() if kind in begun else _list(client, kind, shipped_crds)
        missing += [kind] if objects is None and (kind.provider or kind.optional) else []
        live[kind] = {kind.ref(obj): {"apiVersion": kind.api_version, "kind": kind.name} | obj for obj in objects or ()}
        if kind.sharding:
            live |= join_all(kind, kind.sharding, live[kind])
    return missing


def _list(client: Client, kind: Kind, shipped_crds: list[Obj]) -> list[Obj] | None:
    """Returns None if the cluster lacks the kind, and may do so."""
    crd = f"{kind.plural}.{kind.group}"
    try:
        return client.list_all(kind)
    except ApiError as error:
        # A 404 may be a passing error too, so the CRD has to agree.
        may_lack_crd = kind.provider or any(shipped["metadata"]["name"] == crd for shipped in shipped_crds)
        if error.status != 404 or not (kind.optional or (may_lack_crd and not _is_served(client, crd))):
            raise StoppedBeforeWrite(f"Cannot list {kind.plural}: {error}.") from None
    return None


def _is_served(client: Client, crd: str) -> bool:
    # A list that comes back empty is an answer; a second 404 could be the same passing error.
    found = client.request("GET", CRD.path(), query={"fieldSelector": f"metadata.name={crd}"})["items"]
    return any(item.get("status", {}).get("acceptedNames", {}).get("plural") for item in found)
