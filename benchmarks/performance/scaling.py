"""How the classifier's fit time and memory grow with the data, and a random forest's on images.

Each measurement runs in a new process, so that the peak memory is its own.
"""

import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits

from aml_learn import AMLClassifier
from benchmarks.common.datasets import (
    MAX_TEST_ROWS,
    Case,
    Split,
    create_parser,
    load_all_images,
    load_split,
)

EXPERIMENTS = ("rows", "columns", "categories", "classes", "images", "paper")

Job = tuple[Any, Callable[[], Split]]
"""A classifier, and the function that loads its data in the worker process."""


def reset_peak_memory() -> None:
    """Set the peak resident memory of this process to its current value. Linux only."""
    Path("/proc/self/clear_refs").write_text("5")


def read_peak_megabytes() -> float:
    """Return the peak resident memory of this process. Linux only."""
    kibibytes = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return int(kibibytes) * 1024 / 1e6


def profile_fit(classifier: Any, load_data: Callable[[], Split]) -> str:
    """Return the wall time and the peak memory of `fit`, and the test accuracy, as text."""
    split = load_data()
    reset_peak_memory()
    initial_megabytes, start = read_peak_megabytes(), time.perf_counter()
    with threadpool_limits(1):
        classifier.fit(split.X_train, split.y_train)
    seconds, peak = time.perf_counter() - start, read_peak_megabytes()
    memory = f"peak {peak:.0f} MB (+{peak - initial_megabytes:.0f})"
    return f"{seconds:.2f} s, {memory}, accuracy {classifier.score(split.X_test, split.y_test):.4f}"


def make_numeric_split(row_count: int, column_count: int) -> Split:
    """Return two classes, with 10 informative columns and a fifth of the labels random."""
    X, y = make_classification(
        row_count + MAX_TEST_ROWS, column_count, n_informative=10, flip_y=0.2, random_state=0
    )
    return Split.from_first_rows(X, y, row_count)


def make_categorical_split(row_count: int, column_count: int, category_count: int) -> Split:
    """Return two classes, which the first three columns determine."""
    rng = np.random.default_rng(0)
    codes = rng.integers(category_count, size=(row_count + MAX_TEST_ROWS, column_count))
    effects = rng.normal(size=(category_count, 3))[codes[:, :3], range(3)]
    y = (effects.sum(axis=1) > 0).astype(int)
    return Split.from_first_rows(pd.DataFrame(codes).astype("category"), y, row_count)


def make_multiclass_split(class_count: int) -> Split:
    """Return 4,000 training rows of 20 columns, with a Gaussian cluster for each class."""
    rng, y = np.random.default_rng(0), np.arange(6000) % class_count
    X = rng.normal(size=(class_count, 20))[y] + rng.normal(size=(len(y), 20))
    return Split.from_first_rows(X, y, 4000)


def load_flattened_images(data_directory: Path, name: str) -> Split:
    """Return all images of a data set, with one row of pixels for each."""
    split = load_all_images(data_directory, name)
    X_train, X_test = (X.reshape(len(X), -1) for X in (split.X_train, split.X_test))
    return split._replace(X_train=X_train, X_test=X_test)


def list_jobs(experiment: str, data_directory: Path) -> dict[str, Job]:
    """Return the jobs of one of EXPERIMENTS, by their descriptions."""
    jobs: dict[str, Job] = {}
    match experiment:
        case "rows":
            for row_count, n_jobs in [(1000, 1), (10_000, 1), (100_000, 1), (100_000, 2)]:
                load = partial(make_numeric_split, row_count, 20)
                jobs[f"{row_count} rows, n_jobs={n_jobs}"] = AMLClassifier(n_jobs=n_jobs), load
        case "columns":
            for column_count in 100, 1000, 10_000:
                load = partial(make_numeric_split, 1000, column_count)
                jobs[f"{column_count} columns"] = AMLClassifier(), load
        case "categories":
            for sizes in [(30_000, 30, 70), (30_000, 30, 700), (60_000, 40, 1000)]:
                description = "{} rows, {} columns, {} categories".format(*sizes)
                jobs[description] = AMLClassifier(), partial(make_categorical_split, *sizes)
        case "classes":
            for class_count in 20, 200:
                load = partial(make_multiclass_split, class_count)
                jobs[f"{class_count} classes"] = AMLClassifier(), load
        case "images":
            for name in "mnist", "fashion_mnist":
                for n_jobs in 1, 2:
                    load = partial(load_all_images, data_directory, name)
                    jobs[f"{name}, n_jobs={n_jobs}"] = AMLClassifier(n_jobs=n_jobs), load
                load = partial(load_flattened_images, data_directory, name)
                jobs[f"{name}, forest"] = RandomForestClassifier(random_state=0), load
        case "paper":
            load_mnist = partial(load_split, data_directory, Case("images", "mnist", 2000))
            jobs["paper preset, 2000 of mnist"] = AMLClassifier("paper"), load_mnist
    return jobs


def main() -> None:
    """Run the benchmark."""
    parser = create_parser(__doc__)
    parser.add_argument("experiments", nargs="+", choices=EXPERIMENTS)
    args = parser.parse_args()
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for experiment in args.experiments:
            for description, job in list_jobs(experiment, args.data_directory).items():
                print(f"{description}: {pool.submit(profile_fit, *job).result()}", flush=True)


if __name__ == "__main__":
    main()
