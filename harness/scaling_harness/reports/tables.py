"""The tables that leaderboards are made of."""

import numpy as np
import pandas as pd

from scaling_harness.reports.document import Table, fixed, interval


def error_table(errors: pd.DataFrame, filters: int = 0) -> Table:
    """Errors with a column for each law, and the lowest of each row in bold."""
    labels = errors.index.to_frame(index=False).astype(str)
    values = errors.to_numpy()
    rows = [
        [*names, *map(fixed, row)] for names, row in zip(labels.to_numpy(), values, strict=True)
    ]
    lowest = np.nonzero(values.round(2) == np.fmin.reduce(values, axis=1).round(2)[:, None])
    bold = frozenset((int(r), int(c) + labels.shape[1]) for r, c in zip(*lowest, strict=True))
    return Table([*map(str, labels.columns), *errors.columns], rows, labels.shape[1], bold, filters)


def ranking_table(ranking: pd.DataFrame, **more: "pd.Series[str]") -> Table:
    columns = {
        str(ranking.index.name): list(ranking.index),
        "verdict": ranking["verdict"],
        "group": ranking["group"].astype(str),
        "error %": ranking["error"].map(fixed),
        "x best": ranking["ratio"].map(fixed),
        "95% interval": list(map(interval, ranking["low"], ranking["high"])),
        **more,
    }
    return Table(list(columns), list(zip(*columns.values(), strict=True)), text=2)
