"""From failed and slow transfers to the node and rail at fault."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from ....module_utils.common import drop_empty
from ...engine.findings import join_names
from ...engine.kube.objects import Obj
from ...links.comparison import connected_majority, percent_of, suspects, usual_rate
from ...links.pairs import Link
from .diagnosis import OK, UNTESTED, Verdict
from .link_plan import LinkPlan, LinkSettings, RailLinks, last_replies


@dataclass
class LinkResults:
    """Of one rail."""

    # For the nodes that have passed the pings, and not the transfers.
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    # Each node's best rate in its slower direction, in Mbit/s.
    rates: dict[str, float] = field(default_factory=dict)
    # What the rail's entry in the results gains.
    summary: Obj = field(default_factory=dict)


def diagnose_links(plan: LinkPlan, phases: dict[str, dict[str, Obj]]) -> dict[str, LinkResults]:
    """Returns the results by the rail's name. The plan is paired, and the replies are by phase and node."""
    replies = last_replies(phases)
    reported: dict[tuple[str, Link], Obj] = {
        (transfer["rail"], Link(node, transfer["peer"])): transfer
        for node, reply in replies.items()
        for transfer in reply.get("transfers", ())
    }

    def outcome(rail: str, link: Link) -> Obj:
        silence = replies.get(link.sender, {}).get("msg", "no reply")
        return reported.get((rail, link), {"untested": f"{link.sender} gave no result ({silence})"})

    return {
        name: _Rail(rail, {link: outcome(name, link) for link in rail.links}, plan.settings).results()
        for name, rail in plan.rails.items()
    }


def rate_text(mbps: float) -> str:
    return f"{mbps / 1000:,.1f} Gbit/s" if mbps >= 1000 else f"{mbps:.1f} Mbit/s"


class _Rail:
    def __init__(self, plan: RailLinks, outcomes: dict[Link, Obj], settings: LinkSettings) -> None:
        self._plan, self._outcomes, self._settings = plan, outcomes, settings
        self._what = "RDMA" if plan.is_rdma else "TCP"
        self._rates = {link: found["mbps"] for link, found in outcomes.items() if found.get("mbps") is not None}
        self._usual = usual_rate(self._rates.values()) if self._rates else 0
        self._failed = {link for link, found in outcomes.items() if "error" in found}
        # Nothing at all has arrived over these, so they are slow even where no link is faster.
        self._slow = {link for link, rate in self._rates.items() if not rate}
        self._slow |= {
            link for link, rate in self._rates.items() if percent_of(rate, self._usual) < settings.slow_percent
        }
        self._bad = self._failed | self._slow
        self._culprits = set(suspects(self._bad).values())
        self._links: dict[str, list[Link]] = defaultdict(list)
        for link in outcomes:
            for node in link:
                self._links[node].append(link)
        # A link to a node at fault says nothing of the other end, or of the fabric between.
        self._paths = set(filter(self._culprits.isdisjoint, self._bad))
        cut = set(map(frozenset, self._paths))
        self._most = connected_majority(
            {
                node: {end for link in links if frozenset(link) not in cut for end in link}
                for node, links in self._links.items()
            }
        )

    def results(self) -> LinkResults:
        verdicts = {node: self._verdict(node, end) for node, end in self._plan.ends.items()}
        transfers = [
            link._asdict() | drop_empty({key: found.get(key) for key in ("mbps", "error", "untested")})
            for link, found in self._outcomes.items()
        ]
        return LinkResults(
            {node: verdict for node, verdict in verdicts.items() if verdict.state != OK},
            {node: min(rates) for node in self._links if (rates := list(self._best_rates(node)))},
            {"test": self._what, "transfers": transfers} | ({"usual_mbps": self._usual} if self._rates else {}),
        )

    def _verdict(self, node: str, end: Obj) -> Verdict:
        untested = f"Pings pass, and {'RDMA' if self._plan.is_rdma else 'bandwidth'} was not tested"
        if "fault" in end:
            return Verdict("rdma", end["fault"])
        if "untested" in end:
            return Verdict(UNTESTED, f"{untested}: {end['untested']}", is_incomplete=True)
        if node in self._culprits:
            return self._own_fault(node, [link for link in self._links[node] if link in self._bad])
        if bad := [link for link in self._links[node] if link in self._paths and self._shares_blame(node, link)]:
            peers = sorted({other for link in bad for other in link} - {node})
            return Verdict("path", f"{self._trouble(node, bad)} Check both ends, and the fabric between.", peers=peers)
        has_passed = self._has_passed(node)
        for link in self._links[node]:
            # Where both ends work with others, the link may be the only one that crosses the spine.
            is_due = not has_passed or all(map(self._has_passed, link))
            if is_due and (reason := self._outcomes[link].get("untested")):
                detail = f"{untested} from {link.sender} to {link.receiver}: {reason}."
                return Verdict(UNTESTED, detail, is_incomplete=True)
        return Verdict(OK) if has_passed else Verdict(UNTESTED, f"{untested}: it has no sound peer that can take part.")

    def _shares_blame(self, node: str, link: Link) -> bool:
        """As with pings, an end that is cut off from most nodes is blamed alone."""
        return node not in self._most or self._most.issuperset(link)

    def _has_passed(self, node: str) -> bool:
        """Returns whether the node has both sent and received well."""
        passed = [link for link in self._links[node] if "mbps" in self._outcomes[link] and link not in self._bad]
        return {link.sender == node for link in passed} == {True, False}

    def _own_fault(self, node: str, bad: list[Link]) -> Verdict:
        if self._failed.isdisjoint(bad):
            fix = "Check its cable, its port's speed and errors, and its PCIe link."
            return Verdict("slow", f"{self._trouble(node, bad)} {fix}")
        if self._plan.is_rdma:
            fix = "Check RDMA on its NIC, and with RoCE that its switch port passes UDP port 4791."
            return Verdict("rdma", f"{self._trouble(node, bad)} {fix}")
        return Verdict("link", f"{self._trouble(node, bad)} Check its cable, and that its switch port passes TCP.")

    def _trouble(self, node: str, bad: list[Link]) -> str:
        failed = [link for link in bad if link in self._failed]
        ways = {
            "to": [link.receiver for link in failed or bad if link.sender == node],
            "from": [link.sender for link in failed or bad if link.receiver == node],
        }
        if set(ways["to"]) == set(ways["from"]):
            ways = {"to and from": ways["to"]}
        peers = " and ".join(f"{way} {join_names(nodes)}" for way, nodes in ways.items() if nodes)
        if failed:
            return f"Pings pass, and {self._what} fails {peers} ({self._outcomes[failed[0]]['error']})."
        rate = max(self._rates[link] for link in bad)
        return f"{self._what} {peers} reaches {rate_text(rate)}, and the rail's peers {rate_text(self._usual)}."

    def _best_rates(self, node: str) -> Iterator[float]:
        for is_sender in (True, False):
            links = [link for link in self._links[node] if (link.sender == node) == is_sender and link in self._rates]
            if links:
                yield max(self._rates[link] for link in links)
