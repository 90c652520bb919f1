"""From `daemon` to `node`. Upstream's binaries are absent: `daemon_pod` writes what they would. host-local is real."""

import json

import pytest

from lab.paths import LabError
from tests.support.admission import annotation, await_validating_policies, pod
from tests.support.builders import L3, network, plugin
from tests.support.cluster import wait_until
from tests.support.proxy import Fault, no_hook
from tests.support.site import DAEMON_HOME, DAEMON_SET, OURS

pytestmark = pytest.mark.slow
EXTERNAL = {"admission": {"expandedBy": "external"}}
OLD, NEW = network(dataPlane="daemon"), network(dataPlane="node", **EXTERNAL)
POOLS = ("train-192.168.0.0-24", "train-192.168.64.0-24")


@pytest.fixture(autouse=True)
def no_policy_is_left(api):
    """A deleted policy lives on for a second, and these would deny the next test's pods."""
    yield
    await_validating_policies(api)


def allocate(site, name, index, pools=POOLS):
    """As the daemon does once it has listed the pools: the whole list, with no precondition."""
    addresses = [f"{pool.split('-')[1].removesuffix('0')}{index}" for pool in pools]
    for pool, address in zip(pools, addresses, strict=True):
        record = {"pod": name, "namespace": "default", "index": index, "address": address}
        earlier = site.get("ippools", pool)["spec"]["allocations"]
        site.api.call("PATCH", f"{OURS}/ippools/{pool}", {"spec": {"allocations": [*earlier, record]}})
    return addresses


def daemon_pod(site, name, index):
    site.add_pod(name, "node-1", "train", addresses=allocate(site, name, index), phase="Running")


def pools_found_by_the_daemon(site, node):
    return len(site.api.call("GET", f"{OURS}/ippools?labelSelector=hostname={node},netname=train")["items"])


def pool_names(site):
    return tuple(pool["metadata"]["name"] for pool in site.api.call("GET", f"{OURS}/ippools")["items"])


def seeds(site):
    files = site.fabric.nodes["node-1"].data_dir.glob("train-0/192*")
    return sorted(path.name for path in files if path.read_text().startswith("multinic.gitops:"))


def next_addresses(site):
    (started,) = site.attach(nodes=["node-1"])
    return started.addresses("net1-0") + started.addresses("net1-1")


def test_running_pods_keep_their_addresses_and_the_daemon_goes_after_them(site):
    site.converge(OLD)
    blocks = site.blocks()
    daemon_pod(site, "running", 1)
    site.add_pod("starting", "node-1", "train")
    allocate(site, "starting", 2)
    site.add_pod("lost-record", "node-1", "train", addresses=["192.168.0.3", "192.168.64.3"], phase="Running")
    allocate(site, "leaked", 4)
    assert site.run(NEW, check=True).changes["IPPool configured"] == 6

    assert "The daemon stays for 3 pods" in site.converge(NEW).warnings
    assert (site.blocks(), site.status()["dataPlane"], site.status()["readyNodes"]) == (blocks, "node", "3/3")
    assert next_addresses(site) == ["192.168.0.4", "192.168.64.4"]
    assert (pool_names(site), pools_found_by_the_daemon(site, "node-1")) == (POOLS, 0)
    with pytest.raises(LabError, match="The pool is stopped"):
        allocate(site, "under-way", 5)

    # As a StatefulSet's next pod.
    site.delete_pod("running")
    site.add_pod("running", "node-1", "train-0,train-1")
    site.converge(NEW)
    assert (seeds(site), "default/train" in site.nads()) == (["192.168.0.2", "192.168.0.3"], True)

    site.delete_pod("starting")
    site.delete_pod("lost-record")
    assert "192.168.0.2" not in site.converge(NEW).warnings
    assert (seeds(site), pool_names(site), site.nads()) == ([], (), ["default/train-0", "default/train-1"])
    assert site.inspect("node-1")["leases"] == {"train": ["192.168.0.4", "192.168.64.4"]}
    assert "only daemon can change, to node" in site.run(OLD).failures
    site.api.call("DELETE", f"{OURS}/configs/multi-nicd")
    site.converge(NEW)
    assert site.api.call("GET", DAEMON_SET) is None


def test_the_daemons_blocks_are_split_under_its_pods_once_the_nodes_have_moved(site):
    def sized(plane, bits):
        return network(dataPlane=plane, subnet="172.28.0.0/23", interfaceBlock=1, hostBlock=bits, **EXTERNAL)

    two, pools = {"limit": ["node-1", "node-2"]}, ("train-172.28.0.0-25", "train-172.28.1.0-25")
    site.given(sized("daemon", 1), **two)
    daemon = allocate(site, "running", 1, pools)
    site.add_pod("running", "node-1", "train", addresses=daemon, phase="Running")
    # Only the pools know of this one's addresses.
    site.add_pod("silent", "node-1", "train", phase="Running")
    allocate(site, "silent", 70, pools)
    for plane in ("daemon", "node"):
        refused = site.run(sized(plane, 2), allow_renumber=["train"], **two)
        assert "first run with the earlier size and spec.dataPlane node" in refused.failures
    site.given(sized("node", 1), limit=["node-2"])
    assert "while the daemon gives out addresses on node-1" in site.run(sized("node", 2), limit=["node-2"]).failures

    site.given(sized("node", 1), **two)
    site.given(sized("node", 2), **two)
    site.converge(sized("node", 2))
    on_rail = {node: block for (rail, node), block in site.blocks().items() if rail == 0}
    assert on_rail == {"node-1": "172.28.0.0/26", "node-2": "172.28.0.128/26", "node-3": "172.28.0.192/26"}
    assert sorted(site.inspect("node-1")["leases"]["train"]) == [
        "172.28.0.1",
        "172.28.0.70",
        "172.28.1.1",
        "172.28.1.70",
    ]
    assert next_addresses(site) == ["172.28.0.2", "172.28.1.2"]

    def draining():
        return sorted(old["podCIDR"] for old in site.get("cidrs")["spec"].get("formerBlocks", ()))

    blocks = site.blocks()
    site.api.call("DELETE", f"{OURS}/cidrs/train")
    site.given(sized("node", 2))
    assert (site.blocks(), draining()) == (blocks, ["172.28.0.64/26", "172.28.1.64/26"])
    site.assert_no_address_is_out_twice()

    site.delete_pod("silent")
    for _run in range(2):
        site.given(sized("node", 2))
    assert (draining(), pool_names(site)) == ([], pools)


def test_a_seed_that_outlasts_the_pools_is_freed_and_not_taken_for_an_orphan(site):
    site.given(OLD)
    daemon_pod(site, "running", 1)
    site.converge(NEW)
    site.delete_pod("running")
    site.api.call("DELETE", f"{OURS}/ippools")
    site.run(NEW, limit=["node-2"])
    assert (seeds(site), "default/train" in site.nads()) == (["192.168.0.1"], False)
    assert ("to no pod" in site.converge(NEW).warnings, seeds(site)) == (False, [])


def test_a_network_of_another_ipam_has_no_leases_to_seed(site):
    ipam = {"type": "whereabouts", "range": "172.30.0.0/16"}
    site.converge(network(dataPlane="daemon", ipam=ipam))
    site.add_pod("running", "node-1", "train", addresses=["172.30.0.1"], phase="Running")
    site.converge(network(dataPlane="node", ipam=ipam, **EXTERNAL))
    assert (site.files("node-1")["train-0.conflist"]["plugins"][0]["ipam"], seeds(site)) == (ipam, [])
    assert site.nads() == ["default/train", "default/train-0", "default/train-1"]


def test_devices_that_pods_hold_are_not_offered_under_new_names(site):
    site.given(OLD)
    site.add_pod("running", "node-1", "train")
    result = site.run(network(dataPlane="node", plugin=plugin("sriov", numVfs=2), **EXTERNAL))
    assert ("under new resource names" in result.failures, site.status()["dataPlane"]) == (True, "daemon")


def test_a_move_with_too_many_rails_is_refused_for_that_and_not_for_a_warning(site):
    site.given(network(dataPlane="daemon", interfaceBlock=0, masterNets=["10.0.1.0/24"]))
    site.fabric.nodes["node-1"].netns.ip("address flush dev eth1")
    moved = network(dataPlane="node", interfaceBlock=0, masterNets=[], **EXTERNAL)
    failures = site.run(moved).failures
    assert ("which leaves out 10.0.2.0/24" in failures, "It keeps its block" in failures) == (True, False)
    assert site.status()["dataPlane"] == "daemon"


def test_workloads_are_listed_only_for_a_move(site):
    site.converge(network("other", subnet="172.20.0.0/16"))
    site.create(network(dataPlane="node"))
    site.converge()
    assert [request.path for request in site.proxy.requests if "cronjobs" in request.path] == []


def test_an_address_that_is_issued_just_before_the_stop_is_seeded(site):
    site.given(OLD)

    def issue(request):
        if request.is_write and "/cidrs/" in request.path:
            site.proxy.before = no_hook
            site.add_pod("late", "node-1", "train")
            allocate(site, "late", 1)

    site.proxy.before = issue
    assert site.run(NEW).failures == ""
    assert next_addresses(site) == ["192.168.0.2", "192.168.64.2"]


def test_a_node_stays_with_the_daemon_until_a_run_reaches_it(site):
    site.given(OLD)
    site.add_pod("starting", "node-1", "train")
    result = site.run(NEW, limit=["node-2"])
    assert "Node node-1, Node node-3: MultiNicNetwork train: It has not moved" in result.warnings
    assert site.status()["daemonNodes"] == site.status()["unreadyNodes"] == ["node-1", "node-3"]
    assert [pools_found_by_the_daemon(site, f"node-{number}") for number in (1, 2, 3)] == [2, 0, 2]
    assert (site.files("node-1"), len(site.files("node-2")), "default/train" in site.nads()) == ({}, 2, True)
    allocate(site, "starting", 1)
    moved = network(dataPlane="node", subnet="172.20.0.0/16", **EXTERNAL)
    assert "until the move has ended" in site.run(moved, allow_renumber=["train"], limit=["node-2"]).failures

    site.converge(NEW)
    assert (next_addresses(site), "daemonNodes" in site.status()) == (["192.168.0.2", "192.168.64.2"], False)


@pytest.mark.parametrize("loss", ["a killed run", "the ledger", "the leases"])
def test_no_address_is_issued_twice_after_losing(site, loss):
    site.given(OLD)
    daemon_pod(site, "running", 1)
    if loss == "a killed run":
        site.start(NEW).plan()
        site.expire_lease()
    else:
        site.converge(NEW)
    if loss == "the ledger":
        site.api.call("DELETE", f"{OURS}/cidrs/train")
    for path in site.fabric.nodes["node-1"].data_dir.glob("*/192*") if loss == "the leases" else ():
        path.unlink()
    site.converge(NEW)
    assert next_addresses(site) == ["192.168.0.2", "192.168.64.2"]


def test_a_node_whose_pool_cannot_be_stopped_gets_no_files(site):
    site.given(OLD)
    site.proxy.before = lambda request: Fault(403) if request.is_write and POOLS[1] in request.path else None
    assert "could not be configured" in site.run(NEW).failures
    assert (site.files("node-1"), site.status()["daemonNodes"]) == ({}, ["node-1"])


def test_the_daemons_routes_become_ours_and_none_is_ever_missing(site, start_daemons):
    start_daemons()
    site.add_namespace(DAEMON_HOME)
    for name in site.fabric.nodes:
        daemon = pod(None, nodeName=name, terminationGracePeriodSeconds=0)
        daemon["metadata"] = {"name": name, "labels": {"app": "multi-nicd"}}
        site.api.call("POST", f"/api/v1/namespaces/{DAEMON_HOME}/pods", daemon)
    site.converge(network(dataPlane="daemon", **L3), transport="daemon")
    moved = network(dataPlane="node", **L3)
    assert "can write files on none" in site.run(moved, transport="daemon").failures
    with site.kernel_events("node-1") as events:
        site.converge(moved)
    assert events == ["new route"] * 4 + ["new rule", "deleted rule"]
    assert (len(site.routes("node-1")), len(site.rules("node-1"))) == (4, 1)
    assert "train" not in (site.fabric.nodes["node-1"].home / "rt_tables").read_text()
    site.converge(network("other", subnet="172.20.0.0/16"))
    assert "table 100" not in site.fabric.nodes["node-1"].netns.ip("route show table all")


@pytest.mark.parametrize("user", ["a pod", "a CronJob", "JSON"])
def test_it_is_refused_while_nothing_would_expand_the_name(site, user):
    site.given(OLD)
    wanted, cron_jobs = network(dataPlane="node"), "/apis/batch/v1/namespaces/default/cronjobs"
    if user == "a CronJob":
        template = pod("train", restartPolicy="Never")
        template = {"metadata": {"annotations": template["metadata"]["annotations"]}, "spec": template["spec"]}
        spec = {"schedule": "@daily", "jobTemplate": {"spec": {"template": template}}}
        site.api.call("POST", cron_jobs, {"metadata": {"name": "worker"}, "spec": spec})
    else:
        networks = json.dumps([{"name": "train"}]) if user == "JSON" else "train"
        wait_until(lambda: annotation(site.api, networks) == networks)
        site.add_pod("worker", "node-1", networks)
    try:
        result = site.run(NEW if user == "JSON" else wanted)
    finally:
        site.api.call("DELETE", f"{cron_jobs}/worker")
    assert "default/worker" in result.failures
    assert ("in JSON" if user == "JSON" else "no MutatingAdmissionPolicy") in result.failures
    assert (result.changes, site.status()["dataPlane"]) == ({"MultiNicNetwork status updated": 1}, "daemon")

    site.delete_pod("worker")
    site.converge(wanted)
    assert (pool_names(site), site.nads()) == ((), ["default/train-0", "default/train-1"])


def test_a_node_waits_for_a_pod_that_is_made_as_the_move_begins_and_a_stranded_pod_is_named(site):
    site.given(OLD)
    daemon_pod(site, "running", 1)

    def create(request):
        if request.is_write and "/cidrs/" in request.path:
            site.proxy.before = no_hook
            site.add_pod("starting", "node-1", "train")
            site.add_pod("unscheduled", "", "train")

    site.proxy.before = create
    result = site.run(NEW)
    assert "It waits for 1 pod (default/starting)" in result.warnings
    assert "The daemon stays for 1 pod (default/running)" in result.warnings
    assert "can get no address on a node that has moved: default/unscheduled. Delete them" in result.failures
    assert [pools_found_by_the_daemon(site, node) for node in ("node-1", "node-2")] == [2, 0]

    allocate(site, "starting", 2)
    site.delete_pod("unscheduled")
    site.converge(NEW)
    assert next_addresses(site) == ["192.168.0.3", "192.168.64.3"]
