"""The real plugins fail a pod, `explain` is given their error as a kubelet would report it, and its fix is followed."""

import re

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.explain.sandbox_errors import read_error
from lab.light import nads_of
from lab.multus_standin import start_pod
from lab.paths import CNI_PLUGINS, LabError
from tests.support import guest_links
from tests.support.admission import NETWORKS
from tests.support.builders import network, plugin
from tests.support.explaining import ask
from tests.support.nodes import ip

pytestmark = pytest.mark.slow
RUN = "run multinic.gitops.multinic"
EVENTS = "/api/v1/namespaces/default/events"
# A stand-in for a plugin from before CNI 1.0, with the error of libcni's skel.
OLD_PLUGIN = """#!/bin/sh
request=$(cat)
case $request in *'"cniVersion": "1.'*) echo '{{"code": 1, "msg": "incompatible CNI versions"}}'; exit 1;; esac
printf %s "$request" | {}
"""


@pytest.fixture
def site(bare_site):
    bare_site.add_node("node-1")
    yield bare_site
    bare_site.api.call("DELETE", EVENTS)


def start(site, asks="train-0", **settings):
    return start_pod(site.fabric, site.fabric.nodes["node-1"], asks, nads_of(site.api), settings=settings)


def advised(site, asks="train-0", **settings):
    with pytest.raises(LabError) as error:
        start(site, asks, **settings)
    site.add_pod("p", "node-1", asks)
    uid = site.api.call("GET", "/api/v1/namespaces/default/pods/p")["metadata"]["uid"]
    event = {"metadata": {"name": uid}, "involvedObject": {"kind": "Pod", "namespace": "default", "uid": uid}}
    event |= {"type": "Warning", "reason": "FailedCreatePodSandBox", "lastTimestamp": "2099-01-01T00:00:00Z"}
    site.api.call("POST", EVENTS, event | {"message": str(error.value)})
    said = ask(site, "default/p")
    site.delete_pod("p")
    return said


def rename(site, old, new):
    ip(site, "node-1", f"link set {old} down", f"link set {old} name {new} up")


def test_changes_to_the_nic(site):
    train = network(plugin=plugin("macvlan", mtu=1500))
    site.given(train)
    ip(site, "node-1", "link set eth1 mtu 1400")
    assert "the NIC's is 1400.\nFix: Raise the NIC's." in advised(site)
    ip(site, "node-1", "link set eth1 mtu 1500")
    assert start(site).results

    rename(site, "eth1", "eth9")
    assert f"Bring it back, or {RUN}, which follows" in advised(site)
    rename(site, "eth9", "eth1")
    assert start(site).results
    rename(site, "eth1", "eth9")
    site.given(train)
    assert start(site).results


def test_a_bridge_that_holds_the_nic_is_named_and_then_selected(site):
    def on(nic):
        return network(rails=[{"name": "a", "interfaceName": nic}])

    site.given(on("eth1"))
    ip(site, "node-1", "link add br1 up type bridge", "link set eth1 master br1")
    assert f"To name what holds it, {RUN}" in advised(site)
    result = site.run(on("eth1"))
    assert "eth1 is a port of br1 and cannot carry pods. Select br1." in result.failures + result.warnings
    ip(site, "node-1", "address flush dev eth1", "address add 10.0.1.1/24 dev br1")
    site.given(on("br1"))
    assert start(site).results


@pytest.mark.parametrize("order", [1, -1], ids=["macvlan", "ipvlan"])
def test_a_pod_that_holds_the_nic_out_of_a_runs_sight_is_found_and_stopped(on_guest, tmp_path, order):
    ours, theirs = [("macvlan", "bridge"), ("ipvlan", "l2")][::order]
    error = f"failed to create {ours[0]}: device or resource busy"
    command, next_command = re.findall("`(.*?)`", read_error({"message": error}, "node-1", RUN).fix)
    found = on_guest(guest_links.hidden_holder, home=tmp_path, theirs=theirs, ours=ours, command=command)
    assert (error in found.pop("before"), next_command) == (True, "ip netns pids")
    assert found == {"is_discovered": False, "is_found": True, "after": None}


def test_leases_that_have_leaked(site):
    # A subnet of its own, because the repair looks into every namespace of this machine.
    tiny = network(subnet="172.18.77.0/28", interfaceBlock=1, hostBlock=1)
    site.given(tiny)
    for _pod in range(2):
        start(site).netns.ip("link delete net1")
    assert f"leases have leaked: {RUN} with multinic_repair_allocations=true" in advised(site)
    site.given(tiny, repair_allocations=True)
    assert start(site).results


def test_a_plugin_that_is_too_old(site, tmp_path, monkeypatch):
    site.given(network(plugin={"type": "macvlan", "cniVersion": "1.0.0"}))
    (tmp_path / "host-local").symlink_to(CNI_PLUGINS / "host-local")
    (tmp_path / "macvlan").write_text(OLD_PLUGIN.format(CNI_PLUGINS / "macvlan"))
    (tmp_path / "macvlan").chmod(0o755)
    monkeypatch.setenv("CNI_PATH", str(tmp_path))
    assert f"Upgrade the plugins, or lower spec.plugin.cniVersion and {RUN}" in advised(site)
    with monkeypatch.context() as upgraded:
        upgraded.delenv("CNI_PATH")
        assert start(site).results
    site.given(network(plugin={"type": "macvlan", "cniVersion": "0.4.0"}))
    assert start(site).results


def test_isolation_and_the_annotation_that_is_given(site):
    site.add_namespace("team")
    report = site.given(network(namespaces=["default", "team"])).report
    assert "Add team to Multus's globalNamespaces. Or let" in advised(site, "team/train-0", namespaceIsolation=True)
    assert start(site, "team/train-0", namespaceIsolation=True, globalNamespaces="team").results
    assert start(site, "train-0", namespaceIsolation=True).results

    for said in ("\n".join(report.lines), ask(site, "train")):
        (asks,) = re.findall(rf"Put on a pod: +{NETWORKS}: (.+)", said)
        assert start(site, asks).results.keys() == {"net1-0", "net1-1"}


def test_a_start_up_taint(site):
    site.given(network())
    taint = {"key": "multinic.fms.io/not-ready", "effect": "NoSchedule"}
    site.api.call("PATCH", "/api/v1/nodes/node-1", {"spec": {"taints": [taint]}})
    site.add_pod("p", "", "train-0")
    assert f"To remove that, {RUN} with it in the inventory" in ask(site, "default/p")
    site.given(network())
    assert "Its networks rule out no node" in ask(site, "default/p")
