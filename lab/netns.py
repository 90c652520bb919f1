"""Named network namespaces."""

from __future__ import annotations

import ctypes
import fcntl
import os
import socket
import struct
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lab.paths import LabError

CLONE_NEWNET = 0x40000000
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 0x1
_LIBC = ctypes.CDLL(None, use_errno=True)


class Netns:
    def __init__(self, name: str) -> None:
        self.name = name
        self.path = Path("/run/netns", name)
        subprocess.run(["ip", "netns", "add", name], check=True)
        with self.entered(), socket.socket() as probe:
            fcntl.ioctl(probe, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
            # Duplicate address detection would cost a second for each address.
            Path("/proc/sys/net/ipv6/conf/default/accept_dad").write_text("0")

    def ip(self, *commands: str) -> str:
        """Run `ip` commands here, and return what they print."""
        # ip's own -netns would copy the mount table and mount sysfs, which costs more than the commands.
        with self.entered():
            done = subprocess.run(
                ["ip", "-batch", "-"], input="\n".join(commands), capture_output=True, text=True, check=False
            )
        if done.returncode:
            raise LabError(f"ip failed in {self.name}: {done.stderr.strip()} (of {commands})")
        return done.stdout

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Move the calling thread in. Sockets opened and processes started meanwhile stay here."""
        with Path("/proc/thread-self/ns/net").open("rb") as home, self.path.open("rb") as here:
            setns(here.fileno())
            try:
                yield
            finally:
                setns(home.fileno())


def delete(*namespaces: Netns) -> None:
    commands = "".join(f"netns delete {namespace.name}\n" for namespace in namespaces)
    subprocess.run(["ip", "-batch", "-"], input=commands, text=True, check=True)


def setns(descriptor: int, kind: int = CLONE_NEWNET) -> None:
    if _LIBC.setns(descriptor, kind):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
