"""A run's results as text and as diffs."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

import yaml

from ....module_utils.common import parse_object, plural
from ..findings import Finding, in_order, join_names
from ..intent.documents import GO_SCALAR, GO_SCALAR_STARTS, GO_SCALAR_TAG
from ..kube.changes import Change, Write, contains
from ..kube.objects import APPLIED, CRD, SOURCE, Kind, Obj, annotations_of, applied_fields, labels_of
from .causes import by_cause
from .diff import Diff
from .metrics import Sample

MAX_DIFFS = 200
MAX_LINE = 400
MAX_SUBJECTS = 10
PREDICTION = "Check mode has changed nothing. This is how it would be after a real run:"
# Of CRDs and of policies for admission, access and traffic, which are hundreds of lines that nobody chose.
_GENERATED_GROUPS = (
    CRD.group,
    "admissionregistration.k8s.io",
    "policies.kyverno.io",
    "rbac.authorization.k8s.io",
    "networking.k8s.io",
)
ANY_NUMBER = "(s)"
HIDDEN = "(hidden)"
# kubectl's holds a copy of the whole object, with any secret in it.
_UNSHOWN_MARKS = (APPLIED, "kubectl.kubernetes.io/last-applied-configuration")
_Fastest: Any = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


class Dumper(_Fastest):  # type: ignore[misc]
    def ignore_aliases(self, data: Any) -> bool:
        """Whether two equal values are one object in memory must not show in the text."""
        return True


# So that such text is quoted.
Dumper.add_implicit_resolver(GO_SCALAR_TAG, GO_SCALAR, GO_SCALAR_STARTS)


class Effect(NamedTuple):
    """A change outside the cluster, as on a node, in a file or at a cloud provider."""

    # Such as "Node node-1".
    subject: str
    # Such as "node" and "configured". A file that is simply written needs no verb.
    noun: str
    verb: str = ""
    details: tuple[str, ...] = ()
    # Of a node's files, links and routes.
    diffs: tuple[Diff, ...] = ()

    @property
    def counted_as(self) -> str:
        """The key under which programs find the count. It is the same for one as for many."""
        return f"{self.noun}{ANY_NUMBER} {self.verb}".strip()


class Detail(Enum):
    """How much a plan shows of a change."""

    INTENT = "the whole diff, first"
    DIFF = "one diff for all that are alike"
    LINE = "a line"
    COUNT = "a line for all of its kind"


class Entry(NamedTuple):
    """A change to an object, cut down to what a reviewer reads."""

    verb: str
    kind: str
    namespace: str
    name: str
    before: Obj | None
    after: Obj | None
    detail: Detail = Detail.DIFF
    restated: tuple[str, ...] = ()
    # False for an edit that someone has made in the cluster already.
    is_ours: bool = True
    # An edit that the run does not follow, because a brake holds it or it is refused.
    is_held: bool = False

    @property
    def path(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    def __str__(self) -> str:
        return f"{self.kind} {self.path}"


@dataclass
class Report:
    # The role's own part: its table and notes as text, and the same as data.
    lines: list[str] = field(default_factory=list)
    data: Obj = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    findings: list[Finding] = field(default_factory=list)
    # What was changed, or in check mode would be. `count` and `note` fill these.
    entries: list[Entry] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    statuses: Counter[str] = field(default_factory=Counter)
    # From the role: edits that this run follows though it has not applied them, and what edits mean for pods.
    edits_in_cluster: list[Entry] = field(default_factory=list)
    pods: list[str] = field(default_factory=list)
    # What any edit of an existing resource means for them.
    running_pods: str = ""
    # Edits in the manifests that are not applied. They are no changes, and no drift.
    held: list[Entry] = field(default_factory=list)
    # The role's own metrics.
    samples: list[Sample] = field(default_factory=list)
    # Of the whole run, in seconds. The last step fills these in.
    latencies: list[float] = field(default_factory=list)
    duration: float = 0.0
    # False for a run that an error ended. It may have changed more than is counted.
    is_complete: bool = True

    def count(self, done: Iterable[Change]) -> None:
        for change in done:
            ref = change.ref
            self.counts[f"{ref.kind.name} {change.verb}"] += 1
            if change.write is Write.STATUS:
                self.statuses[ref.kind.name] += 1
                continue
            self.entries.append(_entry(change))

    def hold(self, held: Iterable[Change]) -> None:
        self.held += [_entry(change)._replace(is_held=True) for change in held]

    def note(self, effects: Iterable[Effect]) -> None:
        for effect in effects:
            self.counts[effect.counted_as] += 1
            self.effects.append(effect)

    @property
    def drift(self) -> int:
        """How many things differed from the intent. A status is no drift: it changes with every revision."""
        return len(self.entries) + len(self.effects)

    @property
    def has_failed(self) -> bool:
        return any(finding.fails for finding in self.findings)

    @property
    def failing_nodes(self) -> set[str]:
        troubled = (finding.subject for finding in self.findings if finding.fails or finding.is_tolerated_failure)
        return {subject.partition(" ")[2] for subject in troubled if subject.startswith(("Node ", "Host "))}

    def text(self, check_mode: bool, is_verbose: bool = False) -> str:
        """Unless `is_verbose`, a message names only the first of its subjects."""
        limit = len(self.findings) if is_verbose else MAX_SUBJECTS
        lines = [PREDICTION, *self.lines] if check_mode and self.lines and self.drift else list(self.lines)
        if self.is_complete or +self.counts:
            lines.append(f"{'Would change' if check_mode else 'Changed'}: {self._counted(check_mode)}")
        if not self.is_complete:
            lines.append("The run ended early.")
        lines += [f"Warning: {line}" for line in by_cause(self.findings, fails=False, limit=limit)]
        failures = self.failures(limit)
        lines += [f"FAILED: {line}" for line in failures]
        if failures != self.failures(len(self.findings)):
            lines.append("With -v, each failure names all that it strikes.")
        return "\n".join(map(printable, lines))

    def failures(self, limit: int = MAX_SUBJECTS) -> list[str]:
        """Returns one message for each cause, with up to `limit` of its subjects."""
        return by_cause(self.findings, fails=True, limit=limit)

    def _counted(self, check_mode: bool) -> str:
        """In two parts, or a Node's labels and a node's files would read as one thing said twice."""
        objects = Counter((entry.kind, entry.verb) for entry in once_each(self.entries))
        objects.update({(f"{kind} status", "updated"): count for kind, count in self.statuses.items()})
        effects = Counter((effect.noun, effect.verb or "written") for effect in self.effects)
        tense = "to be " if check_mode else ""
        listed = (
            ", ".join(f"{counted(count, noun)} {tense}{verb}" for (noun, verb), count in sorted(part.items()))
            for part in (objects, effects)
            if part
        )
        return "; outside the cluster: ".join(listed) or "nothing"


def counted(count: int, noun: str) -> str:
    """Returns such as "2 DeviceClasses" or "2 MutatingPolicies"."""
    many = noun[:-1] + "ies" if noun.endswith("cy") else noun + "es" if noun.endswith("s") else ""
    return plural(count, noun, many)


def once_each(entries: Iterable[Entry]) -> list[Entry]:
    """Returns one entry for each object, from before its first write in the run to after its last."""
    merged: dict[str, Entry] = {}
    for entry in entries:
        first = merged.setdefault(str(entry), entry)
        if first is not entry:
            verb = "deleted" if entry.after is None else "created" if first.before is None else "configured"
            merged[str(entry)] = first._replace(verb=verb, after=entry.after)
    return list(merged.values())


def shortened(line: str) -> str:
    return line if len(line) <= MAX_LINE else f"{line[:MAX_LINE]}..."


def grouped(findings: Iterable[Finding], fails: bool, limit: int = 10_000) -> list[str]:
    subjects = defaultdict(set)
    for finding in in_order(finding for finding in findings if finding.fails == fails):
        subjects[": ".join(filter(None, (finding.scope, finding.message)))].add(finding.subject)
    return [printable(f"{join_names(names, limit)}: {message}") for message, names in subjects.items()]


def printable(text: str) -> str:
    """Text from a node or a manifest must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def diffs(done: Sequence[Change]) -> list[dict[str, str]]:
    """In the form that Ansible's --diff prints."""
    shown = [
        {
            "before_header": str(change.ref),
            "after_header": str(change.ref),
            "before": as_yaml(_shown(change, _as_applied(change))),
            "after": as_yaml(_shown(change, change.desired)),
        }
        for change in done[:MAX_DIFFS]
    ]
    rest = [f"{change.ref} {change.verb}\n" for change in done[MAX_DIFFS:]]
    return [*shown, {"prepared": "".join(rest)}] if rest else shown


def as_yaml(obj: Obj | None, sort_keys: bool = True) -> str:
    return "" if obj is None else str(yaml.dump(obj, Dumper=Dumper, allow_unicode=True, sort_keys=sort_keys))


def _entry(change: Change) -> Entry:
    ref, before, after = change.ref, _shown(change, _as_applied(change)), _shown(change, change.desired)
    return Entry(change.verb, ref.kind.name, ref.namespace, ref.name, before, after, _detail(change), ref.kind.restated)


def _detail(change: Change) -> Detail:
    obj, kind = change.desired or change.live, change.ref.kind
    if obj and SOURCE in annotations_of(obj) and change.write in (Write.APPLY, Write.DELETE):
        return Detail.INTENT
    if kind.group in _GENERATED_GROUPS:
        return Detail.LINE
    return Detail.COUNT if kind.is_observed else Detail.DIFF


def _as_applied(change: Change) -> Obj | None:
    """Returns the live object without the defaults that the server has added, which would show as removed."""
    live, desired = change.live, change.desired
    if not (live and desired and change.write is Write.APPLY) or change.ref.kind.exact_spec:
        return live
    return dict(_without_defaults(live, desired, applied_fields(live))) | {"metadata": live["metadata"]}


def _without_defaults(live: Any, desired: Any, fields: Obj) -> Any:
    """Keeps what is wanted now, and what `fields`, in the notation of managedFields, says that we have applied."""
    if isinstance(live, dict) and isinstance(desired, dict):
        kept = (key for key in live if key in desired or f"f:{key}" in fields or not fields)
        return {key: _without_defaults(live[key], desired.get(key), fields.get(f"f:{key}", {})) for key in kept}
    if isinstance(live, list) and isinstance(desired, list) and len(live) == len(desired):
        by_key = [(parse_object(key[2:]), inner) for key, inner in fields.items() if key.startswith("k:")]
        own: Iterable[Obj] = (next((inner for key, inner in by_key if contains(item, key)), {}) for item in live)
        return list(map(_without_defaults, live, desired, own))
    return live


def _without_secrets(kind: Kind, obj: Obj) -> Obj:
    # By name, because a kind may come from the API server's discovery.
    if kind.name == "Secret":
        return obj | {key: dict.fromkeys(obj[key], HIDDEN) for key in ("data", "stringData") if obj.get(key)}
    return kind.redact(obj) if kind.redact else obj


def _shown(change: Change, obj: Obj | None) -> Obj | None:
    if obj is None:
        return None
    if change.write is Write.STATUS:
        shown = {"status": obj.get("status", {})}
    else:
        # Other people's labels and annotations stay, so they must not show as removed.
        wanted = obj if change.write is Write.PATCH else change.desired or obj
        marks = {
            section: {
                key: value for key, value in read(obj).items() if key in read(wanted) and key not in _UNSHOWN_MARKS
            }
            for section, read in (("labels", labels_of), ("annotations", annotations_of))
        }
        shown = {"metadata": {section: found for section, found in marks.items() if found}}
        if change.write is not Write.APPLY:
            shown["metadata"] |= {
                key: obj["metadata"][key] for key in ("finalizers", "ownerReferences") if key in obj["metadata"]
            }
        # A new CRD is hundreds of lines that nobody chose.
        if not (change.ref.kind == CRD and change.live is None):
            shown |= {
                key: value for key, value in obj.items() if key not in ("apiVersion", "kind", "metadata", "status")
            }
    return _without_secrets(change.ref.kind, shown)
