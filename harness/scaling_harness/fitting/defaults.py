"""Which law serves when the user names none."""

from scaling_harness.contracts.runs import Runs
from scaling_harness.fitting.trust import on_one_line

FORECASTER = "forecaster"


def varying_inputs(runs: Runs) -> list[str]:
    """N and D if the runs vary in both, or else the one column that they vary in."""
    varying = [name for name in "NDC" if name in runs and (runs[name] != runs[name][:1]).any()]
    return ["N", "D"] if varying[:2] == ["N", "D"] else varying[:1] or ["C"]


def default_law(runs: Runs, forecasting: bool = False) -> str:
    """Chinchilla, or for forecasts the forecaster, unless the runs call for another kind of law."""
    if len(varying := varying_inputs(runs)) == 1:
        return f"power-law:x={varying[0]}"
    distinct = runs.distinct(enough=5)
    if runs.repeated().any():
        return "muennighoff"
    if distinct < 6 and on_one_line(runs):
        return "power-law:x=N"
    if not forecasting:
        return "chinchilla"
    return FORECASTER if distinct >= 6 else "tied-chinchilla"
