"""Array type aliases and small numeric helpers that every package may use."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int32]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Bytes = NDArray[np.uint8]


def ceil_divide(numerator: int, denominator: int) -> int:
    """Return the quotient rounded up, for a positive `denominator`."""
    return (numerator + denominator - 1) // denominator


def compute_effective_size(weights: Floats) -> float:
    """Return the size of an unweighted sample that is as precise as one with these `weights`.

    This is Kish's formula. The result is 0 if no weight is positive.

    >>> compute_effective_size(np.array([2.0, 2, 2, 0]))
    3.0
    """
    if not weights.any():
        return 0.0
    relative_weights = weights / weights.max()  # The squares could overflow.
    return float(relative_weights.sum() ** 2 / (relative_weights**2).sum())


def get_subsample_slice(row_count: int, max_rows: int) -> slice:
    """Return a slice that selects at most `max_rows` evenly spaced rows of `row_count`.

    >>> list(range(10))[get_subsample_slice(10, 4)]
    [0, 3, 6, 9]
    """
    return slice(None, None, ceil_divide(row_count, max_rows))


def round_significand(values: Floats, bits: int) -> Floats:
    """Round to `bits` significant bits, discarding the low bits that differ between CPUs.

    >>> round_significand(np.array([0.3, 1000.0]), 4).tolist()
    [0.3125, 1024.0]
    """
    significands, exponents = np.frexp(values)
    return np.asarray(np.ldexp(np.round(significands * 2**bits), exponents - bits))
