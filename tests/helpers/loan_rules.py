"""A small table of loans, and rules about rows that it does not contain."""

import numpy as np
import pandas as pd

LOAN_RULES = [
    "if age < 18 then not approved",
    "if age >= 18 and cover is full and debt <= 0 then approved",
]


def make_loans(row_count=120, seed=0):
    """Return X and y for adults with some debt, so that no row satisfies `LOAN_RULES`."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"age": rng.integers(18, 70, row_count), "debt": rng.integers(1, 50, row_count)}
    )
    X["cover"] = rng.choice(["full", "part", "none at all"], row_count)
    is_approved = (X.age < 45) & (X.cover != "full")
    y = pd.Series(np.where(is_approved, "approved", "refused"), name="loan")
    return X.astype({"age": float}), y
