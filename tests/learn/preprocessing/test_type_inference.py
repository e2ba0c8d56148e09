"""Declared types, identifiers and infrequent categories."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from aml_learn import AMLClassifier, UnseenWarning
from aml_learn.preprocessing import INFREQUENT, MISSING, IdentifierColumn
from tests.helpers.schemas import FRAME_TYPES, LARGE_INTEGER, fit_and_reload_schema, infer_kinds


def test_ordered_categorical_is_ordinal():
    levels = ["low", "mid", "high", "top"]
    X = pd.DataFrame({"x": pd.Categorical(["high", "low", "top"] * 2, levels, ordered=True)})
    arrow = pa.table(X)
    enum = pl.DataFrame({"x": X["x"].tolist()}, {"x": pl.Enum(levels)})
    for table in X, arrow, arrow.to_pandas(types_mapper=pd.ArrowDtype), enum:
        schema, encoded = fit_and_reload_schema(table)
        assert (schema.columns[0].kind, encoded.numeric[:3, 0].tolist()) == ("ordinal", [2, 0, 3])
        with pytest.warns(UnseenWarning, match="1 in 'x'"):
            assert_array_equal(schema.transform([["mid"], ["other"]]).numeric[:, 0], [1, np.nan])


def test_ordered_numeric_scale_keeps_infrequent_levels():
    X = pd.DataFrame({"x": pd.Categorical(range(30), range(29, -1, -1), ordered=True)})
    assert fit_and_reload_schema(X)[1].numeric[:, 0].tolist() == list(range(29, -1, -1))


@pytest.mark.parametrize("row_count", [3, 30])
def test_categorical_of_large_integers_is_exact(row_count):
    coded = pd.Categorical.from_codes(
        [0, 1, -1] * (row_count // 3), [LARGE_INTEGER, LARGE_INTEGER + 1]
    )
    arrow = pa.table(
        {
            "x": pa.array(
                [LARGE_INTEGER, LARGE_INTEGER + 1, None] * (row_count // 3)
            ).dictionary_encode()
        }
    )
    for X in pd.DataFrame({"x": coded}), arrow, arrow.to_pandas(types_mapper=pd.ArrowDtype):
        schema, encoded = fit_and_reload_schema(X)
        assert schema.columns[0].categories == (str(LARGE_INTEGER), str(LARGE_INTEGER + 1))
        assert encoded.codes[:3, 0].tolist() == [0, 1, MISSING]


def test_periods_and_fixed_offset_zones_are_dates():
    months = pd.PeriodIndex(["1970-02", None, "1970-03"], freq="M")
    X = pd.DataFrame({"p": months, "z": months.start_time.tz_localize("UTC").tz_convert("+05:30")})
    for table in X, pa.table(X):
        assert infer_kinds(table) == ["date", "date"]
        assert_array_equal(
            fit_and_reload_schema(table)[1].numeric.T / 86400e6, [[31, np.nan, 59]] * 2
        )


@pytest.mark.parametrize("name", [None, "height"])
def test_stored_pandas_index_is_an_identifier(name):
    X = pd.DataFrame({"x": [1, 2, 1]}, pd.Index([5, 3, 9], name=name))
    assert infer_kinds(pa.table(X)) == ["number", "identifier"]


@pytest.mark.parametrize(
    "name", ["customerid", "No", "patient_no", "ID", "RowNumber", "#", "subject"]
)
def test_row_counter_is_an_identifier(name):
    X = pl.DataFrame({name: range(1, 41), "x": [1, 2] * 20})
    assert infer_kinds(X) == infer_kinds(X[::-1]) == ["identifier", "number"]
    assert infer_kinds(X.drop("x")) == ["number"]


def test_years_and_measurements_are_not_identifiers():
    X = {"year": range(1980, 2020), "year_no": range(40), "paid": range(0, 4000, 100)}
    assert infer_kinds(pl.DataFrame(X | {"room_no": [1, 2] * 20})) == ["number"] * 4


FIRST_NAMES, LAST_NAMES = (
    ["Ann", "Bob", "Cyd", "Dov", "Eve"],
    ["Ames", "Bell", "Cole", "Dunn", "Egan", "Ford"],
)


PEOPLE = [(first, last) for last in LAST_NAMES for first in FIRST_NAMES]


@pytest.mark.parametrize("row_count", [10, 30])
@pytest.mark.parametrize(
    "template",
    [
        "{0} {1}",
        "{0}.{1}@example.org",
        "{1}, Mrs. {0} Mary (van {1})",
        "{1}, mr. {0} james",
        "12 {1} {0} Street, North Town",
        "flat 3, {1} {0} road, north town",
    ],
)
def test_names_and_addresses_are_identifiers(template, row_count):
    texts = [template.format(*person) for person in PEOPLE[:row_count]]
    for values in texts, [text.lower() for text in texts], pd.Categorical(texts, ordered=True):
        assert fit_and_reload_schema(pd.DataFrame({"x": values}))[0].columns == (
            IdentifierColumn("x"),
        )


def test_infrequent_categories_are_merged_and_not_stored():
    texts = ["shop"] * 5 + ["web"] * 90 + [" ".join(person) for person in PEOPLE] * 4
    schema, encoded = fit_and_reload_schema(pl.DataFrame({"x": texts}))
    assert schema.columns[0].categories == ("shop", "web")
    assert encoded.codes[[0, 5, -1], 0].tolist() == [0, 1, INFREQUENT]
    with warnings.catch_warnings(action="error"):
        assert schema.transform([["new"], [None]]).codes[:, 0].tolist() == [INFREQUENT, MISSING]
    mail = pl.DataFrame({"x": ["none"] * 20 + ["ann@example.org", "phone"]})
    assert fit_and_reload_schema(mail)[0].columns[0].categories == ("none", "phone")


def test_unseen_values_give_one_warning_per_call():
    model = AMLClassifier().fit(pl.DataFrame({"a": [*"xy"] * 6, "b": [*"pqr"] * 4}), [0, 1] * 6)
    with pytest.warns(UnseenWarning) as caught:
        model.predict(pl.DataFrame({"a": ["x", "z", "w", None], "b": ["s", "p", "Q", "?"]}))
    assert [str(w.message).split(": ")[1] for w in caught] == ["2 in 'a', 1 in 'b'"]


@pytest.mark.parametrize("name", ["headphone", "paid", "casino", "turkey", "mainstreet"])
def test_part_of_a_word_does_not_name_an_identifier(name):
    assert infer_kinds(pl.DataFrame({name: range(40), "x": [1, 2] * 20}))[0] == "number"
    assert infer_kinds(pl.DataFrame({name: [f"model {n}" for n in range(30)] * 6})) == ["category"]


@pytest.mark.parametrize("word", ["None", "NA"])
def test_null_is_missing_beside_a_category_that_spells_it(word):
    schema, _ = fit_and_reload_schema(pd.DataFrame({"x": [word, "EU", "US"] * 3}))
    for make_frame in FRAME_TYPES:
        codes = schema.transform(make_frame({"x": [None, word]})).codes
        assert codes[:, 0].tolist() == [MISSING, 1]
