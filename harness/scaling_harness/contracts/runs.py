"""Runs: the plain arrays that plugins see in place of a DataFrame."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scaling_harness.errors import NotApplicable

Array = NDArray[np.float64]
Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Runs:
    """Float64 columns of equal length: `runs["N"]`, `"U" in runs`, `len(runs)`.

    Flags such as `far` are 0 or 1. `source` names the lab or paper behind a catalogue grid, and
    `stated` holds constants that the grid states, such as `uninformed_loss`.
    """

    columns: Mapping[str, Array]
    source: str = ""
    stated: Mapping[str, float] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Array:
        if name not in self.columns:
            raise NotApplicable(f"needs the column {name}, which these runs lack")
        return self.columns[name]

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def take(self, rows: NDArray[Any]) -> "Runs":
        """The runs picked by row numbers or by a mask."""
        return replace(self, columns={name: values[rows] for name, values in self.columns.items()})

    def with_columns(self, **columns: Array) -> "Runs":
        return replace(self, columns={**self.columns, **columns})

    def without(self, *names: str) -> "Runs":
        return replace(self, columns={k: v for k, v in self.columns.items() if k not in names})

    def flag(self, name: str) -> Mask:
        """A 0/1 column as a mask, which is all false where the column is absent."""
        return self[name] > 0 if name in self else np.zeros(len(self), dtype=bool)

    def cost(self) -> Array:
        """6ND, which every grid counts alike; failing that, whichever of C, D and N there is."""
        if "N" in self and "D" in self:
            return 6 * self["N"] * self["D"]
        return self[next((name for name in "DN" if name in self and "C" not in self), "C")]

    def repeated(self) -> Mask:
        """The runs of more than one epoch. A run may overshoot its data by a batch."""
        if "U" not in self or "D" not in self:
            return np.zeros(len(self), dtype=bool)
        return self["D"] > 1.01 * self["U"]

    def _inputs(self) -> tuple[str, ...]:
        return tuple(name for name in ("N", "D", "U") if name in self) or ("C",)

    def configurations(self, names: tuple[str, ...] | None = None) -> Rows:
        """A number for each run, from 0, shared by replicates and independent of row order."""
        keys = np.stack([self[name] for name in names or self._inputs()])
        order = np.lexsort(keys[::-1])
        numbers = np.zeros(len(self), dtype=np.intp)
        numbers[order[1:]] = np.cumsum(np.diff(keys[:, order]).any(axis=0))
        return numbers

    def distinct(self, names: tuple[str, ...] | None = None, enough: float = np.inf) -> int:
        """How many configurations there are. Counting may stop at any number above `enough`."""
        columns = [self[name][:: 1 + len(self) // 40].tolist() for name in names or self._inputs()]
        if (count := len(set(zip(*columns, strict=True)))) > enough:
            return count
        return int(self.configurations(names).max()) + 1


def levels(values: Array) -> Rows:
    """Number sizes or budgets from 0 upward, starting a new level at each gap of 1% or more."""
    order = np.argsort(values)
    numbers = np.zeros(len(values), dtype=np.intp)
    numbers[order[1:]] = np.cumsum(values[order[1:]] >= 1.01 * values[order[:-1]])
    return numbers
