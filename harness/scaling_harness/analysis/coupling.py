"""Is the loss f(N) + g(D), whatever f and g are?"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from scaling_harness.contracts.runs import Array, Runs, levels

ALPHA = 0.05
MIN_RUNS, MIN_SIZES, CLUSTERS = 16, 4, 30
DEGREE = 6
TRIVIAL = 0.05  # a strength this small is the additive model's own rounding
NOTABLE = 0.75  # skaling with k = 0.7 has a strength of about -1 on typical grids


@dataclass(frozen=True)
class Coupling:
    """`strength` is L L_ND / (L_N L_D): zero if additive, and (k - 1)/k L/(L - E) for skaling."""

    verdict: str  # coupled, additive or cannot tell
    strength: float = np.nan
    low: float = np.nan
    high: float = np.nan
    p_value: float = np.nan


def coupling_test(runs: Runs) -> Coupling:
    """Tukey's test for non-additivity, with a jackknife over sizes, since their runs share errors."""
    cell = runs.configurations(("N", "D"))
    N, D, L = (np.bincount(cell, runs[name]) / np.bincount(cell) for name in ("N", "D", "loss"))
    size = levels(N)
    if len(L) < MIN_RUNS or size.max() + 1 < MIN_SIZES or levels(D).max() + 1 < 3:
        return Coupling("cannot tell")
    f_basis, g_basis = _basis(N), _basis(D)
    additive = np.hstack([f_basis, g_basis]) / L[:, None]  # noise is a share of the loss
    coefficients, _, rank, _ = np.linalg.lstsq(additive, np.ones(len(L)), rcond=1e-9)
    f, g = f_basis @ coefficients[: f_basis.shape[1]], g_basis @ coefficients[f_basis.shape[1] :]
    product = (f - f.mean()) * (g - g.mean()) / (L.mean() * L)
    both = np.column_stack([product, np.ones(len(L))])

    def estimate(rows: np.ndarray) -> float:
        left = (
            both[rows] - additive[rows] @ np.linalg.lstsq(additive[rows], both[rows], rcond=1e-9)[0]
        )
        spread = left[:, 0] @ left[:, 0]
        return (
            float(left[:, 0] @ left[:, 1] / spread)
            if spread > 1e-10 * (product @ product)
            else np.nan
        )

    count = min(CLUSTERS, size.max() + 1)
    cluster = size * count // (size.max() + 1)
    strength = estimate(cluster >= 0)
    error = np.sqrt((count - 1) * np.var([estimate(cluster != c) for c in range(count)]))
    if len(L) - rank < 4 or not np.isfinite(strength + error):
        return Coupling("cannot tell")
    margin = error * stdtrit(count - 1, 1 - ALPHA / 2)
    p_value = float(2 * stdtr(count - 1, -abs(strength) / (error + 1e-300)))
    coupled = p_value < ALPHA and abs(strength) > TRIVIAL
    verdict = (
        "coupled" if coupled else "additive" if abs(strength) + margin < NOTABLE else "cannot tell"
    )
    return Coupling(verdict, strength, strength - margin, strength + margin, p_value)


def _basis(values: Array) -> Array:
    """A column for each level where levels recur, which absorbs any kink; else a polynomial."""
    level, x = levels(values), np.log(values)
    count = level.max() + 1
    smooth = np.polynomial.legendre.legvander(
        2 * (x - x.min()) / np.ptp(x) - 1, min(DEGREE, max(3, len(x) // 8))
    )
    if count > min(len(values) / 3, 60):
        return np.asarray(smooth)
    steps = np.eye(count)[level]
    # The polynomial then serves only for values that differ within a level.
    return np.hstack([steps, smooth[:, 1:3]]) if len(np.unique(values)) > count else steps
