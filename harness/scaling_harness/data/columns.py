"""Choosing a user's columns and reading their numbers. What is ambiguous is refused."""

import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from scaling_harness.data.names import read_name
from scaling_harness.data.numbers import Ambiguous, decimal_mark, parse, parse_count
from scaling_harness.errors import HarnessError, suggestion

NUMERIC = ("N", "D", "U", "C", "epochs", "loss")
MEANING = {"N": "parameter count", "D": "token count", "U": "count of unique tokens",
           "C": "FLOP count", "epochs": "count of epochs", "loss": "loss"}  # fmt: skip
_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "!=": operator.ne, "==": operator.eq,
                "=": operator.eq, "<": operator.lt, ">": operator.gt}  # fmt: skip
_CONDITION = re.compile(rf"\s*(.+?)\s*({'|'.join(_COMPARISONS)})\s*(.*?)\s*", re.DOTALL)
SAMPLED = 2_000  # cells examined to learn a column's decimal mark


@dataclass(frozen=True)
class Choice:
    """A column, and the factor that the user gave it, if any, in place of its header's unit."""

    column: str
    factor: float | None = None


class Table:
    """A table of cells, which may be text or numbers."""

    def __init__(self, cells: pd.DataFrame) -> None:
        self.cells = cells

    def text(self, column: str) -> "pd.Series[str]":
        return self.cells[column].astype("string").fillna("").str.strip()

    def named(self, role: str) -> list[str]:
        """The columns whose names suit the role, the most telling first."""
        ranks = {column: read_name(column).rank(role) for column in self.cells.columns}
        found = {column: rank for column, rank in ranks.items() if rank is not None}
        return sorted(found, key=found.__getitem__)

    def find(self, column: str) -> str:
        matches = [c for c in self.cells.columns if c.lower() == column.strip().lower()]
        if column not in self.cells and len(matches) != 1:
            raise HarnessError(
                f"it has no column '{column}'. {suggestion(column, self.cells.columns)}"
            )
        return column if column in self.cells else matches[0]

    def _mark(self, column: str) -> str | None:
        if pd.api.types.is_numeric_dtype(self.cells[column]):
            return None
        return decimal_mark(self.text(column).drop_duplicates()[:SAMPLED])

    @cached_property
    def _table_mark(self) -> str | None:
        marks = {self._mark(column) for role in NUMERIC for column in self.named(role)} - {None}
        return marks.pop() if len(marks) == 1 else None

    def numbers(self, column: str, factor: float = 1.0, small: bool = False) -> "pd.Series[float]":
        """The column as floats: NaN where a cell is no number. `small` ones have no thousands."""
        if pd.api.types.is_numeric_dtype(self.cells[column]):
            return self.cells[column].astype(float) * factor
        text = self.text(column)
        plain = text.str.fullmatch(r"[0-9]+(\.([0-9]{1,2}|[0-9]{4,}))?([eE][+-]?[0-9]{1,3})?")
        values = text.where(plain, "nan").astype("float64[pyarrow]").astype(float) * factor
        if plain.all():
            return values
        mark = self._mark(column) or ("any" if small else self._table_mark)
        try:
            parsed = {cell: parse(cell, mark) for cell in text[~plain].unique()}
        except Ambiguous as error:
            raise HarnessError(
                f"row {text.index[text == str(error)][0]}, column '{column}': the comma in "
                f"'{error}' "
                "could mark decimals or thousands. Write the number without it."
            ) from None
        typed = {cell: value * (1 if own else factor) for cell, (value, own) in parsed.items()}
        values[~plain] = text[~plain].map(typed).astype(float)
        if (
            factor == 1
            and not small
            and any(own for _, own in parsed.values())
            and (values < 1000).any()
        ):
            row = values.index[(values < 1000) & (values > 0)]
            if len(row):
                raise HarnessError(
                    f"row {row[0]}, column '{column}': '{text[row[0]]}' has no unit, though other "
                    "cells do. Add one, as in 70M."
                )
        return values

    def quantity(self, role: str, choice: Choice) -> "pd.Series[float]":
        name = read_name(choice.column)
        if role in ("loss", "epochs"):
            values = self.numbers(choice.column, choice.factor or 1.0, small=True)
            perplexity = role == "loss" and name.is_perplexity
            return pd.Series(np.log(values.where(values > 0))) if perplexity else values
        return self.numbers(choice.column, choice.factor or name.factor)

    def choose(self, role: str, taken: set[str]) -> list[str]:
        """The equally telling columns for a numeric role that hold different numbers."""
        found: dict[str, pd.Series[float]] = {}
        for column in self.named(role):
            if column in taken or (
                found and read_name(column).rank(role) != read_name(next(iter(found))).rank(role)
            ):
                continue
            values = self.quantity(role, Choice(column))
            words = read_name(column).words
            if words == "l" and (values.dropna() % 1 == 0).all():
                continue  # a count of layers
            if values.notna().mean() < (0.5 if words in ("model", "size", "data") else 1e-9):
                continue
            if not any(np.allclose(values, v, rtol=1e-4, equal_nan=True) for v in found.values()):
                found[column] = values
        return list(found)

    def matching(self, condition: str, roles: Mapping[str, Choice]) -> "pd.Series[bool]":
        """The rows that meet a condition such as `data=c4` or `N>100M`. Nothing is evaluated."""
        if not (match := _CONDITION.fullmatch(condition)):
            raise HarnessError(
                f"cannot read --where '{condition}'. Write COLUMN=VALUE or COLUMN>VALUE."
            )
        name, sign, wanted = match.groups()
        compare = _COMPARISONS[sign]
        try:
            number = parse(wanted)[0]
        except Ambiguous:
            number = np.nan
        by_role = name in roles and name not in self.cells
        column = roles[name].column if by_role else self.find(name)
        values = (
            self.quantity(name, roles[name])
            if name in roles and column == roles[name].column
            else None
        )
        if np.isfinite(number):
            values = self.numbers(column, small=abs(number) < 1000) if values is None else values
            if values.notna().any():
                return pd.Series(compare(values, number))
        if compare not in (operator.eq, operator.ne):
            raise HarnessError(f"--where '{condition}' compares text. Only = and != can do that.")
        text = self.text(column).str.lower()
        if not (text == wanted.lower()).any():
            hint = suggestion(wanted, self.text(column).unique()[:30])
            raise HarnessError(f"no row has '{wanted}' in the column '{column}'. {hint}")
        return pd.Series(compare(text, wanted.lower())).astype(bool)


def given_choice(table: Table, role: str, text: str) -> Choice:
    """The user's `--column N=params` or `--column N=params*1e6`."""
    column, star, factor = text.rpartition("*")
    if text in table.cells or not star:
        return Choice(table.find(text))
    return Choice(table.find(column.strip()), parse_count(factor, f"--column {role}"))


def choose_columns(
    table: Table, given: Mapping[str, str], needs_loss: bool = True
) -> dict[str, Choice]:
    """The column for each role: as given, else by its name."""
    chosen = {role: given_choice(table, role, text) for role, text in given.items()}
    for role in (role for role in NUMERIC if role not in chosen and (needs_loss or role != "loss")):
        taken = {choice.column for choice in chosen.values()}
        columns = table.choose(role, taken)
        if role != "loss" and role in table.cells and role not in taken:
            columns = [role]  # the grid's own name is no guess
        if role == "C" and {"N", "D"} <= chosen.keys() and len(columns) > 1:
            continue  # 6ND will do
        if len(columns) > 1:
            listed = ", ".join(f"'{column}'" for column in columns[:8])
            why = " The choice changes the exponents." if role == "N" else ""
            raise HarnessError(
                f"more than one column could be the {MEANING[role]}: {listed}.{why} "
                f'Pick one, as in --column "{role}={columns[0]}".'
            )
        if columns:
            chosen[role] = Choice(columns[0])
    if "N" in chosen and "N_other" not in chosen:
        others = table.choose("N", {choice.column for choice in chosen.values()})
        size = table.quantity("N", chosen["N"])
        others = [
            c
            for c in others
            if read_name(c).rank("N") == 0 and not size.equals(table.quantity("N", Choice(c)))
        ]
        if "N_other" in table.cells or len(others) == 1:
            chosen["N_other"] = Choice("N_other" if "N_other" in table.cells else others[0])
    missing = (
        "loss"
        if needs_loss and "loss" not in chosen
        else None
        if chosen.keys() & set("NDCU")
        else "N"
    )
    if missing and (empty := table.named(missing)):
        raise HarnessError(
            f"the column '{empty[0]}' holds no numbers. Fill it, or use --column {missing}=NAME."
        )
    if missing:
        listed = ", ".join(f"'{column}'" for column in table.cells.columns[:15])
        raise HarnessError(
            f"no column holds a {MEANING[missing]} under a usual name. The columns are {listed}. "
            f"Name one with --column {missing}=NAME."
        )
    return chosen
