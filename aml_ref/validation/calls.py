"""Validation of the arguments of the method's entry points.

>>> require_consistent("theory.json")
Traceback (most recent call last):
TypeError: theory must be of type Theory, not str
"""

from collections.abc import Iterable, Sequence
from typing import Any

from aml_ref.errors import InconsistentTheory
from aml_ref.theories.atomization import Atomization, check_same_constants
from aml_ref.theories.signature import MAX_CONSTANTS, Constants
from aml_ref.theories.theory import Theory
from aml_ref.validation import (
    check_array,
    check_collection,
    check_instance,
    check_integer,
    check_integers,
    check_real,
    check_seed,
)


def require_consistent(theory: Theory) -> None:
    """Raise `InconsistentTheory` if `theory` has no model.

    >>> require_consistent(Theory(2, negative=[({0}, {1})]))
    """
    check_instance("theory", theory, Theory)
    if conflicts := theory.conflicts():
        raise InconsistentTheory(theory.signature, theory.positive, conflicts)


def check_reduction(
    union: Atomization, theory: Theory, share: float, seed: int
) -> tuple[float, int]:
    """Validate the arguments of `reduce_union`, and return `share` and `seed`.

    >>> check_reduction(Atomization(2), Theory(2), share=1, seed=7)
    (1.0, 7)
    """
    check_instance("union", union, Atomization)
    check_same_constants(union.signature, theory, Theory)
    return check_real("share", share, 0, 1), check_seed(seed)


def check_task(
    labels: Any, lengths: Iterable[int], classes: int | None
) -> tuple[list[int], tuple[int, ...], int]:
    """Validate the arguments of `embed`, and return the labels, lengths and number of classes.

    >>> check_task(labels=[1, 0], lengths=[2], classes=None)
    ([1, 0], (2,), 2)
    """
    if classes is not None:
        classes = check_integer("classes", classes, 1, MAX_CONSTANTS)
    max_label = (classes or MAX_CONSTANTS) - 1
    labels = check_integers("a label", check_array("labels", labels), maximum=max_label)
    lengths = check_integers("a chain's length", check_array("lengths", lengths), minimum=1)
    return labels, tuple(lengths), classes or max(labels, default=-1) + 1


def check_task_shape(
    row_count: int, column_count: int, labels: Sequence[int], lengths: Sequence[int]
) -> None:
    """Raise `ValueError` unless there is a label for each row and a length for each column.

    >>> check_task_shape(2, 1, labels=[0], lengths=[1])
    Traceback (most recent call last):
    ValueError: there are 2 rows of levels but 1 labels
    """
    if row_count != len(labels):
        raise ValueError(f"there are {row_count} rows of levels but {len(labels)} labels")
    if row_count and column_count != len(lengths):
        raise ValueError(f"rows have {column_count} levels, but there are {len(lengths)} chains")


def check_classes(classes: Iterable[Constants]) -> list[Constants]:
    """Return the `classes` of `fewest_misses` as a non-empty list.

    >>> check_classes([])
    Traceback (most recent call last):
    ValueError: classes must not be empty
    """
    class_terms = check_collection("classes", classes)
    if not class_terms:
        raise ValueError("classes must not be empty")
    return class_terms


def check_duple_indices(indices: Sequence[int], duple_count: int) -> list[int]:
    """Validate the `indices` that a schedule returned, and return them without duplicates.

    >>> check_duple_indices([2, 0, 2], duple_count=3)
    [2, 0]
    """
    values = check_array("a schedule's duple indices", indices)
    valid_indices = check_integers("a schedule's duple index", values, maximum=duple_count - 1)
    return list(dict.fromkeys(valid_indices))
