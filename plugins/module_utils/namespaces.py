"""What the node's pods hold: the links of its other network namespaces."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from .netlink import Link, Netlink

CLONE_NEWNET = 0x40000000
# Where containerd and CRI-O keep a sandbox's namespace, also before it has a process.
PINNED = Path("/run/netns")
_OWN = Path("/proc/thread-self/ns/net")


@contextmanager
def inside(namespace: Path) -> Iterator[None]:
    import ctypes  # Most visits do without it.

    libc = ctypes.CDLL(None, use_errno=True)
    with _OWN.open("rb") as home, namespace.open("rb") as there:
        if libc.setns(there.fileno(), CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), f"cannot enter the network namespace {namespace}")
        try:
            yield
        finally:
            libc.setns(home.fileno(), CLONE_NEWNET)


def links_elsewhere() -> list[Link]:
    """The links of every other network namespace. Raises PermissionError without the right to enter them."""
    seen, links = {_OWN.stat().st_ino}, []
    for path in (*PINNED.glob("*"), *(process / "ns/net" for process in processes())):
        try:
            inode = path.stat().st_ino
        except OSError:
            # Its process has ended, or is one that not even root may look at.
            continue
        if inode not in seen:
            links += _links_of(path, inode, seen)
    return links


def processes() -> list[Path]:
    return [path for path in Path("/proc").iterdir() if path.name.isdecimal()]


def _links_of(namespace: Path, inode: int, seen: set[int]) -> list[Link]:
    try:
        with inside(namespace):
            netlink = Netlink()
    except PermissionError:
        raise
    except OSError:
        # It has gone meanwhile, or is a file that was left behind. Another process may still lead to it.
        return []
    seen.add(inode)
    with closing(netlink):
        return netlink.links()


def lent_macs() -> list[str]:
    """The MAC addresses of the NICs that other namespaces hold. Empty where they cannot be entered."""
    with suppress(PermissionError):
        # An ipvlan or a VLAN has its parent's address.
        return sorted({link.mac for link in links_elsewhere() if link.kind not in ("ipvlan", "vlan") and link.mac})
    return []
