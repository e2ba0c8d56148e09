"""Oblique projections: sparse weighted sums of numeric columns.

Rules on single columns describe axis-aligned boxes. A threshold on a projection gives, with one
condition, an oblique boundary that would take many boxes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aml_learn.kernels import as_kernel_array, kernels

CLIPPED_TAIL_FRACTION = 0.02
"""This fraction of a column's values at each end is clipped, so that outliers do not dominate."""
MAX_FINITE_MAGNITUDE = 1e100
"""Larger values count as infinite, since their squares could overflow."""


@dataclass(frozen=True)
class Projections:
    """Projection p is the sum over i of `weights[p, i]` times the column `columns[p, i]`.

    Each value is first clipped to its column's `lower` and `upper`, and its column's `center` is
    subtracted. A missing value contributes 0.
    """

    columns: NDArray[np.int32]
    """Shape (n_projections, n_terms)."""
    weights: NDArray[np.float64]
    """Shape (n_projections, n_terms). A projection with fewer terms is padded with zeros."""
    lower: NDArray[np.float64]
    """Shape (n_numeric_columns,), as are `upper` and `center`."""
    upper: NDArray[np.float64]
    center: NDArray[np.float64]

    @classmethod
    def make_empty(cls, column_count: int) -> Projections:
        """Return no projections, with zero bounds and centers for `column_count` columns."""
        lower, upper, center = np.zeros((3, column_count))
        return cls(np.zeros((0, 0), np.int32), np.zeros((0, 0)), lower, upper, center)

    @classmethod
    def from_column_statistics(cls, numeric: NDArray[np.float64]) -> Projections:
        """Return no projections, with the bounds and centers of `numeric`, (n_rows, n_columns)."""
        lower, upper = _find_clipping_bounds(numeric)
        clipped = numeric.clip(lower, upper)
        observed_counts = (~np.isnan(clipped)).sum(axis=0)
        center = np.nansum(clipped, axis=0) / observed_counts.clip(min=1)
        return replace(cls.make_empty(0), lower=lower, upper=upper, center=center)

    @classmethod
    def concatenate(cls, batches: Sequence[Projections]) -> Projections:
        """Return the projections of all `batches`, which must share their bounds and centers."""
        shape = sum(map(len, batches)), max(batch.columns.shape[1] for batch in batches)
        columns, weights = np.zeros(shape, np.int32), np.zeros(shape)
        start = 0
        for batch in batches:
            stop, term_count = start + len(batch), batch.columns.shape[1]
            columns[start:stop, :term_count] = batch.columns
            weights[start:stop, :term_count] = batch.weights
            start = stop
        return replace(batches[0], columns=columns, weights=weights)

    def __len__(self) -> int:
        return len(self.columns)

    def __getitem__(self, indices: NDArray[Any]) -> Projections:
        return replace(self, columns=self.columns[indices], weights=self.weights[indices])

    def write_values(
        self, numeric: NDArray[np.float64], indices: NDArray[np.int32], *, out: NDArray[np.float64]
    ) -> None:
        """Write the projections `indices` (ascending) of `numeric` to the rows of `out`."""
        selected = self if len(indices) == len(self) else self[indices]
        kernels.compute_projections(
            np.require(numeric, requirements="A"),
            as_kernel_array(selected.columns),
            as_kernel_array(selected.weights),
            as_kernel_array(self.lower),
            as_kernel_array(self.upper),
            as_kernel_array(self.center),
            out,
        )


def _find_clipping_bounds(
    numeric: NDArray[np.float64],
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the lower and upper CLIPPED_TAIL_FRACTION quantiles of each column's finite values."""
    is_finite = np.abs(numeric) < MAX_FINITE_MAGNITUDE
    sorted_values = np.sort(np.where(is_finite, numeric, np.nan).T, axis=1)
    last_indices = is_finite.sum(axis=0) - 1
    tail_sizes = (CLIPPED_TAIL_FRACTION * last_indices).astype(int)
    columns = np.arange(len(sorted_values))
    lower = sorted_values[columns, tail_sizes]
    upper = sorted_values[columns, last_indices - tail_sizes]
    return np.nan_to_num(lower), np.nan_to_num(upper)
