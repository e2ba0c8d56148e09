"""The default learner: members that each hold out a fold of the rows, and their weighted mean.

A mean of linear readouts is linear, so the result has one weight per atom and output.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
from joblib import Parallel, delayed

import aml_fast
from aml_learn.arrays import Floats, get_subsample_slice
from aml_learn.features import Conditions, Embedding, Projections
from aml_learn.progress import ProgressCallback
from aml_learn.training.atom_sets import AtomSet, FitResult, merge_duplicate_atoms
from aml_learn.training.calibration import fit_blend_coefficients
from aml_learn.training.conditions import fit_image_embedding
from aml_learn.training.config import EnsembleConfig, PruningConfig, RandomMemberConfig
from aml_learn.training.context import TrainingContext
from aml_learn.training.folds import NO_FOLD
from aml_learn.training.members import (
    EnsembleMember,
    fit_additive_members,
    fit_axis_aligned_members,
    fit_image_members,
    fit_oblique_members,
    fit_rare_class_members,
    fit_table_members,
)
from aml_learn.training.miss_counts import fit_miss_counts
from aml_learn.training.pruning import compress_atoms, select_atoms_by_variance
from aml_learn.training.solver import Readout
from aml_learn.training.training_set import TrainingSet

MIN_CLASS_FACTOR = 1e-30

MemberGroup = Sequence[EnsembleMember]
"""The members of one type, which together hold out every fold once."""


def fit_ensemble(
    training_set: TrainingSet,
    config: EnsembleConfig,
    context: TrainingContext,
    report_progress: ProgressCallback,
) -> FitResult:
    """Train the members, blend them by their out-of-fold scores, and merge their atoms."""
    if training_set.layout.image_shape is None:
        training_set = _add_column_statistics(training_set, config.max_column_statistics_rows)
    if not training_set.y.std():
        return _fit_constant(training_set)
    if context.counts_misses:
        return fit_miss_counts(training_set, config, context)

    member_groups = _fit_member_groups(training_set, config, context, report_progress)
    task, prior = training_set.task, training_set.prior
    group_scores = _collect_out_of_fold_scores(member_groups, training_set)
    has_fold = training_set.folds != NO_FOLD
    coefficients = fit_blend_coefficients(
        group_scores[:, has_fold], training_set[has_fold], prior, config.blending
    )
    blended_scores = prior + ((group_scores - prior) * coefficients[:, None, None]).sum(axis=0)
    for member in fit_rare_class_members(training_set, blended_scores, config.rare_classes):
        member_groups.append([member])
        coefficients = np.append(coefficients, 1.0)
        blended_scores = blended_scores + member.validation_scores - prior
    dispersion = task.estimate_dispersion(blended_scores, training_set.y)
    atom_set, readout = _blend_members(
        member_groups, coefficients, prior, dispersion, config.pruning
    )
    if (random_config := _get_random_member_config(training_set, config)) is not None:
        atom_set, readout = compress_atoms(
            atom_set, readout, training_set, random_config.compression, context
        )
    result = merge_duplicate_atoms(atom_set, readout, task)
    return result._replace(out_of_fold_scores=blended_scores)


def fit_class_weighted_ensemble(
    training_set: TrainingSet,
    class_factors: Floats,
    config: EnsembleConfig,
    context: TrainingContext,
    report_progress: ProgressCallback,
) -> FitResult:
    """Fit an ensemble to a `training_set` whose sample weights include `class_factors`.

    A readout fits the few rows of a rare class whatever their weight, so weights alone do little.
    Training therefore uses the square root of each factor, and the rest shifts the bias.
    """
    root_factors = np.sqrt(class_factors.clip(min=MIN_CLASS_FACTOR))
    sample_weight = training_set.sample_weight / root_factors[training_set.strata]
    sample_weight = sample_weight * training_set.sample_weight.sum() / sample_weight.sum()
    reweighted = replace(training_set, sample_weight=sample_weight)
    result = fit_ensemble(reweighted, config, context, report_progress)
    shift, scores = training_set.prior - reweighted.prior, result.out_of_fold_scores
    return result._replace(
        readout=Readout(result.readout.weights, result.readout.bias + shift),
        out_of_fold_scores=None if scores is None else scores + shift,
    )


def _add_column_statistics(training_set: TrainingSet, max_rows: int) -> TrainingSet:
    """Store in the layout the column bounds and centers that every fold's projections share."""
    numeric = training_set.table.numeric[get_subsample_slice(len(training_set), max_rows)]
    layout = replace(training_set.layout, projections=Projections.from_column_statistics(numeric))
    return replace(training_set, layout=layout)


def _fit_constant(training_set: TrainingSet) -> FitResult:
    """Return a model without atoms, for a target that has a single class or value."""
    task, prior = training_set.task, training_set.prior
    embedding = Embedding(training_set.layout, Conditions.from_arrays([], [], []))
    return FitResult(
        embedding=embedding,
        atoms=aml_fast.Atomization(embedding.create_signature(task.n_classes)),
        readout=Readout(np.zeros((0, task.n_outputs)), prior),
        out_of_fold_scores=np.tile(prior, (len(training_set), 1)),
    )


def _fit_member_groups(
    training_set: TrainingSet,
    config: EnsembleConfig,
    context: TrainingContext,
    report_progress: ProgressCallback,
) -> list[MemberGroup]:
    """Train all members in parallel, and return them grouped by type."""
    job_groups = _create_job_groups(training_set, config, context)
    jobs = list(chain.from_iterable(job_groups))
    results = []
    for members in _run_jobs(jobs, context.parameters.n_jobs):
        results.append(members)
        report_progress(len(results), len(jobs))
    remaining = iter(results)
    return [
        member_group
        for job_group in job_groups
        for member_group in zip(*islice(remaining, len(job_group)), strict=True)
    ]


def _create_job_groups(
    training_set: TrainingSet, config: EnsembleConfig, context: TrainingContext
) -> list[list[Any]]:
    """Return groups of joblib jobs. The jobs of one group together hold out every fold once.

    They return equally long lists of members, with one type of member at each index.
    """
    layout, folds = training_set.layout, range(context.config.n_folds)
    if layout.image_shape is not None:
        embedding = fit_image_embedding(layout, training_set.table, config.images.embedding)
        fit_images = delayed(fit_image_members)
        return [[fit_images(training_set, embedding, fold, config, context) for fold in folds]]
    job_groups = [
        [delayed(fit_table_members)(training_set, fold, config, context) for fold in folds],
        [delayed(fit_additive_members)(training_set, config, context)],
    ]
    if (random_config := _get_random_member_config(training_set, config)) is not None:
        arguments = random_config, config, context
        job_groups += [
            [delayed(fit_axis_aligned_members)(training_set, *arguments)],
            [delayed(fit_oblique_members)(training_set, fold, *arguments) for fold in folds],
        ]
    return job_groups


def _get_random_member_config(
    training_set: TrainingSet, ensemble_config: EnsembleConfig
) -> RandomMemberConfig | None:
    """Return the config of the random-label members, or None if `training_set` gets none."""
    config = ensemble_config.get_table_config(training_set.task).random_members
    if config is None or training_set.layout.image_shape is not None:
        return None
    distinct_count = len(training_set) / training_set.mean_repeats
    has_suitable_size = config.min_rows <= distinct_count and len(training_set) <= config.max_rows
    return config if has_suitable_size else None


def _run_jobs(jobs: list[Any], n_jobs: int | None) -> Iterable[list[EnsembleMember]]:
    """Return the results of joblib `jobs` in order, lazily if the active backend supports that."""
    try:
        parallel = Parallel(n_jobs, prefer="threads", return_as="generator")
    except ValueError:  # The multiprocessing backend cannot return a generator.
        parallel = Parallel(n_jobs, prefer="threads")
    results: Iterable[list[EnsembleMember]] = parallel(jobs)
    return results


def _collect_out_of_fold_scores(groups: list[MemberGroup], training_set: TrainingSet) -> Floats:
    """Return scores of shape (n_groups, n_rows, n_outputs). A row in no fold gets the prior."""
    scores = np.tile(training_set.prior, (len(groups), len(training_set), 1))
    for group_scores, group in zip(scores, groups, strict=True):
        for member in group:
            group_scores[member.validation_rows] = member.validation_scores
    return scores


def _blend_members(
    groups: list[MemberGroup],
    coefficients: Floats,
    prior: Floats,
    dispersion: float,
    pruning: PruningConfig,
) -> tuple[AtomSet, Readout]:
    """Return the pruned atoms of all members, and the weighted sum of their readouts.

    Each group has one of the `coefficients`, which its members share equally.
    """
    members, scaled_weights, bias_shifts = [], [], []
    for group, coefficient in zip(groups, coefficients, strict=True):
        if coefficient == 0:
            continue
        for member in group:
            factor = coefficient / len(group)
            members.append(member)
            scaled_weights.append(member.readout.weights * factor)
            bias_shifts.append((member.readout.bias - prior) * factor)
    weights = np.concatenate(scaled_weights)
    rule_means = np.concatenate([member.moments.means for member in members])
    rule_variances = np.concatenate([member.moments.variances for member in members])
    keep_mask = select_atoms_by_variance(
        weights,
        rule_variances,
        max_dropped_fraction=pruning.get_dropped_fraction(len(weights), dispersion),
    )
    # The bias absorbs the mean contribution of the dropped atoms.
    dropped_mean = (rule_means[~keep_mask, None] * weights[~keep_mask]).sum(axis=0)
    bias = prior + sum(bias_shifts) + dropped_mean
    atom_set = AtomSet.concatenate([member.atom_set for member in members])
    return atom_set.select_atoms(np.flatnonzero(keep_mask)), Readout(weights[keep_mask], bias)
