"""What planning one network needs to know of everything else."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ....module_utils.contract import Nic, NodeFacts
from ...engine.kube.objects import Obj
from ...engine.overrides import Override
from .addresses import Range, RangeSet, address_of, is_address, network_of
from .multus import Daemon
from .neighbors import Neighbors
from .usage import Usage, Use


@dataclass(frozen=True)
class RoleVariables:
    """The role's variables of the same names."""

    release_after: int | None = None
    release_nodes: Sequence[str] = ()
    release_networks: Sequence[str] = ()
    decommission_nodes: Sequence[str] = ()
    replace_nodes: dict[str, str] = field(default_factory=dict)
    allow_renumber: Sequence[str] = ()
    allow_removal_in_use: Sequence[str] = ()
    allow_foreign_nodes: Sequence[str] = ()
    reserved_ranges: Sequence[str] = ()
    max_unreachable_percent: int = 10
    # How many hosts of the group --limit has left out.
    hosts_left_out: int = 0
    # How many that quick mode found up to date.
    hosts_unvisited: int = 0
    # Every API server has restarted since a run last heard every node, as after a restore of etcd.
    may_be_restored: bool = False
    # When a run without --limit last listed the Nodes, before that restart. 0 if none has.
    nodes_listed_at: int = 0
    transport: str = "ansible"
    daemon_namespace: str = "multi-nic-cni-operator"
    sriov_namespace: str = "openshift-sriov-network-operator"
    allow_route_flush: Sequence[str] = ()
    repair_allocations: bool = False
    verify_batches: bool = False
    kyverno: bool = False
    platform: str = "auto"
    platform_version: str = ""


@dataclass
class Host:
    """A Node, or what is remembered of a deleted one."""

    name: str
    exists: bool = True
    labels: dict[str, str] = field(default_factory=dict)
    internal_ips: frozenset[str] = frozenset()
    external_ips: frozenset[str] = frozenset()
    paused: bool = False
    is_cordoned: bool = False
    decommissioned: bool = False
    # From this run where it visited the node, and from the HostInterface where it did not.
    nics: list[Nic] = field(default_factory=list)
    rdma: Obj = field(default_factory=dict)
    # By NIC, as the topology playbook last heard them.
    neighbors: Neighbors = field(default_factory=dict)
    cni_plugins: Obj = field(default_factory=dict)
    # Its confDir and dataDir, as its HostInterface is to have them until its files are known to be elsewhere.
    directories: Obj = field(default_factory=dict)
    # Since a run last left it in order.
    has_rebooted: bool = False
    # A reboot empties its confDir, and the Node's boot in which that was last seen.
    is_volatile: bool = False
    emptied_in_boot: str = ""
    # Nothing on it restores routes after a reboot.
    loses_routes: bool = False
    # The Node's machineID at the last visit, and whether it has another by now.
    machine_id: str = ""
    is_reinstalled: bool = False
    has_unmanaged_facts: bool = False
    inventory_name: str = ""
    # Empty unless this run's discovery succeeded.
    facts: NodeFacts = field(default_factory=NodeFacts)

    @property
    def subject(self) -> str:
        return node_subject(self.name)

    @property
    def has_lost_files(self) -> bool:
        return self.is_volatile and self.has_rebooted

    @property
    def is_configurable(self) -> bool:
        """Whether our own code can be run on it."""
        return bool(self.facts) and not self.paused and not self.via_daemon

    @property
    def former_conf_dir(self) -> str:
        """Where its files were, if this run looks for them elsewhere."""
        former = self.directories.get("confDir", "")
        return former if former != self.facts.get("confDir", former) else ""

    @property
    def via_daemon(self) -> bool:
        return "daemonAddress" in self.facts


@dataclass
class PlanContext:
    hosts: dict[str, Host]
    usage: Usage = field(default_factory=Usage)
    # By network: the workloads in namespaces that it is about to be denied to.
    templates: dict[str, list[Use]] = field(default_factory=dict)
    # Name -> (vendor, product) pairs. An empty product stands for all of the vendor's.
    device_classes: dict[str, set[tuple[str, str]]] = field(default_factory=dict)
    variables: RoleVariables = field(default_factory=RoleVariables)
    now: int = 0
    cluster: str = ""
    hold_removals: bool = False
    daemon_config: Obj = field(default_factory=dict)
    reserved_ranges: list[tuple[Range, str]] = field(default_factory=list)
    # Every host of the inventory group has answered this run, or is released.
    heard_whole_inventory: bool = True
    # The nodes' addresses that the ledgers have. A NIC may be without its own for a while.
    recorded_addresses: list[str] = field(default_factory=list)
    # Why no node may get a new block in this run, if none may.
    allocation_hold: str = ""
    # Those that this run makes.
    new_namespaces: set[str] = field(default_factory=set)
    # By node. Empty under the thin plugin.
    multus_daemons: dict[str, list[Daemon]] = field(default_factory=dict)
    # What the shared RDMA device plugin is configured to offer.
    shared_resources: set[str] = field(default_factory=set)
    needed_overrides: set[Override] = field(default_factory=set)

    def allows(self, option: str, *names: str) -> bool:
        """Whether the `allow_*` option lists one of the names. Ask only once its brake would trip: that is recorded."""
        listed = {Override(option, name) for name in names if name in getattr(self.variables, option)}
        self.needed_overrides |= listed
        return bool(listed)

    def is_gone(self, node: str) -> bool:
        return node not in self.hosts or not self.hosts[node].exists

    def may_return(self, node: str) -> bool:
        """Whether a node that is off a network could be on it again tomorrow, as when its labels come back."""
        return not self.is_gone(node) and not self.hosts[node].decommissioned

    def has_expired(self, since: int) -> bool:
        return self.variables.release_after is not None and self.now - since >= self.variables.release_after

    def add_recorded_addresses(self, addresses: list[str]) -> None:
        if addresses:
            self.recorded_addresses += addresses
            vars(self).pop("fabric_addresses", None)

    @cached_property
    def fabric_addresses(self) -> RangeSet:
        """The nodes' and their routers' addresses, and the reserved ranges, which no pod may get."""
        nics = (nic for host in self.hosts.values() for nic in host.nics if not nic.get("transient"))
        own = [address_of(text) for nic in nics for text in (*nic_addresses(nic), *nic.get("gateways", ()))]
        own += map(address_of, self.recorded_addresses)
        return RangeSet(own + [found for found, _purpose in self.reserved_ranges])


def node_subject(name: str) -> str:
    return f"Node {name}"


def nic_addresses(nic: Nic) -> list[str]:
    """With prefix lengths. A hand-written HostInterface may have only upstream's two fields."""
    if "addresses" in nic:
        return list(nic["addresses"])
    address, length = nic.get("hostIP"), nic.get("netAddress", "").partition("/")[2]
    if not address:
        return []
    return [f"{address}/{length}" if length else address]


def bare_addresses(nic: Nic) -> list[str]:
    """The same without prefix lengths."""
    if "addresses" in nic:
        return [text.partition("/")[0] for text in nic["addresses"]]
    return [nic["hostIP"].partition("/")[0]] if nic.get("hostIP") else []


def nic_networks(nic: Nic) -> list[Range]:
    return [network_of(text) for text in (*nic_addresses(nic), *filter(None, [nic.get("netAddress")]))]


def nic_mistake(nic: Nic) -> str | None:
    if (text := nic.get("netAddress")) and not ("/" in text and is_address(text)):
        return _mistake(nic, "netAddress", text, "10.0.1.0/24")
    if (text := nic.get("hostIP")) and ("/" in text or not is_address(text)):
        return _mistake(nic, "hostIP", text)
    # Without a list of addresses, hostIP takes the length of netAddress, which may be of the other IP version.
    is_mixed = text and "addresses" not in nic and (":" in text) != (":" in nic.get("netAddress", text))
    if is_mixed and not is_address(nic_addresses(nic)[0]):
        return _mistake(nic, "netAddress", nic["netAddress"], "10.0.1.0/24")
    for text in nic.get("addresses", ()):
        if not is_address(text):
            return _mistake(nic, "addresses", text)
    for text in nic.get("gateways", ()):
        if not is_address(text):
            return _mistake(nic, "gateways", text)
    return None


def _mistake(nic: Nic, key: str, text: str, example: str = "10.0.1.7") -> str:
    return f"{key} of {nic['interfaceName']} is {text!r}. Write it like {example}."


def parse_device_class(spec: Obj) -> set[tuple[str, str]]:
    return {(pci_id(ids["vendor"]), pci_id(product)) for ids in spec["ids"] for product in ids["products"] or [""]}


def pci_id(text: str) -> str:
    return text.lower().removeprefix("0x").zfill(4) if text else ""
