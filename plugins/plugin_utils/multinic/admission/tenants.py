"""Which namespaces the denial spares, so that it takes no network from what was let in before it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from ...engine.findings import Finding, failure, join_names, warning
from ...engine.kube.objects import Obj, Ref, labels_of
from ...engine.role import View
from ..model.context import PlanContext
from ..model.data_planes import DataPlane
from ..model.kinds import NAD, NAMESPACE
from ..model.ledger import Rail
from ..model.network_plan import NetworkPlan
from ..model.tenancy import Tenancy
from ..model.usage import Use, count_pods
from .denial import Restriction
from .in_force import DenialInForce


class Tenants:
    """The cluster as the run found it."""

    def __init__(self, view: View, context: PlanContext) -> None:
        self._context = context
        self._labels = {ref.name: labels_of(found) for ref, found in view.live[NAMESPACE].items()}
        self._in_force = DenialInForce(view.live)
        # Name -> namespace -> whether the NAD has a config.
        self._nads: dict[str, dict[str, bool]] = defaultdict(dict)
        for ref, nad in view.live[NAD].items():
            self._nads[ref.name][ref.namespace] = bool(nad.get("spec", {}).get("config"))

    def admits(self, tenancy: Tenancy, namespace: str) -> bool:
        return tenancy.admits(namespace, self._labels.get(namespace, {}))

    def restriction(
        self, plan: NetworkPlan, spec: Obj, data_plane: DataPlane, rails: Iterable[Rail]
    ) -> Restriction | None:
        """Returns None for a network that is denied to nobody."""
        tenancy = Tenancy.of(spec)
        if tenancy.is_open or not data_plane.has_rail_nads:
            return None
        # Nodes can still have the file of a rail that is no longer published.
        recorded = plan.ledger.rails if plan.ledger else []
        nads = frozenset(f"{plan.name}-{rail.index}" for rail in (*rails, *recorded))
        foreign = {f"{namespace}/{plan.name}" for namespace in plan.name_taken_in}
        for name in nads:
            configured = (namespace for namespace, has_config in self._nads.get(name, {}).items() if has_config)
            foreign |= {f"{found}/{name}" for found in configured if Ref(NAD, name, found) not in plan.rail_nads}
        uses = self._outsiders(plan, tenancy, nads, foreign)
        outside = {use.home for use in uses}
        # Pods and workloads keep a namespace in, and never get it in. A new network has had none.
        has_nads = plan.rail_nads or plan.daemon_nads
        held = {name for name in outside if has_nads and self._in_force.admits(plan.name, name)}
        if held and self._context.allows("allow_removal_in_use", plan.name):
            held = set()
        used = frozenset(use.namespace for use in uses if use.home in held)
        return Restriction(plan.name, tenancy, nads, frozenset(held), frozenset(foreign), used)

    def warnings(self, plan: NetworkPlan, restriction: Restriction) -> list[Finding]:
        """Returns the warnings that name the pods and workloads from outside."""
        uses = self._outsiders(plan, restriction.tenancy, restriction.nads, restriction.foreign)
        fields, findings = restriction.tenancy.fields, []
        if spared := [use for use in uses if use.home in restriction.held]:
            message = (
                f"{count_pods(spared, 'uses', 'use')} it from outside {fields}, so the denial is held back for "
                f"{join_names(restriction.held)} until those are gone. Add what should stay to the network, "
                f"or set multinic_allow_removal_in_use={plan.name} to deny new pods now."
            )
            findings.append(warning(str(plan.ref), message))
        if others := [use for use in uses if use.home not in restriction.held]:
            found = f"{count_pods(others, 'uses', 'use')} it from outside {fields}. New pods of their namespaces"
            findings.append(warning(str(plan.ref), f"{found} are denied.", would=f"{found} would be denied."))
        return findings

    def _outsiders(self, plan: NetworkPlan, tenancy: Tenancy, nads: Iterable[str], foreign: Iterable[str]) -> list[Use]:
        """Returns the uses from outside, through a NAD that is there and leads to the network."""
        leading = {f"{found}/{name}" for name in (plan.name, *nads) for found in self._nads.get(name, ())}
        leading -= set(foreign)
        running = self._context.usage.of(plan.name)
        uses = [use for use in running if f"{use.namespace}/{use.nad_name(plan.name)}" in leading]
        uses += self._context.templates.get(plan.name, ())
        return [use for use in uses if not self.admits(tenancy, use.home)]


def no_room(plan: NetworkPlan, restriction: Restriction) -> Finding:
    message = (
        f"The admission policy has no room for {restriction.tenancy.fields}, so pods from outside are not denied. "
        "Label the namespaces, and replace the list with that label in spec.namespaceSelector."
    )
    return failure(str(plan.ref), message)
