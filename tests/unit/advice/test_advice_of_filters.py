"""Each refusal of multinic's filters, and the call that it asks for."""

import json

import pytest
import yaml
from ansible.errors import AnsibleFilterError

from ansible_collections.multinic.gitops.plugins.filter.multinic import FilterModule
from tests.support.admission import NETWORKS, pod
from tests.support.builders import fleet, network, plugin, unmanaged

FILTERS = FilterModule().filters()
cidr_plan, render_nads, files = (FILTERS[name] for name in ("cidr_plan", "render_nads", "render_cni_files"))
TRAIN, NICS = network(), fleet(2)
MOVED = network(subnet="172.20.0.0/16")
OTHER = network("other", subnet="172.20.0.0/16")
DAEMON = network(dataPlane="daemon")
MELLANOX = network(dataPlane="daemon", plugin=plugin("mellanox"))
NIC_POLICY = {"spec": {"sriovDevicePlugin": {"config": json.dumps({"resourceList": [{"resourceName": "vf"}]})}}}
HOSTS = [unmanaged(name, nics) for name, nics in NICS.items()]
FOR_ALL, FOR_TRAIN = "multinic.fms.io/rails", "rails.multinic.fms.io/train"


def ledger(manifest=TRAIN, nics=NICS, previous=None):
    plan = cidr_plan(manifest, nics, previous)
    assert plan["errors"] == []
    return plan["ledger"]


def expand(manifests, ledgers=None):
    return FILTERS["expand_networks"](manifests, TRAIN, ledgers or ledger())


# Advice -> the call, the argument that is refused, and each argument that follows the advice.
CASES = {
    "Use from_yaml on": (ledger, lambda: yaml.dump(TRAIN), lambda: TRAIN),
    "Use from_yaml_all": (expand, lambda: yaml.dump(pod("train")), lambda: [pod("train")]),
    "Pass the objects as the cluster has them": (
        lambda given: render_nads(TRAIN, given),
        lambda: ledger() | {"spec": {"shards": [1]}},
        ledger,
    ),
    "must be the CIDR object named train": (
        lambda given: render_nads(TRAIN, given),
        lambda: ledger(OTHER),
        ledger,
        lambda: [ledger(OTHER), ledger()],
    ),
    "must be HostInterface objects": (
        lambda given: FILTERS["switch_routes"](TRAIN, ledger(), given),
        lambda: NICS,
        lambda: HOSTS,
        lambda: {"kind": "List", "items": HOSTS},
    ),
    "hosts must be a list of HostInterface": (
        lambda given: ledger(nics=given),
        lambda: ["node-1"],
        lambda: HOSTS,
        lambda: NICS,
    ),
    "Pass it through cidr_plan.": (
        lambda given: render_nads(network(hostBlock=7), given),
        ledger,
        lambda: ledger(network(hostBlock=7), previous=ledger()),
    ),
    "or leave `previous` out": (lambda given: ledger(MOVED, previous=given), ledger, lambda: None),
    "Undo the edit, or": (lambda given: ledger(given, previous=ledger()), lambda: MOVED, lambda: TRAIN),
    "Use render_nads": (
        lambda call: call(DAEMON, ledger(DAEMON), "node-1"),
        lambda: files,
        lambda: render_nads,
    ),
    "Check the name": (lambda node: files(TRAIN, ledger(), node), lambda: "node1", lambda: "node-1"),
    "with the nodes' NICs": (
        lambda given: expand(pod("train"), given),
        lambda: ledger(nics={}),
        lambda: ledger(previous=ledger(nics={})),
    ),
    "needs a NicClusterPolicy": (
        lambda given: render_nads(MELLANOX, ledger(MELLANOX), None, given),
        lambda: None,
        lambda: NIC_POLICY,
    ),
}


@pytest.mark.parametrize("advice", CASES)
def test_the_call_that_a_refusal_asks_for_works(advice):
    call, refused, *corrected = CASES[advice]
    with pytest.raises(AnsibleFilterError) as error:
        call(refused())
    assert (advice in str(error.value), "multinic_" in str(error.value)) == (True, False), error.value
    assert all(call(argument()) for argument in corrected)


IN_JSON = '[{"name": "train-0"}, {"name": "train-1"}]'
PODS = {
    "an entry for each rail (train-0, train-1), or use the comma": (
        pod('[{"name": "train"}]'),
        pod(IN_JSON),
        pod("train"),
    ),
    "Put it in quotes": (pod(json.loads(IN_JSON)), pod(IN_JSON)),
    "at least one container": (pod("train", containers=[], nodeSelector=["gpu"]), pod("train")),
    "Shorten what follows the @ to 13 characters": (pod("train@" + "x" * 15), pod("train@" + "x" * 13)),
    f"In {FOR_ALL}, give a number from 1 to 2, or some of these: train-0": (
        pod("train", marks={FOR_ALL: "3"}),
        *(pod("train", marks={FOR_ALL: choice}) for choice in ("2", "train-0")),
    ),
    # That annotation outranks the one for all networks.
    f"In {FOR_TRAIN}, give a number": (
        pod("train", marks={FOR_ALL: "1", FOR_TRAIN: "3"}),
        pod("train", marks={FOR_ALL: "1", FOR_TRAIN: "2"}),
    ),
}


@pytest.mark.parametrize("advice", PODS)
def test_the_pod_that_a_refusal_asks_for_gets_its_rails(advice):
    refused, *corrected = PODS[advice]
    with pytest.raises(AnsibleFilterError) as error:
        expand(refused)
    assert advice in str(error.value)
    assert all("train-0" in one["metadata"]["annotations"][NETWORKS] for one in expand(corrected))
