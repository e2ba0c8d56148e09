"""A regressor's linear terms in the names and units of the table's columns."""

import math
from typing import Any, NamedTuple

from aml_learn.constraints.grammar import format_column_name
from aml_learn.inspection.feature_map import get_column_index
from aml_learn.inspection.formatting import format_significant
from aml_learn.model import Model
from aml_learn.preprocessing import Column

EXACT_DIGITS = 15
"""All that survive rounding error, such as that of a slope's conversion between units."""
OVERVIEW_DIGITS = 6
"""Of the numbers of a full model, which are not round."""


class LinearTerm(NamedTuple):
    """What one column adds to a prediction: `slope * (clip(value, low, high) - center)`.

    A missing value adds nothing. The difference of dates or durations is counted in days.

    Attributes
    ----------
    column : str
        The name of the column that gives the value.
    slope : float
        The change in the prediction per unit of the column.
    center : float, datetime or timedelta
        The value at which the term is 0.
    low, high : float, datetime, timedelta or None
        The range to which the value is clipped. None at an end where the trend continues.
    """

    column: str
    slope: float
    center: Any
    low: Any
    high: Any


def list_linear_terms(model: Model) -> list[LinearTerm]:
    """Return the linear terms of `model`, in the order of the columns."""
    return [_decode_term(model, index) for index in range(len(model.linear_terms))]


def describe_linear_terms(model: Model) -> list[str]:
    """Return a line of text for each linear term, from which it can be computed."""
    lines, digits = [], EXACT_DIGITS if model.is_distilled else OVERVIEW_DIGITS
    for index, term in enumerate(list_linear_terms(model)):
        name, unit = format_column_name(term.column), _get_column(model, index).slope_unit
        bounds = [
            f"{label} {_format_value(bound, digits)}"
            for label, bound in (("at least", term.low), ("at most", term.high))
            if bound is not None
        ]
        center = _format_value(term.center, digits)
        offset = (
            f"+ {center[1:]}"
            if isinstance(term.center, float) and term.center < 0
            else f"- {center}"
        )
        line = f"{term.slope:+.{digits}g} * ({name} {offset})"
        if unit.name:
            line += f" in {unit.name}"
        if bounds:
            line += f", with {name} clipped to {' and '.join(bounds)}"
        lines.append(line)
    return lines


def _get_column(model: Model, index: int) -> Column:
    """Return the column of the linear term at `index`."""
    return model.schema.columns[get_column_index(model, int(model.linear_terms.features[index]))]


def _decode_term(model: Model, index: int) -> LinearTerm:
    """Return the linear term at `index` in the units of its column."""
    terms, column = model.linear_terms, _get_column(model, index)
    center, low, high = (
        column.decode_threshold(float(array[index])) if math.isfinite(array[index]) else None
        for array in (terms.centers, terms.lower, terms.upper)
    )
    slope = float(format_significant(terms.slopes[index] * column.slope_unit.size, EXACT_DIGITS))
    return LinearTerm(column.name, slope, center, low, high)


def _format_value(value: Any, digits: int) -> str:
    """Return a date, a duration, or a number with `digits` significant digits, as text."""
    if isinstance(value, float):
        return format_significant(value, digits)
    return str(value).removesuffix(" 00:00:00")
