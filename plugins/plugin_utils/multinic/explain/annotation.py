"""What a pod's annotation asks for, and what would stop it on any node."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ....module_utils.contract import DNS_LABEL
from ...engine.findings import Refusal, join_names
from ...engine.kube.objects import Obj, annotations_of, labels_of
from ..admission.expansion import MAX_INTERFACE, is_external
from ..admission.workloads import ITEM, expand_workloads
from ..model.cni_config import RESOURCE_ANNOTATION
from ..model.kinds import NETWORKS_ANNOTATION
from ..model.tenancy import Tenancy
from ..model.usage import is_json, nearest_network
from .causes import Cause, Need
from .cluster import Cluster, NetworkRecord, lost_ledger

# Multus reads the annotation again at each attempt.
_WHERE = "Set that on the pod with `kubectl annotate --overwrite`, and in its template."
_ANEW = "in the pod's manifest or template, and make a new pod from that"


class Request(NamedTuple):
    # Of the NAD.
    namespace: str
    name: str
    interface: str = ""
    addresses: tuple[str, ...] = ()


def parse_requests(pod: Obj) -> list[Request]:
    """Reads the annotation as Multus does. Raises Refusal where Multus would refuse it."""
    text, home = annotations_of(pod).get(NETWORKS_ANNOTATION, ""), pod["metadata"]["namespace"]
    if not text or pod["hostNetwork"]:
        return []
    requests = _from_json(text, home) if is_json(text) else [_from_item(item, home) for item in text.split(",")]
    names = Counter(request.interface or f"net{place}" for place, request in enumerate(requests, start=1))
    if twice := [name for name, count in names.items() if count > 1]:
        raise Refusal(f"it gives two interfaces the name {join_names(twice)}")
    return requests


def unreadable(refusal: Refusal) -> Cause:
    return Cause(f"Multus refuses {NETWORKS_ANNOTATION}: {refusal}.", f"Correct the annotation. {_WHERE}")


def needs_of(cluster: Cluster, requests: list[Request]) -> list[Need]:
    needs = []
    for request in requests:
        network, index = cluster.resolve(request.namespace, request.name)
        if network is None:
            continue
        if index is None:
            rails = network.usual
        else:
            rails = [rail for rail in network.rails if rail.index == index and not network.data_plane.has_daemon]
        for rail in rails:
            nad = cluster.nad(request.namespace, network.nad_of(rail))
            needs.append(Need(network, rail, annotations_of(nad).get(RESOURCE_ANNOTATION, "") if nad else ""))
    return needs


def missing_nads(cluster: Cluster, pod: Obj, requests: list[Request]) -> Iterator[Cause]:
    """Yields why each NAD that the pod names is not there, but for a name that only had to be expanded."""
    for request in (request for request in requests if not cluster.nad(request.namespace, request.name)):
        network, index = cluster.resolve(request.namespace, request.name)
        if network is None:
            yield _unknown(cluster, pod, request)
        elif (
            cause := _unserved(cluster, network)
            or _no_such_rail(cluster, pod, network, index)
            or _absent(cluster, pod, network, request)
        ):
            yield cause


def denials(cluster: Cluster, pod: Obj, requests: list[Request]) -> Iterator[Cause]:
    """Yields why admission would deny a new pod like it, or a change to its annotation."""
    home = pod["metadata"]["namespace"]
    for request in requests:
        network, _index = cluster.resolve(request.namespace, request.name)
        network = network or cluster.networks.get(_misspelt(cluster, request))
        if network is None or network.data_plane.has_daemon or _admits(cluster, network, home):
            continue
        is_held_back = cluster.denial.covers(network.name) and cluster.denial.admits(network.name, home)
        if not is_held_back:
            yield _outside(cluster, network, home)


def unexpanded(cluster: Cluster, pod: Obj, requests: list[Request], is_only_cause: bool) -> Iterator[Cause]:
    """Yields one cause for all of the pod's bare names. A new pod is advised only where it would start."""
    bare, home = {}, pod["metadata"]["namespace"]
    marks = dict(annotations_of(pod))
    for request in requests:
        network, index = cluster.resolve(request.namespace, request.name)
        is_per_rail = (
            network and index is None and not network.data_plane.has_daemon and not _unserved(cluster, network)
        )
        if network and is_per_rail and not cluster.nad(request.namespace, request.name):
            namespace = request.namespace
            if _has_wrong_prefix(cluster, network, namespace, home):
                namespace, asked = home, marks[NETWORKS_ANNOTATION]
                marks[NETWORKS_ANNOTATION] = asked.replace(f"{request.namespace}/{request.name}", request.name)
            found = cluster.expansions[network.name]
            bare[network.name] = (network, found and replace(found, local={namespace: ""}, elsewhere=""))
    if not bare:
        return
    text = f"Nothing expanded the network's name {join_names(bare)}, and Multus knows only the NADs of its rails."
    draft: Obj = {"metadata": {"namespace": home, "annotations": marks}, "spec": {"containers": [{}]}}
    try:
        expanded = expand_workloads(draft, [found for _network, found in bare.values() if found], "")
    except Refusal as refusal:
        yield Cause(text, f"{refusal} Do so {_ANEW}.")
        return
    write = f"Write {NETWORKS_ANNOTATION}: {annotations_of(expanded)[NETWORKS_ANNOTATION]}"
    limits = expanded["spec"]["containers"][0].get("resources", {}).get("limits", {})
    devices = [f"{name}: {count}" for name, count in limits.items() if name not in pod["limits"]]
    if is_only_cause and cluster.has_policy and not any(is_external(network.spec) for network, _found in bare.values()):
        yield Cause(text, "Recreate the pod: the admission policy expands the name for new pods.")
    elif devices:
        yield Cause(text, f"{write} and the limit {join_names(devices)} {_ANEW}.")
    else:
        yield Cause(text, f"{write} instead. {_WHERE}")


def missing_devices(pod: Obj, requests: list[Request], cluster: Cluster) -> Iterator[Cause]:
    """Yields a cause if a plugin that attaches a device gets none."""
    named = [request for request in requests if cluster.nad(request.namespace, request.name)]
    lacking = Counter(
        need.resource
        for need in needs_of(cluster, named)
        if not need.network.data_plane.has_daemon
        and need.network.spec.get("plugin", {}).get("type") in ("sriov", "mellanox")
        if need.resource and need.resource not in pod["limits"]
    )
    if lacking:
        limits = join_names(f"{name}: {count}" for name, count in lacking.items())
        yield Cause("The pod asks for no device, and its rails attach one each.", f"Write the limit {limits} {_ANEW}.")


def _from_item(item: str, home: str) -> Request:
    match = re.match(ITEM, item.strip())
    namespace, name, interface = (part.strip("/@").strip() for part in match.groups("")) if match else ("", "", "")
    if not (DNS_LABEL.fullmatch(name) and DNS_LABEL.fullmatch(namespace or home)):
        raise Refusal(f"{item.strip()[:80]!r} is not [namespace/]name[@interface], in lower case and without dots")
    if len(interface) > MAX_INTERFACE or " " in interface:
        raise Refusal(f"the interface {interface[:80]!r} has a space, or more than {MAX_INTERFACE} characters")
    return Request(namespace or home, name, interface)


def _from_json(text: str, home: str) -> list[Request]:
    try:
        # Go matches JSON keys in any case.
        entries = [{key.lower(): value for key, value in entry.items()} for entry in json.loads(text)]
        return [
            Request(
                str(entry.get("namespace") or home),
                str(entry["name"]),
                str(entry.get("interface") or ""),
                tuple(map(str, entry.get("ips") or ())),
            )
            for entry in entries
        ]
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        raise Refusal('it is not a JSON list such as [{"name": "train-0"}]') from None


def _misspelt(cluster: Cluster, request: Request) -> str:
    """Returns the network that a name which is no NAD's comes near, or nothing."""
    return "" if cluster.nad(request.namespace, request.name) else nearest_network(request.name, cluster.networks)


def _where(cluster: Cluster, pod: Obj, network: NetworkRecord) -> str:
    """Returns where to correct the annotation. A pod that lacks its rails' devices cannot be given them."""
    nads = (cluster.nad(pod["metadata"]["namespace"], network.nad_of(rail)) for rail in network.served)
    resources = {annotations_of(nad).get(RESOURCE_ANNOTATION, "") for nad in nads if nad} - {""}
    if resources and resources.isdisjoint(pod["limits"]):
        return f"Do so, with a limit for each rail's device ({join_names(resources)}), {_ANEW}."
    return _WHERE


def _unknown(cluster: Cluster, pod: Obj, request: Request) -> Cause:
    text = f"Namespace {request.namespace} has no NAD {request.name}, and no network has that name."
    if nearest := _misspelt(cluster, request):
        spelling = cluster.networks[nearest].status.get("podAnnotation") or nearest
        where = _where(cluster, pod, cluster.networks[nearest])
        return Cause(text, f"If you meant {nearest}, write {spelling} in {NETWORKS_ANNOTATION}. {where}")
    return Cause(text, "Create the NAD, or correct the name.")


def _unserved(cluster: Cluster, network: NetworkRecord) -> Cause | None:
    """Returns why the network has no NADs in any namespace."""
    if network.ledger and network.ledger.removed_at is None and network.rails:
        return None
    if not network.resource:
        return Cause(
            f"MultiNicNetwork {network.name} has been removed.", f"Put it back and {cluster.run}, or use another."
        )
    if network.hold():
        return Cause(network.hold(), f"Then {cluster.run}{' on the whole inventory' if network.is_lost else ''}.")
    if network.is_lost:
        return Cause(*lost_ledger(network.name, cluster.run))
    if network.status.get("message"):
        fix = f"See that the nodes are in the inventory and that the network selects their NICs, and {cluster.run}."
        return Cause(f"MultiNicNetwork {network.name} has no rail: {network.status['message']}", fix)
    return Cause(f"No run has served MultiNicNetwork {network.name} yet.", f"To make its NADs, {cluster.run}.")


def _no_such_rail(cluster: Cluster, pod: Obj, network: NetworkRecord, index: int | None) -> Cause | None:
    if index is None:
        return None
    if network.data_plane.has_daemon:
        text = f"MultiNicNetwork {network.name} is on the daemon data plane, which has no NAD for each rail."
        return Cause(text, f"Write only {network.name} in {NETWORKS_ANNOTATION}. {_where(cluster, pod, network)}")
    served = network.served or network.rails
    if index in (rail.index for rail in served):
        return None
    names = join_names(map(network.nad_of, served), len(served))
    text = f"MultiNicNetwork {network.name} has no rail {index} that a node is on."
    return Cause(text, f"Name some of {names} in {NETWORKS_ANNOTATION}. {_where(cluster, pod, network)}")


def _absent(cluster: Cluster, pod: Obj, network: NetworkRecord, request: Request) -> Cause | None:
    """Returns why the namespace lacks the network's NADs, if it does."""
    namespace, home = request.namespace, pod["metadata"]["namespace"]
    is_bare = request.name == network.name and not network.data_plane.has_daemon
    if is_bare and _has_nads(cluster, network, namespace):
        return None
    if _has_wrong_prefix(cluster, network, namespace, home):
        text = f"The pod names {network.name} in the namespace {namespace}, which does not have it."
        return Cause(text, f"Take `{namespace}/` out of {NETWORKS_ANNOTATION}. {_where(cluster, pod, network)}")
    if not _admits(cluster, network, namespace):
        return _outside(cluster, network, namespace)
    text = f"Namespace {namespace} lacks the NADs of {network.name}: it is new, or they were deleted."
    return Cause(text, f"{network.hold()} To make them, {cluster.run}.".strip())


def _outside(cluster: Cluster, network: NetworkRecord, namespace: str) -> Cause:
    tenancy = _tenancy(network)
    if tenancy.is_only_listed:
        listed = join_names(tenancy.listed, 5)
        text = f"Namespace {namespace} is not in spec.namespaces of MultiNicNetwork {network.name} ({listed})."
        fix = f"Add it there and {cluster.run}, or start the pod in one of those."
    else:
        text = f"Namespace {namespace} is outside {tenancy.fields} of MultiNicNetwork {network.name}."
        fix = f"Label it to match {json.dumps(tenancy.selector)}, and {cluster.run}."
    return Cause(text, f"{network.hold()} {fix}".strip())


def _has_nads(cluster: Cluster, network: NetworkRecord, namespace: str) -> bool:
    return any(cluster.nad(namespace, network.nad_of(rail)) for rail in network.rails)


def _has_wrong_prefix(cluster: Cluster, network: NetworkRecord, namespace: str, home: str) -> bool:
    """Whether the pod names the network in another namespace, to which no run will bring it."""
    will_have_it = namespace in cluster.namespaces and _admits(cluster, network, namespace)
    return namespace != home and not will_have_it and not _has_nads(cluster, network, namespace)


def _admits(cluster: Cluster, network: NetworkRecord, namespace: str) -> bool:
    """Whether the next run gives the namespace the network's NADs."""
    found = cluster.namespaces.get(namespace)
    return _tenancy(network).admits(namespace, labels_of(found) if found else {})


def _tenancy(network: NetworkRecord) -> Tenancy:
    return Tenancy.of(network.resource.get("spec") or network.spec)
