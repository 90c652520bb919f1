"""Other projects' set-ups, as a real API server shows them. Their pods and objects are made here, and nothing runs."""

import json
from functools import partial

import pytest

from ansible_collections.multinic.gitops.plugins.module_utils import multus_conf
from tests.integration.test_network_kinds import install_sriov, with_pci
from tests.support.builders import network, plugin
from tests.support.multus_pods import CONF_DIR, CONFIG_MAPS, NAME, daemon_config, daemon_pod
from tests.support.nodes import labels
from tests.support.proxy import Fault
from tests.support.site import DAEMON_SET, NADS, OURS

PODS = "/api/v1/namespaces/{}/pods"


@pytest.fixture
def eks_multus(site):
    """On node-1, with the mount that EKS's manifest lacks."""
    site.api.call("POST", CONFIG_MAPS, daemon_config(confDir="/host/etc/cni/net.d"))
    ours = str(site.fabric.nodes["node-1"].conf_dir)
    site.api.call("POST", PODS.format("default"), daemon_pod("node-1", {CONF_DIR: ours}))
    yield
    site.api.call("DELETE", f"{CONFIG_MAPS}/{NAME}")


def test_a_node_is_not_ready_until_multus_looks_where_our_files_are(site, eks_multus):
    result = site.given(network())
    assert f"Take confDir out of ConfigMap default/{NAME}" in result.warnings
    assert (site.status()["unreadyNodes"], labels(site, "node-1")) == (["node-1"], {})

    site.api.call("PATCH", f"{CONFIG_MAPS}/{NAME}", daemon_config())
    assert site.given(network(), quick=True, quick_visits=0).warnings == ""
    assert site.status()["readyNodes"] == "3/3"

    site.proxy.before = lambda request: Fault(403) if "/configmaps/" in request.path else None
    assert "Multus's confDir is not checked" in site.given(network()).warnings
    assert site.status()["readyNodes"] == "3/3"


def test_a_thin_multus_with_another_conf_dir_makes_its_nodes_unready(site, tmp_path, monkeypatch):
    monkeypatch.setattr(multus_conf, "RUNTIME_CONF_DIR", tmp_path)
    config = {"type": "multus", "confDir": str(site.fabric.nodes["node-2"].conf_dir)}
    (tmp_path / "00-multus.conf").write_text(json.dumps(config))
    assert f"in {tmp_path}/00-multus.conf" in site.given(network()).warnings
    assert site.status()["unreadyNodes"] == ["node-1", "node-3"]


def test_pods_request_vfs_under_the_prefix_of_the_sriov_operator(site, conformance):
    def requested(**args):
        site.given(network(plugin=plugin("sriov", **args), dataPlane="node"), *with_pci(), limit=[])
        marks = site.api.call("GET", f"{NADS.format('default')}/train-1")["metadata"]["annotations"]
        return marks["k8s.v1.cni.cncf.io/resourceName"]

    def add_operator(namespace, prefix):
        container = {"name": "operator", "image": "none", "env": [{"name": "RESOURCE_PREFIX", "value": prefix}]}
        site.api.call("POST", PODS.format(namespace), {"metadata": {"name": "op"}, "spec": {"containers": [container]}})

    install_sriov(site, conformance)
    add_operator("default", "tenant.example")
    assert requested() == "openshift.io/train_1"
    add_operator("openshift-sriov-network-operator", "nvidia.com")
    assert requested() == "nvidia.com/train_1"
    site.delete_pod("op", "openshift-sriov-network-operator")
    assert requested() == "nvidia.com/train_1"
    assert requested(resourcePrefix="intel.com") == "intel.com/train_1"


def test_inline_is_recommended_for_whereabouts(site):
    shared = network(subnet=None, ipam={"type": "whereabouts", "range": "172.31.0.0/18"}, dataPlane="node")
    assert "prefer spec.dataPlane inline" in site.given(shared, *with_pci(), limit=[]).warnings


def test_a_new_daemon_is_a_release_and_a_running_one_keeps_its_tag(site):
    run = partial(site.given, network(dataPlane="daemon"), platform="openshift")

    def image():
        return site.api.call("GET", DAEMON_SET)["spec"]["template"]["spec"]["containers"][0]["image"]

    run()
    repository, _colon, tag = image().partition(":")
    assert tag == "v1.3.1"
    site.api.call("PATCH", f"{OURS}/configs/multi-nicd", {"spec": {"daemon": {"image": f"{repository}:v1.3.2"}}})
    run()
    site.api.call("DELETE", f"{OURS}/configs/multi-nicd")
    run()
    assert image() == f"{repository}:v1.3.2"
