"""Keep the admission policies true to the NADs that exist."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

from ....module_utils.common import parse_object
from ...engine.findings import Finding, failure, warning
from ...engine.kube.changes import Change
from ...engine.kube.objects import Kind, Obj, Ref
from ...engine.plan import admission, owned
from ...engine.role import Outcome, View
from ..model.cni_config import attachment_name
from ..model.context import PlanContext, node_subject
from ..model.data_planes import DataPlane
from ..model.kinds import (
    KYVERNO_CONFIG,
    KYVERNO_POLICY,
    KYVERNO_POLICY_NAME,
    NAD,
    NAMESPACE,
    NETWORK,
    POLICY_KINDS,
    REBOOT_POLICY,
    ROLE,
    STATUS_POLICY,
    TENANTS_POLICY,
)
from ..model.ledger import Rail
from ..model.network_plan import NetworkPlan, NetworkState
from ..model.published import published_resources
from ..model.tenancy import Tenancy, global_namespace, named_global_namespace
from . import catalogue, denial, kyverno
from .avoidance import Avoidance, avoidance
from .denial import Restriction
from .expansion import Expansion, expansion_of, has_label_gate, is_external
from .network_status import network_status_spec
from .policies import NAME, mutating_spec, validating_spec
from .reboots import Cover, reboot_changes, reboot_cover
from .tenants import Tenants, no_room

SUBJECT = "Admission policies"


@dataclass
class Admission:
    # Cut down to what later steps need.
    _view: View
    _specs: dict[str, Obj]
    _context: PlanContext
    _tenants: Tenants

    @classmethod
    def of(cls, view: View, context: PlanContext) -> Admission:
        live = {kind: view.live[kind] for kind in (*POLICY_KINDS, NAMESPACE)}
        live |= {kind: view.live.get(kind, {}) for kind in (KYVERNO_POLICY, KYVERNO_CONFIG)}
        specs = {ref.name: obj.get("spec", {}) for ref, obj in view.live[NETWORK].items()}
        return cls(replace(view, live=live, intent={}, invalid={}, origins={}), specs, context, Tenants(view, context))

    @property
    def has_policies(self) -> bool:
        return bool(mutating_kinds(self._view, self._context))

    @cached_property
    def reboot_cover(self) -> Cover:
        return reboot_cover(self._view, self._context)

    def blockers(self, networks: list[NetworkPlan]) -> list[str]:
        """Returns why the run may write nothing. The last network can be removed after Kyverno has been."""
        lacks_kyverno = self._context.variables.kyverno and not self._view.serves(KYVERNO_POLICY)
        return (
            [kyverno.NOT_SERVED]
            if lacks_kyverno and any(plan.state is not NetworkState.TERMINATING for plan in networks)
            else []
        )

    def superseded(self, outcome: Outcome) -> list[Change]:
        """Returns the deletes of the mutating policy of the kind not in use, unless its successor was not written."""
        if SUBJECT in outcome.failed_subjects():
            return []
        in_use = mutating_kinds(self._view, self._context)
        others = [kind for kind in (*admission.mutating_kinds(self._view), KYVERNO_POLICY) if kind not in in_use]
        return _for_pods(owned.sync(ROLE.name, self._view, others, [])[1])

    def changes(self, networks: list[NetworkPlan], outcome: Outcome, doomed: Collection[Ref] = ()) -> list[Change]:
        """For the cluster as the run's writes have left it, less the `doomed` NADs."""
        view = self._after(outcome)
        every = catalogue.within_limits(self._expansions(networks, outcome, doomed))
        external = {plan.name for plan in networks if is_external(self._served(plan, outcome)[0])}
        ours = [found for found in every if found.name not in external]
        kinds = (*mutating_kinds(view, self._context), *admission.VALIDATING_KINDS)
        wanted = self._denial(networks, outcome) + _validations(view, every, self.has_policies or not ours)
        wanted += self._mutation(ours, self._avoidance(networks))
        applies, prunes = owned.sync(ROLE.name, view, kinds, wanted, apply=admission.apply)
        return applies + _for_pods(prunes) + reboot_changes(view, networks, self._context, SUBJECT)

    def denials(self, networks: list[NetworkPlan]) -> list[Change]:
        """Returns the writes that keep other namespaces out of a network before it has NADs or files."""
        return owned.sync(ROLE.name, self._view, (), self._denial(networks, Outcome()), apply=admission.apply)[0]

    def left_out(self, networks: list[NetworkPlan], outcome: Outcome) -> list[Finding]:
        """Returns a failure for each network that a policy has no room for."""
        restrictions, expansions = self._restrictions(networks, outcome), self._expansions(networks, outcome)
        denied = {found.network for found in denial.within_limits(list(restrictions.values()))}
        unexpanded = {found.name for found in expansions}
        unexpanded -= {found.name for found in catalogue.within_limits(expansions)}
        message = "The admission policy has no room for its rails, so nothing expands its name. Use fewer rails."
        findings = [failure(str(plan.ref), message) for plan in networks if plan.name in unexpanded]
        unguarded = restrictions.keys() - denied
        return findings + [no_room(plan, restrictions[plan.name]) for plan in networks if plan.name in unguarded]

    def advise(self, plan: NetworkPlan) -> list[Finding]:
        if not plan.network or plan.network.data_plane.has_daemon:
            return []
        findings, shared = [], global_namespace(plan.network.spec)
        if shared and plan.nads.wanted and Ref(NAMESPACE, shared) not in self._view.live[NAMESPACE]:
            message = (
                f"spec.admission.globalNamespace is {shared}, which is not there, so a new namespace waits for the "
                "next run. Create it, or name another."
            )
            findings.append(warning(str(plan.ref), message))
        if restriction := self._tenants.restriction(plan, *self._served(plan, Outcome())):
            findings += self._tenants.warnings(plan, restriction)
        return findings

    def unprotected(self, networks: list[NetworkPlan]) -> list[Finding]:
        """The nodes that are not ready, and that nothing keeps new pods off."""
        if self.has_policies:
            nodes, cause = self._avoidance(networks).left_out, "the admission policy has no room to name more nodes"
        else:
            nodes = [node for plan in networks for node in plan.avoided if node not in plan.without_rails]
            cause = "the cluster has no MutatingAdmissionPolicy and multinic_kyverno is off"
        message = f"This protection is missing: nothing keeps new pods off it while it is not ready, because {cause}."
        cordoned = {name for name, host in self._context.hosts.items() if host.is_cordoned}
        return [warning(node_subject(node), f"{message} Cordon it.") for node in set(nodes) - cordoned]

    def expanded(self, networks: list[NetworkPlan], outcome: Outcome) -> list[Expansion]:
        """Returns the networks whose name our mutating policy expands, as the run's writes have left them."""
        ours = [plan for plan in networks if not is_external(self._served(plan, outcome)[0])]
        return self._expansions(ours, outcome) if self.has_policies else []

    def open_namespaces(self, plan: NetworkPlan) -> set[str]:
        """Returns the namespaces that get the network's NADs, and whose new pods may use them."""
        tenancy = Tenancy.of(plan.network.spec if plan.network else {})
        return {ref.namespace for ref in plan.nads.wanted if self._tenants.admits(tenancy, ref.namespace)}

    def kyverno_policy(self, outcome: Outcome) -> Obj | None:
        """Returns the policy for pods that runs keep in Kyverno, as this run has left it."""
        kept = self._after(outcome).live[KYVERNO_POLICY] if self._context.variables.kyverno else {}
        return kept.get(Ref(KYVERNO_POLICY, KYVERNO_POLICY_NAME))

    def _restrictions(self, networks: list[NetworkPlan], outcome: Outcome) -> dict[str, Restriction]:
        found = (self._tenants.restriction(plan, *self._served(plan, outcome)) for plan in networks)
        return {one.network: one for one in found if one}

    def _denial(self, networks: list[NetworkPlan], outcome: Outcome) -> list[owned.Wanted]:
        fitted = denial.within_limits(list(self._restrictions(networks, outcome).values()))
        return admission.validation(self._view, TENANTS_POLICY, denial.denial_spec(fitted), SUBJECT) if fitted else []

    def _expansions(
        self, networks: list[NetworkPlan], outcome: Outcome, doomed: Collection[Ref] = ()
    ) -> list[Expansion]:
        gone, restrictions = outcome.deleted() | set(doomed), self._restrictions(networks, outcome)
        uids = {
            ref.name: found["metadata"].get("uid", "") for ref, found in self._after(outcome).live[NAMESPACE].items()
        }
        expansions = []
        for plan in networks:
            spec, data_plane, rails = self._served(plan, outcome)
            written = {ref: outcome.written[ref] for ref in plan.nads.wanted if ref in outcome.written}
            tenancy, restriction = Tenancy.of(spec), restrictions.get(plan.name)
            beyond = {global_namespace(spec), *(restriction.held | restriction.used_by_held if restriction else ())}
            standing = {
                ref: nad
                for ref, nad in (plan.rail_nads | written).items()
                if ref not in gone and (ref.namespace in beyond or self._tenants.admits(tenancy, ref.namespace))
            }
            resources = published_resources(plan.name, spec, rails, standing) | plan.nads.resources
            nads = {ref: resources.get(ref.name, "") for ref in standing}
            if plan.state in (NetworkState.BLOCKED, NetworkState.PAUSED):
                nads = _as_published(plan.name, rails, nads)
            if found := expansion_of(plan.name, spec, data_plane, rails, nads, uids, plan.name_taken_in):
                expansions.append(_for_held_pods(found, plan, spec, restriction))
        return expansions

    def _mutation(self, expansions: list[Expansion], avoided: Avoidance) -> list[owned.Wanted]:
        if not (expansions or avoided.nads):
            return []
        spec = mutating_spec(expansions, avoided)
        if KYVERNO_POLICY in mutating_kinds(self._view, self._context):
            return [owned.Wanted(KYVERNO_POLICY, kyverno.policy(spec), SUBJECT)]
        return admission.mutation(self._view, NAME, spec, SUBJECT)

    def _avoidance(self, networks: list[NetworkPlan]) -> Avoidance:
        nads: dict[str, set[str]] = defaultdict(set)
        exposed = set()
        for plan in networks:
            for node, indexes in plan.avoided.items():
                if plan.state is not NetworkState.TERMINATING and not self._context.is_gone(node):
                    nads[node] |= {plan.name} if plan.data_plane.has_daemon else {f"{plan.name}-{i}" for i in indexes}
                    # Any other has lost its labels.
                    is_gated = plan.network and has_label_gate(plan.network.spec, plan.data_plane)
                    exposed |= {node} if not is_gated or self._context.usage.of(plan.name, node) else set()
        return avoidance(nads, {node: self._context.hosts[node].labels for node in nads}, exposed)

    def _served(self, plan: NetworkPlan, outcome: Outcome) -> tuple[Obj, DataPlane, list[Rail]]:
        """The spec, the data plane and the rails. A held or paused network stays in the policy as its ledger has it."""
        is_recorded = str(plan.ref) not in outcome.blocked
        if plan.network and plan.state is NetworkState.ACTIVE and is_recorded:
            return plan.network.spec, plan.network.data_plane, plan.published
        if plan.state is NetworkState.TERMINATING and is_recorded:
            return {}, DataPlane.UNDECIDED, []
        if plan.before and plan.before.accepted:
            return parse_object(plan.before.accepted), plan.before.data_plane, plan.before.rails
        spec = self._specs.get(plan.name, {})
        tenancy = Tenancy.of(spec)
        inside = (ref for ref in plan.rail_nads if self._tenants.admits(tenancy, ref.namespace))
        indexes = {int(ref.name.rpartition("-")[2]) for ref in inside}
        return spec, plan.recorded_plane, [Rail(index, "", "", ()) for index in indexes]

    def _after(self, outcome: Outcome) -> View:
        live = {kind: dict(objects) for kind, objects in self._view.live.items()}
        for change in (change for change in outcome.done if change.ref.kind in live):
            if change.desired is None:
                live[change.ref.kind].pop(change.ref, None)
            else:
                live[change.ref.kind][change.ref] = outcome.written[change.ref]
        return replace(self._view, live=live)


def mutating_kinds(view: View, context: PlanContext) -> tuple[Kind, ...]:
    """Returns the kinds through which runs change new pods, or nothing where they have no way to."""
    if context.variables.kyverno and view.serves(KYVERNO_POLICY):
        return (KYVERNO_POLICY,)
    return admission.mutating_kinds(view)


def _for_held_pods(expansion: Expansion, plan: NetworkPlan, spec: Obj, restriction: Restriction | None) -> Expansion:
    """Keeps the global NADs in the expansion of a network that was narrowed to a list, while held pods are on them.

    Those pods' namespaces may have no NADs of their own for the pods that replace them.
    """
    shared = named_global_namespace(spec)
    if restriction and shared in restriction.used_by_held and shared in expansion.local:
        return replace(expansion, elsewhere=shared, taken=tuple(sorted(plan.name_taken_in)))
    return expansion


def _for_pods(prunes: list[Change]) -> list[Change]:
    """The policy for reboots has a life of its own, whatever changes the pods."""
    return [change for change in prunes if change.ref.name != REBOOT_POLICY]


def _as_published(network: str, rails: list[Rail], nads: dict[Ref, str]) -> dict[Ref, str]:
    """A deleted NAD that no run will put back must fail new pods, rather than leave them a rail short in silence."""
    resources = {ref.name: resource for ref, resource in nads.items()}
    names = [attachment_name(network, rail) for rail in rails if not rail.is_idle]
    namespaces = {ref.namespace for ref in nads}
    return {Ref(NAD, name, namespace): resources.get(name, "") for name in names for namespace in namespaces} | nads


def _validations(view: View, every: list[Expansion], are_all_expanded: bool) -> list[owned.Wanted]:
    if not every:
        return []
    wanted = admission.validation(view, NAME, validating_spec(every, True, are_all_expanded), SUBJECT)
    wanted += admission.validation(view, STATUS_POLICY, network_status_spec(one.name for one in every), SUBJECT)
    if not are_all_expanded:
        # No policy of ours has failed the pod here, so it is only told what to write.
        hint = validating_spec(every, mistakes=False, unexpanded=True)
        wanted += admission.validation(view, f"{NAME}-hint", hint, SUBJECT, {"validationActions": ["Warn"]})
    return wanted
