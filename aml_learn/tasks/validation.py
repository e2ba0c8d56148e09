"""Validation of per-row numeric arguments: a regression target, or sample weights."""

from typing import Any

import numpy as np

from aml_learn.arrays import Floats

MAX_MAGNITUDE = 1e150
"""Squares of smaller values cannot overflow float64."""


def check_target_passed(y: Any) -> None:
    """Raise ValueError if `y` is None, in the words that scikit-learn's checks require."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")


def check_numeric_vector(name: str, values: Any, row_count: int) -> Floats:
    """Return the argument called `name` as `row_count` finite floats.

    Raises ValueError for another shape, or with the first row that has no finite number.

    >>> check_numeric_vector("y", [1, "2.5"], 2).tolist()
    [1.0, 2.5]
    """
    check_target_passed(values)
    mask = np.ma.getmask(values) if isinstance(values, np.ma.MaskedArray) else False
    array = np.asarray(values)
    if array.dtype.kind in "cmM":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    if array.ndim == 2 and name == "y":
        # Importing scikit-learn takes a second, which `aml predict` otherwise avoids.
        from sklearn.utils import column_or_1d

        array, mask = column_or_1d(array, warn=True), np.ravel(mask)
    if array.shape != (row_count,):
        raise ValueError(f"X has {row_count:,} rows, but {name} has the shape {array.shape}")
    if array.dtype.kind not in "biuf":
        array = np.array([_to_float_or_nan(value) for value in array.tolist()])
    vector = np.where(mask, np.nan, array.astype(np.float64))
    invalid_rows = np.flatnonzero(~(np.abs(vector) < MAX_MAGNITUDE))
    if len(invalid_rows):
        raise ValueError(
            f"{name} needs a finite number under 1e150 in each row, but {len(invalid_rows):,} lack "
            f"one (NaN, inf or text), the first being row {invalid_rows[0]} (from 0)"
        )
    return vector


def _to_float_or_nan(value: Any) -> float:
    """Return `value` as a float, or NaN if it cannot be converted."""
    try:
        return float(value)
    except TypeError, ValueError, OverflowError:
        return np.nan
