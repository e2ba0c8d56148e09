"""The baselines of the report."""

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info

from aml_learn import AMLClassifier, AMLRegressor
from aml_learn.evaluation import baselines
from aml_learn.evaluation.cross_validation import CrossValidation
from aml_learn.evaluation.dataset import Dataset


def predict_first_fold(estimator, X, y, **fields):
    """Return the first fold's test rows, and the outputs of the linear model and of boosting."""
    dataset = Dataset(X=X, y=y, is_regression=isinstance(estimator, AMLRegressor), **fields)
    validation = CrossValidation(estimator, dataset, fold_count=2, seed=0)
    fold = next(validation.fit_folds())
    return fold.test, list(baselines.predict_baselines(validation, fold).values())


def test_they_learn_from_categories_words_and_missing_values(monkeypatch):
    monkeypatch.setattr(baselines, "MAX_BOOSTED_FEATURES", 12)
    rng = np.random.default_rng(0)
    flags, fillers = (
        rng.random((3, 400)) < 0.5,
        rng.choice([*["the", "a", "we", "it", "is", "was", "to"]], (400, 6)),
    )
    X = pd.DataFrame(
        {
            "number": np.where(flags[0], np.nan, rng.normal(size=400) * 1e9),
            "category": np.where(flags[1], "b", rng.choice(["a", "c"], 400)),
            "text": np.where(flags[2], "late ", "early ") + list(map(" ".join, fillers)),
        }
    )
    y = flags.sum(axis=0).astype(float)
    test, outputs = predict_first_fold(
        AMLRegressor(preset="fast", column_types={"text": "text"}), X, y
    )
    assert len(outputs) == 2 and all(np.abs(y[test] - o[:, 0]).mean() < 0.1 for o in outputs)


def test_a_test_row_does_not_change_the_prediction_of_another():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 2))
    y, fields = X.sum(axis=1), {"time_ranks": np.arange(100)}
    test, expected = predict_first_fold(AMLRegressor(preset="fast"), X, y, **fields)
    X[test[0]], y[test] = 1e6, 0
    _, outputs = predict_first_fold(AMLRegressor(preset="fast"), X, y, **fields)
    assert np.array_equal(np.array(outputs)[:, 1:], np.array(expected)[:, 1:])


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_they_follow_the_sample_weights_and_the_class_weights(class_weight):
    X, y = np.random.default_rng(0).normal(size=(120, 1)), np.arange(120) % 2
    estimator = AMLClassifier("fast", class_weight=class_weight)
    _, outputs = predict_first_fold(estimator, X, y, sample_weight=0.1 + 0.3 * y)
    expected = 0.5 if class_weight else 0.8
    assert np.mean(outputs, axis=1)[:, 1] == pytest.approx([expected] * 2, abs=0.05)


@pytest.mark.parametrize(("min_threaded_rows", "expected"), [(21, 1), (20, 2)])
def test_they_use_n_jobs_threads_only_on_many_rows(monkeypatch, min_threaded_rows, expected):
    thread_counts = []

    def record_thread_counts(problem):
        thread_counts.extend(pool["num_threads"] for pool in threadpool_info())
        return np.zeros((len(problem.test_table), 1))

    monkeypatch.setattr(baselines, "MIN_THREADED_ROWS", min_threaded_rows)
    monkeypatch.setattr(baselines, "_predict_linear", record_thread_counts)
    monkeypatch.setattr(baselines, "_predict_boosting", record_thread_counts)
    X = np.random.default_rng(0).normal(size=(40, 1))
    predict_first_fold(AMLRegressor(preset="fast", n_jobs=2), X, X[:, 0])
    assert max(thread_counts) == expected
