"""Automatic relevance determination: a Gaussian process with one length scale per input."""

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.lapack import dtrtri
from scipy.optimize import minimize

from aml_learn.arrays import Floats, round_significand
from aml_learn.training.config import RelevanceConfig

RELEVANCE_BITS = 6
"""Relevances are rounded, so that they are equal on every CPU."""


def fit_relevances(points: Floats, targets: Floats, config: RelevanceConfig) -> Floats:
    """Return the inverse length scale of each column of `points`, shaped (n_rows, n_inputs).

    They maximize the penalized marginal likelihood of `targets`, shaped (n_rows, n_outputs).
    """
    input_count = points.shape[1]
    targets = targets - targets.mean(axis=0)
    if not input_count or not targets.any():
        return np.ones(input_count)
    initial_log = np.log(config.initial_norm / np.sqrt(input_count))

    def compute_penalized_loss(log_parameters: Floats) -> tuple[float, Floats]:
        loss, gradient = compute_marginal_loss(log_parameters, points, targets)
        log_relevances = log_parameters[:-1]
        spread, shift = log_relevances - log_relevances.mean(), log_relevances.mean() - initial_log
        loss += (config.spread_penalty * spread @ spread + config.mean_penalty * shift**2) / 2
        gradient[:-1] += config.spread_penalty * spread + config.mean_penalty * shift / input_count
        return loss, gradient

    result = minimize(
        compute_penalized_loss,
        np.append(np.full(input_count, initial_log), np.log(config.initial_noise)),
        jac=True,
        bounds=[config.log_bounds] * (input_count + 1),
        options={"maxfun": config.max_evaluations},
    )
    return round_significand(np.exp(result.x[:-1]), RELEVANCE_BITS)


def compute_marginal_loss(
    log_parameters: Floats, points: Floats, targets: Floats
) -> tuple[float, Floats]:
    """Return the negative log marginal likelihood per output, up to a constant, and its gradient.

    `log_parameters` has the log of each input's relevance, then of the noise-to-signal ratio. The
    kernel is Matérn 3/2, and the signal variance takes its maximum likelihood value.
    """
    scaled, noise = points * np.exp(log_parameters[:-1]), np.exp(log_parameters[-1])
    kernel, decay = _compute_matern_kernel(scaled)
    kernel[np.diag_indices_from(kernel)] += noise
    precision, half_log_determinant = _invert_positive_definite(kernel)
    duals = precision @ targets
    fit_term = (duals * targets).sum()
    loss = len(points) / 2 * np.log(fit_term) + half_log_determinant

    # This is minus twice the gradient of the loss in the kernel matrix.
    sensitivity = duals @ duals.T * (len(points) / fit_term) - precision
    pair_weights = sensitivity * decay
    laplacian_product = pair_weights.sum(axis=1, keepdims=True) * scaled - pair_weights @ scaled
    relevance_gradient = (scaled * laplacian_product).sum(axis=0)
    return float(loss), np.append(relevance_gradient, -noise * np.trace(sensitivity) / 2)


def _compute_matern_kernel(points: Floats) -> tuple[Floats, Floats]:
    """Return (1 + d) × exp(-d) and exp(-d), for the distance d between each two `points`."""
    squared_norms = (points**2).sum(axis=1)
    squared_distances = squared_norms[:, None] + squared_norms - 2 * points @ points.T
    distances = np.sqrt(squared_distances.clip(min=0))
    decay = np.exp(-distances)
    return (1 + distances) * decay, decay


def _invert_positive_definite(matrix: Floats) -> tuple[Floats, float]:
    """Return the inverse of `matrix`, and half the log of its determinant."""
    factor = cholesky(matrix)
    inverse_factor, _ = dtrtri(factor)
    return inverse_factor @ inverse_factor.T, float(np.log(factor.diagonal()).sum())
