"""The platform and the preflight. OpenShift is stood in for by schemaless CRDs of its two configuration kinds."""

import pytest
import yaml

from ansible_collections.multinic.gitops.plugins.module_utils.cni_plugins import programs_in
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.kube.objects import Ref
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.kube.platform import PLATFORM_KINDS
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.plan.rbac import access_objects
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.permissions import needed_permissions
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.kinds import DAEMON_ACCOUNT, ROLE
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.steps import preflight
from lab.apiserver import CRDS
from lab.paths import CHECKOUT, CNI_PLUGINS
from tests.integration.test_network_kinds import install_sriov, with_pci
from tests.support.builders import network, plugin
from tests.support.cluster import Result
from tests.support.site import DAEMON_SET, Run

RBAC = "/apis/rbac.authorization.k8s.io/v1"
REFERENCE = programs_in([str(CNI_PLUGINS)])[str(CNI_PLUGINS)]
COMPLETE = {"/opt/cni/bin": [*REFERENCE, "multus-shim"], "/var/lib/cni/bin": []}


def check(site, *manifests, programs=None, **options):
    run = Run(site, manifests, check=True, **options).begin()
    try:
        run.plan()
    except RunError:
        assert "token" in options
    seen = {name: {"programs": (programs or {}).get(name, COMPLETE)} for name in site.fabric.nodes}
    return Result(preflight.check(run.client, run.workspace, run.options, seen, may_start_pods=False), [], [])


@pytest.fixture
def account(site):
    """Makes a service account. Returns its token, and a function that grants it permissions."""
    made = []

    def make(name):
        ref = Ref(DAEMON_ACCOUNT, name, "default")

        def grant(role, permissions):
            for obj in access_objects(role, permissions, ref):
                place = f"/namespaces/{obj['metadata']['namespace']}" if "namespace" in obj["metadata"] else ""
                if site.api.call("GET", f"/api/v1{place}"):
                    path = f"{RBAC}{place}/{obj['kind'].lower()}s"
                    site.api.call("POST", path, obj)
                    made.append(f"{path}/{role}")

        made.append(ref.path)
        return site.api.service_account_token("default", name), grant

    yield make
    for path in made:
        site.api.call("DELETE", path)


def become_openshift(site, topology):
    statuses = ({"history": [{"state": "Completed", "version": "4.19.3"}]}, {"controlPlaneTopology": topology})
    for kind, name, status in zip(PLATFORM_KINDS, ("version", "cluster"), statuses, strict=True):
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        spec = {
            "group": kind.group,
            "scope": "Cluster",
            "names": {"kind": kind.name, "plural": kind.plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        }
        metadata = {"name": f"{kind.plural}.{kind.group}", "annotations": {"api-approved.kubernetes.io": "unapproved"}}
        (site.home / "crd.yml").write_text(yaml.safe_dump({"metadata": metadata, "spec": spec}))
        site.install_crd(site.home / "crd.yml")
        site.api.call("POST", kind.path(), kind.new(name, status=status))


def daemon_setup(site):
    rules = site.api.call("GET", f"{RBAC}/clusterroles/multi-nicd")["rules"]
    volumes = site.api.call("GET", DAEMON_SET)["spec"]["template"]["spec"]["volumes"]
    return volumes[0]["hostPath"]["path"], any("securitycontextconstraints" in rule["resources"] for rule in rules)


@pytest.mark.parametrize(
    ("topology", "override", "platform", "setup"),
    [
        (None, {}, "Kubernetes 1.", ("/opt/cni/bin", False)),
        (None, {"platform": "openshift", "platform_version": "4.18"}, "OpenShift 4.18,", ("/var/lib/cni/bin", True)),
        ("External", {}, "HyperShift 4.19.3,", ("/var/lib/cni/bin", True)),
    ],
)
def test_paths_and_the_scc_follow_the_platform(site, topology, override, platform, setup):
    if topology:
        become_openshift(site, topology)
    site.converge(network(dataPlane="daemon"), **override)
    assert daemon_setup(site) == setup

    result = check(site, **override)
    assert result.report.lines[0].startswith(f"Platform: {platform}")
    assert ("Multus is not among the CNI plugins in /var/lib/cni/bin" in result.failures) is setup[1]
    assert (result.failures == "") is not setup[1]


def test_each_missing_program_is_named_with_its_node_and_network(site):
    whereabouts = {"type": "whereabouts", "range": "172.20.0.0/16"}
    networks = [
        network(chainedPlugins=[{"type": "tuning"}]),
        network("shared", subnet=None, ipam=whereabouts),
    ]
    names = {*COMPLETE["/opt/cni/bin"], "whereabouts"}
    lacking = {"node-1": {"multus-shim"}, "node-2": {"tuning", "host-local", "bridge"}, "node-3": {"whereabouts"}}
    result = check(site, *networks, programs={node: {"/own": sorted(names - gone)} for node, gone in lacking.items()})
    assert sorted(
        line.partition(" is not among the CNI plugins in /own. ")[0] for line in result.failures.splitlines()
    ) == [
        "Node node-1: Multus",
        "Node node-2: MultiNicNetwork train: host-local",
        "Node node-2: MultiNicNetwork train: tuning",
        "Node node-3: MultiNicNetwork shared: whereabouts",
    ]
    assert [request.path for request in site.proxy.requests if request.is_write and "reviews" not in request.path] == []


def test_a_file_that_cannot_be_run_is_no_plugin(tmp_path):
    (tmp_path / "macvlan").touch(0o644)
    (tmp_path / "ipvlan").touch(0o700)
    (tmp_path / "multus").symlink_to("gone")
    assert list(programs_in([str(tmp_path), str(tmp_path / "none")]).values()) == [["ipvlan"], []]


def test_a_missing_multus_or_conf_dir_mount_is_named(site, monkeypatch):
    inspect = site.inspect
    monkeypatch.setattr(site, "inspect", lambda name: inspect(name) | {"confDir": "/etc/cni/multus/net.d"})
    starts = [{"command": ["multus-daemon"]}, {"command": ["bash", "-c"], "args": ["exec multus-daemon"]}]
    mounted = zip(site.fabric.nodes, [*starts, starts[0]], ("/run", "/etc/cni/mu", "/etc/cni/"), strict=True)
    for node, start, path in mounted:
        container = {"name": "multus", "image": "none", "volumeMounts": [{"name": "one", "mountPath": path}], **start}
        spec = {"nodeName": node, "containers": [container], "volumes": [{"name": "one", "hostPath": {"path": path}}]}
        pod = {"metadata": {"name": node}, "spec": spec | {"terminationGracePeriodSeconds": 0}}
        site.api.call("POST", "/api/v1/namespaces/default/pods", pod)
    assert check(site).failures.startswith("Node node-1, Node node-2: Its Multus pod does not mount /etc/cni/multus")

    nads = f"{CRDS}/network-attachment-definitions.k8s.cni.cncf.io"
    site.api.call("DELETE", nads)
    site.wait_until(lambda: site.api.call("GET", nads) is None)
    try:
        assert "Install Multus first." in check(site, network()).failures
    finally:
        site.api.install_nad_crd()


def test_the_permissions_that_it_names_are_those_that_a_run_lacks(site, account):
    site.converge(limit=[])
    token, grant = account("preflight")
    nothing = check(site, network(), token=token).failures
    (basics,) = (line for line in nothing.splitlines() if "deploy/runners/multinic/account has the rules." in line)
    assert "; list pods; " in basics
    assert "create, get, list, update leases of coordination.k8s.io (multinic-gitops-multinic) in kube-sy" in basics
    with pytest.raises(RunError, match=r"\(HTTP 403\)\. If a permission .* deploy/runners/multinic has the rules"):
        site.run(network(), token=token)
    assert "list clusterroles of rbac.authorization.k8s.io (multi-nicd)" in nothing
    assert all((CHECKOUT / word).is_dir() for word in nothing.split() if word.startswith("deploy/"))

    options = Run(site, [network()]).options
    every = set().union(*preflight.needed(options, None, [], None).values())
    (withheld,) = (one for one in every if (one.resource, one.verb) == ("network-attachment-definitions", "create"))
    for name, permissions, failures in (("most", every - {withheld}, 1), ("last", {withheld}, 0)):
        grant(f"preflight-{name}", permissions)
        site.wait_until(lambda count=failures: len(check(site, network(), token=token).failures.splitlines()) == count)
        assert bool(site.run(network(), token=token).failures) is bool(failures)


def test_files_in_memory_are_named_where_no_policy_covers_a_reboot(site):
    assert "A reboot empties its confDir" in check(site, network()).warnings


def test_permissions_are_asked_for_in_the_namespaces_that_the_variables_name(site, account, conformance):
    install_sriov(site, conformance)
    token, grant = account("elsewhere")
    manifests = [network(plugin=plugin("sriov"), dataPlane="daemon"), *with_pci()]
    options = Run(site, manifests).options
    shipped = set().union(*needed_permissions(ROLE, options, ("sriov", "daemon")).values())
    # An account that was narrowed to the default namespace.
    home = options["sriov_namespace"]
    shipped = {
        one._replace(namespace=home) if one.group.startswith("sriov") and one.verb != "list" else one for one in shipped
    }
    site.add_namespace("nvidia-network-operator")
    grant("preflight-shipped", shipped)
    site.given(*manifests, limit=[])
    site.wait_until(lambda: "They may not" not in check(site, *manifests, token=token, limit=[]).failures)

    moved = {"sriov_namespace": "nvidia-network-operator", "daemon_namespace": "rails"}
    failures = check(site, *manifests, token=token, limit=[], **moved).failures
    assert "sriovnetworks of sriovnetwork.openshift.io in nvidia-network-operator" in failures
    assert "create, patch namespaces (rails)" in failures
