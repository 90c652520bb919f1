"""Put back what the node's records hold. The boot unit and NetworkManager's dispatcher execute this."""

from __future__ import annotations

import socket
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from . import link_events, managers, networkd, routing
from .contract import Order
from .link_events import Memory
from .link_restore import restore_links, wanted_links
from .netlink import Netlink
from .records import NodeError, Records

POLL_SECONDS = 0.5
# Changes come in bursts, and the network manager goes first.
SETTLE_SECONDS = 0.25


class Attempt(NamedTuple):
    # What a link's or a peer's next change may mend.
    amiss: list[str]
    errors: list[str]


def restore(conf_dir: Path, events: socket.socket | None, is_boot: bool) -> Attempt:
    """Put back what can be put back now. With `events`, it finds out itself which links are as after a boot."""
    outcome, records = Attempt([], []), Records(conf_dir)
    files = managers.Managers(managers.restore_command([sys.executable], conf_dir), records)
    try:
        with closing(Netlink()) as netlink, records.locked():
            held = records.load()
            memory = Memory(conf_dir / managers.PROGRAM / "memory", events) if events else None
            if events and memory:
                _watch(events, held, netlink)
                memory.put("retried", networkd.retry_failed(netlink.links(), memory.get("retried")))
            outcome.amiss.extend(_restore_links(held, records.trial.exists(), netlink, memory, is_boot))
            for name, record in held.items():
                try:
                    outcome.amiss.extend(f"{name}: {nic} is not ready" for nic in _restore_routes(record, netlink))
                except OSError as error:
                    outcome.amiss.append(f"{name}: {error}")
            kernel = routing.read_kernel(netlink)
            routing.apply(netlink, routing.Difference([], [], [], routing.superseded_rules(held.values(), kernel)))
            files.apply(files.difference(held, kernel))
            files.reload()
    except (NodeError, OSError) as error:
        outcome.errors.append(str(error))
    return outcome


def _watch(events: socket.socket, held: dict[str, Order], netlink: Netlink) -> None:
    """Set what the next start is for. A NIC that is absent can come with any number."""
    tables = [record["table"] for record in held.values() if record["routing"]]
    # Wide open meanwhile, or a NIC that is replaced just now would never be heard of again.
    link_events.narrow(events, None, tables)
    numbers, wanted = {link.name: link.number for link in netlink.links()}, managers.devices(held)
    if numbers.keys() >= set(wanted):
        link_events.narrow(events, [numbers[name] for name in wanted], tables)


def _restore_links(
    held: dict[str, Order], is_on_trial: bool, netlink: Netlink, memory: Memory | None, is_boot: bool
) -> list[str]:
    known = memory.get("links") if memory else [] if is_boot else [link.number for link in netlink.links()]
    known, amiss = restore_links(wanted_links(held), known, is_on_trial, netlink)
    if memory:
        memory.put("links", known)
    return amiss


def _restore_routes(record: Order, netlink: Netlink) -> list[str]:
    """Returns the NICs that must wait."""
    kernel = routing.read_kernel(netlink)
    waiting = routing.waiting_for(record, kernel.links)
    changes = routing.difference(record, record["table"], kernel)
    ready = {link.number for link in kernel.links if link.name not in waiting}
    possible = [(route, onlink) for route, onlink in changes.put_routes if route.hops[0].link in ready]
    routing.apply(netlink, changes._replace(put_routes=possible))
    return waiting


def main() -> int:
    import argparse  # Visits do without it.

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conf_dir", type=Path)
    parser.add_argument("--timeout", type=float, default=600, help="seconds to wait for the links")
    parser.add_argument("--once", action="store_true", help="leave a link that is not ready to the next event")
    arguments = parser.parse_args()
    events, deadline = link_events.passed_socket(), time.monotonic() + arguments.timeout
    if events:
        time.sleep(SETTLE_SECONDS)
        link_events.drain(events)
    is_once = bool(arguments.once or events)
    outcome = restore(arguments.conf_dir, events, is_boot=not is_once)
    while any(outcome) and not is_once and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
        outcome = restore(arguments.conf_dir, None, is_boot=True)
    sys.stderr.writelines(f"{line}\n" for line in outcome.amiss + outcome.errors)
    return 1 if outcome.errors or (outcome.amiss and not is_once) else 0
