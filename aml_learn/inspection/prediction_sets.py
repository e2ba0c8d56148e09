"""Class-conditional conformal prediction sets."""

from numbers import Real

import numpy as np
from scipy import special

from aml_learn.arrays import Floats, Mask
from aml_learn.model import Model
from aml_learn.preprocessing import EncodedData, format_list
from aml_learn.tasks import ClassificationTask
from aml_learn.user_warnings import warn_user

UNDERCOVERAGE_RISK = 0.1
"""The probability, over training sets, that a class is covered less often than was requested."""
TIE_TOLERANCE = 1e-6
"""A log probability this far below a cutoff differs from it only by rounding."""


def predict_sets(model: Model, data: EncodedData, scores: Floats, coverage: float) -> Mask:
    """Return a mask, (n_rows, n_classes), of the classes that each row of `data` may have.

    `scores` are the model's for `data`. A set has the predicted class, and no excluded class.
    """
    if not isinstance(coverage, Real) or not 0 < coverage < 1:
        raise ValueError(f"coverage must lie between 0 and 1, not {coverage!r}")
    task = model.task
    if model.class_quantiles is None or not isinstance(task, ClassificationTask):
        raise ValueError(
            "prediction sets need a classifier's held-out scores, which preset='paper', "
            "readout='misses' and files of model format 1 or 2 lack; fit with preset='default' "
            "or 'fast' and readout='logistic'"
        )
    cutoffs = np.array([_find_cutoff(quantiles, coverage) for quantiles in model.class_quantiles])
    if rare_classes := task.classes[np.isneginf(cutoffs)].tolist():
        warn_user(
            f"every prediction set includes {format_list(rare_classes)}: coverage={coverage} needs "
            "more training rows of each such class; lower coverage, or merge rare classes",
            UserWarning,
        )
    sets = task.compute_log_probabilities(scores) >= cutoffs - TIE_TOLERANCE
    sets[np.arange(len(sets)), task.predict_encoded(scores)] = True
    return sets & ~model.constraints.compute_limits(data, task.n_outputs).is_excluded


def _find_cutoff(sorted_values: Floats, coverage: float) -> float:
    """Return the largest of `sorted_values` that new values reach with probability `coverage`.

    This is a one-sided tolerance limit (Wilks, 1941), which fails with UNDERCOVERAGE_RISK. The
    value at index k is too large if at most k values fell below the true quantile. With too few
    values for any to qualify, the result is -inf.

    >>> _find_cutoff(np.arange(100.0), 0.9), _find_cutoff(np.arange(21.0), 0.9)
    (5.0, -inf)
    """
    count = len(sorted_values)
    risks = special.bdtr(np.arange(count), count, 1 - coverage)
    return float(sorted_values[risks <= UNDERCOVERAGE_RISK].max(initial=-np.inf))
