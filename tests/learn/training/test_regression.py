"""Regression: predictions, intervals, and targets that are skewed, constant or have outliers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, make_friedman1
from sklearn.metrics import r2_score

from aml_learn import AMLRegressor, OutlierWarning, load

X, Y = make_friedman1(2500, noise=1, random_state=0)


@pytest.fixture(scope="module")
def regressor():
    return AMLRegressor().fit(X[:500], Y[:500])


def compute_coverage(intervals, y):
    return np.mean((intervals[:, 0] <= y) & (y <= intervals[:, 1]))


def test_accuracy_on_smooth_function(regressor):
    assert regressor.score(X[500:], Y[500:]) > 0.89


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_intervals_have_requested_coverage(coverage):
    regressors = [AMLRegressor(random_state=seed).fit(X[:500], Y[:500]) for seed in range(4)]
    coverages = [
        compute_coverage(regressor.predict_interval(X[500:], coverage), Y[500:])
        for regressor in regressors
    ]
    assert np.mean(coverages) == pytest.approx(coverage, abs=0.06)


def test_pruning_adds_no_noise_to_noiseless_target():
    features, y = X[:, :5], X[:, :5] @ [1, 2, 3, 4, 5]
    errors = AMLRegressor().fit(features[:1000], y[:1000]).predict(features[1000:]) - y[1000:]
    assert errors.std() < 0.028 * y.std()


def test_intervals_are_wider_where_noise_is_larger():
    y = X[:, 0] + np.random.default_rng(0).normal(size=len(X)) * np.where(X[:, 1] > 0.5, 1, 0.2)
    widths = np.diff(AMLRegressor().fit(X[:500], y[:500]).predict_interval(X))[:, 0]
    assert widths[X[:, 1] > 0.6].mean() > 2 * widths[X[:, 1] < 0.4].mean()


def test_missing_values_widen_intervals(regressor):
    incomplete = X[500:].copy()
    incomplete[:, 3] = np.nan
    assert compute_coverage(regressor.predict_interval(incomplete), Y[500:]) > 0.85
    assert regressor.predict([[np.nan] * 10])[0] == pytest.approx(Y[:500].mean())


@pytest.mark.parametrize("coverage", [0, 1, 90, np.nan])
def test_invalid_coverage_is_rejected(regressor, coverage):
    with pytest.raises(ValueError, match="coverage must lie between 0 and 1"):
        regressor.predict_interval(X[:1], coverage)


@pytest.mark.parametrize(("scale", "shift"), [(1e-60, 0), (3, -7), (1e60, 0), (1, 1e6)])
def test_predictions_are_equivariant_to_affine_target_transform(regressor, scale, shift):
    transformed = AMLRegressor().fit(X[:500], Y[:500] * scale + shift)
    assert_allclose((transformed.predict(X) - shift) / scale, regressor.predict(X), atol=1e-3)
    # Y is positive, so its intervals stop at 0, which a shift moves.
    intervals = ((transformed.predict_interval(X) - shift) / scale).clip(min=0)
    assert_allclose(intervals, regressor.predict_interval(X), atol=1e-2)


def test_accuracy_on_skewed_target():
    prices = np.exp(Y / 5)
    predictions = AMLRegressor().fit(X[:500], prices[:500]).predict(X[500:])
    assert r2_score(prices[500:], predictions) > 0.75
    assert predictions.min() > 0


def test_accuracy_on_zero_inflated_counts():
    counts = (X[:, 0] > 0.9) * np.round(10 * X[:, 1])
    assert AMLRegressor().fit(X[:500], counts[:500]).score(X[500:], counts[500:]) > 0.8


@pytest.mark.parametrize("row_count", [1, 50])
def test_constant_target_gives_zero_width_intervals(row_count):
    regressor = AMLRegressor().fit(X[:row_count], [0.1] * row_count)
    assert_array_equal(regressor.predict_interval(X[:3]), [[0.1, 0.1]] * 3)


@pytest.mark.parametrize("outlier", [999, -1e12])
def test_single_outlier_barely_lowers_accuracy(regressor, outlier):
    with pytest.warns(OutlierWarning):
        contaminated = AMLRegressor().fit(X[:500], [outlier, *Y[1:500]])
    assert contaminated.score(X[500:], Y[500:]) > regressor.score(X[500:], Y[500:]) - 0.03


@pytest.mark.parametrize(
    "y",
    [
        [1, 2, np.nan],
        [1, 2, -np.inf],
        [1, 2, None],
        [1, 2, "many"],
        pd.Series([1, 2, None], dtype="Int64"),
        np.ma.array([1, 2, 3], mask=[0, 0, 1]),
    ],
    ids=repr,
)
def test_non_finite_target_is_rejected_with_its_row(y):
    with pytest.raises(ValueError, match=r"y needs a finite number.*row 2"):
        AMLRegressor().fit(X[:3], y)


def test_accuracy_on_images():
    images = load_digits().images[:500]
    pixel_sums = images[:, :4].sum(axis=(1, 2))
    regressor = AMLRegressor().fit(images[:200], pixel_sums[:200])
    assert regressor.score(images[200:], pixel_sums[200:]) > 0.8


def test_engines_give_same_model():
    reference, fast = (AMLRegressor(engine=name).fit(X[:8, :1], Y[:8]) for name in ("ref", "fast"))
    assert_array_equal(reference.predict(X[:, :1]), fast.predict(X[:, :1]))
    assert len(reference.atoms_) > 2


def test_load_returns_equivalent_regressor(regressor, tmp_path):
    regressor.save(tmp_path / "model.aml")
    loaded = load(tmp_path / "model.aml")
    assert (type(loaded), loaded.get_params()) == (AMLRegressor, regressor.get_params())
    assert_array_equal(loaded.predict_interval(X), regressor.predict_interval(X))
