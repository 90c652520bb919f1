"""What one order changes on a node, worked out before any of it is done."""

from __future__ import annotations

from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from . import cni_files, leases, routing, seeds, shared_subnet
from .contract import Fence, Order, record_digest
from .daemon_table import DaemonTable
from .netlink import Netlink
from .persistence import Persistence
from .records import NodeError, Records, data_dir_of, write_atomically
from .table_names import TableNames


class NodePaths(NamedTuple):
    conf_dir: Path
    records: Records
    table_names: TableNames
    persistence: Persistence


class NodeDiff:
    def __init__(self, order: Order, places: NodePaths, netlink: Netlink) -> None:
        self._places, self._netlink, self._name = places, netlink, order["name"]
        self._is_present = order["state"] == "present"
        others = places.records.load()
        self._files = cni_files.scan(places.conf_dir, others)
        self._record = others.pop(self._name, None)
        self._order = order
        if self._record and not self._is_present:
            # A removal is of what the record says the daemon has.
            table, port = self._record.get("daemon_table", {}), self._record.get("daemon_port", 0)
            self._order = {"daemon_table": table, **order, "daemon_port": port}
        self._kernel = routing.read_kernel(netlink)
        self._check()

        self._daemons = DaemonTable(self._order)
        self._table, self._naming = self._choose_table({other["table"] for other in others.values()})
        self._file_changes = cni_files.difference(order, self._files)
        self._seed_changes = seeds.difference(order, self._record)
        self._dead_leases = leases.dead_leases(order)
        self._route_changes = routing.difference(self._order, self._table, self._kernel)
        own: dict[str, Order] = {self._name: {**order, "table": self._table}} if self._is_present else {}
        self._persistence = places.persistence.difference({**others, **own}, self._kernel)

    def summary(self) -> list[str]:
        before = record_digest(self._record) if self._record else None
        return [
            *(f"{'delete' if text is None else 'write'} {name}" for name, text in self._file_changes.items()),
            *(f"{'free' if text is None else 'reserve'} {path.name}" for path, text in self._seed_changes.items()),
            *(f"free the leaked lease {path.name}" for path in self._dead_leases),
            *self._route_changes.summary(),
            *([f"{self._naming} the table's name"] if self._naming else ()),
            *self._persistence.summary(),
            *(["update the record"] if before != (record_digest(self._order) if self._is_present else None) else ()),
        ]

    def diff(self) -> list[dict[str, str]]:
        files = [
            _diff(str(self._places.conf_dir / name), self._files[name].text if name in self._files else "", text or "")
            for name, text in self._file_changes.items()
        ]
        files += [_diff(*texts) for texts in self._persistence.texts()]
        return files + (
            [_route_diff(self._table, self._route_changes, self._kernel)] if any(self._route_changes) else []
        )

    def apply(self) -> None:
        places = self._places
        shared_subnet.check_new_addresses(self._order, self._record, self._kernel.links)
        # Before the files, from which host-local would issue the same addresses.
        seeds.apply(self._seed_changes)
        leases.free(self._dead_leases)
        # The record is written first and removed last, so that whatever a crash leaves is known to be ours.
        if self._is_present:
            places.records.save(self._order, self._table)
        for name, text in self._file_changes.items():
            if text is None:
                (places.conf_dir / name).unlink()
            else:
                write_atomically(places.conf_dir / name, text)
        if self._naming == "add":
            places.table_names.add(self._daemons.name, self._table)
        places.persistence.apply(self._persistence)
        routing.apply(self._netlink, self._route_changes)
        if self._naming == "remove":
            places.table_names.remove(self._daemons.name)
        if not self._is_present:
            places.records.remove(self._order)
        elif self._order.get("daemon_port"):
            _refresh_daemon(self._order["daemon_port"])

    def _check(self) -> None:
        for cni_name, file_name in cni_files.foreign_names(self._files).items():
            if cni_name in self._order["files"]:
                raise NodeError(
                    f"{self._places.conf_dir / file_name} is not ours and takes the name {cni_name}. Remove it."
                )
        old, new = self._places.records.data_dirs().get(self._name), data_dir_of(self._order)
        if old and new and old != new and leases.read_leases([old]).get(self._name):
            raise NodeError(
                f"Pods hold leases in {old}, and host-local would issue them again from {new}. Drain the node first."
            )

    def _choose_table(self, taken: set[int]) -> tuple[int, str]:
        """The network's table, and whether to "add" or "remove" its name."""
        names, record, kernel = self._places.table_names, self._record, self._kernel
        is_daemons, is_routed = bool(self._order.get("daemon_port")), bool(self._order["routing"])
        # An unrouted network never had a table, so one of its name is someone else's.
        has_table = is_routed or self._order.get("had_routes") or (record and record["routing"])
        name = self._daemons.name
        named = names.find(name) if (is_daemons or self._order.get("replaces_daemon")) and has_table else None
        strangers = routing.strangers(self._daemons, named, kernel) if named else []
        is_recorded = bool(record and record["table"] == named)
        if is_daemons and is_routed:
            names.check_can_add()
            if names.is_someone_elses(name) or (strangers and not is_recorded):
                sign = f", with {strangers[0]}" if strangers else ""
                raise NodeError(
                    f"rt_tables gives the name {name} to someone else's routing table{sign}. "
                    "Use spec.dataPlane node. Or remove the network, and after a run add it under another name."
                )
        if named and not strangers:
            # Without its name, the daemon can no longer flush a table that has become ours.
            return named, "" if is_routed and is_daemons else "remove"
        if named and (is_recorded or not is_routed):
            # Only what is the network's changes, and the table keeps its name for the rest.
            return named, ""
        if record and (record["routing"] or not is_daemons):
            return record["table"], "add" if is_daemons and is_routed else ""
        if is_daemons and is_routed:
            used = taken | {route.table for route in kernel.routes} | {rule.table for rule in kernel.rules}
            return names.free_number(used), "add"
        return routing.choose_table(self._name, kernel, taken), ""


def check_fence(order: Order, fence: Fence | None) -> None:
    if fence is None:
        return
    if fence["ledger_uid"] != order["ledger_uid"]:
        if fence["ledger_uid"] != order.get("replaces"):
            raise NodeError("Another run has given this node a newer ledger since it was discovered. Run again.")
    elif order["serial"] < fence["serial"]:
        raise NodeError(f"The plan has serial {order['serial']}, and this node has seen {fence['serial']}. Run again.")


def _refresh_daemon(port: int) -> None:
    """The daemon reads the NICs again only when it is asked for them. One that is not up yet will read them itself."""
    # At the top, this import would be a third of the cost of every visit.
    from http.client import HTTPConnection, HTTPException

    with suppress(OSError, HTTPException), closing(HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
        connection.request("GET", "/interface")
        connection.getresponse().read()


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
