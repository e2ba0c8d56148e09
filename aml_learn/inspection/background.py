"""Synthetic background rows on which to evaluate a model, which stores no training rows.

Each feature is sampled independently. The clauses' training means give the probability of each
category and of each interval between thresholds, which is all that a hard rule can see.
"""

from typing import NamedTuple

import numpy as np

from aml_learn.arrays import Floats, Indices, Mask
from aml_learn.features import Relation
from aml_learn.inspection.shapley import ShapleyExplainer
from aml_learn.preprocessing import INFREQUENT

MIN_ROWS = 32
MAX_ROWS = 1024
MAX_VALUES = 2**22
"""The number of floats that the Shapley values of the rows may take, given at least MIN_ROWS."""


class BackgroundSample(NamedTuple):
    """Synthetic rows, as the arguments of `ShapleyExplainer.explain_values`."""

    feature_values: Floats
    column_values: Floats
    linear_values: Floats


class CdfPoints(NamedTuple):
    """Points on the base features' cumulative distributions, sorted by feature and by value."""

    feature_indices: Indices
    """For each point, the index of its feature among the base features."""
    values: Floats
    """A threshold or a category code."""
    probabilities: Floats
    """The fraction of training rows with a value up to that one."""
    is_threshold: Mask


def sample_background(explainer: ShapleyExplainer) -> BackgroundSample:
    """Return a Latin hypercube sample of the training distribution, the same at every call."""
    imputer, input_count = explainer.model.imputer, len(explainer.input_features)
    row_count = min(max(MAX_VALUES // explainer.values_per_row, MIN_ROWS), MAX_ROWS)
    rng = np.random.default_rng(0)
    levels = rng.permuted((np.arange(row_count) + rng.random((input_count, 1))) / row_count, axis=1)

    base_inputs = explainer.find_input_indices(explainer.base_features)
    values = np.full(levels.shape, np.nan)
    values[base_inputs] = _compute_base_quantiles(explainer, levels[base_inputs])
    if imputer is not None:
        # Smooth thresholds and projections see more than the side of a threshold, so the imputer's
        # quantiles serve better. They miss rare values, though, and may then all be equal.
        quantiles = np.sort(imputer.numeric.T, axis=1)
        varying = np.flatnonzero(quantiles[:, 0] != quantiles[:, -1])
        ranks = (levels[varying] * len(imputer)).astype(np.intp)
        values[varying] = np.take_along_axis(quantiles[varying], ranks, axis=1)

    column_values = values[explainer.find_input_indices(explainer.projections.columns)]
    projection_values = explainer.projections.project_columns(column_values)
    feature_values = np.vstack([values[base_inputs], projection_values])

    terms = explainer.model.linear_terms
    term_inputs = explainer.find_input_indices(terms.features)
    linear_values = values[term_inputs]
    if imputer is None:
        # A uniform distribution with the mean and the variance of the training values.
        standardized = (levels[term_inputs] - 0.5) * np.sqrt(12)
        linear_values = terms.centers[:, None] + terms.stds[:, None] * standardized
    return BackgroundSample(feature_values, column_values, linear_values)


def _compute_base_quantiles(explainer: ShapleyExplainer, levels: Floats) -> Floats:
    """Return each base feature's quantiles at `levels`, of shape (n_base_features, n_rows).

    Missing values take the highest levels, as NaN.
    """
    missing_rates = _get_missing_rates(explainer)
    points = _compute_cdf_points(explainer, missing_rates)
    features = np.arange(len(missing_rates))

    # Each feature gets a last point, at probability 1, for all values beyond its other points.
    last_values = np.zeros(len(features))
    last_values[points.feature_indices] = np.where(
        points.is_threshold, np.nextafter(points.values, np.inf), INFREQUENT
    )
    ends = points.feature_indices.searchsorted(features, "right")
    values = np.insert(points.values, ends, last_values)
    # Feature f occupies [2 f, 2 f + 1] on one ascending axis, so one search inverts every CDF.
    positions = np.insert(2 * points.feature_indices + points.probabilities, ends, 2 * features + 1)
    indices = np.maximum.accumulate(positions).searchsorted(2 * features[:, None] + levels)
    return np.where(levels < 1 - missing_rates[:, None], values[indices], np.nan)


def _get_missing_rates(explainer: ShapleyExplainer) -> Floats:
    """Return each base feature's fraction of missing training values, or 0 if no rule tests it."""
    model, conditions = explainer.model, explainer.model.embedding.conditions
    tests_missing = conditions.relation == Relation.IS_MISSING
    tests_missing &= conditions.feature < model.embedding.layout.base_feature_count
    rates = np.zeros(len(explainer.base_features))
    feature_indices = explainer.base_features.searchsorted(conditions.feature[tests_missing])
    rates[feature_indices] = 1 - model.clause_means[tests_missing]
    return rates


def _compute_cdf_points(explainer: ShapleyExplainer, missing_rates: Floats) -> CdfPoints:
    """Return a point of the cumulative distribution for each condition on an observed value."""
    model, conditions = explainer.model, explainer.model.embedding.conditions
    is_base = conditions.feature < model.embedding.layout.base_feature_count
    constants = np.flatnonzero(is_base & (conditions.relation != Relation.IS_MISSING))
    conditions = conditions[constants]
    order = np.lexsort((conditions.width, conditions.value, conditions.feature))
    conditions, clause_means = conditions[order], model.clause_means[constants[order]]
    feature_indices = explainer.base_features.searchsorted(conditions.feature)

    # The fraction of all rows that are at or below the threshold, or that have the category.
    missing = missing_rates[feature_indices]
    passing = clause_means - missing * conditions.missing_output
    is_complement = np.isin(conditions.relation, (Relation.NOT_ABOVE, Relation.IS))
    fractions = np.where(is_complement, 1 - missing - passing, passing).clip(0, 1)

    # A category's fraction is not yet cumulative. Two conditions on one category count once.
    is_first = np.diff(feature_indices, prepend=-1) != 0
    is_first |= conditions.value != np.roll(conditions.value, 1)
    totals = np.cumsum(fractions * is_first)
    earlier_totals = np.append(0, totals)[feature_indices.searchsorted(feature_indices)]
    probabilities = np.where(conditions.is_threshold, fractions, totals - earlier_totals).clip(0, 1)
    return CdfPoints(feature_indices, conditions.value, probabilities, conditions.is_threshold)
