"""A network's addresses against those of nodes, other networks, and other people's NADs and pools.

The planner's own cases are in tests/unit: test_address_conflicts.py.
"""

import json

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.plan import networks
from tests.support.builders import network
from tests.support.site import NADS


def whereabouts(**fields):
    return {"type": "whereabouts", **fields}


def add_nad(site, ipam, name="theirs", kind="macvlan"):
    config = {"cniVersion": "0.3.1", "plugins": [{"type": kind, "ipam": ipam}]}
    head = {"apiVersion": "k8s.cni.cncf.io/v1", "kind": "NetworkAttachmentDefinition", "metadata": {"name": name}}
    site.api.call("POST", NADS.format("default"), head | {"spec": {"config": json.dumps(config)}})


def test_a_running_network_fails_only_for_a_nad_that_can_give_its_addresses_out(site):
    site.given(network())
    add_nad(site, {"type": "host-local", "subnet": "192.168.0.0/24"})
    add_nad(site, {"type": "host-local", "subnet": "192.168.1.0/24"}, "private", "bridge")
    add_nad(site, whereabouts(range="192.168.200.0/24"), "undealt")
    for name in ("private", "undealt"):
        site.add_pod(name, "node-1", name)
    assert "overlaps NetworkAttachmentDefinition default/private" in site.given(network()).warnings
    site.add_pod("theirs", "node-1", "theirs")
    assert "overlaps NetworkAttachmentDefinition default/theirs" in site.run(network()).failures
    assert site.status()["configStatus"] == "Failed"


def test_an_address_that_a_node_takes_later_is_withheld_from_pods(site):
    site.given(network(), network("old", subnet="172.20.0.0/16", dataPlane="daemon", excludeCIDRs=["172.20.0.42/28"]))
    site.fabric.nodes["node-3"].netns.ip("address add 192.168.0.1/32 dev mgmt0", "address add 172.20.0.7/32 dev mgmt0")
    failures = site.run().failures
    assert ("mgmt0 of Node node-3 (192.168.0.1)" in failures, "(172.20.0.7)" in failures) == (True, True)
    assert site.attach(nodes=["node-1"])[0].addresses("net1-0") == ["192.168.0.2"]
    assert site.get("ippools", "old-172.20.0.0-24")["spec"]["excludes"] == ["172.20.0.7/32", "172.20.0.32/28"]


DEFAULT_ROUTE = [{"dst": "0.0.0.0/0", "gw": "192.168.0.1"}]
NV_IPAM = ("nv-ipam", "nv-ipam.nvidia.com", "v1alpha1", "Namespaced")
SPIDERPOOL = ("spiderpool", "spiderpool.spidernet.io", "v2beta1", "Cluster")


@pytest.mark.parametrize(
    ("project", "kind", "spec"),
    [
        (NV_IPAM, "IPPool", {"subnet": "192.168.7.0/24"}),
        (NV_IPAM, "CIDRPool", {"cidr": "192.168.7.0/24"}),
        (SPIDERPOOL, "SpiderIPPool", {"subnet": "192.168.0.0/16", "ips": ["192.168.7.0-192.168.7.255"]}),
    ],
)
def test_a_new_network_keeps_clear_of_pool_objects(site, tmp_path, project, kind, spec):
    """The CRDs are stand-ins, with the projects' names and no schema."""
    (ipam, group, version, scope), plural = project, f"{kind.lower()}s"
    anything = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": version, "served": True, "storage": True, "schema": anything}]
    crd = {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": versions}
    (tmp_path / "crd.json").write_text(json.dumps({"metadata": {"name": f"{plural}.{group}"}, "spec": crd}))
    site.install_crd(tmp_path / "crd.json")
    home = "" if scope == "Cluster" else "namespaces/default/"
    pool = {"apiVersion": f"{group}/{version}", "kind": kind, "metadata": {"name": "pool"}, "spec": spec}
    site.api.call("POST", f"/apis/{group}/{version}/{home}{plural}", pool)
    add_nad(site, {"type": ipam})
    failures = site.run(network()).failures
    assert (f"overlaps {ipam}'s " in failures, "(192.168.7.0-192.168.7.255)" in failures) == (True, True)

    path = f"/apis/{group}/{version}/{home}{plural}/pool"
    site.api.call("PATCH", path, {"spec": {"defaultGateway": True} if ipam == "nv-ipam" else {"routes": DEFAULT_ROUTE}})
    names = {"poolName": "pool", "poolType": kind} if ipam == "nv-ipam" else {"default_ipv4_ippool": ["pool"]}
    pooled = network(ipam={"type": ipam, **names})
    assert "takes the pod's IPv4 default route away" in site.given(pooled).warnings
    site.fabric.nodes["node-1"].netns.ip("address add 192.168.7.7/32 dev mgmt0")
    exclusion = {"startIP": "192.168.7.7", "endIP": "192.168.7.7"}
    field, entry = ("exclusions", exclusion) if ipam == "nv-ipam" else ("excludeIPs", "192.168.7.7")
    assert f"has a node's address (192.168.7.7). Add 192.168.7.7 to its spec.{field}" in site.run(pooled).failures
    site.api.call("PATCH", path, {"spec": {field: [entry]}})
    site.given(pooled)


ONE_RANGE = network(
    ipam={
        "type": "multi-config",
        "ipam_type": "whereabouts",
        "args": {name: {"range": "172.28.0.0/24"} for name in ("eth1", "ens5f0")},
    }
)


def pool_names(site):
    return [site.files(node)["train-0.conflist"]["plugins"][0]["ipam"]["network_name"] for node in ("node-1", "node-2")]


def test_pools_that_were_named_after_nics_are_joined_without_losing_a_running_pods_record(site, monkeypatch):
    with monkeypatch.context() as earlier_release:
        for step in ("name_pools", "check_pools"):
            earlier_release.setattr(networks, step, lambda *_arguments: None)
        site.given(ONE_RANGE)
    for node in ("node-1", "node-2"):
        site.add_pod(node, node, "train-0", addresses=["172.28.0.1"])

    assert "no pods on either node-2 or node-1" in site.run(ONE_RANGE).failures
    site.delete_pod("node-2")
    assert "two pods can get one address" in site.run(ONE_RANGE, limit=["node-1"]).failures
    assert pool_names(site) == ["eth1", "ens5f0"]

    site.converge(ONE_RANGE)
    assert pool_names(site) == ["eth1", "eth1"]
