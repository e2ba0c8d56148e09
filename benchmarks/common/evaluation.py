"""Scoring a classifier on a split, and random search with cross-validation.

A sampled configuration depends only on its case and its index, so a larger budget reuses every
trial of a smaller one.
"""

import functools
import warnings
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import accuracy_score, f1_score, log_loss
from sklearn.model_selection import ParameterSampler, StratifiedKFold
from sklearn.utils import _safe_indexing
from threadpoolctl import threadpool_limits

from aml_learn import AMLClassifier
from benchmarks.common.baselines import BASELINES
from benchmarks.common.datasets import Case, Split, load_split
from benchmarks.common.journal import Record, run_jobs
from benchmarks.common.timing import time_call

AML_VARIANTS: dict[str, dict[str, Any]] = {
    "default": {},
    "default-misses": {"readout": "misses"},
    "default-balanced": {"class_weight": "balanced"},
    "paper": {"preset": "paper"},
    "paper-misses": {"preset": "paper", "readout": "misses"},
}


class SearchBudget(NamedTuple):
    """The numbers of sampled configurations and of folds in a random search."""

    config_count: int = 20
    fold_count: int = 3


def create_classifier(model_name: str, collection: str = "tables", seed: int = 0) -> Any:
    """Return one of AML_VARIANTS, or one of BASELINES with its library's defaults."""
    if model_name in AML_VARIANTS:
        return AMLClassifier(random_state=seed, **AML_VARIANTS[model_name])
    return BASELINES[model_name](collection, seed).estimator


def evaluate_classifier(classifier: Any, split: Split) -> dict[str, float]:
    """Return the test scores of `classifier`, and the CPU seconds of `fit` on one thread."""
    # A small sample can lack a class, and XGBoost requires consecutive labels.
    classes, y_train = np.unique(split.y_train, return_inverse=True)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        scores = {"seconds": time_call(lambda: classifier.fit(split.X_train, y_train))[1]}
        if hasattr(classifier, "predict_proba"):
            class_count = max(classes[-1], split.y_test.max()) + 1
            probabilities = np.zeros((len(split.X_test), class_count))
            probabilities[:, classes] = classifier.predict_proba(split.X_test)
            probabilities /= probabilities.sum(axis=1, keepdims=True)
            scores["log_loss"] = log_loss(split.y_test, probabilities, labels=range(class_count))
            predictions = probabilities.argmax(axis=1)
        else:
            predictions = classes[classifier.predict(split.X_test)]
    scores["f1"] = f1_score(split.y_test, predictions, average="macro")
    scores["accuracy"] = accuracy_score(split.y_test, predictions)
    return scores


def evaluate_untuned(
    data_directory: Path, jobs: Sequence[Record], journal_path: Path, n_jobs: int
) -> list[Record]:
    """Return the test scores of each job, which is a case with a "model" key."""
    default_jobs = [job | {"setting": None} for job in jobs]
    test_job = functools.partial(_test_job, data_directory)
    return run_jobs(journal_path, default_jobs, test_job, n_jobs)


def evaluate_tuned(
    data_directory: Path,
    jobs: Sequence[Record],
    budget: SearchBudget,
    journal_path: Path,
    n_jobs: int,
) -> list[Record]:
    """Return the test scores of each job's best configuration.

    "trials" has every configuration's cross-validated macro-F1, and "seconds" includes the search.
    """
    trial_jobs = [
        job | {"setting": config_index, "folds": budget.fold_count}
        for config_index in range(budget.config_count)
        for job in jobs
    ]
    cross_validate = functools.partial(_cross_validate_job, data_directory)
    trials = run_jobs(journal_path, trial_jobs, cross_validate, n_jobs)
    searches = [trials[job_index :: len(jobs)] for job_index in range(len(jobs))]
    best_jobs = [
        job | {"setting": max(search, key=lambda trial: trial["f1"])["setting"]}
        for job, search in zip(jobs, searches, strict=True)
    ]
    test_job = functools.partial(_test_job, data_directory)
    results = run_jobs(journal_path, best_jobs, test_job, n_jobs)
    for result, search in zip(results, searches, strict=True):
        result["trials"] = [trial["f1"] for trial in search]
        result["seconds"] += sum(trial["seconds"] for trial in search)
    return results


def _create_job_classifier(job: Record) -> Any:
    """Return the job's model, with the sampled configuration whose index is its "setting"."""
    case, config_index = Case.from_job(job), job["setting"]
    if config_index is None:
        return create_classifier(job["model"], case.collection, case.seed)
    classifier, search_space = BASELINES[job["model"]](case.collection, case.seed)
    seed = zlib.crc32(f"{case.name} {case.row_count} {case.seed} {config_index}".encode())
    (config,) = ParameterSampler(search_space, 1, random_state=seed)
    return classifier.set_params(**config)


def _cross_validate_job(data_directory: Path, job: Record) -> Record:
    """Return the job's mean macro-F1 over folds of its training rows, and the total seconds."""
    case = Case.from_job(job)
    X, y, _, _ = load_split(data_directory, case)
    fold_count = min(job["folds"], int(np.bincount(y).max()))
    splitter = StratifiedKFold(fold_count, shuffle=True, random_state=case.seed)
    with warnings.catch_warnings(action="ignore"):
        folds = [
            Split(_safe_indexing(X, train), y[train], _safe_indexing(X, test), y[test])
            for train, test in splitter.split(y, y)
        ]
    scores = [evaluate_classifier(_create_job_classifier(job), fold) for fold in folds]
    return {
        "f1": float(np.mean([score["f1"] for score in scores])),
        "seconds": sum(score["seconds"] for score in scores),
    }


def _test_job(data_directory: Path, job: Record) -> Record:
    """Return the job's scores on the test rows of its case."""
    split = load_split(data_directory, Case.from_job(job))
    return evaluate_classifier(_create_job_classifier(job), split)
