"""Failures stay local, runs overlap, and rollouts stop."""

import threading

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.api import lease
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.transport.delivery import reply_of
from tests.support.builders import L3, network, plugin
from tests.support.proxy import Fault
from tests.support.site import LEASE, NADS, OURS

OTHER = network("other", subnet="172.20.0.0/16")
PAUSED = "multinic.fms.io/paused"


def break_node(site, name):
    """Discovery still works, and no file can be written."""
    (site.fabric.nodes[name].conf_dir / ".train-0.conflist.partial").mkdir(parents=True)


def test_one_bad_node_does_not_stop_the_others(site):
    break_node(site, "node-1")
    result = site.run(network(), OTHER)
    assert result.failures.startswith("Node node-1: MultiNicNetwork train: Not configured: ")
    assert [len(site.files(name)) for name in site.fabric.nodes] == [2, 4, 4]
    assert site.status().items() >= {"configStatus": "Failed", "unreadyNodes": ["node-1"]}.items()
    assert "Node node-1" in site.status()["message"]
    assert (site.status("other")["configStatus"], len(site.nads())) == ("Success", 4)


def test_more_than_the_stated_share_of_unreachable_nodes_is_a_failure(site):
    result = site.run(network(), unreachable=["node-2"], max_unreachable_percent=33)
    assert "Host node-2: Unreachable" in result.failures
    assert "1 of 3 hosts is unreachable" in result.failures
    assert "Host node-2: Unreachable" in site.status()["message"]


def test_a_terminating_namespace_fails_only_a_network_that_has_no_other(site):
    site.add_namespace("leaving")
    site.api.call("DELETE", "/api/v1/namespaces/leaving")
    other = network("other", subnet="172.20.0.0/16", namespaces=None)
    result = site.given(network(namespaces=["leaving", "default"]), other)
    assert "MultiNicNetwork train: spec.namespaces lists leaving, which is Terminating" in result.warnings
    assert (len(site.nads()), site.status()["configStatus"]) == (10, "Success")
    result = site.run(network(namespaces=["leaving"]), other)
    assert result.failures.startswith("MultiNicNetwork train: spec.namespaces lists leaving, which is Terminating")
    assert (len(site.nads()), "leaving" in site.status()["message"], site.status("other")["message"]) == (8, True, "")


def test_a_forbidden_namespace_does_not_stop_the_others(site):
    site.add_namespace("locked")
    quota = {"hard": {"count/network-attachment-definitions.k8s.cni.cncf.io": "0"}}
    path = "/api/v1/namespaces/locked/resourcequotas"
    site.api.call("POST", path, {"metadata": {"name": "none"}, "spec": quota})
    site.api.call("PATCH", f"{path}/none/status", {"status": quota | {"used": quota["hard"]}})
    try:
        result = site.run(network(namespaces=["locked", "default"]))
    finally:
        site.api.call("DELETE", path)
    assert "NetworkAttachmentDefinition locked/train-0 could not be created" in result.failures
    assert "(HTTP 403)" in site.status()["message"]
    assert site.nads() == ["default/train-0", "default/train-1"]


def test_one_bad_network_does_not_stop_the_others(site):
    site.given()
    site.create(network("bad", plugin=plugin("macvlen")))
    assert site.run(network()).failures.startswith("MultiNicNetwork bad: spec.plugin.type cannot be 'macvlen'")
    assert (site.status()["configStatus"], site.status("bad")["configStatus"]) == ("Success", "Failed")
    assert site.run(network()).changes == {}


def test_a_ledger_that_cannot_be_recorded_reaches_no_node(site):
    site.proxy.before = lambda request: (
        Fault(403) if request.method == "POST" and b'"name":"train"' in request.body else None
    )
    assert "CIDR train could not be created" in site.run(network(), OTHER).failures
    assert (sorted(site.files("node-1")), len(site.nads())) == (["other-0.conflist", "other-1.conflist"], 2)
    assert site.status()["configStatus"] == "Failed"


def test_files_stay_until_the_nads_are_gone(site):
    site.given(network(), OTHER)
    site.proxy.before = lambda request: Fault(403) if request.method == "DELETE" and "train-1" in request.path else None
    assert "train-1 could not be deleted" in site.run(OTHER).failures
    assert (len(site.files("node-1")), bool(site.get("cidrs"))) == (4, True)


def test_batches_stop_at_the_first_failure(site):
    site.add_node("node-4")
    break_node(site, "node-1")
    result = site.run(network(), batch_size="50%")
    assert result.batches == [["node-1", "node-2"], ["node-3", "node-4"]]
    assert [len(site.files(name)) for name in site.fabric.nodes] == [0, 2, 0, 0]
    assert "Node node-3, Node node-4: Not configured: the rollout stopped" in result.failures


def test_a_paused_network_is_untouched_whatever_the_manifests_say(site):
    site.given(network(), OTHER)
    site.annotate(f"{OURS}/multinicnetworks/train", PAUSED, "incident 12")
    site.api.call("DELETE", NADS.format("default") + "/train-0")
    (site.fabric.nodes["node-1"].conf_dir / "train-0.conflist").unlink()
    for manifests in ([network(**L3), OTHER], [OTHER], []):
        result = site.run(*manifests)
        assert (result.writes, result.batches, result.warnings) == (
            [],
            [],
            "MultiNicNetwork train: Paused (incident 12): nothing of it is changed.",
        )
    site.annotate(f"{OURS}/multinicnetworks/train", PAUSED, None)
    site.converge(network(), OTHER)
    assert (len(site.nads()), len(site.files("node-1"))) == (4, 4)


def test_a_pause_from_git_binds_other_runners_and_is_lifted_from_git(site):
    site.given(network())
    site.converge(network() | {"metadata": {"name": "train", "annotations": {PAUSED: "true"}}})
    site.add_node("node-4")
    assert site.run(source="awx").batches == []
    assert site.converge(network()).changes["node(s) configured"] == 1
    assert len(site.files("node-4")) == 2


def test_a_paused_node_is_untouched(site):
    site.given(network())
    files, facts = site.files("node-2"), site.get("hostinterfaces", "node-2")
    site.annotate("/api/v1/nodes/node-2", PAUSED, "true")
    site.fabric.nodes["node-2"].netns.ip("address flush dev ens5f0", "address add 10.0.7.2/24 dev ens5f0")
    result = site.converge(network(plugin=plugin("macvlan", mtu=1400)))
    assert (result.batches, result.warnings) == (
        [["node-1", "node-3"]],
        "Node node-2: Paused: nothing of it is changed.",
    )
    assert (site.files("node-2"), site.get("hostinterfaces", "node-2"), len(site.blocks())) == (files, facts, 6)
    assert site.status()["unreadyNodes"] == ["node-2"]


def test_a_second_run_waits_for_the_lease_and_a_killed_runs_lapses(site):
    site.start(network())
    with pytest.raises(RunError, match="still holds Lease kube-system/multinic-gitops-multinic after 3 s"):
        site.start(network(), lease_wait=3)
    assert site.api.call("GET", LEASE)["spec"]["leaseDurationSeconds"] < 60
    site.expire_lease()
    site.converge(network())


def test_a_lapsed_lease_is_resumed_unless_another_run_came_between(site):
    slow = site.start(network())
    site.expire_lease()
    slow.plan()
    site.expire_lease()
    site.run(network())
    with pytest.raises(RunError, match="Another run took Lease"):
        slow.publish()


def test_a_long_step_renews_the_lease_and_stops_writing_once_it_is_lost(site, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_EVERY", 0.01)
    run = site.start(network())

    def stall(request):
        if "/pods" in request.path:
            site.wait_until(lambda: sum(found.is_lease and found.is_write for found in site.proxy.requests) >= 5)
            site.api.call("PATCH", LEASE, {"spec": {"holderIdentity": "another"}})
            site.wait_until(lambda: not any("_keep_renewing" in thread.name for thread in threading.enumerate()))

    site.proxy.before = stall
    with pytest.raises(RunError, match="Another run took Lease"):
        run.plan()
    assert (site.proxy.writes(), site.api.call("GET", LEASE)["spec"]["holderIdentity"]) == ([], "another")


@pytest.mark.parametrize("newer", ["edit", "removal", "new ledger"])
def test_a_node_refuses_an_older_plan(site, newer):
    site.given(network(), OTHER)
    slow = site.start(network(plugin=plugin("macvlan", mtu=1300)), OTHER).plan()
    site.expire_lease()
    if newer == "new ledger":
        site.api.call("DELETE", f"{OURS}/cidrs/train")
    site.converge(*([] if newer == "removal" else [network(plugin=plugin("macvlan", mtu=1400))]), OTHER)
    files = site.files("node-1")

    slow.configure()

    assert site.files("node-1") == files
    assert reply_of(slow.workspace, "node-1")["errors"]["train"].endswith("Run again.")


def test_a_ledger_that_changed_since_it_was_read_is_not_overwritten(site):
    site.given(network())
    site.add_node("node-4")
    site.proxy.after = lambda request: "/pods" in request.path and site.annotate(f"{OURS}/cidrs/train", "by", "another")
    result = site.run(network())
    assert ("(HTTP 409)" in result.failures, site.files("node-4"), len(site.blocks())) == (True, {}, 6)


def test_a_namesake_made_since_the_list_is_not_deleted(site):
    site.given(network())
    nads = NADS.format("default")

    def recreate(request):
        if "/pods" in request.path:
            site.api.call("DELETE", f"{nads}/train-0")
            site.api.call(
                "POST",
                nads,
                {
                    "apiVersion": "k8s.cni.cncf.io/v1",
                    "kind": "NetworkAttachmentDefinition",
                    "metadata": {"name": "train-0"},
                },
            )

    site.proxy.after = recreate
    site.run(network(namespaces=["kube-public"]))
    assert "default/train-0" in site.nads()


def test_state_in_a_newer_format_is_refused(site):
    site.given(network())
    record = site.fabric.nodes["node-1"].conf_dir / ".multinic-gitops/train.record"
    record.write_text(record.read_text().replace('"format":1', '"format":2'))
    assert "train.record has format 2, and this collection knows 1" in site.run(network()).failures
    site.annotate(f"{OURS}/cidrs/train", "multinic.fms.io/format", "2")
    site.proxy.requests.clear()
    with pytest.raises(RunError, match="CIDR train has format 2"):
        site.run(OTHER)
    assert site.proxy.writes() == []


def test_an_empty_list_of_policies_may_lack_its_items(site):
    """As Kubernetes 1.30.0 to 1.30.3 answer."""

    def as_1_30(request):
        for plural, kind in (("policies", "Policy"), ("policybindings", "PolicyBinding")):
            if f"/validatingadmission{plural}?limit" in request.path:
                return Fault(200, body=f'{{"kind": "ValidatingAdmission{kind}List", "metadata": {{}}}}'.encode())
        return None

    site.proxy.before = as_1_30
    assert site.given(network()).changes["ValidatingAdmissionPolicy created"] > 0
