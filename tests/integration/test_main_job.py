import json
import subprocess

import pytest
import yaml

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.sources import collection_version
from lab.apiserver import CRDS, NAD_CRD
from lab.paths import LabError
from lab.traffic import probe_all
from tests.support.builders import API, L3, fleet, network, plugin, unmanaged
from tests.support.site import NADS, OURS


def test_pods_reach_each_other_on_every_rail(site):
    site.converge(network())

    assert site.blocks() == {
        (rail, f"node-{number + 1}"): f"192.168.{64 * rail + number}.0/24" for rail in (0, 1) for number in range(3)
    }
    assert [site.files("node-3")[f"train-{rail}.conflist"]["plugins"][0]["master"] for rail in (0, 1)] == [
        "enp9s0",
        "enp3s0",
    ]
    assert [probe.reached for probe in probe_all(site.attach())] == [True] * 12


def test_a_cut_link_shows_on_its_own_rail_only(site):
    site.given(network())
    pods = site.attach(nodes=["node-1", "node-2"])
    site.fabric.switches.ip("link set rail1 down")
    assert {(probe.interface, probe.reached) for probe in probe_all(pods, timeout=0.5)} == {
        ("net1-0", True),
        ("net1-1", False),
    }


def test_a_run_with_no_inventory_says_that_it_visited_no_node(site):
    site.given(network())
    assert site.run(network(), limit=[]).warnings == ""
    site.fabric.nodes.clear()
    assert site.run(network()).warnings.startswith("Inventory: No node was visited")


def test_a_node_that_a_limit_leaves_unready_is_named_once(site):
    site.given(network())
    warnings = site.run(network(), network("other", subnet="172.20.0.0/16"), limit=["node-1"]).warnings
    assert (warnings.count("node-2"), "--limit" in warnings) == (1, True), warnings


def test_a_converged_cluster_gets_no_write_but_the_lease(site):
    site.run(network(**L3))
    again = site.run(network(**L3))
    assert (again.writes, again.batches, again.changes) == ([], [], {})


def test_the_real_plugins_honour_mtu_routes_dns_and_excludes(site):
    main = plugin("macvlan", mtu=1400) | {"dns": {"nameservers": ["192.168.63.53"]}}
    routes = [{"dst": "10.50.0.0/16"}, {"dst": "10.60.0.0/16", "gw": "192.168.127.1"}]
    site.converge(network(plugin=main, routes=routes, excludeCIDRs=["192.168.0.0/25", "192.168.0.129-192.168.0.253"]))

    first, second = (site.attach(nodes=["node-1"])[0] for _pod in range(2))

    assert first.addresses("net1-0") + second.addresses("net1-0") == ["192.168.0.128", "192.168.0.254"]
    assert "mtu 1400" in first.netns.ip("link show net1-0")
    assert "10.50.0.0/16 dev net1-0" in first.netns.ip("route show")
    assert "10.60.0.0/16 via 192.168.127.1 dev net1-1" in first.netns.ip("route show")
    assert first.results["net1-0"]["dns"] == {"nameservers": ["192.168.63.53"]}
    with pytest.raises(LabError, match="no IP addresses available"):
        site.attach(nodes=["node-1"])


def test_host_interfaces_hold_the_facts_and_the_report_says_what_was_left_out(site):
    node = site.fabric.nodes["node-1"]
    node.netns.ip(
        "address add 10.0.1.101/24 dev eth1",
        "link add cni0 up type bridge",
        "address add 10.244.0.1/24 dev cni0",
        "link add flannel.1 up type vxlan id 1 dstport 8472",
        "link add 0a1b2c master cni0 up type veth peer name cali0a1b2c",
    )
    lines = site.converge(network()).report.lines

    spec = site.get("hostinterfaces", "node-1")["spec"]
    assert [nic["interfaceName"] for nic in spec["interfaces"]] == ["eth1", "eth2"]
    assert (
        spec["interfaces"][0].items()
        >= {"hostIP": "10.0.1.1", "netAddress": "10.0.1.0/24", "mtu": 1500, "state": "up"}.items()
    )
    assert spec["interfaces"][0]["addresses"][:2] == ["10.0.1.1/24", "10.0.1.101/24"]
    assert spec["interfaces"][0]["mac"] in node.netns.ip("link show eth1")
    assert [nic["interfaceName"] for nic in spec["otherInterfaces"]] == ["cni0", "flannel.1", "mgmt0"]
    assert [line for line in lines if line.startswith("Left out")] == [
        "Left out: cni0 on node-1: CNI or virtual device (bridge)",
        "Left out: flannel.1 on node-1: CNI or virtual device (vxlan)",
        "Left out: mgmt0 on node-1, node-2, node-3: has the default route",
        "Left out: pods' devices on node-1: CNI or virtual device (veth)",
    ]
    node.netns.ip("link delete 0a1b2c")
    assert site.run(network()).changes == {}


def test_discovery_writes_nothing(site):
    site.inspect("node-1")
    assert not site.fabric.nodes["node-1"].conf_dir.exists()


def test_status_has_upstreams_fields_conditions_and_columns(site):
    site.converge(network(**L3), revision="abc123")
    status = site.status()

    assert (
        status.items()
        >= {
            "computeResults": [{"netAddress": f"10.0.{rail}.0/24", "numOfHosts": 3} for rail in (1, 2)],
            "discovery": {"existDaemon": 3, "infoAvailable": 3, "cidrProcessed": 3},
            "configStatus": "Success",
            "routeStatus": "Success",
            "message": "",
            "observedGeneration": 1,
            "revision": "abc123",
            "collectionVersion": collection_version(),
        }.items()
    )
    assert [(found["type"], found["status"]) for found in status["conditions"]] == [
        ("Accepted", "True"),
        ("Ready", "True"),
    ]
    table = subprocess.check_output(
        ["kubectl", f"--kubeconfig={site.api.kubeconfig}", "get", "multinicnetworks.multinic.fms.io"], text=True
    )
    assert table.splitlines()[1].split()[:6] == ["train", "True", "ipvlan", "192.168.0.0/16", "2", "3/3"]

    site.converge(network(**L3, namespaces=["kube-public"]))
    assert (site.status()["observedGeneration"], site.status()["revision"]) == (2, "abc123")


def test_the_revision_is_that_of_the_manifests_checkout(site):
    (site.home / "git").mkdir()
    (site.home / "git/train.json").write_text(json.dumps(network()))
    git = ["git", "-C", str(site.home / "git"), "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add a network"]):
        subprocess.run([*git, *command], check=True)
    site.converge(str(site.home / "git"))
    assert site.status()["revision"] == subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()


def test_l3_routes_change_by_difference(site):
    site.given(network(**L3))
    assert site.routes("node-3") == [
        "192.168.0.0/24 via 10.0.1.1 dev enp9s0",
        "192.168.1.0/24 via 10.0.1.2 dev enp9s0",
        "192.168.64.0/24 via 10.0.2.1 dev enp3s0",
        "192.168.65.0/24 via 10.0.2.2 dev enp3s0",
    ]
    assert "from 192.168.0.0/16 lookup" in site.rules("node-3")[0]

    site.add_node("node-4")
    with site.kernel_events("node-3") as events:
        site.converge(network(**L3))
    assert events == ["new route"] * 2


def test_a_join_on_l2_leaves_the_other_nodes_alone(site):
    site.given(network())
    site.add_node("a-newcomer")
    assert site.converge(network()).changes["node(s) configured"] == 1
    assert site.blocks()[0, "a-newcomer"] == "192.168.3.0/24"


@pytest.mark.parametrize("how", ["from the manifests", "with kubectl"])
def test_removing_a_network_removes_its_nads_files_and_routes(site, how):
    other = network("other", subnet="172.20.0.0/16")
    site.given(network(vlanMode="l3"), other)
    if how == "with kubectl":
        site.api.call("DELETE", f"{OURS}/multinicnetworks/train")

    result = site.converge(*([other] if how == "from the manifests" else []))

    assert (site.get("multinicnetworks"), site.get("cidrs"), site.nads()) == (
        None,
        None,
        ["default/other-0", "default/other-1"],
    )
    for name, node in site.fabric.nodes.items():
        assert (sorted(site.files(name)), site.routes(name), site.rules(name)) == (
            ["other-0.conflist", "other-1.conflist"],
            [],
            [],
        )
        assert [path for path in node.unit_dir.rglob("*") if not path.is_dir()] == []
    deletes = [request.path.split("/")[-2] for request in result.writes if request.method == "DELETE"]
    assert deletes[-3:] == ["network-attachment-definitions"] * 2 + ["cidrs"]
    site.converge(network(vlanMode="l3"), other)
    assert len(site.routes("node-1")) == 4


def test_check_mode_plans_what_the_real_run_does_even_on_an_empty_cluster(site):
    site.remove_crds()
    other = network("other", subnet="172.20.0.0/16")
    for manifests in ([network(**L3), other], [network(**L3, excludeCIDRs=["192.168.0.9"])]):
        first_request, before = len(site.proxy.requests), site.files("node-1")
        predicted = site.run(*manifests, check=True)
        assert [request for request in site.proxy.requests[first_request:] if request.is_write] == []
        assert site.files("node-1") == before
        real = site.run(*manifests)
        assert (predicted.changes, predicted.report.lines, predicted.batches) == (
            real.changes,
            real.report.lines,
            real.batches,
        )
        assert real.changes["node(s) configured"] == 3


def test_a_missing_nad_crd_says_to_install_multus(site):
    site.api.call("DELETE", f"{CRDS}/{NAD_CRD['metadata']['name']}")
    try:
        site.wait_until(lambda: site.api.call("GET", f"{CRDS}/{NAD_CRD['metadata']['name']}") is None)
        site.wait_until(lambda: site.api.call("GET", NADS.format("default")) is None)
        assert "Install Multus first" in site.run(network(), check=True).warnings
        with pytest.raises(RunError, match="Install Multus first"):
            site.run(network())
        assert site.proxy.writes() == []
    finally:
        site.api.install_nad_crd()


def test_upgrading_upstreams_crds_drops_no_field(site, conformance):
    site.remove_crds()
    for plural in ("multinicnetworks", "hostinterfaces", "cidrs"):
        crd = yaml.safe_load((conformance / f"multinic/crds/multinic.fms.io_{plural}.yaml").read_text())
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["siteNote"] = {
            "type": "string"
        }
        site.api.call("POST", CRDS, crd)
        site.api.wait_for(f"{OURS}/{plural}")
    stored = unmanaged("spare", [])
    site.api.call(
        "POST",
        f"{OURS}/hostinterfaces",
        stored | {"metadata": {"name": "spare"}, "spec": stored["spec"] | {"siteNote": "rack 4"}},
    )

    site.converge(network(nodeSelector={}))

    assert site.get("hostinterfaces", "spare")["spec"]["siteNote"] == "rack 4"
    assert site.status()["readyNodes"] == "3/3"


def test_unmanaged_host_interfaces_get_blocks_and_stay_unready(bare_site):
    written = [unmanaged(name, nics) for name, nics in fleet(2).items()]
    result = bare_site.converge(network(), *written)

    assert len(bare_site.blocks()) == 4
    assert (bare_site.status()["unreadyNodes"], bare_site.status()["configStatus"]) == (
        ["node-1", "node-2"],
        "WaitForConfig",
    )
    assert "--limit leaves it out, so it stays unready" in result.warnings
    assert bare_site.get("hostinterfaces", "node-1")["spec"] == written[0]["spec"]
    bare_site.converge(*written)
    assert bare_site.get("cidrs") is None


def test_resources_in_the_cluster_are_the_intent_without_manifests(site):
    site.converge()
    site.create(network())
    site.converge()
    assert len(site.blocks()) == 6
    assert "annotations" not in site.get("multinicnetworks")["metadata"]


def test_a_run_prunes_only_its_own_source(site):
    site.converge(network("theirs", subnet="172.20.0.0/16"), source="awx")
    site.create(network("by-hand", subnet="172.21.0.0/16"))
    site.converge(network())
    site.converge()
    assert len(site.nads()) == 6


@pytest.mark.parametrize(
    ("key", "value", "owner"),
    [("multinic.fms.io/source", "awx", "source awx"), ("argocd.argoproj.io/tracking-id", "app:x", "Argo CD")],
)
def test_a_run_never_applies_over_or_prunes_what_another_owns(site, key, value, owner):
    site.given(network())
    site.annotate(f"{OURS}/multinicnetworks/train", key, value)
    assert site.run(network()).changes == {}
    assert f"It belongs to {owner}" in site.run(network(namespaces=["kube-public"])).failures
    site.converge(network("other", subnet="172.20.0.0/16"))
    assert site.get("multinicnetworks")["spec"]["namespaces"] == ["default"]


def test_adopting_a_resource_also_drops_the_fields_that_the_manifest_lacks(site):
    site.given()
    site.create(network(masterNets=["10.0.1.0/24"], plugin=plugin("macvlan", mtu="1400")))
    site.converge(network())
    assert site.get("multinicnetworks")["spec"].keys() == network()["spec"].keys()
    assert site.get("multinicnetworks")["spec"]["plugin"] == network()["spec"]["plugin"]


def test_a_device_class_that_a_network_names_is_not_pruned(site):
    fast = {"apiVersion": API, "kind": "DeviceClass", "metadata": {"name": "fast"}, "spec": {"ids": []}}
    assert "No NIC of any node is on a rail" in site.run(network(deviceClass="fast"), fast).failures
    assert "DeviceClass fast: It is gone from the manifests" in site.run(network(deviceClass="fast")).failures
    assert site.get("deviceclasses", "fast")
