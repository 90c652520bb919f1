"""The seeded fault suite: the real API server behind a proxy that fails requests."""

import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext, suppress

import pytest

from ansible_collections.multinic.gitops.plugins.module_utils import netlink, node_diff, persistence, records
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.api import client
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.api.credentials import connect
from ansible_collections.multinic.gitops.plugins.plugin_utils.engine.findings import RunError
from lab.fabric import two_rails
from tests.support.builders import network
from tests.support.proxy import Fault, no_hook
from tests.support.site import LEASE, Site
from tests.support.sweeps import sweep

TRAIN = network(vlanMode="l3")
OTHER = network("other", subnet="172.20.0.0/16")
THIRD = network("third", subnet="172.21.0.0/16", masterNets=["10.0.1.0/24"])
# Of the kills, so that no worker is left alone with a long test.
SHARES = 8
LISTS = [
    "multinicnetworks",
    "deviceclasses",
    "hostinterfaces",
    "cidrs",
    "network-attachment-definitions",
    "namespaces",
    "nodes",
    "pods",
]
PASSING = [
    Fault(429, {"Retry-After": "1"}),
    Fault(500),
    Fault(503),
    Fault(),
    Fault(after_commit=True),
    Fault(504, after_commit=True),
]


def busy_day(site):
    """The next run, given TRAIN and THIRD, adds a node and a network, and removes one of each."""
    site.given(TRAIN, OTHER)
    site.add_node("node-0")
    return site.blocks()


def next_run(site, **options):
    return site.run(TRAIN, THIRD, decommission_nodes=["node-2"], **options)


def assert_recovers(site, before):
    site.proxy.before = no_hook
    site.assert_no_address_is_out_twice()
    site.expire_lease()
    assert next_run(site).failures == ""
    assert_is_done(site, before)


def assert_is_done(site, before):
    site.proxy.before = no_hook
    again = next_run(site)
    assert (again.failures, again.changes) == ("", {})
    site.assert_no_address_is_out_twice()
    assert {key: block for key, block in before.items() if key[1] != "node-2"}.items() <= site.blocks().items()
    assert site.nads() == ["default/third-0", "default/train-0", "default/train-1"]
    assert {name: (len(site.files(name)), len(site.routes(name))) for name in site.fabric.nodes} == {
        "node-0": (3, 4),
        "node-1": (3, 4),
        "node-2": (0, 0),
        "node-3": (3, 4),
    }


class Killed(BaseException):
    pass


@pytest.mark.slow
@pytest.mark.parametrize("share", range(SHARES))
def test_a_kill_at_every_write_to_the_cluster_or_a_node(api, monkeypatch, share):
    """In this process, so that every write can be tried. tests/playbooks kills real processes."""
    allowance, lock = [None], threading.Lock()

    def mortal(function, is_write):
        def wrapper(*arguments, **options):
            with lock:
                if allowance[0] is not None:
                    allowance[0] -= is_write(*arguments)
                    if allowance[0] < 0:
                        raise Killed
            return function(*arguments, **options)

        return wrapper

    monkeypatch.setattr(
        client.Client, "_send", mortal(client.Client._send, lambda _self, method, *_rest: method != "GET")
    )
    for owner, name in [
        (netlink.Netlink, "_change"),
        *((module, "write_atomically") for module in (node_diff, records, persistence)),
        (records.Path, "unlink"),
    ]:
        monkeypatch.setattr(owner, name, mortal(getattr(owner, name), lambda *_arguments: True))

    for writes in range(share, 500, SHARES):
        with closing(Site(api)) as site:
            before = busy_day(site.build(two_rails))
            allowance[0] = writes
            with suppress(Killed):
                next_run(site)
            survived, allowance[0] = allowance[0] >= 0, None
            assert_recovers(site, before)
        if survived:
            break
    assert 50 < writes < 490


@pytest.mark.parametrize("seed", sweep(range(8), every=3))
def test_passing_faults_are_retried(site, seed):
    before, streaks = busy_day(site), {}

    def flaky(request):
        # Seeded by request, so that threads do not change the outcome. Never more in a row than a client retries.
        count = streaks[request.method, request.path] = streaks.get((request.method, request.path), 0) + 1
        draw = random.Random(f"{seed} {request.method} {request.path} {count}")
        return draw.choice(PASSING) if count % 4 and draw.random() < 0.4 else None

    site.proxy.before = flaky
    assert next_run(site).failures == ""
    assert_is_done(site, before)
    assert max(streaks.values()) > 1


@pytest.mark.parametrize("seed", sweep(range(12), every=3))
def test_lasting_faults_leave_a_state_that_the_next_run_completes(site, seed):
    before = busy_day(site)

    def broken(request):
        draw = random.Random(f"{seed} {request.method} {request.path}")
        is_hit = request.is_write and not request.is_lease and draw.random() < 0.3
        return draw.choice([*PASSING, Fault(403), Fault(409), Fault(422)]) if is_hit else None

    site.proxy.before = broken
    with suppress(RunError):
        next_run(site)
    assert_recovers(site, before)


def test_a_failed_list_aborts_the_run_before_any_write(site):
    busy_day(site)
    refusals = [Fault(403), Fault(404), Fault(500), Fault()]
    nonsense = [Fault(200, body=b'{"kind": "Status"}'), Fault(200, body=b'{"items": [')]
    for fault, plural in itertools.product(refusals + nonsense, LISTS):
        site.proxy.requests.clear()
        site.proxy.before = lambda request, fault=fault, plural=plural: fault if f"/{plural}?" in request.path else None
        with pytest.raises(RunError, match=plural):
            next_run(site, release_after=0)
        assert site.proxy.writes() == [], (fault, plural)


@pytest.mark.parametrize(
    ("fault", "times", "aborts"), [(Fault(410), 2, False), (Fault(410), 99, True), (Fault(500), 99, True)]
)
def test_a_list_is_whole_or_it_fails(site, monkeypatch, fault, times, aborts):
    site.given(TRAIN)
    monkeypatch.setattr(client, "PAGE_SIZE", 2)
    count = itertools.count()
    site.proxy.before = lambda request: (
        fault if "/nodes?" in request.path and "continue=" in request.path and next(count) < times else None
    )
    site.proxy.requests.clear()
    with pytest.raises(RunError, match="Cannot list nodes") if aborts else nullcontext():
        assert site.run(TRAIN, release_after=0).changes == {}
    assert (site.proxy.writes(), next(count) > 2) == ([], True)


def test_retries_back_off_and_honour_retry_after(site):
    faults, waits = [Fault(500), Fault(), Fault(502), Fault(429, {"Retry-After": "7"})], []
    site.proxy.before = lambda request: faults.pop(0) if faults else None
    api = client.Client(connect({"host": site.proxy.url, "api_key": site.api.token}), 30, waits.append)
    assert api.get("/api/v1/nodes/node-1")["kind"] == "Node"
    assert waits[0] < waits[1] < waits[2] < waits[3] == 7


def test_a_server_that_never_answers_times_out(site):
    released = threading.Event()
    site.proxy.before = lambda request: released.wait(60) and Fault()
    api = client.Client(connect({"host": site.proxy.url, "api_key": site.api.token}), 0.05, lambda seconds: None)
    with pytest.raises(RunError, match="timed out"):
        api.get("/api/v1/nodes/node-1")
    released.set()


@pytest.fixture
def other_namespace(api):
    """For a second Lease, which the site does not know to delete."""
    yield "kube-public"
    api.call("DELETE", LEASE.replace("kube-system", "kube-public"))


@pytest.mark.parametrize("seed", sweep(range(6), every=3))
@pytest.mark.parametrize("lease_works", [True, False])
def test_two_runs_at_once(site, other_namespace, seed, lease_works):
    """Each sees another newcomer, so both want the same free block. With a Lease each, preconditions must do."""
    site.given(TRAIN)
    before, jitter = site.blocks(), random.Random(seed)
    for name in ("node-4", "node-5"):
        site.add_node(name)

    def interfere(_request):
        time.sleep(jitter.random() / 100)

    def run(newcomer, namespace):
        limit = ["node-1", "node-2", "node-3", newcomer]
        return site.run(TRAIN, limit=limit, lease_wait=5000, lease_namespace=namespace).failures

    site.proxy.before = interfere
    with ThreadPoolExecutor(2) as pool:
        failures = list(
            pool.map(run, ("node-4", "node-5"), ("kube-system", "kube-system" if lease_works else other_namespace))
        )

    assert not lease_works or failures == ["", ""]
    site.assert_no_address_is_out_twice()
    site.converge(TRAIN)
    assert before.items() <= site.blocks().items()
    assert [len(site.routes(name)) for name in site.fabric.nodes] == [8] * 5
