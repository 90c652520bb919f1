"""Where a run's report goes besides the terminal: plan files, metrics and Events."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ....module_utils.common import plural
from ....module_utils.records import read_text, write_atomically
from ..api.apply import look_up
from ..api.client import ApiError, Client
from ..findings import RunError, failure, warning
from ..kube.kinds import EVENT
from ..kube.objects import Ref
from ..option_types import ReportOptions
from ..report import metrics
from ..report.events import failure_notices, run_event
from ..report.metrics import Sample
from ..report.plan_files import Heading, plan_json, plan_markdown
from ..report.summary import Report
from ..role import Role
from .journal import StepRecord

PUSH_TIMEOUT = 10


def whole_run(report: Report | None, steps: list[StepRecord]) -> Report:
    """Adds what only the steps together know, such as the error that ended a run early."""
    report = report or Report(is_complete=False)
    errors = [step.error for step in steps if step.is_deferred and not step.host]
    if not (errors or report.is_complete):
        shown = (step.error for step in reversed(steps) if step.error and not step.host)
        errors.append(next(shown, "A task failed. Its error is above."))
    report.findings += [failure("Run", error) for error in dict.fromkeys(errors)]
    said = "\n".join({finding.message for finding in report.findings})
    unsaid = (step for step in steps if step.host and step.error.rstrip(". ") not in said)
    report.findings += [warning(f"Host {step.host}", step.error) for step in unsaid]
    report.latencies = [seconds for step in steps for seconds in step.latencies]
    report.duration = time.time() - steps[0].started if steps else 0.0
    return report


def deliver(
    role: Role, report: Report, heading: Heading, options: ReportOptions, lease: Ref, connect: Callable[[], Client]
) -> None:
    """An output that fails is added to the findings, and does not keep the others from going out."""
    if options["plan_dir"]:
        files = {f"{role.name}.md": plan_markdown(report, heading), f"{role.name}.json": plan_json(report, heading)}
        try:
            for name, text in files.items():
                write_atomically(Path(options["plan_dir"]).expanduser() / name, text)
        except OSError as error:
            report.findings.append(failure(f"{role.name}_plan_dir", f"Cannot write there: {error}."))
    if options["metrics_dir"]:
        _write_metrics(report, heading, Path(options["metrics_dir"]).expanduser())
    if options["pushgateway"]:
        _push_metrics(report, heading, options["pushgateway"])
    if options["events"] and report.has_failed and not heading.check_mode:
        try:
            _create_events(
                connect(), role, report, lease, "VerificationFailed" if heading.is_verification else "RunFailed"
            )
        except (ApiError, RunError) as error:
            # A cluster that cannot be reached is one failure, not two.
            if not any(str(error) in finding.message for finding in report.findings):
                report.findings.append(warning(f"{role.name}_events", f"The failures got no Events: {error}"))
    # Last, because drift is a verdict on the cluster. To the metrics, the check that found it is a success.
    if options["fail_on_drift"] and heading.check_mode and report.drift:
        message = f"A real run would make {plural(report.drift, 'change')}, and {role.name}_fail_on_drift is set."
        report.findings.append(failure("Drift", message))


def _samples(report: Report, last_success: float | None = None) -> list[Sample]:
    now = int(time.time())
    last_success = last_success if report.has_failed else now
    samples = [
        metrics.LAST_RUN.at(now),
        metrics.SUCCESS.at(not report.has_failed),
        metrics.DURATION.at(round(report.duration, 3)),
        *metrics.latency_samples(report.latencies),
        *report.samples,
    ]
    # A run that ended early has not seen that there is no drift.
    if report.is_complete:
        samples += [metrics.DRIFT.at(report.drift), metrics.NODES_FAILING.at(len(report.failing_nodes))]
    return samples + ([metrics.LAST_SUCCESS.at(int(last_success))] if last_success else [])


def _write_metrics(report: Report, heading: Heading, directory: Path) -> None:
    path = directory / f"multinic_gitops_{heading.role}_{heading.mode}.prom"
    try:
        samples = _samples(report, metrics.value_in(read_text(path) or "", metrics.LAST_SUCCESS))
        write_atomically(path, metrics.exposition(samples, {"role": heading.role, "mode": heading.mode}))
    except OSError as error:
        report.findings.append(failure(f"{heading.role}_metrics_dir", f"Cannot write there: {error}."))


def _push_metrics(report: Report, heading: Heading, address: str) -> None:
    # It is slow to import, and few runs push.
    from ansible.module_utils.urls import open_url

    subject = f"{heading.role}_pushgateway"
    if not re.match(r"https?://[^/]", address):
        report.findings.append(failure(subject, "It is not a URL. Write it like http://pushgateway.monitoring:9091."))
        return
    try:
        parts = urlsplit(address)
        group = parts.path.rstrip("/") + ("" if "/metrics/job" in parts.path else "/metrics/job/multinic-gitops")
        open_url(
            f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{group}/role/{heading.role}/mode/{heading.mode}",
            data=metrics.exposition(_samples(report), {"role": heading.role, "mode": heading.mode}).encode(),
            headers={"Content-Type": "text/plain; version=0.0.4"},
            # PUT drops the series of whatever is gone. POST keeps those that are not sent, such as the last success.
            method="POST" if report.has_failed else "PUT",
            url_username=unquote(parts.username or ""),
            url_password=unquote(parts.password or ""),
            force_basic_auth=bool(parts.username),
            timeout=PUSH_TIMEOUT,
            follow_redirects="none",
        ).close()
    except (OSError, HTTPException, ValueError) as error:
        # A mistyped URL's error may quote its password. And monitoring that is down must not fail a rollout.
        reason = error if isinstance(error, OSError) else type(error).__name__
        report.findings.append(warning(subject, f"The metrics were not pushed: {reason}."))


def _create_events(client: Client, role: Role, report: Report, lease: Ref, reason: str) -> None:
    for about, message in failure_notices(role, report.findings):
        uid = _uid(client, about) if about else ""
        # An object that was refused may not exist, and nor may its namespace.
        event = run_event(role.name, about if about and uid else lease, uid, message, client.now(), reason)
        client.request("POST", EVENT.path(event["metadata"]["namespace"]), event)


def _uid(client: Client, ref: Ref) -> str:
    """`kubectl describe` finds Events by it."""
    try:
        found = look_up(client, ref)
    except ApiError:
        return ""
    return str(found["metadata"]["uid"]) if found else ""
