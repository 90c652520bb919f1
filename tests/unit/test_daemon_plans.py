"""What a run decides for networks on the daemon. tests/integration/test_daemon.py has real nodes and pools."""

import json

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import kinds
from tests.support.builders import L3, network
from tests.support.daemons import config
from tests.support.multus_pods import CONF_DIR, NAME, daemon_config, daemon_pod
from tests.support.paper_lab import PaperLab

TRAIN = network(dataPlane="daemon", **L3)
POOL = "train-192.168.0.0-24"
RAILS = ["10.0.1.0/24", "10.0.2.0/24"]


@pytest.fixture
def site():
    return PaperLab.two_rails()


def pool_uids(site):
    return {ref.name: pool["metadata"]["uid"] for ref, pool in site.paper.read(kinds.POOL).items()}


def test_a_lost_ledger_is_rebuilt_from_the_pools_with_no_node_reached(site):
    # So that the blocks are not in the order of the names.
    site.run(TRAIN, limit=["node-3"])
    site.run(TRAIN)
    before = site.blocks(), pool_uids(site)
    site.delete(kinds.LEDGER, "train")
    site.converge(TRAIN, limit=[])
    assert (site.blocks(), pool_uids(site)) == before


def test_the_data_plane_never_flips_by_itself(site):
    site.given(TRAIN)
    site.converge(network(**L3))
    assert site.status()["dataPlane"] == "daemon"
    assert "the network runs on daemon" in site.run(network(dataPlane="inline", **L3)).failures


def test_a_deleted_pool_is_not_made_anew_under_running_pods(site):
    site.given(TRAIN)
    site.add_pod("job", "node-1", "train", addresses=["192.168.0.1"])
    site.patch(kinds.POD, "job", namespace="default", status={"phase": "Running"})
    site.delete(kinds.POOL, POOL)
    assert ("would issue 192.168.0.1 again" in site.run(TRAIN).failures, site.get(kinds.POOL, POOL)) == (True, None)
    site.delete(kinds.POD, "job", "default")
    site.converge(TRAIN)
    assert site.get(kinds.POOL, POOL)["spec"]["allocations"] == []


def test_a_deleted_config_does_not_reset_the_daemon(site):
    site.converge(TRAIN, config(port=12000))
    site.delete(kinds.CONFIG, "multi-nicd")
    before = site.get(kinds.NETWORK)
    result = site.run(TRAIN)
    assert ("Put it back" in result.failures, list(result.changes)) == (True, ["MultiNicNetwork train"])
    assert site.get(kinds.NETWORK) == before | {"status": site.status()}


def test_a_network_keeps_the_rails_that_it_began_with(site):
    site.given(network(dataPlane="daemon"))
    for kernel in site.kernels.values():
        kernel.plug("eth9", f"10.0.9.{kernel.number}/24")
    site.converge(network(dataPlane="daemon"))
    nad = site.get(kinds.NAD, "train", "default")
    assert (json.loads(nad["spec"]["config"])["masterNets"], site.status()["rails"]) == (RAILS, 2)
    site.converge(network(dataPlane="daemon", masterNets=[*RAILS, "10.0.9.0/24"]))
    assert site.status()["rails"] == 3


def test_a_network_stays_with_the_daemon_while_multus_would_not_see_its_files(site):
    settings = daemon_config(confDir="/host/etc/cni/net.d")["data"]
    site.paper.put(kinds.MULTUS_CONFIG, kinds.MULTUS_CONFIG.new(NAME, "default", data=settings))
    site.paper.put(kinds.POD, daemon_pod("node-1", {CONF_DIR: CONF_DIR}))
    site.given(network(dataPlane="daemon"))
    assert "cannot become node yet. On Node node-1: Multus has" in site.run(network(dataPlane="node")).failures
    assert site.status()["dataPlane"] == "daemon"
