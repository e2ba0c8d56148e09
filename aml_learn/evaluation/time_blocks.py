"""Partition rows into blocks of consecutive times."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aml_learn.arrays import Floats, Indices

TRAINING_BLOCK_COUNT = 10
"""Two blocks for each of the estimator's internal folds."""
TIME_UNIT_COUNT = 10
"""Rows in time order form this many units of the jackknife."""


def assign_time_blocks(times: NDArray[Any], block_count: int) -> Indices:
    """Return each row's block index, for at most `block_count` blocks of similar size.

    Blocks are in time order, none is empty, and rows with equal `times` share a block.

    >>> assign_time_blocks(np.array([4, 0, 0, 0, 1, 2, 3]), 3).tolist()
    [2, 0, 0, 0, 1, 1, 2]
    """
    _, time_ranks, rows_per_time = np.unique(times, return_inverse=True, return_counts=True)
    time_count = len(rows_per_time)
    cumulative_rows = np.cumsum(rows_per_time)
    rows_before = cumulative_rows - rows_per_time
    first_ranks = [0]
    for remaining_blocks in range(min(block_count, time_count), 1, -1):
        assigned_rows = rows_before[first_ranks[-1]]
        block_size = (len(times) - assigned_rows) / remaining_blocks
        last_rank = int(cumulative_rows.searchsorted(assigned_rows + block_size))
        # Each later block needs at least one time of its own.
        first_ranks.append(min(last_rank + 1, time_count - remaining_blocks + 1))
    return np.searchsorted(first_ranks, time_ranks, side="right") - 1


def group_by_time(time_ranks: Indices, groups: Indices | None) -> Indices:
    """Return the `groups` argument of `fit` that keeps rows of neighboring times in one fold.

    Each of `groups`, if given, goes whole into the block of its rows' mean time rank.
    """
    if groups is not None:
        mean_ranks, group_indices = _average_by_group(time_ranks, groups)
        time_ranks = mean_ranks.argsort(kind="stable").argsort()[group_indices]
    return assign_time_blocks(time_ranks, TRAINING_BLOCK_COUNT)


def assign_units(groups: Indices | None, time_ranks: Indices | None) -> Indices | None:
    """Return each row's unit of the jackknife, or None if all rows are independent."""
    if time_ranks is None:
        return groups
    if groups is None:
        return assign_time_blocks(time_ranks, TIME_UNIT_COUNT)
    return assign_group_blocks(groups, time_ranks, TIME_UNIT_COUNT)


def assign_group_blocks(groups: Indices, time_ranks: Indices, block_count: int) -> Indices:
    """Return for each row the block of its group's mean time rank. Equal means share a block.

    >>> assign_group_blocks(np.array([0, 1, 0, 2, 3, 3]), np.arange(6), block_count=2).tolist()
    [0, 0, 0, 1, 1, 1]
    """
    mean_ranks, group_indices = _average_by_group(time_ranks, groups)
    return assign_time_blocks(mean_ranks[group_indices], block_count)


def _average_by_group(time_ranks: Indices, groups: Indices) -> tuple[Floats, Indices]:
    """Return the mean of `time_ranks` in each group, and each row's index into those means."""
    group_indices = np.unique(groups, return_inverse=True)[1]
    return np.bincount(group_indices, time_ranks) / np.bincount(group_indices), group_indices
