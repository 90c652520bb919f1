"""The benchmark role's optimiser against random search, on an objective whose best is known."""

from __future__ import annotations

import random
from statistics import median

from ansible_collections.multinic.gitops.plugins.plugin_utils.benchmark.search_space import Range, Sample, read_space
from ansible_collections.multinic.gitops.plugins.plugin_utils.benchmark.steps.optimiser import suggest

SPACE = read_space(
    {
        "sysctl.int": "vm.swappiness=0,100,10\nvm.dirty_ratio=0,100,10\nnet.core.netdev_max_backlog=1000,250000,2000",
        "cpu.float": "load_threshold=0,1",
        "vm.set": "transparent_hugepages=always,madvise,never",
    },
    "the bench",
)
# Each parameter's best value and the width of its range.
_BEST = {
    "sysctl/vm.swappiness": (10, 100),
    "sysctl/vm.dirty_ratio": (60, 100),
    "sysctl/net.core.netdev_max_backlog": (181_000, 249_000),
    "cpu/load_threshold": (0.3, 1),
}


def loss(sample: Sample) -> float:
    """0 at the best sample."""
    distance = sum(((float(sample[name]) - best) / width) ** 2 for name, (best, width) in _BEST.items())
    return 100 * distance + (0 if sample["vm/transparent_hugepages"] == "madvise" else 10)


def tuned_loss(seed: int, trials: int) -> float:
    """Each sample comes from the stored trials alone, as after a restart."""
    history: list[tuple[Sample, float | None]] = []
    for number in range(trials):
        sample = suggest(SPACE, history, True, seed * 1000 + number)
        history.append((sample, loss(sample)))
    return min(loss(sample) for sample, _value in history)


def random_loss(seed: int, trials: int) -> float:
    draw = random.Random(seed)

    def value(found: Range | tuple[str, ...]) -> str:
        if isinstance(found, Range):
            return str(found.low + found.step * draw.randint(0, round((found.high - found.low) / found.step)))
        return draw.choice(found)

    return min(loss({name: value(found) for name, found in SPACE.items()}) for _trial in range(trials))


def run() -> list[str]:
    lines = []
    for trials in (30, 100):
        pairs = [(tuned_loss(seed, trials), random_loss(seed, trials)) for seed in range(20)]
        ours, theirs = (median(column) for column in zip(*pairs, strict=True))
        wins = sum(tuned < drawn for tuned, drawn in pairs)
        lines.append(
            f"{trials} trials: median loss {ours:.2f}, random search {theirs:.2f}; better on {wins} of 20 seeds"
        )
    return lines
