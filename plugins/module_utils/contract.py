"""What the controller and the nodes agree on: a node's facts, its orders and its reply."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable
from typing import Any, TypedDict

# Of everything that the collection stores. Raise it when an older collection would misread the new state.
FORMAT = 1
# Of a ledger while it has draining blocks, or sets NICs up. A collection that knows only format 1 would take away
# the blocks' routes, forget the NICs' addresses, and put pods on the untagged NIC.
EXTENDED_FORMAT = "1.1"

# A top-level key in our CNI files, which CNI ignores. It tells them from other people's.
FILE_MARKER = "multinic.fms.io/network"
# The first line of our units, and of our files for the network managers.
WRITTEN_BY_US = "# Written by multinic.gitops, which reverts changes.\n"

DEFAULT_CONF_DIR = "/etc/cni/multus/net.d"
# The options that say where things are on a node.
ARGUMENT_SPEC: dict[str, dict[str, str]] = {
    "conf_dir": {"type": "path", "default": DEFAULT_CONF_DIR},
    "data_dir": {"type": "path", "default": "/run/cni/networks"},
    "unit_dir": {"type": "path"},
    "rt_tables": {"type": "path", "default": "/etc/iproute2/rt_tables"},
}
# Comes before a module's result on standard output, where logins and `become` may print something too.
RESULT = "multinic-gitops-result:"
# Where Kubernetes and OpenShift keep the CNI plugins, and Multus's names there.
BIN_DIRS = ("/opt/cni/bin", "/var/lib/cni/bin")
MULTUS = ("multus", "multus-shim")
# A probe attaches only with these, which leave the NIC where it is.
PROBED_PLUGINS = ("macvlan", "ipvlan")
# Where a pod has those of the node's files that it only inspects.
NODE_ROOT = "/host"
# Where a verification's real pod finds its two requests, each an annotation, and where it may write.
POD_REQUESTS, POD_SCRATCH = "/multinic-gitops/requests", "/multinic-gitops/scratch"
PINGS, TRANSFERS = "pings", "transfers"

# iproute2's names for the kernel's own tables.
SYSTEM_TABLES = ("main", "local", "default", "unspec")
# No network's name has a dot.
TABLE_PREFIX = "multinic."

# Multus's short annotation form takes nothing else.
DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
PLUGIN_NAME = re.compile(r"[A-Za-z0-9][-A-Za-z0-9_.]*")


class Nic(TypedDict, total=False):
    """An entry of a HostInterface, whose CRD describes each key. What a node does not have is left out."""

    interfaceName: str
    netAddress: str
    hostIP: str
    addresses: list[str]
    floatingAddresses: list[str]
    gateways: list[str]
    defaultRoute: bool
    defaultRouteMetric: int
    mac: str
    mtu: int
    state: str
    adminUp: bool
    speed: int
    linkType: str
    kind: str
    driver: str
    pciAddress: str
    vendor: str
    product: str
    numaNode: int
    sriovRole: str
    physicalFunction: str
    numVfs: int
    totalVfs: int
    original: dict[str, Any]
    master: str
    members: list[str]
    parent: str
    vlanId: int
    rdmaDevice: str
    rdmaPortState: str
    linkLayer: str
    roceV2Gids: list[str]
    leftOut: str
    formerName: str
    missing: bool
    onLoan: bool
    # A pod's own device, which is never stored.
    transient: bool


class _NamedLink(TypedDict):
    name: str


class LinkSettings(_NamedLink, total=False):
    """A link that is to be up, and whatever else is set on it. What is left out stays the host's own business.

    An order and its record list them under `links`. Networks may share a link: `merge_links` gives the node's whole.
    """

    # Of a physical NIC. Another card under this name, as on a cloned disk, is left alone.
    mac: str
    mtu: int
    # With prefix lengths. An address that the NIC had before is not among them.
    addresses: list[str]
    # The host's own. One that has gone is put back, unless the host has set another, and none is ever removed.
    kept: list[str]
    vfs: int
    # Both, for a VLAN interface, which is made if it is not there. Its parent is listed too.
    parent: str
    vlan: int


class Fence(TypedDict):
    """The newest ledger that a node has seen of a network. It refuses an order from an older one."""

    ledger_uid: str
    serial: int


class Order(TypedDict, total=False):
    """What one node is to hold for one network. The node keeps the last one as its record."""

    name: str
    # "present" or "absent".
    state: str
    # The ledger that it comes from, and the other ledger that the node held when it was discovered, if any.
    ledger_uid: str
    serial: int
    replaces: str
    # Of the machine that was discovered, which must be the one that gets the order.
    macs: list[str]
    # The node's name, its cluster, its blocks and those that drain, kept to rebuild a lost ledger.
    claim: dict[str, Any]
    # {serial, nodes}: who has blocks. A few nodes keep it, to show up a restored ledger.
    holders: dict[str, Any]
    # CNI name -> configuration list.
    files: dict[str, Any]
    # {sources, rails: [{index, device, addresses, blocks, ranges, gateways}]}, on a routed network.
    routing: dict[str, Any] | None
    # Rail index -> [[block, next hop], ...], the same for every node.
    peers: dict[str, Any]
    # Each NIC and VLAN interface that spec.host or spec.vlan sets up, and the NICs that must not change.
    links: list[LinkSettings]
    protected: list[str]
    # {id, seconds, confirmed}: changes to links are undone unless a second call confirms them.
    trial: dict[str, Any]
    # Where the node's files were at the last visit, if that is not this run's confDir.
    former_conf_dir: str
    # CNI name -> address -> the pod that holds it without a lease, as the daemon's pods do.
    seeds: dict[str, dict[str, str]]
    # {addresses, in_use, min_age}: leases to free if nothing holds them, and running pods' own.
    leaked: dict[str, Any]

    # Set in the daemon data plane, whose table is named in rt_tables and whose daemon caches NICs.
    daemon_port: int
    # The operator may have made that table, though the node has no record.
    had_routes: bool
    # {name, ranges, sources}, by which that table's routes and rule are known.
    daemon_table: dict[str, Any]
    # The network is leaving the daemon, whose table becomes ours.
    replaces_daemon: bool

    # Only for the daemon as a transport: what it is sent, whether the ledger has changed, and what it cannot mend.
    subnet: str
    force: bool
    is_news: bool
    complaints: list[str]

    # Only in a record: the number of the network's routing table.
    table: int
    # Only in a record: the addresses in `links` that are not taken yet, since there was no carrier to ask with.
    unasked: list[str]


class Held(TypedDict, total=False):
    """What a node holds of a network: parts of its record, and how the node differs from that."""

    digest: str
    drift: list[str]
    # The drift is in its CNI files or routes, on which new pods depend.
    isDamaged: bool
    claim: dict[str, Any]
    holders: dict[str, Any]
    links: list[LinkSettings]
    seeded: list[str]
    draining: dict[str, Any]


class NodeFacts(TypedDict, total=False):
    """What discovery finds. Upstream's daemon tells only the NICs."""

    hostname: str
    identity: dict[str, Any]
    interfaces: list[Nic]
    rdma: dict[str, Any]
    # Only on request: by NIC, its switch's chassis, port and name.
    neighbors: dict[str, Any]
    # The links that the run's own connection uses, and the MAC addresses of NICs that pods have.
    connectionLinks: list[str]
    lentMacs: list[str]
    # Leases, and NetworkManager's addresses.
    managedAddresses: list[str]
    vfsInUse: dict[str, int]
    cniPlugins: dict[str, Any]
    # By network.
    held: dict[str, Held]
    leases: dict[str, list[str]]
    dataDirs: dict[str, str]
    fences: dict[str, Fence]
    # Of other people's files in the confDir: CNI name -> file, and those that Multus cannot parse.
    foreignNames: dict[str, str]
    brokenFiles: list[str]
    tableNames: list[str]
    confDir: str
    dataDir: str
    isConfDirInMemory: bool
    otherMultusConfDir: dict[str, str] | None
    restoresRoutes: bool
    hasBootUnit: bool
    hasRoutes: bool
    hasSeeds: bool
    # Through a pod: the node's own Python, for the boot unit.
    unitPython: str
    # Through upstream's daemon.
    daemonAddress: str


class Reply(TypedDict, total=False):
    """A node's answer to its orders. Where it gave none, there is only `msg`."""

    changed: bool
    # By network.
    changes: dict[str, list[str]]
    errors: dict[str, str]
    leases: dict[str, list[str]]
    diff: list[dict[str, str]]
    # Only links were changed, and a second call must confirm that.
    on_trial: bool
    # After a change to links, the facts that it has altered.
    nics: NodeFacts
    msg: str


def merge_links(by_network: Iterable[Iterable[LinkSettings]]) -> dict[str, LinkSettings]:
    """Returns each link's settings by its name. Of two numbers the larger holds, until both networks have changed."""
    merged: dict[str, LinkSettings] = {}
    for settings in (settings for listed in by_network for settings in listed):
        earlier = merged.get(settings["name"], settings)
        both = merged[settings["name"]] = {**earlier, **settings}
        if "mtu" in both:
            both["mtu"] = max(earlier.get("mtu", 0), both["mtu"])
        if "vfs" in both:
            both["vfs"] = max(earlier.get("vfs", 0), both["vfs"])
        if "addresses" in both:
            both["addresses"] = sorted({*earlier.get("addresses", ()), *both["addresses"]})
        if "kept" in both:
            both["kept"] = sorted({*earlier.get("kept", ()), *both["kept"]})
    return merged


def digest(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), check_circular=False)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def record_digest(order: Order) -> str:
    return order_digest(order, digest(order["peers"]))


def order_digest(order: Order, peers_digest: str) -> str:
    """Leaves out the serial, so that a change which does not concern a node does not rewrite it."""
    optional = [order[key] for key in ("seeds", "links") if order.get(key)]
    return digest([order["ledger_uid"], order["claim"], order["files"], order["routing"], peers_digest, *optional])
