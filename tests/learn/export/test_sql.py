"""A short model's query gives its predictions and its reasons in real databases."""

import re
import sqlite3
from functools import cache

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pymysql
import pytest
import sqlglot

from aml_learn import AMLClassifier, AMLRegressor, ExportWarning
from aml_learn.export.sql.dialects import DIALECTS
from tests.helpers.databases import DATABASE_NAMES, DATABASE_TYPES
from tests.helpers.loans import (
    CONSTRAINTS,
    HOME_COLUMN,
    TABLE_NAME,
    TASK_KINDS,
    fit_decimal_rule_model,
    fit_loan_model,
    make_incomplete_loans,
    make_loans,
    query_sqlite,
)

pytestmark = pytest.mark.filterwarnings(
    "ignore::aml_learn.UnseenWarning",
    "ignore::aml_learn.OutOfRangeWarning",
    "ignore::aml_learn.BrokenRuleWarning",
)

RANDOM_MODEL_COUNT = 6
REASON_COUNT = 3


@pytest.fixture(scope="module", params=DATABASE_NAMES)
def database(request):
    database = DATABASE_TYPES[request.param.removesuffix("-default")](request.param)
    yield database
    database.cursor.close()
    database.connection.close()


def assert_result_matches_predict(result, model, X):
    assert result.index.tolist() == list(range(len(X)))
    if isinstance(model, AMLRegressor):
        expected = model.predict(X)
        tolerance = 1e-6 * np.abs(expected).max()
        assert result["prediction"].to_numpy(float) == pytest.approx(expected, abs=tolerance)
        return
    assert result["prediction"].tolist() == model.predict(X).tolist()
    probabilities = result[[f"p({label})" for label in model.classes_]].to_numpy(float)
    assert probabilities == pytest.approx(model.predict_proba(X), abs=1e-5)


def assert_query_matches_predict(database, model, X, types=None):
    database.load_frame(X, types)
    assert_result_matches_predict(database.run_model(model), model, X)


def get_reason_priorities(model, explanation):
    """Return how much each rule and column of `explanation` counts toward its prediction."""
    priorities = dict.fromkeys(explanation.knowledge, np.inf)
    if isinstance(model, AMLRegressor):
        return priorities | {reason.column: abs(reason.part) for reason in explanation.reasons}
    # With a `pos_label`, `explain` gives the contributions toward that class.
    sign = 1 if model.pos_label in (None, explanation.prediction) else -1
    return priorities | {reason.column: sign * reason.part for reason in explanation.reasons}


@cache
def fit_random_model(seed):
    """Return a short model of random interactions and seasons, new rows, and their reasons."""
    rng, task_kind = np.random.default_rng(seed), TASK_KINDS[seed % len(TASK_KINDS)]
    X, scores = make_loans(400, seed)
    effects = [
        (X.age > rng.uniform(30, 60)) & X.car,
        (X.debt > rng.uniform(500, 3000)) & (X[HOME_COLUMN] != "rent") & (X.grade < "high"),
        X.since.dt.month > rng.integers(3, 9),
        X.since.dt.day_of_week > 4,
        X.age / 20,
        (X.since - X.since.min()).dt.days / 1000,
    ]
    scores = scores + rng.normal(0, 3, len(effects)) @ np.array(effects, float)
    parameters = {"max_conditions": int(rng.integers(8, 20))}
    if seed >= len(TASK_KINDS):
        parameters["knowledge"] = CONSTRAINTS[task_kind]
    if task_kind == "binary":
        parameters |= {"pos_label": ["no", "yes"][seed % 2], "threshold": rng.uniform(0.1, 0.4)}
    model = fit_loan_model(task_kind, X, scores - np.median(scores), **parameters)
    new_rows = make_incomplete_loans()[:100]
    new_rows.loc[1::10, "age"] *= 3
    explanations = model.explain(new_rows, top=None)
    return model, new_rows, [get_reason_priorities(model, row) for row in explanations]


@cache
def fit_identity_model(values):
    """Return a model of one column `x` whose prediction differs for each of `values`."""
    X = pd.DataFrame({"x": list(values) * 20})
    y = list(range(len(values))) * 20
    model = AMLClassifier(max_conditions=3 * len(values), preset="fast").fit(X, y)
    assert model.predict(X).tolist() == y
    return model


def predict_values(database, model, values, sql_type="TEXT"):
    """Return the query's prediction for each of `values`, with None for NULL."""
    database.load_frame(pd.DataFrame({"x": values}, dtype=object), {"x": sql_type})
    result = database.run_model(model)
    assert (result.isna().all(axis=1) == result.isna().any(axis=1)).all()
    return [None if pd.isna(value) else value for value in result["prediction"]]


@pytest.mark.parametrize("seed", range(RANDOM_MODEL_COUNT))
def test_random_models_give_their_predictions_and_reasons(database, seed):
    model, X, row_priorities = fit_random_model(seed)
    database.load_frame(X)
    result = database.run_model(model, reasons=REASON_COUNT)
    assert_result_matches_predict(result, model, X)
    row_reasons = result.filter(like="reason_").to_numpy().tolist()
    for reasons, priorities in zip(row_reasons, row_priorities, strict=True):
        expected = sorted((value for value in priorities.values() if value > 0), reverse=True)
        actual = [priorities[text] for text in reasons if isinstance(text, str)]
        assert actual == pytest.approx(expected[:REASON_COUNT], rel=1e-4)


@cache
def fit_csv_model():
    """Return a model of a table with Yes and No, numeric codes and missing values, and that."""
    X, scores = make_loans(200, seed=0)
    X = X.assign(
        car=X.car.map({True: "Yes", False: "No"}).mask(X.index % 9 == 0),
        grade=X.grade.cat.codes * 10,
        debt=X.debt.round(2),
    )
    rules = ["if car is No and age < 30 then no"]
    options = {"max_conditions": 14, "knowledge": rules, "column_types": {"grade": "category"}}
    return fit_loan_model("binary", X, scores, **options), X.assign(id=X.index)


def test_a_table_from_the_csv_import_gives_the_predictions(database, tmp_path):
    model, X = fit_csv_model()
    X.to_csv(path := tmp_path / "loans.csv", index=False)
    database.import_csv(
        path, X.astype({"grade": float}).assign(car=X.car.eq("Yes").astype("boolean"))
    )
    assert_result_matches_predict(database.run_model(model), model, X)


def test_a_value_that_is_no_plain_number_gives_null(database):
    model = fit_identity_model((-70.5, 0.25, 70.5))
    valid = {"-70": 0, ".5": 1, " 70.\t": 2, "+7E1": 2, "7.0e-2": 1, "070": 2}
    invalid = ["70 mm", "--70", "7-0", "70-", "1,200", "1.2.3", "1_0", "0x1f", "e5", "7e", "7e1.5"]
    invalid += ["7e1e1", "7e--1", "+", "+.", "forty", "$70", "2024-01-01", "inf", "７０"]
    missing = [None, "", " ", "N/A", "nan", "?", "\\N"]
    (missing_prediction,) = model.predict(pd.DataFrame({"x": [np.nan]}))
    expected = [*valid.values(), *[None] * len(invalid), *[missing_prediction] * len(missing)]
    assert predict_values(database, model, [*valid, *invalid, *missing]) == expected
    assert predict_values(database, model, ["1e999", "1e-999", "9" * 400, "1"])[-1] == 1
    assert predict_values(database, model, ["2024-01-01"], "DATE") == [None]
    for sql_type in ("SMALLINT", "DECIMAL(10, 2)", "REAL"):
        assert predict_values(database, model, [-70, 1, 70], sql_type) == [0, 1, 2]


def test_formatted_training_numbers_are_read_from_typed_columns(database):
    model = fit_identity_model(("1,2 kg", "1.200,5 kg", "2.400,5 kg"))
    assert predict_values(database, model, [1.2, 1200.5], "DOUBLE PRECISION") == [0, 1]
    assert predict_values(database, model, ["1.200", "1,2 kg", "1200"]) == [None, None, 1]


def test_the_float32_of_a_constraints_decimal_equals_it(database):
    assert_query_matches_predict(database, *fit_decimal_rule_model())


def test_a_percentage_is_read_in_percent_with_a_warning():
    model = fit_identity_model(("0.5%", "20.5%", "85.5%"))
    with pytest.warns(ExportWarning, match="'x' in percent: 85 for 85%"):
        query = model.to_sql(TABLE_NAME)
    assert query_sqlite(query, pd.DataFrame({"x": [0.5, 85.5]}))["prediction"].tolist() == [0, 2]


def test_a_value_that_is_no_iso_date_gives_null(database):
    model = fit_identity_model(("2024-02-29 09:00", "2024-02-29 12:00", "2024-02-29 15:00"))
    valid = ["2024-02-29", "2024-02-29T12:00", "2024-02-29 12:00:01.25Z", "2000-02-29"]
    valid += ["2024-02-29 20:30+05:30", "2024-02-29 07:00:00-05:00", "2024-02-29 09:00:00+00:00"]
    invalid = ["2024-13-45", "2023-02-29", "1900-02-29", "2024-04-31", "2024-02-00", "2024-03-1"]
    invalid += ["2024-02-29 24:00", "2024-02-29 12:60", "2024-02-29 12", "2024-02-29 12:00 EST"]
    invalid += ["03/04/2020", "2024", "2024-02-2x", "0000-01-01", "12:00+01", "now"]
    invalid += ["2024-02-29 12:00:00.000000+1"]
    expected = model.predict(pd.DataFrame({"x": valid})).tolist()
    assert set(expected) == {0, 1, 2}
    assert predict_values(database, model, valid + invalid) == expected + [None] * len(invalid)
    assert predict_values(database, model, [20240229], "INTEGER") == [None]


@cache
def fit_calendar_model():
    """Return a regressor whose prediction has a rule on each calendar field, and distant dates."""
    rng = np.random.default_rng(0)
    times = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 30_000, 600), "h")
    y = 1 * (times.month > 2) + 2 * (times.day_of_week > 3) + 4 * (times.hour > 9)
    model = AMLRegressor(max_conditions=4).fit(pd.DataFrame({"x": times}), y)
    assert all(f"{field} of x" in model.describe() for field in ("month", "weekday", "hour"))
    edges = [f"{year}-{month}-01" for year in (1900, 1969, 2000, 2100) for month in ("01", "03")]
    hours = pd.to_timedelta(np.tile([-25, -14.5, -13.5, -0.001, 0, 9.9, 10.1], len(edges)), "h")
    return model, pd.DataFrame({"x": (pd.to_datetime(edges).repeat(7) + hours).round("s")})


def test_calendar_fields_are_in_utc_in_any_session(database):
    model, X = fit_calendar_model()
    assert_query_matches_predict(database, model, X)
    if database.engine in ("duckdb", "postgres"):
        X = X[X.x > "1960"].reset_index(drop=True)
        X["x"] = X.x.dt.tz_localize("UTC")
        for zone in ("Asia/Kolkata", "America/New_York"):
            database.cursor.execute(f"SET TimeZone = '{zone}'")
            assert_query_matches_predict(database, model, X, {"x": "TIMESTAMPTZ"})


def test_categories_match_in_any_type(database):
    yes_no = fit_identity_model(("No", "Yes", "maybe"))
    assert predict_values(database, yes_no, [False, True], "BOOLEAN") == [0, 1]
    codes = fit_identity_model(("007", "1.5", "3", "other", "else", "rest"))
    for sql_type in ("DECIMAL(10, 2)", "DOUBLE PRECISION", "TEXT"):
        assert predict_values(database, codes, [7, 1.5, 3], sql_type) == [0, 1, 2]


def test_a_boolean_that_fits_several_categories_gives_null(database):
    model = fit_identity_model(("No", "Yes", "Y"))
    assert predict_values(database, model, [False, True], "BOOLEAN") == [0, None]


def test_categories_are_matched_as_predict_matches_them(database):
    model = fit_identity_model(("aa", "AA", "N", "Élan", "Elan", "Own"))
    values = ["aa", "AA", "aA", "N", "\\N", "Élan", "ÉLAN", "elan", "oWN", "Own\t", " Own\r\n", "?"]
    values += ["Own\N{NO-BREAK SPACE}", "true", "boat", "", None]
    caseless_type = {"sqlite": "TEXT COLLATE NOCASE", "duckdb": "TEXT COLLATE NOCASE.NOACCENT"}
    types = {"x": caseless_type.get(database.engine, "VARCHAR(20)")}
    assert_query_matches_predict(database, model, pd.DataFrame({"x": values}), types)


@cache
def fit_quoting_model():
    texts = ["it's", 'a "b" `c`', "back\\", "\\'; --", "two\nlines", ":bound0 {x} /*", " padded "]
    name = "a'b\"c`d\\ :bound0 {x} --"
    X = pd.DataFrame({name: pd.Categorical([*texts, "padded"] * 20)})
    model = AMLClassifier(max_conditions=16, preset="fast").fit(X, [*texts, "other"] * 20)
    assert len(set(model.predict(X))) == len(texts) + 1
    return model, X[: len(texts) + 1]


def test_names_categories_and_labels_stay_text(database):
    model, X = fit_quoting_model()
    database.load_frame(X)
    result = database.run_model(model, reasons=1)
    assert_result_matches_predict(result, model, X)
    assert set(result["reason_1"]) == set(X)


@pytest.mark.parametrize("dialect", sorted(DIALECTS.keys() - DATABASE_NAMES))
def test_other_dialects_give_one_statement_with_the_same_names(dialect):
    model, X = fit_quoting_model()
    (query,) = sqlglot.parse(model.to_sql(TABLE_NAME, keep=list(X), dialect=dialect), dialect)
    assert query.named_selects[:2] == [*X, "prediction"]
    assert TABLE_NAME in {table.name for table in query.find_all(sqlglot.exp.Table)}
    assert set(model.classes_) <= {text.name for text in query.find_all(sqlglot.exp.Literal)}


def test_an_absent_column_is_a_database_error(database):
    database.load_frame(pd.DataFrame({"y": [1]}))
    errors = (sqlite3.Error, duckdb.Error, psycopg.Error, pymysql.Error)
    with pytest.raises(errors, match=r"(?i)column.*x"):
        database.run_model(fit_identity_model(("No", "Yes", "Y")))


def test_a_model_without_rules_has_a_valid_query(database):
    X = pd.DataFrame({"x": [1, 2] * 20})
    model = AMLClassifier(max_conditions=3, preset="fast").fit(X, [False, False, True, True] * 10)
    assert "by 0 rules" in model.describe()
    assert_query_matches_predict(database, model, X)
    assert database.run_model(model, reasons=1)["reason_1"].isna().all()
    assert len(database.run_query(model.to_sql(TABLE_NAME, dialect=database.dialect))) == len(X)


@pytest.mark.parametrize("name", ["step1", "Step2", "stage1", "scored", "t"])
def test_the_query_can_follow_a_common_table_expression_of_any_name(name):
    query = fit_identity_model(("No", "Yes", "Y")).to_sql(name)
    query = f"WITH {name} AS (SELECT 'Yes' AS x) {query}"
    assert query_sqlite(query, pd.DataFrame({"y": [1]}))["prediction"].tolist() == [1]


def test_unsupported_models_and_arguments_are_rejected():
    X, scores = make_loans(100, seed=0)
    with pytest.raises(ValueError, match="max_conditions"):
        fit_loan_model("binary", X, scores, preset="fast").to_sql("t")
    durations = pd.DataFrame({"wait": pd.to_timedelta(scores, "h")})
    with pytest.raises(ValueError, match=r"'wait'.*durations"):
        fit_loan_model("binary", durations, scores, max_conditions=2, preset="fast").to_sql("t")
    model = fit_identity_model(("No", "Yes", "Y"))
    for arguments, message in [
        ({"table": ""}, "table must be a name"),
        ({"table": "a\0"}, "NUL"),
        ({"keep": ["Prediction"]}, "cannot keep 'Prediction'"),
        ({"keep": ["reason_1"], "reasons": 1}, "cannot keep 'reason_1'"),
        ({"dialect": "postgresql"}, "dialect must be one of sqlite, .* not 'postgresql'"),
        ({"reasons": -1}, "reasons must be an integer from 0 to 100, not -1"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.to_sql(**{"table": "t"} | arguments)


def test_rules_on_words_are_rejected():
    rng, words = np.random.default_rng(0), [a + b for a in "bcdfg" for b in ("at", "it", "ot")]
    y = rng.random(200) < 0.4
    notes = [" ".join(rng.choice(words, 6)) + (" refund" if label else "") for label in y]
    X = pd.DataFrame({"note": notes})
    model = AMLClassifier(max_conditions=4).fit(X, y)
    assert re.search('note (has|lacks) "refund"', model.describe())
    assert (model.predict(X) == y).all()
    with pytest.raises(ValueError, match=r"'note'.*free text"):
        model.to_sql("t")
