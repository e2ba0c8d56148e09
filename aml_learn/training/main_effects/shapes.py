"""Tests of the shape of one feature's effect: whether a step is sharp, and a line continues.

Each takes the feature's `values` and the `effects`: the targets minus all the other terms.
"""

import math
from typing import NamedTuple

import numpy as np

from aml_learn.arrays import Floats, Mask
from aml_learn.training.config import MainEffectConfig

MIN_LINE_ROWS = 3
"""A line through fewer rows has no standard error."""


class Line(NamedTuple):
    """A least-squares line through the point (`center`, `mean`)."""

    center: float
    mean: float
    slope: float
    slope_error: float


def is_step_sharp(
    values: Floats, effects: Floats, threshold: float, height: float, config: MainEffectConfig
) -> bool:
    """Return whether the rows next to `threshold` already differ by most of `height`."""
    count = max(math.ceil(config.step_neighbor_fraction * len(values)), config.min_step_rows)
    below, above = np.sort(values[values <= threshold]), np.sort(values[values > threshold])
    lower_mean = effects[(values <= threshold) & (values >= below[-count:][0])].mean()
    upper_mean = effects[(values > threshold) & (values <= above[:count][-1])].mean()
    return bool((upper_mean - lower_mean) / height >= config.min_step_sharpness)


def supports_upper_trend(
    values: Floats, effects: Floats, weights: Floats, config: MainEffectConfig
) -> bool:
    """Return whether the rows with the highest `values` continue the line of the other rows.

    Held out, they must be nearer to the extrapolated line than to its last value. Their own slope
    must not be significantly flatter either, which shows an effect that levels off late.
    """
    values = values / np.abs(values).max()
    is_edge = _select_upper_edge(values, config.edge_fraction)
    line = _fit_line(values[~is_edge], effects[~is_edge], weights[~is_edge])
    if line is None or not line.slope:
        return False
    extrapolated = line.mean + line.slope * (values[is_edge] - line.center)
    last_value = line.mean + line.slope * (values[~is_edge].max() - line.center)
    error_changes = (effects[is_edge] - extrapolated) ** 2 - (effects[is_edge] - last_value) ** 2
    if error_changes @ weights[is_edge] >= 0:
        return False
    for fraction in config.outer_edge_fractions:
        is_edge = _select_upper_edge(values, fraction)
        if edge_line := _fit_line(values[is_edge], effects[is_edge], weights[is_edge]):
            margin = config.edge_standard_errors * edge_line.slope_error / abs(line.slope)
            if edge_line.slope / line.slope + margin < config.min_edge_slope_ratio:
                return False
    return True


def _select_upper_edge(values: Floats, fraction: float) -> Mask:
    """Return a mask of the highest `fraction` of `values`, with all that tie with one of them."""
    return np.asarray(values >= np.sort(values)[-math.ceil(fraction * len(values))])


def _fit_line(values: Floats, effects: Floats, weights: Floats) -> Line | None:
    """Return the weighted least-squares line, or None if the rows do not determine one."""
    if len(values) < MIN_LINE_ROWS or not np.ptp(values):
        return None
    fractions = weights / weights.sum()
    center, mean = float(values @ fractions), float(effects @ fractions)
    variance = float((values - center) ** 2 @ fractions)
    if not variance:
        return None
    slope = float((values - center) * (effects - mean) @ fractions) / variance
    residual_variance = (effects - mean - slope * (values - center)) ** 2 @ fractions
    return Line(center, mean, slope, math.sqrt(residual_variance / variance / (len(values) - 2)))
