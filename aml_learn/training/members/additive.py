"""Members whose rules have one clause: on each category and word, and on a few thresholds.

These atoms are selected without labels, so all the folds share them.
"""

import numpy as np

from aml_fast.packing import RaggedArray
from aml_learn.arrays import Floats, Mask, get_subsample_slice
from aml_learn.features import Conditions, Embedding, Relation
from aml_learn.features.binning import find_smooth_thresholds
from aml_learn.training.atom_sets import AtomSet
from aml_learn.training.conditions import create_indicator_rules, create_missing_conditions
from aml_learn.training.config import AdditiveConfig, EnsembleConfig
from aml_learn.training.context import TrainingContext
from aml_learn.training.folds import NO_FOLD
from aml_learn.training.members.base import EnsembleMember, MemberFitter, assign_excluded_labels
from aml_learn.training.solver import DesignMatrix, Readout
from aml_learn.training.training_set import TrainingSet

MIN_RULE_MEAN = 1e-9


def fit_additive_members(
    training_set: TrainingSet, config: EnsembleConfig, context: TrainingContext
) -> list[EnsembleMember]:
    """Return an additive member, and up to two more if there are many categories or words."""
    additive, n_folds = config.additive, context.config.n_folds
    atom_set, design = _create_additive_atoms(training_set, additive, context)
    # Each fold's members use the random stream with that fold's number, so this takes the next.
    rng = np.random.default_rng([context.seed, n_folds])
    fitter = MemberFitter(
        training_set, range(n_folds), config.member_fit, context.config.solver, rng
    )
    members = [fitter.fit_member(atom_set, design, additive.readout.get_value(training_set.task))]
    if design.sparse.column_count >= additive.min_indicators_for_rare_readout:
        inverse_frequency = 1 - np.log(design.moments.means.clip(min=MIN_RULE_MEAN))
        members.append(
            fitter.fit_member(atom_set, design, additive.rare_readout, inverse_frequency)
        )
        if _supports_naive_bayes(training_set, additive):
            members.append(_fit_naive_bayes(atom_set, design, training_set, additive, n_folds))
    return [assign_excluded_labels(member) for member in members]


def _create_additive_atoms(
    training_set: TrainingSet, config: AdditiveConfig, context: TrainingContext
) -> tuple[AtomSet, DesignMatrix]:
    """Return one atom per condition, with placeholder labels, and the values of their rules."""
    layout, table = training_set.layout, training_set.table
    values = table.numeric[get_subsample_slice(len(table), config.max_sample_rows)].T
    thresholds, widths = find_smooth_thresholds(values, config.get_level_count(len(values)))
    widths *= context.resolve_bandwidth(config.bandwidth.get_value(training_set.task))
    is_used = thresholds < np.inf
    threshold_conditions = Conditions.from_arrays(
        np.nonzero(is_used)[0], Relation.NOT_ABOVE, thresholds[is_used], widths[is_used]
    )
    dense_conditions = Conditions.concatenate(
        [threshold_conditions, create_missing_conditions(table)]
    )
    dense = Embedding(layout, dense_conditions).compute_quantized_rule_values(
        RaggedArray.make_singletons(len(dense_conditions)), table
    )
    sparse_conditions, sparse = create_indicator_rules(layout, table)
    conditions = Conditions.concatenate([dense_conditions, sparse_conditions])
    atom_set = AtomSet(
        embedding=Embedding(layout, conditions),
        rules=RaggedArray.make_singletons(len(conditions)),
        labels=np.zeros(len(conditions), np.int32),
    )
    return atom_set, DesignMatrix(dense, len(dense_conditions), sparse)


def _supports_naive_bayes(training_set: TrainingSet, config: AdditiveConfig) -> bool:
    """Return whether there are sparse features, few classes and no monotonic constraints."""
    return (
        training_set.table.sparse_feature_count > 0
        and 1 < training_set.task.n_classes <= config.max_naive_bayes_classes
        and training_set.monotonic_signs is None
    )


def _fit_naive_bayes(
    atom_set: AtomSet,
    design: DesignMatrix,
    training_set: TrainingSet,
    config: AdditiveConfig,
    n_folds: int,
) -> EnsembleMember:
    """Fit multinomial naive Bayes to the sparse rules. It learns more from rare words."""
    one_hot = training_set.task.to_output_matrix(training_set.y)
    weighted_targets = one_hot * training_set.sample_weight[:, None]

    def compute_weights(row_mask: Mask) -> Floats:
        counts = np.column_stack(
            [design.sparse.sum_columns(column * row_mask) for column in weighted_targets.T]
        )
        counts += config.naive_bayes_smoothing
        log_likelihoods = np.log(counts / counts.sum(axis=0))
        return np.asarray(log_likelihoods - log_likelihoods.mean(axis=1, keepdims=True))

    scores = np.zeros(one_hot.shape)
    for fold in range(n_folds):
        is_held_out = training_set.folds == fold
        fold_weights = compute_weights(~is_held_out)
        scores[is_held_out] = design.sparse.multiply_dense(fold_weights)[is_held_out]
    sparse_weights = compute_weights(np.ones(len(training_set), bool))
    dense_weights = np.zeros((design.dense_rule_count, training_set.task.n_outputs))
    validation_rows = np.flatnonzero(training_set.folds != NO_FOLD)
    return EnsembleMember(
        atom_set=atom_set,
        readout=Readout(np.vstack([dense_weights, sparse_weights]), training_set.prior),
        moments=design.moments,
        validation_rows=validation_rows,
        validation_scores=scores[validation_rows] + training_set.prior,
    )
