"""Tune nodes for one job at a time. What to put back is written on each Node, in the same patch as its label."""

from __future__ import annotations

import json

from ...module_utils.common import parse_object
from ...module_utils.contract import digest
from ..engine.findings import Refusal, join_names
from ..engine.kube import changes
from ..engine.kube.changes import Change
from ..engine.kube.objects import Obj, Ref, annotations_of, is_paused, labels_of
from ..engine.kube.selectors import selects
from ..engine.role import View
from .kinds import HOLD, NAME, NODE, PROFILE, TUNED, TUNED_NAMESPACE
from .model import Benchmark
from .progress import Task
from .search_space import profile_text
from .sweep import AUTO_TUNED, PROFILE_VARIABLE

APPLY_TIMEOUT = 600
OUR_TUNED = Ref(TUNED, "benchmark-auto-tuned", TUNED_NAMESPACE)


class Tuner:
    """One round's decisions. Nodes that nobody keeps or asks for are restored."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._nodes = {ref.name: node for ref, node in view.live[NODE].items()}
        self._holds = {
            name: parse_object(annotations_of(node)[HOLD])
            for name, node in self._nodes.items()
            if HOLD in annotations_of(node)
        }
        self.holders = {hold.get("benchmark") for hold in self._holds.values()}
        self._holder = ""
        self._is_kept = False
        self._wanted: dict[str, Obj] = {}
        self._tuned: Obj | None = None

    def keep(self, ref: Ref) -> None:
        """The Benchmark has a job running, so its nodes stay as they are."""
        if str(ref) in self.holders:
            self._holder, self._is_kept = str(ref), True

    def ask(self, benchmark: Benchmark, task: Task) -> str:
        """What the job has to wait for, if anything. Raises a Refusal when it has waited in vain."""
        holder, value, now = str(benchmark.ref), benchmark.profile(task.case), self._view.now
        if self._holder not in ("", holder):
            return f"Waiting for {self._holder} to finish tuning nodes."
        selector = benchmark.selection.get("selector", {})
        names = [name for name, node in self._nodes.items() if selects(selector, self._own_labels(name))]
        if not names:
            raise Refusal("spec.iterationSpec.nodeSelection.selector matches no node.")
        if paused := [name for name in names if is_paused(self._nodes[name])]:
            return f"Waiting for paused nodes: {join_names(paused)}."
        job = f"{task.name}/{benchmark.digest(task.case)}"
        since = min((hold["since"] for hold in self._holds.values() if hold.get("job") == job), default=now)
        tuned = _auto_tuned(profile_text(task.sample)) if task.sample else None
        waiting = [name for name in names if not self._is_applied(name, holder, value, tuned)]
        if waiting and now - since > min(APPLY_TIMEOUT, benchmark.timeout):
            # The default needs no label, and the Tuned of auto-tuning is our own.
            is_theirs = value and not tuned
            check = f"a Tuned recommends a profile for the label profile={value}, and that " if is_theirs else ""
            raise Refusal(
                f"Profile {value or 'default'} was not applied on {join_names(waiting, 3)}. See `oc get profile -n "
                f"{TUNED_NAMESPACE}`, and check that {check}each node's Profile is Applied and not Degraded."
            )
        self._holder, self._tuned = holder, tuned
        self._wanted = {
            name: {"benchmark": holder, "job": job, "since": since, "label": value}
            | {"labelBefore": self._own_labels(name).get(PROFILE_VARIABLE)}
            for name in names
        }
        return f"Waiting for profile {value or 'default'} on {join_names(waiting)}." if waiting else ""

    def stages(self) -> list[list[Change]]:
        if self._is_kept:
            return []
        live = self._view.live[TUNED].get(OUR_TUNED)
        patches = [change for name in sorted(self._holds.keys() | self._wanted.keys()) for change in self._patch(name)]
        if self._tuned:
            return [changes.apply(NAME, TUNED, self._tuned, live, self._holder), patches]
        return [patches, changes.delete(NAME, TUNED, live, str(OUR_TUNED)) if live else []]

    def _own_labels(self, name: str) -> dict[str, str]:
        """As they are without us. A label that someone has changed meanwhile is theirs."""
        labels, hold = dict(labels_of(self._nodes[name])), self._holds.get(name, {})
        if hold.get("label") and labels.get(PROFILE_VARIABLE) == hold["label"]:
            del labels[PROFILE_VARIABLE]
            labels |= {} if hold.get("labelBefore") is None else {PROFILE_VARIABLE: hold["labelBefore"]}
        return labels

    def _patch(self, name: str) -> list[Change]:
        node, hold, labels = self._nodes[name], self._wanted.get(name), self._own_labels(name)
        annotations = {key: value for key, value in annotations_of(node).items() if key != HOLD}
        if hold:
            annotations[HOLD] = json.dumps(hold, sort_keys=True)
            labels |= {PROFILE_VARIABLE: hold["label"]} if hold["label"] else {}
        marks = {part: found for part, found in (("labels", labels), ("annotations", annotations)) if found}
        metadata = {key: node["metadata"][key] for key in ("name", "uid")} | marks
        return changes.patch(NODE, node | {"metadata": metadata}, node, self._holder or f"Node {name}")

    def _is_applied(self, name: str, holder: str, value: str, tuned: Obj | None) -> bool:
        hold, label = self._holds.get(name, {}), labels_of(self._nodes[name]).get(PROFILE_VARIABLE)
        if (hold.get("benchmark"), hold.get("label")) != (holder, value) or (value and label != value):
            return False
        profile = self._view.live[PROFILE].get(Ref(PROFILE, name, TUNED_NAMESPACE))
        if profile is None:
            return not value
        status, chosen = profile.get("status", {}), profile["spec"]["config"]["tunedProfile"]
        holds = {found["type"] for found in status.get("conditions", ()) if found["status"] == "True"}
        generation = profile["metadata"].get("generation")
        if (status.get("tunedProfile"), status.get("observedGeneration", generation)) != (chosen, generation):
            return False
        recommended = _recommended([tuned] if tuned else list(self._view.live[TUNED].values()))
        if value:
            return "Applied" in holds and "Degraded" not in holds and (value, chosen) in recommended
        # The last job's profile must have gone.
        left_over = {profile for text, profile in recommended if text != label} - {
            profile for text, profile in recommended if text == label
        }
        return "Applied" in holds and chosen not in left_over and not chosen.startswith(AUTO_TUNED)


def _recommended(tuneds: list[Obj]) -> set[tuple[str, str]]:
    """Each value of our label that a Tuned matches, with the profile that it then recommends."""

    def values(matches: list[Obj]) -> list[str]:
        own = [match.get("value", "") for match in matches if match.get("label") == PROFILE_VARIABLE]
        return own + [value for match in matches for value in values(match.get("match") or [])]

    rules = (rule for tuned in tuneds for rule in tuned.get("spec", {}).get("recommend") or ())
    return {(value, rule["profile"]) for rule in rules for value in values(rule.get("match") or [])}


def _auto_tuned(text: str) -> Obj:
    # A name for each sample, or a node's report of the last one would pass for this one.
    name = f"{AUTO_TUNED}-{digest(text)[:10]}"
    rule = {"match": [{"label": PROFILE_VARIABLE, "value": AUTO_TUNED}], "priority": 0, "profile": name}
    spec = {"profile": [{"name": name, "data": text}], "recommend": [rule]}
    return TUNED.new(OUR_TUNED.name, OUR_TUNED.namespace, spec=spec)
