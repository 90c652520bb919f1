"""Carries out a node's orders: first its links, then each network's files and routes."""

from __future__ import annotations

from contextlib import ExitStack, closing
from pathlib import Path
from typing import cast

from . import validation
from .contract import Order, Reply
from .identity import check_machine
from .link_orders import LinkOrders, describe_nics
from .netlink import Netlink
from .node_diff import NodeDiff, NodePaths, check_fence
from .records import NodeError
from .relocation import relocate

_NOTHING: Order = {"claim": {}, "files": {}, "routing": None, "peers": {}, "links": []}


def carry_out(orders: list[Order], places: NodePaths, check_mode: bool, sys_root: Path, watches: bool) -> Reply:
    """Carry out each order by itself. Networks that have no order are left as they are.

    Where links go on trial, nothing else is done. Unless it `watches`, the caller must watch the trial.
    """
    orders = [_complete(order) for order in orders]
    for order in orders:
        validation.check_order(order)
    result: Reply = {"changes": {}, "errors": {}, "diff": []}
    with ExitStack() as stack:
        netlink = stack.enter_context(closing(Netlink()))
        if not check_mode:
            stack.enter_context(places.records.locked())
        for order in orders:
            result["changes"][order["name"]] = []
            try:
                result["changes"][order["name"]] += _admit(order, places, netlink, check_mode)
            except (NodeError, OSError) as error:
                result["errors"][order["name"]] = str(error)
        admitted = [order for order in orders if order["name"] not in result["errors"]]
        link_orders = LinkOrders(admitted, places.records, netlink, sys_root)
        link_orders.carry_out(result, check_mode, watches)
        due = [] if result.get("on_trial") else [order for order in orders if order["name"] not in result["errors"]]
        # Removals first, so that two networks never hold one address.
        for order in sorted(due, key=lambda order: order["state"] != "absent"):
            changes = result["changes"][order["name"]]
            try:
                change = NodeDiff(order, places, netlink)
                changes += change.summary()
                result["diff"] += change.diff()
                if not check_mode:
                    change.apply()
            except (NodeError, OSError) as error:
                result["errors"][order["name"]] = str(error)
    try:
        places.persistence.activate()
    except (NodeError, OSError) as error:
        result["errors"] = {**{order["name"]: str(error) for order in orders}, **result["errors"]}
    if link_orders.networks and not check_mode:
        result["nics"] = describe_nics(places.records, sys_root)
    return result


def _admit(order: Order, places: NodePaths, netlink: Netlink, check_mode: bool) -> list[str]:
    """Raises if the order is another machine's, or is outdated. Returns what was moved in from another confDir."""
    check_machine(order, netlink.links())
    former = order.get("former_conf_dir")
    moved = relocate(validation.directory("conf_dir", former), places.conf_dir, check_mode) if former else []
    check_fence(order, places.records.fences().get(order["name"]))
    return moved


def _complete(order: Order) -> Order:
    given = cast(Order, {key: value for key, value in order.items() if value is not None})
    complete: Order = {"state": "present", "ledger_uid": "", "serial": 0, **_NOTHING, **given}
    return complete if complete["state"] == "present" else {**complete, **_NOTHING}
