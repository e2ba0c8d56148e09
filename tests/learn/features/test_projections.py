"""Oblique projections of numeric columns."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from aml_learn.features import FeatureLayout, Projections
from aml_learn.preprocessing import EncodedTable
from aml_learn.training import create_task
from aml_learn.training.config import ProjectionConfig
from aml_learn.training.projections import fit_projections
from aml_learn.training.training_set import TrainingSet


def compute_values(projections, numeric):
    values = np.empty((len(projections), len(numeric)))
    projections.write_values(numeric, np.arange(len(projections)), out=values)
    return values.T


def learn_projections(numeric, labels):
    order = np.argsort(labels)
    task, y = create_task(labels[order], len(labels), is_regression=False)
    training_set = TrainingSet(
        layout=FeatureLayout(numeric.shape[1], (), 0, Projections.from_column_statistics(numeric)),
        table=EncodedTable.from_numeric(numeric[order]),
        task=task,
        y=y,
        sample_weight=np.ones(len(y)),
        folds=np.zeros(len(y), np.int32),
    )
    config = ProjectionConfig(n_discriminants=10, n_gradient_projections=10)
    return fit_projections(training_set, labels[order], config, np.random.default_rng(0))


def test_a_projection_separates_classes_that_no_column_does():
    rng = np.random.default_rng(0)
    labels = np.arange(400, dtype=np.int32) % 2
    shared = 10 * rng.normal(size=400)
    numeric = np.column_stack([shared + 4 * labels, shared]) + 0.3 * rng.normal(size=(400, 2))
    values = compute_values(learn_projections(numeric, labels), numeric)
    assert np.abs(np.corrcoef(values.T, labels)[-1, :-1]).max() > 0.9
    assert np.abs(np.corrcoef(numeric.T, labels)[-1, :-1]).max() < 0.3


@pytest.mark.parametrize("row_count", [0, 1, 32, 33, 100])
def test_a_projection_is_a_weighted_sum_of_clipped_and_centered_columns(row_count):
    rng = np.random.default_rng(0)
    numeric = rng.normal(size=(100, 300))
    projections = learn_projections(numeric, np.arange(100, dtype=np.int32) % 3)
    is_nonfinite = rng.random(numeric.shape) < 0.1
    numeric[is_nonfinite] = rng.choice([np.nan, np.inf, -np.inf], is_nonfinite.sum())
    clipped = numeric[:row_count].clip(projections.lower, projections.upper)
    centered = np.nan_to_num(clipped - projections.center)
    expected = (centered[:, projections.columns] * projections.weights).sum(axis=2)
    values = compute_values(projections, numeric[:row_count])
    assert_allclose(values, expected, atol=1e-9)
    assert_array_equal(compute_values(projections, np.asfortranarray(numeric))[:row_count], values)
    with pytest.raises(ValueError, match="must have an item for each column"):
        compute_values(projections, numeric[:, :5])
