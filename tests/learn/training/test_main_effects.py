"""Straight lines, sharp steps, and what a regressor predicts beyond the training range."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error as compute_rmse
from sklearn.tree import DecisionTreeRegressor

from aml_learn import AMLRegressor

full_and_short = pytest.mark.parametrize("max_conditions", [None, 10])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@full_and_short
def test_line_is_fitted_on_few_rows(rng, max_conditions):
    x = np.arange(1.0, 41)[:, None]
    y = 0.5 * x[:, 0] + rng.normal(0, 0.2, 40)
    predictions = AMLRegressor(max_conditions=max_conditions).fit(x, y).predict(x)
    assert_allclose(predictions, 0.5 * x[:, 0], atol=0.2)


def test_plane_is_fitted_as_well_as_by_least_squares(rng):
    X = rng.normal(size=(1100, 6))
    y = X @ [1, -2, 3, 0.5, 0, 0] + rng.normal(0, 0.1, 1100)
    error, least_squares_error = (
        compute_rmse(y[100:], estimator.fit(X[:100], y[:100]).predict(X[100:]))
        for estimator in (AMLRegressor(), LinearRegression())
    )
    assert error < 1.05 * least_squares_error


@full_and_short
def test_sharp_step_is_fitted_as_well_as_by_tree(rng, max_conditions):
    X = rng.random((6000, 5))
    y = 100.0 * (X[:, 0] > 0.37)
    error, tree_error = (
        compute_rmse(y[1000:], estimator.fit(X[:1000], y[:1000]).predict(X[1000:]))
        for estimator in (AMLRegressor(max_conditions=max_conditions), DecisionTreeRegressor())
    )
    assert error < min(tree_error + 0.5, 2)


def test_line_and_step_in_one_column_are_separated(rng):
    x = np.arange(300.0)[:, None]
    y = 0.1 * x[:, 0] + 20 * (x[:, 0] > 100) + rng.normal(0, 0.3, 300)
    predictions = AMLRegressor().fit(x, y).predict([[100], [101], [400]])
    assert_allclose(predictions, [10, 30.1, 60], atol=0.4)


@full_and_short
def test_supported_trend_continues(rng, max_conditions):
    t = np.arange(600.0)[:, None]
    y = 2 * t[:, 0] + rng.normal(0, 10, 600)
    regressor = AMLRegressor(max_conditions=max_conditions).fit(t[:500], y[:500])
    assert_allclose(regressor.predict(t[500:]), 2 * t[500:, 0], atol=6)
    lower, upper = regressor.predict_interval(t[500:]).T
    assert np.mean((lower <= y[500:]) & (y[500:] <= upper)) >= 0.8


@pytest.mark.filterwarnings("ignore::aml_learn.OutOfRangeWarning")
def test_trend_continues_beside_interacting_columns(rng):
    X = rng.random((600, 3))
    y = 4 * X[:, 0] + 20 * (X[:, 1] - 0.5) * (X[:, 2] - 0.5) + rng.normal(0, 0.2, 600)
    predictions = AMLRegressor().fit(X, y).predict([[1, 0.5, 0.5], [2, 0.5, 0.5]])
    assert_allclose(predictions, [4, 8], atol=0.8)


@full_and_short
@pytest.mark.parametrize("plateau_start", [0.5, 0.7, 0.9])
@pytest.mark.filterwarnings("ignore::aml_learn.OutOfRangeWarning")
def test_prediction_stays_at_edge_value_where_effect_levels_off(rng, plateau_start, max_conditions):
    x = rng.random((500, 1))
    y = 10 * np.minimum(x[:, 0], plateau_start) + rng.normal(0, 0.3, 500)
    regressor = AMLRegressor(max_conditions=max_conditions).fit(x, y)
    at_edge, *beyond = regressor.predict([[x.max()], [1.2], [50], [np.inf]])
    assert_array_equal(beyond, at_edge)
    assert at_edge == pytest.approx(10 * plateau_start, abs=0.5)


@pytest.mark.filterwarnings("ignore::aml_learn.OutOfRangeWarning")
def test_falling_trend_stops_at_zero_only_if_no_target_was_negative():
    x = np.arange(100.0)[:, None]
    assert AMLRegressor().fit(x, 150 - x[:, 0]).predict([[120], [200]]) == pytest.approx([30, 0])
    assert AMLRegressor().fit(x, 50 - x[:, 0]).predict([[200]]) == pytest.approx([-150])


@full_and_short
@pytest.mark.filterwarnings("ignore::aml_learn.MonotonicityWarning")
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.filterwarnings("ignore::aml_learn.OutOfRangeWarning")
def test_monotonic_constraint_holds_beyond_training_range(rng, sign, max_conditions):
    X = rng.random((200, 2))
    y = 5 * X[:, 0] - 3 * X[:, 1] + 4 * (X[:, 0] > 0.5) + rng.normal(0, 0.1, 200)
    regressor = AMLRegressor(monotonic_cst={0: sign}, max_conditions=max_conditions).fit(X, y)
    grid = np.column_stack([np.linspace(-3, 4, 200), np.full(200, 0.5)])
    changes = np.diff(regressor.predict(grid))
    assert (sign * changes >= -1e-6).all()
    assert changes.sum() == pytest.approx(39 if sign > 0 else 0, abs=1)


@pytest.mark.filterwarnings("ignore::aml_learn.OutOfRangeWarning")
def test_knowledge_bounds_a_trend():
    frame = pd.DataFrame({"t": np.arange(100.0)})
    regressor = AMLRegressor(knowledge=["if t > 50 then y <= 300"]).fit(
        frame, 2 * frame["t"].values
    )
    assert regressor.predict(pd.DataFrame({"t": [120, 900]})) == pytest.approx([240, 300])


def test_ordinal_column_gets_no_line(rng):
    ranks = rng.integers(6, size=200)
    frame = pd.DataFrame({"grade": pd.Categorical.from_codes(ranks, list("abcdef"), ordered=True)})
    regressor = AMLRegressor().fit(frame, ranks + rng.normal(0, 0.1, 200))
    assert regressor.linear_terms_ == []
    assert_allclose(regressor.predict(frame), ranks, atol=0.15)
