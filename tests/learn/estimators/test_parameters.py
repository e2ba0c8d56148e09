"""The effect and the validation of the classifier's parameters."""

from dataclasses import asdict

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError

from aml_learn import AMLClassifier, AMLRegressor, AtomTransformer
from aml_learn.training import TrainingParameters

IRIS_X, IRIS_Y = load_iris(return_X_y=True)


def test_the_constructors_have_the_defaults_of_training():
    defaults = asdict(TrainingParameters())
    assert AMLClassifier().get_params() == AtomTransformer().get_params() == defaults
    assert AMLRegressor().get_params().items() <= defaults.items()


@pytest.mark.parametrize(
    "X",
    [
        [[1.0, 4, "a"], [2.0, 1, "b"], [None, 2, "a"], [3.0, 0, None], [0.5, 3, "b"]],
        np.random.default_rng(0).random((5, 2, 2)) > 0.5,
    ],
    ids=["table", "images"],
)
def test_both_engines_give_the_same_classifier(classifier, X):
    y = [0, 1, 2, 1, 0]
    fast = classifier.set_params(embedding="plain", random_state=3).fit(X, y)
    reference = clone(fast).set_params(engine="ref").fit(X, y)
    assert len(fast.atoms_) > 2
    assert list(reference.atoms_) == list(fast.atoms_)
    assert_array_equal(reference.predict_proba(X), fast.predict_proba(X))


def test_the_seed_determines_the_atoms(classifier):
    first, repeated, other = (
        clone(classifier).set_params(random_state=seed).fit(IRIS_X, IRIS_Y).atoms_
        for seed in (1, 1, 2)
    )
    assert first == repeated != other


def test_the_misses_readout_scores_by_miss_counts(classifier):
    classifier.set_params(readout="misses").fit(IRIS_X, IRIS_Y)
    scores, explanations = (
        classifier.decision_function(IRIS_X[::10]),
        classifier.explain(IRIS_X[::10]),
    )
    counts = np.array([list(explanation.misses.values()) for explanation in explanations])
    assert_array_equal(scores, counts * (scores.min() / counts.max()))
    assert scores.min() < 0
    assert classifier.score(IRIS_X, IRIS_Y) == 1


@pytest.mark.parametrize("n_levels", [2, 5])
def test_n_levels_sets_the_number_of_distinguishable_values(n_levels):
    X = np.arange(100.0)[:, None]
    classifier = AMLClassifier("paper", n_levels=n_levels).fit(X, X[:, 0] > 50)
    thresholds = [name for name in classifier.atoms_.signature.names if ">" in name]
    assert len(thresholds) == n_levels - 1


def test_class_weights_move_the_decision_boundary(classifier):
    rng = np.random.default_rng(0)
    y = np.arange(600) % 10 == 0
    X = rng.normal(size=(600, 2)) + y[:, None]
    low, default, high = (
        classifier.set_params(class_weight=weights).fit(X[:300], y[:300]).predict(X[300:]).sum()
        for weights in ({True: 1e-3}, None, {True: 1e3})
    )
    assert low < default < high


def test_progress_is_written_to_standard_error(classifier, capsys):
    classifier.set_params(verbose=True).fit(IRIS_X, IRIS_Y)
    stdout, stderr = capsys.readouterr()
    assert not stdout
    assert "100%" in stderr


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"preset": "best"}, "preset must be 'default' or 'fast' or 'paper'"),
        ({"engine": None}, "engine must be"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"n_levels": 8}, "n_levels.*paper"),
        ({"n_levels": 1, "preset": "paper"}, "n_levels"),
        ({"random_state": -1}, "random_state"),
        ({"class_weight": "even"}, "class_weight must be"),
        ({"class_weight": {"0": 2}}, "'0', which is not a class"),
        ({"class_weight": {0: -1}}, "weight of class 0"),
        ({"class_weight": {0: 0, 1: 0, 2: 0}}, "above zero"),
        ({"class_weight": "balanced", "readout": "misses"}, "needs readout"),
    ],
)
def test_invalid_parameters_are_rejected_by_fit(parameters, message):
    classifier = AMLClassifier(**parameters)
    with pytest.raises(ValueError, match=message):
        classifier.fit(IRIS_X, IRIS_Y)
    with pytest.raises(NotFittedError):
        classifier.predict(IRIS_X)
