"""The Optimizer contract."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
from pydantic import PositiveInt

if TYPE_CHECKING:
    from scaling_harness.fitting.problem import Problem

Coordinates = Literal["scaled", "log", "raw"]
Bounds = Literal["ours", "published"]


@dataclass(frozen=True)
class Optimizer(ABC):
    """A search. The fields of a subclass are options of its spec, beside these three.

    coordinates: `scaled` to the runs, `log` amplitudes only, or `raw`.
    bounds: `ours`, or the `published` ones where the law records them.
    budget: the evaluations after which the Problem ends the search.
    """

    name: ClassVar[str]
    coordinates: Coordinates = "scaled"
    bounds: Bounds = "ours"
    budget: PositiveInt = 200_000

    @abstractmethod
    def minimize(self, problem: "Problem", rng: np.random.Generator) -> None:
        """Evaluate points. The Problem keeps the best one, so nothing is returned."""
