"""Advice about what a network shares with others: names, namespaces and NICs."""

from ansible_collections.multinic.gitops.plugins.plugin_utils.multinic.model import kinds
from tests.support.paper_steps import (
    ALLOW_REMOVAL,
    NETS,
    advice,
    create,
    delete,
    edit,
    follow,
    join,
    nad,
    nic,
    other,
    patch,
    pod,
    rename,
    rename_nic,
    stop_pods,
    succeed,
    using,
)

TEAM = create(kinds.NAMESPACE, "team")
ENDING = [TEAM, patch(kinds.NAMESPACE, "team", metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"})]
AWAITS_OVN = patch(kinds.NAMESPACE, "team", metadata={"labels": {"k8s.ovn.org/primary-user-defined-network": ""}})
BOTH, DEFAULT = {"namespaces": ["default", "team"]}, {"namespaces": ["default"]}
DEPLOYMENT = kinds.WORKLOAD_KINDS[0]
TEMPLATE = {"template": {"metadata": {"annotations": {kinds.NETWORKS_ANNOTATION: "train"}}}}
PASSTHRU = using("macvlan", mode="passthru")


@advice(
    (
        "also names a rail of train. Rename it",
        [succeed, edit("train-1", subnet="10.9.0.0/16")],
        rename("train-1", "fast"),
    ),
    ("default/train-0. Rename it", nad("train-0"), rename("train", "fast")),
    ("default/train-0. Delete them", [succeed, nad("train-0")], delete(kinds.NAD, "train-0", "default")),
    (
        "Have them renamed or deleted",
        [TEAM, BOTH, nad("train-0", "team")],
        [delete(kinds.NAD, "train-0", "team"), nad("theirs", "team")],
    ),
    ("can take no NAD. Take it off the list", [ENDING, BOTH], DEFAULT),
    ("List another in its place: an empty list would admit", [ENDING, {"namespaces": ["team"]}], DEFAULT),
    ("List another in its place until that network is there", [TEAM, AWAITS_OVN, {"namespaces": ["team"]}], DEFAULT),
    ("Take it off the list until that network is there", [TEAM, AWAITS_OVN, BOTH], DEFAULT),
    ("Delete the pods", [TEAM, BOTH, succeed, pod(namespace="team"), AWAITS_OVN, DEFAULT], stop_pods),
    (
        "Delete the pods and workloads",
        [TEAM, BOTH, succeed, create(DEPLOYMENT, "app", "team", spec=TEMPLATE), AWAITS_OVN, DEFAULT],
        delete(DEPLOYMENT, "app", "team"),
    ),
    (
        "Stop them, or set multinic_allow_removal_in_use=train",
        [succeed, pod(), using("ipvlan")],
        stop_pods,
        ALLOW_REMOVAL,
    ),
    (
        "at a time. Give both the same plugin and mode, or select other NICs",
        [{"masterNets": NETS[:1]}, succeed, other(**using("ipvlan"))],
        other(**using("macvlan")),
        using("ipvlan"),
        other(masterNets=NETS[1:]),
    ),
    ("the same plugin and mode (not passthru)", [PASSTHRU, succeed, other()], using("macvlan")),
    (
        "Only one of them works on a node at a time. Give both the same plugin and mode, or select other NICs",
        [
            {"masterNets": NETS[:1]},
            other(**using("ipvlan"), masterNets=NETS[1:]),
            succeed,
            join(4),
            nic("eth1", "node-4", addresses=["10.0.1.4/24", "10.0.2.4/24"]),
            rename_nic("eth2", None, "node-4"),
        ],
        other(**using("macvlan")),
    ),
)
def test_neighbors(case):
    follow(*case)
