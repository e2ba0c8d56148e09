"""The estimators among scikit-learn's tools."""

import multiprocessing
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from aml_learn import AMLClassifier, AMLRegressor, AtomTransformer

IRIS_X, IRIS_Y = load_iris(return_X_y=True)


def get_expected_failures(estimator):
    if getattr(estimator, "preset", None) != "paper":
        return {}
    reason = "the published run depends on the row order, and its thresholds on repeated rows"
    return {
        "check_sample_weight_equivalence_on_dense_data": reason,
        "check_sample_weight_equivalence_on_sparse_data": reason,
    }


@parametrize_with_checks(
    [AMLClassifier(), AMLClassifier("paper"), AMLRegressor(), AtomTransformer()],
    expected_failed_checks=get_expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_importing_the_package_loads_no_heavy_library():
    code = "import sys, aml_learn; print({'numpy', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_fitting_an_array_does_not_import_polars():
    code = "import sys, aml_learn; aml_learn.AMLClassifier('fast').fit([[0], [1]], [0, 1]);"
    code += "print('polars' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_parallel_cross_validation_of_a_pipeline_equals_serial(classifier):
    pipeline = make_pipeline(StandardScaler(), classifier)
    scores = cross_val_score(pipeline, IRIS_X, IRIS_Y, cv=3, n_jobs=2)
    assert_array_equal(scores, cross_val_score(pipeline, IRIS_X, IRIS_Y, cv=3))
    assert scores.mean() > 0.9


def test_soft_voting_with_a_class_of_zero_weight():
    voters = [("aml", AMLClassifier()), ("linear", LogisticRegression(max_iter=500))]
    ensemble = VotingClassifier(voters, voting="soft")
    ensemble.fit(IRIS_X, IRIS_Y, sample_weight=IRIS_Y != 1)
    assert_array_equal(ensemble.predict(IRIS_X[IRIS_Y != 1]), IRIS_Y[IRIS_Y != 1])


@pytest.mark.parametrize("labels", [[1, 2], [5, 7], ["small", "large"]])
def test_a_rule_on_labels_that_voting_encodes_is_rejected(labels):
    y = np.array(labels)[(IRIS_Y > 0).astype(int)]
    classifier = AMLClassifier(knowledge=[f"if x2 > 2.5 then not {labels[0]}"])
    assert classifier.fit(IRIS_X, y).score(IRIS_X, y) == 1
    with pytest.raises(ValueError, match="label encoding"):
        VotingClassifier([("aml", classifier)]).fit(IRIS_X, y)


def predict_and_refit(classifier, results):
    refitted = clone(classifier).fit(IRIS_X, IRIS_Y)
    results.put((classifier.predict_proba(IRIS_X), refitted.predict_proba(IRIS_X)))


@pytest.mark.skipif(sys.platform != "linux", reason="fork is only safe on Linux")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_predictions_survive_pickle_and_fork(classifier):
    expected = classifier.set_params(n_jobs=2).fit(IRIS_X, IRIS_Y).predict_proba(IRIS_X)
    assert_array_equal(pickle.loads(pickle.dumps(classifier)).predict_proba(IRIS_X), expected)
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=predict_and_refit, args=(classifier, results), daemon=True)
    child.start()
    assert_array_equal(results.get(timeout=60), [expected, expected])
    child.join()


@pytest.mark.parametrize("embedding", ["plain", "auto"])
def test_the_transformer_gives_the_features_of_the_classifier(embedding):
    features = AtomTransformer(embedding=embedding).fit_transform(IRIS_X, IRIS_Y)
    classifier = AMLClassifier(embedding=embedding).fit(IRIS_X, IRIS_Y)
    model = classifier.model_
    # The value of a rule with smooth thresholds is rounded to a multiple of 1/255.
    max_rounding_error = np.abs(model.weights).sum(axis=0) / 510 if embedding == "auto" else 0
    errors = features @ model.weights + model.bias - classifier.decision_function(IRIS_X)
    assert (np.abs(errors) < 1e-3 + np.minimum(max_rounding_error, 0.05)).all()
    pipeline = make_pipeline(AtomTransformer(), LogisticRegression())
    assert pipeline.fit(IRIS_X[::2], IRIS_Y[::2]).score(IRIS_X[1::2], IRIS_Y[1::2]) > 0.9
    assert len(pipeline[0].get_feature_names_out()) == pipeline[1].n_features_in_


def test_the_transformer_imputes_as_the_classifier_does():
    transformer = AtomTransformer().fit(IRIS_X, IRIS_Y)
    rows = IRIS_X[[0, 60]].copy()
    rows[1, 2] = np.nan
    copies = np.tile(rows[1], (len(transformer.model_.imputer), 1))
    copies[:, 2] = transformer.model_.imputer.numeric[:, 2]
    features = transformer.transform(rows).toarray()
    assert_array_equal(features[:1], transformer.transform(rows[:1]).toarray())
    expected = transformer.transform(copies).toarray().mean(axis=0)
    assert np.abs(features[1] - expected).max() < 1 / 500
