"""Probabilities stay calibrated with few rows, with noise and with missing values."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_wine
from sklearn.metrics import log_loss

from aml_learn import AMLClassifier, AMLRegressor, UnseenWarning
from aml_learn.training import create_task
from aml_learn.training.calibration import fit_blend_coefficients
from aml_learn.training.config import BlendingConfig
from aml_learn.training.training_set import TrainingSet
from tests.helpers.noisy_labels import X_TRAIN, Y_TRAIN, compute_test_loss
from tests.helpers.presets import LABEL_GROWN_PRESET

GRID = pd.DataFrame(itertools.product(*["abcd"] * 4), columns=list("pqrs"))
RATING = np.where(GRID.p == "a", "bad", np.where((GRID.q == "b") & (GRID.r < "c"), "best", "fair"))


def test_log_loss_is_close_to_that_of_true_probabilities():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 5))
    true_probabilities = 1 / (1 + np.exp(-2 * X[:, 0] - X[:, 1]))
    y = rng.random(6000) < true_probabilities
    probabilities = AMLClassifier().fit(X[:1000], y[:1000]).predict_proba(X[1000:])[:, 1]
    assert log_loss(y[1000:], probabilities) < log_loss(y[1000:], true_probabilities[1000:]) + 0.04


def test_paper_preset_is_calibrated():
    """Its atoms grow on the true labels, so the baseline is the members whose atoms do too."""
    baseline_loss = compute_test_loss(X_TRAIN, Y_TRAIN, LABEL_GROWN_PRESET)
    assert compute_test_loss(X_TRAIN, Y_TRAIN, "paper") < 1.1 * baseline_loss


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_few_rows_of_noise_give_low_confidence(preset):
    rng, confidences = np.random.default_rng(0), []
    for row_count in [20, 30, 40, 50, 60] * 2:
        X, y = rng.normal(size=(row_count, 10)), np.arange(row_count) % 2
        probabilities = AMLClassifier(preset).fit(X, y).predict_proba(rng.normal(size=(200, 10)))
        confidences.append(probabilities.max(axis=1).mean())
    assert np.mean(confidences) < 0.6


def test_blending_undoes_overconfidence_and_ignores_noise():
    rng = np.random.default_rng(0)
    true_scores = 2 * rng.normal(size=(5000, 3))
    labels = (true_scores + rng.gumbel(size=true_scores.shape)).argmax(axis=1)
    scores = np.stack([4 * true_scores, rng.normal(size=true_scores.shape)])
    task, y = create_task(labels, 5000, is_regression=False)
    validation_set = TrainingSet(
        layout=None, table=None, task=task, y=y, sample_weight=np.ones(5000), folds=None
    )
    coefficients = fit_blend_coefficients(scores, validation_set, np.zeros(3), BlendingConfig())
    assert_allclose(coefficients, [0.25, 0], atol=0.03)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_missing_and_unseen_values_are_averaged_over(preset):
    classifier = AMLClassifier(preset).fit(GRID, RATING)
    rows = [[None, "c", "a", "a"], ["new", "c", "a", "a"], [None] * 4]
    with pytest.warns(UnseenWarning, match="'p'"):
        probabilities = classifier.predict_proba(pd.DataFrame(rows, columns=GRID.columns))
    class_fractions = np.unique(RATING, return_counts=True)[1] / len(GRID)
    assert_allclose(probabilities[:2], [[0.25, 0, 0.75]] * 2, atol=0.03)
    assert_allclose(probabilities[2], class_fractions, atol=1e-6)


def test_imputed_rows_have_low_loss_and_do_not_depend_on_other_rows():
    X, y = load_wine(return_X_y=True)
    classifier = AMLClassifier().fit(X[::2], y[::2])
    incomplete = np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X)[1::2]
    probabilities = classifier.predict_proba(incomplete)
    assert log_loss(y[1::2], probabilities) < 0.25
    single_rows = [classifier.predict_proba(row[None])[0] for row in incomplete[:9]]
    assert_array_equal(probabilities[:9], single_rows)


@pytest.mark.filterwarnings("ignore::aml_learn.OutOfRangeWarning")
@pytest.mark.parametrize("is_categorical", [False, True])
def test_few_missing_training_values_cost_little(is_categorical):
    errors = {0: [], 4: []}
    for seed, missing_count in itertools.product(range(6), errors):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(rng.normal(size=(350, 3)))
        y = 8 * (X[0] > 0) + X[1] + 0.5 * rng.normal(size=350)
        X[0] = np.where(X[0] > 0, "high", "low") if is_categorical else 8.0 * (X[0] > 0)
        X.iloc[:missing_count, 0] = None
        predictions = AMLRegressor().fit(X[:50], y[:50]).predict(X[50:])
        errors[missing_count].append(np.sqrt(np.mean((predictions - y[50:]) ** 2)))
    assert np.mean(errors[4]) < 1.1 * np.mean(errors[0])


def test_missingness_seen_in_training_is_informative():
    X = np.random.default_rng(0).normal(size=(200, 3))
    y = np.arange(200) % 4 == 0
    X[y, 0] = np.nan
    probabilities = AMLClassifier().fit(X, y).predict_proba([[np.nan, 0, 0], [0, 0, 0]])[:, 1]
    assert_allclose(probabilities, [1, 0], atol=0.05)
