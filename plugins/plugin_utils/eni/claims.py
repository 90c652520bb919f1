"""A PodENI's spec: written before any interface is created, and filled in afterwards."""

from __future__ import annotations

import hashlib
import json
from collections import Counter

from ...module_utils.common import plural
from ..engine.findings import Refusal, join_names
from ..engine.kube.objects import Obj, annotations_of, with_metadata
from . import names
from .actions import Create, Save
from .cache import UNBIND, Cache, allocations_of, phase_of
from .cloud import DELETING, Interface, Key, VSwitch, cluster_tags
from .hosts import Host
from .kinds import POD_ENI
from .networks import eni_types, has_fixed

# Admission copies a PodNetworking into the pod, so an edit reaches only new pods.
_TO_OPTIONS = "to its vSwitchOptions, and create the pod again."


def claim(cache: Cache, pod: Obj, host: Host) -> Save:
    key, networks = Key.of(pod), cache.catalog.networks_of(pod, host.config)
    types = eni_types(networks)
    trunk = "Trunk" in types or (cache.settings.trunk and "ENI" not in types)
    check_room(cache, key, host, trunk_for(host, trunk), len(networks))
    allocations, takes, carrier = [], list[str](), _carrier(cache, pod, host)
    if carrier and len(networks) > 1:
        # No run collects an exclusive interface of Terway's, so they would take the node's room for good.
        raise Refusal(
            "Its PodENI is lost, and Terway's interfaces do not say whose they are. Delete the pod. Then detach and "
            f"delete, in the cloud, {carrier.id} and the pod's other interfaces."
        )
    for network in networks:
        eni = {
            "securityGroupIDs": network["securityGroupIDs"],
            "attachmentOptions": {"trunk": trunk and not host.exclusive},
        }
        eni |= {"resourceGroupID": network["resourceGroupID"]} if "resourceGroupID" in network else {}
        kept = ("interface", "allocationType", "defaultRoute", "extraRoutes")
        allocation = {name: network[name] for name in kept if name in network} | {"eni": eni}
        if left := carrier or _left_behind(cache, key, network, host):
            allocations.append(filled(_placed(allocation, cache.vswitches[left.vswitch], cache), left))
        else:
            vswitch = choose_vswitch(cache, pod, network, host.zone, Counter(takes))
            allocations.append(_placed(allocation, vswitch, cache))
            takes.append(vswitch.id)
    record = POD_ENI.new(key.name, key.namespace, spec={"zone": host.zone, "allocations": allocations})
    return Save(assigned(record, pod), tuple(takes))


def assigned(record: Obj, pod: Obj) -> Obj:
    return with_metadata(
        record, {names.NODE_LABEL: node_label(pod["spec"]["nodeName"])}, {names.POD_UID: pod["metadata"]["uid"]}
    )


def node_label(node: str) -> str:
    """A Node's name may be longer than a label's value."""
    return node if len(node) <= 63 else f"{node[:46]}-{hashlib.sha256(node.encode()).hexdigest()[:16]}"


def _carrier(cache: Cache, pod: Obj, host: Host) -> Interface | None:
    """The interface from Terway's time that a running pod has its address on."""
    for found in (cache.interfaces[name] for name in cache.by_owner[""] if pod["status"]["podIP"]):
        has_it = found.instance == host.instance and pod["status"]["podIP"] in (found.ipv4, found.ipv6)
        if has_it and found.belongs_to(cache.settings.cluster_id) and found.vswitch in cache.vswitches:
            return None if cache.referrers[found.id] else found
    return None


def _left_behind(cache: Cache, key: Key, network: Obj, host: Host) -> Interface | None:
    """The pod's interface from a PodENI that was lost."""
    wanted = (network["interface"], host.zone, set(network["securityGroupIDs"]))
    for found in cache.unrecorded(key):
        fits = (found.tags.get(names.INTERFACE_TAG), found.zone, set(found.security_groups)) == wanted
        if fits and found.status != DELETING and found.vswitch in cache.vswitches.keys() & network["vSwitchOptions"]:
            return found
    return None


def trunk_for(host: Host, wants_trunk: bool) -> str:
    """The trunk that the interfaces join. Empty for exclusive ones."""
    if wants_trunk and not host.exclusive and not host.trunk:
        raise Refusal(
            f"Node {host.name} has no trunk in {names.TRUNK_ON}. Turn trunking on in its agent, or use eniType ENI "
            "and create the pod again."
        )
    return host.trunk if wants_trunk and not host.exclusive else ""


def wants_trunk(cache: Cache, record: Obj) -> bool:
    options = (found["eni"].get("attachmentOptions", {}) for found in allocations_of(record))
    return all(found.get("trunk", cache.settings.trunk) for found in options)


def check_room(cache: Cache, key: Key, host: Host, trunk: str, count: int) -> None:
    """Before an interface is paid for that could not be attached."""
    if (limits := cache.limits.get(host.instance_type)) is None:
        return
    others = (cache.records[other] for other in cache.on_node[node_label(host.name)] - {key})
    used = sum(
        len(allocations_of(record))
        for record in others
        if phase_of(record) != UNBIND and (host.exclusive or wants_trunk(cache, record) == bool(trunk))
    )
    room = limits.members if trunk else limits.exclusive - bool(host.trunk)
    if used + count > room:
        kind = "member" if trunk else "exclusive"
        raise Refusal(
            f"Node {host.name} has room for {plural(room, kind + ' interface')}, and no more. Move the pod elsewhere."
        )


def choose_vswitch(cache: Cache, pod: Obj, network: Obj, zone: str, taken: Counter[str]) -> VSwitch:
    listed = [cache.vswitches[name] for name in network["vSwitchOptions"] if name in cache.vswitches]
    usable = [found for found in listed if found.zone == zone and (found.ipv6_cidr or not cache.settings.ipv6)]
    if not usable:
        what = "an IPv6 vSwitch" if cache.settings.ipv6 else "a vSwitch"
        raise Refusal(
            f"None of {join_names(network['vSwitchOptions'])} is {what} of this VPC in the zone {zone}. "
            f"Add one {_TO_OPTIONS}"
        )
    policy = network["vSwitchSelectOptions"]["vSwitchSelectionPolicy"]
    ordered = list(usable)
    if policy == "most":
        ordered.sort(key=lambda found: taken[found.id] - found.free)
    elif policy == "random":
        # Drawn from the pod's UID, so that check mode and the run agree.
        ordered.sort(key=lambda found: _digest([pod["metadata"]["uid"], network["interface"], found.id]))
    for found in ordered:
        if found.free > taken[found.id] and found.id not in cache.refused[Key.of(pod)]:
            return found
    raise Refusal(
        f"No address is left in {join_names(found.id for found in usable)}. "
        f"Add a vSwitch in the zone {zone} {_TO_OPTIONS}"
    )


def _placed(allocation: Obj, vswitch: VSwitch, cache: Cache) -> Obj:
    blocks = {"ipv4CIDR": vswitch.cidr} | ({"ipv6CIDR": vswitch.ipv6_cidr} if cache.settings.ipv6 else {})
    return allocation | blocks | {"eni": allocation["eni"] | {"vSwitchID": vswitch.id}}


def filled(allocation: Obj, interface: Interface) -> Obj:
    eni = {"id": interface.id, "mac": interface.mac, "vpcID": interface.vpc, "zone": interface.zone}
    eni |= {"resourceGroupID": interface.resource_group} if interface.resource_group else {}
    addresses = {"ipv4": interface.ipv4} | ({"ipv6": interface.ipv6} if interface.ipv6 else {})
    return allocation | addresses | {"eni": allocation["eni"] | eni}


def with_created(cache: Cache, record: Obj) -> Save | None:
    """Record the interfaces that exist for this claim, whichever run created them."""
    made = {
        (found.tags.get(names.INTERFACE_TAG), found.vswitch): found
        for found in cache.unrecorded(Key.of(record))
        if found.tags.get(names.CLAIM_TAG) == record["metadata"]["uid"]
    }
    allocations = allocations_of(record)
    for position, allocation in enumerate(allocations):
        found = made.get((allocation.get("interface", "eth0"), allocation["eni"].get("vSwitchID", "")))
        if found and not allocation["eni"].get("id"):
            allocations[position] = filled(allocation, found)
    return Save(_with(record, allocations)) if allocations != allocations_of(record) else None


def create_next(cache: Cache, record: Obj, pod: Obj, host: Host) -> Create | Save:
    """Moves on from a vSwitch only on the cloud's word: a count of 0 may be our own unseen interface."""
    allocations = allocations_of(record)
    position = next(at for at, found in enumerate(allocations) if not found["eni"].get("id"))
    allocation = allocations[position]
    name, vswitch = allocation.get("interface", "eth0"), allocation["eni"].get("vSwitchID")
    if vswitch and vswitch not in cache.refused[Key.of(record)]:
        request = _request(cache, record, allocation)
        return Save(_with_new_token(record)) if request["ClientToken"] in cache.spent_tokens else Create(request)
    networks = {found["interface"]: found for found in cache.catalog.networks_of(pod, host.config)}
    if name not in networks:
        raise Refusal(f"Its PodENI has the interface {name}, which the pod does not ask for. Delete the PodENI.")
    chosen = choose_vswitch(cache, pod, networks[name], host.zone, Counter())
    allocations[position] = _placed(allocation, chosen, cache)
    return Save(_with(record, allocations), (chosen.id,))


def _with_new_token(record: Obj) -> Obj:
    serial = annotations_of(record).get(names.TOKEN_SERIAL, "0")
    return with_metadata(record, None, {names.TOKEN_SERIAL: str(int(serial) + 1 if serial.isdecimal() else 1)})


def _request(cache: Cache, record: Obj, allocation: Obj) -> Obj:
    eni, key = allocation["eni"], Key.of(record)
    tags = cluster_tags(cache.settings.cluster_id) | {
        names.OWNER_TAG: key.tag,
        names.CLAIM_TAG: record["metadata"]["uid"],
        names.INTERFACE_TAG: allocation.get("interface", "eth0"),
    }
    request = {
        "VSwitchId": eni["vSwitchID"],
        "SecurityGroupIds": eni.get("securityGroupIDs", []),
        "InstanceType": "Secondary",
        "Description": f"For {key.tag}",
        "Tag": [{"Key": name, "Value": value} for name, value in tags.items()],
        "DeleteOnRelease": not has_fixed(allocations_of(record)),
        "SourceDestCheck": False,
    }
    request |= {"ResourceGroupId": eni["resourceGroupID"]} if eni.get("resourceGroupID") else {}
    request |= {"Ipv6AddressCount": 1} if allocation.get("ipv6CIDR") else {}
    # Everything in it is stored in the PodENI, so every run arrives at the same token.
    return request | {"ClientToken": _digest([request, annotations_of(record).get(names.TOKEN_SERIAL, "0")])}


def _with(record: Obj, allocations: list[Obj]) -> Obj:
    return record | {"spec": record["spec"] | {"allocations": allocations}}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
