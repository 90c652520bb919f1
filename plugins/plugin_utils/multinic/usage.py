"""Which pods use which networks, read from their annotations."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from ..engine.findings import some
from ..engine.objects import Obj, annotations_of
from .kinds import NETWORKS_ANNOTATION, STATUS_ANNOTATIONS

# Multus reads an annotation as JSON if it has any of these.
JSON_SIGNS = '[{"'


class Use(NamedTuple):
    pod: str
    node: str
    # Of the NAD, which need not be the pod's.
    namespace: str
    # None where the pod names the whole network.
    rail: int | None
    addresses: tuple[str, ...]
    # The pod's annotation is in JSON, which no policy expands.
    in_json: bool = False


class Usage:
    def __init__(self, pods: Iterable[Obj] = ()) -> None:
        self._uses: dict[tuple[str, str | None], list[Use]] = defaultdict(list)
        # Of every pod that has not ended.
        self.phases: dict[str, str] = {}
        for pod in pods:
            self.phases[f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"] = pod["phase"]
            for (namespace, name), addresses in _attachments(pod).items():
                use = Use(
                    f"{pod['metadata']['namespace']}/{pod['metadata']['name']}",
                    pod["nodeName"],
                    namespace,
                    None,
                    addresses,
                    is_json(annotations_of(pod).get(NETWORKS_ANNOTATION, "")),
                )
                network, _dash, index = name.rpartition("-")
                self._add(name, use)
                if is_rail_index(index):
                    self._add(network, use._replace(rail=int(index)))

    def of(self, network: str, node: str | None = None, rail: int | None = None) -> list[Use]:
        return [use for use in self._uses.get((network, node), ()) if rail is None or use.rail in (rail, None)]

    def of_pod(self, network: str, pod: str) -> list[Use]:
        # No node's name has a slash.
        return self.of(network, pod)

    def by_bare_name(self, network: str, node: str | None = None) -> list[Use]:
        return [use for use in self.of(network, node) if use.rail is None]

    def _add(self, network: str, use: Use) -> None:
        for key in (None, use.node, use.pod):
            self._uses[network, key].append(use)


def is_json(annotation: str) -> bool:
    return any(sign in annotation for sign in JSON_SIGNS)


def is_rail_index(text: str) -> bool:
    return text.isascii() and text.isdecimal() and len(text) <= 4


def count_pods(uses: Iterable[Use]) -> str:
    pods = {use.pod for use in uses}
    return f"{len(pods)} pod(s) ({some(pods, 5)})" if pods else "no pod"


def _attachments(pod: Obj) -> dict[tuple[str, str], tuple[str, ...]]:
    """What the pod asks for, and what it has: its annotation can be edited after it starts."""
    marks, home = annotations_of(pod), pod["metadata"]["namespace"]
    asked = marks.get(NETWORKS_ANNOTATION, "")
    if is_json(asked):
        names = [f"{entry.get('namespace') or home}/{entry.get('name')}" for entry in json_entries(asked)]
    else:
        names = [item.partition("@")[0] for item in asked.split(",") if item.strip()]
    found: dict[tuple[str, str], tuple[str, ...]] = {_split(name, home): () for name in names}
    for entry in (entry for key in STATUS_ANNOTATIONS for entry in json_entries(marks.get(key, ""))):
        if not entry.get("default"):
            key = _split(str(entry.get("name")), home)
            addresses = entry.get("ips")
            found[key] = (*found.get(key, ()), *map(str, addresses if isinstance(addresses, list) else ()))
    return found


def _split(reference: str, home: str) -> tuple[str, str]:
    namespace, _slash, name = reference.rpartition("/")
    return namespace.strip() or home, name.strip()


def json_entries(text: str) -> list[dict[str, Any]]:
    try:
        entries = json.loads(text)
    except (ValueError, RecursionError):
        return []
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []
