"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

RunsArgument = Annotated[
    str, typer.Argument(metavar="RUNS", help="A catalogue name, or a file of your own runs.")
]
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
