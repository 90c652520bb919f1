"""What an edit of a network means for the pods that are on it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ....module_utils.common import parse_object
from ....module_utils.contract import Nic, merge_links
from ...engine.findings import Refusal
from ...engine.kube.objects import Obj
from ...engine.report.summary import Detail, Entry
from ..model.capacity import with_defaults
from ..model.context import Host, PlanContext
from ..model.kinds import NETWORK
from ..model.ledger import Block, Ledger, Rail
from ..model.network_plan import NetworkPlan, NetworkState
from ..model.usage import Use, count_pods
from ..plan.drivers import Driver, driver_of
from ..plan.nic_changes import interruptions, links_of

# Fields that say who gets the network or how it is sized, and nothing of a pod's interfaces.
_NOT_OF_PODS = {"namespaces", "namespaceSelector", "nodeSelector", "pinnedBlocks", "admission", "capacity"}


class _Fate(NamedTuple):
    # A pod is listed under the gravest that it meets, which sorts first.
    rank: int
    # The verb after "would", after one pod and after several.
    verbs: tuple[str, str, str]
    rest: str
    # What new pods get.
    for_new_pods: str = ""


_KEEP = ("keep", "keeps", "keep")
_UNTOUCHED = _Fate(3, _KEEP, "running, untouched.")
_OLD_SETTINGS = _Fate(2, _KEEP, "running with the old settings.", "the edit")


def _interrupted(cause: str) -> _Fate:
    return _Fate(0, ("be", "is", "are"), f"interrupted {cause}.")


def edits_in_cluster(plans: list[NetworkPlan]) -> list[Entry]:
    """Returns the edits since the ledgers' accepted specs, also those that kubectl or Argo CD has applied."""
    entries = []
    for plan in plans:
        if not (plan.before and plan.before.accepted and plan.ledger):
            continue
        old, is_held = parse_object(plan.before.accepted), bool(plan.refused_spec)
        new = _completed(plan.refused_spec) if is_held else parse_object(plan.ledger.accepted)
        if old != new:
            verb = "has been edited in the cluster" + (", and the edit is held back" if is_held else "")
            specs = {"spec": old}, {"spec": new}
            entries.append(
                Entry(verb, NETWORK.name, "", plan.name, *specs, Detail.INTENT, is_ours=False, is_held=is_held)
            )
    return entries


def _completed(spec: Obj) -> Obj:
    """Returns the spec as a ledger would hold it."""
    try:
        return with_defaults(spec)
    except Refusal:
        return spec


def pod_lines(plans: list[NetworkPlan], context: PlanContext, check_mode: bool) -> list[str]:
    lines = []
    ledgers = [plan.ledger for plan in plans if plan.ledger]
    takes_nodes = bool(context.variables.decommission_nodes or context.variables.replace_nodes)
    for plan in plans:
        before, ledger, uses = plan.before, plan.ledger, context.usage.of(plan.name)
        if before is None or plan.state not in (NetworkState.ACTIVE, NetworkState.TERMINATING):
            continue
        if ledger is None or plan.state is NetworkState.TERMINATING:
            if before.removed_at is not None:
                continue
            fates = {use: _interrupted("by the network's removal") for use in uses}
        elif takes_nodes or before.accepted not in ("", ledger.accepted):
            fates = dict(_Edit(before, ledger, ledgers, context).fates())
        else:
            continue
        lines += [f"{plan.name}: {line}" for line in _sentences(fates, check_mode)]
    return lines


def _sentences(fates: dict[Use, _Fate], check_mode: bool) -> list[str]:
    gravest: dict[str, tuple[_Fate, Use]] = {}
    for use, fate in fates.items():
        if use.pod not in gravest or fate < gravest[use.pod][0]:
            gravest[use.pod] = fate, use
    by_fate = defaultdict(list)
    for fate, use in gravest.values():
        by_fate[fate].append(use)
    lines = []
    for fate, uses in sorted(by_fate.items()):
        pods = f"{count_pods(uses)} would {fate.verbs[0]}" if check_mode else count_pods(uses, *fate.verbs[1:])
        new = f" New pods {'would get' if check_mode else 'get'} {fate.for_new_pods}." if fate.for_new_pods else ""
        lines.append(f"{pods} {fate.rest}{new}")
    return lines or ["no pod is running on it."]


class _Edit:
    def __init__(self, before: Ledger, ledger: Ledger, ledgers: list[Ledger], context: PlanContext) -> None:
        self._before, self._ledger, self._ledgers, self._context = before, ledger, ledgers, context
        self._old, self._new = parse_object(before.accepted), parse_object(ledger.accepted)
        edited = {key for key in {*self._old, *self._new} if self._old.get(key) != self._new.get(key)}
        self._usual = _OLD_SETTINGS if edited - _NOT_OF_PODS else _UNTOUCHED
        if _driver(self._old) != _driver(self._new) and _driver(self._old).clashes_with(_driver(self._new)):
            self._usual = _interrupted("because the NICs take one plugin and mode at a time")
        elif before.has_routes and not ledger.has_routes:
            self._usual = _interrupted("by the loss of the network's routes")

    def fates(self) -> Iterator[tuple[Use, _Fate]]:
        """Yields each use by a pod that is on a node, with the gravest that befalls it on any rail."""
        gravest: dict[Use, _Fate] = {}
        for rail in self._before.rails:
            for block in rail.active():
                if uses := self._context.usage.of(self._before.name, block.node, rail.index):
                    fate = min(self._usual, self._on(rail, block))
                    gravest |= {use: min(fate, gravest.get(use, fate)) for use in uses}
        yield from gravest.items()

    def _on(self, rail: Rail, old: Block) -> _Fate:
        host = self._context.hosts[old.node]
        new = next((block for one, block in self._ledger.blocks_of(old.node) if one.index == rail.index), None)
        # A block that is split stays routed until its pods have ended.
        if new and new.is_active and old.prefixes and not any(map(old.prefixes[0].covers, new.prefixes[:1])):
            return _interrupted("by the move of the node's block. A restart gives a pod a new address")
        if new is None or not new.is_active:
            return _interrupted("by the node's loss of the rail")
        nic = next((one for one in host.nics if one["interfaceName"] == old.port.interface), Nic())
        old_mtu = nic.get("mtu")
        new_mtu = (new.port.setup and new.port.setup.mtu) or old_mtu
        if old.port.setup and old.port.setup.mtu and not (new.port.setup and new.port.setup.mtu):
            new_mtu = nic.get("original", {}).get("mtu", old_mtu)
        if old_mtu and new_mtu and new_mtu < old_mtu:
            return _interrupted(f"by the drop of the NICs' MTU from {old_mtu} to {new_mtu}")
        if old.port.vlan != new.port.vlan:
            return _interrupted("by the move of new pods to another VLAN")
        if self._harms_nic(host, rail):
            return _interrupted("by the NICs' loss of their VFs, an address or their link")
        # The kernel gives every ipvlan link its NIC's new MTU.
        if new_mtu != old_mtu and _driver(self._old).kind == "ipvlan":
            return _Fate(1, ("get", "gets", "get"), f"the NICs' MTU of {new_mtu} at once.")
        had, gets = _args(self._old).get("mtu") or old_mtu, _args(self._new).get("mtu") or new_mtu
        if had and str(had) != str(gets):
            return _Fate(1, _KEEP, f"the old MTU of {had} until restarted.", str(gets))
        return _UNTOUCHED

    def _harms_nic(self, host: Host, rail: Rail) -> bool:
        wanted = merge_links(links_of(ledger, host) for ledger in self._ledgers)
        return any(interruptions(host, wanted, [replace(self._before, rails=[rail])], self._context))


def _args(spec: Obj) -> Obj:
    return dict(spec.get("plugin", {}).get("args") or {})


def _driver(spec: Obj) -> Driver:
    return driver_of(spec.get("plugin", {}).get("type"), _args(spec).get("mode"))
