"""Cases of blocks and ledgers that run both on a Site and on a PaperLab."""

from tests.support.builders import L3, network

REPLACE = {"replace_nodes": {"node-1": "node-3"}}
REPLACED = {
    (0, "node-2"): "192.168.1.0/24",
    (1, "node-2"): "192.168.65.0/24",
    (0, "node-3"): "192.168.0.0/24",
    (1, "node-3"): "192.168.64.0/24",
}


def in_unusual_order(site):
    site.given(network(**L3), limit=["node-3"])
    site.given(network(**L3))
    assert site.blocks()[0, "node-3"] == "192.168.0.0/24"
    return site.blocks()


def restore_behind_a_late_node(site, backup_of, late_node, **mode):
    """No block that went out since the backup goes out again."""
    site.given(network())
    backup = backup_of(site)
    site.add_node("late")
    site.given(network(), **mode)
    site.restore(*backup, "late")
    site.add_node("next")
    reach = {
        "answers": {},
        "is unreachable": {"unreachable": ["late"], "max_unreachable_percent": 100},
        "is not in the inventory": {"limit": ["node-1", "node-2", "node-3", "next"]},
    }[late_node]

    for _run in range(2):
        result = site.run(network(), **mode, **reach)
        site.assert_no_address_is_out_twice()
    assert ("late" in result.failures) == (late_node != "answers")

    site.register("late")
    site.converge(network())
    assert (site.blocks()[0, "late"], site.blocks()[0, "next"]) == ("192.168.3.0/24", "192.168.4.0/24")
