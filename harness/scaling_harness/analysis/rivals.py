"""The other laws that a table does not rule out."""

from contextlib import suppress

import numpy as np

from scaling_harness.analysis.intervals import trial
from scaling_harness.analysis.summary import spare_runs
from scaling_harness.errors import FitFailed, NotApplicable
from scaling_harness.fitting.fit import Fit

SINGLE_EPOCH = ("chinchilla", "skaling", "kaplan", "farseer")
REPEATED = ("muennighoff", "lovelace", "skaling-lovelace")
PLAUSIBLE = 2.0  # times the best law's error
HELD_OUT = 0.25


def plausible_fits(fit: Fit) -> list[Fit]:
    """Published laws that predict the costliest quarter of the runs nearly as well as the best."""
    cost = fit.runs.cost()
    cheap = cost < np.quantile(cost, 1 - HELD_OUT)
    train, test = fit.runs.take(cheap), fit.runs.take(~cheap)
    errors = {}
    for law in dict.fromkeys(
        [fit.specs["law"], *(REPEATED if fit.runs.repeated().any() else SINGLE_EPOCH)]
    ):
        with suppress(NotApplicable, FitFailed):
            earlier = fit.refit(train) if law == fit.specs["law"] else fit.with_law(law, train)
            if spare_runs(earlier) > 0:
                errors[law] = np.abs(trial(earlier, test).error).mean()
    limit = PLAUSIBLE * min(errors.values(), default=0) + 1e-6
    return [fit.with_law(law) for law in errors if errors[law] <= limit and law != fit.specs["law"]]
