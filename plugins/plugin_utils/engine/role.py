"""What a role gives the driver, and what its planner is given."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from .findings import Finding, failure, warning
from .kube.changes import Change
from .kube.objects import Kind, Obj, Ref, Snapshot, pause_notice
from .overrides import Override


@dataclass(frozen=True)
class Grant:
    """A permission that the role uses. A server-side apply needs `patch`, and `create` for a new object."""

    kind: Kind
    verbs: tuple[str, ...]
    subresource: str = ""
    names: tuple[str, ...] = ()
    # Needed only there, with the role's defaults.
    namespace: str = ""
    # Needed only by a feature that people opt in to.
    feature: str = ""


@dataclass(frozen=True)
class Role:
    name: str
    # The kinds that people write.
    intent: tuple[Kind, ...]
    # Every kind that the planner reads, in the order of listing.
    reads: tuple[Kind, ...]
    # Those of them whose place in that order does not matter.
    reads_in_any_order: tuple[Kind, ...] = ()
    # Other kinds of the role's API group: in a manifest they are skipped, not taken for a misspelling.
    other_kinds: tuple[str, ...] = ()
    # Rewrites a document before its schema is checked. None means that it is not intent.
    normalize: Callable[[Obj], Obj | None] = lambda document: document
    # Beyond listing `reads`, applying and pruning `intent`, and the CRDs and the Lease.
    grants: tuple[Grant, ...] = ()
    # Types of condition that a status has only at times. Any other that a run does not write is another tool's.
    occasional_conditions: tuple[str, ...] = ()
    # Why an uninstall leaves its CRDs and records, where another project's software lives on them.
    outlasts_uninstall: str = ""
    # The annotation in which it notes what it has added to a Node. That can outlast all of its objects.
    node_mark: str = ""
    # Labels that a run without intent leaves on Nodes, and an uninstall removes.
    node_labels: tuple[str, ...] = ()
    # What any edit of its intent means for running pods, where that is always the same.
    running_pods: str = ""


def lease_name(role: str) -> str:
    return f"multinic-gitops-{role.replace('_', '-')}"


@dataclass(frozen=True)
class View:
    live: Snapshot
    # The cluster's resources overlaid with the manifests, less those that the run would prune.
    intent: dict[Ref, Obj]
    # Intent that failed its schema, with the reason. The planner must neither follow it nor take it for absent.
    invalid: dict[Ref, str]
    # The file that each piece of intent came from.
    origins: dict[Ref, str]
    paused: frozenset[Ref]
    # The API server's time, in seconds since the epoch.
    now: int
    # A brake has tripped: plan as if nothing were to be removed.
    hold_removals: bool = False
    # Other projects' kinds whose CRDs are not installed.
    missing: tuple[Kind, ...] = ()
    # Optional kinds that this cluster does not have.
    unserved: tuple[Kind, ...] = ()

    def serves(self, kind: Kind) -> bool:
        return kind not in self.missing and kind not in self.unserved

    def pause_notices(self) -> list[Finding]:
        return [warning(str(ref), pause_notice(self.intent[ref])) for ref in self.paused & self.intent.keys()]

    def located(self, ref: Ref, message: str) -> str:
        return f"In {self.origins[ref]}: {message}" if ref in self.origins else message


@dataclass
class Plan:
    # Written before any node is touched. A subject whose record fails loses its later stages.
    stages: list[list[Change]] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # Intent to leave as it is in the cluster: neither applied nor pruned.
    untouched: set[Ref] = field(default_factory=set)
    # Everything that was asked for is refused, so not even the CRDs are installed.
    all_refused: bool = False
    # Reasons to write nothing at all. Check mode shows the plan in spite of them.
    blockers: list[str] = field(default_factory=list)
    # Those without which a brake would have tripped.
    needed_overrides: set[Override] = field(default_factory=set)


@dataclass(frozen=True)
class FailedWrite:
    change: Change
    reason: str
    # The HTTP status with which the API server refused it.
    status: int

    def finding(self) -> Finding:
        change = self.change
        message = f"{change.ref} could not be {change.verb.split()[-1]}: {self.reason}"
        return failure(change.subject, message, change.scope)


@dataclass
class Outcome:
    done: list[Change] = field(default_factory=list)
    failed: list[FailedWrite] = field(default_factory=list)
    # Objects as the server returned them, or as they would be in check mode.
    written: dict[Ref, Obj] = field(default_factory=dict)
    # Subjects that lost their remaining changes.
    blocked: set[str] = field(default_factory=set)

    def latest(self, view: View, ref: Ref) -> Obj:
        """As the run wrote it, or else as it was listed. Empty if neither."""
        return self.written.get(ref) or view.live[ref.kind].get(ref) or {}

    def deleted(self) -> set[Ref]:
        return {change.ref for change in self.done if change.desired is None}

    def failed_subjects(self) -> set[str]:
        return {failed.change.subject for failed in self.failed}

    def findings(self) -> list[Finding]:
        return [failed.finding() for failed in self.failed]


class Cluster(Protocol):
    """Where writes go that depend on earlier ones: a run's driver, or `render`'s copy in memory."""

    def write(self, stages: list[list[Change]], outcome: Outcome) -> None: ...

    def read(self, kind: Kind) -> dict[Ref, Obj]:
        """Returns the objects as they are now."""
