"""The Law contract."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from math import inf
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np
import sympy
from numpy.typing import ArrayLike
from sympy.printing.numpy import NumPyPrinter

from scaling_harness.contracts.runs import Array, Runs
from scaling_harness.errors import HarnessError, NotApplicable, PluginError, suggestion

if TYPE_CHECKING:
    from scaling_harness.contracts.objective import Objective
    from scaling_harness.fitting.search import Solution

Expr = Any  # a SymPy expression or a number
Link = Literal["linear", "log", "reciprocal"]
MAX_PARAMETERS = 32


def symbols(names: str) -> Any:
    """SymPy symbols to write a formula with: `N, A, alpha = symbols("N A alpha")`."""
    return sympy.symbols(names, real=True)


def scale(column: str) -> Expr:
    """The symbol for a column's geometric mean over the training runs: N0 for N."""
    return symbols(f"{column}0")


N0, D0, U0, C0 = map(scale, "NDUC")
L0 = symbols("L0")  # the lowest training loss


@dataclass(frozen=True)
class Parameter:
    """A parameter's bounds, in the paper's raw units, and optionally how to search for it.

    The search moves x = (value - offset) / unit, or ln x or 1/x as `link` says. `unit` and
    `offset` may use the scales (N0, D0, L0) and other parameters. `start` is the range of x that
    starts are drawn from: log-uniformly unless the link is linear and `log_start` is false.
    `published` records a paper's own bounds. `stated` names a constant of the grid, and holds
    the parameter at `stated[1](constant)` wherever the grid states it.
    """

    low: float = -inf
    high: float = inf
    start: tuple[float, float] | None = None
    unit: Expr = 1
    offset: Expr = 0
    link: Link = "linear"
    log_start: bool = False
    published: tuple[float, float] | None = None
    stated: tuple[str, Callable[[float], float]] | None = None


def amplitude(unit: Expr, start: tuple[float, float] = (0.05, 0.7), **more: Any) -> Parameter:
    """A positive coefficient whose term is of order one when it equals `unit`."""
    return Parameter(0, inf, start, unit, link="log", **more)


def exponent(start: tuple[float, float] = (0.1, 0.8), **more: Any) -> Parameter:
    """An exponent in [0.01, 2]."""
    return Parameter(0.01, 2, start, **more)


def floor(start: tuple[float, float] = (0.0, 0.9), **more: Any) -> Parameter:
    """A non-negative irreducible loss, searched as a share of the lowest training loss."""
    return Parameter(0, inf, start, L0, **more)


class Solve(Protocol):
    """Fits a law to some runs with the cell's optimizer and, unless given one, its objective.

    A spec may name any installed plugin.
    `warn=False` drops the warnings of a fit that is only a step on the way.
    """

    def __call__(
        self,
        law: "Law | str",
        rows: Runs,
        fixed: Mapping[str, float] | None = None,
        objective: "Objective | str | None" = None,
        warn: bool = True,
    ) -> "Solution": ...


@dataclass(frozen=True, eq=False, kw_only=True)
class Law:
    """A form for the loss. Give `formula`, or `function` where there is no closed form.

    function: `function(inputs, params)` on NumPy arrays that broadcast against each other.
    floor: the parameter that is simply added to the rest, if there is one.
    decreasing_in: the inputs in which the loss never rises, whatever the parameters.
    reduces_to: other laws' specs, each with the values that turn this law into it. A value may
        be an expression in the other law's parameters or inputs; the rest are matched by name.
    fallbacks: for an input that runs may lack, the column that stands in for it.
    fit: `fit(train, solve)` returns the parameters, replacing the single search.
    variant: builds the law from the options of a spec, which are its keyword arguments.
    fixed: parameters held at a value, as by the spec `chinchilla:E=1.69`.
    """

    name: str
    inputs: tuple[str, ...] = ("N", "D")
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    formula: Expr = None
    function: Callable[[Mapping[str, Array], Mapping[str, Any]], Array] | None = None
    citation: str = ""
    floor: str | None = None
    decreasing_in: tuple[str, ...] = ()
    reduces_to: Mapping[str, Mapping[str, Expr]] = field(default_factory=dict)
    fallbacks: Mapping[str, str] = field(default_factory=dict)
    fit: Callable[[Runs, Solve], Mapping[str, float]] | None = None
    variant: Callable[..., "Law"] | None = None
    fixed: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if problem := self._fault():
            raise PluginError(f"Law '{self.name}': {problem}")
        if self.formula is not None:
            object.__setattr__(self, "formula", by_name(self.formula))

    def _fault(self) -> str | None:
        if (self.formula is None) == (self.function is None):
            return "give either a formula or a function."
        if self.formula is not None and not isinstance(self.formula, sympy.Expr):
            return "the formula must be an expression in symbols from sh.symbols(...)."
        if isinstance(self.inputs, str) or isinstance(self.decreasing_in, str):
            return 'inputs and decreasing_in are tuples of names, such as ("N", "D").'
        if "loss" in self.inputs:
            return "the loss cannot be an input."
        if len(self.parameters) > MAX_PARAMETERS:
            return f"a law may have at most {MAX_PARAMETERS} parameters."
        scales = {L0.name, *(scale(column).name for column in self.inputs)}
        for name, parameter in self.parameters.items():
            if not isinstance(name, str) or not isinstance(parameter, Parameter):
                return f'write the parameter {name} as "{name}": sh.Parameter(low, high).'
            if name in scales or name in self.inputs:
                return f"{name} names an input or its scale. Call the parameter something else."
            if None in (parameter.low, parameter.high):
                return f"{name} has None for a bound. Leave the bound out, or use math.inf."
            if not parameter.low < parameter.high:
                return f"the bounds of {name} must be in rising order."
            used = names_in(parameter.unit) | names_in(parameter.offset)
            if unknown := used - scales - (set(self.parameters) - {name}):
                return f"the scaling of {name} uses {min(unknown)}: no scale or other parameter."
        if self.floor is not None and self.floor not in self.parameters:
            return f"its floor {self.floor} is not one of its parameters."
        if unknown := set(self.decreasing_in) - set(self.inputs):
            return f"it is declared decreasing in {min(unknown)}, which is not one of its inputs."
        if self.formula is None:
            return None
        used = names_in(self.formula)
        if reserved := used & scales:
            return f"{min(reserved)} is a scale, for units alone. Call a parameter something else."
        if unknown := used - set(self.inputs) - set(self.parameters):
            return (
                f"its formula uses the undeclared symbol {', '.join(sorted(unknown))}. "
                "Add it to `parameters`, or to `inputs` if it is a column."
            )
        if unused := set(self.parameters) - used:
            return f"its formula does not use the parameter {min(unused)}. Remove it."
        return None

    def hold(self, values: Mapping[str, float]) -> "Law":
        """This law with some parameters held at the given raw values."""
        for name, value in values.items():
            if name not in self.parameters:
                hint = suggestion(name, self.parameters)
                raise HarnessError(f"The law {self.name} has no parameter '{name}'. {hint}")
            if not np.isfinite(value):
                raise HarnessError(f"{self.name}: {name} cannot be held at {value}.")
        return replace(self, fixed={**self.fixed, **values}) if values else self

    def columns(self, available: Mapping[str, ArrayLike]) -> dict[str, Array]:
        """The law's inputs, picked from the available columns."""
        picked = {}
        for name in self.inputs:
            column = name if name in available else self.fallbacks.get(name, name)
            if column not in available:
                raise NotApplicable(f"The law {self.name} needs {name}, which is not given.")
            picked[name] = np.asarray(available[column], dtype=np.float64)
        return picked

    def predict(self, params: Mapping[str, Any], inputs: Mapping[str, ArrayLike]) -> Array:
        """The loss at raw parameters. Parameters and inputs broadcast against each other."""
        if self.function is None:
            return self.derivative(params, inputs)
        with np.errstate(all="ignore"):
            return np.asarray(self.function(self.columns(inputs), params), dtype=np.float64)

    def derivative(
        self, params: Mapping[str, Any], inputs: Mapping[str, ArrayLike], *by: str
    ) -> Array:
        """The exact derivative of the formula: `derivative(params, inputs, "N", "D")`."""
        if self.formula is None:
            raise NotApplicable(f"The law {self.name} has no formula to differentiate.")
        values = [
            *self.columns(inputs).values(),
            *(np.asarray(params[name], dtype=np.float64) for name in self.parameters),
        ]
        evaluate = _evaluator(self.formula, (*self.inputs, *self.parameters), by)
        with np.errstate(all="ignore"):
            return np.asarray(evaluate(*values) + np.zeros(np.broadcast(*values).shape))

    @cached_property
    def latex(self) -> str | None:
        return None if self.formula is None else str(sympy.latex(self.formula))


def names_in(expression: Expr) -> set[str]:
    return {symbol.name for symbol in sympy.sympify(expression, strict=True).free_symbols}


def by_name(expression: Expr) -> Expr:
    """Rewrite with our symbols, since SymPy tells apart namesakes with other assumptions."""
    expression = sympy.sympify(expression, strict=True)
    return expression.xreplace(
        {s: sympy.Symbol(s.name, real=True) for s in expression.free_symbols}
    )


def compiled(arguments: list[Any], expressions: Any) -> Callable[..., Any]:
    """A NumPy function for SymPy expressions, which computes shared terms once."""
    # Naming the module "numpy" would import all of NumPy's submodules, which takes 0.1 s.
    printer = NumPyPrinter({"fully_qualified_modules": True, "order": "none"})
    function: Callable[..., Any] = sympy.lambdify(
        arguments,
        expressions,
        modules=[{"numpy": np, "functools": functools}],
        printer=printer,
        cse=True,
        docstring_limit=0,
    )
    return function


@cache
def _evaluator(formula: Expr, names: tuple[str, ...], by: tuple[str, ...]) -> Callable[..., Any]:
    for name in by:
        formula = formula.diff(symbols(name))
    return compiled([symbols(name) for name in names], formula)
