"""One run, for every role: manifests, Lease, snapshot, plan, brakes, apply, prune."""

from __future__ import annotations

import socket
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import TypeVar

from ..api.apply import Applier
from ..api.client import ApiError, Client
from ..api.lease import VERIFYING, Claim, Lease, check_parent, lease_of
from ..api.snapshot import read_cluster, read_kind
from ..findings import Finding, RunError, StoppedBeforeWrite, failure, warning
from ..intent.manifests import schemas_of
from ..intent.overlay import Overlay, empty_manifests, overlay, without_intent
from ..kube.changes import Change, set_status
from ..kube.objects import CRD, Kind, Obj, Ref, Snapshot
from ..option_types import BeginOptions, BrakeOptions
from ..overrides import Override, unneeded_overrides
from ..plan.brakes import prune_brake, refuse_newer_state
from ..plan.crds import plan_crds
from ..plan.shards import sweep
from ..report.summary import Report
from ..role import Outcome, Plan, Role, View
from . import change_log, hung_hosts
from .change_log import ChangeLog
from .permissions import runner_directory
from .processes import Process, in_background
from .sources import collection_version, git_revision, load_manifests, shipped_crds
from .state import ENDED, HELD, RELEASED, REPORT, RUN, STARTED_AT, Run
from .workspace import Key, Workspace

RolePlan = TypeVar("RolePlan", bound=Plan)
_CRDS: Key[list[Obj]] = Key("CRDs")


def _as_listed(view: View) -> View:
    return view


class Driver:
    # What the planner was last given, in this step.
    view: View

    def __init__(self, role: Role, client: Client, workspace: Workspace) -> None:
        self.run = workspace.require(RUN)
        self.client = client
        self._role = role
        self.workspace = workspace
        self.lease = Lease(client, self.run.claim)
        # What this step has changed.
        self.log = ChangeLog()
        self._applier = Applier(client, self.guard, self.run.check_mode, self.log.changes.extend)
        # What this step has planned with, and the overrides that any of its plans has needed.
        self._options: Mapping[str, object] = {}
        self._needed_overrides: set[Override] = set()
        # The changes to intent that the manifests asked of its last plan.
        self._asked: list[Change] = []

    @cached_property
    def _crds(self) -> list[Obj]:
        """The role's own, which only a run's first step parses."""
        return self.workspace.get(_CRDS) or shipped_crds(self._role.name)

    @classmethod
    def begin(
        cls,
        role: Role,
        client: Client,
        workspace: Workspace,
        options: BeginOptions,
        check_mode: bool,
        parent: int | None,
    ) -> Driver:
        """Read the manifests, then wait for our turn. Check mode takes no Lease, because that is a write."""
        leaving = tuple(options.get("leaving", ()))
        manifests = load_manifests(role, [] if leaving else options["manifests"])
        ref = lease_of(role.name, options["lease_namespace"])
        claim = Claim(ref, f"{socket.gethostname()}/{workspace.run}", parent)
        revision = options["revision"] or git_revision(options["manifests"])
        workspace.put(RUN, Run(role.name, manifests, options["source"], revision, claim, check_mode, leaving))
        workspace.put(_CRDS, shipped_crds(role.name))
        driver = cls(role, client, workspace)
        if not check_mode:
            with driver._released_on_error():
                notes = driver.lease.acquire(options["lease_wait"])
            hung_hosts.recall(workspace, notes.get(hung_hosts.ANNOTATION, ""), client.now())
        workspace.put(STARTED_AT, client.now())
        return driver

    def take_lease(self, patience: int) -> None:
        """For a verification, which plans in check mode, and must keep other runs out all the same."""
        claim = replace(self.run.claim, holder=self.run.claim.holder.removesuffix(VERIFYING) + VERIFYING)
        self.lease = Lease(self.client, claim)
        notes = self.lease.acquire(patience)
        hung_hosts.recall(self.workspace, notes.get(hung_hosts.ANNOTATION, ""), self.client.now())
        self.run = replace(self.run, claim=claim, is_exclusive=True)
        self.workspace.put(RUN, self.run)

    def writer(self) -> Driver:
        """Returns a driver whose writes are real, for a run that has planned in check mode and holds the Lease."""
        writer = copy(self)
        writer._applier = Applier(self.client, self.guard, False, self.log.changes.extend)
        return writer

    def keep_lease(self) -> None:
        """Renews the Lease between the cluster steps too, until the run or ansible-playbook ends."""
        if not self.run.holds_lease or self.run.claim.parent is None:
            return
        playbook = Process(self.run.claim.parent)
        lease = Lease(self.client, replace(self.run.claim, parent=None))
        self.client.disconnect()
        in_background(
            lambda: lease.keep(lambda: not playbook.is_suspended()),
            until=lambda: playbook.has_ended() or bool(self.workspace.get(ENDED)),
        )

    @contextmanager
    def step(self, last: bool = False) -> Iterator[None]:
        with self._released_on_error(), self.lease.renewing() if self.run.holds_lease else nullcontext():
            try:
                yield
            finally:
                change_log.record(self.workspace, self.log)
        if last:
            self.end()

    def end(self) -> None:
        """Gives the Lease up."""
        self.workspace.put(ENDED, True)
        if self.run.holds_lease:
            self.lease.marks |= hung_hosts.annotation_for_next_run(self.workspace, self.client.now())
            self.workspace.put(RELEASED, self.lease.release())

    def plan(
        self,
        planner: Callable[[View], RolePlan],
        options: BrakeOptions,
        observe: Callable[[View], View] = _as_listed,
    ) -> tuple[RolePlan, Outcome]:
        """Plans everything, and only then writes what must precede the nodes.

        `observe` reads whatever else the planner needs, once the listing has shown what that is.
        """
        role, manifests, crds = self._role, self.run.manifests, self._crds
        live, missing = read_cluster(self.client, role.reads, crds, role.reads_in_any_order)
        refuse_newer_state(live)
        crd_changes = plan_crds(role.name, crds, live[CRD], collection_version())
        findings = manifests.findings + [warning("Cluster", text) for text in self.client.warnings]

        self._options, prune = options, manifests.given
        if manifests.empty or manifests.empty_files:
            at_stake = self._overlay(live, prune=True).prunes
            if not options["allow_empty_manifests"]:
                stages = self._plan(observe, planner, live, missing, True, hold_removals=False)[1] if at_stake else []
                braked = prune_brake(role.name, list(chain(*stages)), live, options["max_prune_percent"])
                findings += empty_manifests(role, manifests, at_stake, bool(braked))
                prune = False
            elif at_stake:
                self._needed_overrides.add(Override("allow_empty_manifests"))
        plan, stages = self._plan(observe, planner, live, missing, prune, hold_removals=False)
        planned = [change for stage in stages for change in stage]
        tripped = prune_brake(role.name, planned, live, options["max_prune_percent"])
        asked = self._asked
        if tripped:
            plan, stages = self._plan(observe, planner, live, missing, prune=False, hold_removals=True)
        self._note_held(asked, [] if plan.all_refused else stages[0])
        if plan.blockers and not self.run.check_mode:
            raise StoppedBeforeWrite(" ".join(plan.blockers))
        findings += [warning("Cluster", f"{blocker} A real run would stop at that.") for blocker in plan.blockers]
        plan.findings += findings + tripped

        outcome = Outcome()
        if not plan.all_refused:
            self.write([[change for change in crd_changes if change.ref not in plan.untouched]], outcome)
            if outcome.failed:
                raise RunError(outcome.findings()[0].message)
            self.write(stages, outcome)
        return plan, outcome

    def unneeded_overrides(self, also_needed: Iterable[Override] = ()) -> list[Finding]:
        """Returns a warning for each override that none of this step's plans has needed."""
        return unneeded_overrides(self._role.name, self._options, {*self._needed_overrides, *also_needed})

    def look(self) -> View:
        """Returns the cluster overlaid with the manifests, as a planner would be given it now."""
        role = self._role
        live, missing = read_cluster(self.client, role.reads, self._crds, role.reads_in_any_order)
        refuse_newer_state(live)
        self.view = self._view_of(self._overlay(live, self.run.manifests.given), live, missing, hold_removals=False)
        return self.view

    def write(self, stages: list[list[Change]], outcome: Outcome) -> None:
        self._applier.write(stages, outcome)

    def read(self, kind: Kind) -> dict[Ref, Obj]:
        return read_kind(self.client, kind, self._crds)

    def write_statuses(self, statuses: dict[Ref, Obj], outcome: Outcome) -> None:
        """For those of the resources that exist after the run's writes."""
        deleted, due = outcome.deleted(), []
        for ref, status in statuses.items():
            live = outcome.latest(self.view, ref)
            if live and ref not in deleted:
                due += set_status(ref.kind, status, live, self._role.occasional_conditions)
        self.write([due], outcome)

    def guard(self) -> None:
        """Raises unless this run may go on. Check mode holds no Lease, so it has none to lose."""
        if self.run.holds_lease:
            self.lease.guard()
        else:
            check_parent(self.run.claim.parent)

    def report(
        self, findings: list[Finding], outcome: Outcome, lines: list[str] | None = None, data: Obj | None = None
    ) -> Report:
        """Left in the workspace for the last step. Call `keep` after changing it."""
        report = Report(lines or [], data or {}, findings=findings + outcome.findings() + self.unneeded_overrides())
        self.keep(report)
        return report

    def keep(self, report: Report) -> None:
        self.workspace.put(REPORT, report)

    def _plan(
        self,
        observe: Callable[[View], View],
        planner: Callable[[View], RolePlan],
        live: Snapshot,
        missing: list[Kind],
        prune: bool,
        hold_removals: bool,
    ) -> tuple[RolePlan, list[list[Change]]]:
        found = self._overlay(live, prune)
        view = self.view = self._view_of(found, live, missing, hold_removals)
        plan = planner(observe(view))
        self._needed_overrides |= plan.needed_overrides
        plan.findings += found.findings
        for ref, reason in found.invalid.items():
            plan.findings.append(failure(str(ref), view.located(ref, reason)))
        self._asked = found.applies + found.prunes
        intent = [change for change in self._asked if change.ref not in plan.untouched]
        return plan, [intent, *plan.stages, sweep(self._role.name, live, view.now)]

    def _note_held(self, asked: list[Change], followed: list[Change]) -> None:
        """Leaves the report the edits that are not applied, so that it can show what a brake is about."""
        refs = {change.ref for change in followed}
        self.workspace.put(HELD, [change for change in asked if change.ref not in refs])

    def _view_of(self, found: Overlay, live: Snapshot, missing: list[Kind], hold_removals: bool) -> View:
        return View(
            live,
            found.intent,
            found.invalid,
            self.run.manifests.origins,
            frozenset(found.paused),
            self.client.now(),
            hold_removals,
            missing=tuple(kind for kind in missing if kind.provider),
            unserved=tuple(kind for kind in missing if not kind.provider),
        )

    def _overlay(self, live: Snapshot, prune: bool) -> Overlay:
        schemas = schemas_of(self._crds)
        found = overlay(self._role, schemas, self.run.manifests, live, self.run.source, prune)
        return without_intent(found, self.run.leaving)

    @contextmanager
    def _released_on_error(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            change_log.mark_incomplete(self.workspace)
            self.end()
            if isinstance(error, ApiError):
                fix = f". If a permission is missing, the collection's {runner_directory(self._role)} has the rules."
                raise RunError(f"The API server refused: {error}{fix if error.status == 403 else ''}") from None
            # Whoever raised it knew only of its own round.
            if (
                isinstance(error, StoppedBeforeWrite)
                and change_log.position(self.workspace)
                and not self.run.check_mode
            ):
                raise RunError(error.reason) from None
            raise
