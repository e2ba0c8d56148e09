"""Cross-validation splitters that never put related rows on both sides of a split.

Rows are *related* if they are duplicates, near duplicates, or in the same group.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import BaseCrossValidator

from aml_learn.arrays import Floats, Indices
from aml_learn.evaluation.time_blocks import assign_time_blocks
from aml_learn.preprocessing import EncodedTable, RawTable, adapt_input, encode_labels, fit_schema
from aml_learn.preprocessing.parsers import is_missing
from aml_learn.tasks import check_numeric_vector
from aml_learn.training import encode_groups
from aml_learn.training.config import DuplicateConfig
from aml_learn.training.duplicates import (
    compute_row_hashes,
    deduplicate_rows,
    find_duplicate_groups,
)
from aml_learn.training.folds import NO_FOLD, assign_folds
from aml_learn.training.inputs import FitInputs
from aml_ref.validation import check_integer, check_seed

type Split = tuple[Indices, Indices]
"""The indices of the training rows, and those of the test rows."""


class RelatedRowsSplitter(BaseCrossValidator):  # type: ignore[misc]
    """Base class of the splitters that keep related rows on one side of each split."""

    __metadata_request__split = {"groups": True}  # noqa: RUF012

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Generate the indices of each split's training and test rows.

        Parameters
        ----------
        X : {array-like, sparse matrix, dataframe} of shape (n_rows, n_columns), or images
            The data, in any form that `AMLClassifier` takes. Its values identify the duplicates.
        y : array-like of shape (n_rows,), default=None
            Class labels or target values.
        groups : array-like of shape (n_rows,), default=None
            Group labels. A row whose label is missing is a group of its own.

        Yields
        ------
        train : ndarray of int
            The indices of the training rows.
        test : ndarray of int
            The indices of the test rows.

        Raises
        ------
        ValueError
            If the data is too small for `n_splits`.
        """
        yield from self.split_groups(merge_related_rows(X, y, groups), y)

    @abstractmethod
    def split_groups(self, group_ids: Indices, y: Any = None) -> list[Split]:
        """Return the splits, given the `group_ids` that `merge_related_rows` returned."""


class DuplicateAwareKFold(RelatedRowsSplitter):
    """Shuffled, stratified K-fold splitter that keeps duplicates and groups in one fold.

    Every row is tested once, and each fold has a similar distribution of y, whether that holds
    classes or numbers. In a low-cardinality table, where equal rows arise by chance, they count as
    independent rows. These are the folds of `aml evaluate`.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds, at least 2.
    random_state : int, default=0
        The seed of the shuffle.

    Examples
    --------
    >>> X = [[1.0, 5.0], [2.0, 7.0], [3.0, 6.0], [4.0, 9.0]] * 2
    >>> [test.tolist() for _, test in DuplicateAwareKFold(2).split(X, [1, 2, 3, 4] * 2)]
    [[0, 2, 4, 6], [1, 3, 5, 7]]
    """

    def __init__(self, n_splits: int = 5, *, random_state: int = 0) -> None:
        self.n_splits = check_integer("n_splits", n_splits, minimum=2)
        self.random_state = check_seed(random_state)

    def split_groups(self, group_ids: Indices, y: Any = None) -> list[Split]:
        """Return the splits, given the `group_ids` that `merge_related_rows` returned."""
        if (group_count := int(group_ids.max()) + 1) < self.n_splits:
            raise ValueError(
                f"n_splits={self.n_splits} is more than the {group_count} independent groups of "
                "rows in X"
            )
        row_count = len(group_ids)
        folds = assign_folds(
            group_ids,
            _encode_target(y, row_count),
            strata=np.zeros(row_count, np.int32),
            n_folds=self.n_splits,
            seed=self.random_state,
        )
        # `assign_folds` holds out neither of only two groups. Here, each becomes a fold.
        folds = np.where(folds == NO_FOLD, group_ids, folds)
        return [
            (np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
            for fold in range(self.n_splits)
        ]

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of splits.

        Parameters
        ----------
        X, y, groups : object, default=None
            Not used. Present for consistency with scikit-learn.

        Returns
        -------
        n_splits : int
            The `n_splits` parameter.
        """
        return self.n_splits


class PurgedTimeSeriesSplit(RelatedRowsSplitter):
    """Time series splitter that drops the training rows that are related to a test row.

    The rows are divided into `n_splits` + 1 blocks in time order. Each block but the first is
    tested after training on the earlier blocks, without the duplicates and group members of its
    own rows. A block for which that leaves no training row is skipped. These are the folds of
    `aml evaluate --time`.

    Parameters
    ----------
    n_splits : int, default=5
        The maximum number of splits, at least 2.
    times : array-like of shape (n_rows,), default=None
        Each row's time, as numbers, datetimes or durations. Rows with equal times share a block.
        None means that the rows are in time order.

    Examples
    --------
    >>> X = [[1.0], [2.0], [3.0], [4.0], [5.0], [6.0]]
    >>> splitter = PurgedTimeSeriesSplit(2, times=[2024, 2024, 2023, 2023, 2022, 2022])
    >>> for train, test in splitter.split(X, groups=["a", "b", "c", "d", "e", "a"]):
    ...     print(train, test)
    [4 5] [2 3]
    [2 3 4] [0 1]
    """

    def __init__(self, n_splits: int = 5, *, times: Any = None) -> None:
        self.n_splits = check_integer("n_splits", n_splits, minimum=2)
        self.times = times

    def split_groups(self, group_ids: Indices, y: Any = None) -> list[Split]:
        """Return the splits, given the `group_ids` that `merge_related_rows` returned."""
        time_ranks = rank_times(self.times, len(group_ids))
        if (time_count := int(time_ranks.max()) + 1) <= self.n_splits:
            raise ValueError(
                f"n_splits={self.n_splits} needs {self.n_splits + 1} distinct times, "
                f"but there are {time_count}"
            )
        blocks = assign_time_blocks(time_ranks, self.n_splits + 1)
        splits = []
        for test_block in range(1, self.n_splits + 1):
            test = np.flatnonzero(blocks == test_block)
            train = np.flatnonzero((blocks < test_block) & ~np.isin(group_ids, group_ids[test]))
            if len(train):
                splits.append((train, test))
        if not splits:
            raise ValueError(
                "every earlier row is a duplicate of a test row or in its group, so none is left "
                "to train on"
            )
        return splits

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of splits.

        Parameters
        ----------
        X, y, groups : object, default=None
            As for `split`.

        Returns
        -------
        n_splits : int
            The number of splits that `split` generates. Without X, the `n_splits` parameter.
        """
        return self.n_splits if X is None else len(list(self.split(X, y, groups)))


def merge_related_rows(X: Any, y: Any = None, groups: Any = None) -> Indices:
    """Return a group id for each row, counting from 0. Related rows have the same id."""
    table, images = _encode_table(X)
    encoded_groups = None if groups is None else encode_groups(groups, len(table))
    group_ids = find_duplicate_groups(table, _encode_target(y, len(table)), encoded_groups, images)
    return np.unique(group_ids, return_inverse=True)[1]


def list_observed_rows(X: Any, y: Any, sample_weight: Floats, groups: Indices | None) -> Indices:
    """Return each row's index once, or once per observation if `sample_weight` counts those."""
    table, _ = _encode_table(X, FitInputs(X, y, sample_weight, groups).copy_counts)
    encoded_y = _encode_target(y, len(table))
    return deduplicate_rows(
        table,
        compute_row_hashes(table),
        encoded_y,
        sample_weight,
        groups,
        DuplicateConfig(),
        merge=False,
    ).rows


def _encode_table(
    X: Any, copy_counts: Indices | None = None
) -> tuple[EncodedTable, NDArray[Any] | None]:
    """Return X as an encoded table, with a column for each pixel, and its images if it has any."""
    X = adapt_input(X)
    if isinstance(X, RawTable) and X.overrides.on_parse_error == "categorize":
        # The estimator's `column_types`, which may permit stray values, is not known here.
        X = X.with_overrides(replace(X.overrides, on_parse_error="drop"))
    _, data = fit_schema(X, copy_counts=copy_counts)
    if isinstance(data, EncodedTable):
        return data, None
    return EncodedTable.from_numeric(data.reshape(len(data), -1)), data


def _encode_target(y: Any, row_count: int) -> Floats:
    """Return floats that sort as `y` does. The folds depend only on that order."""
    if y is None:
        return np.zeros(row_count)
    if np.issubdtype(np.asarray(y).dtype, np.number):
        return check_numeric_vector("y", y, row_count)
    _, class_indices = encode_labels(y, row_count)
    return class_indices.astype(np.float64)


def rank_times(times: Any, row_count: int) -> Indices:
    """Return each row's rank among the distinct `times`, or its index if `times` is None."""
    if times is None:
        return np.arange(row_count)
    array = np.asarray(times)
    if array.shape != (row_count,):
        raise ValueError(f"X has {row_count:,} rows, but times has the shape {array.shape}")
    for row, time in enumerate(array.tolist()):
        # Text would be sorted alphabetically, which is seldom the order in time.
        if is_missing(time) or isinstance(time, str | bytes):
            raise ValueError(
                f"times needs a number, a datetime or a duration in each row, but row {row} "
                f"(from 0) has {time!r:.60}"
            )
    return np.unique(array, return_inverse=True)[1]
