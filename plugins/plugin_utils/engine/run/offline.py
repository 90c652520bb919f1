"""Read what a rendering needs from the controller's files."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ..findings import Finding, RunError, join_names
from ..intent.documents import flatten, parse, resolve_scalars
from ..kube.objects import Obj
from ..offline.render import Inputs, render_role
from ..offline.saved_state import Document, of_known_kinds
from ..role import Plan, Role, View
from .file_tree import written_files
from .sources import SUFFIXES, collection_version, contents, load_manifests, shipped_crds


def render(
    role: Role, planner: Callable[[View, Obj], Plan], options: Obj, saved: list[Document]
) -> tuple[dict[str, str], list[Finding]]:
    """Path -> text, and what is amiss."""
    manifests = load_manifests(role, options["manifests"])
    wanted = {kind.name for kind in role.reads} - {kind.name for kind in role.intent}
    beside = [
        (origin, resolve_scalars(document))
        for position, entry in enumerate(options["manifests"])
        for origin, data in contents(entry, f"{role.name}_manifests[{position}]")
        for document in flatten(parse(data, origin))
        if str(document.get("kind")) in wanted - set(role.other_kinds)
    ]
    inputs = Inputs(manifests, saved + beside, shipped_crds(role.name), collection_version(), options)
    return render_role(role, planner, inputs)


def read_saved(role: Role, root: Path) -> list[Document]:
    """All of it or an error: without its ledger, a network would be allocated afresh."""
    variable = f"{role.name}_state_dir"
    try:
        if not root.is_dir():
            raise RunError(f"{variable}: there is no directory {root}. Relative paths start at {Path.cwd()}.")
        if lost := [name for name in sorted(written_files(root)) if not (root / name).exists()]:
            raise RunError(f"{variable} ({root}) has lost {join_names(lost, 3)}. Check it out again, or save again.")
        paths = (path for path in sorted(root.rglob("*")) if path.suffix.lower() in SUFFIXES and path.is_file())
        visible = (path for path in paths if not any(part[0] == "." for part in path.relative_to(root).parts))
        return of_known_kinds(role, [document for path in visible for document in _documents(path, root)])
    except OSError as error:
        raise RunError(f"{variable}: cannot read {error.filename}: {error.strerror}.") from None


def read_what_is_left(root: Path) -> list[Document]:
    """Of an earlier save. Saving again is the cure for a file that is lost or damaged."""
    found: list[Document] = []
    with suppress(OSError):
        for name in sorted(written_files(root)):
            with suppress(OSError, RunError):
                found += _documents(root / name, root)
    return found


def _documents(path: Path, root: Path) -> list[Document]:
    data = path.read_bytes()
    try:
        # A ledger can be larger than a manifest may.
        parsed = [json.loads(data, parse_constant=str)]
    except (ValueError, RecursionError):
        parsed = resolve_scalars(parse(data, str(path)))
    documents = [(str(path), document) for document in flatten(parsed)]
    if not documents or not all(document.get("kind") and document.get("apiVersion") for _path, document in documents):
        is_saved = str(path.relative_to(root)) in written_files(root)
        fix = "Check it out again, or save again." if is_saved else "Move it away."
        raise RunError(f"{path} holds no object with an apiVersion and a kind. {fix}")
    return documents
