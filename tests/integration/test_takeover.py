"""From everything that upstream's real operator left in a cluster."""

import json
from contextlib import suppress
from datetime import UTC, datetime

import pytest
import yaml

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.steps.daemon_credentials import (
    give_daemon_credentials,
)
from lab.apiserver import CRDS
from tests.support.admission import annotation
from tests.support.builders import blocks, network
from tests.support.kustomize import kubectl
from tests.support.proxy import Fault
from tests.support.site import DAEMON_HOME, DAEMON_SET, NADS, OURS, PLURALS, POLICIES, Run

pytestmark = pytest.mark.slow
OPERATOR = "multi-nic-cni-operator-controller-manager"
ACCOUNTS = f"/api/v1/namespaces/{DAEMON_HOME}/serviceaccounts"
DEPLOYMENTS = f"/apis/apps/v1/namespaces/{DAEMON_HOME}/deployments"
ALL_NADS = "/apis/k8s.cni.cncf.io/v1/network-attachment-definitions"


def upstream_crds(conformance):
    return [yaml.safe_load(path.read_text()) for path in sorted((conformance / "multinic/crds").iterdir())]


@pytest.fixture
def left(bare_site, conformance, start_daemons):
    """The cluster, and nodes with the routes that the operator sent them."""
    site, uids = bare_site, {}
    site.remove_crds()
    for crd in upstream_crds(conformance):
        site.api.call("POST", CRDS, crd)
        site.api.wait_for(f"{OURS}/{crd['spec']['names']['plural']}")
    documents = yaml.safe_load_all((conformance / "multinic/takeover/cluster.yaml").read_text())
    for obj in (item for document in documents for item in document.get("items") or [document]):
        kind, metadata = obj["kind"], obj["metadata"]
        old_uid, _version = metadata.pop("uid"), metadata.pop("resourceVersion")
        for owner in metadata.get("ownerReferences", ()):
            owner["uid"] = uids[owner["uid"]]
        if kind == "Namespace" and not site.api.call("GET", f"/api/v1/namespaces/{metadata['name']}"):
            site.add_namespace(metadata["name"])
        elif kind == "HostInterface":
            node = site.fabric.add_node(metadata["name"])
            site.register(node.name)
            for nic in obj["spec"]["interfaces"]:
                site.fabric.plug(node, nic["interfaceName"], nic["interfaceName"], f"{nic['hostIP']}/24")
        if kind not in ("Namespace", "Node"):
            paths = {
                "DaemonSet": DAEMON_SET.rpartition("/")[0],
                "NetworkAttachmentDefinition": NADS.format(metadata.get("namespace")),
            }
            path = paths.get(kind, f"{OURS}/{kind.lower()}s")
            uids[old_uid] = site.api.call("POST", path, obj)["metadata"]["uid"]
            if kind == "MultiNicNetwork":
                site.api.call("PATCH", f"{path}/{metadata['name']}/status", {"status": obj["status"]})
    site.api.call("POST", ACCOUNTS, {"metadata": {"name": OPERATOR}})
    requests = json.loads((conformance / "multinic/takeover/routes.json").read_text())
    for name, daemon in start_daemons().items():
        assert daemon.addl3(requests[name])["success"]
    return site


def essentials(site):
    """What must not change."""
    listed = {plural: site.api.call("GET", f"{OURS}/{plural}")["items"] for plural in ("cidrs", "ippools")}
    daemons = site.api.call("GET", DAEMON_SET)
    return {
        "blocks": {
            ledger["metadata"]["name"]: blocks(ledger)
            for ledger in listed["cidrs"]
            if ledger["spec"]["config"]["subnet"]
        },
        "pools": {pool["metadata"]["uid"]: pool["spec"] for pool in listed["ippools"]},
        "nads": {nad["metadata"]["uid"]: nad["spec"] for nad in site.api.call("GET", ALL_NADS)["items"]},
        "daemon set": (daemons["metadata"]["uid"], daemons["metadata"]["generation"], daemons["spec"]),
        "routes": [node.netns.ip("route show table 100", "rule show") for node in site.fabric.nodes.values()],
    }


def leftovers(site):
    objects = [
        obj
        for path in (ALL_NADS, *(f"{OURS}/{plural}" for plural in PLURALS))
        for obj in site.api.call("GET", path)["items"]
    ]
    return [obj["metadata"]["name"] for obj in objects if obj["metadata"].keys() & {"finalizers", "ownerReferences"}]


@pytest.mark.parametrize(
    "how", [{}, {"transport": "daemon", "limit": []}, {"limit": []}], ids=["ansible", "daemon", "no node reached"]
)
def test_the_ordinary_run_adopts_the_cluster_and_changes_nothing_that_matters(left, how):
    before = essentials(left)
    assert (len(leftovers(left)), sum(len(spec["allocations"]) for spec in before["pools"].values())) == (41, 6)
    predicted = left.run(check=True, **how)
    assert [request for request in left.proxy.requests if request.is_write] == []

    with left.kernel_events("worker-1") as events:
        result = left.converge(**how)

    assert (essentials(left), events, leftovers(left)) == (before, [], [])
    cluster_side = [
        {what: count for what, count in run.changes.items() if "node" not in what} for run in (predicted, result)
    ]
    assert cluster_side[0] == cluster_side[1]
    assert "3 leaked" in result.warnings
    assert {left.status(name)["dataPlane"] for name in ("ipvlan-l3", "ipvlan-whereabouts", "macvlan-l2")} == {"daemon"}


def test_afterwards_nodes_join_in_the_operators_table_and_deletes_meet_the_brakes(left):
    left.converge()
    left.add_node("worker-6", rails=(1, 2))
    with left.kernel_events("worker-1") as events:
        left.converge()
    assert (events, left.blocks("ipvlan-l3")[0, "worker-6"]) == (["new route"] * 2, "192.168.1.64/26")
    assert "192.168.1.64/26 via 10.0.1.5" in left.fabric.nodes["worker-1"].netns.ip("route show table 100")

    left.add_pod("trainer-0", "worker-1", "ipvlan-l3", namespace="team-a")
    left.api.call("DELETE", f"{OURS}/multinicnetworks/ipvlan-l3")
    assert left.get("multinicnetworks", "ipvlan-l3") is None
    assert "1 pod (team-a/trainer-0) uses it" in left.run().failures
    left.delete_pod("trainer-0", "team-a")
    left.converge()
    assert "192.168" not in left.fabric.nodes["worker-1"].netns.ip("route show table all", "rule show")


def test_the_order_of_a_nads_rails_is_kept(left):
    path = NADS.format("team-b") + "/ipvlan-l3"
    config = json.loads(left.api.call("GET", path)["spec"]["config"])
    left.api.call("PATCH", path, {"spec": {"config": json.dumps(config | {"masterNets": config["masterNets"][::-1]})}})
    left.fabric.plug(left.fabric.nodes["worker-1"], "eth3", "unknown", "10.0.0.10/24")
    before = essentials(left)["nads"]
    left.converge()
    assert essentials(left)["nads"] == before


def test_an_edit_that_the_operator_never_followed_moves_nothing(left):
    before = essentials(left)
    left.api.call("PATCH", f"{OURS}/multinicnetworks/ipvlan-l3", {"spec": {"subnet": "172.20.0.0/16"}})
    assert "Changing spec.subnet from '192.168.0.0/16'" in left.run().failures
    assert (essentials(left), leftovers(left)) == (before, [])


def deploy_operator(site, **metadata):
    template = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "manager", "image": "none"}]}}
    site.api.call(
        "POST",
        DEPLOYMENTS,
        {
            "metadata": {"name": OPERATOR, **metadata},
            "spec": {"selector": {"matchLabels": {"a": "b"}}, "template": template},
        },
    )


def run_operator_pod(site):
    spec = {"serviceAccountName": OPERATOR, "containers": [{"name": "manager", "image": "none"}]}
    site.api.call(
        "POST",
        f"/api/v1/namespaces/{DAEMON_HOME}/pods",
        {"metadata": {"name": "manager", "labels": {"control-plane": "controller-manager"}}, "spec": spec},
    )


def hold_operator_lease(site, namespace=DAEMON_HOME):
    spec = {
        "holderIdentity": "laptop",
        "leaseDurationSeconds": 600,
        "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
    }
    site.api.call(
        "POST",
        f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases",
        {"metadata": {"name": "5aaf67fd.fms.io"}, "spec": spec},
    )


@pytest.mark.parametrize("sign_of_life", [deploy_operator, run_operator_pod, hold_operator_lease])
def test_a_run_refuses_while_the_operator_is_alive(site, sign_of_life):
    scale = f"kubectl -n {DAEMON_HOME} scale deployment {OPERATOR} --replicas=0"
    site.add_namespace(DAEMON_HOME)
    sign_of_life(site)
    with pytest.raises(RunError, match="end the process laptop" if sign_of_life is hold_operator_lease else scale):
        site.run()
    assert ("A real run would stop" in site.run(check=True).warnings, site.proxy.writes()) == (True, [])
    if sign_of_life is deploy_operator:
        kubectl(site.api, *scale.split()[1:])
        site.given()


def test_an_operator_in_an_unusual_namespace_is_known_by_its_finalizer(site):
    site.add_namespace("elsewhere")
    hold_operator_lease(site, "elsewhere")
    site.given(network())
    held = {"finalizers": ["finalizers.multinicnetwork.multinic.fms.io"]}
    site.api.call("PATCH", f"{OURS}/multinicnetworks/train", {"metadata": held})
    try:
        with pytest.raises(RunError, match=r"running \(Lease elsewhere/"):
            site.run(network())
    finally:
        site.api.call("DELETE", "/apis/coordination.k8s.io/v1/namespaces/elsewhere/leases")


def test_under_olm_the_daemon_gets_its_own_credentials_first(left):
    owner = {
        "apiVersion": "operators.coreos.com/v1alpha1",
        "kind": "ClusterServiceVersion",
        "name": "multi-nic",
        "uid": "1",
    }
    left.api.call("PATCH", f"{ACCOUNTS}/{OPERATOR}", {"metadata": {"ownerReferences": [owner]}})
    deploy_operator(left, ownerReferences=[owner])
    with pytest.raises(RunError, match=r"multinic\.gitops\.daemon_credentials.*delete its Subscription"):
        left.run()

    done = left.playbook(name="multinic.gitops.daemon_credentials")
    assert (done.returncode, give_daemon_credentials(Run(left).client, check_mode=False)) == (0, [])
    # What OLM's uninstall does.
    for path in (f"{DEPLOYMENTS}/{OPERATOR}", f"{ACCOUNTS}/{OPERATOR}"):
        left.api.call("DELETE", path)

    before = essentials(left)
    left.converge()
    assert (essentials(left), before["daemon set"][2]["template"]["spec"]["serviceAccountName"]) == (
        before,
        "multi-nicd",
    )


def test_an_account_that_is_gone_is_made_anew_without_a_restart(left):
    left.api.call("DELETE", f"{ACCOUNTS}/{OPERATOR}")
    before = essentials(left)
    assert "was gone and is made anew" in left.converge().warnings
    assert (essentials(left), bool(left.api.call("GET", f"{ACCOUNTS}/{OPERATOR}"))) == (before, True)

    kubectl(left.api, "-n", DAEMON_HOME, "rollout", "restart", "daemonset", "multi-nicd")
    restarted = essentials(left)
    assert ("Restart its pods" in left.given().warnings, essentials(left)) == (False, restarted)


def test_what_we_leave_is_valid_under_upstreams_crds(left, conformance):
    left.given()
    left.add_node("worker-6")
    left.converge()
    before = essentials(left)
    for crd in upstream_crds(conformance):
        path = f"{CRDS}/{crd['metadata']['name']}"
        left.api.call("PUT", path, left.api.call("GET", path) | {"spec": crd["spec"]})
    left.wait_until(
        lambda: "serial" not in left.get("cidrs", "ipvlan-l3")["spec"] and "rails" not in left.status("ipvlan-l3")
    )

    for plural in PLURALS:
        for obj in left.api.call("GET", f"{OURS}/{plural}")["items"]:
            # As a new object, because the server lets an update keep fields that are invalid.
            left.api.call("POST", f"{OURS}/{plural}?dryRun=All", obj | {"metadata": {"name": "copy"}})
    assert essentials(left) == before
    assert {"computeResults", "configStatus", "discovery", "lastSyncTime", "message", "routeStatus"} == left.status(
        "ipvlan-l3"
    ).keys()


def test_a_vlan_mode_that_the_operator_never_followed_takes_no_route_away(left):
    before = essentials(left)
    ipam = left.get("multinicnetworks", "ipvlan-l3")["spec"]["ipam"].replace('"l3"', '"l2"')
    left.api.call("PATCH", f"{OURS}/multinicnetworks/ipvlan-l3", {"spec": {"ipam": ipam}})
    assert ("would take away the routes" in left.run().failures, essentials(left)) == (True, before)


def test_a_daemon_set_that_differs_from_its_config_keeps_running_on_its_own_port(left):
    before = essentials(left)
    left.api.call("PATCH", f"{OURS}/configs/multi-nicd", {"spec": {"daemon": {"port": 12000}}})
    assert ("adopting it would restart it" in left.converge().warnings, essentials(left)) == (True, before)


def test_a_network_that_was_refused_at_first_gains_no_rail_later(left):
    path, before = f"{OURS}/multinicnetworks/ipvlan-whereabouts", essentials(left)["nads"]
    for number, node in enumerate(left.fabric.nodes.values(), start=1):
        left.fabric.plug(node, "eth3", "unknown", f"10.0.0.{number}/24")
    for ipam in ("{", left.api.call("GET", path)["spec"]["ipam"]):
        left.api.call("PATCH", path, {"spec": {"ipam": ipam}})
        left.run()
    assert essentials(left)["nads"] == before


def test_the_olm_guard_holds_until_every_daemon_pod_has_restarted(left):
    left.api.call("PATCH", f"{ACCOUNTS}/{OPERATOR}", {"metadata": {"labels": {"olm.owner": "multi-nic"}}})
    spec = {"serviceAccountName": OPERATOR, "containers": [{"name": "daemon", "image": "none"}]}
    left.api.call(
        "POST",
        f"/api/v1/namespaces/{DAEMON_HOME}/pods",
        {"metadata": {"name": "old", "labels": {"app": "multi-nicd"}}, "spec": spec},
    )
    give_daemon_credentials(Run(left).client, check_mode=False)
    with pytest.raises(RunError, match="rollout status"):
        left.run()


def test_a_takeover_that_is_cut_off_again_and_again_loses_nothing(left):
    before, allowance = essentials(left), []
    left.proxy.before = lambda request: (
        Fault(403) if request.is_write and not request.is_lease and not (allowance and allowance.pop()) else None
    )
    for _attempt in range(60):
        allowance[:] = [True] * 3
        with suppress(RunError):
            left.run()
        assert essentials(left) == before
        if allowance:
            break
    assert (left.converge().changes, leftovers(left), essentials(left)) == ({}, [], before)


def test_check_and_diff_show_the_finalizers_and_owners_go_while_the_operator_runs(left):
    deploy_operator(left)
    done = left.playbook("--check", "--diff")
    assert (done.returncode, [request for request in left.proxy.requests if request.is_write]) == (0, [])
    for expected in ("-  - finalizers.ippool.multinic.fms.io", "-  ownerReferences:", "A real run would stop at that"):
        assert expected in done.stdout


def test_afterwards_a_network_can_leave_the_daemon(left):
    before = essentials(left)
    held = {
        (spec["hostName"], entry["namespace"], entry["pod"], entry["address"])
        for spec in before["pools"].values()
        for entry in spec["allocations"]
    }
    for node, namespace, name in {holder[:3] for holder in held}:
        left.add_pod(name, node, "ipvlan-l3", namespace=namespace, phase="Running")
    edit = {"dataPlane": "node", "admission": {"expandedBy": "external"}}
    left.converge()
    left.api.call("PATCH", f"{OURS}/multinicnetworks/ipvlan-l3", {"spec": edit})
    with left.kernel_events("worker-1") as events:
        left.converge()

    leases = {
        (node, found) for node in left.fabric.nodes for found in left.inspect(node)["leases"].get("ipvlan-l3", ())
    }
    assert leases == {(node, address) for node, _namespace, _name, address in held}
    assert (left.blocks("ipvlan-l3"), "deleted route" in events) == (before["blocks"]["ipvlan-l3"], False)
    left.api.call("DELETE", POLICIES[0])
    left.wait_until(lambda: annotation(left.api, "ipvlan-l3", namespace) == "ipvlan-l3")
