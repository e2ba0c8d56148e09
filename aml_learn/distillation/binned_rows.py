"""The rows of the search as histogram bins, so that all clauses can be scored at once.

A feature's bins are: an empty one; one per threshold or category; one for larger values or other
categories; and one for missing values. A clause is a few ranges of bins, so a sum over its rows is
a difference of cumulative sums.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from aml_learn.arrays import Bytes, Floats, Indices, Ints, ceil_divide
from aml_learn.features import Conditions, Embedding, Relation
from aml_learn.preprocessing import EncodedTable

RANGE_BOUND_COUNT = 6
"""A clause has three ranges, each of the bins above one bound and up to the next."""
BITS_PER_WORD = 64
BYTES_PER_WORD = 8
STRIPE_COUNT = 7
"""Summing all rows into one bin would serialize the additions, so they alternate among several."""


@dataclass(frozen=True, kw_only=True)
class BinnedRows:
    """Rows and the clauses of an embedding, in the layout of `compute_extension_gains`."""

    bins: Ints
    """Shape (n_rows, n_features). Bins are numbered across all features."""
    bin_indptr: Ints
    """The first bin of each feature, and then the number of bins."""
    clause_ranges: Ints
    """Shape (n_clauses, RANGE_BOUND_COUNT)."""
    clause_features: Ints
    clause_bitsets: NDArray[np.uint64]
    """The rows that satisfy each clause, and last all rows, which a rule's padding selects."""

    @classmethod
    def from_tables(cls, embedding: Embedding, tables: Sequence[EncodedTable]) -> BinnedRows:
        """Bin the concatenated rows of `tables` at the values of the conditions of `embedding`."""
        conditions, layout = embedding.conditions, embedding.layout
        features = embedding.used_features
        feature_values = np.hstack([layout.compute_values(table, features) for table in tables])
        row_count = feature_values.shape[1]
        bins, bin_indptr = np.empty(feature_values.shape, np.int32), [0]
        clause_ranges = np.empty((len(conditions), RANGE_BOUND_COUNT), np.int32)
        word_count = ceil_divide(row_count, BITS_PER_WORD)
        bitsets = np.zeros((len(conditions) + 1, word_count * BYTES_PER_WORD), np.uint8)
        all_rows = np.packbits(np.ones(row_count, bool), bitorder="little")
        bitsets[-1, : len(all_rows)] = all_rows

        for index, feature in enumerate(features.tolist()):
            clauses = np.flatnonzero(conditions.feature == feature)
            feature_conditions = conditions[clauses]
            has_value = feature_conditions.relation != Relation.IS_MISSING
            edges = np.unique(feature_conditions.value[has_value])
            is_categorical = feature in layout.categorical_block
            local_bins = _assign_bins(feature_values[index], edges, is_categorical)
            bounds = _compute_range_bounds(feature_conditions, edges)
            bin_count = _get_missing_bin(edges) + 1
            bitsets[clauses, : len(all_rows)] = _compute_bitsets(local_bins, bounds, bin_count)
            bins[index] = bin_indptr[-1] + local_bins
            clause_ranges[clauses] = bin_indptr[-1] + bounds.T
            bin_indptr.append(bin_indptr[-1] + bin_count)
        return cls(
            bins=bins.T.copy(),
            bin_indptr=np.array(bin_indptr, np.int32),
            clause_ranges=clause_ranges,
            clause_features=conditions.feature,
            clause_bitsets=bitsets.view("<u8"),
        )

    def compute_rule_bitsets(self, rules: Ints) -> NDArray[np.uint64]:
        """Return for each padded rule the bitset of the rows to which it applies."""
        return np.asarray(np.bitwise_and.reduce(self.clause_bitsets[rules], axis=1))

    def compute_design(self, rules: Ints) -> Bytes:
        """Return a row of ones and then each rule's values, with shape (1 + n_rules, n_rows)."""
        bitsets = np.vstack([self.clause_bitsets[-1], self.compute_rule_bitsets(rules)])
        row_count = len(self.bins)
        return np.unpackbits(bitsets.view(np.uint8), axis=1, count=row_count, bitorder="little")

    def with_trivial_clause(self) -> BinnedRows:
        """Return the same rows with a single clause, which every row satisfies."""
        clause_ranges = np.zeros((1, RANGE_BOUND_COUNT), np.int32)
        clause_ranges[0, :2] = 0, STRIPE_COUNT
        return BinnedRows(
            bins=np.arange(len(self.bins), dtype=np.int32)[:, None] % STRIPE_COUNT + 1,
            bin_indptr=np.array([0, STRIPE_COUNT + 1], np.int32),
            clause_ranges=clause_ranges,
            clause_features=np.zeros(1, np.int32),
            clause_bitsets=np.tile(self.clause_bitsets[-1], (2, 1)),
        )


def _get_missing_bin(edges: Floats) -> int:
    """Return a feature's last bin. The one before it holds the values that match no edge."""
    return len(edges) + 2


def _assign_bins(values: Floats, edges: Floats, is_categorical: bool) -> Indices:
    """Return the bin of each of one feature's `values`. Edge i is the top of bin i + 1."""
    bins, missing_bin = edges.searchsorted(values) + 1, _get_missing_bin(edges)
    if is_categorical:
        bins[~np.isin(values, edges)] = missing_bin - 1
    bins[np.isnan(values)] = missing_bin
    return bins


def _compute_range_bounds(conditions: Conditions, edges: Floats) -> Indices:
    """Return the bin ranges of one feature's clauses, as (RANGE_BOUND_COUNT, n_clauses)."""
    value_bin = edges.searchsorted(conditions.value) + 1
    zero = np.zeros_like(value_bin)
    last_observed = np.full_like(value_bin, _get_missing_bin(edges) - 1)
    # A clause is the negation of its condition.
    bounds_by_relation = {
        Relation.ABOVE: [zero, value_bin, zero, zero],
        Relation.NOT_ABOVE: [value_bin, last_observed, zero, zero],
        Relation.IS: [zero, value_bin - 1, value_bin, last_observed],
        Relation.IS_NOT: [value_bin - 1, value_bin, zero, zero],
        Relation.IS_MISSING: [zero, last_observed, zero, zero],
    }
    choices = [np.array(bounds_by_relation[relation]) for relation in Relation]
    observed_bounds = np.choose(conditions.relation, choices)
    includes_missing = conditions.missing_output > 0
    return np.vstack([observed_bounds, last_observed, last_observed + includes_missing])


def _compute_bitsets(bins: Indices, bounds: Indices, bin_count: int) -> Bytes:
    """Return for each clause the packed bits of the rows whose bin lies in one of its ranges."""
    is_below_bound = bins.astype(np.int16) <= np.arange(bin_count, dtype=np.int16)[:, None]
    cumulative_bitsets = np.packbits(is_below_bound, axis=1, bitorder="little")
    # The ranges are disjoint, so a row is inside one if it is at most an odd number of bounds.
    return np.asarray(np.bitwise_xor.reduce(cumulative_bitsets[bounds]))
