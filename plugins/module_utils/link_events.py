"""The netlink socket on which systemd waits for the kernel's changes to links, addresses, routes and rules."""

from __future__ import annotations

import errno
import json
import os
import socket
import struct
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from .common import parse_object
from .records import read_text, write_atomically

# The multicast groups of links, and of addresses, routes and rules in IPv4 and IPv6.
GROUPS = sum(1 << group - 1 for group in (1, 5, 7, 8, 9, 11, 19))

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_FIRST_PASSED = 3
_MOST_DRAINED = 100_000
_SO_ATTACH_FILTER = 26
_LOAD_WORD, _LOAD_HALF, _LOAD_BYTE, _IF_EQUAL, _RETURN = 0x20, 0x28, 0x30, 0x15, 0x06
_ROUTES_AND_RULES = (24, 25, 32, 33)
# Of a message's type, and of its link's number or its table.
_TYPE_OFFSET, _SUBJECT_OFFSET = 4, 20
# What the one byte for the table holds, for any number that does not fit.
_LARGE_TABLE = 252
_INSTRUCTION = struct.Struct("=HBBI")
_DROP, _KEEP = _INSTRUCTION.pack(_RETURN, 0, 0, 0), _INSTRUCTION.pack(_RETURN, 0, 0, 0xFFFF)


class Memory:
    """What one start of the unit leaves for the next. It is forgotten with the socket, and so at a reboot."""

    def __init__(self, path: Path, events: socket.socket) -> None:
        self._path = path
        listener, stored = [read_text(_BOOT_ID), os.fstat(events.fileno()).st_ino], parse_object(read_text(path))
        self._values = stored if stored.get("listener") == listener else {"listener": listener}

    def get(self, key: str) -> list[Any]:
        return list(self._values.get(key, ()))

    def put(self, key: str, value: list[Any]) -> None:
        if value != self.get(key):
            self._values[key] = value
            write_atomically(self._path, json.dumps(self._values))


def is_listening() -> bool:
    """Whether this network namespace has such a socket."""
    rows = (line.split() for line in Path("/proc/thread-self/net/netlink").read_text().splitlines()[1:])
    return any(int(row[1]) == socket.NETLINK_ROUTE and int(row[3], 16) == GROUPS for row in rows)


def passed_socket() -> socket.socket | None:
    """Returns the socket, in a process that systemd has started with it."""
    return socket.socket(fileno=_FIRST_PASSED) if os.environ.get("LISTEN_PID") == str(os.getpid()) else None


def drain(events: socket.socket) -> None:
    """Discard what has arrived. systemd starts the service again for as long as anything is left."""
    for _count in range(_MOST_DRAINED):
        try:
            events.recv(1, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return
        except OSError as error:
            if error.errno != errno.ENOBUFS:
                raise


def narrow(events: socket.socket, links: Collection[int] | None, tables: Collection[int]) -> None:
    """Have the kernel pass on only what concerns these links (None for all) and tables, so that pods wake nothing."""
    # The filter reads numbers in network byte order, and netlink writes them in the host's.
    about_links = _KEEP if links is None else _keep_if(_LOAD_WORD, map(socket.htonl, links))
    about_tables = _keep_if(_LOAD_BYTE, {table if table < 256 else _LARGE_TABLE for table in tables})
    program = _INSTRUCTION.pack(_LOAD_HALF, 0, 0, _TYPE_OFFSET)
    for kind in _ROUTES_AND_RULES:
        length = len(about_tables) // _INSTRUCTION.size
        program += _INSTRUCTION.pack(_IF_EQUAL, 0, length, socket.htons(kind)) + about_tables
    program += about_links
    import ctypes  # Most visits do without it.

    buffer = ctypes.create_string_buffer(program)
    pointer = struct.pack("HP", len(program) // _INSTRUCTION.size, ctypes.addressof(buffer))
    events.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, pointer)


def _keep_if(load: int, values: Iterable[int]) -> bytes:
    tests = b"".join(_INSTRUCTION.pack(_IF_EQUAL, 0, 1, value) + _KEEP for value in values)
    return _INSTRUCTION.pack(load, 0, 0, _SUBJECT_OFFSET) + tests + _DROP
