"""Which real pods an end-to-end verification starts, and what they look like."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from ....module_utils.contract import PINGS, POD_REQUESTS, POD_SCRATCH, TRANSFERS
from ...engine.findings import Refusal, join_names
from ...engine.hosts.pod_objects import Work, command_of
from ...engine.kube.objects import Obj, annotations_of, with_metadata
from ...links.pairs import Link
from ..admission.expansion import is_external
from ..model.cni_config import pod_annotation, rail_resource
from ..model.context import PlanContext
from ..model.default_rails import default_rails
from ..model.kinds import NETWORKS_ANNOTATION
from ..model.ledger import Rail
from ..model.network import Network
from ..model.network_plan import NetworkPlan, NetworkState
from ..model.tenancy import GLOBAL_NAMESPACE
from ..plan.planner import MultinicPlan
from ..plan.quarantine import failed_pairs, without_quarantine
from .link_plan import LinkPlan, plan_links
from .probe_plan import ProbePlan, RailProbes
from .status import rails_of

# Each of a pod's requests is in the annotation of its name.
REQUEST_PREFIX = "multinic.fms.io/verify-"
# Kubernetes counts it as safe, so the Pod Security level `restricted` allows it.
_ICMP_FOR_ALL = {"name": "net.ipv4.ping_group_range", "value": "0 2147483647"}
_OPENSHIFT_USERS = "openshift.io/sa.scc.uid-range"


class PodRail(RailProbes):
    def expected_mtu(self, attached: dict[str, Obj]) -> int:
        """That of most pods, whatever the spec says: a chained plugin may have set another."""
        return self.usual_mtu(attached)


@dataclass
class PodTest:
    """One network's pods."""

    network: Network
    rails: list[Rail]
    namespace: str
    annotation: str
    nodes: list[str]
    # Admission keeps new pods off these, so theirs name the node. Otherwise a quarantined node could never pass.
    bypassing: set[str] = field(default_factory=set)
    # How many devices of each resource a pod's rails take, and whether admission requests them for it.
    devices: Counter[str] = field(default_factory=Counter)
    admission_adds_devices: bool = False
    # By the rail's index, the pairs that are quarantined for a fault between them.
    repeats: dict[int, list[Link]] = field(default_factory=dict)

    def groups(self, limit: int) -> list[list[str]]:
        """Returns the nodes in rings of at most `limit`, each from all over the fleet.

        The pairs to repeat are all in the first, even beyond the limit.
        """
        count = math.ceil(len(self.nodes) / max(limit, 2))
        paired = {node for links in self.repeats.values() for link in links for node in link}
        groups: list[list[str]] = [[] for _group in range(count)]
        for place, node in enumerate(self.nodes):
            groups[0 if node in paired else place % count].append(node)
        return list(filter(None, groups))

    def ring(self, nodes: Collection[str]) -> list[RailProbes]:
        return [
            PodRail(
                self.network,
                rail,
                {node: {"device": rail.blocks[node].port.master} for node in nodes},
                repeats=self.repeats.get(rail.index, []),
            )
            for rail in self.rails
        ]


def plan_pods(plan: NetworkPlan, planned: MultinicPlan, namespace: str, candidates: Collection[str]) -> PodTest:
    """Raises Refusal, with the reason, where no pod can be tried. `namespace` is the user's choice, or empty."""
    network, context = plan.network, planned.context
    if network is None or plan.state is not NetworkState.ACTIVE:
        raise Refusal(f"it is {plan.state.value}")
    if plan.before is None:
        raise Refusal("the main playbook has not served it yet")
    rails = [rail for rail in default_rails(network.spec, plan.published) if not rail.is_idle]
    faults, recorded = without_quarantine(plan).faults, plan.before.nodes()
    nodes = [
        node
        for node in sorted(set(candidates) & recorded)
        if rails and all(_is_usable(rail, node, faults) for rail in rails)
        if not context.hosts[node].paused and (context.hosts[node].facts or not context.variables.hosts_left_out)
    ]
    if not nodes:
        raise Refusal("none of its nodes is on all of its rails and free of faults")
    is_expanded = planned.admission.has_policies or is_external(network.spec)
    annotation = network.name if is_expanded else pod_annotation(network, plan.published)
    bypassing = {*plan.avoided, *(node for node, _rail in plan.quarantined)}
    # A node that lacks a resource which its pods need has a fault already.
    offered = {name for node in nodes for name in planned.nodes[node]["resources"]}
    status = planned.live.get(plan.ref, {}).get("status", {})
    return PodTest(
        network,
        rails,
        _namespace(planned.admission.open_namespaces(plan), namespace),
        annotation,
        nodes,
        bypassing,
        devices=Counter(name for rail in rails if (name := rail_resource(network, rail)) in offered),
        admission_adds_devices=planned.admission.has_policies and network.data_plane.has_rail_nads,
        repeats={rail.index: failed_pairs(status, rail.index) for rail in rails},
    )


def transfers_due(test: PodTest, nodes: list[str], context: PlanContext, probed: LinkPlan, results: Obj) -> LinkPlan:
    """Returns the transfers of a ring's pods: on the rails where some node's probe has made none, as with VFs."""
    senders = {
        rail["index"]: {transfer["sender"] for transfer in rail.get("transfers", ())}
        for rail in rails_of(results, test.network.name)
    }
    due = [rail for rail in test.ring(nodes) if not senders.get(rail.rail.index, set()).issuperset(nodes)]
    return plan_links(ProbePlan(due), context.hosts, probed.settings, probed.token)


def as_real_pod(pod: Obj, test: PodTest, namespace: Obj, seconds: int, transfer: Work | None) -> Obj:
    """Returns a node's unprivileged pod as one that names the network, and is placed by the scheduler.

    Its work becomes an init container, whose answer shows in the status while the sandbox stays for the peers' packets.
    A second one runs `transfer`.
    """
    spec = dict(pod["spec"])
    node, (work,) = spec["nodeName"], spec["containers"]
    if users := annotations_of(namespace).get(_OPENSHIFT_USERS, "").partition("/")[0]:
        work["securityContext"] |= {"runAsUser": int(users)} if users.isdecimal() else {}
    idle = {key: work[key] for key in ("image", "resources", "securityContext")}
    if test.devices:
        # The kubelet hands an init container's devices on to the containers after it.
        limits = {name: str(count) for name, count in test.devices.items()} | work["resources"].get("limits", {})
        work["resources"] = work["resources"] | {"limits": limits}
        idle |= {} if test.admission_adds_devices else {"resources": work["resources"]}
    requests = [
        {"path": name, "fieldRef": {"fieldPath": f"metadata.annotations['{REQUEST_PREFIX}{name}']"}}
        for name in (PINGS, TRANSFERS)
    ]
    work["volumeMounts"] = [
        *work["volumeMounts"],
        {"name": "requests", "mountPath": POD_REQUESTS},
        {"name": "scratch", "mountPath": POD_SCRATCH},
    ]
    second = [work | {"name": TRANSFERS, "command": command_of(transfer)}] if transfer else []
    spec |= {
        "initContainers": [work, *second],
        "containers": [idle | {"name": "idle", "command": ["python3", "-ISc", f"import time; time.sleep({seconds})"]}],
        "volumes": [
            *spec["volumes"],
            {"name": "requests", "downwardAPI": {"items": requests}},
            {"name": "scratch", "emptyDir": {"medium": "Memory"}},
        ],
        "securityContext": spec["securityContext"] | {"sysctls": [_ICMP_FOR_ALL]},
    }
    if node not in test.bypassing:
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [spec.pop("nodeName")]}]}
        spec["affinity"] = {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        }
    return with_metadata(pod | {"spec": spec}, None, {NETWORKS_ANNOTATION: test.annotation})


def _is_usable(rail: Rail, node: str, faults: dict[str, dict[int, str]]) -> bool:
    return node in rail.blocks and rail.blocks[node].is_active and rail.index not in faults.get(node, ())


def _namespace(served: set[str], chosen: str) -> str:
    if not served:
        raise Refusal("it serves no namespace")
    if chosen and chosen not in served:
        raise Refusal(f"multinic_verify_namespace is {chosen}, and the network serves only {join_names(served)}")
    return chosen or min(served, key=lambda name: (name != GLOBAL_NAMESPACE, name))
