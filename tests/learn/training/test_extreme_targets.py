"""Rare, heavy-tailed and mistyped regression targets."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from aml_learn import AMLRegressor, OutlierWarning

pytestmark = [
    pytest.mark.filterwarnings("error::aml_learn.OutlierWarning"),
]


def make_customers(row_count=1000):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"usage": rng.normal(size=row_count)})
    frame["plan"] = rng.choice(["basic", "plus"], row_count)
    return frame, 100 + 10 * frame["usage"].to_numpy() + rng.normal(0, 3, row_count)


@pytest.mark.parametrize("max_conditions", [None, 6])
@pytest.mark.parametrize("rare_count", [4, 10])
def test_rare_large_targets_are_learned_without_harming_the_rest(rare_count, max_conditions):
    frame, y = make_customers()
    frame.loc[: rare_count - 1, "plan"] = "enterprise"
    y[:rare_count] += 4900
    predictions = AMLRegressor(max_conditions=max_conditions).fit(frame, y).predict(frame)
    assert_allclose(predictions, y, atol=15)


@pytest.mark.parametrize("seed", range(6, 10))
@pytest.mark.parametrize("sigma", [1, 2])
def test_mean_of_zero_inflated_claims_is_preserved(seed, sigma):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(4000, 5))
    claims = (rng.random(2000) < 0.012) * rng.lognormal(7, sigma, 2000)
    predictions = AMLRegressor().fit(X[:2000], claims).predict(X[2000:])
    assert 0.8 < predictions.mean() / claims.mean() < 1.25


@pytest.mark.parametrize("typos", [[1000], [-1e12], [1e9, 5000]], ids=str)
def test_mistyped_target_is_excluded_with_a_warning(typos):
    frame, y = make_customers(300)
    with pytest.warns(OutlierWarning, match=f"{typos[0]:.15g}"):
        regressor = AMLRegressor().fit(frame, [*typos, *y[len(typos) :]])
    assert_allclose(regressor.predict(frame), 100 + 10 * frame["usage"], atol=2)


def test_single_extreme_target_is_kept_if_a_column_explains_it():
    frame, y = make_customers(300)
    frame.loc[0, "usage"], y[0] = 500, 5100
    assert AMLRegressor().fit(frame, y).predict(frame[:1]) == pytest.approx([5100], rel=0.02)


def test_repeated_extreme_targets_count_toward_the_mean():
    frame, y = make_customers(300)
    y[:2] = 5000, 7000
    assert AMLRegressor().fit(frame, y).predict(frame).mean() == pytest.approx(y.mean(), rel=0.05)
