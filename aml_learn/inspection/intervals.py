"""Conformal prediction intervals for regression."""

from dataclasses import replace

import numpy as np

from aml_learn.arrays import Floats
from aml_learn.features import FeatureRanges
from aml_learn.model import IntervalModel, Model
from aml_learn.preprocessing import EncodedData, EncodedTable

SECANT_LENGTHS = (0.25, 0.5, 1.0)
"""Slopes at the edge of the training range are measured over these fractions of its width."""
MAX_RANGE_DISTANCE = 1e12
"""Larger distances from the training range count as this, which keeps the bounds finite."""


def predict_intervals(model: Model, data: EncodedData, coverage: float) -> Floats:
    """Return bounds of shape (n_rows, 2) that contain each target with probability `coverage`.

    A target is as likely to lie below the lower bound as above the upper one.
    """
    if not 0 < coverage < 1:
        raise ValueError(f"coverage must lie between 0 and 1, not {coverage!r}")
    interval_model = model.interval_model
    if interval_model is None:
        raise ValueError("only a model of a numeric target has intervals")
    predictions = model.predict_scores(data)
    if model.feature_ranges is not None and isinstance(data, EncodedTable):
        ranges = model.feature_ranges
        nearest = replace(data, numeric=data.numeric.clip(ranges.lower, ranges.upper))
        margins = _predict_margins(model, interval_model, nearest, coverage)
        margins = _widen_outside_range(model, ranges, data, predictions, margins)
    else:
        margins = _predict_margins(model, interval_model, data, coverage)
    bounds = predictions + margins * [-1, 1]
    if interval_model.is_nonnegative:
        bounds = bounds.clip(min=0)
    limits = model.constraints.compute_limits(data, model.task.n_outputs)
    return np.asarray(bounds.clip(limits.lower[:, None], limits.upper[:, None]))


def _predict_margins(
    model: Model, interval_model: IntervalModel, data: EncodedData, coverage: float
) -> Floats:
    """Return how far each interval extends below and above its prediction, as (n_rows, 2)."""
    sides = interval_model.lower_quantiles, interval_model.upper_quantiles
    quantiles = np.array([_estimate_residual_quantile(side, coverage) for side in sides])

    def predict_scales(rows: EncodedData) -> Floats:
        """Return the residual scale of each row, without imputation."""
        sums = model.compute_weighted_sums(rows, interval_model.weights[:, None])[:, 0]
        return np.asarray((sums + interval_model.bias).clip(interval_model.min_scale))

    margins = np.outer(predict_scales(data), quantiles)
    for rows, table in model.iter_incomplete_rows(data):
        assert model.imputer is not None
        deviations = model.compute_imputed_scores(table)[..., 0] - model.predict_scores(table)
        scales = predict_scales(model.imputer.impute_all(table)).reshape(deviations.shape)
        # The variation over the imputations adds in quadrature to the model's own error.
        margins[rows] = np.hypot(
            np.outer(scales.mean(axis=1), quantiles),
            np.quantile(np.abs(deviations), coverage, axis=1, keepdims=True),
        )
    return margins


def _widen_outside_range(
    model: Model, ranges: FeatureRanges, table: EncodedTable, predictions: Floats, margins: Floats
) -> Floats:
    """Return `margins`, (n_rows, 2), increased for the rows of `table` that lie outside `ranges`.

    They grow in proportion to the distance. They also extend to wherever the prediction would be
    if one of the model's slopes inside the range continued.
    """
    feature_distances = ranges.compute_distances(table.numeric).clip(max=MAX_RANGE_DISTANCE)
    rows = np.flatnonzero(feature_distances.any(axis=1))
    if not len(rows):
        return margins
    outside, feature_distances = table[rows], feature_distances[rows]
    distances = feature_distances.max(axis=1, keepdims=True)
    edge_values = outside.numeric.clip(ranges.lower, ranges.upper)
    opposite_values = np.where(outside.numeric > ranges.upper, ranges.lower, ranges.upper)
    is_outside = feature_distances > 0

    def predict_inside(length: float) -> Floats:
        """Predict after moving the farthest value inward from its edge, and others pro rata."""
        fractions = (length * feature_distances / distances)[is_outside]
        numeric = edge_values.copy()
        numeric[is_outside] += fractions * (opposite_values[is_outside] - numeric[is_outside])
        return model.predict_scores(replace(outside, numeric=numeric))

    at_edge = predict_inside(0)
    slopes = np.hstack([(at_edge - predict_inside(length)) / length for length in SECANT_LENGTHS])
    deviations = at_edge + slopes * distances - predictions[rows]
    extensions = np.column_stack([-deviations.min(axis=1), deviations.max(axis=1)]).clip(min=0)
    widened = margins.copy()
    widened[rows] = margins[rows] * (1 + distances) + extensions
    return widened


def _estimate_residual_quantile(sorted_residuals: Floats, coverage: float) -> float:
    """Return the value that a new residual on one side stays below with probability `coverage`.

    A new residual is below the k-th of n with probability k / (n + 1). Beyond the largest, the
    tail is taken to be exponential.
    """
    interval_count = len(sorted_residuals) + 1
    interpolated = np.interp(
        coverage * interval_count, np.arange(interval_count), np.append(0, sorted_residuals)
    )
    tail = max(-np.log((1 - coverage) * interval_count), 0) * sorted_residuals.mean()
    return float(interpolated + tail)
