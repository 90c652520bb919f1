"""The advice of save and restore, and what else is said of a cluster that no run has served."""

import json
import shutil
from contextlib import closing

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.kube.objects import Ref
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.plan.rbac import access_objects
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.kinds import DAEMON_ACCOUNT
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.steps import backup, preflight
from lab.paths import CHECKOUT
from tests.integration.test_preflight import check
from tests.integration.test_review import operate
from tests.support.builders import network
from tests.support.explaining import ask
from tests.support.kustomize import apply_objects, kubectl
from tests.support.site import OURS, Run, Site

pytestmark = pytest.mark.slow


@pytest.fixture
def site(bare_site):
    bare_site.add_node("node-1")
    bare_site.given(network())
    return bare_site


@pytest.fixture(scope="module")
def other_api(cluster):
    cluster.api.install_nad_crd()
    return cluster.api


@pytest.fixture
def other(other_api):
    with closing(Site(other_api)) as made:
        made.remove_crds()
        yield made


def refusal(site, step, **options):
    with pytest.raises(RunError) as error:
        operate(site, step, **options)
    return str(error.value)


def empty(directory):
    """As `rm -r *`, which leaves the hidden index."""
    for path in directory.glob("[!.]*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def test_the_directory_is_named_and_filled(site):
    run = Run(site, limit=[]).begin()
    with pytest.raises(RunError, match="Name the directory in multinic_state_dir"):
        backup.save(run.client, run.workspace, {"state_dir": None})
    (site.home / "state").mkdir()
    assert "Give what multinic.gitops.save has written" in refusal(site, backup.restore)
    assert [operate(site, step).failures for step in (backup.save, backup.restore)] == ["", ""]


def test_a_lost_ledger_and_one_that_differs(site):
    def lose():
        site.api.call("DELETE", f"{OURS}/cidrs/train")

    operate(site, backup.save)
    for way in (lambda: operate(site, backup.restore), lambda: site.given(network())):
        lose()
        assert "restore or multinic.gitops.multinic first, or empty" in refusal(site, backup.save)
        way()
        assert operate(site, backup.save).failures == ""

    site.add_node("node-2")
    site.given(network())
    assert "To go back to the copy, first delete CIDR train." in operate(site, backup.restore).warnings
    lose()
    assert operate(site, backup.restore).warnings == ""
    assert site.get("cidrs")["spec"] == json.loads((site.home / "state/cidrs/train.json").read_text())["spec"]

    lose()
    empty(site.home / "state")
    assert operate(site, backup.save).failures == ""


def test_the_wrong_context(site, other):
    with pytest.raises(RunError, match="Check the context: no run has served this cluster"):
        ask(other, "train")
    assert "Nothing is known to be wrong" in ask(site, "train")

    copy = {"directory": site.home / "state"}
    operate(site, backup.save)
    assert "Check the context, or empty the directory" in refusal(other, backup.save, **copy)
    assert "set multinic_restore_other_cluster=true" in refusal(other, backup.restore, **copy)
    assert [operate(site, step).failures for step in (backup.save, backup.restore)] == ["", ""]

    assert operate(other, backup.restore, other_cluster=True, **copy).failures == ""
    assert other.blocks() == site.blocks()
    empty(site.home / "state")
    assert operate(other, backup.save, **copy).failures == ""


@pytest.mark.parametrize("way", ["allow", "apply"])
def test_crds_that_the_account_may_not_install(other, way):
    def grant(name, permissions):
        apply_objects(other.api, access_objects(f"{way}-{name}", permissions, Ref(DAEMON_ACCOUNT, way, "default")))

    def failures():
        return check(other, network(), token=token).failures

    token = other.api.service_account_token("default", way)
    run = Run(other, [network()], check=True).begin().plan()
    planned = run.workspace.get(preflight.ROLLOUT).outcome.done
    shipped, every = (set().union(*preflight.needed(run.options, None, due, None).values()) for due in ([], planned))
    grant("shipped", shipped)
    other.wait_until(lambda: "list pods" not in failures())
    crds = "deploy/runners/multinic/account/crds.yml"
    assert f"Allow that, or apply the collection's {crds} yourself" in failures()

    if way == "allow":
        grant("crds", every - shipped)
    else:
        kubectl(other.api, "apply", f"--filename={CHECKOUT / crds}")
    other.wait_until(lambda: failures() == "")
    assert other.run(network(), token=token).failures == ""
