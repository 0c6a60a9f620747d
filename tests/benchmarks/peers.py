"""The same fits, written as people write them without this project."""

import contextlib
import io
import tempfile
import time

import numpy as np
from scipy.optimize import least_squares, minimize
from scipy.stats import qmc

import scaling_harness as sh

DELTA = 1e-3
# Hoffmann's published fit, as ln A, ln B, E, alpha, beta.
GOOD_START = np.array([np.log(406.4), np.log(410.7), 1.69, 0.34, 0.28])


def huber(r, delta=DELTA, numpy=np):
    return numpy.sum(numpy.where(abs(r) <= delta, r**2 / 2, delta * (abs(r) - delta / 2)))


def logs(runs):
    return np.log([runs["N"], runs["D"], runs["loss"]])


def scipy_loop(x, y, z, start=GOOD_START):
    def residuals(p):
        return np.log(p[2] + np.exp(p[0] - p[3] * x) + np.exp(p[1] - p[4] * y)) - z

    def jacobian(p):
        a, b = np.exp(p[0] - p[3] * x), np.exp(p[1] - p[4] * y)
        return (np.array([a, b, np.ones_like(a), -a * x, -b * y]) / (p[2] + a + b)).T

    found = least_squares(residuals, start, jacobian, loss="huber", f_scale=DELTA)
    return found.cost, found.x


def with_lmfit(x, y, z):
    import lmfit

    def residuals(p):
        p = p.valuesdict()
        return np.log(p["E"] + np.exp(p["a"] - p["alpha"] * x) + np.exp(p["b"] - p["beta"] * y)) - z

    start = lmfit.create_params(
        **dict(zip(["a", "b", "E", "alpha", "beta"], GOOD_START, strict=True))
    )
    found = lmfit.minimize(residuals, start, method="least_squares", loss="huber", f_scale=DELTA)
    return huber(found.residual)


def scipy_bootstrap(x, y, z, resamples):
    start, rng = scipy_loop(x, y, z)[1], np.random.default_rng(0)
    draws = (rng.integers(len(z), size=len(z)) for _ in range(resamples))
    return np.array([scipy_loop(x[rows], y[rows], z[rows], start)[1] for rows in draws])


def scipy_starts(law, runs, count):
    """Yields the value reached from each start. SciPy gets our centred coordinates, data-scaled
    starts and exact Jacobian, so only the search differs."""
    problem = sh.Problem(law, sh.registry().objective("log-huber"), runs)
    space, z = problem.space, np.log(runs["loss"])

    def residuals(p):
        return np.nan_to_num(np.log(space.predict(p[None])[0]) - z, nan=10, posinf=10, neginf=10)

    def jacobian(p):
        predicted, slopes = space.linearise(p[None])
        return np.nan_to_num(slopes[0] / predicted).T

    for start in problem.starts(count, np.random.default_rng(0)):
        with np.errstate(all="ignore"):
            bounds = (problem.lower, problem.upper)
            yield least_squares(
                residuals, start, jacobian, bounds, loss="huber", f_scale=DELTA, ftol=1e-10
            ).cost


def paper_recipe(x, y, z, starts):
    """L-BFGS-B with autograd from Sobol starts over the Skaling paper's box for Chinchilla."""
    import autograd
    import autograd.numpy as anp

    def objective(p):
        r = anp.log(p[2] + anp.exp(p[0] - p[3] * x) + anp.exp(p[1] - p[4] * y)) - z
        return huber(r, numpy=anp)

    upper = [np.log(1e4), np.log(5e4), 3, 1, 1]
    both = autograd.value_and_grad(objective)
    points = qmc.Sobol(5, rng=0).random(starts) * upper
    box = [(0, high) for high in upper]
    return min(minimize(both, p, jac=True, method="L-BFGS-B", bounds=box).fun for p in points)


def chinchilla_package(runs, per_axis):
    """Seconds for per_axis^5 starts, net of its plotting, and the value that it reaches."""
    from chinchilla import Chinchilla

    def log_huber(observed, predicted):
        r = abs(np.log(predicted / observed))
        return np.where(r <= DELTA, r**2 / 2, DELTA * (r - DELTA / 2))

    ranges = {"E": (1, 2), "a": (1, 10), "b": (1, 10), "alpha": (0.1, 0.7), "beta": (0.1, 0.7)}
    grid = {name: np.linspace(*ends, per_axis) for name, ends in ranges.items()}
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        runs[["C", "N", "D", "loss"]].to_csv(f"{folder}/df.csv", index=False)
        model = Chinchilla(folder, param_grid=grid, loss_fn=log_huber, log_level=50)
        model.visualizer.optim = lambda *args, **kwargs: None
        began = time.perf_counter()
        model.fit(parallel=False)
        seconds = time.perf_counter() - began
    predicted = sh.registry().law("chinchilla").predict(model.params, runs)
    return seconds, huber(np.log(predicted / runs["loss"]))
