"""The daemon data plane. Upstream's daemon is a stand-in here, and its CNI binaries are absent."""

import json

import pytest

from tests.support.builders import L3, network
from tests.support.daemons import THROUGH_DAEMONS, config, table
from tests.support.site import DAEMON_HOME, DAEMON_SET, NADS, OURS

TRAIN = network(dataPlane="daemon", **L3)
POOL = "train-192.168.0.0-24"


def pools(site):
    return {pool["metadata"]["name"]: pool for pool in site.api.call("GET", f"{OURS}/ippools")["items"]}


def allocate(site, *entries, pool=POOL):
    """As the daemon does: the whole list, with no precondition."""
    records = [
        {"pod": pod, "namespace": "default", "index": index, "address": f"192.168.0.{index}"} for pod, index in entries
    ]
    site.api.call("PATCH", f"{OURS}/ippools/{pool}", {"spec": {"allocations": records}})


def allocated(site):
    return [(entry["pod"], entry["index"]) for entry in site.get("ippools", POOL)["spec"]["allocations"]]


def test_a_new_network_gets_everything_that_the_daemon_needs(site):
    site.converge(network(dataPlane="daemon", namespaces=None, excludeCIDRs=["192.168.0.9", "192.168.0.4/30"], **L3))

    assert (len(pools(site)), len(site.nads()), site.files("node-1")) == (6, 5, {})
    pool = site.get("ippools", POOL)
    assert pool["metadata"]["labels"].items() >= {"hostname": "node-1", "netname": "train"}.items()
    assert (pool["spec"]["excludes"], pool["spec"]["allocations"]) == (["192.168.0.4/30", "192.168.0.9"], [])
    assert json.loads(site.api.call("GET", NADS.format("default") + "/train")["spec"]["config"])["masterNets"] == [
        "10.0.1.0/24",
        "10.0.2.0/24",
    ]
    assert site.get("configs", "multi-nicd")["spec"]["daemon"]["port"] == 11000
    assert site.api.call("GET", DAEMON_SET)["spec"]["template"]["spec"]["serviceAccountName"] == "multi-nicd"
    assert (
        len(table(site, "node-1")),
        (site.fabric.nodes["node-1"].home / "rt_tables").read_text().splitlines()[-1],
    ) == (4, "100\ttrain")
    assert site.status().items() >= {"dataPlane": "daemon", "podAnnotation": "train", "readyNodes": "3/3"}.items()


def test_the_daemons_account_has_its_rights_and_no_more(site):
    def may(verb, group, resource):
        attributes = {"verb": verb, "group": group, "resource": resource}
        spec = {"user": f"system:serviceaccount:{DAEMON_HOME}:multi-nicd", "resourceAttributes": attributes}
        review = site.api.call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})
        return review["status"]["allowed"]

    needed = [
        ("get", "", "pods"),
        ("get", "k8s.cni.cncf.io", "network-attachment-definitions"),
        *(("get", "multinic.fms.io", resource) for resource in ("multinicnetworks", "hostinterfaces", "deviceclasses")),
        *((verb, "multinic.fms.io", "ippools") for verb in ("list", "patch")),
    ]
    others = [("delete", "multinic.fms.io", "ippools"), ("get", "", "secrets")]
    site.converge(config())
    assert [right for right in needed + others if may(*right)] == needed


def test_any_edit_of_the_config_reaches_the_daemon_set_in_one_run(site):
    extras = {
        "tolerations": [{"operator": "Exists"}],
        "nodeSelector": {"gpu": ""},
        "resources": {"requests": {"cpu": "0.1"}},
    }
    site.converge(TRAIN, config(env=[{"name": "DAEMON_PORT", "value": 12000}], port=12000, **extras))
    assert site.api.call("GET", DAEMON_SET)["spec"]["template"]["spec"]["nodeSelector"] == {"gpu": ""}
    assert '"daemonPort":12000' in site.api.call("GET", NADS.format("default") + "/train")["spec"]["config"]
    site.converge(TRAIN, config())
    assert not site.api.call("GET", DAEMON_SET)["spec"]["template"]["spec"].keys() & {"tolerations", "nodeSelector"}
    assert "networks use the daemon" in site.run(TRAIN).failures
    assert site.api.call("GET", DAEMON_SET)["spec"]["template"]["spec"]["containers"][0]["image"] == "daemon:1"


def test_an_ordinary_run_never_writes_allocations(site):
    site.converge(TRAIN)
    site.add_pod("first", "node-1", "train")
    allocate(site, ("first", 1))
    site.fabric.nodes["node-1"].netns.ip("link set eth1 down", "link set eth1 name ens9 up")
    # The daemon allocates between our list and our write.
    site.proxy.after = lambda request: "/pods" in request.path and allocate(site, ("first", 1), ("second", 2))

    result = site.run(network(dataPlane="daemon", excludeCIDRs=["192.168.0.99"], **L3))

    assert (result.failures, allocated(site)) == ("", [("first", 1), ("second", 2)])
    assert site.get("ippools", POOL)["spec"].items() >= {"interfaceName": "ens9", "excludes": ["192.168.0.99"]}.items()
    assert not any(b"allocations" in request.body for request in result.writes)


def test_a_changed_nic_refreshes_the_daemons_cache(site, start_daemons):
    site.given(TRAIN)
    daemons = start_daemons()
    site.fabric.nodes["node-1"].netns.ip("link set eth1 down", "link set eth1 name ens9 up")
    site.converge(TRAIN)
    assert [daemon.calls for daemon in daemons.values()] == [[("/interface",)], [], []]


def test_a_repair_frees_only_what_is_proven_dead(site):
    site.given(TRAIN)
    site.add_pod("pending", "node-1", "train")
    site.add_pod("silent", "node-1", "train", phase="Running")
    site.add_pod("reborn", "node-1", "train", addresses=["192.168.0.5"], phase="Running")
    site.add_pod(
        "old-multus", "node-1", "train", addresses=["192.168.0.6"], phase="Running", spelling="networks-status"
    )
    site.add_pod("unlisted", "node-1", "train", addresses=["192.168.0.77"], phase="Running")
    entries = [
        ("gone", 1),
        ("pending", 2),
        ("silent", 3),
        ("reborn", 4),
        ("reborn", 5),
        ("old-multus", 6),
        ("old-multus", 6),
        ("old-multus", 7),
        ("pending", 3),
    ]
    allocate(site, *entries)

    warnings = site.converge(TRAIN).warnings
    assert "2 leaked and 1 duplicated allocation" in warnings
    assert "192.168.0.3 is allocated to more than one pod (default/pending, default/silent)" in warnings
    assert "Running pods have 192.168.0.77, which the pool lacks" in warnings
    assert allocated(site) == entries

    site.proxy.requests.clear()
    site.converge(TRAIN, repair_allocations=True)
    assert allocated(site) == [
        ("pending", 2),
        ("silent", 3),
        ("reborn", 5),
        ("old-multus", 6),
        ("old-multus", 7),
        ("pending", 3),
    ]
    lists = [request.path.partition("?")[0].rpartition("/")[2] for request in site.proxy.requests]
    assert lists.index("ippools") < lists.index("pods")


@pytest.mark.parametrize(
    ("meanwhile", "left"), [([("gone", 1), ("new", 2)], [("new", 2)]), ([("new", 1)], [("new", 1)])]
)
def test_a_repair_spares_what_the_daemon_wrote_meanwhile(site, meanwhile, left):
    site.given(TRAIN)
    allocate(site, ("gone", 1))
    site.proxy.after = lambda request: "/pods" in request.path and allocate(site, *meanwhile)
    site.run(TRAIN, repair_allocations=True)
    assert allocated(site) == left


def test_a_nodes_pool_goes_only_when_it_is_empty(site):
    site.given(TRAIN)
    allocate(site, ("gone", 1))
    site.delete_node("node-1")
    site.converge(TRAIN)
    assert (
        "It keeps reserved blocks" in site.run(TRAIN, decommission_nodes=["node-1"], repair_allocations=True).failures
    )
    assert list(site.blocks(retired=True)) == [(0, "node-1")]
    site.run(TRAIN)
    assert (len(pools(site)), site.blocks(retired=True), table(site, "node-1")) == (4, {}, [])


def test_renumbering_waits_for_the_pods_to_end(site):
    site.given(TRAIN)
    site.add_pod("job", "node-1", "train")
    moved = network(dataPlane="daemon", subnet="172.20.0.0/16", **L3)
    assert "would move blocks under 1 pod" in site.run(moved, allow_renumber=["train"]).failures
    site.delete_pod("job")
    site.converge(moved, allow_renumber=["train"])
    assert {name[:12] for name in pools(site)} == {"train-172.20"}
    assert "192.168" not in site.fabric.nodes["node-1"].netns.ip("rule show", "route show table 100")


def test_removing_the_network_and_then_the_config_leaves_nothing(site):
    site.given(TRAIN)
    site.api.call("DELETE", f"{OURS}/multinicnetworks/train")
    site.converge()
    assert (pools(site), site.nads(), site.get("cidrs"), table(site, "node-1")) == ({}, [], None, [])
    assert "train" not in (site.fabric.nodes["node-1"].home / "rt_tables").read_text()
    site.api.call("DELETE", f"{OURS}/configs/multi-nicd")
    site.converge()
    assert (
        site.api.call("GET", DAEMON_SET),
        site.api.call("GET", "/apis/rbac.authorization.k8s.io/v1/clusterroles/multi-nicd"),
    ) == (None, None)


def test_a_network_named_like_a_kernel_table_never_touches_it(site):
    assert "one of the kernel's own tables" in site.run(network("main", dataPlane="daemon", **L3)).failures
    assert "default via" in site.fabric.nodes["node-1"].netns.ip("route show")


def test_the_daemon_as_a_transport_discovers_and_routes_without_a_flush(site, daemons):
    running = daemons()
    assert site.run(TRAIN, config(), check=True, **THROUGH_DAEMONS).changes["node(s) configured"] == 3
    assert running["node-3"].calls == [("/interface",)]
    site.converge(TRAIN, config(), **THROUGH_DAEMONS)
    assert table(site, "node-3")[0] == "192.168.0.0/24 via 10.0.1.1 dev enp9s0"
    assert (len(pools(site)), site.status()["readyNodes"]) == (6, "3/3")

    site.add_node("node-4")
    site.fabric.nodes["node-1"].netns.ip("route flush table 100")
    daemons()
    with site.kernel_events("node-3") as events:
        site.converge(TRAIN, config(), **THROUGH_DAEMONS)
    assert (events, len(table(site, "node-1"))) == (["new route"] * 2, 6)

    site.converge(config(), **THROUGH_DAEMONS)
    assert (table(site, "node-3"), site.get("cidrs")) == ([], None)


def test_a_route_that_only_a_flush_can_correct_needs_consent(site, daemons):
    daemons()
    site.given(TRAIN, config(), **THROUGH_DAEMONS)
    site.fabric.nodes["node-1"].netns.ip("address flush dev eth1", "address add 10.0.1.99/24 dev eth1")
    for _run in range(2):
        assert "multinic_allow_route_flush=train" in site.run(TRAIN, config(), **THROUGH_DAEMONS).failures
    assert "did not need" not in site.given(TRAIN, config(), allow_route_flush=["train"], **THROUGH_DAEMONS).warnings
    again = site.given(TRAIN, config(), allow_route_flush=["train"], **THROUGH_DAEMONS)
    assert (again.changes, "multinic_allow_route_flush: This run did not need it" in again.warnings) == ({}, True)
    assert "192.168.0.0/24 via 10.0.1.99 dev ens5f0" in table(site, "node-2")


def test_a_silent_daemon_is_unknown_not_gone(site, daemons):
    running = daemons()
    site.given(TRAIN, config(), **THROUGH_DAEMONS)
    running["node-2"].close()
    result = site.converge(TRAIN, config(), max_unreachable_percent=34, **THROUGH_DAEMONS)
    assert ("Host node-2: Unreachable" in result.warnings, len(pools(site)), len(table(site, "node-1"))) == (True, 6, 4)


def test_runners_with_different_transports_leave_each_other_alone(site, daemons):
    daemons()
    site.given(TRAIN, config())
    assert site.run(TRAIN, config(), **THROUGH_DAEMONS).changes == {}
    assert site.run(TRAIN, config()).changes == {}


def test_a_table_that_only_shares_an_unrouted_networks_name_is_not_ours(site):
    node = site.fabric.nodes["node-1"]
    (node.home / "rt_tables").write_text("100\ttrain\n")
    node.netns.ip("route add 10.70.0.0/16 via 10.0.1.9 table 100")
    site.converge(network(dataPlane="daemon"))
    site.converge(network("other", subnet="172.20.0.0/16"))
    assert (len(table(site, "node-1")), (node.home / "rt_tables").read_text()) == (1, "100\ttrain\n")


def test_verify_knows_the_routes_of_nodes_that_only_the_daemon_has_configured(site, daemons):
    daemons()
    site.converge(network(dataPlane="daemon", vlanMode="l3"), config(), **THROUGH_DAEMONS)
    site.fabric.nodes["node-1"].netns.ip("route delete 192.168.65.0/24 table 100")
    assert [(fault["node"], fault["rail"], fault["fault"]) for fault in site.verify()[1]["faults"]] == [
        ("node-1", "10.0.2.0/24", "route")
    ]
