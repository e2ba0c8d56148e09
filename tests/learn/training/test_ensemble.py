"""The default preset: the properties of its atoms and scores, and its accuracy in hard cases."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_digits, make_classification
from sklearn.metrics import recall_score

import aml_fast
from aml_learn import AMLClassifier
from aml_learn.training import PRESETS, ensemble, pipeline, pruning
from aml_learn.training.statistics import sample_stratified
from aml_spec import verify
from tests.helpers.presets import LABEL_GROWN_PRESET

N_FOLDS = PRESETS["default"].n_folds


@pytest.fixture
def ensemble_calls(monkeypatch):
    """The arguments of each call that the pipeline makes to `fit_ensemble`."""
    calls = []

    def record_call(*arguments):
        calls.append(arguments)
        return ensemble.fit_ensemble(*arguments)

    monkeypatch.setattr(pipeline, "fit_ensemble", record_call)
    return calls


def test_grown_atoms_are_verified_models(monkeypatch):
    results, cover = [], aml_fast.cover

    def record_cover(theory, atom_count, seed):
        atoms = cover(theory, atom_count, seed)
        results.append((theory, atoms))
        return atoms

    monkeypatch.setattr(aml_fast, "cover", record_cover)
    X, y = load_breast_cancer(return_X_y=True)
    AMLClassifier().fit(X[::8], y[::8])
    for theory, atoms in results:
        verify(atoms, theory)
    assert len(results) >= N_FOLDS


def test_long_atoms_violate_positives_in_at_most_one_fold(ensemble_calls):
    """This holds for atoms that grew on the true labels, and not for those of random labels."""
    X, y = load_breast_cancer(return_X_y=True)
    model = AMLClassifier(LABEL_GROWN_PRESET).fit(X[::4], y[::4]).model_
    [(training_set, *_)] = ensemble_calls
    embedding = model.embedding.with_hard_thresholds()
    rule_values = embedding.compute_quantized_rule_values(model.rules, training_set.table)
    is_missed = rule_values[:, : len(model.atoms)] > 0
    is_violated = is_missed & model.excluded_classes.T[training_set.strata]
    violated_fold_counts = sum(
        is_violated[training_set.folds == fold].any(axis=0) for fold in range(N_FOLDS)
    )
    is_long = np.diff(model.rules.indptr) > 1
    assert is_long.sum() > 100
    assert violated_fold_counts[is_long].max() == 1


def test_scores_with_hard_thresholds_are_linear_in_misses():
    digits = load_digits()
    classifier = AMLClassifier(embedding="plain").fit(digits.images[:200], digits.target[:200])
    images, model = digits.images[200:800], classifier.model_
    table = model.embedding.layout.to_table(model.schema.transform(images))
    bits = model.atoms.find_missed_bits(
        aml_fast.Levels(model.embedding.compute_levels(table))
    ).view(np.uint8)
    misses = np.unpackbits(bits, axis=1, count=len(images), bitorder="little").T
    expected = misses @ model.weights + model.bias
    assert_allclose(classifier.decision_function(images), expected, atol=1e-3)


def test_scores_with_smooth_thresholds_are_linear_in_clause_products():
    X, y = load_breast_cancer(return_X_y=True)
    classifier = AMLClassifier().fit(X[::4], y[::4])
    model = classifier.model_
    [(_, feature_values)] = model.embedding.iter_feature_chunks(model.schema.transform(X[:100]))
    clauses = model.embedding.clause_evaluator.evaluate_clauses(feature_values).astype(float)
    rule_values = np.array(
        [clauses[model.get_rule_constants(atom)].prod(axis=0) for atom in range(len(model.atoms))]
    )
    assert ((rule_values > 0.1) & (rule_values < 0.9)).any()
    expected = np.diff(rule_values.T @ model.weights + model.bias)[:, 0]
    assert_allclose(classifier.decision_function(X[:100]), expected, atol=1e-4)


def test_out_of_fold_scores_do_not_depend_on_labels_of_their_fold(monkeypatch, ensemble_calls):
    recorded_scores = []

    def record_scores(scores, *_):
        recorded_scores.append(scores)
        return np.ones(len(scores))

    monkeypatch.setattr(ensemble, "fit_blend_coefficients", record_scores)
    AMLClassifier().fit(*load_breast_cancer(return_X_y=True))
    [(training_set, *other_arguments)] = ensemble_calls
    rows = np.flatnonzero(training_set.folds == 0)
    shuffled_y = training_set.y.copy()
    shuffled_y[rows] = np.random.default_rng(0).permutation(shuffled_y[rows])
    ensemble.fit_ensemble(replace(training_set, y=shuffled_y), *other_arguments)
    original, shuffled = recorded_scores
    assert_array_equal(original[:, rows], shuffled[:, rows])
    assert not np.array_equal(original, shuffled)


def test_stratified_sample_keeps_all_rows_of_rare_class():
    labels = np.repeat([0, 1], [9980, 20]).astype(np.int32)
    rows = sample_stratified(labels, 1000, np.random.default_rng(0))
    assert np.bincount(labels[rows]).tolist() == [998, 20]


def test_pruning_drops_atoms_within_variance_budget():
    weights, rule_variances = np.array([[10.0], [1], [2], [5], [3]]), np.array([1.0, 1, 1, 0, 1])
    keep_mask = pruning.select_atoms_by_variance(weights, rule_variances, max_dropped_fraction=0.05)
    assert keep_mask.tolist() == [True, False, True, False, True]


def test_accuracy_with_20_percent_label_noise():
    X, y = load_breast_cancer(return_X_y=True)
    noisy_y = y ^ (np.random.default_rng(0).random(len(y)) < 0.2)
    assert AMLClassifier().fit(X[::2], noisy_y[::2]).score(X[1::2], y[1::2]) > 0.9


def test_class_weight_raises_recall_of_rare_class():
    X, y = make_classification(12_000, weights=[0.99], flip_y=0, class_sep=1.5, random_state=0)
    unweighted, balanced = (
        recall_score(y[2000:], classifier.fit(X[:2000], y[:2000]).predict(X[2000:]))
        for classifier in (AMLClassifier(), AMLClassifier(class_weight="balanced"))
    )
    assert balanced > unweighted > 0.2


def test_accuracy_with_100_classes():
    rng = np.random.default_rng(0)
    y = np.arange(1000) % 100
    X = rng.normal(size=(100, 10))[y] + 0.2 * rng.normal(size=(1000, 10))
    assert AMLClassifier().fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.9


def test_accuracy_with_2_informative_columns_of_500():
    X = np.random.default_rng(0).normal(size=(600, 500))
    y = X[:, 7] + X[:, 300] > 0
    assert AMLClassifier().fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.85


def test_miss_count_readout_fits_consistent_training_rows_exactly():
    X, y = make_classification(150, n_informative=4, n_classes=3, random_state=0)
    assert AMLClassifier(readout="misses").fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("engine", ["fast", "ref"])
def test_dropped_negatives_are_counted_over_all_rows(engine):
    X, y = [[0], [0], [1], [2], [2], [3]], [0, 1, 0, 1, 1, 1]
    assert AMLClassifier(engine=engine).fit(X, y).dropped_negatives_ == 2
    assert AMLClassifier(engine=engine).fit(X[1:4], y[1:4]).dropped_negatives_ == 0
