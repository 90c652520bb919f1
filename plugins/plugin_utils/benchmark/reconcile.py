"""One round of one Benchmark: harvest what has ended, choose what starts, and say so in the status."""

from __future__ import annotations

from ...module_utils.common import plural
from ..engine.findings import Finding, Refusal, join_names, warning
from ..engine.kube.changes import Change, Write
from ..engine.kube.conditions import condition, seconds_of, timestamp
from ..engine.kube.objects import Kind, Obj, annotations_of
from . import cleanup
from .adaptors import FAILED, SUCCEEDED, LiveJob, Verdict, phase_of
from .cleanup import Logs
from .kinds import DIGEST, OWNER, RERUN, SERVER
from .links import server_address
from .model import Benchmark
from .parsers import Figures, NoFigureError, parse_log
from .progress import Progress, Suggest, Task
from .sweep import identity
from .tuning import Tuner

NO_FIGURE, REJECTED = "NoFigure", "Rejected"
# Seconds for which an unreadable log is waited for, however short the timeout.
MIN_LOG_PATIENCE = 600
_REPEAT = f"repeat the sweep: give the annotation {RERUN} a new value in the Benchmark's manifest."
_TO_REPEAT = f"A failed job runs again only if its template or the parser changes. After any other fix, {_REPEAT}"
_TO_MEASURE_AGAIN = f"Links are not measured again by themselves. After a repair, {_REPEAT}"


class Round:
    def __init__(
        self, benchmark: Benchmark, live: Obj, kind: Kind, jobs: list[LiveJob], now: int, max_jobs: int
    ) -> None:
        self.benchmark, self._live, self._kind, self._now = benchmark, live, kind, now
        self._uid, self._subject = live["metadata"].get("uid", ""), str(benchmark.ref)
        self._progress = Progress(benchmark, live.get("status", {}), max_jobs)
        digests = self._progress.digests()
        self._jobs = {job.name: job for job in jobs if self._belongs(job, digests)}
        # Made from an earlier template, or for an earlier Benchmark of this name.
        self._strays = [job for job in jobs if self._jobs.get(job.name) is not job]
        # By the pod's UID, when its log first failed. The job's age says nothing: no run may have asked before.
        self._unreadable = {one["podUID"]: one["since"] for one in live.get("status", {}).get("unreadableLogs", ())}
        patience = max(benchmark.timeout, MIN_LOG_PATIENCE)
        self.overdue_logs = {uid for uid, since in self._unreadable.items() if now - seconds_of(since) > patience}
        self.launches: list[Change] = []
        self.removals: list[Change] = []
        self.waiting_for = ""
        # When the interval lets the next job start, if that is what it waits for.
        self.not_before = 0

    def _belongs(self, job: LiveJob, digests: dict[str, str]) -> bool:
        """The CPE operator's jobs have neither mark, and are harvested like ours."""
        marks = annotations_of(job.main)
        is_current = job.name in digests and marks.get(DIGEST, digests[job.name]) == digests[job.name]
        is_going = job.job is not None and "deletionTimestamp" in job.job["metadata"]
        return is_current and marks.get(OWNER, "") in ("", self._uid) and not is_going

    def _verdict(self, task: Task) -> Verdict | None:
        job = self._jobs.get(task.name)
        # A server that waited for the next run is not stuck.
        if job is None or (job.server and not job.job and server_address(job.server, self.benchmark.rail(task.case))):
            return None
        return job.verdict(self._now, self.benchmark.timeout)

    def jobs_to_read(self, is_kept: bool) -> list[LiveJob]:
        ended = [self._jobs[task.name] for task in self._progress.open_tasks() if self._verdict(task)]
        recorded = [job for job in self._jobs.values() if self._progress.ended_at(job.name) is not None]
        return ended + (recorded + self._strays if is_kept else [])

    def collect_results(self, logs: Logs, rejected: dict[str, str]) -> None:
        """`rejected` has what the API server said of the jobs that it would not take."""
        self._unreadable = {uid: self._unreadable.get(uid, timestamp(self._now)) for uid in sorted(logs.errors)}
        for task in self._progress.open_tasks():
            verdict = self._verdict(task)
            if task.name in rejected:
                self._progress.record(task, Verdict(REJECTED, rejected[task.name], 0), {}, self._now)
            elif verdict and verdict.outcome == SUCCEEDED:
                self._harvest_figures(task, verdict, logs)
            elif verdict:
                message = f"{verdict.message} {_last_words(self._jobs[task.name], logs)}".strip()
                self._progress.record(task, verdict._replace(message=message), {}, self._now)
        self._progress.end_hopeless_studies(self._now)
        for job in self._jobs.values():
            if (ended := self._progress.ended_at(job.name)) is not None:
                whole = not job.ending or cleanup.has_expired(job, ended, self._now)
                self.removals += cleanup.removals(job, logs, self._subject, whole)
        for job in self._strays:
            self.removals += cleanup.removals(job, logs, self._subject, whole=True)

    def _harvest_figures(self, task: Task, verdict: Verdict, logs: Logs) -> None:
        parser, job = self.benchmark.parser, self._jobs[task.name]
        by_pod: dict[str, Figures] = {}
        problem = "It has no pod that succeeded, so there is no log."
        for pod in (pod["metadata"] for pod in job.pods if parser and phase_of(pod) == SUCCEEDED):
            if pod["uid"] in logs.errors:
                problem = f"The log of {pod['name']} cannot be read: {logs.errors[pod['uid']]}"
                # The node may come back.
                if pod["uid"] not in self.overdue_logs:
                    self.waiting_for = problem
                    return
            elif parser:
                try:
                    by_pod[pod["name"]] = parse_log(parser, logs.texts[pod["uid"]])
                except NoFigureError as error:
                    problem = f"{error} {_last_words(job, logs)}".strip()
        if parser and not by_pod:
            verdict = Verdict(NO_FIGURE, problem, verdict.time)
        self._progress.record(task, verdict, by_pod, self._now)

    @property
    def is_running(self) -> bool:
        """Whether a job that is yet to be recorded is in the cluster."""
        return any(self._progress.ended_at(name) is None for name in self._jobs)

    @property
    def is_done(self) -> bool:
        return not self._progress.open_tasks()

    def launch(self, tuner: Tuner, suggest: Suggest) -> None:
        tasks, benchmark = self._progress.open_tasks(), self.benchmark
        for task in tasks:
            job = self._jobs.get(task.name)
            if (
                job
                and job.server
                and not job.job
                and (address := server_address(job.server, benchmark.rail(task.case)))
            ):
                self._create(self._kind, benchmark.job(task.case, self._uid, task.trial, address))
        taken = {*self._jobs, *(job.name for job in self._strays)}
        in_turn = [task for task in tasks if benchmark.is_sequential or task.case.leads]
        for task in tasks:
            if not (benchmark.is_sequential or task.case.leads or task.name in taken):
                self._start(task)
        # A stuck or outdated job still loads the nodes until it has gone.
        is_loaded = benchmark.is_sequential and any(
            job.job and not job.ending and "deletionTimestamp" not in job.job["metadata"]
            for job in (*self._jobs.values(), *self._strays)
        )
        if in_turn and not is_loaded and not any(task.name in taken for task in in_turn):
            self._start_in_turn(in_turn[0], tuner, suggest)

    def _start_in_turn(self, task: Task, tuner: Tuner, suggest: Suggest) -> None:
        interval, progress = self.benchmark.spec.get("interval", 0), self._progress
        # Times are in whole seconds, and the wait must not fall short.
        if interval > 0 and progress.last_finish and self._now <= progress.last_finish + interval:
            self.not_before = progress.last_finish + interval + 1
            self.waiting_for = f"Waiting {interval} s after the last job."
            return
        if task.trial is not None and task.sample is None:
            task = progress.draw(task, suggest)
        try:
            self.waiting_for = tuner.ask(self.benchmark, task) if self.benchmark.selection else ""
        except Refusal as refusal:
            progress.record(task, Verdict(FAILED, str(refusal), 0), {}, self._now)
            return
        if not self.waiting_for:
            self._start(task)

    def _start(self, task: Task) -> None:
        if "serverSpec" in self.benchmark.spec:
            self._create(SERVER, self.benchmark.server(task.case, self._uid, task.trial))
        else:
            self._create(self._kind, self.benchmark.job(task.case, self._uid, task.trial))

    def _create(self, kind: Kind, obj: Obj) -> None:
        self.launches.append(Change(Write.RECORD, kind.ref(obj), obj, None, self._subject))

    def status(self) -> Obj:
        status = self._progress.as_status()
        if self._unreadable:
            status["unreadableLogs"] = [{"podUID": uid, "since": since} for uid, since in self._unreadable.items()]
        reason, message = "Completed", ""
        if not self.is_done:
            reason, message = "Running", self.waiting_for
        elif failures := self._progress.failures():
            jobs = join_names(entry["job"] for entry in failures)
            reason, message = "JobsFailed", f"These have no result: {jobs}. {_TO_REPEAT}"
        elif "slowLinks" in status:
            links = plural(len(status["slowLinks"]), "link is", "links are")
            reason, message = "SlowLinks", f"{links} slow. See status.slowLinks. {_TO_MEASURE_AGAIN}"
        return status | conditions(self._live, reason, message, self._now)

    def findings(self) -> list[Finding]:
        """The run that finds a failed job or a slow link fails. Later ones warn."""
        progress, found = self._progress, []
        new = {task.name for task, _verdict in progress.news}
        cases = {self.benchmark.job_name(case): case for case in self.benchmark.cases}
        for entry in progress.failures():
            about = " ".join(filter(None, (entry["job"], identity(cases[entry["job"]].variables))))
            message = f"Job {about}: {entry['outcome']}. {entry.get('message', '')}".strip()
            found.append(Finding(self._subject, message, fails=entry["job"] in new))
        if found:
            found.append(warning(self._subject, _TO_REPEAT))
        found += [
            warning(self._subject, f"Trial {task.name}: {verdict.outcome}. {verdict.message}")
            for task, verdict in progress.news
            if task.trial is not None and verdict.outcome != SUCCEEDED
        ]
        slow = progress.as_status().get("slowLinks", ()) if self.is_done else ()
        for link in slow:
            message = (
                f"Slow link on rail {link['rail']} from {link['client']} to {link['server']}: "
                f"{float(link['performanceValue']):g}, {link['percentOfBest']}% of the best."
            )
            suspect = f" Check {link['suspect']} first." if "suspect" in link else ""
            found.append(Finding(self._subject, message + suspect, fails=bool(new)))
        if slow:
            found.append(warning(self._subject, _TO_MEASURE_AGAIN))
        if progress.outdated:
            message = (
                "The template has changed, "
                f"so {plural(len(progress.outdated), 'finished job runs', 'finished jobs run')} again."
            )
            would = f"The template has changed, so {plural(len(progress.outdated), 'finished job')} would run again."
            found.append(warning(self._subject, message, would=would))
        return found


def conditions(live: Obj, reason: str, message: str, now: int) -> Obj:
    is_accepted = reason != "Refused"
    accepted = condition(live, "Accepted", is_accepted, *(("Accepted", "") if is_accepted else (reason, message)), now)
    ready = condition(live, "Ready", reason in ("Completed", "Installed"), reason, message, now)
    return {"conditions": [accepted, ready], "observedGeneration": live["metadata"].get("generation", 1)}


def _last_words(job: LiveJob, logs: Logs) -> str:
    lines = [
        line
        for pod in job.pods[-1:] or job.all_pods
        for line in logs.texts.get(pod["metadata"]["uid"], "").strip().splitlines()
    ]
    return f"Its log ends: {lines[-1].strip()[:150]}" if lines else ""
