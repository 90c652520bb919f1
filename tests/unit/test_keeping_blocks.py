"""What the planner refuses, keeps and frees, in whole runs in memory.

Each test has a namesake in tests/integration, whose rows go through the API server and the nodes' kernels.
"""

import ipaddress
import itertools
import json
from copy import deepcopy

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.kube.objects import Ref
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.report.summary import grouped
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import kinds
from tests.support import builders
from tests.support.builders import L3
from tests.support.paper_site import PaperSite
from tests.support.paper_steps import create, delete, edit, facts, join, nic, patch, remove, setting, take

OTHER = edit("other", subnet="172.20.0.0/16")


@pytest.fixture
def site():
    return PaperSite()


def run(site, limit=None, unreachable=(), **variables):
    """Returns the failures. The arguments hold for this run alone."""
    site.left_out = set() if limit is None else site.machines.keys() - set(limit)
    site.unreachable, site.variables = set(unreachable), variables
    site.run()
    return "\n".join(grouped(site.findings, fails=True))


def given(site, **options):
    assert run(site, **options) == ""


def converge(site, **options):
    """A run that must succeed, and leave nothing for the next. Returns its warnings."""
    given(site, **options)
    warnings, before = "\n".join(grouped(site.findings, fails=False)), state(site)
    run(site, **options)
    assert state(site) == before
    return warnings


def state(site):
    """Every write gives its object a new resourceVersion, so none goes unseen."""
    return dict(site.objects), dict(site.machines)


def exists(site, kind, name="train"):
    return Ref(kind, name) in site.objects


def blocks(site, retired=False):
    return builders.blocks(site.get(kinds.LEDGER, "train"), retired)


def nads(site):
    return sorted(f"{ref.namespace}/{ref.name}" for ref in site.read(kinds.NAD))


def files(machine):
    return {name: config for order in machine.records.values() for name, config in order.get("files", {}).items()}


def routes(machine):
    return [(order["routing"], order["peers"]) for order in machine.records.values() if order.get("routing")]


def assert_no_address_is_out_twice(site, machines):
    recorded = [ipaddress.ip_network(cidr) for retired in (False, True) for cidr in blocks(site, retired).values()]
    on_nodes = [
        (ipaddress.ip_address(found["rangeStart"]), ipaddress.ip_address(found["rangeEnd"]))
        for machine in machines
        for config in files(machine).values()
        for found in config["plugins"][0]["ipam"]["ranges"][0]
    ]
    for spans in ([(block[0], block[-1]) for block in recorded], on_nodes):
        for earlier, later in itertools.pairwise(sorted(spans)):
            assert earlier[1] < later[0], f"{earlier} overlaps {later}"


def add_pod(name, marks, address=None):
    """A pod on node-1, which has started if it has an address."""
    metadata = {"name": name, "namespace": "default", "annotations": marks}
    status = {"phase": "Pending", "podIPs": [{"ip": address}] if address else []}
    pod = {"metadata": metadata, "spec": {"nodeName": "node-1", "containers": []}, "status": status}
    return lambda site: site.put(kinds.POD, pod)


REFUSALS = {
    "overlaps an address of Node node-1": {"subnet": "172.30.0.0/16"},
    "overlaps the pod range of Node node-1": patch(kinds.NODE, "node-1", spec={"podCIDRs": ["192.168.9.0/24"]}),
    "overlaps the pod range, in which Pod default/web runs": add_pod("web", {}, "192.168.7.7"),
    "overlaps multinic_reserved_ranges": {"subnet": "172.31.0.0/16"},
    "192.168.0.0/24 has room for 6": {"subnet": "192.168.0.0/24"},
    "There are 2 rails, and spec.ipam.interfaceBlock 0 has room for 1": {"interfaceBlock": 0},
    "collides with NADs that are not ours: default/train-0": create(kinds.NAD, "train-0", "default"),
}


@pytest.mark.parametrize(("complaint", "cause"), REFUSALS.items(), ids=REFUSALS)
def test_refused_before_any_write(site, complaint, cause):
    take(site, cause)
    before = state(site)
    failures = run(site, reserved_ranges=["172.31.5.0/24"])
    assert failures.startswith("MultiNicNetwork train: ")
    assert complaint in failures
    assert state(site) == before


def test_a_newcomer_yields_to_a_running_network(site):
    given(site)
    before = state(site)
    take(site, edit("train-1", subnet="172.20.0.0/16"))
    assert "train-1 also names a rail of train" in run(site)
    assert state(site) == before


@pytest.mark.parametrize(
    "annotation", ["train", "other-0, default/train-1@net1", '[{"name": "train-0", "namespace": "default"}]']
)
@pytest.mark.parametrize("how", ["from the manifests", "with kubectl", "with its ledger"])
def test_a_network_that_pods_use_is_not_removed(site, how, annotation):
    take(site, [OTHER, given])
    before = blocks(site), nads(site), files(site.machines["node-1"])
    deleted = {"with kubectl": [kinds.NETWORK], "with its ledger": [kinds.NETWORK, kinds.LEDGER]}.get(how, [])
    take(site, [add_pod("job", {kinds.NETWORKS_ANNOTATION: annotation}), remove()])
    take(site, [delete(kind, "train") for kind in deleted])

    assert "1 pod (default/job) uses it" in run(site)
    assert (blocks(site), nads(site), files(site.machines["node-1"])) == before
    assert exists(site, kinds.NETWORK) == (how == "from the manifests")
    converge(site, allow_removal_in_use=["train"])
    assert (exists(site, kinds.LEDGER), len(nads(site))) == (False, 2)


STATUS = "k8s.v1.cni.cncf.io/network-status"
PRIMARY = json.dumps([{"name": "kube-system/train-0", "ips": ["192.168.0.1"], "default": True}])
WAYS = {
    "as its default network, in JSON": {"v1.multus-cni.io/default-network": '[{"name": "train-0"}]'},
    "as the cluster's default network": {STATUS: PRIMARY},
    "in JSON with capitals": {"k8s.v1.cni.cncf.io/networks": '[{"Name": "train-0"}]'},
}


@pytest.mark.parametrize("marks", WAYS.values(), ids=WAYS)
def test_every_way_to_use_a_network_counts(site, marks):
    take(site, [given, add_pod("job", marks)])
    if STATUS in marks:
        take(site, [add_pod("job", marks, "192.168.0.1"), facts("node-1", leases={"train": ["192.168.0.1"]})])
    given(site)
    assert "192.168.0.1" not in site.said()
    take(site, [remove(), OTHER])
    assert "1 pod (default/job) uses it" in run(site)


def test_a_rebuild_deals_nothing_until_every_node_has_been_heard(site):
    take(site, L3)
    given(site, limit=["node-3"])
    given(site)
    before, routed = blocks(site), routes(site.machines["node-1"])
    assert before[0, "node-3"] == "192.168.0.0/24"
    take(site, [delete(kinds.LEDGER, "train"), join(4)])

    assert "not said what" in run(site, limit=["node-4"])

    assert (files(site.machines["node-4"]), routes(site.machines["node-1"]), len(nads(site))) == ({}, routed, 2)
    converge(site)
    assert before.items() <= blocks(site).items()


@pytest.mark.parametrize("late_node", ["answers", "is unreachable", "is not in the inventory"])
def test_a_restored_ledger_gives_out_no_block_that_went_out_since(site, late_node):
    given(site)
    ledger, status = site.get(kinds.LEDGER, "train"), site.get(kinds.NETWORK, "train")["status"]
    take(site, [join(4), given])
    site.put(kinds.LEDGER, ledger)
    site.put(kinds.NETWORK, site.get(kinds.NETWORK, "train") | {"status": status})
    take(site, [delete(kinds.NODE, "node-4"), delete(kinds.HOST_INTERFACE, "node-4"), join(5)])
    unlisted = {"node-4": site.machines.pop("node-4")} if late_node == "is not in the inventory" else {}
    reach = {"unreachable": ["node-4"], "max_unreachable_percent": 100} if late_node == "is unreachable" else {}

    for _run in range(2):
        failures = run(site, **reach)
        assert_no_address_is_out_twice(site, (site.machines | unlisted).values())
    assert ("node-4" in failures) == (late_node != "answers")

    machines = site.machines | unlisted
    take(site, [join(4), setting(machines=machines), converge])
    assert (blocks(site)[0, "node-4"], blocks(site)[0, "node-5"]) == ("192.168.3.0/24", "192.168.4.0/24")


def test_a_new_exclusion_frees_nothing_that_is_still_held(site):
    given(site)
    take(site, {"excludeCIDRs": ["192.168.2.0/25"]})
    take(site, edit("other", subnet="192.168.2.0/25", interfaceBlock=1, hostBlock=2))
    for _run in range(2):
        failures = run(site, unreachable=["node-3"], max_unreachable_percent=100)
        assert "overlaps network train in 192.168.2.0/25" in failures
    run(site)
    converge(site)


def test_an_unreadable_ledger_still_protects_its_subnet(site):
    given(site)
    damaged = deepcopy(site.get(kinds.LEDGER, "train"))
    damaged["spec"]["cidr"][0]["hosts"][1]["hostIndex"] = 0
    site.put(kinds.LEDGER, damaged)
    take(site, edit("other"))
    assert "overlaps network train" in run(site, limit=[])


def test_a_lapsed_default_route_makes_no_rail(site):
    take(site, [nic("mgmt0", "node-2", defaultRoute=None), converge])
    assert site.get(kinds.NETWORK, "train")["status"]["rails"] == 2


@pytest.mark.parametrize("address", ["172.29.0.{}/30", "10.0.9.{}/16"])
def test_without_a_subnet_one_odd_nic_stops_nobody(site, address):
    take(site, [{"subnet": None, "hostBlock": 3}, converge])
    take(site, [nic("usb0", "node-1", "node-2", addresses=[address]), join(4)])
    assert "Node node-2: MultiNicNetwork train: Its network" in converge(site)
    assert len(files(site.machines["node-4"])) == 2


UNKNOWN = {
    "left out by --limit": ([], ["node-1", "node-3"]),
    "no node visited": ([], []),
    "HostInterface deleted": (delete(kinds.HOST_INTERFACE, "node-2"), ["node-1"]),
}


@pytest.mark.parametrize(("mishap", "limit"), UNKNOWN.values(), ids=UNKNOWN)
def test_an_unknown_node_keeps_its_blocks_and_its_peers_routes(site, mishap, limit):
    def held():
        return site.get(kinds.LEDGER, "train"), routes(site.machines["node-1"]), files(site.machines["node-2"])

    take(site, [L3, given])
    before = held()
    take(site, mishap)

    assert run(site, limit=limit, release_after=0) == ""

    assert held() == before
    assert site.get(kinds.NETWORK, "train")["status"]["readyNodes"] == "3/3"


@pytest.mark.parametrize(
    ("options", "is_freed"),
    [
        ({}, False),
        ({"release_after": 3600}, False),
        ({"release_after": 0}, True),
        ({"release_nodes": ["node-3"]}, True),
    ],
)
def test_what_frees_a_deleted_nodes_blocks(site, options, is_freed):
    take(site, [{"hostBlock": 2}, given, delete(kinds.NODE, "node-3")])
    converge(site, limit=["node-1"], **options)
    assert (blocks(site, retired=True) == {}, not exists(site, kinds.HOST_INTERFACE, "node-3")) == (is_freed, is_freed)


@pytest.mark.parametrize("release", [{"release_networks": ["train"]}, {"release_after": 0}])
def test_a_released_networks_leftovers_are_cleaned_when_the_machine_returns(site, release):
    take(site, [L3, given, remove(), edit("heir")])
    converge(site, limit=["node-1"], **release)
    assert not exists(site, kinds.LEDGER)

    assert "node-2, Node node-3: MultiNicNetwork train: It has stale files" in converge(site)

    assert (sorted(files(site.machines["node-2"])), routes(site.machines["node-2"])) == (["heir-0", "heir-1"], [])


@pytest.mark.parametrize("pairs", [{"node-1": "node-1"}, {"node-1": "node-3", "node-2": "node-3"}], ids=str)
def test_a_successor_that_cannot_have_the_blocks_replaces_nobody(site, pairs):
    given(site)
    before = blocks(site)
    assert "It was not replaced" in run(site, replace_nodes=pairs)
    assert blocks(site) == before
