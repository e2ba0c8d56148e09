"""Summary statistics of results."""

from typing import Any

import numpy as np


def compute_geometric_mean(values: Any) -> Any:
    """Return the geometric mean of a series, or of each column of a frame, skipping NaN."""
    return np.exp(np.log(values).mean())


def compute_coverage(y: np.ndarray, intervals: np.ndarray) -> float:
    """Return the fraction of `y` inside its row of `intervals`, of shape (n_rows, 2)."""
    lower, upper = intervals.T
    return float(np.mean((lower <= y) & (y <= upper)))
