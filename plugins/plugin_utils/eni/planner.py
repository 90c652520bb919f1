"""The part of a run that is only Kubernetes objects: PodNetworkings, policies and node records."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ..engine.findings import Refusal, failure, join_names, warning
from ..engine.kube.conditions import condition, timestamp
from ..engine.kube.objects import CRD, Obj, Ref, annotations_of
from ..engine.plan import admission, owned
from ..engine.role import Plan, View
from . import names, rivals, shared_addresses
from .catalog import Catalog, Networking
from .cloud import VSwitch
from .ctrl_config import ControlPlane
from .hosts import lingjun_warnings
from .kinds import AGENT_CONFIG, POD, POD_ENI, POD_NETWORKING, ROLE
from .mutation import pinned_zones
from .policies import SUBJECT, fitting, policies
from .settings import Settings


@dataclass(kw_only=True)
class EniPlan(Plan):
    catalog: Catalog
    statuses: dict[Ref, Obj] = field(default_factory=dict)


def plan(view: View, settings: Settings, vswitches: dict[str, VSwitch], plane: ControlPlane) -> EniPlan:
    result = EniPlan(catalog=Catalog.of(settings, view.live[AGENT_CONFIG].values()))
    result.findings += view.pause_notices()
    result.blockers += rivals.blockers(view, plane)
    try:
        shared_addresses.refuse_if_needed(view, result.catalog, plane)
        result.catalog.default_networks() if settings.serves_every_pod else result.catalog.defaults()
    except Refusal as refusal:
        result.blockers.append(str(refusal))
        return result
    result.findings += shared_addresses.missing_records(view, result.catalog) + lingjun_warnings(view)
    for ref in sorted(view.intent.keys() | view.invalid.keys(), key=str):
        _plan_networking(view, ref, vswitches, result)
    _plan_policies(view, result)
    return result


def newer_crds(view: View, shipped: list[Obj]) -> set[Ref]:
    """Those that a later Terway has installed."""

    def version(crd: Obj) -> list[int]:
        return [int(number) for number in re.findall("[0-9]+", annotations_of(crd).get(names.CRD_VERSION, ""))[:3]]

    return {CRD.ref(crd) for crd in shipped if version(view.live[CRD].get(CRD.ref(crd), crd)) > version(crd)}


def statuses(view: View, planned: EniPlan, written: dict[Ref, Obj]) -> dict[Ref, Obj]:
    """With a condition for the generation that the run has written, which a later Terway's CRD has no field for."""
    if Ref(CRD, f"{POD_NETWORKING.plural}.{POD_NETWORKING.group}") in planned.untouched:
        return planned.statuses
    result = {}
    for ref, status in planned.statuses.items():
        if live := written.get(ref) or view.live[POD_NETWORKING].get(ref):
            is_ready, message = status["status"] == "Ready", status.get("message", "")
            result[ref] = status | {
                "conditions": [condition(live, "Ready", is_ready, status["status"], message, view.now)]
            }
    return result


def _plan_networking(view: View, ref: Ref, vswitches: dict[str, VSwitch], result: EniPlan) -> None:
    catalog, live = result.catalog, view.live[POD_NETWORKING].get(ref)
    found, problem = None, view.invalid.get(ref, "")
    if not problem:
        try:
            found = catalog.read(view.intent[ref])
        except Refusal as refusal:
            problem = str(refusal)
            result.findings.append(failure(str(ref), view.located(ref, problem)))
            result.untouched.add(ref)
    if found is None and live:
        # A bad edit in Git must not move new pods off the network that the cluster still has.
        with suppress(Refusal):
            found = catalog.read(live)
    if found is None:
        found = Networking(ref.name, {}, {}, problem=problem)
    else:
        found = _located(found, vswitches, catalog.settings)
        result.findings += [failure(str(ref), view.located(ref, found.problem))] if found.problem else []
    catalog.networkings[ref.name] = found
    if ref not in view.paused:
        result.statuses[ref] = _status(found, vswitches, (live or {}).get("status", {}), view.now)


def _located(found: Networking, vswitches: dict[str, VSwitch], settings: Settings) -> Networking:
    listed = found.network["vSwitchOptions"]
    if unknown := set(listed) - vswitches.keys():
        place = f"the VPC {settings.vpc_id}" if settings.vpc_id else "eni_vswitch_zones"
        fix = "Correct the id." if settings.vpc_id else "Give its zone there, or correct the id."
        return replace(found, problem=f"spec.vSwitchOptions has {join_names(unknown)}, which {place} lacks. {fix}")
    # Offline, only the zones are known.
    if settings.ipv6 and (bare := {name for name in listed if vswitches[name].cidr and not vswitches[name].ipv6_cidr}):
        return replace(found, problem=f"spec.vSwitchOptions has {join_names(bare)}, without IPv6. Turn IPv6 on there.")
    return replace(found, zones=tuple(sorted({vswitches[name].zone for name in listed})))


def _status(found: Networking, vswitches: dict[str, VSwitch], earlier: Obj, now: int) -> Obj:
    status: Obj = {"status": "Fail", "message": found.problem}
    if not found.problem:
        listed = [{"id": name, "zone": vswitches[name].zone} for name in found.network["vSwitchOptions"]]
        status = {"status": "Ready", "vSwitches": listed}
    unchanged = all(earlier.get(name) == status.get(name) for name in ("status", "message", "vSwitches"))
    return status | {"updateAt": (unchanged and earlier.get("updateAt")) or timestamp(now)}


def _plan_policies(view: View, result: EniPlan) -> None:
    catalog, wanted = result.catalog, []
    if catalog.settings.admission:
        # Addresses without a pod come first, because theirs is the next to be created.
        records = sorted(view.live[POD_ENI].values(), key=lambda found: names.ABSENT_SINCE not in annotations_of(found))
        pins = pinned_zones(records)
        wanted = policies(view, catalog, fitting(pins))
        if left_out := len(pins) - len(fitting(pins)):
            message = f"{left_out} fixed addresses do not fit in the policy, so their pods may land in another zone."
            result.findings.append(warning(SUBJECT, message))
        if catalog.selecting() and not admission.mutating_kinds(view):
            message = "The cluster has no mutating policies, so selectors work only through multinic.gitops.eni_mutate."
            result.findings.append(warning(SUBJECT, message))
        message = "A pod like it would now be refused. Pass its manifest through multinic.gitops.eni_mutate."
        result.findings += [warning(str(ref), message) for ref, pod in view.live[POD].items() if _needs_filter(pod)]
    kinds = (*admission.VALIDATING_KINDS, *admission.mutating_kinds(view))
    result.stages += owned.sync(ROLE.name, view, kinds, wanted, apply=admission.apply)


def _needs_filter(pod: Obj) -> bool:
    """Terway's webhook wrote pod-networks too, with pod-networking beside it where a selector matched."""
    written = annotations_of(pod).keys()
    has_json = names.POD_NETWORKS in written or names.POD_NETWORKS_REQUEST in written
    return has_json and not written & {names.RENDERED, names.POD_NETWORKING}
