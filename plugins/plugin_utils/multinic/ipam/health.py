"""For each node and rail, whether a pod that starts now would attach and carry traffic."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from ....module_utils.contract import Nic
from ....module_utils.nic_kinds import is_port, is_virtual
from ...engine.findings import Finding, failure, join_names, warning
from ..model.context import Host, PlanContext, node_subject
from ..model.default_rails import count_nodes, default_rails, is_shared
from ..model.kinds import CONTROL_PLANE
from ..model.ledger import Block, Rail, active_nodes
from ..model.network import Network
from ..model.network_plan import fault_finding
from ..model.nic_settings import is_restored
from .fabrics import twins
from .links import LENDING_PLUGINS, awaits_setup, lacks_carrier, link_fault, port_fault, present_by_name
from .nic_selection import Selection, Selector
from .routed_links import RoutedLinks

_WRITE_RAILS = (
    "Write spec.rails, with a selector for each rail that fits every node: multinic.gitops.propose prints one."
)


@dataclass
class Health:
    # Node -> rail index -> why a pod would not work there.
    faults: dict[str, dict[int, str]] = field(default_factory=dict)
    # Selected nodes on which no NIC matches, and those that no run has discovered yet.
    without_rails: set[str] = field(default_factory=set)
    undiscovered: set[str] = field(default_factory=set)
    findings: list[Finding] = field(default_factory=list)


def idle_finding(node: str, network: str) -> Finding:
    message = "No NIC matches any rail. Correct the NICs or spec.rails, or leave it out with spec.nodeSelector."
    return Finding(node_subject(node), message, False, network, is_tolerated_failure=True)


class HealthCheck:
    def __init__(
        self,
        network: Network,
        rails: list[Rail],
        selector: Selector,
        selections: dict[str, Selection],
        context: PlanContext,
    ) -> None:
        self._network, self._rails, self._context = network, rails, context
        self._selector, self._selections = selector, selections
        self._health = Health()
        self._routed_links = RoutedLinks(network, context.hosts)
        self._usual_names = {
            rail.index: name
            for rail in rails
            for name, _count in Counter(block.port.interface for block in rail.active()).most_common(1)
        }
        nodes = count_nodes(rails)
        for rail in rails:
            rail.dead_links = 0
            # Dead links cannot take a rail out of the bare name. Nor can spare ports that are up put one in.
            if not network.rails and (selector.is_established(rail.key) or is_shared(rail, nodes) or nodes == 2):
                rail.dead_links = sum(self._is_cut_off(node, rail) for node in selections if node not in rail.blocks)
        self._default = default_rails(network.spec, rails)
        self._in_default = {rail.index for rail in self._default}

    def run(self) -> Health:
        holders = active_nodes(self._rails)
        for node in sorted(holders | self._selections.keys()):
            self._check_node(self._context.hosts[node])
        self._check_network()
        return self._health

    def _check_node(self, host: Host) -> None:
        selection = self._selections.get(host.name) or Selection()
        nics = present_by_name(host.nics)
        lacking, is_on_a_rail = [], False
        for rail in self._rails:
            block = rail.blocks.get(host.name)
            if selection.problems and rail.key in selection.problems:
                self._fault(host, rail, selection.problems[rail.key], fails=True)
            elif block and block.is_active:
                if cause := self._cause(host, rail, block, nics):
                    self._fault(host, rail, cause)
            elif rail.key not in selection.ports:
                lacking += [rail] if rail.index in self._in_default else []
                continue
            is_on_a_rail = True
        if not (is_on_a_rail or self._network.spec.get("nodeSelector") or CONTROL_PLANE.isdisjoint(host.labels)):
            return
        unexplained = [rail for rail in lacking if not self._fault(host, rail, self._dead_nic(host, rail, nics))]
        if is_on_a_rail or host.name in self._health.faults:
            keys = [rail.key for rail in unexplained if not rail.is_idle]
            if keys:
                self._warn(
                    host, f"No NIC matches rail {join_names(keys)}, so pods that ask for every rail cannot start there."
                )
        else:
            self._note_idle(host)

    def _note_idle(self, host: Host) -> None:
        if host.nics:
            self._health.without_rails.add(host.name)
            self._health.findings.append(idle_finding(host.name, self._network.subject))
        elif host.inventory_name:
            self._health.undiscovered.add(host.name)

    def _cause(self, host: Host, rail: Rail, block: Block, nics: dict[str, Nic]) -> str:
        """What is wrong with the NIC of a block."""
        network, name, selection = self._network, block.port.interface, self._selections.get(host.name)
        if not host.nics:
            return ""
        if (nic := nics.get(name)) is None:
            return self._absence(host, rail, name)
        # A NIC that this run sets up is judged afterwards.
        is_due = block.port.setup and host.is_configurable and awaits_setup(block.port, host.nics)
        if not is_due and (cause := port_fault(block.port, nics, network.plugin_type)):
            return cause
        if selection and rail.key in selection.ports:
            return self._routed_links.fault(rail, block.port, nic)
        settings, setup = network.settings_of(rail.key), block.port.setup
        if selection and block.port.vlan != (settings.vlan if settings else 0):
            return f"{name} does not match the rail for now, so it has not moved to its VLAN. Make it match again."
        if selection is None or block.port.lent_addresses:
            return ""
        comes_back = setup and setup.address and (not setup.is_kept or is_restored(setup.address, host))
        if host.is_configurable and comes_back and "netAddress" not in nic:
            # This run gives it its address again.
            return ""
        if self._selector.has_left(host, self._selector.rail(rail.key), block.port, selection):
            return f"{name} is no longer on this rail. Put it back, or drain the node."
        is_taken = any(port.interface == name for port in selection.ports.values())
        if is_taken or any(other.get("formerName") == name for other in host.nics):
            return f"{self._absence(host, rail, name)} Another NIC has taken its name."
        if obstacle := self._selector.obstacle(host, nic):
            return obstacle
        if network.is_routed:
            return f"{name} has lost {block.port.address or 'its address'}, to which its peers route. Put it back."
        if host.facts and network.plugin_type not in LENDING_PLUGINS:
            # On one layer 2, pods do without the node's own address.
            self._warn(host, f"Its NIC {name} has no address. It keeps its block.")
        return ""

    def _absence(self, host: Host, rail: Rail, name: str) -> str:
        network = self._network
        renamed = next((nic for nic in host.nics if nic.get("formerName") == name and not nic.get("missing")), None)
        if renamed:
            return f"{name} has come back as {renamed['interfaceName']}. Rename it, or make the rail select it."
        remembered = next((nic for nic in host.nics if nic["interfaceName"] == name), Nic())
        if remembered.get("onLoan"):
            return "" if network.plugin_type in LENDING_PLUGINS else f"{name} is on loan to a pod of another network."
        lends = network.plugin_type in LENDING_PLUGINS and not network.makes_vfs(rail.key)
        if lends and self._context.usage.of(network.name, host.name, rail.index):
            return ""
        return f"{name} has gone. Check the card and its driver."

    def _dead_nic(self, host: Host, rail: Rail, nics: dict[str, Nic]) -> str:
        """Why a node is not on a rail, where a dead link is the likely cause: networkd gives that no address."""
        selection = self._selections.get(host.name)
        if selection is None:
            return ""
        if rail.key in selection.dead_links:
            return selection.dead_links[rail.key]
        if not (self._selector.rail(rail.key).net_address and rail.active()):
            return ""
        taken = {port.interface for port in selection.ports.values()}
        spare = [
            nic
            for name, nic in nics.items()
            if name not in taken and not (is_virtual(nic) or is_port(nic, nics))
            # A port that nobody has set up is only unused, unless the rail goes by its name elsewhere.
            if name == self._usual_names[rail.index] or (nic.get("adminUp") and taken)
        ]
        spare.sort(key=lambda nic: nic["interfaceName"] != self._usual_names[rail.index])
        for nic in spare:
            if cause := link_fault(nic, self._network.plugin_type):
                return cause
            if nic["interfaceName"] == self._usual_names[rail.index] and "netAddress" not in nic and taken:
                return f"{nic['interfaceName']} has no address, so it is on no rail. Give it one."
        return ""

    def _is_cut_off(self, node: str, rail: Rail) -> bool:
        """Whether it is on other rails, and its NIC of this one's usual name has no carrier."""
        if rail.key in self._selections[node].ports or not self._selections[node].ports:
            return False
        name = self._usual_names.get(rail.index)
        return any(nic["interfaceName"] == name and lacks_carrier(nic) for nic in self._context.hosts[node].nics)

    def _check_network(self) -> None:
        network, health = self._network, self._health
        for rail in self._rails:
            if not rail.is_idle and rail.index not in self._in_default:
                message = (
                    f"Few nodes share rail {rail.key} "
                    f"({join_names((block.node for block in rail.active()), 5)}), so the "
                    f"network's bare name leaves it out. To use it, name {network.name}-{rail.index} on the pod."
                )
                health.findings.append(warning(network.subject, message))
        # Among more nodes, two could not put that network into the bare name anyway.
        if network.is_routed and not network.rails and len(self._selections.keys() - health.without_rails) <= 4:
            for address, nodes in twins(self._context.hosts[node] for node in self._selections):
                message = (
                    f"Nodes {join_names(nodes)} both have the address {address}. Give each its own, or if that is no "
                    "fabric, list the rails in spec.masterNets."
                )
                health.findings.append(failure(network.subject, message))
        if complaint := self._why_no_pod_can_start():
            health.findings.append(failure(network.subject, complaint))

    def _why_no_pod_can_start(self) -> str:
        served = [rail for rail in self._default if not rail.is_idle]
        fix = _WRITE_RAILS + self._network.rails_caveat
        if not served:
            return f"No NIC of any node is on a rail. {fix}" if self._health.without_rails else ""
        complete = set.intersection(*(rail.active_nodes() for rail in served))
        if not complete and not self._network.data_plane.has_daemon:
            keys = join_names(rail.key for rail in served)
            return (
                f"No node has all of the rails {keys}, so no pod that names the network can start. {fix} "
                "Or give each kind of node a network of its own, with spec.nodeSelector."
            )
        return ""

    def _fault(self, host: Host, rail: Rail, cause: str, fails: bool = False) -> bool:
        if cause:
            self._health.faults.setdefault(host.name, {})[rail.index] = cause
            self._health.findings.append(fault_finding(host.name, rail, cause, self._network.subject, fails))
        return bool(cause)

    def _warn(self, host: Host, message: str) -> None:
        self._health.findings.append(warning(host.subject, message, self._network.subject))
