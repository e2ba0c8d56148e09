"""A projection feature in terms of the table's columns: its summands and its printed name."""

from typing import NamedTuple

import numpy as np

from aml_learn.constraints.grammar import escape_text
from aml_learn.model import Model
from aml_ref.validation import check_integer

MAX_COLUMNS_IN_NAME = 3


class Summand(NamedTuple):
    """One term of a projection: `weight * (clip(value, low, high) - centre)`.

    A missing value adds nothing. Dates and durations are counted in microseconds.

    Attributes
    ----------
    column : str
        The name of the column that gives the value, or of a calendar feature: "month of start".
    weight : float
        The coefficient of the centered value.
    low, high : float
        The range to which the value is clipped.
    centre : float
        The training mean of the clipped value.
    """

    column: str
    weight: float
    low: float
    high: float
    centre: float


def get_summands(model: Model, projection_index: int) -> list[Summand]:
    """Return the nonzero terms of one projection, in the order in which the model adds them."""
    projections = model.embedding.layout.projections
    if not len(projections):
        raise ValueError(f"the model has no projections, so number={projection_index!r} is invalid")
    index = check_integer("number", projection_index, maximum=len(projections) - 1)
    terms = zip(projections.columns[index], projections.weights[index], strict=True)
    return [
        Summand(
            column=_get_numeric_column_name(model, feature),
            weight=float(weight),
            low=float(projections.lower[feature]),
            high=float(projections.upper[feature]),
            centre=float(projections.center[feature]),
        )
        for feature, weight in terms
        if weight
    ]


def format_projection_name(model: Model, projection_index: int) -> str:
    """Return a name such as "projection 7 (weighted sum of -age, +fare)", largest term first."""
    projections = model.embedding.layout.projections
    features = projections.columns[projection_index]
    column_ranges = (projections.upper - projections.lower)[features]
    term_ranges = projections.weights[projection_index] * column_ranges
    order = np.argsort(-np.abs(term_ranges), kind="stable")[: np.count_nonzero(term_ranges)]
    names = [
        ("+" if term_ranges[term] > 0 else "-")
        + escape_text(_get_numeric_column_name(model, features[term]))
        for term in order[:MAX_COLUMNS_IN_NAME]
    ]
    if len(order) > MAX_COLUMNS_IN_NAME:
        names.append("…")
    return f"projection {projection_index} (weighted sum of {', '.join(names)})"


def _get_numeric_column_name(model: Model, numeric_index: int) -> str:
    """Return the name of the numeric feature at `numeric_index`."""
    return model.schema.require_table().get_numeric_name(numeric_index)
