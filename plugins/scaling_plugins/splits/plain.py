"""Splits by chance, by a column of the grid, and by epochs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import PositiveFloat

import scaling_harness as sh


@dataclass(frozen=True)
class KFold(sh.Split):
    """Each configuration is tested in exactly one of the folds."""

    name = "k-fold"

    def folds(self, runs: sh.Runs, rngs: Sequence[np.random.Generator]) -> list[sh.Fold]:
        near = ~runs.flag("far")
        configuration = runs.configurations()
        shuffled = rngs[0].permutation(np.unique(configuration[near]))
        if not 2 <= len(rngs) <= len(shuffled):
            raise sh.NotApplicable(f"k-fold needs 2 to {len(shuffled)} folds, not {len(rngs)}")
        tests = [
            near & np.isin(configuration, part) for part in np.array_split(shuffled, len(rngs))
        ]
        return [sh.Fold(near & ~test, {"interpolation": test}) for test in tests]


@dataclass(frozen=True)
class Given(sh.Split):
    """A column of the grid says which runs train."""

    name = "given"
    column: str = "train"

    def folds(self, runs: sh.Runs, rngs: Sequence[np.random.Generator]) -> list[sh.Fold]:
        train = (runs[self.column] > 0) & ~runs.flag("far")
        return [sh.Fold(train, {"test": ~train})]


@dataclass(frozen=True)
class Epochs(sh.Split):
    """Train on runs of at most `most` epochs, and test on the others."""

    name = "epochs"
    most: PositiveFloat = 8

    def folds(self, runs: sh.Runs, rngs: Sequence[np.random.Generator]) -> list[sh.Fold]:
        few = runs["D"] <= 1.01 * self.most * runs["U"]  # a run may overshoot by a batch
        return [sh.Fold(few & ~runs.flag("far"), {"extrapolate-epochs": ~few})]


@sh.hookimpl
def scaling_splits() -> list[sh.Split]:
    return [KFold(), Given(), Epochs()]
