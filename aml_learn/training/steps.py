"""The precision of each numeric feature, to which a counterfactual rounds its values.

>>> values = np.array([[3, 0.5, 1 / 3], [40, 12.25, 2 / 7], [np.nan, 7, 0]])
>>> _refine_steps(values, np.ones(3), np.full(3, 0.001), np.zeros(3, bool)).tolist()
[1.0, 0.01, 0.001]
"""

import numpy as np

from aml_learn.arrays import Floats, Mask, get_subsample_slice
from aml_learn.constraints.regions import TIME_UNITS
from aml_learn.features import FeatureRanges
from aml_learn.features.distribution import FLOAT32_EPSILON
from aml_learn.preprocessing import TableSchema
from aml_learn.training.config import StepConfig


def fit_feature_steps(
    schema: TableSchema, numeric: Floats, ranges: FeatureRanges, config: StepConfig
) -> Floats:
    """Return the largest power of ten up to 1, or unit of time, that divides each feature.

    A feature with many decimals gets a step that is small beside the spacing of its values.
    """
    # In a mostly zero or missing column, the extremes may be the sample's only other values.
    numeric = np.vstack([numeric[get_subsample_slice(len(numeric), config.max_rows)], ranges])
    is_time = np.array([bool(schema.columns[i].time_dtype) for i in schema.numeric_indices], bool)
    is_time &= schema.is_continuous
    probe = np.sort(numeric[get_subsample_slice(len(numeric), config.probe_rows)], axis=0)
    with np.errstate(invalid="ignore", over="ignore"):
        spacings = np.diff(probe, axis=0)
        widths = ranges.upper - ranges.lower
        min_spacings = np.where(spacings > 0, spacings, np.inf).min(axis=0, initial=np.inf)
        min_steps = np.fmin(min_spacings * config.spacing_fraction, widths * config.range_fraction)
        min_steps = np.where(is_time, 1.0, min_steps.clip(config.min_step, 0.1))
        # A few rows settle most features, so that all the rows are read only once or twice.
        steps = _refine_steps(probe, np.where(is_time, TIME_UNITS[0], 1.0), min_steps, is_time)
        return _refine_steps(numeric, steps, min_steps, is_time)


def _refine_steps(values: Floats, steps: Floats, min_steps: Floats, is_time: Mask) -> Floats:
    """Return `steps`, reduced until each divides its column of `values` or reaches `min_steps`."""
    steps, features = steps.copy(), np.flatnonzero(steps > min_steps)
    time_units = np.array(TIME_UNITS[::-1], np.float64)
    while len(features):
        quotients = values[:, features] / steps[features]
        tolerances = np.abs(quotients) * np.where(is_time[features], 0, FLOAT32_EPSILON)
        features = features[(np.abs(quotients - quotients.round()) > tolerances).any(axis=0)]
        smaller_units = time_units[time_units.searchsorted(steps[features]) - 1]
        smaller_powers = 1 / np.round(10 / steps[features].clip(max=1))
        steps[features] = np.where(is_time[features], smaller_units, smaller_powers)
        features = features[steps[features] > min_steps[features]]
    return steps
