"""The linear terms of a short model: the full model's, with round numbers."""

from dataclasses import replace

import numpy as np

from aml_learn.distillation.rounding import find_round_number, find_round_time
from aml_learn.features import LinearTerms
from aml_learn.preprocessing import TableSchema

CENTER_TOLERANCE = 0.01
"""A center moves by at most this many standard deviations of its feature."""
SLOPE_TOLERANCE = 0.01
"""Per standard deviation of its feature, a slope moves by at most this fraction of the error."""
MIN_RELATIVE_SLOPE_CHANGE, MAX_RELATIVE_SLOPE_CHANGE = 1e-6, 0.02


def round_linear_terms(terms: LinearTerms, schema: TableSchema, error: float) -> LinearTerms:
    """Round slopes and centers as far as the root mean squared `error` of the model hides it."""
    slopes, centers = [], []
    for feature, slope, center, std in zip(
        terms.features, terms.slopes, terms.centers, terms.stds, strict=True
    ):
        column = schema.columns[schema.numeric_indices[feature]]
        relative_change = SLOPE_TOLERANCE * error / abs(slope * std)
        change = np.clip(relative_change, MIN_RELATIVE_SLOPE_CHANGE, MAX_RELATIVE_SLOPE_CHANGE)
        unit_size = column.slope_unit.size
        lower, upper = sorted(slope * unit_size * np.array([1 - change, 1 + change]))
        slopes.append(find_round_number(lower, upper) / unit_size)

        lower, upper = center - CENTER_TOLERANCE * std, center + CENTER_TOLERANCE * std
        if column.time_dtype is None:
            centers.append(find_round_number(lower, upper))
        else:
            centers.append(find_round_time(np.floor(lower), np.ceil(upper), column.time_dtype))
    return replace(terms, slopes=np.array(slopes), centers=np.array(centers))
