"""A warning for monotonic constraints that the training data contradicts.

A column is contradicted if a significant trend opposes its sign, and the model gives it almost no
effect. The trend is that of the targets, or of the held-out residuals, which show what other
columns mask.
"""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy  # It loads `scipy.stats`, a quarter of a second, on first use.
from scipy import sparse

from aml_learn.arrays import Floats
from aml_learn.constraints.validation import get_monotonic_columns
from aml_learn.exceptions import MonotonicityWarning
from aml_learn.features import FeatureLayout
from aml_learn.model import Model
from aml_learn.preprocessing import EncodedTable, format_list
from aml_learn.tasks import Task
from aml_learn.training.config import MonotonicCheckConfig
from aml_learn.training.preparation import PreparedData
from aml_learn.user_warnings import warn_user


class Trend(NamedTuple):
    """The association of a variable with the ranks of a column."""

    covariance: float
    z_score: float


def warn_about_contradicted_signs(
    model: Model,
    prepared: PreparedData,
    out_of_fold_scores: Floats | None,
    config: MonotonicCheckConfig,
) -> None:
    """Issue a `MonotonicityWarning` for each sign that has contradicted columns."""
    if not model.constraints.monotonic or out_of_fold_scores is None:
        return
    training_set = prepared.training_set
    task, table, layout = training_set.task, training_set.table, training_set.layout
    targets = training_set.y
    residuals = targets - _compute_expected_targets(task, out_of_fold_scores)
    names = get_monotonic_columns(model.constraints, model.schema, task)
    names_by_sign = defaultdict(list)
    for name, (feature, sign) in zip(names, model.constraints.monotonic, strict=True):
        (values,) = sign * layout.compute_values(table, np.array([feature], np.int32))
        trends = [
            measure_trend(values, y, training_set.sample_weight) for y in (targets, residuals)
        ]
        opposing = [-trend.covariance for trend in trends if trend.z_score < -config.min_z_score]
        if not opposing:
            continue
        effects = _compute_feature_effects(model, table, feature) / prepared.target_scale.scale
        effect = measure_trend(values, effects, training_set.sample_weight).covariance
        if effect < config.max_relative_effect * max(opposing):
            names_by_sign[sign].append(name)
    for sign, contradicted_names in names_by_sign.items():
        warn_user(_describe_contradiction(task, sign, contradicted_names), MonotonicityWarning)


def measure_trend(values: Floats, y: Floats, sample_weight: Floats) -> Trend:
    """Return the trend of `y` in the ranks of the observed `values`. A weight is a row count."""
    is_observed = ~np.isnan(values)
    ranks, y = scipy.stats.rankdata(values[is_observed]), y[is_observed]
    weights = sample_weight[is_observed]
    if not (weights.any() and np.ptp(ranks) and np.ptp(y)):
        return Trend(covariance=0.0, z_score=0.0)
    products = (ranks - np.average(ranks, weights=weights)) * (y - np.average(y, weights=weights))
    total = float(weights @ products)
    standard_error = float(np.sqrt(weights @ products**2)) or 1.0
    return Trend(covariance=total / weights.sum(), z_score=total / standard_error)


def _compute_expected_targets(task: Task, scores: Floats) -> Floats:
    """Return each row's predicted value, or its probability of the second of two classes."""
    return task.select_margin_outputs(task.apply_inverse_link(scores))[:, 0]


def _compute_feature_effects(model: Model, table: EncodedTable, feature: int) -> Floats:
    """Return each row's expected target, minus that with another row's value of `feature`."""
    shuffled = _shuffle_feature(table, model.embedding.layout, feature)
    original, changed = (
        _compute_expected_targets(model.task, model.compute_unconstrained_scores(rows))
        for rows in (table, shuffled)
    )
    return original - changed


def _shuffle_feature(table: EncodedTable, layout: FeatureLayout, feature: int) -> EncodedTable:
    """Return `table` with a fixed permutation of the values of a numeric or sparse `feature`."""
    donors = table[np.random.default_rng(0).permutation(len(table))]
    if feature in layout.numeric_block:
        is_selected = np.array(layout.numeric_block) == feature
        return replace(table, numeric=np.where(is_selected, donors.numeric, table.numeric))
    selector = sparse.diags_array(np.array(layout.sparse_block) == feature, dtype=np.float64)
    changes = (donors.sparse_features - table.sparse_features) @ selector
    return replace(table, sparse_features=table.sparse_features + changes)


def _describe_contradiction(task: Task, sign: int, column_names: list[str]) -> str:
    """Return the warning for the columns whose constraint `sign` the data contradicts."""
    output = "the prediction"
    if task.pos_label is not None:
        output = f"the probability of {task.pos_label!r}"
    elif task.is_classification:
        output = f"the probability of {task.output_names[-1]!r} (the later class in sorted order)"
    is_increasing = sign == task.margin_sign
    required, observed = ("increase", "decreases") if is_increasing else ("decrease", "increases")
    return (
        f"{output} is constrained to {required} with {format_list(column_names)}, but it "
        f"{observed} in the training data, so the model makes little use of "
        f"{'that column' if len(column_names) == 1 else 'those columns'}; check the sign"
    )
