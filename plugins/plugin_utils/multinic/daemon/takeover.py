"""What the Multi-NIC CNI operator left, and whether it is still at work."""

from __future__ import annotations

from ...engine.kube import changes
from ...engine.kube.changes import Change
from ...engine.kube.conditions import seconds_of
from ...engine.kube.objects import ROLE_LABEL, Obj, Ref, Snapshot, labels_of, with_metadata
from ...engine.role import View
from ..model.cni_config import GENERATED_LABEL, NETWORK_LABEL
from ..model.context import node_subject
from ..model.kinds import (
    CONFIG,
    DAEMON,
    HOST_INTERFACE,
    LEDGER,
    NAD,
    NETWORK,
    OPERATOR,
    OPERATOR_ACCOUNT,
    OPERATOR_DEPLOYMENT,
    OPERATOR_LEASE,
    POD,
    POOL,
    ROLE,
    is_unmanaged,
)
from .homes import daemon_sets, has_operators_finalizer, in_operators_namespace, is_operators_finalizer

_OWN_CREDENTIALS = "ansible-playbook multinic.gitops.daemon_credentials"


def blockers(view: View) -> list[str]:
    live, found = view.live, []
    olm_accounts = in_operators_namespace(live, [ref for ref, one in live[OPERATOR_ACCOUNT].items() if _is_olms(one)])
    for ref, daemons in daemon_sets(live).items():
        account = Ref(
            OPERATOR_ACCOUNT, daemons["spec"]["template"]["spec"].get("serviceAccountName", ""), ref.namespace
        )
        if account in olm_accounts:
            found.append(
                f"The daemon uses {account}, which OLM deletes with the operator. First run: {_OWN_CREDENTIALS}."
            )
    for ref, pod in live[POD].items() if not found else ():
        if pod["app"] == DAEMON and Ref(OPERATOR_ACCOUNT, pod["account"], ref.namespace) in olm_accounts:
            return [
                f"{ref} still uses the account that OLM deletes. "
                f"Wait: kubectl -n {ref.namespace} rollout status daemonset {DAEMON}."
            ]
    signs = in_operators_namespace(live, _signs_of_life(view))
    if signs:
        namespace = signs[0].namespace
        through_olm = olm_accounts or any(map(_is_olms, live[OPERATOR_DEPLOYMENT].values()))
        stop = (
            f"delete its Subscription and its ClusterServiceVersion in {namespace}"
            if through_olm
            else f"kubectl -n {namespace} scale deployment {OPERATOR} --replicas=0"
        )
        if not through_olm and signs[0].kind == OPERATOR_LEASE:
            lease = live[OPERATOR_LEASE][signs[0]]["spec"]
            stop = (
                f"end the process {lease['holderIdentity']}, which holds that Lease, "
                f"and wait {lease.get('leaseDurationSeconds', 15)} s for it to lapse"
            )
        found.append(
            f"The Multi-NIC CNI operator is running ({signs[0]}), and would undo this run. To stop it: {stop}. "
            "Do not delete its CRDs or its namespace."
        )
    return found


def is_operators_nad(nad: Obj) -> bool:
    owners = [(owner["kind"], owner["name"]) for owner in nad["metadata"].get("ownerReferences", ())]
    return (NETWORK.name, nad["metadata"]["name"]) in owners or (
        labels_of(nad).get(GENERATED_LABEL) == "true"
        and ROLE_LABEL not in labels_of(nad)
        and NETWORK_LABEL not in labels_of(nad)
        and f'"name":"{nad["metadata"]["name"]}"' in nad.get("spec", {}).get("config", "")
        and '"daemonPort"' in nad["spec"]["config"]
    )


def released(obj: Obj) -> Obj:
    """Without the finalizer, which nobody would remove, and the owner, whose deletion would bypass the brakes."""
    metadata = obj["metadata"]
    kept = {
        "finalizers": [name for name in metadata.get("finalizers", ()) if not is_operators_finalizer(name)],
        "ownerReferences": [owner for owner in metadata.get("ownerReferences", ()) if owner["kind"] != NETWORK.name],
    }
    return obj | {"metadata": {key: kept.get(key, value) for key, value in metadata.items() if kept.get(key, True)}}


def as_ours(obj: Obj) -> Obj:
    return with_metadata(obj, {ROLE_LABEL: ROLE.name})


def releases(live: Snapshot, hands_off: set[str], written_anyway: set[Ref]) -> list[list[Change]]:
    """The NADs go first: a network that is already Terminating takes its dependants along once its finalizer goes."""
    nads, others = [], []
    for kind in (NAD, NETWORK, LEDGER, POOL, HOST_INTERFACE, CONFIG):
        is_operators = is_operators_nad if kind == NAD else has_operators_finalizer
        for ref, obj in ((ref, obj) for ref, obj in live[kind].items() if is_operators(obj)):
            network = str(Ref(NETWORK, obj.get("spec", {}).get("netAttachDef", ref.name)))
            subject = {HOST_INTERFACE: node_subject(ref.name), CONFIG: str(ref)}.get(kind, network)
            # A Terminating pool would go at once, with the daemon's records.
            is_held = kind == POOL and "deletionTimestamp" in obj["metadata"] and obj.get("spec", {}).get("allocations")
            if subject in hands_off or ref in written_anyway or is_held:
                continue
            if kind == NAD:
                nads += changes.patch(
                    kind, with_metadata(as_ours(released(obj)), {NETWORK_LABEL: ref.name}), obj, subject
                )
            else:
                is_derived = kind in (POOL, HOST_INTERFACE) and not is_unmanaged(obj)
                others += changes.patch(kind, as_ours(released(obj)) if is_derived else released(obj), obj, subject)
    return [nads, others]


def _is_olms(obj: Obj) -> bool:
    owners = (owner["kind"] for owner in obj["metadata"].get("ownerReferences", ()))
    return "ClusterServiceVersion" in owners or "olm.owner" in labels_of(obj)


def _signs_of_life(view: View) -> list[Ref]:
    live = view.live
    return [
        *(ref for ref, found in live[OPERATOR_DEPLOYMENT].items() if found["spec"].get("replicas", 1)),
        *(ref for ref, pod in live[POD].items() if (pod["account"], pod["app"]) == (OPERATOR, "controller-manager")),
        # It may run under another name, or outside the cluster.
        *(ref for ref, lease in live[OPERATOR_LEASE].items() if _is_held(lease.get("spec", {}), view.now)),
    ]


def _is_held(lease: Obj, now: int) -> bool:
    is_taken = lease.get("holderIdentity") and lease.get("renewTime")
    return bool(is_taken and now <= seconds_of(lease["renewTime"]) + lease.get("leaseDurationSeconds", 15))
