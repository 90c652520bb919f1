"""What `explain` advises for a pod is done to the pod, in memory, and nothing is against it afterwards."""

import json
import re

import pytest

from tests.support.builders import plugin
from tests.unit.test_explain import NO_CARRIER, RAILS, READY, World

RESOURCE = "k8s.v1.cni.cncf.io/resourceName"
IN_JSON = '[{"name": "train-0"}, {"name": "train-1"}]'


def with_ips(*ips):
    return json.dumps([{"name": "train-0", "ips": ips}])


def limited(limits):
    return [{"name": "main", "resources": {"limits": limits}}]


def assert_nothing_is_against(world):
    said = world.ask()
    assert ("Cause:" in said, "Closed to it" in said, world.stuck()) == (False, False, []), said


@pytest.mark.parametrize(
    ("asked", "advice", "corrected"),
    [
        ("train", f"{RAILS} instead", RAILS),
        ("nowhere/train", f"{RAILS} instead", RAILS),
        ("trian", f"write {RAILS} in", RAILS),
        ("train-7", "Name some of train-0, train-1", "train-1"),
        ("team/train-0", "Take `team/` out", "train-0"),
        ("train-0@a,train-1@a", "Correct the annotation", "train-0@a,train-1@b"),
        ("storage", "or correct the name", "train-0"),
        ('[{"name": "train"}]', "an entry for each rail (train-0, train-1)", IN_JSON),
        (with_ips("192.168.1.9"), "a free address of 192.168.0.0/24", with_ips("192.168.0.9")),
        (with_ips("192.168.1.9"), "take `ips` out", '[{"name": "train-0"}]'),
    ],
)
def test_the_corrected_annotation(asked, advice, corrected):
    world = World()
    world.pod(asked)
    assert advice in world.ask()
    world.pod(corrected)
    assert_nothing_is_against(world)


@pytest.mark.parametrize("kind", ["macvlan", "sriov"])
@pytest.mark.parametrize("asked", ["train", "trian", "train-7", "team/train-0,team/train-1"])
def test_no_pod_is_annotated_onto_rails_whose_devices_it_lacks(asked, kind):
    """A pod's limits cannot be changed. Without one it starts with no RDMA device, or never gets its VF."""
    world = World(plugin=plugin(kind))
    world.nads("default", **{RESOURCE: "example.org/nic"})
    world.pod(asked)
    said = world.ask()
    assert ("kubectl annotate" in said, "example.org/nic" in said, "make a new pod" in said) == (False, True, True)

    world.pod(asked, containers=limited({"example.org/nic": "2"}))
    assert "kubectl annotate" in world.ask()
    world.pod(RAILS, containers=limited({"example.org/nic": "2"}))
    assert_nothing_is_against(world)


def test_the_limit_and_then_the_device_plugin():
    world = World(plugin=plugin("sriov"))
    world.nads("default", **{RESOURCE: "example.org/vf"})
    world.pod(RAILS, "")
    world.pod(RAILS, "", containers=limited(dict(re.findall(r"Write the limit (\S+): (\d+)", world.ask()))))
    assert "Start the device plugin" in world.ask()
    for node in ("node-1", "node-2"):
        world.node(node, READY, {"allocatable": {"example.org/vf": "8"}})
    assert_nothing_is_against(world)


def test_a_pod_from_outside_starts_in_a_listed_namespace():
    world = World()
    world.pod(RAILS, name="team/p")
    assert "(default).\nFix: Add it there" in world.ask("team/p")
    world = World()
    world.pod(RAILS)
    assert_nothing_is_against(world)


NODES = {
    "Bring its kubelet back": lambda world: world.node(
        "node-2", READY, {"conditions": [{"type": "Ready", "status": "Unknown"}]}
    ),
    "Use another node, or label it": lambda world: (
        world.network["spec"].update(nodeSelector={"kubernetes.io/hostname": "node-1"}),
        world.ledger.update(acceptedSpec=""),
        [rail["hosts"].pop() for rail in world.ledger["cidr"]],
    ),
    "If not, use another node": lambda world: world.ledger["cidr"][1]["hosts"].pop(),
    "Once that is mended": lambda world: world.status.update(nodeFaults=[NO_CARRIER]),
}


@pytest.mark.parametrize("advice", NODES)
def test_another_node(advice):
    world = World()
    NODES[advice](world)
    world.pod(RAILS, "node-2")
    assert advice in world.ask()
    world.pod(RAILS, "node-1")
    assert_nothing_is_against(world)
