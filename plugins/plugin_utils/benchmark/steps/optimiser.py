"""The next sample to try, from optuna. A study is rebuilt from the stored trials each time, so it needs no storage."""

from __future__ import annotations

from typing import Any

from ...engine.findings import missing_library
from ..progress import RANDOM_TRIALS
from ..search_space import Range, Sample, Space


def suggest(space: Space, history: list[tuple[Sample, float | None]], minimize: bool, seed: int) -> Sample:
    try:
        # Here, because it is slow to import and most runs have no use for it.
        import optuna
    except ImportError:
        raise missing_library("optuna") from None
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    kinds = optuna.distributions
    distributions: dict[str, Any] = {
        name: kinds.CategoricalDistribution(found)
        if not isinstance(found, Range)
        else kinds.IntDistribution(int(found.low), int(found.high), step=int(found.step))
        if found.is_whole
        else kinds.FloatDistribution(found.low, found.high)
        for name, found in space.items()
    }
    sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed % 2**32)
    study = optuna.create_study(direction="minimize" if minimize else "maximize", sampler=sampler)
    scores = [value for _sample, value in history if value is not None]
    for sample, value in history if scores else ():
        # A sample that broke the job counts as the worst so far, which steers the search away from it.
        score = (max if minimize else min)(scores) if value is None else value
        parameters = {name: _read(space[name], text) for name, text in sample.items()}
        study.add_trial(optuna.trial.create_trial(params=parameters, distributions=distributions, value=score))
    drawn = study.ask(distributions).params
    return {name: f"{value:.2f}" if isinstance(value, float) else str(value) for name, value in drawn.items()}


def _read(dimension: Range | tuple[str, ...], text: str) -> Any:
    return text if not isinstance(dimension, Range) else int(text) if dimension.is_whole else float(text)
