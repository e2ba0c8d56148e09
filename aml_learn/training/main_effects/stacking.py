"""The sum of the main effects and of a learner that is fitted to their residuals."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from aml_learn.arrays import Floats, Mask, ceil_divide
from aml_learn.features import FeatureRanges
from aml_learn.tasks import TargetScale
from aml_learn.training.atom_sets import AtomSet, FitResult, merge_duplicate_atoms
from aml_learn.training.context import TrainingContext
from aml_learn.training.main_effects.selection import MainEffects, fit_main_effects
from aml_learn.training.solver import Readout
from aml_learn.training.training_set import TrainingSet


def fit_with_main_effects(
    fit_atoms: Callable[[TrainingSet], FitResult],
    training_set: TrainingSet,
    allows_line: Mask,
    context: TrainingContext,
) -> FitResult:
    """Return the main effects plus `fit_atoms` on their residuals, or else `fit_atoms` alone.

    `allows_line` has an entry for each numeric feature.
    """
    config, max_conditions = context.config.main_effects, context.parameters.max_conditions
    # A line counts as a condition of a short model, whose rules keep half of the budget.
    max_lines = None if max_conditions is None else ceil_divide(max_conditions, 2)
    effects = fit_main_effects(training_set, allows_line, max_lines, config)
    if effects is None:
        return fit_atoms(training_set)
    min_partial_r2 = config.min_partial_r2_if_curved if effects.is_curved else config.min_partial_r2
    if effects.partial_r2 < min_partial_r2:
        return _add_edge_trends(fit_atoms(training_set), effects, training_set, context)
    residual_set, scale = subtract_scores(training_set, effects.scores, context)
    residual_result = fit_atoms(residual_set)
    result = _add_main_effects(residual_result.rescale_scores(scale), effects, training_set)
    # Where features interact, subtracting the effects can leave a harder problem than the target.
    atom_gain = residual_set.y.var() - _compute_error(residual_result, residual_set)
    if atom_gain < config.min_comparison_gain:
        return result
    plain_result = fit_atoms(training_set)
    if _compute_error(result, training_set) <= _compute_error(plain_result, training_set):
        return result
    return _add_edge_trends(plain_result, effects, training_set, context)


def subtract_scores(
    training_set: TrainingSet, scores: Floats, context: TrainingContext
) -> tuple[TrainingSet, TargetScale]:
    """Return the rows with the standardized `y - scores` as targets, and the map back."""
    residuals, weights = training_set.y - scores, training_set.sample_weight
    y, scale = training_set.task.standardize_targets(residuals, weights)
    min_variance = context.config.main_effects.min_residual_variance
    if scale.scale**2 <= min_variance:
        y, scale = np.zeros(len(y)), TargetScale(scale.center, min_variance**0.5)
    return replace(training_set, y=y), scale


def _compute_error(result: FitResult, training_set: TrainingSet) -> float:
    """Return the mean squared out-of-fold error of `result`."""
    assert result.out_of_fold_scores is not None
    return training_set.task.estimate_dispersion(
        result.out_of_fold_scores, training_set.y, training_set.sample_weight
    )


def _add_main_effects(
    result: FitResult, effects: MainEffects, training_set: TrainingSet
) -> FitResult:
    """Return `result` with the lines of `effects`, and with their steps among its atoms."""
    assert result.out_of_fold_scores is not None
    embedding = result.embedding
    labels = np.zeros(len(result.atoms), np.int32)
    atom_set = AtomSet(embedding, embedding.extract_rules(result.atoms), labels)
    # Steps use no projections, so they can share the layout that holds the learner's.
    steps = effects.steps._replace(
        embedding=embedding.with_conditions(effects.steps.embedding.conditions)
    )
    readout = Readout(
        np.vstack([result.readout.weights, effects.step_readout.weights]),
        result.readout.bias + effects.step_readout.bias,
    )
    merged = merge_duplicate_atoms(
        AtomSet.concatenate([atom_set, steps]), readout, training_set.task
    )
    return merged._replace(
        out_of_fold_scores=result.out_of_fold_scores + effects.out_of_fold_scores[:, None],
        linear_terms=effects.linear_terms,
    )


def _add_edge_trends(
    result: FitResult, effects: MainEffects, training_set: TrainingSet, context: TrainingContext
) -> FitResult:
    """Return `result` with the parts of the lines of `effects` that lie beyond the training range.

    A short model has no conditions to spare for terms that are 0 on every training row.
    """
    if context.parameters.max_conditions is not None:
        return result
    ranges = FeatureRanges.from_values(training_set.table.numeric)
    return result._replace(linear_terms=effects.linear_terms.select_outside(ranges))
