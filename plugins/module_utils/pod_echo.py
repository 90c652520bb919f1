"""What a verification's real pod runs. It has no privilege, and sends from its addresses as an application would."""

from __future__ import annotations

import ipaddress
import resource
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from .contract import PINGS, POD_REQUESTS, POD_SCRATCH, TRANSFERS
from .echo import Echo, round_trips
from .link_tests import LinkTests, rdma_end
from .netlink import Netlink
from .pod_entry import unpack
from .probe import SMALL_PACKET
from .records import read_text

POLL_SECONDS = 0.2
# Enough for ib_write_bw's buffer and queues.
_LOCKED_BYTES = 1 << 20


def verify(own: dict[str, Any], shared: dict[str, Any]) -> dict[str, Any]:
    """Waits for the request to ping, and returns the answer to it."""
    return answer(_await(PINGS))


def transfer(own: dict[str, Any], shared: dict[str, Any]) -> dict[str, Any]:
    """Waits for a `job`, and returns the transfers that it has made of it within `seconds`."""
    request, tests = _await(TRANSFERS), LinkTests(Path(POD_SCRATCH, "links"))
    deadline = time.monotonic() + request["seconds"]
    tests.start(request["job"], request["seconds"])
    while True:
        reply = tests.collect()
        if reply["is_over"] or time.monotonic() > deadline:
            return reply


def _await(name: str) -> dict[str, Any]:
    # The pod's deadline ends the wait.
    while not (text := read_text(Path(POD_REQUESTS, name))):
        time.sleep(POLL_SECONDS)
    return unpack(text)


def answer(request: dict[str, Any]) -> dict[str, Any]:
    """Returns the MTU on each rail whose `addresses` the pod has, and the two packets' times for each of `targets`.

    For the rails in `rdma`, it also has the RDMA device or why there is none.
    """
    with closing(Netlink()) as netlink:
        links = {ipaddress.ip_interface(text).ip: link for link in netlink.links() for text in link.addresses}
    mtus, devices = {}, {}
    for rail, addresses in request["addresses"].items():
        if all(ipaddress.ip_address(address) in links for address in addresses):
            link = links[ipaddress.ip_address(addresses[0])]
            mtus[rail] = link.mtu
            if rail in request["rdma"]:
                devices[rail] = _rdma_end(addresses[0], link.name)
    targets = [target for target in request["targets"] if target["rail"] in mtus]
    echoes = [
        Echo("", target["address"], size, target["source"])
        for target in targets
        for size in (SMALL_PACKET, mtus[target["rail"]])
    ]
    times = iter(round_trips(echoes, patience=1))
    pairs = [[next(times), next(times)] if target["rail"] in mtus else None for target in request["targets"]]
    return {"mtus": mtus, "times": pairs, "rdma": devices}


def _rdma_end(address: str, interface: str) -> dict[str, Any]:
    limit = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
    if limit != resource.RLIM_INFINITY and limit < _LOCKED_BYTES:
        fix = "Raise LimitMEMLOCK to infinity in the container runtime's unit, and restart that unit."
        return {"untested": f"a pod may lock only {limit} bytes. {fix}"}
    return rdma_end(address, interface)
