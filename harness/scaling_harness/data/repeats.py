"""Telling apart the reasons that rows repeat: checkpoints, copies, sweeps and seeds."""

from typing import Literal

import numpy as np
import pandas as pd

from scaling_harness.data.columns import Table
from scaling_harness.errors import HarnessError

Keep = Literal["auto", "all", "last", "best"]
SEED_SPREAD = 0.03  # rows that nothing tells apart are replicates if their losses are this close


def cell_of(runs: pd.DataFrame) -> list[str]:
    inputs = [name for name in ("N", "D", "U") if name in runs] or ["C"]
    return [*inputs, *(["group"] if "group" in runs else [])]


def last_checkpoints(runs: pd.DataFrame, table: Table, keep: Keep) -> "pd.Series[bool]":
    """Which rows end their run. Checkpoints share a run's name, size and settings."""
    everything = pd.Series(True, runs.index)
    progress = next((name for name in ("D", "C") if name in runs), None)
    if progress is None or ("run" not in runs and keep != "last"):
        return everything
    keys = [runs[name] for name in ("run", "N", "group") if name in runs]
    keys += [table.text(column)[runs.index] for column in table.named("seed")]
    if not keys:
        return runs[progress].eq(runs[progress].max())
    last = runs[progress] == runs.groupby(keys)[progress].transform("max")
    if "run" in runs:
        last |= runs["run"] == ""
    budgets = runs[last].groupby("N" if "N" in runs else everything[last])[progress].nunique()
    if keep != "last" and not last.all() and (budgets == 1).all():
        raise HarnessError(
            "rows share a run's name, like checkpoints, but each run's last row would leave one "
            "budget for each size. Use every row with --rows all, or the last with --rows last."
        )
    return last


def copies(runs: pd.DataFrame, table: Table) -> "pd.Series[bool]":
    """Rows that repeat an earlier one's inputs, loss, seed and settings."""
    telling = {
        c: table.text(c)[runs.index] for c in (*table.named("seed"), *table.named("setting"))
    }
    keys = runs[[*cell_of(runs), "loss"]]
    return pd.concat([keys, *telling.values()], axis=1).duplicated()


def check_one_corpus(rows: pd.Index, table: Table, used: set[str]) -> None:
    for column in set(table.named("corpus")) - used:
        values = [value for value in table.text(column)[rows].unique() if value]
        if len(values) > 1:
            _refuse_mixture(column, values)


def _refuse_mixture(column: str, values: list[str]) -> None:
    listed = ", ".join(values[:8]) + (", ..." if len(values) > 8 else "")
    raise HarnessError(
        f"the column '{column}' divides the runs into {len(values)} kinds ({listed}), which one "
        f'law cannot describe. Pick one, as in --where "{column}={values[0]}", or pool them with '
        "--rows all."
    )


def best_settings(
    runs: pd.DataFrame, table: Table, keep: Keep, used: set[str]
) -> tuple["pd.Series[bool]", str]:
    """Which rows to keep where several share a cell, and what they were taken for."""
    everything = pd.Series(True, runs.index)
    cell = runs.groupby(cell_of(runs)).ngroup()
    shared = cell.duplicated(keep=False)
    if not shared.any():
        return everything, ""

    def splits_cells(column: str) -> float:
        text = table.text(column)[runs.index][shared]
        return float((text[text != ""].groupby(cell).nunique() > 1).sum() / cell[shared].nunique())

    swept = [column for column in table.named("setting") if splits_cells(column) > 0]
    seeded = any(splits_cells(column) > 0 for column in table.named("seed"))
    common = shared.mean() > 0.25
    if keep != "best" and common:
        explained = {
            *used,
            *swept,
            *(c for role in ("seed", "run", "step", "state") for c in table.named(role)),
        }
        for column in (c for c in table.cells.columns if c not in explained):
            values = table.text(column)[runs.index]
            kinds = [value for value in values.unique() if value]
            is_label = 1 < len(kinds) <= len(runs) / 5 and values.str.contains("[A-Za-z]{2}").all()
            if is_label and splits_cells(column) > 0.5:
                _refuse_mixture(column, kinds)
    if swept or keep == "best":
        # Seeds of one setting are averaged first: the luckiest seed is no better setting.
        keys = [cell, *(table.text(c)[runs.index] for c in swept)] if swept else [runs.index]
        setting = runs.groupby(keys).ngroup()
        mean = runs["loss"].groupby(setting).transform("mean")
        best = setting.isin(setting[mean.groupby(cell).idxmin()])
        return best, f"not the best of their cell{' over ' if swept else ''}{', '.join(swept)}"
    spread = runs["loss"][shared].groupby(cell).agg(["min", "max"])
    if not seeded and common and np.median(spread["max"] / spread["min"]) > 1 + SEED_SPREAD:
        rows = cell.index[cell == cell[shared].iloc[0]]
        raise HarnessError(
            f"rows {rows[0]} and {rows[1]}, among others, have the same inputs and far different "
            "losses, and no column says why. For a sweep use --rows best; for seeds, --rows all."
        )
    return everything, ""


def replicate_noise(runs: pd.DataFrame) -> float | None:
    """The pooled standard deviation of ln loss among replicates."""
    cell = runs.groupby(cell_of(runs)).ngroup()
    logs = pd.Series(np.log(runs["loss"]))
    spare = len(runs) - cell.nunique()
    squares = ((logs - logs.groupby(cell).transform("mean")) ** 2).sum()
    return float(np.sqrt(squares / spare)) if spare else None
