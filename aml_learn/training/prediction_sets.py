"""The held-out probabilities of each class, from which prediction sets take their cutoffs."""

import numpy as np

from aml_learn.arrays import Floats, compute_effective_size
from aml_learn.tasks import ClassificationTask
from aml_learn.training.folds import NO_FOLD
from aml_learn.training.training_set import TrainingSet


def fit_class_quantiles(
    training_set: TrainingSet, out_of_fold_scores: Floats | None, max_quantiles: int
) -> tuple[Floats, ...] | None:
    """Return for each class the quantiles of its held-out log probability on its own rows.

    A class gets one quantile for each independent row, up to `max_quantiles`. The result is None
    for regression, and for a learner that holds out no rows.
    """
    task, sample_weight = training_set.task, training_set.sample_weight
    if out_of_fold_scores is None or not isinstance(task, ClassificationTask):
        return None
    log_probabilities = task.compute_log_probabilities(out_of_fold_scores)
    # Near duplicates are several rows that together weigh as much as one.
    independent_fraction = min(float(sample_weight.mean()), 1)
    strata, is_held_out = training_set.strata, training_set.folds != NO_FOLD
    quantiles = []
    for class_index in range(task.n_classes):
        rows = np.flatnonzero((strata == class_index) & is_held_out & (sample_weight > 0))
        row_count = round(independent_fraction * compute_effective_size(sample_weight[rows]))
        quantiles.append(
            _compute_quantiles(
                log_probabilities[rows, class_index],
                sample_weight[rows],
                min(row_count, max_quantiles),
            )
        )
    return tuple(quantiles)


def _compute_quantiles(values: Floats, sample_weight: Floats, count: int) -> Floats:
    """Return `count` evenly spaced weighted quantiles of `values`, ascending.

    With equal weights and a `count` of `len(values)`, they are the sorted values.
    """
    if not count:
        return np.zeros(0)
    levels = (np.arange(count) + 0.5) / count
    return np.asarray(np.quantile(values, levels, weights=sample_weight, method="inverted_cdf"))
