"""Compression drops many of a blend's rules, and barely changes its scores."""

from dataclasses import replace

import numpy as np
import pytest

from aml_learn import AMLClassifier, AMLRegressor
from aml_learn.training.config import CompressionConfig
from aml_learn.training.config.random_members import (
    CLASSIFICATION_RANDOM_MEMBERS,
    REGRESSION_RANDOM_MEMBERS,
)
from tests.helpers.presets import replace_random_members

RNG = np.random.default_rng(0)
X, X_NEW = RNG.uniform(-1, 1, (2, 600, 5))
Y = 2 * X[:, 0] + np.sin(4 * X[:, 1] * X[:, 2]) + X[:, 3] * X[:, 4] + 0.3 * RNG.normal(size=600)
TASKS = {
    "regression": (AMLRegressor, REGRESSION_RANDOM_MEMBERS, Y),
    "binary": (AMLClassifier, CLASSIFICATION_RANDOM_MEMBERS, Y > 0),
    "multiclass": (AMLClassifier, CLASSIFICATION_RANDOM_MEMBERS, np.digitize(Y, [-1, 1])),
}


def fit_estimator(task, kept_fraction, **parameters):
    """Return an estimator whose rules of several clauses keep `kept_fraction` of their cost."""
    estimator_type, random_members, y = TASKS[task]
    compression = CompressionConfig(kept_fraction=kept_fraction, min_cost=0)
    preset = replace_random_members(replace(random_members, compression=compression))
    return estimator_type(preset=preset, **parameters).fit(X, y)


def compute_scores(estimator, rows):
    return getattr(estimator, "decision_function", estimator.predict)(rows)


def assert_smaller_with_similar_scores(compressed, full):
    assert len(compressed.model_.atoms) < 0.6 * len(full.model_.atoms)
    expected = compute_scores(full, X_NEW)
    differences = compute_scores(compressed, X_NEW) - expected
    # Without the refit, the factor would be above 0.1.
    assert np.sqrt(np.mean(differences**2)) < 0.05 * expected.std()


@pytest.mark.parametrize("task", TASKS)
def test_fewer_rules_give_similar_scores_on_new_rows(task):
    assert_smaller_with_similar_scores(fit_estimator(task, 0.3), fit_estimator(task, 1))


# The target has no trend in columns 1 and 2, so their constraints are active.
@pytest.mark.filterwarnings("ignore::aml_learn.MonotonicityWarning")
@pytest.mark.parametrize("task", ["regression", "binary"])
def test_compressed_model_stays_monotonic(task):
    signs = [1, 1, -1, 0, 0]
    compressed, full = (fit_estimator(task, fraction, monotonic_cst=signs) for fraction in (0.3, 1))
    assert_smaller_with_similar_scores(compressed, full)
    for column in np.flatnonzero(signs):
        swept = X_NEW[:50].repeat(20, axis=0)
        swept[:, column] = np.tile(np.linspace(-0.99, 0.99, 20), 50)
        steps = np.diff(compute_scores(compressed, swept).reshape(50, 20))
        assert (signs[column] * steps).min() > -1e-5
