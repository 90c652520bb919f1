"""One node of a thousand on eight routed rails, which installs a route to each peer's block on each."""

from __future__ import annotations

import json
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from lab.bench.measure import at_most
from lab.fabric import Fabric, Node
from lab.paths import COLLECTIONS, RUNTIME, LabError

PEERS, RAILS, RUNS = 1000, 8, 5
MODULES = "ansible_collections.multinic.gitops.plugins.modules"


def run() -> Iterator[str]:
    rows: dict[str, list[float]] = {}
    with closing(Fabric(RUNTIME / "routes")) as fabric:
        for number in range(RUNS):
            node = fabric.add_node(f"node-{number}")
            for rail in range(RAILS):
                fabric.plug(node, f"eth{rail}", f"rail{rail}", f"{_address(rail, 0)}/16")
            for title, module, arguments, routes in (
                ("nic_facts, with nothing installed", "nic_facts", {}, 0),
                (f"node_config installs {PEERS * RAILS} routes", "node_config", _order(PEERS), PEERS * RAILS),
                ("nic_facts, which compares them all", "nic_facts", {}, PEERS * RAILS),
                ("node_config, one peer joins", "node_config", _order(PEERS + 1), (PEERS + 1) * RAILS),
            ):
                rows.setdefault(title, []).append(_time(node, module, arguments))
                found = len(node.netns.ip("route show table all proto 177").splitlines())
                if found != routes:
                    raise LabError(f"After {title}, the kernel has {found} routes, not {routes}.")
    medians = {title: statistics.median(seconds) for title, seconds in rows.items()}
    yield from (f"{title:52} {seconds:7.2f} s" for title, seconds in medians.items())
    yield at_most("seconds to install the routes, with Python's start", list(medians.values())[1], 1)


def _time(node: Node, module: str, arguments: dict[str, Any]) -> float:
    """The module's whole process."""
    places = {"conf_dir": str(node.conf_dir), "data_dir": str(node.data_dir), "unit_dir": str(node.unit_dir)}
    request = json.dumps({"ANSIBLE_MODULE_ARGS": places | arguments})
    started = time.monotonic()
    done = subprocess.run(
        [node.python, "-m", f"{MODULES}.{module}"], input=request, cwd=COLLECTIONS, capture_output=True, text=True
    )
    if done.returncode:
        raise LabError(f"{module} failed: {done.stdout[-2000:]}{done.stderr[-2000:]}")
    return time.monotonic() - started


def _order(peers: int) -> dict[str, Any]:
    """For node 0."""
    rails = [
        {
            "index": rail,
            "device": f"eth{rail}",
            "addresses": [_address(rail, 0)],
            "blocks": [_block(rail, 0)],
            "ranges": [f"172.{16 + rail}.0.0/16"],
            "gateways": [],
        }
        for rail in range(RAILS)
    ]
    table = {rail: [[_block(rail, node), _address(rail, node)] for node in range(peers + 1)] for rail in range(RAILS)}
    return {"orders": [{"name": "train", "routing": {"sources": ["172.16.0.0/13"], "rails": rails}, "peers": table}]}


def _address(rail: int, node: int) -> str:
    return f"10.{rail}.{node // 250}.{node % 250 + 1}"


def _block(rail: int, node: int) -> str:
    return f"172.{16 + rail}.{node // 4}.{node % 4 * 64}/26"
