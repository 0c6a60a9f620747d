"""What every check is written with."""

from collections.abc import Callable, Mapping
from typing import Any

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st


class CheckFailed(AssertionError):
    """A plugin lacks a property. The message holds a counter-example."""


def require(holds: object, counter_example: str) -> None:
    if not holds:
        raise CheckFailed(counter_example)


def for_all(
    *strategies: st.SearchStrategy[Any], examples: int = 30
) -> Callable[[Callable[..., None]], None]:
    """A decorator that runs its function at once, on seeded examples."""

    def run(test: Callable[..., None]) -> None:
        @settings(
            max_examples=examples,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate, Phase.shrink] if examples > 10 else [Phase.generate],
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        )
        @given(st.tuples(*strategies))
        def example(arguments: tuple[Any, ...]) -> None:
            test(*arguments)

        example()

    return run


def shown(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={float(value):.4g}" for name, value in values.items())
