"""How a run grows from 4 nodes to 5,000, with 8 rails each. The cluster side alone."""

from __future__ import annotations

import json
from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

from lab.apiserver import ApiServer
from lab.bench.fleet import OURS, RAILS, add_nodes, fresh_server, main_job, one_task
from lab.bench.measure import Figures, at_most, measure, middle
from lab.paths import LabError

ETCD_LIMIT_KIB, RUNS = 1536, 3


class Size(NamedTuple):
    first: Figures
    again: Figures
    join: Figures
    largest_kib: int
    # ansible-playbook with one debug task.
    floor: Figures
    again_over_floor: float
    join_over_floor: float


def run() -> Iterator[str]:
    for data_plane, counts in (("node", (4, 500, 1000, 5000)), ("daemon", (500, 5000))):
        sizes = {}
        for count in counts:
            size = sizes[count] = _at(count, data_plane)
            for case, figures in zip(("first run", "nothing to change", "one node joins"), size[:3], strict=True):
                yield figures.row(f"{data_plane}, {count} nodes, {case}")
        if 1000 in sizes:
            yield from _over_the_floor(sizes[4], sizes[5000])
            yield at_most("first run, 1,000 nodes over 4", sizes[1000].first.seconds / sizes[4].first.seconds, 3)
            yield at_most("no change, 1,000 nodes over 4", sizes[1000].again.seconds / sizes[4].again.seconds, 3)
            yield at_most(
                "writes for a join, 5,000 nodes over 1,000", sizes[5000].join.writes / sizes[1000].join.writes, 1
            )
        small, large = sizes[500], sizes[5000]
        peak = max(figures.mebibytes for figures in large[:3])
        yield at_most("first run, 5,000 nodes over 500", large.first.seconds / small.first.seconds, 10)
        yield at_most("no change, 5,000 nodes over 500", large.again.seconds / small.again.seconds, 10)
        yield at_most("memory, 5,000 nodes over 500", peak / max(figures.mebibytes for figures in small[:3]), 10)
        yield at_most("MiB at 5,000 nodes", peak, 1023)
        yield at_most("largest object, KiB", max(size.largest_kib for size in sizes.values()), ETCD_LIMIT_KIB * 0.6)


def _over_the_floor(small: Size, large: Size) -> Iterator[str]:
    yield small.floor.row("the floor: one debug task")
    yield at_most("no change at 4 nodes, over the floor", small.again_over_floor, 2)
    yield at_most("no change at 5,000 nodes, over the floor", large.again_over_floor, 6)
    yield at_most("MiB for that", large.again.mebibytes, 399)
    yield at_most("a join at 5,000 nodes, over the floor", large.join_over_floor, 10)


def _at(count: int, data_plane: str) -> Size:
    with fresh_server() as api:
        add_nodes(api, range(count))
        command, debug = main_job(api, data_plane), one_task(api, "debug", "localhost")
        first, joins = measure(api, command), []
        # A machine's speed drifts within seconds, so each run has its own floor.
        repeats = [(measure(api, command), measure(api, debug)) for _run in range(RUNS)]
        for number in range(count, count + RUNS):
            add_nodes(api, range(number, number + 1))
            joins.append((measure(api, command), measure(api, debug)))
        _check_served(api, count + RUNS, [run for run, _floor in repeats])
        stored = [
            obj for plural in ("cidrs", "multinicnetworks") for obj in api.call("GET", f"{OURS}/{plural}")["items"]
        ]
    largest = max(len(json.dumps(obj, separators=(",", ":"))) for obj in stored) >> 10
    again, floor = map(middle, zip(*repeats, strict=True))
    return Size(first, again, middle(run for run, _floor in joins), largest, floor, _ratio(repeats), _ratio(joins))


def _check_served(api: ApiServer, nodes: int, repeats: list[Figures]) -> None:
    """A run that does too little would be fast."""
    rails = api.call("GET", f"{OURS}/multinicnetworks/train")["status"]["computeResults"]
    if [rail["numOfHosts"] for rail in rails] != [nodes] * RAILS:
        raise LabError(f"Not all of the {nodes} nodes have their blocks: {rails}")
    if any(run.writes for run in repeats):
        raise LabError("A run with nothing to change has written.")


def _ratio(pairs: list[tuple[Figures, Figures]]) -> float:
    return median(run.seconds / floor.seconds for run, floor in pairs)
