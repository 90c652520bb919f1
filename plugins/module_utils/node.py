"""The two things done on a node: look at it, and carry out orders."""

from __future__ import annotations

import socket
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from . import cni_files, draining, links, managers, routing, seeds, table_names, validation
from .boot_unit import default_unit_dir
from .cni_plugins import supported_versions
from .connection import connection_links
from .contract import Held, NodeFacts, Order, Reply, record_digest
from .daemon_table import DaemonTable
from .discovery import describe
from .identity import identify
from .leases import read_leases
from .link_changes import with_originals
from .link_restore import link_drift
from .link_trial import Trial
from .multus_conf import is_in_memory, other_conf_dir
from .namespaces import lent_macs
from .netlink import Netlink
from .persistence import FromPod, Persistence
from .records import Records
from .sysfs import vfs_in_use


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
        """See `carry_out`."""
        # Most visits only look.
        from .node_diff import NodePaths
        from .node_orders import carry_out

        places = NodePaths(self._conf_dir, self._records, self._names, self._persistence)
        result = carry_out(orders, places, check_mode, sys_root, watches)
        # Read after the files are changed, when no pod can get another in a block that the node has lost.
        result["leases"] = self._leases()
        return {**result, "changed": any(result["changes"].values())}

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
