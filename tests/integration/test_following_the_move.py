"""Advice for pods from before the move off the daemon. `daemon_pod` writes what upstream would. host-local is real."""

import shutil

import pytest

from lab.paths import LabError
from tests.integration.test_dropping_the_daemon import (  # noqa: F401
    NEW,
    OLD,
    allocate,
    daemon_pod,
    no_policy_is_left,
    pool_names,
    seeds,
)

pytestmark = pytest.mark.slow


def test_the_pods_of_a_node_that_has_rebooted_are_recreated_one_by_one(site):
    def recreate(name):
        site.delete_pod(name)
        (pod,) = site.attach(nodes=["node-1"])
        addresses = pod.addresses("net1-0") + pod.addresses("net1-1")
        site.add_pod(name, "node-1", site.status()["podAnnotation"], addresses=addresses, phase="Running")
        return addresses

    site.given(OLD)
    daemon_pod(site, "a", 1)
    daemon_pod(site, "b", 2)
    assert "recreate any whose node reboots" in site.given(NEW).warnings

    # The reboot takes the leases, and the kubelet asks the daemon again.
    shutil.rmtree(site.fabric.nodes["node-1"].data_dir)
    with pytest.raises(LabError, match="The pool is stopped"):
        allocate(site, "b", 3)
    # It gets the addresses that the other pod's status still names.
    first = recreate("b")
    assert first == ["192.168.0.1", "192.168.64.1"]
    assert "The daemon stays for 1 pod (default/a)" in site.given(NEW).warnings

    second = recreate("a")
    assert "The daemon stays" not in site.given(NEW).warnings
    assert (seeds(site), pool_names(site), site.status()["readyNodes"]) == ([], (), "3/3")
    assert sorted(site.inspect("node-1")["leases"]["train"]) == sorted({*first, *second})
    assert len({*first, *second}) == 4
