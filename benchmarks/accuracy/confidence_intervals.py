"""How often the 95% intervals of `aml evaluate` and of the report contain the true value.

The true value is the metric of the model of all the training rows, on 20,000 new rows.
"""

import argparse
import warnings
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from aml_learn import AMLClassifier, AMLRegressor
from aml_learn.evaluation.baselines import predict_baselines
from aml_learn.evaluation.cross_validation import CrossValidation, Fold
from aml_learn.evaluation.dataset import Dataset, fit_clone
from aml_learn.evaluation.metrics import compute_metrics
from aml_learn.evaluation.predictions import Predictions
from aml_learn.evaluation.time_blocks import assign_units
from aml_learn.model import Model

POPULATION_ROWS = 20_000
FOLD_COUNT = 5


@dataclass(frozen=True)
class Design:
    """A distribution of datasets."""

    row_count: int = 500
    is_regression: bool = False
    intercept: float = 0
    group_size: int = 1
    """The rows of a group share most of their features and of their noise."""
    autocorrelation: float = 0
    """Of the features and the noise of consecutive rows."""
    is_weighted: bool = False


DESIGNS = {
    "500 independent rows": Design(),
    "60 rows": Design(row_count=60),
    "a class of 5%": Design(intercept=-4.3),
    "log-normal weights": Design(is_weighted=True),
    "100 groups of 5": Design(group_size=5),
    "time order": Design(autocorrelation=0.8),
    "regression": Design(is_regression=True),
    "regression in groups": Design(is_regression=True, group_size=5),
}


def draw_dataset(design: Design, row_count: int, rng: np.random.Generator) -> Dataset:
    """Return rows with five features, of which three determine the target, apart from noise."""
    values, groups = rng.normal(size=(row_count, 6)), np.arange(row_count) // design.group_size
    values = 0.5 * values + np.sqrt(0.75) * rng.normal(size=values.shape)[groups]
    rho = design.autocorrelation
    values = lfilter([np.sqrt(1 - rho**2)], [1, -rho], values, axis=0)
    X, noise = values[:, :-1], values[:, -1]
    score = design.intercept + 1.5 * X[:, 0] + X[:, 1] * (X[:, 2] > 0) + 2 * noise
    return Dataset(
        X=X,
        y=score if design.is_regression else (score > 0).astype(np.intp),
        is_regression=design.is_regression,
        sample_weight=rng.lognormal(size=row_count) if design.is_weighted else None,
        groups=groups if design.group_size > 1 else None,
        time_ranks=np.arange(row_count) if rho else None,
    )


def predict_dataset(model: Model, dataset: Dataset) -> Predictions:
    """Return the predictions of `model` for new rows."""
    return Predictions(
        task=model.task,
        y=dataset.y,
        outputs=model.task.apply_inverse_link(model.predict_scores(model.encode_input(dataset.X))),
        sample_weight=dataset.sample_weight,
        unit_ids=assign_units(dataset.groups, dataset.time_ranks),
    )


def measure_coverage(design: Design, trial_count: int) -> dict[tuple[str, str], float]:
    """Return the percentage of intervals that contain the true value, by evaluation and metric."""
    rng, hits = np.random.default_rng(1), defaultdict(list)
    estimator = (AMLRegressor if design.is_regression else AMLClassifier)(preset="fast")
    for _ in range(trial_count):
        dataset = draw_dataset(design, design.row_count, rng)
        model = fit_clone(estimator, dataset).model_
        expected = compute_metrics(
            predict_dataset(model, draw_dataset(design, POPULATION_ROWS, rng))
        )
        validation = CrossValidation(estimator, dataset, FOLD_COUNT, seed=0)
        evaluations = {
            "cross-validation": validation.pool_outputs(
                [fold.outputs for fold in validation.fit_folds()]
            ),
            "saved model": predict_dataset(model, draw_dataset(design, design.row_count, rng)),
        }
        for name, predictions in evaluations.items():
            for key, estimate in compute_metrics(predictions).items():
                # A model that never predicts the positive class has no PPV to cover.
                if estimate.has_interval and np.isfinite(expected[key].value):
                    hits[name, key].append(estimate.low <= expected[key].value <= estimate.high)
    return {key: 100 * float(np.mean(values)) for key, values in hits.items()}


def measure_difference_coverage(trial_count: int) -> pd.Series:
    """Return the coverage of the report's differences from each baseline, on independent rows."""
    rng, hits = np.random.default_rng(2), defaultdict(list)
    design, estimator = Design(), AMLClassifier("fast")
    for _ in range(trial_count):
        dataset = draw_dataset(design, design.row_count, rng)
        validation = CrossValidation(estimator, dataset, FOLD_COUNT, seed=0)
        folds = list(validation.fit_folds())
        predictions = validation.pool_outputs([fold.outputs for fold in folds])
        baseline_outputs = [predict_baselines(validation, fold) for fold in folds]

        population, rows = draw_dataset(design, POPULATION_ROWS, rng), np.arange(len(dataset))
        model = validation.fit_rows(rows)
        new = predict_dataset(model, population)
        final_fold = Fold(rows, rows[:0], model, model.encode_rows(population.X), new.outputs)
        for name, outputs in predict_baselines(validation, final_fold).items():
            baseline = validation.pool_outputs([parts[name] for parts in baseline_outputs])
            held_out = compute_metrics(predictions), compute_metrics(baseline)
            true = compute_metrics(new), compute_metrics(replace(new, outputs=outputs))
            for key in "auc", "log_loss", "brier":
                estimate = predictions.jackknife.estimate_difference(*(m[key] for m in held_out))
                expected = true[0][key].value - true[1][key].value
                hits[f"{name}, {key}"].append(estimate.low <= expected <= estimate.high)
    return 100 * pd.DataFrame(hits).mean()


def main() -> None:
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200, help="datasets per design")
    trial_count = parser.parse_args().trials
    warnings.simplefilter("ignore")
    coverages = pd.DataFrame(
        {name: measure_coverage(design, trial_count) for name, design in DESIGNS.items()}
    )
    for evaluation in "saved model", "cross-validation":
        print(f"\nCoverage in percent: {evaluation}")
        print(coverages.loc[evaluation].T.to_markdown(floatfmt=".0f").replace("nan", "   "))
    print("\nCoverage in percent: differences from the baselines")
    print(measure_difference_coverage(trial_count).to_markdown(floatfmt=".0f"))


if __name__ == "__main__":
    main()
