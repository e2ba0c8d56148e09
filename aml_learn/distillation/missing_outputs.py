"""The value, from 0 to 1, that each clause of a short model takes on a missing input.

It starts as the clause's mean on the observed rows. It is then fitted to the rows where the input
is missing, and to the requirement that an entirely missing row gets the prior.

`clause_values` has shape (n_conditions, n_rows), and is NaN where the input is missing.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from aml_learn.arrays import Floats, Ints, Mask
from aml_learn.distillation.newton import DistillationLoss
from aml_learn.training.config import MissingOutputConfig

OUTPUT_DECIMALS = 2
MIN_OBSERVED_WEIGHT = 1e-9


def compute_imputed_design(clause_values: Floats, missing_outputs: Floats, rules: Ints) -> Floats:
    """Return the design of the padded `rules`, with `missing_outputs` in place of NaN."""
    imputed = np.where(np.isnan(clause_values), missing_outputs[:, None], clause_values)
    return _multiply_factors(_gather_factors(imputed, rules))


def fit_missing_outputs(
    clause_values: Floats,
    rules: Ints,
    weights: Floats,
    loss: DistillationLoss,
    *,
    tests_missingness: Mask,
    prior_margins: Floats,
    config: MissingOutputConfig,
) -> Floats:
    """Return each clause's missing output. A clause that `tests_missingness` has the output 0."""
    is_missing = np.isnan(clause_values)
    observed_weights = (~is_missing @ loss.sample_weight).clip(min=MIN_OBSERVED_WEIGHT)
    clause_means = np.where(is_missing, 0, clause_values) @ loss.sample_weight / observed_weights
    clause_means[tests_missingness] = 0

    # Only the incomplete rows matter. The entirely missing row is appended to them.
    rows = np.flatnonzero(is_missing.any(axis=0))
    incomplete_loss = replace(
        loss, soft_targets=loss.soft_targets[:, rows], sample_weight=loss.sample_weight[rows]
    )
    empty_row = np.full(len(clause_values), np.nan)
    observed_factors = _gather_factors(np.column_stack([clause_values[:, rows], empty_row]), rules)
    is_missing_factor = np.isnan(observed_factors)

    def compute_objective(outputs: Floats) -> tuple[float, Floats]:
        factors = np.where(is_missing_factor, outputs[rules, None], observed_factors)
        design = _multiply_factors(factors)
        fit = incomplete_loss.evaluate_weights(weights, design[:, :-1])
        prior_error = loss.task.center_margins(weights @ design[:, -1] - prior_margins)
        margin_gradient = np.column_stack(
            [-fit.negative_gradient, config.prior_weight * prior_error]
        )
        rule_gradient = weights[:, 1:].T @ margin_gradient
        deviations = outputs - clause_means
        gradient = config.alpha * deviations
        for position in range(rules.shape[1]):
            other_factors = np.delete(factors, position, axis=1).prod(axis=1)
            row_gradients = rule_gradient * other_factors * is_missing_factor[:, position]
            np.add.at(gradient, rules[:, position], row_gradients.sum(axis=1))
        penalty = (
            config.alpha * (deviations**2).sum() + config.prior_weight * prior_error @ prior_error
        )
        return fit.loss + penalty / 2, gradient

    result = minimize(
        compute_objective,
        clause_means,
        jac=True,
        bounds=[(0, 0 if is_fixed else 1) for is_fixed in tests_missingness],
        tol=config.tolerance,
        options={"maxiter": config.max_iter},
    )
    return np.asarray(np.round(result.x, OUTPUT_DECIMALS))


def _gather_factors(clause_values: Floats, rules: Ints) -> Floats:
    """Return each rule's clause values, with 1 for padding: (n_rules, MAX_RULE_LENGTH, n_rows)."""
    return np.vstack([clause_values, np.ones(clause_values.shape[1])])[rules]


def _multiply_factors(factors: Floats) -> Floats:
    """Return the design: a row of ones, and then the product of each rule's `factors`."""
    return np.vstack([np.ones(factors.shape[-1]), factors.prod(axis=1)])
