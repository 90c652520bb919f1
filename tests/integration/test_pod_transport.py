"""The pod transport when things go wrong."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from ansible_collections.multinic.gitops.plugins.module_utils import pod_entry
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.api.lease import Claim, Lease, lease_of
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.state import RUN
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.steps import linger
from lab.kubelet import CONF_DIR, DATA_DIR
from tests.support.builders import L3, network
from tests.support.kubelet_standin import Kubelets, ended
from tests.support.node_pods import FILES, JOBS, NAMESPACE, PODS, leftovers, pods_made, privileges
from tests.support.nodes import labels
from tests.support.proxy import Fault, no_hook
from tests.support.site import LEASE, OURS


def test_each_pod_has_what_its_work_needs_and_no_credentials(site, kubelets):
    extra = {"imagePullSecrets": [{"name": "pull"}], "resources": {"limits": {"memory": "256Mi"}}}
    result = kubelets.run(network(), pod_concurrency=2, pod_spec=extra)
    assert (result.failures, site.status()["readyNodes"], kubelets.most_at_once) == ("", "3/3", 2)
    pods = pods_made(result.writes)
    assert list(map(privileges, pods)) == [([], [])] * 3 + [([], [CONF_DIR])] * 3
    for spec in (pod["spec"] for pod in pods):
        assert spec["automountServiceAccountToken"] is False
        assert spec["activeDeadlineSeconds"] == 180
        assert spec["imagePullSecrets"] == extra["imagePullSecrets"]
        assert spec["containers"][0]["resources"] == extra["resources"]
    assert site.api.token.encode() not in b"".join(request.body for request in result.writes)


def test_a_pod_can_ask_who_has_the_addresses_of_a_network_without_a_subnet(site, kubelets):
    site.fabric.route("rail0", "10.0.1.20/24")
    result = kubelets.run(network(subnet=None, hostBlock=4))
    assert "10.0.1.20 (" in result.failures
    assert privileges(pods_made(result.writes)[-1]) == (["NET_RAW"], [CONF_DIR])


def test_only_the_daemon_plane_and_leaving_it_open_the_table_names_and_the_leases(site, kubelets):
    served = kubelets.run(network(dataPlane="daemon", **L3))
    assert privileges(pods_made(served.writes)[-1]) == (["NET_ADMIN"], [CONF_DIR, "/etc/iproute2"])
    moved = kubelets.run(network(dataPlane="node", admission={"expandedBy": "external"}, **L3))
    assert (served.failures, moved.failures, site.status()["dataPlane"]) == ("", "", "node")
    assert privileges(pods_made(moved.writes)[0]) == ([], [])
    last = pods_made(moved.writes)[-1]
    # The stand-in's nodes have their leases elsewhere, and their records say so.
    recorded = str(site.fabric.nodes[last["spec"]["nodeName"]].data_dir)
    assert privileges(last) == (["NET_ADMIN"], [CONF_DIR, "/etc/iproute2", DATA_DIR, recorded])


@pytest.mark.parametrize(
    ("state", "words"),
    [
        (
            {"waiting": {"reason": "ImagePullBackOff", "message": "denied"}},
            "not start within 1 s (ImagePullBackOff: denied)",
        ),
        ({"waiting": {"reason": "InvalidImageName"}}, "did not start (InvalidImageName)"),
        ({"running": {}}, "did not finish within 1 s"),
        (None, "deleted before it answered"),
        (ended("Traceback\nMemoryError", 1), "Discovery failed: its pod ended with status 1: MemoryError"),
        (ended(pod_entry.ANSWER + pod_entry.pack({"value": {"a": 1}})[:12]), "answer is damaged"),
        (ended(pod_entry.ANSWER + pod_entry.pack({"value": {}})), "lacks the facts"),
        (ended(pod_entry.ANSWER + pod_entry.pack({"error": "No space left"})), "Discovery failed: No space left"),
        (ended(pod_entry.IN_THE_LOG), "log cannot be read"),
    ],
)
def test_a_node_whose_pod_gives_no_answer_is_unknown_not_gone(site, kubelets, state, words):
    kubelets.run(network())
    blocks, facts = site.blocks(), site.get("hostinterfaces", "node-2")
    kubelets.states["node-2", "discover"] = state
    site.proxy.before = lambda request: Fault(403) if "/log?" in request.path else None
    result = kubelets.run(network(), pod_timeout=1, release_after=0)
    assert words in result.failures
    assert "node-1" not in result.failures
    assert (site.blocks(), site.get("hostinterfaces", "node-2")) == (blocks, facts)
    assert site.status()["readyNodes"] == "3/3"


def test_only_linux_nodes_that_match_and_have_a_kubelet_get_a_pod(site, kubelets):
    for name in ("windows", "cpu"):
        site.api.register_node(name, "10.99.0.200")
    for name in (*site.fabric.nodes, "windows"):
        labels = {"gpu": "true", "kubernetes.io/os": "windows" if name == "windows" else "linux"}
        site.api.call("PATCH", f"/api/v1/nodes/{name}", {"metadata": {"labels": labels}})
    silent = {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}
    site.api.call("PATCH", "/api/v1/nodes/node-3/status", silent)
    result = kubelets.run(network(), pod_node_selector="gpu=true", max_unreachable_percent=34)
    assert {pod["spec"]["nodeName"] for pod in pods_made(result.writes)} == {"node-1", "node-2"}
    assert result.failures == ""
    assert "node-3: Unreachable: its kubelet has stopped reporting" in result.warnings


def test_a_failed_batch_stops_the_rollout_and_the_next_run_completes_it(site, kubelets):
    kubelets.states["node-2", "configure"] = ended("", 137)
    result = kubelets.run(network(), batch_size="1")
    assert "node-2: MultiNicNetwork train: Not configured: its pod ended with status 137" in result.failures
    assert "node-3: Not configured: the rollout stopped" in result.failures
    assert site.status()["unreadyNodes"] == ["node-2", "node-3"]
    kubelets.states.clear()
    assert kubelets.run(network(), batch_size="1").changes["node(s) configured"] == 2


def test_check_mode_plans_from_the_stored_facts_and_writes_nothing(site, kubelets):
    kubelets.run(network())
    assert kubelets.run(network(), check=True).changes == {}
    result = kubelets.run(network(), network("second", subnet="172.20.0.0/16"), check=True)
    assert result.writes == []
    assert result.changes["NetworkAttachmentDefinition created"] == 2
    assert "Check mode starts no pod" in result.warnings
    assert "inventory" not in result.warnings


def test_quick_mode_sends_pods_only_to_a_node_that_has_joined_and_three_others(site, kubelets):
    site.add_node("node-4")
    kubelets.run(network())
    assert kubelets.run(network(), quick=True, quick_visits=0).writes == []
    site.add_node("node-5")
    result = kubelets.run(network(), quick=True, quick_visits=0)
    visited = sorted(pod["spec"]["nodeName"] for pod in pods_made(result.writes))
    assert visited == sorted(["node-1", "node-2", "node-3", "node-5"] * 2)
    assert (result.failures, site.status()["readyNodes"]) == ("", "5/5")


def test_a_lingering_run_serves_what_arrives_and_ends_when_another_run_comes(site, kubelets):
    kubelets.run(network(namespaces=None))

    with ThreadPoolExecutor(1) as pool:
        lingering = pool.submit(kubelets.run, linger=600)
        try:
            site.wait_until(lambda: any("watch=" in request.path for request in site.proxy.requests), 240)
            site.add_node("node-4")
            site.wait_until(lambda: site.status()["readyNodes"] == "4/4", 240)
            site.add_namespace("later")
            site.wait_until(lambda: "later/train-0" in site.nads(), 240)
            site.api.call("PATCH", f"{OURS}/multinicnetworks/train", {"spec": {"plugin": {"args": {"mtu": "1400"}}}})
            site.wait_until(lambda: site.files("node-1")["train-0.conflist"]["plugins"][0].get("mtu") == 1400, 240)
        finally:
            other = Lease(site.start(check=True).client, Claim(lease_of("multinic", "kube-system"), "other", None))
            other.acquire(10_000)
            other.release()
        result = lingering.result(timeout=120)
    assert (result.failures, result.changes["HostInterface created"]) == ("", 1)


def test_a_lingering_run_visits_a_node_whose_kubelet_comes_back(site, kubelets):
    def report(status):
        conditions = [{"type": "Ready", "status": status}]
        site.api.call("PATCH", "/api/v1/nodes/node-3/status", {"status": {"conditions": conditions}})

    kubelets.run(network(namespaces=None))
    report("Unknown")
    (site.fabric.nodes["node-3"].conf_dir / "train-0.conflist").unlink()

    with ThreadPoolExecutor(1) as pool:
        lingering = pool.submit(kubelets.run, linger=600, max_unreachable_percent=50)
        try:
            site.wait_until(lambda: any("watch=" in request.path for request in site.proxy.requests), 240)
            site.add_namespace("later")
            site.wait_until(lambda: "later/train-0" in site.nads(), 240)
            report("True")
            site.wait_until(lambda: (site.fabric.nodes["node-3"].conf_dir / "train-0.conflist").exists(), 240)
        finally:
            other = Lease(site.start(check=True).client, Claim(lease_of("multinic", "kube-system"), "other", None))
            other.acquire(10_000)
            other.release()
        result = lingering.result(timeout=120)
    assert (result.failures, "Unreachable" in result.warnings) == ("", False)


@pytest.mark.parametrize("releases", [1, 2], ids=["its first run", "a turn"])
def test_a_lingering_run_notices_another_that_came_and_went_right_after(site, kubelets, monkeypatch, releases):
    """It would otherwise apply its own, older manifests again."""
    other = Lease(site.start(check=True).client, Claim(lease_of("multinic", "kube-system"), "other", None))
    own, serve, is_others = [], site.proxy.after, threading.Event()

    def interpose(request):
        serve(request)
        if request.is_lease and b'"holderIdentity":""' in request.body and not is_others.is_set():
            own.append(request)
            if len(own) == releases:
                is_others.set()
                other.acquire(0)
                other.release()
                is_others.clear()

    monkeypatch.setattr(linger, "RESYNC", 0)
    monkeypatch.setattr(linger, "PAUSE", 0.05)
    site.proxy.after = interpose
    assert kubelets.run(network(), linger=10).failures == ""
    assert len(own) == releases


def leases(site, *holders):
    client = site.start(check=True).client
    return [Lease(client, Claim(lease_of("multinic", "kube-system"), holder, None)) for holder in holders]


@pytest.mark.parametrize("method", ["GET", "PUT"])
def test_a_lease_is_not_retaken_if_another_run_came_and_went_just_before_a_request(bare_site, method):
    def interpose(request):
        if request.method == method:
            bare_site.proxy.before = no_hook
            other.acquire(0)
            other.release()

    own, other = leases(bare_site, "own", "other")
    own.acquire(0)
    released = own.release()
    assert own.is_still(released)
    bare_site.proxy.before = interpose
    assert not own.retake(released)
    assert bare_site.api.call("GET", LEASE)["spec"]["holderIdentity"] == ""


def test_a_lease_is_retaken_despite_a_lost_answer_but_not_after_a_release_whose_answer_was_lost(bare_site):
    """Such a release cannot be told from that of a run that came since."""

    def lose_an_answer():
        faults = iter([Fault(after_commit=True)])
        bare_site.proxy.before = lambda request: next(faults, None) if request.is_write else None

    (own,) = leases(bare_site, "own")
    own.acquire(0)
    released = own.release()
    lose_an_answer()
    assert own.retake(released)
    lose_an_answer()
    assert not own.retake(own.release())
    assert bare_site.api.call("GET", LEASE)["spec"]["holderIdentity"] == ""


def test_a_lingering_run_keeps_pods_off_a_rebooted_node_that_it_cannot_reach(site, kubelets):
    """The lab's nodes have their files in memory."""

    def report_boot(boot_id):
        site.api.call("PATCH", "/api/v1/nodes/node-2/status", {"status": {"nodeInfo": {"bootID": boot_id}}})

    def note_labels(request):
        if any(pod["spec"]["nodeName"] == "node-2" for pod in pods_made([request])):
            at_visits.append(labels(site, "node-2"))

    report_boot("first")
    kubelets.run(network())
    at_visits = []
    with ThreadPoolExecutor(1) as pool:
        lingering = pool.submit(kubelets.run, linger=600)
        try:
            site.wait_until(lambda: any("watch=" in request.path for request in site.proxy.requests), 240)
            kubelets.states["node-2", "discover"] = None
            site.proxy.before = note_labels
            report_boot("second")
            site.wait_until(lambda: site.status().get("unreadyNodes") == ["node-2"], 240)
        finally:
            other = Lease(site.start(check=True).client, Claim(lease_of("multinic", "kube-system"), "other", None))
            other.acquire(10_000)
            other.release()
        assert "It has rebooted" in lingering.result(timeout=120).warnings
    assert (at_visits[0], labels(site, "node-2"), len(labels(site, "node-1"))) == ({}, {}, 2)


def test_a_lingering_run_still_reports_what_its_first_visits_found(site, kubelets, monkeypatch):
    def one_turn(client, workspace, _seconds, _news):
        Lease(client, workspace.require(RUN).claim).acquire(0)
        yield

    monkeypatch.setattr(linger, "_turns", one_turn)
    kubelets.run(network())
    (site.fabric.nodes["node-1"].conf_dir / "train-0.conflist").unlink()
    kubelets.states["node-2", "discover"] = ended("Traceback", code=1)
    result = kubelets.run(network(), linger=600)
    assert (result.failures.count("node-2: Discovery failed"), result.warnings.count("Drift: ")) == (1, 1)


def test_lingering_over_an_inventory_is_refused_before_any_write(site):
    with pytest.raises(RunError, match="Set multinic_transport=pod"):
        site.run(network(), linger=60)
    assert site.nads() == []


def test_the_next_run_deletes_what_a_killed_one_left_and_nothing_else(site, kubelets):
    kubelets.run(network())
    site.api.call("POST", FILES, {"metadata": {"name": "theirs"}})
    site.proxy.before = lambda request: Fault(403) if request.method == "DELETE" else None
    with suppress(RunError):
        kubelets.run(network())
    assert len(leftovers(site.api)) == 6
    site.proxy.before = no_hook
    assert kubelets.run(network()).failures == ""
    assert site.api.call("DELETE", f"{FILES}/theirs")


def test_a_create_whose_answer_is_lost_makes_no_second_object(site, kubelets):
    kubelets.run(network())
    seen = set()

    def lose_the_first_answer(request):
        if request.method == "POST" and request.path in (PODS, FILES, JOBS) and request.body not in seen:
            seen.add(request.body)
            return Fault(after_commit=True)
        return None

    site.proxy.before = lose_the_first_answer
    assert kubelets.run(network()).failures == ""
    assert len({json.loads(body)["metadata"]["name"] for body in seen if b"hostNetwork" in body}) == 3


def test_a_namespace_that_forbids_such_pods_is_named_with_the_fix(site, kubelets):
    site.add_namespace(NAMESPACE)
    labels = {"pod-security.kubernetes.io/enforce": "baseline"}
    site.api.call("PATCH", f"/api/v1/namespaces/{NAMESPACE}", {"metadata": {"labels": labels}})
    with pytest.raises(RunError, match=r"violates PodSecurity.*enforce=privileged"):
        kubelets.run(network())


@pytest.mark.parametrize(
    ("option", "value"),
    [
        *(("pod_image", value) for value in ("", "python 3")),
        ("pod_namespace", "../default"),
        ("pod_timeout", 0),
        ("pod_concurrency", -1),
        *(("pod_node_selector", value) for value in ("a b c", "gpu=ture")),
        *(("pod_spec", value) for value in ({"hostPID": True}, {"securityContext": "root"}, {"resources": []})),
        *(("cni_conf_dir", value) for value in ("", "/etc/cni/net.d")),
        ("cni_data_dir", "leases"),
        ("rt_tables", "/rt_tables"),
    ],
)
def test_a_bad_variable_is_named_before_anything_is_written(bare_site, option, value):
    with pytest.raises(RunError, match=f"multinic_{option}"):
        Kubelets(bare_site).run(network(), **{option: value})
    assert bare_site.proxy.writes() == []


def test_the_kubelet_is_asked_to_make_no_directory(kubelets):
    """On Talos it has /etc/cni read-only. It leaves a hostPath without a type to the container runtime."""
    pods = pods_made(kubelets.run(network()).writes)
    paths = [volume["hostPath"] for pod in pods for volume in pod["spec"]["volumes"] if "hostPath" in volume]
    assert {"path": CONF_DIR} in paths
    assert [found for found in paths if "type" in found] == []
