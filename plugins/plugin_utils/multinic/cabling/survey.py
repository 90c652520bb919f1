"""The fleet's cabling: each rail NIC's leaf, the faults, and each node's leaf group."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ....module_utils.common import natural_key
from ...engine.findings import join_names
from ..model.context import Host
from ..model.kinds import LEAF_GROUP
from ..model.neighbors import Leaf, Neighbors, leaf_of
from ..model.network_plan import NetworkPlan
from .bonds import Place, SplitBond, split_bonds
from .labels import Leaves, label_values
from .patterns import Pattern, Verdict, crossings, differing_rails, judge, leaves_of, overlaps


class Cable(NamedTuple):
    interface: str
    leaf: Leaf | None


class Fault(NamedTuple):
    network: str
    # Empty where a cable is wrong, and the fleet does not tell whose.
    node: str
    rails: list[str]
    detail: str
    # Otherwise the fleet's pattern allows another reading.
    is_certain: bool


@dataclass
class NetworkCabling:
    name: str
    rails: list[str]
    # By node and rail.
    cables: dict[str, dict[str, Cable]]


@dataclass
class Cabling:
    networks: list[NetworkCabling]
    faults: list[Fault] = field(default_factory=list)
    # The label's value, for the nodes whose leaves are known.
    groups: dict[str, str] = field(default_factory=dict)


def survey(
    plans: Iterable[NetworkPlan],
    hosts: Mapping[str, Host],
    neighbors: Mapping[str, Neighbors],
    heard: Collection[str] = (),
) -> Cabling:
    """Judges the rails as the ledgers have them. `heard` has the chassis IDs that are not only remembered."""
    cabling = Cabling([found for plan in plans if (found := _network(plan, hosts, neighbors)).cables])
    present = {name: host.labels.get(LEAF_GROUP, "") for name, host in hosts.items()}
    groups: dict[str, Leaves] = {}
    placed: set[str] = set()
    # Of a node's networks, the one with the most rails is the one that its jobs' speed depends on.
    for network in sorted(cabling.networks, key=lambda found: (-len(found.rails), found.name)):
        faults, homes = judge_network(network, present)
        cabling.faults += _allowing_for_replacements(faults, network, present, heard)
        groups |= {node: leaves for node, leaves in homes.items() if node not in placed}
        placed |= network.cables.keys()
    leaves = {leaf.key: leaf for network in cabling.networks for leaf in _leaves(network)}

    def may_be_one(one: Leaves, other: Leaves) -> bool:
        # A node that was not asked, or heard nothing, still has the switch from before a replacement.
        is_old = any(
            own and all(any(port.chassis not in heard for port in leaves[key].ports) for key in own)
            for own in (one - other, other - one)
        )
        return is_old and not {leaves[key].switch for key in one}.isdisjoint(leaves[key].switch for key in other)

    cabling.groups = label_values(groups, present, may_be_one)
    return cabling


def _leaves(network: NetworkCabling) -> list[Leaf]:
    return [one.leaf for cables in network.cables.values() for one in cables.values() if one.leaf]


def _allowing_for_replacements(
    faults: list[Fault], network: NetworkCabling, labels: Mapping[str, str], heard: Collection[str]
) -> list[Fault]:
    """Makes a doubt of each fault that rests on two switches of one name, of which one is only remembered."""
    named: dict[str, set[str]] = defaultdict(set)
    for port in (port for leaf in _leaves(network) for port in leaf.ports if port.name):
        named[port.name].add(port.chassis)
    # More of one name have their maker's default.
    names = {name for name, ids in named.items() if len(ids) == 2 and not ids.issubset(heard)}
    if not (names and faults):
        return faults
    others = {
        node: {rail: one for rail, one in own.items() if one.leaf and names.isdisjoint(p.name for p in one.leaf.ports)}
        for node, own in network.cables.items()
    }
    standing = {fault.node for fault in judge_network(replace(network, cables=others), labels)[0] if fault.is_certain}
    note = f"{join_names(names)} may have been replaced since some nodes were last heard."
    return [
        fault if fault.node in standing else fault._replace(detail=f"{fault.detail} {note}", is_certain=False)
        for fault in faults
    ]


def judge_network(network: NetworkCabling, labels: Mapping[str, str]) -> tuple[list[Fault], dict[str, Leaves]]:
    """Returns the faults, and the leaves that each node belongs under. `labels` are the groups of an earlier run."""
    leaves = {
        node: {rail: cable.leaf for rail, cable in cables.items() if cable.leaf}
        for node, cables in network.cables.items()
    }
    bonds, tied = split_bonds({(node, rail): leaf for node, own in leaves.items() for rail, leaf in own.items()})
    patterns = {
        node: frozenset((rail, leaf.key) for rail, leaf in own.items() if (node, rail) not in bonds)
        for node, own in leaves.items()
    }
    verdicts = judge(patterns.values())
    labelled = {(pattern, labels[node]) for node, pattern in patterns.items() if labels.get(node)}
    switches = _switch_names(network)
    faults: list[Fault] = []
    groups = {}
    for node, pattern in patterns.items():
        verdict = verdicts.get(pattern, Verdict())
        expected = [one for one in verdict.expected if (one, labels.get(node)) in labelled] or verdict.expected
        if len(homes := set(map(leaves_of, expected))) == 1:
            groups[node] = homes.pop()
        wording = _Wording(network.cables[node], pattern, switches)
        faults += [Fault(network.name, node, *fault) for fault in wording.faults(verdict, expected)]
        for rail in (rail for rail in leaves[node] if (node, rail) in bonds):
            bond = bonds[node, rail]
            faults.append(Fault(network.name, node, [rail], wording.split_bond(rail, bond, expected), bond.is_certain))
    unblamed = {
        node: one
        for node, one in patterns.items()
        if one and not (verdicts[one].is_miscabled or verdicts[one].is_crossed)
    }
    details = _tied_bonds(tied, leaves, switches) or _unsettled(unblamed, verdicts, switches)
    return faults + [Fault(network.name, "", [], detail, True) for detail in details], groups


def _tied_bonds(tied: list[Place], leaves: dict[str, dict[str, Leaf]], switches: dict[str, str]) -> list[str]:
    nodes: dict[str, list[str]] = defaultdict(list)
    for node, rail in tied:
        nodes[f"{switches[leaves[node][rail].key]} (rail {rail})"].append(node)
    found = "; ".join([f"{join_names(names)} on {leaf}" for leaf, names in nodes.items()][:4])
    return [f"A port of a bond is on the wrong switch, and the fleet does not tell whose: {found}."] if tied else []


def _unsettled(patterns: dict[str, Pattern], verdicts: dict[Pattern, Verdict], switches: dict[str, str]) -> list[str]:
    """Returns what shows that a cable is wrong among nodes of which none is blamed."""
    if disputed := [node for node, pattern in patterns.items() if verdicts[pattern].is_disputed]:
        return [f"Rails are swapped among {join_names(disputed)}, and as many are cabled one way as the other."]
    # Leaves that overlap on the same nodes show one mistake.
    by_nodes: dict[str, Pattern] = {}
    for pair in overlaps(patterns.values()):
        by_nodes.setdefault(join_names(node for node, pattern in patterns.items() if pair <= pattern), pair)
    shared = [
        f"{' and '.join(f'{switches[leaf]} (rail {rail})' for rail, leaf in sorted(pair))} share only {nodes}"
        for nodes, pair in by_nodes.items()
    ]
    if not shared:
        return [
            f"A NIC is on another rail's leaf, and the fleet does not tell which: {switches[leaf]} is on different "
            f"rails among {join_names(node for node, one in patterns.items() if leaf in leaves_of(one))}."
            for leaf in sorted(crossings(patterns.values()))[:4]
        ]
    return [f"A NIC is on another group's leaf, and the fleet does not tell which: {'; '.join(shared[:4])}."]


def _network(plan: NetworkPlan, hosts: Mapping[str, Host], neighbors: Mapping[str, Neighbors]) -> NetworkCabling:
    rails = plan.before.rails if plan.before else []
    cables: dict[str, dict[str, Cable]] = {}
    for rail in rails:
        for block in rail.active():
            if block.node in hosts and hosts[block.node].exists:
                leaf = leaf_of(block.port.interface, hosts[block.node].nics, neighbors.get(block.node, {}))
                cables.setdefault(block.node, {})[rail.key] = Cable(block.port.interface, leaf)
    in_order = {node: cables[node] for node in sorted(cables, key=natural_key)}
    return NetworkCabling(plan.name, [rail.key for rail in rails if any(rail.active())], in_order)


def _switch_names(network: NetworkCabling) -> dict[str, str]:
    """Returns each leaf's name, with its chassis ID where several have that name."""
    names = {leaf.key: leaf.switch for leaf in _leaves(network)}
    every = list(names.values())
    return {
        key: name if every.count(name) == 1 else f"{name} ({', '.join(key.splitlines())})"
        for key, name in names.items()
    }


@dataclass
class _Wording:
    cables: dict[str, Cable]
    pattern: Pattern
    switches: dict[str, str]

    def faults(self, verdict: Verdict, expected: list[Pattern]) -> Iterator[tuple[list[str], str, bool]]:
        if verdict.is_miscabled:
            rails = sorted({rail for one in expected for rail in differing_rails(self.pattern, one)})
            readings = list(dict.fromkeys(map(self._difference, expected)))
            if len(readings) > 1:
                yield rails, f"It is on two groups' leaves. Either {'. Or '.join(readings)}.", True
            else:
                yield rails, f"{self._kind(expected[0])}: {readings[0]}.", True
        elif verdict.strays:
            rails = sorted(dict(verdict.strays))
            found = "; ".join(map(self._place, rails))
            kind = "On another group's leaf" if verdict.is_crossed else "It alone shares another group's leaf"
            yield rails, f"{kind}: {found}, expected a leaf of its own group, which no peer shows.", verdict.is_crossed
        elif verdict.peers:
            detail = f"On a switch that no peer is on: {self._difference(verdict.peers)}."
            yield differing_rails(self.pattern, verdict.peers), detail, False
        elif verdict.is_disputed or verdict.is_odd:
            rails = sorted(dict(self.pattern))
            found = "; ".join(map(self._place, rails))
            if verdict.is_disputed:
                doubt = "As many nodes have these leaves on other rails, so either may be swapped"
            else:
                doubt = "Its rails share leaves unlike the fleet's, and it has no peer"
            yield rails, f"{doubt}: {found}.", False

    def split_bond(self, rail: str, bond: SplitBond, expected: list[Pattern]) -> str:
        # The node's other rails may tell which of its ports is the right one.
        keys = [key for key in bond.expected if any((rail, key) in one for one in expected)] or bond.expected
        wanted = " or ".join(self.switches[key] for key in keys)
        return f"A port of a bond is on another switch than its peers': {self._place(rail)}, expected {wanted}."

    def _kind(self, expected: Pattern) -> str:
        if not leaves_of(self.pattern) <= leaves_of(expected):
            return "On another group's leaf"
        return "Swapped rails" if len(differing_rails(self.pattern, expected)) > 1 else "On another rail's leaf"

    def _difference(self, expected: Pattern) -> str:
        wanted = dict(expected)
        rails = differing_rails(self.pattern, expected)
        return "; ".join(f"{self._place(rail)}, expected {self.switches[wanted[rail]]}" for rail in rails)

    def _place(self, rail: str) -> str:
        interface, leaf = self.cables[rail]
        return f"{interface} (rail {rail}) is on {self.switches[leaf.key]} port {leaf.port}" if leaf else interface
