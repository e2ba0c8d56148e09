"""The metrics of `aml evaluate` and of the report."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binom, binomtest, norm
from sklearn import metrics

from aml_learn.evaluation.metrics import compute_class_metrics, compute_metrics
from aml_learn.evaluation.predictions import Predictions
from aml_learn.evaluation.time_blocks import assign_units
from aml_learn.training.inputs import create_task


def make_predictions(y, outputs, classes=None, **fields):
    """`y` has indices into `classes` if `outputs` is a matrix, and otherwise target values."""
    outputs = np.asarray(outputs, float)
    is_regression = outputs.ndim == 1
    labels = y if is_regression else classes or list(range(outputs.shape[1]))
    task, _ = create_task(labels, len(labels), is_regression=is_regression)
    return Predictions(task=task, y=np.asarray(y), outputs=outputs.reshape(len(y), -1), **fields)


def compute_values(predictions):
    return {key: estimate.value for key, estimate in compute_metrics(predictions).items()}


def make_random_predictions(class_count):
    """Weighted rows in units, with tied outputs. A `class_count` of 0 means regression."""
    rng = np.random.default_rng(class_count)
    fields = {"sample_weight": rng.random(60) / 100, "unit_ids": rng.integers(12, size=60)}
    if not class_count:
        return make_predictions(1e6 + rng.normal(size=60), 1e6 + rng.normal(size=60), **fields)
    probabilities = rng.dirichlet(np.ones(class_count), 8)[rng.integers(8, size=60)]
    return make_predictions(rng.integers(class_count, size=60), probabilities, **fields)


def test_per_class_metrics_cover_true_and_predicted_classes():
    # The class 0 is never predicted, and 3 is never true.
    y_true, y_pred = [0, 0, 1, 1, 1, 2, 2], [1, 3, 1, 1, 2, 2, 3]
    result = compute_class_metrics(make_predictions(y_true, np.eye(4)[y_pred]))
    expected = metrics.precision_recall_fscore_support(
        y_true, y_pred, average=None, zero_division=0.0
    )
    actual = result.precision, result.recall, result.f1, result.row_counts
    assert np.array(actual) == pytest.approx(np.array(expected))


@pytest.mark.parametrize("class_count", [2, 4])
def test_weighted_metrics_equal_the_multiclass_metrics_of_scikit_learn(class_count):
    predictions = make_random_predictions(class_count)
    y_true, probabilities = predictions.y, predictions.outputs
    y_pred, weighted = probabilities.argmax(axis=1), {"sample_weight": predictions.sample_weight}
    expected = {
        "accuracy": metrics.accuracy_score(y_true, y_pred, **weighted),
        "macro_f1": metrics.f1_score(y_true, y_pred, average="macro", **weighted),
        "log_loss": metrics.log_loss(y_true, probabilities, **weighted),
        "brier": metrics.brier_score_loss(y_true, probabilities, **weighted),
        "auc": metrics.roc_auc_score(np.eye(class_count)[y_true], probabilities, **weighted),
    }
    if class_count == 2:
        precision, recall, _, _ = metrics.precision_recall_fscore_support(
            y_true, y_pred, average=None, **weighted
        )
        expected |= {"specificity": recall[0], "sensitivity": recall[1]}
        expected |= {"npv": precision[0], "ppv": precision[1]}
    assert compute_values(predictions) == pytest.approx(expected)


def test_weighted_regression_metrics_equal_those_of_scikit_learn():
    predictions = make_random_predictions(class_count=0)
    functions = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
    expected = [
        function(predictions.y, predictions.y_pred, sample_weight=predictions.sample_weight)
        for function in functions
    ]
    assert list(compute_values(predictions).values()) == pytest.approx(expected)


@pytest.mark.parametrize("class_count", [0, 2, 4])
def test_each_replicate_is_the_metric_without_one_unit(class_count):
    predictions = make_random_predictions(class_count)
    estimates = compute_metrics(predictions)
    for index, unit in enumerate(np.unique(predictions.unit_ids), 1):
        expected = compute_values(predictions.take_rows(predictions.unit_ids != unit))
        actual = {key: estimate.replicates[index] for key, estimate in estimates.items()}
        assert actual == pytest.approx(expected)


def compute_accuracy_bounds(correct_count, row_count):
    y = (np.arange(row_count) < correct_count).astype(int)
    accuracy = compute_metrics(make_predictions(y, [[0.1, 0.9]] * row_count))["accuracy"]
    return accuracy.low, accuracy.high


@pytest.mark.parametrize(("correct_count", "row_count"), [(5, 5), (0, 8), (70, 100), (199, 200)])
def test_independent_rows_get_the_agresti_coull_interval(correct_count, row_count):
    # It is the Wald interval around the center of Wilson's.
    center = np.mean(binomtest(correct_count, row_count).proportion_ci(method="wilson"))
    expected = norm.interval(0.95, center, np.sqrt(center * (1 - center) / (row_count + 1.96**2)))
    bounds = compute_accuracy_bounds(correct_count, row_count)
    assert bounds == pytest.approx(np.clip(expected, 0, 1), abs=0.001)


def test_intervals_cover_a_proportion_near_1():
    counts, proportions = np.arange(180, 201), np.linspace(0.98, 1, 200)[:, None]
    low, high = np.transpose([compute_accuracy_bounds(count, 200) for count in counts])
    is_covered = (low <= proportions) & (proportions <= high)
    assert (binom.pmf(counts, 200, proportions) * is_covered).sum(axis=1).min() > 0.94


def simulate_predictions(design, row_count, rng):
    """Return the predictions of a fixed classifier, and of a worse one, on dependent rows."""
    x, noise, fields = rng.normal(size=row_count), rng.logistic(size=row_count), {}
    if design == "weights":
        fields["sample_weight"] = rng.lognormal(size=row_count)
    else:
        runs = np.arange(row_count) // 5
        x, noise = x[runs], noise[runs]
        is_grouped = design == "groups"
        fields["unit_ids"] = runs if is_grouped else assign_units(None, np.arange(row_count))
    y = (1.5 * x + noise > 0).astype(int)
    return [make_predictions(y, expit(np.outer(z, [-1, 1])), **fields) for z in (1.5 * x, x + 1)]


@pytest.mark.parametrize("design", ["weights", "groups", "time"])
def test_intervals_cover_the_population_value_about_95_times_in_100(design):
    def simulate_estimates(row_count):
        predictions = simulate_predictions(design, row_count, rng)
        first, second = map(compute_metrics, predictions)
        difference = predictions[0].jackknife.estimate_difference(first["brier"], second["brier"])
        return [*first.values(), difference]

    rng = np.random.default_rng(0)
    expected = np.array([estimate.value for estimate in simulate_estimates(100_000)])
    bounds = np.array([[(e.low, e.high) for e in simulate_estimates(300)] for _ in range(120)])
    coverages = ((bounds[..., 0] <= expected) & (expected <= bounds[..., 1])).mean(axis=0)
    assert coverages.min() > 0.88 and 0.93 < coverages.mean() < 0.98


def test_an_unseen_label_is_an_error_with_the_minimum_probability():
    predictions = make_predictions([0, 2], np.eye(2), ["2", "3"], unseen_labels=("10",))
    values = compute_values(predictions)
    assert compute_class_metrics(predictions).class_names == ["2", "3", "10"]
    assert (values["accuracy"], values["auc"], values["brier"]) == (0.5, 1, 0.5)
    assert values["log_loss"] == pytest.approx(-np.log(1e-15) / 2)


def test_undefined_metrics_are_nan_and_give_no_warning():
    predictions = make_predictions([0], [[0.9, 0.1]])
    assert compute_class_metrics(predictions).confusion_matrix.tolist() == [[1]]
    estimates = compute_metrics(predictions)
    undefined = [key for key, estimate in estimates.items() if np.isnan(estimate.value)]
    assert undefined == ["auc", "sensitivity", "ppv"] and not estimates["log_loss"].has_interval
    assert np.isnan(compute_values(make_predictions([0.1] * 3, [5.0] * 3))["r2"])


def test_nearly_as_many_classes_as_rows_give_no_warning():
    predictions = make_predictions(range(30), np.eye(30))
    assert compute_values(predictions)["accuracy"] == 1
    assert compute_class_metrics(predictions).f1.min() == 1


def test_huge_weights_do_not_overflow():
    predictions = make_predictions([0, 2e140], [1e140] * 2, sample_weight=np.full(2, 1e140))
    values = compute_values(predictions)
    assert (values["rmse"], values["r2"]) == pytest.approx((1e140, 0))


def test_a_perfect_ranking_has_an_auc_of_exactly_one_and_a_lower_bound_below_it():
    for row_count in range(10, 60):
        scores = np.linspace(0, 1, row_count)
        probabilities = np.column_stack([1 - scores, scores])
        auc = compute_metrics(make_predictions((scores > 0.8).astype(int), probabilities))["auc"]
        assert auc.value == 1 and auc.low < 0.9
