"""Tables of every library. In each case, one column alone determines the label."""

import warnings
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from aml_learn import AMLClassifier, LeftOutWarning, UnseenWarning
from tests.helpers.schemas import FRAME_TYPES, LARGE_INTEGER


@pytest.fixture(params=FRAME_TYPES, ids=["pandas", "polars", "arrow"])
def make_frame(request):
    return request.param


def get_kinds(model):
    return [column.kind for column in model.columns_]


def make_dates(*day_offsets):
    return [datetime(2020, 12, 30) + timedelta(days=offset) for offset in day_offsets]


# The kind, training values of the classes 0 and 1, and new values of each.
CASES = {
    "tiny differences": ("number", [1.0], [1 + 1e-12], [1 - 1e-12], [1 + 2e-12]),
    "adjacent floats": ("number", [1.0], [1 + 2**-52], [0.0], [2.0]),
    "huge floats": ("number", [-1.7e308], [1.7e308], [-np.inf], [np.inf]),
    "infinity": ("number", [1.0, 2.0], [np.inf], [1.5], [np.inf]),
    "minus infinity": ("number", [-np.inf], [1.0, 2.0], [-np.inf], [1.5]),
    "infinity or missing": ("number", [1.0, None], [np.inf], [None], [np.inf]),
    "a constant or missing": ("number", [None], [3.0], [None], [3.0]),
    "past 2**53": (
        "number",
        [LARGE_INTEGER, LARGE_INTEGER + 1],
        [LARGE_INTEGER + 2],
        [LARGE_INTEGER - 1],
        [LARGE_INTEGER + 3],
    ),
    "past 2**53, far apart": (
        "number",
        [-LARGE_INTEGER, 0, LARGE_INTEGER],
        [LARGE_INTEGER + 1],
        [5],
        [LARGE_INTEGER + 9],
    ),
    "decimals": ("number", [Decimal("1.10")], [Decimal("1.20")], [Decimal(1)], [Decimal(2)]),
    "booleans": ("boolean", [False, None], [True], [False], [True]),
    "times": ("date", make_dates(0, 1), make_dates(2, 3), make_dates(-400), make_dates(400)),
    "times with missing values": (
        "date",
        [*make_dates(0), None],
        make_dates(2),
        make_dates(-1),
        make_dates(3),
    ),
    "dates": ("date", [date(1600, 1, 9)], [date(1999, 1, 1)], [date(1, 1, 1)], [date(9999, 1, 1)]),
    "ISO text": ("date", ["2020-12-30", ""], ["2021-01-02"], ["2019-05-05"], ["2021-02-01T10:00"]),
    "durations": ("duration", [timedelta(-1)], [timedelta(2)], [timedelta(0)], [timedelta(9)]),
    "times of day": ("duration", [time(9)], [time(17)], [time(1)], [time(23)]),
    "numbers as text": ("number", ["2.5", "9", "?"], ["10", "100"], ["3"], ["20"]),
    "words": ("category", ["NA", "EU"], ["", "None"], ["NA"], ["?"]),
    "codes": ("category", ["1", "3"], ["01", "2"], ["3"], ["01"]),
}


# In half of the cases, the new values lie far outside the training range.
@pytest.mark.filterwarnings("ignore::aml_learn.OutOfRangeWarning")
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("repeats", [4, 20], ids=["few rows", "many rows"])
def test_column_is_encoded_without_loss(make_frame, case, repeats):
    kind, low, high, new_low, new_high = CASES[case]
    X, y = make_frame({"x": (low + high) * repeats}), ([0] * len(low) + [1] * len(high)) * repeats
    model = AMLClassifier().fit(X, y)
    assert get_kinds(model) == [kind]
    assert model.predict(X).tolist() == y
    assert (
        model.predict(make_frame({"x": (new_low + new_high) * repeats})).tolist()
        == [0, 1] * repeats
    )
    assert model.predict([new_low, new_high]).tolist() == [0, 1]
    assert str(model.rules(1)[0]).startswith(("if x ", "if (x "))


MIXED = {
    "size": [0.5, None, 2.5, 3.0, 9.0, 4.0] * 4,
    "count": [1, 2, None, 7, 5, 3] * 4,
    "big": [
        LARGE_INTEGER,
        LARGE_INTEGER + 1,
        LARGE_INTEGER + 2,
        LARGE_INTEGER + 3,
        LARGE_INTEGER + 4,
        LARGE_INTEGER + 5,
    ]
    * 4,
    "flag": [True, False, True, None, False, False] * 4,
    "color": ["red", "blue", None, "red", "green", "blue"] * 4,
    "when": [*make_dates(1, 2, 3, 4, 5), None] * 4,
}


LABELS = [0, 0, 1, 1, 2, 2] * 4


def test_all_libraries_give_the_same_model_and_predictions():
    tables = [make(MIXED) for make in FRAME_TYPES]
    tables += [tables[0].convert_dtypes(), tables[2].to_pandas(types_mapper=pd.ArrowDtype)]
    tables += [tables[0].astype(object), tables[2].to_pandas()]
    models = [AMLClassifier().fit(table, LABELS) for table in tables]
    expected = models[0].predict_proba(tables[0])
    for model, table in zip(models, tables, strict=True):
        assert model.columns_ == models[0].columns_
        assert_array_equal(model.predict_proba(tables[1]), expected)
        assert_array_equal(models[0].predict_proba(table), expected)
        for row in range(6):
            assert_array_equal(model.predict_proba(table[row : row + 1])[0], expected[row])


def test_sparse_masked_and_read_only_arrays_are_accepted():
    X = np.random.default_rng(0).integers(0, 3, (40, 5)).astype(float)
    y = X[:, 0] > 0
    X.flags.writeable = False
    model = AMLClassifier().fit(X, y)
    for other in sparse.csc_matrix(X), X.astype(">i2"), np.asfortranarray(X, np.float16):
        assert_array_equal(
            AMLClassifier().fit(other, y).predict_proba(other), model.predict_proba(X)
        )
    masked, with_nan = np.ma.masked_equal(X, 2), np.where(X == 2, np.nan, X)
    assert_array_equal(model.predict_proba(masked), model.predict_proba(with_nan))


@pytest.mark.parametrize("values", [[1, 2], ["a", "b"], [True, False], make_dates(0, 1)])
def test_all_null_objects_are_missing(values):
    X = pd.DataFrame({"x": pd.Series([*values, None, np.nan, pd.NA, pd.NaT] * 4, dtype=object)})
    model = AMLClassifier().fit(X, [0, 1, 2, 2, 2, 2] * 4)
    assert model.predict(X[:6]).tolist() == [0, 1, 2, 2, 2, 2]
    assert len(np.unique(model.predict_proba(X[2:6]), axis=0)) == 1


def test_nan_and_null_are_both_missing(make_frame):
    model = AMLClassifier().fit(make_frame({"x": [1.0, None] * 10}), [0, 1] * 10)
    assert model.predict(make_frame({"x": [float("nan"), 1.0, None] * 9})).tolist() == [1, 0, 1] * 9


@pytest.mark.parametrize("rows", [1, 9])
def test_large_nullable_integers_are_exact(rows):
    X = pd.DataFrame(
        {
            "x": pd.array([LARGE_INTEGER, LARGE_INTEGER + 1, None] * 4, "Int64"),
            "y": [0.5] * 11 + [None],
        }
    )
    model = AMLClassifier().fit(X, [0, 1, 2] * 4)
    later = pd.concat([X[:3]] * rows)
    for table in later, pl.from_pandas(later), pa.table(later.reset_index(drop=True)):
        assert model.predict(table).tolist() == [0, 1, 2] * rows


def test_time_zone_and_resolution_do_not_change_predictions():
    times = pd.Series([datetime(2024, 1, 1, hour, tzinfo=UTC) for hour in range(24)])
    y = [hour >= 12 for hour in range(24)]
    model = AMLClassifier().fit(pd.DataFrame({"t": times}), y)
    for other in times.dt.tz_convert("Asia/Tokyo"), times.dt.as_unit("ns"), times.dt.as_unit("s"):
        table = pd.DataFrame({"t": other})
        for X in table, table.astype(object), pl.from_pandas(table), pa.table(table):
            assert model.predict(X).tolist() == y


def test_categories_are_matched_by_value_not_code():
    def make_categorical(order):
        return pd.DataFrame({"x": pd.Categorical([10, 20, 30] * 7, categories=order)})

    model = AMLClassifier().fit(make_categorical([10, 20, 30, 40]), [0, 1, 2] * 7)
    assert model.columns_[0].categories == ("10", "20", "30")
    texts = pl.DataFrame({"x": ["10", "20", "30"] * 7}, {"x": pl.Enum(["30", "10", "20"])})
    for X in (
        make_categorical([30, 20, 10]),
        make_categorical([10, 20, 30]).astype(float),
        texts,
        texts.to_arrow(),
    ):
        assert model.predict(X).tolist() == [0, 1, 2] * 7


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_other_columns_decide_beside_an_unseen_category(make_frame, preset):
    X = make_frame({"size": list(range(20)), "color": ["red", "blue"] * 10})
    model = AMLClassifier(preset).fit(X, [0] * 10 + [1] * 10)
    with pytest.warns(UnseenWarning, match="2 in 'color'"):
        predictions = model.predict(make_frame({"size": [1, 18], "color": ["teal", "7"]}))
    assert predictions.tolist() == [0, 1]


def test_empty_and_constant_columns_are_dropped(make_frame):
    X = make_frame({"x": [1, 2] * 10, "empty": [None] * 20, "one": [5] * 20, "word": ["a"] * 20})
    model = AMLClassifier().fit(X, [0, 1] * 10)
    assert model.left_out_ == {"empty": "empty", "one": "constant", "word": "constant"}
    later = make_frame({"x": [1, 2], "empty": ["now", "filled"], "one": [None, 9]})
    assert_array_equal(model.predict_proba(later), model.predict_proba(X[:2]))


def test_identifiers_are_dropped_with_a_warning(make_frame):
    numbers = np.random.default_rng(0).permutation(60)
    table = {
        "customerID": list(range(60)),
        "key": [f"K-{n}" for n in numbers],
        "note": [f"call number {n}" for n in numbers],
        "paid": (numbers * 100).tolist(),
        "height": (numbers / 7).tolist(),
        "shop_id": (numbers % 4).tolist(),
        "remark": ["none" if n % 3 == 0 else f"see page {n}" for n in numbers],
    }
    with pytest.warns(LeftOutWarning, match="'customerID', 'key', 'note'$"):
        model = AMLClassifier().fit(make_frame(table), numbers > 30)
    assert get_kinds(model) == [*["identifier"] * 3, *["number"] * 3, "category"]
    assert model.columns_[-1].categories == ("none",)
    assert model.feature_importances_[:3].tolist() == [0, 0, 0]


def test_many_frequent_categories_are_kept():
    codes = np.arange(500) % 100
    X = [[f"shop {code}"] for code in codes]
    with warnings.catch_warnings(action="error"):
        assert AMLClassifier().fit(X, codes % 2).score(X, codes % 2) == 1


@pytest.mark.parametrize("names", [["a", "b"], [0, 1]])
def test_frames_are_matched_by_name(names):
    X = pd.DataFrame(np.random.default_rng(0).random((40, 2)), columns=names)
    model = AMLClassifier().fit(X, X[names[0]] > 0.5)
    assert_array_equal(
        model.predict_proba(X[names[::-1]].assign(extra="x")), model.predict_proba(X)
    )
    assert_array_equal(model.predict_proba(X.to_numpy()), model.predict_proba(X))
    with pytest.raises(ValueError, match=f"lacks columns.*'{names[1]}'"):
        model.predict(X.rename(columns={names[1]: "other"}))


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("size", ["1.5", "tall"], "'size' needs a number.*row 1.*'tall'"),
        ("size", make_dates(0, 1), "'size' needs a number.*row 0"),
        ("when", [3, 4], "'when' needs a date.*row 0"),
        ("color", [["red"], ["red"]], "'color' needs a category.*row 0"),
    ],
)
def test_value_of_another_type_is_rejected_with_its_location(make_frame, column, values, message):
    model = AMLClassifier().fit(make_frame(MIXED), LABELS)
    with pytest.raises(ValueError, match=message):
        model.predict(
            make_frame({name: values[:2] for name, values in MIXED.items()} | {column: values})
        )


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame([[1, 2], [3, 4]], columns=["a", "a"]), "two columns are named 'a'"),
        (pd.DataFrame({"a": [{}, {}]}), "column 'a' needs a single value"),
        (pd.DataFrame({"a": [1j, 2j]}), "column 'a' needs a single value"),
        ([[1, 2], [3]], "same size"),
        (pd.Series([1, 2]), "Reshape your data"),
        (sparse.csr_array((2, 2**20 + 1)), "the limit is"),
        (pl.LazyFrame({"a": [1, 2]}), "collect it"),
    ],
)
def test_invalid_tables_are_rejected(X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        AMLClassifier().fit(X, [0, 1])


def test_input_table_is_not_modified():
    X = pd.DataFrame(MIXED)
    AMLClassifier().fit(X, LABELS).predict(X)
    pd.testing.assert_frame_equal(X, pd.DataFrame(MIXED))


@pytest.mark.parametrize("invalid", [2, -1, 0.5, "2"])
def test_boolean_column_rejects_other_numbers(make_frame, invalid):
    model = AMLClassifier().fit(make_frame({"x": [True, False] * 5}), ["yes", "no"] * 5)
    for valid in [1, 0], [1.0, 0.0], ["1.0", "FALSE"]:
        assert model.predict(make_frame({"x": valid})).tolist() == ["yes", "no"]
    with pytest.raises(ValueError, match=r"'x' needs a boolean in each row, but row 1"):
        model.predict(make_frame({"x": [type(invalid)(1), invalid]}))
