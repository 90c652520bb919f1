"""Each of the other roles, added to the Application: its hook's own command, under its own account."""

import json
import os
from contextlib import closing

import pytest
import yaml

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.effects.roles import ROLES, role_named
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.rbac import run_name
from lab.deploy.files import home_of
from lab.paths import CHECKOUT
from tests.support.argo_standin import ArgoStandIn
from tests.support.cluster import Cluster, run_playbook
from tests.support.eni_site import EniSite
from tests.support.kustomize import apply, build
from tests.support.permissions import HOME, await_access, granted, refused, requests_of

EXAMPLES = {"benchmark": "sysbench.yml"}


@pytest.fixture(scope="module")
def cluster(in_sandbox):
    with closing(Cluster(audit=True)) as made:
        apply(made.api, CHECKOUT / "deploy/namespace")
        made.api.register_node("node-1", "10.99.0.1")
        yield made


@pytest.fixture
def settings(name, cluster):
    if name == "eni":
        with closing(EniSite(cluster)) as site:
            yield {f"eni_{option}": value for option, value in site.options.items()}
    else:
        yield {"benchmark_allowed_namespaces": ["default"]}


@pytest.mark.parametrize("name", [name for name in ROLES if name != "multinic"])
def test_a_roles_hook_serves_its_example_and_leaves_argo_cd_nothing_to_do(cluster, settings, name, tmp_path):
    api, role = cluster.api, role_named(name)
    objects, account = build(home_of(role)), run_name(role)
    files = sorted((CHECKOUT / "examples" / name).glob(EXAMPLES.get(name, "*.yml")))
    intent = [obj for path in files for obj in yaml.safe_load_all(path.read_text())]
    (tmp_path / "hosts.yml").write_text(json.dumps({"all": {"vars": settings}}))

    def run_hook(job):
        await_access(api, account, granted(objects))
        (container,) = job["spec"]["template"]["spec"]["containers"]
        command = [
            word.replace("/settings", str(tmp_path)) for word in container["command"] + container.get("args", [])
        ]
        kubeconfig = api.service_account_kubeconfig(HOME, account)
        done = run_playbook(command, os.environ | {"KUBECONFIG": str(kubeconfig)}, tmp_path)
        assert (done.returncode, refused(requests_of(api, account))) == (0, []), done.stdout

    argo = ArgoStandIn(api, run_hook, name=account)
    argo.sync(objects + intent)

    health = argo.health(intent[0])
    assert (health["status"] != "Degraded", health["message"] != "Waiting for the next run") == (True, True), health
    assert (argo.drift(), argo.extraneous()) == ("", [])
