"""Repeated rows: whether they are independent observations, or copies of one observation.

Only the total count of each distinct row is used, so an integer weight and that many equal rows
give the same answer. Independent observations repeat only where few combinations of values exist,
and then often disagree about the target. Copies never disagree.
"""

from typing import NamedTuple

import numpy as np

from aml_learn.arrays import Floats, Indices, Mask
from aml_learn.preprocessing import EncodedTable
from aml_learn.training.config import RepeatConfig

MAX_EXACT_COUNT = 2**53
"""Floats add integers exactly up to this total."""


class Runs(NamedTuple):
    """Rows sorted into runs of equal features, target and group."""

    order: Indices
    """The permutation that sorts the rows."""
    is_run_start: Mask
    """For each sorted row, whether it starts a run."""
    distinct_rows: Indices
    """One row for each distinct combination of features."""
    distinct_indices: Indices
    """For each run, its index into `distinct_rows`."""
    targets: Floats
    """For each run, its target."""
    has_conflict: Mask
    """For each of `distinct_rows`, whether it occurs with more than one target."""

    def sum_by_run(self, row_values: Floats) -> Floats:
        """Return the sum of `row_values` over the rows of each run."""
        return np.add.reduceat(row_values[self.order], np.flatnonzero(self.is_run_start))

    def get_run_indices(self) -> Indices:
        """Return the run of each row, in the original order of the rows."""
        run_indices = np.empty_like(self.order)
        run_indices[self.order] = np.cumsum(self.is_run_start) - 1
        return run_indices


def count_observations(
    table: EncodedTable, runs: Runs, sample_weight: Floats, config: RepeatConfig
) -> Indices | None:
    """Return the number of independent observations in each run, or None if repeats are copies.

    The counts are scaled down if their total is more than training needs.
    """
    counts = _count_repeats(runs, sample_weight, config)
    if not _is_low_cardinality(table, runs, counts, config):
        return None
    scale = min(config.get_max_observations(len(counts)) / counts.sum(), 1)
    return np.ceil(counts * scale).astype(np.intp)


def _count_repeats(runs: Runs, sample_weight: Floats, config: RepeatConfig) -> Floats:
    """Return how often each run's row occurs, without a factor by which the table was copied."""
    counts = runs.sum_by_run(sample_weight)
    if _is_contingency_table(runs, counts, config):
        return counts
    if (sample_weight != sample_weight.round()).any() or counts.sum() >= MAX_EXACT_COUNT:
        counts = runs.sum_by_run(np.ones(len(sample_weight)))
    if len(counts) < config.min_rows_for_gcd:
        return counts
    return np.asarray(counts / np.gcd.reduce(counts.astype(np.int64)))


def _is_contingency_table(runs: Runs, counts: Floats, config: RepeatConfig) -> bool:
    """Return whether most distinct rows have large, unequal counts for several targets.

    Such counts are taken as stated, even if they are fractional or have a common factor.
    """
    return bool(
        runs.has_conflict.mean() >= config.min_contingency_conflict_fraction
        and np.median(np.bincount(runs.distinct_indices, counts)) >= config.min_contingency_count
        and np.ptp(counts) > 0
    )


def _is_low_cardinality(
    table: EncodedTable, runs: Runs, counts: Floats, config: RepeatConfig
) -> bool:
    """Return whether equal rows arise at random: they conflict, are frequent, or fill the grid."""
    if counts.sum() <= len(runs.distinct_rows):
        return False
    repeats, has_conflict = np.bincount(runs.distinct_indices, counts), runs.has_conflict
    if repeats[has_conflict].sum() > config.min_conflicting_row_fraction * repeats.sum():
        conflict_fraction = has_conflict[repeats > 1].mean()
        if conflict_fraction > config.min_conflicting_group_fraction:
            return True
        has_some_conflicts = conflict_fraction > config.min_clustered_conflict_fraction
        if has_some_conflicts and _resembles_sample(runs, counts, config):
            return True
    is_frequent = np.median(repeats) >= config.min_median_repeats
    if is_frequent and len(repeats) <= config.max_frequent_rows:
        return True
    distinct = table[runs.distinct_rows]
    value_counts = _count_discrete_values(distinct, config.max_discrete_values)
    if value_counts is None:
        return False
    if is_frequent:
        return _estimate_random_matches(distinct, value_counts) >= config.min_random_matches
    log_grid_size = distinct.sparse_feature_count + np.log2(list(map(len, value_counts))).sum()
    return bool(log_grid_size <= np.log2(len(distinct) / config.min_grid_coverage))


def _resembles_sample(runs: Runs, counts: Floats, config: RepeatConfig) -> bool:
    """Return whether many rows occur once, and many rows of the commonest target repeat.

    Survey weights fail the first test. Oversampling of the other targets fails the second.
    """
    repeats = np.bincount(runs.distinct_indices, counts)
    targets, run_counts = np.unique(runs.targets, return_counts=True)
    majority_counts = counts[runs.targets == targets[run_counts.argmax()]]
    repeat_fraction = majority_counts[majority_counts > 1].sum() / majority_counts.sum()
    return bool(
        (repeats == 1).mean() >= config.min_singleton_fraction
        and repeat_fraction >= config.min_majority_repeat_fraction
    )


def _count_discrete_values(table: EncodedTable, max_values: int) -> list[Indices] | None:
    """Return the row count of each value of each dense column, or None if a column is continuous.

    A numeric column is continuous if it has more than `max_values` distinct values.
    """
    value_counts = []
    for column in table.numeric.T:
        value_counts.append(np.unique(column, return_counts=True)[1])
        if len(value_counts[-1]) > max_values:
            return None
    return value_counts + [np.unique(column, return_counts=True)[1] for column in table.codes.T]


def _estimate_random_matches(table: EncodedTable, value_counts: list[Indices]) -> float:
    """Return how many rows of `table` would equal a random row, if the columns were independent."""
    row_count = len(table)
    match_probabilities = [((counts / row_count) ** 2).sum() for counts in value_counts]
    densities = np.bincount(table.sparse_features.indices) / row_count
    sparse_probabilities = densities**2 + (1 - densities) ** 2
    return float(row_count * np.prod(match_probabilities) * sparse_probabilities.prod())
