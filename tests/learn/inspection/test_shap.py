"""Interoperation with the SHAP library, and agreement with its values."""

import copy

import pytest
import shap
from numpy.testing import assert_allclose, assert_array_equal

from aml_learn import AMLClassifier, AMLRegressor
from tests.helpers.inspection_data import discretize_target, make_factorial_table, make_mixed_table


@pytest.mark.parametrize(
    ("model", "class_count"),
    [
        (AMLClassifier(embedding="plain"), 2),
        (AMLClassifier(embedding="plain"), 3),
        (AMLRegressor(max_conditions=20), 0),
    ],
)
def test_kernel_explainer_agrees_with_contributions(model, class_count):
    # With five independent columns SHAP enumerates every coalition, so both methods are exact.
    X, y = make_factorial_table()
    model.fit(X, discretize_target(y, class_count))
    rows = X.iloc[[3, 100, 222]]
    explainer = shap.KernelExplainer(model.decision_function if class_count else model.predict, X)
    expected = explainer.shap_values(rows, l1_reg=False, silent=True)
    contributions = model.contributions(rows)
    assert abs(expected).max() > 0.5
    assert_allclose(contributions[:, :-1], expected, atol=1e-4)
    assert_allclose(contributions[0, -1], explainer.expected_value, atol=1e-4)


def test_kernel_explainer_explains_probabilities_and_leaves_the_model_unchanged():
    X, y = make_mixed_table(100)
    model = AMLClassifier().fit(X, y > 0.5)
    values = shap.KernelExplainer(model.predict_proba, X).shap_values(X[:3], silent=True)
    probabilities = model.predict_proba(X)
    assert_allclose(values.sum(axis=1), probabilities[:3] - probabilities.mean(axis=0), atol=1e-6)
    assert_array_equal(model.feature_names_in_, X.columns)


def test_clearing_feature_names_matches_columns_by_position():
    """SHAP clears the names of a deep copy."""
    X, y = make_mixed_table(60)
    model = AMLRegressor().fit(X, y)
    unnamed = copy.deepcopy(model)
    unnamed.feature_names_in_ = None
    assert hasattr(model, "feature_names_in_")
    assert not hasattr(unnamed, "feature_names_in_")
    assert_array_equal(unnamed.predict(X.set_axis([*"wxyz"], axis=1)), model.predict(X))
    with pytest.raises(AttributeError, match="only be set to None"):
        model.feature_names_in_ = [*"wxyz"]


def test_keep_index_matches_a_reordered_background_by_name():
    X, y = make_factorial_table()
    model = AMLRegressor(max_conditions=20).fit(X, y)
    reordered = X[X.columns[::-1]].rename_axis("row")
    explainer = shap.KernelExplainer(model.predict, reordered, keep_index=True)
    values = explainer.shap_values(reordered[:2], l1_reg=False, silent=True)
    assert_allclose(values[:, ::-1], model.contributions(X[:2])[:, :-1], atol=1e-4)
