"""Specs and edits that a run refuses or comments on. tests/integration has others of each kind, on the real site."""

import json
import re

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.kube.kinds import CONFIG_MAP
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import kinds
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.report.pods import pod_lines
from tests.support import nics, rdma
from tests.support.builders import L3, fleet, network, plugin, sized, unmanaged
from tests.support.paper_lab import PaperLab
from tests.support.paper_steps import scrap, take

BY_NAME = [{"name": "r0", "interfaceName": "eth1"}, {"name": "r1", "interfaceName": "eth2"}]
SUPERNETS = [{"name": "a", "supernet": "10.0.1.0/24"}, {"name": "b", "supernet": "10.0.2.0/24"}]
MACVLAN, L2, L3S = plugin("macvlan"), plugin("ipvlan"), plugin("ipvlan", mode="l3s")


@pytest.fixture
def site():
    return PaperLab("node-1", "node-2", "node-3")


def other(**fields):
    return network("other", subnet="172.20.0.0/16", **fields)


@pytest.mark.parametrize(("first", "second"), [(L2, L3S), (plugin("macvlan", mode="passthru"), MACVLAN)])
def test_a_nic_takes_one_driver(site, first, second):
    theirs = {"plugin": second, "vlanMode": "l3s" if second == L3S else "l2"}
    site.given(network(plugin=first))
    failures = site.run(network(plugin=first), other(**theirs)).failures
    assert failures.startswith("MultiNicNetwork other:")
    assert "on eth1 of Node node-1. A NIC takes one of them" in failures
    assert site.get(kinds.LEDGER, "other") is None
    assert (site.ready()["status"], site.ready()["reason"]) == ("True", "ReadyUntilReboot")
    site.converge(network(plugin=first, rails=BY_NAME[:1]), other(**theirs, rails=BY_NAME[1:]))


def test_networks_change_their_driver_together_and_not_under_pods(site):
    site.given(network(), other())
    assert "network train has macvlan" in site.run(network(), other(plugin=L2)).failures
    site.add_pod("job", "node-1", "train-0")
    assert "1 pod (default/job) has macvlan on the same NICs" in site.run(network(plugin=L2), other()).failures
    site.delete(kinds.POD, "job", "default")
    site.converge(network(plugin=L2), other(plugin=L2))


def test_a_rail_whose_nic_no_node_has_fails_the_run(site):
    listed = [SUPERNETS[0], {"name": "b", "interfaceName": "mistyped"}]
    assert "so no pod can have every rail of spec.rails" in site.run(network(rails=listed)).failures
    assert (site.ready()["status"], len(site.order("node-1")["files"])) == ("False", 1)
    site.given(network(rails=listed[:-1]))
    assert site.ready()["status"] == "True"


SHARED = json.dumps({"configList": [{"resourcePrefix": "example.com", "resourceName": "fabric"}]})


def add_the_plugins_config_map(paper):
    volumes = [
        {"name": "config", "configMap": {"name": "rdma-devices"}},
        {"name": "devs", "hostPath": {"path": "/dev"}},
    ]
    mounts = [{"name": "config", "mountPath": "/k8s-rdma-shared-dev-plugin"}]
    spec = {"containers": [{"name": "main", "volumeMounts": mounts}], "volumes": volumes}
    paper.put(kinds.POD, kinds.POD.new("plugin", "default", spec=spec))
    paper.put(CONFIG_MAP, CONFIG_MAP.new("rdma-devices", "default", data={"config.json": SHARED}))


def add_the_network_operators_policy(paper):
    spec = {"rdmaSharedDevicePlugin": {"config": SHARED}}
    paper.put(kinds.NIC_POLICY, kinds.NIC_POLICY.new("nic-cluster-policy", spec=spec))


@pytest.mark.parametrize("add", [add_the_plugins_config_map, add_the_network_operators_policy])
@pytest.mark.parametrize(
    "fields", [{"plugin": plugin("mellanox")}, {"plugin": plugin("sriov")}, {"chainedPlugins": [{"type": "rdma"}]}]
)
def test_what_needs_a_pci_address_is_refused_a_shared_device(site, add, fields):
    add(site.paper)
    failures = site.run(network(rails=[SUPERNETS[0] | {"resourceName": "example.com/fabric"}], **fields)).failures
    assert "example.com/fabric, a name of the shared RDMA device plugin" in failures


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"rails": [rdma.RAILS[0], rdma.RAILS[1] | {"resourceName": "b.example/rail0"}]}, "cannot offer both"),
        ({"rails": [rdma.RAILS[0] | {"resourceName": "nvidia.com/vf"}], "plugin": plugin("mellanox")}, "PCI address"),
    ],
)
def test_what_the_rdma_plugin_cannot_serve_is_refused(site, fields, complaint):
    assert complaint in site.run(rdma.rdma_network(**fields)).failures
    assert (site.get(kinds.LEDGER), site.paper.read(kinds.RDMA_DAEMON_SET)) == (None, {})
    site.given(rdma.rdma_network())
    assert site.paper.read(kinds.RDMA_DAEMON_SET)


def make_nics_bare(site):
    for kernel in site.kernels.values():
        for nic in ("eth1", "eth2"):
            kernel.change(nic, admin_up=False, addresses=())


@pytest.mark.parametrize(
    ("edit", "harm"),
    [
        (network(rails=nics.rails(None, None)), "set eth1 down"),
        (
            nics.train(rails=nics.rails({"subnet": "10.0.3.0/24"}, {"subnet": "10.0.2.0/24"})),
            "remove 10.0.1.3/24 from eth1",
        ),
    ],
    ids=["no host", "subnet"],
)
def test_an_edit_that_would_interrupt_pods_is_braked_for_all_nodes(site, edit, harm):
    make_nics_bare(site)
    site.given(nics.train())
    site.add_pod("job", "node-2", "train-0")
    before = [site.order(node)["links"] for node in site.kernels]

    result = site.run(edit)

    assert f"on node-2 it would {harm}" in result.failures
    assert [site.order(node)["links"] for node in site.kernels] == before


def test_running_pods_are_not_left_behind_on_another_vlan(site):
    make_nics_bare(site)
    site.given(nics.train(rails=nics.rails({})))
    site.add_pod("job", "node-2", "train-0")
    assert "put new pods on another VLAN" in site.run(nics.train(vlan=5, rails=nics.rails({}))).failures


EVERY = "2 pods (default/both, default/first) would "
IN_USE = {"allow_removal_in_use": ["train"]}


@pytest.mark.parametrize(
    ("fields", "options", "expected"),
    [
        ({"plugin": plugin("macvlan", mtu="1400")}, {}, EVERY + "keep the old MTU of 1500 until restarted."),
        (
            {"subnet": "172.20.0.0/16"},
            {"allow_renumber": ["train"]},
            EVERY + "be interrupted by the move of the node's block",
        ),
        ({"rails": SUPERNETS[:1]}, IN_USE, "1 pod (default/both) would be interrupted by the node's loss of the rail"),
        (L3, IN_USE, EVERY + "be interrupted because the NICs take one plugin"),
        ({"routes": [{"dst": "172.30.0.0/16"}]}, {}, EVERY + "keep running with the old settings"),
        ({"namespaces": ["default", "kube-system"]}, {}, EVERY + "keep running, untouched."),
    ],
)
def test_a_plan_says_who_is_interrupted_and_who_keeps_the_old_settings(site, fields, options, expected):
    site.given(network(rails=SUPERNETS))
    site.add_pod("both", "node-1", "train-0,train-1")
    site.add_pod("first", "node-2", "train-0")
    site.given(network(**{"rails": SUPERNETS} | fields), **options)
    planned = site.paper.planned
    assert f"train: {expected}" in "\n".join(pod_lines(planned.networks, planned.context, check_mode=True))


def test_excluding_the_subnet_that_an_overlap_names_ends_the_refusal(site):
    options = {"reserved_ranges": ["192.168.7.0/24"]}
    (named,) = re.findall(r"\(([^)]*)\)\. Choose another subnet, or add", site.run(sized(4, 64), **options).failures)
    site.given(sized(4, 64, ipam={"excludeCIDRs": named.split(", ")}), **options)

    covered = site.run(other(), reserved_ranges=["172.16.0.0/12"])
    assert covered.failures.endswith("(172.16.0.0/12). Choose another subnet.")


def test_releasing_what_a_full_rail_names_makes_room(site):
    small = network(hostBlock=1)
    site.given(small, limit=["node-1", "node-2"])
    take(site.paper, scrap("node-2"))
    del site.kernels["node-2"]
    assert "Or release 1 reserved block, with multinic_release_nodes" in site.run(small).failures
    site.given(small, release_nodes=["node-2"])
    assert {node for _rail, node in site.blocks()} == {"node-1", "node-3"}


NV_IPAM = {"type": "nv-ipam", "poolName": "pool"}


def test_inline_needs_equal_nic_names():
    site, inline = PaperLab.two_rails(), network(dataPlane="inline", ipam=NV_IPAM)
    result = site.run(inline)
    assert ("an inline NAD has one name for all" in result.failures, result.writes) == (True, [])
    site.converge(inline, limit=["node-1"])
    assert site.run(inline).failures.startswith("Node node-2: ")
    assert json.loads(site.get(kinds.NAD, "train-0", "default")["spec"]["config"])["plugins"][0]["master"] == "eth1"


def test_an_inline_network_with_an_odd_nic_name_works_once_it_is_made_anew():
    site, inline = PaperLab.two_rails(), network(dataPlane="inline", ipam=NV_IPAM)
    site.given(inline, limit=["node-1"])
    assert "make the network anew with spec.dataPlane node" in site.run(inline).failures
    site.given(other())
    assert "has one name" not in site.run(network(dataPlane="node", ipam=NV_IPAM)).failures
    assert site.status()["dataPlane"] == "node"


def with_pci():
    return [
        unmanaged(name, [nic | {"pciAddress": f"0000:{nic['interfaceName'][-1]}b:00.0"} for nic in own])
        for name, own in fleet(2).items()
    ]


@pytest.mark.parametrize("data_plane", ["node", "inline"])
def test_inline_is_recommended_for_whereabouts(site, data_plane):
    shared = network(subnet=None, ipam={"type": "whereabouts", "range": "172.31.0.0/18"}, dataPlane=data_plane)
    warnings = site.given(shared, *with_pci(), limit=[]).warnings
    assert ("prefer spec.dataPlane inline" in warnings) is (data_plane == "node")


def test_the_daemons_pods_request_vfs_under_the_prefix_of_the_sriov_operator(site):
    def requested(**args):
        site.given(network(plugin=plugin("sriov", **args), dataPlane="daemon"), *with_pci(), limit=[])
        return site.get(kinds.NAD, "train", "default")["metadata"]["annotations"]["k8s.v1.cni.cncf.io/resourceName"]

    def add_operator(namespace, prefix):
        container = {"name": "operator", "env": [{"name": "RESOURCE_PREFIX", "value": prefix}]}
        site.paper.put(kinds.POD, kinds.POD.new("op", namespace, spec={"containers": [container]}))

    home = "openshift-sriov-network-operator"
    site.paper.put(kinds.NAMESPACE, kinds.NAMESPACE.new(home))
    add_operator("default", "tenant.example")
    assert requested() == "openshift.io/train"
    add_operator(home, "nvidia.com")
    assert requested() == "nvidia.com/train"
    site.delete(kinds.POD, "op", home)
    assert requested() == "nvidia.com/train"
    assert requested(resourcePrefix="intel.com") == "intel.com/train"


def test_a_prefix_that_is_no_domain_is_refused(site):
    failures = site.run(network(plugin=plugin("sriov", resourcePrefix="a.b/"))).failures
    assert "spec.plugin.args.resourcePrefix" in failures
