"""What render and the import for AWX advise works when it is followed."""

import json
import os

import yaml

from ansible_collections.multinic.gitops.plugins.inventory.awx_import import EXAMPLES, GROUP
from tests.support.awx_standin import IMPORT_ENVIRONMENT
from tests.support.builders import network
from tests.support.cluster import run_playbook
from tests.support.devices import plugin


def test_render_is_given_what_it_asks_for(tmp_path):
    def render(**variables):
        command = ["ansible-playbook", "multinic.gitops.render", "-e", json.dumps(variables)]
        return run_playbook(command, os.environ | {"ANSIBLE_LOCAL_TEMP": str(tmp_path / "local")}, tmp_path)

    assert "Name the directory in render_dir" in render().stdout
    assert "Set multinic_manifests, or another role's" in render(render_dir=str(tmp_path / "none")).stdout
    for role, manifest in (("multinic", network()), ("device_plugins", plugin("gpu"))):
        done = render(render_dir=str(tmp_path / role), **{f"{role}_manifests": [manifest]})
        assert (done.returncode, any((tmp_path / role).rglob("*.y*ml"))) == (0, True), done.stdout


def test_an_inventory_is_imported_once_its_group_is_renamed(tmp_path):
    def imported(group):
        (tmp_path / "hosts.yml").write_text(json.dumps({group: {"hosts": {"node-1": None}}}))
        environment = os.environ | IMPORT_ENVIRONMENT | yaml.safe_load(EXAMPLES)
        return run_playbook(["ansible-inventory", "--list", "--export", "-i", "hosts.yml"], environment, tmp_path)

    refused, renamed = imported(GROUP), imported("servers")
    assert (refused.returncode != 0, "needs for itself. Rename it" in " ".join(refused.stdout.split())) == (True, True)
    assert (renamed.returncode, json.loads(renamed.stdout)["servers"]["hosts"]) == (0, ["node-1"])
