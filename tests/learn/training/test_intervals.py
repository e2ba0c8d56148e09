"""Prediction intervals: skewed errors, non-negative targets, few groups, and extrapolation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from aml_learn import AMLRegressor, load

RNG = np.random.default_rng(0)
X = RNG.uniform(size=(5000, 2))
NOISE = RNG.normal(size=5000)


@pytest.mark.parametrize("sign", [1, -1])
def test_skewed_errors_miss_equally_on_each_side(sign):
    y = 3 * X[:, 0] - 5 + sign * np.exp(NOISE)
    lower, upper = AMLRegressor().fit(X[:1000], y[:1000]).predict_interval(X[1000:]).T
    assert_allclose([(y[1000:] < lower).mean(), (y[1000:] > upper).mean()], 0.05, atol=0.025)


def test_bounds_are_nonnegative_if_the_target_is(tmp_path):
    y = np.where(X[:, 0] + 0.3 * NOISE > 1, 500 * X[:, 1], 0)
    regressor = AMLRegressor().fit(X[:300], y[:300])
    intervals, predictions = regressor.predict_interval(X), regressor.predict(X)
    assert intervals.min() == 0
    assert ((intervals[:, 0] <= predictions) & (predictions <= intervals[:, 1])).all()
    regressor.save(tmp_path / "claims.aml")
    assert_array_equal(load(tmp_path / "claims.aml").predict_interval(X), intervals)


def compute_mean_width(groups):
    regressor = AMLRegressor().fit(X[:120], 10 * X[:120, 0] + 0.3 * NOISE[:120], groups=groups)
    return np.diff(regressor.predict_interval(X)).mean()


@pytest.mark.parametrize("group_count", [1, 2])
def test_too_few_groups_are_ignored_with_a_warning(group_count):
    with pytest.warns(UserWarning, match=f"groups are ignored, since {group_count} cannot"):
        width = compute_mean_width(np.arange(120) % group_count)
    assert width == compute_mean_width(None)


def test_three_groups_give_a_similar_width():
    expected = compute_mean_width(None)
    assert compute_mean_width(np.arange(120) % 3) == pytest.approx(expected, rel=0.3)


@pytest.mark.parametrize("max_conditions", [None, 4])
@pytest.mark.parametrize("column", [0, 1])
@pytest.mark.filterwarnings("ignore::aml_learn.OutOfRangeWarning")
def test_intervals_widen_with_distance_from_training_range(column, max_conditions):
    y = np.sin(4 * X[:300, 0]) + 0.1 * NOISE[:300]
    regressor = AMLRegressor(max_conditions=max_conditions).fit(X[:300], y)
    for values in [1, 1.5, 3, 10, 1e300], [0, -0.5, -2, -9, -1e300]:
        rows = np.full((5, 2), 0.5)
        rows[:, column] = values
        widths = np.diff(regressor.predict_interval(rows))[:, 0]
        assert np.isfinite(widths).all()
        assert (widths[1:] > 1.3 * widths[:-1]).all()
        assert_array_equal(
            regressor.predict_interval(rows[2:3]), regressor.predict_interval(rows)[2:3]
        )


def test_intervals_cover_a_curve_that_continues_outside_the_range():
    y = 10 * np.log1p(5 * X[:, 0]) + 0.2 * NOISE
    is_training = X[:, 0] < 0.7
    regressor = AMLRegressor().fit(X[is_training][:500], y[is_training][:500])
    lower, upper = regressor.predict_interval(X[~is_training]).T
    assert ((lower <= y[~is_training]) & (y[~is_training] <= upper)).mean() > 0.85
