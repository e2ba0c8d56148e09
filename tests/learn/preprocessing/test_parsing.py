"""Values written as text are parsed in the format that training established."""

from contextlib import nullcontext
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from aml_learn import UnseenWarning
from aml_learn.preprocessing import MISSING, UNSEEN, NumberColumn, fit_schema, take_rows
from aml_learn.preprocessing.adapters import polars_frames
from aml_learn.preprocessing.parsers import conversion
from aml_learn.serialization.legacy.format_1 import decode_table_schema
from tests.helpers.schemas import FRAME_TYPES, fit_and_reload_schema, get_dense_features


@pytest.mark.parametrize(
    ("training", "later", "expected"),
    [
        (["TRUE", "false"], ["true", True, 1, "1", " False ", 0.0], [1, 1, 1, 1, 0, 0]),
        ([True, False], ["TRUE", "false", "?"], [1, 0, np.nan]),
        (["007", "042", "x"], [7, 42.0, "7.0", " x ", "X"], [0, 1, 0, 2, 2]),
        (["007", "07", "x"], ["07", 7], [1, UNSEEN]),
        (["57 kg", "41 kg"], ["0.9 kg", "3kg", 12, "-"], [0.9, 3, 12, np.nan]),
        (["57kg", "4.5kg"], ["9 kg", "3kg"], [9, 3]),
        (["1e3", ".50", "AB", "CD", "#NA"], [1000.0, 0.5, "#NA"], [1, 0, MISSING]),
        (["90%", "5%"], ["12.5 %", 0], [12.5, 0]),
        (["5.886,50", "3.164"], ["8.500", "1,5"], [8500, 1.5]),
        (["1", "2", "-", "3"], ["2", "-"], [2, np.nan]),
        (["EU", "NA", ""], ["NA", "", None], [1, MISSING, MISSING]),
        (["red", "blue", "NA"], ["NA", "?"], [MISSING, MISSING]),
        (["４９４．５", "1"], ["－２"], [-2]),
        (["Rome", "Ｒｏｍｅ", "Bern"], ["Ｒｏｍｅ", "Rome", "Ｂｅｒｎ"], [1, 1, 0]),
        (["1000", "10³", "103"], ["103", "10³"], [1, 2]),
        (["59:10", "1:02:00"], ["59:10", "12:30", "1:02:00"], [3550e6, 750e6, 3720e6]),
        (["23:10", "1:02:00"], ["23:10"], [1390e6]),
        (["09:30", "18:00:15"], ["12:30"], [45000e6]),
        (["13/01/1970", "02/01/1970"], ["03/01/1970", "1970-01-02"], [172800e6, 86400e6]),
    ],
)
def test_later_values_use_the_training_format(training, later, expected):
    schema, _ = fit_and_reload_schema(pl.DataFrame({"x": training * 3}))
    with pytest.warns(UnseenWarning) if later == ["07", 7] else nullcontext():
        table = schema.transform([[value] for value in later])
    assert_array_equal(get_dense_features(table)[:, 0], expected)
    assert_array_equal([schema.columns[0].encode_value(value) for value in later], expected)


@pytest.mark.parametrize(
    ("training", "later", "message"),
    [
        (["57 kg", "41 kg"], ["900 g"], "number in 'kg'.*'900 g'"),
        (["57kg", "41kg"], ["900g"], "number in 'kg'.*'900g'"),
        (["5 ft", "6 ft"], ["5ft9"], "number in 'ft'.*'5ft9'"),
        (["5 ft", "6 ft"], ["5 ft"] * 99 + ["5ft9"], "number in 'ft'.*'5ft9'"),
        (["90%", "5%"], [0.9], "number in '%'.*0.9"),
        (["90%", "5%"], ["5%"] * 99 + ["0.9"], "number in '%'.*row 99.*0.9"),
        ([1.5, 2], ["900 g"], "needs a number.*'900 g'"),
        ([1.5, 2], ["10³"], "needs a number.*'10³'"),
        ([1.5, 2], ["1,234"], "more than one way"),
        (["13/01/2024", "02/01/2024"], ["03/11/2024", "01/13/2024"], "row 0.*more than one way"),
        (["09:30", "18:00"], ["59:10"], "'59:10'"),
    ],
)
def test_value_in_another_format_is_rejected(training, later, message):
    schema, _ = fit_and_reload_schema(pl.DataFrame({"x": training * 3}, strict=False))
    with pytest.raises(ValueError, match=f"column 'x'.*{message}"):
        schema.transform(pl.DataFrame({"x": later}))


def test_encode_value_error_names_the_column():
    with pytest.raises(ValueError, match="'weight' needs a number in 'kg', not '900 g'"):
        NumberColumn("weight", unit="kg").encode_value("900 g")


@pytest.mark.parametrize("seed", range(4))
def test_encoding_does_not_depend_on_the_other_rows(seed, monkeypatch):
    """Long columns are parsed by polars, and short ones in Python."""
    for module in conversion, polars_frames:
        monkeypatch.setattr(module, "MIN_POLARS_ROWS", 50)
    rng = np.random.default_rng(seed)
    amounts = (
        rng.choice([1, 1000, 10**6], 120) * rng.integers(-9, 99, 120) / rng.choice([1, 8], 120)
    )
    instants = [datetime(2024, 1, 1) + timedelta(hours=int(h)) for h in rng.integers(0, 9000, 120)]
    table = {
        "points": [f"{x:,.10g}" for x in amounts],
        "commas": [f"{x:,.10g}".translate(str.maketrans(",.", ".,")) for x in amounts],
        "price": [f"{x:.10g} €" for x in amounts],
        "day": [f"{t:%d/%m/%Y}" for t in instants],
        "moment": [f"{t:%m/%d/%Y %H:%M}" for t in instants],
        "iso": [f"{t:%Y-%m-%dT%H:%M:%S}" for t in instants],
        "flag": rng.choice(["TRUE", "false", "1"], 120).tolist(),
        "shade": rng.choice(["Red", "RED ", "007", "blue"], 120).tolist(),
    }
    for values in table.values():
        values[rng.integers(120)] = str(rng.choice(["", "?", "NA"]))
    schema, encoded = fit_and_reload_schema(pl.DataFrame(table))
    for numbers in encoded.numeric.T[:3]:
        assert_array_equal(numbers[~np.isnan(numbers)], amounts[~np.isnan(numbers)])
    assert [c.kind for c in schema.columns[3:]] == [*["date"] * 3, "boolean", "category"]
    for X in (make_frame(table) for make_frame in FRAME_TYPES):
        assert fit_schema(X)[0] == schema
        for size in 1, 1, 5, 30, 100:
            rows = rng.permutation(120)[:size]
            assert_array_equal(
                get_dense_features(schema.transform(take_rows(X, rows))),
                get_dense_features(encoded)[rows],
            )


@pytest.mark.parametrize(
    "template",
    ["%d %b %Y", "%B %d, %Y %I:%M %p", "%d.%m.%y %H:%M", "%y/%m/%d", "%d-%b-%y", "%Y-%b-%d"],
)
@pytest.mark.parametrize("start", [1969, 2040])
def test_long_date_column_matches_strptime(template, start):
    days = [datetime(start, 1, 1) + timedelta(days=3 * n, hours=n) for n in range(100)]
    texts = [day.strftime(template) for day in days]
    instants = np.array([datetime.strptime(text, template) for text in texts], "M8[us]")
    schema, encoded = fit_and_reload_schema(pd.DataFrame({"x": texts}))
    for result in encoded, schema.transform(pl.DataFrame({"x": texts})):
        assert_array_equal(result.numeric[:, 0], instants.astype(float))


def test_python_and_pandas_duration_strings_are_parsed():
    texts = ["2 days, 1:30:00", "1 days 00:00:00.500000", "-1 days +23:00:00", "1200:00:00"]
    schema, encoded = fit_schema(pd.DataFrame({"x": texts}))
    assert schema.columns[0].kind == "duration"
    assert (encoded.numeric[:, 0] / 1e6).tolist() == [178_200, 86_400.5, -3600, 4_320_000]


def test_durations_with_units_are_parsed():
    texts = ["2h 50m", "3h", "55m", "1H30M", "1 day, 2 hours", "1.5 hrs", "2 min 30 s"]
    schema, encoded = fit_schema(pd.DataFrame({"x": texts}))
    assert schema.columns[0].kind == "duration"
    assert (encoded.numeric[:, 0] / 60e6).tolist() == [170, 180, 55, 90, 1560, 90, 2.5]
    mostly_minutes = [f"{minutes} min" for minutes in range(40)] + ["2 h"]
    assert fit_schema(pd.DataFrame({"x": mostly_minutes}))[0].columns[0].kind == "duration"


@pytest.mark.parametrize(
    ("texts", "kind"),
    [(["70s", "80s"], "category"), (["5m", "9m"], "category"), (["5 m", "9 m"], "number")],
)
def test_values_with_a_single_unit_are_no_durations(texts, kind):
    assert fit_schema(pd.DataFrame({"x": texts}))[0].columns[0].kind == kind


def load_format_1_schema(kind, categories=()):
    fields = {"name": "x", "kind": kind, "categories": [*categories], "gaps": False, "steps": []}
    other = fields | {"name": "z", "kind": "constant", "categories": []}
    record = {"all": [{"fields": fields}, {"fields": other}], "named": True}
    return decode_table_schema(record)


def test_format_1_schema_infers_formats_per_table_and_drops_text():
    X = pl.DataFrame({"x": ["1.200 kg", "2,5 kg"]})
    assert load_format_1_schema("number").transform(X).numeric[:, 0].tolist() == [1200, 2.5]
    X = pl.DataFrame({"x": ["", "NA", " a", "a"]})
    codes = load_format_1_schema("category", ["", " a", "NA", "a"]).transform(X).codes
    assert codes[:, 0].tolist() == [0, 2, 1, 3]
    schema = load_format_1_schema("text")
    assert schema.dropped_columns["x"] == "text" and schema.transform(X).sparse_feature_count == 0
