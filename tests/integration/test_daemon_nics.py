"""Which NICs the daemon gives to pods. The daemon is a stand-in, which lists and caches NICs as upstream's does."""

import pytest

from tests.support.builders import network
from tests.support.daemons import THROUGH_DAEMONS, add_daemon_pod, config
from tests.support.proxy import Fault, no_hook
from tests.support.site import DAEMON_HOME

TRAIN = network(dataPlane="daemon")
RAILS = ["10.0.1.0/24", "10.0.2.0/24"]


def daemon_pods(site):
    return [pod["spec"]["nodeName"] for pod in site.api.call("GET", f"/api/v1/namespaces/{DAEMON_HOME}/pods")["items"]]


@pytest.mark.parametrize("transport", [{}, THROUGH_DAEMONS], ids=["ansible", "daemon"])
def test_a_daemon_that_has_a_nics_old_name_is_restarted(site, daemons, transport):
    daemon = daemons()["node-1"]
    site.given(TRAIN, config(), **transport)
    assert daemon.possible_masters(RAILS[0]) == {"eth1"}
    site.fabric.nodes["node-1"].netns.ip("link set eth1 down", "link set eth1 name ens9 up")

    site.proxy.before = lambda request: Fault(403) if request.method == "DELETE" and "/pods/" in request.path else None
    for _run in range(2):
        assert "could not be deleted" in site.run(TRAIN, config(), **transport).failures
        assert (site.status()["unreadyNodes"], daemon.possible_masters(RAILS[0])) == (["node-1"], {"ens9", None})

    site.proxy.before = no_hook
    assert "old name cached" in site.given(TRAIN, config(), **transport).warnings
    assert daemon_pods(site) == ["node-2", "node-3"]
    add_daemon_pod(site, "node-1")
    site.converge(TRAIN, config(), **transport)
    assert (site.status()["readyNodes"], len(daemon_pods(site))) == ("3/3", 3)


@pytest.mark.parametrize(
    ("commands", "cause"),
    [
        (["link set eth1 down", "link set eth1 name net10 up"], "net10 starts with net1"),
        (
            [
                "address flush dev eth1",
                "link add top link eth1 up type macvlan",
                "address add 10.0.1.1/24 dev top",
            ],
            "top is no PCI NIC",
        ),
        (
            ["address flush dev eth1", "address add 10.77.0.1/24 dev eth1", "address add 10.0.1.1/24 dev eth1"],
            "first IPv4 address of eth1, which is in 10.77.0.0/24",
        ),
    ],
)
def test_a_node_whose_nic_the_daemon_leaves_out_is_unready(site, start_daemons, commands, cause):
    site.fabric.nodes["node-1"].netns.ip(*commands)
    running = start_daemons()
    assert [bool(daemon.possible_masters(RAILS[0])) for daemon in running.values()] == [False, True, True]
    assert cause in site.given(network(dataPlane="daemon", masterNets=RAILS)).warnings
    assert site.status()["unreadyNodes"] == ["node-1"]


@pytest.mark.parametrize("transport", [{}, THROUGH_DAEMONS], ids=["ansible", "daemon"])
def test_a_rail_that_no_daemon_lists_is_refused(site, daemons, transport):
    daemons()
    (management,) = (nic["netAddress"] for nic in site.inspect("node-1")["interfaces"] if nic.get("defaultRoute"))
    failures = site.run(network(dataPlane="daemon", masterNets=[RAILS[0], management]), config(), **transport).failures
    assert (f"rail {management}" in failures, "default route's network" in failures) == (True, True)
    assert (site.get("cidrs"), site.nads()) == (None, [])
