"""The forecaster: a plain skaling fit among the runs, handing over to a regularised one beyond."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from sympy.codegen.numpy_nodes import logaddexp

import scaling_harness as sh
from scaling_plugins.laws.chinchilla import TIED
from scaling_plugins.laws.skaling import SKALING
from scaling_plugins.objectives.curvature_prior import Constants, CurvaturePrior

LEARNED = Path(__file__).with_suffix(".json")
FEW = 10  # with fewer distinct runs, skaling's six parameters leave too little misfit to measure
NEIGHBOURS, COMPARED = 2, 500

T, W = sh.symbols("T W")
far = SKALING.formula
near = far.xreplace({sh.symbols(name): sh.symbols(f"{name}_near") for name in SKALING.parameters})


def excess(loss: sh.Expr) -> sh.Expr:
    """A smooth max(loss - T, 0)."""
    return W * logaddexp(0, (loss - T) / W)


@cache
def learned() -> dict[str, Constants]:
    """By the source that was left out in learning them; under "" none was."""
    return {source: Constants(**c) for source, c in json.loads(LEARNED.read_text()).items()}


def fit(train: sh.Runs, solve: sh.Solve, constants: Constants | None = None) -> Mapping[str, float]:
    if train.repeated().any():
        raise sh.NotApplicable("The forecaster is for single-epoch runs, and these repeat data.")
    plain = CurvaturePrior(constants or learned().get(train.source, learned()[""]))
    distinct = train.distinct()
    inside = solve(SKALING, train, warn=False).params
    # The prior weighs as much as the law's own misfit: nothing at all where the law is exact.
    gauge = SKALING if distinct >= FEW else TIED
    misfit = solve(gauge, train, objective=plain, warn=False).objective_value or 0.0
    misfit *= distinct / (distinct - len(gauge.parameters))
    residuals = np.log(SKALING.predict(inside, train.columns) / train["loss"])
    strength = np.sqrt(misfit) * systematic_share(train, residuals) ** 2
    beyond = solve(SKALING, train, objective=replace(plain, strength=float(strength))).params
    lowest = train["loss"].min()
    spread = max(np.median(train["loss"]) - lowest, 1e-3 * lowest)
    return {
        **beyond,
        **{f"{name}_near": value for name, value in inside.items()},
        "T": lowest + spread / 2,
        "W": spread / 4,
    }


def systematic_share(train: sh.Runs, residuals: sh.Array) -> float:
    """An upper bound on the share of the misfit that is a wrong form rather than noise.

    Noise averages out and a wrong form does not, so only the latter calls for a prior. It shows
    as a correlation between neighbouring runs' residuals, to which three standard errors are added.
    """
    cell = train.configurations()
    runs = np.bincount(cell)
    r, x, y = (np.bincount(cell, v) / runs for v in (residuals, *np.log([train["N"], train["D"]])))
    step = -(-len(r) // COMPARED)
    limit = 3 * np.median(np.abs(r)) + 1e-12
    r, x, y = r[::step].clip(-limit, limit), x[::step], y[::step]
    # Rounded, so that on a regular grid the unit of N does not decide between equal distances.
    distance = ((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2).round(6)
    np.fill_diagonal(distance, np.inf)
    nearest = distance <= np.partition(distance, NEIGHBOURS - 1, axis=1)[:, NEIGHBOURS - 1, None]
    correlation = r @ (nearest @ r / nearest.sum(axis=1)) / (r @ r + 1e-300)
    return float(min(1, max(correlation, 0) + 3 / np.sqrt(len(r))))


# The handover is by loss, not by compute. So the result rises with both fits, and like them it
# falls with N and with D.
FORECASTER = sh.Law(
    name="forecaster",
    citation="This project: see docs/forecasting.md",
    formula=far + excess(near) - excess(far),
    parameters={
        **{name: sh.Parameter(p.low, p.high) for name, p in SKALING.parameters.items()},
        **{f"{name}_near": sh.Parameter(p.low, p.high) for name, p in SKALING.parameters.items()},
        "T": sh.Parameter(0),
        "W": sh.Parameter(0),
    },
    decreasing_in=("N", "D"),
    fit=fit,
)


def with_constants(constants: Constants) -> sh.Law:
    """The forecaster with constants that are being tried, in place of the learned ones."""
    return replace(FORECASTER, fit=partial(fit, constants=constants))


@sh.hookimpl
def scaling_laws() -> list[sh.Law]:
    return [FORECASTER]
