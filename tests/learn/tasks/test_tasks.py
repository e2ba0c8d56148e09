"""The task objects, against scikit-learn's metrics and finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from sklearn.metrics import log_loss, mean_squared_error

from aml_learn.tasks import BinaryTask, MulticlassTask, RegressionTask, TargetConfig
from aml_learn.training import create_task, encode_targets

ROW_COUNT = 12
TARGETS = {
    "binary": ["no", "yes", "yes"] * 4,
    "multiclass": ["a", "b", "c"] * 4,
    "regression": np.linspace(-1, 2, ROW_COUNT),
}


@pytest.fixture(params=TARGETS)
def task_and_y(request):
    is_regression = request.param == "regression"
    return create_task(TARGETS[request.param], ROW_COUNT, is_regression=is_regression)


def draw_normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


@pytest.mark.parametrize(
    ("y", "is_regression", "task_type", "n_outputs", "n_margins"),
    [
        ([1, 1, 1], False, MulticlassTask, 1, 1),
        ([1, 2, 1], False, BinaryTask, 2, 1),
        ([1, 2, 3], False, MulticlassTask, 3, 3),
        ([1, 2, 3], True, RegressionTask, 1, 1),
    ],
)
def test_target_selects_task_type(y, is_regression, task_type, n_outputs, n_margins):
    task, _ = create_task(y, 3, is_regression=is_regression)
    assert (type(task), task.n_outputs, task.n_margins) == (task_type, n_outputs, n_margins)
    assert task.n_training_rows == 3


def test_encoded_targets_decode_to_original_targets(task_and_y):
    task, y = task_and_y
    assert_array_equal(encode_targets(task, TARGETS[task.kind], ROW_COUNT), y)
    assert_array_equal(task.predict_targets(task.to_output_matrix(y)), TARGETS[task.kind])


def test_label_outside_classes_is_rejected_with_its_row():
    task, _ = create_task(["a", "b"], 2, is_regression=False)
    with pytest.raises(ValueError, match=r"row 1 .* is none of the classes"):
        encode_targets(task, ["a", "c"], 2)


def test_loss_equals_scikit_learn_metric(task_and_y):
    task, y = task_and_y
    scores = draw_normal(ROW_COUNT, task.n_outputs)
    predictions = task.apply_inverse_link(scores)
    if task.is_classification:
        expected = log_loss(y, predictions)
    else:
        expected = mean_squared_error(y, predictions) / 2
    row_losses, _ = task.compute_loss(scores, task.to_output_matrix(y), axis=1)
    assert row_losses.mean() == pytest.approx(expected)


def test_margin_loss_equals_score_loss(task_and_y):
    task, y = task_and_y
    scores, targets = draw_normal(ROW_COUNT, task.n_outputs), task.to_output_matrix(y)
    margin_loss = task.compute_margin_loss(
        task.compute_margins(scores).T, task.select_margin_outputs(targets).T
    )
    assert_allclose(margin_loss.row_losses, task.compute_loss(scores, targets, axis=1)[0])


def test_objective_gradient_equals_finite_differences(task_and_y):
    task, y = task_and_y
    objective = task.create_objective(y, np.arange(1.0, ROW_COUNT + 1))
    scores = draw_normal(task.n_outputs, ROW_COUNT)
    expected = approx_fprime(scores.ravel(), lambda flat: objective(flat.reshape(scores.shape))[0])
    assert_allclose(objective(scores)[1].ravel(), expected, atol=1e-6)


def test_margin_derivatives_equal_finite_differences(task_and_y):
    task, y = task_and_y
    margins, step = draw_normal(task.n_margins, ROW_COUNT), 1e-6
    targets = task.select_margin_outputs(task.to_output_matrix(y)).T
    loss = task.compute_margin_loss(margins, targets)
    for index, direction in enumerate(np.eye(task.n_margins)):
        moved = task.compute_margin_loss(margins + step * direction[:, None], targets)
        gradient = (moved.row_losses - loss.row_losses) / step
        hessian = (moved.gradient - loss.gradient)[index] / step
        assert_allclose(loss.gradient[index], gradient, atol=1e-5)
        assert_allclose(loss.hessian[index], hessian, atol=1e-5)
    assert loss.hessian.max() <= task.max_hessian


def test_margins_preserve_predictions(task_and_y):
    task, _ = task_and_y
    scores = draw_normal(5, task.n_outputs)
    restored = task.expand_margins(task.center_margins(task.compute_margins(scores)))
    assert_allclose(task.apply_inverse_link(restored), task.apply_inverse_link(scores))


def test_prior_predicts_weighted_mean(task_and_y):
    task, y = task_and_y
    sample_weight = np.arange(1.0, ROW_COUNT + 1)
    expected = np.average(task.to_output_matrix(y), axis=0, weights=sample_weight)
    assert_allclose(task.apply_inverse_link(task.compute_prior(y, sample_weight)), expected)


def test_averaged_scores_predict_mean_of_predictions(task_and_y):
    task, _ = task_and_y
    scores = 5 * draw_normal(4, 6, task.n_outputs)
    expected = task.apply_inverse_link(scores).mean(axis=1)
    assert_allclose(task.apply_inverse_link(task.average_scores(scores)), expected)


def test_standardized_regression_targets_map_back_to_target_units():
    task, y = create_task(1e4 + 50 * draw_normal(100), 100, is_regression=True)
    standardized, scale = task.standardize_targets(y, np.ones(100))
    assert_allclose([standardized.mean(), standardized.std()], [0, 1], atol=1e-6)
    assert_allclose(scale.to_target_units(standardized), y, atol=1e-3)


def test_discretized_regression_targets_are_consecutive_and_ordered():
    task, y = create_task([0] * 90 + list(range(1, 11)), 100, is_regression=True)
    labels = task.discretize_targets(y, TargetConfig(), np.random.default_rng(0), fine=True)
    assert set(np.diff(labels).tolist()) == {0, 1}
    assert labels[0] == 0
