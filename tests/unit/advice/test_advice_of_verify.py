"""What a verification and the topology playbook advise. The fabric's answers are made up."""

import re
import resource

import pytest

from ansible_collections.multinic.gitops.plugins.module_utils import pod_echo
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.verify.link_plan import LinkSettings
from tests.support.cluster import options_of
from tests.support.surveys import simulate
from tests.unit.test_cabling import judged

BROKEN = {"error": "Connection timed out"}
# Advice -> the transfers that suffer, their result, and whether the rail has RDMA.
TRANSFERS = {
    "Check both ends, and the fabric between": (lambda ends: ends == (1, 2), BROKEN, False),
    "Check its cable, its port's speed and errors, and its PCIe link": (lambda ends: 2 in ends, 1_000, False),
    "with RoCE that its switch port passes UDP port 4791": (lambda ends: 2 in ends, BROKEN, True),
    "Check its cable, and that its switch port passes TCP": (lambda ends: 2 in ends, BROKEN, False),
}


@pytest.mark.parametrize("advice", TRANSFERS)
def test_mending_only_the_nodes_that_are_named_ends_a_fault_of_transfers(advice):
    suffers, result, has_rdma = TRANSFERS[advice]

    def faults(mended):
        def transfer(_rail, *ends):
            return result if suffers(ends) and mended.isdisjoint(ends) else 100_000

        return simulate(6, 1, transfer=transfer, rdma=(lambda *_end: None) if has_rdma else None)["faults"]

    found = faults(set())
    assert {advice in fault["detail"] for fault in found} == {True}
    assert faults({int(fault["node"][4:]) for fault in found}) == []


def test_both_ends_of_the_range_of_slow_percent_are_accepted():
    def settings(percent):
        return LinkSettings.of(options_of("multinic", [], {"verify_slow_percent": percent}), is_gate=False)

    with pytest.raises(RunError, match="Give 0 to 100"):
        settings(101)
    assert [settings(percent).slow_percent for percent in (0, 100)] == [0, 100]


def test_a_pod_without_a_limit_on_locked_memory_goes_on_to_its_device(monkeypatch):
    monkeypatch.setattr(pod_echo, "rdma_end", lambda *_end: {"device": "mlx5_0"})
    monkeypatch.setattr(resource, "getrlimit", lambda _kind: (65536, 65536))
    assert "Raise LimitMEMLOCK to infinity" in pod_echo._rdma_end("192.0.2.1", "net1")["untested"]
    monkeypatch.setattr(resource, "getrlimit", lambda _kind: (resource.RLIM_INFINITY,) * 2)
    assert pod_echo._rdma_end("192.0.2.1", "net1") == {"device": "mlx5_0"}


def test_either_cable_of_a_node_on_two_groups_leaves_may_be_moved():
    (fault,), _groups = judged("AD AB AB CD CD")
    moves = re.findall(r"(?:Either|Or) eth\d \(rail \d\) is on (\w) port \w+, expected (\w)", fault.detail)
    assert [judged(f"{'AD'.replace(*move)} AB AB CD CD")[0] for move in moves] == [[], []]
