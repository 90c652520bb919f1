"""Namespace nodes over Ansible's local connection and over SSH, against a bare ping task on them."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from statistics import median_low
from typing import Any, NamedTuple

from lab import sandbox, sshd
from lab.apiserver import ApiServer
from lab.bench.fleet import OURS, RAILS, fresh_server, main_job, one_task
from lab.bench.measure import at_most, measure
from lab.fabric import Fabric
from lab.paths import LabError

LOCAL_NODES, SSH_NODES, RUNS = 100, 20, 3

# Its default. Each command has a directory of its own for the connections, and so starts with none.
ANSIBLES_SSH_ARGS = "-C -o ControlMaster=auto -o ControlPersist=60s"


class Seconds(NamedTuple):
    first: float
    again: float
    ping: float


def run() -> Iterator[str]:
    yield from _compare(LOCAL_NODES, over_ssh=False)
    if sandbox.has_real_root() and sshd.is_installed():
        yield from _compare(SSH_NODES, over_ssh=True)
    else:
        yield "Not measured over SSH, which needs root and what `make test` installs."


def _compare(count: int, over_ssh: bool) -> Iterator[str]:
    fleets = [_on_a_new_fleet(count, over_ssh) for _run in range(RUNS)]
    first, again, ping = (median_low(times) for times in zip(*fleets, strict=True))
    title = f"{count} nodes{' over SSH' if over_ssh else ''}"
    yield f"{title}: first run {first:.1f} s, nothing to change {again:.1f} s, a ping task {ping:.1f} s"
    yield at_most("first run over ping", median_low(fleet.first / fleet.ping for fleet in fleets), 1.5)
    yield at_most("no change over ping", median_low(fleet.again / fleet.ping for fleet in fleets), 0.75)


def _on_a_new_fleet(count: int, over_ssh: bool) -> Seconds:
    with fresh_server() as api, closing(Fabric(api.home.parent)) as fabric, ExitStack() as stack:
        hosts = {f"node-{number}": _join(api, fabric, number) for number in range(1, count + 1)}
        if over_ssh:
            servers = stack.enter_context(closing(sshd.SshServers(fabric)))
            for name, node in fabric.nodes.items():
                hosts[name] |= servers.variables(node) | {"ansible_python_interpreter": sys.executable}
                hosts[name]["ansible_ssh_args"] += f" {ANSIBLES_SSH_ARGS}"
        command = main_job(api, "node", hosts)
        commands = (command, command, one_task(api, "ping", "all"))
        seconds = Seconds(*(measure(api, one).seconds for one in commands))
        ready = api.call("GET", f"{OURS}/multinicnetworks/train")["status"]["readyNodes"]
    if ready != f"{count}/{count}":
        raise LabError(f"Only {ready} nodes are ready.")
    return seconds


def _join(api: ApiServer, fabric: Fabric, number: int) -> dict[str, Any]:
    """Returns the new node's host variables."""
    node = fabric.add_node(f"node-{number}")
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
