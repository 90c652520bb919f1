"""What a plan says of running pods, and advice that is followed to the letter."""

import re

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.report.plan_files import Heading, plan_markdown
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.report.terminal import plan_lines
from tests.support.builders import network, sized
from tests.support.site import OURS

RAILS = {"rails": [{"name": "a", "supernet": "10.0.1.0/24"}, {"name": "b", "supernet": "10.0.2.0/24"}]}
IN_USE = {"allow_removal_in_use": ["train"]}


def lead(result, check_mode=True):
    assert result.failures == ""
    return "\n".join(plan_lines(result.report, check_mode, with_diffs=False))


def test_a_plan_says_who_is_interrupted_and_who_keeps_the_old_settings(site):
    """tests/unit/test_refusals.py has the edits that leave the NICs alone."""
    site.given(network(**RAILS))
    site.add_pod("both", "node-1", "train-0,train-1")
    site.add_pod("first", "node-2", "train-0")
    every = "2 pods (default/both, default/first) would "
    for fields, options, expected in (
        ({"host": {"mtu": 9000}}, {}, every + "keep the old MTU of 1500 until restarted. New pods would get 9000."),
        ({"host": {"mtu": 1400}}, IN_USE, every + "be interrupted by the drop of the NICs' MTU from 1500 to 1400."),
    ):
        assert f"Pods: train: {expected}" in lead(site.run(network(**RAILS | fields), check=True, **options))
    other = network("other", subnet="172.20.0.0/16")
    assert every + "be interrupted by the network's removal." in lead(site.run(other, check=True, **IN_USE))
    assert lead(site.run(network(**RAILS), check=True)) == ""


def test_an_edit_that_kubectl_has_made_leads_the_plan_too(site):
    site.create(network())
    site.given()
    site.api.call("PATCH", f"{OURS}/multinicnetworks/train", {"spec": {"plugin": {"args": {"mtu": "1400"}}}})
    assert lead(site.run(), check_mode=False).splitlines() == [
        "Edit: MultiNicNetwork train has been edited in the cluster: spec.plugin.args.mtu set to 1400",
        "Pods: train: no pod is running on it.",
    ]


def test_a_plan_that_a_brake_holds_starts_with_the_edit(site):
    site.given(network())
    site.add_pod("user", "node-1", "train-0")
    renumbered = network(subnet="172.20.0.0/16")
    edit = "spec.subnet from 192.168.0.0/16 to 172.20.0.0/16"
    for check, verb in ((True, "would not be configured"), (False, "not configured")):
        report = site.run(renumbered, check=check).report
        assert plan_lines(report, check, with_diffs=False) == [f"Edit: MultiNicNetwork train {verb}: {edit}", ""]
        assert (report.has_failed, report.drift) == (True, 0)
    text = plan_markdown(report, Heading("multinic", False))
    assert text.index("### Edits") < text.index("+  subnet: 172.20.0.0/16") < text.index("### Failures")

    site.api.call("PATCH", f"{OURS}/multinicnetworks/train", {"spec": {"subnet": "172.20.0.0/16"}})
    assert plan_lines(site.run(check=True).report, True, with_diffs=False)[0] == (
        f"Edit: MultiNicNetwork train has been edited in the cluster, and the edit is held back: {edit}"
    )


def test_a_plan_that_the_prune_brake_holds_names_what_has_left_the_manifests(site):
    networks = [network(name, subnet=f"172.{20 + place}.0.0/16") for place, name in enumerate("abc")]
    site.given(*networks)
    result = site.run(networks[0], check=True)
    assert plan_lines(result.report, True, with_diffs=False)[:-1] == [
        f"Edit: MultiNicNetwork {name} would not be deleted" for name in "bc"
    ]
    assert "so nothing would be removed." in result.failures


def test_the_ledger_takes_one_line_of_an_mtu_edits_plan(site):
    site.given(network(**RAILS))
    lines = plan_lines(site.run(network(**RAILS, host={"mtu": 1500}), check=True).report, True, with_diffs=True)
    (line,) = (line for line in lines if "CIDR train" in line)
    assert line.endswith("format from 1 to 1.1, spec.cidr[*].hosts[*].host.mtu set to 1500"), "\n".join(lines)

    site.given(network(**RAILS, host={"mtu": 1500}))
    lines = plan_lines(site.run(network(**RAILS, host={"mtu": 9000}), check=True).report, True, with_diffs=True)
    assert [line for line in lines if "CIDR train" in line] == [
        "CIDR train would be configured: spec.cidr[*].hosts[*].host.mtu from 1500 to 9000"
    ], "\n".join(lines)


def test_the_nics_of_a_network_with_a_damaged_ledger_are_not_called_unselected(site):
    site.given(network())
    site.api.call("PATCH", f"{OURS}/cidrs/train", {"spec": {"acceptedSpec": '{"plugin": 1}'}})
    text = site.run(network()).report.text(False)
    assert ("CIDR train is damaged" in text, "no network selects it" in text) == (True, False), text


def test_check_mode_says_what_would_happen_where_a_run_says_what_has(site):
    site.given(network())
    site.add_pod("user", "node-1", "train-0")
    site.api.call("DELETE", f"{OURS}/cidrs/train")
    options = {"decommission_nodes": ["node-1", "node-3"], "allow_renumber": ["train"]}
    predicted, done = (site.run(network(), check=check, **options).report.text(check) for check in (True, False))
    for would, has in (
        ("and would be rebuilt", "and is rebuilt"),
        ("node-1: It would not be decommissioned", "node-1: It was not decommissioned"),
        ("node-3: It would be decommissioned.", "node-3: Decommissioned."),
        ("A real run would not need it", "This run did not need it"),
        ("Would change: ", "Changed: "),
    ):
        assert (would in predicted, has in predicted, would in done, has in done) == (True, False, False, True), (
            predicted
        )
    assert "node-3: Decommissioned." in site.run(network(), check=True).warnings


def test_a_cause_that_strikes_every_rail_of_every_node_is_one_message(site):
    site.given(network())
    for node in site.fabric.nodes.values():
        for nic in site.inspect(node.name)["interfaces"]:
            node.netns.ip(f"link set {nic['interfaceName']} down") if "leftOut" not in nic else None
    (line,) = (line for line in site.run(network()).report.text(False).splitlines() if "down" in line)
    assert (line.count("administratively down"), set(re.findall(r"node-\d", line))) == (1, set(site.fabric.nodes))


def test_excluding_what_an_overlap_names_ends_the_refusal(site):
    options = {"reserved_ranges": ["192.168.7.10-192.168.7.99"]}
    (named,) = re.findall(r"\(([^)]*)\)\. Choose another subnet, or add", site.run(sized(4, 64), **options).failures)
    site.given(sized(4, 64, ipam={"excludeCIDRs": named.split(", ")}), **options)

    covered = site.run(network("other", subnet="172.20.0.0/16"), reserved_ranges=["172.16.0.0/12"], check=True)
    assert covered.failures.endswith("(172.16.0.0/12). Choose another subnet.")


def test_both_ways_to_free_a_deleted_nodes_blocks_work_and_neither_is_the_playbook_itself(site):
    site.given(network())
    for node in ("node-2", "node-3"):
        site.delete_node(node)
    leaving = {"decommission_nodes": ["node-2", "node-3"]}
    said = site.run(network(), limit=["node-1"], **leaving).failures
    assert ("once a run reaches the machine" in said, "multinic_release_nodes" in said) == (True, True)
    assert "multinic.gitops" not in said

    site.run(network(), limit=["node-1", "node-2"], **leaving)
    assert {node for _rail, node in site.blocks(retired=True)} == {"node-3"}
    site.given(network(), limit=["node-1"], release_nodes=["node-3"])
    assert site.blocks(retired=True) == {}


def test_a_run_does_not_name_its_own_playbook_as_the_fix_for_a_stuck_pod(site):
    site.given(network(), limit=["node-1", "node-2"])
    site.add_pod("stuck", "node-3", "train-0")
    for check, expected in ((False, "and run again."), (True, "and run without --check.")):
        warnings = site.run(network(), limit=["node-1", "node-2"], check=check).warnings
        assert (expected in warnings, "multinic.gitops" in warnings) == (True, False), warnings
