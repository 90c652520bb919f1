"""What other systems need to know of a network: routes and links for the switches, and device plugins' configs."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Mapping

from ....module_utils.common import drop_empty, natural_key
from ...engine.findings import Finding, Refusal, failure
from ...engine.kube.objects import Obj
from ..model.addresses import Range, address_of, network_of
from ..model.cni_config import block_gateway, rail_resource
from ..model.context import Host
from ..model.ledger import Draining, Port, Rail
from ..model.neighbors import leaf_of
from ..model.network import Network
from ..model.rdma_plugin import plugin_spec
from ..plan.rdma import can_do_rdma, device_plugin_config, needs_pci_address


def switch_routes(network: Network, rails: list[Rail], draining: Draining) -> list[Obj]:
    """A static route to the node for each block; with `gateway: block`, an address for the node's switch port."""
    routes = []
    for rail in rails:
        on_the_switch = network.rail(rail.key).gateway == "block"
        for block in rail.active():
            for prefix in _outermost(rail.reachable(block, draining)):
                gateways = [found for found in block.port.gateways if (":" in found) == (prefix.version == 6)]
                routes.append(
                    {
                        "prefix": prefix.cidr,
                        "next_hop": "" if on_the_switch else block.port.next_hop(prefix.version),
                        "gateway": block_gateway(prefix) if on_the_switch else "".join(gateways),
                        "rail": rail.key,
                        "node": block.node,
                        "interface": block.port.interface,
                        **_own_link(block.port, prefix.version),
                    }
                )
    return routes


def with_ports(entries: list[Obj], hosts: Mapping[str, Host]) -> list[Obj]:
    """Adds the switch and its port to each entry whose NIC has heard them."""
    for entry in entries:
        host = hosts.get(entry["node"])
        if host and (leaf := leaf_of(entry["interface"], host.nics, host.neighbors)):
            entry.update(switch=leaf.switch, switch_port=leaf.port)
    return entries


def _outermost(prefixes: list[Range]) -> list[Range]:
    """A block that is being split stands for its parts."""
    return [one for one in prefixes if not any(other != one and other.covers(one) for other in prefixes)]


def _own_link(port: Port, version: int) -> Obj:
    """Returns the NIC's address and the switch's, where host.subnet gives the NIC a link of its own."""
    address = port.setup.address if port.setup else ""
    if not address or network_of(address).size != 2 or network_of(address).version != version:
        return {}
    link = network_of(address)
    other_end = link.text(link.first + link.last - address_of(address).first)
    return {"link": link.cidr, "switch_address": f"{other_end}/{link.length}"}


def switch_links(rails: list[Rail]) -> list[Obj]:
    """Returns what each switch port must match, for the NICs that are set up."""
    return [
        {"rail": rail.key, "node": block.node, "interface": block.port.interface}
        | drop_empty({"mtu": setup.mtu, "vlan": setup.vlan or None, "address": setup.address})
        | _own_link(block.port, 6 if ":" in setup.address else 4)
        for rail in rails
        for block in rail.active()
        if (setup := block.port.setup)
    ]


def vf_plugin_config(network: Network, rails: list[Rail], hosts: Mapping[str, Host]) -> Obj:
    """Returns the config.json of the SR-IOV device plugin, which offers the VFs that host.vfs makes."""
    names: dict[str, set[str]] = defaultdict(set)
    owners: dict[str, str] = {}
    # isRdma gives pods /dev/infiniband, and leaves out every VF that has no RDMA device.
    without_rdma = {rail_resource(network, rail) for rail in rails if not can_do_rdma(rail, hosts)}
    for rail in rails:
        resource = rail_resource(network, rail)
        for name in (block.port.interface for block in rail.active()):
            if owners.setdefault(name, resource) != resource:
                raise Refusal(
                    f"{name} serves {owners[name]} on one node and {resource} on another, and the SR-IOV device "
                    "plugin cannot tell them apart. Rename the NICs alike. Or configure it yourself for each kind "
                    "of node, and leave multinic_export_dir unset."
                )
            names[resource].add(name)
    return {
        "resourceList": [
            {
                "resourcePrefix": resource.partition("/")[0],
                "resourceName": resource.partition("/")[2],
                "selectors": {"pfNames": sorted(interfaces, key=natural_key)}
                | ({} if resource in without_rdma else {"isRdma": True}),
            }
            for resource, interfaces in names.items()
        ]
    }


def export_files(
    network: Network, rails: list[Rail], draining: Draining, hosts: Mapping[str, Host]
) -> tuple[dict[str, str], list[Finding]]:
    files: Obj = {f"{network.name}.routes.json": with_ports(switch_routes(network, rails, draining), hosts)}
    findings = []
    if links := switch_links(rails):
        files[f"{network.name}.links.json"] = with_ports(links, hosts)
    if needs_pci_address(network) and (with_vfs := [rail for rail in rails if network.makes_vfs(rail.key)]):
        try:
            files[f"{network.name}.sriov-devices.json"] = vf_plugin_config(network, with_vfs, hosts)
        except Refusal as refusal:
            findings.append(failure(network.subject, str(refusal)))
    is_users_to_run = not (needs_pci_address(network) or plugin_spec(network.spec))
    if is_users_to_run and any(rail.resource_name for rail in network.rails):
        try:
            files[f"{network.name}.rdma-devices.json"] = device_plugin_config(network, rails)
        except Refusal as refusal:
            findings.append(failure(network.subject, str(refusal)))
    return {name: json.dumps(content, indent=2) + "\n" for name, content in files.items()}, findings
