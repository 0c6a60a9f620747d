"""What a report holds, written once for the terminal, Markdown and HTML."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Table:
    """Cells are text. The first `text` columns are labels, and the others numbers."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text: int = 1
    bold: frozenset[tuple[int, int]] = frozenset()
    filters: int = 0  # leading columns that the HTML page offers to filter by


@dataclass(frozen=True)
class Picture:
    """A figure, named as `module.function` in this package.

    Matplotlib is slow to import, so nothing is drawn or imported unless a page needs it.
    """

    function: str
    caption: str
    arguments: tuple[Any, ...]

    @property
    def name(self) -> str:
        return self.function.rpartition(".")[2].replace("_", "-")

    def draw(self) -> "Figure":
        module, _, function = self.function.partition(".")
        figure: Figure = getattr(import_module(f"{__package__}.{module}"), function)(
            *self.arguments
        )
        return figure


Block = str | Table | Picture


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    terminal: bool = False  # also printed by the command
    markdown: bool = True  # false for what is too long for a README


@dataclass(frozen=True)
class Document:
    title: str
    verdict: Sequence[str]
    sections: Sequence[Section]


def number(value: float, digits: int = 3) -> str:
    """Significant digits, or a dash where there is no value."""
    if value is None or math.isnan(value):
        return "-"
    if 10**digits <= abs(value) < 1e6:
        return f"{value:.0f}"
    return f"{value:.{digits}g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")


def fixed(value: float, decimals: int = 2) -> str:
    return (
        "-"
        if math.isnan(value)
        else number(value)
        if abs(value) >= 1e3
        else f"{value:.{decimals}f}"
    )


def percent(share: float) -> str:
    return "-" if math.isnan(share) else f"{100 * share:.0f}%"


def interval(low: float, high: float, show: Callable[[float], str] = fixed) -> str:
    return "-" if math.isnan(low) else f"{show(low)} to {show(high)}"


def count(value: float) -> str:
    """A count as people say it: 70B, 1.4T."""
    for size, suffix in ((1e15, None), (1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if value >= size * 0.9995:
            return number(value / size) + suffix if suffix else number(value)
    return number(value)


def plural(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'s' * (amount != 1)}"


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
