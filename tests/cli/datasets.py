"""The two tables that the command's tests share."""

import numpy as np
import pandas as pd

HEADER = ["id", "size", "shade", "day", "kind"]


def make_classification_rows(row_count, seed):
    """The kind is 01 for a large dark item, 1.50 for another large one, and otherwise né."""
    rng = np.random.default_rng(seed)
    rows = []
    for index in range(row_count):
        size, shade = rng.integers(1, 4) + 10.5 * rng.integers(2), rng.choice(["dark", "7", "pale"])
        kind = "né" if size < 10 else "01" if shade == "dark" else "1.50"
        rows.append([f"r{index}", str(size), str(shade), f"2024-03-{rng.choice([13, 28])}", kind])
    return rows


def make_regression_frame(row_count, rng):
    """y is linear in the column a, and the column b is noise."""
    X = rng.normal(size=(row_count, 2)).round(3)
    y = (50 + 10 * X[:, 0] + rng.normal(size=row_count)).round(2)
    return pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y})


TRAIN_ROWS = make_classification_rows(120, seed=0)
TEST_ROWS = make_classification_rows(30, seed=1)
TEST_LABELS = [row[-1] for row in TEST_ROWS]
REGRESSION_FRAME = make_regression_frame(90, np.random.default_rng(0))
