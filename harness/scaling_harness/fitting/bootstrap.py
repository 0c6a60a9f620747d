"""Refitting on resamples of the runs."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from scaling_harness.contracts.runs import Array, Rows, Runs
from scaling_harness.errors import FitFailed, HarnessError, NotApplicable
from scaling_harness.fitting.descent import descend
from scaling_harness.fitting.problem import Problem
from scaling_harness.fitting.search import canonical, search

if TYPE_CHECKING:
    from scaling_harness.fitting.fit import Fit

BATCH = 60_000  # resamples x runs held at once
MAX_RESAMPLES = 1_000_000
MIN_CLUSTERS = 4


def bootstrap(fit: "Fit", resamples: int, seed: int) -> pd.DataFrame:
    """Runs in one `cluster` are drawn together."""
    if not 1 <= resamples <= MAX_RESAMPLES:
        raise HarnessError(f"Ask for 1 to {MAX_RESAMPLES:,} resamples, not {resamples}.")
    runs, rng = canonical(fit.runs), np.random.default_rng([seed, 2])
    unit = np.arange(len(runs))
    if "cluster" in runs and len(np.unique(runs["cluster"])) >= MIN_CLUSTERS:
        unit = np.unique(runs["cluster"], return_inverse=True)[1]
    units = int(unit.max()) + 1
    draws = (rng.integers(units, size=units) for _ in range(resamples))
    return reweighted(fit, runs, (np.bincount(draw, minlength=units)[unit] for draw in draws))


def reweighted(fit: "Fit", runs: Runs, counts: Iterator[Rows]) -> pd.DataFrame:
    """Parameters for each way of counting the runs, each descending from the fit's own optimum."""
    frames = []
    if not fit.law.fit:
        problem = Problem(fit.law, fit.objective, runs, seed=fit.seed, bounds=fit.optimizer.bounds)
        if problem.names and not (problem.criterion.pairs or problem.criterion.finish):
            while batch := list(islice(counts, max(1, BATCH // len(runs)))):
                frames.append(_together(fit, problem, np.array(batch, dtype=np.float64)))
    frames = frames or [pd.DataFrame([_alone(fit, runs, row) for row in counts])]
    return pd.concat(frames, ignore_index=True).reindex(columns=list(fit.params))


def _together(fit: "Fit", problem: Problem, counts: Array) -> pd.DataFrame:
    """A resample is a reweighting, so a whole batch of them descends as one."""
    with np.errstate(all="ignore"):
        start = problem.locate(fit.params).clip(problem.lower, problem.upper)
        starts = np.tile(start, (len(counts), 1))
        ends, values = descend(problem, starts, counts=counts, warm=True, tolerance=1e-8)
        frame = pd.DataFrame(problem.space.params(ends))
    frame[~np.isfinite(values) | (np.count_nonzero(counts, axis=1) < len(start))] = np.nan
    return frame


def _alone(fit: "Fit", runs: Runs, counts: Rows) -> dict[str, float]:
    resample = runs.take(np.repeat(np.arange(len(runs)), counts))
    try:
        return search(
            fit.law, fit.objective, fit.optimizer, resample, fit.seed, fit.solution
        ).params
    except (NotApplicable, FitFailed):
        return dict.fromkeys(fit.params, np.nan)
