"""CPU time of each of the classifier's calls beside XGBoost's, on synthetic data of many shapes.

XGBoost is untuned, and runs its own `fit`, `predict`, contributions, dump and model file.
"""

import argparse
import functools
import tempfile
import warnings
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xgboost
from scipy import ndimage, sparse
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_limits

from aml_learn import AMLClassifier, AtomTransformer, load, plots
from benchmarks.common.timing import measure_best_time

Dataset = tuple[Any, np.ndarray]
EXPLAINED_ROW_COUNT = 200


def make_numeric_table(row_count: int, column_count: int, class_count: int) -> Dataset:
    """Return numeric columns, with 5% of the labels random."""
    informative_count = min(column_count - 2, 14)
    values, labels = make_classification(
        row_count,
        column_count,
        n_informative=informative_count,
        n_classes=class_count,
        flip_y=0.05,
        random_state=1,
    )
    return values, np.unique(labels, return_inverse=True)[1]


def make_categorical_table(row_count: int, column_count: int, category_count: int) -> Dataset:
    """Return long-tailed categorical columns, with a tenth of the values missing."""
    rng = np.random.default_rng(1)
    codes = (category_count * rng.random((row_count, column_count)) ** 3).astype(int)
    effects = rng.normal(size=(category_count, 3))[codes[:, :3], range(3)].sum(axis=1)
    frame = pd.DataFrame(codes.astype(str)).mask(rng.random(codes.shape) < 0.1)
    y = effects > rng.normal(0, 0.5, row_count)
    return frame.add_prefix("c").astype("category"), y.astype(int)


def make_word_counts(row_count: int, column_count: int) -> Dataset:
    """Return a sparse matrix of word counts that follow Zipf's law."""
    rng = np.random.default_rng(1)
    counts = sparse.csr_array(
        rng.poisson(3 / np.arange(3, column_count + 3), (row_count, column_count))
    )
    return counts, (counts @ rng.normal(size=column_count) > 0).astype(int)


def make_images(image_count: int, size: int, channel_count: int) -> Dataset:
    """Return square images of five smooth patterns with added noise."""
    rng, labels = np.random.default_rng(1), np.arange(image_count) % 5
    shape = (size, size, channel_count)
    patterns = ndimage.gaussian_filter(rng.normal(size=(5, *shape)), 2, axes=(1, 2))
    pixels = 128 + 100 * patterns[labels] + rng.normal(0, 30, (image_count, *shape))
    return pixels.clip(0, 255).astype(np.uint8), labels


INPUTS: dict[str, Callable[[], Dataset]] = {
    "small": lambda: make_numeric_table(60, 7, 3),
    "long": lambda: make_numeric_table(30_000, 35, 4),
    "wide": lambda: make_numeric_table(120, 6000, 3),
    "classes": lambda: make_numeric_table(3000, 24, 150),
    "categories": lambda: make_categorical_table(5000, 25, 400),
    "sparse": lambda: make_word_counts(2000, 4000),
    "icons": lambda: make_images(5000, 12, 1),
    "photos": lambda: make_images(150, 96, 3),
}


def time_calls(X: Any, y: np.ndarray, output_directory: Path) -> dict[str, str]:
    """Return each call's milliseconds as text: AML's, then XGBoost's if it has such a call."""
    X_flat = X.reshape(len(X), -1) if X.ndim > 2 else X
    classifier, transformer = AMLClassifier(), AtomTransformer().fit(X, y)
    booster = xgboost.XGBClassifier(n_jobs=1, enable_categorical=True)
    create_matrix = functools.partial(
        xgboost.DMatrix, X_flat[:EXPLAINED_ROW_COUNT], enable_categorical=True
    )
    aml_path, xgboost_path = output_directory / "model.aml", output_directory / "model.ubj"
    calls: dict[str, list[Callable[[], object]]] = {
        "fit": [lambda: classifier.fit(X, y), lambda: booster.fit(X_flat, y)],
        "predict one": [lambda: classifier.predict(X[:1]), lambda: booster.predict(X_flat[:1])],
        "predict_proba": [
            lambda: classifier.predict_proba(X),
            lambda: booster.predict_proba(X_flat),
        ],
        "explain": [
            lambda: classifier.explain(X[:EXPLAINED_ROW_COUNT]),
            lambda: booster.get_booster().predict(create_matrix(), pred_contribs=True),
        ],
        # A copy has no cached importances.
        "rules": [lambda: deepcopy(classifier).rules(), lambda: booster.get_booster().get_dump()],
        "importances": [
            lambda: deepcopy(classifier).feature_importances_,
            lambda: booster.feature_importances_,
        ],
        "save": [lambda: classifier.save(aml_path), lambda: booster.save_model(xgboost_path)],
        "load": [lambda: load(aml_path), lambda: xgboost.XGBClassifier().load_model(xgboost_path)],
        "suspects": [lambda: classifier.suspects(X, y)],
        "transform": [lambda: transformer.transform(X)],
        "fit, misses": [lambda: AMLClassifier(readout="misses").fit(X, y)],
        "plot": [lambda: (plots.atom_board if X.ndim > 2 else plots.size_spectrum)(classifier)],
    }
    return {
        name: " / ".join(f"{1000 * measure_best_time(call):,.1f}" for call in pair)
        for name, pair in calls.items()
    }


def main() -> None:
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", nargs="+", choices=list(INPUTS), default=list(INPUTS))
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as output_directory, threadpool_limits(1):
        milliseconds = {
            name: time_calls(*INPUTS[name](), Path(output_directory)) for name in args.inputs
        }
    print("Milliseconds: AML / XGBoost")
    print(pd.DataFrame(milliseconds).to_markdown(disable_numparse=True))


if __name__ == "__main__":
    main()
