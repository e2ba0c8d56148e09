"""Short models: their size, thresholds, probabilities and handling of missing values."""

import re

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from aml_learn import AMLClassifier, AMLRegressor, MonotonicityWarning, load
from aml_learn.distillation.rounding import find_round_number


def make_loans(row_count, seed=0):
    """Return a table, and each row's true log odds."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, row_count),
            "debt": rng.gamma(2, 1000, row_count).round(2),
            "home": rng.choice(["own", "rent", "other"], row_count),
            "noise": rng.normal(size=row_count),
        }
    )
    log_odds = 2.5 * ((X.age > 40) & (X.home == "own")) - 2.0 * (X.debt > 2000)
    return X, (log_odds + 0.02 * (X.age - 60)).to_numpy()


def sample_targets(log_odds, task_kind, seed=0):
    noisy = log_odds + np.random.default_rng(seed + 100).logistic(size=len(log_odds))
    if task_kind == "regression":
        return 1000 * noisy
    is_third_class = (noisy < -2) & (task_kind == "multiclass")
    return np.where(noisy > 0, "yes", np.where(is_third_class, "never", "no"))


def fit_loan_model(task_kind, max_conditions=12, seed=0):
    X, log_odds = make_loans(600)
    estimator_type = AMLRegressor if task_kind == "regression" else AMLClassifier
    estimator = estimator_type(max_conditions=max_conditions, random_state=seed)
    return estimator.fit(X, sample_targets(log_odds, task_kind))


@pytest.mark.parametrize("task_kind", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize("max_conditions", [1, 7])
def test_model_respects_limit_and_round_trips(task_kind, max_conditions, tmp_path):
    estimator, (X, _) = fit_loan_model(task_kind, max_conditions), make_loans(100, seed=1)
    model = estimator.model_
    assert 1 <= len(model.rules.indices) <= max_conditions
    assert not model.embedding.conditions.width.any()
    assert not len(model.embedding.layout.projections)
    estimator.save(tmp_path / "model.aml")
    loaded = load(tmp_path / "model.aml")
    assert loaded.model_.is_distilled
    assert loaded.max_conditions == max_conditions
    assert_array_equal(loaded.predict(X), estimator.predict(X))


def test_probabilities_are_as_accurate_as_full_model():
    X, log_odds = make_loans(2000, seed=1)
    expected = 1 / (1 + np.exp(-log_odds))

    def compute_mean_error(max_conditions):
        classifiers = [fit_loan_model("binary", max_conditions, seed) for seed in range(4)]
        probabilities = np.array([classifier.predict_proba(X)[:, 1] for classifier in classifiers])
        return np.abs(probabilities - expected).mean()

    assert compute_mean_error(12) < min(compute_mean_error(None) + 0.01, 0.1)


@pytest.mark.parametrize("task_kind", ["binary", "multiclass"])
def test_entirely_missing_row_gets_class_frequencies(task_kind):
    classifier = fit_loan_model(task_kind)
    empty_row = pd.DataFrame({"age": [np.nan], "debt": np.nan, "home": None, "noise": np.nan})
    expected = classifier.model_.task.stratum_counts / 600
    assert classifier.predict_proba(empty_row)[0] == pytest.approx(expected, abs=0.03)


def test_intervals_have_requested_coverage():
    X, log_odds = make_loans(2000, seed=1)
    y = sample_targets(log_odds, "regression", seed=1)
    lower, upper = fit_loan_model("regression").predict_interval(X).T
    assert 0.87 < ((lower < y) & (y < upper)).mean() < 0.95


def test_monotonic_constraints_hold_against_the_data():
    X, log_odds = make_loans(600)
    classifier = AMLClassifier(max_conditions=12, monotonic_cst={"age": 1, "debt": 1})
    with pytest.warns(MonotonicityWarning, match="'debt'"):
        classifier.fit(X, sample_targets(log_odds, "binary"))

    def compute_steps(name):
        sweep = [X.assign(**{name: value}) for value in np.sort(X[name])[::60]]
        return np.diff([classifier.decision_function(rows) for rows in sweep], axis=0)

    age_steps, debt_steps = compute_steps("age"), compute_steps("debt")
    assert min(age_steps.min(), debt_steps.min()) > -1e-6
    assert age_steps.max() > 0.5


def test_thresholds_have_fewest_digits_that_split_same_rows():
    rng = np.random.default_rng(0)
    y = rng.random(200) < 0.5
    days = pd.to_timedelta(rng.integers(0, 99, 200) + 200 * y, "D")
    for column, expected in [
        (np.where(y, 1460.7, 1180.3) + np.where(y, 1, -1) * rng.random(200), "> 1300"),
        (np.where(y, 18, 17), "> 17.5"),
        (np.where(y, 0.1, 0.09).astype(np.float32), "> 0.095"),
        (pd.Timestamp("2019-08-07") + days, "> 2020-01-01"),
        (pd.Timestamp("2020-01-01") + pd.to_timedelta(1 * y, "D"), "> 2020-01-01 12:00:00"),
    ]:
        classifier = AMLClassifier(max_conditions=1).fit(pd.DataFrame({"x": column}), y)
        assert re.search(f"if x {expected}( 00:00:00)?\n", classifier.describe())


def query_predictions(regressor, X):
    """Return the predictions of the regressor's SQL on X, whose float32 columns become FLOAT."""
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.register("source", X.assign(id=range(len(X))))
        result = connection.execute(regressor.to_sql("source", keep=["id"])).df()
    return result.sort_values("id")["prediction"].to_numpy()


@given(st.floats(2**-100, 2**100), st.floats(2**-25, 4), st.sampled_from([-1, 1]))
def test_a_round_number_separates_its_bounds_in_float32(value, relative_distance, sign):
    lower, upper = sorted([sign * value, sign * value * (1 + relative_distance)])
    threshold = find_round_number(lower, upper)
    assert lower < threshold < upper
    if np.float32(lower) != np.float32(upper):
        assert float(np.float32(lower)) < threshold < float(np.float32(upper))


@pytest.mark.parametrize("training_dtype", [np.float64, np.float32])
def test_predictions_do_not_depend_on_float_precision(training_dtype):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(-9, 10, (200, 2)) / 10, columns=["ratio", "load"])
    y = 3 * (X["ratio"] > 0.3) + 2 * (X["load"] > -0.7) + np.sin(9 * X["ratio"])
    regressor = AMLRegressor(max_conditions=8).fit(X.astype(training_dtype), y)
    expected = regressor.predict(X)
    assert_allclose(regressor.predict(X.astype(np.float32)), expected, atol=1e-5)
    assert_allclose(query_predictions(regressor, X.astype(np.float32)), expected, atol=1e-5)


def test_a_non_negative_target_gets_no_negative_prediction():
    X = pd.DataFrame(np.random.default_rng(0).integers(2, size=(400, 3)), columns=[*"abc"])
    regressor = AMLRegressor(max_conditions=3).fit(X, X.sum(axis=1) ** 1.5)
    model, predictions = regressor.model_, regressor.predict(X)
    assert model.compute_unconstrained_scores(model.schema.transform(X)).min() < -0.1
    assert predictions.min() == 0
    assert_allclose(regressor.contributions(X).sum(axis=1), predictions, atol=1e-6)
    assert_allclose(query_predictions(regressor, X), predictions, atol=1e-4)
    assert regressor.prove("if anything then >= 0")
    assert regressor.prove("if anything then >= 0.001").prediction == 0
    assert regressor.prove("if anything then <= -0.001").prediction >= 0


def test_missingness_seen_in_training_is_informative():
    X, _ = make_loans(400)
    y = np.random.default_rng(1).random(400) < np.where(np.arange(400) < 80, 0.9, 0.2)
    X.loc[:79, "debt"] = np.nan
    probabilities = AMLClassifier(max_conditions=5).fit(X, y).predict_proba(X)[:, 1]
    assert probabilities[:80].mean() > 0.7
    assert probabilities[80:].mean() < 0.3


def test_step_function_gets_its_full_weight():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 4))
    y = rng.random(1000) < np.where(X[:, 0] > 0, 0.95, 0.05)
    classifier = AMLClassifier(max_conditions=1).fit(X, y)
    probabilities = classifier.predict_proba([[-1, 0, 0, 0], [1, 0, 0, 0]])[:, 1]
    assert probabilities == pytest.approx([0.05, 0.95], abs=0.025)


def test_random_labels_give_low_confidence():
    (X, _), (X_new, _) = make_loans(60), make_loans(300, seed=1)
    classifier = AMLClassifier(max_conditions=30).fit(X, np.arange(60) % 2)
    assert classifier.predict_proba(X_new).max(axis=1).mean() < 0.6


@pytest.mark.parametrize("max_conditions", [0, -3, 2.5, "12", True, 2001, 10**6])
def test_invalid_max_conditions_is_rejected(max_conditions):
    with pytest.raises((ValueError, TypeError), match="max_conditions"):
        fit_loan_model("binary", max_conditions)


def test_images_are_rejected():
    with pytest.raises(ValueError, match="max_conditions is for tables"):
        AMLClassifier(max_conditions=5).fit(np.zeros((6, 8, 8), np.uint8), [0, 1] * 3)
