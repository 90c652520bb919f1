"""What a sync's Job does to its CronJob, as the shipped account. The tests write the statuses of Jobs."""

from contextlib import closing

import pytest
import yaml

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.api.client import Client
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.api.credentials import connect
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.schedule import (
    ACCEPTED_SETTINGS,
    MAX_SETTINGS,
    Schedule,
    update_schedule,
)
from lab.paths import CHECKOUT
from tests.support.argocd import JOBS
from tests.support.cluster import Cluster
from tests.support.permissions import HOME, await_access, granted, refused, requests_of, unused

NAME = "multinic-gitops-multinic"
VERIFY = "multinic-gitops-verify"
CRON_JOBS = f"/apis/batch/v1/namespaces/{HOME}/cronjobs"
RBAC = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{HOME}"
EARLIER, LATER = "2026-01-01T00:00:00Z", "2026-01-01T00:05:00Z"


def add_run(api, name, owner, ending=None):
    owners = [{"apiVersion": "batch/v1", "kind": "CronJob", "name": NAME, "uid": owner}]
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "none"}]}
    api.call("POST", JOBS, {"metadata": {"name": name, "ownerReferences": owners}, "spec": {"template": {"spec": pod}}})
    if ending:
        types = ("SuccessCriteriaMet" if ending == "Complete" else "FailureTarget", ending)
        status = {"startTime": EARLIER, "conditions": [{"type": one, "status": "True"} for one in types]}
        status |= {"completionTime": EARLIER} if ending == "Complete" else {}
        api.call("PATCH", f"{JOBS}/{name}/status", {"status": status})


@pytest.fixture
def audited(in_sandbox):
    with closing(Cluster(audit=True)) as cluster:
        yield cluster


def test_the_schedule_gets_the_image_and_loses_what_an_earlier_commit_left(audited):
    def update(job=f"{NAME}-hook", check_mode=False, settings=None, name=NAME):
        return update_schedule(client, Schedule(HOME, name, keeps_failures=name == VERIFY), job, settings, check_mode)

    def cron_job(name=NAME):
        return api.call("GET", f"{CRON_JOBS}/{name}")

    def accept(settings):
        changes = update(settings=settings)
        template = cron_job()["spec"]["jobTemplate"]["spec"]["template"]
        return template["metadata"].get("annotations", {}).get(ACCEPTED_SETTINGS), changes[1:]

    api, shipped = audited.api, (CHECKOUT / "deploy/runners/multinic/jobs.yml").read_text()
    objects = {obj["kind"]: obj for obj in yaml.safe_load_all(shipped)}
    api.call("POST", "/api/v1/namespaces", {"metadata": {"name": HOME}})
    api.call("POST", f"/api/v1/namespaces/{HOME}/serviceaccounts", {"metadata": {"name": NAME}})
    api.call("POST", f"{RBAC}/roles", objects["Role"])
    api.call("POST", f"{RBAC}/rolebindings", objects["RoleBinding"])
    await_access(api, NAME, granted(objects.values()))
    client = Client(connect({"host": audited.proxy.url, "api_key": api.service_account_token(HOME, NAME)}), 30)
    assert update() == []

    started = objects["Job"]["spec"]["template"]["spec"]
    started["containers"][0]["image"], started["imagePullSecrets"] = "lab.invalid/new", [{"name": "registry"}]
    api.call("POST", JOBS, objects["Job"])
    uid = api.call("POST", CRON_JOBS, objects["CronJob"])["metadata"]["uid"]
    add_run(api, "run-1", uid, "Complete")
    add_run(api, "of-another", "another")
    assert update(check_mode=True) == update() == [f"CronJob {NAME} configured"]
    pod = cron_job()["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    assert (pod["containers"][0]["image"], pod["imagePullSecrets"]) == ("lab.invalid/new", [{"name": "registry"}])
    assert update() == []

    add_run(api, "run-2", uid, "Failed")
    times = {"lastSuccessfulTime": EARLIER, "lastScheduleTime": LATER}
    api.call("PATCH", f"{CRON_JOBS}/{NAME}/status", {"status": times})
    assert update(check_mode=True) == update() == ["Job run-1 deleted", "Job run-2 deleted"]
    assert "lastSuccessfulTime" not in cron_job()["status"]

    add_run(api, "stuck", uid)
    assert update() == ["Job stuck deleted"]
    assert [job["metadata"]["name"] for job in api.call("GET", JOBS)["items"]] == [f"{NAME}-hook", "of-another"]
    with pytest.raises(RunError, match="There is no Job multinic-gitops/mistyped"):
        update("mistyped")

    # kubectl does not run the Job again, so its CronJob must go on following the ConfigMap.
    add_run(api, "beside", uid)
    assert accept("first") == (None, [])
    api.call("PATCH", f"{JOBS}/{NAME}-hook", {"metadata": {"annotations": {"helm.sh/hook": "post-upgrade"}}})
    assert (accept("first"), update(settings="first")) == (("first", []), [])
    assert accept("second é\r\n") == ("second é\r\n", ["Job beside deleted"])
    assert (accept("x" * MAX_SETTINGS)[0], accept("é" * MAX_SETTINGS)) == ("x" * MAX_SETTINGS, (None, []))

    shipped = (CHECKOUT / "deploy/runners/multinic/verify-schedule/jobs.yml").read_text()
    uid = api.call("POST", CRON_JOBS, yaml.safe_load(shipped))["metadata"]["uid"]
    api.call("PATCH", f"{CRON_JOBS}/{VERIFY}/status", {"status": times})
    add_run(api, "a-fault", uid, "Failed")
    add_run(api, "stuck", uid)
    assert update(name=VERIFY) == [f"CronJob {VERIFY} configured", "Job stuck deleted"]
    assert cron_job(VERIFY)["status"] == times
    api.call("DELETE", f"{JOBS}/a-fault?propagationPolicy=Background")
    add_run(api, "stuck", uid)
    assert (update(name=VERIFY), "lastSuccessfulTime" in cron_job(VERIFY)["status"]) == (["Job stuck deleted"], False)

    # The one that is left is for the playbook delete_failed_job.
    requests = requests_of(api, NAME)
    spare = [(one.resource, one.verb) for one in unused(objects.values(), requests)]
    assert (refused(requests), spare) == ([], [("jobs", "get")])
