"""A role's hook Job and CronJob, which run the same pod."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.kinds import STARTUP_TAINTS

HOME = "multinic-gitops"
# An overlay's `images` gives the real one.
IMAGE = "multinic-gitops"
WAVE = "argocd.argoproj.io/sync-wave"
DEADLINE = 1800


@dataclass(frozen=True)
class Timing:
    schedule: str = "*/10 * * * *"
    scheduled_variables: tuple[str, ...] = ()
    hook_variables: tuple[str, ...] = ()


# A hook only starts the benchmarks, once a scheduled run has finished lingering.
_BENCHMARK_HOOK = ("benchmark_linger=0", "benchmark_lease_wait=300")
TIMINGS = {
    "multinic": Timing("*/5 * * * *", ("multinic_quick=true",)),
    # Pods wait for their interfaces, so one run follows another.
    "eni": Timing("* * * * *", ("eni_linger=45",)),
    "benchmark": Timing("*/5 * * * *", (), _BENCHMARK_HOOK),
    "site": Timing("*/5 * * * *", ("multinic_quick=true",), _BENCHMARK_HOOK),
}


def jobs(role: str, name: str) -> list[dict[str, Any]]:
    timing = TIMINGS.get(role, Timing())
    # No TTL: Argo CD can wait for ever on a hook that has vanished. The next sync replaces it.
    hook = {"argocd.argoproj.io/hook": "PostSync", "argocd.argoproj.io/hook-delete-policy": "BeforeHookCreation"}
    return [
        {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": f"{name}-hook", "namespace": HOME, "annotations": hook},
            "spec": _job_spec(role, name, timing.hook_variables),
        },
        {
            "apiVersion": "batch/v1",
            "kind": "CronJob",
            # After the intent, so that a deletion stops the schedule before any intent goes.
            "metadata": {"name": name, "namespace": HOME, "annotations": {WAVE: "1"}},
            "spec": {
                "schedule": timing.schedule,
                "concurrencyPolicy": "Forbid",
                "startingDeadlineSeconds": 300,
                "successfulJobsHistoryLimit": 1,
                "failedJobsHistoryLimit": 3,
                "jobTemplate": {"spec": _job_spec(role, name, timing.scheduled_variables)},
            },
        },
    ]


def _job_spec(role: str, account: str, variables: tuple[str, ...]) -> dict[str, Any]:
    container = {
        "name": "playbook",
        "image": IMAGE,
        "command": ["ansible-playbook", f"multinic.gitops.{role}", "--inventory=/settings/hosts.yml"],
        **({"args": [f"--extra-vars={variable}" for variable in variables]} if variables else {}),
        "env": [{"name": "HOME", "value": "/tmp"}, {"name": "ANSIBLE_LOCALHOST_WARNING", "value": "false"}],
        "workingDir": "/tmp",
        "resources": {"requests": {"cpu": "500m", "memory": "256Mi"}, "limits": {"memory": "2Gi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [
            {"name": "settings", "mountPath": "/settings", "readOnly": True},
            {"name": "tmp", "mountPath": "/tmp"},
        ],
    }
    pod = {
        "serviceAccountName": account,
        "restartPolicy": "Never",
        # The user is the image's, or the one that OpenShift assigns.
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container],
        # Every node may have one, and only a run removes it.
        "tolerations": [{"key": key, "operator": "Exists"} for key in STARTUP_TAINTS],
        "volumes": [
            {"name": "settings", "configMap": {"name": "multinic-gitops-settings"}},
            {"name": "tmp", "emptyDir": {}},
        ],
    }
    # The next scheduled run is the retry.
    return {"backoffLimit": 0, "activeDeadlineSeconds": DEADLINE, "template": {"spec": pod}}
