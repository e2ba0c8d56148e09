"""From encoded rows to a `TrainingSet`: constraints, duplicates, imputation, weights and folds."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aml_learn.arrays import Floats, Indices, Ints, Mask
from aml_learn.constraints import Constraints
from aml_learn.constraints.label_encoding import describe_label_encoding, has_encoded_labels
from aml_learn.exceptions import BrokenRuleWarning, OutlierWarning
from aml_learn.features import FeatureLayout
from aml_learn.preprocessing import EncodedTable, QuantileImputer
from aml_learn.tasks import TargetScale, Task
from aml_learn.training.context import TrainingContext
from aml_learn.training.duplicates import (
    DeduplicatedRows,
    Hashes,
    compute_row_hashes,
    deduplicate_rows,
)
from aml_learn.training.folds import NO_FOLD, assign_folds
from aml_learn.training.hot_deck import impute_from_donors
from aml_learn.training.inputs import compute_class_factors
from aml_learn.training.outliers import find_target_outliers
from aml_learn.training.training_set import TrainingSet
from aml_learn.user_warnings import warn_user

MAX_RULES_IN_WARNING = 5
MIN_MISLABELED_ROWS, MIN_MISLABELED_FRACTION = 5, 0.9
"""A rule may name the wrong class if this count and this fraction of its rows violate it."""


@dataclass(frozen=True, kw_only=True)
class EncodedRows:
    """All the rows of positive weight, before deduplication and imputation."""

    layout: FeatureLayout
    table: EncodedTable
    images: NDArray[Any] | None
    """The pixels from which `table` was computed, if the rows are images."""
    task: Task
    y: Floats
    """Class indices, or values in the units of the target."""
    sample_weight: Floats
    row_counts: Indices | None
    """The number of rows that each row counts as in a rule's support. None means one each."""
    groups: Indices | None
    seasonal_dates: tuple[int, ...] = ()
    """As in `TrainingSet`."""

    @cached_property
    def row_hashes(self) -> Hashes:
        """A hash of the features of each row."""
        return compute_row_hashes(self.table)


class PreparedData(NamedTuple):
    """A training set, and the transformations that were fitted to produce it."""

    training_set: TrainingSet
    imputer: QuantileImputer | None
    """None for images."""
    target_scale: TargetScale
    class_factors: Floats | None
    """The factors of `class_weight`, which the training set's sample weights include."""
    y_range: tuple[float, float]
    """The least and the greatest encoded target, without outliers."""
    selected: DeduplicatedRows
    """The indices, weights and groups of the rows that remain without duplicates and outliers."""
    is_trained: Mask
    """For each of `selected`, whether it is in `training_set`: no constraint overrules it."""


def clip_targets_to_constraints(
    y: Floats, table: EncodedTable, task: Task, constraints: Constraints
) -> Floats:
    """Warn of rows that violate a rule, and return `y` clipped to each row's numeric bounds."""
    violations = constraints.find_violations(table, y)
    if not violations:
        return y
    _check_label_encoding(y, table, task, constraints)
    warn_user(_describe_violations(violations), BrokenRuleWarning)
    limits = constraints.compute_limits(table, task.n_outputs)
    return y.clip(limits.lower, limits.upper)


def prepare_training_data(
    rows: EncodedRows, constraints: Constraints, context: TrainingContext
) -> PreparedData:
    """Deduplicate, impute and weight `rows`, standardize their targets, and assign folds."""
    config, task = context.config, rows.task
    selected = _select_rows(rows, context)
    if not task.is_classification:
        selected = _drop_target_outliers(rows, selected, context)
    table, sample_weight = rows.table[selected.rows], selected.sample_weight
    y, target_scale = task.standardize_targets(rows.y[selected.rows], sample_weight)
    imputer, imputed_table = None, table
    if rows.layout.image_shape is None:
        imputer = QuantileImputer.fit(
            table, sample_weight, learn_any_missing=config.learn_any_missing
        )
        is_unknown = imputer.get_imputation_mask(table)
        imputed_table = impute_from_donors(table, is_unknown, task, y, config.hot_deck)
    strata = task.get_strata(y)

    class_factors, class_weight = None, context.parameters.class_weight
    if class_weight is not None:
        class_factors = compute_class_factors(class_weight, task, y, sample_weight)
        sample_weight = sample_weight * class_factors[strata]

    training_set = TrainingSet(
        layout=rows.layout,
        table=imputed_table,
        task=task,
        y=y,
        sample_weight=sample_weight,
        folds=_assign_training_folds(selected.group_ids, y, strata, context),
        monotonic_signs=constraints.get_monotonic_signs(rows.layout),
        mean_repeats=selected.mean_repeats,
        seasonal_dates=rows.seasonal_dates,
    )
    is_trained = _find_undecided_rows(training_set, table, constraints)
    if not is_trained.all():
        undecided, group_ids = training_set[is_trained], selected.group_ids[is_trained]
        folds = _assign_training_folds(group_ids, undecided.y, undecided.strata, context)
        training_set = replace(undecided, folds=folds)
    y_range = float(rows.y[selected.rows].min()), float(rows.y[selected.rows].max())
    return PreparedData(
        training_set, imputer, target_scale, class_factors, y_range, selected, is_trained
    )


def _drop_target_outliers(
    rows: EncodedRows, selected: DeduplicatedRows, context: TrainingContext
) -> DeduplicatedRows:
    """Return `selected` without the rows whose target looks mistyped, and warn of those."""
    y, sample_weight = rows.y[selected.rows], selected.sample_weight
    outliers = find_target_outliers(
        rows.table[selected.rows], y, sample_weight, context.config.outliers
    )
    if not len(outliers):
        return selected
    values = ", ".join(f"{value:.15g}" for value in y[outliers])
    warn_user(
        f"training excludes each row whose target is far from all others and explained by no "
        f"column: {values}",
        OutlierWarning,
    )
    return selected._replace(
        rows=np.delete(selected.rows, outliers),
        sample_weight=np.delete(sample_weight, outliers),
        group_ids=np.delete(selected.group_ids, outliers),
    )


def _select_rows(rows: EncodedRows, context: TrainingContext) -> DeduplicatedRows:
    """Return the deduplicated rows. Their `groups` are ignored if no group can be held out."""
    selected = deduplicate_rows(
        rows.table,
        rows.row_hashes,
        rows.y,
        rows.sample_weight,
        rows.groups,
        context.config.duplicates,
        merge=context.config.merge_duplicates,
        images=rows.images,
    )
    if rows.groups is None:
        return selected
    y = rows.y[selected.rows]
    folds = _assign_training_folds(selected.group_ids, y, rows.task.get_strata(y), context)
    if (folds != NO_FOLD).any():
        return selected
    warn_user(
        f"groups are ignored, since {len(np.unique(selected.group_ids))} cannot be split into "
        "folds: probabilities and intervals hold for new rows of these groups, not for a new group",
        UserWarning,
    )
    return _select_rows(replace(rows, groups=None), context)


def _assign_training_folds(
    group_ids: Indices, y: Floats, strata: Ints, context: TrainingContext
) -> Indices:
    """Return each row's fold under the config and the seed of `context`."""
    config = context.config
    return assign_folds(
        group_ids, y, strata, n_folds=config.n_folds, seed=context.seed, config=config.folds
    )


def _find_undecided_rows(
    training_set: TrainingSet, unimputed_table: EncodedTable, constraints: Constraints
) -> Mask:
    """Return a mask of the rows that no rule decides or contradicts. Atoms learn only those."""
    all_rows = np.ones(len(training_set), bool)
    if not constraints.rules:
        return all_rows
    limits = constraints.compute_limits(unimputed_table, training_set.task.n_outputs)
    is_contradicted = limits.is_excluded[np.arange(len(training_set)), training_set.strata]
    keep_mask: Mask = ~limits.is_decided & ~is_contradicted
    # If every row is decided, those rows are the only evidence about inputs that no rule covers.
    return keep_mask if keep_mask.any() else all_rows


def _check_label_encoding(
    y: Floats, table: EncodedTable, task: Task, constraints: Constraints
) -> None:
    """Raise ValueError if the labels may be encoded and nearly all of a rule's rows violate it."""
    if not has_encoded_labels(task):
        return
    for rule, applies in constraints.match_rules(table):
        row_count, violation_count = applies.sum(), rule.is_violated_by(y[applies]).sum()
        if violation_count >= max(MIN_MISLABELED_ROWS, MIN_MISLABELED_FRACTION * row_count):
            raise ValueError(
                f"{violation_count:,} of the {row_count:,} training rows that {rule.text!r} covers "
                f"break it. {describe_label_encoding(task)}. If the rule is meant to overrule "
                "these rows, give the labels as text"
            )


def _describe_violations(violations: dict[str, Indices]) -> str:
    """Return the warning for `violations`, which maps each rule's text to the violating rows."""
    row_count = len(np.unique(np.concatenate(list(violations.values()))))
    subject = "1 training row breaks" if row_count == 1 else f"{row_count:,} training rows break"
    counts = [f"{len(rows):,} for {text!r}" for text, rows in violations.items()]
    message = f"{subject} the knowledge, which takes precedence: "
    message += ", ".join(counts[:MAX_RULES_IN_WARNING])
    if len(counts) > MAX_RULES_IN_WARNING:
        message += f" and {len(counts) - MAX_RULES_IN_WARNING:,} more rules"
    return message
