"""The planners for callers who have no cluster: plain data in, plain data out."""

from __future__ import annotations

from typing import Any

from ....module_utils.contract import Nic
from ...engine.findings import Refusal, join_names, warning
from ...engine.intent.manifests import Schemas, clean
from ...engine.kube.objects import Obj, Ref
from ...engine.plan.shards import join_all
from ...engine.report.summary import grouped
from ...engine.role import Plan, View
from ..daemon.nad import DEFAULT_SETTINGS, daemon_nad, daemon_resource
from ..daemon.tables import check_table_name
from ..ipam.assignment import assign
from ..ipam.ipam_pools import check_pools, name_pools, with_pool_names
from ..ipam.renumbering import GEOMETRY
from ..model import cni_config
from ..model.addresses import RangeSet, address_of
from ..model.cni_config import attachment_name, pod_annotation, render_cni_file, withheld_addresses
from ..model.context import Host, PlanContext, RoleVariables, nic_mistake, parse_device_class
from ..model.host_interfaces import stored_nics
from ..model.kinds import DEVICE_CLASS, HOST_INTERFACE, LEDGER, NETWORK, ROLE
from ..model.ledger import Ledger, Rail
from ..model.ledger_shards import SHARDING
from ..model.ledger_spec import ledger_spec, parse_ledger
from ..model.neighbors import stored_neighbors
from ..model.network import Network, parse_network
from ..plan.pod_routes import route_warnings
from ..plan.unworkable import check_can_work, check_nodes_can_route
from .render import render_offline


def render(view: View, options: Obj) -> Plan:
    """What `multinic.gitops.render` calls in every role."""
    return render_offline(view, options)


def read_network(manifest: Any, schemas: Schemas) -> Network:
    if not isinstance(manifest, dict) or manifest.get("kind") != NETWORK.name:
        raise Refusal("The input must be a MultiNicNetwork object. Use from_yaml on a manifest's text.")
    cleaned = clean(ROLE.normalize(manifest) or manifest, schemas[NETWORK.name])
    network = parse_network(cleaned["metadata"].get("name", ""), cleaned["spec"])
    check_table_name(network)
    check_can_work(network, is_new=False)
    return network


def listed(given: Any) -> list[Any]:
    """Returns the objects of a list, of the List that kubectl prints, or the one object."""
    if isinstance(given, dict) and isinstance(given.get("items"), list):
        return list(given["items"])
    return given if isinstance(given, list) else [given]


def name_of(obj: Any) -> str:
    metadata = obj.get("metadata") if isinstance(obj, dict) else None
    return str(metadata.get("name", "")) if isinstance(metadata, dict) else ""


def whole_ledger(name: str, cidrs: Any) -> Obj | None:
    """Returns the network's CIDR object from among `cidrs`, joined with its shards."""
    stored = {
        Ref(LEDGER, name_of(cidr)): cidr for cidr in listed(cidrs) if name_of(cidr) and cidr.get("kind") == LEDGER.name
    }
    try:
        cidr = join_all(LEDGER, SHARDING, stored)[LEDGER].get(Ref(LEDGER, name))
    except (AttributeError, KeyError, TypeError, ValueError):
        raise Refusal("A CIDR object has a malformed spec. Pass the objects as the cluster has them.") from None
    damaged = cidr.get("spec", {}).get("damagedShards") if cidr else None
    if damaged:
        raise Refusal(
            f"CIDR {name} keeps its blocks in shards, and {join_names(damaged, 3)} was not given or was edited. "
            "Pass the list of all CIDR objects, as the cluster has them."
        )
    return cidr


def read_ledger(network: Network, cidrs: Any) -> Ledger:
    cidr = whole_ledger(network.name, cidrs)
    if cidr is None:
        raise Refusal(
            f"The ledger must be the CIDR object named {network.name}, such as `ledger` of cidr_plan's result, "
            "or a list that has it."
        )
    return parse_ledger(network.name, cidr.get("spec", {}))


def read_hosts(host_interfaces: Any, schemas: Schemas) -> dict[str, Host]:
    """Returns each node's NICs and their switches."""
    hosts = {}
    for given in listed(host_interfaces):
        if not name_of(given) or given.get("kind") != HOST_INTERFACE.name:
            raise Refusal("host_interfaces must be HostInterface objects, in a list or as kubectl prints them.")
        obj, name = clean(given, schemas[HOST_INTERFACE.name]), name_of(given)
        hosts[name] = Host(name, nics=stored_nics(obj.get("spec", {})), neighbors=stored_neighbors(obj))
    return hosts


def cidr_plan(
    network: Network,
    hosts: Any,
    previous: Any,
    keep: list[str],
    node_labels: Obj,
    device_classes: list[Obj],
    schemas: Schemas,
) -> Obj:
    check_nodes_can_route(network)
    before = read_ledger(network, previous) if previous else None
    context = PlanContext(
        hosts={name: Host(name, labels=node_labels.get(name, {})) for name in keep},
        variables=RoleVariables(release_after=0),
    )
    for name, nics in _nics_by_node(hosts).items():
        context.hosts[name] = Host(name, labels=node_labels.get(name, {}), nics=nics)
    for device_class in (clean(obj, schemas[DEVICE_CLASS.name]) for obj in device_classes):
        context.device_classes[device_class["metadata"]["name"]] = parse_device_class(device_class["spec"])
    context.now = max(before.gone_at.values(), default=0) if before else 0
    try:
        assignment = assign(network, before, context, {})
    except Refusal as refusal:
        # The planner names the role's override, and a filter reads no variables.
        override = f"set multinic_allow_renumber={network.name}"
        raise Refusal(str(refusal).replace(override, "leave `previous` out, which deals every block anew")) from None
    ledger = assignment.ledger
    name_pools(ledger, before, context)
    check_pools(ledger, before, context)
    for rail in ledger.rails:
        # The caller may hand any of these to a node.
        rail.blocks = {block.node: block._replace(pending=False) for block in rail.active()}
    changed = before is None or ledger_spec(ledger) != ledger_spec(before)
    ledger.serial += changed
    assignment.findings += [warning(network.subject, message) for message in route_warnings(network, [])]
    return {
        "ledger": LEDGER.new(network.name, spec=ledger_spec(ledger)),
        "changed": changed,
        "pod_annotation": pod_annotation(network, assignment.published),
        "errors": grouped(assignment.findings, fails=True),
        "warnings": grouped(assignment.findings, fails=False),
    }


def served_rails(network: Network, ledger: Ledger) -> list[Rail]:
    if any(ledger.config.get(key) != network.config.get(key) for key in GEOMETRY):
        raise Refusal(
            f"The ledger of {network.name} was made for another subnet or block size. Pass it through cidr_plan."
        )
    wanted = {rail.key for rail in network.rails}
    return [rail for rail in ledger.rails if rail.key in wanted or not (wanted or rail.name)]


def render_nads(network: Network, ledger: Ledger, namespaces: list[str], nic_policies: list[Obj]) -> list[Obj]:
    network = with_pool_names(network, ledger)
    chosen = namespaces or network.spec.get("namespaces") or ["default"]
    rails = served_rails(network, ledger)
    if network.data_plane.has_daemon:
        resource = daemon_resource(network, nic_policies)
        return [daemon_nad(network, rails, namespace, DEFAULT_SETTINGS, resource) for namespace in chosen]
    return [nad for namespace in chosen for nad in cni_config.render_nads(network, rails, namespace)]


def render_cni_files(network: Network, ledger: Ledger, node: str, data_dir: str) -> Obj:
    if not network.data_plane.has_cni_files:
        raise Refusal(f"{network.name} uses the {network.data_plane} data plane, which has no files. Use render_nads.")
    network, rails = with_pool_names(network, ledger), served_rails(network, ledger)
    ports = [block.port for rail in rails for block in rail.blocks.values()]
    fabric = RangeSet(
        address_of(text) for port in ports for text in (port.address, port.address6, *port.gateways) if text
    )
    withheld = withheld_addresses(network, fabric)
    files = {
        attachment_name(network.name, rail): render_cni_file(network, rail, rail.blocks[node], withheld, data_dir)
        for rail in rails
        if node in rail.blocks and rail.blocks[node].is_active
    }
    if not files or None in files.values():
        raise Refusal(
            f"The ledger of {network.name} has no block with free addresses for node {node!r}. Check the name."
        )
    return files


def _nics_by_node(hosts: Any) -> dict[str, list[Nic]]:
    try:
        if isinstance(hosts, list):
            hosts = {obj["spec"]["hostName"]: obj["spec"] for obj in hosts}
        fleet = {name: stored_nics(nics) if isinstance(nics, dict) else list(nics) for name, nics in hosts.items()}
        mistakes = [
            f"{name}: {mistake}" for name, nics in fleet.items() for nic in nics if (mistake := nic_mistake(nic))
        ]
        if not all(isinstance(nic["interfaceName"], str) for nics in fleet.values() for nic in nics):
            raise TypeError
    except (AttributeError, KeyError, TypeError):
        raise Refusal(
            "hosts must be a list of HostInterface objects, or map each node to a list of NICs with "
            "interfaceName, netAddress and hostIP."
        ) from None
    if mistakes:
        raise Refusal(f"In hosts, {mistakes[0]}")
    return fleet
