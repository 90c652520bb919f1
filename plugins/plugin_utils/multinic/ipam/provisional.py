"""Rails that were discovered on one node while the others were left out. Only a second can tell a spare port."""

from __future__ import annotations

from ...engine.findings import Finding, warning
from ..model.addresses import Range, network_of
from ..model.context import Host, PlanContext, nic_networks
from ..model.default_rails import count_nodes
from ..model.ledger import Ledger, Rail
from ..model.network import Network


def mark_provisional(network: Network, rails: list[Rail], before: Ledger | None, context: PlanContext) -> list[Finding]:
    """Marks such rails until a second node is on them. Returns a warning in the run that finds them."""
    is_guess = count_nodes(rails) == 1 and not context.heard_whole_inventory
    found = []
    for rail in rails:
        if network.rails or len(rail.active_nodes()) > 1:
            rail.is_provisional = False
        elif is_guess and not (before and before.rail(rail.key)):
            rail.is_provisional = True
            found.append(rail)
    message = (
        "Its rails were discovered on one node alone, which cannot tell them from spare ports. One that the other "
        "nodes turn out to lack is removed once no pod uses it. To be sure now, list them in spec.masterNets."
    )
    return [warning(network.subject, message)] if len(found) > 1 else []


def spare_ports(ledger: Ledger, members: list[Host], context: PlanContext) -> set[Range]:
    """Returns the networks of the provisional rails that the other nodes have shown to be none, and no pod uses."""
    return {
        network_of(rail.net_address)
        for rail in ledger.rails
        if rail.is_provisional and _leads_nowhere(rail, members)
        if not (rail.active() and (context.hold_removals or context.usage.of(ledger.name, rail=rail.index)))
    }


def _leads_nowhere(rail: Rail, members: list[Host]) -> bool:
    network = network_of(rail.net_address)
    on_it = [(host, nic) for host in members for nic in host.nics if network in nic_networks(nic)]
    others = [host for host in members if host.name not in rail.blocks]
    has_peers = any("leftOut" not in nic for host in others for nic in host.nics)
    return has_peers and all(host.name in rail.blocks and "leftOut" in nic for host, nic in on_it)
