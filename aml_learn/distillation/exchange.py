"""Selection from a pool of rules, by adding, dropping and swapping them on a quadratic loss.

Here index 0 is the bias, and rule i of the pool has index i + 1. A *move* removes one selected
index and adds one index. In either role, the bias stands for no rule.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aml_learn.arrays import Bytes, Floats, Indices
from aml_learn.distillation.newton import DistillationLoss, WeightFit
from aml_learn.training.config import ExchangeConfig

BIAS = 0
FLOAT32_INTEGER_RANGE = 2**23
"""Integers whose sum stays near this add exactly in float32, in whatever order a CPU uses."""
MIN_QUANTUM = 1e-30
GAIN_DECIMALS = 5
"""Gains are rounded, so that equal ones, as of a clause and its negation, tie on every CPU."""


class QuadraticLoss(NamedTuple):
    """For each margin, the loss `w @ gram @ w / 2 - w @ linear_term` in that margin's weights."""

    gram: Floats
    """Shape (n_margins, n_indices, n_indices)."""
    linear_term: Floats
    alpha: float

    @classmethod
    def from_fit(cls, loss: DistillationLoss, fit: WeightFit, design: Bytes) -> QuadraticLoss:
        """Expand `loss` to second order at `fit`, whose rules are the first ones of `design`."""
        values = design.astype(np.float32)
        gram = np.array([_compute_exact_gram(values, row_hessian) for row_hessian in fit.hessian])
        quantum = np.abs(fit.negative_gradient).sum() / FLOAT32_INTEGER_RANGE + MIN_QUANTUM
        quantized_gradient = np.round(fit.negative_gradient / quantum).astype(np.float32)
        descent = (quantized_gradient @ values.T).astype(np.float64) * quantum
        fitted_gram = gram[..., : fit.weights.shape[1]]
        return cls(
            gram=gram + loss.compute_penalty_hessian(len(design)),
            linear_term=descent + (fitted_gram @ fit.weights[..., None])[..., 0],
            alpha=loss.config.alpha,
        )

    def evaluate_moves(self, selected: list[int], signs: Floats) -> tuple[Floats, Floats]:
        """Return the optimal weights of `selected`, and the loss reduction of every move.

        The reductions have shape (len(selected), n_indices), and assume refitted weights.
        """
        cross_gram = self.gram[:, selected]
        inverse = np.linalg.inv(cross_gram[..., selected])
        weights = inverse @ self.linear_term[:, selected, None]
        # Regress every index on the selected ones, and keep its residual gradient and curvature.
        coefficients = inverse @ cross_gram
        descent = self.linear_term[:, None] - (weights * cross_gram).sum(axis=1, keepdims=True)
        curvature = np.einsum("kii->ki", self.gram) - (coefficients * cross_gram).sum(axis=1)

        # Removing a rule costs its squared weight times its precision, and frees that direction.
        precision = 1 / np.einsum("kii->ki", inverse)[..., None]
        precision[:, BIAS] = 0
        removal_cost = (weights**2 * precision).sum(axis=0)
        descent = descent + coefficients * (weights * precision)
        curvature = (curvature[:, None] + coefficients**2 * precision).clip(min=self.alpha / 2)

        has_allowed_sign = descent * signs >= 0
        addition_gain = (descent**2 / curvature * has_allowed_sign).sum(axis=0)
        addition_gain[:, selected] = -np.inf
        addition_gain[:, BIAS] = 0
        return weights[..., 0], (addition_gain - removal_cost) / 2


class Selection(NamedTuple):
    """Rules chosen from a pool, and their optimal weights under the quadratic loss."""

    pool_indices: list[int]
    weights: Floats


def select_rules(
    loss: QuadraticLoss,
    rule_lengths: Indices,
    rule_signs: Floats,
    *,
    initial_count: int,
    max_conditions: int,
    config: ExchangeConfig,
) -> Selection:
    """Return the best selection within `max_conditions` that greedy moves reach.

    The search starts from the first `initial_count` rules, which must be within the limit. It goes
    slightly past the limit and back, so that one long rule can replace several short ones.
    """
    lengths, signs = np.append(0, rule_lengths), np.append(0.0, rule_signs)
    selected = list(range(initial_count + 1))
    best, best_gain, total_gain = None, 0.0, 0.0
    current_limit = max_conditions + config.max_overshoot
    remaining_moves = config.n_extra_moves + max_conditions
    while True:
        weights, gains = loss.evaluate_moves(selected, signs)
        condition_count = int(lengths[selected].sum())
        is_feasible = condition_count <= max_conditions
        if is_feasible and (best is None or total_gain > best_gain):
            best, best_gain = Selection([index - 1 for index in selected[1:]], weights), total_gain
        is_exhausted = remaining_moves <= 0
        if is_feasible and is_exhausted:
            break
        if is_exhausted or condition_count >= current_limit:
            current_limit = max_conditions

        length_changes = lengths - lengths[selected, None]
        gains = np.round(gains - config.condition_penalty * length_changes, GAIN_DECIMALS)
        # In order of preference: improve without growing, grow within the limit, or shrink.
        improves = (length_changes <= 0) & (gains > config.min_gain)
        room = current_limit - condition_count
        grows = (length_changes > 0) & (length_changes <= room) & (gains > 0)
        if improves.any() and not is_exhausted:
            is_eligible, priorities = improves, gains
        elif grows.any():
            added_lengths = length_changes.clip(min=1)
            is_eligible, priorities = grows, gains / added_lengths**config.length_exponent
        elif not is_feasible:
            current_limit = max_conditions
            is_eligible, priorities = length_changes < 0, gains / (-length_changes).clip(min=1)
        else:
            break

        best_move = np.where(is_eligible, priorities, -np.inf).argmax()
        removed_position, added_index = divmod(int(best_move), len(lengths))
        total_gain += gains[removed_position, added_index]
        remaining_moves -= 1
        if selected[removed_position] != BIAS:
            del selected[removed_position]
        if added_index != BIAS:
            selected.append(added_index)
    assert best is not None, "the initial selection is feasible"
    return best


def _compute_exact_gram(values: NDArray[np.float32], row_hessian: Floats) -> Floats:
    """Return `values @ diag(row_hessian) @ values.T`, quantized so that every CPU agrees."""
    quantum = row_hessian.sum() / FLOAT32_INTEGER_RANGE + MIN_QUANTUM
    scaled = values * np.round(np.sqrt(row_hessian / quantum)).astype(np.float32)
    return np.asarray((scaled @ scaled.T).astype(np.float64) * quantum)
