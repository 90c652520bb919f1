"""Who may use a network, by the real API server's verdict, and what one tenant's objects can do to the others."""

import json
from contextlib import closing

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.admission import denial
from lab.light import nads_of
from lab.multus_standin import start_pod
from lab.paths import LabError
from tests.support.admission import MUTATING, NETWORKS, TENANTS, admit, annotation, pod
from tests.support.builders import network
from tests.support.cluster import wait_until
from tests.support.explaining import ask
from tests.support.kustomize import apply_objects, kubectl
from tests.support.site import DAEMON_HOME, DAEMON_SET, NADS, OURS, Site
from tests.support.tenants import DEFAULT_NETWORK, OTHERS, SPELLINGS, WORKLOADS, add_nad, add_workload, is_denied, label

TRAIN = "train-0@net1-0,train-1@net1-1"
GLOBAL = "default/train-0@net1-0,default/train-1@net1-1"
FOR_A = network(namespaces=["team-a"])
SELECTED = network(namespaces=None, namespaceSelector={"matchLabels": {"fabric": "train"}})
PODS = "/api/v1/namespaces/team-z/pods"
BINDING = TENANTS.replace("policies", "policybindings")
STATUS = "k8s.v1.cni.cncf.io/network-status"
OLD_STATUS = "k8s.v1.cni.cncf.io/networks-status"
# Of node-1, on rail 0.
WHOLE_BLOCK = [f"192.168.0.{last}" for last in range(1, 255)]
OWN_CLUSTER = True


@pytest.fixture
def site(api):
    with closing(Site(api)) as made:
        made.workloads = []
        for name in ("node-1", "node-2"):
            made.add_node(name)
        for name in ("team-a", "team-b", "team-z"):
            made.add_namespace(name)
        yield made
        for path in made.workloads:
            api.call("DELETE", f"{path}?propagationPolicy=Background")
    # The next test must not be served by this one's policies.
    wait_until(
        lambda: not is_denied(api, "train-0", "kube-public") and annotation(api, "team-a/train") == "team-a/train"
    )


def denies(site, namespace, networks="team-a/train-0"):
    wait_until(lambda: is_denied(site.api, networks, namespace))


def lets_in(site, namespace, networks="team-a/train-0"):
    wait_until(lambda: not is_denied(site.api, networks, namespace))


def without_the_denial(site):
    """Leaves the cluster as a release without that policy did."""
    denies(site, "team-z")
    for path in (TENANTS, BINDING):
        site.api.call("DELETE", path)
    lets_in(site, "team-z")


@pytest.mark.parametrize("plane", ["node", "inline"])
def test_a_pod_from_outside_is_denied_however_it_names_the_network(site, plane):
    inline = {"dataPlane": "inline", "ipam": {"type": "whereabouts", "range": "172.24.0.0/24"}, "subnet": None}
    result = site.converge(network(namespaces=["team-a"], **(inline if plane == "inline" else {})))
    written = [request.path for request in result.writes if "tenants" in request.path or "attachment" in request.path]
    assert "tenants" in written[0]
    denies(site, "team-z")

    assert annotation(site.api, "train-1", "team-z") == (
        "The namespace team-z is outside spec.namespaces of MultiNicNetwork train, so its pods cannot use that "
        "network. Have the namespace added, or take the network off the pod."
    )
    for key in (NETWORKS, DEFAULT_NETWORK):
        for text in SPELLINGS:
            assert "spec.namespaces" in admit(site.api, pod(None, "team-z", {key: text})), (key, text)
        for text in OTHERS:
            assert isinstance(admit(site.api, pod(None, "team-z", {key: text})), dict), (key, text)
    assert [text for text in SPELLINGS if is_denied(site.api, text, "team-a")] == []
    assert isinstance(admit(site.api, pod("team-a/train-0", "team-z", hostNetwork=True)), dict)

    assert isinstance(admit(site.api, pod(None, "team-z")), dict)
    site.given(network(namespaces=["team-a", "team-z"], **(inline if plane == "inline" else {})))
    wait_until(lambda: isinstance(admit(site.api, pod("train-1", "team-z")), dict))


def test_a_pod_cannot_get_the_annotation_later_and_one_that_has_it_can_still_be_changed(site):
    site.add_pod("early", "node-1", "team-a/train-0", "team-z")
    site.api.call("POST", PODS, pod(None, "team-z"))
    site.given(FOR_A)
    assert "New pods of their namespaces are denied" in site.given(FOR_A).warnings
    denies(site, "team-z")

    for key in (NETWORKS, DEFAULT_NETWORK):
        marks = {"annotations": {key: "team-a/train-1"}}
        binding = {"metadata": {"name": "worker"} | marks, "target": {"name": "node-1"}}
        for request in (
            ("PATCH", f"{PODS}/worker", {"metadata": marks}),
            ("PATCH", f"{PODS}/worker/status", {"metadata": marks}),
            ("PATCH", f"{PODS}/early", {"metadata": marks}),
            ("POST", f"{PODS}/worker/binding", binding),
            ("POST", "/api/v1/namespaces/team-z/bindings", binding),
        ):
            with pytest.raises(LabError, match=r"outside spec\.namespaces"):
                site.api.call(*request)
    site.api.call("POST", f"{PODS}/worker/binding", {"metadata": {"name": "worker"}, "target": {"name": "node-1"}})
    site.api.call("DELETE", f"{PODS}/worker?gracePeriodSeconds=0")
    site.api.call("PATCH", f"{PODS}/early", {"metadata": {"labels": {"a": "b"}, "annotations": {"c": "d"}}})
    site.api.call("PATCH", f"{PODS}/early/status", {"status": {"phase": "Running"}})
    site.annotate(f"{PODS}/early", NETWORKS, None)


def test_a_nad_of_ones_own_passes_only_if_it_does_not_lead_to_the_network(site):
    add_nad(site, "team-z", "train")
    add_nad(site, "team-z", "train-0")
    add_nad(site, "team-z", "train-1", {"type": "bridge"})
    site.converge(FOR_A)
    denies(site, "team-z", "train-0")
    for text in ("train", "train-1", "team-z/train-1", '[{"name": "train-1"}]'):
        assert annotation(site.api, text, "team-z") == text
    for text in ("team-a/train-1", '[{"namespace": "team-z", "name": "train-1", "NAMESPACE": "team-a"}]'):
        assert is_denied(site.api, text, "team-z")


def test_a_selector_covers_a_namespace_from_the_moment_that_it_has_the_label(site):
    assert "spec.namespaceSelector selects no namespace yet" in site.given(SELECTED).warnings
    denies(site, "default", "train-0")
    assert "outside spec.namespaceSelector of" in annotation(site.api, "train-0", "team-z")

    site.add_namespace("new")
    label(site, "new", fabric="train")
    wait_until(lambda: annotation(site.api, "train", "new") == GLOBAL)
    node, isolated = site.fabric.nodes["node-1"], {"namespaceIsolation": True}
    assert len(start_pod(site.fabric, node, GLOBAL, nads_of(site.api), "new", settings=isolated).results) == 2
    site.converge(SELECTED)
    assert site.nads() == ["default/train-0", "default/train-1", "new/train-0", "new/train-1"]
    wait_until(lambda: annotation(site.api, "train", "new") == TRAIN)

    site.add_pod("job", "node-1", "train", "new")
    label(site, "new", fabric=None)
    denies(site, "new", "train")
    assert "1 pod (new/job) uses it from outside spec.namespaceSelector. New pods" in site.given(SELECTED).warnings
    assert "train/new" not in json.dumps(site.api.call("GET", TENANTS)["spec"])


def test_every_operator_selects_as_the_api_servers_own_selector_does(site):
    label(site, "team-a", tier="gold", gpu="yes")
    label(site, "team-b", tier="iron")
    terms = {
        "tier in (gold,tin)": [{"key": "tier", "operator": "In", "values": ["gold", "tin"]}],
        "tier notin (gold)": [{"key": "tier", "operator": "NotIn", "values": ["gold"]}],
        "tier,!gpu": [{"key": "tier", "operator": "Exists"}, {"key": "gpu", "operator": "DoesNotExist"}],
        "": [],
    }
    manifests = [
        network(f"net{place}", subnet=f"172.2{place}.0.0/16", namespaceSelector={"matchExpressions": found})
        for place, found in enumerate(terms.values())
    ]
    site.given(*manifests)
    denies(site, "team-z", "net0")
    assert "outside spec.namespaces and spec.namespaceSelector of" in annotation(site.api, "net0-0", "team-z")
    for place, text in enumerate(terms):
        items = site.api.call("GET", f"/api/v1/namespaces?labelSelector={text.replace(' ', '+')}")["items"]
        inside = {found["metadata"]["name"] for found in items} | {"default"}
        assert {nad.partition("/")[0] for nad in site.nads() if nad.endswith(f"/net{place}-0")} == inside
        for namespace in ("default", "team-a", "team-b", "team-z"):
            assert is_denied(site.api, f"net{place}-0", namespace) == (namespace not in inside), (text, namespace)

    wrong = network(namespaceSelector={"matchExpressions": [{"key": "tier", "operator": "In"}]})
    assert "spec.namespaceSelector.matchExpressions[0].values does not fit In" in site.run(wrong, *manifests).failures


def test_an_upgrade_holds_the_denial_back_only_where_pods_use_the_network(site):
    site.given(FOR_A)
    without_the_denial(site)
    site.add_namespace("stuck")
    site.add_pod("never-starts", "node-1", "train-0", "stuck")
    site.add_pod("job", "node-1", "team-a/train", "team-b")
    site.add_pod("done", "node-1", "team-a/train", "team-z", phase="Succeeded")

    result = site.converge(FOR_A)
    assert "1 pod (team-b/job) uses it from outside spec.namespaces, so the denial is held back" in result.warnings
    assert [request for request in result.writes if request.method == "DELETE"] == []
    denies(site, "team-z")
    assert is_denied(site.api, "team-a/train", "stuck")
    assert annotation(site.api, "team-a/train", "team-b") == GLOBAL.replace("default", "team-a")

    # What a pod says of itself gets no namespace in.
    status = json.dumps([{"name": "team-a/train-0", "ips": ["192.168.0.9"]}])
    site.api.call("POST", PODS, pod(None, "team-z", {"k8s.v1.cni.cncf.io/network-status": status}))
    site.api.call("POST", "/api/v1/namespaces/stuck/pods", pod("team-a/train-0", "stuck", hostNetwork=True))
    assert site.given(FOR_A).changes == {}

    site.delete_pod("job", "team-b")
    assert "held back" not in site.given(FOR_A).warnings
    denies(site, "team-b")


def test_narrowing_spares_a_namespace_with_pods_until_it_is_told_not_to(site):
    site.given(network(namespaces=["team-a", "team-b", "team-z"]))
    site.add_pod("job", "node-1", "train-0", "team-b")
    assert "team-b is no longer in spec.namespaces, but keeps its NADs" in site.converge(FOR_A).warnings
    wait_until(lambda: annotation(site.api, "train", "team-b") == TRAIN and is_denied(site.api, "train", "team-z"))
    site.given(FOR_A, allow_removal_in_use=["train"])
    denies(site, "team-b")
    assert (site.nads(), site.given(FOR_A).changes) == (["team-a/train-0", "team-a/train-1"], {})


def test_narrowing_an_open_network_lets_pods_on_the_global_nads_be_replaced(site):
    site.given(network(namespaces=None))
    site.add_namespace("new")
    for namespace in ("new", "team-b"):
        site.add_pod("job", "node-1", GLOBAL, namespace)
    add_nad(site, "team-z", "train", {"type": "bridge"})

    assert "held back for new, team-b" in site.converge(FOR_A).warnings
    denies(site, "team-z")
    for namespace in ("new", "team-b"):
        for text in ("train", "default/train"):
            wait_until(lambda: annotation(site.api, text, namespace) == GLOBAL)  # noqa: B023
    assert (annotation(site.api, "train", "team-a"), is_denied(site.api, "train", "default")) == (TRAIN, True)
    assert annotation(site.api, "train", "team-z") == "train"

    for namespace in ("new", "team-b"):
        site.delete_pod("job", namespace)
    site.given(FOR_A)
    denies(site, "new", "train")
    assert [nad for nad in site.nads() if nad != "team-z/train"] == ["team-a/train-0", "team-a/train-1"]


def lists_of_workloads(site, *manifests):
    """Returns the paths that one run lists."""
    since = len(site.proxy.requests)
    site.given(*manifests)
    return [request.path.partition("?")[0] for request in site.proxy.requests[since:] if "/cronjobs" in request.path]


def test_an_upgrade_holds_the_denial_back_for_workloads_that_have_no_pod(site):
    site.given(FOR_A)
    without_the_denial(site)
    for kind in WORKLOADS:
        add_workload(site, kind, "team-b", "idle", "team-a/train")
    # Neither can start a pod on the network.
    add_workload(site, "CronJob", "team-z", "unknown-here", "train")
    add_workload(site, "Deployment", "team-z", "on-the-host", "team-a/train", hostNetwork=True)

    names = ", ".join(f"team-b/idle ({kind})" for kind in sorted(WORKLOADS))
    said = f"4 workloads ({names}) use it from outside spec.namespaces, so the denial is held back for team-b until"
    assert said in site.converge(FOR_A).warnings
    denies(site, "team-z")
    assert annotation(site.api, "team-a/train", "team-b") == GLOBAL.replace("default", "team-a")

    # A workload gets no namespace in.
    add_workload(site, "CronJob", "team-z", "late", "team-a/train")
    assert lists_of_workloads(site, FOR_A) == ["/apis/batch/v1/namespaces/team-b/cronjobs"]
    site.given(FOR_A, allow_removal_in_use=["train"])
    denies(site, "team-b")
    assert (is_denied(site.api, "team-a/train", "team-z"), lists_of_workloads(site, FOR_A)) == (True, [])


def test_narrowing_keeps_the_nads_that_a_workloads_next_pod_needs(site):
    site.given(network(namespaces=None))
    site.add_namespace("new")
    for namespace in ("new", "team-b"):
        add_workload(site, "CronJob", namespace, "nightly", "train")

    assert "held back for new, team-b" in site.converge(FOR_A).warnings
    denies(site, "team-z")
    wait_until(lambda: [annotation(site.api, "train", name) for name in ("new", "team-b")] == [GLOBAL, TRAIN])
    for path in site.workloads:
        site.api.call("DELETE", path)
    site.given(FOR_A)
    denies(site, "team-b")
    assert site.nads() == ["team-a/train-0", "team-a/train-1"]


@pytest.mark.parametrize("edit", [None, {"validationActions": ["Audit"]}], ids=["deleted", "only audits"])
def test_a_policy_whose_binding_denies_nothing_is_not_in_force(site, edit):
    site.given(FOR_A)
    denies(site, "team-b")
    site.api.call(*(("PATCH", BINDING, {"spec": edit}) if edit else ("DELETE", BINDING)))
    lets_in(site, "team-b")
    site.add_pod("job", "node-1", "team-a/train-0", "team-b")

    assert "held back for team-b" in site.given(FOR_A).warnings
    denies(site, "team-z")
    assert not is_denied(site.api, "team-a/train-0", "team-b")

    # The namespace is not the reason for which this one waits.
    site.add_pod("stuck", "node-1", "team-a/train-5", "team-b")
    answer = ask(site, "team-b/stuck")
    assert ("has no rail 5" in answer, "spec.namespaces" in answer) == (True, False)


def claim(addresses):
    return json.dumps([{"name": "team-a/train-0", "ips": addresses}])


def add_claimant(site, name, namespace, networks, marks, phase="Running", **spec):
    manifest = pod(networks, namespace, marks, nodeName="node-1", terminationGracePeriodSeconds=0, **spec)
    manifest["metadata"]["name"] = name
    site.api.call("POST", f"/api/v1/namespaces/{namespace}/pods", manifest)
    site.api.call("PATCH", f"/api/v1/namespaces/{namespace}/pods/{name}/status", {"status": {"phase": phase}})


def test_a_pod_that_cannot_be_on_the_network_takes_no_address_and_holds_up_no_removal(site):
    other = network("other", subnet="172.20.0.0/16")
    add_nad(site, "team-z", "train-1", {"type": "bridge"})
    site.given(FOR_A, other)
    denies(site, "team-z")
    one = claim(["192.168.0.1"])
    add_claimant(site, "outside", "team-z", None, {STATUS: one})
    add_claimant(site, "no-such-rail", "team-z", "train-7", {})
    add_claimant(site, "own-nad", "team-z", "train-1", {STATUS: one})
    add_claimant(site, "on-the-host", "team-a", "train-0", {STATUS: one}, hostNetwork=True)
    add_claimant(site, "never-started", "team-a", None, {STATUS: one}, phase="Pending")
    add_claimant(site, "older-annotation", "team-a", None, {STATUS: "[]", OLD_STATUS: one})

    assert (site.given(FOR_A, other).changes, site.inspect("node-1")["leases"]) == ({}, {})
    assert "It is free" in ask(site, "192.168.0.1").splitlines()[-1]
    site.given(other)
    assert site.get("cidrs") is None


def test_a_pod_gets_lost_leases_back_only_for_as_many_interfaces_as_it_has(site):
    site.given(FOR_A)
    add_claimant(site, "greedy", "team-a", "train-0", {STATUS: claim(WHOLE_BLOCK)})
    add_claimant(site, "waiting", "team-a", "train-0", {STATUS: claim(["192.168.0.1"])}, phase="Pending")
    add_claimant(site, "twice", "team-a", "train-0@a,train-0@b", {STATUS: claim(["192.168.0.2", "192.168.0.3"])})
    add_claimant(site, "edited", "team-a", None, {STATUS: claim(["192.168.0.4"])})
    site.converge(FOR_A)
    assert site.inspect("node-1")["leases"] == {"train": ["192.168.0.2", "192.168.0.3", "192.168.0.4"]}
    assert site.status()["readyNodes"] == "2/2"


def test_only_who_may_write_a_pods_status_can_change_its_network_status(site):
    site.given(network(namespaces=None))
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["create", "get", "patch"]}]
    rbac, names = "rbac.authorization.k8s.io", {"metadata": {"name": "editor", "namespace": "team-z"}}
    role = {"apiVersion": f"{rbac}/v1", "kind": "Role"} | names
    binding = role | {"kind": "RoleBinding", "subjects": [{"kind": "User", "name": "tenant"}]}
    binding["roleRef"] = {"apiGroup": rbac, "kind": "Role", "name": "editor"}
    apply_objects(site.api, [role | {"rules": rules}, binding])
    site.workloads += [f"/apis/{rbac}/v1/namespaces/team-z/{plural}/editor" for plural in ("roles", "rolebindings")]
    add_claimant(site, "ours", "team-z", None, {STATUS: claim(["192.168.0.1"])})
    add_claimant(site, "plain", "team-z", None, {STATUS: json.dumps([{"name": "pods", "default": True}])})

    def as_tenant(name, marks):
        patch = json.dumps({"metadata": {"annotations": marks}})
        arguments = ["--as=tenant", "-n", "team-z", "patch", "pod", name, "--dry-run=server", "-p", patch]
        return kubectl(site.api, *arguments, check=False).stderr

    wait_until(lambda: "Multus writes" in as_tenant("plain", {STATUS: claim(WHOLE_BLOCK)}))
    assert "Multus writes" in as_tenant("plain", {STATUS: None, OLD_STATUS: claim(WHOLE_BLOCK)})
    assert "Multus writes" in as_tenant("ours", {STATUS: None})
    assert (as_tenant("ours", {"note": "mine"}), as_tenant("plain", {STATUS: None})) == ("", "")
    # As Multus does, and as an administrator may.
    site.annotate(f"{PODS}/ours/status", STATUS, claim(["192.168.0.2"]))
    site.annotate(f"{PODS}/ours", STATUS, claim(["192.168.0.3"]))


def test_a_tenants_workloads_do_not_pass_for_the_operator_or_its_daemon(site):
    add_workload(site, "Deployment", "team-a", "multi-nic-cni-operator-controller-manager", "", replicas=1)
    add_workload(site, "DaemonSet", "team-a", "multi-nicd", "")
    assert "multi-nicd" not in site.converge(network(dataPlane="daemon")).warnings
    (subject,) = site.api.call("GET", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/multi-nicd")["subjects"]
    assert (subject["namespace"], bool(site.api.call("GET", DAEMON_SET))) == (DAEMON_HOME, True)


def test_a_tenants_nads_change_nothing_for_the_others(site):
    shared = network(namespaces=["team-a", "team-b"])
    ours = {"multinic.fms.io/network": "train"}
    resource = {"k8s.v1.cni.cncf.io/resourceName": "not a name"}
    add_nad(site, "team-b", "train-0", labels=ours, annotations=resource)
    add_nad(site, "team-z", "ghost-0", labels={"multinic.fms.io/network": "ghost"})
    site.add_pod("haunted", "node-1", "ghost-0", "team-z")
    assert "take the place of ours in their namespaces: team-b/train-0" in site.converge(shared).warnings
    wait_until(lambda: annotation(site.api, "train", "team-a") == TRAIN)
    served = site.api.call("GET", MUTATING)["spec"]
    site.annotate(f"{OURS}/multinicnetworks/train", "multinic.fms.io/paused", "true")
    site.given(shared)
    paused = site.api.call("GET", MUTATING)["spec"]

    # Copies of ours, with every mark, and one of the daemon's.
    marks = {"labels": ours | {"multinic.fms.io/role": "multinic"}, "annotations": resource}
    made = max(nad["metadata"]["creationTimestamp"] for nad in site.api.call("GET", NADS.format("team-a"))["items"])
    wait_until(lambda: admit(site.api, pod(None))["metadata"]["creationTimestamp"] > made)
    for name in ("train", "train-0", "train-7"):
        add_nad(site, "team-z", name, **marks)
    site.annotate(f"{NADS.format('team-b')}/train-1", *next(iter(resource.items())))
    add_nad(site, "team-b", "own", {"type": "macvlan", "ipam": {"type": "host-local", "subnet": "192.168.0.0/24"}})
    site.add_pod("own", "node-1", "own", "team-b")

    site.given(shared)
    assert site.api.call("GET", MUTATING)["spec"] == paused
    site.annotate(f"{OURS}/multinicnetworks/train", "multinic.fms.io/paused", None)
    assert "team-b/own (192.168.0.0-192.168.0.255), which pods use" in site.given(shared).warnings
    assert (site.api.call("GET", MUTATING)["spec"], site.api.call("GET", DAEMON_SET)) == (served, None)
    assert site.status()["configStatus"] == "Success"


def test_a_long_list_costs_no_other_network_its_policies(site, monkeypatch):
    # They take more than one expression. Only the last is there, to spare the run their NADs.
    names = [f"{number:-<58}x{number % 7}" for number in range(1, 30_000, 17)]
    large = network(namespaces=[*names, "team-z"])
    small = network("small", subnet="172.20.0.0/16", namespaces=["team-a"])
    site.given(large, small)
    wait_until(lambda: annotation(site.api, "small", "team-a").startswith("small-0@"))
    denies(site, "team-a", "team-z/train")
    site.add_namespace(max(names))
    assert [is_denied(site.api, "team-z/train-0", name) for name in (max(names), "team-z")] == [False, False]

    monkeypatch.setattr(denial, "MAX_CHARACTERS", 50_000)
    assert "train: The admission policy has no room for spec.namespaces" in site.run(large, small).failures
    assert (site.status()["configStatus"], site.status("small")["configStatus"]) == ("Failed", "Success")
    lets_in(site, "team-a", "team-z/train-0")
    assert is_denied(site.api, "team-a/small", "team-z")
