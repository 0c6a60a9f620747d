"""The default optimizer: many starts race down together."""

from dataclasses import dataclass

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

import scaling_harness as sh

SCREENED = 4  # Sobol points looked at for each start
LARGE = 2_000  # beyond this many runs, the race is held on a sample of them
SAMPLE = 500


@dataclass(frozen=True)
class LevenbergMarquardt(sh.Optimizer):
    """Bounded, batched Levenberg-Marquardt from Sobol starts, adding more while too few agree."""

    name = "levenberg-marquardt"
    starts: NonNegativeInt = 0  # in the first round; 0 chooses by the number of parameters
    rounds: PositiveInt = 3

    def minimize(self, problem: sh.Problem, rng: np.random.Generator) -> None:
        if len(problem.runs) <= LARGE:
            self._race(problem, rng)
            return
        ends, values = self._race(problem.sample(SAMPLE, rng), rng)
        _, distinct = np.unique(np.log(values).round(3), return_index=True)
        sh.descend(problem, ends[distinct[:4]], race=True, damping=1e-6)

    def _race(self, problem: sh.Problem, rng: np.random.Generator) -> tuple[sh.Array, sh.Array]:
        size = len(problem.names)
        count = self.starts or (6 if size <= 5 else 12 if size == 6 else 48)
        found = []
        for _ in range(self.rounds):
            points = problem.starts(SCREENED * count, rng)
            points = points[np.argsort(problem.value(points))[:count]]
            found.append(sh.descend(problem, points, race=True))
            problem.ended(found[-1][1])
            if problem.agreeing() >= max(3, min(count, len(problem.ends) / 4)):
                break
            count *= 2
        ends, values = zip(*found, strict=True)
        return np.concatenate(ends), np.concatenate(values)


@sh.hookimpl
def scaling_optimizers() -> list[sh.Optimizer]:
    return [LevenbergMarquardt()]
