"""Weighted sums of rules against a float64 reference, with missing and unknown values."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from aml_fast.packing import RaggedArray
from aml_learn.features import (
    Conditions,
    Embedding,
    FeatureLayout,
    Projections,
    Relation,
    RuleScorer,
    ScaledWeights,
)
from aml_learn.features.scoring.plan import TILE_CLAUSE_COUNT
from aml_learn.preprocessing import EncodedTable

COLUMN_COUNT, PROJECTION_COUNT, THRESHOLD_COUNT = 4, 3, 60


def make_problem(rng, rule_count, row_count, scale=1.0, offset=0.0):
    """Return an embedding with opposite, hard and smooth conditions, rules, and a table."""
    table = EncodedTable.from_numeric(offset + scale * rng.normal(size=(row_count, COLUMN_COUNT)))
    projections = Projections(
        rng.integers(COLUMN_COUNT, size=(PROJECTION_COUNT, 3), dtype=np.int32),
        rng.normal(size=(PROJECTION_COUNT, 3)),
        *(np.full(COLUMN_COUNT, offset + scale * bound, float) for bound in (-2, 2, 0.1)),
    )
    layout = replace(FeatureLayout.from_table(table), projections=projections)
    feature = rng.integers(layout.feature_count, size=THRESHOLD_COUNT)
    value = scale * rng.normal(size=THRESHOLD_COUNT) + offset * (feature < COLUMN_COUNT)
    width = scale * rng.choice([0, 0.05, 1.5], THRESHOLD_COUNT)
    conditions = Conditions.concatenate(
        [
            Conditions.from_arrays(feature, relation, value, width)
            for relation in (Relation.ABOVE, Relation.NOT_ABOVE)
        ]
    )
    conditions.missing_output[:] = rng.choice([0.25, 1], len(conditions))
    lengths = rng.integers(5, size=rule_count)
    constants = rng.integers(len(conditions), size=lengths.sum(), dtype=np.int32)
    return Embedding(layout, conditions), RaggedArray.from_lengths(lengths, constants), table


def evaluate_clauses(embedding, table):
    values = embedding.layout.compute_values(table, embedding.used_features)
    return embedding.clause_evaluator.evaluate_clauses(values).astype(float)


def sum_rules(clauses, rules, weights):
    products = [clauses[rule].prod(axis=0) for rule in np.split(rules.indices, rules.indptr[1:-1])]
    return np.transpose(products) @ weights


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 1.7e9), (1e-90, 0), (1e90, -1e91)])
@pytest.mark.parametrize(("rule_count", "output_count"), [(3, 2), (TILE_CLAUSE_COUNT, 1), (300, 3)])
def test_sums_match_float64_in_any_unit(rule_count, output_count, scale, offset):
    rng = np.random.default_rng(rule_count)
    embedding, rules, table = make_problem(rng, rule_count, 70, scale, offset)
    table.numeric[40:][rng.random((30, COLUMN_COUNT)) < 0.2] = np.nan
    table.numeric[:3, 0] = np.inf, -np.inf, 1e300
    weights = rng.normal(size=(rule_count, output_count)) / rule_count**0.5
    sums = RuleScorer(embedding, rules).compute_sums(table, ScaledWeights.from_weights(weights))
    assert_allclose(sums, sum_rules(evaluate_clauses(embedding, table), rules, weights), atol=3e-6)


def test_a_clause_on_an_unknown_value_takes_its_mean_and_projections_widen():
    rng = np.random.default_rng(0)
    embedding, rules, samples = make_problem(rng, TILE_CLAUSE_COUNT, 32)
    conditions, projections = embedding.conditions, embedding.layout.projections
    # The first column is unknown, and the second is missing but keeps its missing outputs.
    row = EncodedTable.from_numeric(np.array([[np.nan, np.nan, 0.3, -1]]))
    is_unknown = np.array([[True, False, False, False]])

    widths = conditions.width.copy()
    variance = samples.numeric[:, 0].clip(-2, 2).var()
    for index, feature in enumerate(embedding.layout.projection_block):
        weight = projections.weights[index] @ (projections.columns[index] == 0)
        is_smooth = (conditions.feature == feature) & (widths > 0)
        widths[is_smooth] *= np.sqrt(1 + 5 * weight**2 * variance / widths[is_smooth].mean() ** 2)
    assert (widths > conditions.width).any()
    clauses = evaluate_clauses(embedding.with_conditions(replace(conditions, width=widths)), row)
    is_first = conditions.feature == 0
    clauses[is_first, 0] = evaluate_clauses(embedding, samples)[is_first].mean(axis=1)

    weights = rng.normal(size=(rules.size, 1)) / rules.size**0.5
    scorer = RuleScorer(embedding, rules, samples)
    sums = scorer.compute_sums(row, ScaledWeights.from_weights(weights), is_unknown)
    assert_allclose(sums, sum_rules(clauses, rules, weights), atol=3e-6)


def test_a_row_has_the_same_sum_in_any_batch():
    rng = np.random.default_rng(0)
    embedding, rules, samples = make_problem(rng, 500, 70)
    is_unknown = rng.random((70, COLUMN_COUNT)) < 0.1
    table, scorer = samples.mask_values(is_unknown), RuleScorer(embedding, rules, samples)
    weights = ScaledWeights.from_weights(rng.normal(size=(rules.size, 1)))
    single_rows = [scorer.compute_sums(table[[i]], weights, is_unknown[[i]])[0] for i in range(70)]
    assert_array_equal(scorer.compute_sums(table, weights, is_unknown), single_rows)


def test_a_saturated_smooth_clause_is_exactly_0_or_1():
    table = EncodedTable.from_numeric(np.array([[-5.0], [5.0]]))
    conditions = Conditions.from_arrays(0, [Relation.ABOVE, Relation.NOT_ABOVE], 0.3, 0.7)
    embedding = Embedding(FeatureLayout.from_table(table), conditions)
    scorer = RuleScorer(embedding, RaggedArray.make_singletons(2))
    assert_array_equal(scorer.compute_sums(table, ScaledWeights.from_weights(np.eye(2))), np.eye(2))
