"""Nodes as cloud instances, and the capacity that they advertise."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from ..engine.findings import Finding, Refusal, warning
from ..engine.kube import changes
from ..engine.kube.changes import Change
from ..engine.kube.objects import Obj, Ref, annotations_of, labels_of, with_metadata
from ..engine.role import View
from . import names
from .cloud import IN_USE, Interface, Limits
from .kinds import NODE, NODE_RECORD, ROLE, other_finalizers
from .settings import Settings

INSTANCE_TYPE = "node.kubernetes.io/instance-type"


@dataclass(frozen=True)
class Host:
    name: str
    instance: str
    instance_type: str
    zone: str
    trunk: str
    exclusive: bool
    ignored: bool
    config: str

    @classmethod
    def of(cls, node: Obj) -> Host:
        labels = labels_of(node)
        foreign = labels.get("type") == "virtual-kubelet" or labels.get(names.LINGJUN) == "true"
        return cls(
            node["metadata"]["name"],
            [*node.get("spec", {}).get("providerID", "").split("."), ""][1],
            labels.get(INSTANCE_TYPE, ""),
            labels.get(names.ZONE) or labels.get("failure-domain.beta.kubernetes.io/zone", ""),
            annotations_of(node).get(names.TRUNK_ON, ""),
            labels.get(names.EXCLUSIVE_MODE, "").lower() == "enionly",
            foreign or labels.get(names.IGNORE) == "true",
            labels.get(names.NODE_CONFIG, ""),
        )

    def check(self) -> None:
        if not self.instance:
            raise Refusal(
                f"Node {self.name} has no spec.providerID of the form REGION.INSTANCE. Set it. If it has another, "
                "which cannot be edited, delete the Node and restart its kubelet with the right --provider-id."
            )
        if not self.zone:
            raise Refusal(f"Node {self.name} has no label {names.ZONE}. Add it.")


def lingjun_warnings(view: View) -> list[Finding]:
    """Returns one for each node that Terway's control plane would serve, and the role does not."""
    message = "It is a Lingjun node. Only Terway's control plane gives its pods addresses."
    return [
        warning(str(ref), message)
        for ref, node in view.live[NODE].items()
        if labels_of(node).get(names.LINGJUN) == "true" and labels_of(node).get(names.IGNORE) != "true"
    ]


@dataclass
class Capacity:
    records: list[Change]
    # The records of nodes that have gone.
    removals: list[Change]
    # Merge patches of Nodes, each with what it says in words.
    patches: dict[Ref, tuple[Obj, str]]
    findings: list[Finding]


def plan_capacity(
    view: View, settings: Settings, limits: dict[str, Limits], interfaces: Iterable[Interface]
) -> Capacity:
    """For the cluster as it is once Terway's finalizers are lifted."""
    trunks = {found.id: found.instance for found in interfaces if (found.type, found.status) == ("Trunk", IN_USE)}
    result = Capacity([], [], {}, [])
    for ref, node in view.live[NODE].items():
        host = Host.of(node)
        if host.ignored:
            continue
        if not (host.instance and host.zone and host.instance_type in limits):
            message = f"Its capacity is unknown. It needs a providerID, a zone and a known {INSTANCE_TYPE}."
            result.findings.append(warning(str(ref), message))
            continue
        live = view.live[NODE_RECORD].get(Ref(NODE_RECORD, host.name))
        record = _record(host, limits[host.instance_type], settings.region)
        if live is None or "deletionTimestamp" not in live["metadata"]:
            result.records += changes.apply(ROLE.name, NODE_RECORD, record, live, str(ref))
        elif not other_finalizers(live):
            result.records += changes.apply(ROLE.name, NODE_RECORD, record, None, str(ref))
        attached = [trunk for trunk, instance in trunks.items() if instance == host.instance]
        trunk = host.trunk if host.trunk in attached or not attached else attached[0]
        patch = _advertised(host, limits[host.instance_type], trunk if settings.trunk else "")
        if not changes.contains(node, patch):
            said = patch["metadata"]["annotations"] | patch["status"]["capacity"]
            result.patches[ref] = (patch, ", ".join(f"{name}={value}" for name, value in said.items()))
    for ref, live in view.live[NODE_RECORD].items():
        if Ref(NODE, ref.name) not in view.live[NODE] and not view.hold_removals:
            result.removals += changes.delete(ROLE.name, NODE_RECORD, live, str(ref))
    return result


def _record(host: Host, limits: Limits, region: str) -> Obj:
    body = limits.body
    identity = {
        "instanceID": host.instance,
        "instanceType": host.instance_type,
        "regionID": region,
        "zoneID": host.zone,
    }
    capacity = {
        "adapters": body["EniQuantity"],
        "totalAdapters": body.get("EniTotalQuantity", 0),
        "ipv4PerAdapter": body.get("EniPrivateIpAddressQuantity", 0),
        "ipv6PerAdapter": body.get("EniIpv6AddressQuantity", 0),
        "memberAdapterLimit": limits.members,
        "instanceBandwidthRx": body.get("InstanceBandwidthRx", 0),
        "instanceBandwidthTx": body.get("InstanceBandwidthTx", 0),
        "networkCards": [{"index": index} for index in limits.cards],
        "networkCardsCount": len(limits.cards),
    }
    # Go leaves zeros out when the node agent writes the object back.
    spec = {"nodeMetadata": identity, "nodeCap": {name: value for name, value in capacity.items() if value}}
    labels = {names.EXCLUSIVE_MODE: "eniOnly" if host.exclusive else "default"}
    return with_metadata(NODE_RECORD.new(host.name, spec=spec), labels)


def _advertised(host: Host, limits: Limits, trunk: str) -> Obj:
    if host.exclusive:
        annotations = {names.MAX_AVAILABLE_IP: str(limits.exclusive)}
        resources = {names.EXCLUSIVE_RESOURCE: str(limits.exclusive)}
    elif trunk:
        annotations, resources = {names.TRUNK_ON: trunk}, {names.MEMBER_RESOURCE: str(limits.members)}
    else:
        return {}
    return {"metadata": {"annotations": annotations}, "status": {"capacity": resources, "allocatable": resources}}
