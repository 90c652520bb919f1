"""Saving the ledgers, the facts and the resources as files, and putting back what the cluster has lost."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ...engine.findings import Finding, Refusal, RunError, StoppedBeforeWrite, join_names, warning
from ...engine.kube.changes import Change, Write
from ...engine.kube.conditions import timestamp
from ...engine.kube.objects import APPLIED, Kind, Obj, Ref, Snapshot, annotations_of
from ...engine.kube.platform import PLATFORM_KINDS
from ...engine.offline.saved_state import portable, saved_file, unserved_file, without_annotations
from ...engine.overrides import unneeded
from ...engine.role import Plan, View
from ..model.kinds import (
    API_SERVICE,
    HOST_INTERFACE,
    LEDGER,
    NAMESPACE,
    NETWORK,
    NIC_POLICY,
    NODE,
    POLICY_KINDS,
    ROLE,
    SERVICE_RANGE,
    SRIOV_STATE,
)
from ..model.ledger_spec import parse_ledger
from ..model.neighbors import NEIGHBORS
from ..plan.quarantine import STATUS_FIELD

# A ledger is no use without its network: the next run would take that for deleted, and remove it.
RESTORED = (*ROLE.intent, LEDGER)
# Other people's objects, of which a rendering needs a few fields.
_CONTEXT = {
    replace(NODE, transform=None): ("spec.podCIDRs", "status.addresses", "metadata.labels", "metadata.uid"),
    replace(NAMESPACE, transform=None): ("metadata.labels", "metadata.uid"),
    SERVICE_RANGE: ("spec.cidrs",),
    API_SERVICE: ("spec.clusterIPs",),
    SRIOV_STATE: ("status.interfaces",),
    NIC_POLICY: ("spec.sriovDevicePlugin",),
    **dict.fromkeys(PLATFORM_KINDS, ("status.history", "status.desired", "status.controlPlaneTopology")),
}
READ_TO_SAVE = (*RESTORED, *_CONTEXT, *POLICY_KINDS)
_NEVER_SERVED = {
    "computeResults": [],
    "discovery": {"existDaemon": 0, "infoAvailable": 0, "cidrProcessed": 0},
    "configStatus": "WaitForConfig",
    "routeStatus": "Unknown",
}


@dataclass
class Restoration(Plan):
    # Written after the stages, and the ledgers after these.
    statuses: dict[Ref, Obj] = field(default_factory=dict)
    ledgers: list[Change] = field(default_factory=list)


def saved_files(live: Snapshot, unserved: list[Kind], earlier: Snapshot) -> dict[str, str]:
    """`earlier` is what the directory holds now. A good copy is never replaced by the traces of an accident."""
    if not is_same_cluster(live, earlier):
        raise RunError("multinic_state_dir was saved from another cluster. Check the context, or empty the directory.")
    wiped = not live[HOST_INTERFACE] and not live[LEDGER]
    lost = [
        ref.name
        for ref in earlier[LEDGER].keys() - live[LEDGER].keys()
        if wiped or Ref(NETWORK, ref.name) in live[NETWORK]
    ]
    if lost:
        raise RunError(
            f"The cluster has lost the ledger of {join_names(lost)}, and saving would delete the copy. "
            "Run multinic.gitops.restore or multinic.gitops.multinic first, or empty multinic_state_dir."
        )
    _check_ledgers(live, "The cluster's")
    objects = {ref: portable(obj) for kind in RESTORED for ref, obj in live[kind].items()}
    for ref, network in live[NETWORK].items():
        objects[ref] |= {"status": quarantine} if (quarantine := _quarantine_of(network)) else {}
    objects |= {ref: _excerpt(ref, obj, paths) for kind, paths in _CONTEXT.items() for ref, obj in live[kind].items()}
    policies = unserved_file(kind for kind in unserved if kind in POLICY_KINDS)
    return dict([policies, *(saved_file(ref, obj) for ref, obj in objects.items())])


def plan_restoration(view: View, saved: Snapshot, allow_other_cluster: bool) -> Restoration:
    """Only what is missing. What the cluster has is newer than any copy."""
    if not any(saved[kind] for kind in RESTORED):
        raise RunError("multinic_state_dir holds nothing to restore. Give what multinic.gitops.save has written.")
    if not (allow_other_cluster or is_same_cluster(view.live, saved)):
        raise StoppedBeforeWrite(
            "multinic_state_dir was saved from another cluster. Check the context. If the cluster has been rebuilt, "
            "set multinic_restore_other_cluster=true."
        )
    _check_ledgers(saved, "The saved")
    plan, missing = Restoration(), []
    if allow_other_cluster and is_same_cluster(view.live, saved):
        plan.findings.append(unneeded("multinic_restore_other_cluster"))
    for ref, obj in (item for kind in RESTORED for item in saved[kind].items()):
        live = view.live[ref.kind].get(ref)
        if live is None:
            write = Write.APPLY if APPLIED in annotations_of(obj) else Write.RECORD
            missing.append(Change(write, ref, portable(obj), None, _subject(ref)))
        elif ref.kind == LEDGER and live.get("spec") != obj["spec"]:
            plan.findings.append(_kept(ref))
    plan.stages = _with_neighbors_apart([change for change in missing if change.ref.kind != LEDGER])
    plan.ledgers = [change for change in missing if change.ref.kind == LEDGER]
    for change in plan.ledgers:
        network = Ref(NETWORK, change.ref.name)
        status = view.live[NETWORK].get(network, {}).get("status", {})
        # Blocks may have gone out since the copy was made. A status that is ahead of the ledger makes runs ask
        # every node what it holds before they allocate another.
        serial = max(status.get("ledgerSerial", 0), saved[LEDGER][change.ref]["spec"].get("serial", 0) + 1)
        news = {"message": "Its ledger is restored, and awaits a run.", "lastSyncTime": timestamp(view.now)}
        plan.statuses[network] = _NEVER_SERVED | status | news | {"ledgerSerial": serial}
    for ref, obj in saved[NETWORK].items():
        status = view.live[NETWORK].get(ref, {}).get("status", {})
        # A status that has a verification's result is newer than the copy.
        if (quarantine := _quarantine_of(obj)) and not status.keys() & {"verification", STATUS_FIELD}:
            news = {"message": "Its quarantine is restored, and awaits a run.", "lastSyncTime": timestamp(view.now)}
            plan.statuses[ref] = plan.statuses.get(ref, _NEVER_SERVED | status | news) | quarantine
    return plan


def _quarantine_of(network: Obj) -> Obj:
    """Returns the part of a network's status that no run could work out again."""
    return {key: value for key, value in network.get("status", {}).items() if key == STATUS_FIELD}


def _with_neighbors_apart(creations: list[Change]) -> list[list[Change]]:
    """Returns two stages. The main job's next apply would remove an annotation that was applied with the rest."""
    first, second = [], []
    for change in creations:
        whole = change.desired or {}
        text = annotations_of(whole).get(NEIGHBORS) if change.write is Write.APPLY else None
        first.append(replace(change, desired=without_annotations(whole, NEIGHBORS)) if text else change)
        if text:
            addition = {"op": "add", "path": f"/metadata/annotations/{NEIGHBORS.replace('/', '~1')}", "value": text}
            second.append(replace(change, write=Write.PATCH, live=first[-1].desired, operations=(addition,)))
    return [first, second]


def is_same_cluster(one: Snapshot, other: Snapshot) -> bool:
    """True also where one of them does not say."""
    marks = (found[NAMESPACE].get(Ref(NAMESPACE, "kube-system")) for found in (one, other))
    return len({mark["metadata"].get("uid") for mark in marks if mark} - {None, ""}) < 2


def _check_ledgers(objects: Snapshot, whose: str) -> None:
    for ref, obj in objects[LEDGER].items():
        try:
            parse_ledger(ref.name, obj.get("spec", {}))
        except Refusal as refusal:
            raise StoppedBeforeWrite(f"{whose} {refusal}") from None


def _subject(ref: Ref) -> str:
    """A ledger is not restored if its network cannot be."""
    return str(Ref(NETWORK, ref.name) if ref.kind == LEDGER else ref)


def _kept(ref: Ref) -> Finding:
    return warning(str(ref), f"It differs from the copy, and is kept. To go back to the copy, first delete {ref}.")


def _excerpt(ref: Ref, obj: Obj, paths: tuple[str, ...]) -> Obj:
    result = ref.kind.new(ref.name, ref.namespace)
    for section, _dot, key in (path.partition(".") for path in paths):
        if key in obj.get(section, {}):
            result.setdefault(section, {})[key] = obj[section][key]
    return result
