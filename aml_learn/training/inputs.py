"""Validation and encoding of the arguments of `fit`: targets, weights and groups."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aml_learn.arrays import Floats, Indices
from aml_learn.preprocessing import Column, encode_labels, get_class_indices, take_rows
from aml_learn.preprocessing.parsers import is_missing
from aml_learn.tasks import RegressionTask, Task, check_numeric_vector, create_classification_task
from aml_ref.validation import check_real

MAX_CLASS_WEIGHT = 1e30
MAX_ROW_COUNT = 2**31 - 1
"""A model stores the support of its rules as int32."""


class FitInputs(NamedTuple):
    """The arguments of `fit`, without the rows whose weight is zero."""

    X: Any
    y: Any
    sample_weight: Floats | None
    groups: Indices | None
    dropped_y: NDArray[Any] | None = None
    """The targets of the rows whose weight is zero, without missing ones."""

    @property
    def row_counts(self) -> Indices | None:
        """The weights, if they are integers whose total fits in a model's counts of rows."""
        weights = self.sample_weight
        if weights is None or (weights != weights.round()).any() or weights.sum() > MAX_ROW_COUNT:
            return None
        return weights.astype(np.intp)

    @property
    def copy_counts(self) -> Indices | None:
        """The number of copies that each row stands for in type inference: its rounded weight."""
        if self.sample_weight is None:
            return None
        return self.sample_weight.round().clip(1, MAX_ROW_COUNT).astype(np.intp)


def validate_fit_inputs(X: Any, y: Any, sample_weight: Any, groups: Any) -> FitInputs:
    """Validate `sample_weight`, encode `groups`, and drop the rows whose weight is zero.

    >>> inputs = validate_fit_inputs([[1], [2], [3]], ["a", "b", "c"], [2, 0, 1], ["x", "y", "x"])
    >>> inputs.sample_weight.tolist(), inputs.groups.tolist()
    ([2.0, 1.0], [0, 0])
    """
    if y is None or (sample_weight is None and groups is None):
        return FitInputs(X, y, sample_weight=None, groups=None)
    row_count = _count_rows(X)
    group_ids = None if groups is None else encode_groups(groups, row_count)
    weights = None if sample_weight is None else validate_sample_weight(sample_weight, row_count)
    if weights is None or weights.all():
        return FitInputs(X, y, weights, group_ids)
    y = _to_array(y)
    if len(y) != row_count:
        raise ValueError(f"X has {row_count:,} rows, but y has {len(y):,}")
    rows = np.flatnonzero(weights)
    group_ids = None if group_ids is None else group_ids[rows]
    dropped_y = y[weights == 0].ravel()
    dropped_y = np.asarray(dropped_y)[[not is_missing(value) for value in dropped_y.tolist()]]
    return FitInputs(take_rows(X, rows), y[rows], weights[rows], group_ids, dropped_y)


def create_task(
    y: Any,
    row_count: int,
    *,
    is_regression: bool,
    name: str | None = None,
    target_format: Column | None = None,
    row_counts: Indices | None = None,
    dropped_y: NDArray[Any] | None = None,
) -> tuple[Task, Floats]:
    """Return the task for the raw training targets `y`, and those targets encoded.

    Each row counts as `row_counts` rows, or as one. A label in `dropped_y` is a class too, so that
    the classes do not depend on the weights.
    """
    if is_regression:
        values = check_numeric_vector("y", y, row_count)
        counts = np.array([row_count if row_counts is None else row_counts.sum()])
        return RegressionTask(name=name, stratum_counts=counts, target_format=target_format), values
    classes, class_indices = encode_labels(y, row_count)
    if dropped_y is not None and len(dropped_y):
        labels = np.concatenate([classes, dropped_y])
        classes, new_indices = encode_labels(labels, len(labels))
        class_indices = new_indices[class_indices]
    counts = np.bincount(class_indices, row_counts, len(classes)).astype(np.int64)
    task = create_classification_task(name=name, classes=classes, stratum_counts=counts)
    return task, class_indices.astype(np.float64)


def encode_targets(task: Task, y: Any, row_count: int) -> Floats:
    """Encode raw targets for a fitted `task`. Raises ValueError for a label that is no class."""
    if not task.is_classification:
        return check_numeric_vector("y", y, row_count)
    class_indices = get_class_indices(y, task.classes, row_count)
    if (class_indices < 0).any():
        row = class_indices.argmin()
        raise ValueError(f"the label of row {row} (from 0) is none of the classes")
    return class_indices.astype(np.float64)


def encode_groups(groups: Any, row_count: int) -> Indices:
    """Return group ids in order of appearance. A row with a missing group gets its own.

    >>> encode_groups(["b", None, "a", "b", None], 5).tolist()
    [0, 1, 2, 0, 3]
    """
    array = _to_array(groups)
    if array.shape != (row_count,):
        raise ValueError(f"X has {row_count:,} rows, but groups has the shape {array.shape}")
    group_ids: dict[Any, int] = {}
    keys = (object() if is_missing(group) else group for group in array.tolist())
    return np.array([group_ids.setdefault(key, len(group_ids)) for key in keys], np.intp)


def compute_class_factors(
    class_weight: Any, task: Task, y: Floats, sample_weight: Floats
) -> Floats:
    """Return each class's factor under `class_weight`, scaled to preserve the total weight."""
    class_indices = task.get_strata(y)
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(class_indices, sample_weight, task.n_classes)
        factors = 1 / np.where(totals > 0, totals, totals.max())
    elif isinstance(class_weight, Mapping):
        factors = _look_up_class_weights(class_weight, task.classes.tolist())
    else:
        raise ValueError(f'class_weight must be None, "balanced" or a dict, not {class_weight!r}')
    if not factors[class_indices].any():
        raise ValueError("class_weight must give some class a weight above zero")
    return np.asarray(factors / np.average(factors[class_indices], weights=sample_weight))


def _look_up_class_weights(class_weight: Mapping[Any, Any], classes: list[Any]) -> Floats:
    """Return the validated weight of each class, which is 1 if `class_weight` omits it."""
    unknown_keys = class_weight.keys() - classes
    # A cross-validation fold may lack a class, so an unknown key alone is not an error.
    if unknown_keys and set(classes) - class_weight.keys():
        raise ValueError(f"class_weight names {unknown_keys.pop()!r}, which is not a class of y")
    weights = [
        check_real(
            f"the weight of class {label!r}", class_weight.get(label, 1), 0, MAX_CLASS_WEIGHT
        )
        for label in classes
    ]
    return np.array(weights)


def validate_sample_weight(sample_weight: Any, row_count: int) -> Floats:
    """Return the weights as floats. Raises ValueError if one is negative, or all are zero."""
    weights = check_numeric_vector("sample_weight", sample_weight, row_count)
    if (weights < 0).any():
        row = int((weights < 0).argmax())
        raise ValueError(f"sample_weight is negative in row {row} (from 0): {weights[row]}")
    if not weights.any():
        raise ValueError("sample_weight is zero in every row, so there is nothing to learn from")
    return weights


def _count_rows(X: Any) -> int:
    """Return the number of rows of an array, a frame, a sequence or an object with `__array__`."""
    if hasattr(X, "shape"):
        return int(X.shape[0])
    return len(X) if hasattr(X, "__len__") else len(np.asarray(X))


def _to_array(values: Any) -> NDArray[Any]:
    """Convert to an array, using dtype object where NumPy would coerce mixed types to strings."""
    has_mixed_types = isinstance(values, list | tuple) and len(set(map(type, values))) > 1
    return np.asanyarray(values, object if has_mixed_types else None)
