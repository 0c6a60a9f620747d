"""Forecast: a fit with prediction intervals."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scaling_harness.analysis import intervals
from scaling_harness.analysis.repetition import loss_with_cap
from scaling_harness.analysis.rivals import REPEATED, backtest_errors
from scaling_harness.contracts.law import Law
from scaling_harness.contracts.objective import Objective
from scaling_harness.contracts.optimizer import Optimizer
from scaling_harness.contracts.registry import DEFAULT_OBJECTIVE, DEFAULT_OPTIMIZER
from scaling_harness.contracts.runs import Array, Runs
from scaling_harness.data.grid import About
from scaling_harness.data.load import Table, load_grid
from scaling_harness.errors import FitFailed, HarnessError, NotApplicable
from scaling_harness.fitting.defaults import FORECASTER, default_law
from scaling_harness.fitting.fit import Fit, fit, fit_runs, training_runs
from scaling_harness.fitting.trust import design_line

OFF_LINE = 0.15  # in ln, how far from a one-line design a prediction may stray
MIN_BACKTESTED = 10


@dataclass(frozen=True, eq=False)
class Forecast:
    """Any fit, with intervals that allow for a wrong form and widen away from the runs."""

    fit: Fit

    def predict(self, *, level: float = 0.9, **inputs: ArrayLike) -> pd.DataFrame:
        """`loss`, `low` and `high` for each point. With no spare runs the interval is NaN."""
        fit, given = self.fit, self.fit.inputs(inputs)
        self._check_supported(given)
        loss = loss_with_cap(fit, fit.params, given)
        if not np.all((loss > 0) & (loss < np.inf)):
            raise FitFailed(f"{fit.law.name} predicts no positive loss there. Choose another law.")
        scale = self._widths.scale(intervals.scatter(fit), intervals.distance(fit, given))
        factor = np.exp(
            intervals.quantile(level) * intervals.stretch(self._widths, self._trials) * scale
        )
        # A named law may be the wrong form, so its interval reaches to the forecaster's too.
        low, high = loss / factor, loss * factor
        if self._second_opinion and {"N", "D"} <= given.keys():
            other = loss_with_cap(self._second_opinion, self._second_opinion.params, given)
            low, high = np.minimum(low, other / factor), np.maximum(high, other * factor)
        columns = np.broadcast_arrays(loss, low, high, *given.values())[:3]
        return pd.DataFrame(dict(zip(("loss", "low", "high"), map(np.ravel, columns), strict=True)))

    def beyond(self, **inputs: ArrayLike) -> pd.DataFrame:
        """Each point's N, D and compute as multiples of the largest among the runs."""
        given, runs = self.fit.inputs(inputs), self.fit.runs
        largest = {name: runs[name].max() for name in "NDC" if name in runs and name in given}
        if {"N", "D"} <= largest.keys() and "C" not in inputs:
            given["C"], largest["C"] = 6 * given["N"] * given["D"], runs.cost().max()
        ratios = np.broadcast_arrays(*(given[name] / top for name, top in largest.items()))
        return pd.DataFrame(dict(zip(largest, map(np.ravel, ratios), strict=True)))

    def coverage(self, level: float = 0.9) -> tuple[float, int]:
        """The share of this table's own backtest predictions that such intervals held, and their
        number. The share is NaN where the table is too small to tell."""
        share, count = intervals.own_coverage(self._widths, self._trials, level)
        return (share if count >= MIN_BACKTESTED else np.nan), count

    @cached_property
    def _widths(self) -> intervals.Widths:
        return intervals.learned(self.fit.runs.source)

    @cached_property
    def _trials(self) -> list[intervals.Trial]:
        return intervals.backtests(self.fit)

    @cached_property
    def _second_opinion(self) -> Fit | None:
        own = self.fit.law
        if own.name == FORECASTER or not set(own.inputs) <= set("NDUC"):
            return None
        if default_law(self.fit.runs, forecasting=True) != FORECASTER:
            return None
        try:
            return self.fit.with_law(FORECASTER)
        except (NotApplicable, FitFailed):
            return None

    def _check_supported(self, given: Mapping[str, Array]) -> None:
        runs = self.fit.runs
        if not all(name in runs and name in given for name in "ND"):
            return
        if line := design_line(runs):
            centre, normal = line
            offset = normal[0] * (np.log(given["N"]) - centre[0]) + normal[1] * (
                np.log(given["D"]) - centre[1]
            )
            if np.any(np.abs(offset) > OFF_LINE):
                raise HarnessError(
                    "The runs lie on one line in N and D (D/N is "
                    f"{np.exp(centre[1] - centre[0]):.3g} "
                    "at their centre), so N and D cannot be told apart, and only points on that "
                    "line can be predicted. Add runs off it: `plan` suggests which."
                )


def _best_on_repeats(runs: Runs, about: About, seed: int) -> str | None:
    """No repetition law wins on both public grids, so the table's own backtest decides."""
    errors = backtest_errors(
        runs, REPEATED, lambda law, rows: fit_runs(rows, about, law, seed=seed)
    )
    return min(errors, key=errors.__getitem__, default=None)


def forecast(
    runs: Table | Fit,
    law: str | Law | None = None,
    objective: str | Objective = DEFAULT_OBJECTIVE,
    optimizer: str | Optimizer = DEFAULT_OPTIMIZER,
    *,
    seed: int = 0,
    plugins: Iterable[str | Path] = (),
) -> Forecast:
    """Forecast from runs, with the forecaster unless a law is named; or from a finished fit."""
    if isinstance(runs, Fit):
        return Forecast(runs)
    grid = load_grid(runs)
    train = training_runs(grid)
    law = law or (_best_on_repeats(train, grid.about, seed) if train.repeated().any() else None)
    law = law or default_law(train, forecasting=True)
    return Forecast(fit(grid, law, objective, optimizer, seed=seed, plugins=plugins))
