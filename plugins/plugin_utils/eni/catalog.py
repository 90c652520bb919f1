"""The PodNetworkings and eni-config: what pods can choose from."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ..engine.findings import Refusal, join_names, suggest
from ..engine.intent.schema import TEXT, validate
from ..engine.kube.objects import Obj, annotations_of
from ..engine.kube.selectors import check_selector, selects
from . import names
from .networks import check_network, check_together, completed, has_fixed, has_fixed_name, owner_kinds, read_annotation
from .settings import Settings

_IDS = {"type": "array", "items": TEXT}
_AGENT_CONFIG = {
    "type": "object",
    "x-kubernetes-preserve-unknown-fields": True,
    "properties": {
        "vswitches": {"type": "object", "additionalProperties": _IDS},
        "security_group": TEXT,
        "security_groups": _IDS,
        "ipam_type": TEXT,
    },
}


def merge_patch(target: Any, patch: Any) -> Any:
    """Returns the target as RFC 7396 patches it: null removes a key, mappings merge, and all else replaces."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge_patch(merged.get(key), value)
    return merged


@dataclass(frozen=True)
class Networking:
    name: str
    # As the eth0 of a pod.
    network: Obj
    selector: Obj
    zones: tuple[str, ...] = ()
    # Why it is not Ready.
    problem: str = ""

    def matches(self, pod_labels: dict[str, str], namespace_labels: dict[str, str], fixed_name: bool) -> bool:
        labels = {"podSelector": pod_labels, "namespaceSelector": namespace_labels}
        fits = fixed_name or not has_fixed([self.network])
        return fits and all(selects(selector, labels[name]) for name, selector in self.selector.items())


@dataclass
class Catalog:
    settings: Settings
    # The eni_conf of each ConfigMap in kube-system.
    configs: dict[str, str]
    networkings: dict[str, Networking] = field(default_factory=dict)

    @classmethod
    def of(cls, settings: Settings, config_maps: Iterable[Obj]) -> Catalog:
        configs = {found["metadata"]["name"]: (found.get("data") or {}).get("eni_conf") for found in config_maps}
        return cls(settings, {name: text or "{}" for name, text in configs.items()})

    def agent_config(self, node_config: str = "") -> Obj:
        """Returns eni-config, with a node's own config merged into it before anything is checked."""
        if node_config and node_config not in self.configs:
            raise Refusal(
                f"Its node's label {names.NODE_CONFIG} names the ConfigMap kube-system/{node_config}, which does not "
                "exist. Create it."
            )
        merged: Obj = {}
        for name in filter(None, ("eni-config", node_config)):
            merged = merge_patch(merged, self._parsed(name))
        try:
            return dict(validate(merged, _AGENT_CONFIG, "eni_conf"))
        except Refusal as refusal:
            raise Refusal(f"In ConfigMap kube-system/{node_config or 'eni-config'}: {refusal}") from None

    def defaults(self, node_config: str = "") -> Obj:
        config = self.agent_config(node_config)
        return {
            "vSwitchOptions": sorted({name for listed in config.get("vswitches", {}).values() for name in listed}),
            "securityGroupIDs": sorted({config.get("security_group", ""), *config.get("security_groups", ())} - {""}),
        }

    def _parsed(self, name: str) -> Obj:
        with suppress(ValueError, TypeError, RecursionError):
            if isinstance(written := json.loads(self.configs.get(name, "{}")), dict):
                return written
        raise Refusal(f"In ConfigMap kube-system/{name}: eni_conf is not JSON, or not a mapping. Correct it.")

    def read(self, obj: Obj) -> Networking:
        """Raises a Refusal for what admission would deny."""
        spec = dict(obj.get("spec") or {})
        selector = spec.pop("selector", {})
        for name, found in selector.items():
            check_selector(found, f"spec.selector.{name}")
        network = completed(spec | {"interface": "eth0"}, self.defaults())
        check_network(network, "spec")
        if not self.settings.inject_resources and not selector and network["eniOptions"]["eniType"] != "Default":
            raise Refusal("spec.eniOptions.eniType must be Default without a selector, as eni_inject_resources is off.")
        return Networking(obj["metadata"]["name"], network, selector)

    def selecting(self) -> list[Networking]:
        """In the order in which they are tried."""
        return [found for _name, found in sorted(self.networkings.items()) if found.selector and not found.problem]

    def default_networks(self, node_config: str = "") -> list[Obj]:
        networks = [completed({"interface": "eth0"}, self.defaults(node_config))]
        check_together(networks, True)
        return networks

    def written(self, pod: Obj, fixed_name: bool) -> tuple[list[Obj], list[str]]:
        """The networks in a pod's JSON annotations, if any, and the zones that they confine it to."""
        networks, zones = read_annotation(pod, names.POD_NETWORKS), list[str]()
        if not networks and (requests := read_annotation(pod, names.POD_NETWORKS_REQUEST)):
            networks, zones = self._requested(requests)
        if networks:
            networks = [completed(network, self.defaults()) for network in networks]
            check_together(networks, fixed_name)
        return networks, zones

    def networks_of(self, pod: Obj, node_config: str) -> list[Obj]:
        """For a pod that exists, whether or not it was changed at admission."""
        fixed_name = has_fixed_name(owner_kinds(pod), self.settings)
        networks = self.written(pod, fixed_name)[0]
        if not networks and (name := annotations_of(pod).get(names.POD_NETWORKING)):
            networks = [self._ready(name).network]
            check_together(networks, fixed_name)
        return networks or self.default_networks(node_config)

    def _requested(self, requests: list[Obj]) -> tuple[list[Obj], list[str]]:
        chosen = [self._ready(request["network"]) for request in requests]
        listed = join_names({found.name for found in chosen})
        for found in chosen:
            if found.selector:
                raise Refusal(
                    f"PodNetworking {found.name} has a selector, so it cannot be requested. Name one without."
                )
        if len({found.network["eniOptions"]["eniType"] for found in chosen}) > 1:
            raise Refusal(f"The PodNetworkings {listed} differ in eniType. Request only those of one type.")
        zones = set.intersection(*(set(found.zones) for found in chosen))
        if not zones:
            raise Refusal(f"The PodNetworkings {listed} share no zone. Give each a vSwitch in the same zone.")
        renamed = {"interfaceName": "interface", "defaultRoute": "defaultRoute", "routes": "extraRoutes"}
        networks = [
            found.network | {new: request[old] for old, new in renamed.items() if old in request}
            for found, request in zip(chosen, requests, strict=True)
        ]
        return networks, sorted(zones)

    def _ready(self, name: str) -> Networking:
        if name not in self.networkings:
            usable = [found.name for found in self.networkings.values() if not (found.selector or found.problem)]
            advice = f"{suggest(name, usable)} Or create it." if usable else "Create it."
            raise Refusal(f"There is no PodNetworking {name}. {advice}")
        if self.networkings[name].problem:
            raise Refusal(f"PodNetworking {name} is not Ready: {self.networkings[name].problem}")
        return self.networkings[name]
