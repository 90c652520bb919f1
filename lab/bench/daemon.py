"""1,000 nodes with 8 rails on the daemon data plane, against kubectl and kubernetes.core. The cluster side alone."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lab.bench.fleet import OURS, add_nodes, fresh_server, main_job
from lab.bench.measure import at_least, at_most, measure, median

NODES = 1000


def run() -> Iterator[str]:
    with fresh_server() as api:
        add_nodes(api, range(NODES))
        command = main_job(api, "daemon")
        first, again = measure(api, command), median(api, command)
        # The baselines get the IPPools alone: they need not read the nodes, plan, or write the ledger.
        pools = [_as_written(pool) for pool in api.call("GET", f"{OURS}/ippools")["items"]]
        add_nodes(api, range(NODES, NODES + 1))
        join = measure(api, command)
    yield first.row(f"ours, first run, {len(pools)} IPPools")
    yield again.row("ours, nothing to change")
    yield join.row("ours, one node joins")
    yield at_most("writes with nothing to change", again.writes, 0)
    yield at_most("requests with nothing to change", again.requests, 59)

    for title, baseline, targets in (("kubectl", _kubectl, (1, 3)), ("kubernetes.core.k8s", _k8s_task, (5, 10))):
        with fresh_server() as api:
            (api.home / "pools.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": pools}))
            command = baseline(api.home / "pools.json")
            for case, ours, target in zip(("first run", "nothing to change"), (first, again), targets, strict=True):
                theirs = measure(api, command)
                yield theirs.row(f"{title}, {case}")
                yield at_least("times faster", theirs.seconds / ours.seconds, target)


def _as_written(pool: dict[str, Any]) -> dict[str, Any]:
    return pool | {"metadata": {key: pool["metadata"][key] for key in ("name", "labels", "annotations")}}


def _kubectl(objects: Path) -> list[str]:
    return ["kubectl", "apply", "--server-side", "--filename", str(objects)]


def _k8s_task(objects: Path) -> list[str]:
    # From a file, which spares it Jinja.
    task = {"kubernetes.core.k8s": {"src": str(objects)}, "vars": {"ansible_python_interpreter": sys.executable}}
    playbook = objects.with_name("baseline.yml")
    playbook.write_text(json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": [task]}]))
    return ["ansible-playbook", str(playbook)]
