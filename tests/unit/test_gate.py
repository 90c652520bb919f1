"""Whom a rollout's gate holds, from made-up results."""

from types import SimpleNamespace

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.steps import verify
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.steps.answers import gate_results
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.verify.coverage import untested_findings
from tests.support.surveys import simulate


def test_a_batch_is_held_if_only_its_reference_nodes_lack_the_tool():
    results = simulate(3, 1, rdma=lambda _rail, node: {"untested": "No tool."} if node < 2 else None)
    hosts = {f"gpu-000{number}": SimpleNamespace(inventory_name=number) for number in range(3)}
    rollout, kept = SimpleNamespace(plan=SimpleNamespace(context=SimpleNamespace(hosts=hosts)), batches=[[2]]), {}
    workspace = SimpleNamespace(get=kept.get, put=kept.__setitem__, require=lambda _key: rollout)
    verify._gate(workspace, 0, results, untested_findings(results))
    assert gate_results(workspace)[:2] == ({"train": set()}, {"train": {"gpu-0002"}})
