"""Which variables a scheduled run has once the settings differ from those that a sync's Job has accepted."""

import json
import os
import subprocess

import pytest
import yaml

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.schedule import settings_to_keep
from ansible_collections.multinic.gitops.plugins.plugin_utils.site.held_settings import with_guards, without_overrides
from lab.deploy.files import roles
from lab.deploy.jobs import jobs
from lab.paths import CHECKOUT

ORDINARY = {"multinic_transport": "pod", "multinic_pod_image": "good", "numa_max_prune_percent": 10}
GUARDS = {"multinic_reserved_ranges": ["10.0.0.0/8"], "benchmark_allowed_namespaces": ["a", "b"]}
OVERRIDES = {
    "multinic_max_prune_percent": 100,
    "eni_max_leak_percent": "100",
    "eni_leak_min_age": 0,
    "multinic_release_after": 0,
    "multinic_release_nodes": ["a"],
    "multinic_release_networks": ["train"],
    "multinic_decommission_nodes": ["a"],
    "multinic_replace_nodes": {"a": "b"},
    "multinic_repair_allocations": True,
} | {
    name: True
    for role in roles()
    for name in yaml.safe_load((CHECKOUT / f"roles/{role.name}/defaults/main.yml").read_text())
    if "_allow_" in name
}


def inventory(**variables):
    """The overrides are on the group and the host too."""
    again = {name: variables[name] for name in variables.keys() & OVERRIDES.keys()}
    return yaml.safe_dump({"all": {"vars": variables}, "multinic_nodes": {"vars": again, "hosts": {"one": again}}})


ACCEPTED = inventory(**ORDINARY, **GUARDS, **OVERRIDES)


@pytest.fixture
def load(in_sandbox, tmp_path):
    """Returns the variables of the host `one`, as ansible-inventory has them in the shipped CronJob's environment."""
    (container,) = jobs("multinic", "any")[1]["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    shipped = {variable["name"]: variable["value"] for variable in container["env"]}

    def loaded(settings, accepted):
        paths = {name: tmp_path / shipped[name].lstrip("/") for name in ("SETTINGS_FILE", "ACCEPTED_SETTINGS_FILE")}
        for path, text in zip(paths.values(), (settings, accepted), strict=True):
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
        environment = os.environ | shipped | {"HOME": str(tmp_path)} | {name: str(path) for name, path in paths.items()}
        command = ["ansible-inventory", f"--inventory={paths['SETTINGS_FILE']}", "--host=one"]
        done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        variables, has_warned = json.loads(done.stdout), "No sync's Job has succeeded" in done.stderr
        assert variables.pop("__schedule_has_earlier_settings", False) == has_warned
        return variables, has_warned

    return loaded


@pytest.mark.slow
@pytest.mark.parametrize("accepted", [ACCEPTED, ""], ids=["accepted", "no Job has left a copy"])
def test_the_settings_count_whole(load, accepted):
    assert load(ACCEPTED, accepted) == (ORDINARY | GUARDS | OVERRIDES, False)


@pytest.mark.slow
@pytest.mark.parametrize("settings", ["all: {vars: [", "", "- a list"])
def test_settings_that_cannot_be_read_give_way_to_the_copy_without_its_overrides(load, settings):
    assert load(settings, ACCEPTED) == (ORDINARY | GUARDS, True)


@pytest.mark.slow
def test_settings_that_no_job_has_accepted_give_only_their_limits(load):
    limits = {"multinic_reserved_ranges": ["172.16.0.0/12"], "benchmark_allowed_namespaces": ["a"]}
    assert load(inventory(multinic_pod_image="mistyped", **limits), ACCEPTED) == (ORDINARY | limits, True)


@pytest.mark.parametrize(
    ("edit", "counts"),
    [
        ({"multinic_pod_image": "mistyped"}, False),
        ({"multinic_lease_wait": "soon"}, False),
        ({"numa_max_prune_percent": 100}, False),
        ({"numa_max_prune_percent": 5}, True),
        ({"multinic_max_prune_percent": 0}, True),
        ({"multinic_max_prune_percent": "none"}, False),
        ({"multinic_reserved_ranges": ["10.0.0.0/8", "192.168.0.0/16"]}, True),
        ({"multinic_reserved_ranges": ["192.168.0/16x"]}, False),
        ({"multinic_reserved_ranges": None}, False),
        ({"benchmark_allowed_namespaces": ["a"]}, True),
        ({"eni_hand_back": True}, True),
        ({"eni_hand_back": "perhaps"}, False),
    ],
)
def test_of_an_edit_only_valid_limits_count(edit, counts):
    accepted = ORDINARY | GUARDS
    assert with_guards(accepted, accepted | edit) == accepted | (edit if counts else {})


def test_a_permission_that_the_edit_takes_out_is_gone_and_a_reserved_range_stays():
    assert with_guards(GUARDS, {}) == {"multinic_reserved_ranges": ["10.0.0.0/8"]}


@pytest.mark.parametrize(
    ("name", "raised", "default"), [("multinic_max_unreachable_percent", 100, 10), ("benchmark_max_jobs", 900, 500)]
)
def test_a_raised_limit_counts_only_while_the_edit_has_it(name, raised, default):
    assert with_guards({name: raised}, {}) == {name: default}
    assert with_guards({name: raised}, {name: raised}) == with_guards({name: raised}, {name: "x"}) == {name: raised}
    assert with_guards({}, {name: raised}) == {}


def test_a_longer_wait_for_leaks_counts_at_once_and_is_no_override():
    longer = {"eni_leak_min_age": 3600}
    assert with_guards({}, longer) == without_overrides(longer) == with_guards(longer, {}) == longer


@pytest.mark.parametrize(
    ("line", "is_kept"),
    [
        ("eni_security_token: abc", False),
        ('{"ansible_become_password":"abc"}', False),
        ("# eni_access_key_secret: abc", False),
        ("multinic_pushgateway: https://user:abc@push.example", False),
        ("multinic_pushgateway: https://push.example:9091", True),
        ("multinic_pod_image: registry.example:5000/runner@sha256:abc", True),
        ("eni_credential_secret: kube-system/key", True),
        ("eni_access_key_secret: !vault |", True),
    ],
)
def test_settings_with_a_credential_in_clear_text_are_not_kept(tmp_path, line, is_kept):
    text = f"{line}\r\n"
    (tmp_path / "hosts.yml").write_bytes(text.encode())
    assert settings_to_keep(tmp_path / "hosts.yml") == (text if is_kept else "")
