"""An exported model gives its predictions in onnxruntime."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from aml_learn import AMLClassifier, AMLRegressor, load
from tests.data import format_1_inputs, format_2_inputs
from tests.helpers.loans import (
    CONSTRAINTS,
    TASK_KINDS,
    fit_decimal_rule_model,
    fit_loan_model,
    make_incomplete_loans,
    make_loans,
)
from tests.helpers.onnx_runtime import run_onnx
from tests.helpers.paths import DATA_DIRECTORY

pytestmark = pytest.mark.filterwarnings(
    "ignore::aml_learn.UnseenWarning",
    "ignore::aml_learn.OutOfRangeWarning",
    "ignore::aml_learn.BrokenRuleWarning",
)

TOLERANCE = 1e-4
RELEASED_MODELS = {
    "format_1/table": format_1_inputs.TABLE,
    "format_1/misses": format_1_inputs.WHOLE,
    "format_1/paper": format_1_inputs.WHOLE,
    "format_1/towns": format_1_inputs.TOWNS,
    "format_2/classifier": format_2_inputs.TABLE,
    "format_2/regressor": format_2_inputs.TABLE,
    "format_2/short": format_2_inputs.TABLE[format_2_inputs.SHORT_COLUMNS],
}


def assert_onnx_matches_predict(model, X):
    outputs, expected = run_onnx(model.to_onnx(), X), model.predict(X)
    if isinstance(model, AMLRegressor):
        assert list(outputs) == ["prediction"]
        tolerance = TOLERANCE * np.median(np.abs(expected))
        assert_allclose(outputs["prediction"], expected, atol=tolerance, rtol=1e-6)
        return
    probabilities = model.predict_proba(X)
    assert_allclose(outputs["probabilities"], probabilities, atol=TOLERANCE, rtol=0)
    ordered = np.sort(probabilities)
    is_tie = ordered[:, -1] - ordered[:, -2] < 2 * TOLERANCE
    assert not is_tie.all()
    assert outputs["prediction"][~is_tie].tolist() == expected[~is_tie].tolist()


@pytest.mark.parametrize("task_kind", TASK_KINDS)
@pytest.mark.parametrize("max_conditions", [None, 12], ids=["full", "short"])
@pytest.mark.parametrize("has_constraints", [False, True], ids=["free", "constrained"])
def test_incomplete_rows_get_their_predictions(task_kind, max_conditions, has_constraints):
    X, scores = make_loans(300, seed=0)
    scores = scores + X.age / 10 + X.debt.fillna(0) / 1000 - 7
    knowledge = CONSTRAINTS[task_kind] if has_constraints else None
    model = fit_loan_model(task_kind, X, scores, max_conditions=max_conditions, knowledge=knowledge)
    new_rows = make_incomplete_loans()
    new_rows.loc[1::10, "age"] *= 3
    new_rows.loc[2::10, "debt"] = np.tile([-1e5, np.inf, -np.inf], 10)
    assert_onnx_matches_predict(model, new_rows)


def test_smooth_thresholds_on_projections_are_exported():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 4))).add_prefix("x")
    model = AMLClassifier().fit(X[:400], (X.sum(axis=1) ** 2 > 2)[:400])
    embedding = model.model_.embedding
    is_projected = embedding.conditions.feature >= embedding.layout.base_feature_count
    assert embedding.conditions.width[is_projected].any()
    assert_onnx_matches_predict(model, (2 * X).mask(rng.random(X.shape) < 0.2))


@pytest.mark.parametrize("slope", [1, -1])
def test_a_trend_extends_the_range_but_not_below_zero(slope):
    x = np.arange(200.0)
    y = 200 + slope * x + np.random.default_rng(0).normal(size=200)
    model = AMLRegressor().fit(pd.DataFrame({"x": x}), y.clip(min=0))
    X = pd.DataFrame({"x": np.linspace(-1000, 1000, 41)})
    assert model.predict(X).min() == 0
    assert model.predict(X).max() > 1000
    assert_onnx_matches_predict(model, X)


@pytest.mark.parametrize("max_conditions", [None, 2])
@pytest.mark.parametrize(("x_scale", "y_scale"), [(1, 1e-60), (1e-60, 1), (1e60, 1e60)])
def test_values_beyond_the_range_of_float32_are_exported(x_scale, y_scale, max_conditions):
    x = np.random.default_rng(0).uniform(1, 5, 100)
    X, y = pd.DataFrame({"x": x * x_scale}), (x + (x > 3)) * y_scale
    model = AMLRegressor(preset="fast", max_conditions=max_conditions).fit(X, y)
    assert_onnx_matches_predict(model, 1.5 * X.mask(X.x < 1.2 * x_scale))


def test_dates_durations_and_calendar_fields_are_in_seconds():
    rng = np.random.default_rng(0)
    times = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 30_000, 500), "h")
    X = pd.DataFrame({"start": times, "wait": pd.to_timedelta(rng.random(500), "h")})
    y = (
        (times.month > 2)
        + 2 * (times.day_of_week > 3)
        + 4 * (times.hour > 9)
        + 8 * (X.wait > "30m")
    )
    model = AMLRegressor(max_conditions=5).fit(X, y)
    for subject in ("month of start", "weekday of start", "hour of start", "wait"):
        assert subject in model.describe()
    edges = [f"{year}-{month}-01" for year in (1900, 1969, 2000, 2100) for month in ("01", "03")]
    offsets = pd.to_timedelta(np.tile([-1, 0], len(edges)), "s")
    X.loc[: len(offsets) - 1, "start"] = pd.to_datetime(edges).repeat(2) + offsets
    X.loc[30::7, "start"] += pd.Timedelta(days=-25_000)
    assert_onnx_matches_predict(model, X)


@pytest.mark.parametrize("has_infrequent", [False, True])
def test_categories_are_matched_as_predict_matches_them(has_infrequent):
    categories = ["aa", "AA", "007", "Élan", "two words", "Own"]
    rare = [f"r{index}" for index in range(150 if has_infrequent else 0)]
    model = AMLRegressor(preset="fast")
    model.fit(pd.DataFrame({"x": categories * 20 + rare}), [*range(6)] * 20 + [9] * len(rare))
    assert model.columns_[0].has_infrequent == has_infrequent
    values = [*categories, "aA", "7", "7.0", "ÉLAN", " Two Words  ", "OWN", "boat", "?", " ", ""]
    assert_onnx_matches_predict(model, pd.DataFrame({"x": values}))
    assert_onnx_matches_predict(model, pd.DataFrame({"x": ["", ""]}))


def test_declared_categories_keep_their_spaces():
    X = pd.DataFrame({"x": pd.Categorical(["a", " a", "b "] * 20)})
    model = AMLRegressor(preset="fast").fit(X, [0, 1, 2] * 20)
    assert_onnx_matches_predict(model, pd.DataFrame({"x": ["a", " a", "a ", "b ", "b"]}))


def test_huge_integers_are_strings_that_are_not_rounded():
    X = pd.DataFrame({"x": pd.array([2**60 + index % 11 for index in range(110)], "Int64")})
    model = AMLRegressor(column_types={"x": "number"}).fit(X, np.arange(110) % 11 // 2)
    X.loc[:3, "x"] = [None, -(2**63), 2**63 - 1, 0]
    assert_onnx_matches_predict(model, X)
    with pytest.raises(Exception, match="Cast"):
        run_onnx(model.to_onnx(), pd.DataFrame({"x": ["1.15e18"]}))


def test_the_float32_of_a_constraints_decimal_equals_it():
    assert_onnx_matches_predict(*fit_decimal_rule_model())


def test_sparse_columns_are_inputs_like_any_other():
    matrix = sparse.random_array((200, 12), density=0.3, rng=0, format="csr")
    model = AMLClassifier(preset="fast").fit(matrix, matrix[:, :3].sum(axis=1) > 0.4)
    X = pd.DataFrame(matrix.toarray(), columns=[column.name for column in model.columns_])
    probabilities = run_onnx(model.to_onnx(), X)["probabilities"]
    assert_allclose(probabilities, model.predict_proba(matrix), atol=TOLERANCE)


@pytest.mark.parametrize("name", RELEASED_MODELS)
def test_models_of_released_formats_are_exported(name):
    X = RELEASED_MODELS[name].convert_dtypes()
    if "mass" in X:
        X["mass"] = X["mass"].str.removesuffix(",5 kg").astype(float) + 0.5
    X = pd.concat([X, X.mask(np.random.default_rng(0).random(X.shape) < 0.2)])
    assert_onnx_matches_predict(load(DATA_DIRECTORY / f"{name}.aml"), X)


@pytest.fixture(scope="module")
def loans():
    return make_loans(200, seed=0)


@pytest.mark.parametrize("pos_label", ["no", "yes"])
def test_the_prediction_follows_the_threshold(loans, pos_label):
    X, model = loans[0], fit_loan_model("binary", *loans, preset="fast")
    default_predictions = model.predict(X)
    model.set_params(pos_label=pos_label, threshold=0.1)
    assert (model.predict(X) != default_predictions).any()
    assert_onnx_matches_predict(model, X)


@pytest.mark.parametrize("row_count", [0, 1, 64, 65, 131])
def test_a_batch_can_have_any_size(loans, row_count):
    X, model = loans[0], fit_loan_model("multiclass", *loans, preset="fast")
    outputs = run_onnx(model.to_onnx(), X[:row_count])
    assert outputs["prediction"].shape == (row_count,)
    assert_allclose(outputs["probabilities"], model.predict_proba(X)[:row_count], atol=TOLERANCE)


@pytest.mark.parametrize("labels", [[False, True], [-3, 2**40], [0.0, 2.0], ["é", "b\n"]], ids=str)
def test_labels_keep_their_type(labels):
    X = pd.DataFrame({"x": [0, 1] * 10})
    model = AMLClassifier(preset="fast").fit(X, labels * 10)
    onnx_model = model.to_onnx()
    assert repr(run_onnx(onnx_model, X[:2])["prediction"].tolist()) == repr(labels)
    (metadata,) = onnx_model.metadata_props
    assert (metadata.key, json.loads(metadata.value)) == ("classes", sorted(labels))


def test_the_graph_has_standard_operators_and_an_input_for_each_used_column(loans):
    X = loans[0].rename(columns={"age": "prediction", "debt": "v0"})
    model = fit_loan_model("binary", X.assign(same=1), loans[1], preset="fast")
    onnx_model = model.to_onnx()
    assert [value.name for value in onnx_model.graph.input] == list(X)
    assert {opset.domain for opset in onnx_model.opset_import} == {"", "ai.onnx.ml"}
    assert_array_equal(run_onnx(onnx_model, X)["prediction_"], model.predict(X.assign(same=1)))


def test_a_model_without_rules_has_an_input_for_the_row_count():
    X = pd.DataFrame({"x": [1, 2] * 20})
    model = AMLClassifier(max_conditions=3, preset="fast").fit(X, [0, 0, 1, 1, 1, 1, 1, 1] * 5)
    assert "by 0 rules" in model.describe()
    assert_onnx_matches_predict(model, X)


@pytest.mark.parametrize(
    ("name", "reason"), [("text", "'review'.*free text"), ("images", "images")]
)
def test_free_text_and_images_are_rejected(name, reason):
    with pytest.raises(ValueError, match=reason):
        load(DATA_DIRECTORY / "format_2" / f"{name}.aml").to_onnx()


def test_the_error_without_onnx_names_the_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ModuleNotFoundError, match="pip install onnx"):
        load(DATA_DIRECTORY / "format_2" / "short.aml").to_onnx()
