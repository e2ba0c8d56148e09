"""The cost of monotonic constraints, the benefit of rule constraints, and the time of a proof.

The regression tables have their target in a column `target`.
"""

import functools
import itertools
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from xgboost import XGBClassifier, XGBRegressor

from aml_learn import AMLClassifier, AMLRegressor, UnseenWarning
from benchmarks.common.datasets import (
    MAX_TEST_ROWS,
    MAX_TRAIN_FRACTION,
    Case,
    Split,
    convert_to_categories,
    create_parser,
    get_path,
    load_split,
)
from benchmarks.common.timing import time_call

Signs = dict[str, int]

SPAM_WORD_SIGNS = {"free": 1, "remove": 1, "money": 1, "000": 1, "hp": -1, "george": -1}
# The signs follow common sense, and refer to the second class in sorted order.
CLASSIFICATION_SIGNS: dict[str, Signs] = {
    "adult": {"education-num": 1, "hours-per-week": 1},
    "credit-g": {"duration": -1, "installment_commitment": -1, "age": 1},
    "diabetes": {"plas": 1, "mass": 1, "pedi": 1, "preg": 1},
    "spambase": {f"word_freq_{word}": sign for word, sign in SPAM_WORD_SIGNS.items()},
    "wdbc": {f"V{index}": 1 for index in range(21, 30)},
}
REGRESSION_SIGNS: dict[str, Signs] = {
    "abalone": {"Shell weight": 1, "Diameter": 1},
    "autompg": {"weight": -1, "horsepower": -1, "displacement": -1},
    "bodyfat": {"Density": -1, "Abdomen": 1},
    "cal-housing": {"medianIncome": 1},
    "machine-cpu": {"MMIN": 1, "MMAX": 1, "CACH": 1, "CHMAX": 1},
}
SYNTHETIC_SIGNS = {"x0": 1, "x1": 1, "x2": -1, "x3": 1}
UNACCEPTABLE_CARS = [
    {"safety": "low"},
    {"persons": "2"},
    {"buying": "vhigh", "maint": "vhigh"},
    {"buying": "vhigh", "maint": "high"},
    {"buying": "high", "maint": "vhigh"},
]
"""Every row of the table `car` that has one of these sets of values has the class "unacc"."""
CAR_TRAINING_SIZES = (50, 100, 150, 200, 250, 300, 400, 500)
CAR_TEST_ROWS = 1000
PROOF_TABLES = (*CLASSIFICATION_SIGNS, "car", "kr-vs-kp", "segment", "splice", "vehicle")
PREMISE_LENGTHS = (1, 2, 4, 6, 9, 14, 30)


def make_synthetic_split(case: Case) -> Split:
    """Return a table with steps and interactions, of which SYNTHETIC_SIGNS are true."""
    rng = np.random.default_rng(case.seed)
    x = rng.normal(size=(8, case.row_count + MAX_TEST_ROWS))
    y = np.minimum(x[0], x[1]) + np.tanh(x[3] - x[2]) * (1 + (x[4] > 0)) + (x[0] > 1)
    y += np.sin(2 * x[5]) + rng.normal(size=len(y)) * 0.7
    X = pd.DataFrame(x.T).add_prefix("x")
    return Split.from_first_rows(X, y if case.collection == "regression" else y > 0, case.row_count)


def load_monotonic_split(data_directory: Path, case: Case) -> Split:
    """Return the split of a synthetic, classification or regression table."""
    if case.name == "synthetic":
        return make_synthetic_split(case)
    if case.collection != "regression":
        return load_split(data_directory, case)
    frame = pd.read_csv(get_path(data_directory, case.collection, case.name))
    train_row_count = min(case.row_count, int(MAX_TRAIN_FRACTION * len(frame)))
    frame = convert_to_categories(frame.sample(frac=1, random_state=case.seed))
    X = frame[: train_row_count + MAX_TEST_ROWS]
    return Split.from_first_rows(X.drop(columns="target"), X["target"].to_numpy(), train_row_count)


def create_monotonic_estimators(signs: Signs, *, is_regression: bool) -> dict[str, Any]:
    """Return unconstrained AML, and AML and two boosters with the constraints `signs`."""
    aml = AMLRegressor if is_regression else AMLClassifier
    booster = HistGradientBoostingRegressor if is_regression else HistGradientBoostingClassifier
    xgboost = XGBRegressor if is_regression else XGBClassifier
    return {
        "unconstrained": aml(),
        "monotonic": aml(monotonic_cst=signs),
        "scikit-learn": booster(monotonic_cst=signs),
        "XGBoost": xgboost(monotone_constraints=signs, enable_categorical=True, n_jobs=1),
    }


def score_estimator(estimator: Any, split: Split, *, is_regression: bool) -> float:
    """Fit `estimator`, and return its test AUC, or its RMSE over the standard deviation."""
    estimator.fit(split.X_train, split.y_train)
    if not is_regression:
        return float(roc_auc_score(split.y_test, estimator.predict_proba(split.X_test)[:, 1]))
    error = root_mean_squared_error(split.y_test, estimator.predict(split.X_test))
    return float(error / split.y_test.std())


def evaluate_monotonic(data_directory: Path, seeds: range, *, is_regression: bool) -> pd.DataFrame:
    """Return each estimator's mean score, by training size and table."""
    collection = "regression" if is_regression else "tables"
    table_signs = REGRESSION_SIGNS if is_regression else CLASSIFICATION_SIGNS
    table_signs = table_signs | {"synthetic": SYNTHETIC_SIGNS}
    results = []
    for name, row_count, seed in itertools.product(table_signs, (200, 1000), seeds):
        split = load_monotonic_split(data_directory, Case(collection, name, row_count, seed))
        estimators = create_monotonic_estimators(table_signs[name], is_regression=is_regression)
        scores = {
            label: score_estimator(estimator, split, is_regression=is_regression)
            for label, estimator in estimators.items()
        }
        results.append({"rows": row_count, "table": name, **scores})
    return pd.DataFrame(results).groupby(["rows", "table"]).mean()


def predict_with_car_rules(split: Split) -> dict[str, np.ndarray]:
    """Return test predictions without rules, with rules applied afterward, and as constraints."""
    rules, matches = [], []
    for values in UNACCEPTABLE_CARS:
        premise = " and ".join(f"{name} is {value}" for name, value in values.items())
        rules.append(f"if {premise} then unacc")
        matches.append((split.X_test[list(values)] == pd.Series(values)).all(axis=1))
    unconstrained = AMLClassifier().fit(split.X_train, split.y_train).predict(split.X_test)
    predictions = {"no rules": unconstrained}
    for rule_count in 2, len(rules):
        is_decided = np.any(matches[:rule_count], axis=0)
        predictions[f"{rule_count} afterward"] = np.where(is_decided, "unacc", unconstrained)
        classifier = AMLClassifier(knowledge=rules[:rule_count]).fit(split.X_train, split.y_train)
        predictions[f"{rule_count} as constraints"] = classifier.predict(split.X_test)
    return predictions


def evaluate_rules(data_directory: Path, seeds: range) -> pd.DataFrame:
    """Return the test error on `car` in percent, by training size."""
    frame = pd.read_csv(get_path(data_directory, "tables", "car"), dtype=str)
    results = []
    for row_count, seed in itertools.product(CAR_TRAINING_SIZES, seeds):
        X = frame.sample(frac=1, random_state=seed)
        y = X.pop("class").to_numpy(str)
        split = Split(X[:row_count], y[:row_count], X[-CAR_TEST_ROWS:], y[-CAR_TEST_ROWS:])
        errors = {
            label: 100 * (predictions != split.y_test).mean()
            for label, predictions in predict_with_car_rules(split).items()
        }
        results.append({"rows": row_count, **errors})
    return pd.DataFrame(results).groupby("rows").mean()


def generate_claims(classifier: AMLClassifier, X: pd.DataFrame) -> Iterator[str]:
    """Yield rules that fix more and more of a row's columns, so that they go from false to true."""
    by_importance = X.columns[np.argsort(-classifier.feature_importances_, kind="stable")]
    names = [name for name in by_importance if name not in classifier.left_out_]
    for row_index, label in enumerate(classifier.predict(X[:2])):
        values = {name: X[name].iloc[row_index] for name in names}
        clauses = [
            f"{name!r} is {'missing' if pd.isna(value) else repr(str(value))}"
            for name, value in values.items()
        ]
        for length in sorted({min(length, len(clauses)) for length in PREMISE_LENGTHS}):
            yield f"if {' and '.join(clauses[:length])} then {label}"


def time_proofs(data_directory: Path) -> pd.DataFrame:
    """Return the CPU seconds of a verdict on a model of 30 conditions, by outcome."""
    results = []
    for name in PROOF_TABLES:
        split = load_split(data_directory, Case("tables", name, 500))
        classifier = AMLClassifier(max_conditions=30).fit(split.X_train, split.y_train)
        for claim in generate_claims(classifier, split.X_train):
            verdict, seconds = time_call(functools.partial(classifier.prove, claim))
            results.append({"proved": bool(verdict), "seconds": seconds})
    return pd.DataFrame(results).groupby("proved")["seconds"].agg(["count", "median", "max"])


def main() -> None:
    """Run the benchmark."""
    parser = create_parser(__doc__)
    parser.add_argument("experiment", choices=["classification", "regression", "rules", "proofs"])
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    warnings.simplefilter("ignore", UnseenWarning)
    directory, seeds = args.data_directory, range(args.seeds)
    if args.experiment == "rules":
        summary = evaluate_rules(directory, seeds)
    elif args.experiment == "proofs":
        summary = time_proofs(directory)
    else:
        scores = evaluate_monotonic(directory, seeds, is_regression=args.experiment == "regression")
        print(scores.to_string(float_format="%.4f"), end="\n\n")
        summary = scores.groupby("rows").mean()
    print(summary.to_string(float_format="%.4f"))


if __name__ == "__main__":
    main()
