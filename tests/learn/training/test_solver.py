"""The readout solvers, against NumPy and scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge

import aml_fast
from aml_learn.kernels import round_up_to_block
from aml_learn.training import create_task
from aml_learn.training.config import SoftmaxConfig, SolverConfig
from aml_learn.training.paper_readout import fit_softmax_readout
from aml_learn.training.solver import DesignMatrix, ReadoutSolver, compute_miss_matrix

EXACT_CONFIG = SolverConfig(tolerance=0, default_epochs=100)


def make_atoms_and_levels(misses):
    """Return principal atoms, and levels that miss them as in `misses` (n_rows, n_atoms)."""
    signature = aml_fast.Signature(misses.shape[1])
    return aml_fast.Atomization(signature, signature.principal_atoms), (~misses).astype(np.uint8)


def make_design(misses, dense_rule_count):
    dense = np.zeros((len(misses), round_up_to_block(dense_rule_count)), np.uint8)
    dense[:, :dense_rule_count] = 255 * misses[:, :dense_rule_count]
    if dense_rule_count == misses.shape[1]:
        return DesignMatrix.from_dense(dense, dense_rule_count)
    sparse = compute_miss_matrix(*make_atoms_and_levels(misses[:, dense_rule_count:]))
    return DesignMatrix(dense, dense_rule_count, sparse)


@pytest.mark.parametrize(
    ("row_count", "atom_count", "class_count"),
    [(1, 1, 1), (63, 513, 2), (65, 64, 3), (513, 70, 17)],
)
def test_miss_matrix_products_equal_dense_products(row_count, atom_count, class_count):
    rng = np.random.default_rng(row_count)
    misses = rng.random((row_count, atom_count)) < 0.3
    weights = rng.integers(-9, 9, (atom_count, class_count)).astype(np.float32)
    matrix = compute_miss_matrix(*make_atoms_and_levels(misses))
    assert_array_equal(matrix.multiply_dense(weights), misses @ weights)
    assert_array_equal(matrix.sum_columns(np.ones(row_count)), misses.sum(axis=0))


@pytest.mark.parametrize("dense_rule_count", [0, 15, 40])
@pytest.mark.parametrize("output_count", [1, 2, 3])
def test_solver_finds_regularized_optimum(dense_rule_count, output_count):
    rng = np.random.default_rng(0)
    misses, sample_weight = rng.random((300, 40)) < 0.25, rng.choice([0, 1, 2.0], 300)
    noisy = misses @ rng.normal(size=(40, output_count)) + rng.gumbel(size=(300, output_count))
    y = noisy[:, 0] - noisy.mean() if output_count == 1 else noisy.argmax(axis=1).astype(float)
    design, prior = make_design(misses, dense_rule_count), np.zeros(output_count)
    solver = ReadoutSolver(design, y, sample_weight, prior, alpha=0.5, config=EXACT_CONFIG)
    weights, bias = solver.fit_readout(rng)
    scores = misses @ weights + bias
    assert_allclose(solver.compute_scores(np.arange(300)), scores, atol=1e-3)

    X = (misses - misses.mean(axis=0)) / np.sqrt(misses.var(axis=0).sum())
    X = np.column_stack([X, np.full(300, np.sqrt(EXACT_CONFIG.bias_inverse_penalty))])
    if output_count == 1:
        expected = Ridge(0.5, fit_intercept=False).fit(X, y, sample_weight).predict(X)
        assert_allclose(scores[:, 0], expected, atol=1e-3)
    else:
        # Each of two classes has its own weights, where scikit-learn has only their difference.
        alpha = 0.25 if output_count == 2 else 0.5
        reference = LogisticRegression(alpha=alpha, tol=1e-8, fit_intercept=False)
        expected = reference.fit(X, y, sample_weight).predict_proba(X)
        assert_allclose(softmax(scores, axis=1), expected, atol=1e-3)


@pytest.mark.parametrize("class_count", [2, 5])
def test_margin_selects_ridge_regression_per_class(class_count):
    rng = np.random.default_rng(0)
    dense, y = rng.integers(0, 256, (80, 32), np.uint8), np.arange(80.0) % class_count
    design, prior = DesignMatrix.from_dense(dense, 32), np.zeros(class_count)
    solver = ReadoutSolver(design, y, np.ones(80), prior, alpha=1, margin=8, config=EXACT_CONFIG)
    weights = solver.fit_readout(rng).weights
    X, targets = dense / 255, 8 * (y[:, None] == np.arange(class_count))
    assert_allclose(weights, Ridge(X.var(axis=0).sum()).fit(X, targets).coef_.T, atol=0.02)
    assert np.abs(weights).max() > 0.5


def test_softmax_readout_reaches_target_loss_and_stops_on_conflicts():
    rng = np.random.default_rng(0)
    misses, labels = rng.random((60, 400)) < 0.2, rng.integers(0, 3, 60).astype(np.int32)
    task, _ = create_task(labels, 60, is_regression=False)

    def compute_row_losses():
        weights, bias = fit_softmax_readout(*make_atoms_and_levels(misses), labels, task)
        return -np.log(softmax(misses @ weights + bias, axis=1)[np.arange(60), labels])

    assert compute_row_losses().mean() < SoftmaxConfig().target_loss
    misses[1], labels[:2] = misses[0], [0, 1]
    row_losses = compute_row_losses()
    assert_allclose(row_losses[:2], np.log(2), atol=0.02)
    assert np.median(row_losses) < 0.01
