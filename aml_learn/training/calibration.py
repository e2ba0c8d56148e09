"""Coefficients fitted to out-of-fold scores: ensemble blending and temperature scaling."""

import numpy as np
from scipy.optimize import minimize, minimize_scalar

from aml_learn.arrays import Floats
from aml_learn.training.config import BlendingConfig
from aml_learn.training.training_set import TrainingSet

COEFFICIENT_RESOLUTION = 1024


def round_coefficients(coefficients: Floats | float) -> Floats:
    """Round to multiples of 1 / COEFFICIENT_RESOLUTION, so that every CPU gives the same."""
    return np.asarray(np.round(coefficients * COEFFICIENT_RESOLUTION) / COEFFICIENT_RESOLUTION)


def fit_blend_coefficients(
    scores: Floats, validation_set: TrainingSet, prior: Floats, config: BlendingConfig
) -> Floats:
    """Return the coefficients for which `prior + Σ coefficient × (scores - prior)` fits best.

    `scores` has shape (n_member_types, n_validation_rows, n_outputs).
    """
    uniform = np.full(len(scores), 1 / len(scores))
    total_weight = validation_set.sample_weight.sum()
    if not total_weight:
        return uniform
    deviations = np.ascontiguousarray((scores - prior).swapaxes(1, 2))
    flat_deviations = deviations.reshape(len(scores), -1)
    objective = validation_set.task.create_objective(validation_set.y, validation_set.sample_weight)
    alpha = config.alpha / total_weight

    def compute_penalized_loss(coefficients: Floats) -> tuple[float, Floats]:
        blended = (coefficients @ flat_deviations).reshape(deviations.shape[1:]) + prior[:, None]
        loss, score_gradient = objective(blended)
        centered = coefficients - coefficients.mean()
        gradient = flat_deviations @ score_gradient.ravel() + 2 * alpha * centered
        return loss + alpha * centered @ centered, gradient

    bounds = [(0.0, config.max_coefficient)] * len(scores)
    bounds[0] = (config.min_first_coefficient, config.max_coefficient)
    result = minimize(
        compute_penalized_loss, uniform, jac=True, bounds=bounds, tol=config.tolerance
    )
    return round_coefficients(result.x)


def fit_inverse_temperature(
    scores: Floats, validation_set: TrainingSet, log_bounds: tuple[float, float]
) -> float:
    """Return the positive factor on `scores`, shaped (n_rows, n_outputs), with the least loss."""
    if not validation_set.sample_weight.sum() or not scores.std(axis=1).any():
        return 1.0
    objective = validation_set.task.create_objective(validation_set.y, validation_set.sample_weight)

    def compute_loss(log_factor: float) -> float:
        loss, _ = objective(scores.T * np.exp(log_factor))
        return loss

    return float(np.exp(minimize_scalar(compute_loss, bounds=log_bounds).x))
