"""Quick runs visit only the nodes that need it."""

import time

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.kube.conditions import timestamp
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.report.metrics import OLDEST_VISIT
from tests.support.builders import L3, network
from tests.support.multinic_run import Run
from tests.support.site import LEASE

EVERYONE = ["node-1", "node-2", "node-3"]
FULL_VISIT = "multinic.fms.io/full-visit"


def quick(site, *manifests, quick_visits=0, **options):
    """By default without the nodes that are visited in turn, so as to show which ones need it."""
    run = site.start(*manifests, quick=True, quick_visits=quick_visits, **options)
    return run.visited, run.plan().configure().publish()


def age_of(result):
    (age,) = (sample.value for sample in result.report.samples if sample.metric == OLDEST_VISIT)
    return age


def boot(site, node, boot_id):
    site.api.call("PATCH", f"/api/v1/nodes/{node}/status", {"status": {"nodeInfo": {"bootID": boot_id}}})


def test_the_first_run_visits_all_and_the_next_none(site):
    assert quick(site, network())[0] == EVERYONE
    visited, result = quick(site, network())
    assert (visited, result.writes, result.failures) == ([], [], "")
    assert site.status()["readyNodes"] == "3/3"


@pytest.mark.parametrize(("fields", "due"), [({}, [*EVERYONE, "node-5"]), (L3, [*EVERYONE, "node-4", "node-5"])])
def test_a_new_node_is_ready_after_one_run_and_so_are_its_peers(site, fields, due):
    """On one layer 2, only the three nodes that keep the list of nodes are visited with it."""
    site.add_node("node-4")
    site.given(network(**fields))
    site.add_node("node-5")
    assert quick(site, network(**fields))[0] == due
    assert site.status()["readyNodes"] == "5/5"
    assert site.run(network(**fields)).changes == {}


def test_a_rebooted_node_gets_its_routes_back(site):
    boot(site, "node-2", "first")
    site.given(network(**L3))
    routes = site.routes("node-2")
    site.fabric.nodes["node-2"].netns.ip("route flush table all proto 177")
    boot(site, "node-2", "second")
    # A run that is killed before it reaches the node must not take the reboot for handled.
    site.start(network(**L3), quick=True, quick_visits=0).plan()
    site.expire_lease()
    assert quick(site, network(**L3))[0] == ["node-2"]
    assert site.routes("node-2") == routes != []
    assert quick(site, network(**L3))[0] == []


def test_an_edit_reaches_every_node_and_one_that_missed_it_is_visited_until_it_has_it(site):
    edited = network(plugin={"cniVersion": "0.3.1", "type": "macvlan", "args": {"mtu": "1400"}})
    site.given(network())
    assert quick(site, edited, unreachable=["node-3"], max_unreachable_percent=50)[0] == EVERYONE
    visited, result = quick(site, edited, unreachable=["node-3"], max_unreachable_percent=50)
    assert (visited, result.failures) == (["node-3"], "")
    assert quick(site, edited)[0] == ["node-3"]
    assert site.files("node-3")["train-0.conflist"]["plugins"][0]["mtu"] == 1400


def test_a_run_killed_before_the_nodes_leaves_them_due(site):
    edited = network(plugin={"cniVersion": "0.3.1", "type": "macvlan", "args": {"mtu": "1400"}})
    site.given(network())
    site.start(edited).plan()
    site.expire_lease()
    assert quick(site, edited)[0] == EVERYONE


def test_a_node_that_has_lost_its_ready_label_gets_it_back(site):
    label = "ready.multinic.fms.io/train-0"
    site.given(network())
    site.api.call("PATCH", "/api/v1/nodes/node-2", {"metadata": {"labels": {label: None}}})
    assert quick(site, network())[0] == ["node-2"]
    assert label in site.api.call("GET", "/api/v1/nodes/node-2")["metadata"]["labels"]


def test_a_node_that_gets_no_pod_is_no_newcomer(site):
    site.given(network(**L3))
    for name in EVERYONE:
        site.api.call("PATCH", f"/api/v1/nodes/{name}", {"metadata": {"labels": {"gpu": "true"}}})
    site.api.register_node("control-plane", "10.99.0.200")
    assert (
        site.start(network(**L3), quick=True, quick_visits=0, transport="pod", pod_node_selector="gpu=true").visited
        == []
    )


def test_a_removed_network_is_cleaned_off_its_nodes(site):
    other = network("other", subnet="172.20.0.0/16")
    site.given(network(), other)
    assert quick(site, other)[0] == EVERYONE
    assert (site.get("cidrs"), sorted(site.files("node-1"))) == (None, ["other-0.conflist", "other-1.conflist"])


def test_a_lost_ledger_is_rebuilt_from_every_node(site):
    site.given(network())
    before = site.blocks()
    site.api.call("DELETE", "/apis/multinic.fms.io/v1/cidrs/train")
    assert (quick(site, network())[0], site.blocks()) == (EVERYONE, before)


@pytest.mark.parametrize("stored", ["2020-01-01T00:00:00Z", "2999-01-01T00:00:00Z", "never"])
def test_a_full_visit_comes_when_its_time_is_up_and_finds_drift(site, stored):
    site.given(network())
    (site.fabric.nodes["node-1"].conf_dir / "train-0.conflist").unlink()
    assert quick(site, network())[0] == []
    site.annotate(LEASE, FULL_VISIT, stored)
    site.run(network(), limit=["node-2"])
    assert quick(site, network())[0] == EVERYONE
    assert "train-0.conflist" in site.files("node-1")
    assert quick(site, network())[0] == []


def test_by_default_a_small_fleet_is_seen_whole_and_a_lost_route_is_put_back(site):
    site.given(network(**L3))
    before = site.routes("node-2")
    site.fabric.nodes["node-2"].netns.ip("route flush table all proto 177")
    assert (site.run(network(**L3), quick=True).failures, site.routes("node-2")) == ("", before)


def test_a_larger_fleet_is_seen_in_turn_with_no_write_and_the_oldest_visit_is_reported(site):
    site.given(network())
    site.annotate(LEASE, FULL_VISIT, timestamp(int(time.time()) - 1200))
    runs = [quick(site, network(), quick_visits=2) for _run in range(3)]
    assert [visited for visited, _result in runs] == [["node-1", "node-2"], ["node-1", "node-3"], ["node-2", "node-3"]]
    assert [result.writes for _visited, result in runs] == [[], [], []]
    assert [age_of(result) >= 1199 for _visited, result in runs] == [True, False, False]
    assert "Hosts not visited: 1. The oldest visit was 0:" in runs[0][1].report.text(check_mode=False)


def test_under_a_limit_every_host_is_visited_because_the_turn_would_not_move_on(site):
    site.given(network())
    (site.fabric.nodes["node-2"].conf_dir / "train-0.conflist").unlink()
    visited, _result = quick(site, network(), quick_visits=1, limit=["node-1", "node-2"])
    assert (visited, "train-0.conflist" in site.files("node-2")) == (["node-1", "node-2"], True)


def test_a_tolerated_unreachable_node_is_asked_again_and_stays_the_oldest_visit_until_it_answers(site):
    def run(budget, **options):
        visited, result = quick(site, network(), quick_visits=budget, max_unreachable_percent=50, **options)
        age = age_of(result)
        assert result.failures == ""
        assert ("The oldest visit was 2:00:" in result.report.text(check_mode=False)) == (age >= 7199)
        return visited, age >= 7199

    site.given(network())
    site.annotate(LEASE, FULL_VISIT, timestamp(int(time.time()) - 7200))
    assert run(1, unreachable=["node-3"]) == (EVERYONE, True)
    assert run(1, unreachable=["node-3"]) == (["node-1", "node-3"], True)
    assert run(0) == ([], True)
    assert run(1) == (["node-2", "node-3"], False)
    assert run(1) == (["node-3"], False)


@pytest.mark.parametrize("hosts", [["node-1", "node-2"], ["node-1", "node-2", "alias"]], ids=["dropped", "alias"])
def test_a_node_that_no_inventory_host_leads_to_is_the_oldest_visit_and_is_named(site, hosts):
    site.given(network())
    site.annotate(LEASE, FULL_VISIT, timestamp(int(time.time()) - 7200))

    for _run in ("the full visit", "a quick one"):
        run = Run(site, [network()], hosts, ["alias"], quick=True, quick_visits=1, max_unreachable_percent=50)
        run.options["hosts_left_out"] = 0
        result = run.begin().finish()
        assert age_of(result) >= 7199
        assert "ago. Unreachable or left out: node-3." in result.report.text(check_mode=False)

    result = site.run(network())
    assert (age_of(result) < 7199, "oldest visit" in result.report.text(check_mode=False)) == (True, False)


def test_quick_runs_fail_once_they_have_met_more_unreachable_hosts_than_are_tolerated(site):
    site.given(network())
    runs = [quick(site, network(), quick_visits=1, max_unreachable_percent=70, unreachable=EVERYONE) for _ in range(3)]
    assert [(len(visited), bool(result.failures)) for visited, result in runs] == [(1, False), (2, False), (3, True)]


def test_a_visit_is_as_old_as_the_run_that_made_it(site, monkeypatch):
    site.given(network())
    run = site.start(network())
    monkeypatch.setattr(run.client, "now", lambda: int(time.time()) + 600)
    assert age_of(run.finish()) >= 599


@pytest.mark.parametrize("trouble", ["unreachable", "another machine"])
def test_a_node_that_has_failed_a_run_is_visited_until_it_is_well(site, trouble):
    site.given(network())
    machine, reach = site.fabric.nodes["node-2"], {"unreachable": ["node-2"]} if trouble == "unreachable" else {}
    if trouble == "another machine":
        site.fabric.nodes["node-2"] = site.fabric.nodes["node-1"]
    failures = site.run(network(), **reach).failures
    assert "node-2" in failures
    site.given(network(), limit=["node-3"])

    visited, result = quick(site, network(), **reach)
    assert (visited, result.failures) == (["node-2"], failures)

    site.fabric.nodes["node-2"] = machine
    assert [quick(site, network())[0] for _run in range(2)] == [["node-2"], []]
