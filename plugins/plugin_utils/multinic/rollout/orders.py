"""What each node is told, once the ledgers are recorded. module_utils/contract.py describes an order."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import cast

from ....module_utils.common import drop_empty
from ....module_utils.contract import SYSTEM_TABLES, Order, digest, order_digest
from ...engine.findings import Finding, failure, join_names, warning
from ...engine.kube.objects import Obj
from ...engine.overrides import Override
from ...engine.role import Outcome
from ..daemon.routes import needs_flush
from ..daemon.tables import describe_table
from ..ipam.assignment import held_back
from ..model.cni_config import attachment_name, render_cni_file, withheld_in
from ..model.context import Host, PlanContext
from ..model.ledger import Block, Draining, Ledger, Rail
from ..model.ledger_spec import former_entry, rail_entry
from ..model.network import Network
from ..model.network_plan import NetworkPlan, NetworkState
from ..plan.directories import data_dir_for
from ..plan.identity import macs_of
from ..plan.nic_changes import links_of
from ..plan.planner import MultinicPlan
from .leases import lost_leases, repair_order
from .nic_orders import NicOrders, review_nic_orders

# How many nodes keep the list of those that have blocks. Any one of them shows up a ledger from before.
WITNESSES = 3


@dataclass
class Orders:
    # Only for the nodes that differ. An order's `peers` is kept apart, once per network.
    by_node: dict[str, list[Order]] = field(default_factory=lambda: defaultdict(list))
    peers: dict[str, Obj] = field(default_factory=dict)
    # Nodes that hold blocks which are not theirs, and must be repaired before the others.
    stale: set[str] = field(default_factory=set)
    # (network, node) where the node already holds just what it should.
    current: set[tuple[str, str]] = field(default_factory=set)
    # By network, the nodes that have blocks and could not be given their files.
    unserved: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    needed_overrides: set[Override] = field(default_factory=set)
    nics: NicOrders = field(default_factory=NicOrders)
    findings: list[Finding] = field(default_factory=list)


def issue_orders(plan: MultinicPlan, outcome: Outcome) -> Orders:
    orders = Orders()
    troubled = outcome.failed_subjects()
    for network in plan.networks:
        subject = str(network.ref)
        # The files of a removed network go only after all of its NADs.
        is_due = network.state is NetworkState.ACTIVE or (
            network.state is NetworkState.TERMINATING and subject not in troubled
        )
        if is_due and subject not in outcome.blocked:
            stored = outcome.written.get(network.ledger_ref) or plan.live.get(network.ledger_ref) or {"metadata": {}}
            _OrderBuilder(network, stored["metadata"].get("uid", ""), plan.context, orders).issue()
    orders.by_node = dict(orders.by_node)
    orders.nics = review_nic_orders(plan, orders.by_node)
    orders.findings += orders.nics.findings
    orders.needed_overrides |= orders.nics.needed_overrides
    for name, node in orders.nics.unserved:
        orders.unserved[name].add(node)
    return orders


def peer_table(network: Network, rails: list[Rail], draining: Draining | None = None) -> Obj:
    if not network.is_routed:
        return {}
    return {
        str(rail.index): [
            [prefix.cidr, block.port.next_hop(prefix.version)]
            for block in rail.active()
            for prefix in rail.reachable(block, draining or {})
            if block.port.next_hop(prefix.version)
        ]
        for rail in rails
    }


class _OrderBuilder:
    def __init__(self, plan: NetworkPlan, uid: str, context: PlanContext, orders: Orders) -> None:
        self._plan, self._uid, self._context, self._orders = plan, uid, context, orders
        self._ledger = plan.ledger or Ledger(plan.name, {})
        self._involved = self._ledger.nodes()
        self._former = {(old.node, old.prefix) for old in self._ledger.former}
        # An order also raises the node's fence, so that a stalled run cannot give it a freed block again.
        retired = (
            block
            for rail in self._ledger.rails
            for block in rail.blocks.values()
            if not (block.is_active or block.cleaned)
        )
        self._to_confirm = {block.node for block in retired} | self._ledger.nodes_with_reservations()
        self._draining = self._ledger.draining()
        self._is_daemons = plan.data_plane.has_daemon
        self._had_routes = any(found and found.has_routes for found in (plan.before, plan.ledger))
        ledgers = list(filter(None, (plan.before, plan.ledger)))
        has_table = ledgers and (self._is_daemons or plan.leaves_daemon)
        self._table: Order = {"daemon_table": describe_table(ledgers)} if has_table else {}
        self._needs_flush = bool(self._ledger.stale_routes) and needs_flush(self._ledger)
        # By node, the orders that give it files, whether or not it has them already.
        self._present: dict[str, Order] = {}
        if plan.network:
            orders.peers[plan.name] = peer_table(plan.network, plan.published, self._draining)
            self._peers_digest = digest(orders.peers[plan.name])
            self._withheld = withheld_in(plan.network, context)

    def issue(self) -> None:
        for host in self._context.hosts.values():
            if host.name in self._plan.with_daemon:
                # Its pools still issue addresses, so it must not get files that would issue them too.
                continue
            is_involved = host.name in self._involved and not self._ledger.data_plane.has_inline_config
            if host.is_configurable and (is_involved or self._plan.name in host.facts["held"]):
                self._consider(host)
            elif host.via_daemon and not host.paused and is_involved and self._is_daemons:
                self._consider_daemon(host)
        if self._plan.data_plane.has_cni_files and any(map(self._gains_a_block, self._present)):
            self._tell_witnesses()

    def _gains_a_block(self, node: str) -> bool:
        claim = self._plan.claims.get(node)
        claimed = {block.prefixes for _rail, block in claim.blocks_of(node)} if claim else set()
        blocks = (block for _rail, block in self._ledger.blocks_of(node) if block.is_active and block.prefixes)
        return any(block.prefixes not in claimed for block in blocks)

    def _tell_witnesses(self) -> None:
        """After a restore of etcd, the nodes that got blocks since may be out of reach, and unknown to the cluster."""
        lists = (
            self._context.hosts[node].facts["held"].get(self._plan.name, {}).get("holders") for node in self._present
        )
        if any(holders and holders["serial"] == self._ledger.serial for holders in lists):
            return
        blocks = (block for rail in self._ledger.rails for block in rail.blocks.values())
        nodes = sorted({block.node for block in blocks if not (block.pending or block.cleaned)})
        for node in sorted(self._present, key=lambda node: (node not in self._plan.claims, node))[:WITNESSES]:
            self._present[node]["holders"] = {"serial": self._ledger.serial, "nodes": nodes}
            if (self._plan.name, node) in self._orders.current:
                self._orders.by_node[node].append(self._present[node])

    def _consider_daemon(self, host: Host) -> None:
        """The daemon cannot say which routes it has, so it is told every time."""
        plan, ledger = self._plan, self._ledger
        blocks = [(rail, block) for rail, block in ledger.blocks_of(host.name) if block.is_active]
        is_news = plan.before is None or plan.before.serial != ledger.serial
        if blocks and plan.network and plan.network.is_routed:
            may_flush = self._needs_flush and plan.name in self._context.variables.allow_route_flush
            if may_flush:
                self._orders.needed_overrides.add(Override("allow_route_flush", plan.name))
            complaint = (
                "It has a route that stands in the way of a new one, and the daemon can only flush them all, which "
                "interrupts traffic. Run once with multinic_transport=ansible and the nodes in the inventory, "
                f"or set multinic_allow_route_flush={plan.name}."
            )
            order: Order = {
                "state": "present",
                "routing": routing_of(plan.network, blocks),
                "subnet": ledger.config["subnet"],
                "force": may_flush,
            }
            order["complaints"] = [complaint] if self._needs_flush and not may_flush else []
        elif self._had_routes and plan.name not in SYSTEM_TABLES:
            order = {"state": "absent"}
        else:
            self._orders.current.add((plan.name, host.name))
            return
        self._orders.by_node[host.name].append(order | self._table | {"name": plan.name, "is_news": is_news})

    def _consider(self, host: Host) -> None:
        plan, held = self._plan, host.facts["held"].get(self._plan.name)
        if self._is_stale(host):
            self._orders.stale.add(host.name)
            stale = "It has stale files, with blocks that are not its own."
            message, would = f"{stale} It is repaired first.", f"{stale} It would be repaired first."
            self._orders.findings.append(warning(host.subject, message, str(plan.ref), would))
        elif host.name in self._involved and not (
            host.exists or host.decommissioned or plan.state is NetworkState.TERMINATING
        ):
            # Its Node may only be registering again, while its pods run on.
            return
        blocks = [(rail, block) for rail, block in self._ledger.blocks_of(host.name) if block.is_active]
        order = self._header(host)
        if self._context.allocation_hold and plan.data_plane.has_cni_files and self._gains_a_block(host.name):
            # Its block may have been released and given to another since the backup.
            self._orders.unserved[plan.name].add(host.name)
            self._orders.findings.append(held_back(host.name, str(plan.ref), self._context))
            return
        if blocks and plan.network and not plan.network.data_plane.has_inline_config:
            order |= self._body(plan.network, host, blocks) | plan.handover_of(host.name)
            order |= repair_order(plan, host, self._context) | lost_leases(plan, host, self._context, self._draining)
            is_same = held and held.get("digest") == order_digest(order, self._peers_digest) and not held["drift"]
            self._present[host.name] = order
            has_more_to_do = host.name in self._to_confirm or "leaked" in order or host.former_conf_dir
            if is_same and not has_more_to_do:
                self._orders.current.add((plan.name, host.name))
                return
            if held and held["drift"]:
                self._orders.findings.append(
                    warning(host.subject, f"Drift: {join_names(held['drift'])}.", str(plan.ref))
                )
        elif not (held or host.name in self._to_confirm or host.former_conf_dir):
            return
        self._orders.by_node[host.name].append(order)

    def _is_stale(self, host: Host) -> bool:
        held, claim = host.facts["held"].get(self._plan.name), self._plan.claims.get(host.name)
        if self._is_daemons:
            # It has only routes. Addresses come from the pools.
            return False
        if claim is None:
            return bool(held and (held.get("claim") or host.name not in self._involved))
        # Against the ledger before this run as well: a block that the run itself releases is not stale.
        ledgers = [self._ledger, *filter(None, [self._plan.before])]
        own = {
            prefix for ledger in ledgers for _rail, block in ledger.blocks_of(host.name) for prefix in block.prefixes
        }
        claimed = (prefix for _rail, block in claim.blocks_of(host.name) for prefix in block.prefixes)
        return any(prefix not in own and (host.name, prefix) not in self._former for prefix in claimed)

    def _header(self, host: Host) -> Order:
        seen = host.facts["fences"].get(self._plan.name, {"ledger_uid": "", "serial": 0})
        own: Order = {"ledger_uid": self._uid, "serial": self._ledger.serial, "replaces": seen["ledger_uid"]}
        daemon: Order = (
            {"daemon_port": self._context.daemon_config["daemon"]["port"], "had_routes": self._had_routes}
            if self._is_daemons
            else {}
        )
        fence = own if self._plan.ledger else Order(ledger_uid=seen["ledger_uid"], serial=seen["serial"])
        machine = cast(
            Order, drop_empty({"macs": macs_of(host.facts["interfaces"]), "former_conf_dir": host.former_conf_dir})
        )
        return {"name": self._plan.name, "state": "absent", **fence, **daemon, **self._table, **machine}

    def _body(self, network: Network, host: Host, blocks: list[tuple[Rail, Block]]) -> Order:
        files, data_dir = {}, data_dir_for(network.name, host, bool(self._context.usage.of(network.name, host.name)))
        if data_dir != host.facts["dataDir"]:
            message = (
                f"Pods hold leases in {data_dir}, so it stays the node's dataDir, and multinic_cni_data_dir "
                f"{host.facts['dataDir']} is not used. Set it back, or drain the node."
            )
            self._orders.findings.append(failure(host.subject, message, network.subject))
        for rail, block in blocks if network.data_plane.has_cni_files else ():
            config = render_cni_file(network, rail, block, self._withheld, data_dir)
            if config:
                files[attachment_name(network.name, rail)] = config
            else:
                self._orders.unserved[network.name].add(host.name)
                message = (
                    f"Nodes and routers take all of {block.prefixes[0].cidr}. Add it to spec.ipam.excludeCIDRs, "
                    f"and set multinic_allow_renumber={network.name} for the run that moves the block."
                )
                self._orders.findings.append(failure(host.subject, message, network.subject))
        entries = [rail_entry(self._ledger, rail, [block]) for rail, block in blocks]
        claim = {"node": host.name, "cluster": self._context.cluster, "config": self._ledger.config, "cidr": entries}
        claim |= drop_empty({"formerBlocks": [former_entry(old) for old in self._draining.get(host.name, ())]})
        routing = routing_of(network, blocks, self._draining)
        body: Order = {"state": "present", "claim": claim, "files": files, "routing": routing}
        if links := links_of(self._ledger, host):
            body["links"] = links
        return body


def routing_of(network: Network, blocks: list[tuple[Rail, Block]], draining: Draining | None = None) -> Obj | None:
    if not network.is_routed:
        return None
    own = {rail.index: rail.reachable(block, draining or {}) for rail, block in blocks}
    # Without a subnet, only this node's own blocks are sure to be pods' addresses.
    sources = network.subnets or [prefix for prefixes in own.values() for prefix in prefixes]
    rails = [
        {
            "index": rail.index,
            "device": block.port.master,
            "addresses": [found for prefix in block.prefixes if (found := block.port.next_hop(prefix.version))],
            "blocks": [prefix.cidr for prefix in own[rail.index]],
            "ranges": [whole.cidr for whole in rail.ranges],
            "gateways": list(block.port.gateways),
        }
        for rail, block in blocks
    ]
    return {"sources": [source.cidr for source in sources], "rails": rails}
