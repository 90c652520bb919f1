"""The topology playbook's advice, with the real lldpd as the switches."""

import socket

import pytest

from ansible_collections.multinic.gitops.plugins.module_utils import lldp
from ansible_collections.multinic.gitops.plugins.module_utils.lldp_frames import Neighbor
from ansible_collections.multinic.gitops.plugins.module_utils.records import NodeError
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from tests.integration.test_topology import PATIENT, answer_pods, fleet, switches, topology  # noqa: F401
from tests.support.builders import network
from tests.support.node_pods import NAMESPACE

pytestmark = pytest.mark.slow
SILENCE = "Turn LLDP on at the switches, and off in the NICs' firmware, or raise multinic_lldp_wait"


def assert_is_clean(result):
    assert (result.failures, result.warnings) == ("", "")


def test_from_no_rail_to_switches_that_are_heard(bare_site, switches):  # noqa: F811
    """To the node, firmware that keeps the frames to itself is a switch that sends none."""
    site = bare_site
    for name in ("node-1", "node-2"):
        site.add_node(name)
    with pytest.raises(RunError, match="Give 0 to 240 seconds"):
        topology(site, lldp_wait=241, limit=[])
    assert "Run multinic.gitops.multinic first" in topology(site, lldp_wait=0).failures
    site.given(network())
    assert SILENCE in topology(site, lldp_wait=1).failures

    switches.cable("AB")
    assert SILENCE in topology(site, lldp_wait=0).failures
    assert f"node-2: No single switch was heard on eth1, eth2. What was known stays. {SILENCE}" in (
        topology(site, lldp_wait=3).warnings
    )
    switches.cable("AB", "AB")
    assert_is_clean(topology(site, lldp_wait=240))


def test_nodes_answer_from_the_inventory_or_through_pods(bare_site, switches):  # noqa: F811
    site, through_pods = bare_site, {"transport": "pod", "pod_image": "python:3", "limit": []}
    fleet(site, 2)
    switches.cable("AB", "AB")
    assert "Put the nodes in the inventory and reach them, or set" in topology(site, limit=[]).failures
    assert_is_clean(topology(site))

    def set_kubelets(state):
        for name in site.fabric.nodes:
            status = {"conditions": [{"type": "Ready", "status": state}]}
            site.api.call("PATCH", f"/api/v1/nodes/{name}/status", {"status": status})

    answer_pods(site)
    set_kubelets("Unknown")
    try:
        result = topology(site, **through_pods)
        assert "No node has answered. Mend what is said of each." in result.failures
        assert "its kubelet has stopped reporting" in result.warnings
        set_kubelets("True")
        assert_is_clean(topology(site, **through_pods))
    finally:
        site._namespaces.append(NAMESPACE)


def test_a_kueue_file_that_holds_something_else(bare_site, switches):  # noqa: F811
    site, taken, other = bare_site, bare_site.home / "taken.yml", bare_site.home / "other.yml"
    fleet(site, 1)
    switches.cable("AB")
    taken.write_text("theirs")
    assert "Choose another file, or delete it" in topology(site, kueue_file=str(taken)).failures
    assert (topology(site, kueue_file=str(other), lldp_wait=0).failures, taken.read_text()) == ("", "theirs")
    taken.unlink()
    assert (topology(site, kueue_file=str(taken), lldp_wait=0).failures, taken.read_text()) == ("", other.read_text())


def test_without_root_the_nics_that_would_stay_unknown_are_named(bare_site, switches, monkeypatch):  # noqa: F811
    """Stand-ins: the node's lldpd, which has heard eth1, and the kernel's refusal of a packet socket."""

    def refuse(*_arguments):
        raise PermissionError

    node = bare_site.add_node("node-1")
    nics = bare_site.inspect("node-1")["interfaces"]
    switches.cable("AB")
    monkeypatch.setattr(lldp, "from_lldpd", lambda: [("eth1", Neighbor("A", "swp1", "leaf-A"))])
    with node.netns.entered():
        with monkeypatch.context() as unprivileged:
            unprivileged.setattr(socket, "socket", refuse)
            with pytest.raises(NodeError, match=r"the switch of eth2, mgmt0, .* Use `become`. Or set .*_wait=0"):
                lldp.neighbors(nics, PATIENT)
            assert list(lldp.neighbors(nics, 0)) == ["eth1"]
        assert list(lldp.neighbors(nics, PATIENT)) == ["eth1", "eth2"]
