"""The playbooks around a run that keep a schedule on accepted settings. The tests write the statuses of Jobs."""

import pytest
import yaml
from ansible.parsing.vault import VaultLib, VaultSecret

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.kube.objects import annotations_of
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.schedule import ACCEPTED_SETTINGS
from lab.deploy.jobs import jobs
from tests.support.cluster import run_playbook

BATCH = "/apis/batch/v1/namespaces/default"
HELM, ARGO_CD = {"helm.sh/hook": "post-upgrade"}, {"argocd.argoproj.io/tracking-id": "any"}
TIME = "2026-01-01T00:00:00Z"
WITH_KEY = yaml.safe_dump({"all": {"vars": {"eni_access_key_secret": "s3cret"}}})


@pytest.fixture
def site(bare_site):
    yield bare_site
    for kind in ("jobs", "cronjobs"):
        bare_site.api.call("DELETE", f"{BATCH}/{kind}?propagationPolicy=Background")


def add_job(site, annotations, endings=()):
    job = jobs("multinic", "any")[0] | {"metadata": {"name": "sync", "annotations": annotations}}
    site.api.call("POST", f"{BATCH}/jobs", job)
    if endings:
        status = {"startTime": TIME, "conditions": [{"type": name, "status": "True"} for name in endings]}
        status |= {"completionTime": TIME} if "Complete" in endings else {}
        site.api.call("PATCH", f"{BATCH}/jobs/sync/status", {"status": status})


def run(site, directory, playbooks, settings, accepted="", **environment):
    (container,) = jobs("multinic", "any")[1]["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    environment |= {variable["name"]: variable["value"] for variable in container["env"] if variable["name"] != "HOME"}
    environment |= {"JOB_NAME": "sync", "JOB_NAMESPACE": "default", "CRON_JOB_NAME": "schedule"}
    for name, text in (("SETTINGS_FILE", settings), ("ACCEPTED_SETTINGS_FILE", accepted)):
        (directory / f"{name}.yml").write_text(text)
        environment[name] = str(directory / f"{name}.yml")
    names = [f"multinic.gitops.{name}" for name in playbooks]
    command = ["ansible-playbook", *names, f"--inventory={environment['SETTINGS_FILE']}"]
    return run_playbook(command, site.environment() | environment, site.home)


@pytest.mark.parametrize("is_encrypted", [True, False])
def test_no_key_reaches_the_schedule_in_clear_text(site, tmp_path, is_encrypted):
    add_job(site, HELM)
    site.api.call("POST", f"{BATCH}/cronjobs", jobs("multinic", "any")[1] | {"metadata": {"name": "schedule"}})
    (tmp_path / "password").write_text("open")
    settings = VaultLib().encrypt(WITH_KEY, VaultSecret(b"open")).decode() if is_encrypted else WITH_KEY
    vault = {"ANSIBLE_VAULT_PASSWORD_FILE": str(tmp_path / "password")}
    done = run(site, tmp_path, ["update_schedule", "accept_settings"], settings, **vault)
    assert done.returncode == 0, done.stdout
    template = site.api.call("GET", f"{BATCH}/cronjobs/schedule")["spec"]["jobTemplate"]["spec"]["template"]
    assert annotations_of(template).get(ACCEPTED_SETTINGS) == (settings if is_encrypted else None)


@pytest.mark.parametrize(
    ("annotations", "endings", "passes", "remains"),
    [
        pytest.param(HELM, ["FailureTarget", "Failed"], False, True, id="a failed upgrade"),
        pytest.param(HELM, ["SuccessCriteriaMet", "Complete"], False, True, id="an upgrade with no hooks"),
        pytest.param(None, [], False, False, id="no Job"),
        pytest.param(ARGO_CD, ["FailureTarget", "Failed"], True, False, id="Argo CD tries again"),
        pytest.param(HELM, [], True, True, id="under way"),
    ],
)
def test_a_run_on_earlier_settings_passes_only_while_a_job_will_try_the_new(
    site, tmp_path, annotations, endings, passes, remains
):
    if annotations:
        add_job(site, annotations, endings)
    done = run(site, tmp_path, ["delete_failed_job"], "all: {vars: {multinic_kyverno: true}}", "all:")
    assert (done.returncode == 0, "no Job is going to try" not in done.stdout) == (passes, passes), done.stdout
    assert bool(site.api.call("GET", f"{BATCH}/jobs/sync")) == remains


@pytest.mark.slow
def test_a_schedule_that_is_applied_anew_has_the_present_settings(site, tmp_path):
    """The copy of the earlier ones is an annotation of the CronJob, and the shipped one has none."""
    template = jobs("multinic", "any")[1]["spec"]["jobTemplate"]["spec"]["template"]
    shipped = template.get("metadata", {}).get("annotations", {}).get(ACCEPTED_SETTINGS, "")
    done = run(site, tmp_path, ["delete_failed_job"], "all: {vars: {multinic_kyverno: true}}", shipped)
    assert (done.returncode, "No sync's Job has succeeded" in done.stdout) == (0, False), done.stdout
