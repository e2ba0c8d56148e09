"""The model does not depend on the workers, the joblib backend or the input's memory layout."""

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from sklearn.datasets import make_classification

from aml_learn import AMLClassifier
from aml_learn.training.training_set import TrainingSet


def assert_same_model(actual, expected):
    assert actual.model_.atoms == expected.model_.atoms
    assert_array_equal(actual.model_.weights, expected.model_.weights)


@pytest.fixture(scope="module")
def serial_fit():
    X, y = make_classification(2500, random_state=0)
    return X, y, AMLClassifier().fit(X, y)


@pytest.mark.parametrize("backend", ["threading", "loky", "multiprocessing"])
def test_worker_count_does_not_change_model(backend, serial_fit):
    X, y, expected = serial_fit
    with joblib.parallel_config(backend):
        assert_same_model(AMLClassifier(n_jobs=2).fit(X, y), expected)


def test_dask_gives_same_model_and_scatters_training_set_once(monkeypatch):
    scattered, scatter = [], Client.scatter

    def record_scatter(client, data, *arguments, **options):
        scattered.append(data)
        return scatter(client, data, *arguments, **options)

    monkeypatch.setattr(Client, "scatter", record_scatter)
    X, y = make_classification(600, random_state=0)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        Client(cluster),
        joblib.parallel_config("dask"),
    ):
        classifier = AMLClassifier(n_jobs=2).fit(X, y)
    assert_same_model(classifier, AMLClassifier().fit(X, y))
    assert sum(isinstance(data, TrainingSet) for data in scattered) == 1


def test_misaligned_record_array_gives_same_model():
    """A build with sanitizers would report any misaligned read."""
    X, y = make_classification(100, random_state=0)
    records = np.zeros(100, [("flag", "u1"), ("values", "f8", 20)])
    records["values"] = X
    assert not records["values"].flags.aligned
    classifier = AMLClassifier().fit(records["values"], y)
    assert_same_model(classifier, AMLClassifier().fit(X, y))
    assert_array_equal(classifier.predict_proba(records["values"]), classifier.predict_proba(X))
