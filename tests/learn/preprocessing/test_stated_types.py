"""The `column_types` parameter, and the error for stray values that advises it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.model_selection import cross_val_score

from aml_learn import AMLClassifier, AMLRegressor, UnseenWarning, load
from aml_learn.evaluation import DuplicateAwareKFold
from tests.helpers.schemas import FRAME_TYPES, infer_kinds

AGES = np.linspace(18, 90, 200).round(1)
IS_OLD = AGES > 50


def make_age_texts(stray_values):
    texts = list(map(str, AGES))
    texts[5 : 5 + len(stray_values)] = stray_values
    return texts


def get_kinds(model):
    return [column.kind for column in model.columns_]


@pytest.mark.parametrize("make_frame", FRAME_TYPES)
@pytest.mark.parametrize("estimator_type", [AMLClassifier, AMLRegressor])
def test_stated_kinds_override_inference_and_are_saved(tmp_path, make_frame, estimator_type):
    rows = range(40)
    X = make_frame(
        {
            "zip": [10_000 + row % 4 for row in rows],
            "notes": [f"late {row}" for row in rows],
            "age": AGES[:40],
            "id": list(rows),
            "name": [f"plant {row}" for row in rows],
            "flag": [row % 2 for row in rows],
        }
    )
    column_types = {"ZIP": "category", "notes": "text", 2: "ignored", "id": "number"}
    column_types |= {"name": "category", "flag": "boolean"}
    model = estimator_type(column_types=column_types).fit(X, np.arange(40) % 2)
    assert get_kinds(model) == list(column_types.values())
    assert len(model.columns_[4].categories) == 40
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.column_types == column_types
    assert_array_equal(loaded.predict(X), model.predict(X))


def test_columns_of_a_wide_sparse_matrix_can_be_stated():
    X = sparse.eye_array(200, format="csr")
    model = AMLClassifier(column_types={0: "ignored", 1: "category"}).fit(X, IS_OLD)
    assert get_kinds(model)[:3] == ["ignored", "category", "number"]
    assert model.predict(X).shape == (200,)


def test_stated_category_keeps_rare_values_out_of_the_model():
    X = [["common"]] * 100 + [[f"rare {row}"] for row in range(30)]
    model = AMLClassifier(column_types={0: "category"}).fit(X, IS_OLD[:130])
    assert model.columns_[0].categories == ("common",)


@pytest.mark.parametrize(
    ("column_types", "message"),
    [
        (["number"], "must be a dict"),
        ({"agee": "number"}, "no column 'agee'; the nearest is 'age'"),
        ({2: "number"}, "the index 2, but X has 2 columns"),
        ({"age": "float"}, "'float' for column 'age'; the kinds are 'boolean', 'number'"),
        ({"age": "number", 0: "category"}, "both number and category"),
        ({"color": "date"}, "none of its values is a date; the first is 'red'"),
        ({"color": "ordinal"}, "declares no order"),
    ],
)
def test_invalid_column_types_are_rejected(column_types, message):
    X = pd.DataFrame({"age": [1, 2], "color": ["red", "blue"]})
    with pytest.raises(ValueError, match=message):
        AMLClassifier(column_types=column_types).fit(X, [0, 1])


def test_column_types_are_rejected_for_images():
    with pytest.raises(ValueError, match="column_types is for tables"):
        AMLClassifier(column_types={0: "number"}).fit(np.zeros((2, 4, 4)), [0, 1])


@pytest.mark.parametrize("make_frame", FRAME_TYPES)
@pytest.mark.parametrize("stray_values", [["unknown"], ["<5", "unknown", "n/k"], ["unknown"] * 60])
def test_error_lists_every_stray_value(make_frame, stray_values):
    with pytest.raises(ValueError, match=r"column_types=\{'age': 'number'\}") as caught:
        AMLClassifier().fit(make_frame({"age": make_age_texts(stray_values)}), IS_OLD)
    assert all(repr(value) in str(caught.value) for value in stray_values)


def test_stated_number_reads_stray_values_as_missing(tmp_path):
    X = pd.DataFrame({"age": make_age_texts(["<5", "unknown"])})
    model = AMLClassifier(column_types={"age": "number"})
    with pytest.warns(UnseenWarning, match="in 'age'"):
        assert cross_val_score(model, X, IS_OLD, cv=DuplicateAwareKFold(3)).mean() > 0.95
    model.fit(X, IS_OLD).save(tmp_path / "model")
    with pytest.warns(UnseenWarning, match="1 in 'age'"):
        stray, missing = load(tmp_path / "model").predict_proba([["refused"], [None]])
    assert_array_equal(stray, missing)


def test_levels_codes_and_identifiers_with_words_are_no_error():
    X = {
        "rooms": ["1", "2", "3", "4+"] * 50,
        "region": [*map(str, range(100, 119)), "other"] * 10,
        "ticket": [f"PC {row}" if row % 4 == 0 else str(row) for row in range(200)],
        "InvoiceNo": ["C7", *map(str, range(199))],
    }
    assert infer_kinds(pd.DataFrame(X)) == ["category", "category", "identifier", "identifier"]


@pytest.mark.parametrize("template", ["{0},{1}00", "0{1}/0{2}/20{0}"])
def test_an_ambiguous_column_is_never_dropped_as_an_identifier(template):
    values = [template.format(n, n % 7 + 1, n % 9 + 1) for n in range(10, 70)]
    X, y = pd.DataFrame({"paid": values, "size": np.arange(60) % 7}), np.arange(60) % 2
    with pytest.raises(ValueError, match=r"more than one way.*column_types={'paid': 'ignored'}"):
        AMLClassifier().fit(X, y)
    assert AMLClassifier(column_types={"paid": "ignored"}).fit(X, y).left_out_ == {
        "paid": "ignored"
    }
