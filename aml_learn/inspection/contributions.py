"""Each column's or pixel's contribution to each row's score.

Shapley values cover the weighted sum of rules. What imputation, clipping and constraints change in
the score is then divided among the features, so that the contributions sum to the final score.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from aml_learn.arrays import Floats, Mask
from aml_learn.constraints import RuleConstraint
from aml_learn.inspection.feature_map import FeatureToColumnMap
from aml_learn.inspection.shapley import ShapleyExplainer
from aml_learn.kernels import BLOCK_SIZE
from aml_learn.model import Model
from aml_learn.preprocessing import EncodedData, EncodedTable, QuantileImputer

TARGET_CHUNK_VALUES = 2**20
"""The number of floats that a chunk should hold."""
MAX_CHUNK_VALUES = 2**25
"""A chunk has less than one kernel block of rows rather than hold more floats than this."""
MAX_CHUNK_ROWS = 512
IMPUTATION_SUBSAMPLE_SIZE = 8
"""Imputations per row. Few suffice, since they only set the other features' contributions."""


class ContributionChunk(NamedTuple):
    """The scores and contributions of consecutive rows."""

    rows: slice
    table: EncodedTable
    scores: Floats
    """Shape (n_rows, n_outputs): the final scores."""
    constraint_adjustments: Floats
    """Shape (n_rows, n_outputs): what the rule constraints add to the scores."""
    contributions: Floats
    """Shape (n_inputs, n_margins, n_rows). With the baseline, they sum to the margins before the
    rule constraints."""


def compute_contributions(model: Model, data: EncodedData) -> Floats:
    """Return contributions of shape (n_rows, n_columns + 1), with the baseline last.

    A task with several margins gets a third axis of length n_margins.
    """
    explainer = ShapleyExplainer(model)
    column_map = FeatureToColumnMap(model, explainer.input_features)
    result = np.zeros((len(data), model.schema.input_count + 1, model.task.n_margins))
    result[:, -1] = explainer.baseline
    for chunk in iter_contribution_chunks(explainer, data):
        contributions = chunk.contributions
        if chunk.constraint_adjustments.any():
            contributions = contributions + _attribute_constraint_adjustments(explainer, chunk)
        by_column = column_map.sum_by_used_column(contributions)
        result[chunk.rows, column_map.used_columns] = np.moveaxis(by_column, -1, 0)
    return result[..., 0] if model.task.n_margins == 1 else result


def iter_contribution_chunks(
    explainer: ShapleyExplainer, data: EncodedData
) -> Iterator[ContributionChunk]:
    """Yield the contributions of `data` in chunks of rows, so that working memory is bounded."""
    model, chunk_size = explainer.model, _choose_chunk_size(explainer)
    for start in range(0, len(data), chunk_size):
        rows = slice(start, start + chunk_size)
        table = model.embedding.layout.to_table(data[rows])
        unconstrained = model.compute_unconstrained_scores(table)
        contributions = _attribute_unconstrained_scores(explainer, table, unconstrained)

        clipped = model.clip_to_target_range(table, unconstrained)
        excess = model.task.compute_margins(unconstrained - clipped).T
        if excess.any():
            # Only the features that pushed the score out of the range give up a share.
            contributions -= _divide_in_proportion(
                excess, (contributions * np.sign(excess)).clip(min=0)
            )
        scores = model.constraints.enforce(table, clipped)
        yield ContributionChunk(rows, table, scores, scores - clipped, contributions)


def iter_binding_constraints(
    model: Model, chunk: ContributionChunk
) -> Iterator[tuple[RuleConstraint, Mask]]:
    """Yield each rule constraint, with a mask of shape (n_rows, n_outputs) of the scores it set."""
    is_adjusted = chunk.constraint_adjustments != 0
    for rule, matches in model.constraints.match_rules(chunk.table):
        is_binding = (chunk.scores == rule.lower) | (chunk.scores == rule.upper)
        is_binding[:, list(rule.excluded_classes)] = True
        yield rule, matches[:, None] & is_binding & is_adjusted


def _choose_chunk_size(explainer: ShapleyExplainer) -> int:
    """Return the rows per chunk: whole kernel blocks, unless one block takes too much memory."""
    block_count = max(TARGET_CHUNK_VALUES // explainer.values_per_row // BLOCK_SIZE, 1)
    memory_limit = max(MAX_CHUNK_VALUES // explainer.values_per_row, 1)
    return min(block_count * BLOCK_SIZE, memory_limit, MAX_CHUNK_ROWS)


def _attribute_unconstrained_scores(
    explainer: ShapleyExplainer, table: EncodedTable, scores: Floats
) -> Floats:
    """Return contributions of shape (n_inputs, n_margins, n_rows) that sum exactly to `scores`.

    The residual of the Shapley values is float32 rounding error, except in rows with imputed
    values. There the model averages probabilities, which shrinks the score, and the imputed
    features take that change.
    """
    model = explainer.model
    contributions = explainer.explain_table(table)
    residual_weights = np.abs(contributions)
    if model.imputer is not None:
        imputer = _subsample_imputer(model.imputer)
        is_imputed = imputer.get_imputation_mask(table)
        imputed_rows = np.flatnonzero(is_imputed.any(axis=1))
        batch_size = max(_choose_chunk_size(explainer) // len(imputer), 1)
        for start in range(0, len(imputed_rows), batch_size):
            rows = imputed_rows[start : start + batch_size]
            samples = explainer.explain_table(imputer.impute_all(table[rows]))
            samples = samples.reshape(*samples.shape[:2], len(rows), len(imputer))
            contributions[..., rows] = samples.mean(axis=-1)
            residual_weights[..., rows] = _weight_imputed_features(samples, is_imputed[rows])
    margins = model.task.compute_margins(scores)
    residuals = (margins - explainer.baseline).T - contributions.sum(axis=0)
    contributions += _divide_in_proportion(residuals, residual_weights)
    return contributions


def _subsample_imputer(imputer: QuantileImputer) -> QuantileImputer:
    """Return an imputer with IMPUTATION_SUBSAMPLE_SIZE evenly spaced quantiles of `imputer`."""
    levels = (np.arange(IMPUTATION_SUBSAMPLE_SIZE) + 0.5) / IMPUTATION_SUBSAMPLE_SIZE
    ranks = (levels * len(imputer)).astype(np.intp)
    numeric = np.sort(imputer.numeric.T)[:, ranks]
    codes = np.sort(imputer.codes.T.astype(np.float64))[:, ranks]
    return QuantileImputer.from_quantiles(numeric, codes, imputer.has_missing_rule)


def _weight_imputed_features(samples: Floats, is_imputed: Mask) -> Floats:
    """Return weights of shape (n_inputs, 1, n_rows): how much each imputed feature's value varies.

    `samples` has Shapley values of shape (n_inputs, n_margins, n_rows, n_imputations), and
    `is_imputed` has shape (n_rows, n_dense_features). If none varies, all imputed features get 1.
    """
    row_count, dense_count = is_imputed.shape
    mask = is_imputed.T[:, None]
    ranges = mask * np.ptp(samples[:dense_count], axis=-1).sum(axis=1, keepdims=True)
    weights = np.zeros((len(samples), 1, row_count))
    weights[:dense_count] = np.where(ranges.any(axis=0), ranges, mask)
    return weights


def _attribute_constraint_adjustments(
    explainer: ShapleyExplainer, chunk: ContributionChunk
) -> Floats:
    """Divide each rule constraint's adjustment equally among the features that the rule tests."""
    task = explainer.model.task
    weights = np.zeros_like(chunk.contributions)
    for rule, is_binding in iter_binding_constraints(explainer.model, chunk):
        inputs = explainer.find_input_indices([test.feature for test in rule.comparisons])
        weights[inputs] += np.abs(task.compute_margins(is_binding.astype(np.float64))).T
    # A bound on every row tests no feature, so all share it by the size of their contributions.
    weights = np.where(weights.any(axis=0), weights, np.abs(chunk.contributions))
    return _divide_in_proportion(task.compute_margins(chunk.constraint_adjustments).T, weights)


def _divide_in_proportion(totals: Floats, weights: Floats) -> Floats:
    """Divide `totals` of shape (n_margins, n_rows) along the first axis of `weights`, in place.

    Where all weights are 0, the shares are equal.
    """
    weights += weights.sum(axis=0) == 0
    weights /= weights.sum(axis=0)
    weights *= totals
    return weights
