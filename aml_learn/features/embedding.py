"""The embedding: constants on chains, each standing for a condition on a feature."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

import aml_fast
from aml_fast.packing import RaggedArray
from aml_learn.features.conditions import Condition, Conditions, Relation
from aml_learn.features.layout import MAX_CHUNK_ROWS, FeatureLayout
from aml_learn.features.ranges import FeatureRanges
from aml_learn.kernels import as_kernel_array, kernels, round_up_to_block
from aml_learn.preprocessing import EncodedData, EncodedTable, QuantileImputer
from aml_ref.classification import task_signature


@dataclass(frozen=True)
class Embedding:
    """Maps a row to the constants whose conditions it satisfies, and evaluates rules on rows.

    Rules are given as a `RaggedArray` with one row of constants for each rule.
    """

    layout: FeatureLayout
    conditions: Conditions

    @cached_property
    def chain_lengths(self) -> NDArray[np.int32]:
        """The number of constants on each chain."""
        chain_indices = self.conditions.find_chain_starts().cumsum() - 1
        return np.bincount(chain_indices).astype(np.int32)

    @cached_property
    def used_features(self) -> NDArray[np.int32]:
        """The indices of the features that the conditions test, ascending."""
        return np.flatnonzero(np.bincount(self.conditions.feature)).astype(np.int32)

    @cached_property
    def clause_evaluator(self) -> kernels.ClauseEvaluator:
        """The kernel that evaluates each constant's clause on the values of `used_features`."""
        used_indices = np.zeros(self.layout.feature_count, np.int32)
        used_indices[self.used_features] = np.arange(len(self.used_features))
        conditions = replace(self.conditions, feature=used_indices[self.conditions.feature])
        return conditions.make_clause_evaluator(len(self.used_features))

    def get_condition(self, constant: int) -> Condition:
        """Return the condition that the rows which have `constant` satisfy."""
        conditions = self.conditions
        block, feature_index = self.layout.locate_feature(int(conditions.feature[constant]))
        return Condition(
            block=block,
            feature_index=feature_index,
            relation=Relation(int(conditions.relation[constant])),
            value=float(conditions.value[constant]),
            width=float(conditions.width[constant]),
        )

    def with_conditions(self, conditions: Conditions) -> Embedding:
        """Return an embedding of the same features with other `conditions`."""
        return Embedding(self.layout, conditions)

    def with_clip_ranges(self, ranges: FeatureRanges | None) -> Embedding:
        """Return the same constants on numeric features that are first clipped to `ranges`."""
        return Embedding(replace(self.layout, clip_ranges=ranges), self.conditions)

    def with_hard_thresholds(self) -> Embedding:
        """Return the same constants without smoothing, as an AML theory has them."""
        return self.with_conditions(self.conditions.with_hard_thresholds())

    def with_boolean_clauses(self, imputer: QuantileImputer | None) -> Embedding:
        """Return the same constants with clauses that are 0 or 1, as a printed rule states them.

        Thresholds are hard. A missing value passes a clause only if it gets the output 1, and
        `imputer` does not replace it first.
        """
        is_imputed = np.zeros(self.layout.feature_count, bool)
        if imputer is not None:
            is_imputed[: self.layout.dense_feature_count] = ~imputer.has_missing_rule
        conditions = self.conditions.with_hard_thresholds()
        passes_missing = (conditions.missing_output == 1) & ~is_imputed[conditions.feature]
        missing_output = passes_missing.astype(np.float32)
        return self.with_conditions(replace(conditions, missing_output=missing_output))

    def create_signature(self, class_count: int) -> aml_fast.Signature:
        """Return the signature that has these chains, and then one constant for each class."""
        extra_count = class_count
        if not class_count and not len(self.conditions):
            extra_count = 1  # A signature needs at least one constant.
        signature, _ = task_signature(tuple(self.chain_lengths.tolist()), extra_count)
        return signature

    def extract_rules(self, atoms: aml_fast.Atomization) -> RaggedArray:
        """Return the generators of each of `atoms`, without the constants of the classes."""
        indptr, indices = atoms.generators
        is_condition = indices < len(self.conditions)
        conditions_before = np.concatenate([[0], np.cumsum(is_condition)])
        return RaggedArray(conditions_before[indptr].astype(np.int32), indices[is_condition])

    def make_rule_evaluator(self, rules: RaggedArray) -> kernels.RuleEvaluator:
        """Return the kernel that evaluates `rules` on the values of `used_features`."""
        indptr, indices = as_kernel_array(rules.indptr), as_kernel_array(rules.indices)
        return kernels.RuleEvaluator(self.clause_evaluator, indptr, indices)

    def iter_feature_chunks(self, data: EncodedData) -> Iterator[tuple[slice, NDArray[np.float64]]]:
        """Yield consecutive slices of rows, each with its values, (n_used_features, n_rows)."""
        return self.layout.iter_value_chunks(data, self.used_features)

    def compute_levels(self, table: EncodedTable) -> NDArray[np.uint8]:
        """Return how many constants of each chain each row has, of shape (n_rows, n_chains)."""
        levels = np.empty((len(table), len(self.chain_lengths)), np.uint8)
        for rows, feature_values in self.iter_feature_chunks(table):
            levels[rows] = self.clause_evaluator.compute_levels(feature_values, self.chain_lengths)
        return levels

    def compute_quantized_rule_values(
        self, rules: RaggedArray, data: EncodedData
    ) -> NDArray[np.uint8]:
        """Return each rule's value on each row, scaled to 0..255, of shape (n_rows, n_rules).

        Columns of zeros pad `n_rules` to a multiple of BLOCK_SIZE.
        """
        quantized = np.zeros((len(data), round_up_to_block(rules.size)), np.uint8)
        evaluator = self.make_rule_evaluator(rules)
        for rows, feature_values in self.iter_feature_chunks(data):
            evaluator.write_quantized_values(feature_values, quantized[rows])
        return quantized

    def sum_rule_values_by_group(
        self, rules: RaggedArray, table: EncodedTable, groups: NDArray[np.int32], group_count: int
    ) -> NDArray[np.float64]:
        """Return each rule's sum over the rows of each group, of shape (n_rules, group_count).

        `groups` holds the group index of each row.
        """
        evaluator = self.make_rule_evaluator(rules)
        order = np.argsort(groups, kind="stable")
        sums = np.zeros((group_count, rules.size))
        for start in range(0, len(order), MAX_CHUNK_ROWS):
            batch = order[start : start + MAX_CHUNK_ROWS]
            for rows, feature_values in self.iter_feature_chunks(table[batch]):
                evaluator.accumulate_group_sums(feature_values, groups[batch[rows]], sums)
        return sums.T

    def __getstate__(self) -> dict[str, Any]:
        """Return the fields without the cached kernel objects, which cannot be pickled."""
        return {"layout": self.layout, "conditions": self.conditions}
