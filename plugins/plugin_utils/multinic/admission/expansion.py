"""What a network's bare name stands for in a pod's annotation. The policies and the filter both work from this."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from ...engine.kube.objects import Obj, Ref
from ..model.data_planes import DataPlane
from ..model.default_rails import default_rails
from ..model.kinds import NETWORKS_ANNOTATION, READY_PREFIX
from ..model.ledger import Rail
from ..model.tenancy import Tenancy, global_namespace

# A pod's choice of rails: for all of its networks, and for the one whose name follows the prefix.
RAILS_ANNOTATION, RAILS_PREFIX = "multinic.fms.io/rails", "rails.multinic.fms.io/"
# As `elsewhere`: each namespace is taken to have NADs of its own.
OWN = "*"
# Past this, the policy names no namespace: pods use the global NADs, or are taken to have their own.
MAX_LISTED_NAMESPACES = 200
MAX_INTERFACE = 15

# Each is filled in with str.format by the filter, and by concatenation in CEL.
IN_JSON = (
    f"{NETWORKS_ANNOTATION} names the whole network {{network}} in JSON, which is not expanded. "
    "Give an entry for each rail ({nads}), or use the comma-separated form."
)
BAD_CHOICE = (
    "The pod asks for the rails '{choice}' of {network}. "
    "In {key}, give a number from 1 to {count}, or some of these: {names}."
)
LONG_INTERFACE = (
    f"In {NETWORKS_ANNOTATION}, {{network}}@{{interface}} leaves no room for a rail's number. "
    "Shorten what follows the @ to {room} characters."
)
UNEXPANDED = (
    f"{NETWORKS_ANNOTATION} names the whole network {{network}}, and nothing has expanded it, "
    "so the pod cannot start. Write {rails} instead."
)


@dataclass(frozen=True)
class Attachment:
    nad: str
    # Its place among the rails, where those of the bare name come first, and what ends its interface's name.
    place: int
    suffix: str
    # What a pod may call it. Messages show the first.
    names: tuple[str, ...]
    resource: str
    # Empty where pods may go to any node.
    label: str


@dataclass(frozen=True)
class Expansion:
    name: str
    rails: tuple[Attachment, ...]
    # How many of them the bare name stands for.
    defaults: int
    # Namespaces that have the NADs. The UID, where one is given, tells a namespace from a later one of its name.
    local: dict[str, str] = field(default_factory=dict)
    # Whose NADs all other namespaces use. Empty where they cannot use the network.
    elsewhere: str = ""
    # Namespaces in which someone else's NAD has the network's name.
    taken: tuple[str, ...] = ()
    # The fields that keep some namespaces out.
    restricted_by: str = ""


def is_external(spec: Obj) -> bool:
    return bool(spec.get("admission", {}).get("expandedBy") == "external")


def has_label_gate(spec: Obj, data_plane: DataPlane) -> bool:
    """Whether pods require the nodes' ready labels."""
    return data_plane.has_cni_files and bool(spec.get("admission", {}).get("requireReadyNode", True))


def expansion_of(
    name: str,
    spec: Obj,
    data_plane: DataPlane,
    rails: Iterable[Rail],
    nads: dict[Ref, str],
    namespace_uids: dict[str, str],
    taken: Iterable[str] = (),
) -> Expansion | None:
    """`nads` are the network's per-rail NADs that exist, each with its device resource. None if there are none."""
    resources = {ref.name: resource for ref, resource in sorted(nads.items(), key=lambda item: item[0].namespace)}
    standing = sorted((rail for rail in rails if f"{name}-{rail.index}" in resources), key=lambda rail: rail.index)
    # With no node on any rail yet, pods wait for one that has them all.
    served = [
        rail
        for rail in standing
        if data_plane.has_inline_config or any(block.is_active for block in rail.blocks.values())
    ]
    usual = {rail.index for rail in default_rails(spec, served or standing)}
    places = sorted((rail.index for rail in served or standing), key=lambda index: index not in usual)
    is_gated = has_label_gate(spec, data_plane)
    attachments = tuple(
        Attachment(
            nad=(nad := f"{name}-{rail.index}"),
            place=places.index(rail.index),
            suffix=f"-{rail.index}",
            names=tuple(filter(None, (rail.name, nad, "" if rail.name else rail.net_address))),
            resource=resources[nad],
            label=READY_PREFIX + nad if is_gated else "",
        )
        for rail in served or standing
    )
    if not attachments:
        return None
    present: dict[str, set[str]] = defaultdict(set)
    for ref in nads:
        present[ref.namespace].add(ref.name)
    complete = sorted(found for found, names in present.items() if all(rail.nad in names for rail in attachments))
    local, elsewhere = _homes(spec, complete, namespace_uids)
    in_the_way = tuple(sorted(namespace for namespace in taken if elsewhere or namespace in local))
    return Expansion(name, attachments, len(usual), local, elsewhere, in_the_way, Tenancy.of(spec).fields)


def _homes(spec: Obj, complete: list[str], namespace_uids: dict[str, str]) -> tuple[dict[str, str], str]:
    are_few = len(complete) <= MAX_LISTED_NAMESPACES
    if Tenancy.of(spec).is_only_listed:
        return (dict.fromkeys(complete, ""), "") if are_few else ({}, OWN)
    shared = global_namespace(spec)
    if shared not in complete:
        return {}, OWN
    return {name: namespace_uids.get(name, "")[:8] for name in complete if are_few and name != shared}, shared
