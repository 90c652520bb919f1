"""The collection's roles, by name, and which of them have work."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

from ..engine.api.client import ApiError, Client
from ..engine.api.lease import lease_of
from ..engine.findings import RunError
from ..engine.intent.manifests import concerns
from ..engine.role import Role
from ..engine.run.bytecode import cached_bytecode
from ..engine.run.sources import read_documents

# In the order of `site`: networks and devices before what measures them.
ROLES = ("multinic", "device_plugins", "numa", "eni", "benchmark")
# The other roles are small enough to have these at the top of their packages.
_MULTINIC = {"kinds": "model.kinds", "offline": "tools.filters"}


def part_of(role: str, part: str) -> ModuleType:
    """Imported only when asked for, so that a run needs none of the other roles' libraries."""
    with cached_bytecode():
        return import_module(f"..{role}.{_MULTINIC.get(part, part) if role == 'multinic' else part}", __package__)


def role_named(name: str) -> Role:
    role: Role = part_of(name, "kinds").ROLE
    return role


def is_in_manifests(role: Role, own: list[Any], shared: Callable[[], list[Any]]) -> bool:
    """`shared` gives the documents that are for every role without manifests of its own."""
    if not own:
        return concerns(role, shared())
    try:
        return concerns(role, read_documents(own, f"{role.name}_manifests"))
    except RunError:
        # The role meets the same error, and fails alone.
        return True


def is_in_cluster(role: Role, client: Client, lease_namespace: str) -> bool:
    """A role that has run before has a Lease, and may have something to prune although its last resource is gone."""
    if _ask(client, lease_of(role.name, lease_namespace).path):
        return True
    return any(_ask(client, kind.path(), limit=1).get("items") for kind in role.intent)


def _ask(client: Client, path: str, **query: Any) -> dict[str, Any]:
    try:
        return client.request("GET", path, query=query)
    except ApiError as error:
        # A runner without a role's permissions is not meant to run it.
        if error.status not in (403, 404):
            raise RunError(f"The API server refused: {error}") from None
        return {}
