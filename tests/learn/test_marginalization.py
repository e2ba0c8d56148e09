"""One pass over the rules predicts incomplete rows as the average over imputed copies does."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from aml_learn import AMLClassifier, AMLRegressor
from aml_learn.tasks.classification import create_classification_task

RNG = np.random.default_rng(0)
X = RNG.uniform(-2, 2, (1200, 5))
SIGNAL = 2 * X[:, 0] + X[:, 1] * X[:, 2] - X[:, 3] ** 2 + 1
LABELS = RNG.random(len(X)) < expit(2 * SIGNAL)
INCOMPLETE = np.where(RNG.random((600, 5)) < 0.2, np.nan, X[600:])


@pytest.mark.parametrize("class_count", [1, 2, 7])
@pytest.mark.parametrize("magnitude", [1, 100])
def test_the_kernel_averages_probabilities_however_small(class_count, magnitude):
    task = create_classification_task(
        name=None, classes=np.arange(class_count), stratum_counts=np.ones(class_count, np.int64)
    )
    rng = np.random.default_rng(0)
    scores, is_selected = magnitude * rng.normal(size=(50, class_count)), rng.random((50, 3)) < 0.4
    offsets = magnitude * rng.normal(size=(3, 32, class_count))
    averages = task.average_shifted_scores(scores, is_selected, offsets)
    expected = task.average_scores(scores[:, None] + np.tensordot(is_selected, offsets, 1))
    is_shifted = is_selected.any(axis=1)
    assert_allclose(averages[is_shifted], expected[is_shifted], atol=2e-6 * magnitude)
    assert_array_equal(averages[~is_shifted], scores[~is_shifted])


@pytest.mark.parametrize(("estimator_type", "y"), [(AMLClassifier, LABELS), (AMLRegressor, SIGNAL)])
def test_the_loss_is_that_of_scoring_each_copy(estimator_type, y):
    model = estimator_type(preset="fast").fit(X[:600], y[:600]).model_
    reference = replace(model, imputer=replace(model.imputer, scores_each_copy=True))
    table, targets = model.encode_input(INCOMPLETE), model.task.to_output_matrix(1.0 * y[600:])
    loss, reference_loss = (
        model.task.compute_loss(variant.predict_scores(table), targets, axis=1)[0].mean()
        for variant in (model, reference)
    )
    assert loss != reference_loss
    assert loss < 1.03 * reference_loss


def test_a_monotonic_constraint_holds_on_incomplete_rows():
    classifier = AMLClassifier(preset="fast", monotonic_cst={"x0": 1}).fit(X[:600], LABELS[:600])
    rows = INCOMPLETE[:100].repeat(50, axis=0)
    rows[:, 0] = np.tile(np.linspace(-2, 2, 50), 100)
    scores = classifier.decision_function(rows).reshape(100, 50)
    assert np.diff(scores).min() > -1e-5
    assert (scores[:, -1] > scores[:, 0] + 1).all()


def test_a_rule_on_a_known_value_is_not_attributed_to_an_unknown_one():
    y = LABELS & (X[:, 4] <= 1)
    classifier = AMLClassifier(preset="fast", knowledge=["if x4 > 1 then False"]).fit(X, y)
    row = np.array([[np.nan, 0, 0, 0, 1.5]])
    assert classifier.predict_proba(row).tolist() == [[1, 0]]
    contributions = classifier.contributions(row)[0]
    assert abs(contributions[0]) < 10 and contributions[4] < -700


def test_a_rule_on_an_unknown_value_gives_the_same_scores_in_any_batch():
    y = np.where(X[:, 4] > 1, 0, np.digitize(SIGNAL, np.arange(-4, 5)))
    classifier = AMLClassifier(preset="fast", knowledge=["if x4 > 1 then 0"]).fit(X[:600], y[:600])
    rows = INCOMPLETE[np.isnan(INCOMPLETE[:, 4])][:20]
    single_rows = [classifier.decision_function(row[None])[0] for row in rows]
    assert_array_equal(classifier.decision_function(rows), single_rows)
    assert classifier.predict_proba(rows)[:, 0].min() > 0.2


def test_a_wide_model_computes_only_the_main_effects_of_unknown_columns():
    wide = np.random.default_rng(1).normal(size=(100, 100))
    classifier = AMLClassifier(preset="fast").fit(wide, wide[:, :3].sum(axis=1) > 0)
    reference = deepcopy(classifier)
    all_offsets = reference.model_.marginalizer.compute_offsets()
    rows = np.where(np.eye(3, 100), np.nan, wide[:3])
    single_rows = [classifier.decision_function(row[None])[0] for row in rows]
    assert_array_equal(single_rows, reference.decision_function(rows))
    offsets = classifier.model_.marginalizer.compute_offsets(is_required=False)
    assert_array_equal(offsets[:3], all_offsets[:3])
    assert all_offsets[3:].any() and not offsets[3:].any()
