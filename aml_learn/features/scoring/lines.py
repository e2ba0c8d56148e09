"""Lines: the float32 values on which prediction evaluates smooth thresholds.

A line is a feature that is shifted and scaled to suit float32, or a projection of such lines.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from aml_learn.arrays import Floats, Indices
from aml_learn.features.conditions import Conditions, group_equal_rows
from aml_learn.features.layout import FeatureLayout

MIN_UNIT_WIDTHS, UNIT_BITS = 4, 4
"""A feature's line has as its unit the least power of 2**UNIT_BITS above this many widths."""


class Lines(NamedTuple):
    """The lines of base features, followed by those of all projections."""

    features: NDArray[np.integer]
    """Shape (n_base_lines,)."""
    transforms: Floats
    """Rows of (center, scale, lower, upper). A line is `clip((x - center) * scale, lower, upper)`,
    or 0 if x is missing."""
    terms: csr_array
    """Shape (n_projections, n_base_lines): the weights of the projections."""


class LineThresholds(NamedTuple):
    """For each condition, its line, and its value and width on that line."""

    lines: Indices
    values: Floats
    widths: Floats


def build_lines(layout: FeatureLayout, smooth: Conditions) -> tuple[Lines, LineThresholds]:
    """Return the lines that the `smooth` conditions need, and their thresholds on those lines."""
    is_base = smooth.feature < layout.base_feature_count
    base, projection_indices = smooth[is_base], smooth.feature[~is_base] - layout.base_feature_count
    # A threshold is within half a unit of its line's center, so float32 resolves its width.
    _, exponents = np.frexp(MIN_UNIT_WIDTHS * base.width)
    units = np.ldexp(1.0, exponents + -exponents % UNIT_BITS)
    centers = base.value - np.fmod(base.value + units / 2, units) + units / 2
    first, base_lines = group_equal_rows(base.feature, units, centers)
    bounds = np.full(len(first), 2.0)
    threshold_transforms = np.column_stack([centers[first], 1 / units[first], -bounds, bounds])

    weights = select_projection_weights(layout, smooth)
    columns, column_lines = np.unique(weights.indices, return_inverse=True)
    column_transforms, column_units = _scale_projected_columns(layout, columns)
    term_weights = weights.data * column_units[column_lines]
    term_projections = np.arange(weights.shape[0]).repeat(np.diff(weights.indptr))
    projection_units = np.bincount(term_projections, np.abs(term_weights), weights.shape[0])
    projection_units = np.where(projection_units > 0, projection_units, 1.0)
    features = np.append(base.feature[first], columns)
    term_weights /= projection_units[term_projections]
    shape = weights.shape[0], len(features)
    terms = csr_array((term_weights, len(first) + column_lines, weights.indptr), shape=shape)

    line_indices = np.empty(len(smooth), np.intp)
    line_centers, line_units = np.zeros((2, len(smooth)))
    line_indices[is_base], line_indices[~is_base] = base_lines, len(features) + projection_indices
    line_units[is_base], line_units[~is_base] = units, projection_units[projection_indices]
    line_centers[is_base] = centers
    return (
        Lines(features, np.vstack([threshold_transforms, column_transforms]), terms),
        LineThresholds(
            line_indices, (smooth.value - line_centers) / line_units, smooth.width / line_units
        ),
    )


def select_projection_weights(layout: FeatureLayout, smooth: Conditions) -> csr_array:
    """Return the weights, (n_projections, n_numeric), of the projections that `smooth` tests."""
    projections = layout.projections
    is_tested = np.isin(layout.projection_block, smooth.feature)
    rows, terms = np.nonzero((projections.weights != 0) & is_tested[:, None])
    return csr_array(
        (projections.weights[rows, terms], (rows, projections.columns[rows, terms])),
        shape=(len(projections), layout.numeric_count),
    )


def _scale_projected_columns(
    layout: FeatureLayout, columns: NDArray[np.integer]
) -> tuple[Floats, Floats]:
    """Return the `Lines.transforms` with which projections read `columns`, and the lines' units."""
    projections = layout.projections
    centers = projections.center[columns]
    bounds = np.array([projections.lower[columns], projections.upper[columns]]) - centers
    _, exponents = np.frexp(np.abs(bounds).max(axis=0))
    units = np.ldexp(1.0, exponents.clip(min=np.finfo(np.float64).minexp))
    return np.column_stack([centers, 1 / units, *(bounds / units)]), units
