"""A process in a probe, which makes its node's transfers and takes its peers'.

It runs by itself, because Ansible visits only a few nodes at a time and a transfer needs both ends. While rates are
measured, a node takes part in one transfer at a time. The process ends with its directory, or when its time is up.
"""

from __future__ import annotations

import hmac
import json
import random
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import transfers
from .transfers import PATIENCE, TransferError

JOB, STATE = "job.json", "state.json"
# The probe's namespace is its own, so any port is free.
PORT = 18514
POLL_SECONDS = 0.2
_LONGEST_LINE = 4096


class _Channel:
    """Lines of JSON, between the two ends of a transfer."""

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(2 * PATIENCE)
        self._connection = connection

    def send(self, **message: object) -> None:
        self._connection.sendall(json.dumps(message).encode() + b"\n")

    def receive(self) -> dict[str, Any]:
        """Returns nothing once the other end has closed."""
        with self._connection.makefile("rb", buffering=0) as stream:
            message = json.loads(stream.readline(_LONGEST_LINE) or b"{}")
        return message if isinstance(message, dict) else {}


class Agent:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._text = (directory / JOB).read_text()
        self._job = json.loads(self._text)
        self._turn = threading.Semaphore(1 if self._job["is_timed"] else sys.maxsize)
        self._results = [
            {"rail": send["rail"], "peer": send["peer"], "untested": "its turn did not come"}
            for send in self._job["sends"]
        ]
        # Appending is atomic, and adding one to a number is not.
        self._finished: list[str] = []
        self._active_at = time.monotonic()

    def run(self) -> None:
        for end in self._job["ends"].values():
            _in_background(self._accept, transfers.listen(end["address"], PORT), end)
        for place, send in enumerate(self._job["sends"]):
            _in_background(self._send, place, send)
        deadline = time.monotonic() + self._job["lifetime"]
        with suppress(FileNotFoundError):
            while time.monotonic() < deadline and (self._directory / JOB).read_text() == self._text:
                self._save()
                time.sleep(POLL_SECONDS)

    def _save(self) -> None:
        is_done = len(self._finished) >= len(self._results) + self._job["receives"]
        state = {"is_done": is_done, "transfers": self._results, "active_at": self._active_at}
        draft = self._directory / f"{STATE}.new"
        draft.write_text(json.dumps(state))
        draft.replace(self._directory / STATE)

    def _send(self, place: int, send: dict[str, Any]) -> None:
        names = {"rail": send["rail"], "peer": send["peer"]}
        while True:
            try:
                result = self._try(send)
            except (OSError, ValueError, KeyError) as error:
                # Its peer may not have been started yet.
                self._results[place] = {**names, "untested": f"its probe did not answer ({error})"}
            else:
                if result is not None:
                    self._results[place] = {**names, **result}
                    self._finish(send["rail"])
                    return
            # At random, or two nodes that want each other would stay in step.
            time.sleep(random.uniform(POLL_SECONDS, 3 * POLL_SECONDS))

    def _try(self, send: dict[str, Any]) -> dict[str, Any] | None:
        """Returns the result, or None if either node is busy."""
        with transfers.connect(self._job["ends"][send["rail"]]["address"], send["address"], PORT) as connection:
            if not self._turn.acquire(blocking=False):
                return None
            try:
                channel = _Channel(connection)
                channel.send(token=self._job["token"])
                reply = channel.receive()
                is_busy = reply["is_busy"]
                self._active_at = time.monotonic()
                return None if is_busy else self._transfer(send, channel)
            finally:
                self._turn.release()

    def _transfer(self, send: dict[str, Any], channel: _Channel) -> dict[str, Any]:
        end = self._job["ends"][send["rail"]]
        try:
            port = _field(channel.receive(), "port")
            if "device" in end:
                return {"mbps": transfers.write_over_rdma(end, send["address"], port, self._job["is_timed"])}
            with transfers.send_streams(end["address"], send["address"], port):
                return {"mbps": _field(channel.receive(), "mbps")}
        except (TransferError, OSError, ValueError) as error:
            return {"error": str(error)}

    def _accept(self, listener: socket.socket, end: dict[str, Any]) -> None:
        while True:
            with suppress(OSError):
                _in_background(self._serve, listener.accept()[0], end)

    def _serve(self, connection: socket.socket, end: dict[str, Any]) -> None:
        with connection, suppress(OSError, ValueError):
            channel = _Channel(connection)
            # Any pod on the rail can reach this port.
            if not hmac.compare_digest(str(channel.receive().get("token")).encode(), self._job["token"].encode()):
                return
            self._active_at = time.monotonic()
            if not self._turn.acquire(blocking=False):
                channel.send(is_busy=True)
                return
            try:
                channel.send(is_busy=False)
                self._take(end, channel)
            except TransferError as error:
                channel.send(error=str(error))
            finally:
                self._turn.release()
                self._finish(end["address"])

    def _take(self, end: dict[str, Any], channel: _Channel) -> None:
        """Returns once the sender has closed the channel, and so has stopped sending."""
        if "device" in end:
            with transfers.rdma_server(end, self._job["is_timed"]) as port:
                channel.send(port=port)
                channel.receive()
        else:
            with transfers.listen(end["address"]) as listener:
                channel.send(port=listener.getsockname()[1])
                channel.send(mbps=transfers.receive_streams(listener))
            channel.receive()

    def _finish(self, name: str) -> None:
        self._finished.append(name)
        self._active_at = time.monotonic()


def _field(message: dict[str, Any], name: str) -> Any:
    if name not in message:
        raise TransferError(f"at the receiver, {message.get('error', 'the transfer broke off')}")
    return message[name]


def _in_background(function: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()
