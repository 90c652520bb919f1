"""The kernel lets a NIC carry macvlan or ipvlan, never both, and ipvlan in one mode at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ....module_utils.common import parse_object
from ...engine.findings import Finding, Refusal, join_names
from ...engine.kube.objects import Obj, Ref
from ..model.context import PlanContext
from ..model.ledger import Ledger
from ..model.network import Network
from ..model.network_plan import NetworkPlan, NetworkState
from ..model.usage import count_pods

_KINDS = {"macvlan": "macvlan", "macvtap": "macvlan", "ipvlan": "ipvlan", "ipvtap": "ipvlan", "aws-ipvlan": "ipvlan"}


class Driver(NamedTuple):
    # Empty for a plugin that stacks nothing on the NIC.
    kind: str = ""
    # Only where the whole NIC has it: ipvlan's, and macvlan's passthru.
    mode: str = ""

    def __str__(self) -> str:
        return f"{self.kind} {self.mode}".strip()

    def clashes_with(self, other: Driver) -> bool:
        return bool(self.kind and other.kind) and (self != other or self.mode == "passthru")


def driver_of(plugin_type: object, mode: object) -> Driver:
    kind = _KINDS.get(str(plugin_type), "")
    if kind == "ipvlan":
        return Driver(kind, str(mode or "l2"))
    return Driver(kind, "passthru" if mode == "passthru" else "")


def check_driver(
    plan: NetworkPlan, network: Network, ledger: Ledger, others: Iterable[tuple[NetworkPlan, Obj]], context: PlanContext
) -> None:
    """Refuses a clash that this spec would bring about. Each of the `others` comes with its intent's spec."""
    wanted, before = _of_spec(network.spec), _accepted(plan)
    uses = context.usage.of(network.name)
    if (
        before != wanted
        and before.clashes_with(wanted)
        and uses
        and not context.allows("allow_removal_in_use", network.name)
    ):
        raise Refusal(
            f"spec.plugin is {wanted}, and {count_pods(uses, 'has', 'have')} {before} on the same NICs, "
            "which take one at "
            f"a time. Stop them, or set multinic_allow_removal_in_use={network.name}."
        )
    # What was served already stays so, and what the operator served. report_clashes tells of those.
    is_edited = plan.before is None or plan.before.accepted not in ("", ledger.accepted)
    if not is_edited or (plan.before is None and plan.recorded_plane):
        return
    added = _nics(ledger) - (_nics(plan.before) if before == wanted else set())
    for other, intent in others:
        if other.state is NetworkState.TERMINATING and not context.usage.of(other.name):
            continue
        theirs = _of_spec(other.network.spec) if other.network else _accepted(other)
        # One that is planned later may be changing to our driver in the same run.
        is_following = not other.network and intent and not wanted.clashes_with(_of_spec(intent))
        shared = added & _nics(other.ledger) if wanted.clashes_with(theirs) and not is_following else set()
        if shared:
            node, nic = min(shared)
            raise Refusal(
                f"spec.plugin is {wanted}, and network {other.name} has {theirs} on {nic} of Node {node}. A NIC takes "
                f"one of them at a time. {_way_to_share(wanted, theirs)}"
            )


def report_clashes(plans: list[NetworkPlan], foreign_nads: dict[Ref, Obj], context: PlanContext) -> None:
    """Adds a fault wherever something else holds a rail's NIC with another driver now."""
    foreign = list(_foreign_drivers(foreign_nads))
    for plan in plans:
        ours = _of_spec(plan.network.spec) if plan.network else Driver()
        if not ours.kind:
            continue
        for other in plans:
            theirs = _of_spec(other.network.spec) if other.network else _accepted(other)
            if other is not plan and other.ledger and ours.clashes_with(theirs):
                _report_network(plan, ours, other, theirs, context)
        for ref, nic, theirs in foreign:
            if ours.clashes_with(theirs):
                nodes = {use.node for use in context.usage.through(ref.name, ref.namespace) if use.addresses}
                _contest(plan, {(node, nic) for node in nodes}, f"Pods of {ref} hold it with {theirs}", ours)
        for node, nic, device, kind in _stacked_devices(context):
            if kind != ours.kind:
                _contest(plan, {(node, nic)}, f"The node's own {device} holds it with {kind}", ours)


def _report_network(plan: NetworkPlan, ours: Driver, other: NetworkPlan, theirs: Driver, context: PlanContext) -> None:
    shared = _nics(plan.ledger) & _nics(other.ledger)
    if shared and other.state is not NetworkState.TERMINATING:
        message = (
            f"It has {ours} on NICs where network {other.name} has {theirs}, "
            f"on {join_names({node for node, _nic in shared}, 3)}. "
            f"Only one of them works on a node at a time. {_way_to_share(ours, theirs)}"
        )
        plan.findings.append(Finding(str(plan.ref), message, fails=False, is_tolerated_failure=True))
    held = {
        (block.node, block.port.master)
        for rail in (other.ledger.rails if other.ledger else ())
        for block in rail.blocks.values()
        if any(use.addresses for use in context.usage.of(other.name, block.node, rail.index))
    }
    _contest(plan, held, f"Pods of network {other.name} hold it with {theirs}", ours)


def _way_to_share(ours: Driver, theirs: Driver) -> str:
    exception = " (not passthru)" if "passthru" in (ours.mode, theirs.mode) else ""
    return f"Give both the same plugin and mode{exception}, or select other NICs."


def _contest(plan: NetworkPlan, nics: set[tuple[str, str]], holder: str, ours: Driver) -> None:
    for node, nic in sorted(nics):
        for rail in plan.published:
            block = rail.blocks.get(node)
            if block and block.is_active and block.port.master == nic:
                plan.add_fault(node, rail, f"{nic} cannot take {ours}. {holder}.", is_passing=True)


def _foreign_drivers(nads: dict[Ref, Obj]) -> Iterator[tuple[Ref, str, Driver]]:
    for ref, nad in nads.items():
        config = parse_object(nad.get("spec", {}).get("config"))
        plugins = config.get("plugins", [config])
        first = plugins[0] if isinstance(plugins, list) and plugins else None
        if isinstance(first, dict) and isinstance(first.get("master"), str):
            yield ref, first["master"], driver_of(first.get("type"), first.get("mode"))


def _stacked_devices(context: PlanContext) -> Iterator[tuple[str, str, str, str]]:
    for host in context.hosts.values():
        for nic in host.nics:
            if nic.get("kind") in _KINDS and "parent" in nic and not nic.get("missing"):
                yield host.name, nic["parent"], nic["interfaceName"], _KINDS[nic["kind"]]


def _of_spec(spec: Obj) -> Driver:
    plugin = spec.get("plugin", {})
    return driver_of(plugin.get("type"), plugin.get("args", {}).get("mode"))


def _accepted(plan: NetworkPlan) -> Driver:
    return _of_spec(parse_object(plan.before.accepted if plan.before else ""))


def _nics(ledger: Ledger | None) -> set[tuple[str, str]]:
    rails = ledger.rails if ledger else []
    return {(block.node, block.port.master) for rail in rails for block in rail.blocks.values() if block.is_active}
