"""The calendar features of date columns."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import root_mean_squared_error as compute_rmse

from aml_learn import AMLClassifier, AMLRegressor, load, plots

DAYS = np.arange(3652)
DATES = pd.DataFrame({"date": pd.date_range("2012-01-01", periods=len(DAYS))})
SEASONAL_MEANS = 12 - 10 * np.cos(2 * np.pi * (DAYS - 15) / 365.25)
NOISE = np.random.default_rng(0).normal(0, 3, len(DAYS))
PAST, FUTURE = slice(2922), slice(2922, None)


@pytest.fixture(scope="module")
def regressor():
    return AMLRegressor().fit(DATES[PAST], (SEASONAL_MEANS + NOISE)[PAST])


def list_fields(estimator):
    return [feature.field for feature in estimator.model_.schema.calendar_features]


def test_future_dates_get_the_seasonal_mean(regressor):
    # The exact monthly means would have an error of 1.07.
    assert compute_rmse(regressor.predict(DATES[FUTURE]), SEASONAL_MEANS[FUTURE]) < 1.35


def test_trend_continues_beneath_the_seasons():
    means = SEASONAL_MEANS + DAYS / 365
    predictions = AMLRegressor().fit(DATES[PAST], (means + NOISE)[PAST]).predict(DATES[FUTURE])
    assert compute_rmse(predictions, means[FUTURE]) < 1.35


def test_classifier_learns_weekday_and_hour():
    times = pd.Series(pd.date_range("2024-01-01", periods=24 * 49, freq="h"), name="time")
    is_open = (times.dt.day_of_week < 5) & times.dt.hour.between(9, 16)
    classifier = AMLClassifier().fit(times[:1000].to_frame(), is_open[:1000])
    assert classifier.score(times[1000:].to_frame(), is_open[1000:]) > 0.98
    subjects = {clause.subject for rule in classifier.rules(None) for clause in rule.clauses}
    assert {"weekday of time", "hour of time"} <= subjects


@pytest.mark.parametrize(
    ("frequency", "count", "expected"),
    [
        ("h", 30, []),
        ("h", 100, ["hour"]),
        ("D", 300, ["weekday"]),
        ("W", 100, ["month"]),
        ("MS", 40, ["month"]),
        ("YS", 40, []),
    ],
)
def test_fields_depend_on_span_and_resolution(frequency, count, expected):
    frame = pd.DataFrame({"date": pd.date_range("2000-01-01", periods=count, freq=frequency)})
    assert list_fields(AMLRegressor().fit(frame, NOISE[:count])) == expected


def test_contributions_are_summed_into_the_date_column(regressor):
    rows = pd.DataFrame({"date": pd.to_datetime(["2021-01-15", "2021-07-15", None])})
    contributions = regressor.contributions(rows)
    assert_allclose(contributions.sum(axis=1), regressor.predict(rows))
    assert contributions.shape == (3, 2)
    assert_allclose(contributions[:2, 0] - contributions[2, 0], [-10, 10], atol=1.5)
    assert [str(reason) for reason in regressor.explain(rows)[1].reasons] == ["date is 2021-07-15"]


def test_effect_plot_includes_the_seasons(regressor):
    points = plots.effect(regressor, DATES[:400], "date").axes[0].collections[0].get_offsets()
    assert_allclose(points[:, 1], regressor.contributions(DATES[:400])[:, 0])


def test_saved_model_keeps_its_calendar_features(regressor, tmp_path):
    regressor.save(tmp_path / "model.aml")
    assert_array_equal(load(tmp_path / "model.aml").predict(DATES), regressor.predict(DATES))


def test_monotonic_date_has_no_seasons():
    y = SEASONAL_MEANS + DAYS / 100
    model = AMLRegressor(monotonic_cst={"date": 1}).fit(DATES[::5], y[::5])
    assert np.diff(model.predict(DATES)).min() >= -1e-5


def test_knowledge_on_a_date_and_a_category_holds_beside_calendar_features():
    frame = DATES[::5].assign(site=np.resize(["north", "south"], 731))
    rule = 'if site is north and date > "2018-01-01" then y >= 15'
    with pytest.warns(UserWarning, match="break the knowledge"):
        model = AMLRegressor(knowledge=[rule]).fit(frame, SEASONAL_MEANS[::5])
    is_bounded = (frame["site"] == "north") & (frame["date"] > "2018-01-01")
    predictions = model.predict(frame)
    assert predictions[is_bounded].min() == 15
    assert predictions[~is_bounded].min() < 5


def test_plain_model_tests_only_the_date_itself():
    model = AMLRegressor(embedding="plain").fit(DATES[::5], SEASONAL_MEANS[::5])
    assert {clause.subject for rule in model.rules(None) for clause in rule.clauses} == {"date"}


def test_short_model_follows_the_seasons():
    model = AMLRegressor(max_conditions=12).fit(DATES[PAST], (SEASONAL_MEANS + NOISE)[PAST])
    assert compute_rmse(model.predict(DATES[FUTURE]), SEASONAL_MEANS[FUTURE]) < 1.6
    assert "if month of date > 4.5" in model.describe()


@pytest.fixture(scope="module")
def demand_model():
    """A short model with a trend, and rules on the month, the weekday and the hour."""
    times = pd.Series(pd.date_range("2020-01-01", periods=1500, freq="13h"), name="time")
    is_late, is_weekend = times.dt.hour > 17, times.dt.day_of_week > 4
    y = np.arange(1500) / 50 + 10 * is_late + 20 * is_weekend + 40 * (times.dt.month > 10)
    model = AMLRegressor(max_conditions=4).fit(times.to_frame(), y.values + NOISE[:1500] / 10)
    assert (len(model.linear_terms_), len(model.rules())) == (1, 3)
    return model


@pytest.mark.filterwarnings("ignore::aml_learn.OutOfRangeWarning")
def test_sql_computes_calendar_features(demand_model):
    rows = pd.DataFrame(
        {"time": [*pd.date_range("1895-01-01", "2105-01-01", 500).floor("s"), None]}
    )
    query, expected = demand_model.to_sql("rows"), demand_model.predict(rows)
    with closing(sqlite3.connect(":memory:")) as connection:
        rows.to_sql("rows", connection)
        assert_allclose(np.ravel(connection.execute(query).fetchall()), expected, atol=1e-4)
    with duckdb.connect() as connection:
        connection.register("rows", rows)
        assert_allclose(np.ravel(connection.execute(query).fetchall()), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("2021-03-01", "2021-03-05 12:00"),
        ("2021-10-31 23:30", "2021-11-01 00:30"),
        ("2020-01-01", "2023-02-01"),
    ],
)
def test_proofs_consider_exactly_the_real_dates(demand_model, start, end):
    starts = pd.date_range(start, end, freq="30min")
    times = starts.append(starts[1:] - pd.Timedelta(microseconds=1))
    predictions = demand_model.predict(pd.DataFrame({"time": times}))
    premise = f'if time >= "{start}" and time <= "{end}"'
    for relation, bound, sign in (("<=", predictions.max(), 1), (">=", predictions.min(), -1)):
        assert demand_model.prove(f"{premise} then y {relation} {bound + sign * 1e-4}")
        assert not demand_model.prove(f"{premise} then y {relation} {bound - sign * 1e-4}")


def test_a_claim_can_name_a_calendar_feature():
    frame = DATES[:200]
    model = AMLClassifier(max_conditions=2).fit(frame, frame["date"].dt.day_of_week > 4)
    assert model.prove("if weekday of date >= 6 then True")
    counterexample = model.prove("if weekday of date >= 5 then True").counterexample
    assert counterexample["date"].isoweekday() == 5
