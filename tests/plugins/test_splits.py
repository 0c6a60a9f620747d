import numpy as np
import pytest

import scaling_harness as sh
from scaling_harness.studies.cells import make_folds


def folds(grid, spec):
    return make_folds(grid.arrays, sh.registry().split(spec), 5, 0)


def sizes(fold):
    return {"train": fold.train.sum(), **{region: rows.sum() for region, rows in fold.test.items()}}


def test_farseers_splits_have_the_papers_sizes(public):
    grid = public("farseer-bilingual")
    corners, l_shape = folds(grid, "corners")[0], folds(grid, "l-shape")[0]
    assert sizes(corners) == {
        "train": 270,
        "interpolation": 30,
        "extrapolate-n": 34,
        "extrapolate-d": 66,
    }
    assert sizes(l_shape) == {
        "train": 130,
        "interpolation": 156,
        "extrapolate-n": 34,
        "extrapolate-d": 66,
    }
    inner = corners.train | corners.test["interpolation"]
    assert grid.arrays["C"][inner].sum() == pytest.approx(5.4e22, rel=0.02)
    assert grid.arrays["C"][inner & ~l_shape.test["interpolation"]].sum() == pytest.approx(
        4.8e21, rel=0.02
    )
    assert sum(rows.sum() for rows in folds(grid, "iso-ratio")[0].test.values()) == 112
    train = grid.arrays.take(inner)
    bound = (
        sh.registry().objective("dominated-pairs").bind(sh.registry().law("skaling"), train, None)
    )
    assert len(bound.pairs[0]) == 23_682


def test_compute_cutoff_leaves_its_gap():
    grid = sh.load_grid("tiny-code")
    (fold,), cost = folds(grid, "compute-cutoff:gap=30"), grid.arrays.cost()
    limit = np.exp(np.log(cost[fold.test["extrapolate-c"]]).mean()) / 30
    assert (fold.train == (cost <= limit)).all()


def test_k_fold_tests_each_run_once():
    grid = sh.load_grid("tiny-code")
    assert (sum(f.test["interpolation"] for f in folds(grid, "k-fold")) == ~grid.runs["far"]).all()


def test_epochs_trains_on_at_most_eight():
    grid = sh.load_grid("tiny-code-repeat")
    assert (folds(grid, "epochs")[0].train == (grid.runs["D"] / grid.runs["U"] < 9)).all()


def test_l_shape_needs_a_ladder(clean):
    with pytest.raises(sh.NotApplicable, match="ladder"):
        folds(sh.load_grid(clean), "l-shape")
