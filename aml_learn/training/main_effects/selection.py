"""The choice of the lines and steps that are subtracted from the targets before atoms grow."""

from operator import attrgetter
from typing import NamedTuple

import numpy as np

from aml_fast.packing import RaggedArray
from aml_learn.arrays import Floats, Mask, get_subsample_slice, round_significand
from aml_learn.features import Conditions, Embedding, LinearTerms, Relation
from aml_learn.preprocessing import MISSING
from aml_learn.training.atom_sets import AtomSet
from aml_learn.training.config import MainEffectConfig
from aml_learn.training.folds import NO_FOLD
from aml_learn.training.main_effects.least_squares import LeastSquaresFit
from aml_learn.training.main_effects.shapes import is_step_sharp, supports_upper_trend
from aml_learn.training.main_effects.stepwise import Term, TermType, select_terms
from aml_learn.training.solver import Readout
from aml_learn.training.training_set import TrainingSet

COEFFICIENT_BITS = 22
"""Coefficients are rounded to this many bits, so that every CPU leaves the same residuals."""


class MainEffects(NamedTuple):
    """Lines, and steps as atoms of one clause, in the standardized units of the target."""

    linear_terms: LinearTerms
    steps: AtomSet
    step_readout: Readout
    scores: Floats
    """Shape (n_rows,): the sum of the effects on each training row."""
    out_of_fold_scores: Floats
    """The same, with coefficients that were fitted without the row's fold."""
    partial_r2: float
    """The fraction that the effects explain of the variance that the covariates leave."""
    is_curved: bool = False
    """Whether a continuous feature has an effect that is neither a line nor a sharp step."""


def fit_main_effects(
    training_set: TrainingSet, allows_line: Mask, max_lines: int | None, config: MainEffectConfig
) -> MainEffects | None:
    """Return the lines and sharp steps that held-out errors support, or None if there are none.

    `allows_line` has an entry for each numeric feature. The other terms that stepwise regression
    selects are covariates: they make the estimates precise, and are then left to the atoms.
    """
    if len(training_set) < config.min_rows or not training_set.y.std():
        return None
    feature_count = max(training_set.layout.dense_feature_count, 1)
    max_rows = max(config.max_sample_values // feature_count, config.min_sample_rows)
    sample = training_set[
        np.arange(len(training_set))[get_subsample_slice(len(training_set), max_rows)]
    ]
    terms = select_terms(sample, config)
    if not terms:
        return None
    fit = LeastSquaresFit(training_set, terms)
    ratios = fit.compute_error_ratios(config.min_residual_variance)
    steps = [
        term
        for index, term in enumerate(terms)
        if ratios[index] >= config.min_step_error_ratio
        and _is_sharp(fit, index, training_set, config)
    ]
    lines = [term for term in terms if _can_be_line(term, allows_line, training_set, config)]
    # A staircase along a line's own feature would take a part of its slope.
    staircase = [term for term in terms if term.term_type is TermType.STEP and term not in steps]
    line_columns = {line.column for line in lines}
    terms = [term for term in terms if term not in staircase or term.column not in line_columns]
    while lines or steps:
        fit = LeastSquaresFit(training_set, terms)
        rejected = _find_rejected_term(fit, lines, steps, max_lines, training_set, config)
        if rejected is None:
            lines.sort(key=attrgetter("column"))
            effects = _build_main_effects(fit, lines, steps, training_set, config)
            return effects._replace(is_curved=any(allows_line[term.column] for term in staircase))
        terms, lines, steps = (
            [term for term in group if term != rejected] for group in (terms, lines, steps)
        )
    return None


def _get_feature(term: Term, training_set: TrainingSet) -> int:
    """Return the index in the feature layout of the column of `term`."""
    if term.term_type is TermType.CATEGORY:
        return training_set.layout.categorical_block[term.column]
    return term.column


def _is_sharp(
    fit: LeastSquaresFit, index: int, training_set: TrainingSet, config: MainEffectConfig
) -> bool:
    """Return whether the term at `index` is a category's indicator, or a discontinuity."""
    term = fit.terms[index]
    if term.term_type is not TermType.STEP:
        return term.term_type is TermType.CATEGORY
    values, effects = training_set.table.numeric[:, term.column], fit.get_partial_residuals(index)
    return is_step_sharp(values, effects, term.value, fit.coefficients[index], config)


def _can_be_line(
    term: Term, allows_line: Mask, training_set: TrainingSet, config: MainEffectConfig
) -> bool:
    """Return whether `term` is a line in a continuous feature that has enough distinct values."""
    if term.term_type is not TermType.LINE or not allows_line[term.column]:
        return False
    values = training_set.table.numeric[:, term.column]
    return len(np.unique(values[~np.isnan(values)])) >= config.min_line_values


def _find_rejected_term(
    fit: LeastSquaresFit,
    lines: list[Term],
    steps: list[Term],
    max_lines: int | None,
    training_set: TrainingSet,
    config: MainEffectConfig,
) -> Term | None:
    """Return a term that breaks a monotonic constraint, or else a weak or surplus line, or None."""
    if (signs := training_set.monotonic_signs) is not None:
        for term in lines + steps:
            if (
                fit.coefficients[fit.terms.index(term)] * signs[_get_feature(term, training_set)]
                < 0
            ):
                return term
    if not lines:
        return None
    ratios = dict(
        zip(fit.terms, fit.compute_error_ratios(config.min_residual_variance), strict=True)
    )
    weakest = min(lines, key=ratios.__getitem__)
    is_weak = (ratios[weakest] - 1) * len(training_set) < config.min_line_gain
    return weakest if is_weak or (max_lines is not None and len(lines) > max_lines) else None


def _build_main_effects(
    fit: LeastSquaresFit,
    lines: list[Term],
    steps: list[Term],
    training_set: TrainingSet,
    config: MainEffectConfig,
) -> MainEffects:
    """Return `lines` and `steps` with their coefficients in `fit`."""
    indices = [fit.terms.index(term) for term in lines + steps]
    coefficients = round_significand(fit.coefficients[indices], COEFFICIENT_BITS)
    values = fit.term_values[indices]
    scores = coefficients @ values
    out_of_fold_scores = scores.copy()
    # Centered values keep a change of the coefficients from shifting the fold's mean.
    centered = values - np.average(values, axis=1, weights=training_set.sample_weight)[:, None]
    for fold in np.setdiff1d(training_set.folds, NO_FOLD):
        is_held_out = training_set.folds == fold
        changes = fit.refit_coefficients(is_held_out)[indices] - coefficients
        out_of_fold_scores[is_held_out] += changes @ centered[:, is_held_out]

    variances = np.average(centered**2, axis=1, weights=training_set.sample_weight)
    slopes, heights = np.split(coefficients, [len(lines)])
    bounds = [_find_line_bounds(fit, line, training_set, config) for line in lines]
    lower, upper = np.reshape(bounds, (len(lines), 2)).T
    linear_terms = LinearTerms(
        features=np.array([line.column for line in lines], np.int32),
        slopes=slopes,
        centers=np.array([line.value for line in lines]),
        lower=lower,
        upper=upper,
        stds=np.sqrt(variances[: len(lines)]),
    )
    step_atoms, step_readout = _convert_steps_to_atoms(steps, heights, training_set)
    explained, unexplained = (
        np.average(part**2, weights=training_set.sample_weight)
        for part in (coefficients @ centered, fit.residuals)
    )
    partial_r2 = float(explained / (explained + unexplained))
    return MainEffects(
        linear_terms, step_atoms, step_readout, scores, out_of_fold_scores, partial_r2
    )


def _find_line_bounds(
    fit: LeastSquaresFit, line: Term, training_set: TrainingSet, config: MainEffectConfig
) -> tuple[float, float]:
    """Return the range of the line's feature, with an infinite end where its trend continues."""
    values = training_set.table.numeric[:, line.column]
    is_observed = ~np.isnan(values)
    effects = fit.get_partial_residuals(fit.terms.index(line))[is_observed]
    values, weights = values[is_observed], training_set.sample_weight[is_observed]
    continues_below = supports_upper_trend(line.value - values, effects, weights, config)
    continues_above = supports_upper_trend(values - line.value, effects, weights, config)
    return -np.inf if continues_below else values.min(), np.inf if continues_above else values.max()


def _convert_steps_to_atoms(
    steps: list[Term], heights: Floats, training_set: TrainingSet
) -> tuple[AtomSet, Readout]:
    """Return an atom for each of `steps`, and the readout that gives each its height."""
    relations = []
    for step in steps:
        if step.term_type is TermType.STEP:
            relations.append(Relation.NOT_ABOVE)
        elif (training_set.table.codes[:, step.column] == MISSING).any():
            # A missing value passes every clause, so only "is not" separates the category.
            relations.append(Relation.IS)
        else:
            relations.append(Relation.IS_NOT)
    features = [_get_feature(step, training_set) for step in steps]
    conditions = Conditions.from_arrays(features, relations, [step.value for step in steps])
    atom_set = AtomSet(
        Embedding(training_set.layout, conditions),
        RaggedArray.make_singletons(len(steps)),
        np.zeros(len(steps), np.int32),
    )
    is_negated = conditions.relation == Relation.IS
    weights = np.where(is_negated, -heights, heights)[:, None]
    return atom_set, Readout(weights, heights[is_negated].sum(keepdims=True))
