"""The forecaster's objective: compute-weighted log-huber, with a prior on what runs pin down least.

Along the compute-optimal frontier, skaling is E + c C^-gamma with gamma = k alpha beta/(alpha +
beta). The runs fix its present log-slope s = gamma (L - E)/L well, and gamma, which says how soon
that slope fades, badly. So the prior is on gamma, given s. The objective is not registered: its
strength must come from a first fit.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

import scaling_harness as sh
from scaling_plugins.objectives.pointwise import on_log_loss


@dataclass(frozen=True)
class Constants:
    """What is learned from the catalogue's grids."""

    power: float  # runs are weighted by (6ND / the largest)^power
    delta: float  # Huber's
    least_gamma: float  # the gamma expected of runs close to their floor
    reducible: float  # the share (L - E)/L expected of runs far from it
    gamma_width: float  # the prior's width in ln gamma
    leniency: float  # times as wide for a lower gamma: free fits err toward a high floor
    k: float  # the coupling expected
    shape_width: float  # the prior's width in ln k and in ln(alpha/beta)


@dataclass(frozen=True)
class CurvaturePrior(sh.Objective):
    """For the skaling law. With a strength of zero there is no prior."""

    name = "curvature-prior"
    constants: Constants
    strength: float = 0.0

    def bind(self, law: sh.Law, train: sh.Runs, rng: np.random.Generator) -> sh.Criterion:
        c, cost, best = self.constants, train.cost(), train["loss"].argmin()
        N, D = train["N"][best], train["D"][best]

        def prior(p: Mapping[str, sh.Array]) -> list[sh.Array]:
            alpha, beta, k = p["alpha"], p["beta"], p["k"]
            gamma = k * alpha * beta / (alpha + beta)
            reducible = (p["A"] / N**alpha + p["B"] / D**beta) ** k
            slope = gamma * reducible / (reducible + p["E"])
            excess = np.log(gamma / np.hypot(c.least_gamma, slope / c.reducible))
            return [
                np.maximum(excess, excess / c.leniency) * (self.strength / c.gamma_width),
                np.log(k / c.k) * (self.strength / c.shape_width),
                np.log(alpha / beta) * (self.strength / c.shape_width),
            ]

        return replace(
            on_log_loss(train, sh.Huber(c.delta)),
            weights=(cost / cost.max()) ** c.power,
            prior=prior if self.strength else None,
        )
