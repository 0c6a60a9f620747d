"""StudyResult: the scores of a study, and the provenance that makes them reproducible."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scaling_harness.contracts.registry import Registry
from scaling_harness.contracts.runs import Array
from scaling_harness.contracts.split import Fold
from scaling_harness.data.grid import Grid
from scaling_harness.data.parquet import read_header, read_parquet, write_parquet
from scaling_harness.errors import HarnessError
from scaling_harness.studies.cells import make_folds
from scaling_harness.studies.study import Study

# One row per cell and region. A split that does not suit a grid leaves fold 0 and region "".
COLUMNS = {
    "grid": "str",
    "source": "str",  # the grid's own name where it states none
    "split": "str",
    "fold": "int32",
    "law": "str",
    "objective": "str",
    "optimizer": "str",
    "region": "str",
    "status": "str",  # ok, skipped or failed
    "reason": "str",
    "mape": "float64",  # percent; the metrics are NaN unless the status is ok
    "rmsle": "float64",  # root mean square error of ln loss
    "bias": "float64",  # mean signed error, in percent
    "r2": "float64",  # for interpolation, and regions that a grid gives
    "n_train": "int32",
    "n_test": "int32",
    "train_flops": "float64",
    "objective_value": "float64",  # NaN for a composite law
    "evaluations": "int64",
    "evaluations_to_best": "int64",  # spent before coming within 1e-6 of its final value
    "params": "str",  # JSON, raw units, full precision
    "warnings": "str",  # one per line
}


@dataclass(frozen=True, eq=False)
class StudyResult:
    """Scores, with the study that gave them and the grids and plugins that are at hand."""

    study: Study
    scores: pd.DataFrame
    grids: Mapping[str, Grid]  # by the name in the scores: one for each group of a grouped grid
    registry: Registry
    provenance: Mapping[str, Any]  # versions, data hashes, simulated grids
    fitted: int = 0  # cells computed in this run, as opposed to read from the cache

    def save(self, path: Path) -> None:
        about = {"study": self.study.model_dump(mode="json"), **self.provenance}
        write_parquet(path, self.scores, "scores", about)

    def predictions(self, scores: pd.DataFrame) -> pd.DataFrame:
        """Per-run predictions for some rows of the scores, recomputed without refitting.

        Columns: the cell's factors, region, run (its position in the grid), loss and predicted.
        """
        factors = ["grid", "split", "fold", "law", "objective", "optimizer", "region"]
        ok = scores[scores["status"] == "ok"]
        laws = {level.label: self.registry.law(level.spec) for level in self.study.laws}
        pieces: list[tuple[Any, ...]] = []
        for (grid, split), rows in ok.groupby(["grid", "split"], sort=False):
            runs, folds = self.grids[str(grid)].arrays, self.folds(str(grid), str(split))
            for index, fold, law, region, params in rows[
                ["fold", "law", "region", "params"]
            ].itertuples():
                test = np.flatnonzero(folds[fold].test[region])
                predicted: Array = laws[law].predict(json.loads(params), runs.take(test).columns)
                pieces.append((np.full(len(test), index), test, runs["loss"][test], predicted))
        if not pieces:
            return pd.DataFrame(columns=[*factors, "run", "loss", "predicted"])
        index, run, loss, predicted = map(np.concatenate, zip(*pieces, strict=True))
        cells = ok.loc[index, factors].reset_index(drop=True)
        return cells.assign(run=run, loss=loss, predicted=predicted)

    def folds(self, grid: str, split: str) -> list[Fold]:
        """The folds that the study used, by the labels in the scores."""
        spec = next(level.spec for level in self.study.splits if level.label == split)
        chosen = self.registry.split(spec)
        return make_folds(self.grids[grid].arrays, chosen, self.study.folds, self.study.seed)


def read_scores(path: Path) -> tuple[pd.DataFrame, dict[str, Any]]:
    """A scores.parquet and its provenance."""
    header = read_header(path, "scores")
    if header is None:
        raise HarnessError(f"{path} is not a scores file written by scaling-harness.")
    return read_parquet(path), header
