"""Interfaces cost money: none is made twice or left behind, and those of others are never touched."""

import itertools
import os
import signal
import warnings

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.api import lease
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.change_log import report_of
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.journal import StepRecord
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.outputs import whole_run
from ansible_collections.multinic.gitops.plugins.plugin_utils.eni.steps import run
from lab.cloud.region import Refused
from lab.cloud.server import HangUp
from tests.support.cluster import wait_until
from tests.support.eni_site import API, NEVER, OURS, QUICK, K, network, networking
from tests.support.proxy import Fault, no_hook

OLD = 9000
MOST = {"vSwitchSelectOptions": {"vSwitchSelectionPolicy": "most"}}


def killed_at(eni, number):
    """SIGKILLs a run once its nth call has had its effect, before the answer. False if it made fewer calls.

    A call is any request to the cloud, or a write to a PodENI.
    """
    calls, (gate, opener) = itertools.count(1), os.pipe()

    def count(*_call):
        if next(calls) == number:
            os.kill(child, signal.SIGKILL)

    # Before the fork: without a hook, the child would skip the proxy and share this process's connections.
    eni.cloud.after = count
    eni.cluster.proxy.after = lambda request: request.is_write and "/podenis" in request.path and count()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if child == 0:
        try:
            os.read(gate, 1)
            os._exit(1 if eni.run().failures else 0)
        finally:
            os._exit(2)

    os.write(opener, b"!")
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    eni.cloud.after, eni.cluster.proxy.after = lambda *call: None, no_hook
    os.close(gate)
    os.close(opener)
    eni.free_lease()
    assert code in (0, -signal.SIGKILL)
    return code != 0


def at_every_call(eni, arrange, verify, at_least):
    for number in range(1, 60):
        arrange()
        was_killed = killed_at(eni, number)
        verify()
        if not was_killed:
            assert number > at_least
            return
    raise AssertionError("the run never ended")


@pytest.fixture
def own_connections(monkeypatch):
    """The SDK shares its connections within a process, and a forked run must not inherit them."""
    from darabonba.core import DaraCore

    fork = os.fork

    def fork_afresh():
        DaraCore._sessions.clear()
        return fork()

    monkeypatch.setattr(os, "fork", fork_afresh)


@pytest.mark.usefixtures("own_connections")
@pytest.mark.slow
def test_a_kill_at_every_call_of_a_creation_and_of_a_release(eni):
    """Each creation tips `most` to the other vSwitch, so a run that chose again would create again."""

    def finish():
        assert eni.run().failures == ""

    for number in range(1, 60):
        before = len(eni.region.created)
        eni.add_pod("web", *(network(name, ["vsw-a1", "vsw-a2"], **MOST) for name in ("eth0", "eth1")))
        in_creation = killed_at(eni, number)
        finish()
        assert (
            [found["eni"]["id"] for found in eni.served("web")] == eni.region.created[before:] == list(eni.interfaces())
        )
        eni.remove_pod("web")
        in_release = killed_at(eni, number)
        finish()
        assert (eni.interfaces(), eni.record("web")) == ({}, None)
        if not (in_creation or in_release):
            break
    assert 12 <= number < 59


@pytest.mark.usefixtures("own_connections")
@pytest.mark.slow
def test_a_kill_at_every_call_of_a_move_keeps_the_fixed_address(eni):
    nodes = itertools.cycle(("a2", "a"))
    eni.add_pod("db-0", network(allocationType=NEVER))
    eni.run()
    allocations = eni.served("db-0")

    def arrange():
        eni.remove_pod("db-0")
        eni.add_pod("db-0", network(allocationType=NEVER), node=next(nodes))

    def verify():
        assert eni.run().failures == ""
        assert (eni.served("db-0"), len(eni.region.created)) == (allocations, 1)

    at_every_call(eni, arrange, verify, at_least=12)


@pytest.mark.usefixtures("own_connections")
@pytest.mark.slow
def test_a_kill_at_every_call_leaks_nothing_when_the_pod_goes_meanwhile(eni):
    def verify():
        eni.remove_pod("web")
        assert eni.run().failures == ""
        assert (eni.interfaces(), eni.record("web")) == ({}, None)

    at_every_call(eni, lambda: eni.add_pod("web"), verify, at_least=9)


@pytest.mark.usefixtures("own_connections")
def test_the_token_finds_an_interface_that_no_list_shows_yet(eni):
    eni.region.list_lag, eni.region.vswitches["vsw-a1"].free = 1000, 1
    eni.add_pod("web", network(vswitches=["vsw-a1", "vsw-a2"]))
    assert killed_at(eni, 5)
    (name,) = eni.region.created

    def show_once_attaching(call, _answer):
        if eni.region.enis[name].body["Status"] != "Available" and not call.is_write:
            eni.region.enis[name].visible_at = 0

    eni.cloud.after = show_once_attaching
    eni.converge()
    assert [found["eni"]["id"] for found in eni.served("web")] == eni.region.created
    assert len({call.query["ClientToken"] for call in eni.cloud.writes()[:2]}) == 1


def test_the_first_answer_to_every_write_is_lost(eni):
    answered = set()

    def lose_in_the_cloud(call, _answer):
        if call.is_write and call.action not in answered:
            answered.add(call.action)
            raise HangUp

    def lose_in_the_cluster(request):
        if request.is_write and "/podenis" in request.path and request.body not in answered:
            answered.add(request.body)
            return Fault(after_commit=True)
        return None

    eni.cloud.after, eni.cluster.proxy.before = lose_in_the_cloud, lose_in_the_cluster
    eni.add_pod("web")
    eni.converge()
    assert [found["eni"]["id"] for found in eni.served("web")] == eni.region.created
    eni.remove_pod("web")
    eni.converge()
    assert (eni.interfaces(), eni.record("web")) == ({}, None)


def test_a_token_that_the_cloud_has_given_up_on_is_replaced(eni):
    def refuse_the_first_token(call):
        if call.is_write and call.query.get("ClientToken") == eni.cloud.writes()[0].query["ClientToken"]:
            raise Refused(400, "IdempotentFailed")

    eni.cloud.before = refuse_the_first_token
    eni.add_pod("web")
    eni.converge()
    assert [found["eni"]["id"] for found in eni.served("web")] == eni.region.created


def test_attachments_that_fall_back_or_hang_and_a_full_quota(eni):
    eni.add_pod("web")
    eni.region.quota = len(eni.region.enis)
    assert "MaxEniCountExceeded" in eni.run().failures
    eni.region.quota, eni.region.failing_attachments = 100, 4
    assert "tried 3 times, and did not hold" in eni.run(attempts=3).failures
    eni.region.delay = 1000
    assert "is still Attaching after 0.05 s" in eni.run(cloud_timeout=0.05).failures
    (interface,) = (eni.region.enis[name] for name in eni.region.created)
    eni.region.delay, interface.pending = 0, (0, interface.pending[1])
    eni.converge()
    eni.served("web")


def test_a_podeni_cannot_reach_the_interfaces_of_others(eni):
    eni.add_pod("victim")
    eni.run()
    attached = {"Status": "InUse", "InstanceId": "i-a"}
    theirs = [
        eni.region.add_eni("vsw-a1", {}, age=OLD),
        eni.region.add_eni("vsw-a1", OURS | {"ack.aliyun.com": "c-other"}, age=OLD, **attached),
        eni.region.add_eni("vsw-a1", OURS | {"creator": "terway"}, age=OLD),
        eni.region.add_eni("vsw-a1", OURS, age=OLD, Type="Trunk", **attached),
        eni.served("victim")[0]["eni"]["id"],
    ]
    for number, name in enumerate(theirs):
        eni.add_record(f"gone-{number}", [{"eni": {"id": name}}], {"phase": "Bind", "instanceID": "i-a"})
        uid = eni.add_pod(f"wants-{number}", node="a2")["metadata"]["uid"]
        eni.add_record(
            f"wants-{number}", [{"eni": {"id": name}}], {"phase": "Binding"}, annotations={K + "pod-uid": uid}
        )
    assert eni.run(leak_min_age=0).failures.count("so it is left alone") == 5
    assert (eni.actions(), eni.record("gone-0")) == (["Create", "Attach"], None)
    eni.served("victim")


def member_of(eni, node):
    trunk = next(
        name
        for name, found in eni.region.enis.items()
        if (found.body["Type"], found.body["InstanceId"]) == ("Trunk", f"i-{node}")
    )
    attachment = {"InstanceId": f"i-{node}", "TrunkNetworkInterfaceId": trunk, "DeviceIndex": 50}
    return {"Status": "InUse", "Type": "Member", "Attachment": attachment}


def test_leaks_are_shown_in_check_mode_and_then_collected_and_nothing_else_is(eni):
    add, owner = eni.region.add_eni, {"multinic.fms.io/owner": "pod/deleted/web"}
    eni.region.longest_page = 3
    eni.region.add_instance("i-stranger", "ecs.lab.large", "vsw-a1", trunk=True)
    leaks = {
        add("vsw-a1", OURS, age=OLD),
        add("vsw-a1", OURS, age=OLD, **member_of(eni, "a")),
        add("vsw-a1", OURS | owner, age=OLD, Status="InUse", InstanceId="i-x"),
    }
    add("vsw-a1", OURS, age=500)
    add("vsw-a1", {}, age=OLD)
    add("vsw-a1", OURS | {"ack.aliyun.com": "c-other"}, age=OLD)
    add("vsw-a1", {"ack.aliyun.com": "c-lab"}, age=OLD)
    add("vsw-a1", OURS, age=OLD, **member_of(eni, "stranger"))
    add("vsw-a1", OURS, age=OLD, Status="InUse", InstanceId="i-x")
    kept, pooled, cached = (add("vsw-a1", OURS, age=OLD) for _one in range(3))
    eni.add_record("db-0", [{"eni": {"id": kept}, "allocationType": NEVER}], {"phase": "Unbind"})
    eni.api.call("POST", f"{API}/nodes", {"apiVersion": API[6:], "kind": "Node", "metadata": {"name": "a"}})
    pool = {"networkInterfaces": {pooled: {"id": pooled, "status": "InUse"}}}
    eni.api.call("PATCH", f"{API}/nodes/a/status", {"status": pool})
    note = {"kind": "NetworkInterface", "metadata": {"name": cached}, "spec": {"managePolicy": {"cache": True}}}
    eni.api.call("POST", f"{API}/networkinterfaces", note | {"apiVersion": API[6:]})
    before = set(eni.interfaces())

    checked = eni.run(check=True, max_leak_percent=70)
    assert {line.split()[2] for line in checked.report.lines if line.startswith("Leak: delete")} == leaks
    assert eni.actions() == []
    assert eni.converge(max_leak_percent=70).changes == checked.changes
    assert set(eni.interfaces()) == before - leaks


def test_a_running_pod_keeps_a_terway_interface_that_no_record_names(eni):
    name = eni.region.add_eni("vsw-a1", OURS, age=OLD, **member_of(eni, "a"))
    eni.add_pod("web")
    address = {"status": {"podIP": eni.interfaces()[name]["PrivateIpAddress"]}}
    eni.api.call("PATCH", "/api/v1/namespaces/default/pods/web/status", address)
    eni.converge()
    assert (eni.served("web")[0]["eni"]["id"], eni.actions()) == (name, [])


def test_the_leak_brake(eni):
    for _one in range(3):
        eni.region.add_eni("vsw-a1", OURS, age=OLD)
    assert "3 of this cluster's 3 interfaces look leaked" in eni.run().failures
    assert eni.actions() == []
    eni.converge(max_leak_percent=100)
    assert eni.interfaces() == {}


@pytest.mark.parametrize("spared", ["on unknown nodes", "young"])
def test_the_brake_counts_what_would_be_spared_as_with_a_wrong_kubeconfig(eni, spared):
    eni.region.add_instance("i-stranger", "ecs.lab.large", "vsw-a1", trunk=True)
    for _one in range(7):
        eni.region.add_eni(
            "vsw-a1", OURS, **({"age": 5} if spared == "young" else {"age": OLD} | member_of(eni, "stranger"))
        )
    assert eni.run().failures == ""
    for _one in range(3):
        eni.region.add_eni("vsw-a1", OURS, age=OLD)
    assert "10 of this cluster's 10 interfaces look leaked" in eni.run().failures
    assert eni.actions() == []


@pytest.mark.parametrize(("percent", "left"), [(50, ["db-0", "stays", "web-0", "web-1"]), (75, ["db-0", "stays"])])
def test_podenis_that_vanish_under_a_lingering_run_meet_the_brake_and_keep_fixed_addresses(
    eni, monkeypatch, percent, left
):
    eni.add_pod("db-0", network(allocationType=NEVER))
    for name in ("stays", "web-0", "web-1"):
        eni.add_pod(name, node="a2")
    eni.converge()

    def rounds(_driver, _seconds, _kinds, matters):
        yield 0
        wait_until(lambda: not matters.__self__.dispatcher.active)
        for name in ("db-0", "web-0", "web-1"):
            eni.api.call("DELETE", eni.path(name))
            eni.remove_pod(name)
        yield from (1, 2)

    monkeypatch.setattr(run, "rounds", rounds)
    result = eni.run(max_leak_percent=percent)
    owners = sorted(eni.region.enis[name].tags["multinic.fms.io/owner"] for name in eni.interfaces())
    assert owners == [f"pod/default/{name}" for name in left]
    assert ("3 of this cluster's 4 interfaces look leaked" in result.failures) == (percent == 50)


@pytest.mark.parametrize("broken", ["second page", "empty answer", "circle", "podenis", "pods"])
def test_an_incomplete_list_changes_nothing(eni, broken):
    def break_page(call, answer):
        if "NextToken" in call.query and broken == "second page":
            raise Refused(500, "InternalError")
        if "NextToken" in call.query and broken == "empty answer":
            answer.clear()
        if "NextToken" in call.query and broken == "circle":
            answer["NextToken"] = call.query["NextToken"]

    eni.region.longest_page, eni.cloud.after = 3, break_page
    eni.cluster.proxy.before = lambda request: Fault(500) if f"/{broken}?" in request.path else None
    eni.region.add_eni("vsw-a1", OURS, age=OLD)
    eni.add_pod("web")
    with pytest.raises(RunError, match="Nothing was changed"):
        eni.run()
    assert (eni.actions(), eni.record("web")) == ([], None)


def test_a_run_that_is_cut_short_reports_its_error_and_what_it_did(eni):
    def refuse_the_second_round(request):
        return Fault(403) if "/podenis?" in request.path and "Attach" in eni.actions() else None

    eni.add_pod("web")
    client, workspace, options = eni.cluster.begin("eni", **eni.options | QUICK | {"linger": 60})
    eni.cluster.proxy.before = refuse_the_second_round
    eni.cloud.after = lambda call, answer: call.action.startswith("Attach") and eni.remove_pod("web")
    with pytest.raises(RunError, match="Cannot list podenis") as raised:
        run.converge(client, workspace, options)
    report = whole_run(report_of(workspace), [StepRecord(0, error=str(raised.value))])
    assert (report.has_failed, report.is_complete) == (True, False)
    assert "1 interface created" in report.text(False)
    assert "FAILED: Run: Cannot list podenis" in report.text(False)
    assert "Nothing was changed" not in report.text(False)


def test_a_round_that_is_cut_short_reports_its_own_writes(eni):
    client, workspace, options = eni.cluster.begin("eni", [networking("cut-short")], **eni.options | QUICK)
    eni.cluster.proxy.before = lambda request: Fault() if "/cut-short/status" in request.path else None
    with pytest.raises(RunError, match="No usable answer"):
        run.converge(client, workspace, options)
    assert report_of(workspace).counts["PodNetworking created"] == 1


def test_check_mode_may_take_longer_than_a_lease_lasts(eni, monkeypatch):
    monkeypatch.setattr(lease, "DURATION", 0)
    eni.add_pod("web")
    assert eni.run(check=True).changes["interface(s) created"] == 1


def test_a_paused_podeni_is_left_as_it_is(eni):
    eni.add_pod("web")
    eni.run()
    eni.api.call("PATCH", eni.path("web"), {"metadata": {"annotations": {"multinic.fms.io/paused": "evidence"}}})
    eni.remove_pod("web")
    result = eni.run(leak_min_age=0)
    assert (result.writes, len(eni.interfaces())) == ([], 1)
    assert "Paused (evidence)" in result.warnings


def test_the_longest_names_fit_in_tags_and_labels(eni):
    node, names = "n" * 70, ["p" * 252 + last for last in "ab"]
    eni.add_node(node)
    for name in names:
        eni.add_pod(name, node=node)
    eni.converge()
    assert [eni.phase(name) for name in names] == ["Bind"] * 2
    assert len({eni.region.enis[name].tags["multinic.fms.io/owner"] for name in eni.region.created}) == 2
