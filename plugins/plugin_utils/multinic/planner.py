"""The role's planner: the cluster, the intent and the nodes' facts in; a plan out."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..engine import changes
from ..engine.changes import Change
from ..engine.findings import failure
from ..engine.objects import Obj, Ref
from ..engine.role import Plan, View
from .advice import advise
from .kinds import DEVICE_CLASS, HOST_INTERFACE, LEDGER, NAMESPACE, NETWORK, POD, ROLE
from .network_plan import Fate, NetworkPlan, NetworkPlanner, read_ledgers
from .roster import fill_roster
from .usage import Usage
from .world import Policy, Visit, World, parse_device_class


@dataclass
class MultinicPlan(Plan):
    world: World = field(default_factory=lambda: World({}))
    networks: list[NetworkPlan] = field(default_factory=list)
    # The role's own objects as they were read, which the last step needs again.
    live: dict[Ref, Obj] = field(default_factory=dict)


def plan(view: View, visits: list[Visit], policy: Policy) -> MultinicPlan:
    world = World(
        hosts={},
        usage=Usage(view.live[POD].values()),
        policy=policy,
        now=view.now,
        cluster=view.live[NAMESPACE].get(Ref(NAMESPACE, "kube-system"), {}).get("metadata", {}).get("uid", ""),
        hold_removals=view.hold_removals,
        multus_mounts={pod["nodeName"]: pod["multusMounts"] for pod in view.live[POD].values() if pod["multusMounts"]},
    )
    world.device_classes = {
        ref.name: parse_device_class(obj["spec"]) for ref, obj in view.intent.items() if ref.kind == DEVICE_CLASS
    }
    by_name = read_ledgers(view)
    in_ledgers = {node for network in by_name.values() if network.ledger for node in network.ledger.nodes()}
    roster = fill_roster(world, view, visits, in_ledgers)
    NetworkPlanner(view, world, by_name).plan_all()
    networks = [by_name[name] for name in sorted(by_name)]

    live = {ref: obj for kind in (NETWORK, LEDGER, HOST_INTERFACE) for ref, obj in view.live[kind].items()}
    result = MultinicPlan(world=world, networks=networks, live=live, findings=roster.findings, untouched=roster.refused)
    records: list[Change] = []
    for network in networks:
        if network.network:
            network.findings += advise(network, network.network, world)
        if network.refusal:
            result.untouched.add(network.ref)
        if network.fate not in (Fate.PAUSED, Fate.FOREIGN):
            records += record_ledger(network, live.get(network.ledger_ref))
        result.findings += network.findings
    _keep_device_classes_in_use(result, view)
    result.inert = bool(networks) and all(network.refusal and not network.ledger for network in networks)
    result.stages = [records, roster.changes + [change for network in networks for change in network.nads.withdraw]]
    return result


def record_ledger(network: NetworkPlan, live: Obj | None) -> list[Change]:
    """Raises the ledger's serial if it differs from the stored one."""
    ledger = network.ledger
    if ledger is None or (live and ledger is network.before):
        return []
    spec = ledger.to_spec()
    if live is None or spec != live["spec"]:
        spec["serial"] = ledger.serial = ledger.serial + 1
    return changes.record(ROLE.name, LEDGER, LEDGER.new(network.name, spec=spec), live, str(network.ref))


def _keep_device_classes_in_use(result: MultinicPlan, view: View) -> None:
    specs = [obj["spec"] for ref, obj in view.intent.items() if ref.kind == NETWORK]
    for name in {
        part["deviceClass"] for spec in specs for part in (spec, *spec.get("rails", ())) if "deviceClass" in part
    }:
        ref = Ref(DEVICE_CLASS, name)
        if ref in view.live[DEVICE_CLASS] and ref not in view.intent and ref not in view.invalid:
            result.untouched.add(ref)
            result.findings.append(
                failure(str(ref), "It is gone from the manifests, but a network names it. Put it back.")
            )
