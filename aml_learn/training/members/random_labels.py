"""Members whose atoms grow on random labels, and so are random features.

A penalized readout of many such atoms approximates a Gaussian process.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from aml_learn.arrays import Floats, Indices, ceil_divide
from aml_learn.features import Conditions, Embedding, Relation
from aml_learn.training import monotonic
from aml_learn.training.atom_sets import AtomSet
from aml_learn.training.conditions import build_projection_chains, select_table_conditions
from aml_learn.training.config import (
    EnsembleConfig,
    RandomAtomConfig,
    RandomMemberConfig,
)
from aml_learn.training.context import TrainingContext
from aml_learn.training.growth import AtomGrower
from aml_learn.training.members.base import EnsembleMember, MemberFitter, assign_excluded_labels
from aml_learn.training.projections import sample_random_projections, standardize_columns
from aml_learn.training.relevance import fit_relevances
from aml_learn.training.solver import DesignMatrix
from aml_learn.training.statistics import sample_stratified
from aml_learn.training.training_set import TrainingSet

AXIS_ALIGNED_STREAM = 1
OBLIQUE_STREAM = 2
"""The last words of the seeds, which keep these random streams apart from other members'."""


class _Inputs(NamedTuple):
    """The chains grouped by what they test: an ordered feature, a category, or missingness."""

    input_of_chain: Indices
    first_chains: Indices
    """For each input, its first chain."""
    conditions: Conditions
    """For each input, the first condition of that chain."""


def fit_axis_aligned_members(
    training_set: TrainingSet,
    config: RandomMemberConfig,
    ensemble_config: EnsembleConfig,
    context: TrainingContext,
) -> list[EnsembleMember]:
    """Return members on single columns. Their atoms use no target, so they hold out every fold."""
    rng = np.random.default_rng([context.seed, 0, AXIS_ALIGNED_STREAM])
    condition_config = ensemble_config.get_table_config(training_set.task).conditions
    layout, equal_labels = training_set.layout, np.zeros(len(training_set), np.int32)
    conditions = select_table_conditions(
        layout, training_set.table, equal_labels, condition_config, rng
    )
    embedding = Embedding(layout, conditions)
    grower = AtomGrower(embedding, training_set, ensemble_config.growth, context, rng)
    folds = range(context.config.n_folds)
    fitter = MemberFitter(
        training_set, folds, ensemble_config.member_fit, context.config.solver, rng
    )
    input_features = _group_chains(embedding).conditions.feature
    # A future row has the last date and any season. Training has no such combination, so atoms of
    # both would lose the seasonal effect there, and no fold would show it.
    is_drawn = ~np.isin(input_features, training_set.seasonal_dates)
    weighted_configs = [(config.axis_aligned, is_drawn.astype(np.float64))]
    if training_set.mean_repeats >= config.min_repeats_for_specific:
        weighted_configs.append((config.specific, np.ones(len(input_features))))
    members = []
    for atom_config, input_weights in weighted_configs:
        atom_set = _grow_atoms(grower, input_weights, atom_config, context, rng)
        members += _fit_members(atom_set, training_set, fitter, atom_config)
    return members


def fit_oblique_members(
    training_set: TrainingSet,
    fold: int,
    config: RandomMemberConfig,
    ensemble_config: EnsembleConfig,
    context: TrainingContext,
) -> list[EnsembleMember]:
    """Return members on random projections, drawn by relevances that exclude `fold`."""
    rng, task = np.random.default_rng([context.seed, fold, OBLIQUE_STREAM]), training_set.task
    table_config, layout = ensemble_config.get_table_config(task), training_set.layout
    rows = np.flatnonzero(training_set.folds != fold)
    labels = task.discretize_targets(training_set.y[rows], context.config.target, rng, fine=True)
    sampled = sample_stratified(labels, config.relevance.max_rows, rng)
    sample, labels = training_set[rows[sampled]], labels[sampled]
    conditions = select_table_conditions(layout, sample.table, labels, table_config.conditions, rng)
    embedding = Embedding(layout, conditions)
    inputs = _group_chains(embedding)
    features = inputs.conditions.feature
    is_numeric = inputs.conditions.is_threshold & (features < sample.table.numeric.shape[1])

    standardized, _, column_scales = standardize_columns(sample, labels)
    points = _compute_input_values(embedding, inputs, sample)
    points[:, is_numeric] = standardized[features[is_numeric]].T
    targets = task.select_margin_outputs(task.to_output_matrix(sample.y))
    relevances = fit_relevances(
        points, targets[:, : config.relevance.max_outputs], config.relevance
    )
    is_projected = is_numeric.copy()
    is_projected[is_numeric] = column_scales[features[is_numeric]] > 0
    variances = relevances**2 * np.where(is_projected, 1, points.var(axis=0))

    if is_projected.sum() > 1 and not context.is_axis_aligned:
        projections = sample_random_projections(
            layout.projections,
            features[is_projected],
            relevances[is_projected],
            column_scales,
            shape=(config.n_projections, table_config.projections.max_columns),
            rng=rng,
        )
        projections = monotonic.make_projections_monotonic(projections, sample.monotonic_signs)
        layout = replace(layout, projections=projections)
        level_count = table_config.projections.n_levels
        chains = build_projection_chains(layout, training_set.table, level_count)
        embedding = Embedding(layout, Conditions.concatenate([conditions, chains]))
        # The projections replace their columns, and share those columns' variance equally.
        projection_count = len(np.unique(chains.feature))
        shared_variance = variances[is_projected].sum() / max(projection_count, 1)
        variances = np.pad(
            np.where(is_projected, 0, variances),
            (0, projection_count),
            constant_values=shared_variance,
        )
    grower = AtomGrower(embedding, training_set, ensemble_config.growth, context, rng)
    atom_set = _grow_atoms(grower, variances, config.oblique, context, rng)
    fitter = MemberFitter(
        training_set, [fold], ensemble_config.member_fit, context.config.solver, rng
    )
    return _fit_members(atom_set, training_set, fitter, config.oblique)


def _group_chains(embedding: Embedding) -> _Inputs:
    """Return the inputs, ordered by feature. The two opposite chains of one test share an input."""
    conditions = embedding.conditions[embedding.conditions.find_chain_starts()]
    is_missing_test = conditions.relation == Relation.IS_MISSING
    category_codes = np.where(conditions.is_threshold, 0, conditions.value)
    keys = np.column_stack([conditions.feature, is_missing_test, category_codes])
    _, first_chains, input_of_chain = np.unique(
        keys, axis=0, return_index=True, return_inverse=True
    )
    return _Inputs(input_of_chain, first_chains, conditions[first_chains])


def _compute_input_values(embedding: Embedding, inputs: _Inputs, sample: TrainingSet) -> Floats:
    """Return each row's level on each input, from -1 to 1, with shape (n_rows, n_inputs)."""
    levels = embedding.compute_levels(sample.table) / embedding.chain_lengths
    return 2 * levels[:, inputs.first_chains] - 1


def _grow_atoms(
    grower: AtomGrower,
    input_weights: Floats,
    config: RandomAtomConfig,
    context: TrainingContext,
    rng: np.random.Generator,
) -> AtomSet:
    """Grow atoms on theories of a few inputs each, drawn in proportion to `input_weights`."""
    if not input_weights.any():
        return grower.grow_random_atoms([], atom_count=0, max_rows=0)
    input_of_chain = _group_chains(grower.embedding).input_of_chain
    atom_count = min(config.n_atoms, int(config.max_atoms_per_row * len(grower.levels)))
    theory_count = ceil_divide(atom_count, len(config.bandwidths) * config.atoms_per_theory)
    atom_sets = []
    for bandwidth in config.bandwidths:
        drawn_inputs = rng.choice(
            len(input_weights),
            (theory_count, config.inputs_per_theory),
            p=input_weights / input_weights.sum(),
        )
        is_drawn = (drawn_inputs[:, :, None] == input_of_chain).any(axis=1)
        atom_set = grower.grow_random_atoms(
            map(np.flatnonzero, is_drawn),
            atom_count=config.atoms_per_theory,
            max_rows=config.rows_per_theory,
        )
        atom_sets.append(atom_set.scale_widths(context.resolve_bandwidth(bandwidth)))
    return AtomSet.concatenate(atom_sets)


def _fit_members(
    atom_set: AtomSet,
    training_set: TrainingSet,
    fitter: MemberFitter,
    config: RandomAtomConfig,
) -> list[EnsembleMember]:
    """Return a member of `atom_set` for each readout of `config`."""
    atom_set = monotonic.split_atoms_by_trend(atom_set, training_set.monotonic_signs)
    design = DesignMatrix.from_rules(atom_set.embedding, atom_set.rules, training_set.table)
    inverse_penalty = 1 / (design.moments.variances + config.variance_offset)
    return [
        assign_excluded_labels(fitter.fit_member(atom_set, design, readout, inverse_penalty))
        for readout in config.readouts
    ]
