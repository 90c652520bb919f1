"""host-local's leases, of which we write only the seeds."""

from __future__ import annotations

import ipaddress
from contextlib import suppress
from pathlib import Path
from typing import Any


def data_dir_of(order: dict[str, Any]) -> Path | None:
    ipams = (plugin.get("ipam", {}) for config in order.get("files", {}).values() for plugin in config["plugins"])
    return next((Path(ipam["dataDir"]) for ipam in ipams if "dataDir" in ipam), None)


def read_leases(data_dir: Path) -> dict[str, list[str]]:
    """Network -> the addresses that host-local has handed out."""
    found: dict[str, list[str]] = {}
    for path in sorted(data_dir.glob("*/*")):
        # Beside the leases are host-local's lock and cursor files.
        with suppress(ValueError):
            address = ipaddress.ip_address(path.name)
            found.setdefault(path.parent.name.rpartition("-")[0], []).append(str(address))
    return found
