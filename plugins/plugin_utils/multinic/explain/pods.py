"""The answer for a pod: its interfaces, or why it has none yet."""

from __future__ import annotations

from collections.abc import Iterator

from ...engine.kube.objects import Obj, annotations_of
from ...engine.report.summary import table
from ..model.addresses import address_of, is_address
from ..model.kinds import NETWORKS_ANNOTATION
from ..model.ledger import Rail
from ..model.usage import network_status
from .causes import Need
from .cluster import Cluster, NetworkRecord, time_of
from .diagnosis import Diagnoser, networks_of
from .nodes import described, on_node
from .sandbox_errors import quote


def explain_pod(cluster: Cluster, name: str, pod: Obj) -> list[str]:
    node = pod["nodeName"]
    if pod["phase"] in ("Succeeded", "Failed"):
        return [f"Pod {name} has ended ({pod['phase']}), and holds no address. {pod['message']}".strip()]
    if pod["awaitsSandbox"]:
        state = f"waits for its sandbox on {node} (ContainerCreating)" if node else "is Pending, and has no node"
        return [f"Pod {name} {state}.", *_why_it_waits(cluster, name, pod)]
    lines = [f"Pod {name} is {pod['phase']}{f' on {node}' if node else ''}.", *_interfaces(cluster, pod)]
    for state in pod.get("waiting", ())[:1]:
        lines.append(f"A container waits, though not for a network: {state.get('reason')}. {state.get('message', '')}")
    return [line.rstrip() for line in lines]


def interfaces_of(pod: Obj) -> list[Obj]:
    """Returns the entries of its network status, each with a list of `ips`."""
    entries = network_status(pod)
    return [one | {"ips": list(map(str, one["ips"])) if isinstance(one.get("ips"), list) else []} for one in entries]


def _why_it_waits(cluster: Cluster, name: str, pod: Obj) -> Iterator[str]:
    causes, closed = Diagnoser(cluster).diagnose(name, pod)
    event = cluster.last_warning(pod)
    for cause in causes:
        yield from (f"Cause: {cause.text}", f"Fix: {cause.fix}")
    if not causes:
        yield "Nothing is known against its networks." if pod["nodeName"] else _left_to_the_scheduler(bool(closed))
    for cause in closed:
        yield f"Closed to it: {cause.text} {cause.fix}"
    if not pod["nodeName"]:
        yield from [f"The scheduler says: {pod['message']}"] if pod["message"] else ()
    elif event and event.get("reason") != "FailedScheduling":
        yield f"The kubelet said at {time_of(event)}: {quote(event)}"
    elif not causes:
        yield "The kubelet has reported no error." if cluster.has_events else "These credentials may not list Events."


def _left_to_the_scheduler(are_some_closed: bool) -> str:
    if are_some_closed:
        return "Its networks leave it some nodes, and the scheduler has taken none of them."
    return "Its networks rule out no node."


def _interfaces(cluster: Cluster, pod: Obj) -> Iterator[str]:
    node, rows, needs = pod["nodeName"], [], []
    for entry in interfaces_of(pod):
        namespace, _slash, name = str(entry.get("name")).rpartition("/")
        network, index = cluster.resolve(namespace, name) if namespace else (None, None)
        # The daemon's one NAD may report the addresses of all rails in one entry.
        groups = [[text] for text in entry["ips"]] if network and index is None else []
        for addresses in groups or [entry["ips"]]:
            rail = _rail_of(network, index, addresses) if network else None
            place = ["", ""]
            if network and rail:
                place = [network.label_of(rail), rail.blocks[node].port.master if node in rail.blocks else ""]
                needs.append(Need(network, rail))
            rows.append([entry.get("interface", ""), " ".join(addresses), network.name if network else name, *place])
    if rows:
        yield from table(("INTERFACE", "ADDRESS", "NETWORK", "RAIL", "NIC"), rows)
    elif pod["hostNetwork"]:
        yield "It is on the host's network, where Multus attaches nothing."
    elif annotations_of(pod).get(NETWORKS_ANNOTATION) and pod["podIPs"]:
        yield "It has no network status, so Multus did not attach it. Recreate it once Multus runs on the node."
    else:
        yield "It has no further interface."
    if lacking := rows and networks_of(cluster, pod) - {row[2] for row in rows}:
        yield (
            f"It has no interface on {', '.join(sorted(lacking))}. Multus reads the annotation only when a pod starts."
        )
    for cause in described(on_node(cluster, node, needs, _name(pod)) if node in cluster.nodes else ()):
        yield f"Wrong: {cause.text} {cause.fix}"


def _name(pod: Obj) -> str:
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"


def _rail_of(network: NetworkRecord, index: int | None, addresses: list[str]) -> Rail | None:
    held = [address_of(text) for text in addresses if is_address(text)]
    for rail in network.rails:
        if rail.index == index or (index is None and any(whole.covers(one) for whole in rail.ranges for one in held)):
            return rail
    return None
