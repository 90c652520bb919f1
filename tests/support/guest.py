"""What runs on the guest kernel. It rebuilds a site's fabric around the node files that a real run has written."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

from ansible_collections.multinic.gitops.plugins.module_utils.node import Node
from lab.fabric import Fabric
from lab.multus_standin import start_pod
from lab.traffic import probe_all, reaches
from tests.support import shapes


def unit_command(node):
    unit = (node.unit_dir / "multi-user.target.wants/multinic-gitops-routes.service").read_text()
    return shlex.split(next(line for line in unit.splitlines() if line.startswith("ExecStart=")).partition("=")[2])


def traffic(home, shape, annotation, nads, switch_routes):
    fabric = Fabric(Path(home))
    getattr(shapes, shape)(fabric)
    pods = [
        start_pod(fabric, node, annotation, lambda _namespace, name: nads.get(name)) for node in fabric.nodes.values()
    ]
    before = reaches(pods[0], pods[2], "net1-0", timeout=1)
    # To these nodes, this is a boot: they have their files, and no routes.
    for node in fabric.nodes.values():
        if any(node.unit_dir.iterdir()):
            with node.netns.entered():
                subprocess.run([*unit_command(node), "--timeout", "20"], check=True)
    fabric.switches.ip(*(f"route add {route['prefix']} via {route['next_hop']}" for route in switch_routes))
    return {"before_routes": before, "probes": [[probe.address, probe.reached] for probe in probe_all(pods)]}


def bond_with_vlan(home):
    fabric = Fabric(Path(home))
    node = fabric.add_node("node-1")
    for port in ("eno1", "eno2"):
        fabric.plug(node, port, "access")
    node.netns.ip(
        "link add tenant-bond up type bond",
        *(f"link set {port} {setting}" for port in ("eno1", "eno2") for setting in ("down", "master tenant-bond")),
        "link add vlan1134 link tenant-bond up type vlan id 1134",
        "address add 10.5.0.1/16 dev vlan1134",
    )
    with node.netns.entered():
        return Node(str(node.conf_dir), str(node.data_dir), None, str(node.home / "rt_tables")).inspect(
            node.home / "sys"
        )["interfaces"]


if __name__ == "__main__":
    job = Path(sys.argv[1])
    request = json.loads(job.read_text())
    function = {"traffic": traffic, "bond_with_vlan": bond_with_vlan}[request.pop("function")]
    job.write_text(json.dumps(function(**request)))
