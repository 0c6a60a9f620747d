"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from scaling_harness.errors import HarnessError

if TYPE_CHECKING:
    from scaling_harness.contracts.registry import Registry
    from scaling_harness.data.grid import Grid

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON, alone on stdout.")]
Seed = Annotated[int, typer.Option(min=0, help="Seed for starts, folds and resamples.")]
Plugins = Annotated[
    list[Path] | None,
    typer.Option("--plugin", metavar="FILE", help="A plugin file to load. May be repeated."),
]
Jobs = Annotated[int | None, typer.Option(min=1, help="Worker processes. Default: all cores.")]
ObjectiveSpec = Annotated[
    str, typer.Option(metavar="SPEC", help="What to minimise, such as log-huber:delta=0.05.")
]
OptimizerSpec = Annotated[str, typer.Option(metavar="SPEC", help="How to search.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Fit on the workers of this Dask scheduler.")
]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Write README.md, report.html and figures here.")
]
Level = Annotated[float, typer.Option(help="The share of outcomes that an interval should hold.")]


def Count(description: str, *names: str) -> Any:
    """An option for a count that may be typed 70B, 1.4T or 1e24."""

    def count(text: str) -> float:
        from scaling_harness.data.numbers import parse_count

        try:
            return parse_count(text, "")
        except HarnessError as error:
            raise typer.BadParameter(str(error).removeprefix(": ")) from error

    return typer.Option(*names, parser=count, metavar="COUNT", help=description)


def load_plugins(files: list[Path] | None) -> "Registry":
    """The registry, after saying which installed plugins could not be loaded."""
    from scaling_harness.cli.output import note
    from scaling_harness.contracts.registry import registry

    known = registry(files or ())
    for problem in known.problems:
        note(f"Warning: {problem}")
    return known


class Source:
    """The RUNS argument, with the options that say how to read it."""

    def __init__(
        self,
        runs: Annotated[str, typer.Argument(metavar="RUNS", help="A catalogue name or a file.")],
        column: Annotated[
            list[str] | None,
            typer.Option(
                metavar="ROLE=NAME",
                help="Name the column for N, D, U, C, epochs, loss, run, group or cluster. "
                "NAME*1e6 gives its unit. May be repeated.",
            ),
        ] = None,
        where: Annotated[
            list[str] | None,
            typer.Option(
                metavar="TEST", help="Keep rows such as data=c4 or N>100M. May be repeated."
            ),
        ] = None,
        rows: Annotated[
            str,
            typer.Option(
                metavar="auto|all|last|best",
                help="Of rows that repeat: keep all, each run's last, or each cell's best.",
            ),
        ] = "auto",
        sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The xlsx sheet.")] = None,
        keep_diverged: Annotated[
            bool, typer.Option("--keep-diverged", help="Keep runs that seem to have diverged.")
        ] = False,
    ) -> None:
        self.runs = runs
        for text in column or ():
            if "=" not in text:
                raise HarnessError(f"--column '{text}' must be ROLE=NAME, such as N=params_total.")
        pairs = (text.split("=", 1) for text in column or ())
        self.options: dict[str, Any] = {
            "columns": {role.strip(): name for role, name in pairs},
            "where": where or (),
            "rows": rows,
            "sheet": sheet,
            "keep_diverged": keep_diverged,
        }

    def load(self) -> "Grid":
        """The grid, after saying how it was read."""
        from scaling_harness.cli.output import note
        from scaling_harness.data.load import load_grid

        grid = load_grid(self.runs, **self.options)
        for line in (*grid.about.notes, *["These runs are simulated."] * grid.about.simulated):
            note(line)
        return grid


def reads_runs(command: Callable[..., None], optional: bool = False) -> Callable[..., None]:
    """Give a command Source's argument and options. It receives them as its first parameter."""
    runs, *options = inspect.signature(Source).parameters.values()
    _, *own = inspect.signature(command).parameters.values()
    parameters = [runs.replace(default="") if optional else runs, *own, *options]

    @wraps(command)
    def wrapped(**given: Any) -> None:
        command(Source(**{p.name: given.pop(p.name) for p in (runs, *options)}), **given)

    named = [p.replace(kind=p.KEYWORD_ONLY) for p in parameters]
    wrapped.__dict__["__signature__"] = inspect.Signature(named)
    wrapped.__annotations__ = {p.name: p.annotation for p in named}
    return wrapped
