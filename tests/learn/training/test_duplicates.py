"""Duplicate rows count once, except in a low-cardinality table, and they share a fold."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss

from aml_learn import AMLClassifier
from aml_learn.training.config import PRESETS, DuplicateConfig, RepeatConfig
from aml_learn.training.folds import NO_FOLD, assign_folds
from tests.helpers.noisy_labels import X_TRAIN, Y_TRAIN, compute_test_loss

BINARY_GRID = np.array(list(itertools.product([0, 1], repeat=3)))


def test_repeating_every_row_does_not_change_loss():
    repeated_loss = compute_test_loss(np.tile(X_TRAIN, (5, 1)), np.tile(Y_TRAIN, 5))
    assert repeated_loss == pytest.approx(compute_test_loss(X_TRAIN, Y_TRAIN))


def test_repeats_with_some_conflicts_are_observations():
    rows = np.concatenate([np.arange(400), np.arange(160), np.arange(80), np.arange(30)])
    y = np.concatenate([Y_TRAIN[rows[:-30]], 1 - Y_TRAIN[:30]])
    as_copies = DuplicateConfig(repeats=RepeatConfig(min_clustered_conflict_fraction=1))
    loss, loss_as_copies = (
        log_loss(
            Y_TRAIN[30:160],
            AMLClassifier(preset).fit(X_TRAIN[rows], y).predict_proba(X_TRAIN[30:160]),
        )
        for preset in ("fast", replace(PRESETS["fast"], duplicates=as_copies))
    )
    assert loss < 0.8 * loss_as_copies


@pytest.mark.parametrize("cause", ["oversampling", "survey weights"])
def test_copies_beside_some_conflicts_do_not_cause_overconfidence(cause):
    rows = np.concatenate([np.arange(400), np.arange(40)])
    X, y = X_TRAIN[rows], np.concatenate([Y_TRAIN, 1 - Y_TRAIN[:40]])
    if cause == "oversampling":
        counts = np.where((y == np.bincount(y).argmin()) & (np.arange(440) % 4 > 0), 2, 1)
    else:
        counts = np.random.default_rng(0).integers(1, 6, 440)
    loss = compute_test_loss(X.repeat(counts, axis=0), y.repeat(counts), "fast")
    assert loss < 1.1 * compute_test_loss(X, y, "fast")


def test_near_duplicates_do_not_cause_overconfidence():
    rows = np.arange(2000) % 400
    noise = 0.01 * X_TRAIN.std(axis=0) * np.random.default_rng(0).normal(size=(2000, 12))
    loss = compute_test_loss(X_TRAIN[rows] + noise, Y_TRAIN[rows])
    assert loss < 1.1 * compute_test_loss(X_TRAIN, Y_TRAIN)


@pytest.mark.parametrize("column_count", [1, 12])
def test_oversampled_noise_gives_low_confidence(column_count):
    rng = np.random.default_rng(0)
    rows = np.repeat(np.arange(100), rng.integers(20, 60, 100))
    X, X_new = rng.normal(size=(2, 100, column_count))
    probabilities = AMLClassifier().fit(X[rows], rows % 2).predict_proba(X_new)
    assert probabilities.max(axis=1).mean() < 0.62


def test_frequent_rows_of_nested_categories_all_count():
    rng = np.random.default_rng(0)
    towns = np.array([[f"town {index}", f"region {index % 5}"] for index in range(60)])
    labels, rows = rng.integers(2, size=60), rng.integers(60, size=3000)
    probabilities = AMLClassifier().fit(towns[rows], labels[rows]).predict_proba(towns)[:, 1]
    assert_allclose(probabilities, labels, atol=0.1)


def test_bootstrap_sample_does_not_cause_overconfidence():
    rows = np.random.default_rng(0).integers(0, 400, 400)
    loss = compute_test_loss(X_TRAIN[rows], Y_TRAIN[rows])
    assert loss < 1.1 * compute_test_loss(X_TRAIN, Y_TRAIN)


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize(
    "true_probabilities",
    [np.array([0.1, 0.8, 0.3, 0.6, 0.9, 0.2, 0.7, 0.4]), BINARY_GRID.sum(axis=1) % 2],
    ids=["noisy", "deterministic"],
)
def test_equal_rows_of_low_cardinality_table_all_count(preset, true_probabilities):
    rng = np.random.default_rng(0)
    rows = rng.integers(0, 8, 3000)
    y = rng.random(3000) < true_probabilities[rows]
    frequencies = np.bincount(rows, y) / np.bincount(rows)
    probabilities = AMLClassifier(preset).fit(BINARY_GRID[rows], y).predict_proba(BINARY_GRID)[:, 1]
    assert_array_equal(probabilities > 0.5, frequencies > 0.5)
    # The paper's atoms separate only majority labels, so rows with the same majority can merge.
    assert_allclose(probabilities, frequencies, atol=0.02 if preset == "default" else 0.2)


@pytest.mark.parametrize(
    ("seed", "row_count"), [(0, 3000), (1, 3000), (2, 3000), (3, 3000), (1, 100_000)]
)
def test_rows_with_same_majority_keep_their_own_probabilities(seed, row_count):
    rng = np.random.default_rng(seed)
    true_probabilities, rows = rng.random(8), rng.integers(8, size=row_count)
    y = rng.random(row_count) < true_probabilities[rows]
    probabilities = AMLClassifier().fit(BINARY_GRID[rows], y).predict_proba(BINARY_GRID)[:, 1]
    assert_allclose(probabilities, np.bincount(rows, y) / np.bincount(rows), atol=0.02)


def test_folds_keep_groups_together_and_never_hold_out_rare_class():
    group_ids = np.arange(84) // 2
    strata = np.repeat(np.arange(3, dtype=np.int32), [40, 40, 4])
    folds = assign_folds(group_ids, strata.astype(float), strata, n_folds=4, seed=0)
    assert_array_equal(folds[::2], folds[1::2])
    assert np.bincount(folds[strata == 0]).tolist() == [10] * 4
    assert np.bincount(folds[strata == 1]).tolist() == [10] * 4
    assert (folds[strata == 2] == NO_FOLD).all()
