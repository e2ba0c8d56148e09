"""Encode class labels: the classes as the user wrote them, and each row's class index.

>>> classes, class_indices = encode_labels(["spam", "ham", "spam"], row_count=3)
>>> classes.tolist(), class_indices.tolist()
(['ham', 'spam'], [1, 0, 1])
"""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from aml_learn.arrays import Indices
from aml_learn.preprocessing.adapters import factorize
from aml_learn.preprocessing.adapters.arrays import fill_masked_values
from aml_learn.preprocessing.categories import CategoryEncoder
from aml_learn.preprocessing.encoded import UNSEEN
from aml_learn.preprocessing.parsers import format_category, is_missing

MAX_CLASSES = 1000


def encode_labels(y: Any, row_count: int) -> tuple[NDArray[Any], Indices]:
    """Return the sorted classes of y, and each row's index among them, shape (row_count,)."""
    array = _convert_to_vector(y)
    if len(array) != row_count:
        raise ValueError(f"X has {row_count:,} rows, but y has {len(array):,} labels")
    labels, inverse = factorize(array.tolist())
    if missing_indices := [index for index, label in enumerate(labels) if is_missing(label)]:
        missing_rows = np.flatnonzero(np.isin(inverse, missing_indices))
        raise ValueError(
            f"y has no label (NaN or None) for {len(missing_rows):,} of its rows, "
            f"the first being row {missing_rows[0]} (from 0)"
        )
    typed = _convert_to_common_dtype(list(labels), array.dtype)
    if typed.dtype.kind == "f" and not (np.isfinite(typed) & (typed == typed.round())).all():
        raise ValueError(
            "Unknown label type: y is continuous, and a classifier needs classes. "
            "Use AMLRegressor, or write the labels as text"
        )
    classes, class_indices = np.unique(typed, return_inverse=True)
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"y has {len(classes):,} classes; the limit is {MAX_CLASSES:,}")
    return classes, class_indices[inverse]


def get_class_indices(y: Any, classes: NDArray[Any], row_count: int) -> Indices:
    """Return each label's index in `classes`, or a negative code. The text "1" also matches 1.

    >>> get_class_indices([1.0, 0.0, 2.0], np.array(["0", "1"]), row_count=3).tolist()
    [1, 0, -2]
    """
    labels, inverse = encode_labels(y, row_count)
    encoder = CategoryEncoder([str(format_category(label)) for label in classes.tolist()])
    if labels.dtype.kind in "OU" and classes.dtype.kind in "OU":
        codes = [encoder.codes.get(label, UNSEEN) for label in labels.tolist()]
    else:
        codes = [encoder.encode(label) for label in labels.tolist()]
    return np.array(codes, np.intp)[inverse]


def get_target_name(y: Any) -> str | None:
    """Return the name of y if it is a series that is named by text, and otherwise None."""
    name = getattr(y, "name", None)
    return str(name) if isinstance(name, str) and name else None


def get_class_order(y: Any) -> tuple[str, ...]:
    """Return the categories of y as text, ascending, if it is an ordered categorical, else ()."""
    # Narwhals takes a pandas Series, but not a bare Categorical.
    if getattr(getattr(y, "dtype", None), "ordered", False):
        return tuple(map(str, y.dtype.categories))
    series = nw.from_native(y, series_only=True, pass_through=True)
    if isinstance(series, nw.Series) and nw.is_ordered_categorical(series):
        return tuple(map(str, series.cat.get_categories().to_list()))
    return ()


def _convert_to_vector(y: Any) -> NDArray[Any]:
    """Convert y to one dimension without changing any label. Masked labels become None."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    if isinstance(y, np.ma.MaskedArray):
        y = fill_masked_values(y) if y.mask.any() else y.data
    array = np.asarray(y)
    if array.dtype.kind in "Uf" and isinstance(y, list | tuple) and len(set(map(type, y))) != 1:
        array = np.array(y, object)  # NumPy would convert a NaN or a 1 among strings to a string.
    if array.ndim != 1:
        from sklearn.utils import column_or_1d  # `aml predict` does not load scikit-learn.

        array = column_or_1d(array, warn=True)
    return array


def _convert_to_common_dtype(labels: list[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return `labels`, taken from an array of `dtype`, as all strings or all numbers."""
    if dtype.kind in "biufU":
        return np.array(labels, dtype)
    if all(isinstance(label, str) for label in labels):
        return np.array([str.__str__(label) for label in labels], object)
    number_types = (int, float, np.number, np.bool_)
    if dtype.kind == "O" and all(isinstance(label, number_types) for label in labels):
        numbers = np.array(labels)
        if numbers.dtype.kind in "biuf" and numbers.tolist() == labels:
            return numbers
    type_names = sorted({type(label).__name__ for label in labels})
    raise ValueError(
        f"Unknown label type: y holds {' and '.join(type_names)}, but labels must be all text, "
        "all booleans or all integers of up to 64 bits"
    )
