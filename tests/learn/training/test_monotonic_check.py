"""The warning for a monotonic constraint that the training data contradicts."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from aml_learn import AMLClassifier, AMLRegressor, MonotonicityWarning
from tests.helpers.inspection_data import make_passengers


def make_confounded_table():
    """Return a table in which the dose is higher for severe cases."""
    rng = np.random.default_rng(0)
    severity = rng.normal(size=500)
    return pd.DataFrame({"severity": severity, "dose": severity + rng.normal(size=500) / 2})


@pytest.mark.parametrize("max_conditions", [None, 6])
def test_the_warning_names_the_column_and_the_class(max_conditions):
    X, y, _ = make_passengers()
    model = AMLClassifier(monotonic_cst={"age": 1, "noise": 1}, max_conditions=max_conditions)
    expected = r"probability of 'Yes' .* constrained to increase with 'age', but it decreases"
    with pytest.warns(MonotonicityWarning, match=expected):
        model.fit(X, y)


def test_a_sparse_column_is_checked():
    X = sparse.random_array((300, 120), density=0.1, rng=0, format="csr")
    with pytest.warns(MonotonicityWarning, match="to decrease with 'x7', but it increases"):
        AMLRegressor(monotonic_cst={7: -1}).fit(X, X.toarray()[:, 7])


def test_a_contradiction_that_another_column_masks_is_detected():
    X = make_confounded_table()
    with pytest.warns(MonotonicityWarning, match="the prediction .* increase with 'dose'"):
        AMLRegressor(monotonic_cst={"dose": 1}).fit(X, 3 * X["severity"] - X["dose"])


def test_a_correct_sign_gives_no_warning_despite_an_opposite_correlation():
    X = make_confounded_table()
    y = 2 * X["severity"] - X["dose"]
    assert y.corr(X["dose"]) > 0.5
    with warnings.catch_warnings(action="error", category=MonotonicityWarning):
        model = AMLRegressor(monotonic_cst={"dose": -1}).fit(X, y)
    assert model.feature_importances_[1] > 0.05
