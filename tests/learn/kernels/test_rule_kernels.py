"""The kernels that evaluate clauses and rules, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from aml_fast.packing import RaggedArray
from aml_learn.features import (
    Conditions,
    Embedding,
    FeatureLayout,
    Relation,
    RuleScorer,
    ScaledWeights,
)
from aml_learn.kernels import kernels
from aml_learn.preprocessing import EncodedTable


def test_levels_count_the_constants_that_a_row_has():
    conditions = Conditions.from_arrays(
        feature=[0, 0, 0, 0, 1, 1, 1], relation=[0, 0, 1, 1, 2, 3, 4], value=[1, 2, 2, 1, 1, 1, 0]
    )
    values = np.random.default_rng(0).choice([0, 1, 2, 3, np.nan, np.inf], (2, 70))
    evaluator, chain_lengths = conditions.make_clause_evaluator(2), np.int32([2, 2, 1, 1, 1])
    expected = np.add.reduceat(1 - evaluator.evaluate_clauses(values), [0, 2, 4, 5, 6])
    assert_array_equal(evaluator.compute_levels(values, chain_lengths), expected.T)


@pytest.mark.parametrize(
    ("row_count", "rule_count", "output_count"),
    [(1, 1, 1), (31, 127, 2), (32, 128, 3), (33, 129, 1), (70, 5, 17)],
)
def test_a_rule_is_the_product_of_its_clauses(row_count, rule_count, output_count):
    rng = np.random.default_rng(row_count)
    feature, relation = np.sort(rng.integers(0, 4, 40)), np.arange(40) % len(Relation)
    threshold = rng.integers(0, 5, 40)
    width = np.where(relation <= Relation.NOT_ABOVE, rng.choice([0, 1.5], 40), 0)
    conditions = Conditions.from_arrays(feature, relation, threshold, width)
    conditions.missing_output[:] = rng.random(40)
    values = rng.choice([0, 1, 2, 3, 4, np.nan, np.inf], (4, row_count))
    x = values[feature].T
    ramp = np.clip(0.5 + (x - threshold) / 3, 0, 1)
    above = np.where(width > 0, ramp**2 * (3 - 2 * ramp), x > threshold)
    clauses = np.choose(relation, [1 - above, above, x != threshold, x == threshold, 1])
    clauses = np.where(np.isnan(x), conditions.missing_output, clauses)
    clause_evaluator = conditions.make_clause_evaluator(4)
    assert_allclose(clause_evaluator.evaluate_clauses(values).T, clauses, atol=1e-6)

    indptr = np.cumsum([0, *rng.integers(0, 4, rule_count)], dtype=np.int32)
    indices = rng.integers(0, 40, indptr[-1], np.int32)
    evaluator = kernels.RuleEvaluator(clause_evaluator, indptr, indices)
    rules = np.split(indices, indptr[1:-1])
    products = np.array([clauses[:, constants].prod(axis=1) for constants in rules]).T
    weights = rng.random((rule_count, output_count))
    table = EncodedTable.from_numeric(values.T)
    scorer = RuleScorer(
        Embedding(FeatureLayout.from_table(table), conditions), RaggedArray(indptr, indices)
    )
    sums = scorer.compute_sums(table, ScaledWeights.from_weights(weights))
    assert_allclose(sums, products @ weights, atol=1e-4)

    quantized = np.zeros((row_count, 160), np.uint8)
    evaluator.write_quantized_values(values, quantized)
    assert_allclose(quantized[:, :rule_count], 255 * products, atol=0.501)

    groups, group_sums = rng.integers(0, 3, row_count, np.int32), np.zeros((3, rule_count))
    evaluator.accumulate_group_sums(values, groups, group_sums)
    assert_allclose(group_sums, np.eye(3)[groups].T @ products, atol=1e-4)
