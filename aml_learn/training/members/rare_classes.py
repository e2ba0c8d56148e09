"""A member for rare classes, whose rules each have the one clause that best isolates a class.

The other members' penalties and blend coefficients suit the frequent classes, which outweigh a
few rows however clearly those differ. This member corrects each rare class's score, as far as its
own held-out rows support.
"""

from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.optimize import minimize_scalar

from aml_fast.packing import RaggedArray
from aml_learn.arrays import Floats, Indices, round_significand
from aml_learn.features import Conditions, Embedding, Relation
from aml_learn.features.binning import find_quantile_thresholds
from aml_learn.training.atom_sets import AtomSet
from aml_learn.training.calibration import round_coefficients
from aml_learn.training.config import RareClassConfig
from aml_learn.training.folds import NO_FOLD
from aml_learn.training.members.base import EnsembleMember
from aml_learn.training.solver import Readout, RuleMoments
from aml_learn.training.statistics import RANKING_BITS, select_top_indices
from aml_learn.training.training_set import TrainingSet

# A clause negates its condition, so these give "above", "not above" and "is".
CLAUSE_RELATIONS = (Relation.NOT_ABOVE, Relation.ABOVE, Relation.IS_NOT)


class _Stumps(NamedTuple):
    """One-clause rules for one class, whose weighted sum is a log likelihood ratio."""

    conditions: Conditions
    weights: Floats
    bias: float


class _ColumnIndex:
    """The sorted numeric and categorical columns of some rows, for counting rows by value."""

    def __init__(self, values: Floats, numeric_count: int) -> None:
        self.row_count = len(values)
        self.numeric_count = numeric_count
        self._columns = np.sort(np.ascontiguousarray(values.T), axis=1)
        self.observed_counts = (~np.isnan(self._columns)).sum(axis=1)

    def count_rows(self, values: Floats) -> Indices:
        """Count the rows at least, at most and equal to `values`, as (3, n_values, n_columns)."""
        pairs = list(zip(self._columns, values.T, strict=True))
        below = np.column_stack([column.searchsorted(query) for column, query in pairs])
        not_above = np.column_stack(
            [column.searchsorted(query, "right") for column, query in pairs]
        )
        return np.stack([self.observed_counts - below, not_above, not_above - below])

    def create_condition(self, relation: Relation, column: int, value: float) -> Conditions:
        """Return the condition whose clause holds for `value`, and halfway to its neighbor."""
        if relation is not Relation.IS_NOT:
            values = self._columns[column]
            upper = values.searchsorted(value, "right" if relation is Relation.ABOVE else "left")
            value = find_quantile_thresholds(values[None, upper - 1 : upper + 1], 2)[0, 0]
        condition = Conditions.from_arrays([column], relation, value)
        condition.missing_output[:] = 0
        return condition


def fit_rare_class_members(
    training_set: TrainingSet, out_of_fold_scores: Floats, config: RareClassConfig
) -> list[EnsembleMember]:
    """Return a member for each rare class whose `out_of_fold_scores` it improves.

    Each member's difference from the prior is to be added to the ensemble's scores in full.
    """
    table, strata, folds = training_set.table, training_set.strata, training_set.folds
    counts = np.bincount(strata)
    is_rare = counts <= min(config.max_rows, config.max_relative_size * counts.max())
    rare_classes = np.unique(strata[is_rare[strata] & (folds != NO_FOLD)]).tolist()
    is_constrained = training_set.monotonic_signs is not None
    if not rare_classes or is_constrained or training_set.layout.image_shape is not None:
        return []
    values = np.hstack([table.numeric, np.where(table.codes < 0, np.nan, table.codes)])
    if not values.shape[1]:
        return []

    stumps: dict[int, dict[int, _Stumps]] = {label: {} for label in rare_classes}
    for fold in np.unique(folds[folds != NO_FOLD]).tolist():
        index = _ColumnIndex(values[folds != fold], table.numeric.shape[1])
        for label in rare_classes:
            class_values = values[(folds != fold) & (strata == label)]
            if (fold_stumps := _fit_stumps(index, class_values, config)) is not None:
                stumps[label][fold] = fold_stumps
    members = (
        _calibrate_stumps(stumps[label], label, training_set, out_of_fold_scores, config)
        for label in rare_classes
        if stumps[label]
    )
    return [member for member in members if member is not None]


def _fit_stumps(
    index: _ColumnIndex, class_values: Floats, config: RareClassConfig
) -> _Stumps | None:
    """Return the best clause of each of a few columns, or None if no clause favors the class.

    `class_values` are the rows of the class among those of `index`. Each clause's log likelihood
    ratio is weighted by how well it fits.
    """
    if not len(class_values):
        return None
    class_size, other_size = len(class_values), index.row_count - len(class_values)
    # Candidates have the shape (n_relations, class_size, n_columns).
    own, other = class_values[:, None], class_values[None]
    class_inside = np.stack([other >= own, other <= own, other == own]).sum(axis=2)
    other_inside = index.count_rows(class_values) - class_inside
    is_numeric = np.arange(class_values.shape[1]) < index.numeric_count
    is_valid = np.stack([is_numeric, is_numeric, ~is_numeric])[:, None] & ~np.isnan(class_values)
    # A threshold needs an observed value on its other side.
    is_valid &= class_inside + other_inside < index.observed_counts
    is_valid &= class_inside * other_size > other_inside * class_size
    other_inside = np.where(is_valid, other_inside, 0)
    losses = _compute_log_loss(class_inside, other_inside) + _compute_log_loss(
        class_size - class_inside, other_size - other_inside
    )
    losses = np.where(is_valid, round_significand(losses, RANKING_BITS), np.inf)
    column_losses = losses.min(axis=(0, 1))
    columns = select_top_indices(-column_losses, config.max_clauses)
    columns = columns[column_losses[columns] < column_losses.min() + config.max_extra_loss]
    if not len(columns):
        return None

    best = losses.reshape(-1, losses.shape[2]).argmin(axis=0)[columns]
    relations, rows = np.divmod(best, class_size)
    fractions = [
        (inside[relations, rows, columns] + config.smoothing) / (size + 2 * config.smoothing)
        for inside, size in [(class_inside, class_size), (other_inside, other_size)]
    ]
    class_fractions, other_fractions = fractions
    clause_fractions = special.softmax(-column_losses[columns] / config.temperature)
    conditions = [
        index.create_condition(CLAUSE_RELATIONS[relation], column, class_values[row, column])
        for relation, row, column in zip(relations, rows, columns, strict=True)
    ]
    return _Stumps(
        conditions=Conditions.concatenate(conditions),
        weights=clause_fractions
        * (special.logit(class_fractions) - special.logit(other_fractions)),
        bias=float(clause_fractions @ np.log((1 - class_fractions) / (1 - other_fractions))),
    )


def _compute_log_loss(class_counts: Indices, other_counts: Indices) -> Floats:
    """Return the summed log loss of rows that are each given their set's fraction of the class."""
    totals = class_counts + other_counts
    return np.asarray(
        special.entr(class_counts) + special.entr(other_counts) - special.entr(totals)
    )


def _calibrate_stumps(
    fold_stumps: dict[int, _Stumps],
    label: int,
    training_set: TrainingSet,
    out_of_fold_scores: Floats,
    config: RareClassConfig,
) -> EnsembleMember | None:
    """Return the scaled mean of `fold_stumps`, or None if their held-out rows gain too little."""
    all_stumps = list(fold_stumps.values())
    conditions = Conditions.concatenate([stumps.conditions for stumps in all_stumps])
    embedding = Embedding(training_set.layout, conditions)
    rules = RaggedArray.make_singletons(len(conditions))
    holds = embedding.compute_quantized_rule_values(rules, training_set.table)[:, : rules.size] > 0
    corrections, start = np.zeros(len(training_set)), 0
    for fold, stumps in fold_stumps.items():
        is_held_out, stop = training_set.folds == fold, start + len(stumps.weights)
        corrections[is_held_out] = holds[is_held_out, start:stop] @ stumps.weights + stumps.bias
        start = stop

    coefficient = _fit_coefficient(corrections, label, training_set, out_of_fold_scores, config)
    if not coefficient:
        return None
    task, prior = training_set.task, training_set.prior
    direction = coefficient * (np.eye(task.n_outputs)[label] - 1 / task.n_outputs)
    weights = np.concatenate([stumps.weights for stumps in all_stumps]) / len(all_stumps)
    bias = np.mean([stumps.bias for stumps in all_stumps])
    excluded_class = np.bincount(training_set.strata).argmax()
    return EnsembleMember(
        atom_set=AtomSet(embedding, rules, np.full(rules.size, excluded_class, np.int32)),
        readout=Readout(np.outer(weights, direction), prior + bias * direction),
        moments=RuleMoments(holds.mean(axis=0), holds.var(axis=0)),
        validation_rows=np.arange(len(training_set)),
        validation_scores=prior + np.outer(corrections, direction),
    )


def _fit_coefficient(
    corrections: Floats,
    label: int,
    training_set: TrainingSet,
    out_of_fold_scores: Floats,
    config: RareClassConfig,
) -> float:
    """Return the best factor on `corrections` to the log odds of `label`, or 0 for a small gain."""
    other_scores = np.delete(out_of_fold_scores, label, axis=1)
    log_odds = out_of_fold_scores[:, label] - special.logsumexp(other_scores, axis=1)
    signs = np.where(training_set.strata == label, 1, -1)

    def compute_penalized_loss(coefficient: float) -> float:
        row_losses = -special.log_expit(signs * (log_odds + coefficient * corrections))
        return float(row_losses @ training_set.sample_weight + config.alpha * coefficient**2)

    result = minimize_scalar(compute_penalized_loss, bounds=(0, config.max_coefficient))
    if compute_penalized_loss(0) - result.fun < config.min_gain:
        return 0.0
    return float(round_coefficients(result.x))
