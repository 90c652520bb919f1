"""The part of a node's orders that concerns its links. It is done first, and for all networks at once."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from typing import Any

from .connection import connection_links
from .contract import NodeFacts, Order, Reply, merge_links
from .discovery import describe
from .link_changes import with_originals
from .link_diff import LinkDiff
from .link_restore import link_drift
from .link_trial import Trial
from .netlink import Netlink
from .nic_kinds import with_lower_links
from .records import NodeError, Records

UNDONE = "It was not reached again in time after its NICs were changed, so it has undone that."


def describe_nics(records: Records, sys_root: Path) -> NodeFacts:
    """Returns the NICs and the RDMA devices as they are now."""
    with closing(Netlink()) as netlink:
        found = describe(netlink.links(), netlink.routes(), sys_root)
    return {"interfaces": with_originals(found["interfaces"], records), "rdma": found["rdma"]}


class LinkOrders:
    def __init__(self, orders: list[Order], records: Records, netlink: Netlink, sys_root: Path) -> None:
        """`orders` have passed the node's fence."""
        self._orders, self._records, self._netlink, self._sys_root = orders, records, netlink, sys_root
        self._held = records.load()
        # The networks that have a part in the links, or have had one.
        self.networks = [
            order["name"] for order in orders if order.get("links") or self._held.get(order["name"], {}).get("links")
        ]
        if not self.networks and records.link_changes.exists():
            self.networks = [order["name"] for order in orders if order.get("trial")]
        self._terms: dict[str, Any] = next((order["trial"] for order in orders if order.get("trial")), {})

    def carry_out(self, result: Reply, check_mode: bool, watches: bool) -> None:
        """Adds the changes to the node's `result`, or the error to each network that is left without its settings.

        Each order gets the addresses that its record must list as `unasked`.
        """
        if not self.networks:
            return
        try:
            change, is_on_trial = self._change(check_mode, watches)
        except (NodeError, OSError) as error:
            result["errors"].update(dict.fromkeys(self._unserved() or self.networks, str(error)))
            return
        result["changes"][self.networks[0]] += map(str, change.steps)
        result["diff"] += change.diff()
        result["on_trial"] = is_on_trial
        for order in self._orders:
            own = {address for settings in order.get("links", ()) for address in settings.get("addresses", ())}
            if unasked := own & change.unasked:
                order["unasked"] = sorted(unasked)

    def _unserved(self) -> list[str]:
        """Returns the networks whose links are not as they ask. The others need not fail for those."""
        found, asked = self._netlink.links(), {order["name"]: order.get("links") for order in self._orders}

        def is_served(name: str) -> bool:
            record = self._held.get(name, {})
            is_recorded = bool(asked[name]) and asked[name] == record.get("links") and not record.get("unasked")
            return is_recorded and not link_drift(name, self._held, found, self._sys_root)

        return [name for name in self.networks if not is_served(name)]

    def _change(self, check_mode: bool, watches: bool) -> tuple[LinkDiff, bool]:
        """Returns the changes, and whether they are on trial."""
        trial, is_confirmed = Trial(self._records, self._sys_root), bool(self._terms.get("confirmed"))
        if is_confirmed and trial.current() != self._terms["id"]:
            raise NodeError(f"{UNDONE} Check spec.host against the node's own routes.")
        if is_confirmed:
            trial.end()
        elif not check_mode:
            trial.take_back(self._netlink)
        latest = {**self._held, **{order["name"]: order for order in self._orders}}
        wanted = merge_links(order.get("links", ()) for order in latest.values())
        change = LinkDiff(wanted, self._protected(), self._records, self._netlink, self._sys_root)
        if check_mode:
            return change, False
        is_on_trial = bool(change.steps and self._terms) and not is_confirmed
        if is_on_trial:
            trial.begin(self._terms["id"], change.steps)
            if watches:
                trial.watch_in_background(self._terms["id"], self._terms["seconds"])
        try:
            if change.steps:
                change.apply()
        except (NodeError, OSError):
            trial.take_back(self._netlink)
            raise
        if not is_on_trial:
            change.settle()
        return change, is_on_trial

    def _protected(self) -> set[str]:
        names = {name for order in self._orders for name in order.get("protected", ())}
        names.update(connection_links(self._netlink, self._netlink.links()))
        return with_lower_links(names, describe_nics(self._records, self._sys_root)["interfaces"])
