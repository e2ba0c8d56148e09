"""The encoded values that a mutable column may take, and the distance of each from a row's own.

>>> from aml_learn.preprocessing import NumberColumn
>>> grid = Grid(NumberColumn("rate"), feature=0, scale=2.0, lower=0.5, upper=2.5, step=0.1)
>>> grid.round_up(np.array([0.71, 0.8])).tolist(), grid.get_next(np.array([0.8])).tolist()
([0.8, 0.8], [0.9])
>>> grid.compute_distances(1.0, np.array([1.0, 1.5])).tolist()
[0.0, 0.25]
"""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import override

import numpy as np

from aml_learn.arrays import Floats, Mask
from aml_learn.preprocessing import Column

CATEGORY_DISTANCE = 1.0
"""The distance of another category, and of any value from a missing one."""
SAMPLING_EXPONENT = 2
"""Above 1, sampled values are denser near the row's own value."""


@dataclass(frozen=True)
class Domain(ABC):
    """The values to which a counterfactual may change `column`."""

    column: Column
    _: KW_ONLY
    feature: int
    """The index of the column's own value in the `FeatureLayout`."""
    scale: float | None
    """The change that has a distance of 1. None for unordered categories."""

    def compute_distances(self, origin: float, values: Floats) -> Floats:
        """Return the distance of each of `values` from the row's value `origin`."""
        if self.scale is None or not np.isfinite(origin):
            return np.where(is_same_value(values, origin), 0.0, CATEGORY_DISTANCE)
        return np.abs(values - origin) / self.scale

    @abstractmethod
    def list_runs(self, breakpoints: Floats) -> tuple[Floats, Floats]:
        """Return the first and last value of each run that compares alike with `breakpoints`."""

    @abstractmethod
    def sample_values(self, origin: float, max_distance: float, fractions: Floats) -> Floats:
        """Return values within `max_distance` of `origin`, spread by `fractions` of that."""


@dataclass(frozen=True, kw_only=True)
class ValueSet(Domain):
    """Categories, or the values that the user listed."""

    values: Floats
    """Ascending."""

    @override
    def list_runs(self, breakpoints: Floats) -> tuple[Floats, Floats]:
        return self.values, self.values

    @override
    def sample_values(self, origin: float, max_distance: float, fractions: Floats) -> Floats:
        return self.values[self.compute_distances(origin, self.values) <= max_distance]


@dataclass(frozen=True, kw_only=True)
class Grid(Domain):
    """The multiples of `step` from `lower` to `upper`, which are multiples themselves."""

    scale: float
    lower: float
    upper: float
    step: float
    is_float32: bool = False
    """Whether each multiple is rounded to float32, as the user's table would store it."""

    def round_up(self, values: Floats) -> Floats:
        """Return the least multiples that are at least `values`."""
        indices = np.round(values / self.step)
        nearest = self._get_multiples(indices)
        return np.where(nearest >= values, nearest, self._get_multiples(indices + 1))

    def round_down(self, values: Floats) -> Floats:
        """Return the greatest multiples that are at most `values`."""
        return 0.0 - self.round_up(-values)

    def round_inside(self, values: Floats) -> Floats:
        """Return the nearest values of the grid."""
        return self._get_multiples(np.round(values / self.step)).clip(self.lower, self.upper)

    def get_next(self, values: Floats) -> Floats:
        """Return the least multiples above `values`."""
        return self.round_up(np.nextafter(values, np.inf))

    def get_previous(self, values: Floats) -> Floats:
        """Return the greatest multiples below `values`."""
        return self.round_down(np.nextafter(values, -np.inf))

    @override
    def list_runs(self, breakpoints: Floats) -> tuple[Floats, Floats]:
        breakpoints = breakpoints[(breakpoints >= self.lower) & (breakpoints <= self.upper)]
        starts = np.unique([self.lower, *self.round_up(breakpoints), *self.get_next(breakpoints)])
        starts = starts[starts <= self.upper]
        return starts, np.append(self.get_previous(starts[1:]), self.upper)

    @override
    def sample_values(self, origin: float, max_distance: float, fractions: Floats) -> Floats:
        center, radius = (self.lower + self.upper) / 2, np.inf
        if np.isfinite(origin):
            center, radius = origin, max_distance * self.scale
        lower, upper = max(self.lower, center - radius), min(self.upper, center + radius)
        center = min(max(center, lower), upper)
        offsets = np.outer([lower - center, upper - center], fractions**SAMPLING_EXPONENT)
        return self.round_inside(center + offsets.ravel())

    def _get_multiples(self, indices: Floats) -> Floats:
        """Return `indices` times `step`, as the floats nearest to those decimal numbers."""
        # 3 / 10 is 0.3, but 3 * 0.1 is not.
        values = indices * self.step if self.step >= 1 else indices / np.round(1 / self.step)
        return values.astype(np.float32).astype(np.float64) if self.is_float32 else values


def is_same_value(values: Floats, others: Floats | float) -> Mask:
    """Return a mask of the `values` that equal `others`, where NaN equals NaN."""
    return np.asarray((values == others) | (np.isnan(values) & np.isnan(others)))
