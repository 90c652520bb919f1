"""One table of cases, for the real API server's policies, for Kyverno and for the filter."""

import json
from contextlib import closing

import pytest
from ansible.errors import AnsibleFilterError

from ansible_collections.multinic.gitops.plugins.filter.multinic import FilterModule
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.plan import shards
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import ledger_shards
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model.kinds import LEDGER
from lab.fabric import two_rails
from tests.support.admission import MUTATING, NETWORKS, admit, annotation, pod
from tests.support.builders import fleet, network
from tests.support.cluster import wait_until
from tests.support.explaining import ask
from tests.support.kyverno import KEPT, install_kyverno_crd, mutate
from tests.support.site import OURS, Site

FILTERS = FilterModule().filters()
RAILS, RAILS_OF = "multinic.fms.io/rails", "rails.multinic.fms.io/"
NAME_LABEL = "kubernetes.io/metadata.name"
TRAIN = "train-0@net1-0,train-1@net1-1"


def rails(first, second):
    return [
        {"name": "east", "supernet": "10.0.1.0/24", "resourceName": first},
        {"name": "west", "supernet": "10.0.2.0/24", "resourceName": second},
    ]


MANIFESTS = [
    network(namespaces=None),
    network("roce", subnet="172.20.0.0/16", rails=rails("rdma/east", "rdma/west"), namespaces=["default", "old"]),
    network(
        "pool",
        subnet="172.21.0.0/16",
        rails=rails("vf.example/all", "vf.example/all"),
        namespaces=None,
        admission={"requireReadyNode": False, "globalNamespace": ""},
    ),
    network(
        "chosen",
        subnet="172.23.0.0/16",
        namespaces=None,
        namespaceSelector={"matchExpressions": [{"key": NAME_LABEL, "operator": "In", "values": ["old", "new"]}]},
    ),
    network("legacy", subnet="172.22.0.0/16", dataPlane="daemon"),
]


def container(name="main", **resources):
    return {"name": name, "image": "none", "resources": resources}


def gets(networks, *nads, devices=None, selector=None):
    labels = {f"ready.multinic.fms.io/{nad}": "true" for nad in nads}
    return {"networks": networks, "nodeSelector": labels | (selector or {}), "limits": devices or {}}


def unchanged(networks, *nads, namespace="default", devices=None, **spec):
    return pod(networks, namespace, **spec), gets(networks, *nads, devices=devices)


BOTH, ROCE, RDMA = ("train-0", "train-1"), ("roce-0", "roce-1"), {"rdma/east": "1", "rdma/west": "1"}
NESTED = [{"cni-args": {"name": "train", "deep": {"text": '"name": "train" }'}}, "name": "other", "ips": ["10.1.1.1"]}]
CASES = {
    "the bare name": (pod("train"), gets(TRAIN, *BOTH)),
    "spaces": (pod(" train \n"), gets(TRAIN, *BOTH)),
    "among others": (
        pod("a/first@x, train, last"),
        gets("a/first@x,train-0@net2-0,train-1@net2-1, last", *BOTH),
    ),
    "two of ours": (
        pod("train,roce"),
        gets(f"{TRAIN},roce-0@net2-0,roce-1@net2-1", *BOTH, *ROCE, devices=RDMA),
    ),
    "an interface": (pod("train@fab"), gets("train-0@fab-0,train-1@fab-1", *BOTH)),
    "a namespace": (pod("old/train"), gets("old/train-0@net1-0,old/train-1@net1-1", *BOTH)),
    "a namespace and an interface": (pod("old / train @ x"), gets("old/train-0@x-0,old/train-1@x-1", *BOTH)),
    "from a namespace with NADs": (pod("train", "old"), gets(TRAIN, *BOTH)),
    "from a new namespace": (pod("train", "new"), gets("default/train-0@net1-0,default/train-1@net1-1", *BOTH)),
    "naming a new namespace": (pod("new/train", "new"), gets("default/train-0@net1-0,default/train-1@net1-1", *BOTH)),
    "no global namespace, no label, one resource for both rails": (
        pod("pool", "new"),
        gets("pool-0@net1-0,pool-1@net1-1", devices={"vf.example/all": "2"}),
    ),
    "one listed namespace, from another": (
        pod("default/roce", "old", {RAILS: "1"}),
        gets("default/roce-0@net1-0", "roce-0", devices={"rdma/east": "1"}),
    ),
    "a selected namespace": (pod("chosen", "old", {RAILS: "1"}), gets("chosen-0@net1-0", "chosen-0")),
    "a selected namespace that is new": (
        pod("chosen", "new", {RAILS: "1"}),
        gets("default/chosen-0@net1-0", "chosen-0"),
    ),
    "no annotation": unchanged(None),
    "an empty one": unchanged(""),
    "similar names": unchanged("training,pre-train,train-9,train/other,other@train"),
    "malformed items": unchanged("a/b/train,train@a@b,,@"),
    "the daemon's network": unchanged("legacy"),
    "the host's network": unchanged("train", hostNetwork=True),
    "rails by name": unchanged("roce-1@b", "roce-1", devices={"rdma/west": "1"}),
    "the first rail": (pod("train", marks={RAILS: "1"}), gets("train-0@net1-0", "train-0")),
    "as many as there are": (pod("train", marks={RAILS: " 2 "}), gets(TRAIN, *BOTH)),
    "an empty choice": (pod("train", marks={RAILS: ""}), gets(TRAIN, *BOTH)),
    "a named rail": (pod("roce", marks={RAILS: "west"}), gets("roce-1@net1-1", "roce-1", devices={"rdma/west": "1"})),
    "named rails keep their order": (
        pod("roce", marks={RAILS: "west, east,west"}),
        gets("roce-0@net1-0,roce-1@net1-1", *ROCE, devices=RDMA),
    ),
    "a rail by its host network": (pod("train", marks={RAILS: "10.0.2.0/24"}), gets("train-1@net1-1", "train-1")),
    "a choice for one network": (
        pod("train,roce", marks={RAILS: "1", f"{RAILS_OF}train": "train-1"}),
        gets("train-1@net1-1,roce-0@net2-0", "train-1", "roce-0", devices={"rdma/east": "1"}),
    ),
    "too many rails": (
        pod("train", marks={RAILS: "3"}),
        "give a number from 1 to 2, or some of these: train-0, train-1.",
    ),
    "no rail": (pod("train", marks={RAILS: "0"}), "asks for the rails '0' of train"),
    "an unknown rail": (pod("roce", marks={RAILS: "east,north"}), "or some of these: east, west."),
    "a wrong choice for one network": (
        pod("train", marks={RAILS: "1", f"{RAILS_OF}train": "3"}),
        f"In {RAILS_OF}train, give a number",
    ),
    "a long interface": (pod("train@fourteen-chars"), "train@fourteen-chars leaves no room"),
    "the room for an interface": (pod("train@fourteen-chars"), "Shorten what follows the @ to 13 characters"),
    "the longest interface": (
        pod("train@thirteen-char"),
        gets("train-0@thirteen-char-0,train-1@thirteen-char-1", *BOTH),
    ),
    "its own selector and resources": (
        pod("roce", nodeSelector={"gpu": "yes"}, containers=[container(limits={"cpu": "1"}, requests={"cpu": "1"})]),
        gets("roce-0@net1-0,roce-1@net1-1", *ROCE, devices=RDMA | {"cpu": "1"}, selector={"gpu": "yes"}),
    ),
    "a device that another container has": (
        pod("roce", containers=[container(), container("side", limits={"rdma/east": "4"})]),
        gets("roce-0@net1-0,roce-1@net1-1", *ROCE, devices={"rdma/west": "1"}),
    ),
    "bound to a node": (pod("train", nodeName="node-1"), gets(TRAIN)),
    "JSON for rails": unchanged(
        json.dumps([{"name": "roce-0", "interface": "a"}, {"namespace": "old", "name": "train-1"}], indent=2),
        "roce-0",
        "train-1",
        devices={"rdma/east": "1"},
    ),
    "JSON for the network": (pod('[{"name":"other"},{"name" : "train"}]'), "entry for each rail (train-0, train-1)"),
    "JSON for a namespace's network": (pod('[{"name":"roce","namespace":"old"}]'), "whole network roce in JSON"),
    "JSON for someone else's": unchanged('[{"name":"roce","namespace":"new"}]'),
    "JSON with our name in other places": unchanged(json.dumps([*NESTED, {"name": "x", "interface": "train"}])),
    "JSON for the daemon's network": unchanged('[{"name":"legacy","cni-args":{"nics":1}}]'),
    "broken JSON": unchanged('[{"name": "train'),
}
# Whatever has changed these pods, the API server denies them.
OUTSIDERS = {
    "a namespace that the network leaves out": (pod("roce", "new"), "outside spec.namespaces of MultiNicNetwork roce"),
    "a listed namespace, from outside": (pod("default/roce", "new"), "outside spec.namespaces of MultiNicNetwork roce"),
    "JSON from outside": (pod('[{"name":"roce","namespace":"old"}]', "new"), "spec.namespaces"),
    "a namespace that is not selected": (pod("chosen"), "outside spec.namespaceSelector of MultiNicNetwork chosen"),
}


@pytest.fixture(scope="module")
def site(cluster):
    cluster.api.install_nad_crd()
    with closing(Site(cluster.api).build(two_rails)) as site:
        site.add_namespace("old")
        install_kyverno_crd(site)
        site.given(*MANIFESTS, kyverno=True)
        site.kyverno_policy = site.api.call("GET", KEPT)
        site.first_run = site.converge(*MANIFESTS)
        site.add_namespace("new")
        wait_until(
            lambda: annotation(site.api, "train") == TRAIN and "JSON" in annotation(site.api, '[{"name":"train"}]')
        )
        yield site


@pytest.fixture(scope="module")
def by_kyverno(site, ledgers):
    """By case, what Kyverno makes of the pod with the policy that a run has kept, and with the filter's."""
    manifests = [manifest for manifest, _expected in (CASES | OUTSIDERS).values()]
    kept = mutate(site.kyverno_policy, manifests, site.api.call("GET", "/api/v1/namespaces")["items"])
    standalone = mutate(FILTERS["kyverno_policy"](MANIFESTS, ledgers, ["old"]), manifests)
    return dict(zip(CASES | OUTSIDERS, zip(kept, standalone, strict=True), strict=True))


@pytest.fixture(scope="module")
def ledgers(site):
    return site.api.call("GET", f"{OURS}/cidrs")


def by_filter(manifest, ledgers):
    try:
        return FILTERS["expand_networks"](manifest, MANIFESTS, ledgers, namespaces=["old"])
    except AnsibleFilterError as error:
        return str(error).partition("/worker: ")[2]


def essence(answer):
    if isinstance(answer, str):
        return answer
    resources = answer["spec"]["containers"][0].get("resources", {})
    assert resources.get("requests") == resources.get("limits")
    return {
        "networks": answer["metadata"].get("annotations", {}).get(NETWORKS),
        "nodeSelector": answer["spec"].get("nodeSelector", {}),
        "limits": resources.get("limits", {}),
    }


@pytest.mark.parametrize(("manifest", "expected"), CASES.values(), ids=CASES)
def test_the_policy_and_the_filter_give_the_same_answer(site, ledgers, manifest, expected):
    admitted, filtered = essence(admit(site.api, manifest)), by_filter(manifest, ledgers)
    assert expected in admitted if isinstance(expected, str) else admitted == expected
    assert essence(filtered) == admitted
    if not isinstance(expected, str):
        assert essence(admit(site.api, filtered)) == expected
        assert by_filter(filtered, ledgers) == filtered


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_kyverno_gives_the_same_answer(site, by_kyverno, case):
    manifest, expected = CASES[case]
    for answer in by_kyverno[case]:
        if isinstance(expected, str):
            # The denial is the validating policy's.
            assert expected in admit(site.api, answer)
            assert essence(answer)["networks"] == essence(manifest)["networks"]
        else:
            assert essence(answer) == expected


@pytest.mark.parametrize("case", OUTSIDERS)
def test_a_pod_from_outside_is_denied_after_the_policy_the_filter_and_kyverno(site, ledgers, by_kyverno, case):
    manifest, expected = OUTSIDERS[case]
    for changed in (manifest, by_filter(manifest, ledgers), *by_kyverno[case]):
        assert "in JSON" in changed if isinstance(changed, str) else expected in admit(site.api, changed)


def test_a_pod_that_leaves_its_namespace_to_the_request_is_expanded(site):
    manifest = pod("train")
    del manifest["metadata"]["namespace"]
    assert essence(site.api.call("POST", "/api/v1/namespaces/old/pods?dryRun=All", manifest)) == gets(TRAIN, *BOTH)


def test_the_report_gives_the_bare_name(site):
    assert f"Put on a pod:  {NETWORKS}: train  (it becomes {TRAIN})" in site.first_run.report.lines
    assert "MutatingAdmissionPolicy, so" not in "".join(site.first_run.report.lines)
    assert annotation(site.api, "train") == TRAIN


def test_a_pod_is_changed_only_when_it_is_created(site):
    path = "/api/v1/namespaces/default/pods"
    site.add_pod("worker", "node-1", "")
    edited = site.api.call("PATCH", f"{path}/worker", {"metadata": {"annotations": {NETWORKS: "train"}}})
    said = ask(site, "default/worker")
    site.delete_pod("worker")
    assert (essence(edited), "Fix: Recreate the pod" in said) == (gets("train"), True)

    site.add_pod("worker", "node-1", "train")
    said = ask(site, "default/worker")
    site.delete_pod("worker")
    assert "Nothing is known against its networks" in said


def test_the_filter_finds_templates_in_any_kind_and_leaves_the_rest(site, ledgers):
    template = pod("train")
    template = {"metadata": {"annotations": template["metadata"]["annotations"]}, "spec": template["spec"]}
    service = {"kind": "Service", "metadata": {"name": "a", "annotations": {NETWORKS: "train"}}, "spec": {}}
    cron = {"kind": "CronJob", "metadata": {"name": "b"}, "spec": {"jobTemplate": {"spec": {"template": template}}}}
    custom = {"kind": "JobSet", "metadata": {"name": "c", "namespace": "new"}, "spec": {"jobs": [{"pod": template}]}}
    stored = site.api.call("GET", f"{OURS}/multinicnetworks")
    found = FILTERS["expand_networks"]([service, None, cron, custom], stored, ledgers)

    assert found[:2] == [service, None]
    assert essence(found[2]["spec"]["jobTemplate"]["spec"]["template"]) == gets(TRAIN, *BOTH)
    assert essence(found[3]["spec"]["jobs"][0]["pod"])["networks"].startswith("default/train-0@")
    assert essence(template) == gets("train")


@pytest.mark.parametrize(
    ("manifest", "has_ledgers", "complaint"),
    [
        ("kind: Pod", True, "Use from_yaml_all"),
        (pod([{"name": "train"}]), True, "Pod default/worker: k8s.v1.cni.cncf.io/networks must be text"),
        (pod("roce", containers=[]), True, "at least one container"),
        (pod("train"), False, "the CIDR object named train"),
    ],
)
def test_the_filter_names_bad_input(ledgers, manifest, has_ledgers, complaint):
    with pytest.raises(AnsibleFilterError, match=complaint):
        FILTERS["expand_networks"](manifest, MANIFESTS, ledgers if has_ledgers else [])


def test_the_filter_reads_a_sharded_ledger(ledgers, monkeypatch):
    monkeypatch.setattr(ledger_shards, "MAX_BYTES", 0)
    whole = next(ledger for ledger in ledgers["items"] if ledger["metadata"]["name"] == "train")
    head, parts = shards.split(LEDGER, ledger_shards.SHARDING, whole, {}, iter("abcdef").__next__)
    assert essence(FILTERS["expand_networks"](pod("train"), MANIFESTS[0], [head, *parts])) == gets(TRAIN, *BOTH)
    with pytest.raises(AnsibleFilterError, match="train-shard-a was not given"):
        FILTERS["expand_networks"](pod("train"), MANIFESTS[0], head)


def test_the_policy_stays_within_the_servers_limits_for_many_networks_rails_and_namespaces(site):
    names = [f"network-number-{number}x" for number in range(24)]
    nics = fleet(1, rails=16)
    manifests = [network(name, namespaces=None, interfaceBlock=4) for name in names]
    ledgers = [FILTERS["cidr_plan"](manifest, nics)["ledger"] for manifest in manifests]
    namespaces = [f"{number:-<60}end" for number in range(199)]
    policy = FILTERS["kyverno_policy"](manifests, ledgers, namespaces)
    site.api.call("PATCH", MUTATING, {"spec": policy["spec"] | {"autogen": None, "evaluation": None}})
    for networks in (",".join(names[:4]), json.dumps([{"name": f"{names[0]}-{rail}"} for rail in range(16)])):
        expected = essence(FILTERS["expand_networks"](pod(networks), manifests, ledgers))
        assert len(expected["nodeSelector"]) >= 16
        assert essence(*mutate(policy, [pod(networks)])) == expected
        wait_until(lambda networks=networks, expected=expected: essence(admit(site.api, pod(networks))) == expected)
    site.converge(*MANIFESTS)


def break_policy(site):
    wait_until(lambda: annotation(site.api, "train") == TRAIN)
    fault = {"patchType": "JSONPatch", "jsonPatch": {"expression": "[JSONPatch{op: 'add', path: object.spec.absent}]"}}
    site.api.call("PATCH", MUTATING, {"spec": {"mutations": [fault]}})
    wait_until(lambda: annotation(site.api, "train") != TRAIN)


def test_a_fault_in_the_policy_blocks_no_other_pod_and_a_run_repairs_it(site):
    break_policy(site)
    assert annotation(site.api, "train").endswith(f"so the pod cannot start. Write {TRAIN} instead.")
    for networks in (None, "other", "legacy", TRAIN):
        assert essence(admit(site.api, pod(networks))) == gets(networks)

    assert site.converge(*MANIFESTS).changes["MutatingAdmissionPolicy configured"] == 1
    wait_until(lambda: annotation(site.api, "train") == TRAIN)
