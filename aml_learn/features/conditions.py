"""The condition on a feature that each constant stands for.

A row has a constant if it satisfies the constant's condition. A rule applies to the rows that have
none of an atom's constants, so each *clause* of the rule is the negation of a condition. A clause
has a value from 0 to 1, and the rule's value is the product of its clauses.

>>> relations = [Relation.ABOVE, Relation.NOT_ABOVE]
>>> conditions = Conditions.from_arrays([0, 0], relations, [5.0, 5.0], width=[0, 2])
>>> evaluator = conditions.make_clause_evaluator(feature_count=1)
>>> evaluator.evaluate_clauses(np.array([[1.0, 5, 6, np.nan]])).tolist()
[[1.0, 1.0, 0.0, 1.0], [0.0, 0.5, 0.84375, 1.0]]
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from aml_learn.arrays import Indices
from aml_learn.features.layout import FeatureBlock
from aml_learn.kernels import as_kernel_array, kernels


class Relation(IntEnum):
    """How a condition compares a feature with a value. Model files and kernels use the numbers."""

    ABOVE = 0
    NOT_ABOVE = 1
    IS = 2
    IS_NOT = 3
    IS_MISSING = 4


class Condition(NamedTuple):
    """One condition: the feature `feature_index` of `block` stands in `relation` to `value`."""

    block: FeatureBlock
    feature_index: int
    relation: Relation
    value: float
    width: float


@dataclass(frozen=True)
class Conditions:
    """The conditions of all constants, as parallel arrays of shape (n_constants,)."""

    feature: NDArray[np.int32]
    """The index of the tested feature in the `FeatureLayout`."""
    relation: NDArray[np.uint8]
    """The number of a `Relation`."""
    value: NDArray[np.float64]
    """A threshold, or a category's code."""
    width: NDArray[np.float64]
    """A smooth threshold goes from 0 to 1 within this distance of `value`. 0 means a hard one."""
    missing_output: NDArray[np.float32]
    """The clause's value where the feature is missing."""

    @classmethod
    def from_arrays(
        cls, feature: ArrayLike, relation: ArrayLike, value: ArrayLike, width: ArrayLike = 0.0
    ) -> Conditions:
        """Return conditions from fields that broadcast against each other.

        A missing value satisfies only IS_MISSING, so every other clause is 1 on it.
        """
        shape = np.broadcast(feature, relation, value, width).shape
        relations = np.full(shape, relation, np.uint8)
        return cls(
            feature=np.full(shape, feature, np.int32),
            relation=relations,
            value=np.full(shape, value, np.float64),
            width=np.full(shape, width, np.float64),
            missing_output=(relations != Relation.IS_MISSING).astype(np.float32),
        )

    @classmethod
    def concatenate(cls, batches: Sequence[Conditions]) -> Conditions:
        """Return the conditions of all `batches`, in order."""
        return cls(*map(np.concatenate, zip(*(batch._arrays for batch in batches), strict=True)))

    def __len__(self) -> int:
        return len(self.feature)

    def __getitem__(self, constants: slice | NDArray[Any]) -> Conditions:
        return Conditions(*(array[constants] for array in self._arrays))

    @property
    def is_threshold(self) -> NDArray[np.bool_]:
        """A mask of the conditions whose relation is ABOVE or NOT_ABOVE."""
        return self.relation <= Relation.NOT_ABOVE

    def with_hard_thresholds(self) -> Conditions:
        """Return these conditions with every `width` set to 0."""
        return replace(self, width=np.zeros(len(self)))

    def find_chain_starts(self) -> NDArray[np.bool_]:
        """Return a mask of the constants that begin a chain.

        Adjacent thresholds with the same feature and relation form one chain. Any other constant
        is a chain of its own.
        """
        return ~self.is_threshold | _find_run_starts(self.feature, self.relation)

    def deduplicate(self) -> tuple[Conditions, NDArray[np.int32]]:
        """Return the distinct conditions, and the index among them of each original condition.

        They are sorted by feature and relation, and each chain goes from its bottom to its top.

        >>> conditions = Conditions.from_arrays([0, 0, 0], Relation.IS_NOT, 2)
        >>> conditions.missing_output[1] = 0
        >>> conditions.deduplicate()[1].tolist()
        [1, 0, 1]
        """
        chain_height = np.where(self.relation == Relation.NOT_ABOVE, -self.value, self.value)
        chain_key = self.feature * np.int64(len(Relation)) + self.relation
        first, inverse = group_equal_rows(chain_key, chain_height, self.width, self.missing_output)
        return self[first], inverse.astype(np.int32)

    def make_clause_evaluator(self, feature_count: int) -> kernels.ClauseEvaluator:
        """Return the kernel that evaluates the clauses on an array (feature_count, n_rows)."""
        feature, relation, value, width, missing_output = map(as_kernel_array, self._arrays)
        return kernels.ClauseEvaluator(
            feature, relation, value, width, missing_output, feature_count
        )

    @property
    def _arrays(self) -> tuple[NDArray[Any], ...]:
        return self.feature, self.relation, self.value, self.width, self.missing_output


def group_equal_rows(*columns: NDArray[Any]) -> tuple[Indices, Indices]:
    """Return one row of each group of equal rows, in sorted order, and each row's group.

    >>> [array.tolist() for array in group_equal_rows(np.array([7, 5, 7]), np.array([1, 2, 1]))]
    [[1, 0], [1, 0, 1]]
    """
    order = np.lexsort(columns[::-1])
    is_first = _find_run_starts(*(column[order] for column in columns))
    groups = np.empty(len(order), np.intp)
    groups[order] = np.cumsum(is_first) - 1
    return order[is_first], groups


def _find_run_starts(*arrays: NDArray[Any]) -> NDArray[np.bool_]:
    """Return a mask that is True at index 0 and wherever any array differs from its last item."""
    is_start = np.zeros(len(arrays[0]), bool)
    is_start[:1] = True
    for array in arrays:
        is_start[1:] |= array[1:] != array[:-1]
    return is_start
