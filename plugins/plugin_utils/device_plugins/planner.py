"""The whole plan of a run: node labels, DaemonSets and admission policies."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, fields, replace
from itertools import combinations
from typing import Any

from ..engine.findings import Finding, Refusal, RunError, failure, join_names, warning
from ..engine.hosts.matching import Visit, facts_by_node
from ..engine.kube.changes import Change, Write
from ..engine.kube.kinds import DAEMON_SET, NAMESPACE
from ..engine.kube.objects import Obj, Ref, annotations_of, with_metadata
from ..engine.plan import owned, workloads
from ..engine.plan.releases import proven_flags, with_proof
from ..engine.role import Plan, View
from . import releases, validation
from .daemon_sets import daemon_set_spec
from .fpga import Mapping
from .kinds import DEFAULT_NAMESPACE, DEPLOYMENT, DEVICE_OF, MAPPING_KINDS, NAME, NODE
from .mappings import is_served, read_mappings
from .model import API_VERSION, Device
from .nodes import Coverage, coverage, label_nodes, unlabel_nodes
from .option_types import ConvergeOptions
from .policies import plan_policies

_MAX_NAME = 253


@dataclass(frozen=True)
class Settings:
    namespace: str
    images: str
    image_pull_secret: str
    label_nodes: bool
    mutate_pods: bool

    @classmethod
    def of(cls, options: ConvergeOptions) -> Settings:
        given: dict[str, Any] = dict(options)
        return cls(**{setting.name: given[setting.name] for setting in fields(cls)})


@dataclass
class DevicePlan(Plan):
    refusals: dict[Ref, str] = field(default_factory=dict)
    # Each plugin's DaemonSet. That of a refused one is the one that it had.
    daemon_sets: dict[Ref, Ref] = field(default_factory=dict)
    coverage: dict[Ref, Coverage] = field(default_factory=dict)
    # What is amiss with each plugin's images, where they may work all the same.
    image_warnings: dict[Ref, str] = field(default_factory=dict)
    mappings: dict[Ref, Mapping] = field(default_factory=dict)

    def image_findings(self) -> list[Finding]:
        return [warning(str(ref), message) for ref, message in self.image_warnings.items()]


def plan(view: View, visits: list[Visit], settings: Settings, is_leaving: bool = False) -> DevicePlan:
    releases.check_images_variable(settings.images)
    result = DevicePlan(blockers=_blockers(view))
    if settings.namespace and _lacks_namespace(view, settings.namespace):
        raise RunError(f"device_plugins_namespace is {settings.namespace}, which does not exist. Create it first.")
    nodes = {ref.name: node for ref, node in view.live[NODE].items()}
    facts, result.findings = facts_by_node(visits, {name: node.get("addresses", []) for name, node in nodes.items()})
    labelling = unlabel_nodes(nodes) if is_leaving else label_nodes(nodes, facts if settings.label_nodes else {})

    applies, prunes = _plan_daemon_sets(result, view, settings)
    _plan_mappings(result, view)
    refused = result.refusals.keys() | view.invalid.keys()
    policies, old_policies, findings = plan_policies(view, result.mappings, refused, settings.mutate_pods)
    for ref in result.daemon_sets.keys() - refused:
        result.coverage[ref] = coverage(DEVICE_OF[ref.kind], view.intent[ref]["spec"], labelling.labels, facts)

    result.findings += labelling.findings + findings
    result.findings += [failure(str(ref), view.located(ref, reason)) for ref, reason in result.refusals.items()]
    result.findings += result.image_findings()
    result.findings += view.pause_notices()
    _warn_of_coverage(result)
    result.untouched = set(result.refusals)
    is_new_cluster = not any(view.live[kind] for kind in (*DEVICE_OF, *MAPPING_KINDS))
    result.all_refused = is_new_cluster and bool(refused) and view.intent.keys() <= refused
    result.stages = [labelling.withdrawals, labelling.patches, labelling.offers + policies + applies]
    result.stages.append(prunes + old_policies)
    return result


def _blockers(view: View) -> list[str]:
    return [
        f"The Intel device plugins operator still runs, as {ref}, and would undo this run. Scale it to 0, or under "
        "OLM uninstall it. Then delete its two webhook configurations, as docs/roles/device-plugins.md shows."
        for ref, deployment in view.live[DEPLOYMENT].items()
        if deployment.get("runsOperator")
    ]


def _lacks_namespace(view: View, name: str) -> bool:
    """With no cluster at hand there is no telling."""
    return bool(view.live[NAMESPACE]) and Ref(NAMESPACE, name) not in view.live[NAMESPACE]


def _plan_daemon_sets(result: DevicePlan, view: View, settings: Settings) -> tuple[list[Change], list[Change]]:
    held_by = defaultdict(list)
    for place in sorted(view.live[DAEMON_SET], key=str):
        held_by[_subject_of(view.live[DAEMON_SET][place])].append(place)
    wanted, moved = [], []
    for ref in sorted((ref for ref in view.intent.keys() | view.invalid.keys() if ref.kind in DEVICE_OF), key=str):
        current = held_by[str(ref)]
        result.daemon_sets |= {ref: current[0]} if current else {}
        if ref in view.invalid or ref in view.paused:
            continue
        device, spec = DEVICE_OF[ref.kind], view.intent[ref]["spec"]
        try:
            validation.check(device, spec)
            spec = releases.with_images(device, spec, settings.images)
            place = _place(ref, current, view, settings)
            desired = _daemon_set(device, spec, place, view, settings)
        except Refusal as refusal:
            result.refusals[ref] = str(refusal)
            continue
        result.daemon_sets[ref] = place
        if unpublished := releases.unpublished_warning(device, spec):
            result.image_warnings[ref] = unpublished
        wanted.append(owned.Wanted(DAEMON_SET, desired, str(ref)))
        # The operator's lack our label, so the common pruning would leave them.
        moved += [
            Change(Write.DELETE, old, None, view.live[DAEMON_SET][old], str(ref))
            for old in current
            if old != place and not view.hold_removals and workloads.controller_of(view.live[DAEMON_SET][old])
        ]
    held = list(map(str, result.refusals))
    applies, prunes = owned.sync(NAME, view, [DAEMON_SET], wanted, held, apply=workloads.converge)
    # As a record, a DaemonSet that cannot be created keeps the one that it replaces from being deleted.
    applies = [replace(new, write=Write.RECORD) if held_by[new.subject] and not new.live else new for new in applies]
    return applies, prunes + moved


def _daemon_set(device: Device, spec: Obj, place: Ref, view: View, settings: Settings) -> Obj:
    proven = proven_flags(view.live[DAEMON_SET].values(), spec["image"])
    release = releases.release_of(device, spec, proven)
    body = daemon_set_spec(device, spec, release, settings.image_pull_secret)
    made = with_metadata(DAEMON_SET.new(place.name, place.namespace, spec=body), {"app": device.app})
    made = releases.with_checked_init(made, spec, view.live[DAEMON_SET].values())
    return made if release.version else with_proof(made, spec["image"], release, proven)


def _subject_of(daemon_set: Obj) -> str:
    """The resource that it serves. The operator's early releases made up the names."""
    owner = workloads.controller_of(daemon_set)
    if owner.get("apiVersion") == API_VERSION:
        return f"{owner['kind']} {owner['name']}"
    return annotations_of(daemon_set).get(owned.SUBJECT, "")


def _place(ref: Ref, current: list[Ref], view: View, settings: Settings) -> Ref:
    app = DEVICE_OF[ref.kind].app
    name = f"{app}-{ref.name}"
    if len(name) > _MAX_NAME:
        raise Refusal(
            f"metadata.name is too long for a DaemonSet's. Use at most {_MAX_NAME - len(app) - 1} characters."
        )
    stays = [place for place in current if place.namespace == settings.namespace]
    if stays or (current and (view.hold_removals or not settings.namespace)):
        return (stays or current)[0]
    place = Ref(DAEMON_SET, name, settings.namespace or DEFAULT_NAMESPACE)
    live = view.live[DAEMON_SET].get(place)
    if live and (workloads.controller_of(live) or live["spec"]["selector"] != {"matchLabels": {"app": app}}):
        raise Refusal(f"{place} exists and is someone else's. Remove it, or change metadata.name.")
    return place


def _plan_mappings(result: DevicePlan, view: View) -> None:
    refs = [ref for ref in view.intent if ref.kind in MAPPING_KINDS]
    served_first = sorted(refs, key=lambda ref: not is_served(view.live[ref.kind].get(ref, {})))
    specs = {ref: view.intent[ref]["spec"] for ref in served_first}
    for ref in [ref for ref in specs if ref in view.invalid or _lacks_namespace(view, ref.namespace)]:
        del specs[ref]
        if ref not in view.invalid:
            result.refusals[ref] = (
                f"Namespace {ref.namespace} does not exist. Create it, or correct metadata.namespace."
            )
    result.mappings, refusals = read_mappings(specs)
    result.refusals |= refusals


def _warn_of_coverage(result: DevicePlan) -> None:
    for ref, nodes in result.coverage.items():
        holds, _reason, message = nodes.verdict()
        result.findings += [warning(str(ref), message)] if holds is False else []
    for one, other in combinations(sorted(result.coverage, key=str), 2):
        shared = result.coverage[one].selected & result.coverage[other].selected
        if one.kind == other.kind and shared:
            message = (
                f"{other} selects {join_names(shared)} too, "
                "and the kubelet keeps only the last plugin that registers a "
                "resource. Give them node selectors that do not overlap."
            )
            result.findings.append(warning(str(one), message))
