"""The training range of each numeric feature, and how far a row lies outside it.

>>> ranges = FeatureRanges.from_values(np.array([[10.0], [np.nan], [30.0]]))
>>> ranges.compute_distances(np.array([[20.0], [40.0], [-30.0], [np.nan]])).tolist()
[[0.0], [0.5], [2.0], [0.0]]
"""

from typing import NamedTuple

import numpy as np

from aml_learn.arrays import Floats, Indices
from aml_learn.kernels import as_kernel_array, kernels


class FeatureRanges(NamedTuple):
    """The least and the greatest training value of each numeric feature."""

    lower: Floats
    """Shape (n_numeric_features,), as is `upper`. A bound can be infinite."""
    upper: Floats

    @classmethod
    def from_values(cls, numeric: Floats) -> FeatureRanges:
        """Return the ranges of `numeric`, (n_rows, n_features). All-NaN features are unbounded."""
        lower, upper = np.fmin.reduce(numeric, axis=0), np.fmax.reduce(numeric, axis=0)
        return cls(np.fmax(lower, -np.inf), np.fmin(upper, np.inf))

    def widen_range(self, feature: int, distance: float) -> tuple[float, float]:
        """Return the range of `feature`, extended at each end by `distance` times its width."""
        lower, upper = float(self.lower[feature]), float(self.upper[feature])
        margin = distance * (upper - lower)
        return lower - margin, upper + margin

    def find_outside_rows(self, numeric: Floats, distance: float = 0.0) -> Indices:
        """Return the rows of `numeric` with a value outside its `widen_range` by `distance`."""
        aligned = numeric if numeric.flags.aligned else numeric.copy()
        is_outside = kernels.flag_outside_rows(
            aligned, as_kernel_array(self.lower), as_kernel_array(self.upper), distance
        )
        return is_outside.nonzero()[0]

    def compute_distances(self, numeric: Floats) -> Floats:
        """Return each value's distance outside its range, in multiples of the range's width.

        The result has the shape of `numeric`, (n_rows, n_features). It is 0 for a missing value,
        and can be infinite. A range of one value takes that value's magnitude, or 1, as its width.
        """
        with np.errstate(invalid="ignore", over="ignore"):
            widths = self.upper - self.lower
            widths = np.where(widths > 0, widths, np.maximum(np.abs(self.upper), 1))
            distances = np.fmax(self.lower - numeric, numeric - self.upper) / widths
        return np.asarray(np.fmax(distances, 0))
