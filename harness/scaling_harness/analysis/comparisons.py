"""Paired comparisons with the best level, in which a tie is a possible verdict."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from scaling_harness.analysis.scored import adjusted_means, weights, wide

ALPHA = 0.05
NEGLIGIBLE = 0.005  # errors within half a percent of each other are a tie, however sure the gap

# For two levels and their paired differences: the mean's standard error and degrees of freedom.
Uncertainty = Callable[[str, str, "pd.Series[float]"], tuple[float, float]]


def across_sources(level: str, best: str, differences: "pd.Series[float]") -> tuple[float, float]:
    """Folds, regions and sibling grids all share runs or a lab: only sources are independent."""
    source = pd.factorize(differences.index.get_level_values("source"))[0]
    share = weights(differences.index)
    means = np.bincount(source, share * differences.to_numpy()) / np.bincount(source, share)
    if len(means) < 2:
        return np.nan, 0
    return float(means.std(ddof=1) / np.sqrt(len(means))), len(means) - 1


def paired(
    table: pd.DataFrame, level: str, reference: str, uncertainty: Uncertainty, tests: int = 1
) -> dict[str, float]:
    """The error ratio level/reference where both were scored, with a Bonferroni t-interval."""
    differences = (table[level] - table[reference]).dropna()
    if differences.empty:
        return dict.fromkeys(("ratio", "low", "high"), np.nan)
    mean = float(weights(differences.index) @ differences.to_numpy())
    error, freedom = uncertainty(level, reference, differences)
    margin = error * stdtrit(freedom, 1 - ALPHA / (2 * tests)) if freedom > 0 else np.nan
    with np.errstate(over="ignore"):
        return {"ratio": np.exp(mean), "low": np.exp(mean - margin), "high": np.exp(mean + margin)}


def verdict(pair: dict[str, float]) -> str:
    if np.isnan(pair["low"]):
        return "too little evidence"
    if abs(np.log(pair["ratio"])) < NEGLIGIBLE:
        return "tie"
    return "worse" if pair["low"] > 1 else "better" if pair["high"] < 1 else "tie"


def rank(
    rows: pd.DataFrame, factor: str, uncertainty: Uncertainty = across_sources
) -> pd.DataFrame:
    """The levels from best to worst.

    Columns: `error` (percent); `ratio`, `low`, `high` and `verdict` against the best; and `group`.
    Group 1 is the best and all that are not shown to be worse; group 2 likewise of the rest.
    """
    table = wide(rows, factor)
    means = adjusted_means(table).sort_values(kind="stable")
    best, *others = left = list(means.index)
    tests = max(1, len(others))
    pairs = {level: paired(table, level, best, uncertainty, tests) for level in others}
    ranking = pd.DataFrame(
        [{"ratio": 1.0, "low": np.nan, "high": np.nan, "verdict": "best"}]
        + [{**pair, "verdict": verdict(pair)} for pair in pairs.values()],
        index=pd.Index(left, name=factor),
    )
    ranking.insert(0, "error", np.exp(means))
    groups: dict[str, int] = {}
    while left:
        groups |= dict.fromkeys(left, max(groups.values(), default=0) + 1)
        leader, *left = left
        against = (
            pairs
            if leader == best
            else {v: paired(table, v, leader, uncertainty, tests) for v in left}
        )
        left = [level for level in left if verdict(against[level]) == "worse"]
    return ranking.assign(group=groups)
