"""A study's leaderboard as a Document."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scaling_harness.analysis import optimisation
from scaling_harness.analysis.leaderboard import Leaderboard
from scaling_harness.errors import HarnessError
from scaling_harness.files import check_writable
from scaling_harness.reports import render
from scaling_harness.reports.document import (
    Block,
    Document,
    Picture,
    Section,
    Table,
    fixed,
    interval,
    listed,
    number,
    percent,
    plural,
)
from scaling_harness.reports.verdict import verdict
from scaling_harness.studies.result import StudyResult

SCORES = "scores.parquet"
README_ROWS = 70  # a longer table is left to the HTML page
FIGURE_ROWS = 30
FEW_GRIDS = 4


def check_folder(folder: Path) -> None:
    render.check_folder(folder)
    check_writable(folder / SCORES, "scores")


def write_report(result: StudyResult | Leaderboard, folder: str | Path) -> Document:
    """Write scores.parquet, README.md, report.html and the figures."""
    check_folder(Path(folder))
    board = result if isinstance(result, Leaderboard) else Leaderboard(result)
    board.result.save(Path(folder) / SCORES)
    page = document(board)
    render.write(page, Path(folder))
    return page


def document(board: Leaderboard) -> Document:
    sections = (
        []
        if board.rows.empty
        else [
            _laws(board),
            *_published(board),
            *_causes(board),
            *_optimisation(board),
            _splits(board),
            *_grids(board),
            *_parameters(board),
            _details(board),
        ]
    )
    sections += [*_unscored(board), _method(board)]
    return Document(board.study.title or "Leaderboard", verdict(board), sections)


def _picture(name: str, caption: str, *arguments: Any) -> Picture:
    return Picture(f"study_figures.{name}", caption, arguments)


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


def _ranking(ranking: pd.DataFrame, **more: "pd.Series[str]") -> Table:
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


def _laws(board: Leaderboard) -> Section:
    laws = board.laws
    more = {"runs won": laws["wins"].map(percent)}
    if laws["failed"].any():
        more["failed"] = laws["failed"].map(lambda share: f"{100 * share:.1f}%")
    blocks: list[Block] = [
        *filter(None, [board.study.description.strip()]),
        _ranking(laws, **more),
        "Laws in one group cannot be told from its first. Runs won is the share of held-out runs "
        "on which a law is closer than the best law.",
        _picture(
            "effects",
            "Each level's error against the best level's, with 95% intervals.",
            board.effects,
        ),
    ]
    return Section("Laws", blocks, terminal=True)


def _published(board: Leaderboard) -> Iterator[Section]:
    if not board.study.published:
        return
    both = board.beside_published()
    both["cell"] = [
        f"{fixed(a)} ({b:.2f})" for a, b in zip(both["ours"], both["published"], strict=True)
    ]
    keys = ["grid", "split", "objective", "law"]
    table = both.pivot_table("cell", keys, "region", aggfunc="first", sort=False).fillna("")
    text = (
        f"Our MAPE, with the figure from {board.study.published_in or 'the paper'} in brackets. "
        "A dash marks runs that are not public."
    )
    rows = table.reset_index().to_numpy().tolist()
    yield Section(
        "Beside the paper", [text, Table([*keys, *table.columns], rows, 4)], terminal=True
    )


def _causes(board: Leaderboard) -> Iterator[Section]:
    procedure = [factor for factor in board.varied if factor != "law"]
    if not procedure:
        return
    shares, left_out = board.variance.shares, board.variance.left_out
    rows = [[str(term), *map(percent, (*row, row.sum()))] for term, row in shares.iterrows()]
    errors = board.by_procedure.droplevel(
        [f for f in ("objective", "optimizer") if f not in procedure]
    )
    names = [", ".join(n) if isinstance(n, tuple) else n for n in errors.index]
    blocks: list[Block] = [
        "Shares of the variance in ln error within each grid, split and region."
        + (
            f" To balance skipped cells, this table leaves out {listed(left_out)}."
            if left_out
            else ""
        ),
        Table(["due to", "common to all blocks", "varying by block", "total"], rows),
        *(_ranking(board.effects[factor]) for factor in procedure),
    ]
    yield Section("Form or procedure", blocks, terminal=True)
    picture = _picture("heat_map", "Held-out error in percent. Lighter is better.", errors, names)
    yield Section(
        "Law by procedure", [error_table(errors), *[picture] * (len(errors) <= FIGURE_ROWS)]
    )


def _optimisation(board: Leaderboard) -> Iterator[Section]:
    if "optimizer" not in board.varied or board.rows["gap"].isna().all():
        return
    laws = [
        [str(law), fixed(a), fixed(b), percent(c)] for law, a, b, c in board.at_optimum.itertuples()
    ]
    optimizers = [
        [
            str(name),
            percent(reached),
            "0" if gap < 1e-6 else f"{number(100 * gap, 2)}%",
            number(first),
            number(spent),
        ]
        for name, reached, gap, first, spent in optimisation.optimizers(board.rows).itertuples()
    ]
    blocks: list[Block] = [
        "A problem's optimum is the lowest objective value that any optimizer here found for it. "
        "A fit reaches it if it is within one part in a million. Evaluations are medians.",
        Table(["law", "error % as fitted", "error % at its optimum", "optima reached"], laws),
        Table(
            ["optimizer", "optima reached", "median gap", "evaluations to optimum", "evaluations"],
            optimizers,
        ),
        _picture(
            "profiles",
            "The share of optima reached against the evaluations spent.",
            optimisation.profiles(board.rows),
        ),
    ]
    yield Section("The optimisation gap", blocks, terminal=True)


def _showcase(board: Leaderboard) -> str | None:
    """The grid that figures show: the one scored under most splits, and then the largest."""
    splits = board.rows[board.rows["status"] == "ok"].groupby("grid", sort=False)["split"].nunique()
    at_hand = [str(name) for name in splits.index if name in board.result.grids]
    return max(at_hand, key=lambda n: (splits[n], len(board.result.grids[n].runs)), default=None)


def _highlights(board: Leaderboard) -> list[str]:
    """The study's first law, usually its baseline, and then the others from the best."""
    return list(dict.fromkeys([board.rows["law"].iloc[0], *board.laws.index]))


def _splits(board: Leaderboard) -> Section:
    blocks: list[Block] = [
        "Held-out error in percent. Each split is averaged over the grids that it suits.",
        error_table(board.errors_by(["split", "region"])),
    ]
    if grid := _showcase(board):
        rows, costs = (
            board.rows[board.rows["grid"] == grid],
            board.costs.loc[[grid]].droplevel("grid"),
        )
        try:
            folds = {split: board.result.folds(grid, split)[0] for split in costs.index}
            blocks.append(
                _picture(
                    "geometry",
                    f"The first fold of each split on {grid}.",
                    board.result.grids[grid].arrays,
                    folds,
                )
            )
        except HarnessError:
            pass  # the split's plugin is not loaded
        if len(costs) > 1 and costs["train_flops"].notna().all():
            spent = [[str(s), f"{n:.0f}", number(flops, 2)] for s, n, flops in costs.itertuples()]
            blocks.append(Table([f"split of {grid}", "training runs", "training FLOPs"], spent))
            caption = (
                f"Error against the cost of the training runs on {grid}. Splits test "
                "different runs."
            )
            errors = board.errors_by("split", rows)
            shown = [law for law in _highlights(board)[:6] if law in errors]
            blocks.append(_picture("cost", caption, errors[shown], costs["train_flops"]))
    narrow = board.rows["grid"].nunique() == 1 and len(board.laws) <= 5
    return Section("By split", blocks, terminal=narrow)


def _grids(board: Leaderboard) -> Iterator[Section]:
    by: str | list[str] = ["grid", "split"] if len(board.costs) <= README_ROWS else "source"
    blocks: list[Block] = []
    if board.rows["grid"].nunique() > 1:
        blocks += ["Held-out error in percent.", error_table(board.errors_by(by))]
    grids = list(board.rows["grid"].unique())
    if 1 < len(grids) <= FEW_GRIDS and len(board.laws) > 1:
        rankings = {
            grid: board.rank("law", board.rows[board.rows["grid"] == grid]) for grid in grids
        }
        rows = [
            [
                grid,
                ranked.index[0],
                ", ".join(ranked.index[1:][ranked["verdict"].iloc[1:] != "worse"]) or "none",
            ]
            for grid, ranked in rankings.items()
        ]
        blocks.append(
            Table(["within one grid", "lowest error", "laws not shown to be worse"], rows, 3)
        )
    if (grid := _showcase(board)) and (picture := _residuals(board, grid)):
        blocks.append(picture)
    if blocks:
        yield Section("By grid" if len(blocks) > 1 else "Residuals", blocks)


def _residuals(board: Leaderboard, grid: str) -> Picture | None:
    runs = board.result.grids[grid].arrays
    rows = board.rows[(board.rows["grid"] == grid) & (board.rows["status"] == "ok")]
    first = rows.iloc[0]
    for name in ("split", "fold", "objective", "optimizer"):
        rows = rows[rows[name] == first[name]]
    fits = dict(zip(rows["law"], rows["params"], strict=True))
    shown = [name for name in _highlights(board) if name in fits][:3]
    laws = {name: law for name in shown if (law := board.result.law(name))}
    if not laws or "N" not in runs or "D" not in runs or board.per_run.runs.empty:
        return None
    errors = {
        n: 100 * (law.predict(json.loads(fits[n]), runs.columns) / runs["loss"] - 1)
        for n, law in laws.items()
    }
    caption = (
        f"Residuals on {grid} under {first['split']} and {first['objective']}. Circles were "
        "trained "
        "on, and squares were not. Opposite corners of one colour, a saddle, mean that the law "
        "misses how N and D interact."
    )
    return _picture(
        "residuals",
        caption,
        runs,
        errors,
        board.result.folds(grid, first["split"])[first["fold"]].train,
    )


def _parameters(board: Leaderboard) -> Iterator[Section]:
    """For the best law whose parameters fit in one row of panels, if there is one."""
    sizes = {
        name: len(law.parameters) for name in board.laws.index if (law := board.result.law(name))
    }
    for name in sorted(sizes, key=lambda name: sizes[name] > 6):
        law, fitted = board.result.law(name), board.parameters(name)
        if law and not law.fit and not fitted.empty and fitted.shape[1] <= 12:
            if fitted.index.nunique() > FIGURE_ROWS:
                fitted.index = fitted.index.map(
                    dict(zip(board.rows["grid"], board.rows["source"], strict=True))
                )
            caption = (
                f"The parameters of {name}: the median, and the 10th to 90th percentile, over "
                "folds, splits and procedures."
            )
            yield Section("Fitted parameters", [_picture("parameters", caption, fitted)])
            return


def _details(board: Leaderboard) -> Section:
    table = error_table(board.details, filters=5)
    text = "Mean error over folds, in percent."
    return Section("Every block", [text, table], markdown=len(table.rows) <= README_ROWS)


def _unscored(board: Leaderboard) -> Iterator[Section]:
    rows = [
        [*map(str, key), reason[:300], str(cells)]
        for key, cells, reason in board.unscored.itertuples()
    ]
    if rows:
        table = Table(["status", "law", "reason (the first of its kind)", "cells"], rows, 3)
        shown = board.rows.empty or board.rows["law"].nunique() < len(board.study.laws)
        yield Section("Skipped and failed", [table], shown or any(r[0] == "failed" for r in rows))


def _method(board: Leaderboard) -> Section:
    study, provenance = board.study, board.result.provenance
    metric = "MAPE" if study.metric == "mape" else "100 times the RMSE of ln loss"
    evidence = (
        f"t-intervals on the means of {plural(board.sources, 'source')}, since folds and sibling "
        "grids are not independent"
        if board.sources > 1
        else (
            "from one source, allowing for the runs that folds share; they say nothing of "
            "other grids"
        )
    )
    relabelled = [
        f"{level.label} is {level.spec}"
        for level in (*study.laws, *study.objectives, *study.optimizers, *study.splits)
        if level.label != level.spec
    ]
    blocks = [
        f"Error is {metric} on held-out runs, clipped to 0.01 to 100, and averaged geometrically "
        "with each source counted once. Levels are compared only where both were scored. "
        f"Intervals are {evidence}. They are corrected for the number of comparisons.",
        f"Labels: {'; '.join(relabelled)}." if relabelled else "",
        f"Simulated, and left out of the ranking: {listed(provenance['simulated'])}."
        if provenance["simulated"] and not board.simulated
        else "",
        f"{plural(study.folds, 'fold')} where a split is random, seed {study.seed}. Computed with "
        f"{listed([f'{name} {version}' for name, version in provenance['versions'].items()])}. "
        f"Every cell is in {SCORES}, and report.html has a table of every block, with filters.",
    ]
    return Section("Method", [block for block in blocks if block])
