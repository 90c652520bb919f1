"""Files on the controller: people's manifests, and the collection's own data."""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from ..findings import RunError, StoppedBeforeWrite
from ..intent.documents import MAX_BYTES, check_size, flatten, parse, parse_own
from ..intent.manifests import Manifests, schemas_of
from ..kube.objects import Obj
from ..role import Role

COLLECTION = Path(__file__).parents[4]
SUFFIXES = (".yaml", ".yml", ".json")


@cache
def shipped_crds(role: str) -> list[Obj]:
    files = sorted((COLLECTION / "roles" / role / "files" / "crds").glob("*.yml"))
    return [document for path in files for document in flatten(parse_own(path.read_bytes()))]


@cache
def collection_version() -> str:
    built = COLLECTION / "MANIFEST.json"
    if built.exists():
        return str(json.loads(built.read_text())["collection_info"]["version"])
    return str(parse_own((COLLECTION / "galaxy.yml").read_bytes())[0]["version"])


def load_manifests(role: Role, entries: list[Any]) -> Manifests:
    manifests, schemas = Manifests(given=bool(entries)), schemas_of(shipped_crds(role.name))
    for position, entry in enumerate(entries):
        inline = f"{role.name}_manifests[{position}]"
        found_any = False
        for origin, data in contents(entry, inline):
            documents = parse(data, origin)
            manifests.empty_files += [] if any(documents) else [origin]
            manifests.add(role, schemas, documents, origin, is_file=isinstance(entry, str))
            found_any = found_any or any(
                found.get("kind") not in (None, "Kustomization") for found in flatten(documents)
            )
        if not found_any:
            manifests.empty.append(entry if isinstance(entry, str) else inline)
    if entries and not manifests.origins and not manifests.empty:
        manifests.empty = [entry if isinstance(entry, str) else "an inline object" for entry in entries]
    return manifests


def read_documents(entries: list[Any], variable: str) -> list[Any]:
    """Of every kind, and unchecked."""
    files = (file for position, entry in enumerate(entries) for file in contents(entry, f"{variable}[{position}]"))
    return [document for origin, data in files for document in parse(data, origin)]


def git_revision(entries: list[Any]) -> str:
    """The commit of the first manifest path, or nothing where that is not in Git."""
    path = next((Path(entry).expanduser() for entry in entries if isinstance(entry, str)), None)
    if path is None:
        return ""
    command = ["git", "-C", str(path if path.is_dir() else path.parent), "rev-parse", "--verify", "--quiet", "HEAD"]
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=10, check=False).stdout.strip()
    except (OSError, subprocess.TimeoutExpired):
        return ""


def contents(entry: Any, inline: str) -> Iterator[tuple[str, bytes]]:
    """Each file of a path, or else the inline object, with the name to report it by."""
    if isinstance(entry, str):
        return _files(entry, inline)
    check_size(entry, inline)
    return iter([(inline, json.dumps(entry).encode())])


def _files(entry: str, inline: str) -> Iterator[tuple[str, bytes]]:
    if not entry.strip() or "\n" in entry:
        raise RunError(f"{inline} is not a path. Give a file, a directory or an object (from_yaml makes one of text).")
    root = Path(entry).expanduser()
    try:
        for path in _walk(root) if root.is_dir() else [root]:
            with path.open("rb") as stream:
                yield str(path), stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise StoppedBeforeWrite(
            f"{inline}: cannot read {error.filename}: {error.strerror}. Relative paths start at {Path.cwd()}."
        ) from None


def _walk(root: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        # os.walk would skip an unreadable directory, and its resources would be pruned.
        raise error

    visited = set()
    for directory, subdirectories, names in os.walk(root, onerror=fail, followlinks=True):
        is_new = os.path.realpath(directory) not in visited
        visited.add(os.path.realpath(directory))
        # Hidden entries include .git, and the second copy inside a mounted ConfigMap.
        subdirectories[:] = sorted(name for name in subdirectories if is_new and not name.startswith("."))
        for name in sorted(names) if is_new else ():
            path = Path(directory, name)
            if not name.startswith(".") and (path.suffix.lower() in SUFFIXES or not path.exists()):
                yield path
