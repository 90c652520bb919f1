"""Ask the API server what the credentials may do. Every account may ask, and nothing is stored."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ..api.client import Client
from ..api.credentials import CONNECTIONS
from ..findings import Finding, failure, join_names
from ..hosts.pod_objects import TRANSPORT
from ..plan.rbac import Permission, grants_of, permissions_by_feature
from ..role import Role
from .sources import shipped_crds

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


def needed_permissions(
    role: Role, options: Mapping[str, Any], features: Iterable[str] = ()
) -> dict[str, set[Permission]]:
    """By how to get them. Besides `features`, one counts whose variable is set: that of its name, or its override."""
    every = permissions_by_feature(grants_of(role, shipped_crds(role.name), options["lease_namespace"]))
    used = {"", *features}
    for feature, permissions in every.items():
        variable = feature.replace("-", "_")
        value = options.get(variable) or options.get(f"allow_{variable}")
        if value:
            used.add(feature)
        if isinstance(value, str) and "/" in value:
            # It names another object than the shipped rules do.
            namespace, _slash, name = value.partition("/")
            every[feature] = {one._replace(namespace=namespace, name=name) for one in permissions}
    if options.get("transport") == TRANSPORT:
        used.add(TRANSPORT)
        every[TRANSPORT] = {one._replace(namespace=options["pod_namespace"]) for one in every[TRANSPORT]}
    directory = runner_directory(role)
    return {
        f"The collection's {directory}/{feature.replace('_', '-') or 'account'} has the rules.": permissions
        for feature, permissions in every.items()
        if feature in used
    }


def runner_directory(role: Role) -> str:
    """Returns where the collection keeps the role's account, and each feature's rules."""
    return f"deploy/runners/{role.name.replace('_', '-')}"


def missing_permissions(client: Client, role: str, needed: dict[str, set[Permission]]) -> list[Finding]:
    asked = sorted({one for permissions in needed.values() for one in permissions})
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        allowed = dict(zip(asked, pool.map(lambda one: _is_allowed(client, one), asked), strict=True))
    findings = []
    for fix, permissions in needed.items():
        verbs: dict[tuple[str, str, str], set[str]] = defaultdict(set)
        names: dict[tuple[str, str, str], set[str]] = defaultdict(set)
        for one in (one for one in permissions if not allowed[one]):
            verbs[one.group, one.resource, one.namespace].add(one.verb)
            names[one.group, one.resource, one.namespace] |= {one.name} - {""}
        lacking = []
        for (group, resource, namespace), denied in sorted(verbs.items()):
            named = names[group, resource, namespace]
            what = resource + (f" of {group}" if group else "") + (f" ({join_names(named, 3)})" if named else "")
            where = f" in {namespace}" if namespace else ""
            lacking.append(f"{join_names(denied)} {what}{where}")
        if lacking:
            findings.append(failure(f"Credentials of {role}", f"They may not {'; '.join(lacking)}. {fix}"))
    return findings


def _is_allowed(client: Client, permission: Permission) -> bool:
    resource, _slash, subresource = permission.resource.partition("/")
    attributes = permission._asdict() | {"resource": resource, "subresource": subresource}
    return bool(client.request("POST", _REVIEWS, {"spec": {"resourceAttributes": attributes}})["status"]["allowed"])
