"""Contributions against brute-force Shapley values, and against the scores that they sum to."""

import copy
import itertools
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits

from aml_learn import AMLClassifier, AMLRegressor, BrokenRuleWarning, OutOfRangeWarning
from aml_learn.constraints import NO_CONSTRAINTS
from tests.helpers.inspection_data import (
    discretize_target,
    make_factorial_table,
    make_mixed_table,
    predict_margins,
)


def compute_exact_shapley_values(model, row, background):
    """Return each column's Shapley value, then the baseline, by enumerating all coalitions.

    A coalition's value is the mean margin when the other columns come from `background`.
    """
    columns = list(background)
    values = {
        coalition: predict_margins(model, background.assign(**row[list(coalition)])).mean(axis=0)
        for size in range(len(columns) + 1)
        for coalition in map(frozenset, itertools.combinations(columns, size))
    }
    shapley_values = [
        sum(
            (values[coalition | {column}] - value) / math.comb(len(columns) - 1, len(coalition))
            for coalition, value in values.items()
            if column not in coalition
        )
        / len(columns)
        for column in columns
    ]
    return np.array([*shapley_values, values[frozenset()]])


@pytest.mark.parametrize(
    ("model", "class_count"),
    [
        (AMLClassifier(embedding="plain"), 2),
        (AMLClassifier(embedding="plain"), 3),
        (AMLClassifier("paper"), 2),
        (AMLClassifier(max_conditions=20), 2),
        (AMLRegressor(embedding="plain"), 0),
        (AMLRegressor(max_conditions=20), 0),
    ],
)
def test_axis_aligned_rules_get_exact_shapley_values(model, class_count):
    X, y = make_factorial_table()
    model.fit(X, discretize_target(y, class_count))
    model.model_ = replace(model.model_, target_range=None)
    for row in 3, 222:
        expected = compute_exact_shapley_values(model, X.iloc[row], X)
        actual = model.contributions(X[row : row + 1])[0]
        assert_allclose(actual, expected, atol=2e-5 * np.abs(expected).max())


def test_smooth_thresholds_and_projections_approximate_shapley_values():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 4)) * [1, 1e4, 1e-4, 1], columns=[*"abcd"])
    model = AMLClassifier().fit(X, X["a"] + X["b"] / 1e4 - X["c"] * 5e3 > 0)
    assert len(model.model_.embedding.layout.projections)
    expected = np.array([compute_exact_shapley_values(model, X.iloc[row], X) for row in range(8)])
    assert np.linalg.norm(model.contributions(X[:8]) - expected) < 0.25 * np.linalg.norm(expected)


@pytest.mark.parametrize("parameters", [{}, {"max_conditions": 8}])
@pytest.mark.parametrize("class_count", [0, 2, 20])
@pytest.mark.filterwarnings("ignore::aml_learn.UnseenWarning")
def test_incomplete_rows_sum_to_their_margins_in_any_batch(class_count, parameters):
    X, y = make_mixed_table()
    model = AMLClassifier(**parameters) if class_count else AMLRegressor(**parameters)
    model.fit(X, discretize_target(y, class_count))
    X = X[:70].mask(np.random.default_rng(0).random((70, 4)) < 0.4).replace({"green": "teal"})
    X.loc[0, "u"] = np.inf
    with pytest.warns(OutOfRangeWarning, match="1 in 'u'"):
        contributions, margins = model.contributions(X), predict_margins(model, X)
    assert contributions.shape == ((70, 5, 20) if class_count > 2 else (70, 5))
    assert_allclose(contributions.sum(axis=1), margins, rtol=0, atol=1e-12)
    assert not contributions[:, 0].any()
    assert (contributions[:, -1] == contributions[0, -1]).all()
    assert_allclose(model.contributions(X[65:66])[0], contributions[65], atol=1e-5)


def test_the_imputed_column_takes_the_effect_of_averaging():
    X, y = make_mixed_table()
    model = AMLClassifier().fit(X, y > 0.5)
    row = X[:1].assign(u=1.5, v=1.0)
    imputed = pd.concat([row] * len(X)).assign(shade=X["shade"].to_numpy())
    contributions = model.contributions(row.assign(shade=None))[0]
    assert_allclose(contributions[1:3], model.contributions(imputed).mean(axis=0)[1:3], rtol=0.03)
    assert contributions[3] < 0


@pytest.mark.parametrize("scale", [1e-120, 1e120])
def test_contributions_scale_with_the_target(scale):
    X, y = make_mixed_table(80)
    unscaled, scaled = AMLRegressor().fit(X, y), AMLRegressor().fit(X, y * scale)
    assert_allclose(scaled.contributions(X) / scale, unscaled.contributions(X), atol=1e-5)
    assert_allclose(scaled.feature_importances_, unscaled.feature_importances_, atol=1e-5)


@pytest.mark.parametrize("model", [AMLClassifier(), AMLRegressor()])
@pytest.mark.parametrize("X", [[[1]] * 6, [[n] for n in range(6)], np.zeros((6, 4, 4))])
@pytest.mark.parametrize("y", [[1] * 6, [0, 1, 1] * 2])
def test_degenerate_models_can_be_inspected(model, X, y):
    model.fit(X, y)
    expected = predict_margins(model, X).ravel()
    assert_allclose(model.contributions(X).sum(axis=1), expected, atol=1e-12)
    assert "is predicted to be" in str(model.explain(X)[0])
    assert round(model.feature_importances_.sum(), 9) in (0, 1)
    assert len(model.rules(None)) == len(model.atoms_)


def test_a_constraint_is_named_and_attributed_to_its_columns():
    X, y = make_mixed_table()
    rule = "if shade is 'green' and u > 0 then not True"
    with pytest.warns(BrokenRuleWarning):
        model = AMLClassifier(knowledge=[rule]).fit(X, y > 0.5)
    unconstrained = copy.copy(model)
    unconstrained.model_ = replace(model.model_, constraints=NO_CONSTRAINTS)
    matches = ((X["shade"] == "green") & (X["u"] > 0)).to_numpy()
    adjustments = model.contributions(X) - unconstrained.contributions(X)
    assert_allclose(adjustments, np.outer(matches, [0, -500, 0, -500, 0]), atol=1e-9)
    for explanation, is_match in zip(model.explain(X), matches, strict=True):
        assert len(explanation.knowledge) == is_match
        assert ("By your rule: if shade is" in str(explanation)) == is_match
        total = sum(step.contribution for step in explanation.list_steps())
        assert total + explanation.overruled == pytest.approx(explanation.lead)


@pytest.mark.filterwarnings("ignore::aml_learn.BrokenRuleWarning")
def test_contributions_sum_to_the_prediction_under_an_unconditional_bound():
    X, y = make_mixed_table()
    model = AMLRegressor(knowledge=["if anything then >= 0"]).fit(X, y)
    model.model_ = replace(model.model_, target_range=None)
    assert_allclose(model.contributions(X).sum(axis=1), model.predict(X), atol=1e-12)
    assert any(item.knowledge and item.prediction == 0 for item in model.explain(X))


def test_contributions_sum_to_a_prediction_clipped_to_the_target_range():
    X = np.random.default_rng(0).uniform(-1, 1, size=(400, 6))
    y = np.abs(X).sum(axis=1)
    model, extreme_rows = AMLRegressor().fit(X, y), [[1] * 6, [0] * 6]
    assert_array_equal(model.predict(extreme_rows), [y.max(), y.min()])
    assert_allclose(model.contributions(extreme_rows).sum(axis=1), model.predict(extreme_rows))


def test_a_text_column_is_attributed_to_its_words():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    filler = ["the", "parcel", "came", "on", "monday", "and", "was", "left", "at", "door"]
    texts = [" ".join([*rng.choice(filler, 6), ["broken", "lovely"][label]]) for label in y]
    X = pd.DataFrame({"size": rng.normal(size=200), "review": texts})
    model = AMLClassifier().fit(X, y)
    (explanation,) = model.explain(X[1:2])
    reason = explanation.reasons[0]
    assert (reason.column, reason.value, reason.words[0][0]) == ("review", texts[1], "lovely")
    assert reason.part == pytest.approx(model.contributions(X[1:2])[0, 1])
    assert all(word in texts[1] for word, _ in reason.words)
    assert 'review has "lovely"' in str(explanation)
    assert model.feature_importances_[1] > 0.95


def test_sparse_columns_get_contributions_and_values():
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(200, 300)) * (rng.random((200, 300)) < 0.03)
    dense[::2, 77] = 2.5
    X, y = sparse.csr_array(dense), dense[:, 77] == 2.5
    model = AMLClassifier().fit(X, y)
    assert_allclose(model.contributions(X).sum(axis=1), predict_margins(model, X), atol=1e-12)
    assert [str(item.reasons[0]) for item in model.explain(X[:2])] == ["x77 is 2.5", "x77 is 0"]
    assert model.feature_importances_.argmax() == 77


def test_the_heat_map_marks_the_region_where_classes_differ():
    images, y = np.random.default_rng(0).random((100, 15, 18, 3)), np.arange(100) % 2
    images[y == 1, 1:4, 13:17] += 2
    model = AMLClassifier().fit(images, y)
    (explanation,), (contributions,) = model.explain(images[1:2]), model.contributions(images[1:2])
    expected = contributions[:-1].reshape(15, 18, 3).sum(axis=2)
    assert_allclose(explanation.heat, expected, atol=1e-12)
    assert str(explanation.reasons[0]) == "the top right of the image"
    assert explanation.reasons[0].part == pytest.approx(explanation.heat[:5, 12:].sum())


@pytest.mark.parametrize("embedding", ["auto", "plain"])
def test_multiclass_image_contributions_sum_to_the_scores(embedding):
    digits = load_digits()
    model = AMLClassifier(embedding=embedding).fit(digits.images[:150], digits.target[:150])
    X = digits.images[150:190]
    assert_allclose(model.contributions(X).sum(axis=1), predict_margins(model, X), atol=1e-11)
