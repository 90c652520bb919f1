"""Look at a fleet's NICs and propose the MultiNicNetworks that fit them, with room to grow."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ....module_utils.common import plural
from ....module_utils.contract import DNS_LABEL, Nic
from ...engine.findings import Refusal, join_names
from ...engine.kube.objects import Obj
from ..cabling.bare_nics import cabling_notes, leaf_on, with_leaves
from ..model.addresses import Range, RangeSet, address_of, network_of
from ..model.capacity import bits_for
from ..model.context import nic_networks
from ..model.kinds import NETWORK
from ..model.network import MAX_NAME, SMALLEST_BLOCK_BITS
from .nic_roles import Fleet, slot_of, sort_nics
from .rail_grouping import group_into_rails

RAIL_GROWTH, NODE_GROWTH, FEWEST_HOST_BITS, POD_BITS = 2, 4, 4, 6
_PRIVATE_RANGES = ("172.16.0.0/12", "100.64.0.0/10", "10.0.0.0/8")
_PRIVATE_IPV6 = "fd6d:6e69::/32"
# The usual pod, service and tunnel ranges of kubeadm, k3s, OpenShift, Cilium, Docker and EKS. No cluster is asked.
_CUSTOMARY = [
    "10.0.0.0/12",
    "10.42.0.0/15",
    "10.96.0.0/12",
    "10.128.0.0/14",
    "10.244.0.0/16",
    "100.64.0.0/16",
    "100.88.0.0/16",
    "172.16.0.0/14",
    "172.20.0.0/16",
    "172.30.0.0/15",
]
_CLOUD_DRIVERS = ("ena", "gve", "idpf", "hv_netvsc", "mana")
_STORAGE_SUFFIX = "-storage"
_EVERYTHING = "0.0.0.0/0"


class Proposal(NamedTuple):
    # The compute rails' network first.
    manifests: list[Obj]
    notes: list[str]

    @property
    def manifest(self) -> Obj:
        return self.manifests[0]


class _Rail(NamedTuple):
    # Its entry of spec.rails.
    spec: Obj
    nics: list[Nic]

    @property
    def networks(self) -> set[Range]:
        return {network_of(nic["netAddress"]) for nic in self.nics if "netAddress" in nic}

    @property
    def is_routed(self) -> bool:
        return len(self.networks) > 1 or any(found.size <= 4 for found in self.networks)

    @property
    def has_bare_nics(self) -> bool:
        return any("hostIP" not in nic or not nic.get("adminUp", True) for nic in self.nics)


def propose(
    name: str, fleet: Fleet, hardware: dict[str, Obj] | None = None, neighbors: dict[str, Obj] | None = None
) -> Proposal:
    """By host, `hardware` has host_facts' facts, which tell how near a NIC is to a GPU, and `neighbors` LLDP's."""
    fleet = with_leaves(fleet, neighbors or {})
    if not DNS_LABEL.fullmatch(name) or len(name) > MAX_NAME:
        raise Refusal(f"No network can be called {name!r}. Use up to {MAX_NAME} lower-case letters, digits and '-'.")
    roles, proposer = sort_nics(fleet, hardware or {}), _Proposer(fleet)
    if not roles.compute:
        raise Refusal(
            "No host has a NIC that could be a rail. Check that the NICs are cabled, and are not ports of a bridge."
        )
    manifests = [proposer.compute_network(name, roles.compute)]
    unused = set(roles.unused)
    if 2 * len(roles.storage) >= len(roles.compute):
        try:
            storage = name[: MAX_NAME - len(_STORAGE_SUFFIX) - 1].rstrip("-") + _STORAGE_SUFFIX
            manifests.append(proposer.storage_network(storage, roles.storage))
        except Refusal as refusal:
            proposer.notes.append(f"No storage network is proposed. {refusal}")
    else:
        unused |= {nic["interfaceName"] for nics in roles.storage.values() for nic in nics}
    for spec in (manifest["spec"] for manifest in manifests):
        if any("resourceName" in rail for rail in spec["rails"]):
            spec["rdmaDevicePlugin"] = {"enabled": True}
    if unused:
        proposer.notes.append(f"These NICs are taken for spare or management ports: {join_names(unused)}.")
    return Proposal(manifests, list(dict.fromkeys(proposer.notes + proposer.odd_hosts)))


class _Proposer:
    def __init__(self, fleet: Fleet) -> None:
        self.notes: list[str] = []
        self.odd_hosts: list[str] = []
        self._fleet, self._node_bits = fleet, max(FEWEST_HOST_BITS, bits_for(len(fleet) * NODE_GROWTH))
        self._taken = [found for nics in fleet.values() for nic in nics for found in nic_networks(nic)]
        self._taken += map(network_of, _CUSTOMARY)

    def compute_network(self, name: str, candidates: Fleet) -> Obj:
        return self._in_a_subnet_of_its_own(name, self._rails("rail", candidates))

    def storage_network(self, name: str, candidates: Fleet) -> Obj:
        """Its pods take addresses from the NICs' own subnet, so that the servers there need no route to them."""
        rails = [self._with_other_hosts(rail) for rail in self._rails("storage", candidates)]
        names = join_names({nic["interfaceName"] for rail in rails for nic in rail.nics})
        self.notes.append(f"{name}: {names} is unlike the rails in speed, driver or place, and is taken for storage.")
        subnets = [found for rail in rails for found in rail.networks]
        node_bits = min((self._node_bits_within(found) for found in subnets), default=self._node_bits)
        if any(rail.is_routed for rail in rails) or len(set(subnets)) < len(subnets) or not node_bits:
            self.notes.append(f"{name}: its NICs' subnets cannot hold the pods, so the servers need a route to them.")
            return self._in_a_subnet_of_its_own(name, rails)
        unasked: list[str] = []
        for rail in rails:
            is_infiniband = rail.nics[0].get("linkType") == "infiniband"
            if not rail.networks:
                self._ask_for_subnet(name, rail, is_infiniband)
                unasked += [_EVERYTHING] if is_infiniband else []
                continue
            subnet = min(rail.networks)
            rail.spec.update({"host": self._host([rail], subnet)} if rail.has_bare_nics else {"supernet": subnet.cidr})
            if subnet.version == 4 and not is_infiniband:
                self.notes.append(
                    f"{name}: pods get addresses of {subnet.cidr}. A node refuses those that a machine answers for. "
                    "List what servers and DHCP have there in spec.ipam.excludeCIDRs, since one that is off cannot."
                )
            else:
                unasked.append(subnet.cidr)
                self.notes.append(
                    f"{name}: nodes cannot ask who has an address of {subnet.cidr}, so all of it is excluded and no "
                    "pod gets one. Narrow spec.ipam.excludeCIDRs to what servers and DHCP have there."
                )
        capacity = {"rails": len(rails), "nodes": 1 << node_bits}
        spec = {"capacity": capacity, "plugin": self._plugin(rails), "rails": [rail.spec for rail in rails]}
        if unasked:
            spec["ipam"] = json.dumps({"excludeCIDRs": list(dict.fromkeys(unasked))})
        return NETWORK.new(name, spec=spec)

    def _with_other_hosts(self, rail: _Rail) -> _Rail:
        """Returns a bare rail with the like NICs that have an address on other hosts, such as those without GPUs."""
        if rail.networks:
            return rail
        slots = set(map(slot_of, rail.nics))
        return rail._replace(nics=rail.nics + [nic for nic in self._addressed() if slot_of(nic) in slots])

    def _addressed(self) -> Iterator[Nic]:
        """Yields the fleet's NICs that have an address, other than on a management network."""
        return (nic for nics in self._fleet.values() for nic in nics if "netAddress" in nic and "leftOut" not in nic)

    def _ask_for_subnet(self, name: str, rail: _Rail, is_infiniband: bool) -> None:
        """Leaves the subnet empty, which a run refuses. Any that was made up would be ready and reach no server."""
        rail.spec["host"] = {"subnet": "", **self._host([rail], None)}
        # One switch may carry several VLANs, so this proves nothing.
        leaves = {leaf.key for nic in rail.nics if (leaf := leaf_on(nic))}
        nearby = {nic["netAddress"] for nic in self._addressed() if (leaf := leaf_on(nic)) and leaf.key in leaves}
        hint = f" Other NICs on its switches are in {join_names(nearby)}." if nearby else ""
        self.notes.append(
            f"{name}: no NIC of {rail.spec['name']} has an address, so write the storage servers' subnet in its "
            f"host.subnet. Until then, runs refuse this network and serve the others.{hint}"
        )
        if is_infiniband:
            advice = f"Nodes cannot ask who has an address there, so {_EVERYTHING} is excluded. Narrow"
        else:
            advice = "Pods get addresses of that subnet. Set"
        self.notes.append(f"{name}: {advice} spec.ipam.excludeCIDRs to what servers and DHCP have there.")

    def _rails(self, prefix: str, candidates: Fleet) -> list[_Rail]:
        usual = max(Counter(map(len, candidates.values())).items(), key=lambda item: (item[1], item[0]))[0]
        typical = {host: nics for host, nics in candidates.items() if len(nics) == usual}
        grouped = group_into_rails(typical, self._fleet)
        if odd := self._fleet.keys() - typical.keys():
            self.odd_hosts.append(f"These hosts do not have the usual {usual} {prefix} NICs: {join_names(odd)}.")
        if any(isinstance(selector.get("interfaceName"), list) for selector, _nics in grouped):
            are_known = all(leaf_on(nic) for _selector, nics in grouped for nic in nics)
            check = "Check that against the cables, and swap the names in spec.rails where it is wrong."
            how = "by switch, and then in PCI order." if are_known else f"in PCI order. {check}"
            self.notes.append(f"The servers differ, and their NICs are paired {how}")
        rails = [
            _Rail({"name": f"{prefix}{index}", **selector}, nics) for index, (selector, nics) in enumerate(grouped)
        ]
        self.odd_hosts += cabling_notes(typical, {rail.spec["name"]: rail.nics for rail in rails})
        return rails

    def _in_a_subnet_of_its_own(self, name: str, rails: list[_Rail]) -> Obj:
        rail_bits = bits_for(len(rails) * RAIL_GROWTH)
        self.notes.append(
            f"{name}: {plural(len(rails), 'rail')} on {plural(len(self._fleet), 'node')}, "
            f"with room for {1 << rail_bits} rails and {1 << self._node_bits} nodes."
        )
        plugin = self._plugin(rails)
        is_ipv6 = all(":" in nic.get("hostIP", "") for rail in rails for nic in rail.nics)
        needs_ipv6 = is_ipv6 and plugin.get("args") == {"mode": "l3"}
        subnet = self._free_range(rail_bits + self._node_bits + (64 if needs_ipv6 else POD_BITS), needs_ipv6)
        spec = {"subnet": subnet.cidr, "capacity": {"rails": 1 << rail_bits, "nodes": 1 << self._node_bits}}
        if not any(rail.networks for rail in rails):
            # Twice the nodes, since a subnet's ends are not for NICs.
            spec["host"] = self._host(rails, self._free_range(rail_bits + self._node_bits + 1))
            self.notes.append("Bare NICs do not show the fabric. If it is routed, give each rail `gateway: block`.")
        for rail in (rail for rail in rails if rail.has_bare_nics and "host" not in spec):
            known = None if rail.is_routed else min(rail.networks, default=None)
            rail.spec["host"] = self._host([rail], known)
            if rail.is_routed:
                self.notes.append(f"Some NICs of {rail.spec['name']} have no address. Add host.subnet for their links.")
        return NETWORK.new(name, spec=spec | {"plugin": plugin, "rails": [rail.spec for rail in rails]})

    def _host(self, rails: list[_Rail], subnet: Range | None) -> Obj:
        """A larger MTU than the switches carry would lose packets in silence, so it is never guessed."""
        nics = [nic for rail in rails for nic in rail.nics]
        host: Obj = {"subnet": subnet.cidr} if subnet else {}
        # IPoIB's follows its multicast group.
        if nics[0].get("linkType") != "infiniband":
            in_service = [nic for nic in nics if "hostIP" in nic] or nics
            host["mtu"] = Counter(nic.get("mtu", 1500) for nic in in_service).most_common(1)[0][0]
            self.notes.append("host.mtu is what the NICs have now. Raise it to 9000 if the switches carry that.")
        return host

    def _plugin(self, rails: list[_Rail]) -> Obj:
        """Returns the plugin, and gives each rail the gateway and the resource that go with it."""
        nics = [nic for rail in rails for nic in rail.nics]
        is_infiniband = nics[0].get("linkType") == "infiniband"
        in_cloud = any(nic.get("driver") in _CLOUD_DRIVERS for nic in nics)
        routed = [] if is_infiniband else [rail for rail in rails if rail.is_routed]
        with_rdma = [rail for rail in rails if all("rdmaDevice" in nic for nic in rail.nics)]
        # ipvlan l3 carries no RDMA, and a cloud has no switch port to give an address.
        is_l3 = bool(routed) and (in_cloud or not with_rdma)
        for rail in routed:
            rail.spec["gateway"] = self._gateway(rail) if is_l3 else "block"
        for rail in () if is_l3 else with_rdma:
            rail.spec["resourceName"] = f"rdma/{rail.spec['name']}"
            self.notes.append(
                "Runs keep a device plugin for the resourceNames. Take rdmaDevicePlugin out to run your own."
            )
        if in_cloud:
            self.notes.append(
                "A cloud drops addresses that it does not know. Route or assign each block to its NIC there."
            )
        if is_l3 and with_rdma:
            self.notes.append(
                "ipvlan l3 carries no RDMA. For that, give pods the whole NIC: take subnet and capacity out, give "
                "each rail its NICs' supernet, and set spec.plugin to {type: host-device, cniVersion: 0.3.1} and "
                "spec.ipam to {type: host-device-ipam}."
            )
        if routed:
            needed = "a route for each block" if is_l3 else "each block's gateway on its node's port"
            self.notes.append(f"The switches need {needed}. multinic_export_dir writes the list.")
        if is_infiniband:
            return {"type": "ipoib"}
        return (
            {"type": "ipvlan", "args": {"mode": "l3" if is_l3 else "l2"}} if is_l3 or in_cloud else {"type": "macvlan"}
        )

    def _gateway(self, rail: _Rail) -> str:
        if all(found.size in (2, 4) for found in rail.networks):
            return "peer"
        if all(nic.get("gateways") for nic in rail.nics):
            return "route"
        own = {address_of(nic["hostIP"]).first for nic in rail.nics if "hostIP" in nic}
        guess = "last" if any(found.first + 1 in own for found in rail.networks) else "first"
        self.notes.append(
            f"No route shows the rails' gateways. `{guess}` is a guess: correct it, "
            "or replace `gateway` with a list, `gateways`."
        )
        return guess

    def _node_bits_within(self, subnet: Range) -> int:
        """Returns the bits for blocks in a subnet that the nodes are in too, or 0 if there is no room for them."""
        bits = min(self._node_bits, subnet.host_bits - SMALLEST_BLOCK_BITS)
        return bits if bits > 0 and 1 << bits >= 2 * len(self._fleet) else 0

    def _free_range(self, bits: int, is_ipv6: bool = False) -> Range:
        taken, size = RangeSet(self._taken), 1 << bits
        for text in [_PRIVATE_IPV6] if is_ipv6 else _PRIVATE_RANGES:
            for gap in taken.gaps(network_of(text)):
                first = -(-gap.first // size) * size
                if first + size - 1 <= gap.last:
                    self._taken.append(Range(gap.version, first, first + size - 1))
                    self.notes.append(f"Check that nothing else routes {self._taken[-1].cidr}.")
                    return self._taken[-1]
        raise Refusal(
            f"No private range has {size} free addresses in one piece. "
            "Write the manifest yourself, with a spec.subnet that nothing else routes."
        )
