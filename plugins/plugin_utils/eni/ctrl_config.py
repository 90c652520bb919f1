"""What Terway's ctrl-config.yaml says beyond the role's settings, and which of its keys the role ignores."""

from __future__ import annotations

from dataclasses import dataclass

from ..engine.findings import Finding, Refusal, RunError, suggest, warning
from ..engine.intent.schema import FLAG, TEXT, validate
from ..engine.kube.objects import Obj
from . import names
from .settings import CALLS, CONFIG_KEYS

_NAME = TEXT | {"pattern": "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"}
# Each field of ControlPlane, by its key.
_FIELDS = {
    "controllerName": ("name", _NAME),
    "controllerNamespace": ("namespace", _NAME),
    "centralizedIPAM": ("centralized_ipam", FLAG),
}
_READ = {*CONFIG_KEYS, *_FIELDS, "accessKey", "accessSecret", "credentialPath"}
# These change what Terway does to a cluster. With each, what the role does in its place.
_DIFFERENCES = {
    "controllers": "The role always serves pods and PodNetworkings, and writes Node records with eni_node_capacity.",
    "nodeLabelWhiteList": f"With eni_node_capacity, each node gets a record unless labelled {names.IGNORE}=true.",
    "backoffOverride": "Take it out, and set eni_attempts, eni_backoff and eni_backoff_max.",
    "degradation": "It holds back only Terway's shared-address controller. The role goes on calling the cloud.",
    "enableDevicePlugin": "Capacity is advertised with eni_node_capacity.",
}
# These set up Terway's own process, or its shared-address controller. Releases 1.2 to 1.17.
_WITHOUT_EFFECT = {
    *("leaderElection", "leaseLockName", "leaseLockNamespace", "leaseDuration", "renewDeadline", "retryPeriod"),
    *("healthzBindAddress", "metricsBindAddress", "enableTrace", "otelEndpoint", "otelToken"),
    *("webhookPort", "certDir", "clusterDomain", "registerEndpoint", "secretName", "secretNamespace"),
    *("podMaxConcurrent", "podENIMaxConcurrent", "nodeMaxConcurrent", "eniMaxConcurrent"),
    *("kubeClientQPS", "kubeClientBurst", "vSwitchPoolSize"),
    *("multiIPPodMaxConcurrent", "multiIPNodeMaxConcurrent", "multiIPNodeSyncPeriod", "multiIPGCPeriod"),
    *("multiIPMinSyncPeriodOnFailure", "multiIPMaxSyncPeriodOnFailure"),
}
_KNOWN = _READ | _DIFFERENCES.keys() | _WITHOUT_EFFECT


@dataclass(frozen=True)
class ControlPlane:
    """Terway's, which the role replaces."""

    name: str = names.CONTROL_PLANE
    namespace: str = "kube-system"
    centralized_ipam: bool = False

    @classmethod
    def of(cls, config: Obj, origin: str) -> ControlPlane:
        values = {}
        try:
            for key, (name, schema) in _FIELDS.items():
                if config.get(key) not in (None, ""):
                    values[name] = validate(config[key], schema, f"{origin}: {key}")
        except Refusal as refusal:
            raise RunError(str(refusal)) from None
        return cls(**values)


def with_known_spelling(config: Obj) -> Obj:
    """Returns the config with Terway's spelling of each key. Go reads a key whatever its case."""
    spellings = {key.lower(): key for key in _KNOWN}
    return {spellings.get(str(key).lower(), str(key)): value for key, value in config.items()}


def warnings(config: Obj, origin: str) -> list[Finding]:
    """Returns a warning for each key whose effect is lost, and for each that Terway does not have."""
    found = []
    for key, value in config.items():
        if key not in _KNOWN:
            found.append(warning(origin, f"{key} is ignored: Terway has no such setting. {suggest(key, _KNOWN)}"))
        elif key in _DIFFERENCES and value:
            found.append(warning(origin, f"{key} is ignored. {_DIFFERENCES[key]}"))
    return found


def lines(config: Obj, origin: str) -> list[str]:
    """Returns the report's line on the keys that mean nothing without Terway's process."""
    keys = sorted(config.keys() & _WITHOUT_EFFECT)
    if isinstance(config.get("rateLimit"), dict):
        keys += [f"rateLimit.{call}" for call in config["rateLimit"] if call not in CALLS]
    return [f"Ignored in {origin}, as only Terway's process uses them: {', '.join(keys)}"] if keys else []
