"""Linear terms: the part of a regressor's score that is a straight line in a numeric feature.

>>> slopes, centers, lower, upper, stds = np.array([[2.0], [5], [0], [np.inf], [3]])
>>> terms = LinearTerms(np.array([0], np.int32), slopes, centers, lower, upper, stds)
>>> terms.compute_sums(np.array([[-3.0], [6], [100], [np.nan]])).tolist()
[[-10.0], [2.0], [190.0], [0.0]]
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from aml_learn.arrays import Floats, Ints
from aml_learn.features.projections import MAX_FINITE_MAGNITUDE
from aml_learn.features.ranges import FeatureRanges


@dataclass(frozen=True)
class LinearTerms:
    """Term i is `slopes[i] * (clip(x, lower[i], upper[i]) - centers[i])`, or 0 if x is missing.

    x is the numeric feature `features[i]`. All arrays have shape (n_terms,).
    """

    features: Ints
    """Ascending. A feature has two terms if they lie outside its range, one at each end."""
    slopes: Floats
    centers: Floats
    """The training mean, or for a term outside the training range, the end of that range."""
    lower: Floats
    """The training minimum, or minus infinity if the trend continues below it."""
    upper: Floats
    """The training maximum, or infinity if the trend continues above it."""
    stds: Floats
    """The feature's standard deviation in training."""

    def __len__(self) -> int:
        return len(self.features)

    @cached_property
    def finite_bounds(self) -> Floats:
        """Shape (2, n_terms): `lower` and `upper`, limited so that no input gives infinity."""
        return np.array([self.lower, self.upper]).clip(-MAX_FINITE_MAGNITUDE, MAX_FINITE_MAGNITUDE)

    def scale_slopes(self, factor: float) -> LinearTerms:
        """Return the terms multiplied by `factor`."""
        return replace(self, slopes=self.slopes * factor)

    def select_inside(self, ranges: FeatureRanges) -> LinearTerms:
        """Return the terms that equal these within `ranges`, and are constant beyond them."""
        lower = np.maximum(self.lower, ranges.lower[self.features])
        return replace(self, lower=lower, upper=np.minimum(self.upper, ranges.upper[self.features]))

    def select_outside(self, ranges: FeatureRanges) -> LinearTerms:
        """Return a term for each unbounded end, which continues its line beyond `ranges`."""
        terms, is_upper = np.nonzero(np.isinf(np.column_stack([self.lower, self.upper])))
        features = self.features[terms]
        edges = np.where(is_upper, ranges.upper[features], ranges.lower[features])
        lower, upper = np.where(is_upper, edges, -np.inf), np.where(is_upper, np.inf, edges)
        return LinearTerms(features, self.slopes[terms], edges, lower, upper, self.stds[terms])

    def evaluate_terms(self, values: Floats) -> Floats:
        """Return each term at `values`. Both arrays have shape (n_rows, n_terms)."""
        deviations = values.clip(*self.finite_bounds) - self.centers
        return np.where(np.isnan(deviations), 0.0, deviations * self.slopes)

    def compute_sums(self, numeric: Floats) -> Floats:
        """Return the sum of the terms, (n_rows, 1), on `numeric`, (n_rows, n_numeric_features)."""
        # Unlike `sum`, this adds in one order for every shape, so batching changes no prediction.
        return sum(self.evaluate_terms(numeric[:, self.features]).T, np.zeros(len(numeric)))[
            :, None
        ]

    def widen_target_range(
        self, y_range: tuple[float, float], y_mean: float, numeric: Floats
    ) -> tuple[float, float]:
        """Return the targets' `y_range`, widened so that clipping does not bend the lines.

        It covers `y_mean` plus the terms on the training rows `numeric`, and then as much as the
        terms can add on other rows. If no target is negative, neither is the result.
        """
        sums = self.compute_sums(numeric)
        extremes = (np.array([self.lower, self.upper]) - self.centers) * self.slopes
        low, high = y_range
        lower = min(low, y_mean + sums.min()) + min(extremes.min(axis=0).sum() - sums.min(), 0)
        upper = max(high, y_mean + sums.max()) + max(extremes.max(axis=0).sum() - sums.max(), 0)
        return float(max(lower, 0) if low >= 0 else lower), float(upper)


NO_LINEAR_TERMS = LinearTerms(np.zeros(0, np.int32), *np.zeros((5, 0)))
