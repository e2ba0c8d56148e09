"""Members for tables. Their thresholds and projections are also fitted without their fold."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from aml_learn.arrays import Bytes, Indices, Ints
from aml_learn.features import Conditions, Embedding
from aml_learn.training import monotonic
from aml_learn.training.conditions import build_projection_chains, select_table_conditions
from aml_learn.training.config import EnsembleConfig, FeatureSubset, TableConfig
from aml_learn.training.context import TrainingContext
from aml_learn.training.growth import AtomGrower
from aml_learn.training.members.base import EnsembleMember, MemberFitter
from aml_learn.training.projections import fit_projections
from aml_learn.training.solver import DesignMatrix
from aml_learn.training.statistics import (
    compute_class_separation,
    sample_stratified,
    select_top_indices,
)
from aml_learn.training.training_set import TrainingSet


class EmbeddedSample(NamedTuple):
    """An embedding, and the sample of rows that it was fitted to."""

    embedding: Embedding
    sample: TrainingSet
    sorted_labels: Ints
    """The discretized target of each row of `sample`."""


def fit_table_members(
    training_set: TrainingSet, fold: int, config: EnsembleConfig, context: TrainingContext
) -> list[EnsembleMember]:
    """Return one member of each configured type, with atoms that grew without `fold`."""
    rng = np.random.default_rng([context.seed, fold])
    table_config = config.get_table_config(training_set.task)
    growth_rows = np.flatnonzero(training_set.folds != fold)
    embedding, sample, labels = fit_table_embedding(
        training_set, growth_rows, table_config, context, rng
    )
    grower = AtomGrower(embedding, sample, config.growth, context, rng)
    fitter = MemberFitter(training_set, [fold], config.member_fit, context.config.solver, rng)
    chains_by_subset = select_chain_subsets(
        embedding, grower.levels, labels, table_config.get_shortlist_size(fold)
    )
    members = []
    for member_config in table_config.members:
        chain_subsets = [chains_by_subset[name] for name in member_config.feature_subsets]
        if member_config.max_rows >= len(sample):
            # Every subset would get the same rows, so subsets of equal size are used only once.
            chain_subsets = list({len(chains): chains for chains in chain_subsets}.values())
        atom_set = grower.grow_atoms(
            chain_subsets, atom_count=member_config.n_atoms, max_rows=member_config.max_rows
        )
        atom_set = monotonic.split_atoms_by_trend(atom_set, training_set.monotonic_signs)
        atom_set = fitter.subsample_atoms(atom_set, table_config.max_atoms)
        atom_set = atom_set.scale_widths(context.resolve_bandwidth(member_config.bandwidth))
        design = DesignMatrix.from_rules(atom_set.embedding, atom_set.rules, training_set.table)
        members.append(fitter.fit_member(atom_set, design, member_config.readout))
    return members


def fit_table_embedding(
    training_set: TrainingSet,
    rows: Indices,
    config: TableConfig,
    context: TrainingContext,
    rng: np.random.Generator,
) -> EmbeddedSample:
    """Fit thresholds and projections to a stratified sample of `rows`."""
    task, layout = training_set.task, training_set.layout
    labels = task.discretize_targets(training_set.y[rows], context.config.target, rng, fine=True)
    sampled = sample_stratified(labels, config.max_sample_rows, rng)
    sample, labels = training_set[rows[sampled]], labels[sampled]
    conditions = select_table_conditions(layout, sample.table, labels, config.conditions, rng)
    if not context.is_axis_aligned:
        projections = fit_projections(sample, labels, config.projections, rng)
        if len(projections):
            projections = monotonic.make_projections_monotonic(projections, sample.monotonic_signs)
            layout = replace(layout, projections=projections)
            chains = build_projection_chains(layout, sample.table, config.projections.n_levels)
            conditions = Conditions.concatenate([conditions, chains])
    return EmbeddedSample(Embedding(layout, conditions), sample, labels)


def select_chain_subsets(
    embedding: Embedding, levels: Bytes, sorted_labels: Ints, shortlist_size: int
) -> dict[FeatureSubset, Indices]:
    """Return the sorted chains of each feature subset."""
    chain_features = embedding.conditions.feature[embedding.conditions.find_chain_starts()]
    all_chains = np.arange(len(chain_features))
    axis_aligned_count = int((chain_features < embedding.layout.projection_block.start).sum())
    axis_aligned, on_projections = all_chains[:axis_aligned_count], all_chains[axis_aligned_count:]
    shortlist = axis_aligned
    if shortlist_size < axis_aligned_count:
        separation = compute_class_separation(levels[:, :axis_aligned_count], sorted_labels)
        shortlist = np.sort(select_top_indices(separation, shortlist_size))
    return {
        "all": all_chains,
        "axis_aligned": axis_aligned,
        "shortlist": shortlist,
        "oblique": np.append(shortlist, on_projections),
    }
