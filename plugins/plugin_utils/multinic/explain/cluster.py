"""The cluster as it is now, indexed for questions. No node is visited: a network's status has what the last run saw."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from ....module_utils.common import parse_object
from ...engine.findings import Refusal
from ...engine.kube.conditions import condition_in
from ...engine.kube.objects import PAUSED, Obj, Ref, Snapshot, annotations_of, is_paused, labels_of
from ...engine.plan.admission import MUTATING_KINDS
from ..admission.expansion import Expansion, expansion_of
from ..admission.in_force import DenialInForce
from ..admission.policies import NAME
from ..daemon.pools import pools_by_network
from ..model.addresses import Range, RangeSet, address_of, is_address
from ..model.cni_config import NETWORK_LABEL, RESOURCE_ANNOTATION, nad_for_rail, withheld_addresses
from ..model.data_planes import DataPlane, plane_in_status
from ..model.default_rails import default_rails
from ..model.kinds import DAEMON, HOST_INTERFACE, LEDGER, NAD, NAMESPACE, NETWORK, NODE, POD
from ..model.leaked_leases import LEAKS_ANNOTATION, Leaks, parse_leaks
from ..model.ledger import Block, Ledger, Rail
from ..model.ledger_spec import parse_ledger
from ..model.multus import Daemon, daemons_by_node
from ..model.network import Network, parse_network
from ..model.network_plan import Pools
from ..model.usage import Usage, is_rail_index
from .kinds import RUN_LEASE

SANDBOX_FAILED = "FailedCreatePodSandBox"


@dataclass
class NetworkRecord:
    """All that the cluster stores of one network."""

    name: str
    # Empty once it is deleted.
    resource: Obj = field(default_factory=dict)
    ledger: Ledger | None = None
    # Why the ledger cannot be read.
    damage: str = ""
    # The ledger has been deleted, so a run is all that it takes.
    is_lost: bool = False
    pools: Pools = field(default_factory=dict)
    # Node -> the leases that belonged to no pod when a run last reached it.
    leaked: dict[str, list[str]] = field(default_factory=dict)

    @property
    def status(self) -> Obj:
        return dict(self.resource.get("status", {}))

    @property
    def rails(self) -> list[Rail]:
        return self.ledger.rails if self.ledger else []

    @property
    def data_plane(self) -> DataPlane:
        return self.ledger.data_plane if self.ledger else plane_in_status(self.status)

    @cached_property
    def spec(self) -> Obj:
        """The one that is served, which after an edit is not yet the resource's."""
        return parse_object(self.ledger.accepted if self.ledger else "") or dict(self.resource.get("spec", {}))

    @cached_property
    def served(self) -> list[Rail]:
        """The rails that some node is on."""
        return [rail for rail in self.rails if not rail.is_idle]

    @cached_property
    def usual(self) -> list[Rail]:
        """The rails of its bare name."""
        return default_rails(self.spec, self.served)

    @cached_property
    def parsed(self) -> Network | None:
        try:
            return parse_network(self.name, self.spec, self.data_plane)
        except (Refusal, AttributeError, KeyError, TypeError):
            return None

    @cached_property
    def withheld(self) -> RangeSet:
        if not (self.parsed and self.ledger):
            return RangeSet()
        return withheld_addresses(self.parsed, RangeSet(map(address_of, self.ledger.node_addresses())))

    @cached_property
    def faults(self) -> dict[str, list[Obj]]:
        """Node -> its entries in status.nodeFaults."""
        found = defaultdict(list)
        for fault in self.status.get("nodeFaults", ()):
            for node in fault["nodes"]:
                found[node].append(fault)
        return dict(found)

    def nad_of(self, rail: Rail) -> str:
        return nad_for_rail(self.name, rail, self.data_plane)

    def label_of(self, rail: Rail) -> str:
        return f"{rail.index} ({rail.key})"

    def has_gateway(self, rail: Rail) -> bool:
        """Whether the second address of each block is its router's."""
        return bool(self.parsed and self.parsed.rail(rail.key).gateway == "block")

    def usable(self, rail: Rail, prefix: Range) -> list[Range]:
        """Returns the parts of a block that pods can get."""
        inner = Range(prefix.version, prefix.first + 1, prefix.last - 1)
        return self.withheld.gaps(self.parsed.pod_range(rail.key, prefix) if self.parsed else inner)

    def size(self, rail: Rail, block: Block) -> int:
        """Returns how many pods the block holds."""
        return min((sum(gap.size for gap in self.usable(rail, prefix)) for prefix in block.prefixes), default=0)

    def hold(self) -> str:
        """Returns why runs do not follow the resource, with what has to be done before the next one, or nothing."""
        accepted = condition_in(self.status, "Accepted")
        if self.resource and is_paused(self.resource):
            return f"MultiNicNetwork {self.name} is paused. Remove its annotation {PAUSED}."
        if self.damage:
            return "" if self.is_lost else self.damage
        if accepted.get("status") == "False":
            return f"MultiNicNetwork {self.name} is refused: {accepted['message']}"
        return ""


class Cluster:
    def __init__(
        self, live: Snapshot, warnings: list[Obj] | None = None, run: str = "run multinic.gitops.multinic"
    ) -> None:
        """`warnings` are the pods' Events, or None if they may not be read. `run` is how a fix asks for a run."""
        self.run = run
        self.live, self.has_events = live, warnings is not None
        self.nodes = {ref.name: node for ref, node in live[NODE].items()}
        self.namespaces = {ref.name: found for ref, found in live[NAMESPACE].items()}
        self.hosts = {ref.name: found.get("spec", {}) for ref, found in live[HOST_INTERFACE].items()}
        self.pods = {f"{ref.namespace}/{ref.name}": pod for ref, pod in live[POD].items()}
        self.denial = DenialInForce(live)
        self.usage = Usage(self.pods.values(), self.denial.is_possible)
        self.networks = _read_networks(live, run)
        self._warnings: dict[str, Obj] = {}
        # Other warnings, as of DNS, come with every attempt, and must not hide its error.
        for event in sorted(warnings or (), key=lambda one: (one.get("reason") == SANDBOX_FAILED, time_of(one))):
            self._warnings[event["involvedObject"].get("uid", "")] = event

    @cached_property
    def multus(self) -> dict[str, list[Daemon]]:
        return daemons_by_node(list(self.pods.values()), self.live)

    @cached_property
    def daemon_nodes(self) -> set[str]:
        return {pod["nodeName"] for pod in self.pods.values() if pod["app"] == DAEMON and pod["phase"] == "Running"}

    @cached_property
    def has_policy(self) -> bool:
        """Whether our MutatingAdmissionPolicy and its binding are there."""
        return len({kind.name for kind in MUTATING_KINDS if Ref(kind, NAME) in self.live.get(kind, {})}) == 2

    @cached_property
    def expansions(self) -> dict[str, Expansion | None]:
        """By network: what its bare name stands for in a namespace that has the NADs."""
        resources: dict[str, dict[Ref, str]] = {
            name: {Ref(NAD, network.nad_of(rail)): "" for rail in network.rails}
            for name, network in self.networks.items()
        }
        for ref, nad in self.live[NAD].items():
            network, index = self.resolve(ref.namespace, ref.name)
            if network and index is not None:
                resources[network.name][Ref(NAD, ref.name)] = annotations_of(nad).get(RESOURCE_ANNOTATION, "")
        return {
            name: expansion_of(name, network.spec, network.data_plane, network.rails, resources[name], {})
            for name, network in self.networks.items()
        }

    def nad(self, namespace: str, name: str) -> Obj:
        return self.live[NAD].get(Ref(NAD, name, namespace), {})

    def last_warning(self, pod: Obj) -> Obj:
        """By UID, as a StatefulSet's pod has the name of the one before it."""
        return self._warnings.get(pod["metadata"].get("uid", ""), {})

    def resolve(self, namespace: str, name: str) -> tuple[NetworkRecord | None, int | None]:
        """Returns the network that a NAD's name stands for, and the rail's index unless it names the whole network."""
        stem, _dash, index = name.rpartition("-")
        network, nad = self.networks.get(name), self.nad(namespace, name)
        owner = labels_of(nad).get(NETWORK_LABEL) if nad else None
        # The operator's NADs have no label of ours.
        if network and (not nad or owner == name or network.data_plane.has_daemon):
            return network, None
        if stem in self.networks and is_rail_index(index) and (not nad or owner == stem):
            return self.networks[stem], int(index)
        return None, None

    def holders(self, network: NetworkRecord, node: str, prefix: Range) -> dict[Range, str]:
        """Returns address -> pod, for the addresses of a block that are in use."""
        named = [(text, use.pod) for use in self.usage.of(network.name, node) for text in use.addresses]
        named += self._allocations.get((network.name, node), ())
        found = {address_of(text): pod for text, pod in named if is_address(text)}
        return {address: pod for address, pod in found.items() if prefix.covers(address)}

    def in_use(self, network: NetworkRecord, block: Block) -> int:
        return max((len(self.holders(network, block.node, prefix)) for prefix in block.prefixes), default=0)

    @cached_property
    def _allocations(self) -> dict[tuple[str, str], list[tuple[str, str]]]:
        found: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
        for network in self.networks.values():
            for spec in (pool["spec"] for pool in network.pools.values()):
                found[network.name, spec["hostName"]] += [
                    (entry["address"], f"{entry['namespace']}/{entry['pod']}") for entry in spec["allocations"]
                ]
        return dict(found)


def time_of(event: Obj) -> str:
    return str(event.get("lastTimestamp") or event.get("eventTime") or "")


def lost_ledger(network: str, run: str) -> tuple[str, str]:
    """Returns the cause and its fix."""
    return f"CIDR {network} is gone.", f"To rebuild it, {run} on the whole inventory."


def _read_networks(live: Snapshot, run: str) -> dict[str, NetworkRecord]:
    networks = {ref.name: NetworkRecord(ref.name, resource) for ref, resource in live[NETWORK].items()}
    for ref, stored in live[LEDGER].items():
        network = networks.setdefault(ref.name, NetworkRecord(ref.name))
        try:
            network.ledger = parse_ledger(ref.name, stored.get("spec", {}))
        except Refusal as refusal:
            network.damage = str(refusal)
    for name, pools in pools_by_network(live).items():
        networks.setdefault(name, NetworkRecord(name)).pools = pools
    leaks: Leaks = {}
    for lease in live.get(RUN_LEASE, {}).values():
        leaks |= parse_leaks(annotations_of(lease).get(LEAKS_ANNOTATION, ""))
    for network in networks.values():
        network.leaked = leaks.get(network.name, {})
        if not (network.ledger or network.damage) and network.status.get("ledgerSerial"):
            network.damage, network.is_lost = " ".join(lost_ledger(network.name, run)), True
    return dict(sorted(networks.items()))
