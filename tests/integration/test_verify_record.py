"""What a verification leaves in the cluster: the status, Events, metrics, and the quarantine. The probes are real."""

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.api.lease import lease_of
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.kube.conditions import condition_in
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.report.plan_files import Heading
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.outputs import deliver
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.kinds import ROLE
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.steps import backup, verify
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.transport import probing
from tests.integration.test_review import operate
from tests.integration.test_verify import faults, switch_port
from tests.support.builders import network
from tests.support.proxy import Fault
from tests.support.site import LEASE, OURS

QUARANTINE = {"verify_quarantine": True}
NICS = {"node-1": "eth2", "node-2": "ens5f1", "node-3": "enp3s0", "node-4": "eth2"}

# The lab's nodes have their files in memory, and this API server has no mutating policies.
READY = ("True", "ReadyUntilReboot")


@pytest.fixture
def four(site):
    site.add_node("node-4")
    site.given(network())
    return site


def set_port_mtu(site, node, mtu):
    """On the second rail. No visit can see that."""
    site.fabric.switches.ip(f"link set {switch_port(site, node, NICS[node])} mtu {mtu}")


def conditions(site):
    return [
        tuple(condition_in(site.status(), name)[key] for key in ("status", "reason")) for name in ("Ready", "Verified")
    ]


def rails_labelled(site, node):
    labels = site.api.call("GET", f"/api/v1/nodes/{node}")["metadata"]["labels"]
    return sorted(label.rpartition("/")[2] for label in labels if label.startswith("ready."))


def events(site, reason):
    about = (
        site.get("multinicnetworks")["metadata"]["uid"],
        site.api.call("GET", "/api/v1/nodes/node-2")["metadata"]["uid"],
    )
    found = site.api.call("GET", f"/api/v1/namespaces/default/events?fieldSelector=reason={reason}")["items"]
    return [
        (event["type"], event["involvedObject"]["name"]) for event in found if event["involvedObject"]["uid"] in about
    ]


def test_the_result_is_in_the_status_the_metrics_and_events_and_is_not_acted_on(four):
    result, _results = four.verify()
    assert (result.failures, result.changes, conditions(four)) == ("", {}, [READY, ("True", "Passed")])
    assert (four.status()["verification"]["testedNodes"], events(four, "VerificationPassed")) == (
        "4/4",
        [("Normal", "train")],
    )

    set_port_mtu(four, "node-2", 1400)
    result, _results = four.verify()
    run = four.start(check=True, metrics_dir=str(four.home / "metrics"))
    heading = Heading("multinic", False, is_verification=True)
    deliver(ROLE, result.report, heading, run.options, lease_of("multinic", "kube-system"), lambda: run.client)
    text = (four.home / "metrics/multinic_gitops_multinic_verify.prom").read_text()
    assert 'verify_nodes{mode="verify",network="train",rail="1",role="multinic",state="mtu"} 1\n' in text
    assert 'last_run_success{mode="verify",role="multinic"} 0\n' in text
    assert events(four, "VerificationFailed") == [("Warning", "node-2")]

    # The main job keeps the record.
    assert four.given(network()).changes == {}
    (fault,) = four.status()["verification"]["faults"]
    assert (fault["node"], fault["rail"], fault["fault"]) == ("node-2", "10.0.2.0/24", "mtu")
    assert (conditions(four), four.status()["readyNodes"]) == ([READY, ("False", "Failed")], "4/4")

    four.verify(limit=["node-1", "node-3"])
    assert conditions(four)[1] == ("Unknown", "PartlyTested")


def test_a_node_and_rail_that_fail_stay_unready_until_a_verification_passes(four):
    def assert_held():
        status = four.status()
        assert (status["unreadyNodes"], status["avoidedNodes"]) == (["node-2"], {"node-2": [1]})
        assert (rails_labelled(four, "node-2"), conditions(four)[0]) == (["train-0"], ("False", "Degraded"))
        assert status["quarantinedNodes"] == {"node-2": [{"rail": 1, "fault": "mtu"}]}

    set_port_mtu(four, "node-2", 1400)
    result, _results = four.verify(**QUARANTINE)
    assert "Quarantined: node-2 on train-1" in result.report.lines
    # This server has no mutating policies. test_verify_in_full_lab.py sees pods kept away.
    assert "Node node-2: This protection is missing" in result.warnings
    assert_held()

    # Mending it is not enough, whichever way the main job runs.
    set_port_mtu(four, "node-2", 1500)
    for options in ({}, {"quick": True, "quick_visits": 0}, {"limit": ["node-1"]}):
        result = four.given(network(), **options)
        assert ("quarantined for a verification's mtu fault" in result.warnings, result.report.drift) == (True, 0)
        assert_held()
    # Nor is a verification that leaves it out.
    assert faults(four.verify(limit=["node-1", "node-3"], **QUARANTINE)[1]) == []
    assert_held()

    result, _results = four.verify()
    assert (result.failures, "Released: node-2 on train-1" in result.report.lines) == ("", True)
    assert (conditions(four), four.status()["readyNodes"]) == ([READY, ("True", "Passed")], "4/4")
    assert (rails_labelled(four, "node-2"), "quarantinedNodes" in four.status()) == (["train-0", "train-1"], False)
    assert four.given(network()).report.drift == 0


@pytest.mark.slow
def test_a_pair_that_fails_is_repeated_although_the_ring_no_longer_has_it(site):
    def isolate(state):
        """A bridge passes nothing between two ports that are isolated."""
        for node in ("node-1", "node-4"):
            port = switch_port(site, node, NICS[node])
            site.fabric.switches.ip(f"link set {port} type bridge_slave isolated {state}")

    for number in (4, 5, 6, 7, 8):
        site.add_node(f"node-{number}")
    site.given(network())
    isolate("on")
    # Among eight, a node meets those that are one, two and four places away.
    site.verify(limit=["node-1", "node-2", "node-3", "node-4"], **QUARANTINE)
    held = {"node-1": ["node-4"], "node-4": ["node-1"]}
    held = {node: [{"rail": 1, "fault": "path", "peers": peers}] for node, peers in held.items()}
    assert site.status()["quarantinedNodes"] == held
    assert ({node for node, _rail, _fault in faults(site.verify()[1])}, site.status()["quarantinedNodes"]) == (
        set(held),
        held,
    )
    isolate("off")
    assert (site.verify()[0].failures, site.status()["readyNodes"]) == ("", "8/8")


def test_a_fault_of_most_nodes_is_reported_and_not_acted_on(four):
    for node in ("node-1", "node-2", "node-3"):
        four.fabric.switches.ip(f"link set {switch_port(four, node, NICS[node])} nomaster")
    result, _results = four.verify(**QUARANTINE)
    assert "are not acted on, because that would quarantine most of the fleet" in result.failures
    assert (four.status()["readyNodes"], "quarantinedNodes" in four.status()) == ("4/4", False)
    assert conditions(four)[1] == ("False", "Failed")
    assert condition_in(four.status(), "Verified")["message"].endswith("See status.verification.")
    assert {"node-1", "node-2", "node-3"} <= {fault["node"] for fault in four.status()["verification"]["faults"]}

    # The common cause is the switch.
    for node in ("node-1", "node-2", "node-3"):
        four.fabric.switches.ip(f"link set {switch_port(four, node, NICS[node])} master rail1")
    assert (four.verify(**QUARANTINE)[0].failures, conditions(four)[1]) == ("", ("True", "Passed"))


def test_an_edit_that_waits_for_the_main_job_is_not_applied_by_a_verification(four):
    four.api.call("PATCH", f"{OURS}/multinicnetworks/train", {"spec": {"admission": {"requireReadyNode": False}}})
    set_port_mtu(four, "node-2", 1400)
    four.proxy.requests.clear()
    assert "takes effect with the main playbook's next run" in four.verify(**QUARANTINE)[0].warnings
    assert {found.path.partition("?")[0] for found in four.proxy.writes() if not found.is_lease} == {
        f"{OURS}/multinicnetworks/train/status"
    }
    four.given()
    assert four.status()["avoidedNodes"] == {"node-2": [1]}

    # The manual's way to release it by hand.
    four.api.call("PATCH", f"{OURS}/multinicnetworks/train/status", {"status": {"quarantinedNodes": {"node-2": None}}})
    four.given(quick=True, quick_visits=0)
    assert four.status()["readyNodes"] == "4/4"


def test_credentials_that_may_only_read_still_get_the_result(four):
    four.proxy.before = lambda request: Fault(403) if request.is_write else None
    result, results = four.verify()
    assert (result.failures, results["probes"], "verification" in four.status()) == ("", 16, False)
    assert "multinic_verify_record: The result is not in the networks' status" in result.warnings
    result, _results = four.verify(verify_record=False)
    assert (result.failures, "multinic_verify_record" in result.warnings) == ("", False)
    with pytest.raises(RunError, match="With multinic_verify_quarantine, a verification writes to the cluster"):
        four.verify(**QUARANTINE)

    four.proxy.before = lambda request: Fault(403) if request.is_write and not request.is_lease else None
    result, _results = four.verify()
    assert (result.failures, "train: The result is not in its status" in result.warnings) == ("", True)
    assert four.api.call("GET", LEASE)["spec"]["holderIdentity"] == ""


def test_a_run_waits_out_a_verification_that_outlasts_its_patience(site):
    site.given(network())
    verifying, asked = site.start(check=True), []
    verify.begin(verifying.client, verifying.workspace, verifying.options)
    with pytest.raises(RunError, match="still holds"):
        site.start(lease_wait=0)

    def end_it_late(request):
        asked.append(request)
        if len(asked) == 10:
            site.expire_lease()

    site.proxy.before = end_it_late
    site.given(network(), lease_wait=2)


def test_a_pass_does_not_cover_a_later_node_or_edit(site):
    site.given(network())
    site.verify()
    site.given(network())
    assert conditions(site)[1] == ("True", "Passed")
    site.add_node("node-4")
    site.given(network())
    assert conditions(site) == [READY, ("Unknown", "Outdated")]
    site.verify()
    assert conditions(site)[1] == ("True", "Passed")
    site.converge(network(admission={"requireReadyNode": False}))
    assert conditions(site)[1] == ("Unknown", "Outdated")


def test_a_node_whose_first_answer_is_lost_is_not_quarantined(four, monkeypatch):
    keep = probing.keep_answer

    def lose(workspace, host, reply):
        keep(workspace, host, {"msg": "Timed out."} if host == "node-2" and "rails" in reply else reply)

    monkeypatch.setattr(probing, "keep_answer", lose)
    result, _results = four.verify(**QUARANTINE)
    assert ("Timed out" in result.failures, "quarantinedNodes" in four.status()) == (True, False)


@pytest.mark.parametrize("lost", [["multinicnetworks"], ["multinicnetworks", "cidrs"]])
def test_a_restore_brings_the_quarantine_back_unless_a_verification_has_ended_it(four, lost):
    set_port_mtu(four, "node-2", 1400)
    four.verify(**QUARANTINE)
    operate(four, backup.save)
    for plural in lost:
        four.api.call("DELETE", f"{OURS}/{plural}/train")
    assert operate(four, backup.restore).failures == ""
    four.given(network())
    assert (four.status()["unreadyNodes"], rails_labelled(four, "node-2")) == (["node-2"], ["train-0"])

    set_port_mtu(four, "node-2", 1500)
    four.verify()
    assert (operate(four, backup.restore).writes, four.status()["readyNodes"]) == ([], "4/4")
