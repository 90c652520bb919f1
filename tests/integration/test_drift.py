import json
import shutil
import subprocess
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from ansible_collections.multinic.gitops.plugins.module_utils.node import Node
from ansible_collections.multinic.gitops.plugins.module_utils.records import NodeError
from lab.fabric import Fabric, two_rails
from lab.paths import RUNTIME
from lab.traffic import probe_all
from tests.support.builders import L3, network
from tests.support.guest import unit_command
from tests.support.site import NADS, OURS, Site

TRAIN = network(**L3)
NAD = NADS.format("default") + "/train-0"


def table(node):
    return json.loads((node.conf_dir / ".multinic-gitops/train.record").read_text())["table"]


def reboot(node):
    node.netns.ip(f"route flush table {table(node)}", "rule delete priority 32000")


def reimage(node):
    reboot(node)
    shutil.rmtree(node.conf_dir)
    shutil.rmtree(node.unit_dir)


NODE_DRIFT = {
    "file edited": lambda node: (node.conf_dir / "train-0.conflist").write_text('{"name": "train-0"}'),
    "file cut short": lambda node: (node.conf_dir / "train-0.conflist").write_text("{"),
    "file deleted": lambda node: (node.conf_dir / "train-0.conflist").unlink(),
    "record deleted": lambda node: (node.conf_dir / ".multinic-gitops/train.record").unlink(),
    "record cut short": lambda node: (node.conf_dir / ".multinic-gitops/train.record").write_text("{"),
    "route deleted": lambda node: node.netns.ip(f"route delete 192.168.1.0/24 table {table(node)}"),
    "route edited": lambda node: node.netns.ip(f"route replace 192.168.1.0/24 via 10.0.1.9 table {table(node)}"),
    "route added": lambda node: node.netns.ip(f"route add 192.168.9.0/24 via 10.0.1.9 table {table(node)} proto 177"),
    "rule deleted": lambda node: node.netns.ip("rule delete priority 32000"),
    "rule edited": lambda node: node.netns.ip(
        "rule delete priority 32000", f"rule add from 10.7.0.0/16 lookup {table(node)} proto 177"
    ),
    "link bounced": lambda node: node.netns.ip("link set eth1 down", "link set eth1 up"),
    "unit disabled": lambda node: shutil.rmtree(node.unit_dir / "multi-user.target.wants"),
    "reimaged": reimage,
}


def state(site):
    return site.files("node-1"), site.routes("node-1"), site.rules("node-1"), unit_command(site.fabric.nodes["node-1"])


class TestDriftOnANode:
    """Each row asserts that it ends where the site began, so they share it."""

    @pytest.fixture(scope="class")
    @classmethod
    def shared(cls, api):
        with closing(Site(api)) as site:
            site.build(two_rails).given(TRAIN)
            yield site, state(site)

    @pytest.mark.parametrize("damage", NODE_DRIFT.values(), ids=NODE_DRIFT)
    def test_it_is_repaired(self, shared, damage):
        site, before = shared
        damage(site.fabric.nodes["node-1"])
        assert site.converge(TRAIN).batches == [["node-1"]]
        assert state(site) == before


@pytest.mark.parametrize(
    "edit",
    [
        None,
        {"spec": {"config": "{}"}},
        {"metadata": {"labels": None}},
        {"metadata": {"labels": {"multinic.fms.io/network": "x"}}},
    ],
)
def test_an_edited_or_deleted_nad_is_repaired(site, edit):
    site.given(TRAIN)
    labels = site.api.call("GET", NAD)["metadata"]["labels"]
    site.api.call("PATCH" if edit else "DELETE", NAD, edit)
    assert sum(site.converge(TRAIN).changes.values()) == 1
    repaired = site.api.call("GET", NAD)
    assert (repaired["metadata"]["labels"], "spec" in repaired) == (labels, False)


def test_an_edited_network_or_host_interface_is_repaired_and_others_marks_stay(site):
    site.given(TRAIN)
    specs = [site.get("multinicnetworks")["spec"], site.get("hostinterfaces", "node-1")["spec"]]
    site.api.call("PATCH", f"{OURS}/multinicnetworks/train", {"spec": {"subnet": "10.0.0.0/8", "masterNets": ["x"]}})
    site.api.call("PATCH", f"{OURS}/hostinterfaces/node-1", {"spec": {"interfaces": []}})
    site.annotate(NAD, "example.org/note", "ours")
    site.converge(TRAIN)
    assert [site.get("multinicnetworks")["spec"], site.get("hostinterfaces", "node-1")["spec"]] == specs
    assert site.api.call("GET", NAD)["metadata"]["annotations"]["example.org/note"] == "ours"


def test_a_swapped_nic_keeps_its_block(site):
    swapped = network(vlanMode="l3")
    site.converge(swapped)
    before, node = site.blocks(), site.fabric.nodes["node-1"]
    node.netns.ip("link delete eth1")
    site.fabric.plug(node, "ens9", "rail0", "10.0.1.99/24")
    site.converge(swapped)
    assert site.blocks() == before
    assert "192.168.0.0/24 via 10.0.1.99 dev ens5f0" in site.routes("node-2")
    assert all(probe.reached for probe in probe_all(site.attach()))


def test_the_boot_unit_waits_for_the_links_and_restores_the_routes(site):
    site.given(TRAIN)
    before, node = state(site), site.fabric.nodes["node-1"]
    reboot(node)
    node.netns.ip("link set eth2 down", "address flush dev eth2")

    with node.netns.entered():
        impatient = subprocess.run([*unit_command(node), "--timeout", "0"], capture_output=True, text=True)
        assert (impatient.returncode, impatient.stderr, len(site.routes("node-1"))) == (
            1,
            "train: eth2 is not ready\n",
            2,
        )
        unit = subprocess.Popen([*unit_command(node), "--timeout", "60"])
    with pytest.raises(subprocess.TimeoutExpired):
        unit.wait(1)
    node.netns.ip("link set eth2 up", "address add 10.0.2.1/24 dev eth2")

    assert unit.wait(60) == 0
    assert state(site) == before


def test_what_is_not_ours_is_never_touched(site):
    site.given(TRAIN)
    node = site.fabric.nodes["node-1"]
    (node.conf_dir / "train-7.conflist").write_text('{"name": "train-7"}')
    (node.conf_dir / "broken.conf").write_text("{")
    theirs = [f"route add 10.70.0.0/16 via 10.0.1.9 table {table(node)}", "route add 192.168.1.0/24 via 10.0.1.9"]
    node.netns.ip(*theirs, f"rule add from 10.71.0.0/16 lookup {table(node)} priority 32000")

    assert "broken.conf is one" in site.converge(TRAIN).warnings
    site.converge(network("other", subnet="172.20.0.0/16"))

    assert (site.routes("node-1"), site.rules("node-1")) == ([], [])
    left = node.netns.ip("route show table all", "rule show")
    assert all(text in left for text in ("10.70.0.0/16", "192.168.1.0/24 via 10.0.1.9", "from 10.71.0.0/16"))
    assert {"train-7.conflist", "broken.conf"} < {path.name for path in node.conf_dir.iterdir()}


def test_a_table_that_someone_else_uses_is_not_chosen(site):
    site.converge(TRAIN, limit=["node-1"])
    usual = table(site.fabric.nodes["node-1"])
    site.fabric.nodes["node-2"].netns.ip(f"route add 10.70.0.0/16 via 10.0.1.9 table {usual}")
    site.converge(TRAIN)
    assert [table(node) for node in site.fabric.nodes.values()] == [usual, usual + 1, usual]


def test_orphaned_leases_are_reported_and_kept(site):
    site.given(network())
    alive, _dead = (site.attach(nodes=["node-1"])[0] for _pod in range(2))
    site.add_pod("alive", "node-1", "train-0", addresses=alive.addresses("net1-0") + alive.addresses("net1-1"))
    assert "2 host-local leases belong to no pod: 192.168.0.2, 192.168.64.2" in site.converge(network()).warnings
    assert (site.fabric.nodes["node-1"].data_dir / "train-0/192.168.0.2").exists()
    site.add_pod("starting", "node-1", "train-0,train-1")
    assert site.run(network()).warnings == ""


def conflist(name="a-0", kind="macvlan"):
    return {name: {"name": name, "multinic.fms.io/network": "a", "plugins": [{"type": kind}]}}


RAIL = {"index": 0, "device": "eth1", "addresses": [], "blocks": [], "ranges": [], "gateways": []}


@pytest.fixture
def node(in_sandbox):
    """One that is in no cluster."""
    with TemporaryDirectory(dir=RUNTIME) as home, closing(Fabric(Path(home))) as fabric:
        yield fabric.add_node("node-1")


@pytest.mark.parametrize(
    "order",
    [
        {"name": "../a"},
        {"name": "a\n"},
        {"name": "a", "files": conflist("../../a-0")},
        {"name": "a", "files": conflist("b-0")},
        {"name": "a", "files": conflist(kind="../../bin/sh")},
        {"name": "a", "files": {"a-0": []}},
        {"name": "a", "routing": {"sources": ["0.0.0.0/0"], "rails": []}},
        {"name": "a", "routing": {"sources": [], "rails": [RAIL | {"device": "eth1; reboot"}]}},
        {"name": "a", "routing": {"sources": [], "rails": [RAIL]}, "peers": {"0": [["10.0.0.0/8", "$(id)"]]}},
    ],
)
def test_a_node_refuses_a_malformed_order_before_it_writes(node, order):
    agent = Node(str(node.conf_dir), str(node.data_dir), str(node.unit_dir), str(node.home / "rt_tables"))
    with pytest.raises(NodeError, match="The order for"), node.netns.entered():
        agent.configure([{"name": "a", "files": conflist()}, order])
    assert not node.conf_dir.exists()


@pytest.mark.parametrize(
    "directory", ["relative", "/run/lab/../x", "/run/lab/a b", "/run/lab/%h", "/etc/cni/net.d/", "/"]
)
def test_a_node_refuses_a_dangerous_directory(directory):
    with pytest.raises(NodeError, match="conf_dir is"):
        Node(directory, "/run/lab/leases", None, "/run/lab/rt_tables")
