"""Confidence intervals from the leave-one-unit-out jackknife.

A *unit* is a set of rows that is independent of the others: a row, a group, or a block of time.
A statistic is held as its *replicates*, an array of shape (1 + n_units,): its value on all rows,
then its value without each unit. Every metric is a function of sums over rows, so all replicates
take one pass over the rows, and no random number.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from aml_learn.arrays import Floats, Indices, Mask, compute_effective_size

CONFIDENCE_LEVEL = 0.95
UPPER_QUANTILE = (1 + CONFIDENCE_LEVEL) / 2
NORMAL_QUANTILE = float(special.ndtri(UPPER_QUANTILE))


@dataclass(frozen=True)
class Estimate:
    """A statistic and the bounds of its confidence interval. NaN means undefined."""

    replicates: Floats
    low: float = np.nan
    high: float = np.nan

    @property
    def value(self) -> float:
        """The statistic of all rows."""
        return float(self.replicates[0])

    @property
    def has_interval(self) -> bool:
        """Whether both bounds are finite."""
        return bool(np.isfinite([self.low, self.high]).all())

    def transform(self, function: Callable[[Floats], Floats]) -> Estimate:
        """Return the estimate of a monotonic `function` of the statistic."""
        low, high = np.sort(function(np.array([self.low, self.high]))).tolist()
        return Estimate(function(self.replicates), low, high)


class SampleSize(NamedTuple):
    """The effective size of a weighted sample, under two assumptions about its units."""

    rows: float
    """If all rows are independent."""
    units: float
    """If the rows of each unit are copies of one row."""


class Jackknife:
    """Computes replicates and intervals, for rows with the given units and weights.

    Every variance is multiplied by `variance_factor`, to allow for dependence between the units.
    """

    def __init__(self, unit_ids: Indices, sample_weight: Floats, variance_factor: float) -> None:
        self.variance_factor = variance_factor
        self.unit_indices: Indices = np.unique(unit_ids, return_inverse=True)[1]
        # With a maximum of 1, weighted sums cannot overflow.
        self.weights: Floats = sample_weight / sample_weight.max()

    def sum_rows(self, values: NDArray[Any] | float) -> Floats:
        """Return the replicates of the weighted sum of `values`, of shape (n_rows,)."""
        unit_sums = np.bincount(self.unit_indices, self.weights * values)
        total = unit_sums.sum()
        return np.append(total, total - unit_sums)

    def average_rows(self, values: NDArray[Any]) -> Floats:
        """Return the replicates of the weighted mean of `values`, of shape (n_rows,)."""
        return divide_replicates(self.sum_rows(values), self.sum_rows(1))

    def measure_sample(self, is_selected: Mask) -> SampleSize:
        """Return the effective size of the rows where `is_selected`."""
        row_weights = self.weights * is_selected
        unit_weights = np.bincount(self.unit_indices, row_weights)
        return SampleSize(compute_effective_size(row_weights), compute_effective_size(unit_weights))

    def estimate_proportion(self, is_success: Mask, is_selected: Mask | None = None) -> Estimate:
        """Return the weighted fraction of the selected rows, or of all, where `is_success`."""
        if is_selected is None:
            is_selected = np.ones_like(is_success)
        replicates = divide_replicates(
            self.sum_rows(is_success & is_selected), self.sum_rows(is_selected)
        )
        return self.estimate_fraction(replicates, self.measure_sample(is_selected))

    def estimate_fraction(self, replicates: Floats, max_size: SampleSize) -> Estimate:
        """Return a statistic between 0 and 1 with the interval of a proportion.

        That proportion is of as many rows as give it the jackknife's variance, but of at most
        `max_size`, so 5 successes in 5 rows do not give an interval of no width.
        """
        replicates = replicates.clip(0, 1)
        value, (standard_error, _) = float(replicates[0]), _compute_standard_error(replicates)
        size = max_size.units
        if standard_error > 0 and 0 < value < 1:
            # Few units estimate the variance less precisely than rows do.
            counts = np.array([max_size.rows, min(max_size.units, len(replicates) - 1)])
            row_quantile, unit_quantile = special.stdtrit((counts - 1).clip(min=1), UPPER_QUANTILE)
            size = value * (1 - value) * (row_quantile / (unit_quantile * standard_error)) ** 2
            size = min(size, max_size.rows)
        bounds = _compute_agresti_coull_bounds(value, size / self.variance_factor)
        return Estimate(replicates, *bounds)

    def estimate_positive(self, replicates: Floats) -> Estimate:
        """Return a non-negative statistic, such as a loss, with a t interval on the log scale."""
        estimate = self.estimate_signed(replicates.clip(min=0))
        if not estimate.value > 0:
            return Estimate(estimate.replicates)
        with np.errstate(over="ignore"):
            factor = float(np.exp(estimate.high / estimate.value - 1))
        return Estimate(estimate.replicates, estimate.value / factor, estimate.value * factor)

    def estimate_signed(self, replicates: Floats) -> Estimate:
        """Return a statistic of either sign with a symmetric t interval."""
        half_width = compute_half_width(replicates) * math.sqrt(self.variance_factor)
        return _create_symmetric_estimate(replicates, half_width)

    def estimate_difference(self, first: Estimate, second: Estimate) -> Estimate:
        """Return `first` minus `second`, two statistics of these rows, with a paired interval.

        Pairing cancels sampling noise, but not what `variance_factor` allows for. So that factor
        applies twice.
        """
        differences = first.replicates - second.replicates
        half_width = compute_half_width(differences) * self.variance_factor
        return _create_symmetric_estimate(differences, half_width)


def divide_replicates(numerators: Floats, denominators: Floats) -> Floats:
    """Return the quotients, with NaN where the denominator is not positive."""
    quotients = np.full(len(numerators), np.nan)
    return np.divide(numerators, denominators, out=quotients, where=denominators > 0)


def combine_sample_sizes(sizes: Sequence[SampleSize], factor: float) -> SampleSize:
    """Return the size whose variance is the sum of those of `sizes`, over `factor`."""
    with np.errstate(divide="ignore"):
        return SampleSize(*(factor / (1 / np.array(sizes)).sum(axis=0)).tolist())


def compute_half_width(replicates: Floats) -> float:
    """Return half the width of the t interval, or NaN if the units show no variation."""
    standard_error, degrees_of_freedom = _compute_standard_error(replicates)
    return float(special.stdtrit(degrees_of_freedom, UPPER_QUANTILE) * standard_error)


def _create_symmetric_estimate(replicates: Floats, half_width: float) -> Estimate:
    """Return the estimate whose bounds lie `half_width` below and above its value."""
    return Estimate(replicates, replicates.item(0) - half_width, replicates.item(0) + half_width)


def _compute_standard_error(replicates: Floats) -> tuple[float, float]:
    """Return the jackknife standard error and its degrees of freedom, or NaN for both.

    Where a few units dominate the variance, Satterthwaite's approximation gives fewer degrees.
    """
    unit_count = len(replicates) - 1
    if unit_count < 2 or not np.ptp(replicates[1:]) > 0:
        return np.nan, np.nan
    deviations = replicates[1:] - replicates[1:].mean()
    scale = np.abs(deviations).max()  # The squares could overflow.
    squares = (deviations / scale) ** 2
    standard_error = scale * np.sqrt(squares.sum() * (unit_count - 1) / unit_count)
    with np.errstate(divide="ignore"):
        degrees_of_freedom = 2 * squares.sum() ** 2 / (unit_count * squares.var())
    return float(standard_error), float(min(degrees_of_freedom, unit_count - 1))


def _compute_agresti_coull_bounds(proportion: float, size: float) -> tuple[float, float]:
    """Return the interval for a `proportion` of `size` rows, or NaN for a NaN proportion.

    It contains Wilson's interval, which is too short where only one to three rows differ.

    >>> np.round(_compute_agresti_coull_bounds(1.0, size=5), 3).tolist()
    [0.511, 1.0]
    """
    pseudo_count = NORMAL_QUANTILE**2
    center = (size * proportion + pseudo_count / 2) / (size + pseudo_count)
    half_width = NORMAL_QUANTILE * math.sqrt(center * (1 - center) / (size + pseudo_count))
    bounds = np.clip([center - half_width, center + half_width], [0, proportion], [proportion, 1])
    return bounds.item(0), bounds.item(1)
