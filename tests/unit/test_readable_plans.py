"""What people read of a run: its changes in order and once each, and one message for each cause."""

from dataclasses import replace

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import Finding, failure
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.kube import changes, kinds
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.kube.objects import SOURCE, with_metadata
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.report.diff import compare
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.report.plan_files import Heading, plan_markdown
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.report.summary import Effect, Entry, Report
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.report.terminal import plan_lines
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.journal import StepRecord
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.run.outputs import whole_run
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.kinds import NAD, NETWORK, NODE

TRAIN = "MultiNicNetwork train"


def applied(kind, obj, before=None):
    live = before and changes.apply("multinic", kind, before, None, "")[0].desired
    return changes.apply("multinic", kind, obj, live, "subject")


def edit(name, before, after):
    old, new = (with_metadata(NETWORK.new(name, spec=spec), None, {SOURCE: "default"}) for spec in (before, after))
    return applied(NETWORK, new, old)


def report_of(*groups):
    report = Report()
    report.count(change for group in groups for change in group)
    return report


def shown(report, check_mode=True):
    return "\n".join(plan_lines(report, check_mode, with_diffs=True))


def test_a_plan_starts_with_the_edit_and_the_pods_and_shows_like_changes_once():
    nads = [applied(NAD, NAD.new("train-0", f"team-{number}", spec={"config": "{}"}))[0] for number in range(500)]
    gone = [change for made in nads[:12] for change in changes.delete("multinic", NAD, made.desired, "")]
    report = report_of(gone, nads[12:], edit("train", {"host": {"mtu": 1500}}, {"host": {"mtu": 9000}}))
    report.pods = ["train: 2 pods would keep the old MTU."]

    for text in (shown(report), plan_markdown(report, Heading("multinic", True))):
        places = [text.index(part) for part in ("+    mtu: 9000", "old MTU", "12 NetworkAtt", "+  config:")]
        assert (places, text.count("+  config:"), len(text.splitlines()) < 60) == (sorted(places), 1, True)
    assert "The same for 487 more: " in shown(report)
    assert (
        plan_lines(report, False, with_diffs=False)[0] == f"Edit: {TRAIN} configured: spec.host.mtu from 1500 to 9000"
    )


def test_edits_with_other_values_are_each_shown_and_so_is_one_line_of_a_text():
    text = "line\n" * 200
    report = report_of(edit("a", {"mtu": 1}, {"mtu": 2}), edit("b", {"mtu": 1}, {"mtu": 3}))
    report.count(edit("c", {"text": text}, {"text": text + "more\n"}))
    assert [line for line in shown(report).splitlines() if line[:2] == "+ "] == ["+  mtu: 2", "+  mtu: 3", "+    more"]


def test_an_object_that_a_run_writes_twice_is_listed_once():
    first, second = (kinds.CONFIG_MAP.new("a", "default", data={"key": value}) for value in ("one", "two"))
    report = report_of(applied(kinds.CONFIG_MAP, first), applied(kinds.CONFIG_MAP, second, first))
    assert ("+  key: two" in shown(report), "one" in shown(report)) == (True, False)
    assert report.text(True) == "Would change: 1 ConfigMap to be created"


def test_a_label_that_is_taken_off_a_node_shows():
    live = {"metadata": {"name": "a", "uid": "1", "labels": {"ours": "true", "theirs": "true"}}}
    assert "\n-    ours: 'true'\n" in shown(report_of(changes.set_mark(NODE, live, "labels", "ours", None)))


def test_a_servers_defaults_neither_show_as_removed_nor_restart_pods():
    def daemon_set(**container):
        template = {"spec": {"containers": [{"name": "main", **container}]}}
        return kinds.DAEMON_SET.new("plugin", "default", spec={"template": template})

    # As the API server records an apply of name, image and args.
    own = {'k:{"name":"main"}': {".": {}, "f:name": {}, "f:image": {}, "f:args": {}}}
    fields = {"f:spec": {"f:template": {"f:spec": {"f:containers": own}}}}
    live = daemon_set(image="a", args=["-v"], imagePullPolicy="Always")
    live["metadata"]["managedFields"] = [{"manager": "multinic.gitops", "operation": "Apply", "fieldsV1": fields}]

    same, other = (
        shown(report_of(changes.apply("multinic", kinds.DAEMON_SET, daemon_set(image="a", **args), live, "")))
        for args in ({"args": ["-v"]}, {})
    )
    assert ("imagePullPolicy" in same + other, "The pods of" in same) == (False, False)
    assert ("- -v\n" in other, "The pods of DaemonSet default/plugin would be replaced." in other) == (True, True)


def test_a_thousand_nodes_files_are_shown_once_and_an_odd_nodes_apart():
    def effect(number, field):
        files = (compare(f"/etc/train-{rail}.conflist", "", f'"{field}": "eth{number}"\n') for rail in range(8))
        return Effect(f"Node n{number}", "node", "configured", (), tuple(files))

    report = Report()
    report.note(effect(number, "mtu" if number == 500 else "master") for number in range(1000))
    text = shown(report)
    assert (text.count("+++ after"), "with their own values, for 7991 more" in text) == (2, True)
    assert '+++ after: /etc/train-0.conflist on Node n500\n+"mtu"' in text


def test_one_cause_on_many_rails_networks_and_nodes_is_one_message():
    cause = "/opt/cni/bin lacks the CNI plugin macvlan. Install it."
    findings = [
        Finding(f"Node {node}", f"Rail {rail}: {cause}", True, f"MultiNicNetwork {name}", rail=rail)
        for node in ("a", "b")
        for name, rails in (("store", ["nfs"]), ("train", ["east", "west"]))
        for rail in rails
    ]
    assert Report(findings=findings).failures() == [
        f"Node a, Node b: MultiNicNetwork store: Rail nfs; {TRAIN}: Rails east, west: {cause}"
    ]


def test_messages_that_differ_only_in_values_are_one_that_keeps_every_value():
    findings = [failure(f"Node {node}", f"{nic} has no carrier. Check it.") for node, nic in ("a1", "b2", "c2")]
    findings += [failure("Node d", "4 is down. Check it."), replace(findings[0], fails=False)]
    assert Report(findings=findings).failures() == [
        "Node a: 1 has no carrier. Check it. Likewise: Node b, Node c (2).",
        "Node d: 4 is down. Check it.",
    ]


def test_a_failure_on_a_thousand_hosts_names_them_all_only_with_more_verbosity():
    hosts = [f"Host gpu-{number:04}" for number in range(1000)]
    report = Report(findings=[failure(host, "Denied.") for host in hosts])
    report.findings += [failure(host, f"No route to {place // 2}.") for place, host in enumerate(hosts)]
    _changed, alike, likewise, hint = report.text(False).splitlines()
    assert (alike.endswith("gpu-0009 and 990 more: Denied."), likewise.endswith("and 978 more.")) == (True, True)
    assert (len(alike + likewise) < 1000, hint.startswith("With -v")) == (True, True)
    verbose = report.text(False, is_verbose=True)
    assert ({verbose.count(host) for host in hosts}, "With -v" in verbose) == ({2}, False)


def test_only_a_change_to_every_item_of_a_list_takes_the_place_of_its_diff():
    def ledger(*mtus):
        return {
            "rails": [
                {"hosts": [{"name": name, "mtu": mtu} for name, mtu in zip("ab", rail, strict=True)]} for rail in mtus
            ]
        }

    def plan(*mtus):
        return shown(Report(entries=[Entry("configured", "CIDR", "", "train", ledger((1, 1), (1, 1)), ledger(*mtus))]))

    assert "configured: rails[1].hosts[*].mtu from 1 to 2\n" in plan((1, 1), (2, 2))
    assert plan((1, 2), (1, 2)).count("+  - {mtu: 2, name: b}") == 2


def test_a_message_that_quotes_each_hosts_name_is_one_cause():
    said = 'Unreachable: Data could not be sent to remote host "{}".'
    findings = [failure(f"Host {name}", said.format(name)) for name in ("ash", "birch", "cedar")]
    assert Report(findings=findings).failures() == [f"Host ash: {said.format('ash')} Likewise: Host birch; Host cedar."]


def test_an_error_that_a_task_has_left_to_the_report_is_never_lost_and_never_said_twice():
    steps = [StepRecord(0, [], text, True, host) for text, host in (("No route.", "a"), ("Denied.", "b"), ("401", ""))]
    report = whole_run(Report(findings=[failure("Node a", "Discovery failed: No route.")]), steps)
    assert report.text(False).splitlines()[1:] == [
        "Warning: Host b: Denied.",
        "FAILED: Node a: Discovery failed: No route.",
        "FAILED: Run: 401",
    ]
