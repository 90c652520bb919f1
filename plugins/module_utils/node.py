"""The two things done on a node: look at it, and carry out orders."""

from __future__ import annotations

import socket
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import cast

from . import cni_files, draining, links, managers, routing, seeds, table_names, validation
from .boot_unit import default_unit_dir
from .cni_plugins import supported_versions
from .connection import connection_links
from .contract import Held, NodeFacts, Order, Reply
from .daemon_table import DaemonTable
from .discovery import describe
from .identity import check_machine, identify
from .leases import read_leases
from .link_diff import with_originals
from .link_orders import LinkOrders, describe_nics
from .link_restore import link_drift
from .link_trial import Trial
from .multus_conf import is_in_memory, other_conf_dir
from .namespaces import lent_macs
from .netlink import Netlink
from .node_diff import NodeDiff, NodePaths, check_fence, record_digest
from .persistence import FromPod, Persistence
from .records import NodeError, Records
from .relocation import relocate
from .sysfs import vfs_in_use

_NOTHING: Order = {"claim": {}, "files": {}, "routing": None, "peers": {}, "links": []}


class Node:
    def __init__(
        self, conf_dir: str, data_dir: str, unit_dir: str | None, rt_tables: str, pod: FromPod | None = None
    ) -> None:
        self._conf_dir = validation.directory("conf_dir", conf_dir)
        self._data_dir = validation.directory("data_dir", data_dir)
        self._records = Records(self._conf_dir)
        self._names = table_names.TableNames(validation.directory("rt_tables", rt_tables))
        units = validation.directory("unit_dir", unit_dir) if unit_dir else default_unit_dir()
        self._persistence = Persistence(self._conf_dir, units, pod)

    def inspect(self, sys_root: Path = Path("/sys"), bin_dirs: Sequence[str] = ()) -> NodeFacts:
        """The NICs, and what the node holds of ours. Writes nothing."""
        with closing(Netlink()) as netlink:
            kernel = routing.read_kernel(netlink)
            connected = connection_links(netlink, kernel.links)
        records = self._records.load()
        files = cni_files.scan(self._conf_dir, records)
        held = {}
        for name in sorted({found.network for found in files.values() if found.network} | set(records)):
            record = records.get(name)
            held[name] = self._describe_held(record, files, kernel) if record else {"drift": ["its record is missing"]}
        unheld = self._persistence.difference(records, kernel).drift()
        for name, record in records.items():
            held[name]["drift"] += unheld if managers.devices({name: record}) else []
        self._note_links(held, records, kernel, sys_root)
        described = describe(kernel.links, kernel.routes, sys_root)
        with_vfs = [nic["interfaceName"] for nic in described["interfaces"] if nic.get("numVfs")]
        return {
            "hostname": socket.gethostname(),
            "rdma": described["rdma"],
            "interfaces": with_originals(described["interfaces"], self._records),
            "connectionLinks": connected,
            "managedAddresses": [address for link in kernel.links for address in link.managed],
            "vfsInUse": {name: vfs_in_use(sys_root, name) for name in with_vfs},
            "identity": identify(kernel.links, sys_root),
            "cniPlugins": supported_versions(bin_dirs),
            "lentMacs": lent_macs() if _lacks_a_nic(records, kernel) else [],
            "held": held,
            "leases": self._leases(),
            "dataDirs": {name: str(path) for name, path in self._records.data_dirs().items()},
            "fences": self._records.fences(),
            "tableNames": self._names.names(),
            "foreignNames": cni_files.foreign_names(files),
            "brokenFiles": [name for name, found in files.items() if not found.network and not found.cni_name],
            "restoresRoutes": self._persistence.restores_at_boot,
            "hasBootUnit": (self._conf_dir / managers.PROGRAM).exists(),
            "hasRoutes": routing.has_ours(kernel),
            "hasSeeds": any(record.get("replaces_daemon") or record.get("seeds") for record in records.values()),
            "confDir": str(self._conf_dir),
            "isConfDirInMemory": is_in_memory(self._conf_dir),
            "otherMultusConfDir": other_conf_dir(self._conf_dir),
            "dataDir": str(self._data_dir),
        }

    def configure(
        self, orders: list[Order], check_mode: bool = False, sys_root: Path = links.SYSFS, watches: bool = True
    ) -> Reply:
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
                stack.enter_context(self._records.locked())
            for order in orders:
                result["changes"][order["name"]] = []
                try:
                    result["changes"][order["name"]] += self._admit(order, netlink, check_mode)
                except (NodeError, OSError) as error:
                    result["errors"][order["name"]] = str(error)
            admitted = [order for order in orders if order["name"] not in result["errors"]]
            link_orders = LinkOrders(admitted, self._records, netlink, sys_root)
            link_orders.carry_out(result, check_mode, watches)
            due = [] if result.get("on_trial") else [order for order in orders if order["name"] not in result["errors"]]
            # Removals first, so that two networks never hold one address.
            for order in sorted(due, key=lambda order: order["state"] != "absent"):
                changes = result["changes"][order["name"]]
                try:
                    change = NodeDiff(
                        order, NodePaths(self._conf_dir, self._records, self._names, self._persistence), netlink
                    )
                    changes += change.summary()
                    result["diff"] += change.diff()
                    if not check_mode:
                        change.apply()
                except (NodeError, OSError) as error:
                    result["errors"][order["name"]] = str(error)
        try:
            self._persistence.activate()
        except (NodeError, OSError) as error:
            result["errors"] = {**{order["name"]: str(error) for order in orders}, **result["errors"]}
        if link_orders.networks and not check_mode:
            result["nics"] = describe_nics(self._records, sys_root)
        # Read after the files are changed, when no pod can get another in a block that the node has lost.
        result["leases"] = self._leases()
        return {**result, "changed": any(result["changes"].values())}

    def _admit(self, order: Order, netlink: Netlink, check_mode: bool) -> list[str]:
        """Raises if the order is another machine's, or is outdated. Returns what was moved in from another confDir."""
        check_machine(order, netlink.links())
        former = order.get("former_conf_dir")
        moved = relocate(validation.directory("conf_dir", former), self._conf_dir, check_mode) if former else []
        check_fence(order, self._records.fences().get(order["name"]))
        return moved

    def _note_links(
        self,
        held: dict[str, Held],
        records: dict[str, Order],
        kernel: routing.Kernel,
        sys_root: Path,
    ) -> None:
        """Adds to what each network holds its links' settings, and how the links differ from them."""
        unconfirmed = ["an unconfirmed change to its NICs"] if Trial(self._records, sys_root).current() else []
        for name, record in records.items():
            if record.get("links"):
                held[name]["links"] = record["links"]
                held[name]["drift"] += link_drift(name, records, kernel.links, sys_root) + unconfirmed

    def _leases(self) -> dict[str, list[str]]:
        """The records say where they are, whatever this run was told."""
        return read_leases({self._data_dir, *self._records.data_dirs().values()})

    def _describe_held(self, record: Order, files: dict[str, cni_files.CniFile], kernel: routing.Kernel) -> Held:
        drift = [*cni_files.difference(record, files), *routing.difference(record, record["table"], kernel).summary()]
        damage: Held = {"isDamaged": True} if drift else {}
        if seeds.difference(record):
            drift.append("the leases of running pods")
        is_named = record["routing"] and record.get("daemon_port")
        if is_named and self._names.find(DaemonTable(record).name) != record["table"]:
            drift.append("the table's name")
        seeded = sorted(address for pods in record.get("seeds", {}).values() for address in pods)
        kept: Held = {"claim": record["claim"]}
        if "holders" in record:
            kept["holders"] = record["holders"]
        if record["claim"].get("formerBlocks") and record["files"] and not cni_files.difference(record, files):
            kept["draining"] = draining.describe(record, self._conf_dir)
        return {"digest": record_digest(record), "drift": drift, "seeded": seeded, **kept, **damage}


def _lacks_a_nic(records: dict[str, Order], kernel: routing.Kernel) -> bool:
    entries = (entry for record in records.values() for entry in record["claim"].get("cidr", ()))
    recorded = {host["interfaceName"] for entry in entries for host in entry["hosts"]}
    return not recorded <= {link.name for link in kernel.links}


def _complete(order: Order) -> Order:
    given = cast(Order, {key: value for key, value in order.items() if value is not None})
    complete: Order = {"state": "present", "ledger_uid": "", "serial": 0, **_NOTHING, **given}
    return complete if complete["state"] == "present" else {**complete, **_NOTHING}
