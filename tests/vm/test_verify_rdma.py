"""The verify playbook on RDMA rails. Real: the playbook, the CNI plugins, soft-RoCE and ib_write_bw.

Stand-ins: lab/vm/kubelet.py runs the pods. A NIC's own RDMA device serves every macvlan on it, and soft-RoCE cannot.
So a wrapper around the macvlan plugin gives each interface a soft-RoCE device of its own.
"""

import json
from contextlib import ExitStack, closing

import pytest

from lab.vm.guest import PATIENCE, RAILS
from lab.vm.kubelet import GuestKubelet
from tests.integration.test_verify_links import states, throttle
from tests.support.rdma import offer
from tests.vm.test_one_manifest import SHARED, manifests, served, vfs_of

BIN_DIR = "/opt/cni/soft-roce"
WRAPPER = """\
#!/bin/sh
set -e
"$CNI_PATH/real"
[ "$CNI_COMMAND" != ADD ] || nsenter --net="$CNI_NETNS" rdma link add "rxe$$" type rxe netdev "$CNI_IFNAME" >&2
"""
ROCE = "ipproto udp dport 4791 blackhole"


@pytest.fixture(scope="module")
def fleet(servers):
    for guest in servers.guests:
        offer(servers, guest.name, *SHARED, *(f"example.com/vf{rail}" for rail in RAILS))
    shared, own = manifests(servers)
    # Its pods have routes only for what they send from their own addresses.
    own["spec"]["chainedPlugins"] = [{"type": "sbr"}]
    yield from served(servers, (shared, own))


@pytest.fixture
def verify(fleet):
    script = f"rm -rf {BIN_DIR}; cp -al /opt/cni/bin {BIN_DIR}; cd {BIN_DIR}; mv macvlan real; cat >macvlan; chmod +x *"
    fleet.each(lambda guest: guest.run(script, WRAPPER))

    def run(status, **variables):
        places = {"multinic_cni_bin_dir": BIN_DIR, "multinic_verify_dir": str(fleet.home)}
        output = fleet.playbook("verify", status, **places, **variables)
        return output, json.loads((fleet.home / "multinic-verify.json").read_text())

    return run


def test_through_pods_rdma_is_measured_on_shared_nics_and_on_vfs_and_a_rail_that_drops_it_fails(fleet, verify):
    with ExitStack() as stack:
        for guest in fleet.guests:
            # That its VFs can do RDMA is known from the NIC. A probe's own device comes before this one by name.
            for nic in guest.nics:
                guest.run(f"rdma link add whole-{nic} type rxe netdev {nic}")
                stack.callback(guest.run, f"rdma link delete whole-{nic}")
            stack.enter_context(closing(GuestKubelet(guest, fleet.api, vfs_of(fleet, guest))))
        fleet.fabric.switches.ip(f"rule add {ROCE}")
        stack.callback(fleet.fabric.switches.ip, f"rule delete {ROCE}")
        pods = {"multinic_transport": "pod", "multinic_pod_image": "guest", "multinic_pod_timeout": PATIENCE}
        # The two directions' rates depend on the machine's load.
        rates = {"multinic_verify_bandwidth": True, "multinic_verify_slow_percent": 0}
        output, results = verify(2, multinic_verify_pods=True, **pods, **rates)

    assert sorted(network["name"] for network in results["networks"]) == ["own", "shared"], output
    for network in results["networks"]:
        flat, routed = network["rails"]
        assert [cell["state"] for cell in flat["nodes"].values()] == ["ok"] * 2, output
        assert (flat["test"], [one["mbps"] > 0 for one in flat["transfers"]]) == ("RDMA", [True] * 2)
        assert [cell["state"] for cell in routed["nodes"].values()] == ["path"] * 2, output
        assert routed["nodes"]["node-1"]["detail"].startswith("Pings pass, and RDMA fails to and from node-2")
    assert results["pods"] == {"own": 2}


def test_a_router_that_passes_pings_and_drops_roce_fails_its_rail(fleet, verify):
    fleet.fabric.switches.ip(f"rule add {ROCE}")
    try:
        output, results = verify(2)
    finally:
        fleet.fabric.switches.ip(f"rule delete {ROCE}")
    assert (states(results, 0), states(results, 1)) == (["ok"] * 2, ["path"] * 2), output
    assert results["networks"][0]["rails"][0]["test"] == "RDMA"
    assert "Pings pass, and RDMA fails to and from node-2" in output


def test_rdma_bandwidth_is_measured_and_a_throttled_link_is_slow(fleet, verify):
    port = fleet.guests[1].port(0)
    throttle(fleet.fabric.switches, port, 2)
    try:
        output, results = verify(2, multinic_verify_bandwidth=True, multinic_verify_slow_percent=30)
    finally:
        throttle(fleet.fabric.switches, port, 10_000)
    slow, back, *others = (one for rail in results["networks"][0]["rails"] for one in rail["transfers"])
    assert (slow["receiver"], states(results, 0)) == ("node-2", ["path"] * 2), output
    assert slow["mbps"] < 3
    assert min(one["mbps"] for one in (back, *others)) > slow["mbps"]
