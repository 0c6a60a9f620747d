"""How each parameter is searched: as declared, as inferred from the formula, or unscaled."""

from dataclasses import replace
from math import inf, isfinite

import sympy

from scaling_harness.contracts.law import (
    L0,
    Expr,
    Link,
    Parameter,
    by_name,
    names_in,
    scale,
    symbols,
)
from scaling_harness.contracts.optimizer import Bounds, Coordinates

WIDE = 100  # a range that reaches beyond this is taken to be an amplitude's


def completed(
    parameters: dict[str, Parameter], formula: Expr, inputs: tuple[str, ...]
) -> dict[str, Parameter]:
    """The parameters, with a scaling and a start range for any that declare only bounds."""
    done: dict[str, Parameter] = {}
    for name, p in parameters.items():
        bare = p.start is None and p.unit == 1 and p.offset == 0 and p.link != "reciprocal"
        if bare and formula is not None:
            p = _inferred(name, p, parameters, formula, inputs)
        p = replace(p, unit=by_name(p.unit), offset=by_name(p.offset))
        done[name] = p if p.start else replace(p, start=_start_within(p))
    return done


def _inferred(
    name: str, p: Parameter, others: dict[str, Parameter], formula: Expr, inputs: tuple[str, ...]
) -> Parameter:
    """Scale a coefficient so that its term is of order one at the centre of the runs."""
    symbol = symbols(name)
    if symbol in sympy.Add.make_args(formula):
        return replace(p, unit=L0, start=(0.0, 0.9))
    exponents = {name for power in formula.atoms(sympy.Pow) for name in names_in(power.exp)}
    wide = {other for other, q in others.items() if q.high > WIDE and other not in exponents}
    if name not in wide:
        return p
    terms = [m for m in formula.atoms(sympy.Mul) if symbol in m.args]
    if len(terms) != 1 or formula.count(symbol) != 1:
        return replace(p, link="log") if p.low >= 0 else p
    # Other wide parameters are left out, so that no two units depend on each other.
    centre = {symbols(column): scale(column) for column in inputs}
    centre |= {symbols(other): 1 for other in wide}
    unit = (L0 if terms[0] in sympy.Add.make_args(formula) else 1) / sympy.S(
        terms[0].xreplace(centre)
    )
    if unit.has(sympy.zoo, sympy.nan):
        return p
    unit = -unit if unit.could_extract_minus_sign() else unit
    if p.low < 0:
        return replace(p, unit=unit, start=(-0.5, 0.5))
    return replace(p, unit=unit, link="log", start=(0.05, 1.5))


def _start_within(p: Parameter) -> tuple[float, float]:
    if p.unit != 1:
        return (0.05, 1.0) if p.low >= 0 else (-1.0, 1.0)
    if p.link != "linear" or p.log_start:
        low = p.low if p.low > 0 else min(1e-2, p.high / 1e4)
        return low, (p.high if isfinite(p.high) else max(1e12, 1e4 * low))
    if 0 <= p.low <= 0.1 and 1 <= p.high <= WIDE:
        return 0.1, 1.0  # the usual bounds of an exponent are far wider than its likely values
    low = p.low if isfinite(p.low) else min(-1.0, p.high - 2)
    return low, (p.high if isfinite(p.high) else max(1.0, low + 1))


def viewed(p: Parameter, free: set[str], coordinates: Coordinates, bounds: Bounds) -> Parameter:
    """The parameter as an optimizer with these options sees it."""
    if bounds == "published" and p.published:
        p = replace(p, low=p.published[0], high=p.published[1])
    # A finite bound is no face of a box in a coordinate whose unit moves with other parameters.
    moving = (names_in(p.unit) | names_in(p.offset)) & free
    harmless = (-inf, inf, 0) if p.offset == 0 else (-inf, inf)
    if coordinates == "scaled" and not (moving and {p.low, p.high} - set(harmless)):
        return p
    link: Link = "log" if p.link == "log" and coordinates != "raw" else "linear"
    return replace(p, unit=sympy.S.One, offset=sympy.S.Zero, link=link)
