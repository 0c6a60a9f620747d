"""One search, or the several that a composite law asks for, from runs to parameters."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from scaling_harness.contracts.law import Law
from scaling_harness.contracts.objective import Objective
from scaling_harness.contracts.optimizer import Optimizer
from scaling_harness.contracts.registry import registry
from scaling_harness.contracts.runs import Array, Runs
from scaling_harness.errors import FitFailed, NotApplicable, PluginError
from scaling_harness.fitting.descent import descend
from scaling_harness.fitting.problem import AGREEMENT, BudgetSpent, Problem
from scaling_harness.fitting.trust import doubts


@dataclass(frozen=True)
class Solution:
    """Parameters and how they were found. `parts` are the searches of a composite law."""

    params: dict[str, float]
    objective_value: float | None  # a composite law has none of its own
    evaluations: int
    evaluations_to_best: int
    warnings: tuple[str, ...]
    parts: tuple["Solution", ...] = field(default=(), repr=False)
    undetermined: tuple[str, ...] = ()  # parameters that can change without changing the fit


def canonical(runs: Runs) -> Runs:
    """The runs in an order of their own, so that the order of rows cannot change a result."""
    # One key sorts many times faster than five. Irrational weights keep distinct runs apart.
    weights = {"loss": 2**0.5, "N": 3**0.5, "D": 5**0.5, "U": 7**0.5, "C": 11**0.5}
    return runs.take(np.argsort(sum(w * np.log(runs[c]) for c, w in weights.items() if c in runs)))


def search(
    law: Law,
    objective: Objective,
    optimizer: Optimizer,
    runs: Runs,
    seed: int,
    near: Solution | None = None,
) -> Solution:
    """Fit the law. With `near`, a solution for similar runs, only descend from there."""
    for name, values in law.columns(runs.columns).items():
        if not np.isfinite(values).all():
            raise NotApplicable(f"The law {law.name} needs {name}, which some runs lack.")
    if not len(runs):
        raise NotApplicable(f"There are no runs to fit {law.name} to.")
    runs = canonical(runs)
    with np.errstate(all="ignore"):
        if law.fit:
            solution = _composite(law, law.fit, objective, optimizer, runs, seed, near)
        else:
            solution = _single(law, objective, optimizer, runs, seed, near)
        if not np.isfinite(law.predict(solution.params, runs.columns)).all():
            raise FitFailed(f"The fit of {law.name} predicts no finite loss for its own runs.")
    return solution


def finished(problem: Problem, point: Array) -> dict[str, float]:
    """The parameters to report for a point, after the objective's finishing step."""
    params = problem.params(point)
    if finish := problem.criterion.finish:
        params = finish(params, problem.space.predict(point[None])[0])
    return params


def _single(
    law: Law,
    objective: Objective,
    optimizer: Optimizer,
    runs: Runs,
    seed: int,
    near: Solution | None,
) -> Solution:
    problem = Problem(
        law, objective, runs, seed=seed,
        coordinates=optimizer.coordinates, bounds=optimizer.bounds, budget=optimizer.budget,
    )  # fmt: skip
    unknowns = len(problem.names) + len(problem.criterion.fixed or ())
    distinct = Runs(law.columns(runs.columns)).distinct(law.inputs, enough=unknowns)
    if distinct < unknowns:
        raise NotApplicable(
            f"{distinct} distinct runs cannot determine the {unknowns} parameters of {law.name}. "
            "Add runs, fix parameters by spec, or choose a simpler law."
        )
    with suppress(BudgetSpent):
        if not problem.names:
            problem.value(np.empty(0))
        elif near:
            start = np.nan_to_num(problem.locate(near.params))
            descend(problem, start.clip(problem.lower, problem.upper), warm=True)
        else:
            optimizer.minimize(problem, np.random.default_rng([seed, 0]))
    if problem.best_point is None:
        raise FitFailed(
            f"{optimizer.name} found no parameters for which {law.name} has a finite "
            f"{objective.name}, in {problem.evaluations} evaluations. If the law is yours, "
            "`plugins check` may say why."
        )
    params, best = finished(problem, problem.best_point), problem.best_value
    to_best = next(spent for spent, value in problem.progress if value <= best * (1 + AGREEMENT))
    warnings, loose = ([], []) if near else doubts(problem, problem.best_point, params, distinct)
    return Solution(
        params, best, problem.evaluations, to_best, tuple(warnings), undetermined=tuple(loose)
    )


def _composite(
    outer: Law,
    fit: Callable[..., Mapping[str, float]],
    cell_objective: Objective,
    optimizer: Optimizer,
    runs: Runs,
    seed: int,
    near: Solution | None,
) -> Solution:
    parts: list[Solution] = []

    def solve(
        law: Law | str,
        rows: Runs,
        fixed: Mapping[str, float] | None = None,
        objective: Objective | str | None = None,
        warn: bool = True,
    ) -> Solution:
        if not isinstance(rows, Runs):
            raise PluginError(f"{outer.name}: give solve runs, such as train or train.take(mask).")
        law, objective = registry().law(law), registry().objective(objective or cell_objective)
        held = {name: value for name, value in outer.fixed.items() if name in law.parameters}
        law = law.hold({**(fixed or {}), **held})
        start = near.parts[len(parts)] if near and len(parts) < len(near.parts) else None
        if start and start.params.keys() != law.parameters.keys():
            start = None
        found = search(law, objective, optimizer, rows, seed, start)
        parts.append(found if warn else replace(found, warnings=()))
        return found

    params = {name: float(value) for name, value in fit(runs, solve).items()}
    spent = sum(part.evaluations for part in parts)
    warnings = dict.fromkeys(warning for part in parts for warning in part.warnings)
    return Solution(params, None, spent, spent, tuple(warnings), tuple(parts))
