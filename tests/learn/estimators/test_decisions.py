"""The positive class and the threshold of a binary classifier."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import StackingClassifier
from sklearn.model_selection import cross_val_predict

from aml_learn import AMLClassifier, load
from aml_learn.exceptions import BrokenRuleWarning, ContradictionError, MonotonicityWarning
from tests.helpers.loans import make_loans

X, SCORES = make_loans(300, seed=0)
Y = np.where(SCORES + np.random.default_rng(0).logistic(size=300) > 0, "good", "bad")


def fit_fast(y=Y, **parameters):
    return AMLClassifier("fast", **parameters).fit(X, y)


@pytest.mark.parametrize(
    "parameters", [{}, {"max_conditions": 5}, {"readout": "misses"}, {"preset": "paper"}], ids=str
)
def test_threshold_changes_decisions_and_not_probabilities(parameters):
    model = AMLClassifier(**{"preset": "fast", **parameters}).fit(X[:80], Y[:80])
    probabilities = model.predict_proba(X)
    for index, pos_label in enumerate(["bad", "good"]):
        # A row whose probability equals the threshold is not positive.
        for threshold in (1 / 6, *np.unique(probabilities[:, index])[[1, 4]]):
            model.set_params(pos_label=pos_label, threshold=threshold)
            is_positive = probabilities[:, index] > threshold
            assert np.array_equal(model.predict(X) == pos_label, is_positive)
            assert np.array_equal(model.predict_proba(X), probabilities)
            assert model.classes_.tolist() == ["bad", "good"]


@pytest.mark.parametrize("pos_label", [None, "bad", "good"])
def test_score_and_decision_function_follow_predict(pos_label):
    model = fit_fast(pos_label=pos_label, threshold=1 / 6)
    predictions = model.predict(X)
    assert (predictions != fit_fast().predict(X)).any()
    assert np.array_equal(model.decision_function(X) > 0, predictions == "good")
    assert model.score(X, Y) == pytest.approx(np.mean(predictions == Y))
    np.testing.assert_allclose(model.contributions(X).sum(axis=1), model.decision_function(X))


def test_decision_survives_saving_pickling_and_cloning(tmp_path):
    model = fit_fast().set_params(pos_label="bad", threshold=0.2)
    model.save(tmp_path / "model.aml")
    expected = np.where(model.predict_proba(X)[:, 0] > 0.2, "bad", "good")
    copies = load(tmp_path / "model.aml"), pickle.loads(pickle.dumps(model)), clone(model).fit(X, Y)
    for copy in copies:
        assert (copy.pos_label, copy.threshold) == ("bad", 0.2)
        assert np.array_equal(copy.predict(X), expected)
        copy.set_params(pos_label=None, threshold=0.5)
        assert np.array_equal(copy.predict(X), fit_fast().predict(X))


@pytest.mark.parametrize(
    ("y", "pos_label"), [(Y == "good", False), ((Y == "good") * 1, 0), ((Y == "good") * 1, "0")]
)
def test_falsy_pos_label_is_a_class(y, pos_label):
    model = fit_fast(y, pos_label=pos_label, threshold=0.1)
    assert np.array_equal(model.predict(X) == 0, model.predict_proba(X)[:, 0] > 0.1)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"pos_label": "Bad"}, r"pos_label='Bad' is not one of the classes \['bad', 'good'\]"),
        ({"pos_label": ["bad"]}, r"pos_label=\['bad'\] is not one of the classes"),
        *(
            ({"threshold": value}, f"threshold must be .* not {value!r}")
            for value in (0, 1, -0.1, np.nan, True, None, "0.2")
        ),
    ],
)
def test_invalid_value_is_rejected_by_name(parameters, message):
    with pytest.raises(ValueError, match=message):
        fit_fast(**parameters)
    model = fit_fast().set_params(**parameters)
    with pytest.raises(ValueError, match=message):
        model.predict(X)


@pytest.mark.parametrize(("name", "value"), [("pos_label", "bad"), ("threshold", 0.2)])
def test_decision_needs_two_classes(name, value):
    with pytest.raises(ValueError, match=f"{name}={value!r} needs two classes, but .* has 3"):
        fit_fast(np.where(SCORES < -3, "worst", Y), **{name: value})


@pytest.mark.parametrize("pos_label", ["bad", "good"])
@pytest.mark.parametrize("threshold", [5e-324, np.nextafter(1, 0)])
def test_knowledge_holds_under_any_threshold(pos_label, threshold):
    knowledge = ["if age < 25 then bad", "if age > 70 then good"]
    with pytest.warns(BrokenRuleWarning):
        model = fit_fast(knowledge=knowledge, pos_label=pos_label, threshold=threshold)
    assert set(model.predict(X[X.age < 25])) == {"bad"}
    assert set(model.predict(X[X.age > 70])) == {"good"}


def test_monotonic_signs_refer_to_positive_class(tmp_path):
    model = fit_fast(pos_label="bad", monotonic_cst={"age": -1})
    expected = fit_fast(monotonic_cst={"age": 1})
    assert np.array_equal(model.predict_proba(X), expected.predict_proba(X))
    model.save(tmp_path / "model.aml")
    assert load(tmp_path / "model.aml").model_.constraints == expected.model_.constraints
    with pytest.warns(MonotonicityWarning, match="of 'bad' is constrained to increase with 'age'"):
        fit_fast(pos_label="bad", monotonic_cst={"age": 1})
    with pytest.raises(ContradictionError, match="'age' is increasing"):
        fit_fast(pos_label="bad", monotonic_cst={"age": 1}, knowledge=["if age < 25 then bad"])


@pytest.mark.parametrize(("y", "pos_label"), [(Y, "bad"), (np.where(Y == "bad", 4, 2), 4)])
def test_probabilities_work_where_scikit_learn_encodes_labels(y, pos_label):
    model = AMLClassifier("fast", pos_label=pos_label, threshold=1 / 6)
    actual, expected = (
        cross_val_predict(estimator, X, y, cv=2, method="predict_proba")
        for estimator in (model, AMLClassifier("fast"))
    )
    assert np.array_equal(actual, expected)
    assert StackingClassifier([("aml", model)], cv=2).fit(X, y).score(X, y) > 0.7


def test_pos_label_is_never_guessed_from_encoded_labels(tmp_path):
    y, message = (Y == "good").astype(np.intp), r"pos_label='bad' is not one of the classes \[0, 1"
    model = AMLClassifier("fast", pos_label="bad", threshold=1 / 6)
    fitted_clone = clone(model).fit(X, y)
    for call in (
        lambda: model.fit(X, y),
        lambda: clone(model).set_params(monotonic_cst={"age": -1}).fit(X, y),
        lambda: fitted_clone.predict(X),
        lambda: fitted_clone.decision_function(X),
        lambda: fitted_clone.save(tmp_path / "model.aml"),
    ):
        with pytest.raises(ValueError, match=message):
            call()
