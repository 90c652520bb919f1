"""The set-up playbook against a stand-in for AWX's API, and the job through the real ansible-runner."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from lab.paths import CHECKOUT
from lab.traffic import probe_all
from tests.support.awx_standin import AwxStandIn
from tests.support.builders import network
from tests.support.cluster import defaults_of, run_playbook
from tests.support.kustomize import apply

REVISION = "0123456789abcdef0123456789abcdef01234567"
LOCALHOST = {"ansible_connection": "local", "ansible_python_interpreter": "{{ ansible_playbook_python }}"}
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


def add_inventory(awx, path="hosts.yml", with_plugin=True):
    """The inventory and its source, as the playbook makes them. Release 0.1.1 gave the source no variables."""
    (play,) = yaml.safe_load((CHECKOUT / "playbooks/awx.yml").read_text())
    (task,) = (task["awx.awx.inventory_source"] for task in play["tasks"] if "awx.awx.inventory_source" in task)
    organization = awx.named("organizations", "Default")["id"]
    inventory = awx.add("inventories", name="multinic", organization=organization, kind="")
    fields = {"overwrite": task["overwrite"], "overwrite_vars": task["overwrite_vars"], "source_path": path}
    fields["source_vars"] = json.dumps(task["source_vars"]) if with_plugin else ""
    awx.add("inventory_sources", name="multinic", inventory=inventory["id"], **fields)


def import_inventory(awx):
    update = awx.update_inventory(awx.named("inventory_sources", "multinic"))
    assert (update["status"], update["result_stdout"]) == ("successful", "")


def write_script(awx, path, *job_slice):
    inventory = awx.script_data(awx.named("inventories", "multinic"), *job_slice)
    write(path.parent, {path.name: f"#!/bin/sh\ncat <<'END'\n{json.dumps(inventory)}\nEND\n"})
    path.chmod(0o755)
    return path


def write(directory, files):
    for path, text in files.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_text(text)


def variables_of_hosts(inventory):
    """What each host gets, by Ansible's own precedence."""
    listed = subprocess.check_output(["ansible-inventory", "--list", "-i", inventory], stdin=subprocess.DEVNULL)
    return json.loads(listed)["_meta"]["hostvars"]


def variables_of_job(awx):
    """A launch imports the inventory first."""
    import_inventory(awx)
    return variables_of_hosts(write_script(awx, awx.project.parent / "script"))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize("example", ["bare-metal", "cloud", "takeover"])
def test_the_controller_gets_an_examples_variables_until_git_drops_them(awx, example):
    hosts = Path(shutil.copy(CHECKOUT / f"inventories/{example}/hosts.yml", awx.project))
    add_inventory(awx)
    assert variables_of_job(awx)["localhost"] == yaml.safe_load(hosts.read_text())["all"]["vars"] | LOCALHOST
    hosts.write_text("multinic_nodes:\n")
    assert variables_of_job(awx) == {"localhost": LOCALHOST}


UNTIDY = {
    "inventory/10-hosts.yml": """
all:
  hosts: {bastion: }
  vars:
    wins: all
    template: "{{ wins }}"
    text: !unsafe "{{ as written }}"
    secret: !vault |
      $ANSIBLE_VAULT;1.1;AES256
      3132
    nested: {list: [1, true, null, "é"]}
  children:
    a_rack:
      vars: {wins: rack, ansible_group_priority: -5}
      children: {multinic_nodes: {hosts: {gpu-1: , gpu-2: {wins: host}}}}
""",
    "inventory/20-more.ini": "[storage]\nnas:2222\n[all:vars]\nfrom_ini=1\n",
    "inventory/30-constructed.yml": "plugin: constructed\ngroups: {with_ini: from_ini is defined}\n",
    "inventory/group_vars/all/main.yml": "from_group_vars: true\n",
    "inventory/group_vars/with_ini.yml": "constructed: true\n",
    "inventory/host_vars/gpu-1.yml": "from_host_vars: true\n",
}


def test_every_host_keeps_its_values_and_loses_them_wherever_they_were_written(awx):
    write(awx.project, UNTIDY)
    add_inventory(awx, "inventory")
    found = variables_of_job(awx)
    assert found.pop("localhost") | {"constructed": True} == found["bastion"] | LOCALHOST
    assert found == variables_of_hosts(awx.project / "inventory")
    assert [found[host]["wins"] for host in ("bastion", "gpu-1", "gpu-2")] == ["all", "rack", "host"]

    write(awx.project, {"inventory/group_vars/ungrouped.yml": "awx_takes_this_for_all: true\n"})
    import_inventory(awx)
    shutil.rmtree(awx.project / "inventory")
    write(awx.project, {"inventory/hosts": "bastion\nlocalhost own=true\n[multinic_nodes]\ngpu-1 kept=1\n"})
    assert variables_of_job(awx) == {"gpu-1": {"kept": 1}, "localhost": {"own": "true"}}


@pytest.mark.parametrize(
    ("text", "said"), [("all: [", "hosts.yml"), ("multinic_all: {hosts: {a: }}", "has a group multinic_all")]
)
def test_an_inventory_that_cannot_be_read_fails_the_import(awx, text, said):
    write(awx.project, {"hosts.yml": text})
    add_inventory(awx)
    update = awx.update_inventory(awx.named("inventory_sources", "multinic"))
    assert (update["status"], said in update["result_stdout"], awx.hosts) == ("failed", True, {})


def test_the_playbook_ends_what_an_earlier_set_up_has_stored_and_keeps_a_copy(awx):
    hosts = awx.project / "hosts.yml"
    add_inventory(awx, with_plugin=False)
    lines = "    multinic_allow_renumber: train\n    template: '{{ later }}'\n    text: !unsafe '{{ x }}'\n"
    edit(hosts, "    multinic_source", f"{lines}    multinic_source")
    import_inventory(awx)
    edit(hosts, lines, "")
    assert variables_of_job(awx)["gpu-01"]["multinic_allow_renumber"] == "train"
    stored = awx.named("inventories", "multinic")["variables"]

    good = hosts.read_text()
    hosts.write_text("all: [")
    assert (set_up(awx, VARIABLES).returncode, awx.named("inventories", "multinic")["variables"]) == (2, stored)

    hosts.write_text(good)
    done = set_up(awx, VARIABLES)
    assert done.returncode == 0, done.stdout
    found = variables_of_hosts(write_script(awx, awx.project.parent / "script"))
    assert found["gpu-01"] == variables_of_hosts(hosts)["gpu-01"]
    assert [json.loads(group["variables"]) for group in awx.objects["groups"].values()] == [json.loads(stored)]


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
    assert done.stdout.count("Set multinic_awx_quick_minutes") == 1, done.stdout
    assert set(awx.objects) == {"organizations", "credentials"}


@pytest.fixture(scope="module")
def api(cluster):
    """In place of the shared one, which must not get this namespace and account."""
    cluster.api.install_nad_crd()
    apply(cluster.api, CHECKOUT / "deploy/awx")
    return cluster.api


@pytest.fixture
def launch(site, awx, project, tmp_path):
    """Starts a job as AWX does: its own directory, a script for an inventory, and the credential as variables."""
    token = site.api.service_account_token("multinic-gitops", "multinic-gitops-multinic")
    hosts = {name: site.host_variables(node) for name, node in site.fabric.nodes.items()}
    inventory = yaml.safe_load((project / "hosts.yml").read_text()) | {"multinic_nodes": {"hosts": hosts}}
    (project / "hosts.yml").write_text(yaml.safe_dump(inventory))
    add_inventory(awx)
    import_inventory(awx)

    def job(name, job_slice=(1, 1), has_ca=True, options=""):
        home = tmp_path / name
        shutil.copytree(project, home / "project")
        write_script(awx, home / "inventory/hosts", *job_slice)
        credential = {"K8S_AUTH_HOST": site.api.url, "K8S_AUTH_API_KEY": token, "K8S_AUTH_VERIFY_SSL": str(has_ca)}
        credential |= {"K8S_AUTH_SSL_CA_CERT": str(site.api.certificate)} if has_ca else {}
        files = {
            "env/envvars": json.dumps(credential),
            "env/extravars": json.dumps({"awx_project_revision": REVISION, "multinic_quick": False}),
            "env/cmdline": f"--forks 50 {options}",
        }
        write(home, files)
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
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(launch, ("first", "second"), ((1, 2), (2, 2))))

    for status, summary, output in results:
        assert (status, summary["succeeded"], summary["revision"], "TLS" in output) == (0, True, REVISION, False), (
            output
        )
    site.assert_no_address_is_out_twice()
    assert (site.status()["readyNodes"], site.status()["revision"]) == ("3/3", REVISION)
    assert [probe.reached for probe in probe_all(site.attach())] == [True] * 12


def test_a_failed_job_still_hands_on_why(site, launch, project):
    (project / "networks/train.yml").write_text(json.dumps(network(subnet="10.200.0.0/16")))
    status, summary, _output = launch("refused", (2, 4))
    assert (status, summary["succeeded"], "10.200.0.0/16" in summary["failures"][0]) == (2, False, True)


def test_an_override_that_was_deleted_from_git_renumbers_nothing(site, awx, launch, project):
    site.given(network())
    blocks = site.blocks()
    override = "    multinic_allow_renumber: train\n"
    edit(project / "hosts.yml", "  vars:\n", f"  vars:\n{override}")
    edit(project / "hosts.yml", "multinic_source: bare-metal", "multinic_source: default")
    import_inventory(awx)
    edit(project / "hosts.yml", override, "")
    (project / "networks/train.yml").write_text(json.dumps(network(subnet="172.20.0.0/16")))
    import_inventory(awx)

    # The first slice is localhost alone, as every job is where pods reach the nodes.
    status, summary, output = launch("renumber", (1, 4))
    assert (status, site.blocks()) == (2, blocks), output
    assert "multinic_allow_renumber" in summary["failures"][0]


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
