"""What has become of an end-to-end verification's pods, and how that enters the results."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from ....module_utils.common import drop_empty
from ...engine.hosts.pod_objects import CONTAINER
from ...engine.kube.conditions import condition_in
from ...engine.kube.objects import Obj, annotations_of
from ..model.addresses import address_of, is_address
from ..model.cni_config import attachment_name
from ..model.context import PlanContext
from ..model.kinds import STATUS_ANNOTATIONS
from ..model.ledger import Rail
from ..model.usage import json_entries
from ..plan.rdma import WHOLE_DEVICE_PLUGINS
from .diagnosis import FAULTS, OK, UNTESTED
from .link_diagnosis import diagnose_links
from .link_plan import START, LinkPlan
from .pod_plan import PodTest
from .probe_plan import ProbePlan
from .results import assemble

POD_FAULT = "pod"
# The kubelet's reasons for a container that its image or its settings hold up. The sandbox exists by then.
_NOT_THE_NETWORK = (
    *("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError"),
    *("CreateContainerConfigError", "CreateContainerError", "RunContainerError"),
)
_NO_INTERFACE = "It started without an address on the rail. Check that Multus is the node's first CNI configuration."


class Blame(Enum):
    NETWORK = "a fault of the node's rails"
    # Other pods have taken the node's room or devices.
    BUSY = "nothing is wrong, and nothing is proven"
    OURS = "the test itself has failed, as with a wrong image"


class Obstacle(NamedTuple):
    blame: Blame
    text: str
    # Otherwise the cause may be the cluster's, such as a quota, and the node is not quarantined for it.
    is_on_node: bool = False


@dataclass
class Ring:
    """One group of a network's pods. Each mapping is by node."""

    test: PodTest
    nodes: list[str]
    obstacles: dict[str, Obstacle] = field(default_factory=dict)
    # By rail, as a probe would have answered.
    attached: dict[str, Obj] = field(default_factory=dict)
    echoes: dict[str, list[Obj]] = field(default_factory=dict)
    links: LinkPlan = field(default_factory=LinkPlan)
    # As a probe's reply when they are collected.
    transfers: dict[str, Obj] = field(default_factory=dict)

    def requests(self) -> dict[str, Obj]:
        """Returns what each pod that has started is asked to send."""
        targets = ProbePlan(self.test.ring(self.nodes)).targets(self.attached)
        requests, rdma = {}, [name for name, rail in self.links.rails.items() if rail.is_rdma]
        for node, own in self.attached.items():
            addresses = {rail: found["addresses"] for rail, found in own.items() if "addresses" in found}
            sent = [
                {key: target[key] for key in ("rail", "peer", "address")} | {"source": source}
                for target in targets.get(node, ())
                for source in addresses[target["rail"]]
                if (":" in source) == (":" in target["address"])
            ]
            requests[node] = {"addresses": addresses, "targets": sent, "rdma": rdma}
        return requests

    def take_answer(self, node: str, request: Obj, answer: Obj) -> None:
        for rail in request["addresses"]:
            found = {"mtu": answer["mtus"][rail]} if rail in answer["mtus"] else {"error": _NO_INTERFACE}
            self.attached[node][rail] |= found | {"rdma": answer["rdma"].get(rail, {})}
        self.echoes[node] = [
            target | {"small": times[0], "full": times[1]}
            for target, times in zip(request["targets"], answer["times"], strict=True)
            if times
        ]

    def paired_links(self) -> LinkPlan:
        return self.links.paired(*self._pings())

    def results(self, now: int) -> Obj:
        """Returns the same document as for probes. A node whose pod proves nothing is untested."""
        # The pods answer once, as probes that are through when they are first asked.
        return assemble(*self._pings(), now, diagnose_links(self.paired_links(), {START: self.transfers}))

    def _pings(self) -> tuple[ProbePlan, dict[str, Obj], dict[str, list[Obj]]]:
        attached = {node: own for node, own in self.attached.items() if node not in self.obstacles}
        attached |= {
            node: {"msg": found.text} for node, found in self.obstacles.items() if found.blame is Blame.NETWORK
        }
        rails = self.test.ring([node for node in self.nodes if node in attached])
        for rail in rails:
            # Without an address it has started, and no more is known.
            rail.members = {
                node: own
                for node, own in rail.members.items()
                if attached[node].get(rail.name, {"error": ""}).keys() & {"error", "mtu"}
            }
        echoes = {node: [one for one in own if one["peer"] in attached] for node, own in self.echoes.items()}
        return ProbePlan(rails), attached, echoes


def work_state(pod: Obj, container: str = CONTAINER) -> Obj:
    statuses = pod.get("status", {}).get("initContainerStatuses") or ()
    return next((dict(found.get("state", {})) for found in statuses if found["name"] == container), {})


def has_started(pod: Obj) -> bool:
    return "running" in work_state(pod)


def obstacle_of(pod: Obj, node: str, test: PodTest, context: PlanContext, complaint: str) -> Obstacle | None:
    """Returns what holds up a pod that has not started, if anything is known to. `complaint` is the kubelet's."""
    state, status = work_state(pod), pod.get("status", {})
    ended, waiting = state.get("terminated"), state.get("waiting", {})
    if ended or waiting.get("reason") in _NOT_THE_NETWORK:
        cause = ended or waiting
        last_line = (cause.get("message", "").strip().splitlines() or [""])[-1]
        return Obstacle(Blame.OURS, f"{cause.get('reason', '')}: {last_line}")
    scheduled = condition_in(status, "PodScheduled")
    if scheduled.get("status") == "False" or status.get("phase") == "Failed":
        is_selected = pod["spec"].get("nodeSelector", {}).items() <= context.hosts[node].labels.items()
        blame = Blame.BUSY if is_selected and context.usage.of(test.network.name, node) else Blame.NETWORK
        if status.get("phase") == "Failed":
            return Obstacle(blame, f"The kubelet rejected it: {status.get('message', status.get('reason', ''))}")
        return Obstacle(blame, f"It is not scheduled: {scheduled.get('message', scheduled.get('reason', ''))}")
    # With no resource, the scheduler does not know that a NIC serves one pod.
    takes_nic = test.network.plugin_type in WHOLE_DEVICE_PLUGINS and not test.devices
    if complaint and takes_nic and context.usage.of(test.network.name, node):
        return Obstacle(Blame.BUSY, "Another pod has the NIC.")
    return Obstacle(Blame.NETWORK, f"Its sandbox fails: {complaint}", is_on_node=True) if complaint else None


def attachments_of(pod: Obj, test: PodTest) -> Obj:
    """Returns by rail what Multus says that the pod has, in the form of a probe's answer."""
    marks = annotations_of(pod)
    entries = next(filter(None, (json_entries(marks.get(key, "")) for key in STATUS_ANNOTATIONS)), [])
    attached = {}
    for rail in test.rails:
        name = attachment_name(test.network.name, rail)
        nad = test.network.name if test.network.data_plane.has_daemon else name
        own = [
            entry for entry in entries if str(entry.get("name")).rpartition("/")[2] == nad and not entry.get("default")
        ]
        addresses = [text for entry in own for text in entry.get("ips") or () if is_address(text)]
        if test.network.data_plane.has_daemon:
            addresses = _on_rail(addresses, rail)
        is_lacking = not own or (bool(rail.ranges) and not addresses)
        found: Obj = {"error": _NO_INTERFACE} if is_lacking else {"interface": "", "missing_routes": []}
        attached[name] = found | ({"addresses": addresses} if addresses else {})
    return attached


def merge(results: Obj, ring: Ring, now: int) -> None:
    """Adds a ring's results to those of the probes, whose faults stand. It adds a network that took no probe."""
    name, own = ring.test.network.name, ring.results(now)
    results["probes"] += own["probes"]
    results.setdefault("pods", {})[name] = results.get("pods", {}).get(name, 0) + len(ring.attached)
    network = next((found for found in results["networks"] if found["name"] == name), None)
    if network is None:
        network = {"name": name, "rails": []}
        results["networks"].append(network)
        results["skipped"] = {other: reason for other, reason in results["skipped"].items() if other != name}
    rails = {rail["index"]: rail for rail in network["rails"]}
    for rail in own["networks"][0]["rails"]:
        if rail["index"] not in rails:
            blank = {"state": UNTESTED, "detail": "No pod was tried there."}
            cells = {node: _placed(cell) | blank for node, cell in rail["nodes"].items()}
            rails[rail["index"]] = rail | {"nodes": cells} | ({"transfers": []} if "test" in rail else {})
            network["rails"].append(rails[rail["index"]])
        whole = rails[rail["index"]]
        if "test" in rail:
            whole |= {"test": rail["test"], "transfers": whole.get("transfers", []) + rail["transfers"]}
        if "usual_mbps" in rail:
            whole["usual_mbps"] = max(rail["usual_mbps"], whole.get("usual_mbps", 0))
        for node in ring.nodes:
            earlier = whole["nodes"][node]
            cell = _joined(earlier, rail["nodes"][node], "test" in rail, ring.obstacles.get(node))
            whole["nodes"][node] = cell
            if cell["state"] in FAULTS and earlier["state"] not in FAULTS:
                fault = {"fault": cell["state"], "detail": cell["detail"]}
                results["faults"].append({"network": name, "node": node, "rail": rail["rail"]} | fault)


def _joined(cell: Obj, verdict: Obj, has_transfers: bool, obstacle: Obstacle | None) -> Obj:
    """Returns a probe's cell, with what the node's real pod has found."""
    if cell["state"] in FAULTS:
        return cell
    if "rtt_ms" in verdict:
        # One whose probe has pinged is untested for its transfers, which the pod's pings do not make up for.
        is_untested = cell["state"] == UNTESTED and (has_transfers or "rtt_ms" not in cell)
        return (verdict if is_untested or verdict["state"] in FAULTS else cell) | {"pod": OK}
    if verdict["state"] not in FAULTS:
        return cell
    detail = verdict["detail"] if verdict["state"] == "attach" else f"With real pods: {verdict['detail']}"
    is_inconclusive = True if obstacle and not obstacle.is_on_node else None
    found = {"state": POD_FAULT, "detail": detail, "peers": verdict.get("peers"), "is_inconclusive": is_inconclusive}
    return cell | drop_empty(found)


def _placed(cell: Obj) -> Obj:
    return {key: cell[key] for key in ("interface", "blocks") if key in cell}


def _on_rail(addresses: list[str], rail: Rail) -> list[str]:
    return [text for text in addresses if any(whole.covers(address_of(text)) for whole in rail.ranges)]
