"""Who probes whom."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from ...engine.kube.objects import Obj
from ...links.pairs import Link, among
from ..model.addresses import Range, RangeSet, network_of
from ..model.cni_config import attachment_name, main_plugin
from ..model.context import PlanContext
from ..model.default_rails import default_rails
from ..model.ledger import Block, Rail
from ..model.network import Network
from ..model.network_plan import NetworkPlan
from ..model.probes import probe_obstacle
from ..rollout.orders import peer_table, routing_of

# Set aside for tests of network equipment. Probes use it where the addresses are another IPAM's to give.
_TEST_RANGE, _TEST_BITS = "198.18.0.0/15", 4


@dataclass
class RailProbes:
    network: Network
    rail: Rail
    # The nodes that get a probe, in ring order, each with what node_probe needs.
    members: dict[str, Obj] = field(default_factory=dict)
    # What the plan knows without a probe: why a node is not ready, and the selected nodes that are not on the rail.
    faults: dict[str, str] = field(default_factory=dict)
    without_nic: set[str] = field(default_factory=set)
    # The pairs that are quarantined for a fault between them.
    repeats: list[Link] = field(default_factory=list)
    # How many of the rail's nodes without a probe have a NIC of each MTU.
    other_mtus: Counter[int] = field(default_factory=Counter)

    @property
    def name(self) -> str:
        return attachment_name(self.network.name, self.rail)

    def ring(self, attached: dict[str, Obj]) -> list[str]:
        return [node for node in self.members if "addresses" in attached.get(node, {}).get(self.name, {})]

    def pairs(self, attached: dict[str, Obj]) -> list[Link]:
        """Two neighbours tell a bad node from a bad peer, and one far away crosses the spine."""
        ring = self.ring(attached)
        usual = [
            Link(node, ring[(place + offset) % len(ring)])
            for offset in sorted({1, 2, len(ring) // 2} & set(range(1, len(ring))))
            for place, node in enumerate(ring)
        ]
        return list(dict.fromkeys(usual + among(self.repeats, ring)))

    def targets(self, attached: dict[str, Obj], pairs: Iterable[Link]) -> dict[str, list[Obj]]:
        """Returns what each sender of the pairs is to ping."""
        mtu = self.expected_mtu(attached)
        targets: dict[str, list[Obj]] = defaultdict(list)
        for node, peer in pairs:
            own = {"rail": self.name, "peer": peer, "interface": attached[node][self.name]["interface"], "mtu": mtu}
            targets[node] += [own | {"address": found} for found in attached[peer][self.name]["addresses"]]
        return targets

    def expected_mtu(self, attached: dict[str, Obj]) -> int:
        return int(self.network.args.get("mtu") or self.usual_mtu(attached))

    def usual_mtu(self, attached: dict[str, Obj]) -> int:
        """Where the probes differ, the whole rail decides. Or a batch with one fault would outvote its sound peers."""
        seen = Counter(found[self.name]["mtu"] for found in attached.values() if "mtu" in found.get(self.name, {}))
        return max(seen, key=lambda mtu: (seen[mtu] + self.other_mtus[mtu], mtu), default=0)


@dataclass
class ProbePlan:
    rails: list[RailProbes] = field(default_factory=list)
    # Network -> why it cannot be probed.
    skipped: dict[str, str] = field(default_factory=dict)

    def nodes(self) -> set[str]:
        return {node for rail in self.rails for node in rail.members}

    def attachments(self, node: str) -> list[Obj]:
        return [rail.members[node] for rail in self.rails if node in rail.members]

    def targets(
        self, attached: dict[str, Obj], pairs_of: Callable[[RailProbes], list[Link]] | None = None
    ) -> dict[str, list[Obj]]:
        """`attached` is what each node answered, by rail. `pairs_of` chooses other pairs than the usual."""
        targets: dict[str, list[Obj]] = {}
        for rail in self.rails:
            for node, own in rail.targets(attached, pairs_of(rail) if pairs_of else rail.pairs(attached)).items():
                targets.setdefault(node, []).extend(own)
        return targets


def plan_probes(plans: list[NetworkPlan], context: PlanContext, eligible: dict[str, set[str]]) -> ProbePlan:
    """`eligible` has, for each network, the nodes that are configured for it."""
    survey, spare = ProbePlan(), iter(range(1 << _TEST_BITS))
    # A NIC takes one driver and one ipvlan mode at a time, and a probe must not change it under running pods.
    drivers = {
        (block.node, block.port.master): _driver(plan.network)
        for plan in plans
        for rail in plan.published
        for block in rail.active()
        if plan.network and context.usage.of(plan.name, block.node, rail.index)
    }
    for plan in plans:
        network = plan.network
        obstacle = probe_obstacle(network) if network else f"it is {plan.state.value}"
        if obstacle or not network:
            survey.skipped[plan.name] = obstacle
            continue
        for rail in plan.published:
            place = 0 if network.has_blocks else next(spare, None)
            if place is None:
                survey.skipped[plan.name] = f"probes have addresses for only {1 << _TEST_BITS} rails of other IPAMs"
                break
            survey.rails.append(RailProbes(network, rail, {}, *_known_of(plan, rail)))
            for number, block in enumerate(rail.active(), start=1):
                is_free = drivers.setdefault((block.node, block.port.master), _driver(network)) == _driver(network)
                if is_free and block.node in eligible[plan.name] and context.hosts[block.node].is_configurable:
                    attachment = _attachment(
                        network, rail, block, network_of(_TEST_RANGE).block(place, _TEST_BITS), number, context
                    )
                    if attachment and "order" in attachment and plan.ledger:
                        attachment["table_name"] = plan.ledger.table_name or plan.name
                    survey.rails[-1].members |= {block.node: attachment} if attachment else {}
            others = (block for block in rail.active() if block.node not in survey.rails[-1].members)
            survey.rails[-1].other_mtus.update(_nic_mtu(block, context) for block in others)
    return survey


def _nic_mtu(block: Block, context: PlanContext) -> int:
    """Returns 0 if it is not known."""
    if block.port.setup and block.port.setup.mtu:
        return block.port.setup.mtu
    known = {nic["interfaceName"]: nic.get("mtu", 0) for nic in context.hosts[block.node].nics}
    return known.get(block.port.master) or known.get(block.port.interface, 0)


def _known_of(plan: NetworkPlan, rail: Rail) -> tuple[dict[str, str], set[str]]:
    if plan.network is None or rail not in default_rails(plan.network.spec, plan.published):
        return {}, set()
    faults = {node: causes[rail.index] for node, causes in plan.faults.items() if rail.index in causes}
    selected = plan.without_rails | {block.node for other in plan.published for block in other.active()}
    return faults, selected - rail.active_nodes() - faults.keys()


def _driver(network: Network) -> tuple[str, str]:
    is_ipvlan = network.plugin_type.endswith("ipvlan")
    return ("ipvlan", network.args.get("mode") or "l2") if is_ipvlan else (network.plugin_type, "")


def _attachment(
    network: Network, rail: Rail, block: Block, test_range: Range, number: int, context: PlanContext
) -> Obj | None:
    attachment: Obj = {
        "name": attachment_name(network.name, rail),
        "network": network.name,
        "device": block.port.master,
    }
    if network.data_plane.has_cni_files and network.has_blocks:
        return attachment
    whole, address = (
        (rail.ranges[0], _unissued(block.prefixes[0], network.excluded, context))
        if network.has_blocks
        else (test_range, test_range.first + number)
    )
    if address is None:
        return None
    if network.is_routed and network.name not in context.hosts[block.node].facts["held"]:
        attachment["order"] = {
            "routing": routing_of(network, [(rail, block)]),
            "peers": peer_table(network, [rail]),
            "daemon_port": context.daemon_config["daemon"]["port"],
        }
    ipam = {"type": "static", "addresses": [{"address": f"{whole.text(address)}/32"}], "routes": [{"dst": whole.cidr}]}
    return attachment | {
        "config": {"cniVersion": "0.3.1", "plugins": [main_plugin(network, block.port) | {"ipam": ipam}]}
    }


def _unissued(block: Range, excluded: RangeSet, context: PlanContext) -> int | None:
    """The daemon never gives a pod its block's first or last address."""
    ends = (Range(block.version, value, value) for value in (block.first, block.last))
    return next((end.first for end in ends if not (excluded.inside(end) or context.fabric_addresses.inside(end))), None)
