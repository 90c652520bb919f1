"""A role's Job and CronJob, which run the same pod.

Neither is an Argo CD hook, and nothing has a sync wave. With either, a sync waits for the health of what it applies,
and later commits wait behind it. After a failed apply that goes for the last wave too, so even the CRDs have no wave.
A hook's failure would not count in the Application's health, either.

So that no commit stops the schedule, the CronJob is changed in place, where a rejected change leaves it as it was.
The Application ignores its image, which it gets from the Job once that has started. It gets a copy of the settings once
the Job's run has succeeded, and goes on with that copy while the ConfigMap differs.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.kube.kinds import SERVICE_ACCOUNT
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.kube.objects import Ref
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.plan import rbac
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.schedule import (
    ACCEPTED_SETTINGS,
    SETTINGS_VOLUME,
)
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.kinds import STARTUP_TAINTS

HOME = "multinic-gitops"
# An overlay's `images` gives the real one.
IMAGE = "multinic-gitops"
# Each sync deletes and creates the object. That runs the Job again.
RECREATED = {"argocd.argoproj.io/sync-options": "Force=true,Replace=true"}
DEADLINE = 1800
VERIFY_CRON_JOB = f"{HOME}-verify"
# The runners whose account and settings a verification uses.
VERIFYING_ROLES = ("multinic", "site")
ACCEPT_SETTINGS = "multinic.gitops.accept_settings"
_SETTINGS_FILE = "/settings/hosts.yml"
# Ours, and then Ansible's default.
_INVENTORY_PLUGINS = "multinic.gitops.accepted_settings,host_list,script,auto,yaml,ini,toml"


@dataclass(frozen=True)
class Timing:
    schedule: str = "*/10 * * * *"
    scheduled_variables: tuple[str, ...] = ()
    hook_variables: tuple[str, ...] = ()


# A sync's Job only starts the benchmarks, once a scheduled run has finished lingering.
_BENCHMARK_HOOK = ("benchmark_linger=0", "benchmark_lease_wait=300")
TIMINGS = {
    "multinic": Timing("*/5 * * * *", ("multinic_quick=true",), ("multinic_linger=0",)),
    # Pods wait for their interfaces, so one run follows another.
    "eni": Timing("* * * * *", ("eni_linger=45",)),
    "benchmark": Timing("*/5 * * * *", (), _BENCHMARK_HOOK),
    # It waits for a run that is under way, which may be a long one.
    "verify": Timing("32 * * * *", ("multinic_lease_wait=600",)),
    "site": Timing("*/5 * * * *", ("multinic_quick=true",), ("multinic_linger=0", *_BENCHMARK_HOOK)),
}


def jobs(role: str, name: str) -> list[dict[str, Any]]:
    """Returns the Job that runs at each sync, and the CronJob."""
    timing = TIMINGS.get(role, Timing())
    return [
        {
            "apiVersion": "batch/v1",
            "kind": "Job",
            # No TTL: Argo CD would make a vanished Job again.
            "metadata": {"name": f"{name}-hook", "namespace": HOME, "annotations": dict(RECREATED)},
            "spec": _job_spec(role, name, timing.hook_variables),
        },
        {
            "apiVersion": "batch/v1",
            "kind": "CronJob",
            "metadata": {"name": name, "namespace": HOME},
            "spec": {
                "schedule": timing.schedule,
                "concurrencyPolicy": "Forbid",
                "startingDeadlineSeconds": 300,
                "successfulJobsHistoryLimit": 1,
                "failedJobsHistoryLimit": 3,
                "jobTemplate": {"spec": _scheduled_spec(role, name, timing.scheduled_variables)},
            },
        },
    ]


def jobs_with_retry(role: str, name: str) -> list[dict[str, Any]]:
    """Returns the jobs, and the RBAC with which they mend each other.

    The sync's Job updates the schedules before and after its run. A scheduled run that succeeds deletes that Job if it
    failed, and Argo CD runs it again. Otherwise the Application would stay Degraded until the next commit.
    """
    job, cron_job = jobs(role, name)
    job_name = job["metadata"]["name"]
    (container,) = cron_job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    # ansible-playbook stops at the first playbook that fails.
    container["command"].insert(2, "multinic.gitops.delete_failed_job")
    names = [{"name": "JOB_NAME", "value": job_name}, {"name": "JOB_NAMESPACE", "value": HOME}]
    container["env"] += names
    (first,) = job["spec"]["template"]["spec"]["containers"]
    first["command"].insert(1, "multinic.gitops.update_schedule")
    first["command"].insert(-1, ACCEPT_SETTINGS)
    cron_jobs = {"CRON_JOB_NAME": name} | ({"VERIFY_CRON_JOB_NAME": VERIFY_CRON_JOB} if role in VERIFYING_ROLES else {})
    first["env"] += [*names, *({"name": key, "value": value} for key, value in cron_jobs.items())]
    permissions = {
        rbac.Permission(HOME, "batch", "jobs", job_name, "get"),
        # The names of scheduled Jobs are not known beforehand.
        *(rbac.Permission(HOME, "batch", "jobs", "", verb) for verb in ("list", "delete")),
        *(
            rbac.Permission(HOME, "batch", "cronjobs", one, verb)
            for one in cron_jobs.values()
            for verb in ("get", "patch")
        ),
        *(rbac.Permission(HOME, "batch", "cronjobs/status", one, "patch") for one in cron_jobs.values()),
    }
    return [job, cron_job, *rbac.access_objects(f"{name}-retry", permissions, Ref(SERVICE_ACCOUNT, name, HOME))]


def _scheduled_spec(role: str, account: str, variables: tuple[str, ...]) -> dict[str, Any]:
    spec = _job_spec(role, account, variables)
    pod = spec["template"]["spec"]
    (container,) = pod["containers"]
    container["env"] += [
        {"name": "ANSIBLE_INVENTORY_ENABLED", "value": _INVENTORY_PLUGINS},
        {"name": "ACCEPTED_SETTINGS_FILE", "value": "/accepted/hosts.yml"},
    ]
    container["volumeMounts"].append({"name": "accepted", "mountPath": "/accepted", "readOnly": True})
    # Without the annotation, the file is empty.
    field = {"apiVersion": "v1", "fieldPath": f"metadata.annotations['{ACCEPTED_SETTINGS}']"}
    pod["volumes"].append({"name": "accepted", "downwardAPI": {"items": [{"path": "hosts.yml", "fieldRef": field}]}})
    return spec


def _job_spec(role: str, account: str, variables: tuple[str, ...]) -> dict[str, Any]:
    container = {
        "name": "playbook",
        "image": IMAGE,
        "command": ["ansible-playbook", f"multinic.gitops.{role}", f"--inventory={_SETTINGS_FILE}"],
        **({"args": [f"--extra-vars={variable}" for variable in variables]} if variables else {}),
        "env": [
            {"name": "HOME", "value": "/tmp"},
            {"name": "ANSIBLE_LOCALHOST_WARNING", "value": "false"},
            {"name": "ANSIBLE_STDOUT_CALLBACK", "value": "multinic.gitops.report"},
            # Ansible would only warn of settings that it cannot read, and run on the defaults.
            {"name": "ANSIBLE_INVENTORY_UNPARSED_FAILED", "value": "true"},
            {"name": "SETTINGS_FILE", "value": _SETTINGS_FILE},
        ],
        "workingDir": "/tmp",
        "resources": {"requests": {"cpu": "500m", "memory": "256Mi"}, "limits": {"memory": "2Gi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [
            {"name": SETTINGS_VOLUME, "mountPath": "/settings", "readOnly": True},
            {"name": "tmp", "mountPath": "/tmp"},
        ],
    }
    pod = {
        "serviceAccountName": account,
        "restartPolicy": "Never",
        # A run may be killed at any point, and the one that replaces it waits for its Lease.
        "terminationGracePeriodSeconds": 2,
        # The user is the image's, or the one that OpenShift assigns.
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container],
        # Every node may have one, and only a run removes it.
        "tolerations": [{"key": key, "operator": "Exists"} for key in STARTUP_TAINTS],
        "volumes": [
            {"name": SETTINGS_VOLUME, "configMap": {"name": "multinic-gitops-settings"}},
            {"name": "tmp", "emptyDir": {}},
        ],
    }
    # The next scheduled run is the retry.
    return {"backoffLimit": 0, "activeDeadlineSeconds": DEADLINE, "template": {"spec": pod}}
