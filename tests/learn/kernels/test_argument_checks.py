"""A kernel rejects arguments that would make it read out of bounds, and names the parameter."""

import numpy as np
import pytest

from aml_fast.packing import RaggedArray
from aml_learn.features import Conditions, FeatureLayout, Relation
from aml_learn.features.scoring.plan import build_score_plan
from aml_learn.kernels import kernels
from aml_learn.preprocessing import EncodedTable

INDPTR = np.int32([0, 1])
ZERO, ONE = np.int32([0]), np.int32([1])
VALUES, SORT_ORDER = np.zeros((1, 2)), np.zeros((1, 2), np.int64)


def make_clause_evaluator(feature=1):
    return Conditions.from_arrays([feature], Relation.ABOVE, 0.5).make_clause_evaluator(2)


def make_rule_evaluator(indices=ZERO):
    return kernels.RuleEvaluator(make_clause_evaluator(), INDPTR, indices)


def write_sums(rule_count=1, flag_count=0, **plan_changes):
    plan = build_score_plan(
        FeatureLayout.from_table(EncodedTable.from_numeric(VALUES)),
        Conditions.from_arrays([1], Relation.ABOVE, 0.5),
        RaggedArray(INDPTR, ZERO),
        inputs=np.int32([0, 1]),
        unknown_outputs=np.float32([0.5]),
        widenings=np.zeros((2, 0)),
    )
    evaluator = kernels.ScoreEvaluator(make_clause_evaluator(), plan._replace(**plan_changes))
    flags, weights = np.zeros((flag_count, 5), np.uint8), np.zeros((rule_count, 1), np.float32)
    evaluator.write_sums(np.zeros((2, 5)), flags, weights, np.zeros((5, 1)))


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("atom_indices", lambda: kernels.take_atoms(INDPTR, ZERO, np.array([1]), 1, 0)),
        (
            "indices must be from 0 to 0, not 1",
            lambda: kernels.take_atoms(INDPTR, ONE, np.array([0]), 1, 0),
        ),
        ("trailing_count", lambda: kernels.take_atoms(INDPTR, ZERO, np.array([0]), 1, 2)),
        ("labels .* not -1", lambda: kernels.sample_stratified(-ONE, np.array([0]), 5, 0)),
        ("classes", lambda: kernels.sample_stratified(ZERO, np.array([0, 0]), 5, 0)),
        (
            "level_count",
            lambda: kernels.find_thresholds(VALUES, 8, SORT_ORDER, np.int32([0, 0]), 3),
        ),
        ("labels", lambda: kernels.find_thresholds(VALUES, 9, SORT_ORDER, ZERO, 3)),
        (
            "class_sizes",
            lambda: kernels.sample_discriminants(
                np.eye(2), np.eye(2), np.array([1, 2]), 1, 1, 2, 1, 0
            ),
        ),
        ("gram", lambda: kernels.compute_laplace_kernel(np.zeros((2, 3)))),
        ("feature must be from 0 to 1, not 2", lambda: make_clause_evaluator(feature=2)),
        ("feature_values", lambda: make_clause_evaluator().evaluate_clauses(np.zeros((1, 5)))),
        ("indices", lambda: make_rule_evaluator(indices=ONE)),
        ("weights", lambda: write_sums(rule_count=2)),
        ("is_unknown", lambda: write_sums(flag_count=3)),
        ("clause_slots", lambda: write_sums(rule_slots=RaggedArray(INDPTR, np.int32([9])))),
        ("plan", lambda: write_sums(slot_count=0)),
        (
            "offsets",
            lambda: kernels.average_shifted_softmax(
                VALUES, np.ones((1, 1), np.uint8), np.zeros((1, 32), np.float32)
            ),
        ),
        ("indptr", lambda: kernels.SparseBinaryMatrix(np.array([0, 3]), INDPTR, 2)),
        ("grid", lambda: kernels.pool_maps(np.zeros((1, 2, 2, 1), np.float32), (None, None))),
    ],
)
def test_an_invalid_argument_is_rejected(message, call):
    with pytest.raises(ValueError, match=f"^invalid kernel argument: {message}"):
        call()
