"""What `explain` advises about networks and nodes is done to a PaperSite. Afterwards it finds nothing wrong.

A way has a run only where the advice asks for one.
"""

import json
import re

import pytest

from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.explain.cluster import Cluster
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.explain.kinds import READS
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.explain.question import answer, checked
from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import kinds
from tests.support.paper_site import PaperSite
from tests.support.paper_steps import (
    DAEMON,
    NODES,
    advice,
    delete,
    facts,
    join,
    nic,
    other,
    patch,
    pod,
    rails,
    remove,
    rename_nic,
    run,
    scrap,
    setting,
    succeed,
    take,
    variables,
)
from tests.unit.advice.test_node_advice import MOUNTED, REACH, multus, multus_config

RUN = "run multinic.gitops.multinic"
POD = "default/p"
READY = "ready.multinic.fms.io/"
# Two pods a node.
TINY = {"subnet": "172.28.0.0/27", "interfaceBlock": 1, "hostBlock": 2}


def ask(site, subject=POD, events=()):
    live = {
        kind: {ref: (kind.transform or dict)(obj) for ref, obj in site.objects.items() if ref.kind == kind}
        for kind in (*READS, kinds.MULTUS_CONFIG)
    }
    return "\n".join(answer(Cluster(live, list(events)), checked(subject)))


def follow(subject, words, cause, *ways):
    provoked = PaperSite()
    take(provoked, cause)
    assert words in ask(provoked, subject)
    assert ways
    for number, way in enumerate(ways, start=1):
        site = provoked.copy()
        take(site, way)
        said = ask(site, subject)
        assert not re.search("^(Cause|Closed to it|Wrong|Stuck):", said, re.MULTILINE), f"way {number}: {said}"
        assert words not in said, f"way {number}"


def waiting(asks="train-0", node="node-1", name="p", status=None, marks=None, **spec):
    """A pod without a sandbox. It takes the place of one of its name."""
    metadata = {"name": name, "namespace": "default", "annotations": {kinds.NETWORKS_ANNOTATION: asks} | (marks or {})}
    body = {"spec": {"nodeName": node, "containers": [], **spec}, "status": status or {"phase": "Pending"}}
    return lambda site: site.put(kinds.POD, {"metadata": metadata, **body})


def running(name, address):
    entries = json.dumps([{"name": "default/train-0", "interface": "net1", "ips": [address]}])
    return waiting(name=name, status={"phase": "Running"}, marks={kinds.STATUS_ANNOTATIONS[0]: entries})


def stop(name):
    return delete(kinds.POD, name, "default")


def pause(value, kind=kinds.NETWORK, name="train"):
    return patch(kind, name, metadata={"annotations": {"multinic.fms.io/paused": value}})


def daemon_pod(site):
    body = {"spec": {"nodeName": "node-1", "containers": []}, "status": {"phase": "Running"}}
    site.put(kinds.POD, {"metadata": {"name": "d", "namespace": "default", "labels": {"app": kinds.DAEMON}}, **body})


def applied(site):
    """As kubectl would, with no run."""
    served = site.copy()
    served.run()
    site.put(kinds.NETWORK, served.get(kinds.NETWORK, "train") | {"status": {}})


NO_LEDGER = delete(kinds.LEDGER, "train")
NO_NADS = [delete(kinds.NAD, f"train-{rail}", "default") for rail in (0, 1)]
FULL = [TINY, succeed, running("a", "172.28.0.1"), running("b", "172.28.0.2"), waiting()]
ELSEWHERE = waiting(node="node-2")


@advice(
    (
        f"Put it back and {RUN}, or use another",
        [other(), succeed, remove(), setting(left_out={"node-3"}), run, waiting()],
        [{}, succeed],
        waiting("other-0"),
    ),
    (
        f"is paused. Remove its annotation multinic.fms.io/paused.\nFix: Then {RUN}",
        [applied, pause("true"), waiting()],
        [pause(None), succeed],
    ),
    (
        f"is gone.\nFix: To rebuild it, {RUN} on the whole inventory",
        [succeed, NO_LEDGER, NO_NADS, waiting()],
        succeed,
    ),
    (
        f"multinic.fms.io/paused.\nFix: Then {RUN} on the whole inventory",
        [succeed, NO_LEDGER, NO_NADS, pause("true"), waiting()],
        [pause(None), succeed],
    ),
    (
        f"Write 10.8.0.0/16.\nFix: Then {RUN}",
        [applied, {"subnet": "10.8.0.1/16"}, run, waiting()],
        [{"subnet": "10.8.0.0/16"}, run],
    ),
    (
        "See that the nodes are in the inventory",
        [setting(left_out=set(NODES)), run, waiting()],
        [REACH, succeed],
    ),
    (
        f"that the network selects their NICs, and {RUN}",
        [[nic(f"eth{n}", addresses=[]) for n in (1, 2)], run, waiting()],
        [{"rails": [{"name": "a", "interfaceName": "eth1", "host": {"subnet": "10.16.0.0/24"}}]}, succeed],
    ),
    (f"To make its NADs, {RUN}", [applied, waiting()], succeed),
    ("Write only train in", [DAEMON, succeed, daemon_pod, waiting()], waiting("train")),
    ("Look at the DaemonSet multi-nicd", [DAEMON, succeed, waiting("train")], daemon_pod),
    (f"or they were deleted.\nFix: To make them, {RUN}", [succeed, NO_NADS, waiting()], succeed),
    (
        f"Remove its annotation multinic.fms.io/paused. To make them, {RUN}",
        [succeed, NO_NADS, pause("true"), waiting()],
        [pause(None), succeed],
    ),
    (
        f'Label it to match {{"matchLabels": {{"gpu": "yes"}}}}, and {RUN}',
        [
            {"namespaces": None, "namespaceSelector": {"matchLabels": {"gpu": "yes"}}},
            [{"admission": {"globalNamespace": "kube-system"}}, succeed, waiting()],
        ],
        [patch(kinds.NAMESPACE, "default", metadata={"labels": {"gpu": "yes"}}), succeed],
    ),
)
def test_networks(case):
    follow(POD, *case)


@pytest.mark.parametrize("namespaces", [["default"], ["kube-system"]])
def test_no_cause_asks_twice_for_the_run_that_rebuilds_a_ledger(namespaces):
    site = PaperSite()
    take(site, [{"namespaces": namespaces}, succeed, NO_LEDGER, waiting("train")])
    causes = ask(site).split("Cause:")[1:]
    assert ({cause.count(RUN) for cause in causes}, "".join(causes).count("To rebuild it")) == ({1}, 1)


def avoiding(node):
    terms = [{"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": [node]}]}]
    terms.append({"matchExpressions": [{"key": "multinic.fms.io/recovered", "operator": "Gt", "values": ["0"]}]})
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}


def is_not_avoided(site):
    assert "avoidedNodes" not in site.get(kinds.NETWORK, "train")["status"]


@advice(
    ("Stop one of the network's pods there, or use another node", FULL, stop("a"), ELSEWHERE),
    (
        f"Stop one of the network's pods there, and {RUN}. Or use another node",
        [FULL, facts("node-1", leases={"train": ["172.28.0.1", "172.28.0.2"]}), run],
        [stop("a"), facts("node-1", leases={"train": ["172.28.0.2"]}), succeed, is_not_avoided],
        ELSEWHERE,
    ),
    (
        "It is decommissioned.\nFix: Use another node",
        [succeed, variables(decommission_nodes=["node-1"]), succeed, waiting()],
        ELSEWHERE,
    ),
    (f"inventory group multinic_nodes, and {RUN}", [succeed, join(4), waiting(node="node-4")], succeed),
    (
        f"and restart its pods.\nFix: Then {RUN}",
        [succeed, multus_config(confDir="/host/etc/cni/net.d"), multus(MOUNTED), run, waiting()],
        [multus_config(), succeed],
    ),
    (
        f"See that the node can be reached, and {RUN}",
        [succeed, patch(kinds.NODE, "node-1", metadata={"labels": {f"{READY}train-0": None}}), waiting()],
        succeed,
    ),
    (
        "It is paused, so first remove its annotation multinic.fms.io/paused. See that",
        [succeed, join(4), pause("true", kinds.NODE, "node-4"), run, waiting(node="node-4")],
        [pause(None, kinds.NODE, "node-4"), succeed],
    ),
    (
        f"make spec.rails select it, and {RUN}. If not, use another node",
        [rails(), rename_nic("eth1", "ens5", "node-1"), run, waiting()],
        [rails({"interfaceName": ["eth1", "ens5"]}), succeed],
        ELSEWHERE,
    ),
    # The next two have had their annotation corrected, which leaves the nodeSelector as it was.
    (
        "for train-1: It has a block but no ready label, so it may lack its CNI files. See that the node can be",
        [
            [succeed, patch(kinds.NODE, "node-1", metadata={"labels": {f"{READY}train-1": None}})],
            waiting(node="", nodeSelector={f"{READY}train-1": "true"}),
        ],
        succeed,
    ),
    (
        f"requires {READY}train-7=true, which no run gives.\nFix: Make a new pod without",
        [waiting(node="", nodeSelector={f"{READY}train-7": "true"}), succeed],
        waiting(node="", nodeSelector={f"{READY}train-0": "true"}),
    ),
    (
        "still avoids it. Recreate the pod",
        [succeed, waiting(node="", affinity=avoiding("node-1"))],
        [is_not_avoided, waiting(node="")],
    ),
    (
        "Recreate it once Multus runs on the node",
        [succeed, waiting(status={"phase": "Running", "podIPs": [{"ip": "10.244.0.5"}]})],
        running("p", "192.168.0.5"),
    ),
)
def test_nodes(case):
    follow(POD, *case)


@advice(
    (
        f"To serve it, {RUN}",
        [succeed, patch(kinds.NETWORK, "train", metadata={"generation": 2})],
        succeed,
    ),
    (f"To rebuild it, {RUN} on the whole inventory", [succeed, pod(), NO_LEDGER], succeed),
)
def test_a_network_as_the_subject(case):
    follow("train", *case)


def test_the_newer_of_two_pods_with_one_address_is_restarted():
    twice = [succeed, running("a", "192.168.0.5"), running("b", "192.168.0.5")]
    follow("192.168.0.5", "Restart the pod that is newer", twice, running("b", "192.168.0.6"))


def test_the_blocks_of_a_node_that_will_not_return_are_released():
    site = PaperSite()
    take(site, [succeed, scrap("node-3"), run])
    (node,) = re.findall(rf"{RUN} with multinic_release_nodes=(\S+)\.", ask(site, "node-3"))
    take(site, [variables(release_nodes=[node]), succeed])
    assert "Nothing is known to be wrong" in ask(site, "train")
    with pytest.raises(RunError, match="no node or network has that name"):
        ask(site, node)


def test_what_is_left_out_of_a_long_answer_is_in_the_pods_own():
    site = PaperSite()
    take(site, [succeed, [waiting(f"train-{number}", name=f"p{number}") for number in range(10, 21)]])
    said = ask(site, "train")
    assert ("And 1 more. Ask about one node or pod" in said, "no rail 20" in said) == (True, False)
    assert "no rail 20" in ask(site, "default/p20")


@pytest.mark.parametrize("subject", ["p", "team/p", "nodee-1", "trains"])
def test_the_subject_that_is_suggested_has_an_answer(subject):
    site = PaperSite()
    take(site, [succeed, waiting()])
    with pytest.raises(RunError) as error:
        ask(site, subject)
    (meant,) = re.findall(r"Did you mean (\S+)\?", str(error.value))
    assert meant in ask(site, meant).splitlines()[0]


def test_each_kind_of_subject_that_is_asked_for_has_an_answer():
    site = PaperSite()
    take(site, [succeed, waiting()])
    with pytest.raises(RunError, match="Set multinic_explain to an address, namespace/pod, a node or a network"):
        ask(site, "")
    for subject in ("192.168.0.5", POD, "node-1", "train"):
        assert subject in ask(site, subject).splitlines()[0]


def test_a_wider_range_reaches_whereabouts_under_running_pods():
    """whereabouts itself is absent. The error is from its source."""
    site = PaperSite()
    take(site, [{"ipam": {"type": "whereabouts", "range": "10.8.0.8/30"}, "subnet": None}, succeed])
    take(site, [running("a", "10.8.0.9"), waiting()])
    event = {
        "involvedObject": {"uid": site.get(kinds.POD, "p", "default")["metadata"]["uid"]},
        "reason": "FailedCreatePodSandBox",
        "message": "Could not allocate IP in range: ip: 10.8.0.9 / - 10.8.0.10",
        "lastTimestamp": "2026-01-02T00:00:00Z",
    }
    assert f"widen the range in spec.ipam and {RUN}, and then recreate the earlier pods" in ask(site, events=[event])
    take(site, [{"ipam": {"type": "whereabouts", "range": "10.8.0.0/24"}}, succeed])
    assert ("10.8.0.0/24" in str(site.machines["node-1"].records["train"]["files"]), site.unready()) == (True, {})
