"""From the probes' made-up replies to the report, the status and the gate, through the steps themselves."""

from types import SimpleNamespace

import pytest

from ansible_collections.multinic.gitops.plugins.filter import multinic as filters
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.report.summary import Report
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.context import Host, PlanContext
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.network_plan import NetworkPlan
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.steps import verify
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.steps.answers import gate_results
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.transport import probing
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.verify.quarantine import Decision
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.verify.status import verified_status
from tests.support.builders import fleet, network


@pytest.fixture
def gate(monkeypatch):
    def run(nodes, batch, own=lambda _node, _rail: {}, passes=lambda *_trip: True, silent=(), quarantined=()):
        """Judges a batch, with every other node configured. `own` is what a node says of itself on a rail."""
        parsed, ledger = filters._read(network(), filters.cidr_plan(network(), nodes)["ledger"])
        plan = NetworkPlan("train", network=parsed, published=ledger.rails, quarantined=set(quarantined))
        hosts = {name: Host(name, nics=nics, facts={"held": []}, inventory_name=name) for name, nics in nodes.items()}
        transport = SimpleNamespace(for_tasks=lambda hosts: hosts, probe=lambda *_args: None)
        planned = SimpleNamespace(context=PlanContext(hosts), networks=[plan])
        rollout = SimpleNamespace(plan=planned, batches=[batch], orders=None, transport=transport)
        kept = {verify.ROLLOUT: rollout, verify.OPTIONS: {"verify_rdma": "auto"}}
        workspace = SimpleNamespace(get=kept.get, put=kept.__setitem__, require=kept.__getitem__)
        confirmed = SimpleNamespace(confirmed={("train", name) for name in nodes})
        monkeypatch.setattr(verify, "node_results", lambda *_args: confirmed)
        monkeypatch.setattr(verify, "without_quarantine", lambda plan: plan)
        judged, real = [], verify.assemble
        monkeypatch.setattr(verify, "assemble", lambda *args: judged.append(real(*args)) or judged[0])

        def reply(node, request):
            if request["phase"] == "attach":
                sound = {"interface": "probe0", "mtu": 9000, "addresses": ["192.0.2.1"], "missing_routes": []}
                return {"rails": {one["name"]: sound | own(node, int(one["name"][-1])) for one in request["rails"]}}
            if node in silent:
                return {"msg": "Operation not permitted"}
            times = (0.1 if passes(int(one["rail"][-1]), node, one["peer"]) else None for one in request["targets"])
            return {"echoes": [one | dict.fromkeys(("small", "full"), next(times)) for one in request["targets"]]}

        due = verify.survey(workspace, 0)
        while due:
            for node in due:
                probing.ask(workspace, node, lambda request, node=node: reply(node, request))
            due = verify.pair(workspace)
        verify.judge(None, workspace, 0, None)
        _passed, failed, findings = gate_results(workspace)
        live = {"metadata": {"generation": 1}, "status": {"observedGeneration": 1}}
        (verified,) = verified_status(plan, live, judged[0], Decision({}, set(), {}), False, 0)["conditions"]
        return SimpleNamespace(
            held=failed.get("train", set()), failures=Report(findings=findings).failures(), verified=verified["status"]
        )

    return run


@pytest.mark.parametrize(
    ("own", "cause"),
    [
        ({"mtu": 1500}, "mtu fault: Pods on eth1, eth2 get MTU 1500, and those on its peers 9000."),
        ({"device_mtu": 1500}, "mtu fault: The MTU of eth1, eth2 is 1500, and the rail needs 9000."),
        (
            {"state": "down"},
            "link fault: The link of eth1, eth2 is down. Check the NIC, its cable and the switch port.",
        ),
        ({"error": "No plugin."}, "attach fault: A pod could not attach: No plugin."),
    ],
)
def test_one_cause_on_two_rails_is_one_message(gate, own, cause):
    found = gate(fleet(6), list(fleet(6)), lambda node, _rail: own if node in ("node-2", "node-3") else {})
    assert found.failures == [
        f"Node node-2, Node node-3: MultiNicNetwork train: Rails 10.0.1.0/24, 10.0.2.0/24: {cause}"
    ]


@pytest.mark.parametrize("silent", [["node-3"], list(fleet(3))])
def test_a_node_whose_probe_sends_nothing_is_not_verified_and_holds_the_next_run_too(gate, silent):
    found = gate(fleet(3), ["node-3"], silent=silent)
    assert (found.held, found.verified, len(found.failures)) == ({"node-3"}, "Unknown", 1)


def test_a_rail_that_the_first_nodes_lack_gets_reference_nodes_of_its_own(gate):
    nodes = {name: nics[:1] if name in ("node-1", "node-2") else nics for name, nics in fleet(6).items()}
    assert gate(nodes, ["node-6"], passes=lambda rail, *ends: rail == 0 or "node-6" not in ends).held == {"node-6"}


def test_a_batch_is_not_judged_beside_quarantined_nodes(gate):
    dead = {"node-1", "node-2"}
    found = gate(
        fleet(6), ["node-6"], passes=lambda _rail, *ends: dead.isdisjoint(ends), quarantined=[(one, 0) for one in dead]
    )
    assert (found.held, found.failures) == (set(), [])


def test_a_batch_with_a_wrong_mtu_does_not_outvote_the_fleet(gate):
    batch = ["node-6", "node-7", "node-8"]
    mtus = {name: {"mtu": 1500 if name in batch else 9000} for name in fleet(8)}
    nodes = {name: [nic | mtus[name] for nic in nics] for name, nics in fleet(8).items()}
    assert gate(nodes, batch, lambda node, _rail: mtus[node]).held == set(batch)
