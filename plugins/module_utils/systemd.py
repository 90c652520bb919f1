"""Calls to systemd over its private D-Bus socket. A pod has no systemctl, and nodes have no D-Bus library."""

from __future__ import annotations

import os
import socket
import struct
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .records import NodeError

SOCKET = Path("/run/systemd/private")
# A link for each service that is running.
RUNNING_UNITS = Path("/run/systemd/units")
TIMEOUT_SECONDS = 120

_CALL, _ERROR, _SIGNAL = 1, 3, 4
_PATH, _INTERFACE, _MEMBER, _ERROR_NAME, _REPLY_TO, _SIGNATURE = 1, 2, 3, 4, 5, 8
_HEADER = struct.Struct("=cBBBIII")
_NUMBER = struct.Struct("=I")
_BYTE_ORDER = b"l" if _NUMBER.pack(1)[0] else b"B"
_NO_SUCH_UNIT = "org.freedesktop.systemd1.NoSuchUnit"


class _Message(NamedTuple):
    kind: int
    fields: dict[int, int | str]
    body: bytes

    def values(self) -> list[int | str]:
        values, offset = [], 0
        for code in str(self.fields.get(_SIGNATURE, "")):
            value, offset = _read(self.body, offset, code)
            values.append(value)
        return values


class Systemd:
    def __init__(self) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(TIMEOUT_SECONDS)
        self._stream = self._socket.makefile("rb")
        self._serial = 0
        self._results: dict[int | str, int | str] = {}

    def connect(self) -> None:
        # Other users are kept out by the socket's mode, or else cut off without an answer.
        with suppress(PermissionError, BrokenPipeError, ConnectionResetError):
            self._socket.connect(str(SOCKET))
            self._socket.sendall(b"\0AUTH EXTERNAL " + str(os.geteuid()).encode().hex().encode() + b"\r\nBEGIN\r\n")
            if self._stream.readline().startswith(b"OK "):
                return
        fix = "Run as root." if os.geteuid() else "If it was restarting, run again."
        raise NodeError(f"systemd refuses the connection to {SOCKET}. {fix}")

    def close(self) -> None:
        self._stream.close()
        self._socket.close()

    def reload(self) -> None:
        """Have systemd read its units again."""
        self._call("Reload")

    def start(self, unit: str) -> bool:
        """Start a unit, and return whether that worked. A oneshot service has ended by then."""
        return self._job("StartUnit", unit)

    def stop(self, unit: str) -> None:
        """Stop a unit if there is one, and forget its failures."""
        self._job("StopUnit", unit)
        self._call("ResetFailedUnit", unit)

    def _job(self, method: str, unit: str) -> bool:
        reply = self._call(method, unit, "replace")
        while reply and reply[0] not in self._results:
            self._receive()
        return bool(reply) and self._results[reply[0]] == "done"

    def _call(self, method: str, *arguments: str) -> list[int | str]:
        """Returns the reply's values, which are none for a unit that is not loaded."""
        self._serial += 1
        # Reading the reply tells that the connection is closed.
        with suppress(ConnectionError):
            self._socket.sendall(_request(self._serial, method, arguments))
        message = self._receive()
        while message.fields.get(_REPLY_TO) != self._serial:
            message = self._receive()
        if message.kind != _ERROR:
            return message.values()
        if message.fields[_ERROR_NAME] == _NO_SUCH_UNIT:
            return []
        raise NodeError(f"systemd refuses {' '.join((method, *arguments[:1]))}: {message.values()[0]}")

    def _receive(self) -> _Message:
        _order, kind, _flags, _version, body_size, _serial, size = _HEADER.unpack(self._take(_HEADER.size))
        data, offset, fields = self._take(size + -size % 8), 0, {}
        while offset < size:
            fields[data[offset]], offset = _read(data, offset + 4, chr(data[offset + 2]))
            offset += -offset % 8
        message = _Message(kind, fields, self._take(body_size))
        if kind == _SIGNAL and fields[_MEMBER] == "JobRemoved":
            _number, job, _unit, result = message.values()
            self._results[job] = result
        return message

    def _take(self, size: int) -> bytes:
        with suppress(ConnectionError):
            if len(data := self._stream.read(size)) == size:
                return data
        raise NodeError("systemd has closed the connection. Run again.")


def _request(serial: int, method: str, arguments: tuple[str, ...]) -> bytes:
    body = fields = b""
    for argument in arguments:
        body = _padded(body, 4) + _text(argument, "s")
    for field, code, value in (
        (_PATH, "o", "/org/freedesktop/systemd1"),
        (_INTERFACE, "s", "org.freedesktop.systemd1.Manager"),
        (_MEMBER, "s", method),
        (_SIGNATURE, "g", "s" * len(arguments)),
    ):
        fields = _padded(fields, 8) + bytes([field]) + _text(code, "g") + _text(value, code)
    return _HEADER.pack(_BYTE_ORDER, _CALL, 0, 1, len(body), serial, len(fields)) + _padded(fields, 8) + body


def _text(value: str, code: str) -> bytes:
    data = value.encode()
    return (bytes([len(data)]) if code == "g" else _NUMBER.pack(len(data))) + data + b"\0"


def _padded(data: bytes, boundary: int) -> bytes:
    return data + bytes(-len(data) % boundary)


def _read(data: bytes, offset: int, code: str) -> tuple[int | str, int]:
    """Returns a number (u), a signature (g) or a string, and the offset after it."""
    if code == "g":
        size, offset = data[offset], offset + 1
    else:
        offset += -offset % 4
        size, offset = _NUMBER.unpack_from(data, offset)[0], offset + _NUMBER.size
    if code == "u":
        return size, offset
    return data[offset : offset + size].decode(), offset + size + 1
