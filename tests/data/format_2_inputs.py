"""The inputs of the format 2 fixtures, by arithmetic, so that no random generator matters."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from aml_learn import AMLClassifier, AMLRegressor


class Case(NamedTuple):
    """An estimator's class and parameters, its training data, and the rows to predict."""

    estimator_type: type
    parameters: dict[str, Any]
    X: Any
    y: Any
    X_test: Any


row = np.arange(48)
TABLE = pd.DataFrame(
    {
        "id": row + 100,
        "size": np.where(row % 7 == 3, np.nan, row * 37 % 41 / 4),
        "count": row * 5 % 13,
        "mass": [f"{value},5 kg" for value in row * 7 % 19],
        "flag": row % 5 < 2,
        "when": pd.Timestamp("2020-01-01") + pd.to_timedelta(row * 11 % 29, "D"),
        "wait": pd.to_timedelta(row * 3 % 17, "min"),
        "large": 2**60 + row * 7 % 5,
        "color": [None if i % 9 == 4 else ["red", "blue", "green"][i * i % 7 % 3] for i in row],
        "grade": pd.Categorical.from_codes(row * 5 % 11 % 3, ["low", "mid", "high"], ordered=True),
        "same": 1,
    }
)
# No count is missing in training, so these rows are imputed.
TEST_TABLE = TABLE[:12].assign(count=np.where(row[:12] % 3, row[:12], np.nan))
LABELS = pd.Series(np.array(["a", "b", "c"])[(TABLE["count"] // 5 + TABLE["flag"]) % 3], name="y")
PRICES = (3.0 * TABLE["count"] + 10 * TABLE["flag"] + row * 7 % 19).rename("price")
DECISIONS = pd.Series(np.where(PRICES > 30, "yes", "no"), name="approved")
SHORT_COLUMNS = ["size", "count", "flag", "when", "color", "grade"]

OPINIONS = ["very good", "really bad", "quite good", "not good"]
SUBJECTS = ["the food", "this room", "our table", "the music", "that view", "the coffee", "my bed"]
TIMES = ["today", "last night", "this morning", "all week", "as usual"]
REVIEWS = pd.DataFrame(
    {"review": [f"{SUBJECTS[i % 7]} was {OPINIONS[i % 4]} {TIMES[i % 5]}" for i in range(80)]}
)

image, y_index, x_index, channel = np.indices((12, 12, 12, 3))
IMAGES = ((image * 31 + y_index**2 * 7 + x_index * channel * 13) % 64).astype(np.uint8)
IMAGES += np.uint8(150) * (np.where(image % 2, y_index, x_index) == image // 2 + 1)

CASES = {
    "classifier": Case(AMLClassifier, {"class_weight": {"a": 2.0}}, TABLE, LABELS, TEST_TABLE),
    "regressor": Case(AMLRegressor, {"random_state": 3}, TABLE, PRICES, TEST_TABLE),
    "short": Case(
        AMLClassifier,
        {
            "max_conditions": 6,
            "monotonic_cst": {"count": 1},
            "knowledge": ["if color is green and size > 8 then not yes"],
        },
        TABLE[SHORT_COLUMNS],
        DECISIONS,
        TEST_TABLE[SHORT_COLUMNS].assign(size=row[:12]),
    ),
    "text": Case(AMLClassifier, {}, REVIEWS, np.arange(80) % 2, REVIEWS[:12]),
    "images": Case(AMLClassifier, {}, IMAGES, np.arange(12) % 2, IMAGES[:4, ::-1]),
}

CHECKPOINT_X, CHECKPOINT_Y = TABLE[["count", "mass", "flag", "when", "grade"]], LABELS


def compute_outputs(estimator, X):
    """Return each numeric output of a fitted `estimator` on `X`, by name."""
    outputs = {"contributions": estimator.contributions(X[:2])}
    if isinstance(estimator, AMLRegressor):
        return outputs | {
            "predict": estimator.predict(X),
            "interval": estimator.predict_interval(X),
        }
    return outputs | {"probabilities": estimator.predict_proba(X)}


NOTE_WORDS = ["late", "Kettle", "broken", "Zwolle", "kind", "parcel", "wifi"]
CHECKPOINT_NOTES = [
    [f"the {NOTE_WORDS[row % 7]} was {NOTE_WORDS[row // 7 % 7]} on day {row % 11}"]
    for row in range(60)
]
CHECKPOINT_NOTE_LABELS = [row * row % 5 % 2 for row in range(60)]
