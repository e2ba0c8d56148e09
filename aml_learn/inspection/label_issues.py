"""Training rows whose labels are probably wrong.

A mislabeled row resembles the rows of its true class. The short, well-supported rules against that
class do not apply to it, and it forces large atoms that fit little else. Atom size alone is a weak
signal, so each rule counts for its support divided by its size. Atoms that grew without the row
are also evidence against its label, as is a low predicted probability.
"""

from typing import Any, NamedTuple

import numpy as np

from aml_learn.arrays import Floats, Indices
from aml_learn.model import Model
from aml_learn.preprocessing import EncodedData
from aml_learn.tasks import ClassificationTask

PURITY_EXPONENT = 16
"""A rule counts half if it applies to the class it excludes 4% as often as to the other classes."""
PROBABILITY_WEIGHT = 3
"""The weight of the predicted probabilities, relative to the evidence of the rules."""
MIN_DIVISOR = 1e-9


class Suspect(NamedTuple):
    """A training row whose label may be wrong.

    Attributes
    ----------
    row : int
        The row's index in X, from 0.
    label : object
        The row's label in y.
    looks_like : object
        The class that the row most resembles.
    doubt : float
        Near 0 for a typical row. Lacking the usual evidence against `looks_like` adds up to 1, and
        having as much evidence against `label` as rows of other classes do adds 1. A low
        probability of `label` adds up to 3.
    """

    row: int
    label: Any
    looks_like: Any
    doubt: float


def find_label_issues(
    model: Model, data: EncodedData, class_indices: Indices, top: int | None
) -> list[Suspect]:
    """Return the `top` rows most likely to have the wrong entry in `class_indices`, worst first."""
    task = model.task
    if not isinstance(task, ClassificationTask) or task.n_classes < 2:
        return []
    classes, class_counts = task.classes.tolist(), task.stratum_counts.clip(min=1)
    labeled_entries = np.arange(len(class_indices)), class_indices
    evidence_weights = _compute_evidence_weights(model)
    evidence = model.compute_weighted_sums(data, evidence_weights)
    # Entry (k, j) is the total evidence against class j in the training rows of class k.
    totals = model.support.T @ evidence_weights

    expected = (totals / class_counts[:, None])[class_indices]
    deficits = 1 - np.divide(evidence, expected, out=np.ones_like(expected), where=expected > 0)
    deficits[labeled_entries] = -np.inf
    other_class_counts = class_counts.sum() - class_counts
    expected_if_wrong = (totals.sum(axis=0) - totals.diagonal()) / other_class_counts
    against_label = evidence[labeled_entries] / expected_if_wrong.clip(MIN_DIVISOR)[class_indices]
    issue_scores, resemblances = deficits.max(axis=1) + against_label, deficits

    # The paper preset, which alone trains in batches, fits every label whether right or wrong.
    if not len(model.history.batch_sizes):
        probabilities = np.exp(task.compute_log_probabilities(model.predict_scores(data)))
        issue_scores += PROBABILITY_WEIGHT * (1 - probabilities[labeled_entries])
        resemblances = deficits + PROBABILITY_WEIGHT * probabilities
    return [
        Suspect(
            row=row,
            label=classes[class_indices[row]],
            looks_like=classes[resemblances[row].argmax()],
            doubt=float(issue_scores[row]),
        )
        for row in np.argsort(-issue_scores, kind="stable")[:top].tolist()
    ]


def _compute_evidence_weights(model: Model) -> Floats:
    """Return how much each rule counts against each class, in shape (n_atoms, n_classes)."""
    support, class_counts = model.support, model.task.stratum_counts.clip(min=1)
    total_support = support.sum(axis=1, keepdims=True)
    other_class_rates = (total_support - support) / (class_counts.sum() - class_counts)
    rate_ratios = support / class_counts / other_class_rates.clip(MIN_DIVISOR)
    purities = (1 - rate_ratios).clip(min=0) ** PURITY_EXPONENT
    clause_counts = np.diff(model.rules.indptr).clip(min=1)[:, None]
    return np.asarray(model.excluded_classes * total_support / clause_counts * purities)
