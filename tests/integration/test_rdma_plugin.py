"""The RDMA shared device plugin's objects, on a real API server. The tests set what a kubelet would report."""

import json

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.driver import Driver
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.steps import resources
from tests.support.builders import network
from tests.support.rdma import CONFIG_MAPS, DAEMON_SETS, LAYOUT, RAILS, offer, rdma_network, served_by
from tests.support.site import OURS

BOTH = ("rdma/rail0", "rdma/rail1")


def daemon_sets(site):
    return site.api.call("GET", DAEMON_SETS)["items"]


def served(site):
    nodes = site.api.call("GET", "/api/v1/nodes")["items"]
    return served_by(nodes, daemon_sets(site), lambda name: site.api.call("GET", f"{CONFIG_MAPS}/{name}"))


def is_ready(site):
    return {found["type"]: found["status"] for found in site.status()["conditions"]}["Ready"] == "True"


def started(site, *manifests, **options):
    result = site.given(*manifests, device_plugin_wait=0, **options)
    for node, names in served(site).items():
        offer(site, node, *names)
    return result


def test_each_node_gets_the_config_of_its_own_nics(site, tmp_path):
    # It has node-1's names, the other way round. One config could not serve both.
    site.fabric.plug(node := site.fabric.add_node("node-4"), "eth2", "rail0", "10.0.1.4/24")
    site.fabric.plug(node, "eth1", "rail1", "10.0.2.4/24")
    site.register("node-4")
    manifest = rdma_network(namespaces=None)
    assert site.run(manifest, check=True).changes["DaemonSet created"] == 4
    assert "The Node does not offer rdma/rail0" in started(site, manifest, export_dir=str(tmp_path)).warnings
    assert (site.status()["readyNodes"], is_ready(site)) == ("0/4", False)
    assert served(site) == {
        "node-1": {"rdma/rail0": ["eth1"], "rdma/rail1": ["eth2"]},
        "node-2": {"rdma/rail0": ["ens5f0"], "rdma/rail1": ["ens5f1"]},
        "node-3": {"rdma/rail0": ["enp9s0"], "rdma/rail1": ["enp3s0"]},
        "node-4": {"rdma/rail0": ["eth2"], "rdma/rail1": ["eth1"]},
    }
    site.given(manifest)
    assert (site.run(manifest).writes, site.status()["readyNodes"]) == ([], "4/4")

    before = daemon_sets(site)
    site.add_node("node-5")
    site.given(manifest)
    assert (daemon_sets(site), served(site)["node-5"]) == (before, served(site)["node-1"])


def test_a_change_restarts_it_and_opting_out_removes_it(site):
    started(site, rdma_network())
    before = [one["spec"]["template"] for one in daemon_sets(site)]
    manifest = rdma_network({"shares": 500})
    site.converge(manifest)
    after = [one["spec"]["template"] for one in daemon_sets(site)]
    assert [(old != new, old["spec"] == new["spec"]) for old, new in zip(before, after, strict=True)] == [
        (True, True)
    ] * 3
    assert all('"rdmaHcaMax": 500' in one["data"]["config.json"] for one in site.api.call("GET", CONFIG_MAPS)["items"])

    site.fabric.nodes["node-2"].netns.ip("link set ens5f0 down", "link set ens5f0 name ens7 up")
    site.converge(manifest)
    assert (served(site)["node-2"]["rdma/rail0"], len(daemon_sets(site))) == (["ens7"], 3)

    mirrored = rdma_network({"image": "mirror.invalid/plugin:1", "imagePullSecrets": [{"name": "mirror"}]})
    site.converge(mirrored)
    pod = daemon_sets(site)[0]["spec"]["template"]["spec"]
    assert (pod["containers"][0]["image"], pod["imagePullSecrets"]) == ("mirror.invalid/plugin:1", [{"name": "mirror"}])

    site.converge(network(rails=RAILS))
    assert (daemon_sets(site), site.api.call("GET", CONFIG_MAPS)["items"]) == ([], [])
    assert LAYOUT not in site.api.call("GET", "/api/v1/nodes/node-1")["metadata"]["labels"]


def test_the_run_that_starts_it_waits_until_the_nodes_offer_its_resources(site, monkeypatch):
    looks, read = [], Driver.read

    def one_more_has_registered(driver, kind):
        if kind.name == "Node" and served(site):
            looks.append(node := f"node-{len(looks) + 1}")
            offer(site, node, *BOTH)
        return read(driver, kind)

    for node in site.fabric.nodes:
        offer(site, node, "cpu")
    monkeypatch.setattr(Driver, "read", one_more_has_registered)
    monkeypatch.setattr(resources, "POLL_SECONDS", 0.01)

    assert "does not offer" not in site.given(rdma_network()).warnings
    assert (len(looks), is_ready(site)) == (3, True)


def test_a_plugin_that_never_registers_is_waited_for_once(site, monkeypatch):
    for node in site.fabric.nodes:
        offer(site, node, "cpu")
    assert "The Node does not offer rdma/rail1" in site.given(rdma_network(), device_plugin_wait=1).warnings
    assert (site.status()["readyNodes"], is_ready(site)) == ("0/3", False)
    monkeypatch.delattr(resources, "rounds")
    assert site.given(rdma_network()).writes == []


def test_a_node_waits_for_its_users_own_plugin_with_nothing_to_keep_that_or_pods_away(site):
    taints = [{"key": "multinic.fms.io/not-ready", "effect": "NoSchedule"}]
    site.api.call("PATCH", "/api/v1/nodes/node-2", {"spec": {"taints": taints}})
    for node in site.fabric.nodes:
        offer(site, node, "cpu", *(() if node == "node-2" else BOTH))

    assert "or set spec.rdmaDevicePlugin.enabled" in site.converge(network(rails=RAILS)).warnings

    assert (site.status()["unreadyNodes"], site.status().get("avoidedNodes")) == (["node-2"], None)
    node = site.api.call("GET", "/api/v1/nodes/node-2")
    assert (node["spec"].get("taints"), node["metadata"]["labels"]["ready.multinic.fms.io/train-0"]) == (None, "true")


def test_it_stays_for_a_network_that_is_refused_paused_or_in_use(site):
    started(site, rdma_network())
    before = served(site)
    assert "has no resource to offer" in site.run(rdma_network(rails=None)).failures
    site.annotate(f"{OURS}/multinicnetworks/train", "multinic.fms.io/paused", "true")
    site.given(network(rails=RAILS))
    assert served(site) == before
    site.add_pod("worker", "node-1", "train-0")
    site.api.call("DELETE", f"{OURS}/multinicnetworks/train")
    assert "it is still served" in site.run().failures
    assert served(site) == before
    site.delete_pod("worker")
    site.given()
    assert daemon_sets(site) == []


def test_the_network_operators_resources_are_left_to_it(site, conformance):
    site.install_crd(conformance / "third-party-crds/nvidia-nicclusterpolicies.yaml")
    config = {"configList": [{"resourceName": "rail0", "rdmaHcaMax": 63, "selectors": {"vendors": ["15b3"]}}]}
    theirs = {"image": "plugin", "repository": "lab.invalid", "version": "v1.5.3", "config": json.dumps(config)}
    policy = {"apiVersion": "mellanox.com/v1alpha1", "kind": "NicClusterPolicy", "metadata": {"name": "theirs"}}
    site.api.call(
        "POST", "/apis/mellanox.com/v1alpha1/nicclusterpolicies", policy | {"spec": {"rdmaSharedDevicePlugin": theirs}}
    )
    assert "The Network Operator's device plugin has rdma/rail0" in started(site, rdma_network()).warnings
    assert served(site)["node-1"] == {"rdma/rail1": ["eth2"]}


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"rails": [RAILS[0] | {"resourceName": "rdma/rail-0"}]}, "cannot offer rdma/rail-0"),
        ({"settings": {"shares": 0}}, "spec.rdmaDevicePlugin.shares"),
        ({"settings": {"image": "two words"}}, "spec.rdmaDevicePlugin.image"),
    ],
)
def test_what_the_plugin_cannot_serve_is_refused(site, fields, complaint):
    result = site.run(rdma_network(**fields))
    assert complaint in result.failures
    assert (site.get("cidrs"), daemon_sets(site)) == (None, [])
