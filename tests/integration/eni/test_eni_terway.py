"""What the role makes of a cluster that Terway has run in. Expected values are from Terway's source."""

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from tests.support import terway_standin as terway
from tests.support.eni_site import API, OURS, K, networking
from tests.support.terway_standin import ENI_FINALIZER, LEASES, NODE_FINALIZER, WEBHOOKS

PODS = "/api/v1/namespaces/{}/pods"
RENAMED = "controllerName: other\ncontrollerNamespace: kube-public\n"
BASE = {"vswitches": {"zone-a": ["vsw-a1"]}, "security_group": "sg-1"}


@pytest.fixture
def create(eni):
    made = []

    def create(path, body):
        eni.api.call("POST", path, body)
        made.append(f"{path}/{body['metadata']['name']}")

    yield create
    for path in made:
        eni.api.call("DELETE", f"{path}?gracePeriodSeconds=0")


@pytest.fixture
def config(tmp_path):
    def write(text):
        (tmp_path / "ctrl-config.yaml").write_text(text)
        return {"config_file": str(tmp_path / "ctrl-config.yaml")} if text else {}

    return write


def pod_of(*containers):
    return {"metadata": {"name": "terway-1"}, "spec": {"hostNetwork": True, "containers": list(containers)}}


def label(eni, node, labels):
    eni.api.call("PATCH", f"/api/v1/nodes/{node}", {"metadata": {"labels": labels}})


def assert_refused(eni, message, **options):
    before = len(eni.cluster.proxy.writes())
    with pytest.raises(RunError, match=message):
        eni.run(networking("web"), admission=True, **options)
    written = [found.path for found in eni.cluster.proxy.writes()[before:] if "/leases" not in found.path]
    assert (written, eni.actions()) == ([], [])


@pytest.mark.parametrize(
    ("path", "body", "text", "message"),
    [
        (LEASES.format("kube-system"), terway.lease(), "", "holds Lease kube-system/terway-controlplane"),
        (LEASES.format("kube-public"), terway.lease("other"), RENAMED, "holds Lease kube-public/other"),
        (LEASES.format("kube-system"), terway.lease(), RENAMED, "holds Lease kube-system/terway-controlplane"),
        (WEBHOOKS.format("mutating"), terway.webhook(), "", "MutatingWebhookConfiguration terway-controlplane"),
        (WEBHOOKS.format("mutating"), terway.webhook("other"), RENAMED, "MutatingWebhookConfiguration other"),
        (WEBHOOKS.format("validating"), terway.webhook(), "", "ValidatingWebhookConfiguration terway-controlplane"),
        (PODS.format("kube-system"), pod_of(terway.CONTROLLER, terway.CILIUM), "", "runs in Pod kube-system/terway-1"),
        (PODS.format("kube-public"), pod_of(terway.CONTROLLER | {"name": "main"}), RENAMED, "runs in Pod kube-public"),
    ],
)
def test_nothing_is_done_beside_terways_control_plane(eni, create, config, path, body, text, message):
    # A Lease from the time of collection may have lapsed.
    create(path, terway.lease(body["metadata"]["name"]) if path.endswith("leases") else body)
    eni.add_pod("web")
    assert_refused(eni, message, **config(text))
    checked = eni.run(check=True, **config(text))
    assert (message in checked.warnings, checked.changes["PodENI created"]) == (True, 1)


def test_what_is_no_sign_of_a_running_control_plane(eni, create):
    create(LEASES.format("kube-system"), terway.lease(age=400))
    create(LEASES.format("kube-system"), terway.lease("terway-controller-lock"))
    create(LEASES.format("default"), terway.lease())
    create(PODS.format("kube-system"), pod_of(terway.CILIUM))
    create(PODS.format("default"), pod_of(terway.CONTROLLER))
    eni.add_pod("web")
    eni.converge()
    eni.served("web")


@pytest.mark.parametrize("check", [False, True])
@pytest.mark.parametrize(
    ("text", "agent", "options"),
    [
        ("centralizedIPAM: true", {"ipam_type": "crd"}, {}),
        ("centralizedIPAM: true", {}, {"node_capacity": False}),
        ("centralizedIpam: true", {}, {}),
        ("", {"ipam_type": "crd"}, {}),
    ],
)
def test_a_cluster_that_needs_shared_addresses_is_refused(eni, config, text, agent, options, check):
    eni.set_agent_config(**agent)
    # The agent has chosen its mode before it reads this.
    eni.set_agent_config("own-pools", ipam_type=None)
    label(eni, "a", {"terway-config": "own-pools"})
    eni.add_pod("web")
    assert_refused(eni, "shared-address controller.* missing from a, a2, b", check=check, **config(text), **options)


def test_centralised_ipam_works_where_every_served_node_is_eni_only(eni, config):
    eni.set_agent_config(**BASE, ipam_type="crd")
    label(eni, "a", {"type": "virtual-kubelet"})
    label(eni, "a2", {K + "ignore-by-terway": "true"})
    label(eni, "b", {"alibabacloud.com/lingjun-worker": "true"})
    eni.add_pod("plain", node="x", annotations={})
    assert eni.run().failures.startswith("Node x: It has no Node record")
    assert "Node b: It is a Lingjun node" in eni.converge(**config("centralizedIPAM: true")).warnings
    eni.served("plain")
    assert eni.run().failures == ""


def test_ipam_type_in_a_nodes_own_config_does_not_centralise_its_agent(eni):
    eni.set_agent_config("pool", ipam_type="crd")
    label(eni, "a", {"terway-config": "pool"})
    assert eni.run().failures == ""


@pytest.mark.parametrize(
    ("own", "vswitch", "groups"),
    [
        (
            '{"security_group": null, "security_groups": ["sg-2"], "vswitches": {"zone-a": null, "z": ["vsw-a2"]}}',
            "vsw-a2",
            ["sg-2"],
        ),
        ('{"security_groups": ["sg-2"], "vswitches": {"zone-b": ["vsw-b1"]}}', "vsw-a1", ["sg-1", "sg-2"]),
        ('{"security_group": "", "security_groups": ["sg-2"]}', "vsw-a1", ["sg-2"]),
        ("", "vsw-a1", ["sg-1"]),
        (None, "vsw-a1", ["sg-1"]),
    ],
)
def test_a_nodes_own_config_is_a_merge_patch(eni, own, vswitch, groups):
    eni.set_agent_config(**BASE, security_groups=None)
    eni.set_config_map("own", {} if own is None else {"eni_conf": own})
    label(eni, "x", {"terway-config": "own"})
    eni.add_pod("plain", node="x", annotations={})
    eni.converge()
    (real,) = eni.interfaces().values()
    assert (real["VSwitchId"], real["SecurityGroupIds"]["SecurityGroupId"]) == (vswitch, groups)


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ('{"vswitches": null}', "vSwitchOptions is empty"),
        ('{"security_group": null}', "securityGroupIDs is empty"),
        ('{"vswitches": ["vsw-a2"]}', "kube-system/own: eni_conf.vswitches is a list"),
        ("[]", "kube-system/own: eni_conf is not JSON, or not a mapping"),
        (None, "kube-system/own, which does not exist"),
    ],
)
def test_a_nodes_own_config_that_leaves_nothing_usable_creates_nothing(eni, own, message):
    eni.set_agent_config(**BASE)
    if own:
        eni.set_config_map("own", {"eni_conf": own})
    label(eni, "x", {"terway-config": "own"})
    eni.add_pod("plain", node="x", annotations={})
    assert (message in eni.run().failures, eni.actions()) == (True, [])


def test_every_ignored_setting_is_named(eni, config):
    options = config(
        "controllers: [pod, node]\nnodeLabelWhiteList: {pool: a}\nbackoffOverride: {}\ndegradation: l0\n"
        "enableTrunc: true\nwebhookPort: 4443\notelToken: hush\nrateLimit: {AssignIpv6Addresses: 5}\nipStack: ipv4\n"
    )
    result = eni.run(**options)
    named = [line.partition(": ")[2].split()[0] for line in result.warnings.splitlines()]
    assert sorted(named) == ["controllers", "degradation", "enableTrunc", "nodeLabelWhiteList"]
    assert "Did you mean enableTrunk?" in result.warnings
    assert result.report.lines[-1].endswith(": otelToken, webhookPort, rateLimit.AssignIpv6Addresses")
    assert "hush" not in result.report.text(False)


def test_a_bad_controller_name_is_named_and_frees_the_lease(eni, config):
    assert_refused(eni, "ctrl-config.yaml: controllerName is 'a,b'", **config("controllerName: a,b"))
    assert eni.run().failures == ""


@pytest.mark.parametrize("capacity", [False, True])
def test_terways_finalizer_is_lifted_from_node_records_that_are_being_deleted(eni, capacity):
    gone, returned = (eni.add_held("Node", name, NODE_FINALIZER) for name in ("gone", "a"))
    shared = eni.add_held("Node", "b", NODE_FINALIZER, "example.com/other")
    lasting = eni.add_held("Node", "x", NODE_FINALIZER, deleted=False)
    checked = eni.run(check=True, node_capacity=capacity)
    result = eni.converge(node_capacity=capacity)
    assert (checked.writes, checked.changes, result.changes["Node record deleted"]) == ([], result.changes, 2)
    assert "Node b: Its agent skips its old Node record, which the finalizer example.com/other" in result.warnings
    assert eni.api.call("GET", gone) is None
    assert [eni.api.call("GET", path)["metadata"]["finalizers"] for path in (shared, lasting)] == [
        ["example.com/other"],
        [NODE_FINALIZER],
    ]
    new = eni.api.call("GET", returned)
    assert (new and new["spec"]["nodeMetadata"]["instanceID"]) == ("i-a" if capacity else None)

    eni.api.call("PATCH", shared, {"metadata": {"finalizers": None}})
    result = eni.run(node_capacity=capacity)
    assert (result.failures, result.warnings, bool(eni.api.call("GET", shared))) == ("", "", capacity)


def test_the_record_of_a_node_that_leaves_goes_in_one_run(eni):
    record = eni.add_held("Node", "b", NODE_FINALIZER, deleted=False)
    eni.converge(node_capacity=True)
    eni.api.call("DELETE", "/api/v1/nodes/b")
    assert eni.converge(node_capacity=True).changes == {"Node record deleted": 1}
    assert eni.api.call("GET", record) is None


def test_no_networkinterface_outlasts_its_interface(eni):
    half_released = eni.region.add_eni("vsw-a1", OURS, age=9000, Status="InUse", InstanceId="i-x")
    for name in (half_released, "eni-gone"):
        eni.add_held("NetworkInterface", name, ENI_FINALIZER, spec={})
    eni.add_held("NetworkInterface", "eni-went-with-its-node", ENI_FINALIZER, deleted=False, spec={})
    eni.add_record("old", [{"eni": {"id": "eni-went-with-its-node"}}], {"phase": "Bind"})
    eni.add_held("NetworkInterface", "leni-of-lingjun", ENI_FINALIZER, spec={})
    eni.converge()
    left = [found["metadata"]["name"] for found in eni.api.call("GET", f"{API}/networkinterfaces")["items"]]
    assert (left, eni.interfaces(), eni.record("old")) == (["leni-of-lingjun"], {}, None)


def test_the_ram_policy_of_terways_guide_is_enough_to_serve_pods(eni):
    eni.cloud.forbidden = {"DescribeInstanceTypes"}
    eni.add_pod("web")
    assert_refused(eni, "Allow ecs:DescribeInstanceTypes in the key's RAM policy", node_capacity=True)
    assert "Allow ecs:DescribeInstanceTypes" in eni.converge().warnings
    eni.served("web")
