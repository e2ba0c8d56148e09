"""CPU time of the estimators' options and methods, on a small and a large synthetic table.

Then the first calls on a wide model, the slowdown from missing values, the time by
`max_conditions`, and the gain from two threads. `benchmarks.performance.report` times reports.
"""

import tempfile
import timeit
import warnings
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1
from threadpoolctl import threadpool_limits

from aml_learn import AMLClassifier, AMLRegressor, load
from benchmarks.common.datasets import mask_values
from benchmarks.common.timing import measure_best_time, time_call

MISSING_FRACTION = 0.1
CONDITION_COUNTS = (30, 100, 300, 1000, 2000)
RULES = ["if age < 21 then refused", "if age > 60 and home is own then approved"]
WORDS = ["late", "paid", "call", "letter", "moved", "again", "early", "never", "asked", "twice"]


def make_loans(row_count: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Return twelve numeric and two categorical columns, and a score for each row."""
    rng = np.random.default_rng(2)
    X = pd.DataFrame(rng.normal(size=(row_count, 10))).add_prefix("x")
    X = X.assign(age=rng.integers(18, 80, row_count), debt=rng.gamma(2, 1000, row_count).round())
    X = X.assign(
        home=rng.choice(["own", "rent"], row_count), town=rng.choice(list("abcdefgh"), row_count)
    )
    signal = X.x0 * X.x1 + X.x2 + (X.home == "own") + X.age / 30 - X.debt / 1000
    return X, (signal + rng.normal(0, 0.5, row_count)).to_numpy()


def create_calls(row_count: int, model_path: Path) -> dict[str, Callable[[], object]]:
    """Return the calls to time on a table of `row_count` rows, by their descriptions."""
    (X, score), rng = make_loans(row_count), np.random.default_rng(3)
    y = np.where(score > 0, "approved", "refused")
    classifier, regressor = AMLClassifier().fit(X, y), AMLRegressor().fit(X, score)
    short_model = AMLClassifier(max_conditions=30).fit(X, y)
    X_with_text = X.assign(note=list(map(" ".join, rng.choice(WORDS, (row_count, 8)))))
    text_classifier = AMLClassifier().fit(X_with_text[:1000], y[:1000])
    classifier.save(model_path)
    refused_rows = X[classifier.predict(X) == "refused"][:10]
    return {
        "fit": partial(AMLClassifier().fit, X, y),
        "with weights and groups": partial(
            AMLClassifier().fit,
            X,
            y,
            sample_weight=rng.random(row_count),
            groups=np.arange(row_count) // 3,
        ),
        "with a column of text": partial(AMLClassifier().fit, X_with_text, y),
        "with a monotonic constraint": partial(AMLClassifier(monotonic_cst={"debt": -1}).fit, X, y),
        "with two rules": partial(AMLClassifier(knowledge=RULES).fit, X, y),
        "with 30 conditions": partial(AMLClassifier(max_conditions=30).fit, X, y),
        "of a regressor": partial(AMLRegressor().fit, X, score),
        "predict": partial(classifier.predict, X),
        "with a tenth of the values missing": partial(
            classifier.predict, mask_values(X, MISSING_FRACTION)
        ),
        "with text": partial(text_classifier.predict, X_with_text),
        "predict_set": partial(classifier.predict_set, X),
        "predict_interval": partial(regressor.predict_interval, X),
        "contributions": partial(classifier.contributions, X),
        "explain, 300 rows": lambda: list(map(str, classifier.explain(X[:300]))),
        "suspects": partial(classifier.suspects, X, y),
        "detect_drift": partial(classifier.detect_drift, X),
        "find_counterfactuals, 10 rows": partial(
            classifier.find_counterfactuals, refused_rows, "approved"
        ),
        "of a short model": partial(short_model.find_counterfactuals, refused_rows, "approved"),
        "save": partial(classifier.save, model_path),
        "load": partial(load, model_path),
        # A model caches its importances, so these calls start from the file.
        "load and describe": lambda: load(model_path).describe(),
        "load and rules": lambda: load(model_path).rules(),
        "load and feature_importances_": lambda: load(model_path).feature_importances_,
        "to_onnx": classifier.to_onnx,
        "to_sql": partial(short_model.to_sql, "loans"),
        "with three reasons": partial(short_model.to_sql, "loans", reasons=3),
        "prove": partial(short_model.prove, RULES[0]),
    }


def time_first_calls() -> pd.DataFrame:
    """Return the CPU milliseconds of a model's first and second call, on a row of 3,000 columns."""
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3000))).add_prefix("x")
    classifier = AMLClassifier().fit(X, X.x0 + X.x1 + X.x2 > 0)
    row = X[:1]
    incomplete_row = row.assign(x0=np.nan)
    calls: dict[str, tuple[Callable[..., object], pd.DataFrame]] = {
        "predict": (AMLClassifier.predict, row),
        "with one value missing": (AMLClassifier.predict, incomplete_row),
        "with a tenth missing": (AMLClassifier.predict, mask_values(row, MISSING_FRACTION)),
        "explain, with one value missing": (AMLClassifier.explain, incomplete_row),
    }
    milliseconds = {}
    for name, (method, rows) in calls.items():
        call = partial(method, deepcopy(classifier), rows)  # A copy has no cached results.
        milliseconds[name] = {order: 1000 * time_call(call)[1] for order in ("first", "second")}
    return pd.DataFrame(milliseconds).T


def measure_missing_slowdowns() -> pd.DataFrame:
    """Return the time of `predict` with missing values over that without, on 30,000 rows."""
    (X, score), (frame, _) = make_loans(1000), make_loans(30_000)
    y = np.where(score > 0, "approved", "refused")
    slowdowns: dict[str, dict[str, float]] = {}
    for preset in ("default", "fast"):
        estimators = {
            "classifier": AMLClassifier(preset).fit(X, y),
            "with two rules": AMLClassifier(preset, knowledge=RULES).fit(X, y),
            "regressor": AMLRegressor(preset=preset).fit(X, score),
        }
        slowdowns[preset] = {
            name: measure_best_time(partial(model.predict, mask_values(frame, MISSING_FRACTION)))
            / measure_best_time(partial(model.predict, frame))
            for name, model in estimators.items()
        }
    return pd.DataFrame(slowdowns)


def time_short_models() -> pd.DataFrame:
    """Return the CPU seconds of `fit` on 2,000 × 20 for each of CONDITION_COUNTS."""
    X, y = make_friedman1(2000, 20, noise=1, random_state=1)
    problems = {"regressor": (AMLRegressor, y), "classifier": (AMLClassifier, y > np.median(y))}
    seconds = {
        name: [
            measure_best_time(partial(estimator_type(max_conditions=count).fit, X, targets))
            for count in CONDITION_COUNTS
        ]
        for name, (estimator_type, targets) in problems.items()
    }
    return pd.DataFrame(seconds, pd.Index(CONDITION_COUNTS, name="max_conditions"))


def measure_thread_speedup() -> float:
    """Return the wall time of `predict_proba` on 200,000 rows on one thread, over that on two."""
    X, y = make_friedman1(200_000, 20, noise=1, random_state=1)
    classifier = AMLClassifier().fit(X[:1000], y[:1000] > np.median(y))
    one, two = (
        min(timeit.repeat(partial(classifier.set_params(n_jobs=count).predict_proba, X), number=1))
        for count in (1, 2)
    )
    return one / two


def main() -> None:
    """Run the benchmark."""
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as directory, threadpool_limits(1):
        milliseconds = {
            f"{row_count:,} rows": {
                name: 1000 * measure_best_time(call)
                for name, call in create_calls(row_count, Path(directory, "model.aml")).items()
            }
            for row_count in (300, 30_000)
        }
        print("CPU milliseconds")
        print(pd.DataFrame(milliseconds).to_markdown(floatfmt=",.1f"))
        print("\nCPU milliseconds on one row of 3,000 columns")
        print(time_first_calls().to_markdown(floatfmt=",.1f"))
        print("\nTime of predict with a tenth of the values missing, over the time without")
        print(measure_missing_slowdowns().to_markdown(floatfmt=".1f"))
        print("\nCPU seconds of fit on 2,000 × 20")
        print(time_short_models().to_markdown(floatfmt=".1f"))
        print(f"\nSpeedup of predict_proba with n_jobs=2: {measure_thread_speedup():.2f}")


if __name__ == "__main__":
    main()
