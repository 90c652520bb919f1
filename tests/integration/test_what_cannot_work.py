"""Specs and nodes with which pods would not work never end in a Ready network."""

import json
import shutil

import pytest

from tests.integration.test_network_kinds import install_nic_policy
from tests.support.builders import L3, network, plugin
from tests.support.multus_pods import CONFIG_MAPS
from tests.support.nodes import labels
from tests.support.site import OURS

RAILS = ["10.0.1.0/24", "10.0.2.0/24"]


def ready(site):
    return next(one for one in site.status()["conditions"] if one["type"] == "Ready")


def test_ipvlan_l3_without_routes_is_refused_and_a_stored_one_is_still_served(site):
    unrouted = network(plugin=L3["plugin"])
    result = site.run(unrouted)
    assert ("spec.ipam.vlanMode is not set for that. Set it to l3" in result.failures, result.writes) == (True, [])

    # What an earlier release stored, whose user may have routes of their own.
    site.given(network(plugin=plugin("ipvlan", mode="l2")))
    accepted = site.get("cidrs")["spec"]["acceptedSpec"].replace('"l2"', '"l3"')
    site.api.call("PATCH", f"{OURS}/cidrs/train", {"spec": {"acceptedSpec": accepted}})
    before = site.blocks()
    site.add_node("node-4")
    assert "Set it to l3" in site.run(unrouted).failures
    assert [config["plugins"][0]["mode"] for config in site.files("node-4").values()] == ["l3", "l3"]
    assert (ready(site)["status"], site.routes("node-1"), len(site.nads())) == ("False", [], 2)

    site.given(network(**L3))
    assert before.items() <= site.blocks().items()
    assert (ready(site)["status"], len(site.routes("node-1"))) == ("True", 6)


def test_a_listed_rail_that_no_node_has_fails_the_run(site):
    failures = site.run(network(masterNets=[*RAILS, "10.0.3.0/24"])).failures
    assert "so no pod can have every rail of spec.masterNets" in failures
    assert (ready(site)["status"], len(site.files("node-1"))) == ("False", 2)
    site.given(network(masterNets=RAILS))
    assert ready(site)["status"] == "True"


SHARED = json.dumps({"configList": [{"resourcePrefix": "example.com", "resourceName": "fabric"}]})


def on_resource(name, **fields):
    return network(rails=[{"name": "a", "supernet": RAILS[0], "resourceName": name}], **fields)


def assert_is_known_as_shared(site):
    failures = site.run(on_resource("example.com/fabric", plugin=plugin("mellanox"))).failures
    assert "example.com/fabric, a name of the shared RDMA device plugin" in failures
    site.given(on_resource("example.com/vfs", plugin=plugin("mellanox")))


def test_a_shared_device_is_known_from_its_plugins_config_map(site):
    """The pod has the mounts of the plugin's own DaemonSet. Nothing runs."""
    config = {"name": "config", "configMap": {"name": "rdma-devices"}}
    volumes = [config, {"name": "devs", "hostPath": {"path": "/dev"}}]
    mounts = [{"name": "config", "mountPath": "/k8s-rdma-shared-dev-plugin"}]
    spec = {"containers": [{"name": "main", "image": "none", "volumeMounts": mounts}], "volumes": volumes}
    site.api.call("POST", "/api/v1/namespaces/default/pods", {"metadata": {"name": "plugin"}, "spec": spec})
    site.api.call("POST", CONFIG_MAPS, {"metadata": {"name": "rdma-devices"}, "data": {"config.json": SHARED}})
    try:
        assert_is_known_as_shared(site)
    finally:
        site.api.call("DELETE", f"{CONFIG_MAPS}/rdma-devices")


def test_a_shared_device_is_known_from_the_network_operators_policy(site, conformance):
    install_nic_policy(site, conformance)
    shared = {"image": "plugin", "repository": "example.org", "version": "1", "config": SHARED}
    path = "/apis/mellanox.com/v1alpha1/nicclusterpolicies/nic-cluster-policy"
    site.api.call("PATCH", path, {"spec": {"rdmaSharedDevicePlugin": shared}})
    assert_is_known_as_shared(site)


def with_facts(site, monkeypatch, node, **facts):
    inspect = site.inspect
    monkeypatch.setattr(site, "inspect", lambda name: inspect(name) | (facts if name == node else {}))


def test_a_node_in_the_wrong_rdma_namespace_mode_is_not_ready(site, monkeypatch):
    with_facts(site, monkeypatch, "node-2", rdma={"namespaceMode": "exclusive"})
    assert "until ib_core's netns_mode is" in site.given(on_resource("rdma/a")).warnings
    assert site.status()["unreadyNodes"] == ["node-2"]


def report_boots(site, boot_id):
    for node in site.fabric.nodes:
        site.api.call("PATCH", f"/api/v1/nodes/{node}/status", {"status": {"nodeInfo": {"bootID": boot_id}}})


def test_without_mutating_policies_the_status_names_the_reboots_that_it_cannot_see(site, monkeypatch):
    manifest = network()
    for node in site.fabric.nodes:
        with_facts(site, monkeypatch, node, isConfDirInMemory=False)
    with_facts(site, monkeypatch, "node-2", isConfDirInMemory=True)
    report_boots(site, "first")
    site.converge(manifest)
    assert ready(site)["message"].startswith("As of the last run. A reboot of node-2 loses")
    assert (ready(site)["reason"], site.status()["configStatus"]) == ("ReadyUntilReboot", "Success")

    site.add_pod("earlier", "node-2", "train-0", addresses=["192.168.1.2"])
    report_boots(site, "second")
    assert "It has rebooted" in site.given(manifest, limit=["node-1"]).warnings
    assert (ready(site)["status"], site.status()["unreadyNodes"]) == ("False", ["node-2"])
    assert labels(site, "node-2") == {}
    site.given(manifest)
    assert (ready(site)["status"], len(labels(site, "node-2"))) == ("True", 2)


@pytest.mark.parametrize("loss", ["a file", "its disk", "its routes"])
def test_a_paused_node_that_has_lost_what_pods_need_is_not_ready(site, loss):
    manifest, node = network(**L3), site.fabric.nodes["node-2"]
    site.given(manifest)
    site.annotate("/api/v1/nodes/node-2", "multinic.fms.io/paused", "true")
    site.given(manifest)
    assert ready(site)["status"] == "True"

    if loss == "a file":
        (node.conf_dir / "train-0.conflist").unlink()
    elif loss == "its disk":
        shutil.rmtree(node.conf_dir)
    else:
        node.netns.ip("route flush table all proto 177")
    site.given(manifest)
    assert (ready(site)["status"], site.status()["unreadyNodes"]) == ("False", ["node-2"])
    assert list(site.status()["avoidedNodes"]) == ["node-2"]

    site.annotate("/api/v1/nodes/node-2", "multinic.fms.io/paused", None)
    site.given(manifest)
    assert ready(site)["status"] == "True"
