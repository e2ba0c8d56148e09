"""The member of long, specific atoms, which a table gets if its rows repeat as observations."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from aml_learn import AMLClassifier
from aml_learn.training.config.random_members import CLASSIFICATION_RANDOM_MEMBERS
from tests.helpers.noisy_labels import X_TEST, X_TRAIN, Y_TEST, Y_TRAIN, compute_test_loss
from tests.helpers.presets import replace_random_members

WITHOUT_SPECIFIC_ATOMS = replace_random_members(
    replace(CLASSIFICATION_RANDOM_MEMBERS, min_repeats_for_specific=np.inf)
)


def test_specific_atoms_reduce_loss_on_repeated_observations():
    rng = np.random.default_rng(0)
    # The probability of a distinct row says nothing about those of its neighbors.
    distinct_rows, probabilities = rng.normal(size=(500, 4)), rng.choice([0.1, 0.9], 500)
    indices = rng.integers(500, size=4000)
    X, y = distinct_rows[indices], rng.random(4000) < probabilities[indices]
    loss, loss_without = (
        log_loss(y[2000:], AMLClassifier(preset).fit(X[:2000], y[:2000]).predict_proba(X[2000:]))
        for preset in ("default", WITHOUT_SPECIFIC_ATOMS)
    )
    assert loss < 0.97 * loss_without


@pytest.fixture(scope="module")
def loss_without_copies():
    return compute_test_loss(X_TRAIN, Y_TRAIN)


@pytest.mark.parametrize(
    ("counts", "log_odds_shift"),
    [
        (np.full(400, 2), 0),
        (np.where(np.arange(400) < 200, 3, 1), 0),
        (np.where(Y_TRAIN == 1, 3, 1), np.log(3)),
    ],
    ids=["all-copied", "half-copied", "one-class-oversampled"],
)
def test_copies_do_not_cause_overconfidence(counts, log_odds_shift, loss_without_copies):
    """Oversampling a class is meant to shift its log-odds, so that shift is subtracted."""
    classifier = AMLClassifier().fit(X_TRAIN.repeat(counts, axis=0), Y_TRAIN.repeat(counts))
    loss = log_loss(Y_TEST, expit(classifier.decision_function(X_TEST) - log_odds_shift))
    assert loss < 1.1 * loss_without_copies
