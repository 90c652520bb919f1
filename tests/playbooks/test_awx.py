"""The set-up playbook against a stand-in for AWX's API, and the job through the real ansible-runner."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import yaml

from lab.paths import CHECKOUT
from lab.traffic import probe_all
from tests.support.awx_standin import AwxStandIn
from tests.support.builders import network
from tests.support.cluster import defaults_of, run_playbook
from tests.support.kustomize import apply

REVISION = "0123456789abcdef0123456789abcdef01234567"
VARIABLES = {
    "multinic_awx_repository": "https://git.example/cluster.git",
    "multinic_awx_image": "registry.example/multinic-ee:1",
    "multinic_awx_cluster_credential": "cluster",
    "multinic_awx_machine_credential": "ssh",
}


@pytest.fixture
def project(tmp_path):
    """A repository as the manual says to make it."""
    shutil.copytree(CHECKOUT / "inventories/bare-metal", tmp_path / "project")
    shutil.copy(CHECKOUT / "deploy/awx/multinic.yml", tmp_path / "project")
    return tmp_path / "project"


@pytest.fixture
def awx(in_sandbox, project):
    with closing(AwxStandIn(project)) as standin:
        standin.add("organizations", name="Default")
        for name in ("cluster", "ssh"):
            standin.add("credentials", name=name)
        yield standin


def set_up(awx, variables):
    environment = os.environ | {"CONTROLLER_HOST": awx.url, "CONTROLLER_OAUTH_TOKEN": "token"}
    command = ["ansible-playbook", "multinic.gitops.awx", "-e", json.dumps(variables)]
    return run_playbook(command, environment | {"ANSIBLE_PIPELINING": "true"}, awx.project)


def test_the_playbook_sets_awx_up_once(awx):
    first, second = (set_up(awx, VARIABLES) for _ in "12")
    assert (first.returncode, "changed=6" in first.stdout, "changed=0" in second.stdout) == (0, True, True), (
        first.stdout
    )

    made = {plural: awx.named(plural, "multinic") for plural in ("projects", "inventories", "execution_environments")}
    plan, run = (awx.named("job_templates", f"multinic {name}") for name in ("plan", "apply"))
    assert [(one["job_type"], one["diff_mode"]) for one in (plan, run)] == [("check", True), ("run", False)]
    for template in (plan, run):
        assert [template[key] for key in ("project", "inventory", "execution_environment")] == [
            one["id"] for one in made.values()
        ]
        assert (template["job_slice_count"], template["allow_simultaneous"]) == (1, False)
        assert {one["name"] for one in awx.links[f"{template['url']}credentials/"]} == {"cluster", "ssh"}
    assert (awx.project / awx.named("inventory_sources", "multinic")["source_path"]).is_file()

    schedules = [awx.named("schedules", f"multinic {name}") for name in ("quick", "full")]
    assert [(one["unified_job_template"], one["rrule"].rpartition("=")[2], one["extra_data"]) for one in schedules] == [
        (run["id"], "5", {"multinic_quick": True}),
        (run["id"], "60", {"multinic_quick": False}),
    ]
    assert "quick" in defaults_of("multinic")


def test_every_wrong_variable_is_named_before_awx_is_touched(awx):
    done = set_up(awx, {"multinic_awx_image": "image", "multinic_awx_quick_minutes": "5m"})
    named = [
        name
        for name in ("repository", "image", "cluster_credential")
        if f'"msg": "Set multinic_awx_{name}' in done.stdout
    ]
    assert (done.returncode, named) == (2, ["repository", "cluster_credential"])
    assert '"msg": "Set multinic_awx_quick_minutes' in done.stdout
    assert set(awx.objects) == {"organizations", "credentials"}


@pytest.fixture(scope="module")
def api(cluster):
    """In place of the shared one, which must not get this namespace and account."""
    cluster.api.install_nad_crd()
    apply(cluster.api, CHECKOUT / "deploy/awx")
    return cluster.api


@pytest.fixture
def launch(site, project, tmp_path):
    """Starts a job as AWX does: its own directory, a script for an inventory, and the credential as variables."""
    token = site.api.service_account_token("multinic-gitops", "multinic-gitops-multinic")
    group_variables = yaml.safe_load((project / "hosts.yml").read_text())["all"]["vars"]

    def job(name, nodes=None, has_ca=True, options=""):
        home = tmp_path / name
        shutil.copytree(project, home / "project")
        hosts = {node: site.host_variables(site.fabric.nodes[node]) for node in nodes or site.fabric.nodes}
        inventory = {
            "all": {"vars": group_variables},
            "multinic_nodes": {"hosts": list(hosts)},
            "_meta": {"hostvars": hosts},
        }
        credential = {"K8S_AUTH_HOST": site.api.url, "K8S_AUTH_API_KEY": token, "K8S_AUTH_VERIFY_SSL": str(has_ca)}
        credential |= {"K8S_AUTH_SSL_CA_CERT": str(site.api.certificate)} if has_ca else {}
        files = {
            "inventory/hosts": f"#!/bin/sh\ncat <<'END'\n{json.dumps(inventory)}\nEND\n",
            "env/envvars": json.dumps(credential),
            "env/extravars": json.dumps({"awx_project_revision": REVISION, "multinic_quick": False}),
            "env/cmdline": f"--forks 50 {options}",
        }
        for path, text in files.items():
            (home / path).parent.mkdir(exist_ok=True)
            (home / path).write_text(text)
        (home / "inventory/hosts").chmod(0o755)
        bare = {key: os.environ[key] for key in ("PATH", "PYTHONPATH", "TMPDIR", "ANSIBLE_COLLECTIONS_PATH")} | {
            "HOME": str(home)
        }
        command = ["ansible-runner", "run", str(home), "--playbook", "multinic.yml", "--json"]
        done = run_playbook(command, bare | {"LANG": "C.UTF-8", "ANSIBLE_REMOTE_TMP": str(home)}, home)
        events = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
        assert token not in done.stdout
        assert events[-1]["event"] == "playbook_on_stats", done.stdout
        artifacts = events[-1]["event_data"]["artifact_data"]
        return done.returncode, artifacts["multinic_summary"], "\n".join(event.get("stdout", "") for event in events)

    return job


def test_the_plan_job_hands_on_its_drift_and_warns_of_a_credential_without_a_ca(site, launch):
    status, summary, output = launch("plan", has_ca=False, options="--check --diff")
    assert (status, summary["mode"], summary["drift"] > 0, site.nads()) == (0, "check", True, [])
    assert [warning for warning in summary["warnings"] if "TLS verification is off" in warning]
    assert ("TLS verification is off" in output, "InsecureRequestWarning" in output) == (True, False)


def test_slices_of_the_apply_job_run_at_once_and_every_pod_reaches_every_other(site, launch):
    slices = [list(site.fabric.nodes)[offset::2] for offset in (0, 1)]
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(launch, ("first", "second"), slices))

    for status, summary, output in results:
        assert (status, summary["succeeded"], summary["revision"], "TLS" in output) == (0, True, REVISION, False), (
            output
        )
    site.assert_no_address_is_out_twice()
    assert (site.status()["readyNodes"], site.status()["revision"]) == ("3/3", REVISION)
    assert [probe.reached for probe in probe_all(site.attach())] == [True] * 12


def test_a_failed_job_still_hands_on_why(site, launch, project):
    (project / "networks/train.yml").write_text(json.dumps(network(subnet="10.200.0.0/16")))
    status, summary, _output = launch("refused", nodes=["node-1"])
    assert (status, summary["succeeded"], "10.200.0.0/16" in summary["failures"][0]) == (2, False, True)


def test_a_slice_takes_nothing_from_the_others_and_the_next_launch_completes_the_routes(site):
    routed = network(vlanMode="l3")

    def launch():
        return [site.run(routed, limit=list(site.fabric.nodes)[offset::2]) for offset in (0, 1)]

    assert [result.failures for result in launch()] == ["", ""]
    blocks = site.blocks()
    assert site.status()["unreadyNodes"] == ["node-1", "node-3"]
    launch()
    assert (site.status()["readyNodes"], site.blocks()) == ("3/3", blocks)
    assert [result.writes for result in launch()] == [[], []]
    assert [probe.reached for probe in probe_all(site.attach())] == [True] * 12
