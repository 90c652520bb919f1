"""The two things done on a node: look at it, and carry out orders."""

from __future__ import annotations

import ipaddress
import socket
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from . import cni_files, routing, validation
from .boot_unit import UNIT, BootUnit, default_unit_dir
from .contract import digest, order_digest
from .discovery import describe
from .netlink import Netlink
from .records import NodeError, Records, write_atomically

_NOTHING: dict[str, Any] = {"claim": {}, "files": {}, "routing": None, "peers": {}}


class Node:
    def __init__(self, conf_dir: str, unit_dir: str | None = None) -> None:
        self._conf_dir = validation.directory("conf_dir", conf_dir)
        self._records = Records(self._conf_dir)
        units = validation.directory("unit_dir", unit_dir) if unit_dir else default_unit_dir()
        self._boot = BootUnit(self._conf_dir, units) if units else None

    def inspect(self, data_dir: str, sys_root: Path = Path("/sys")) -> dict[str, Any]:
        """The NICs, and what the node holds of ours. Writes nothing."""
        leases_root = validation.directory("data_dir", data_dir)
        with closing(Netlink()) as netlink:
            kernel = routing.read_kernel(netlink)
        records = self._records.load()
        files = cni_files.scan(self._conf_dir, records)
        held = {}
        for name in sorted({found.network for found in files.values() if found.network} | set(records)):
            record = records.get(name)
            held[name] = self._describe_held(record, files, kernel) if record else {"drift": ["its record is missing"]}
        our_tables = {record["table"] for record in records.values()}
        their_routes = [
            route for route in kernel.routes if route.protocol != routing.PROTOCOL and route.table not in our_tables
        ]
        return {
            "hostname": socket.gethostname(),
            **describe(kernel.links, their_routes, sys_root),
            "held": held,
            "leases": _leases(leases_root),
            "fences": self._records.fences(),
            "foreignNames": cni_files.foreign_names(files),
            "brokenFiles": [name for name, found in files.items() if not found.network and not found.cni_name],
            "restoresRoutes": self._boot is not None,
            "confDir": str(self._conf_dir),
            "dataDir": data_dir,
        }

    def configure(self, orders: list[dict[str, Any]], check_mode: bool = False) -> dict[str, Any]:
        """Carry out each order by itself. Networks that have no order are left as they are."""
        orders = [_complete(order) for order in orders]
        for order in orders:
            validation.check_order(order)
        result: dict[str, Any] = {"changes": {}, "errors": {}, "diff": []}
        with ExitStack() as stack:
            netlink = stack.enter_context(closing(Netlink()))
            if not check_mode:
                stack.enter_context(self._records.locked())
            # Removals first, so that two networks never hold one address.
            for order in sorted(orders, key=lambda order: order["state"] != "absent"):
                changes = result["changes"].setdefault(order["name"], [])
                try:
                    self._carry_out(order, netlink, check_mode, changes, result["diff"])
                except (NodeError, OSError) as error:
                    result["errors"][order["name"]] = str(error)
        return {**result, "changed": any(result["changes"].values())}

    def _describe_held(
        self, record: dict[str, Any], files: dict[str, cni_files.CniFile], kernel: routing.Kernel
    ) -> dict[str, Any]:
        drift = [*cni_files.difference(record, files), *routing.difference(record, record["table"], kernel).summary()]
        if record["routing"] and self._boot and self._boot.differs(wanted=True):
            drift.append(UNIT)
        return {"digest": _digest(record), "claim": record["claim"], "drift": drift}

    def _carry_out(
        self, order: dict[str, Any], netlink: Netlink, check_mode: bool, changes: list[str], diff: list[dict[str, str]]
    ) -> None:
        name, present = order["name"], order["state"] == "present"
        records = self._records.load()
        files = cni_files.scan(self._conf_dir, records)
        _check_fence(order, self._records.fences().get(name))
        for cni_name, file_name in cni_files.foreign_names(files).items():
            if cni_name in order["files"]:
                raise NodeError(f"{self._conf_dir / file_name} is not ours and takes the name {cni_name}. Remove it.")

        kernel = routing.read_kernel(netlink)
        record = records.pop(name, None)
        taken = {other["table"] for other in records.values()}
        table = record["table"] if record else routing.choose_table(name, kernel, taken)
        file_changes = cni_files.difference(order, files)
        route_changes = routing.difference(order, table, kernel)
        needs_boot = any(entry["routing"] for entry in (order, *records.values()))
        boot = self._boot if self._boot and self._boot.differs(needs_boot) else None

        changes += [f"{'delete' if text is None else 'write'} {file_name}" for file_name, text in file_changes.items()]
        changes += route_changes.summary()
        if boot:
            changes.append(f"{'install' if needs_boot else 'remove'} {UNIT}")
        if (_digest(record) if record else None) != (_digest(order) if present else None):
            changes.append("update the record")
        for file_name, text in file_changes.items():
            before = files[file_name].text if file_name in files else ""
            diff.append(_diff(str(self._conf_dir / file_name), before, text or ""))
        if any(route_changes):
            diff.append(_route_diff(table, route_changes, kernel))
        if check_mode:
            return

        # The record is written first and removed last, so that whatever a crash leaves is known to be ours.
        if present:
            self._records.save(order, table)
        self._change_files(file_changes)
        if boot:
            (boot.install if needs_boot else boot.remove)()
        routing.apply(netlink, route_changes)
        if not present:
            self._records.remove(order)

    def _change_files(self, changes: dict[str, str | None]) -> None:
        for file_name, text in changes.items():
            if text is None:
                (self._conf_dir / file_name).unlink()
            else:
                write_atomically(self._conf_dir / file_name, text)


def _complete(order: dict[str, Any]) -> dict[str, Any]:
    given = {key: value for key, value in order.items() if value is not None}
    complete = {"state": "present", "ledger_uid": "", "serial": 0, **_NOTHING, **given}
    return complete if complete["state"] == "present" else {**complete, **_NOTHING}


def _check_fence(order: dict[str, Any], fence: dict[str, Any] | None) -> None:
    if fence is None:
        return
    if fence["ledger_uid"] != order["ledger_uid"]:
        if fence["ledger_uid"] != order.get("replaces"):
            raise NodeError("Another run has given this node a newer ledger since it was discovered. Run again.")
    elif order["serial"] < fence["serial"]:
        raise NodeError(f"The plan has serial {order['serial']}, and this node has seen {fence['serial']}. Run again.")


def _digest(order: dict[str, Any]) -> str:
    return order_digest(order, digest(order["peers"]))


def _leases(data_dir: Path) -> dict[str, list[str]]:
    """Network -> the addresses that host-local has handed out."""
    found: dict[str, list[str]] = {}
    for path in sorted(data_dir.glob("*/*")):
        # Beside the leases are host-local's lock and cursor files.
        with suppress(ValueError):
            address = ipaddress.ip_address(path.name)
            found.setdefault(path.parent.name.rpartition("-")[0], []).append(str(address))
    return found


def _route_diff(table: int, changes: routing.Difference, kernel: routing.Kernel) -> dict[str, str]:
    names = {link.number: link.name for link in kernel.links}

    def lines(routes: list[Any], rules: list[Any]) -> str:
        hops = [(route.destination, hop) for route in routes for hop in route.hops]
        text = [f"{destination} via {hop.gateway} dev {names.get(hop.link)}\n" for destination, hop in hops]
        return "".join(text + [f"rule from {rule.source} lookup {table}\n" for rule in rules])

    after = lines([route for route, _onlink in changes.put_routes], changes.add_rules)
    return _diff(f"routing table {table}", lines(changes.delete_routes, changes.delete_rules), after)


def _diff(header: str, before: str, after: str) -> dict[str, str]:
    return {"before_header": header, "after_header": header, "before": before, "after": after}
