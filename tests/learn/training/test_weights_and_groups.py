"""The `sample_weight` and `groups` arguments of `fit`."""

import itertools

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, cross_validate

from aml_learn import AMLClassifier, AMLRegressor, LeftOutWarning, load
from tests.helpers.noisy_labels import X_TEST, X_TRAIN, Y_TEST, Y_TRAIN, compute_test_loss


def make_contingency_table(level_count):
    """Return X, y, and counts of 1,000 per combination, with the true probability of each row."""
    cells = itertools.product(["smoker", "non-smoker"], range(level_count), [False, True])
    X = pd.DataFrame(cells, columns=["habit", "band", "cough"])
    probabilities = np.where(X.habit == "smoker", 0.7, 0.1) + 0.1 * (X.band % 3)
    y = X.pop("cough").to_numpy()
    counts = (1000 * np.where(y, probabilities, 1 - probabilities)).round()
    return X.assign(band=X.band.map("band {}".format)), y, counts, probabilities


@pytest.mark.parametrize("level_count", [3, 12, 30])
@pytest.mark.parametrize("factor", [1, 0.12345, 10**6])
def test_table_of_counts_gives_its_proportions(level_count, factor):
    X, y, counts, expected = make_contingency_table(level_count)
    classifier = AMLClassifier().fit(X, y, sample_weight=factor * counts)
    assert_allclose(classifier.predict_proba(X)[:, 1], expected, atol=0.04)


def test_paper_preset_learns_from_table_of_counts_as_from_its_rows():
    X, y, counts, _ = make_contingency_table(3)
    rows = np.repeat(np.arange(len(y)), counts.astype(int))
    weighted = AMLClassifier("paper").fit(X, y, sample_weight=counts).predict_proba(X)
    copied = AMLClassifier("paper").fit(X.iloc[rows], y[rows]).predict_proba(X)
    assert_allclose(weighted, copied, atol=0.03)


@pytest.mark.parametrize("estimator", [AMLClassifier(), AMLRegressor()], ids=str)
@pytest.mark.parametrize("row_count", [12, 60, 400])
@pytest.mark.parametrize("is_discrete", [False, True])
def test_integer_weight_is_equivalent_to_copies(estimator, row_count, is_discrete):
    rng = np.random.default_rng(0)
    values = X_TRAIN[:row_count, :2]
    X = pd.DataFrame(values > 0 if is_discrete else values)
    X["town"] = [f"town {index}" for index in rng.integers(row_count // 2, size=row_count)]
    y, counts = Y_TRAIN[:row_count], rng.integers(0, 9, row_count)
    rows = rng.permutation(np.repeat(np.arange(row_count), counts))
    weighted = sklearn.clone(estimator).fit(X, y, sample_weight=counts).model_
    copied = sklearn.clone(estimator).fit(X.iloc[rows], y[rows]).model_
    assert (weighted.schema, weighted.atoms) == (copied.schema, copied.atoms)
    assert_array_equal(weighted.weights, copied.weights)
    assert_array_equal(weighted.support, copied.support)
    assert_array_equal(weighted.task.stratum_counts, copied.task.stratum_counts)


def test_support_counts_large_weights():
    X, y, counts, _ = make_contingency_table(3)
    rows = np.repeat(np.arange(len(y)), counts.astype(int))
    weighted = AMLClassifier().fit(X, y, sample_weight=counts).model_
    assert_array_equal(weighted.support, AMLClassifier().fit(X.iloc[rows], y[rows]).model_.support)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"preset": "paper"},
        {"readout": "misses"},
        {"preset": "paper", "readout": "misses"},
        {"class_weight": "balanced"},
        {"max_conditions": 4},
    ],
    ids=str,
)
@pytest.mark.parametrize("absent_label", ["a", "z"])
def test_class_with_zero_weight_stays_and_is_never_predicted(parameters, absent_label, tmp_path):
    X, y = X_TRAIN[:150], np.where(Y_TRAIN[:150], "m", "n")
    y[:30] = absent_label
    classifier = AMLClassifier(**parameters).fit(X, y, sample_weight=y != absent_label)
    assert classifier.classes_.tolist() == sorted(["m", "n", absent_label])
    assert absent_label not in classifier.predict(X)
    probabilities = classifier.predict_proba(X)
    assert probabilities[:, classifier.classes_ == absent_label].max() < 0.02
    assert classifier.rules() and classifier.suspects(X, y) and str(classifier.explain(X[:1])[0])
    classifier.save(tmp_path / "model.aml")
    assert_array_equal(load(tmp_path / "model.aml").predict_proba(X), probabilities)


@pytest.mark.parametrize("columns", [X_TRAIN, X_TRAIN.round()], ids=["continuous", "discrete"])
def test_large_survey_weights_do_not_cause_overconfidence(columns):
    weights = np.random.default_rng(0).integers(500, 1500, len(columns))
    classifier = AMLClassifier().fit(columns, Y_TRAIN, sample_weight=weights)
    loss = log_loss(Y_TEST, classifier.predict_proba(X_TEST))
    assert loss < 1.05 * compute_test_loss(columns, Y_TRAIN)


def test_weights_do_not_turn_identifiers_into_categories():
    X = pd.DataFrame({"x": X_TRAIN[:60, 0], "ticket": [f"T-{index}" for index in range(60)]})
    with pytest.warns(LeftOutWarning, match="ticket"):
        classifier = AMLClassifier().fit(X, Y_TRAIN[:60], sample_weight=np.arange(60) + 50)
    assert classifier.left_out_ == {"ticket": "identifier"}


@pytest.mark.parametrize(
    "estimator", [AMLClassifier(), AMLClassifier("paper"), AMLRegressor()], ids=str
)
def test_zero_weight_is_equivalent_to_dropping_row(estimator):
    X = pd.DataFrame(X_TRAIN[:90]).assign(kind=["rare"] + ["a", "b", "c"] * 29 + ["a"] * 2)
    y, keep_mask = Y_TRAIN[:90].astype(float), np.arange(90) % 3 > 0
    y[0] = np.nan
    weighted = sklearn.clone(estimator).fit(X, y, sample_weight=keep_mask.astype(float)).model_
    expected = sklearn.clone(estimator).fit(X[keep_mask], y[keep_mask]).model_
    assert (weighted.schema, weighted.atoms) == (expected.schema, expected.atoms)
    assert_array_equal(weighted.weights, expected.weights)


def test_common_factor_of_weights_does_not_matter():
    unweighted, weighted, scaled = (
        AMLClassifier().fit(X_TRAIN, Y_TRAIN, sample_weight).predict_proba(X_TEST)[:, 1].mean()
        for sample_weight in (None, 1 + 4.0 * Y_TRAIN, 1000 + 4000.0 * Y_TRAIN)
    )
    assert weighted > unweighted + 0.15
    assert scaled == pytest.approx(weighted, abs=0.01)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sample_weight": [1, -1, 1]}, "sample_weight is negative in row 1"),
        ({"sample_weight": [1, 1, np.nan]}, "sample_weight needs a finite number.*row 2"),
        ({"sample_weight": [np.inf, 1, 1]}, "sample_weight needs a finite number.*row 0"),
        ({"sample_weight": [0, 0, 0]}, "sample_weight is zero in every row"),
        ({"sample_weight": [1, 1]}, r"3 rows, but sample_weight has the shape \(2,\)"),
        ({"groups": [1, 1]}, r"3 rows, but groups has the shape \(2,\)"),
    ],
)
def test_invalid_weights_and_groups_are_rejected_by_name(arguments, message):
    with pytest.raises(ValueError, match=message):
        AMLClassifier().fit([[1], [2], [3]], [0, 1, 1], **arguments)


def test_groups_prevent_overconfidence_from_leakage():
    rng, patient_ids = np.random.default_rng(0), np.arange(400) // 10
    X = rng.normal(size=(40, 6))[patient_ids] + 0.3 * rng.normal(size=(400, 6))
    y, X_new = patient_ids % 2, rng.normal(size=(300, 6))
    ungrouped, grouped = (
        AMLClassifier().fit(X, y, groups=groups).predict_proba(X_new).max(axis=1).mean()
        for groups in (None, patient_ids)
    )
    assert grouped < 0.68
    assert ungrouped > 0.8


def test_weights_and_groups_support_metadata_routing():
    metadata = {"groups": np.arange(120) // 4, "sample_weight": np.arange(120.0) % 2}
    X, y = X_TRAIN[:120], Y_TRAIN[:120]
    with sklearn.config_context(enable_metadata_routing=True):
        classifier = AMLClassifier().set_fit_request(sample_weight=True, groups=True)
        classifier.set_score_request(sample_weight=False)
        results = cross_validate(
            classifier, X, y, cv=GroupKFold(2), params=metadata, return_estimator=True
        )
    assert [fitted.model_.task.n_training_rows for fitted in results["estimator"]] == [30, 30]
