"""The networks that a pod asks for, in the form of the annotation pod-networks."""

from __future__ import annotations

import ipaddress
import json
from typing import Any

from ..engine.findings import Refusal
from ..engine.intent.schema import FLAG, TEXT, validate
from ..engine.kube.objects import Obj, annotations_of
from . import names
from .settings import Settings, seconds_in

MAX_GROUPS = 10
_IDS = {"type": "array", "items": TEXT}


def _mapping(*required: str, **properties: Obj) -> Obj:
    return {"type": "object", "properties": properties, "required": list(required)}


def _one_of(*choices: str) -> Obj:
    return TEXT | {"enum": list(choices)}


_ROUTES = {"type": "array", "items": _mapping("dst", dst=TEXT)}
_NETWORK = _mapping(
    "interface",
    interface=TEXT,
    vSwitchOptions=_IDS,
    securityGroupIDs=_IDS,
    extraRoutes=_ROUTES,
    eniOptions=_mapping(eniType=_one_of("Default", "ENI", "Trunk")),
    vSwitchSelectOptions=_mapping(vSwitchSelectionPolicy=_one_of("ordered", "random", "most")),
    resourceGroupID=TEXT,
    networkInterfaceTrafficMode=_one_of("Standard"),
    defaultRoute=FLAG,
    allocationType=_mapping(
        type=_one_of("Elastic", "Fixed"), releaseStrategy=_one_of("TTL", "Never"), releaseAfter=TEXT
    ),
)
_REQUEST = _mapping("network", network=TEXT, interfaceName=TEXT, defaultRoute=FLAG, routes=_ROUTES)
_SCHEMAS = {
    names.POD_NETWORKS: _mapping(podNetworks={"type": "array", "items": _NETWORK}),
    names.POD_NETWORKS_REQUEST: {"type": "array", "items": _REQUEST},
}


def read_annotation(pod: Obj, name: str) -> list[Obj]:
    """The entries of pod-networks or of pod-networks-request."""
    if name not in annotations_of(pod):
        return []
    try:
        written = json.loads(annotations_of(pod)[name])
    except (ValueError, TypeError, RecursionError) as error:
        raise Refusal(f"The annotation {name} is not JSON text: {error}. Correct it.") from None
    found = validate(_without_blanks(written), _SCHEMAS[name], name)
    return list(found if isinstance(found, list) else found.get("podNetworks", ()))


def _without_blanks(value: Any) -> Any:
    """Go writes an empty string for a field that is not set."""
    if isinstance(value, dict):
        return {key: _without_blanks(item) for key, item in value.items() if item != ""}
    return [_without_blanks(item) for item in value] if isinstance(value, list) else value


def completed(network: Obj, defaults: Obj) -> Obj:
    """With every default spelled out. Only eth0 takes vSwitches and security groups from eni-config."""
    fallback = defaults if network["interface"] == "eth0" else {}
    return network | {
        "vSwitchOptions": network.get("vSwitchOptions") or fallback.get("vSwitchOptions", []),
        "securityGroupIDs": network.get("securityGroupIDs") or fallback.get("securityGroupIDs", []),
        "eniOptions": {"eniType": "Default"} | network.get("eniOptions", {}),
        "vSwitchSelectOptions": {"vSwitchSelectionPolicy": "ordered"} | network.get("vSwitchSelectOptions", {}),
        "allocationType": {"type": "Elastic"} | network.get("allocationType", {}),
    }


def check_network(network: Obj, path: str) -> None:
    for name in ("vSwitchOptions", "securityGroupIDs"):
        if not network[name]:
            raise Refusal(f"{path}.{name} is empty, and kube-system/eni-config gives no default for it. List some.")
    if len(network["securityGroupIDs"]) > MAX_GROUPS:
        raise Refusal(f"{path}.securityGroupIDs has more than {MAX_GROUPS} groups. Remove some.")
    strategy, after = (network["allocationType"].get(key, "") for key in ("releaseStrategy", "releaseAfter"))
    if strategy == "TTL" and seconds_in(after) is None:
        raise Refusal(
            f"{path}.allocationType.releaseAfter is {after!r}, but TTL needs a duration. Write it like 5m30s."
        )
    if strategy == "Never" and after:
        raise Refusal(f"{path}.allocationType.releaseAfter is set, but the strategy is Never. Remove one of them.")
    for route in network.get("extraRoutes", ()):
        try:
            ipaddress.ip_network(route["dst"] if "/" in route["dst"] else "", strict=False)
        except ValueError:
            raise Refusal(f"{path} has a route to {route['dst']!r}. Write it like 10.0.0.0/8.") from None


def check_together(networks: list[Obj], fixed_name: bool) -> None:
    interfaces = [network["interface"] for network in networks]
    for network in networks:
        name = network["interface"]
        if not 1 <= len(name.encode()) <= 5:
            raise Refusal(f"The interface name {name!r} is too long. Use 1 to 5 characters.")
        if interfaces.count(name) > 1:
            raise Refusal(f"The interface {name} is named twice. Give each network its own.")
        check_network(network, name)
    # Terway's node agent refuses these three, but only once the interfaces are paid for.
    if "eth0" not in interfaces:
        raise Refusal("No interface is named eth0. Give one network that name.")
    if sum(bool(network.get("defaultRoute")) for network in networks) > 1:
        raise Refusal("More than one interface has defaultRoute. Keep one.")
    if {"ENI", "Trunk"} <= eni_types(networks):
        raise Refusal("The networks mix the eniTypes ENI and Trunk. Use one type in a pod.")
    if has_fixed(networks) and not fixed_name:
        raise Refusal(
            "A Fixed address needs a pod whose name stays. Use a StatefulSet, or add its owner's kind to "
            "eni_stateful_kinds, and to stateful_kinds of the filter eni_mutate."
        )


def eni_types(networks: list[Obj]) -> set[str]:
    return {network["eniOptions"]["eniType"] for network in networks}


def has_fixed(networks: list[Obj]) -> bool:
    """Also for the allocations of a PodENI."""
    return any(network.get("allocationType", {}).get("type") == "Fixed" for network in networks)


def owner_kinds(pod: Obj) -> set[str]:
    return {owner["kind"] for owner in pod["metadata"].get("ownerReferences") or ()}


def stateful_kinds(settings: Settings) -> list[str]:
    return sorted({"StatefulSet", *settings.stateful_kinds})


def has_fixed_name(owners: set[str], settings: Settings) -> bool:
    return not owners or not owners.isdisjoint(stateful_kinds(settings))


def resource_name(networks: list[Obj], settings: Settings) -> str:
    return names.MEMBER_RESOURCE if settings.trunk and "ENI" not in eni_types(networks) else names.EXCLUSIVE_RESOURCE


def as_annotation(networks: list[Obj]) -> str:
    return json.dumps({"podNetworks": networks}, sort_keys=True, separators=(",", ":"))
