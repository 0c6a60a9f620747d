"""Extrapolating in compute along slices of constant D/N."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

import scaling_harness as sh

SLICES = range(2, 16)
MIN_SIZES, HELD, MIN_SLICES = 12, 8, 5


def slice_of(N: sh.Array, D: sh.Array) -> NDArray[np.int64]:
    """Slices lie a factor of sqrt 2 apart in D/N."""
    return np.asarray(np.rint(2 * np.log2(D / N)), dtype=np.int64)


@dataclass(frozen=True)
class IsoRatio(sh.Split):
    """Hold out the 8 costliest runs of each well-filled slice of D/N."""

    name = "iso-ratio"
    train: Literal["all", "slices"] = "all"

    def folds(self, runs: sh.Runs, rngs: Sequence[np.random.Generator]) -> list[sh.Fold]:
        N, D, near = runs["N"], runs["D"], ~runs.flag("far")
        number, configuration = slice_of(N, D), runs.configurations()
        slices = [near & (number == s) for s in SLICES]
        slices = [rows for rows in slices if len(np.unique(sh.levels(N[rows]))) >= MIN_SIZES]
        if len(slices) < MIN_SLICES:
            raise sh.NotApplicable(
                f"iso-ratio needs {MIN_SLICES} slices of D/N that hold {MIN_SIZES} sizes, "
                f"not {len(slices)}"
            )
        held = np.zeros(len(runs), dtype=bool)
        for rows in slices:
            first = np.unique(configuration[rows], return_index=True)[1]
            held |= rows & (np.sort((N * D)[rows][first])[-HELD] <= N * D)
        pool = near if self.train == "all" else np.any(slices, axis=0)
        ratio = D / N
        test = {
            "undertrained": held & (ratio < 8),
            "optimal": held & (ratio >= 8) & (ratio <= 45),
            "overtrained": held & (ratio > 45),
        }
        return [sh.Fold(pool & ~held, test)]


@sh.hookimpl
def scaling_splits() -> list[sh.Split]:
    return [IsoRatio()]
