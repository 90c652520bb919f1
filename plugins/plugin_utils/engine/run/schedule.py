"""Handing a sync's image and settings on to the schedule, from the Job that has tried them."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from ..api.client import ApiError, Client
from ..findings import RunError
from ..kube.conditions import is_true
from ..kube.kinds import CRON_JOB, JOB
from ..kube.objects import Obj, annotations_of

# On the CronJob's pod template. No manifest has it, so no tool takes it for drift, and it goes with the CronJob.
ACCEPTED_SETTINGS = "multinic.fms.io/accepted-settings"
SETTINGS_VOLUME = "settings"
# Bytes. All of an object's annotations together may have 256 KiB.
MAX_SETTINGS = 200_000
# Argo CD and Helm make the Job anew at each change. With kubectl, no Job would ever accept the next settings.
_REMADE = frozenset({"argocd.argoproj.io/tracking-id", "helm.sh/hook"})
# A variable with a key or a password, or a URL with one. It counts in a comment too.
_CREDENTIAL = re.compile(
    r"""(access_key_secret|_token|password|_pass|api_key|_private_key)["']?\s*:(?!\s*!vault)|://[^\s/@:]*:[^\s/@]+@"""
)
_TEMPLATE = "/spec/jobTemplate/spec/template"
_JSON_PATCH, _MERGE_PATCH = "application/json-patch+json", "application/merge-patch+json"


@dataclass(frozen=True)
class Schedule:
    namespace: str
    cron_job: str
    # A verification fails for the fabric's sake, which no commit mends.
    keeps_failures: bool = False

    @property
    def path(self) -> str:
        return CRON_JOB.path(self.namespace, self.cron_job)


def settings_to_keep(path: Path) -> str:
    """Returns an inventory's text as it is stored, or nothing if it has a credential, as many can read a pod."""
    text = path.read_bytes().decode() if path.is_file() else ""
    return "" if _CREDENTIAL.search(text) else text


def update_schedule(
    client: Client, schedule: Schedule, job_name: str, settings: str | None, check_mode: bool
) -> list[str]:
    """Gives the CronJob the Job's images and pull secrets, and ends its earlier runs. Returns what it changed.

    After the Job's run, `settings` is the inventory with which that has succeeded.
    """
    try:
        cron_job = client.get(schedule.path)
        if cron_job is None:
            return []
        jobs = client.list_all(JOB, schedule.namespace)
        job = next((one for one in jobs if one["metadata"]["name"] == job_name), None)
        if job is None:
            raise RunError(
                f"There is no Job {schedule.namespace}/{job_name} to take the image from. Correct the option job."
            )
        template = cron_job["spec"]["jobTemplate"]["spec"]["template"]
        operations = _image_operations(job["spec"]["template"]["spec"], template["spec"])
        if settings is not None:
            operations += _settings_operations(settings if _can_keep(job, settings) else "", template)
        # A run that has started beside the Job's is out of date only if it has other settings.
        is_outdated = settings is None or _accepted(template) not in ("", settings)
        earlier = _runs_to_delete(schedule, cron_job, jobs) if is_outdated else []
        # The CronJob comes first, or the next run could start as the last did.
        if operations and not check_mode:
            client.request("PATCH", schedule.path, operations, content_type=_JSON_PATCH)
        if earlier and not check_mode:
            _delete_runs(client, schedule, earlier)
            _forget_success(client, schedule, [run for run in _runs(cron_job, jobs) if _name(run) not in earlier])
    except ApiError as error:
        raise RunError(f"Cannot update the CronJob {schedule.namespace}/{schedule.cron_job}: {error}") from None
    return [f"CronJob {schedule.cron_job} configured"] * bool(operations) + [f"Job {name} deleted" for name in earlier]


def _image_operations(started: Obj, scheduled: Obj) -> list[Obj]:
    images = {container["name"]: container["image"] for container in started["containers"]}
    operations = [
        {"op": "replace", "path": f"{_TEMPLATE}/spec/containers/{place}/image", "value": images[container["name"]]}
        for place, container in enumerate(scheduled["containers"])
        if images.get(container["name"], container["image"]) != container["image"]
    ]
    secrets = started.get("imagePullSecrets", [])
    if secrets != scheduled.get("imagePullSecrets", []):
        operations.append({"op": "add", "path": f"{_TEMPLATE}/spec/imagePullSecrets", "value": secrets})
    return operations


def _can_keep(job: Obj, settings: str) -> bool:
    """Settings that someone has moved to a Secret are not copied to where more people can read them."""
    volumes = job["spec"]["template"]["spec"].get("volumes", ())
    is_public = any(volume["name"] == SETTINGS_VOLUME and "configMap" in volume for volume in volumes)
    return is_public and not _REMADE.isdisjoint(annotations_of(job)) and len(settings.encode()) <= MAX_SETTINGS


def _accepted(template: Obj) -> str:
    return str(annotations_of(template).get(ACCEPTED_SETTINGS, ""))


def _settings_operations(settings: str, template: Obj) -> list[Obj]:
    annotations = f"{_TEMPLATE}/metadata/annotations"
    path = f"{annotations}/{ACCEPTED_SETTINGS.replace('/', '~1')}"
    if settings == _accepted(template):
        return []
    if not settings:
        return [{"op": "remove", "path": path}]
    if annotations_of(template):
        return [{"op": "add", "path": path, "value": settings}]
    return [{"op": "add", "path": annotations, "value": {ACCEPTED_SETTINGS: settings}}]


def _name(job: Obj) -> str:
    return str(job["metadata"]["name"])


def _runs(cron_job: Obj, jobs: list[Obj]) -> list[Obj]:
    """Returns the CronJob's Jobs, the oldest first."""
    uid = cron_job["metadata"]["uid"]
    runs = [job for job in jobs if any(owner["uid"] == uid for owner in job["metadata"].get("ownerReferences", ()))]
    return sorted(runs, key=lambda job: job["metadata"]["creationTimestamp"])


def _runs_to_delete(schedule: Schedule, cron_job: Obj, jobs: list[Obj]) -> list[str]:
    """Returns all of the CronJob's Jobs if one is running or stuck, or if the last has failed."""
    runs = _runs(cron_job, jobs)
    unfinished = [_name(job) for job in runs if not (is_true(job, "Complete") or is_true(job, "Failed"))]
    if schedule.keeps_failures:
        return unfinished
    return [_name(job) for job in runs] if unfinished or (runs and is_true(runs[-1], "Failed")) else []


def _delete_runs(client: Client, schedule: Schedule, names: list[str]) -> None:
    for name in names:
        try:
            client.request("DELETE", JOB.path(schedule.namespace, name), {"propagationPolicy": "Background"})
        except ApiError as error:
            if error.status != 404:
                raise


def _forget_success(client: Client, schedule: Schedule, remaining: list[Obj]) -> None:
    """Argo CD calls a CronJob Degraded whose last success is older than its last start, which is now deleted."""
    if not (remaining and is_true(remaining[-1], "Failed")):
        forgotten = {"status": {"lastSuccessfulTime": None}}
        client.request("PATCH", f"{schedule.path}/status", forgotten, content_type=_MERGE_PATCH)
