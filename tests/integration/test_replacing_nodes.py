"""node-1 is replaced by node-3, to which the schedule has given blocks of its own.

The planner's own cases are in tests/unit: test_keeping_blocks.py.
"""

from lab.traffic import probe_all
from tests.support.builders import network
from tests.support.growth import assert_no_lease_can_go_out_again, earlier_blocks, start, stop
from tests.support.ledger_cases import REPLACE, REPLACED

ROUTED = network(vlanMode="l3")


def to_node_3(site):
    return [route.split()[0] for route in site.routes("node-2") if "via 10.0.1.3 " in route]


def test_the_successor_takes_the_blocks_and_its_running_pods_keep_theirs(site):
    site.given(ROUTED)
    running = start(site, "node-3")

    for _run in range(3):
        site.given(ROUTED, **REPLACE)
        site.assert_no_address_is_out_twice()

    assert (site.blocks(), site.blocks(retired=True), site.status()["readyNodes"]) == (REPLACED, {}, "2/2")
    assert (earlier_blocks(site), earlier_blocks(site, rail=1)) == ([("node-3", "192.168.2.0/24")], [])
    assert to_node_3(site) == ["192.168.0.0/24", "192.168.2.0/24"]
    assert all(probe.reached for probe in probe_all([running, start(site, "node-2"), start(site, "node-3")]))
    stop(site, running)
    site.converge(ROUTED)
    assert (earlier_blocks(site), to_node_3(site)) == ([], ["192.168.0.0/24"])


def test_the_schedule_completes_a_replacement_that_waited_for_a_lease(site):
    site.given(network())
    config, lease = site.files("node-1"), site.fabric.nodes["node-1"].data_dir / "train-0/192.168.0.1"
    start(site, "node-1")
    assert "It keeps reserved blocks" in site.run(network(), **REPLACE).failures
    site.given(network())
    assert_no_lease_can_go_out_again(site)
    assert site.blocks()[0, "node-3"] == "192.168.2.0/24"

    lease.unlink()
    for _run in range(2):
        site.given(network())

    assert site.blocks() == REPLACED
    ranges = [files["train-0.conflist"]["plugins"][0]["ipam"]["ranges"] for files in (config, site.files("node-3"))]
    assert ranges[0] == ranges[1]


def test_upstreams_daemon_needs_the_successor_drained(site):
    manifest = network(dataPlane="daemon")
    site.given(manifest)
    site.add_pod("job", "node-3", "train")
    site.given(manifest, **REPLACE)
    assert "cannot change a block under 1 pod" in site.run(manifest, **REPLACE).failures
    site.delete_pod("job")
    site.converge(manifest)
    assert (site.blocks(), site.get("ippools", "train-192.168.2.0-24")) == (REPLACED, None)
    assert site.get("ippools", "train-192.168.0.0-24")["spec"]["hostName"] == "node-3"


def test_a_successor_that_cannot_have_the_blocks_replaces_nobody(site):
    site.given(network())
    before = site.blocks()
    assert "It was not replaced" in site.run(network(), replace_nodes={"node-1": "node-3", "node-2": "node-3"}).failures
    assert site.blocks() == before
