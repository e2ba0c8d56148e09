"""A table of loans and models of it, for the tests of short models' text and SQL."""

import sqlite3
from contextlib import closing
from functools import cache

import numpy as np
import pandas as pd

from aml_learn import AMLClassifier, AMLRegressor

TASK_KINDS = ["binary", "multiclass", "regression"]
HOME_COLUMN = 'home\'s "kind"'
TABLE_NAME = 'new "rows"; it\'s'
GRADES = ["low", "mid", "high"]
CONSTRAINTS = {
    "binary": ["if age < 22 then no"],
    "multiclass": ["if age < 22 then not yes", "if grade is high and debt is missing then never"],
    "regression": ["if age < 22 then <= -500", "if age > 75 and age <= 78 then >= 1000"],
}


def make_loans(row_count, seed):
    """Return a table and its latent scores. Each column matters, as does a missing `debt`."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, row_count).astype(float),
            "debt": np.where(rng.random(row_count) < 0.2, np.nan, rng.gamma(2, 1000, row_count)),
            HOME_COLUMN: rng.choice(["Own", "rent", "O'Hara's", "Élan"], row_count),
            "since": pd.Timestamp("2015") + pd.to_timedelta(rng.integers(0, 3000, row_count), "D"),
            "car": rng.random(row_count) < 0.5,
            "grade": pd.Categorical(rng.choice(GRADES, row_count), GRADES, ordered=True),
        }
    )
    indicators = [
        X.age > 40,
        ~(X.debt < 2000),
        X[HOME_COLUMN].isin(["O'Hara's", "Élan"]),
        X.since > "2019",
        X.car,
        X.grade > "low",
    ]
    return X, 2.0 * np.sum(indicators, axis=0) - 6.5 + rng.logistic(size=row_count) / 2


def make_incomplete_loans():
    """Return new rows with missing values and unseen categories. The first is all missing."""
    X = make_loans(300, seed=1)[0].astype({"car": "boolean", "grade": object})
    X.loc[::7, HOME_COLUMN], X.loc[::11, "grade"] = "boat", "top"
    X = X.mask(np.random.default_rng(2).random(X.shape) < 0.1)
    X.iloc[0] = None
    return X


def fit_loan_model(task_kind, X, scores, **parameters):
    """Return an estimator fitted on a target of `task_kind` that is derived from `scores`."""
    if task_kind == "regression":
        return AMLRegressor(**parameters).fit(X, 1000 * scores)
    y = np.where(scores > 0, "yes", "no")
    if task_kind == "multiclass":
        y = np.where(scores < -2, "never", y)
    return AMLClassifier(**parameters).fit(X, y)


def query_sqlite(query, X):
    """Return the result of `query` on a SQLite database that holds X as TABLE_NAME."""
    with closing(sqlite3.connect(":memory:")) as connection:
        X.to_sql(TABLE_NAME, connection, index=False)
        return pd.read_sql(query, connection)


@cache
def fit_decimal_rule_model():
    """Return a short model with a rule on 0.1, and float32 rows of which one has that value."""
    X = pd.DataFrame({"x": np.arange(40) % 4 / 10})
    rules = ["if x > 0.1 then high", "if x <= 0.1 then low"]
    model = AMLClassifier(max_conditions=2, preset="fast", knowledge=rules)
    model.fit(X, np.where(X.x > 0.1, "high", "low"))
    rows = X[:4].astype(np.float32)
    assert model.predict(rows).tolist() == ["low", "low", "high", "high"]
    return model, rows
