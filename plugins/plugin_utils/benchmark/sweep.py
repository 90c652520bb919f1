"""A Benchmark's sweep: its cases in upstream's order, with upstream's job names and labels."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from ..engine.findings import Refusal
from ..engine.kube.objects import Obj
from ..engine.role import View
from .kinds import BENCHMARK_LABEL, BUILD

FIRST_BUILD = "init"
PROFILE_VARIABLE, AUTO_TUNED = "profile", "auto-tuned"
UNTUNED = ("default", "nil")
# Values that the role gives templates, beside the sweep's variables.
SERVER_ADDRESS, ATTACHMENT = "serverIP", "attachment"
_RESERVED = (BENCHMARK_LABEL, "cpe-jobhash", "build", "repno", "cpe-trial", SERVER_ADDRESS, ATTACHMENT)
# What a template lacks that uses one of those.
HOW_TO_DEFINE = dict.fromkeys(_RESERVED, "The role keeps that name for a label. Use another.") | {
    SERVER_ADDRESS: "Only spec.benchmarkSpec has it, once there is a spec.serverSpec.",
    ATTACHMENT: "It comes with spec.iterationSpec.links.",
}
_LABEL_KEY = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")

Variables = dict[str, str]


@dataclass(frozen=True)
class Case:
    scenarios: Variables
    configurations: Variables
    build: str
    repetition: int
    # The first combination of its build and repetition. These run in turn, even in a parallel sweep.
    leads: bool = False

    @property
    def variables(self) -> Variables:
        return self.scenarios | self.configurations

    @cached_property
    def hash(self) -> str:
        """32-bit FNV-1a, in decimal."""
        pairs, value = "".join(f";{key}={text}" for key, text in sorted(self.variables.items())), 0x811C9DC5
        for byte in f"{pairs}-bc-{self.build}-rp-{self.repetition}".encode():
            value = (value ^ byte) * 0x01000193 & 0xFFFFFFFF
        return str(value)

    def labels(self, benchmark: str) -> Variables:
        values = {name: label_value(value) for name, value in (self.variables | {"build": self.build}).items()}
        return values | {BENCHMARK_LABEL: benchmark, "cpe-jobhash": self.hash, "repno": str(self.repetition)}


def identity(variables: Variables) -> str:
    return ";".join(f"{key}={value}" for key, value in sorted(variables.items()))


def label_value(text: str) -> str:
    # Upstream leaves a dash at either end, which the API server refuses.
    return re.sub("[^A-Za-z0-9]", "-", text)[-60:].strip("-")


def combinations(spec: Obj, links: list[Variables], max_jobs: int) -> list[tuple[Variables, Variables]]:
    """Scenarios and configurations, with the first variable changing fastest."""
    sweep = spec.get("iterationSpec", {})
    taken = {*_RESERVED, *(links[0] if links else ()), *([PROFILE_VARIABLE] if "nodeSelection" in sweep else ())}
    scenarios = ([links] if links else []) + _axes(sweep, "iterations", taken)
    configurations = _axes(sweep, "configurations", taken)
    if "nodeSelection" in sweep:
        configurations.append(_axis(PROFILE_VARIABLE, sweep["nodeSelection"], "spec.iterationSpec.nodeSelection"))
    axes = scenarios + configurations
    refuse_past(math.prod(map(len, axes)) * repetitions(spec), max_jobs)
    rows = (row[::-1] for row in product(*reversed(axes)))
    return [(_merged(row[: len(scenarios)]), _merged(row[len(scenarios) :])) for row in rows]


def repetitions(spec: Obj) -> int:
    return int(max(1, spec.get("repetition", 1)))


def refuse_past(jobs: int, max_jobs: int, cause: str = "spec.iterationSpec and spec.repetition") -> None:
    if jobs > max_jobs:
        raise Refusal(
            f"{cause} make {jobs:,} jobs, and benchmark_max_jobs is {max_jobs}. "
            "Ask for fewer, split the Benchmark, or raise that limit."
        )


def expand(spec: Obj, rows: list[tuple[Variables, Variables]], builds: list[str]) -> list[Case]:
    cases = [
        Case(scenarios, configurations, build, repetition, leads=position == 0)
        for repetition in range(repetitions(spec))
        for build in builds
        for position, (scenarios, configurations) in enumerate(rows)
    ]
    by_hash: dict[str, Case] = {}
    for case in cases:
        if (other := by_hash.setdefault(case.hash, case)) is not case:
            raise Refusal(
                f"spec.iterationSpec gives {identity(case.variables)} and {identity(other.variables)} the same job "
                "name. Change one of the values."
            )
    return cases


def tracked_builds(spec: Obj, live: Obj, view: View) -> tuple[list[str], str]:
    """The builds that have completed since the Benchmark was made, and a mark of the last that was seen."""
    status, tracked = live.get("status", {}), spec.get("trackBuildConfigs", ())
    known, mark = status.get("builds", []), status.get("lastBuild", "")
    wanted = {(one.get("kind", "BuildConfig"), one.get("namespace", "default"), one["name"]) for one in tracked}
    since = mark or live.get("metadata", {}).get("creationTimestamp")
    completed = sorted(
        f"{build['status'].get('completionTimestamp', '')} {ref.namespace}-{ref.name}"
        for ref, build in view.live[BUILD].items()
        if build["status"].get("phase") == "Complete"
        and tuple(map(build["status"].get("config", {}).get, ("kind", "namespace", "name"))) in wanted
    )
    new = [entry for entry in completed if since and entry > since]
    return list(dict.fromkeys([*known, *(entry.partition(" ")[2] for entry in new)])), new[-1] if new else mark


def _axes(sweep: Obj, section: str, taken: set[str]) -> list[list[Variables]]:
    axes = []
    for position, item in enumerate(sweep.get(section, ())):
        name, where = item["name"], f"spec.iterationSpec.{section}[{position}]"
        if name in taken or not _LABEL_KEY.fullmatch(name):
            problem = "is taken" if name in taken else "cannot be a label's key"
            raise Refusal(
                f"{where}.name is {name!r}, which {problem}. Choose another of at most 63 letters, digits and _, "
                "which starts with a letter and does not end in _."
            )
        taken.add(name)
        axes.append(_axis(name, item, where))
    return axes


def _axis(name: str, item: Obj, where: str) -> list[Variables]:
    values = item.get("values", [])
    if not values or len(set(values)) < len(values):
        raise Refusal(f"{where}.values is empty or has a value twice. Give each once, and repeat with spec.repetition.")
    return [{name: value} for value in values]


def _merged(parts: tuple[Variables, ...]) -> Variables:
    return {name: value for part in parts for name, value in part.items()}
