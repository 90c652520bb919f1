"""Advice that takes a cluster or a node to provoke. Each test does what the message says, and the next run is clean."""

import re

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from tests.integration.test_routing_tables import STORAGE, give_away
from tests.integration.test_takeover import hold_operator_lease
from tests.support.builders import L3, network
from tests.support.daemons import THROUGH_DAEMONS, config
from tests.support.nodes import carrier, ip
from tests.support.site import DAEMON_HOME, DAEMON_SET
from tests.support.tenants import add_workload

pytestmark = pytest.mark.slow
OLD, NEW = network(dataPlane="daemon"), network(dataPlane="node")


def test_excluding_all_that_dhcp_has(site):
    site.fabric.route("rail0", "10.0.1.20/24")
    assert "also name the network in multinic_allow_renumber" in site.run(network(subnet=None, hostBlock=4)).failures
    site.given(network(subnet=None, hostBlock=4, excludeCIDRs=["10.0.1.0/26"]), allow_renumber=["train"])


def test_excluding_a_block_that_nodes_take(site):
    site.given(network(subnet=None, hostBlock=5))
    ip(site, "node-1", *(f"address add 10.0.1.{number}/24 dev eth1" for number in range(4, 8)))
    said = site.run(network(subnet=None, hostBlock=5)).failures
    block, name = re.search(r"take all of (\S+)\. .* multinic_allow_renumber=(\w+)", said).groups()
    site.given(network(subnet=None, hostBlock=5, excludeCIDRs=[block]), allow_renumber=[name])


def test_a_cordon_ends_the_warning_that_asks_for_it(site):
    site.given(network())
    carrier(site, "node-1", "eth1", False)
    for is_cordoned in (False, True):
        site.api.call("PATCH", "/api/v1/nodes/node-1", {"spec": {"unschedulable": is_cordoned}})
        assert ("Cordon it." in site.given(network()).warnings) is not is_cordoned


@pytest.mark.parametrize("way", ["another plane", "another name"])
def test_a_node_that_joins_with_a_table_of_the_networks_name(site, way):
    site.given(STORAGE, config())
    give_away(site.add_node("node-4"), "200\tstorage\n", 200)
    assert "Use spec.dataPlane node. Or remove the network, and after a run" in site.run(STORAGE, config()).failures
    if way == "another name":
        site.given(config())
        site.given(network("other", dataPlane="daemon", **L3), config())
    else:
        site.given(network("storage", dataPlane="node", **L3), config())


def test_the_node_plane_comes_with_the_transport_that_it_needs(site, daemons):
    daemons()
    rails = {"masterNets": ["10.0.1.0/24", "10.99.0.0/24"]}
    said = site.run(network(dataPlane="daemon", **rails), config(), **THROUGH_DAEMONS).failures
    assert "spec.dataPlane node. That one needs multinic_transport ansible" in said
    site.given(network(dataPlane="node", **rails), config())
    assert site.status()["readyNodes"] == "3/3"


def test_what_stands_in_the_way_of_a_move_off_the_daemon(site, daemons):
    daemons()
    site.given(OLD, config(), **THROUGH_DAEMONS)
    site.workloads = []
    add_workload(site, "Deployment", "default", "idle", '[{"name": "train"}]')
    try:
        said = site.run(NEW, config(), **THROUGH_DAEMONS).failures
    finally:
        site.api.call("DELETE", site.workloads[0])
    assert ("Delete them, and make them anew" in said, "also needs the comma-separated form" in said) == (True, True)
    assert "multinic_transport to ansible with the nodes" in site.run(NEW, config(), **THROUGH_DAEMONS).failures
    site.given(NEW, config())


def test_a_daemon_set_that_differs_from_its_config_is_deleted(site):
    site.given(OLD, config())
    site.api.call("PATCH", DAEMON_SET, {"metadata": {"labels": {"multinic.fms.io/role": None}}})
    assert "or delete the DaemonSet" in site.given(OLD, config(image="daemon:2")).warnings
    site.api.call("DELETE", DAEMON_SET)
    assert site.given(OLD, config(image="daemon:2")).warnings == ""
    assert site.api.call("GET", DAEMON_SET)["spec"]["template"]["spec"]["containers"][0]["image"] == "daemon:2"


def test_an_operator_that_has_no_deployment_is_named_by_its_lease(bare_site):
    bare_site.add_namespace(DAEMON_HOME)
    hold_operator_lease(bare_site)
    with pytest.raises(RunError, match="end the process laptop, which holds that Lease, and wait 600 s"):
        bare_site.run()
    lease = f"/apis/coordination.k8s.io/v1/namespaces/{DAEMON_HOME}/leases/5aaf67fd.fms.io"
    bare_site.api.call("PATCH", lease, {"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}})
    bare_site.given()
