"""A `Model` is valid from its construction on."""

import threading
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from aml_learn import AMLClassifier, AMLRegressor
from aml_learn.features import ScaledWeights
from aml_learn.model import MIN_ROWS_PER_THREAD, Model


@pytest.fixture(scope="module")
def model():
    X = np.random.default_rng(0).normal(size=(60, 2))
    return AMLRegressor().fit(X, X.prod(axis=1)).model_


@pytest.mark.parametrize("name", ["weights", "bias", "prior", "support", "clause_means"])
def test_an_array_of_the_wrong_shape_is_rejected(model, name):
    with pytest.raises(ValueError, match=f"^{name} must have the shape"):
        replace(model, **{name: getattr(model, name)[1:]})


def test_an_interval_model_needs_a_weight_for_each_atom(model):
    interval_model = model.interval_model._replace(weights=model.interval_model.weights[1:])
    with pytest.raises(ValueError, match=r"^interval_model\.weights must have the shape"):
        replace(model, interval_model=interval_model)


@pytest.mark.parametrize("exponent", [-900, 0, 900])
def test_weights_beyond_the_range_of_float32_are_scaled_exactly(exponent):
    weights = np.ldexp([[3.0, -0.625], [0, 1.5]], exponent)
    scaled, scale = ScaledWeights.from_weights(weights)
    assert scaled.dtype == np.float32
    assert np.array_equal(scaled.astype(np.float64) * scale, weights)


def test_threads_divide_a_large_batch_and_change_no_prediction(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3 * MIN_ROWS_PER_THREAD + 5, 3))
    classifier = AMLClassifier(preset="fast").fit(X[:500], X[:500].sum(axis=1) > 0)
    X = np.where(rng.random(X.shape) < 0.1, np.nan, X.clip(-2, 2))
    expected = classifier.predict_proba(X)
    thread_names, compute_scores = [], Model.compute_unconstrained_scores

    def record_thread(model, data):
        thread_names.append(threading.current_thread().name)
        return compute_scores(model, data)

    monkeypatch.setattr(Model, "compute_unconstrained_scores", record_thread)
    assert_array_equal(classifier.set_params(n_jobs=3).predict_proba(X), expected)
    assert len(thread_names) == 3
    assert threading.current_thread().name not in thread_names
