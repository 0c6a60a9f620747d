"""When not to trust a fit."""

import numpy as np

from scaling_harness.contracts.runs import Array, Runs
from scaling_harness.fitting.problem import Problem

# A direction this much flatter than the steepest moves predictions less than any loss's noise.
FLAT = 1e-6
THIN = 0.03  # runs within this many units of ln (about 3%) of one line in (N, D) lie on it


def design_line(runs: Runs) -> tuple[Array, Array] | None:
    """The centre and normal of the line in (ln N, ln D) that all the runs lie on, if any."""
    logs = np.log([runs["N"], runs["D"]])
    centre = logs.mean(axis=1)
    logs -= centre[:, None]
    variances, directions = np.linalg.eigh(logs @ logs.T / len(runs))
    return (centre, directions[:, 0]) if variances[0] < THIN**2 else None


def doubts(problem: Problem, point: Array, params: dict[str, float], distinct: int) -> list[str]:
    """Warnings for the fit at `point`, made from `distinct` configurations."""
    law, found = problem.law, []
    margin = 1e-7 * np.maximum(1, np.abs(point))
    on_bound = (point - problem.lower <= margin) | (problem.upper - point <= margin)
    for name in np.array(problem.names)[on_bound]:
        found.append(
            f"{name} is on its bound, at {params[name]:.4g}: the runs do not settle it, "
            "and extrapolation hangs on the bound."
        )
    if law.floor and params[law.floor] < 0:
        found.append(f"The floor {law.floor} is negative, so far extrapolations will be too.")
    if len(problem.ends) > 1 and problem.agreeing() < 2:
        found.append(
            f"Only one of {len(problem.ends)} starts reached this optimum, so a better one may "
            "exist. Try more starts, or a simpler law."
        )
    if distinct == len(problem.names):
        pin = f"pin the floor, as in {law.name}:{law.floor}=VALUE" if law.floor else "fix one"
        found.append(
            f"{distinct} distinct runs for {distinct} parameters: the law passes through them all, "
            f"and no error can be estimated. Add runs, or {pin}."
        )
    if {"N", "D"} <= set(law.inputs) and design_line(problem.runs):
        found.append(
            "The runs lie on one line in N and D, so their effects cannot be told apart. "
            "Predictions hold only along that line."
        )
    elif loose := _undetermined(problem, point, ~on_bound):
        found.append(
            f"The law has more parameters than these runs can determine: {', '.join(loose)} can "
            "change without changing the fit. Fix one by spec, or use a simpler law."
        )
    return found


def _undetermined(problem: Problem, point: Array, free: np.ndarray) -> list[str]:
    if problem.criterion.prior or not free.any():
        return []
    predicted, jacobian = problem.space.linearise(point[None])
    relative = (jacobian[0] / predicted)[free]
    if problem.space.view[0] != "scaled":  # the columns' sizes then mean nothing
        relative /= np.linalg.norm(relative, axis=1, keepdims=True) + 1e-300
    if not np.isfinite(relative).all():
        return []
    sizes, directions = np.linalg.eigh(relative @ relative.T)
    share = (directions[:, sizes <= FLAT**2 * sizes[-1]] ** 2).sum(axis=1)
    return [str(name) for name in np.array(problem.names)[free][share > 0.05]]
