"""Which NADs to publish, and which to withdraw."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from ..engine import changes
from ..engine.changes import Change
from ..engine.findings import Finding, failure, some, warning
from ..engine.objects import Obj, Ref, Snapshot, labels_of
from .kinds import NAD, NAMESPACE, NETWORK, ROLE
from .ledger import Rail
from .network import Network
from .rendering import NETWORK_LABEL, render_nad
from .usage import count_pods
from .world import World


@dataclass
class NadChanges:
    publish: list[Change] = field(default_factory=list)
    withdraw: list[Change] = field(default_factory=list)
    # NADs of other people's that have the names we need.
    collisions: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


class Nads:
    def __init__(self, live: Snapshot, world: World) -> None:
        self._live, self._world = live[NAD], world
        self._is_active = {
            ref.name: "deletionTimestamp" not in namespace["metadata"] for ref, namespace in live[NAMESPACE].items()
        }
        self.by_network: dict[str, dict[Ref, Obj]] = defaultdict(dict)
        for ref, nad in self._live.items():
            # By name, not by label: a copy that someone made under another name is theirs.
            network, _dash, index = ref.name.rpartition("-")
            if index.isdecimal() and labels_of(nad).get(NETWORK_LABEL) == network:
                self.by_network[network][ref] = nad

    def for_network(self, network: Network, rails: list[Rail]) -> NadChanges:
        result, subject = NadChanges(), network.subject
        listed = network.spec.get("namespaces", ())
        absent = [name for name in listed if name not in self._is_active]
        ending = [name for name in listed if not self._is_active.get(name, True)]
        if absent:
            result.findings.append(warning(subject, f"spec.namespaces lists {some(absent)}, which is not there yet."))
        if ending:
            message = (
                f"spec.namespaces lists {some(ending)}, which is Terminating and can take no NAD. Take it off the list."
            )
            result.findings.append(failure(subject, message))
        wanted = set()
        for namespace in sorted(set(listed or self._is_active)):
            for rail in rails:
                nad = render_nad(network, rail, namespace)
                ref = NAD.ref(nad)
                wanted.add(ref)
                live = self._live.get(ref)
                if live and not changes.is_ours(ROLE.name, live):
                    result.collisions.append(f"{namespace}/{ref.name}")
                elif self._is_active.get(namespace):
                    result.publish += changes.apply(ROLE.name, NAD, nad, live, subject)
        self._withdraw(network.name, wanted, {rail.index for rail in rails}, result)
        return result

    def for_removal(self, name: str) -> NadChanges:
        result = NadChanges()
        self._withdraw(name, set(), set(), result)
        return result

    def _withdraw(self, name: str, wanted: set[Ref], served: set[int], result: NadChanges) -> None:
        world, subject = self._world, str(Ref(NETWORK, name))
        for ref, nad in self.by_network.get(name, {}).items():
            if ref in wanted or world.hold_removals:
                continue
            # A whole rail or network has passed its own brake by now.
            index = int(ref.name.rpartition("-")[2])
            uses = [
                use for use in world.usage.of(name, rail=index) if use.namespace == ref.namespace and index in served
            ]
            if uses and name not in world.policy.allow_removal_in_use:
                message = f"{ref.namespace} is no longer in spec.namespaces, but keeps its NADs for {count_pods(uses)}."
                result.findings.append(warning(subject, message))
            else:
                result.withdraw += changes.delete(ROLE.name, NAD, nad, subject)
