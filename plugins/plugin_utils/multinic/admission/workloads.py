"""The policy's change, made to manifests. policies.py says the same in CEL, and one table of cases tests both."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...engine.findings import Refusal
from ...engine.intent.schema import as_text
from ...engine.kube.objects import Obj
from ..model.kinds import NETWORKS_ANNOTATION, READY
from ..model.usage import is_json, json_entries
from .expansion import (
    BAD_CHOICE,
    IN_JSON,
    LONG_INTERFACE,
    MAX_INTERFACE,
    OWN,
    RAILS_ANNOTATION,
    RAILS_PREFIX,
    Attachment,
    Expansion,
)

# [namespace/]name[@interface]
ITEM = r"^([^/@]*/)?([^/@]+)(@[^/@]*)?$"
COUNT = r"^[0-9]{1,4}$"


class _Entry(NamedTuple):
    text: str
    namespace: str = ""
    name: str = ""
    interface: str = ""


def expand_workloads(manifests: Any, expansions: list[Expansion], namespace: str) -> Any:
    """`namespace` is that of the manifests that name none."""
    if not all(isinstance(item, dict | None) for item in (manifests if isinstance(manifests, list) else [manifests])):
        raise Refusal("The input must be a manifest, or a list of them. Use from_yaml_all on a file's text.")
    result = _unshared(manifests)
    for pod, home, owner in _pod_templates(result, namespace):
        try:
            _expand(pod, home, expansions)
        except Refusal as refusal:
            raise Refusal(f"{owner}: {refusal}") from None
    return result


def _pod_templates(value: Any, namespace: str, owner: str = "A pod template") -> Iterator[tuple[Obj, str, str]]:
    """Pods and their templates, in any kind, that ask for networks: each with its namespace and its object's name."""
    if isinstance(value, dict):
        metadata, spec = (found if isinstance(found := value.get(key), dict) else {} for key in ("metadata", "spec"))
        namespace = str(metadata.get("namespace") or namespace)
        if "kind" in value and (name := metadata.get("name") or metadata.get("generateName")):
            owner = f"{value['kind']} {namespace}/{name}"
        marks = metadata.get("annotations")
        if isinstance(marks, dict) and NETWORKS_ANNOTATION in marks and "containers" in spec:
            yield value, namespace, owner
            return
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _pod_templates(inner, namespace, owner)


def _unshared(value: Any) -> Any:
    """A copy in which a YAML anchor's uses are separate objects, so that one pod's change is not another's."""
    if isinstance(value, dict):
        return {key: _unshared(inner) for key, inner in value.items()}
    return [_unshared(inner) for inner in value] if isinstance(value, list) else value


def _expand(pod: Obj, namespace: str, expansions: list[Expansion]) -> None:
    marks, spec = pod["metadata"]["annotations"], pod["spec"]
    asked = marks[NETWORKS_ANNOTATION]
    if asked is None or spec.get("hostNetwork"):
        return
    if not isinstance(asked, str):
        raise Refusal(f"{NETWORKS_ANNOTATION} must be text. Put it in quotes.")
    texts, attached = [], []
    for position, entry in enumerate(_entries(asked), start=1):
        target, text = entry.namespace or namespace, entry.text
        for network in (found for found in expansions if target in found.local or found.elsewhere):
            attached += [rail for rail in network.rails if rail.nad == entry.name]
            if network.name == entry.name and target not in network.taken:
                rails = _choose(network, entry, marks, is_json(asked))
                home = target if target in network.local or network.elsewhere == OWN else network.elsewhere
                prefix = f"{home}/" if entry.namespace or home != namespace else ""
                stem = entry.interface or f"net{position}"
                text = ",".join(f"{prefix}{rail.nad}@{stem}{rail.suffix}" for rail in rails)
                attached += rails
        texts.append(text)
    if not is_json(asked):
        marks[NETWORKS_ANNOTATION] = ",".join(texts)
    _require(spec, attached)


def _entries(asked: str) -> list[_Entry]:
    if is_json(asked):
        return [_Entry("", str(found.get("namespace") or ""), str(found.get("name"))) for found in json_entries(asked)]
    return [
        _Entry(text, *(part.strip("/@").strip() for part in match.groups("")))
        if (match := re.match(ITEM, text))
        else _Entry(text)
        for text in asked.split(",")
    ]


def _choose(network: Expansion, entry: _Entry, marks: Obj, in_json: bool) -> list[Attachment]:
    if in_json:
        raise Refusal(IN_JSON.format(network=network.name, nads=", ".join(rail.nad for rail in network.rails)))
    key = RAILS_PREFIX + network.name if RAILS_PREFIX + network.name in marks else RAILS_ANNOTATION
    written = marks.get(key)
    choice = "" if written is None else (as_text(written) or str(written)).strip()
    names = {name.strip() for name in choice.split(",")}
    if not choice:
        rails = [rail for rail in network.rails if rail.place < network.defaults]
    elif re.match(COUNT, choice):
        rails = [rail for rail in network.rails if rail.place < int(choice) <= len(network.rails)]
    else:
        are_known = names <= {name for rail in network.rails for name in rail.names}
        rails = [rail for rail in network.rails if are_known and names & set(rail.names)]
    if not rails:
        listed = ", ".join(rail.names[0] for rail in network.rails)
        count = len(network.rails)
        raise Refusal(BAD_CHOICE.format(choice=choice, network=network.name, key=key, count=count, names=listed))
    room = MAX_INTERFACE - max(len(rail.suffix) for rail in rails)
    if len(entry.interface) > room:
        raise Refusal(LONG_INTERFACE.format(network=network.name, interface=entry.interface, room=room))
    return rails


def _require(spec: Obj, attached: list[Attachment]) -> None:
    """Nodes that are ready for the rails, and a device for each rail."""
    containers = spec["containers"]
    try:
        labels = {rail.label: READY for rail in attached if rail.label}
        # A pod that names its node would be rejected there, where without the label it waits.
        if labels and not spec.get("nodeName"):
            spec["nodeSelector"] = (spec.get("nodeSelector") or {}) | labels
        own = {name for found in containers for name in (found.get("resources") or {}).get("limits") or {}}
        devices = Counter(rail.resource for rail in attached if rail.resource and rail.resource not in own)
        for section in ("limits", "requests") if devices else ():
            resources = containers[0]["resources"] = containers[0].get("resources") or {}
            resources[section] = (resources.get(section) or {}) | {name: str(count) for name, count in devices.items()}
    except (AttributeError, IndexError, KeyError, TypeError):
        raise Refusal(
            "spec.containers must list at least one container, and its resources and spec.nodeSelector "
            "must be mappings."
        ) from None
