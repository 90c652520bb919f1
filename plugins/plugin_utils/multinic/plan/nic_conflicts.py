"""Settings for NICs that cannot work, or that contradict another network's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations

from ....module_utils.common import parse_object
from ...engine.findings import Refusal
from ...engine.kube.objects import Obj
from ..ipam.conflicts import SET_ASIDE, usable
from ..model.addresses import Range, RangeSet, network_of
from ..model.context import PlanContext
from ..model.ledger import Ledger, Port, Rail
from ..model.network import Network
from ..model.network_plan import NetworkPlan
from ..model.nic_settings import IPV6_MTU, NicSettings, parse_settings


def check_settings(network: Network) -> None:
    """Refuses what the spec alone shows to be wrong."""
    kind = network.plugin_type
    named = [(f"spec.rails[{rail.name}]" if rail.name else "spec", rail.settings) for rail in network.rails]
    for path, settings in named or [("spec", network.settings)]:
        if settings is None:
            continue
        if not network.data_plane.has_cni_files:
            raise Refusal(
                f"{path} has host or vlan, and the {network.data_plane} data plane sets up no NIC. "
                "Remove them, or use spec.dataPlane node, for which an inline network must be made anew."
            )
        if settings.subnet and not network.spec.get("rails"):
            raise Refusal(
                "spec.host.subnet is set, and a NIC without an address is on no rail. "
                f"List spec.rails.{network.rails_caveat}"
            )
        if settings.mtu and network.args.get("mtu", 0) > settings.mtu:
            raise Refusal(
                f"spec.plugin.args.mtu is {network.args['mtu']}, above the {settings.mtu} of {path}.host.mtu. "
                "Change one of them."
            )
        if settings.mtu and settings.mtu < IPV6_MTU and any(subnet.version == 6 for subnet in network.subnets):
            raise Refusal(f"{path}.host.mtu is {settings.mtu}, and the pods' IPv6 needs {IPV6_MTU}. Raise it.")
        if settings.vlan and kind not in ("macvlan", "ipvlan", "sriov"):
            raise Refusal(f"{path}.vlan is set, and {kind} cannot tag. Use spec.plugin.type macvlan, ipvlan or sriov.")
        for argument, is_set, field in (("vlan", settings.vlan, "vlan"), ("numVfs", settings.vfs, "host.vfs")):
            if is_set and argument in network.args:
                raise Refusal(f"spec.plugin.args.{argument} and {path}.{field} are both set. Keep one.")
    for rail in network.rails or [network.rail("")]:
        if kind == "host-device" and network.makes_vfs(rail.key) and not rail.resource_name:
            raise Refusal(
                "host.vfs is set, so host-device hands each pod a VF, which a device plugin must choose. "
                "Set spec.rails[].resourceName to a resource of the SR-IOV device plugin, such as example.com/rail0."
            )


def check_subnets(network: Network, ledger: Ledger, others: list[Ledger], context: PlanContext) -> None:
    """Refuses NICs' subnets that overlap each other, or a range that pods or Services get their addresses from."""
    own = [(rail, rail.host_subnet) for rail in ledger.rails if rail.host_subnet]
    for (rail, subnet), (other_rail, other_subnet) in combinations(own, 2):
        if subnet.overlaps(other_subnet):
            raise Refusal(f"host.subnet of rails {rail.key} and {other_rail.key} overlap. Give each rail its own.")
    if own:
        taken = [(RangeSet([found]), purpose) for found, purpose in context.reserved_ranges if purpose != SET_ASIDE]
        taken += [
            (usable(found), f"spec.subnet of network {found.name}")
            for found in (ledger, *others)
            if found.config.get("subnet")
        ]
        for rail, subnet in own:
            for _ranges, purpose in (pair for pair in taken if pair[0].inside(subnet)):
                raise Refusal(f"host.subnet {subnet.cidr} of rail {rail.key} overlaps {purpose}. Choose another.")
    for other in others if network.subnets else ():
        for found in (rail.host_subnet for rail in other.rails if rail.host_subnet):
            if usable(ledger).inside(found):
                raise Refusal(f"spec.subnet overlaps host.subnet {found.cidr} of network {other.name}. Choose another.")


def check_cluster_stays_reachable(
    network: Network, ledger: Ledger, before: Ledger | None, in_use: list[tuple[Range, str]]
) -> None:
    """Refuses a new subnet for NICs that has a Node, a pod or the API's Service in it.

    Its route would take the traffic for them, while the run's own connection goes on working.
    """
    had = {rail.host_subnet for rail in before.rails} if before else set()
    for rail in ledger.rails:
        setups = (block.port.setup for block in rail.active())
        is_added = any(setup and setup.address and not setup.is_kept for setup in setups)
        if rail.host_subnet and is_added and rail.host_subnet not in had:
            for found, user in in_use:
                if rail.host_subnet.covers(found) and not network.excluded.inside(found):
                    exclude = " If that address is on this rail, add it to spec.ipam.excludeCIDRs."
                    raise Refusal(
                        f"host.subnet {rail.host_subnet.cidr} of rail {rail.key} overlaps {user} "
                        f"({found.text(found.first)}), which the nodes would no longer reach. Choose another."
                        f"{exclude if network.has_blocks else ''}"
                    )


def check_one_nic_a_subnet(ledger: Ledger, others: list[Ledger]) -> None:
    """Refuses to put two links of a node on one subnet, since its route can lead out of only one."""
    ours: dict[str, list[tuple[Port, str]]] = defaultdict(list)
    for node, _rail, port in _ports(ledger):
        if port.setup and port.setup.address and not port.setup.is_kept:
            ours[node].append((port, port.setup.address))
    for other in others if ours else ():
        for node, _rail, theirs in _ports(other):
            found = theirs.setup.address if theirs.setup else ""
            for port, address in ours.get(node, ()) if found else ():
                is_same_link = port.master == theirs.master or address == found
                if not is_same_link and network_of(address).overlaps(network_of(found)):
                    raise Refusal(
                        f"host.subnet gives {port.master} of Node {node} {address}, and network {other.name} has "
                        f"{found} on {theirs.master}. Give each its own subnet."
                    )


def check_agreement(network: Network, ledger: Ledger, others: Iterable[tuple[NetworkPlan, Obj]]) -> None:
    """Refuses settings that another network has otherwise for the same NIC. Each comes with its intent's spec."""
    if not ledger.nodes_with_setups():
        return
    ours = {(node, port.interface): (rail, port) for node, rail, port in _ports(ledger) if port.setup}
    for other, intent in others:
        # One that is planned later may be changing to our settings in the same run.
        later = {} if other.network else intent
        specs = filter(None, (parse_object(other.ledger.accepted if other.ledger else ""), later))
        pods_mtu = min((_pods_mtu(spec) for spec in specs), default=0)
        for node, their_rail, theirs in _ports(other.ledger):
            if (node, theirs.interface) not in ours:
                continue
            rail, port = ours[node, theirs.interface]
            settings = network.settings_of(rail.key) or NicSettings()
            differences = [
                (field, own, found)
                for field, own, found in _differences(port, theirs)
                if not _is_following(field, settings, later, their_rail)
            ]
            differences += [("mtu", settings.mtu, pods_mtu)] if settings.mtu and pods_mtu > settings.mtu else []
            for field, own, found in differences:
                raise Refusal(
                    f"host.{field} gives {port.interface} of Node {node} {own}, and network {other.name} has {found} "
                    "for it. Give both the same, set it in one of them only, or select other NICs."
                )


def _ports(ledger: Ledger | None) -> Iterator[tuple[str, Rail, Port]]:
    return ((block.node, rail, block.port) for rail in (ledger.rails if ledger else ()) for block in rail.active())


def _differences(ours: Port, theirs: Port) -> Iterator[tuple[str, object, object]]:
    if ours.setup and theirs.setup:
        pairs = [("mtu", ours.setup.mtu, theirs.setup.mtu), ("vfs", ours.setup.vfs, theirs.setup.vfs)]
        yield from ((field, own, found) for field, own, found in pairs if None not in (own, found) and own != found)
        own, found = ours.setup.address, theirs.setup.address
        if own and found and own != found and ours.master == theirs.master:
            yield "subnet", own, found


def _is_following(field: str, settings: NicSettings, intent: Obj, rail: Rail) -> bool:
    if not intent:
        return False
    written = next((found for found in intent.get("rails", ()) if found["name"] == rail.name), None)
    try:
        theirs = parse_settings(intent, written)
    except Refusal:
        return False
    return theirs is None or getattr(theirs, field) in (None, getattr(settings, field))


def _pods_mtu(spec: Obj) -> int:
    written = str(spec.get("plugin", {}).get("args", {}).get("mtu", ""))
    return int(written) if written.isdecimal() else 0
