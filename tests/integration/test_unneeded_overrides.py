"""An override is reported exactly when its brake would not have tripped.

The tests of the route flush and of numa's reboots do the same for those two.
"""

from contextlib import closing

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.device_plugins.steps import run as device_plugins
from ansible_collections.multinic.gitops.plugins.plugin_utils.numa.steps import run as numa
from lab.fabric import two_rails
from tests.support.benchmarks import Bench
from tests.support.builders import L3, network, plugin
from tests.support.cluster import defaults_of
from tests.support.eni_site import EniSite
from tests.support.site import Site

OTHER = network("other", subnet="172.20.0.0/16")


def reported(result):
    return {
        found.subject: found.message.partition(". ")[0].partition(" not need ")[2]
        for found in result.report.findings
        if "_allow_" in found.subject and not found.fails
    }


def test_every_idle_override_and_name_is_reported_and_fails_nothing(site):
    idle = {name: value is False or ["train", "node-1"] for name, value in defaults_of("multinic").items()}
    idle = {name: value for name, value in idle.items() if name.startswith("allow_")}
    expected = {f"multinic_{name}": "it" if value is True else "it for node-1, train" for name, value in idle.items()}
    assert len(expected) >= 5
    assert reported(site.given(network())) == {}
    site.add_pod("job", "node-1", "train-0")
    for mode in ({}, {"check": True}, {"quick": True, "quick_visits": 0}):
        result = site.given(network(), **idle, **mode)
        assert (reported(result), result.changes) == (expected, {})
    assert "did not need" not in str(site.status())


IN_USE = {
    "a network": (network("other", subnet="172.20.0.0/16", **L3), {}, "train"),
    "a rail": (network(**L3, masterNets=["10.0.2.0/24"]), {}, "train"),
    "its routes": (network(), {}, "train"),
    "its driver": (network(**L3 | {"plugin": plugin("ipvlan", mode="l3s")}), {}, "train"),
    "a namespace": (network(**L3, namespaces=["kube-public"]), {}, "train"),
    "a node": (network(**L3), {"decommission_nodes": ["node-1"]}, "node-1"),
}


@pytest.fixture(scope="class")
def routed_site(api):
    with closing(Site(api)) as site:
        site.build(two_rails).given(network(**L3))
        yield site


class TestInCheckMode:
    @pytest.fixture
    def site(self, routed_site):
        """Check mode writes nothing, so a row leaves only its pod behind."""
        yield routed_site
        routed_site.delete_pod("job")

    @pytest.mark.parametrize(("manifest", "options", "name"), IN_USE.values(), ids=IN_USE)
    def test_a_removal_needs_its_override_only_under_pods(self, site, manifest, options, name):
        options = options | {"allow_removal_in_use": [name, "idle"], "max_prune_percent": 100, "check": True}
        assert reported(site.run(manifest, **options)) == {"multinic_allow_removal_in_use": f"it for idle, {name}"}
        site.add_pod("job", "node-1", "train-0")
        assert reported(site.run(manifest, **options)) == {"multinic_allow_removal_in_use": "it for idle"}


def test_a_renumbering_needs_its_override_once(site):
    site.given(network(), OTHER)
    for expected in ("it for other", "it for other, train"):
        result = site.given(network(subnet="172.21.0.0/16"), OTHER, allow_renumber=["train", "other"])
        assert reported(result) == {"multinic_allow_renumber": expected}


@pytest.mark.parametrize("name", ["node-1", "all"])
def test_a_foreign_node_needs_its_override_once(site, name):
    site.given(network())
    record = site.fabric.nodes["node-1"].conf_dir / ".multinic-gitops/train.record"
    record.write_text(record.read_text().replace('"cluster":"', '"cluster":"other-'))
    for expected in ([], [name]):
        result = site.given(network(), allow_foreign_nodes=[name, "node-2"])
        assert reported(result) == {"multinic_allow_foreign_nodes": f"it for {', '.join([*expected, 'node-2'])}"}


def test_empty_manifests_need_their_override_while_there_is_something_to_prune(site, tmp_path):
    site.given(network())
    for expected in ({}, {"multinic_allow_empty_manifests": "it"}):
        assert reported(site.given(str(tmp_path), allow_empty_manifests=True)) == expected


def test_the_other_roles_report_theirs(cluster):
    idle = {"allow_empty_manifests": True, "check": True}
    results = {
        "numa": cluster.run("numa", numa.converge, **idle),
        "device_plugins": cluster.run("device_plugins", device_plugins.converge, **idle),
    }
    for role, harness in {"eni": EniSite, "benchmark": Bench}.items():
        with closing(harness(cluster)) as made:
            results[role] = made.run(allow_empty_manifests=True)
    for role, result in results.items():
        assert reported(result) == {f"{role}_allow_empty_manifests": "it"}
