"""The warning about values far outside the training range."""

import warnings

import numpy as np
import pandas as pd
import pytest

from aml_learn import AMLClassifier, AMLRegressor, OutOfRangeWarning, load

X = pd.DataFrame(
    {
        "size": np.arange(101.0),
        "day": pd.date_range("2020-01-01", periods=101),
        "color": np.resize(["red", "blue"], 101),
    }
)
FAR = X[:3].assign(size=[151, -np.inf, np.nan], day=pd.to_datetime(["2030-01-01", None, None]))
MESSAGE = "values far outside the training range: 2 in 'size', 1 in 'day'"


@pytest.fixture(scope="module")
def regressor():
    return AMLRegressor().fit(X, np.sqrt(X["size"]))


def list_warnings(method, *arguments):
    with warnings.catch_warnings(record=True, action="always") as records:
        method(*arguments)
    return [(record.category, str(record.message), record.filename) for record in records]


@pytest.mark.parametrize("method", ["predict", "predict_interval", "contributions", "explain"])
def test_each_call_gives_one_warning_that_names_the_columns(regressor, method):
    expected = [(OutOfRangeWarning, MESSAGE, __file__)]
    assert list_warnings(getattr(regressor, method), FAR) == expected


def test_values_within_half_a_range_give_no_warning(regressor):
    assert list_warnings(regressor.predict, X[:3].assign(size=[-50, 150, np.nan])) == []


@pytest.mark.parametrize(
    ("far_values", "is_reported"), [([250], False), ([250, 250], True), ([301], True)]
)
def test_a_batch_may_have_the_far_values_that_chance_explains(regressor, far_values, is_reported):
    sizes = np.concatenate([far_values, X["size"][len(far_values) :]])
    assert bool(list_warnings(regressor.predict, X.assign(size=sizes))) == is_reported


@pytest.mark.parametrize("max_conditions", [None, 3])
def test_saved_classifier_warns(tmp_path, max_conditions):
    AMLClassifier(max_conditions=max_conditions).fit(X, X["size"] > 40).save(tmp_path / "m.aml")
    with pytest.warns(OutOfRangeWarning, match=MESSAGE):
        load(tmp_path / "m.aml").predict_proba(FAR)


def test_a_counterexample_lies_near_the_training_range():
    rows = pd.DataFrame({"rate": np.linspace(0.11, 0.15, 40), "year": np.resize([2019, 2020], 40)})
    model = AMLClassifier(max_conditions=1).fit(rows, np.where(rows["rate"] > 0.13, "high", "low"))
    counterexample = model.prove("if anything then high").counterexample
    assert list_warnings(model.predict, pd.DataFrame([counterexample])) == []
