"""Other plugins, other IPAMs and the inline data plane."""

import json

import pytest
import yaml

from lab.traffic import probe_all
from tests.support import shapes
from tests.support.builders import fleet, network, nic, plugin, unmanaged
from tests.support.site import NADS

SRIOV = "/apis/sriovnetwork.openshift.io/v1/namespaces/openshift-sriov-network-operator"
WHEREABOUTS = {"type": "whereabouts", "range": "172.31.0.0/18"}
SAMPLES = (
    "awsipvlan ipvlanl2 ipvlanl2_multiconfig ipvlanl2_unmanaged ipvlanl3 ipvlanl3_with_ns macvlan "
    "macvlan_ipam mellanox_hostdevice sriov"
)


def with_pci(count=2):
    hosts = fleet(count)
    return [
        unmanaged(name, [found | {"pciAddress": f"0000:{found['interfaceName'][-1]}b:00.0"} for found in nics])
        for name, nics in hosts.items()
    ]


def install_sriov(site, conformance):
    for name in ("sriovnetworks", "sriovnetworknodepolicies", "sriovnetworknodestates"):
        site.install_crd(conformance / f"third-party-crds/sriov-{name}.yaml")
    site.add_namespace("openshift-sriov-network-operator")


def install_nic_policy(site, conformance):
    site.install_crd(conformance / "third-party-crds/nvidia-nicclusterpolicies.yaml")
    config = json.dumps(
        {"resourceList": [{"resourcePrefix": "nvidia.com", "resourceName": f"rail{rail}"} for rail in (0, 1)]}
    )
    spec = {"sriovDevicePlugin": {"image": "plugin", "repository": "example.org", "version": "1", "config": config}}
    policy = {
        "apiVersion": "mellanox.com/v1alpha1",
        "kind": "NicClusterPolicy",
        "metadata": {"name": "nic-cluster-policy"},
        "spec": spec,
    }
    site.api.call("POST", "/apis/mellanox.com/v1alpha1/nicclusterpolicies", policy)


def nad(site, name):
    return site.api.call("GET", f"{NADS.format('default')}/{name}")


@pytest.mark.slow
def test_all_ten_of_upstreams_samples_converge_in_their_default_data_plane_and_in_the_daemons(bare_site, conformance):
    site = bare_site
    install_sriov(site, conformance)
    install_nic_policy(site, conformance)
    for sample in SAMPLES.split():
        manifest = yaml.safe_load((conformance / f"multinic/samples/{sample}.yaml").read_text())
        # These samples are for hosts that each have a network of their own, for a large VPC, and for NICs so named.
        nics = {
            "ipvlanl2_unmanaged": lambda number: [nic("eth1", f"10.0.{number}.1")],
            "awsipvlan": lambda number: [nic("eth1", f"10.0.1.{number}") | {"netAddress": "10.0.0.0/16"}],
            "ipvlanl2_multiconfig": lambda number: [nic(f"p{rail}", f"10.0.{rail}.{number}") for rail in (0, 1)],
        }.get(sample)
        hosts = [unmanaged(f"node-{number}", nics(number)) for number in (1, 2)] if nics else with_pci()
        for plane in ({}, {"dataPlane": "daemon"}):
            written = manifest | {"spec": manifest["spec"] | plane}
            if sample == "ipvlanl2_unmanaged" and not plane:
                # Only the daemon can give a pod whichever rail its node has.
                result = site.run(written, *hosts)
                assert "No node has all of the rails" in result.failures
            else:
                result = site.converge(written, *hosts)
            (served,) = result.report.data["networks"]
            assert (served["state"], served["nodes"], bool(site.nads())) == ("served", 2, True), (sample, plane)
            site.converge(*hosts, max_prune_percent=100, release_networks=[served["name"]])
            assert site.nads() == []


@pytest.mark.parametrize(
    ("kind", "provider"), [("sriov", "the SR-IOV Network Operator"), ("mellanox", "NVIDIA's Network Operator")]
)
def test_a_missing_crd_says_what_to_install(site, kind, provider):
    result = site.run(network(plugin=plugin(kind)))
    assert (f"Install {provider} first" in result.failures, result.writes) == (True, [])


def test_sriov_objects_are_kept_up_to_date_per_rail(bare_site, conformance):
    site = bare_site
    install_sriov(site, conformance)
    site.converge(
        network(plugin=plugin("sriov", numVfs=4, vlan=7, isRdma=True, minTxRate=10, maxTxRate=100)), *with_pci()
    )

    policy = site.api.call("GET", f"{SRIOV}/sriovnetworknodepolicies/train-1")["spec"]
    assert (
        policy.items()
        >= {
            "resourceName": "train_1",
            "numVfs": 4,
            "isRdma": True,
            "nicSelector": {"rootDevices": ["0000:2b:00.0"]},
        }.items()
    )
    assert (
        site.api.call("GET", f"{SRIOV}/sriovnetworks/train-1-net")["spec"].items()
        >= {"vlan": 7, "minTxRate": 10, "maxTxRate": 100}.items()
    )
    assert nad(site, "train-1")["metadata"]["annotations"]["k8s.v1.cni.cncf.io/resourceName"] == "openshift.io/train_1"

    site.converge(network(plugin=plugin("sriov", numVfs=8)), *with_pci())
    policy = site.api.call("GET", f"{SRIOV}/sriovnetworknodepolicies/train-1")["spec"]
    assert (policy["numVfs"], "isRdma" in policy) == (8, False)
    assert "vlan" not in site.api.call("GET", f"{SRIOV}/sriovnetworks/train-1-net")["spec"]

    site.converge(*with_pci())
    assert [
        site.api.call("GET", f"{SRIOV}/{plural}")["items"] for plural in ("sriovnetworks", "sriovnetworknodepolicies")
    ] == [[], []]


def test_no_sriov_policy_is_made_while_no_pci_address_is_known(site, conformance):
    install_sriov(site, conformance)
    site.converge(network(plugin=plugin("sriov", vlan=7, trust=True)))
    assert site.api.call("GET", f"{SRIOV}/sriovnetworknodepolicies")["items"] == []
    rendered = site.files("node-1")["train-0.conflist"]["plugins"][0]
    assert {key: value for key, value in rendered.items() if key != "ipam"} == {
        "type": "sriov",
        "vlan": 7,
        "trust": "on",
    }


@pytest.mark.parametrize("ipam", [{"type": "host-device-ipam"}, None], ids=["the NIC's own address", "a block"])
def test_the_real_host_device_plugin_lends_the_nics_to_pods(site, ipam):
    manifest = network(plugin=plugin("host-device"), **({"ipam": ipam} if ipam else {}))
    site.converge(manifest)
    files, pods = site.files("node-2"), site.attach()

    assert pods[1].addresses("net1-1") == ["10.0.2.2" if ipam else "192.168.65.1"]
    assert [probe.reached for probe in probe_all(pods)] == [True] * 12
    site.converge(manifest)
    # The pod ends, and the NIC comes back bare.
    pods[1].netns.ip(f"link set net1-1 down name ens5f1 netns {site.fabric.nodes['node-2'].netns.name}")
    site.converge(manifest)
    assert site.files("node-2") == files


def test_another_ipam_is_passed_on_with_each_nodes_own_nic(site):
    assert "Its rails share one range" in site.converge(network(ipam=WHEREABOUTS)).warnings
    assert site.files("node-3")["train-1.conflist"]["plugins"] == [
        {"type": "macvlan", "master": "enp3s0", "ipam": WHEREABOUTS}
    ]
    assert (
        "overlaps network train in 172.31.0.0/18"
        in site.run(network(ipam=WHEREABOUTS), network("other", subnet="172.31.0.0/16")).failures
    )
    assert "Changing spec.ipam.type" in site.run(network()).failures
    site.converge(network("other", ipam=WHEREABOUTS))
    assert sorted(site.files("node-3")) == ["other-0.conflist", "other-1.conflist"]


def test_inline_nads_carry_traffic_and_nothing_is_written_on_nodes(bare_site):
    site = bare_site.build(shapes.dual_stack)
    rails = [
        {"name": f"r{rail}", "interfaceName": f"eth{rail}", "ipam": {"subnet": f"172.31.{rail}.0/24"}}
        for rail in (0, 1)
    ]
    site.converge(
        network(dataPlane="inline", ipam={"type": "shared-local", "dataDir": str(site.home / "leases")}, rails=rails)
    )

    assert not any(node.conf_dir.exists() for node in site.fabric.nodes.values())
    assert site.status()["readyNodes"] == "3/3"
    # A stand-in for a cluster-wide IPAM: the real host-local, with one lease directory for all nodes.
    for name in ("train-0", "train-1"):
        config = nad(site, name)["spec"]["config"].replace("shared-local", "host-local")
        site.api.call("PATCH", f"{NADS.format('default')}/{name}", {"spec": {"config": config}})
    assert [probe.reached for probe in probe_all(site.attach())] == [True] * 12


def test_a_policy_that_the_operator_made_keeps_its_nics(bare_site, conformance):
    site = bare_site
    install_sriov(site, conformance)
    spec = {"resourceName": "train", "numVfs": 1, "nodeSelector": {}, "nicSelector": {"rootDevices": ["0000:1b:00.0"]}}
    metadata = {"name": "train", "labels": {"multi-nic-cni-generated": "true"}}
    site.api.call(
        "POST",
        f"{SRIOV}/sriovnetworknodepolicies",
        {
            "apiVersion": "sriovnetwork.openshift.io/v1",
            "kind": "SriovNetworkNodePolicy",
            "metadata": metadata,
            "spec": spec,
        },
    )
    site.converge(network(dataPlane="daemon", plugin=plugin("sriov", numVfs=2)), *with_pci())
    adopted = site.api.call("GET", f"{SRIOV}/sriovnetworknodepolicies/train")["spec"]
    assert (adopted["numVfs"], adopted["nicSelector"]) == (2, spec["nicSelector"])
