"""Every consumer of a model agrees with `predict` on its linear terms."""

import itertools
import sqlite3
from contextlib import closing
from datetime import datetime

import duckdb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from aml_learn import AMLRegressor, load, plots

RNG = np.random.default_rng(0)
DAYS = RNG.integers(1000, size=300)
X = pd.DataFrame(
    {
        "size": RNG.uniform(0, 100, 300).round(1),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(DAYS, "D"),
        "color": RNG.choice(["red", "blue"], 300),
    }
)
Y = 2 * X["size"].values - 0.1 * DAYS + 30 * (X["color"] == "red").values + RNG.normal(0, 0.5, 300)
NEW = pd.DataFrame(
    {
        "size": [50, 400, -300, np.nan, 20],
        "day": pd.to_datetime(
            ["2021-02-28", "2100-03-01 13:45:10.5", "1900-01-31", "2024-02-29", None],
            format="ISO8601",
        ),
        "color": ["red", "blue", "red", "blue", "red"],
    }
)


@pytest.fixture(scope="module")
def short():
    return AMLRegressor(max_conditions=4).fit(X, Y)


@pytest.fixture(scope="module", params=["full", "short"])
def regressor(request, short):
    return short if request.param == "short" else AMLRegressor().fit(X, Y)


def test_terms_are_reported_in_column_units(regressor):
    size, day = regressor.linear_terms_
    assert (size.column, size.low, size.high, day.column) == ("size", None, None, "day")
    assert (size.slope, day.slope) == pytest.approx((2, -0.1), rel=0.01)
    assert abs(day.center - X["day"].mean()).days < 4


@pytest.mark.filterwarnings("ignore::aml_learn.OutOfRangeWarning")
def test_contributions_sum_to_prediction_and_follow_the_line(regressor):
    contributions = regressor.contributions(NEW)
    assert_allclose(contributions.sum(axis=1), regressor.predict(NEW))
    assert_allclose(contributions[:3, 0], 2 * (NEW["size"][:3] - X["size"].mean()), atol=2)


@pytest.mark.filterwarnings("ignore::aml_learn.OutOfRangeWarning")
def test_explanation_names_the_linear_column(regressor):
    (explanation,) = regressor.explain(NEW[:1].assign(size=400))
    assert str(explanation.reasons[0]) == "size is 400"
    assert explanation.reasons[0].part == pytest.approx(2 * (400 - X["size"].mean()), abs=2)


def test_importances_are_the_fractions_of_variance(regressor):
    variances = np.array([4 * X["size"].var(), 0.01 * DAYS.var(), 900 / 4])
    assert_allclose(regressor.feature_importances_, variances / variances.sum(), atol=0.02)


def test_effect_plot_shows_the_line(regressor):
    x, y = plots.effect(regressor, X, "size").axes[0].collections[0].get_offsets().T
    assert np.polyfit(x, y, 1)[0] == pytest.approx(2, rel=0.01)


@pytest.mark.filterwarnings("ignore::aml_learn.OutOfRangeWarning")
def test_saved_model_predicts_the_same(regressor, tmp_path):
    regressor.save(tmp_path / "model.aml")
    assert_array_equal(load(tmp_path / "model.aml").predict(NEW), regressor.predict(NEW))


@pytest.mark.parametrize("max_conditions", [1, 2, 4])
def test_each_term_counts_as_a_condition(max_conditions):
    model = AMLRegressor(max_conditions=max_conditions).fit(X, Y)
    clause_count = sum(len(rule.clauses) for rule in model.rules(None))
    assert 0 < len(model.linear_terms_) <= max_conditions - clause_count


@pytest.mark.filterwarnings("ignore::aml_learn.OutOfRangeWarning")
def test_description_gives_the_exact_formula():
    x = pd.DataFrame({"t": np.arange(-30.0, 11)})
    model = AMLRegressor(max_conditions=4).fit(x, 2.5 * x["t"].values + 7)
    assert "  +2.5 * (t + 10)\n" in model.describe()
    assert model.predict(pd.DataFrame({"t": [-10, 100]})) == pytest.approx([-18, 257])


@pytest.mark.filterwarnings("ignore::aml_learn.OutOfRangeWarning")
def test_sql_agrees_with_predict(short):
    query, expected = short.to_sql("rows"), short.predict(NEW)
    with closing(sqlite3.connect(":memory:")) as connection:
        NEW.to_sql("rows", connection)
        assert_allclose(np.ravel(connection.execute(query).fetchall()), expected, atol=1e-4)
    with duckdb.connect() as connection:
        connection.register("rows", NEW)
        assert_allclose(np.ravel(connection.execute(query).fetchall()), expected, atol=1e-4)


@pytest.mark.filterwarnings("ignore::aml_learn.OutOfRangeWarning")
def test_proof_is_tight_at_the_end_of_an_interval(short):
    corner = pd.DataFrame({"size": [150], "day": [datetime(2021, 1, 1)], "color": ["red"]})
    (maximum,) = short.predict(corner)
    premise = 'if size < 150 and day > "2021-01-01"'
    assert short.prove(f"{premise} then y <= {maximum + 1e-3}")
    verdict = short.prove(f"{premise} then y <= {maximum - 1e-3}")
    assert maximum - 1e-3 < verdict.prediction < maximum + 1e-3


@pytest.mark.parametrize(
    "rule",
    [
        "if size > 0 then y <= 1000",
        'if day > "2021-01-01" then y <= 1e30',
        "if size is 5 then y >= -10000",
    ],
)
@pytest.mark.filterwarnings("ignore::aml_learn.OutOfRangeWarning")
def test_unbounded_trend_refutes_a_bound(short, rule):
    verdict = short.prove(rule)
    assert not verdict
    assert short.predict(pd.DataFrame([verdict.counterexample])) == [verdict.prediction]


def test_verdicts_agree_with_exhaustive_search_where_a_step_opposes_a_line():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(20, size=(300, 2)), columns=["a", "b"], dtype=float)
    y = frame["a"] - 12 * (frame["a"] > 9) - 0.5 * frame["b"] + rng.normal(0, 0.1, 300)
    model = AMLRegressor(max_conditions=4).fit(frame, y.values)
    assert len(model.linear_terms_) == 2
    halves = np.arange(-5, 25.5, 0.5)
    values = np.concatenate([halves, np.nextafter(halves, np.inf), np.nextafter(halves, -np.inf)])
    grid = pd.DataFrame(itertools.product(values, values), columns=["a", "b"])
    predictions = model.predict(grid)
    for _ in range(8):
        (a_low, a_high), (b_low, b_high) = np.sort(rng.choice(halves, (2, 2), replace=False))
        premise = f"a > {a_low} and a <= {a_high} and b >= {b_low} and b < {b_high}"
        reached = predictions[grid.eval(premise)]
        for relation, bound, sign in (("<=", reached.max(), 1), (">=", reached.min(), -1)):
            assert model.prove(f"if {premise} then y {relation} {bound + sign * 1e-6}")
            assert not model.prove(f"if {premise} then y {relation} {bound - sign * 1e-6}")
