"""The transfers that test RDMA and bandwidth, among the nodes that have passed the pings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from ....module_utils.common import natural_key
from ...engine.findings import RunError
from ...engine.kube.objects import Obj
from ...links.comparison import SLOW_PERCENT
from ...links.pairs import Link, among, both_ways
from ..model.cni_config import rail_resource
from ..model.context import Host
from ..model.ledger import Rail
from ..model.neighbors import leaf_of
from ..model.network import Network
from ..model.option_types import PlanOptions
from ..plan.rdma import WHOLE_DEVICE_PLUGINS, can_do_rdma, moves_device
from .diagnosis import OK, diagnose
from .probe_plan import ProbePlan, RailProbes

START, COLLECT = "start", "collect"
# With each one's wait, as long as a probe lasts.
MOST_COLLECTIONS = 40


@dataclass(frozen=True)
class LinkSettings:
    """The role's variables `multinic_verify_*` of the same names."""

    rdma: str = "auto"
    bandwidth: bool = False
    slow_percent: int = SLOW_PERCENT

    @classmethod
    def of(cls, options: PlanOptions, is_gate: bool) -> LinkSettings:
        """A gate measures no rates: it has too few nodes to compare."""
        if is_gate:
            return cls(options["verify_rdma"])
        if not 0 <= options["verify_slow_percent"] <= 100:
            raise RunError(f"multinic_verify_slow_percent is {options['verify_slow_percent']}. Give 0 to 100.")
        return cls(options["verify_rdma"], options["verify_bandwidth"], options["verify_slow_percent"])


@dataclass
class RailLinks:
    is_rdma: bool
    # The probed nodes, in the ring's order.
    order: list[str]
    # Once the pings are in: the address of each node that has passed them, and its RDMA device or why it has none.
    ends: dict[str, Obj] = field(default_factory=dict)
    links: list[Link] = field(default_factory=list)


@dataclass
class LinkPlan:
    settings: LinkSettings = field(default_factory=LinkSettings)
    # By which the agents know each other.
    token: str = ""
    # By the rail's name. Those that get only pings are not here.
    rails: dict[str, RailLinks] = field(default_factory=dict)

    def paired(self, probes: ProbePlan, attached: dict[str, Obj], echoes: dict[str, list[Obj]]) -> LinkPlan:
        """Returns the plan with its ends and links. Each ring closes over the nodes that cannot take part."""
        rails = {}
        for rail in (rail for rail in probes.rails if rail.name in self.rails):
            planned, verdicts = self.rails[rail.name], diagnose(rail, attached, echoes)
            passed = {node for node, verdict in verdicts.items() if verdict.state == OK}
            answers = {node: attached[node][rail.name] for node in planned.order if node in passed}
            ends = {node: {"address": own["addresses"][0], **own.get("rdma", {})} for node, own in answers.items()}
            able = [node for node, end in ends.items() if "device" in end or not planned.is_rdma]
            links = both_ways(able) + [link for pair in among(rail.repeats, able) for link in both_ways(pair)]
            rails[rail.name] = replace(planned, ends=ends, links=list(dict.fromkeys(links)))
        return replace(self, rails=rails)

    def jobs(self) -> dict[str, Obj]:
        """Returns what each node's agent is given."""
        jobs: dict[str, Obj] = {}
        for name, rail in self.rails.items():
            for link in rail.links:
                for node in link:
                    empty: Obj = {"ends": {}, "sends": [], "receives": 0}
                    jobs.setdefault(node, empty | {"token": self.token, "is_timed": self.settings.bandwidth})
                    jobs[node]["ends"][name] = rail.ends[node]
                target = {"rail": name, "peer": link.receiver, "address": rail.ends[link.receiver]["address"]}
                jobs[link.sender]["sends"].append(target)
                jobs[link.receiver]["receives"] += 1
        return jobs

    def phases(self, replies: dict[str, dict[str, Obj]]) -> Iterator[tuple[str, dict[str, Obj]]]:
        """Yields each phase's name and requests: the start, and then collections until every agent is through."""
        yield START, {node: {"phase": START, "job": job} for node, job in self.jobs().items()}
        due = [node for node, reply in replies.get(START, {}).items() if reply.get("started")]
        for name in _collections():
            yield name, {node: {"phase": COLLECT} for node in due}
            due = [node for node, reply in replies.get(name, {}).items() if not reply.get("is_over", True)]


def last_replies(replies: dict[str, dict[str, Obj]]) -> dict[str, Obj]:
    """Returns what each node's agent has last answered, with the transfers that it had made by then."""
    found: dict[str, Obj] = {}
    for name in (START, *_collections()):
        found |= {node: found.get(node, {}) | reply for node, reply in replies.get(name, {}).items()}
    return found


def plan_links(probes: ProbePlan, hosts: Mapping[str, Host], settings: LinkSettings, token: str) -> LinkPlan:
    """Returns the rails that get transfers, and has the probes of RDMA rails look for their devices as they attach."""
    plan = LinkPlan(settings, token)
    for rail in probes.rails:
        is_rdma = is_rdma_rail(rail.network, rail.rail, hosts, settings)
        if is_rdma:
            rail.members = {node: attachment | {"rdma": True} for node, attachment in rail.members.items()}
        if is_rdma or settings.bandwidth:
            plan.rails[rail.name] = RailLinks(is_rdma, _by_leaf(rail, hosts))
    return plan


def _collections() -> Iterator[str]:
    return (f"{COLLECT} {number}" for number in range(MOST_COLLECTIONS))


def is_rdma_rail(network: Network, rail: Rail, hosts: Mapping[str, Host], settings: LinkSettings) -> bool:
    """Returns whether the rail's RDMA is to be tested."""
    if settings.rdma == "never" or network.args.get("mode", "").startswith("l3"):
        return False
    if network.plugin_type in WHOLE_DEVICE_PLUGINS:
        declared = network.args.get("isRdma")
        if declared or moves_device(network):
            return True
        # Its resources are VFs or NICs, with RDMA or without. Only a resource gives pods /dev/infiniband.
        gets_devices = declared is None and bool(rail_resource(network, rail))
        return (gets_devices or settings.rdma == "always") and can_do_rdma(rail, hosts)
    return bool(network.rail(rail.key).resource_name) or (settings.rdma == "always" and can_do_rdma(rail, hosts))


def _by_leaf(rail: RailProbes, hosts: Mapping[str, Host]) -> list[str]:
    """Returns the nodes of each leaf together, so that at most two transfers at a time share a leaf's uplinks."""

    def leaf_key(node: str) -> str:
        leaf = leaf_of(rail.rail.blocks[node].port.interface, hosts[node].nics, hosts[node].neighbors)
        return leaf.key if leaf else ""

    return sorted(rail.members, key=lambda node: (leaf_key(node), natural_key(node)))
