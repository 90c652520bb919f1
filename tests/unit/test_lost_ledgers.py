"""Ledgers that are lost, damaged or restored from a backup, in memory.

test_brakes.py, test_no_address_twice.py and test_wrong_places.py in tests/integration rebuild from real nodes' records.
"""

from copy import deepcopy

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import kinds
from tests.support.builders import L3, network
from tests.support.ledger_cases import in_unusual_order, restore_behind_a_late_node
from tests.support.paper_lab import PaperLab

TRAIN = network()
TOLERANT = {"max_unreachable_percent": 100}


@pytest.fixture
def site():
    return PaperLab.two_rails()


def test_a_rebuild_deals_nothing_until_every_node_has_been_heard(site):
    before, routes = in_unusual_order(site), site.routes("node-1")
    site.delete(kinds.LEDGER, "train")
    site.add_node("node-4")

    assert "not said what" in site.run(network(**L3), limit=["node-4"]).failures

    assert (site.files("node-4"), site.routes("node-1"), len(site.nads())) == ({}, routes, 2)
    site.converge(network(**L3))
    assert before.items() <= site.blocks().items()


def test_a_rebuild_goes_on_once_a_dead_node_is_released(site):
    in_unusual_order(site)
    site.delete(kinds.LEDGER, "train")
    site.delete_node("node-2")
    assert "holds: node-2" in site.run(network(**L3), limit=["node-1", "node-3"]).failures
    site.converge(network(**L3), limit=["node-1", "node-3"], release_nodes=["node-2"])
    assert len(site.blocks()) == 4


def test_a_rebuilt_ledger_still_brakes_a_renumbering(site):
    before = in_unusual_order(site)
    site.delete(kinds.LEDGER, "train")
    assert "multinic_allow_renumber" in site.run(network(**L3, hostBlock=5)).failures
    assert site.blocks() == before


def test_a_rebuild_does_not_wait_for_nodes_that_are_in_no_inventory(site):
    site.register("control-plane", "10.99.0.100")
    site.converge(TRAIN)
    site.delete(kinds.LEDGER, "train")
    site.converge(TRAIN)


def test_an_outage_during_a_rebuild_forgets_no_reservation(site):
    site.given(TRAIN)
    site.delete_node("node-3")
    site.delete(kinds.LEDGER, "train")
    site.run(TRAIN, limit=[])
    site.add_node("node-4")
    assert "holds: node-3" in site.run(TRAIN, limit=["node-1", "node-2", "node-4"]).failures


def test_an_unreadable_ledger_still_protects_its_subnet(site):
    site.given(TRAIN)
    spec = deepcopy(site.get(kinds.LEDGER)["spec"])
    spec["cidr"][0]["hosts"][1]["hostIndex"] = 0
    site.patch(kinds.LEDGER, "train", spec=spec)
    assert "overlaps network train" in site.run(TRAIN, network("other"), limit=[]).failures


@pytest.mark.parametrize("late_node", ["answers", "is unreachable", "is not in the inventory"])
def test_a_restored_ledger_gives_out_no_block_that_went_out_since(site, late_node):
    restore_behind_a_late_node(site, lambda site: (site.get(kinds.LEDGER)["spec"], site.status()), late_node)


def test_a_ledger_restored_from_an_old_backup_catches_up_with_the_nodes(site):
    site.given(network(), limit=["node-2"])
    backup = site.get(kinds.LEDGER)["spec"]
    for name in ("node-3", "node-1"):
        site.given(network(), limit=[name])
    before = site.blocks()
    site.patch(kinds.LEDGER, "train", spec=backup)
    site.converge(network())
    assert site.blocks() == before


def test_a_backup_from_before_a_renumbering_moves_nobody_back(site):
    site.given(TRAIN)
    backup, moved = site.get(kinds.LEDGER), network(subnet="172.20.0.0/16")
    site.given(moved, allow_renumber=["train"])
    before = site.blocks()
    site.restore(backup["spec"], site.status())
    site.converge(moved)
    assert site.blocks() == before


def test_a_backup_restored_as_a_new_object_is_not_trusted(site):
    site.given(TRAIN)
    backup = site.get(kinds.LEDGER)
    site.add_node("node-4")
    site.given(TRAIN)
    for kind in (kinds.LEDGER, kinds.NETWORK):
        site.delete(kind, "train")
    site.paper.put(kinds.LEDGER, backup | {"metadata": {"name": "train"}})
    site.add_node("node-0")
    assert "holds: node-4" in site.run(TRAIN, unreachable=["node-4"], **TOLERANT).failures
