"""Which NADs to publish, and which to withdraw."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from ...engine.findings import Finding, Refusal, join_names, warning
from ...engine.kube import changes
from ...engine.kube.objects import Obj, Ref, annotations_of, labels_of
from ...engine.kube.selectors import selects
from ...engine.role import View
from ..daemon.nad import Settings, daemon_nad, daemon_resource
from ..daemon.pools import pools_by_network
from ..daemon.takeover import as_ours, is_operators_nad
from ..model.cni_config import NETWORK_LABEL, RESOURCE_ANNOTATION, render_nads
from ..model.context import PlanContext
from ..model.kinds import NAD, NAMESPACE, NETWORK, NIC_POLICY, ROLE
from ..model.ledger import Rail
from ..model.network import Network
from ..model.network_plan import NadChanges
from ..model.platforms import awaiting_primary_network
from ..model.published import agreed_nads
from ..model.tenancy import Tenancy, global_namespace, owners_namespaces
from ..model.usage import Use, count_pods, is_rail_index
from .sriov import resource_prefix


class Nads:
    def __init__(self, view: View, context: PlanContext, settings: Settings) -> None:
        self._view, self._live, self._context, self._settings = view, view.live[NAD], context, settings
        self._is_active = {
            ref.name: "deletionTimestamp" not in found["metadata"] for ref, found in view.live[NAMESPACE].items()
        }
        self._awaiting_ovn = awaiting_primary_network(view.live[NAMESPACE].values(), self._live.values())
        self.by_network: dict[str, dict[Ref, Obj]] = defaultdict(dict)
        # Name -> the namespaces in which a NAD of someone else's has it.
        self.foreign: dict[str, set[str]] = defaultdict(set)
        for ref, nad in self._live.items():
            if network := _network_of(ref, nad):
                self.by_network[network][ref] = nad
            else:
                self.foreign[ref.name].add(ref.namespace)
        with_pools = pools_by_network(view.live)
        for name, nads in self.by_network.items():
            for ref in () if name in with_pools else _after_the_daemon(name, nads):
                del nads[ref]
                self.foreign[ref.name].add(ref.namespace)

    def of_the_daemon(self, name: str) -> list[Obj]:
        return [nad for ref, nad in self.by_network.get(name, {}).items() if ref.name == name]

    def for_network(self, network: Network, rails: list[Rail]) -> NadChanges:
        result = NadChanges(findings=self._about_namespaces(network))
        homes = self._homes(network)
        if network.plugin_type == "sriov":
            standing = {
                ref: nad for ref, nad in self.by_network.get(network.name, {}).items() if ref.namespace in homes
            }
            published = agreed_nads(network.spec, standing).values()
            network = replace(network, sriov_prefix=resource_prefix(network, self._view, self._context, published))
        daemons = self.of_the_daemon(network.name)
        in_the_way = []
        for namespace in sorted(homes):
            for nad in self._render(network, rails, namespace, daemons):
                ref = NAD.ref(nad)
                result.wanted.add(ref)
                result.resources[ref.name] = annotations_of(nad).get(RESOURCE_ANNOTATION, "")
                live = self._live.get(ref)
                if live and not (changes.is_ours(ROLE.name, live) or is_operators_nad(live)):
                    in_the_way.append(ref)
                elif self._is_active.get(namespace, namespace in self._context.new_namespaces):
                    result.publish += changes.apply(ROLE.name, NAD, nad, live, network.subject)
        _report_collisions(network, in_the_way, homes, result)
        if network.data_plane.has_cni_files:
            # The daemon's NADs go when the move off the daemon ends.
            result.kept = {NAD.ref(nad) for nad in daemons}
        fields = Tenancy.of(network.spec).fields
        self._withdraw(network.name, {rail.index for rail in rails} | {None}, result, fields)
        return result

    def for_removal(self, name: str) -> NadChanges:
        result = NadChanges()
        self._withdraw(name, set(), result, "")
        return result

    def _homes(self, network: Network) -> set[str]:
        """Returns the namespaces that are to have the network's NADs."""
        tenancy = Tenancy.of(network.spec)
        if tenancy.is_only_listed:
            return set(tenancy.listed)
        labels: dict[str, dict[str, str]] = {name: {} for name in self._context.new_namespaces}
        labels |= {ref.name: labels_of(found) for ref, found in self._view.live[NAMESPACE].items()}
        # Its NADs serve a namespace from the moment that is selected.
        shared = "" if network.data_plane.has_daemon else global_namespace(network.spec)
        chosen = {name for name in labels if name == shared or tenancy.admits(name, labels[name])}
        return (chosen - self._awaiting_ovn if network.data_plane.has_cni_files else chosen) | tenancy.listed

    def _about_namespaces(self, network: Network) -> list[Finding]:
        findings, subject, tenancy = [], network.subject, Tenancy.of(network.spec)
        absent = tenancy.listed - self._is_active.keys()
        ending = [name for name in tenancy.listed if not self._is_active.get(name, True)]
        # With none at all, no pod can use the network.
        has_none = tenancy.is_only_listed and {*absent, *ending} == tenancy.listed
        if absent:
            message = f"spec.namespaces lists {join_names(absent)}, which is not there yet."
            findings.append(Finding(subject, message, fails=has_none))
        if ending:
            message = (
                f"spec.namespaces lists {join_names(ending)}, which is Terminating and can take no NAD. "
                f"{_how_to_unlist(set(ending), tenancy, '')}"
            )
            findings.append(Finding(subject, message, fails=has_none))
        if network.data_plane.has_cni_files and (blocked := self._awaiting_ovn & tenancy.listed):
            message = (
                f"spec.namespaces lists {join_names(blocked)}, where our NADs keep OVN-Kubernetes from making the "
                f"primary network. {_how_to_unlist(blocked, tenancy, ' until that network is there')}"
            )
            findings.append(warning(subject, message))
        namespaces = self._view.live[NAMESPACE].values()
        if tenancy.selector and not any(selects(tenancy.selector, labels_of(found)) for found in namespaces):
            findings.append(warning(subject, "spec.namespaceSelector selects no namespace yet."))
        return findings

    def _render(self, network: Network, rails: list[Rail], namespace: str, daemons: list[Obj]) -> list[Obj]:
        if not network.data_plane.has_daemon:
            return render_nads(network, rails, namespace)
        if network.plugin_type == "mellanox" and NIC_POLICY in self._view.missing:
            raise Refusal(NIC_POLICY.how_to_install)
        resource = daemon_resource(network, list(self._view.live[NIC_POLICY].values()))
        # A new namespace gets the rails in the order that the others have.
        model = self._live.get(Ref(NAD, network.name, namespace)) or next(iter(daemons), None)
        return [daemon_nad(network, rails, namespace, self._settings, resource, model)]

    def _withdraw(self, name: str, served: set[int | None], result: NadChanges, fields: str) -> None:
        context, subject = self._context, str(Ref(NETWORK, name))
        in_use: dict[str, list[Use]] = defaultdict(list)
        for ref, nad in self.by_network.get(name, {}).items():
            if ref in result.wanted or ref in result.kept or context.hold_removals:
                continue
            # A whole rail or network has passed its own brake by now.
            index = None if ref.name == name else int(ref.name.rpartition("-")[2])
            templates = [use for use in context.templates.get(name, ()) if use.namespace == ref.namespace]
            uses = context.usage.through(name, ref.namespace) + templates if index in served else []
            if uses and not context.allows("allow_removal_in_use", name):
                in_use[ref.namespace] += uses
            else:
                result.withdraw += changes.delete(
                    ROLE.name, NAD, as_ours(nad) if is_operators_nad(nad) else nad, subject
                )
        for namespace in sorted(in_use.keys() & self._awaiting_ovn):
            uses = in_use.pop(namespace)
            message = (
                f"{namespace} keeps its NADs for {count_pods(uses)}, so OVN-Kubernetes cannot make its primary "
                f"network. Delete the pods{' and workloads' if any(use.is_template for use in uses) else ''}."
            )
            result.findings.append(warning(subject, message))
        if in_use:
            pods = count_pods(use for uses in in_use.values() for use in uses)
            message = f"{join_names(in_use)} is no longer in {fields or 'the network'}, but keeps its NADs for {pods}."
            result.findings.append(warning(subject, message))


def _how_to_unlist(namespaces: set[str], tenancy: Tenancy, until: str) -> str:
    if tenancy.is_only_listed and namespaces == tenancy.listed:
        return f"List another in its place{until}: an empty list would admit every namespace."
    return f"Take it off the list{until}."


def _network_of(ref: Ref, nad: Obj) -> str:
    """Returns the network that a run or the operator made the NAD for. Empty if it is someone else's."""
    if is_operators_nad(nad):
        return ref.name
    network = labels_of(nad).get(NETWORK_LABEL, "") if changes.is_ours(ROLE.name, nad) else ""
    stem, _dash, index = ref.name.rpartition("-")
    # By name as well as by label: a copy that someone made under another name is theirs.
    return network if ref.name == network or (stem == network and is_rail_index(index)) else ""


def _after_the_daemon(name: str, nads: dict[Ref, Obj]) -> list[Ref]:
    """Returns the NADs that look like the daemon's, and are newer than the rails' own. No run makes such a NAD."""
    made = {ref: nad["metadata"].get("creationTimestamp", "") for ref, nad in nads.items()}
    daemons = [ref for ref in nads if ref.name == name]
    first_rail = min((made[ref] for ref in nads if ref.name != name), default=None)
    if first_rail is None or any(made[ref] <= first_rail for ref in daemons):
        return []
    return daemons


def _report_collisions(network: Network, in_the_way: list[Ref], homes: set[str], result: NadChanges) -> None:
    """One tenant's NAD costs only that tenant the network."""
    fatal = homes if {ref.namespace for ref in in_the_way} == homes else owners_namespaces(network.spec)
    result.collisions = [f"{ref.namespace}/{ref.name}" for ref in in_the_way if ref.namespace in fatal]
    if others := [f"{ref.namespace}/{ref.name}" for ref in in_the_way if ref.namespace not in fatal]:
        message = f"These NADs are not ours, and take the place of ours in their namespaces: {join_names(others)}."
        result.findings.append(warning(network.subject, f"{message} Have them renamed or deleted."))
