"""A probe in a pod that stays for a whole verification. Other pods bring it each request, through a Unix socket."""

from __future__ import annotations

import json
import signal
import time
from contextlib import suppress
from multiprocessing.connection import Client, Connection, Listener
from pathlib import Path
from typing import Any

from . import validation
from .probe import Probe
from .records import NodeError

POLL_SECONDS = 0.1
_PREFIX = ".multinic-probe-"


def serve(own: dict[str, Any], shared: dict[str, Any]) -> dict[str, Any]:
    """Answers requests until the one to detach. If the pod is stopped first, it removes the probe by itself."""
    probe, path = Probe(**shared["places"]), _socket(shared)
    signal.signal(signal.SIGTERM, _stop)
    for stale in path.parent.glob(f"{_PREFIX}*"):
        stale.unlink()
    try:
        with Listener(str(path), "AF_UNIX") as listener:
            path.chmod(0o600)
            request: dict[str, Any] = {}
            while request.get("phase") != "detach":
                # A pod may end between its request and the answer.
                with listener.accept() as connection, suppress(EOFError, ConnectionError):
                    request = json.loads(connection.recv_bytes())
                    connection.send_bytes(json.dumps(_perform(probe, request)).encode())
    finally:
        probe.detach_own()
    return {}


def _stop(_number: int, _frame: object) -> None:
    raise SystemExit(0)


def ask(own: dict[str, Any], shared: dict[str, Any]) -> dict[str, Any]:
    """Returns the answer of `serve` to this pod's request."""
    with _connect(_socket(shared), shared["patience"]) as connection:
        connection.send_bytes(json.dumps(own).encode())
        try:
            return dict(json.loads(connection.recv_bytes()))
        except EOFError:
            raise NodeError("The probe's pod ended before it had answered.") from None


def _perform(probe: Probe, request: dict[str, Any]) -> dict[str, Any]:
    try:
        return probe.perform(request)
    except (NodeError, OSError) as error:
        return {"msg": str(error)}


def _connect(path: Path, patience: int) -> Connection:
    deadline = time.monotonic() + patience
    while True:
        with suppress(FileNotFoundError, ConnectionRefusedError):
            return Client(str(path), "AF_UNIX")
        if time.monotonic() > deadline:
            raise NodeError("The probe's pod is not running. See the Events in multinic_pod_namespace.")
        time.sleep(POLL_SECONDS)


def _socket(shared: dict[str, Any]) -> Path:
    return validation.directory("data_dir", shared["places"]["data_dir"]) / f"{_PREFIX}{int(shared['id'], 16):x}"
