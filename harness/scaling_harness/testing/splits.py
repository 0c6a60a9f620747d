"""The properties of a split."""

from collections.abc import Callable

import numpy as np

from scaling_harness.contracts.registry import Registry
from scaling_harness.contracts.runs import Runs
from scaling_harness.contracts.split import Fold, Split
from scaling_harness.errors import NotApplicable
from scaling_harness.testing import strategies
from scaling_harness.testing.properties import CheckFailed, for_all, require, shown


def _folds(split: Split, runs: Runs) -> list[Fold]:
    return list(split.folds(runs, [np.random.default_rng(seed) for seed in range(3)]))


def _on_grids(split: Split, test: Callable[[Runs, list[Fold]], None]) -> None:
    """The split is shown the loss here, unlike in a study, so that any use of it comes to light."""
    suited: list[Runs] = []
    reasons: list[NotApplicable] = []

    @for_all(strategies.grids(), examples=20)
    def _(runs: Runs) -> None:
        try:
            folds = _folds(split, runs)
        except NotApplicable as reason:
            reasons.append(reason)
        else:
            masks = [mask for fold in folds for mask in (fold.train, *fold.test.values())]
            require(
                masks
                and all(np.shape(m) == (len(runs),) and np.asarray(m).dtype == bool for m in masks),
                "it must give folds whose train and regions are boolean masks, with one "
                "entry a run",
            )
            suited.append(runs)
            test(runs, folds)

    if not suited:
        raise reasons[0]


def _run_at(runs: Runs, rows: np.ndarray) -> str:
    return "the run at " + shown({name: runs[name][rows.argmax()] for name in "ND"})


def _require_same(runs: Runs, first: list[Fold], second: list[Fold], when: str) -> None:
    require(len(first) == len(second), f"the number of folds changes {when}")
    for a, b in zip(first, second, strict=True):
        require(a.test.keys() == b.test.keys(), f"the regions change {when}")
        moved = np.any([a.train != b.train, *(a.test[k] != b.test[k] for k in a.test)], axis=0)
        require(not moved.any(), f"{_run_at(runs, moved)} changes sides {when}")


def disjoint(split: Split, known: Registry) -> None:
    def test(runs: Runs, folds: list[Fold]) -> None:
        configuration = runs.configurations()
        for fold in folds:
            for region, rows in fold.test.items():
                both = rows & np.isin(configuration, configuration[fold.train])
                require(
                    not both.any(),
                    f"{_run_at(runs, both)}, or a replicate, is in both train and {region}",
                )
            far = fold.train & runs.flag("far")
            require(
                not far.any(), f'it trains on {_run_at(runs, far)}, which is in runs.flag("far")'
            )

    _on_grids(split, test)


def repeatable(split: Split, known: Registry) -> None:
    when = "when asked again with the same seeds. Draw only from the generators given"
    _on_grids(split, lambda runs, folds: _require_same(runs, folds, _folds(split, runs), when))


def blind_to_the_loss(split: Split, known: Registry) -> None:
    try:
        repeatable(split, known)
    except CheckFailed:
        raise NotApplicable("it cannot be told for a split that does not repeat") from None

    def test(runs: Runs, folds: list[Fold]) -> None:
        other = runs.with_columns(loss=np.random.default_rng(0).permutation(runs["loss"]))
        _require_same(runs, folds, _folds(split, other), "when the losses are shuffled")
        try:
            _folds(split, runs.without("loss"))
        except NotApplicable:
            require(False, "it reads the loss, which a study does not give it")

    _on_grids(split, test)


PROPERTIES = (disjoint, repeatable, blind_to_the_loss)
