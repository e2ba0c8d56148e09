"""Feature importances find the columns and pixels that determine the target."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from aml_learn import AMLClassifier, AMLRegressor


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_informative_columns_rank_first(preset):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"constant": 1, "word": rng.choice([*"abc"], 300)})
    X[[*"pqrstu"]] = rng.normal(size=(300, 6)) * [1, 1e6, 1, 1e-6, 1, 1]
    y = (X["word"] == "a") | (X["s"] > 0)
    importances = AMLClassifier(preset).fit(X, y).feature_importances_
    assert set(X.columns[np.argsort(importances)[-2:]]) == {"word", "s"}
    assert_allclose([importances[0], importances.sum()], [0, 1])


def test_a_rare_flag_with_a_large_effect_is_important():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(1000) % 100 == 0, rng.normal(size=1000)])
    model = AMLRegressor().fit(X, 50 * X[:, 0] + X[:, 1])
    assert model.feature_importances_[0] > 0.8


def test_image_importances_lie_where_the_classes_differ():
    images, y = np.random.default_rng(0).random((100, 14, 14)), np.arange(100) % 2
    images[y == 1, 1:4, 10:13] += 2
    importances = AMLClassifier().fit(images, y).feature_importances_.reshape(14, 14)
    assert importances[:7, 7:].sum() > 0.5


def test_cached_importances_belong_to_one_fit_and_do_not_keep_its_model_alive():
    X = np.random.default_rng(0).normal(size=(100, 2))
    regressor = AMLRegressor(preset="fast").fit(X, X[:, 0])
    regressor.feature_importances_.fill(0)
    assert regressor.feature_importances_[0] > 0.9
    first_model = weakref.ref(regressor.model_)
    assert regressor.fit(X, X[:, 1]).feature_importances_[1] > 0.9
    gc.collect()
    assert first_model() is None
