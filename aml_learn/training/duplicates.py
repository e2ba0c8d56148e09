"""Duplicate rows: how much they weigh, and which rows must share a fold.

A duplicate is not new evidence, and a held-out row with a duplicate among the training rows is
not a test. In a low-cardinality table, however, equal rows arise by chance, and each one counts.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csgraph

from aml_learn.arrays import Floats, Indices, Mask
from aml_learn.kernels import as_kernel_array, kernels
from aml_learn.preprocessing import EncodedTable
from aml_learn.training.config import DuplicateConfig
from aml_learn.training.near_duplicate_images import find_similar_image_pairs
from aml_learn.training.near_duplicates import find_near_duplicate_pairs
from aml_learn.training.repeats import Runs, count_observations

Hashes = NDArray[np.uint64]


class DeduplicatedRows(NamedTuple):
    """The rows to train on. The three arrays have one entry per selected row."""

    rows: Indices
    sample_weight: Floats
    """Sums to about the number of independent rows."""
    group_ids: Indices
    """Rows with the same id belong in the same fold."""
    mean_repeats: float = 1.0
    """The number of selected rows per distinct row."""


def compute_row_hashes(table: EncodedTable) -> Hashes:
    """Return a 64-bit hash of each row. Model files store their sum, so it must never change."""
    numeric, sparse = table.numeric, table.sparse_features
    if numeric.dtype == np.float64:
        numeric = np.where(np.isnan(numeric), np.nan, numeric + 0.0)  # One NaN and one zero.
    row_bounds, sparse_indptr = np.arange(len(table) + 1), sparse.indptr.astype(np.int64)
    hashes = np.ones(len(table), np.uint64)
    for array, indptr in [
        (numeric, row_bounds * numeric.shape[1]),
        (table.codes, row_bounds * table.codes.shape[1]),
        (sparse.indices.astype(np.int32, copy=False), sparse_indptr),
        (sparse.data, sparse_indptr),
    ]:
        if array.size:
            array_bytes = as_kernel_array(array).reshape(-1).view(np.uint8)
            kernels.update_hashes(hashes, array_bytes, indptr * array.itemsize)
    return hashes


def drop_repeated_images(images: NDArray[Any]) -> NDArray[Any]:
    """Return the first occurrence of each of `images`, in their order."""
    hashes = compute_row_hashes(EncodedTable.from_numeric(images.reshape(len(images), -1)))
    _, first_rows = np.unique(hashes, return_index=True)
    return images if len(first_rows) == len(images) else images[np.sort(first_rows)]


def compute_fingerprint(table: EncodedTable, row_hashes: Hashes | None = None) -> int:
    """Return a hash of `table` that ignores the order of its rows, reusing any `row_hashes`."""
    return int((compute_row_hashes(table) if row_hashes is None else row_hashes).sum())


def find_duplicate_groups(
    table: EncodedTable, y: Floats, groups: Indices | None, images: NDArray[Any] | None = None
) -> Indices:
    """Return an id per row that is shared by duplicates, near duplicates and rows of one group.

    `images` are the pixels of the rows, if they are images.
    """
    config = DuplicateConfig()
    runs = _sort_into_runs(table, compute_row_hashes(table), y, groups)
    if count_observations(table, runs, np.ones(len(y)), config.repeats) is not None:
        return np.arange(len(y)) if groups is None else groups
    run_groups = None if groups is None else groups[runs.order[runs.is_run_start]]
    group_ids = _group_duplicates(table, images, y, runs, config)
    return _join_groups(group_ids, run_groups)[runs.get_run_indices()]


def deduplicate_rows(
    table: EncodedTable,
    row_hashes: Hashes,
    y: Floats,
    sample_weight: Floats,
    groups: Indices | None,
    config: DuplicateConfig,
    *,
    merge: bool,
    images: NDArray[Any] | None = None,
) -> DeduplicatedRows:
    """Weight and group the rows so that duplicates count once.

    With `merge`, one row represents all that have its features, target and group. The result then
    depends neither on the order of the rows, nor on whether a row is repeated or has an integer
    weight. Otherwise all rows are selected, in their own order. In a low-cardinality table, a row
    is selected once for each observation that it stands for.
    """
    runs = _sort_into_runs(table, row_hashes, y, groups)
    counts = count_observations(table, runs, sample_weight, config.repeats)
    # Dividing by a power of two is exact, and keeps tiny weights from overflowing a quotient.
    sample_weight = np.ldexp(sample_weight, -np.frexp(sample_weight.max())[1])
    run_rows, run_weights = runs.order[runs.is_run_start], runs.sum_by_run(sample_weight)
    if merge:
        rows, weights, run_indices = run_rows, run_weights, np.arange(len(run_rows))
    else:
        rows, weights, run_indices = np.arange(len(y)), sample_weight, runs.get_run_indices()

    if counts is None:
        group_ids = _group_duplicates(table, images, y, runs, config)
        independent_row_count = group_ids.max() + 1
        group_ids = _join_groups(group_ids, None if groups is None else groups[run_rows])
        group_ids = group_ids[run_indices]
    else:
        # The selected rows of a run share its observations.
        repeats = np.maximum(counts // np.bincount(run_indices), 1)[run_indices]
        rows, weights = np.repeat(rows, repeats), np.repeat(weights / repeats, repeats)
        independent_row_count = counts.sum()
        group_ids = _join_groups(np.arange(len(rows)), None if groups is None else groups[rows])
    weights = weights * (independent_row_count / weights.sum())
    mean_repeats = len(rows) / len(runs.distinct_rows) if merge else 1.0
    return DeduplicatedRows(rows, weights, group_ids, mean_repeats)


def _sort_into_runs(
    table: EncodedTable, row_hashes: Hashes, y: Floats, groups: Indices | None
) -> Runs:
    """Sort the rows by features, target and group, and locate the runs of equal rows."""
    if groups is None:
        groups = np.zeros(len(y), np.intp)
    # Sorting by two numeric columns first keeps the order when a column changes its unit.
    order = np.lexsort((groups, y, row_hashes, *table.numeric.T[:2]))
    has_new_features = _mark_changes(row_hashes[order])
    has_new_target = has_new_features | _mark_changes(y[order])
    is_run_start = has_new_target | _mark_changes(groups[order])
    distinct_indices = np.cumsum(has_new_features) - 1
    return Runs(
        order=order,
        is_run_start=is_run_start,
        distinct_rows=order[has_new_features],
        distinct_indices=distinct_indices[is_run_start],
        targets=y[order[is_run_start]],
        has_conflict=np.bincount(distinct_indices, has_new_target) > 1,
    )


def _mark_changes(values: NDArray[Any]) -> Mask:
    """Return a mask of the first value and of each that differs from its predecessor."""
    return np.concatenate([[True], values[1:] != values[:-1]])


def _group_duplicates(
    table: EncodedTable, images: NDArray[Any] | None, y: Floats, runs: Runs, config: DuplicateConfig
) -> Indices:
    """Return an id per run that is shared by runs with equal or nearly equal features."""
    first, second = find_near_duplicate_pairs(table, runs.distinct_rows, config)
    group_ids = _merge_groups(np.arange(len(runs.distinct_rows)), first, second)
    if images is not None:
        first, second = find_similar_image_pairs(images, runs.distinct_rows, config.images)
        merged_ids = _merge_groups(group_ids, group_ids[first], group_ids[second])
        label_groups = config.images.min_groups_per_label * len(np.unique(y))
        if merged_ids.max() + 1 >= min(config.images.min_groups, label_groups):
            group_ids = merged_ids
    return group_ids[runs.distinct_indices]


def _join_groups(group_ids: Indices, user_groups: Indices | None) -> Indices:
    """Return `group_ids` after merging those whose entries share one of `user_groups`."""
    if user_groups is None:
        return group_ids
    _, first_entries, inverse = np.unique(user_groups, return_index=True, return_inverse=True)
    return _merge_groups(group_ids, group_ids, group_ids[first_entries[inverse]])


def _merge_groups(group_ids: Indices, first: Indices, second: Indices) -> Indices:
    """Return `group_ids` renumbered after merging each group `first[i]` with `second[i]`."""
    if not len(first):
        return group_ids
    group_count = group_ids.max() + 1
    graph = coo_array((np.ones(len(first)), (first, second)), shape=(group_count, group_count))
    _, components = csgraph.connected_components(graph, directed=False)
    return np.asarray(components[group_ids], np.intp)
