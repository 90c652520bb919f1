"""What the boot unit executes: put the recorded routes back as their links come up."""

from __future__ import annotations

import argparse
import sys
import time
from contextlib import closing
from pathlib import Path

from . import routing
from .netlink import Netlink
from .records import NodeError, Records

POLL_SECONDS = 0.5


def restore(records: Records, timeout: float) -> list[str]:
    """Returns what was still amiss when the time ran out."""
    deadline = time.monotonic() + timeout
    with closing(Netlink()) as netlink:
        while True:
            try:
                amiss = _attempt(records, netlink)
            except NodeError as error:
                amiss = [str(error)]
            if not amiss or time.monotonic() >= deadline:
                return amiss
            time.sleep(POLL_SECONDS)


def _attempt(records: Records, netlink: Netlink) -> list[str]:
    amiss = []
    with records.locked():
        kernel = routing.read_kernel(netlink)
        for name, record in records.load().items():
            amiss += [f"{name}: {nic} is not ready" for nic in routing.waiting_for(record, kernel.links)]
            try:
                routing.apply(netlink, routing.difference(record, record["table"], kernel))
            except OSError as error:
                amiss.append(f"{name}: {error}")
    return amiss


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conf_dir", type=Path)
    parser.add_argument("--timeout", type=float, default=600, help="seconds to wait for the links")
    arguments = parser.parse_args()
    amiss = restore(Records(arguments.conf_dir), arguments.timeout)
    sys.stderr.writelines(f"{line}\n" for line in amiss)
    return 1 if amiss else 0
