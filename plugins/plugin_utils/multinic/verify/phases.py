"""The phases of a verification: what each node's probe is asked, in turn, over whichever transport."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ...engine.kube.objects import Obj
from .diagnosis import cross_checks
from .link_plan import LinkPlan
from .probe_plan import ProbePlan

ATTACH, SEND, CROSS_CHECK = "attach", "send", "cross-check"


class Phase(NamedTuple):
    # No two phases of a verification have the same.
    name: str
    # By Node, the arguments of node_probe. A node that is left out sits the phase out.
    requests: dict[str, Obj]


@dataclass
class Probing:
    """A verification in progress."""

    plan: ProbePlan
    # Each probed Node's inventory host.
    hosts: dict[str, str]
    # Those of multinic_verify. A rollout's gate has none.
    options: Obj = field(default_factory=dict)
    # By phase and Node, what node_probe has answered. Where it failed, there is only `msg`.
    replies: dict[str, dict[str, Obj]] = field(default_factory=dict)
    links: LinkPlan = field(default_factory=LinkPlan)

    def attached(self) -> dict[str, Obj]:
        """Returns each node's answer by rail, or else its `msg`."""
        replies = self.replies.get(ATTACH, {}).items()
        return {node: reply.get("rails") or {"msg": reply.get("msg", "no reply")} for node, reply in replies}

    def echoes(self, phases: tuple[str, ...] = (SEND, CROSS_CHECK)) -> dict[str, list[Obj]]:
        """Returns the pings that each node has sent."""
        echoes: dict[str, list[Obj]] = {}
        for name in phases:
            for node, reply in self.replies.get(name, {}).items():
                echoes.setdefault(node, []).extend(reply.get("echoes", ()))
        return echoes

    def silent(self) -> dict[str, str]:
        """Returns the nodes whose probes have sent no pings, with the reasons."""
        replies = self.replies.get(SEND, {}).items()
        return {node: reply.get("msg", "no reply") for node, reply in replies if "echoes" not in reply}

    def paired_links(self) -> LinkPlan:
        return self.links.paired(self.plan, self.attached(), self.echoes())

    def next_phase(self) -> Phase | None:
        return next((phase for phase in _phases(self) if phase.requests and phase.name not in self.replies), None)


def _phases(probing: Probing) -> Iterator[Phase]:
    """Yields the phases in order. Each is made only once those before it have their replies."""
    plan = probing.plan
    yield Phase(ATTACH, {node: {"phase": "attach", "rails": plan.attachments(node)} for node in probing.hosts})
    attached = probing.attached()
    targets = plan.targets(attached)
    yield Phase(SEND, {node: {"phase": "send", "targets": targets.get(node, [])} for node in probing.hosts})
    targets = plan.targets(attached, lambda rail: cross_checks(rail, attached, probing.echoes((SEND,))))
    yield Phase(CROSS_CHECK, {node: {"phase": "send", "targets": own} for node, own in targets.items()})
    yield from map(Phase._make, probing.paired_links().phases(probing.replies))
