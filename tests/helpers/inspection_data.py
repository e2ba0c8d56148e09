"""Synthetic tables for the tests of contributions, rules and explanations."""

import itertools

import numpy as np
import pandas as pd
from sklearn.datasets import load_wine

from aml_learn import AMLRegressor

WINE_X, WINE_Y = load_wine(return_X_y=True, as_frame=True)


def predict_margins(model, X):
    """Return what each row of `model.contributions(X)` must sum to."""
    return model.predict(X) if isinstance(model, AMLRegressor) else model.decision_function(X)


def discretize_target(y, class_count):
    """Return `y` as equally frequent classes, or unchanged if `class_count` is 0."""
    return pd.qcut(y, class_count, labels=False) if class_count else y


def make_factorial_table():
    """Return every combination of values once, so that the columns are exactly independent."""
    levels = {"a": range(6), "b": [0.5, 2, 3, 9], "c": [*"pqrs"], "d": [False, True], "e": [1, 2]}
    X = pd.DataFrame(itertools.product(*levels.values()), columns=[*levels])
    y = X["a"].between(2, 3) * X["b"] + 4 * (X["c"] < "r") * X["d"] + (X["e"] == 2) * (X["a"] > 3)
    return X, y + np.random.default_rng(0).normal(size=len(X))


def make_mixed_table(row_count=200):
    """Return a constant, two numeric and one categorical column, and a numeric target."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"constant": 1, "u": rng.normal(size=row_count), "v": rng.normal(size=row_count)}
    )
    X["shade"] = rng.choice(["red", "blue", "green"], row_count)
    return X, X["u"] + X["v"] + 2 * (X["shade"] == "red") + rng.normal(size=row_count) / 3


def make_typed_table(row_count, seed):
    """Return columns of six types with missing values, and random labels."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": rng.normal(size=row_count),
            "big": 2**60 + rng.integers(0, 9, row_count),
            "when": pd.Timestamp("2020")
            + pd.to_timedelta(rng.integers(0, 99, row_count) * 7, "us"),
            "wait": pd.to_timedelta(rng.integers(0, 9, row_count), "h"),
            "flag": rng.random(row_count) > 0.5,
            "color": rng.choice(["red", "blue", "green"], row_count),
        }
    ).astype(object)
    return X.mask(rng.random(X.shape) < 0.15, None), rng.choice(["a", "b", "c"], row_count)


def make_passengers(row_count=400):
    """Return a table in which sex matters most, binary labels, and their latent scores."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"noise": rng.normal(size=row_count), "age": rng.integers(1, 80, row_count)})
    X["sex"] = rng.choice(["female", "male"], row_count)
    scores = 3 * (X["sex"] == "female") - X["age"] / 25 + rng.logistic(size=row_count)
    return X, pd.Series(np.where(scores > 0, "Yes", "No"), name="Survived"), scores
