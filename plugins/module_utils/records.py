"""The orders that a node has accepted, and the fence that keeps older ones out."""

from __future__ import annotations

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from .common import parse_object
from .contract import FORMAT, Fence, Order

# Inside Multus's confDir, so that the record and the files it describes are kept or lost together.
# Multus does not look into directories.
DIRECTORY = ".multinic-gitops"
LOCK_SECONDS = 60
_FOR_ONE_VISIT = ("macs", "leaked", "former_conf_dir", "protected", "trial")
_SHAPE: dict[str, Any] = {
    "ledger_uid": str,
    "routing": (dict, type(None)),
    **dict.fromkeys(("serial", "table"), int),
    **dict.fromkeys(("claim", "files", "peers"), dict),
}


class NodeError(Exception):
    """The node refuses; the message says why and what to do."""


class Records:
    def __init__(self, conf_dir: Path) -> None:
        self.directory = conf_dir / DIRECTORY
        self._fences = self.directory / "removed"
        self.trial = self.directory / "trial"
        self.link_changes = self.directory / "links"

    def load(self) -> dict[str, Order]:
        found = {path.stem: _read(path) for path in sorted(self.directory.glob("*.record"))}
        # A damaged record counts as none: the next order replaces it.
        return {
            name: cast(Order, record)
            for name, record in found.items()
            if record.get("name") == name
            and all(isinstance(record.get(key, ...), kind) for key, kind in _SHAPE.items())
        }

    def fences(self) -> dict[str, Fence]:
        """The newest ledger seen for each network, also for removed ones."""
        seen = {**_read(self._fences).get("networks", {}), **self.load()}
        return {name: {"ledger_uid": entry["ledger_uid"], "serial": entry["serial"]} for name, entry in seen.items()}

    def data_dirs(self) -> dict[str, Path]:
        """Where each network's leases are, also a removed one's, whose pods may run on."""
        removed = _read(self._fences).get("networks", {})
        found = {name: Path(entry["data_dir"]) for name, entry in removed.items() if "data_dir" in entry}
        for name, record in self.load().items():
            directory = data_dir_of(record)
            if directory:
                found[name] = directory
        return found

    def files(self) -> list[Path]:
        return [path for path in (*self.directory.glob("*.record"), self._fences, self.link_changes) if path.exists()]

    def save(self, order: Order, table: int) -> None:
        # The latest list of the ledger's nodes outlasts the orders that bring none.
        earlier = _read(self._path(order["name"]))
        kept = {key: earlier[key] for key in ("holders",) if key in earlier}
        lasting = {key: value for key, value in order.items() if key not in _FOR_ONE_VISIT}
        if not lasting.get("links"):
            lasting.pop("links", None)
        record = {**kept, **lasting, "table": table, "format": FORMAT}
        write_atomically(self._path(order["name"]), json.dumps(record, separators=(",", ":")))

    def remove(self, order: Order) -> None:
        removed = _read(self._fences).get("networks", {})
        removed[order["name"]] = {"ledger_uid": order["ledger_uid"], "serial": order["serial"]}
        data_dir = self.data_dirs().get(order["name"])
        if data_dir:
            removed[order["name"]]["data_dir"] = str(data_dir)
        write_atomically(self._fences, json.dumps({"format": FORMAT, "networks": removed}))
        self._path(order["name"]).unlink(missing_ok=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.directory.mkdir(mode=0o755, parents=True, exist_ok=True)
        descriptor = os.open(self.directory, os.O_RDONLY)
        try:
            self._lock(descriptor)
            yield
        finally:
            os.close(descriptor)

    def _lock(self, descriptor: int) -> None:
        deadline = time.monotonic() + LOCK_SECONDS
        while True:
            try:
                return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise NodeError(
                        f"Another process has held the lock on {self.directory} for {LOCK_SECONDS} s. "
                        "Making VFs can take minutes. If it is stuck, find it with lslocks and end it. Then run again."
                    ) from None
            time.sleep(0.05)

    def _path(self, name: str) -> Path:
        return self.directory / f"{name}.record"


def data_dir_of(order: Order) -> Path | None:
    ipams = (plugin.get("ipam", {}) for config in order.get("files", {}).values() for plugin in config["plugins"])
    return next((Path(ipam["dataDir"]) for ipam in ipams if "dataDir" in ipam), None)


def write_atomically(path: Path, text: str, mode: int = 0o644) -> None:
    # Multus fails on any broken file with a CNI suffix, so a half-written one must not have it.
    partial = path.with_name(f".{path.name}.partial")
    path.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
    with partial.open("w", encoding="utf-8") as stream:
        stream.write(text)
        stream.flush()
        os.fchmod(stream.fileno(), mode)
        os.fsync(stream.fileno())
    partial.replace(path)


def read_text(path: Path) -> str | None:
    """None only where there is no file. Any other error is not absence, and is raised."""
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except FileNotFoundError:
        return None


def _read(path: Path) -> dict[str, Any]:
    value = parse_object(read_text(path))
    if value.get("format", FORMAT) != FORMAT:
        raise NodeError(
            f"{path} has format {value['format']}, and this collection knows {FORMAT}. Upgrade the collection."
        )
    return value
