"""Advice about upstream's daemon, and the move off it. The daemon is absent: `holds` and `ends` write what it would."""

import json

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import kinds
from tests.support.daemons import config
from tests.support.paper_steps import (
    ALLOW_RENUMBER,
    DAEMON,
    NODE_PLANE,
    advice,
    delete,
    follow,
    manifest,
    patch,
    pod,
    run,
    setting,
    stop_pods,
    succeed,
    take,
    using,
    variables,
)
from tests.unit.advice.test_explained_causes_advice import waiting

POOL = "train-192.168.0.0-24"
IN_JSON = '[{"name": "train"}]'
HALF_MOVED = [DAEMON, succeed, NODE_PLANE, setting(left_out={"node-1"}), run]
REACH = setting(left_out=set())


def holds(name, index, is_recorded=True):
    def step(site):
        address = f"192.168.0.{index}"
        marks = {kinds.STATUS_ANNOTATIONS[0]: json.dumps([{"name": "default/train", "ips": [address]}])}
        records = [{"pod": name, "namespace": "default", "index": index, "address": address}] * is_recorded
        allocations = site.get(kinds.POOL, POOL)["spec"]["allocations"] + records
        take(site, waiting("train", name=name, status={"phase": "Running"}, marks=marks))
        take(site, patch(kinds.POOL, POOL, spec={"allocations": allocations}))

    return step


def ends(name):
    def step(site):
        kept = [one for one in site.get(kinds.POOL, POOL)["spec"]["allocations"] if one["pod"] != name]
        take(site, [delete(kinds.POD, name, "default"), patch(kinds.POOL, POOL, spec={"allocations": kept})])

    return step


def has_moved(site):
    succeed(site)
    status = site.get(kinds.NETWORK, "train")["status"]
    assert (status["dataPlane"], status.get("daemonNodes")) == ("node", None)


def keeps_its_port(site):
    succeed(site)
    (daemons,) = site.read(kinds.DAEMON_SET).values()
    assert daemons["spec"]["template"]["spec"]["containers"][0]["ports"][0]["containerPort"] == 12000


OWN_PORT = config(port=12000)
WITHOUT_CONFIG = [DAEMON, manifest(OWN_PORT), succeed, manifest(OWN_PORT, is_there=False)]


@advice(
    (
        "more than one pod (default/a, default/b). Restart them",
        [DAEMON, succeed, holds("a", 1), holds("b", 1)],
        [ends("a"), ends("b"), holds("a", 1), holds("b", 2)],
    ),
    (
        "which the pool lacks and may issue again. Restart them",
        [DAEMON, succeed, holds("a", 7, is_recorded=False)],
        [ends("a"), holds("a", 1)],
    ),
    (
        "would change the running daemon. Put it back",
        [WITHOUT_CONFIG, delete(kinds.CONFIG, kinds.DAEMON)],
        [manifest(OWN_PORT), keeps_its_port],
    ),
    ("but networks use the daemon. Put it back", WITHOUT_CONFIG, [manifest(OWN_PORT), keeps_its_port]),
)
def test_the_daemon(case):
    follow(*case)


def asks(text):
    return patch(kinds.POD, "a", "default", metadata={"annotations": {kinds.NETWORKS_ANNOTATION: text}})


@advice(
    (
        "Change them to the comma-separated form, or delete them",
        [DAEMON, succeed, holds("a", 1), asks(IN_JSON), NODE_PLANE],
        [asks("train"), has_moved],
        [ends("a"), has_moved],
    ),
    (
        "could be given them. Stop those pods first",
        [DAEMON, using("sriov"), succeed, pod("train"), NODE_PLANE],
        [stop_pods, has_moved],
    ),
    (
        "Undo that edit until the move has ended",
        [HALF_MOVED, {"subnet": "172.20.0.0/16"}, ALLOW_RENUMBER],
        [
            [{"subnet": "192.168.0.0/16"}, variables(allow_renumber=[]), REACH, has_moved],
            [{"subnet": "172.20.0.0/16"}, ALLOW_RENUMBER, run],
        ],
    ),
    (
        "Undo that edit until a run has moved those nodes. No pod needs a restart",
        [DAEMON, succeed, holds("a", 1), NODE_PLANE, setting(left_out={"node-1"}), run, {"hostBlock": 7}],
        [{"hostBlock": 6}, REACH, has_moved, {"hostBlock": 7}],
    ),
    (
        "Delete them. Their replacements get the rails",
        [DAEMON, succeed, waiting("train", node=""), NODE_PLANE],
        [stop_pods, waiting("train-0@net1-0,train-1@net1-1", node=""), has_moved],
    ),
)
def test_the_move(case):
    follow(*case)
