"""Fewer options for a date that has both a linear term and a season.

Every weekend is then a run of its own, which is too many for the solver. Runs with equal factors
are merged into their hull, which also admits the dates between them. If the optimum is such a
date, the runs around it are separated again.
"""

import numpy as np

from aml_learn.arrays import Floats
from aml_learn.inspection.counterfactuals.options import Options

SEPARATED_RUN_COUNT = 6
"""This many runs on each side of a false optimum are separated."""


class RunHulls:
    """Merges the runs of `options`, but never across the row's own value or one of `bends`."""

    def __init__(self, options: Options, bends: Floats) -> None:
        self._options, self._origin = options, options.nearest[0]
        ends = np.sort([options.nearest[1:], options.farthest[1:]], axis=0)
        order = np.argsort(ends[0])
        (self._starts, self._ends), self._factors = ends[:, order], options.factors[1:][order]
        sides = np.sort([self._origin, *bends]).searchsorted(self._starts / 2 + self._ends / 2)
        self._is_cut = np.diff(sides, prepend=-1) > 0
        """For each run, whether no hull joins it to an earlier one."""

    def merge_runs(self) -> Options:
        """Return the options with one for each hull."""
        first_runs: dict[tuple[int, bytes], int] = {}
        last_runs = {}
        keys = zip(np.cumsum(self._is_cut).tolist(), map(bytes, self._factors), strict=True)
        for run, key in enumerate(keys):
            first_runs.setdefault(key, run)
            last_runs[key] = run
        first, last = list(first_runs.values()), list(last_runs.values())
        starts, ends = self._starts[first], self._ends[last]
        is_below = ends < self._origin
        return Options(
            nearest=np.append(self._origin, np.where(is_below, ends, starts)),
            farthest=np.append(self._origin, np.where(is_below, starts, ends)),
            factors=np.vstack([self._options.factors[:1], self._factors[first]]),
        )

    def separate_runs(self, value: float) -> bool:
        """Give each run near `value` its own option, and return whether any lacked one."""
        run = int(self._starts.searchsorted(value))
        nearby = slice(max(run - SEPARATED_RUN_COUNT, 0), run + SEPARATED_RUN_COUNT)
        is_new = not self._is_cut[nearby].all()
        self._is_cut[nearby] = True
        return is_new
