"""Refitting on resamples of the runs."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from scaling_harness.contracts.runs import Array, Runs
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
    """Each refit descends from the fit's own optimum. Runs in one `cluster` are drawn together."""
    if not 1 <= resamples <= MAX_RESAMPLES:
        raise HarnessError(f"Ask for 1 to {MAX_RESAMPLES:,} resamples, not {resamples}.")
    runs, rng = canonical(fit.runs), np.random.default_rng([seed, 2])
    unit = np.arange(len(runs))
    if "cluster" in runs and len(np.unique(runs["cluster"])) >= MIN_CLUSTERS:
        unit = np.unique(runs["cluster"], return_inverse=True)[1]
    units = int(unit.max()) + 1
    problem = (
        None
        if fit.law.fit
        else Problem(fit.law, fit.objective, runs, seed=fit.seed, bounds=fit.optimizer.bounds)
    )
    size, frames = max(1, BATCH // len(runs)), []
    for done in range(0, resamples, size):
        count = min(size, resamples - done)
        draws = rng.integers(units, size=(count, units)) + units * np.arange(count)[:, None]
        counts = np.bincount(draws.ravel(), minlength=count * units).reshape(count, units)[:, unit]
        if problem and problem.names and not (problem.criterion.pairs or problem.criterion.finish):
            frames.append(_together(fit, problem, counts.astype(np.float64)))
        else:
            frames.append(pd.DataFrame([_alone(fit, runs, row) for row in counts]))
    return pd.concat(frames, ignore_index=True).reindex(columns=list(fit.params))


def _together(fit: "Fit", problem: Problem, counts: Array) -> pd.DataFrame:
    """A resample is a reweighting, so a whole batch of them descends as one."""
    with np.errstate(all="ignore"):
        start = problem.locate(fit.params).clip(problem.lower, problem.upper)
        starts = np.tile(start, (len(counts), 1))
        ends, values = descend(problem, starts, counts=counts, damping=1e-6, tolerance=1e-8)
        frame = pd.DataFrame(problem.space.params(ends))
    frame[~np.isfinite(values) | (np.count_nonzero(counts, axis=1) < len(start))] = np.nan
    return frame


def _alone(fit: "Fit", runs: Runs, counts: np.ndarray) -> dict[str, float]:
    resample = runs.take(np.repeat(np.arange(len(runs)), counts))
    try:
        return search(
            fit.law, fit.objective, fit.optimizer, resample, fit.seed, fit.solution
        ).params
    except (NotApplicable, FitFailed):
        return dict.fromkeys(fit.params, np.nan)
