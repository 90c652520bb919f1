"""What the kernel passes on to the socket that starts the boot unit."""

import socket
from contextlib import closing, suppress

import pytest

from ansible_collections.multinic.gitops.plugins.module_utils import link_events
from lab.netns import Netns, delete

CHANGES = {
    "link set rail mtu 1400": True,
    "address add 10.0.1.2/24 dev rail": True,
    "route add 10.7.0.0/24 dev rail table 20001": True,
    "route add fd77::/64 dev rail table 100": True,
    "rule add from 10.7.0.0/16 lookup 20001": True,
    "link add veth7 type veth": False,
    "address add 10.244.0.1/24 dev peer": False,
    "route add 10.244.0.7 dev rail": False,
    "rule add from 10.244.0.7 lookup 2": False,
    # Last, because the kernel announces it again a moment later.
    "address add fd10::2/64 dev rail": True,
}


@pytest.mark.usefixtures("in_sandbox")
def test_only_changes_to_the_rails_and_our_tables_arrive():
    netns, arrived = Netns("link-events"), {}
    try:
        netns.ip("link add rail index 300 type veth peer name peer", "link set rail up")
        with netns.entered(), closing(socket.socket(socket.AF_NETLINK, socket.SOCK_RAW)) as events:
            assert not link_events.is_listening()
            events.bind((0, link_events.GROUPS))
            assert link_events.is_listening()
            link_events.narrow(events, [300], [100, 20001])
            for change in CHANGES:
                link_events.drain(events)
                netns.ip(change)
                arrived[change] = False
                with suppress(BlockingIOError):
                    arrived[change] = bool(events.recv(1, socket.MSG_DONTWAIT))
    finally:
        delete(netns)
    assert arrived == CHANGES
