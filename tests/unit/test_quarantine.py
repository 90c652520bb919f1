"""Which faults a verification acts on, in fleets of ten nodes on two rails."""

import pytest

from ansible_collections.multinic.gitops.plugins.filter import multinic as filters
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.network_plan import NetworkPlan
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.plan import quarantine
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.verify.quarantine import Decision, decide
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.verify.status import verified_status
from tests.support.builders import fleet, network
from tests.support.surveys import simulate

OK = {"state": "ok", "rtt_ms": 0.1}


def plan_of(nodes, passing=()):
    parsed, ledger = filters._read(network(), filters.cidr_plan(network(), nodes)["ledger"])
    return NetworkPlan("train", network=parsed, published=ledger.rails, passing_faults=set(passing))


def decided(states, earlier=(), silent=(), passing=(), may_add=True, transfers=(), existing=()):
    """`states` has a cell, or its state, for each (node's number, rail) that is not ok."""
    plan = plan_of(fleet(10), passing)
    cells = {place: cell if isinstance(cell, dict) else {"state": cell} for place, cell in states.items()}
    rails = [{"index": rail, "nodes": {f"node-{n}": cells.get((n, rail), OK) for n in range(1, 11)}} for rail in (0, 1)]
    rails[1]["test"] = "RDMA"
    rails[0]["transfers"] = [{"sender": f"node-{a}", "receiver": f"node-{b}", "mbps": 9} for a, b in transfers]
    before = {(f"node-{number}", rail): {fault} for (number, rail), fault in dict(earlier).items()}
    decision = decide(plan, rails, before, may_add, silent, existing, {})
    return sorted((int(node[5:]), rail) for node, rail in decision.quarantine), len(decision.spared)


def on(rail, numbers, state="link"):
    return {(number, rail): state for number in numbers}


@pytest.mark.parametrize(
    ("states", "earlier", "expected"),
    [
        (on(0, range(1, 6)), {}, (sorted(on(0, range(1, 6))), 0)),
        (on(0, range(1, 7)), {}, ([], 6)),
        # A dead switch does not hide one node's own fault on another rail.
        (on(0, range(1, 11)) | on(1, [3]), {}, ([(3, 1)], 10)),
        (on(0, [1, 2, 3]) | on(1, [4, 5, 6]), {}, ([], 6)),
        # Most of those that were tested, as under --limit.
        (on(0, [1, 2]) | on(0, range(4, 11), "untested"), {}, ([], 2)),
        # Nor may one verification after another take the fleet out.
        (on(0, range(1, 6), "untested") | on(1, [6]), on(0, range(1, 6)), (sorted(on(0, range(1, 6))), 1)),
        ({}, on(0, [1, 99]), ([], 0)),
        ({}, on(0, [1], "pod"), ([(1, 0)], 0)),
        ({(1, 0): OK | {"pod": "ok"}}, on(0, [1], "pod"), ([], 0)),
        # Two nodes with the same wrong MTU pass each other, and outvote a sound peer.
        (on(0, range(3, 11), "untested"), on(0, [1, 2], "mtu"), ([(1, 0), (2, 0)], 0)),
        (on(0, range(4, 11), "untested") | on(0, [3], "mtu"), on(0, [1, 2], "mtu"), ([(1, 0), (2, 0)], 0)),
        (on(0, range(5, 11), "untested"), on(0, [1, 2], "mtu"), ([], 0)),
        # Only the second rail's transfers are RDMA.
        ({}, on(0, [1], "rdma") | on(1, [2], "rdma"), ([(1, 0)], 0)),
        (dict.fromkeys(on(1, [1, 2]), OK | {"state": "untested"}), on(1, [1]) | on(1, [2], "rdma"), ([(2, 1)], 0)),
    ],
)
def test_the_decision(states, earlier, expected):
    assert decided(states, earlier) == expected


def test_a_silent_probe_and_a_full_block_prove_nothing_and_without_the_option_nothing_is_added():
    states = on(0, [1, 2, 3], "attach")
    assert decided(states, silent=["node-1"], passing=[("node-2", 0)]) == ([(3, 0)], 0)
    assert decided(states, earlier=on(0, [2]), may_add=False) == ([(2, 0)], 0)


def test_slow_nodes_are_released_only_beside_sound_links():
    def after(measured, transfers):
        states = dict.fromkeys(on(0, measured), OK | {"mbps": 9})
        return decided(states, on(0, [1, 2], "slow"), transfers=transfers)[0]

    assert after([1, 2], [(1, 2), (2, 1)]) == [(1, 0), (2, 0)]
    assert after([1, 2, 3, 4], [(1, 3), (3, 2), (2, 4), (4, 1)]) == [(1, 0), (2, 0)]
    assert after([2, 3, 4], [(2, 3), (3, 4), (4, 2)]) == [(1, 0)]
    assert after(range(1, 11), []) == []


def test_a_node_that_leaves_the_network_keeps_its_quarantine_while_its_node_exists():
    assert decided({}, on(0, [98, 99]), existing=["node-98"]) == ([(98, 0)], 0)


def after(earlier, **simulated):
    """Returns the quarantine after a verification of six made-up nodes on one rail."""
    (rail,) = simulate(6, 1, **simulated)["networks"][0]["rails"]
    plan = plan_of(dict(zip(rail["nodes"], fleet(6).values(), strict=True)))
    return decide(plan, [rail], earlier, True, (), (), {}).quarantine


def status_after(status, **simulated):
    """The same for 12 nodes, from status to status."""
    (rail,) = simulate(12, 1, repeats=quarantine.failed_pairs(status, 0), **simulated)["networks"][0]["rails"]
    plan = plan_of(dict(zip(rail["nodes"], fleet(12).values(), strict=True)))
    decision = decide(plan, [rail], quarantine.stored_quarantine(status), True, (), (), quarantine.stored_peers(status))
    return {"quarantinedNodes": quarantine.as_status(decision.quarantine, decision.peers)}


def between(*faults):
    """Two nodes that no ring of 12 pairs."""
    ends = {"gpu-0001": "gpu-0005", "gpu-0005": "gpu-0001"}.items()
    held = {node: [{"rail": 0, "fault": fault, "peers": [peer]} for fault in faults] for node, peer in ends}
    return {"quarantinedNodes": held}


def test_a_path_is_released_only_once_its_own_pair_has_passed():
    held = between("path")
    assert status_after(held, passes=lambda _rail, *trip: {*trip[:2]} != {1, 5}) == held
    assert "gpu-0001" in status_after(held, passes=lambda _rail, *trip: 5 not in trip[:2])["quarantinedNodes"]
    assert status_after(held) == {"quarantinedNodes": {}}


def test_a_path_is_not_released_while_one_end_has_sent_nothing():
    rails = [{"index": 0, "nodes": dict.fromkeys(fleet(6), OK)}]
    peers = {("node-1", 0): {"node-4"}, ("node-4", 0): {"node-1"}}
    held = {place: {"path"} for place in peers}
    assert decide(plan_of(fleet(6)), rails, held, True, ["node-1"], (), peers).quarantine == held


def test_the_sound_end_of_a_path_is_released_once_the_other_has_the_blame():
    after = status_after(between("path"), passes=lambda _rail, *trip: {*trip[:2]} not in ({1, 5}, {2, 5}))
    assert after == {
        "quarantinedNodes": {"gpu-0005": [{"rail": 0, "fault": "path", "peers": ["gpu-0001", "gpu-0002"]}]}
    }


def test_an_rdma_path_is_released_only_by_rdma_between_its_ends():
    def without_tool(_rail, node):
        return {"untested": "No tool."} if node == 5 else None

    def unanswered(_rail, *ends):
        return {"untested": "its probe did not answer"} if {*ends} == {1, 5} else 100

    def broken(_rail, *ends):
        return {"error": "Retry exceeded."} if ends == (5, 1) else 100

    held = between("rdma")
    assert status_after(held, rdma=without_tool) == held
    assert status_after(held, rdma=lambda *_end: None, transfer=unanswered) == held
    assert status_after(held, rdma=lambda *_end: None, transfer=broken) == between("path", "rdma", "slow")
    assert status_after(held, rdma=lambda *_end: None) == {"quarantinedNodes": {}}


def fast(*_link):
    return 100


def test_pings_do_not_release_the_ends_of_a_slow_path():
    held = after({}, transfer=lambda _rail, *ends: 2 if ends == (1, 2) else 100)
    assert (len(held), after(held).keys(), after(held, transfer=fast)) == (2, held.keys(), {})


def test_a_further_fault_of_a_quarantined_node_has_to_pass_too():
    held = after({("gpu-0001", 0): {"link"}}, transfer=lambda _rail, *ends: 2 if 1 in ends else 100)
    assert (after(held), after(held, transfer=fast)) == ({("gpu-0001", 0): {"slow"}}, {})


@pytest.mark.parametrize(
    ("tested_rails", "with_pods", "cell", "generation", "reason"),
    [
        ((0, 1), True, OK | {"pod": "ok"}, 1, "Passed"),
        # As where the pods' image is wrong, or the account may not make them.
        ((0, 1), True, OK, 1, "NotTested"),
        # As where only real pods ran, on the rails of the bare name.
        ((0,), True, OK | {"pod": "ok"}, 1, "NotTested"),
        ((0, 1), False, OK, 2, "Outdated"),
    ],
)
def test_verified_is_true_only_of_what_was_tested(tested_rails, with_pods, cell, generation, reason):
    rails = [{"index": index, "nodes": dict.fromkeys(fleet(3), cell)} for index in tested_rails]
    results = {"time": "", "faults": [], "skipped": {}, "networks": [{"name": "train", "rails": rails}]}
    live = {"metadata": {"generation": generation}, "status": {"observedGeneration": 1}}
    (verified,) = verified_status(plan_of(fleet(3)), live, results, Decision({}, set(), {}), with_pods, 0)["conditions"]
    assert (verified["status"] == "True", verified["reason"]) == (reason == "Passed", reason)
