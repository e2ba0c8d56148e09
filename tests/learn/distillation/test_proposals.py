"""The gains by which new rules are ranked, against refitting each rule."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

from aml_learn.distillation.binned_rows import BinnedRows
from aml_learn.distillation.newton import DistillationLoss, fit_weights
from aml_learn.distillation.padded_rules import MAX_RULE_LENGTH, PADDING, to_ragged_array
from aml_learn.distillation.proposals import CandidateScorer
from aml_learn.features import Conditions, Embedding, FeatureLayout, Relation
from aml_learn.preprocessing import EncodedTable
from aml_learn.training import create_task
from aml_learn.training.config import NewtonConfig

CONDITIONS = [
    (0, Relation.ABOVE, 0),
    (0, Relation.NOT_ABOVE, -0.5),
    (1, Relation.ABOVE, 1),
    (1, Relation.IS_MISSING, 0),
    (2, Relation.IS, 1),
    (2, Relation.IS_NOT, 2),
    (2, Relation.IS_MISSING, 0),
]


def pad_rules(*rules):
    return np.array([[PADDING] * (MAX_RULE_LENGTH - len(rule)) + rule for rule in rules], np.int32)


def test_extension_gains_equal_those_of_refit():
    """For squared error the Newton gain is exact."""
    rng = np.random.default_rng(0)
    numeric = np.where(rng.random((150, 2)) < 0.1, np.nan, rng.normal(size=(150, 2)))
    table = EncodedTable(
        numeric, rng.integers(-1, 3, (150, 1), np.int32), (3,), csr_array((150, 0))
    )
    conditions = Conditions.from_arrays(*zip(*CONDITIONS, strict=True))
    conditions.missing_output[1] = 0
    embedding = Embedding(FeatureLayout.from_table(table), conditions)
    rows = BinnedRows.from_tables(embedding, [table])
    task, y = create_task(rng.normal(size=150), 150, is_regression=True)
    loss = DistillationLoss(
        task=task, soft_targets=y[None], sample_weight=np.ones(150), config=NewtonConfig()
    )

    def fit_rules(*rules):
        padded = pad_rules(*rules)
        design = rows.compute_design(padded).astype(float)
        quantized = embedding.compute_quantized_rule_values(to_ragged_array(padded), table)
        assert_array_equal(design[1:], quantized.T[: len(rules)] / 255)
        return fit_weights(loss, design, np.zeros((1, len(design))), np.zeros(len(rules)))

    current = fit_rules([4], [0, 2])
    scorer = CandidateScorer(rows, loss, pad_rules([4], [0, 2]), current)
    gains = scorer.score_extensions(pad_rules([0]), replaced_rules=np.array([1]))
    clauses = range(len(conditions))
    if_added = [current.loss - fit_rules([4], [0, 2], [0, clause]).loss for clause in clauses]
    if_swapped = [fit_rules([4]).loss - fit_rules([4], [0, clause]).loss for clause in clauses]
    assert gains.if_added[0] == pytest.approx(if_added, abs=1e-3)
    assert gains.if_swapped[0] == pytest.approx(if_swapped, abs=1e-3)
