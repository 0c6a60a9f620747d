"""The harness's exceptions. Each message names the thing, the bad value and the fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class HarnessError(Exception):
    """Bad input. A command prints the message and exits with 2."""


class NotApplicable(HarnessError):
    """A plugin does not suit these runs. In a study the cell is skipped, with this reason."""


class PluginError(HarnessError):
    """A plugin breaks its contract."""


class FitFailed(HarnessError):
    """No parameters were found that give a finite objective."""


def suggestion(name: str, valid: Iterable[str]) -> str:
    """A sentence offering the valid name nearest to a misspelt one, or else all of them."""
    names = {option.lower(): option for option in valid}
    if close := get_close_matches(name.lower(), names, n=1, cutoff=0.5):
        return f"Did you mean '{names[close[0]]}'?"
    return f"Choose from: {', '.join(sorted(names.values()))}." if names else "There are none."


def describe(error: BaseException) -> str:
    """One line for an error: ours speak for themselves, and others need their type."""
    return str(error) if isinstance(error, HarnessError) else f"{type(error).__name__}: {error}"
