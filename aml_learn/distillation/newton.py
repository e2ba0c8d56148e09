"""The weights of a few rules, fitted by Newton's method under sign constraints.

A *design* has shape (1 + n_rules, n_rows): a row of ones, then each rule's values. *Weights* have
shape (n_margins, 1 + n_rules), with the bias first.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aml_learn.arrays import Floats
from aml_learn.tasks import Task
from aml_learn.training.config import NewtonConfig


class WeightFit(NamedTuple):
    """Weights, with the penalized loss there and its derivatives in each row's margins."""

    weights: Floats
    loss: float
    negative_gradient: Floats
    """Shape (n_margins, n_rows)."""
    hessian: Floats
    """The diagonal second derivatives, of shape (n_margins, n_rows)."""


@dataclass(frozen=True, kw_only=True)
class DistillationLoss:
    """The task's summed loss on soft targets, plus an L2 penalty on the rules' weights."""

    task: Task
    soft_targets: Floats
    """Probabilities or values, of shape (n_margins, n_rows)."""
    sample_weight: Floats
    config: NewtonConfig
    offsets: Floats | float = 0.0
    """The margins of the rules that are held fixed, of shape (n_margins, n_rows)."""

    def evaluate_weights(self, weights: Floats, design: Floats) -> WeightFit:
        """Return the loss and its derivatives at `weights`."""
        row_losses, gradient, hessian = self.task.compute_margin_loss(
            weights @ design + self.offsets, self.soft_targets
        )
        penalty = self.config.alpha / 2 * (weights[:, 1:] ** 2).sum()
        return WeightFit(
            weights=weights,
            loss=float(row_losses @ self.sample_weight + penalty),
            negative_gradient=gradient * -self.sample_weight,
            hessian=hessian * self.sample_weight,
        )

    def compute_penalty_hessian(self, weight_count: int) -> Floats:
        """Return the diagonal matrix that the penalty adds to the Hessian in the weights."""
        diagonal = np.full(weight_count, self.config.alpha)
        diagonal[0] = self.config.bias_alpha
        return np.diag(diagonal)

    def compute_weight_hessian(self, design: Floats, row_hessian: Floats) -> Floats:
        """Return the Hessian in one margin's weights, from its second derivative on each row."""
        loss_hessian: Floats = (design * row_hessian) @ design.T
        return loss_hessian + self.compute_penalty_hessian(len(design))


def fit_weights(
    loss: DistillationLoss,
    design: Floats,
    initial_weights: Floats,
    rule_signs: Floats,
    tolerance: float | None = None,
) -> WeightFit:
    """Minimize `loss`, until a step gains less than `tolerance` (default: the config's).

    `rule_signs` has the sign that each rule's weights must have, or 0 for either.
    """
    config, is_multiclass = loss.config, len(initial_weights) > 1
    tolerance = config.tolerance if tolerance is None else tolerance
    step_size = config.multiclass_step_size if is_multiclass else 1.0
    hessian_period = config.multiclass_hessian_period if is_multiclass else 1
    signs = np.append(0.0, rule_signs)
    fit = loss.evaluate_weights(_project_weights(initial_weights, signs), design)
    for iteration in range(config.max_iter):
        if iteration % hessian_period == 0:
            hessians = np.array([loss.compute_weight_hessian(design, row) for row in fit.hessian])
        step = _compute_newton_step(fit, design, hessians, signs, config.alpha)
        improved = _backtrack_step(loss, design, fit, step, step_size, signs)
        if improved is None:
            break
        gain, fit = fit.loss - improved.loss, improved
        if gain < tolerance:
            break
    return fit


def _project_weights(weights: Floats, signs: Floats) -> Floats:
    """Return `weights` with zero in place of each that has the wrong sign."""
    return np.where(weights * signs < 0, 0, weights)


def _compute_newton_step(
    fit: WeightFit, design: Floats, hessians: Floats, signs: Floats, alpha: float
) -> Floats:
    """Return each margin's Newton step, holding fixed the weights that are at an active bound."""
    descent = fit.negative_gradient @ design.T
    descent[:, 1:] -= alpha * fit.weights[:, 1:]
    is_free = (fit.weights != 0) | (descent * signs >= 0)
    free_hessians = np.where(is_free[:, None] & is_free[..., None], hessians, np.eye(len(design)))
    return np.asarray(np.linalg.solve(free_hessians, (descent * is_free)[..., None])[..., 0])


def _backtrack_step(
    loss: DistillationLoss,
    design: Floats,
    fit: WeightFit,
    step: Floats,
    step_size: float,
    signs: Floats,
) -> WeightFit | None:
    """Halve `step_size` until the step does not raise the loss. Returns None if it always does."""
    for _ in range(loss.config.max_step_halvings):
        weights = _project_weights(fit.weights + step_size * step, signs)
        candidate = loss.evaluate_weights(weights, design)
        if candidate.loss <= fit.loss:
            return candidate
        step_size /= 2
    return None
