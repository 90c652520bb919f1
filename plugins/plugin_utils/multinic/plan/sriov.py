"""The SR-IOV Network Operator's objects for a network: a policy that makes its VFs, and a SriovNetwork."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from ....module_utils.common import drop_empty
from ....module_utils.contract import Nic
from ...engine.findings import Refusal
from ...engine.kube import changes
from ...engine.kube.changes import Change
from ...engine.kube.objects import APPLIED, ROLE_LABEL, Kind, Obj, Ref, annotations_of, labels_of, with_metadata
from ...engine.role import View
from ..model.cni_config import (
    GENERATED_LABEL,
    NETWORK_LABEL,
    RESOURCE_ANNOTATION,
    attachment_name,
    rail_resource,
    sriov_resource,
)
from ..model.context import PlanContext
from ..model.kinds import NETWORK, POD, ROLE, SRIOV_NETWORK, SRIOV_POLICY, SRIOV_STATE
from ..model.ledger import Rail
from ..model.network import Network
from ..model.plugin_spec import SRIOV_NETWORK_ARGS, SRIOV_POLICY_ARGS

_CAPABLE = {"feature.node.kubernetes.io/network-sriov.capable": "true"}
_FIELDS = (*SRIOV_NETWORK_ARGS, *SRIOV_POLICY_ARGS)


def plan_sriov(
    name: str, network: Network | None, rails: list[Rail], view: View, context: PlanContext
) -> tuple[list[Change], list[Change]]:
    """What to write, and what to delete. Without a network, everything of that name goes."""
    subject, writes, wanted = str(Ref(NETWORK, name)), [], set()
    # The operator has no part in a rail whose VFs host.vfs makes.
    operated = [rail for rail in rails if not (network and network.makes_vfs(rail.key))]
    if network and network.plugin_type == "sriov" and (operated or not rails):
        if SRIOV_NETWORK in view.missing or SRIOV_POLICY in view.missing:
            raise Refusal(SRIOV_NETWORK.how_to_install)
        for kind, obj in sriov_objects(network, operated, list(view.live[SRIOV_STATE].values()), context):
            live = view.live[kind].get(kind.ref(obj))
            wanted.add(kind.ref(obj))
            if live is None:
                writes += changes.apply(ROLE.name, kind, obj, None, subject) if "spec" in obj else []
            elif labels_of(live).get(GENERATED_LABEL) != "true":
                raise Refusal(f"metadata.name collides with {kind.ref(obj)}, which is not ours. Rename the network.")
            elif "spec" in obj:
                writes += _update(kind, obj, live, subject)
    ours = [
        (kind, obj)
        for kind in (SRIOV_NETWORK, SRIOV_POLICY)
        for ref, obj in view.live[kind].items()
        if ref not in wanted
    ]
    deletes = [
        change
        for kind, obj in ours
        if labels_of(obj).get(NETWORK_LABEL) == name
        for change in changes.delete(ROLE.name, kind, obj, subject)
    ]
    return writes, [] if context.hold_removals else deletes


def resource_prefix(network: Network, view: View, context: PlanContext, nads: Iterable[Obj]) -> str:
    """Returns the prefix that the operator's pod is given. While it has no pod, that of the network's NADs stands."""
    for ref, pod in view.live[POD].items():
        if ref.namespace == context.variables.sriov_namespace and pod["sriovPrefix"]:
            return str(pod["sriovPrefix"])
    named = {rail.resource_name for rail in network.rails}
    published = {annotations_of(nad).get(RESOURCE_ANNOTATION, "") for nad in nads} - named
    prefixes = (resource.partition("/") for resource in sorted(published))
    ours = re.compile(rf"{re.escape(sriov_resource(network))}(_\d+)?")
    return next((prefix for prefix, _slash, name in prefixes if ours.fullmatch(name)), "")


def sriov_objects(
    network: Network, rails: list[Rail], states: list[Obj], context: PlanContext
) -> Iterator[tuple[Kind, Obj]]:
    """A policy has no spec while none of its NICs is known: an empty selector would take every NIC."""
    args, devices = network.args, _root_devices(rails, states, context)
    if network.data_plane.has_daemon:
        groups = [
            (network.name, sriov_resource(network), sorted(set().union(*devices.values())), "resourceName" not in args)
        ]
    else:
        # A policy selects by PCI address on every node. A rail with a resourceName gets none.
        rails_at = Counter(address for addresses in devices.values() for address in addresses)
        selected = (devices[rail.index] for rail in rails if not network.rail(rail.key).resource_name)
        if any(rails_at[address] > 1 for addresses in selected for address in addresses):
            raise Refusal(
                "One PCI address serves different rails on different nodes. Write your own policies, "
                "and set spec.rails[].resourceName."
            )
        groups = [
            (
                attachment_name(network.name, rail),
                rail_resource(network, rail).partition("/")[2],
                sorted(devices[rail.index]),
                not network.rail(rail.key).resource_name,
            )
            for rail in rails
        ]
    for name, resource, addresses, makes_vfs in groups:
        selection = {
            "nodeSelector": _CAPABLE | network.spec.get("nodeSelector", {}),
            "nicSelector": {"rootDevices": addresses},
        }
        policy = {"resourceName": resource, "numVfs": 1, **selection, **_given(args, SRIOV_POLICY_ARGS)}
        if makes_vfs:
            yield SRIOV_POLICY, _new(SRIOV_POLICY, name, network, context, policy if addresses else None)
        yield (
            SRIOV_NETWORK,
            _new(
                SRIOV_NETWORK,
                f"{name}-net",
                network,
                context,
                {"resourceName": resource, **_given(args, SRIOV_NETWORK_ARGS)},
            ),
        )


def _update(kind: Kind, wanted: Obj, live: Obj, subject: str) -> list[Change]:
    # What the operator's webhook filled in stays: taking it out would only bring it back.
    stated = {key for key in _FIELDS if key in live["spec"] and key != "priority" and live["spec"][key]}
    spec = {key: value for key, value in live["spec"].items() if key not in stated} | wanted["spec"]
    if "nicSelector" in spec:
        # Dropping a NIC makes the operator drain its node, and one that is not seen now may only be unknown.
        earlier = live["spec"].get("nicSelector", {})
        # So does adding one, which must not follow from a mere takeover.
        added = spec["nicSelector"]["rootDevices"] if APPLIED in annotations_of(live) else []
        spec["nicSelector"] = earlier | drop_empty(
            {"rootDevices": list(dict.fromkeys(earlier.get("rootDevices", []) + added))}
        )
    return changes.patch(
        kind, with_metadata(live, labels_of(wanted) | {ROLE_LABEL: ROLE.name}) | {"spec": spec}, live, subject
    )


def _root_devices(rails: list[Rail], states: list[Obj], context: PlanContext) -> dict[int, set[str]]:
    reported = {
        (state["metadata"]["name"], nic.get("name")): nic["pciAddress"]
        for state in states
        for nic in state.get("status", {}).get("interfaces", ())
    }
    devices: dict[int, set[str]] = defaultdict(set)
    for rail in rails:
        for block in rail.active():
            facts = next(
                (nic for nic in context.hosts[block.node].nics if nic["interfaceName"] == block.port.interface), Nic()
            )
            address = reported.get((block.node, block.port.interface)) or facts.get("pciAddress")
            devices[rail.index].update([address] if address else [])
    return devices


def _given(args: Obj, names: Obj) -> Obj:
    return {name: args[name] for name in names if args.get(name)}


def _new(kind: Kind, name: str, network: Network, context: PlanContext, spec: Obj | None) -> Obj:
    obj = kind.new(name, context.variables.sriov_namespace, **({"spec": spec} if spec else {}))
    return with_metadata(obj, {GENERATED_LABEL: "true", NETWORK_LABEL: network.name})
