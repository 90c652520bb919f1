"""Transfers between real pods that take whole NICs, on real kubelets. Multus is the stand-in."""

from lab import images
from tests.integration.test_verify_links import RAILS, throttle
from tests.playbooks.test_verify_in_full_lab import IMAGE, site  # noqa: F401
from tests.support.admission import admit, pod
from tests.support.builders import network, plugin


def admitted(lab):
    answer = admit(lab.api, pod("train"))
    # Until the mutating policy is in force, the validating one may deny it.
    return {} if isinstance(answer, str) else answer["metadata"]["annotations"]


def test_pods_that_take_the_nics_measure_them_and_find_a_throttled_link(full_lab, site):  # noqa: F811
    lab = full_lab
    lab.load(images.python(IMAGE))
    # With sbr, a pod has routes only for what it sends from its own address.
    site.given(network(rails=RAILS[:1], plugin=plugin("host-device"), chainedPlugins=[{"type": "sbr"}]))
    lab.wait("the policy", lambda: "train-0@" in str(admitted(lab)))
    for node, nic, megabits in zip(lab.fabric.nodes.values(), ("eth1", "ens5f0"), (40, 2), strict=True):
        throttle(lab.fabric.switches, lab.fabric.port_of(node, nic), megabits)
    result, results = site.verify(verify_pods=True, pod_image=IMAGE, verify_bandwidth=True, verify_slow_percent=50)

    (rail,) = results["networks"][0]["rails"]
    rates = {one["receiver"]: one.get("mbps") for one in rail["transfers"]}
    assert [cell["state"] for cell in rail["nodes"].values()] == ["path"] * 2, result.failures
    assert 0 < rates["node-2"] < 4 < rates["node-1"] < 80
