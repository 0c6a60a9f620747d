"""Bounded Levenberg-Marquardt descent from many points at once."""

import numpy as np

from scaling_harness.contracts.runs import Array, Mask
from scaling_harness.fitting.problem import AGREEMENT, Local, Problem

TOLERANCE = 1e-10  # a point stops when its model foresees a smaller relative gain than this
PATIENCE = 30  # in a race, a point must be on course to catch the leader in this many steps
GRACE = 4  # steps before anyone is dropped


def descend(
    problem: Problem,
    points: Array,
    *,
    race: bool = False,
    counts: Array | None = None,
    iterations: int = 500,
    damping: float = 1e-2,
    tolerance: float = TOLERANCE,
) -> tuple[Array, Array]:
    """Take each point to a local minimum, and return the end points and their values.

    With `race`, a point is abandoned once its pace shows that it will not catch the leader.
    `counts` gives each point its own weights for the runs.
    """
    ends = np.array(points, dtype=np.float64, ndmin=2)
    with np.errstate(all="ignore"):
        here = problem.local(ends, counts=counts)
        values, z, alive = here.value.copy(), ends.copy(), np.arange(len(ends))
        lam, growth = np.full(len(z), damping), np.full(len(z), 2.0)
        metric = np.zeros_like(z)
        pace = values.copy()
        for iteration in range(iterations):
            # Moré's scaling, so that the step does not depend on the coordinates' units.
            metric = np.maximum(metric, here.hessian.diagonal(axis1=1, axis2=2))
            step, foreseen = _step(problem, z, here, lam[:, None] * metric + 1e-300)
            going = np.abs(foreseen) > tolerance * here.value + 1e-30
            if race and iteration >= GRACE:
                reach = here.value - PATIENCE * np.maximum(pace, foreseen)
                going &= reach <= problem.best_value * (1 + AGREEMENT / 10)
            if not going.all():
                ends[alive], values[alive] = z, here.value
                if not going.any():
                    return ends, values
                here = Local(*(part[going] for part in here))
                alive, z, step, foreseen, lam, growth, metric, pace = (
                    part[going] for part in (alive, z, step, foreseen, lam, growth, metric, pace)
                )
                counts = None if counts is None else counts[going]
            trial = np.minimum(np.maximum(z + step, problem.lower), problem.upper)
            there = problem.local(trial, here, counts)
            gain = here.value - there.value
            better = gain > 0
            pace = np.maximum(0.5 * pace if iteration else 0, gain)
            # Nielsen's rule: the better the model foresaw the gain, the less damping.
            shrink = np.maximum(0.2, 1 - (2 * np.abs(gain / foreseen) - 1) ** 3)
            lam = np.maximum(lam * np.where(better, shrink, growth), 1e-14)
            growth = np.where(better, 2.0, 2 * growth)
            if not better.all():
                worse = ~better
                trial[worse] = z[worse]
                for new, old in zip(there, here, strict=True):
                    new[worse] = old[worse]
            z, here = trial, there
        ends[alive], values[alive] = z, here.value
    return ends, values


def _step(problem: Problem, z: Array, here: Local, damping: Array) -> tuple[Array, Array]:
    """The damped step within the bounds, and the gain that the model foresees for it."""
    matrix = here.hessian.copy()
    diagonal = np.einsum("bii->bi", matrix)
    diagonal += damping
    step = _solved(matrix, -here.gradient)
    room_below, room_above = problem.lower - z, problem.upper - z
    pinned: Mask = np.zeros(z.shape, dtype=bool)
    target = np.zeros_like(z)
    for attempt in range(2):
        crossing = ((step < room_below) | (step > room_above)) & ~pinned
        if not crossing.any():
            break
        # Pin a coordinate where it meets its bound, and let the others make up for it.
        pushed = ((room_below == 0) & (here.gradient > 0)) | (
            (room_above == 0) & (here.gradient < 0)
        )
        if attempt == 0:  # first those that the gradient holds there, which may free the rest
            crossing = np.where(pushed.any(axis=1, keepdims=True), pushed, crossing)
        target = np.where(crossing, step.clip(room_below, room_above) * ~pushed, target)
        pinned |= crossing
        system = np.where(pinned[:, :, None], np.eye(z.shape[1]), matrix)
        step = np.where(pinned, target, _solved(system, np.where(pinned, target, -here.gradient)))
    else:
        step = step.clip(room_below, room_above)
    bend = (here.hessian @ step[:, :, None])[:, :, 0]
    return step, -np.vecdot(step, here.gradient + 0.5 * bend)


def _solved(matrix: Array, right: Array) -> Array:
    try:
        return np.linalg.solve(matrix, right[:, :, None])[:, :, 0]
    except np.linalg.LinAlgError:
        singular = ~(np.abs(np.linalg.slogdet(matrix).sign) == 1)
        matrix = np.where(singular[:, None, None], np.eye(right.shape[1]), matrix)
        return np.linalg.solve(matrix, (right * ~singular[:, None])[:, :, None])[:, :, 0]
