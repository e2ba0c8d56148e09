"""Rounding of a short model's thresholds and weights, so that the printed model is exact."""

import math

import numpy as np

from aml_learn.arrays import Floats
from aml_learn.tasks import Task
from aml_learn.training.solver import Readout

FLOAT64_DIGITS = 17
FLOAT32_EPSILON = float(np.finfo(np.float32).eps)
DATE_UNITS = ("Y", "M", "D", "h", "m", "s", "ms", "us")
DURATION_UNITS = ("D", "h", "m", "s", "ms", "us")
WEIGHT_DECIMALS = 2
"""Weights keep this many decimals below the leading digit of the target's scale."""


def snap_to_nearest(values: Floats, sorted_grid: Floats) -> Floats:
    """Return the nearest entry of `sorted_grid` to each value. Ties go to the lower entry."""
    midpoints = sorted_grid[1:] / 2 + sorted_grid[:-1] / 2
    return sorted_grid[midpoints.searchsorted(values)]


def find_round_number(lower: float, upper: float) -> float:
    """Return a number strictly between `lower` and `upper`, with the fewest significant digits.

    It also separates them after a conversion to or from float32, if they stay distinct.
    If they are adjacent in float64, the result is `lower`.

    >>> find_round_number(17, 18), find_round_number(0.262, 0.31), find_round_number(1180, 1460)
    (17.5, 0.3, 1300.0)
    """
    if lower < 0 < upper:
        return 0.0
    midpoint = lower / 2 + upper / 2
    safe_lower = lower + FLOAT32_EPSILON * abs(lower)
    safe_upper = upper - FLOAT32_EPSILON * abs(upper)
    for decimals in range(FLOAT64_DIGITS):
        threshold = float(f"{midpoint:.{decimals}e}")
        if safe_lower < threshold < safe_upper:
            return threshold
    return midpoint if midpoint < upper else lower


def find_round_time(lower: float, upper: float, time_dtype: str) -> float:
    """Return a time strictly between the bounds that starts the coarsest possible calendar unit.

    The bounds and the result count the units of `time_dtype`, a datetime64 or timedelta64 dtype.
    If the bounds are adjacent, the result is `lower`.
    """
    dtype = np.dtype(time_dtype)
    for unit in DATE_UNITS if dtype.type is np.datetime64 else DURATION_UNITS:
        for anchor in (lower / 2 + upper / 2, upper - 1):
            unit_start = np.array(int(anchor), dtype).astype(f"{dtype.char}8[{unit}]")
            threshold = float(unit_start.astype(dtype).astype(np.int64))
            if lower < threshold < upper:
                return threshold
    return lower


def round_readout(readout: Readout, task: Task, target_unit: float) -> Readout:
    """Round the margins of `readout` to about a hundredth of `target_unit`."""
    decimals = WEIGHT_DECIMALS - math.floor(math.log10(target_unit or 1))

    def round_margins(scores: Floats) -> Floats:
        # Unlike np.round, the built-in gives the float nearest to the decimal at any magnitude.
        margins = task.compute_margins(scores)
        rounded = [round(margin, decimals) for margin in margins.ravel().tolist()]
        return np.array(rounded).reshape(margins.shape)

    # Distinct trailing digits per class rule out ties, which float32 would break arbitrarily.
    index_digits = len(str(task.n_outputs - 1))
    tie_breakers = np.arange(task.n_outputs) / 10 ** (WEIGHT_DECIMALS + index_digits)
    bias_margins = round_margins(readout.bias) - task.compute_margins(tie_breakers)
    return Readout(
        weights=task.expand_margins(round_margins(readout.weights)),
        bias=task.expand_margins(bias_margins),
    )
