"""100 namespace nodes over Ansible's local connection, against a bare ping task on them."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from lab.apiserver import ApiServer
from lab.bench.fleet import OURS, RAILS, fresh_server, main_job
from lab.bench.measure import at_most, measure, median
from lab.fabric import Fabric
from lab.paths import LabError

NODES = 100


def run() -> Iterator[str]:
    with fresh_server() as api, closing(Fabric(api.home.parent)) as fabric:
        hosts = {f"node-{number}": _join(api, fabric, number) for number in range(1, NODES + 1)}
        command, quick = main_job(api, "node", hosts), ["--extra-vars", "multinic_quick=true"]
        yield measure(api, command).row(f"{NODES} nodes, first run")
        again = median(api, command)
        yield again.row(f"{NODES} nodes, nothing to change")

        playbook = api.home / "ping.yml"
        playbook.write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": [{"ping": None}]}]))
        ping = median(api, [command[0], str(playbook), *command[2:]])
        yield ping.row(f"{NODES} nodes, a ping task")
        yield at_most("no change over ping", again.seconds / ping.seconds, 2)

        yield median(api, command + quick).row(f"{NODES} nodes, quick, nothing to change")
        main_job(api, "node", hosts | {"newcomer": _join(api, fabric, NODES + 1, "newcomer")})
        yield measure(api, command + quick).row(f"{NODES} nodes, quick, one joins and is ready")
        ready = api.call("GET", f"{OURS}/multinicnetworks/train")["status"]["readyNodes"]
        if ready != f"{NODES + 1}/{NODES + 1}":
            raise LabError(f"Only {ready} nodes are ready after the quick run.")


def _join(api: ApiServer, fabric: Fabric, number: int, name: str = "") -> dict[str, Any]:
    """Returns the new node's host variables."""
    node = fabric.add_node(name or f"node-{number}")
    for rail in range(1, RAILS + 1):
        fabric.plug(node, f"eth{rail}", f"rail{rail}", f"10.{rail}.0.{number}/24")
    api.register_node(node.name, node.address)
    return {
        "ansible_connection": "local",
        "ansible_pipelining": True,
        "ansible_python_interpreter": str(node.python),
        "multinic_cni_conf_dir": str(node.conf_dir),
        "multinic_cni_data_dir": str(node.data_dir),
        "multinic_unit_dir": str(node.unit_dir),
        "multinic_rt_tables": str(node.home / "rt_tables"),
    }
