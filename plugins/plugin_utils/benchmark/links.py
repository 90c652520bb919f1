"""The links of a multi-NIC network, as scenarios: on each rail, every node sends to the next."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address, ip_network

from ...module_utils.common import natural_key
from ..engine.findings import Refusal, join_names
from ..engine.kube.conditions import is_true
from ..engine.kube.objects import Obj, annotations_of, labels_of
from ..engine.kube.selectors import check_selector, selects
from ..engine.plan.shards import read_shards
from ..engine.role import View
from ..links import pairs
from ..links.comparison import SLOW_PERCENT, percent_of, suspects
from .kinds import LEDGER, NODE

VARIABLES = ("rail", "client", "server")


@dataclass(frozen=True)
class Rail:
    # What a pod writes in k8s.v1.cni.cncf.io/networks to get onto it.
    attachment: str
    pod_range: str
    nodes: tuple[str, ...]


def rails_of(spec: Obj, view: View) -> dict[str, Rail]:
    """`spec` is iterationSpec.links."""
    network, selector = spec["network"], spec.get("selector", {})
    check_selector(selector, "spec.iterationSpec.links.selector")
    chosen = {ref.name for ref, node in view.live[NODE].items() if selects(selector, labels_of(node))}
    rails: dict[str, Rail] = {}
    ledgers = {ref.name: found for ref, found in view.live[LEDGER].items()}
    head = ledgers.get(network, {}).get("spec", {})
    shards, damaged = read_shards(head.get("shards", []), ledgers)
    if damaged:
        raise Refusal(
            f"spec.iterationSpec.links.network is {network}, "
            f"whose ledger's shard {join_names(damaged)} is missing or was "
            "edited, so links would be left out. Run the multinic role, which says how to mend it."
            " Then run this one again."
        )
    is_one_attachment = head.get("dataPlane", "daemon") == "daemon"
    for entry in (entry for part in (head, *shards) for entry in part.get("cidr", ())):
        index = str(entry["interfaceIndex"])
        nodes = {
            host["hostName"] for host in entry["hosts"] if not (host.get("retiredAt") or host.get("pending"))
        } & chosen
        nodes |= set(rails[index].nodes if index in rails else ())
        attachment = network if is_one_attachment else f"{network}-{index}"
        rails[index] = Rail(attachment, entry["vlanCIDR"], tuple(sorted(nodes, key=natural_key)))
    if not any(rail.nodes[1:] for rail in rails.values()):
        raise Refusal(
            f"spec.iterationSpec.links.network is {network}, but no MultiNicNetwork of that name has two selected "
            "nodes on a rail. Run the multinic role first, and check the name and the selector."
        )
    return rails


def ring(rails: dict[str, Rail]) -> list[dict[str, str]]:
    return [
        {"rail": index, "client": client, "server": server}
        for index, rail in sorted(rails.items(), key=lambda item: int(item[0]))
        for client, server in pairs.ring(rail.nodes)
    ]


def server_address(pod: Obj, rail: Rail | None) -> str:
    """Nothing until the pod is ready. On a rail, never the default network's address: that would measure it."""
    if not is_true(pod, "Ready"):
        return ""
    if rail is None:
        return str(pod["status"].get("podIP", ""))
    with suppress(ValueError, TypeError, AttributeError):
        attached = json.loads(annotations_of(pod).get("k8s.v1.cni.cncf.io/network-status", "[]"))
        named = [entry for entry in attached if entry.get("name", "").rpartition("/")[2] == rail.attachment]
        addresses = [ip_address(address) for entry in named for address in entry.get("ips", ())]
        inside = [
            address for address in addresses if rail.pod_range and address in ip_network(rail.pod_range, strict=False)
        ]
        return str(next(iter(inside + addresses), ""))
    return ""


def slow_links(spec: Obj, best: list[Obj], minimize: bool) -> list[Obj]:
    """`best` has each link's scenarios and value. Links are compared where everything else about them is equal."""

    def peers(link: Obj) -> str:
        compared = VARIABLES[1:] if spec.get("compareWithinRail") else VARIABLES
        return repr(sorted(item for item in link["scenarios"].items() if item[0] not in compared))

    fastest: dict[str, float] = {}
    for link in best:
        both = (float(link["value"]), fastest.get(peers(link), float(link["value"])))
        fastest[peers(link)] = min(both) if minimize else max(both)
    slow: list[Obj] = []
    for link in best:
        value = link["value"]
        percent = percent_of(value, fastest[peers(link)], minimize)
        if percent < spec.get("slowPercent", SLOW_PERCENT) or value < spec.get("minimum", 0):
            found = {name: link["scenarios"][name] for name in VARIABLES}
            slow.append(found | {"performanceValue": f"{value:.6f}", "percentOfBest": int(percent)})
    for rail in {link["rail"] for link in slow}:
        on_rail = [(link, pairs.Link(link["client"], link["server"])) for link in slow if link["rail"] == rail]
        causes = suspects([ends for _link, ends in on_rail])
        for link, ends in on_rail:
            link |= {"suspect": causes[ends]} if ends in causes else {}
    return slow
