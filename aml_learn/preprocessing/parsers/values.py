"""The types of raw values, the markers of missing ones, and the result type of the parsers."""

import sys
from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

Number = int | float
ParseResult = Number | dict[str, Number] | None
"""A value, a value for each convention that can parse the text, or None for a missing value."""
INVALID: dict[str, Number] = {}
"""The result for a value that no convention can parse. Compare with ==, and do not modify."""

MISSING_MARKERS = frozenset(
    {"", "?", "NA", "N/A", "n/a", "NaN", "nan", "NaT", "NULL", "null", "<NA>", "\\N"}
    | {"#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#NA", "-nan", "-NaN"}
    | {"#SPILL!", "#CALC!"}
)
"""Texts that denote a missing value in any column."""
NUMERIC_MISSING_MARKERS = frozenset(
    {*map(str.lower, MISSING_MARKERS), "-", "--", "–", "—", ".", "none"}
)
"""The same for numbers and times, in lower case. Among categories, "None" may be a value."""

BOOLEAN_TYPES = (bool, np.bool_)
NUMBER_TYPES: tuple[type[Any], ...] = (int, float, np.bool_, Real, Decimal)
DATE_TYPES = (date, np.datetime64)
DURATION_TYPES = (timedelta, time, np.timedelta64)


class NumberLiteral(str):
    """The text of a value that its file declares to be a number. Its decimal mark is a point."""


class PercentLiteral(NumberLiteral):
    """A `NumberLiteral` that its file formats as a percentage: 0.85, shown as 85%."""


def is_missing(value: Any) -> bool:
    """Return whether `value` is None, NaN, NaT or pandas' NA."""
    if value is None or value is getattr(sys.modules.get("pandas"), "NA", None):
        return True
    return isinstance(value, NUMBER_TYPES + DATE_TYPES + DURATION_TYPES) and bool(value != value)


def resolve_parse(result: ParseResult, convention: str) -> Number | None:
    """Return the value of `result` under `convention`, or None if it has none."""
    return result.get(convention) if isinstance(result, dict) else result
