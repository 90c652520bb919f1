"""Nodes whose reboot empties Multus's confDir. The lab's are on a tmpfs. The tests report the boots."""

import shutil
from contextlib import closing

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.admission.reboots import reboot_spec
from tests.support.admission import POLICIES
from tests.support.builders import network
from tests.support.cluster import wait_until
from tests.support.nodes import labels
from tests.support.proxy import Fault
from tests.support.site import Site

POLICY = f"{POLICIES}/multinic-gitops-reboots"
READY = {"ready.multinic.fms.io/train-0": "true", "ready.multinic.fms.io/train-1": "true"}
OWN_CLUSTER = True


@pytest.fixture
def site(api, monkeypatch):
    """Node a has its files in memory. The mounts of b do not say so."""
    with closing(Site(api)) as made:
        for name in "ab":
            made.add_node(name)
            report_boot(made, name, "first")
        inspect = made.inspect
        monkeypatch.setattr(
            made, "inspect", lambda name: inspect(name) | ({"isConfDirInMemory": False} if name == "b" else {})
        )
        yield made


def report_boot(site, node, boot_id, query=""):
    body = {"status": {"nodeInfo": {"bootID": boot_id}}}
    return ready(site.api.call("PATCH", f"/api/v1/nodes/{node}/status{query}", body)["metadata"].get("labels", {}))


def ready(marks):
    return {key: value for key, value in marks.items() if key.startswith("ready.")}


def await_policy(site, node, acts=True):
    wait_until(lambda: report_boot(site, node, "trial", "?dryRun=All") == ({} if acts else READY))


def test_a_reboot_takes_the_labels_with_no_run_and_only_a_visit_returns_them(site):
    site.api.call("PATCH", "/api/v1/nodes/a", {"metadata": {"labels": {"zone": "east"}}})
    site.converge(network())
    site.add_pod("earlier", "a", "train-0", addresses=["192.168.0.2"])
    await_policy(site, "a")
    # A kubelet that only restarts finds the labels that its running pods need.
    assert report_boot(site, "a", "first") == READY
    assert report_boot(site, "b", "second") == READY

    shutil.rmtree(site.fabric.nodes["a"].conf_dir)
    report_boot(site, "a", "second")
    assert labels(site, "a") == {"zone": "east"}
    assert "It has rebooted, which empties its confDir" in site.given(network(), limit=["b"]).warnings
    assert (labels(site, "a"), site.status()["unreadyNodes"]) == ({"zone": "east"}, ["a"])

    site.converge(network(), quick=True, quick_visits=0)
    assert (ready(labels(site, "a")), len(site.files("a")), site.status()["readyNodes"]) == (READY, 2, "2/2")


def test_a_node_that_is_seen_to_lose_its_files_is_covered_until_it_is_seen_to_keep_them(site):
    site.given(network())
    shutil.rmtree(site.fabric.nodes["b"].conf_dir)
    report_boot(site, "b", "second")
    site.converge(network())
    await_policy(site, "b")

    report_boot(site, "b", "third")
    site.converge(network())
    await_policy(site, "b", acts=False)

    site.delete_node("a")
    site.given(network(), limit=["b"])
    assert site.api.call("GET", POLICY) is None


def test_files_that_a_run_has_written_since_the_reboot_are_not_taken_for_survivors(site):
    site.given(network())
    shutil.rmtree(site.fabric.nodes["b"].conf_dir)
    report_boot(site, "b", "second")
    # It ends before it records that the node is in order.
    site.start(network()).plan().configure()
    site.expire_lease()
    site.converge(network())
    assert site.get("hostinterfaces", "b")["spec"]["volatileConfDir"]


def test_a_policy_that_cannot_be_written_protects_nothing_and_the_status_says_so(site):
    site.proxy.before = lambda request: Fault(403) if request.is_write and "gitops-reboots" in request.path else None
    assert "multinic-gitops-reboots" in site.run(network()).failures
    assert [one["reason"] for one in site.status()["conditions"] if one["type"] == "Ready"] != ["Ready"]


@pytest.mark.parametrize("quick_visits", [0, 200], ids=["of a large fleet", "that visits all"])
def test_with_no_policy_a_quick_run_takes_the_labels_before_it_waits_for_any_node(site, quick_visits):
    site.given(network())
    site.add_pod("earlier", "a", "train-0", addresses=["192.168.0.2"])
    shutil.rmtree(site.fabric.nodes["a"].conf_dir)
    for node in "ab":
        report_boot(site, node, "second")
    # As on a cluster without the policy.
    site.api.call("PATCH", "/api/v1/nodes/a", {"metadata": {"labels": READY}})

    options = {"quick": True, "quick_visits": quick_visits, "max_unreachable_percent": 50}
    run = site.start(network(), unreachable=["a"], **options)
    assert (ready(labels(site, "a")), ready(labels(site, "b"))) == ({}, READY)
    assert "It has rebooted" in run.plan().configure().publish().warnings
    assert (ready(labels(site, "a")), site.status()["unreadyNodes"]) == ({}, ["a"])

    site.given(network(), **options)
    assert (ready(labels(site, "a")), site.status()["readyNodes"]) == (READY, "2/2")


def test_the_policy_holds_five_thousand_long_names(site):
    site.given(network())
    names = [f"ip-10-{number:04}.ap-southeast-2.compute.internal" for number in range(5000)]
    site.api.call("PATCH", POLICY, {"spec": reboot_spec([*names, "b"])})
    await_policy(site, "b")
    await_policy(site, "a", acts=False)


def test_a_visit_from_before_the_reboot_does_not_return_the_labels(site, monkeypatch):
    """The node answers, and reboots while the run waits for the others."""
    site.given(network())
    answers = {name: site.inspect(name) for name in "ab"}
    answers["a"]["identity"]["bootID"] = "first"
    shutil.rmtree(site.fabric.nodes["a"].conf_dir)
    report_boot(site, "a", "second")
    with monkeypatch.context() as patch:
        patch.setattr(site, "inspect", answers.get)
        site.given(network())
    assert (ready(labels(site, "a")), site.status().get("unreadyNodes")) == ({}, ["a"])

    site.given(network(), quick=True, quick_visits=0)
    assert (ready(labels(site, "a")), len(site.files("a"))) == (READY, 2)
