"""The optional verification: after each sync's run, and on a schedule. Both use the main job's account."""

from __future__ import annotations

import json
from typing import Any

from lab.deploy.jobs import ACCEPT_SETTINGS, HOME, VERIFY_CRON_JOB, VERIFYING_ROLES, jobs, jobs_with_retry

PLAYBOOK = "multinic.gitops.verify"


def schedule(account: str) -> dict[str, Any]:
    _job, cron_job = jobs("verify", account)
    cron_job["metadata"]["name"] = VERIFY_CRON_JOB
    return cron_job


def hook() -> dict[str, Any]:
    """Returns a component that has the sync's Job go on to verify. A Job of its own could only be ordered by a wave."""
    patches = []
    for role in VERIFYING_ROLES:
        job = jobs_with_retry(role, f"{HOME}-{role}")[0]
        (container,) = job["spec"]["template"]["spec"]["containers"]
        # ansible-playbook takes no option between its playbooks. A fault in the fabric says nothing of the settings.
        place = container["command"].index(ACCEPT_SETTINGS) + 1
        addition = {"op": "add", "path": f"/spec/template/spec/containers/0/command/{place}", "value": PLAYBOOK}
        patches.append({"target": {"kind": "Job", "name": job["metadata"]["name"]}, "patch": json.dumps([addition])})
    return {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component", "patches": patches}


def rebinding(account: str) -> dict[str, Any]:
    """Returns the patch that moves the schedule to another account."""
    change = {"op": "replace", "path": "/spec/jobTemplate/spec/template/spec/serviceAccountName", "value": account}
    return {"target": {"kind": "CronJob", "name": VERIFY_CRON_JOB}, "patch": json.dumps([change])}
