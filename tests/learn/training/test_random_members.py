"""The members whose atoms grow on random labels, and the relevances that guide them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from sklearn.metrics import root_mean_squared_error

from aml_learn import AMLClassifier, AMLRegressor, load
from aml_learn.training.config import RelevanceConfig
from aml_learn.training.config.random_members import REGRESSION_RANDOM_MEMBERS
from aml_learn.training.relevance import compute_marginal_loss, fit_relevances
from tests.helpers.presets import LABEL_GROWN_PRESET, replace_random_members

X = np.random.default_rng(0).uniform(-1, 1, (1300, 5))
Y = np.sin(4 * X[:, 0] * X[:, 1]) + np.cos(3 * (X[:, 1] + X[:, 2]))


def test_marginal_loss_gradient_equals_finite_differences():
    parameters, points, targets = np.linspace(-1, 0.5, 6), X[:30], X[30:60, :2]
    _, gradient = compute_marginal_loss(parameters, points, targets)
    expected = approx_fprime(parameters, lambda p: compute_marginal_loss(p, points, targets)[0])
    assert_allclose(gradient, expected, atol=1e-4)


def test_unused_inputs_have_low_relevance():
    relevances = fit_relevances(X[:200], Y[:200, None], RelevanceConfig())
    assert relevances[:3].min() > 3 * relevances[3:].max()


def test_random_members_reduce_error_on_smooth_target():
    error, error_without = (
        root_mean_squared_error(
            Y[300:], AMLRegressor(preset=preset).fit(X[:300], Y[:300]).predict(X[300:])
        )
        for preset in ("default", LABEL_GROWN_PRESET)
    )
    assert error < 0.8 * error_without


def test_random_labels_give_low_confidence():
    classifier = AMLClassifier().fit(X[:120], np.arange(120) % 2)
    assert classifier.predict_proba(X[120:]).max(axis=1).mean() < 0.6


def test_engines_give_same_model():
    preset = replace(
        replace_random_members(replace(REGRESSION_RANDOM_MEMBERS, min_rows=0)), n_folds=2
    )
    fast, reference = (
        AMLRegressor(preset=preset, engine=engine).fit(X[:14, :2].round(), Y[:14]).model_
        for engine in ("fast", "ref")
    )
    assert fast.atoms == reference.atoms
    assert_array_equal(fast.weights, reference.weights)


def test_worker_count_does_not_change_model():
    serial, parallel = (AMLRegressor(n_jobs=n).fit(X[:100], Y[:100]).model_ for n in (1, 2))
    assert serial.atoms == parallel.atoms
    assert_array_equal(serial.weights, parallel.weights)


def test_plain_embedding_has_no_projections_or_smooth_thresholds():
    embedding = AMLRegressor(embedding="plain").fit(X[:100], Y[:100]).model_.embedding
    assert not len(embedding.layout.projections) and not embedding.conditions.width.any()


def test_model_of_mixed_table_is_saved_and_explained(tmp_path):
    frame = pd.DataFrame(X[:150, :3], columns=list("abc")).assign(
        constant=1.0, color=np.array(["red", "blue", None])[np.arange(150) % 3]
    )
    frame.loc[::4, "a"] = np.nan
    regressor = AMLRegressor().fit(frame, Y[:150])
    regressor.save(tmp_path / "model.aml")
    assert_array_equal(load(tmp_path / "model.aml").predict(frame), regressor.predict(frame))
    contributions = regressor.contributions(frame[:8])
    assert_allclose(np.sum(contributions, axis=1), regressor.predict(frame[:8]), atol=1e-3)


@pytest.mark.parametrize("column", [np.ones(80), np.arange(80) == 0], ids=["constant", "one-row"])
def test_uninformative_columns_give_class_frequencies(column):
    table, y = np.column_stack([column, column]).astype(float), np.arange(80) % 4 == 1
    assert_allclose(AMLClassifier().fit(table, y).predict_proba(table[1:])[:, 1], 0.25, atol=0.05)
