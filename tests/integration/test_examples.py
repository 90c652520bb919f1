import re
import subprocess

import pytest
import yaml

from lab.paths import CHECKOUT
from tests.support import shapes
from tests.support.builders import network, sized
from tests.support.rdma import offer

EXAMPLES = CHECKOUT / "examples"


@pytest.mark.parametrize(
    ("name", "shape"),
    [("train", "two_rails"), ("by-name", "unaddressed"), ("routed-rdma", "unaddressed"), ("routed", "point_to_point")],
)
def test_an_example_network_converges_on_its_fabric(bare_site, name, shape):
    site = bare_site.build(getattr(shapes, shape))
    path = EXAMPLES / f"networks/{name}.yml"
    rails = yaml.safe_load(path.read_text())["spec"].get("rails", ())
    for node in site.fabric.nodes:
        offer(site, node, *(rail["resourceName"] for rail in rails if "resourceName" in rail))
    (served,) = site.converge(str(path)).report.data["networks"]
    assert (served["ready_nodes"], len(served["rails"])) == (3, 2)


def test_a_network_is_rewritten_with_a_capacity_and_no_node_is_touched(site):
    site.given(network())

    result = site.converge(sized(3, 50))

    assert (result.batches, "ipam" in site.get("multinicnetworks")["spec"]) == ([], False)
    assert "Room in train: 4 rails of 64 nodes, and 254 pods on each node" in result.report.lines
    assert site.run().changes == {}
    site.add_node("node-4")
    assert "Keep spec.capacity at {rails: 4, nodes: 64}" in site.run(sized(2, 50)).failures
    assert site.blocks()[0, "node-4"] == "192.168.3.0/24"


def test_the_readmes_manifest_is_the_demos():
    quoted = re.search(r"```yaml\n(apiVersion.*?)```", (CHECKOUT / "README.md").read_text(), re.DOTALL)[1]
    assert yaml.safe_load(quoted) == yaml.safe_load((EXAMPLES / "networks/train.yml").read_text())


def test_the_nccl_job_is_valid_and_asks_for_what_its_network_has(bare_site):
    site, path = bare_site.build(shapes.unaddressed), EXAMPLES / "nccl-job.yml"
    site.given(str(EXAMPLES / "networks/by-name.yml"))
    subprocess.run(
        ["kubectl", f"--kubeconfig={site.api.kubeconfig}", "create", "--dry-run=server", "-f", path], check=True
    )

    pod = list(yaml.safe_load_all(path.read_text()))[1]["spec"]["template"]
    assert pod["metadata"]["annotations"]["k8s.v1.cni.cncf.io/networks"] == site.status("roce")["podAnnotation"]
    resources = {rail["resourceName"] for rail in site.get("multinicnetworks", "roce")["spec"]["rails"]}
    assert resources < pod["spec"]["containers"][0]["resources"]["limits"].keys()
    assert "NCCL_IB_GID_INDEX" not in path.read_text()
